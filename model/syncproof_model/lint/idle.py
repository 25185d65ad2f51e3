"""Transfers and transitions that serve nobody.

A transfer is idle when nothing needs the contents that it carries. A transition is idle when it changes no layout, or
nothing finds the one that it leaves. Either is idle together with the next one, when that one undoes it and no task
runs in between. This pass only proposes: the engine decides.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..documents import Barrier, Packet, Plan, Queue, Region, ResolvedGraph, ResolvedUse
from ..documents.intervals import Line, Piece
from ..documents.ranges import Spans, aspect_at, spans_of
from ..documents.resources import starts_of
from ..plans.steps import Flaws
from ..plans.timeline import schedule, unroll
from ..tables.layouts import UNDEFINED, for_aspect
from ..trace.effects import transfer_half
from .rereads import Rereads
from .sites import Site, is_barrier_write


class Idle(NamedTuple):
    """Entries that can stop being transfers or transitions, all together, and the plain barriers that they become."""

    why: str
    plain: dict[Site, Barrier]


def find_idle(graph: ResolvedGraph, plan: Plan) -> list[Idle]:
    trail = _Trail(graph, plan)
    frames = unroll(graph, plan).frames
    for number, order in enumerate(schedule(graph, frames, Flaws())):
        trail.start_frame(number)
        for position in order:
            trail.run_packet(frames[number].place, position, frames[number].packets[position])
        trail.end_frame()
    return list(_proposals(trail))


def _proposals(trail: "_Trail") -> Iterator[Idle]:
    spoken_for: set[Site] = set()
    for site in trail.entries:
        if (idle := _proposal(trail, site)) and spoken_for.isdisjoint(idle.plain):
            spoken_for.update(idle.plain)
            yield idle


def _proposal(trail: "_Trail", site: Site) -> Idle | None:
    group = trail.partners(site)
    layout_matters = not (trail.found.isdisjoint(group) and trail.built_on.isdisjoint(group))
    keep_layout = False
    if trail.undone_by[site] and trail.found.isdisjoint(group):
        group = group.union(*map(trail.partners, trail.undone_by[site]))
        why = "the next one undoes it before any use, and goes too"
    elif site in trail.halves:
        if not trail.carrying.isdisjoint(group):
            return None
        why, keep_layout = "nothing needs the contents that it carries", layout_matters
    elif site not in trail.changing:
        why = "the image is in that layout already"
    elif not layout_matters:
        why = "nothing uses that layout"
    else:
        return None
    return Idle(
        why, {member: made_plain(trail.entries[member], trail.halves.get(member), keep_layout) for member in group}
    )


def made_plain(entry: Barrier, half: str | None, keep_layout: bool = False) -> Barrier:
    """The entry without families or layouts, and with its ignored masks emptied. An acquire may keep its new layout."""
    plain = replace(entry, src_family=None, dst_family=None, old_layout=None, new_layout=None, all_stages=False)
    if half == "release":
        return replace(plain, dst_stages=entry.dst_stages * entry.all_stages, dst_access=())
    if half == "acquire":
        plain = replace(plain, src_stages=entry.src_stages * entry.all_stages, src_access=())
    if keep_layout and entry.old_layout != entry.new_layout:
        return replace(plain, old_layout=UNDEFINED, new_layout=entry.new_layout)
    return plain


class _Cells(Piece, gc=False, eq=False):
    defined: bool = False
    layout: str | None = None
    """None when a task could not rely on it."""
    carriers: tuple[Site, ...] = ()
    """The releases that the contents have passed through since they were last needed."""
    last: Site | None = None
    """The transition or release that came last, if no use has since."""


class _Trail:
    """Follows the contents and the layout of each cell through the frames."""

    def __init__(self, graph: ResolvedGraph, plan: Plan) -> None:
        self._graph, self._queues = graph, {queue.id: queue for queue in plan.queues}
        self._frame, self._rereads = 0, Rereads(graph)
        self._aliased = {placement.resource for placement in plan.memory or ()}
        self._lines: dict[tuple[int, int], Line[_Cells]] = {}
        self._paired: dict[Site, set[Site]] = defaultdict(set)
        self.entries: dict[Site, Barrier] = {}
        self.halves: dict[Site, str] = {}
        self.carrying: set[Site] = set()
        self.changing: set[Site] = set()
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
        self._frame, self._rereads = number, Rereads(self._graph)
        for key, line in list(self._lines.items()):
            lifetime = self._graph.resources[key[0]].lifetime
            if lifetime == "swapchain":
                del self._lines[key]
            elif lifetime == "transient":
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
                self._run_task(self._rereads.uses_of(self._graph.task_index[command.task]))
            for position, entry in enumerate(command.barriers or ()):
                if is_barrier_write(entry):
                    self._run_entry(Site(packets, number, index, position), entry, self._queues[packet.queue])

    def _run_task(self, uses: list[ResolvedUse]) -> None:
        for use in sorted(uses, key=lambda use: not use.mode.needs_contents):
            if use.mode.writes:
                self._rereads.note_change(use.resource, use.spans)
            for cells in self._cover(use.resource, use.previous, use.spans):
                if cells.last:
                    self.found.add(cells.last)
                if use.mode.needs_contents:
                    self.carrying.update(cells.carriers)
                cells.defined, cells.carriers, cells.last = cells.defined or bool(use.mode.writes), (), None

    def _run_entry(self, site: Site, entry: Barrier, queue: Queue) -> None:
        assert entry.resource is not None
        index = self._graph.resource_index[entry.resource]
        resource = self._graph.resources[index]
        self.entries[site] = entry
        if half := transfer_half(entry, queue):
            self.halves[site] = half
        self._rereads.note_change(index, spans := spans_of(resource, entry))
        for cells in self._cover(index, entry.previous, spans):
            layout = entry.new_layout and for_aspect(entry.new_layout, aspect_at(resource, cells.start))
            if not half and layout == cells.layout and resource.id not in self._aliased:
                continue
            self.changing.add(site)
            cells.layout = None if half == "release" else layout
            if half == "acquire":
                self._acquire(site, cells.last)
                continue
            if entry.old_layout == UNDEFINED:
                cells.defined, cells.carriers = False, ()
            elif cells.last:
                self.built_on.add(cells.last)
                if _undoes(entry, self.entries[cells.last]):
                    self.undone_by[cells.last].add(site)
            if half and (cells.defined or (resource.final and resource.final.family is not None)):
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
            self._lines[key] = Line([_Cells(*span) for span in spans_of(resource, Region())])
            for start in starts_of(resource):
                for cells in self._lines[key].cover(start.spans):
                    cells.defined = start.has_contents
                    if start.layout and not start.release:
                        cells.layout = for_aspect(start.layout, aspect_at(resource, cells.start))
        return self._lines[key].cover(spans)


def _undoes(entry: Barrier, other: Barrier) -> bool:
    def move(barrier: Barrier, step: int) -> object:
        families = (barrier.src_family, barrier.dst_family) if barrier.src_family != barrier.dst_family else ()
        layouts = (barrier.old_layout, barrier.new_layout) if barrier.old_layout != barrier.new_layout else ()
        return barrier.bytes, barrier.mips, barrier.layers, barrier.aspects, families[::step], layouts[::step]

    return move(entry, 1) == move(other, -1)
