"""A value for every segment, stored by ranges, so that a wide range costs only as much as its distinct values.

The model's `intervals.Line` does this for a line of any length. Segments are few enough to be indexed directly, and
compiling takes a third to a half longer without that.
"""

from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")


class Piece(msgspec.Struct, Generic[T], eq=False, gc=False):
    """The segments `range(start, end)`, which all have one value. Assigning `value` changes the map."""

    start: int
    end: int
    value: T


class RangeMap(Generic[T]):
    """Values must be immutable: when a piece is split, both halves keep the same one."""

    def __init__(self, size: int, value: T) -> None:
        self.size = size
        self._is_start = bytearray(size + 1)
        self._is_start[0] = self._is_start[size] = True
        self._pieces = [Piece(0, size, value)] * (size + 1)
        """Each piece is kept at its first segment. The other entries mean nothing."""

    def within(self, start: int, end: int) -> list[Piece[T]]:
        """The pieces that make up a range, after splitting those that cross its edges."""
        if not self._is_start[start]:
            self._split(start)
        if not self._is_start[end]:
            self._split(end)
        found = []
        while start < end:
            found.append(piece := self._pieces[start])
            start = piece.end
        return found

    def set(self, start: int, end: int, value: T) -> None:
        """Make a range one piece."""
        if not self._is_start[start]:
            self._split(start)
        piece = self._pieces[start]
        if piece.end != end:
            if not self._is_start[end]:
                self._split(end)
            self._is_start[start + 1 : end] = bytes(end - start - 1)
        piece.end, piece.value = end, value

    def copy(self) -> "RangeMap[T]":
        other = RangeMap(self.size, self._pieces[0].value)
        other._is_start = self._is_start.copy()
        for piece in self.within(0, self.size):
            other._pieces[piece.start] = Piece(piece.start, piece.end, piece.value)
        return other

    def _split(self, segment: int) -> None:
        whole = self._pieces[self._is_start.rfind(True, 0, segment)]
        self._is_start[segment] = True
        self._pieces[segment] = Piece(segment, whole.end, whole.value)
        whole.end = segment
