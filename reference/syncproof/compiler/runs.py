"""A value for every atom, stored as runs, so that a wide range costs what its distinct values cost."""

from typing import Generic, TypeVar

T = TypeVar("T")


class Runs(Generic[T]):
    """Values must be immutable: when a run is split, both halves keep the same one."""

    def __init__(self, size: int, value: T) -> None:
        self.size = size
        # A run's value and end are kept at its first atom. The entries of the other atoms mean nothing.
        self._values = [value] * (size + 1)
        self._ends = [size] * (size + 1)
        self._is_start = bytearray(size + 1)
        self._is_start[0] = self._is_start[size] = 1

    def within(self, start: int, end: int) -> list[tuple[int, int, T]]:
        """The runs that make up a range, after splitting those that cross its edges."""
        if not self._is_start[start]:
            self._split(start)
        if not self._is_start[end]:
            self._split(end)
        ends, values = self._ends, self._values
        if ends[start] == end:
            return [(start, end, values[start])]
        runs = []
        while start < end:
            runs.append((start, ends[start], values[start]))
            start = ends[start]
        return runs

    def set(self, start: int, end: int, value: T) -> None:
        """Make a range one run."""
        if not self._is_start[start]:
            self._split(start)
        if self._ends[start] != end:
            if not self._is_start[end]:
                self._split(end)
            self._is_start[start + 1 : end] = bytes(end - start - 1)
            self._ends[start] = end
        self._values[start] = value

    def copy(self) -> "Runs[T]":
        twin = Runs(self.size, self._values[0])
        twin._values, twin._ends, twin._is_start = self._values.copy(), self._ends.copy(), self._is_start.copy()
        return twin

    def _split(self, atom: int) -> None:
        head = self._is_start.rfind(1, 0, atom)
        self._is_start[atom] = 1
        self._values[atom] = self._values[head]
        self._ends[atom] = self._ends[head]
        self._ends[head] = atom
