"""Watches the fast engine walk a trace, and notes each dependency that it passes and each order that it requires.

So the rules about who conflicts with whom, and what supersedes what, stay in the engine alone.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..documents import Place, Plan, ResolvedGraph
from ..fast.bits import KIND_BIT
from ..fast.events import Access, Dependency
from ..fast.events import Track as Walked
from ..fast.findings import Report
from ..fast.ordering import Ordering
from ..fast.walk import Walk
from ..plans.lowering import Lowering
from ..plans.steps import Flaws, Step
from ..plans.timeline import unroll
from ..tables.stages import HOST, NO_STAGE
from ..trace import ops
from .chains import FOLLOWS, STAGE_BIT, TRACK, Link, Links, Need, Point, Track, side_of
from .sites import Site

Dependent = ops.Open | ops.Close | ops.Barrier
SiteOf = Callable[[int, Dependent, int], Hashable]
"""From an operation's position, the operation and the number of an entry. None for what must stay as it is."""


class Recording(NamedTuple):
    links: Links
    needs: list[Need]
    ticks: list[int]
    """For each operation of the trace, and for its end, how many links precede it."""
    tracks: list[Track]
    """For each operation."""


def record(graph: ResolvedGraph, plan: Plan) -> Recording:
    """`plan` must be right."""
    trace = Lowering(graph, plan, unroll(graph, plan), Flaws()).trace()
    unranked = (replace(op, rank=-1) if isinstance(op, ops.Work) else op for op in trace)  # less order reverses none
    return record_trace(unranked, _site_in_plan, lambda _: False)


def record_trace(trace: ops.Trace, site_of: SiteOf, report: Report) -> Recording:
    recorder = _Recorder(site_of)
    Walk(report, recorder).run(recorder.watching(trace))
    return Recording(Links(recorder.links), recorder.needs, [*recorder.ticks, len(recorder.links)], recorder.tracks)


def _site_in_plan(_: int, op: Dependent, entry: int) -> Site | None:
    if isinstance(op, ops.Open) or not op.step:
        return None
    if isinstance(op, ops.Close):
        place: Place = op.step
        return Site(place.packets, place.packet, None, place.entry or 0)
    step: Step = op.step
    return None if op.opens else Site(step.packets, step.packet, step.command, entry)


class _Recorder(Ordering):
    takes_shortcuts = False

    def __init__(self, site_of: SiteOf) -> None:
        super().__init__()
        self.links: list[Link] = []
        self.needs: list[Need] = []
        self.ticks: list[int] = []
        self.tracks: list[Track] = []
        self._site_of = site_of
        self._queues: dict[ops.Queue, Track] = defaultdict(Track)
        self._signals: dict[ops.Open, Track] = {}
        self._link_of: dict[int, tuple[Link, object]] = {}
        """By the identity of a dependency, and of the lanes that it shares with its parts. Each is kept alive here."""
        self._points: dict[object, Point] = {}
        self._asked: set[object] = set()

    # Links

    def watching(self, trace: ops.Trace) -> Iterator[ops.Op]:
        tracks = [Track()]
        for time, op in enumerate(trace):
            if isinstance(op, ops.Submit):
                tracks = [self._queues[op.queue]]
            elif isinstance(op, ops.Fork):
                tracks[1:] = [Track(tracks[0]) for _ in range(op.count)]
            self.ticks.append(len(self.links))
            self.tracks.append(track := tracks[getattr(op, "track", 0)])
            if isinstance(op, Dependent):
                self.links += list(self._links_of(op, track, time))
            yield op

    def _links_of(self, op: Dependent, track: Track, time: int) -> Iterator[Link]:
        """A wait that any of several signals may meet has none. One for several events has those of the first."""
        tick = len(self.links)
        if isinstance(op, ops.Open):
            signal = self._signals[op] = Track()
            yield Link(tick, track, signal, *side_of(op.scope, follows=True), *TRACK, site=self._site_of(time, op, 0))
        elif isinstance(op, ops.Barrier):
            for number, (effect, resource, _) in enumerate(op.entries):
                source, first = (self._signals[op.opens[0]], TRACK) if op.opens else (track, side_of(effect.first))
                site = self._site_of(time, op, number)
                yield Link(tick, source, track, *first, *side_of(effect.second), resource == ops.GLOBAL, site)
        elif len(op.opens) == 1:
            second = side_of(op.scope, follows=True)
            yield Link(tick, self._signals[op.opens[0]], track, *TRACK, *second, site=self._site_of(time, op, 0))

    def begin_barrier(self, op: ops.Barrier, track: Walked, time: int) -> list[Dependency]:
        """One for each entry, even where they have the same effect."""
        dependencies = []
        for link, entry in zip(self.links[self.ticks[time] :], op.entries, strict=True):
            (dependency,) = super().begin_barrier(ops.Barrier(op.step, (entry,), op.track, op.opens), track, time)
            self._link_of |= {id(each): (link, each) for each in (dependency, dependency.done)}
            dependencies.append(dependency)
        return dependencies

    # Needs

    def follows(self, earlier: Access, later: Access) -> bool:
        follows = super().follows(earlier, later)
        if follows and earlier.role.track.root is not later.role.track.root:
            first, second = (Point(self.tracks[each.time], self.ticks[each.time], FOLLOWS) for each in (earlier, later))
            self.needs.append(Need(first, second))
        return follows

    def executes_before(self, earlier: Access, later: Access) -> bool:
        ordered = super().executes_before(earlier, later)
        if ordered and not (earlier.role.track is later.role.track is self.host):
            self._note(self._point(earlier), self._point(later), frozenset())
        return ordered

    def is_available(self, write: Access, later: Access, naming: Iterable[Dependency]) -> bool:
        naming = list(naming)
        if available := super().is_available(write, later, naming):
            self._note_flush(write, later, 0, naming)
        return available

    def is_visible(self, write: Access, later: Access, track: Walked, kinds: int, naming: Iterable[Dependency]) -> bool:
        naming = list(naming)
        if visible := super().is_visible(write, later, track, kinds, naming):
            mode, own = later.role.mode, later.role.writes
            if mode and mode.sees_available and own and super().is_visible(write, later, track, own, naming):
                kinds |= own  # it could do without, but nothing is gained by advising that
            for kind in (bit for bit in KIND_BIT.values() if bit & kinds):
                self._note_flush(write, later, kind, naming)
        return visible

    def _note_flush(self, write: Access, later: Access, kind: int, naming: list[Dependency]) -> None:
        if write.role.track is later.role.track is self.host:
            return
        is_cached = write.role.actor == "use" and write.role.track is not self.host
        links = frozenset(filter(None, map(self._link, naming))) if is_cached or kind else frozenset()
        start = self._point(write, write.role.writes if is_cached else 0)
        self._note(start, self._point(later, kind), links, by_host=later.role.track is self.host)

    def _note(self, earlier: Point, later: Point, naming: frozenset[Link], by_host: bool = False) -> None:
        if (earlier, later, naming) not in self._asked:
            self._asked.add((earlier, later, naming))
            self.needs.append(Need(earlier, later, naming, by_host))

    def _point(self, access: Access, kind: int = 0) -> Point:
        key = access.role, access.time, access.entry, kind
        if key not in self._points:
            own = self._link(access.barrier) if access.barrier else None
            mode, stage = access.role.mode, NO_STAGE
            if mode and mode.stage != HOST:
                made = access.role.kinds | access.role.writes
                stage = next(each[0] for each in mode.reads | mode.writes if KIND_BIT[each] & made)
            bit = 0 if access.role.actor == "mark" else STAGE_BIT[stage]  # marks are no links, so no chain is found
            self._points[key] = Point(self.tracks[access.time], self.ticks[access.time], bit, kind, own)
        return self._points[key]

    def _link(self, dependency: Dependency) -> Link | None:
        known = self._link_of.get(id(dependency)) or self._link_of.get(id(dependency.done))
        return known[0] if known else None
