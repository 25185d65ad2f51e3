"""Watches the fast engine accept a plan, and notes each dependency that it passes and each order that it requires.

So the rules about who conflicts with whom, and what supersedes what, stay in the engine alone.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..documents import Place, Plan, ResolvedGraph
from ..fast.events import Access, Dependency
from ..fast.ordering import Ordering
from ..fast.tracks import KIND_BIT, Track
from ..fast.walk import Walk
from ..plans.lowering import Lowering
from ..plans.steps import Flaws, Step
from ..plans.timeline import unroll
from ..tables.stages import HOST, NO_STAGE
from ..trace import ops
from .chains import FOLLOWS, STAGE_BIT, TRACK, Link, Need, Point, side_of
from .sites import Site


class Recording(NamedTuple):
    links: list[Link]
    needs: list[Need]


def record(graph: ResolvedGraph, plan: Plan) -> Recording:
    """`plan` must be right."""
    recorder = _Recorder()
    Walk(lambda _: False, recorder).run(recorder.watching(Lowering(graph, plan, unroll(graph, plan), Flaws()).trace()))
    return Recording(recorder.links, recorder.needs)


class _Recorder(Ordering):
    """Each queue is a track of links. A signal has a track of its own, which is negative."""

    takes_shortcuts = False

    def __init__(self) -> None:
        super().__init__()
        self.links: list[Link] = []
        self.needs: list[Need] = []
        self._ticks: list[int] = []
        """For each operation of the trace, how many links precede it."""
        self._queues: dict[ops.Queue, int] = {}
        self._signals: dict[ops.Open, int] = {}
        self._entries: dict[int, list[tuple[Link, ops.Entry]]] = {}
        """By the time of their barrier call."""
        self._link_of: dict[int, tuple[Link, Dependency]] = {}
        """By the identity of the lanes that a dependency shares with its parts. It is kept alive beside the link."""
        self._points: dict[object, Point] = {}
        self._asked: set[object] = set()

    # Links

    def watching(self, trace: ops.Trace) -> Iterator[ops.Op]:
        track = 0
        for op in trace:
            tick = len(self.links)
            self._ticks.append(tick)
            if isinstance(op, ops.Submit):
                track = self._queues.setdefault(op.queue, len(self._queues))
            elif isinstance(op, ops.Open):
                self._signals[op] = -1 - tick
                self.links.append(Link(tick, track, -1 - tick, *side_of(op.scope, follows=True), *TRACK))
            elif isinstance(op, ops.Close):
                place: Place | None = op.step
                site = Site(place.packets, place.packet, None, place.entry or 0) if place else None
                second = side_of(op.scope, follows=True)
                self.links.append(Link(tick, self._signals[op.opens[0]], track, *TRACK, *second, site=site))
            elif isinstance(op, ops.Barrier):
                self._barrier(op, track, tick)
            yield op

    def _barrier(self, op: ops.Barrier, track: int, tick: int) -> None:
        step: Step | None = op.step
        entries = self._entries[len(self._ticks) - 1] = []
        for position, entry in enumerate(op.entries):
            effect, resource, _ = entry
            source, first = (self._signals[op.opens[0]], TRACK) if op.opens else (track, side_of(effect.first))
            site = Site(step.packets, step.packet, step.command, position) if step and not op.opens else None
            self.links.append(Link(tick, source, track, *first, *side_of(effect.second), resource == ops.GLOBAL, site))
            entries.append((self.links[-1], entry))

    def begin_barrier(self, op: ops.Barrier, track: Track, time: int) -> list[Dependency]:
        """One for each entry, even where they have the same effect."""
        dependencies = []
        for link, entry in self._entries[time]:
            (dependency,) = super().begin_barrier(ops.Barrier(op.step, (entry,), op.track, op.opens), track, time)
            self._link_of[id(dependency.done)] = link, dependency
            dependencies.append(dependency)
        return dependencies

    # Needs

    def follows(self, earlier: Access, later: Access) -> bool:
        if earlier.role.track is not later.role.track:
            first, second = (Point(self._track(each), self._ticks[each.time], FOLLOWS) for each in (earlier, later))
            self.needs.append(Need(first, second))
        return super().follows(earlier, later)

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

    def is_visible(self, write: Access, later: Access, track: Track, kinds: int, naming: Iterable[Dependency]) -> bool:
        naming = list(naming)
        if visible := super().is_visible(write, later, track, kinds, naming):
            for kind in (bit for bit in KIND_BIT.values() if bit & kinds):
                self._note_flush(write, later, kind, naming)
        return visible

    def _note_flush(self, write: Access, later: Access, kind: int, naming: list[Dependency]) -> None:
        if write.role.track is later.role.track is self.host:
            return
        is_cached = write.role.actor == "use" and write.role.track is not self.host
        links = frozenset(map(self._link, naming)) if is_cached or kind else frozenset()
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
                stage = next(each[0] for each in mode.reads | mode.writes if KIND_BIT[each] & access.role.kinds)
            self._points[key] = Point(self._track(access), self._ticks[access.time], STAGE_BIT[stage], kind, own)
        return self._points[key]

    def _link(self, dependency: Dependency) -> Link:
        return self._link_of[id(dependency.done)][0]

    def _track(self, access: Access) -> int:
        return self._queues[access.role.track.queue]
