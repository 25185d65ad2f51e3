"""Execution order, availability and visibility, kept up to date as the walk passes barriers, signals and waits.

Each stage of each queue has a clock: all that executes before the next command in that stage. A dependency joins the
clocks of its first scope and hands the result to those of its second, which is what a chain is.

Global barriers and semaphores flush and show through the clocks. A barrier that names a resource is only noted in that
resource's log, and is looked at when an access asks.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ..tables.names import Mask
from ..tables.stages import ALL_COMMANDS
from .clocks import Clock, Lane
from .events import Access, Dependency, Log, Scopes
from .vocabulary import Vocabulary


class Signalled(NamedTuple):
    behind: Clock
    followed: Clock
    """The same without regard to stages, which is all that `after` asks for."""


class Ordering:
    def __init__(self, vocabulary: Vocabulary, queues: int, *, ordered_signals: bool) -> None:
        """The last of the `queues` is the host. `ordered_signals` takes the lenient reading of signal order."""
        self._vocabulary = vocabulary
        self._face = vocabulary.face
        self._passed, self._join = vocabulary.face.passed, vocabulary.face.join
        self._host = queues - 1
        self._clocks = [[0] * vocabulary.stage_classes for _ in range(queues)]
        self._followed = [0] * queues
        self._shown: list[dict[int, Clock]] = [{} for _ in range(queues)]
        """For each queue and set of kinds, all that is behind the global dependencies that show to those kinds."""
        self._shown_to_host: Log = None
        self._signalled = [0] * queues if ordered_signals else None

    # Dependencies

    def open(self, scopes: Scopes, time: int) -> Dependency:
        """The first half of a dependency. Open all entries of a call before closing any, so that they do not chain."""
        clocks, behind = self._clocks[scopes.queue], 0
        for stage in scopes.first:
            clock = clocks[stage]
            if clock != behind:
                behind = self._join(behind, clock) if behind else clock
        return Dependency(time, scopes, self._face.advance(behind, scopes.advances, time))

    def close(self, dependency: Dependency) -> None:
        scopes, behind = dependency.scopes, dependency.behind
        if not behind:
            return
        clocks, before, after = self._clocks[scopes.queue], -1, 0
        for stage in scopes.second:
            if clocks[stage] != before:
                before = clocks[stage]
                after = self._join(before, behind)
            clocks[stage] = after
        if scopes.is_global and scopes.shows:
            shown = self._shown[scopes.queue]
            shown[scopes.shows] = self._join(shown.get(scopes.shows, 0), behind)
            if scopes.shows & self._vocabulary.host_kinds:
                self._shown_to_host = dependency, self._shown_to_host

    def signal(self, queue: int, stages: Mask, time: int) -> Signalled:
        behind = self.open(self._vocabulary.semaphore_scopes(queue, signal=stages), time).behind
        if self._signalled is not None:
            behind = self._signalled[queue] = self._join(behind, self._signalled[queue])
        return Signalled(behind, self._face.advance(self._followed[queue], 1 << self._vocabulary.lane(queue), time))

    def signal_from_outside(self, source: int, time: int) -> Signalled:
        clock = time << self._vocabulary.outside_lane(source)
        return Signalled(clock, clock)

    def wait(self, queue: int, stages: Mask, signalled: Signalled) -> None:
        scopes = self._vocabulary.semaphore_scopes(queue, wait=ALL_COMMANDS if queue == self._host else stages)
        self.close(Dependency(0, scopes, signalled.behind))
        self._followed[queue] = self._join(self._followed[queue], signalled.followed)

    # Questions. The later access is the one that the walk has just reached.

    def follows(self, queue: int, lane: Lane, time: int) -> bool:
        return self._passed(self._followed[queue], (lane,), time)

    def executes_before(self, earlier: Access, later: Access) -> bool:
        if earlier.role.queue == later.role.queue == self._host:
            return True
        if earlier.barrier and _holds_back(earlier.barrier.scopes, earlier.time, later):
            return True
        return self._passed(self._behind(later), earlier.role.done, earlier.time)

    def is_visible(self, write: Access, later: Access, logs: Iterable[Log]) -> bool:
        """Whether a chain flushes `write`, then shows it to `later`. `logs` has the barriers that name their cell."""
        if later.barrier:
            return self._is_available(write, later, logs)
        queue, unseen = later.role.queue, later.role.kinds
        if write.barrier and write.role.queue == queue:
            unseen &= ~write.barrier.scopes.shows
            if not unseen:
                return True
        if queue == self._host:
            if write.role.queue == queue:
                return True
            logs = (*logs, self._shown_to_host)
            if write.barrier and self._host_has_waited_for(write.barrier):
                unseen &= ~write.barrier.scopes.shows

        # Only the first flush and the last show of each sort matter.
        flushes: dict[Scopes, int] = {}
        shows: dict[Scopes, Dependency] = {}
        for log in logs:
            while log and log[0].time > write.time:
                barrier, log = log
                scopes = barrier.scopes
                flushing = (
                    scopes.queue == write.role.queue
                    and write.role.actor == "use"
                    and scopes.flushes & write.role.writes
                )
                if flushing:
                    flushes[scopes] = min(barrier.time, flushes.get(scopes, barrier.time))
                if scopes.shows & unseen and (
                    self._host_has_waited_for(barrier) if queue == self._host else scopes.queue == queue
                ):
                    if flushing:
                        unseen &= ~scopes.shows
                        if not unseen:
                            return True
                    elif scopes not in shows or shows[scopes].time < barrier.time:
                        shows[scopes] = barrier

        candidates = [(scopes.shows, barrier.behind) for scopes, barrier in shows.items()]
        for kinds, behind in (*self._shown[queue].items(), *candidates):
            if kinds & unseen and self._is_flushed(write, behind, flushes):
                unseen &= ~kinds
        return not unseen

    def _is_available(self, write: Access, later: Access, logs: Iterable[Log]) -> bool:
        """A barrier write sees whatever has been flushed."""
        if write.role.actor != "use":
            return self.executes_before(write, later)
        behind = self._behind(later)
        if self._passed(behind, write.role.flushed, write.time):
            return True
        assert later.barrier
        flushes: dict[Scopes, int] = {}
        for log in ((later.barrier, None), *logs):
            while log and log[0].time > write.time:
                barrier, log = log
                if barrier.scopes.queue == write.role.queue and barrier.scopes.flushes & write.role.writes:
                    if barrier is later.barrier or _holds_back(barrier.scopes, barrier.time, later):
                        return True
                    flushes[barrier.scopes] = min(barrier.time, flushes.get(barrier.scopes, barrier.time))
        return self._is_flushed(write, behind, flushes)

    def _is_flushed(self, write: Access, behind: Clock, flushes: dict[Scopes, int]) -> bool:
        return self._passed(behind, write.role.flushed, write.time) or any(
            self._passed(behind, scopes.onward, time) for scopes, time in flushes.items()
        )

    def _behind(self, access: Access) -> Clock:
        if access.role.actor == "present":
            assert access.barrier
            return access.barrier.behind
        clock = self._clocks[access.role.queue][access.role.stage]
        return self._join(clock, access.barrier.behind) if access.barrier else clock

    def _host_has_waited_for(self, barrier: Dependency) -> bool:
        lanes = (self._vocabulary.lane(barrier.scopes.queue), *barrier.scopes.onward)
        return self._passed(self._clocks[self._host][0], lanes, barrier.time)


def _holds_back(scopes: Scopes, time: int, access: Access) -> bool:
    """Whether `access` is in the second scope of the dependency at `time`: a chain of one, which no clock records."""
    role = access.role
    return role.queue == scopes.queue and role.stage in scopes.second and time < access.time and role.actor != "present"
