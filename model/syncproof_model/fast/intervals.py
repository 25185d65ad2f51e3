"""A line cut into pieces only where ranges begin and end, so that a range costs the same at any size."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ..documents.ranges import Span


class Piece(Struct, gc=False, eq=False):
    start: int
    end: int


P = TypeVar("P", bound=Piece)


class Line(Generic[P]):
    __slots__ = ("_starts", "pieces")

    def __init__(self, pieces: list[P]) -> None:
        """`pieces` are in order and leave no gap."""
        self.pieces = pieces
        self._starts = [piece.start for piece in pieces]

    def cover(self, spans: Iterable[Span]) -> list[P]:
        """The pieces that make up exactly `spans`."""
        found: list[P] = []
        for start, end in spans:
            first = self._cut(start)
            found += self.pieces[first : self._cut(end)]
        return found

    def fuse(self, start: int, end: int) -> None:
        """Let the first piece of a covered span stand for all of it."""
        first, last = bisect_left(self._starts, start), bisect_left(self._starts, end)
        self.pieces[first].end = end
        del self.pieces[first + 1 : last], self._starts[first + 1 : last]

    def _cut(self, point: int) -> int:
        """The position of the piece that starts at `point`."""
        position = bisect_left(self._starts, point)
        if position and (before := self.pieces[position - 1]).end > point:
            self.pieces.insert(position, replace(before, start=point))
            self._starts.insert(position, point)
            before.end = point
        return position
