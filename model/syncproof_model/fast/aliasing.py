"""The `alias` rules: who holds each piece of shared memory, and what the next holder inherits.

A write evicts every other tenant of its footprint. Their unfinished accesses join the history of the writer's cells,
where the ordinary hazard rules find them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from ..documents.intervals import Line, Piece
from ..documents.ranges import Span, Spans
from ..trace.ops import Bind
from .cells import Tracked
from .custody import cancel_release
from .events import DIVIDER, Access, Alias
from .findings import Found, Report
from .folds import unfold
from .hazards import Hazards, unread
from .reads import Reads

_END = 1 << 66


class Tenancy(Struct, eq=False):
    tracked: Tracked
    left_behind: list[Access] | None = None
    """An image is evicted whole. The rest of its span still owes its accesses to whoever comes next."""


class Plot(Piece, gc=False, eq=False):
    tenants: tuple[Tenancy, ...] = ()


class Aliases:
    def __init__(self, hazards: Hazards, report: Report) -> None:
        self._hazards, self._report = hazards, report
        self._heaps: dict[int, Line[Plot]] = defaultdict(lambda: Line([Plot(0, _END)]))
        self._tenancies: dict[Tracked, Tenancy] = {}
        """Of the resources that still exist."""

    def bind(self, tracked: Tracked, place: Bind) -> None:
        """A resource moves in at once where there is room, or where it starts with a state that others could spoil."""
        tracked.place, own = place, self._tenancies.setdefault(tracked, Tenancy(tracked))
        plots = self._heaps[place.heap].cover(_footprint(tracked, tracked.whole))
        tracked.alone = not any(plot.tenants for plot in plots)
        if tracked.alone or tracked.facts.starts:
            for plot in plots:
                for tenancy in plot.tenants:
                    tenancy.tracked.alone = False
                plot.tenants += (own,)

    def destroy(self, tracked: Tracked) -> None:
        self._tenancies.pop(tracked, None)

    def forget(self, is_over: Callable[[Access], bool], is_quiet: Callable[[Tracked], bool]) -> None:
        """Tenants that are gone, and owe nothing, leave."""
        stays: dict[Tenancy, bool] = {}
        for name, heap in list(self._heaps.items()):
            plots = heap.pieces[:]
            for plot in plots:
                for tenancy in plot.tenants:
                    if tenancy not in stays and tenancy.left_behind is not None:
                        stays[tenancy] = not all(map(is_over, tenancy.left_behind))
                    elif tenancy not in stays:
                        stays[tenancy] = tenancy.tracked in self._tenancies or not is_quiet(tenancy.tracked)
                plot.tenants = tuple(filter(stays.__getitem__, plot.tenants))
            _fuse(heap, plots)
            if (only := heap.only()) and not only.tenants:
                del self._heaps[name]

    def touch(self, tracked: Tracked, spans: Spans, access: Access) -> None:
        """Called before each access of a resource that is not alone."""
        assert tracked.place
        unfold(tracked)
        heap, own = self._heaps[tracked.place.heap], self._tenancies[tracked]
        plots = heap.cover(_footprint(tracked, spans))
        if any(plot.tenants != (own,) for plot in plots):
            if tracked.facts.aspects:
                # Every subresource overlaps all of the span, so each one inherits from every plot.
                inherited = {id(old): old for plot in plots for old in self._visit(plot, own, access)}
                self._inherit(tracked, tracked.whole if access.role.writes else spans, inherited.values(), access)
            else:
                for plot in plots:
                    self._inherit(tracked, _cells_under(tracked, plot), self._visit(plot, own, access), access)
            _fuse(heap, plots)
        if tracked.facts.aspects or spans == tracked.whole:
            tracked.alone = all(plot.tenants == (own,) for plot in plots)

    def check_within_task(self, uses: Sequence[tuple[Tracked, Spans, Access]]) -> None:
        """No barrier runs inside a task, so it cannot hand memory over to itself."""
        spans = sorted(
            (tracked.place.heap, start, end, number)
            for number, (tracked, cells, _) in enumerate(uses)
            if tracked.place
            for start, end in _footprint(tracked, cells)
        )
        still_open: list[tuple[int, int, int]] = []
        for heap, start, end, number in spans:
            still_open = [(h, e, n) for h, e, n in still_open if h == heap and e > start]
            tracked, cells, access = uses[number]
            for other, _, earlier in (uses[n] for _, _, n in still_open):
                if other is not tracked and (access.role.writes or earlier.role.writes):
                    earlier = replace(earlier, alias=Alias(other.facts))
                    self._report(Found("alias.hand-over", tracked.facts, list(cells), access, earlier))
            still_open.append((heap, end, number))

    def _visit(self, plot: Plot, own: Tenancy, access: Access) -> list[Access]:
        """Move in, and return the unfinished accesses of the other tenants. A write evicts them."""
        others = tuple(tenancy for tenancy in plot.tenants if tenancy.tracked is not own.tracked)
        evicts = access.role.writes and not (access.role.mode and access.role.mode.loose)
        # One that shares the new contents stays, so that the next write can still spoil them.
        sharing = (t for t in others if self._tenancies.get(t.tracked) is t and _shares_bytes(t.tracked, own.tracked))
        plot.tenants = (*(sharing if evicts else others), own)
        unfinished: list[Access] = []
        for tenancy in others:
            other = tenancy.tracked
            other.alone = False
            unfold(other)
            if tenancy.left_behind is not None:
                unfinished += tenancy.left_behind
                continue
            spans = _cells_under(other, plot)
            other.note_change(spans)
            accesses = _unfinished(other, spans)
            unfinished += accesses
            if _shares_bytes(other, own.tracked):
                _regain(own.tracked, other, spans)
            if evicts:
                _evict(other, spans, replace(access, alias=Alias(own.tracked.facts)), own.tracked)
                if other.facts.aspects:
                    tenancy.left_behind = accesses
                    if other in self._tenancies:
                        self._tenancies[other] = Tenancy(other)
        return unfinished

    def _inherit(self, tracked: Tracked, spans: Spans, inherited: Iterable[Access], access: Access) -> None:
        writes = tuple(old for old in inherited if old.role.writes)
        reads = [old for old in inherited if not old.role.writes]
        tracked.note_change(spans)
        for cell in tracked.cover(spans):
            if access.role.writes:
                cell.writes, cell.shown = writes + cell.writes, 0
            else:
                for write in writes:
                    self._hazards.require_visible(tracked, cell, write, access, spans)
        for read in reads if access.role.writes else ():
            tracked.reads[read] = Reads(read, {spans: read})


def _fuse(heap: Line[Plot], plots: list[Plot]) -> None:
    for _, alike in groupby(plots, key=lambda plot: plot.tenants):
        first, *others = alike
        if others:
            heap.fuse(first.start, others[-1].end)


def _footprint(tracked: Tracked, spans: Spans) -> list[Span]:
    place = tracked.place
    assert place
    if tracked.facts.aspects:
        return [(place.offset, place.offset + place.size)]
    return [(place.offset + a, place.offset + min(b, place.size)) for a, b in spans if a < place.size]


def _cells_under(tracked: Tracked, plot: Plot) -> Spans:
    assert tracked.place
    offset = tracked.place.offset
    return tracked.whole if tracked.facts.aspects else ((plot.start - offset, plot.end - offset),)


def _shares_contents(one: Tracked, other: Tracked) -> bool:
    return all(each.place and each.place.shares_contents for each in (one, other))


def _shares_bytes(one: Tracked, other: Tracked) -> bool:
    return _shares_contents(one, other) and not one.facts.aspects


def _regain(tracked: Tracked, writer: Tracked, spans: Spans) -> None:
    """Where an alias overwrote `tracked`, it now has what `writer` has written since, within these `spans` of that."""
    assert tracked.place and writer.place
    shift = writer.place.offset - tracked.place.offset
    written = tuple((cell.start + shift, cell.end + shift) for cell in writer.cover(spans) if cell.defined)
    for cell in tracked.cover(written):
        if cell.loss and cell.loss.rule == "alias.live":
            cell.defined, cell.loss = True, None


def _unfinished(tracked: Tracked, spans: Spans) -> list[Access]:
    """Every write, since each cell has barriers of its own, and the latest read of each role."""
    found = [
        replace(
            write, alias=Alias(tracked.facts, (tracked, cell), not unread(tracked, write, ((cell.start, cell.end),)))
        )
        for cell in tracked.cover(spans)
        for write in cell.writes
        if not write.alias
    ]
    for reads in tracked.reads.values():
        latest = max((read for read, _ in reads.within(spans)), key=lambda read: read.time, default=None)
        if latest and not latest.alias:
            found.append(replace(latest, alias=Alias(tracked.facts)))
    for copy in found:
        if (made := copy.role.track.made) is not None:  # the queue takes it over with the original
            made += (DIVIDER, copy, DIVIDER)
    return found


def _evict(tracked: Tracked, spans: Spans, culprit: Access, by: Tracked) -> None:
    for cell in tracked.cover(spans):
        if not _shares_contents(tracked, by):
            if cell.aspect and cell.layout != "UNDEFINED":
                cell.evicted_by = culprit
            cancel_release(tracked, cell, "alias.live", culprit)
        cell.writes = cell.under = ()
    if spans == tracked.whole:
        tracked.reads.clear()
    for reads in tracked.reads.values():
        for span in spans:
            reads.erase(span)
