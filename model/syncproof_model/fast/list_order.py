"""`order.reversed`: conflicting uses that the walk meets earlier must also stand earlier in the list.

Most resources are used in list order, which two numbers show. Only a use that may be out of order pays for ranges.
"""

from ..documents.intervals import Line
from ..documents.ranges import Span, Spans, common_spans
from .cells import Latest, Tracked
from .events import Access, are_twins
from .findings import Found, Report
from .ordering import Ordering

_MOST_UNTOLD = 1024
"""So that a long recording costs no more memory than a short one."""
_WIDE, _MOST_WIDE = 64, 8
"""A read of more pieces than the first is kept apart from them, while there are no more such reads than the second."""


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
            for read_spans, read in tracked.wide_reads.items() if writes else ():
                if read.rank > rank and (common := common_spans(spans, read_spans)):
                    self._require_later(tracked, common, use, read)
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
            if earlier and earlier.rank > use.rank:
                self._require_later(tracked, [(piece.start, piece.end)], use, earlier)

    def _require_later(self, tracked: Tracked, spans: list[Span], use: Access, listed_later: Access) -> None:
        """A pair with no order at all is a hazard, and is reported as one."""
        if self._ordering.executes_before(listed_later, use):
            self._report(Found("order.reversed", tracked.facts, spans, use, listed_later))


def _up_to_date(tracked: Tracked) -> Line[Latest]:
    line = tracked.listed = tracked.listed or Line([Latest(0, tracked.whole[-1][1])])
    reads: dict[Spans, Access] = {}
    for spans, use in tracked.untold:
        if use.role.mode and use.role.mode.writes:
            _tell(line.cover(spans), use, True)
        elif reads.setdefault(spans, use).rank < use.rank:
            reads[spans] = use
    wide = tracked.wide_reads
    for spans, read in reads.items():
        if spans not in wide and len(pieces := line.cover(spans)) <= _WIDE:
            _tell(pieces, read, False)
        elif wide.setdefault(spans, read).rank < read.rank:
            wide[spans] = read
    while len(wide) > _MOST_WIDE:
        spans = min(wide, key=lambda each: wide[each].rank)
        _tell(line.cover(spans), wide.pop(spans), False)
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
