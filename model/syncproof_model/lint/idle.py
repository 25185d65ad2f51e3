"""Transfers and transitions that serve nobody.

A transfer is idle when nothing needs the contents that it carries. A transition is idle when nothing finds the layout
that it leaves. Either is idle together with the next one, when that one undoes it and no task runs in between. This pass
only proposes: the engine decides.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..documents import Barrier, Packet, Plan, Queue, ResolvedGraph, ResolvedUse
from ..documents.ranges import Spans, cell_count, spans_of
from ..documents.resources import starts_of
from ..fast.barriers import transfer_half
from ..fast.findings import Findings
from ..fast.intervals import Line, Piece
from ..fast.timeline import schedule
from ..fast.walk import unroll
from ..tables.layouts import UNDEFINED
from .sites import Site


class Idle(NamedTuple):
    """Entries that can stop being transfers or transitions, all together, and the plain barriers that they become."""

    what: Literal["transfer", "transition"]
    undone: bool
    plain: dict[Site, Barrier]


def find_idle(graph: ResolvedGraph, plan: Plan) -> list[Idle]:
    trail = _Trail(graph, plan)
    frames = unroll(graph, plan).frames
    for number, order in enumerate(schedule(graph, frames, Findings()) or ()):
        trail.start_frame(number)
        for position in order:
            trail.run_packet(frames[number].place, position, frames[number].packets[position])
        trail.end_frame()
    return list(_proposals(trail))


def _proposals(trail: "_Trail") -> Iterator[Idle]:
    spoken_for: set[Site] = set()
    for site, entry in trail.entries.items():
        if site in spoken_for:
            continue
        group = trail.partners(site)
        what: Literal["transfer", "transition"] = "transfer" if site in trail.halves else "transition"
        if trail.undone_by.get(site) and group.isdisjoint(trail.found):
            group |= {partner for other in trail.undone_by[site] for partner in trail.partners(other)}
            idle = Idle(what, True, {member: _plain(trail, member, None) for member in group})
        elif what == "transfer" and group.isdisjoint(trail.carrying):
            layout = None if group.isdisjoint(trail.found | trail.built_on) else entry
            idle = Idle(what, False, {member: _plain(trail, member, layout) for member in group})
        elif what == "transition" and site not in trail.found and site not in trail.built_on:
            idle = Idle(what, False, {site: _plain(trail, site, None)})
        else:
            continue
        if group.isdisjoint(spoken_for):
            spoken_for |= group
            yield idle


def _plain(trail: "_Trail", site: Site, layouts: Barrier | None) -> Barrier:
    """The entry without its families, and with the transition of `layouts` alone. Masks that were ignored are emptied."""
    entry = replace(trail.entries[site], src_family=None, dst_family=None, old_layout=None, new_layout=None)
    if trail.halves.get(site) == "release":
        return replace(entry, dst_stages=(), dst_access=())
    if trail.halves.get(site) == "acquire":
        entry = replace(entry, src_stages=(), src_access=())
    if layouts and layouts.old_layout != layouts.new_layout:
        entry = replace(entry, old_layout=UNDEFINED, new_layout=layouts.new_layout)
    return entry


class _Cells(Piece, gc=False, eq=False):
    defined: bool = False
    carriers: tuple[Site, ...] = ()
    """The releases that the contents have passed through since they were last needed."""
    last: Site | None = None
    """The transition or release that came last, if no use has since."""


class _Trail:
    """Follows the contents and the layout of each cell through the frames."""

    def __init__(self, graph: ResolvedGraph, plan: Plan) -> None:
        self._graph, self._queues = graph, {queue.id: queue for queue in plan.queues}
        self._frame = 0
        self._lines: dict[tuple[int, int], Line[_Cells]] = {}
        self._paired: dict[Site, set[Site]] = defaultdict(set)
        self.entries: dict[Site, Barrier] = {}
        self.halves: dict[Site, str] = {}
        self.carrying: set[Site] = set()
        self.found: set[Site] = set()
        """A use, a presentation or `final` finds the state that these leave."""
        self.built_on: set[Site] = set()
        """A later entry names the layout that these leave as its old one."""
        self.undone_by: dict[Site, set[Site]] = defaultdict(set)

    def partners(self, site: Site) -> set[Site]:
        """With `site`, the releases and acquires that match it. In a repeating plan there can be more than two."""
        group = {site}
        while more := {other for member in group for other in self._paired[member]} - group:
            group |= more
        return group

    def start_frame(self, number: int) -> None:
        self._frame = number
        for (index, _), line in self._lines.items():
            if self._graph.resources[index].lifetime in ("transient", "swapchain"):
                for cells in line.pieces:
                    cells.defined, cells.carriers = False, ()

    def end_frame(self) -> None:
        for (index, _), line in self._lines.items():
            resource = self._graph.resources[index]
            for cells in line.pieces:
                if resource.final or resource.lifetime != "transient":
                    self.carrying.update(cells.carriers)
                if cells.last and (resource.final or resource.lifetime == "swapchain"):
                    self.found.add(cells.last)

    def run_packet(self, packets: str, number: int, packet: Packet) -> None:
        for index, command in enumerate(packet.commands):
            if command.task is not None:
                self._run_task(self._graph.uses[self._graph.task_index[command.task]])
            for position, entry in enumerate(command.barriers or ()):
                if entry.old_layout != entry.new_layout or entry.src_family != entry.dst_family:
                    self._run_entry(Site(packets, number, index, position), entry, self._queues[packet.queue])

    def _run_task(self, uses: tuple[ResolvedUse, ...]) -> None:
        for use in sorted(uses, key=lambda use: not use.mode.needs_contents):
            for cells in self._cover(use.resource, use.previous, use.spans):
                if cells.last:
                    self.found.add(cells.last)
                if use.mode.needs_contents:
                    self.carrying.update(cells.carriers)
                cells.defined, cells.carriers, cells.last = cells.defined or bool(use.mode.writes), (), None

    def _run_entry(self, site: Site, entry: Barrier, queue: Queue) -> None:
        assert entry.resource is not None
        index = self._graph.resource_index[entry.resource]
        self.entries[site] = entry
        if half := transfer_half(entry, queue):
            self.halves[site] = half
        for cells in self._cover(index, entry.previous, spans_of(self._graph.resources[index], entry)):
            if half == "acquire":
                self._acquire(site, cells.last)
                continue
            if entry.old_layout == UNDEFINED:
                cells.defined, cells.carriers = False, ()
            elif cells.last:
                self.built_on.add(cells.last)
                if _undoes(entry, self.entries[cells.last]):
                    self.undone_by[cells.last].add(site)
            if half and (cells.defined or self._graph.resources[index].final):
                cells.carriers += (site,)
            cells.last = site

    def _acquire(self, site: Site, release: Site | None) -> None:
        if release is None:  # outside work released it
            self.carrying.add(site)
        else:
            self._paired[site].add(release)
            self._paired[release].add(site)

    def _cover(self, index: int, previous: bool, spans: Spans) -> list[_Cells]:
        resource = self._graph.resources[index]
        key = index, (self._frame + previous) % 2 if resource.lifetime == "double_buffered" else 0
        if key not in self._lines:
            self._lines[key] = Line([_Cells(0, cell_count(resource))])
            for start in starts_of(resource):
                for cells in self._lines[key].cover(start.spans):
                    cells.defined = start.has_contents
        return self._lines[key].cover(spans)


def _undoes(entry: Barrier, other: Barrier) -> bool:
    def move(barrier: Barrier, step: int) -> object:
        families = (barrier.src_family, barrier.dst_family) if barrier.src_family != barrier.dst_family else ()
        layouts = (barrier.old_layout, barrier.new_layout) if barrier.old_layout != barrier.new_layout else ()
        return barrier.bytes, barrier.mips, barrier.layers, barrier.aspects, families[::step], layouts[::step]

    return move(entry, 1) == move(other, -1)
