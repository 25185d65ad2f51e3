"""`order.reversed`: conflicting uses that the walk meets earlier must also stand earlier in the list.

Most resources are used in list order, which two numbers show. Only a use that may be out of order pays for ranges.
"""

from ..documents.ranges import Spans, cell_count
from .cells import Cell, Tracked
from .events import Access, are_twins
from .findings import Findings
from .intervals import Line, Piece
from .ordering import Ordering


class _Latest(Piece, gc=False, eq=False):
    """The uses of some cells that stand latest in the list."""

    read: Access | None = None
    write: Access | None = None
    other_write: Access | None = None
    """The latest that is not a twin of `write`."""


class _Uses:
    """The highest ranks so far of one resource, and the uses that `line` has not been told of."""

    __slots__ = ("any_rank", "line", "reads", "write_rank", "writes")

    def __init__(self) -> None:
        self.write_rank = self.any_rank = -1
        self.reads: dict[Spans, Access] = {}
        self.writes: list[tuple[Spans, Access]] = []
        self.line: Line[_Latest] | None = None


class ListOrder:
    def __init__(self, ordering: Ordering, findings: Findings) -> None:
        self._ordering, self._findings = ordering, findings
        self._uses: dict[Tracked, _Uses] = {}

    def note(self, tracked: Tracked, spans: Spans, access: Access, rank: int, *, writes: bool) -> None:
        if (uses := self._uses.get(tracked)) is None:
            uses = self._uses[tracked] = _Uses()
        if rank < (uses.any_rank if writes else uses.write_rank):
            self._check(tracked, _up_to_date(tracked, uses).cover(spans), access, writes)
        if writes:
            uses.writes.append((spans, access))
            uses.write_rank = max(rank, uses.write_rank)
        elif rank > uses.any_rank or rank > uses.reads.setdefault(spans, access).rank:
            uses.reads[spans] = access
        uses.any_rank = max(rank, uses.any_rank)

    def _check(self, tracked: Tracked, pieces: list[_Latest], access: Access, writes: bool) -> None:
        for piece in pieces:
            write = piece.other_write if piece.write and are_twins(piece.write, access) else piece.write
            for earlier in (write, piece.read if writes else None):
                # A pair with no order at all is a hazard, and is reported as one.
                if earlier and earlier.rank > access.rank and self._ordering.executes_before(earlier, access):
                    self._findings.in_cell("order.reversed", tracked, Cell(piece.start, piece.end), access, earlier)


def _up_to_date(tracked: Tracked, uses: _Uses) -> Line[_Latest]:
    line = uses.line = uses.line or Line([_Latest(0, cell_count(tracked.resource))])
    for spans, read in uses.reads.items():
        for piece in line.cover(spans):
            if piece.read is None or piece.read.rank < read.rank:
                piece.read = read
    for spans, write in uses.writes:
        for piece in line.cover(spans):
            if piece.write is None or piece.write.rank <= write.rank:
                if piece.write and not are_twins(piece.write, write):
                    piece.other_write = piece.write
                piece.write = write
    uses.reads, uses.writes = {}, []
    return line
