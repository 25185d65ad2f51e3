"""Choose a queue and a time for every unit, by playing the frame through with the tasks' costs.

Whichever queue falls idle first takes a unit. It takes a *runnable* one: a unit whose inputs it made itself or has
already waited for. When those run out, it waits once for everything that the other queues have finished, which makes
many units runnable for the price of one wait. A queue lets some time pass between waits, so that they stay few.
"""

from collections import defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import groupby
from math import inf

import msgspec

from syncproof_model.documents import Queue, ResolvedGraph

from ..dependencies import Uses
from ..options import Options
from ..schedule import ScheduledTask
from . import tuning
from .merging import Units, section_of
from .queues import Choice
from .readers import Readers
from .readiness import Readiness


class Forecast(msgspec.Struct, frozen=True):
    units: Units
    tasks: list[ScheduledTask]
    """Every task of a frame, each after its predecessors."""
    finish: float
    """When the last of them is finished."""
    crossings: int = 0
    """How often work starts on a queue after a wait, or for the first time on a further queue."""


def place_units(
    graph: ResolvedGraph, queues: Sequence[Queue], uses: Uses, units: Units, ranked: list[int], options: Options
) -> Forecast:
    in_use = {queue for choice in {units.choices[unit] for unit in ranked} for queue in choice}
    if len(in_use) <= 1:  # nothing is left to choose, and with no waits to place, step 3 needs no times
        queue = min(in_use, default=0)
        tasks = [ScheduledTask(task, queue, 0, 0) for unit in ranked for task in units.members(unit)]
        work = sum([min(task.cost, tuning.HIGHEST_COST) for task in graph.tasks if not task.recovery])
        load = options.queue_loads.get(queues[queue].id, 0) if queue < len(queues) else 0
        return Forecast(units, tasks, load + work)
    window = tuning.WINDOW_FOR_MEMORY if options.alias and options.optimize_lifetimes else tuning.WINDOW
    return _Simulation(graph, queues, uses, units, ranked, options).run(window if options.reorder else 1)


class _Candidate(msgspec.Struct, frozen=True, order=True, gc=False):
    """A unit that a queue could take. The least goes first: work that few queues can do, then by priority."""

    queue_count: int
    priority: float
    unit: int


class _Blocked(msgspec.Struct, frozen=True, order=True, gc=False):
    """A candidate that the queue can take once it has waited for what the others finish by the time `until`."""

    until: float
    candidate: _Candidate


class _Queue(msgspec.Struct, eq=False):
    """A queue, or the host, in the middle of the frame."""

    index: int
    family: int | None
    wait_interval: float
    """The least time between two waits for work that other queues could do."""
    idle_at: float
    waited_until: float = 0
    """It has waited for all that the other queues finished by this time."""
    sole_candidates: int = 0
    """How many ready units no other queue can take."""
    runnable: list[_Candidate] = []
    blocked: list[_Blocked] = []
    """Both are heaps. A unit that another queue has taken stays in them until it comes to the top."""


class _Simulation:
    def __init__(
        self,
        graph: ResolvedGraph,
        queues: Sequence[Queue],
        uses: Uses,
        units: Units,
        ranked: list[int],
        options: Options,
    ) -> None:
        self._tasks, self._units, self._ranked = graph.tasks, units, ranked
        self._readiness, self._readers = Readiness(units), Readers(queues, uses)
        self._scheduled: list[ScheduledTask] = []
        self._is_placed = [False] * len(graph.tasks)
        self._ready_count = 0
        self._starts: set[tuple[int, float]] = set()
        """Each queue with each `waited_until` at which it has taken work."""

        self._costs = [min(task.cost, tuning.HIGHEST_COST) for task in graph.tasks]
        cost_of = {unit: self._costs[unit] for unit in ranked}
        cost_of |= {unit: sum(self._costs[task] for task in chain) for unit, chain in units.chains.items()}
        self._mean = sum(cost_of.values()) / len(ranked) or 1
        """The mean cost of a unit, which is the unit of time in `tuning`."""
        self._priority = self._priorities(cost_of)

        work_for: dict[Choice, float] = defaultdict(float)
        for unit, cost in cost_of.items():
            work_for[units.choices[unit]] += cost
        families = [*(queue.family for queue in queues), None]  # the host comes last
        loads = [*(options.queue_loads.get(queue.id, 0) for queue in queues), 0]
        self._queues = [
            _Queue(index, family, self._wait_interval(index, work_for), idle_at=load)
            for index, (family, load) in enumerate(zip(families, loads, strict=True))
        ]
        self._in_use = [queue for queue in self._queues if any(queue.index in choice for choice in work_for)]

    def run(self, window: int) -> Forecast:
        """Section by section. A unit is admitted when fewer than `window` of those ranked before it are unplaced."""
        for _, group in groupby(self._ranked, lambda unit: section_of(self._tasks[unit])):
            section = list(group)
            for position, unit in enumerate(section):
                if position >= window:
                    self._place_one()
                if self._readiness.admit(unit):
                    self._offer(unit)
            for _ in section[:window]:
                self._place_one()
        finish = max([each.finish for each in self._scheduled])
        return Forecast(self._units, self._scheduled, finish, crossings=len(self._starts) - 1)

    def _wait_interval(self, queue: int, work_for: dict[Choice, float]) -> float:
        """A queue that can do a tenth of the work gains little from a wait, so it waits a hundred times less often."""
        within_reach = sum(cost for choice, cost in work_for.items() if queue in choice)
        rarity = min(sum(work_for.values()) / within_reach, len(self._ranked)) if within_reach else 1
        return tuning.WAIT_INTERVAL * self._mean * rarity**2

    def _priorities(self, cost_of: dict[int, float]) -> dict[int, float]:
        """A unit's rank, brought forward by the work on the longest path from it. Lower is sooner."""
        graph = self._units.graph
        longest = [0.0] * len(graph.predecessors)
        for node in reversed(graph.order):
            path = longest[node] = longest[node] + cost_of.get(node, 0)
            for earlier in graph.predecessors[node]:
                if longest[earlier] < path:
                    longest[earlier] = path
        weight = tuning.CRITICAL_PATH_WEIGHT
        return {unit: rank - weight * longest[unit] / self._mean for rank, unit in enumerate(self._ranked)}

    def _offer(self, unit: int) -> None:
        """Make a unit that has become ready a candidate on its queues."""
        choice, hints, inputs = self._units.choices[unit], self._tasks[unit].hints, self._readiness.inputs[unit]
        if hints and not hints.crossings and inputs.queue in choice:
            choice = (inputs.queue,)
        # Older candidates go first, so a queue runs independent tasks together and they share a barrier call.
        candidate = _Candidate(len(choice), self._priority[unit] + len(self._scheduled), unit)
        if len(choice) > tuning.MOST_CANDIDATE_QUEUES:
            choice = self._in_rotation(choice, inputs.queue)
        self._ready_count += 1
        for index in choice:
            queue, until = self._queues[index], inputs.awaited_by(index)
            if len(choice) == 1:
                queue.sole_candidates += 1
            if until <= queue.waited_until:
                heappush(queue.runnable, candidate)
            else:
                heappush(queue.blocked, _Blocked(until, candidate))

    def _in_rotation(self, choice: Choice, input_queue: int | None) -> Choice:
        """A few of many queues: other ones for each unit that is offered, and that of its latest input."""
        turn = len(self._scheduled) + self._ready_count
        some = {choice[(turn + step) % len(choice)] for step in range(tuning.MOST_CANDIDATE_QUEUES)}
        return tuple(index for index in choice if index in some or index == input_queue)

    def _place_one(self) -> None:
        """Let the next queue take its best candidate, until one is neither taken nor held up by readers."""
        while True:
            queue = self._next_queue()
            candidate = heappop(queue.runnable)
            if self._is_placed[candidate.unit]:
                continue
            tasks = self._units.members(candidate.unit)
            if (until := self._readers.held_until(tasks, queue.family)) <= queue.waited_until:
                break
            heappush(queue.blocked, _Blocked(until, candidate))

        self._is_placed[candidate.unit] = True
        self._starts.add((queue.index, queue.waited_until))
        self._ready_count -= 1
        if candidate.queue_count == 1:
            queue.sole_candidates -= 1
        for task in tasks:
            start = queue.idle_at
            queue.idle_at += self._costs[task]
            self._scheduled.append(ScheduledTask(task, queue.index, start, queue.idle_at))
            self._readers.add(task, queue.family, queue.idle_at)
        for unit in self._readiness.place(candidate.unit, queue.index, queue.idle_at):
            self._offer(unit)

    def _next_queue(self) -> _Queue:
        """The queue that can start something first, after a wait if need be. On a tie, one that needs no wait."""
        first, earliest = None, inf
        for queue in self._in_use:  # those that can start without a wait
            while queue.runnable and self._is_placed[queue.runnable[0].unit]:
                heappop(queue.runnable)
            if queue.runnable and (queue.idle_at < earliest or first is None):
                first, earliest = queue, queue.idle_at
        for queue in self._in_use:  # those that must wait first
            if queue.blocked and not queue.runnable and (queue.idle_at < earliest or first is None):
                start = self._time_of_next_wait(queue)
                if queue.blocked and (start < earliest or first is None):
                    first, earliest = queue, start
        assert first
        if not first.runnable or self._should_wait_early(first):
            self._wait(first, earliest)
        return first

    def _time_of_next_wait(self, queue: _Queue) -> float:
        """When it is idle, a blocked candidate has its inputs, and enough time has passed since its last wait."""
        while queue.blocked and self._is_placed[queue.blocked[0].candidate.unit]:
            heappop(queue.blocked)
        if not queue.blocked:
            return inf
        interval = self._mean * tuning.WAIT_INTERVAL_PER_READY_TASK * self._ready_count
        if not queue.sole_candidates:
            interval = max(interval, queue.wait_interval)
        return max(queue.idle_at, queue.blocked[0].until, queue.waited_until + interval)

    def _should_wait_early(self, queue: _Queue) -> bool:
        """Whether it is about to do what more queues could, while much work that needs it lies behind a wait."""
        if len(queue.blocked) < tuning.WORTH_AN_EARLY_WAIT:
            return False
        if queue.idle_at < queue.waited_until + tuning.WORTH_AN_EARLY_WAIT * self._mean:
            return False
        blocked = queue.blocked[0]
        return blocked.until <= queue.idle_at and blocked.candidate.queue_count < queue.runnable[0].queue_count

    def _wait(self, queue: _Queue, time: float) -> None:
        """At `time`, wait for all that the other queues have finished or nearly finished."""
        horizon = time + tuning.NEARLY_FINISHED * self._mean
        finishes = [other.idle_at for other in self._queues if other.idle_at <= horizon]
        queue.idle_at = queue.waited_until = max([time, *finishes])
        while queue.blocked and queue.blocked[0].until <= queue.waited_until:
            heappush(queue.runnable, heappop(queue.blocked).candidate)
