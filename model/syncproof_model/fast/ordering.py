"""Execution order, availability and visibility, kept up to date as the walk passes dependencies.

Each stage of each track has a clock: all that executes before the next work in that stage. A dependency joins the
clocks of its first scope and hands the result to those of its second, which is what a chain is. Stages that no scope
has told apart yet form one class, and share a clock.

Global barriers and semaphores flush and show through the clocks. A barrier that names a resource is only noted in that
resource's log, and is looked at when an access asks.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import takewhile

from msgspec import Struct

from ..documents import Mode
from ..trace.ops import GLOBAL, Barrier, Close, Effect, Open, Queue
from ..trace.scopes import Scope
from .bits import ALL_STAGES, HOST_KINDS, STAGELESS, bits_of, kinds_of_stages, parts_of
from .clocks import Clock, ClockFace, Lanes, advance, passed
from .events import DIVIDER, Access, Dependency, Prepared, Role, Track


class Opened(Struct, gc=False):
    time: int
    track: Track
    behind: Clock
    followed: Clock


class Ordering:
    takes_shortcuts = True
    """Whether the walk may leave out a question whose answer it can tell more cheaply."""

    def __init__(self, *, ordered_signals: bool = False) -> None:
        """`ordered_signals` takes the lenient reading of signal order."""
        self.face = ClockFace()
        self._join = self.face.join
        self._ordered_signals = ordered_signals
        self._classes = [STAGELESS, ALL_STAGES - STAGELESS]
        self._members: dict[int, tuple[int, ...]] = {}
        self._roots: dict[Queue, Track] = {}
        self._twins: dict[object, object] = {}
        self._layouts: dict[Mode, set[str | None]] = {}
        self._shown_to_host: list[Dependency] = []
        self.branches: list[Track] = []
        self.host: Track | None = None

    # Tracks, stages and roles

    def track_of(self, queue: Queue) -> Track:
        if queue not in self._roots:
            self._roots[queue] = Track(queue, Lanes(self.face), [0] * len(self._classes))
            self.host = self._roots[queue] if queue.is_host else self.host
        return self._roots[queue]

    def classes_in(self, stages: int) -> tuple[int, ...]:
        """The classes that make up exactly `stages`. Class 0 is that of barrier writes and of the host."""
        if (found := self._members.get(stages)) is None:
            for number, members in enumerate(self._classes[:]):
                if members & stages and members & ~stages:
                    self._classes[number] &= stages
                    self._classes.append(members & ~stages)
                    self._members.clear()
                    for track in (*self._roots.values(), *self.branches):
                        track.gates.append(track.gates[number])
                        track.ended.append(track.ended[number])
            found = self._members[stages] = tuple(n for n, members in enumerate(self._classes) if members & stages)
        return found

    def stages_by_clock(self, clocks: Sequence[Clock], old: set[int]) -> list[tuple[Clock, int]]:
        """The distinct ones among a clock for each class, with the stages that have them. `old` has ids to omit."""
        found: dict[Clock, int] = {}
        for number, clock in enumerate(clocks):
            if id(clock) not in old:
                found[clock] = found.get(clock, 0) | self._classes[number]
        return list(found.items())

    def roles_of(self, mode: Mode, track: Track) -> tuple[Role, ...]:
        twin = self._twins.setdefault(mode.twins, object()) if mode.twins and mode.writes else None
        replaces, queue, roles = not (twin or mode.loose), track.queue.number, []
        layouts = self._layouts.setdefault(mode, set())
        for stage, kinds, write, is_cached in parts_of(mode):
            done, (number,) = (track.lanes.of_stage(stage),), self.classes_in(stage)
            flushed = (track.lanes.of_write(write),) if is_cached else done
            roles.append(
                Role("use", track, queue, done, flushed, write, kinds, number, mode, None, twin, replaces, layouts)
            )
        track.roles[mode] = tuple(roles)
        return track.roles[mode]

    def role_of(self, effect: Effect, dependency: Dependency) -> Role:
        """A barrier write is done, and flushed, wherever its barrier is."""
        assert effect.action
        track, lanes = dependency.track, dependency.done
        role = Role(effect.action, track, track.queue.number, lanes, lanes, effect=effect)
        role.replaces = effect.action != "transition"
        track.roles[effect] = (role,)
        return role

    # Dependencies

    def first(self, track: Track, stages: int, kinds: int, time: int) -> Clock:
        """All that a first scope covers, with the writes of `kinds` made available."""
        classes, behind, seen = self._members.get(stages) or self.classes_in(stages), 0, 0
        for clocks in (track.gates, track.ended) if any(track.ended) else (track.gates,):
            for number in classes:
                if (clock := clocks[number]) != seen and clock:
                    behind, seen = self._join(behind, clock) if behind else clock, clock
        return advance(behind, track.lanes.within(stages, kinds), time)

    def hold(self, clocks: list[Clock], stages: int, behind: Clock) -> None:
        """Puts `behind` before `stages`."""
        before, after = -1, 0
        for number in self._members.get(stages) or self.classes_in(stages):
            if clocks[number] != before:
                before = clocks[number]
                after = self._join(behind, before)
            clocks[number] = after

    def show(self, track: Track, kinds: int, behind: Clock) -> None:
        track.shown[kinds] = self._join(behind, track.shown.get(kinds, 0))

    def open(self, op: Open, track: Track, time: int) -> None:
        (stages, kinds), root = bits_of(op.scope), track.root
        root.lanes.of_stage(STAGELESS)
        behind = self.first(track, stages, kinds, time)
        if self._ordered_signals and op.is_signal:
            behind = root.signalled = self._join(behind, root.signalled)
        op.passed = Opened(time, track, behind, root.followed)
        if track.made is not None:
            track.made.append(DIVIDER)

    def close(self, op: Close, track: Track, time: int) -> None:
        (stages, kinds), opened, root = bits_of(op.scope), op.opens[0].passed, track.root
        if len(op.opens) == 1:
            behind, followed = opened.behind, opened.track.root is not root and _followed(opened)
        else:
            behind = reduce(self.face.meet, [each.passed.behind for each in op.opens])
            followed = reduce(self.face.meet, [_followed(each.passed) for each in op.opens])
        self.hold(track.gates, stages, behind)
        if kinds:
            self.show(track, kinds, behind)
        if followed:
            root.followed = self._join(followed, root.followed)

    def begin_barrier(self, op: Barrier, track: Track, time: int) -> list[Dependency]:
        """A dependency for each entry. None holds anything back before `end_barrier`, so that they do not chain."""
        known: dict[Effect, Dependency] = {}
        firsts: dict[int, Clock] = {}
        dependencies = []
        for effect, _, _ in op.entries:
            if (dependency := known.get(effect)) is None:
                bits = track.effects.get(effect) or _prepare(effect, track)
                if (behind := firsts.get(first := bits.first)) is None:
                    behind = firsts[first] = self._awaited(op) if op.opens else self.first(track, first, 0, time)
                done = (*bits.done,)  # a tuple of its own, by whose identity its barrier writes know it
                dependency = known[effect] = Dependency(
                    time, track, bits.flushes, bits.shows, behind, done, time, track
                )
                if track.made is not None:
                    track.made.append(dependency)
            dependencies.append(dependency)
        return dependencies

    def flushes_of(self, op: Barrier, dependency: Dependency) -> list[Dependency]:
        """A wait for events flushes, for each of them, what was in its first scope when it was set."""
        parts = []
        for each in op.opens:
            opened: Opened = each.passed
            flushes = dependency.flushes & kinds_of_stages(each.scope)
            time, track, behind, done = dependency.time, dependency.track, dependency.behind, dependency.done
            parts.append(Dependency(time, track, flushes, dependency.shows, behind, done, opened.time, opened.track))
        if dependency.track.made is not None:
            dependency.track.made += parts
        return parts

    def end_barrier(self, op: Barrier, track: Track, dependencies: Sequence[Dependency]) -> None:
        seconds: dict[int, Clock] = {}
        previous = None
        for (effect, resource, _), dependency in zip(op.entries, dependencies):  # noqa: B905 (it is slow to ask)
            if resource == GLOBAL:
                behind = self._make_global(op, dependency)
            elif dependency is previous:
                continue
            else:
                behind, previous = dependency.behind, dependency
            if (second := track.effects[effect].second) and (known := seconds.get(second)) is not behind:
                seconds[second] = behind if known is None else self._join(known, behind)
        for second, behind in seconds.items():
            self.hold(track.gates, second, advance(behind, 1 << track.lanes.of(second), dependencies[0].time + 1))

    def _make_global(self, op: Barrier, dependency: Dependency) -> Clock:
        behind = dependency.behind
        for part in self.flushes_of(op, dependency) if op.opens else (dependency,):
            behind = self._join(behind, part.source.lanes.within(0, part.flushes) * part.since)
        if dependency.shows:
            self.show(dependency.track, dependency.shows, behind)
        if dependency.shows & HOST_KINDS:
            time, track = dependency.time, dependency.track
            self._shown_to_host.append(Dependency(time, track, 0, HOST_KINDS, behind, dependency.done, time, track))
        return behind

    def _awaited(self, op: Barrier) -> Clock:
        awaited: list[Clock] = [each.passed.behind for each in op.opens]
        return reduce(self._join, awaited)

    def mark(self, first: Scope, second: Scope, track: Track, time: int) -> Dependency:
        stages = bits_of(second)[0]
        done = track.lanes.of(("mark", stages)), track.lanes.of_stage(STAGELESS)
        dependency = Dependency(time, track, 0, 0, self.first(track, bits_of(first)[0], 0, time), done, time, track)
        self.hold(track.gates, stages, time + 1 << done[0])
        return dependency

    def retire(self) -> None:
        """Forgets the barriers to the host that it has waited for."""
        if host := self.host:
            self._shown_to_host = [barrier for barrier in self._shown_to_host if not _is_waited_for(barrier, host)]

    # Questions. The later access is the one that the walk has just reached.

    def follows(self, earlier: Access, later: Access) -> bool:
        """By submission order, or by signals and waits of any stages."""
        source, track = earlier.role.track.root, later.role.track.root
        return source is track or passed(track.followed, (source.lanes.of_stage(STAGELESS),), earlier.time)

    def executes_before(self, earlier: Access, later: Access) -> bool:
        role = later.role
        if later.barrier and passed(later.barrier.behind, earlier.role.done, earlier.time):
            return True
        if passed(role.track.gates[role.stage], earlier.role.done, earlier.time):
            return True
        return role.track is self.host and earlier.role.track is self.host

    def is_available(self, write: Access, later: Access, naming: Iterable[Dependency]) -> bool:
        """Whether a chain flushes `write`, then leads to `later`. `naming` has the barriers that name their cell."""
        if write.role.flushed is write.role.done:
            return Ordering.executes_before(self, write, later)
        behind, own = later.role.track.gates[later.role.stage], later.barrier
        flushes = []
        for barrier in naming:
            if _flushes(barrier, write):
                if own and barrier.done is own.done:
                    return True
                flushes.append(barrier)
        return _is_flushed(write, self._join(behind, own.behind) if own else behind, flushes)

    def is_visible(self, write: Access, later: Access, track: Track, kinds: int, naming: Iterable[Dependency]) -> bool:
        """Whether a chain flushes `write`, then shows it to these kinds of `later`, if that were on `track`."""
        on_host = track is self.host
        if on_host:
            if write.role.track is track:
                return True
            naming = (*naming, *takewhile(lambda barrier: barrier.time > write.time, reversed(self._shown_to_host)))

        flushes, shows = [], []
        for barrier in naming:
            flushing = _flushes(barrier, write)
            if flushing:
                flushes.append(barrier)
            if barrier.shows & kinds and (
                _is_waited_for(barrier, track) if on_host else barrier.track is track or barrier.track is track.root
            ):
                if flushing or (write.barrier and barrier.done is write.barrier.done):
                    kinds &= ~barrier.shows
                    if not kinds:
                        return True
                else:
                    shows.append((barrier.shows, barrier.behind))
        for shown, behind in (*track.shown.items(), *shows):
            if shown & kinds and _is_flushed(write, behind, flushes):
                kinds &= ~shown
                if not kinds:
                    break
        return not kinds


def _followed(opened: Opened) -> Clock:
    """All that follows its `Open` follows this."""
    return advance(opened.followed, 1 << opened.track.root.lanes.of_stage(STAGELESS), opened.time)


def _prepare(effect: Effect, track: Track) -> Prepared:
    (first, flushes), (second, shows) = bits_of(effect.first), bits_of(effect.second)
    done = [track.lanes.of(second)]
    if effect.action:
        done.append(track.lanes.of_stage(STAGELESS))
    if shows & HOST_KINDS:
        track.root.lanes.of_stage(STAGELESS)  # from now on, all commands moves this lane, as `_is_waited_for` needs
    track.effects[effect] = Prepared(first, flushes, second, shows, done)
    return track.effects[effect]


def _is_waited_for(barrier: Dependency, host: Track) -> bool:
    """For the host's sake, all commands includes the barrier. That is no chain by which a device could see a write."""
    return passed(host.gates[0], (*barrier.done, barrier.track.root.lanes.of_stage(STAGELESS)), barrier.time)


def _flushes(barrier: Dependency, write: Access) -> bool:
    role = write.role
    return (
        role.actor == "use"
        and bool(barrier.flushes & role.writes)
        and barrier.since > write.time
        and barrier.source in (role.track, role.track.root)
    )


def _is_flushed(write: Access, behind: Clock, flushes: list[Dependency]) -> bool:
    if passed(behind, write.role.flushed, write.time):
        return True
    return bool(flushes) and any(passed(behind, barrier.done, barrier.time) for barrier in flushes)
