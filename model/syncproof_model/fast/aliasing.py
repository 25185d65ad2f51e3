"""The `alias` rules: who holds each piece of shared memory, and what the next holder inherits.

A write evicts every other tenant of its footprint. Their unfinished accesses join the history of the writer's cells,
where the ordinary hazard rules find them.
"""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from ..documents import Placement, ResolvedGraph
from ..documents.ranges import Span, Spans
from .cells import Cell, Tracked
from .custody import cancel_release
from .events import Access, Alias, Role
from .findings import Findings
from .hazards import Hazards
from .intervals import Line, Piece


class Tenancy(Struct, eq=False):
    tracked: Tracked
    left_behind: list[Access] | None = None
    """An image is evicted whole. The rest of its span still owes its accesses to whoever comes next."""


class Plot(Piece, gc=False, eq=False):
    tenants: tuple[Tenancy, ...] = ()


def shared_placements(graph: ResolvedGraph, memory: Sequence[Placement], findings: Findings) -> dict[int, Placement]:
    """The placements that overlap another, by resource. Reports what is wrong with the spans themselves."""
    shared: dict[int, Placement] = {}
    furthest: Placement | None = None
    for placement in sorted(memory, key=lambda p: (p.heap, p.offset)):
        index = graph.resource_index[placement.resource]
        size = graph.resources[index].size
        if size and placement.size < size:
            text = f"{placement.resource!r} has {size} bytes, but its span in `memory` has {placement.size}"
            findings.note("alias.span", text, resource=index)
        if not placement.size:
            continue
        if furthest and furthest.heap == placement.heap and _end(furthest) > placement.offset:
            shared[index], shared[graph.resource_index[furthest.resource]] = placement, furthest
        if not furthest or furthest.heap != placement.heap or _end(placement) > _end(furthest):
            furthest = placement
    for index in [index for index in shared if graph.resources[index].lifetime == "double_buffered"]:
        text = f"{shared.pop(index).resource!r} is double-buffered, so always live, but shares its memory"
        findings.note("alias.live", text, resource=index)
    return shared


def _end(placement: Placement) -> int:
    return placement.offset + placement.size


class Aliases:
    def __init__(self, placements: dict[int, Placement], hazards: Hazards) -> None:
        self._placements, self._hazards = placements, hazards
        end = max(map(_end, placements.values()), default=0)
        self._heaps = {heap: Line([Plot(0, end)]) for heap in {placement.heap for placement in placements.values()}}
        self._tenancies: dict[Tracked, Tenancy] = {}

    def admit(self, tracked: Tracked) -> None:
        """Called once for each resource. One that outlives the frame is a tenant from the start."""
        if placement := self._placements.get(tracked.index):
            tracked.heap = placement.heap
            self._tenancies[tracked] = Tenancy(tracked)
            if tracked.resource.lifetime != "transient":
                for plot in self._heaps[placement.heap].cover(self._footprint(tracked, tracked.whole)):
                    plot.tenants += (self._tenancies[tracked],)

    def start_outside_writes(self, tracked: Tracked, findings: Findings) -> None:
        """Outside work evicts aliases like any write, and nothing can order it after other outside work."""
        for cell, write in [(cell, cell.writes[-1]) for cell in tracked.line.pieces if cell.writes]:
            self.touch(tracked, ((cell.start, cell.end),), write)
            if cell.writes[0].alias:
                findings.note("alias.hand-over", "outside work writes its memory twice", resource=tracked.index)

    def touch(self, tracked: Tracked, spans: Spans, access: Access) -> None:
        """Called before each access of a resource that shares memory."""
        assert tracked.heap is not None
        heap, own = self._heaps[tracked.heap], self._tenancies[tracked]
        plots = heap.cover(self._footprint(tracked, spans))
        if all(plot.tenants == (own,) for plot in plots):
            return
        if tracked.resource.format:
            # Every subresource overlaps all of the span, so each one inherits from every plot.
            inherited = {id(old): old for plot in plots for old in self._visit(plot, own, access)}
            self._inherit(tracked, tracked.whole if access.role.writes else spans, list(inherited.values()), access)
        else:
            for plot in plots:
                self._inherit(tracked, self._cells_under(tracked, plot), self._visit(plot, own, access), access)
        for _, alike in groupby(plots, key=lambda plot: plot.tenants):
            run = list(alike)
            heap.fuse(run[0].start, run[-1].end)

    def check_within_task(self, uses: Sequence[tuple[Tracked, Spans, Access]], findings: Findings) -> None:
        """No barrier runs inside a task, so it cannot hand memory over to itself."""
        spans = sorted(
            (tracked.heap, start, end, number)
            for number, (tracked, cells, _) in enumerate(uses)
            for start, end in self._footprint(tracked, cells)
        )
        still_open: list[tuple[int | None, int, int]] = []
        for heap, start, end, number in spans:
            still_open = [(h, e, n) for h, e, n in still_open if h == heap and e > start]
            tracked, cells, access = uses[number]
            for other, _, earlier in (uses[n] for _, _, n in still_open):
                if other is not tracked and (access.role.writes or earlier.role.writes):
                    earlier = replace(earlier, alias=Alias(other.index, ()))
                    findings.in_cell("alias.hand-over", tracked, tracked.cover(cells)[0], access, earlier)
            still_open.append((heap, end, number))

    def _visit(self, plot: Plot, own: Tenancy, access: Access) -> list[Access]:
        """Move in, and return the unfinished accesses of the other tenants. A write evicts them."""
        others = tuple(tenancy for tenancy in plot.tenants if tenancy.tracked is not own.tracked)
        plot.tenants = (own,) if access.role.writes else (*others, own)
        unfinished: list[Access] = []
        for tenancy in others:
            if tenancy.left_behind is not None:
                unfinished += tenancy.left_behind
                continue
            other = tenancy.tracked
            cells = other.cover(self._cells_under(other, plot))
            accesses = _unfinished(other, cells)
            unfinished += accesses
            if access.role.writes:
                for cell in cells:
                    _evict(cell, replace(access, alias=Alias(own.tracked.index, ())))
                if other.resource.format:
                    tenancy.left_behind, self._tenancies[other] = accesses, Tenancy(other)
        return unfinished

    def _inherit(self, tracked: Tracked, spans: Spans, inherited: list[Access], access: Access) -> None:
        writes = tuple(old for old in inherited if old.role.writes)
        reads = tuple(old for old in inherited if not old.role.writes)
        if tracked.resource.format and access.barrier:
            # Each subresource starts with a transition, and what follows a read finds the write it saw flushed.
            writes = tuple(write for write in writes if not (write.alias and write.alias.was_read))
        for cell in tracked.cover(spans):
            if access.role.writes:
                cell.writes, cell.shown = writes + cell.writes, 0
                cell.reads = reads + cell.reads
            else:
                for write in writes:
                    self._hazards.require_visible(tracked, cell, write, access)

    def _footprint(self, tracked: Tracked, spans: Spans) -> list[Span]:
        placement = self._placements[tracked.index]
        if tracked.resource.format:
            return [(placement.offset, _end(placement))]
        return [
            (placement.offset + a, placement.offset + min(b, placement.size)) for a, b in spans if a < placement.size
        ]

    def _cells_under(self, tracked: Tracked, plot: Plot) -> Spans:
        offset = self._placements[tracked.index].offset
        return tracked.whole if tracked.resource.format else ((plot.start - offset, plot.end - offset),)


def _unfinished(tracked: Tracked, cells: list[Cell]) -> list[Access]:
    """Every write, since each cell has barriers of its own, and the latest read of each role."""
    writes: list[Access] = []
    reads: dict[Role, Access] = {}
    for cell in cells:
        for read in cell.reads:
            if not read.alias and reads.setdefault(read.role, read).time < read.time:
                reads[read.role] = read
        last_read = max((read.time for read in cell.reads if not read.alias), default=0)
        for write in cell.writes:
            if not write.alias:
                writes.append(replace(write, alias=Alias(tracked.index, (cell, tracked), last_read > write.time)))
    return writes + [replace(read, alias=Alias(tracked.index, ())) for read in reads.values()]


def _evict(cell: Cell, culprit: Access) -> None:
    if cell.layout not in (None, "UNDEFINED"):
        cell.evicted_by = culprit
    cancel_release(cell, "alias.live", culprit)
    cell.writes = cell.reads = cell.under = ()
