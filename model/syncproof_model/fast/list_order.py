"""`order.reversed`: conflicting uses that the walk meets earlier must also stand earlier in the list.

Most resources are used in list order, which two numbers show. Only a use that may be out of order pays for ranges.
"""

from ..documents.intervals import Line, Piece
from ..documents.ranges import Spans
from .cells import Tracked
from .events import Access, are_twins
from .findings import Found, Report
from .ordering import Ordering

_MOST_UNTOLD = 1024
"""So that a long recording costs no more memory than a short one."""


class Latest(Piece, gc=False, eq=False):
    """The uses of some cells that stand latest in the list."""

    read: Access | None = None
    write: Access | None = None
    other_write: Access | None = None
    """The latest that is not a twin of `write`."""


class ListOrder:
    def __init__(self, ordering: Ordering, report: Report) -> None:
        self._ordering, self._report = ordering, report

    def note(self, tracked: Tracked, spans: Spans, use: Access, writes: object) -> None:
        rank = use.rank
        if rank < (tracked.any_rank if writes else tracked.write_rank):
            line = tracked.listed if tracked.listed and not tracked.untold else _up_to_date(tracked)
            for piece in (pieces := line.cover(spans)):
                if (piece.write and piece.write.rank > rank) or (writes and piece.read and piece.read.rank > rank):
                    self._check(tracked, piece, use, writes)
            _tell(pieces, use, writes)
        else:
            tracked.untold.append((spans, use))
            if len(tracked.untold) > _MOST_UNTOLD:
                _up_to_date(tracked)
        if rank > tracked.any_rank:
            tracked.any_rank = rank
        if writes and rank > tracked.write_rank:
            tracked.write_rank = rank

    def _check(self, tracked: Tracked, piece: Latest, use: Access, writes: object) -> None:
        write = piece.other_write if piece.write and are_twins(piece.write, use) else piece.write
        for earlier in (write, piece.read if writes else None):
            # A pair with no order at all is a hazard, and is reported as one.
            if earlier and earlier.rank > use.rank and self._ordering.executes_before(earlier, use):
                self._report(Found("order.reversed", tracked.facts, [(piece.start, piece.end)], use, earlier))


def _up_to_date(tracked: Tracked) -> Line[Latest]:
    line = tracked.listed = tracked.listed or Line([Latest(0, tracked.whole[-1][1])])
    reads: dict[Spans, Access] = {}
    for spans, use in tracked.untold:
        if use.role.mode and use.role.mode.writes:
            _tell(line.cover(spans), use, True)
        elif reads.setdefault(spans, use).rank < use.rank:
            reads[spans] = use
    for spans, read in reads.items():
        _tell(line.cover(spans), read, False)
    tracked.untold = []
    return line


def _tell(pieces: list[Latest], use: Access, writes: object) -> None:
    for piece in pieces:
        if not writes:
            if piece.read is None or piece.read.rank < use.rank:
                piece.read = use
        elif piece.write is None or piece.write.rank <= use.rank:
            if piece.write and not (use.role.twin and are_twins(piece.write, use)):
                piece.other_write = piece.write
            piece.write = use
