"""A value for every cell of a resource, kept as runs."""

import bisect
from collections.abc import Callable
from typing import Generic, TypeVar

from syncproof_model.documents.ranges import Span

T = TypeVar("T")


class Segments(Generic[T]):
    def __init__(self, cells: int, value: T) -> None:
        self._cuts, self._values = [0, cells], [value]

    def within(self, span: Span) -> list[tuple[Span, T]]:
        """The runs that make up `span`."""
        runs = range(bisect.bisect_right(self._cuts, span[0]) - 1, bisect.bisect_left(self._cuts, span[1]))
        return [((max(self._cuts[n], span[0]), min(self._cuts[n + 1], span[1])), self._values[n]) for n in runs]

    def set(self, span: Span, value: T) -> None:
        first, end = self._cut(span[0]), self._cut(span[1])
        self._values[first:end] = [value]
        del self._cuts[first + 1 : end]

    def update(self, span: Span, change: Callable[[T], T]) -> None:
        first, end = self._cut(span[0]), self._cut(span[1])
        self._values[first:end] = map(change, self._values[first:end])

    def _cut(self, cell: int) -> int:
        position = bisect.bisect_left(self._cuts, cell)
        if self._cuts[position] != cell:
            self._cuts.insert(position, cell)
            self._values.insert(position, self._values[position - 1])
        return position
