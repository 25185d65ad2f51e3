"""The interval map: a line cut into pieces only where ranges begin and end, so that a range costs the same at any size.

What a piece holds is up to its subclass of `Piece`. A cut copies the piece, so both halves share those values.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import chain
from operator import itemgetter
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from .ranges import Span

T = TypeVar("T")


class Piece(Struct, gc=False, eq=False):
    start: int
    end: int


class Labelled(Piece, Generic[T], gc=False, eq=False):
    """A piece that holds one value."""

    value: T


P = TypeVar("P", bound=Piece)

_LONGEST_BLOCK = 1024
"""A cut moves the later starts of its block. Moving this many costs less than the rest of the cut."""
_FIRST = itemgetter(0)


class Line(Generic[P]):
    """Most ranges begin where a piece does, so a piece is looked up by its start, and its end leads to the next.

    Only a new edge needs a search. For that, the starts are also kept in order, in blocks of bounded length.
    Most lines are never cut, so the blocks are made when the first search needs them.
    """

    __slots__ = ("_at", "_blocks", "_end")

    def __init__(self, pieces: list[P]) -> None:
        """`pieces` are in order and leave no gap."""
        self._at: dict[int, P] = {}
        for piece in pieces:
            self._at[piece.start] = piece
        self._blocks: list[list[int]] = []
        self._end = pieces[-1].end

    @property
    def pieces(self) -> list[P]:
        return list(map(self._at.__getitem__, chain(*self._blocks)) if self._blocks else self._at.values())

    def copy(self) -> "Line[P]":
        return Line(list(map(replace, self.pieces)))

    def only(self) -> P | None:
        """The piece, if there is just one."""
        return self.pieces[0] if len(self._at) == 1 else None

    def within(self, start: int, end: int) -> list[P]:
        """The pieces that make up exactly one range, which lies on the line and is not empty."""
        at = self._at
        found = [piece := at.get(start) or self._cut(start)]
        while piece.end < end:
            found.append(piece := at[piece.end])
        if piece.end > end:
            self._cut(end)
        return found

    def cover(self, spans: Iterable[Span]) -> list[P]:
        """The pieces that make up exactly `spans`, as far as they lie on the line."""
        found: list[P] = []
        for start, end in spans:
            if end > self._end:
                end = self._end
            if start < end:
                found += self.within(start, end)
        return found

    def overlapping(self, spans: Iterable[Span]) -> list[P]:
        """The pieces that meet `spans`, uncut. One that meets several spans may be listed for each."""
        at, found = self._at, []
        for start, end in spans:
            if not (piece := at.get(start)):
                starts = self._block_with(start)
                piece = at[starts[bisect_right(starts, start) - 1]]
            found.append(piece)
            while piece.end < end and (piece := at.get(piece.end)):
                found.append(piece)
        return found

    def paint(self, piece: P, end: int | None = None) -> None:
        """Put `piece` in place of all that it covers, or of all up to `end`."""
        at, start, end = self._at, piece.start, end or piece.end
        if not (start in at and at[start].end == end):
            self._make_room(start, end)
        at[start], piece.end = piece, end

    def fuse(self, start: int, end: int) -> None:
        """Let the first piece of a range stand for all of it."""
        self.paint(self._at.get(start) or self._cut(start), end)

    def _cut(self, cell: int) -> P:
        """Cut the piece that has `cell` inside it. Returns the new piece, which starts there."""
        starts = self._block_with(cell)
        index = bisect_right(starts, cell)
        head = self._at[starts[index - 1]]
        tail = self._at[cell] = replace(head, start=cell)
        head.end = cell
        starts.insert(index, cell)
        if len(starts) > _LONGEST_BLOCK:
            self._halve(starts)
        return tail

    def _make_room(self, start: int, end: int) -> None:
        """Take out all that lies in a range, and list its start. The blocks that it reaches become one."""
        at, starts, blocks = self._at, self._block_with(start), self._blocks
        if starts[-1] < end and starts is not blocks[-1]:
            later = slice(bisect_right(blocks, start, key=_FIRST), bisect_left(blocks, end, key=_FIRST))
            starts += chain(*blocks[later])
            del blocks[later]
        first = bisect_left(starts, start)
        last = bisect_left(starts, end, first)
        if (tail := at[starts[last - 1]]).end > end:
            at[end] = replace(tail, start=end)
            starts.insert(last, end)
        if first:
            at[starts[first - 1]].end = start
        for covered in starts[first:last]:
            del at[covered]
        starts[first:last] = (start,)
        if len(starts) > _LONGEST_BLOCK:
            self._halve(starts)

    def _block_with(self, cell: int) -> list[int]:
        """The block that lists the piece which has `cell`."""
        blocks = self._blocks = self._blocks or [[*self._at]]
        return blocks[bisect_right(blocks, cell, key=_FIRST) - 1] if len(blocks) > 1 else blocks[0]

    def _halve(self, starts: list[int]) -> None:
        middle = len(starts) // 2
        self._blocks.insert(bisect_right(self._blocks, starts[0], key=_FIRST), starts[middle:])
        del starts[middle:]
