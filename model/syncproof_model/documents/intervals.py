"""The interval map: a line cut into pieces only where ranges begin and end, so that a range costs the same at any size.

What a piece holds is up to its subclass of `Piece`. A cut copies the piece, so both halves share those values.
"""

from bisect import bisect_right
from collections.abc import Iterable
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

_PIECES_PER_LANDMARK = 4
"""With fewer, keeping the landmarks in order costs more than it saves. With more, walking from one does."""


class Line(Generic[P]):
    """Most ranges begin where a piece does, so a piece is looked up by its start, and its end leads to the next.

    Any other cell is found by walking from the nearest *landmark* before it: the start of a piece that an earlier,
    longer walk came by.
    """

    __slots__ = ("_at", "_end", "_landmarks")

    def __init__(self, pieces: list[P]) -> None:
        """`pieces` are in order and leave no gap."""
        self._at: dict[int, P] = {}
        for piece in pieces:
            self._at[piece.start] = piece
        self._landmarks = [pieces[0].start]
        """In order. One whose piece has been painted over stays until a search meets it."""
        self._end = pieces[-1].end

    @property
    def pieces(self) -> list[P]:
        return self.within(self._landmarks[0], self._end)

    def copy(self) -> "Line[P]":
        return Line(list(map(replace, self.pieces)))

    def only(self) -> P | None:
        """The piece, if there is just one."""
        return self._at[self._landmarks[0]] if len(self._at) == 1 else None

    def within(self, start: int, end: int) -> list[P]:
        """The pieces that make up exactly one range, which lies on the line and is not empty."""
        at = self._at
        found = [piece := at.get(start) or self._cut(self._piece_with(start), start)]
        while piece.end < end:
            found.append(piece := at[piece.end])
        if piece.end > end:
            self._cut(piece, end)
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
            if end > self._end:
                end = self._end
            if start < end:
                found.append(piece := at.get(start) or self._piece_with(start))
                while piece.end < end:
                    found.append(piece := at[piece.end])
        return found

    def paint(self, piece: P, end: int | None = None) -> None:
        """Put `piece` in place of all that it covers, or of all up to `end`. That range lies on the line."""
        at, start, end = self._at, piece.start, end or piece.end
        if end <= start:
            return
        covered = at.get(start) or self._cut(self._piece_with(start), start)
        while covered.end < end:
            covered = at.pop(covered.end)
        if covered.end > end:
            self._cut(covered, end)
        at[start], piece.end = piece, end

    def fuse(self, start: int, end: int) -> None:
        """Let the first piece of a range stand for all of it."""
        self.paint(self.within(start, end)[0], end)

    def _cut(self, piece: P, cell: int) -> P:
        """Returns the new piece, which starts at `cell`."""
        rest = self._at[cell] = replace(piece, start=cell)
        piece.end = cell
        return rest

    def _piece_with(self, cell: int) -> P:
        at, landmarks = self._at, self._landmarks
        after = valid = bisect_right(landmarks, cell)
        while not (piece := at.get(landmarks[valid - 1])):
            valid -= 1
        passed = []
        while piece.end <= cell:
            passed.append(piece.end)
            piece = at[piece.end]
        if valid < after or len(passed) >= _PIECES_PER_LANDMARK:
            landmarks[valid:after] = passed[_PIECES_PER_LANDMARK - 1 :: _PIECES_PER_LANDMARK]
            if len(landmarks) > 2 * len(at):  # most of them have been painted over
                self._landmarks = [each for each in landmarks if each in at]
        return piece
