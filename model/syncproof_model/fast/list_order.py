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


class _Latest(Piece, gc=False, eq=False):
    """The uses of some cells that stand latest in the list."""

    read: Access | None = None
    write: Access | None = None
    other_write: Access | None = None
    """The latest that is not a twin of `write`."""


class Listed:
    """The highest ranks so far of one resource, and the uses that `line` has not been told of."""

    __slots__ = ("any_rank", "line", "untold", "write_rank")

    def __init__(self) -> None:
        self.write_rank = self.any_rank = -1
        self.untold: list[tuple[Spans, Access]] = []
        self.line: Line[_Latest] | None = None


class ListOrder:
    def __init__(self, ordering: Ordering, report: Report) -> None:
        self._ordering, self._report = ordering, report

    def note(self, tracked: Tracked, spans: Spans, access: Access, *, writes: bool) -> None:
        if (listed := tracked.listed) is None:
            listed = tracked.listed = Listed()
        rank = access.rank
        if rank >= listed.any_rank:
            listed.any_rank = rank
        elif writes or rank < listed.write_rank:
            self._check(tracked, _up_to_date(tracked, listed).cover(spans), access, writes)
        if writes and rank > listed.write_rank:
            listed.write_rank = rank
        listed.untold.append((spans, access))
        if len(listed.untold) > _MOST_UNTOLD:
            _up_to_date(tracked, listed)

    def _check(self, tracked: Tracked, pieces: list[_Latest], access: Access, writes: bool) -> None:
        for piece in pieces:
            write = piece.other_write if piece.write and are_twins(piece.write, access) else piece.write
            for earlier in (write, piece.read if writes else None):
                # A pair with no order at all is a hazard, and is reported as one.
                if earlier and earlier.rank > access.rank and self._ordering.executes_before(earlier, access):
                    self._report(Found("order.reversed", tracked.facts, [(piece.start, piece.end)], access, earlier))


def _up_to_date(tracked: Tracked, listed: Listed) -> Line[_Latest]:
    line = listed.line = listed.line or Line([_Latest(0, tracked.whole[-1][1])])
    reads: dict[Spans, Access] = {}
    for spans, use in listed.untold:
        if not (use.role.mode and use.role.mode.writes):
            if reads.setdefault(spans, use).rank < use.rank:
                reads[spans] = use
            continue
        for piece in line.cover(spans):
            if piece.write is None or piece.write.rank <= use.rank:
                if piece.write and not are_twins(piece.write, use):
                    piece.other_write = piece.write
                piece.write = use
    for spans, read in reads.items():
        for piece in line.cover(spans):
            if piece.read is None or piece.read.rank < read.rank:
                piece.read = read
    listed.untold = []
    return line
