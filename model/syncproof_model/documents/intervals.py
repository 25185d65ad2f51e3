"""A line cut into pieces only where ranges begin and end, so that a range costs the same at any size."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import chain, pairwise
from operator import attrgetter
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from .ranges import Span


class Piece(Struct, gc=False, eq=False):
    start: int
    end: int


P = TypeVar("P", bound=Piece)


_LONGEST_BLOCK = 1024
_START = attrgetter("start")


class Line(Generic[P]):
    """The pieces are kept in blocks, so that a cut moves a bounded number of them."""

    __slots__ = ("_blocks", "_firsts", "_starts")

    def __init__(self, pieces: list[P]) -> None:
        """`pieces` are in order and leave no gap."""
        self._blocks = [pieces]
        self._starts = [list(map(_START, pieces))]
        self._firsts = [pieces[0].start]

    @property
    def pieces(self) -> list[P]:
        blocks = self._blocks
        return blocks[0] if len(blocks) == 1 else [piece for block in blocks for piece in block]

    def cover(self, spans: Iterable[Span]) -> list[P]:
        """The pieces that make up exactly `spans`."""
        found: list[P] = []
        for start, end in spans:
            block = bisect_right(self._firsts, start) - 1
            pieces, starts = self._blocks[block], self._starts[block]
            first = bisect_right(starts, start) - 1
            last = bisect_left(starts, end, first)
            if end <= start or pieces[first].end <= start:
                continue
            if (tail := pieces[last - 1]).end > end:
                pieces.insert(last, replace(tail, start=end))
                starts.insert(last, end)
                tail.end = end
            elif tail.end < end and block + 1 < len(self._blocks):
                found += self.cover(pairwise([start, *self._firsts[block + 1 : bisect_left(self._firsts, end)], end]))
                continue
            if (head := pieces[first]).start < start:
                first, last = first + 1, last + 1
                pieces.insert(first, replace(head, start=start))
                starts.insert(first, start)
                head.end = start
            found += pieces[first:last]
            if len(pieces) > _LONGEST_BLOCK:
                self._halve(block)
        return found

    def overlapping(self, spans: Iterable[Span]) -> list[P]:
        """The pieces that meet `spans`, uncut. One that meets several spans may be listed for each."""
        found: list[P] = []
        for start, end in spans:
            block = bisect_right(self._firsts, start) - 1
            starts = self._starts[block]
            found += self._blocks[block][bisect_right(starts, start) - 1 : bisect_left(starts, end)]
            while (block := block + 1) < len(self._firsts) and self._firsts[block] < end:
                found += self._blocks[block][: bisect_left(self._starts[block], end)]
        return found

    def only(self) -> P | None:
        """The piece, if there is just one."""
        return self._blocks[0][0] if len(self._blocks) == len(self._blocks[0]) == 1 else None

    def paint(self, piece: P, end: int | None = None) -> None:
        """Put `piece` in place of all that it covers, or of all up to `end`."""
        start, end = piece.start, end or piece.end
        block = bisect_right(self._firsts, start) - 1
        pieces, starts = self._blocks[block], self._starts[block]
        if pieces[-1].end < end:  # it reaches into later blocks, which join this one
            joined = slice(block + 1, bisect_left(self._firsts, end))
            pieces += chain(*self._blocks[joined])
            starts += chain(*self._starts[joined])
            del self._blocks[joined], self._starts[joined], self._firsts[joined]
        first, last = bisect_left(starts, start), bisect_left(starts, end)
        if (tail := pieces[last - 1]).end > end:
            pieces[first:last], starts[first:last] = (piece, replace(tail, start=end)), (start, end)
        else:
            pieces[first:last], starts[first:last] = (piece,), (start,)
        piece.end = end
        if first:
            pieces[first - 1].end = start
        if len(pieces) > _LONGEST_BLOCK:
            self._halve(block)

    def fuse(self, start: int, end: int) -> None:
        """Let the first piece of a span stand for all of it."""
        self.paint(self.cover([(start, end)])[0], end)

    def _halve(self, block: int) -> None:
        pieces, starts = self._blocks[block], self._starts[block]
        middle = len(pieces) // 2
        self._blocks[block : block + 1] = pieces[:middle], pieces[middle:]
        self._starts[block : block + 1] = starts[:middle], starts[middle:]
        self._firsts.insert(block + 1, starts[middle])
