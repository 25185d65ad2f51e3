"""Pass 6: choose a queue and a time for every task, by playing the frame through.

Whichever queue falls idle first takes a task. It takes a *free* one, whose inputs it made itself or has already waited
for. When those run out it *catches up*: it waits once for everything that the other queues have finished, which frees
many tasks for the price of one wait.

The schedule is only advice about order and placement. Every wait and barrier is derived from it afterwards, so no
choice made here can make a plan wrong. Times in the constants below are in units of the mean cost of a task.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import groupby
from math import inf

import msgspec

from syncproof_model.documents import Queue, ResolvedGraph

from .claims import Claims
from .options import Options
from .queues import Choice
from .runs import Runs
from .units import Units, section_of

_WINDOW = 320
"""How far down the ranking a queue may look for work."""
_WINDOW_FOR_MEMORY = 16
"""The same, when the ranking keeps lifetimes short."""
_CRITICAL_PATH = 16
"""The places in the ranking that a task gains for each unit of work on the longest path after it."""
_PATIENCE = 0.7
"""The least time between two catch-ups of a queue that can run every task."""
_BACKLOG_PATIENCE = 0.15
"""The same, for each task that is ready. While there is much to do, a starved queue lets its share pile up."""
_PEEK = 0.5
"""A catch-up also waits for a task that is this close to its end."""
_WORTH_A_WAIT = 16
"""So many pending tasks, and so long since the last catch-up, justify one before the free tasks run out."""
_HIGHEST_COST = 1e100
"""Keeps every sum of costs finite."""
_MOST_OFFERS = 4
"""A task is offered to the queue of its latest input and to this many others, in rotation."""


class Slot(msgspec.Struct, frozen=True, gc=False):
    task: int
    lane: int
    """The position of its queue in the topology; the host comes after the last queue."""
    start: float
    finish: float


def schedule_units(
    graph: ResolvedGraph, queues: Sequence[Queue], claims: Claims, units: Units, ranked: list[int], options: Options
) -> list[Slot]:
    """Every task of a frame, each after its predecessors."""
    choices = {units.choices[unit] for unit in ranked}
    lanes = sorted({lane for choice in choices for lane in choice})
    if len(lanes) <= 1:
        return [Slot(task, lanes[0], 0, 0) for unit in ranked for task in units.members(unit)]
    window = _WINDOW_FOR_MEMORY if options.alias and options.optimize_lifetimes else _WINDOW
    simulation = _Simulation(graph, queues, claims, units, ranked)
    for lane, queue in zip(simulation.lanes, queues, strict=False):
        lane.clock = options.queue_loads.get(queue.id, 0)
    return simulation.run(window if options.reorder else 1)


_Offer = tuple[int, float, int]
"""How many queues could run a unit, its priority, and the unit. The least goes first: specialist work."""
_Inputs = tuple[float, int, float]
"""When a node's latest input is finished, on which lane, and when the latest from any other lane is."""


class _Lane(msgspec.Struct, eq=False):
    index: int
    family: int | None
    patience: float
    """Between catch-ups for work that others could do. It is long for a queue that can run few of the tasks."""
    clock: float = 0
    caught_up: float = 0
    """It has waited for all that the other lanes finished by this time."""
    obliged: int = 0
    """Units that are offered to it alone."""
    free: list[_Offer] = []
    pending: list[tuple[float, _Offer]] = []
    """The offers that are not free, with the time to which it must catch up."""


class _Simulation:
    def __init__(
        self, graph: ResolvedGraph, queues: Sequence[Queue], claims: Claims, units: Units, ranked: list[int]
    ) -> None:
        self._tasks, self._units, self._ranked = graph.tasks, units, ranked
        self._successors = units.successors()
        self._unmet = [len(earlier) + (node < len(graph.tasks)) for node, earlier in enumerate(units.predecessors)]
        """Predecessors that are not placed yet. Until a unit is within the window, it counts as one more."""
        self._inputs: list[_Inputs] = [(0, -1, 0)] * len(self._unmet)
        self._placed = [False] * len(graph.tasks)
        self._backlog = 0
        self._slots: list[Slot] = []

        self._costs = [min(task.cost, _HIGHEST_COST) for task in graph.tasks]
        costs = {unit: self._costs[unit] for unit in ranked}
        costs |= {unit: sum(self._costs[task] for task in chain) for unit, chain in units.chains.items()}
        total = sum(costs.values())
        self._mean = total / len(ranked) or 1
        self._priority = self._priorities(costs)
        work: dict[Choice, float] = {}
        for unit, cost in costs.items():
            work[units.choices[unit]] = work.get(units.choices[unit], 0) + cost
        self.lanes = []
        for index, family in enumerate([*(queue.family for queue in queues), None]):
            able = sum(cost for choice, cost in work.items() if index in choice)
            rarity = min(total / able, len(ranked)) if able else 1
            self.lanes.append(_Lane(index, family, _PATIENCE * self._mean * rarity**2))

        self._owners: Runs[tuple[int | None, float]] = Runs(claims.atom_count, (None, 0))
        """Readers of an exclusive range need no order, but its family has it until the last of them finishes."""
        contested = len({queue.family for queue in queues}) > 1
        self._shared = [
            [(start, end) for copy, start, end, usage in own if usage.sharing and copy.has_owner and contested]
            for own in claims.of_task
        ]

    def run(self, window: int) -> list[Slot]:
        for node in self._units.order:
            if node >= len(self._tasks) and not self._units.predecessors[node]:
                self._finish(node, self._inputs[node])
        for _, group in groupby(self._ranked, lambda unit: section_of(self._tasks[unit])):
            section = list(group)
            for unit in section[: window - 1]:
                self._admit(unit)
            for newcomer in range(window - 1, window - 1 + len(section)):
                if newcomer < len(section):
                    self._admit(section[newcomer])
                while not self._try_to_place(self._next_lane()):
                    pass
        return self._slots

    def _admit(self, unit: int) -> None:
        self._unmet[unit] -= 1
        if not self._unmet[unit]:
            self._offer(unit)

    def _priorities(self, costs: dict[int, float]) -> dict[int, float]:
        remaining = [0.0] * len(self._unmet)
        for node in reversed(self._units.order):
            path = remaining[node] = remaining[node] + costs.get(node, 0)
            for earlier in self._units.predecessors[node]:
                if remaining[earlier] < path:
                    remaining[earlier] = path
        return {unit: rank - _CRITICAL_PATH * remaining[unit] / self._mean for rank, unit in enumerate(self._ranked)}

    def _offer(self, unit: int) -> None:
        latest, source, latest_elsewhere = self._inputs[unit]
        choice, hints = self._units.choices[unit], self._tasks[unit].hints
        if hints and not hints.crossings and source in choice:
            choice = (source,)
        # Older offers go first, so a queue runs independent tasks together and they share a barrier call.
        offer = len(choice), self._priority[unit] + len(self._slots), unit
        if len(choice) > _MOST_OFFERS:
            turn = {choice[(len(self._slots) + self._backlog + step) % len(choice)] for step in range(_MOST_OFFERS)}
            choice = tuple(turn | {source} if source in choice else turn)
        self._backlog += 1
        for index in choice:
            lane = self.lanes[index]
            lane.obliged += len(choice) == 1
            ready = latest_elsewhere if index == source else latest
            if ready <= lane.caught_up:
                heappush(lane.free, offer)
            else:
                heappush(lane.pending, (ready, offer))

    def _next_lane(self) -> _Lane:
        """The lane that can start something first, caught up if need be. On a tie, one that needs no wait."""
        placed = self._placed
        first, earliest = None, inf
        for lane in self.lanes:
            free = lane.free
            while free and placed[free[0][2]]:
                heappop(free)
            if free and (lane.clock < earliest or first is None):
                first, earliest = lane, lane.clock
        for lane in self.lanes:
            if lane.pending and not lane.free and (lane.clock < earliest or first is None):
                start = self._next_catch_up(lane)
                if lane.pending and (start < earliest or first is None):
                    first, earliest = lane, start
        assert first
        if not first.free or (len(first.pending) >= _WORTH_A_WAIT and self._misses_better_work(first)):
            self._catch_up(first, earliest)
        return first

    def _next_catch_up(self, lane: _Lane) -> float:
        pending = lane.pending
        while pending and self._placed[pending[0][1][2]]:
            heappop(pending)
        patience = max(self._mean * _BACKLOG_PATIENCE * self._backlog, 0 if lane.obliged else lane.patience)
        return max(lane.clock, pending[0][0], lane.caught_up + patience) if pending else inf

    def _misses_better_work(self, lane: _Lane) -> bool:
        """Whether it is about to do what a lesser queue could, while much of its own work lies ready."""
        if lane.clock < lane.caught_up + _WORTH_A_WAIT * self._mean:
            return False
        ready, (choices, _, _) = lane.pending[0]
        return ready <= lane.clock and choices < lane.free[0][0]

    def _catch_up(self, lane: _Lane, time: float) -> None:
        horizon = time + _PEEK * self._mean
        lane.clock = lane.caught_up = max([time, *(other.clock for other in self.lanes if other.clock <= horizon)])
        while lane.pending and lane.pending[0][0] <= lane.clock:
            heappush(lane.free, heappop(lane.pending)[1])

    def _try_to_place(self, lane: _Lane) -> bool:
        """Place the lane's best offer, unless another family has taken one of its ranges since it caught up."""
        offer = heappop(lane.free)
        choices, _, unit = offer
        if self._placed[unit]:
            return False
        members = self._units.members(unit)
        taken_until = lane.caught_up
        for task in members:
            for first, end in self._shared[task]:
                for _, _, (family, until) in self._owners.within(first, end):
                    if until > taken_until and family != lane.family:
                        taken_until = until
        if taken_until > lane.caught_up:
            heappush(lane.pending, (taken_until, offer))
            return False

        self._placed[unit] = True
        self._backlog -= 1
        lane.obliged -= choices == 1
        for task in members:
            start = lane.clock
            lane.clock += self._costs[task]
            self._slots.append(Slot(task, lane.index, start, lane.clock))
            for first, end in self._shared[task]:
                self._owners.set(first, end, (lane.family, lane.clock))
        self._finish(unit, (lane.clock, lane.index, 0))
        return True

    def _finish(self, node: int, outputs: _Inputs) -> None:
        """Pass a node's outputs on. A junction finishes as soon as it has its inputs, and they are its outputs."""
        inputs, unmet = self._inputs, self._unmet
        finished = [(node, outputs)]
        while finished:
            node, (finish, lane, elsewhere) = finished.pop()
            for later in self._successors[node]:
                latest, source, latest_elsewhere = inputs[later]
                if finish >= latest:
                    other = latest_elsewhere if source == lane else latest
                    inputs[later] = finish, lane, other if other > elsewhere else elsewhere
                elif (other := elsewhere if source == lane else finish) > latest_elsewhere:
                    inputs[later] = latest, source, other
                unmet[later] -= 1
                if unmet[later]:
                    continue
                if later < len(self._tasks):
                    self._offer(later)
                else:
                    finished.append((later, inputs[later]))
