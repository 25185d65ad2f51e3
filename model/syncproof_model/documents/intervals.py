"""A line cut into pieces only where ranges begin and end, so that a range costs the same at any size."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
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
            if starts[first] == start and last > first and pieces[last - 1].end == end:  # most need no cut
                found += pieces[first:last]
                continue
            block, first = self._cut(start)
            last_block, last = self._cut(end)
            for whole in range(block, last_block):
                found += self._blocks[whole][first:]
                first = 0
            found += self._blocks[last_block][first:last]
            for grown in (last_block, block):
                if len(self._blocks[grown]) > _LONGEST_BLOCK:
                    self._halve(grown)
        return found

    def overlapping(self, spans: Iterable[Span]) -> list[P]:
        """The pieces that meet `spans`, uncut. One that meets several spans may be listed for each."""
        found: list[P] = []
        for start, end in spans:
            block = bisect_right(self._firsts, start) - 1
            first = bisect_right(self._starts[block], start) - 1
            while block < len(self._blocks) and self._firsts[block] < end:
                found += self._blocks[block][first : bisect_left(self._starts[block], end)]
                block, first = block + 1, 0
        return found

    def only(self) -> P | None:
        """The piece, if there is just one."""
        return self._blocks[0][0] if len(self._blocks) == len(self._blocks[0]) == 1 else None

    def paint(self, piece: P) -> None:
        """Put `piece` in place of all that it covers."""
        self.fuse(piece.start, piece.end, piece)

    def fuse(self, start: int, end: int, piece: P | None = None) -> None:
        """Let `piece`, or else the first piece of a span, stand for all of it."""
        (block, first), (last_block, last) = self._cut(start), self._cut(end)
        pieces, starts = self._blocks[block], self._starts[block]
        pieces[first] = piece = piece or pieces[first]
        piece.end = end
        if block == last_block:
            del pieces[first + 1 : last], starts[first + 1 : last]
        else:
            pieces[first + 1 :], starts[first + 1 :] = self._blocks[last_block][last:], self._starts[last_block][last:]
            emptied = slice(block + 1, last_block + 1)
            del self._blocks[emptied], self._starts[emptied], self._firsts[emptied]
        if len(self._blocks[block]) > _LONGEST_BLOCK:
            self._halve(block)

    def _cut(self, point: int) -> tuple[int, int]:
        """The block and position of the piece that starts at `point`."""
        block = bisect_right(self._firsts, point) - 1
        pieces, starts = self._blocks[block], self._starts[block]
        position = bisect_left(starts, point)
        if position and (before := pieces[position - 1]).end > point:
            pieces.insert(position, replace(before, start=point))
            starts.insert(position, point)
            before.end = point
        return block, position

    def _halve(self, block: int) -> None:
        pieces, starts = self._blocks[block], self._starts[block]
        middle = len(pieces) // 2
        self._blocks[block : block + 1] = pieces[:middle], pieces[middle:]
        self._starts[block : block + 1] = starts[:middle], starts[middle:]
        self._firsts.insert(block + 1, starts[middle])
