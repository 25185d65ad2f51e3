"""Watches the fast engine accept a plan, and notes each dependency that it passes and each order that it requires.

So the rules about who conflicts with whom, and what supersedes what, stay in the engine alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..documents import Barrier, Plan, ResolvedGraph, ResolvedUse, Wait
from ..fast.barriers import transfer_half
from ..fast.clocks import Lane
from ..fast.events import Access, Dependency, Log, Scopes, Step
from ..fast.memory import Memory
from ..fast.ordering import Ordering, Signalled
from ..fast.timeline import Frame
from ..fast.vocabulary import Vocabulary
from ..fast.walk import Walk, unroll
from ..tables.names import Mask
from ..tables.stages import ALL_COMMANDS, HOST, NO_STAGE
from .chains import FOLLOWS, KIND_BIT, STAGE_BIT, TRACK, Link, Need, Point, Side, barrier_side, semaphore_side
from .sites import Site


class Recording(NamedTuple):
    links: list[Link]
    needs: list[Need]


def record(graph: ResolvedGraph, plan: Plan) -> Recording:
    """`plan` must be right."""
    walk = _RecordedWalk(graph, plan)
    walk.run()
    return Recording(walk.recorder.links, walk.recorder.needs)


def entry_sides(entry: Barrier, half: str | None) -> tuple[Side, Side]:
    """An acquire has no source, and a release no destination."""
    source = Side() if half == "acquire" else barrier_side(entry.src_stages, entry.src_access, source=True)
    target = Side() if half == "release" else barrier_side(entry.dst_stages, entry.dst_access, source=False)
    return source, target


class _Recorder(Ordering):
    """A queue's track is its first lane, and so is that of an outside source. A signal's track is negative."""

    def __init__(self, vocabulary: Vocabulary, queues: int) -> None:
        super().__init__(vocabulary, queues, ordered_signals=False)
        self.links: list[Link] = []
        self.needs: list[Need] = []
        self.ticks: dict[int, int] = {}
        """For the engine's time of each command, how many links precede it."""
        self.waiting: Site | None = None
        self.entering: Link | None = None
        self._unclosed: list[Dependency] = []
        self._link_of: dict[int, tuple[Link, object]] = {}
        """By the identity of the engine's object, which is kept alive beside the link."""
        self._points: dict[object, Point] = {}
        self._asked: set[object] = set()

    # Links

    def open(self, scopes: Scopes, time: int) -> Dependency:
        dependency = super().open(scopes, time)
        if self.entering:
            self.entering.is_global = scopes.is_global
            self._add(self.entering, dependency)
        return dependency

    def close(self, dependency: Dependency) -> None:
        self._unclosed.append(dependency)
        if not self.entering:
            self.end_call()

    def end_call(self) -> None:
        self.entering = None
        while self._unclosed:
            super().close(self._unclosed.pop())

    def signal(self, queue: int, stages: Mask, time: int) -> Signalled:
        signalled = super().signal(queue, stages, time)
        self._add_signal(self._vocabulary.lane(queue), semaphore_side(stages, source=True), signalled)
        return signalled

    def signal_from_outside(self, source: int, time: int) -> Signalled:
        """Each earlier time of the source counts as a stage that this signal covers."""
        signalled = super().signal_from_outside(source, time)
        self._add_signal(self._vocabulary.outside_lane(source), Side((1 << time) - 1), signalled)
        return signalled

    def wait(self, queue: int, stages: Mask, signalled: Signalled) -> None:
        super().wait(queue, stages, signalled)
        side = semaphore_side(ALL_COMMANDS if queue == self._host else stages, source=False)
        semaphore, track = self._link(signalled).target, self._vocabulary.lane(queue)
        self.links.append(Link(len(self.links), semaphore, track, *TRACK, *side, site=self.waiting))
        self.waiting = None

    def _add_signal(self, track: int, side: Side, signalled: Signalled) -> None:
        self._add(Link(len(self.links), track, -1 - len(self.links), *side, *TRACK), signalled)

    def _add(self, link: Link, origin: object) -> None:
        self.links.append(link)
        self._link_of[id(origin)] = link, origin

    def _link(self, origin: object) -> Link:
        return self._link_of[id(origin)][0]

    # Needs

    def follows(self, queue: int, lane: Lane, time: int) -> bool:
        is_task = lane < self._vocabulary.outside_lane(0)
        earlier = Point(lane, self.ticks[time], FOLLOWS) if is_task else Point(lane, 0, 1 << time)
        self.needs.append(Need(earlier, Point(self._vocabulary.lane(queue), len(self.links), FOLLOWS)))
        return super().follows(queue, lane, time)

    def executes_before(self, earlier: Access, later: Access) -> bool:
        ordered = super().executes_before(earlier, later)
        if ordered and not earlier.role.queue == later.role.queue == self._host:
            self._note(self._point(earlier), self._point(later), frozenset())
        return ordered

    def is_visible(self, write: Access, later: Access, logs: Iterable[Log]) -> bool:
        if write.role.queue == later.role.queue == self._host:
            return True
        logs = tuple(logs)
        is_cached = write.role.actor == "use" and write.role.queue != self._host
        start = self._point(write, write.role.writes if is_cached else 0)
        naming: frozenset[Link] = frozenset()
        if is_cached or later.role.kinds:
            own = [access.barrier for access in (write, later) if access.barrier and access.entry is not None]
            naming = frozenset(map(self._link, (*own, *_since(logs, write.time))))
        for kind in _bits_of(later.role.kinds) or [0]:
            self._note(start, self._point(later, kind), naming, by_host=later.role.queue == self._host)
        return super().is_visible(write, later, logs)

    def _note(self, earlier: Point, later: Point, naming: frozenset[Link], by_host: bool = False) -> None:
        if (earlier, later, naming) not in self._asked:
            self._asked.add((earlier, later, naming))
            self.needs.append(Need(earlier, later, naming, by_host))

    def _point(self, access: Access, kind: int = 0) -> Point:
        """`kind` is one of the engine's bits."""
        key = access.role, access.time, id(access.barrier), kind
        if key not in self._points:
            track, tick, stage, own = self._locate(access)
            self._points[key] = Point(track, tick, stage, kind and KIND_BIT[self._vocabulary.kinds_in(kind)[0]], own)
        return self._points[key]

    def _locate(self, access: Access) -> tuple[int, int, int, Link | None]:
        role = access.role
        if role.actor == "outside":
            return role.done[0], 0, 1 << access.time, None
        track = self._vocabulary.lane(role.queue)
        if role.actor == "present":
            return track, self.links[-1].tick, 0, self.links[-1]
        if access.barrier:
            return track, self._link(access.barrier).tick, STAGE_BIT[NO_STAGE], self._link(access.barrier)
        stage = self._vocabulary.kinds_in(role.kinds)[0][0]
        return track, self.ticks[access.time], STAGE_BIT[NO_STAGE if stage == HOST else stage], None


def _bits_of(bits: int) -> list[int]:
    return [1 << n for n in range(bits.bit_length()) if bits >> n & 1]


def _since(logs: Iterable[Log], time: int) -> Iterator[Dependency]:
    for log in logs:
        while log and log[0].time > time:
            dependency, log = log
            yield dependency


class _RecordedMemory(Memory):
    _ordering: _Recorder

    def run_task(self, step: Step, uses: Sequence[ResolvedUse]) -> None:
        self._ordering.ticks[step.time] = len(self._ordering.links)
        super().run_task(step, uses)

    def run_barriers(self, step: Step, entries: Sequence[Barrier]) -> None:
        """One entry at a time, so that each has a dependency of its own. None is closed until the last is open."""
        tick, track = len(self._ordering.links), self._vocabulary.lane(step.queue)
        for position, entry in enumerate(entries):
            source, target = entry_sides(entry, transfer_half(entry, self._queues[step.queue]))
            site = Site(step.packets, step.packet, step.command, position)
            self._ordering.entering = Link(tick, track, track, *source, *target, site=site)
            super().run_barriers(step, (entry,))
        self._ordering.end_call()


class _RecordedWalk(Walk):
    def __init__(self, graph: ResolvedGraph, plan: Plan) -> None:
        super().__init__(graph, plan, unroll(graph, plan), ordered_signals=False)
        self.ordering = self.recorder = _Recorder(self.vocabulary, self.host + 1)
        self.memory = _RecordedMemory(graph, plan, self.vocabulary, self.recorder, self.outside, self.findings)
        self._wait_sites: Iterator[Site] = iter(())

    def run_packet(self, number: int, frame: Frame, position: int, host_before: int | None) -> None:
        self._wait_sites = (Site(frame.place, position, None, n) for n in range(len(frame.packets[position].waits)))
        super().run_packet(number, frame, position, host_before)

    def signal_for(self, wait: Wait, number: int) -> Signalled | None:
        site, signalled = next(self._wait_sites), super().signal_for(wait, number)
        self.recorder.waiting = site if signalled else None
        return signalled
