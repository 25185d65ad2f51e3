"""Pass 6: choose a queue and a time for every task, by playing the frame through.

Whichever queue falls idle first takes a task. Its best candidates are *free* ones, whose inputs it made itself or has
already waited for. When those run out, it *catches up*: it waits once for everything that the other queues have finished,
which frees many tasks for the price of one wait and costs no idle time.

The schedule is only advice about order and placement. Every wait and barrier is derived from it afterwards, so no choice
made here can make a plan wrong.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from math import inf

import msgspec

from syncproof_model.documents import Queue, ResolvedGraph

from .claims import Claims
from .options import Options
from .runs import Runs
from .units import Units, section_of

P = dict(window=128, latency=0.5, stride=0.0, urgency=1e9, bonus=32, alias_window=16, local=0)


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
    lanes = {units.choices[unit] for unit in ranked}
    if len(lanes) == 1 and len(only := lanes.pop()) == 1:
        return [Slot(task, only[0], 0, 0) for unit in ranked for task in units.members(unit)]
    return _Simulation(graph, queues, claims, units, ranked, options).run()


class _Lane:
    def __init__(self, index: int, family: int | None, load: float) -> None:
        self.index, self.family = index, family
        self.clock = load
        self.caught_up = 0.0
        """It has waited for all that other queues finished by this time."""
        self.free: list[tuple[float, int]] = []
        self.pending: list[tuple[float, float, int]] = []


class _Simulation:
    def __init__(
        self,
        graph: ResolvedGraph,
        queues: Sequence[Queue],
        claims: Claims,
        units: Units,
        ranked: list[int],
        options: Options,
    ) -> None:
        self.graph, self.units, self.ranked, self.claims = graph, units, ranked, claims
        self.lanes = [_Lane(n, queue.family, options.queue_loads.get(queue.id, 0)) for n, queue in enumerate(queues)]
        self.lanes.append(_Lane(len(queues), None, 0))
        self.window = 1 if not options.reorder else P["alias_window"] if options.alias else P["window"]
        self.rank = {unit: rank for rank, unit in enumerate(ranked)}
        nodes = len(units.predecessors)
        self.successors: list[list[int]] = [[] for _ in range(nodes)]
        for node in units.order:
            for other in units.predecessors[node]:
                self.successors[other].append(node)
        self.unmet = [len(earlier) + (node < len(graph.tasks)) for node, earlier in enumerate(units.predecessors)]
        self.inputs = [(0.0, -1, 0.0)] * nodes
        self.placed = [False] * nodes
        self.owners: Runs[tuple[int | None, float]] = Runs(claims.atom_count, (None, 0.0))
        self.slots: list[Slot] = []
        self.mean = sum(graph.tasks[unit].cost for unit in ranked) / max(len(ranked), 1) or 1
        self.contested = [
            [(start, end) for copy, start, end, usage in of_task if usage.sharing and copy.has_owner]
            for of_task in claims.of_task
        ]

    def run(self):
        for node in self.units.order:
            if node >= len(self.graph.tasks) and not self.units.predecessors[node]:
                self.release(node, self.inputs[node])
        admitted = done = 0
        ranked = self.ranked
        tasks = self.graph.tasks
        while done < len(ranked):
            while admitted < len(ranked) and admitted < done + self.window:
                unit = ranked[admitted]
                if admitted > done and section_of(tasks[unit]) != section_of(tasks[ranked[admitted - 1]]):
                    break
                admitted += 1
                self.unmet[unit] -= 1
                if not self.unmet[unit]:
                    self.offer(unit)
            done += self.step()
        return self.slots

    def offer(self, unit):
        latest, source, other = self.inputs[unit]
        choice = self.units.choices[unit]
        hints = self.graph.tasks[unit].hints
        if hints and not hints.crossings and source in choice:
            choice = (source,)
        key = self.rank[unit] + P["bonus"] * len(choice)
        for index in choice:
            lane = self.lanes[index]
            ready = other if index == source else latest
            if ready <= lane.caught_up:
                heappush(lane.free, (key, unit))
            else:
                heappush(lane.pending, (ready, key, unit))

    def step(self):
        placed = self.placed
        best, when = None, inf
        for lane in self.lanes:
            free, pending = lane.free, lane.pending
            while free and placed[free[0][1]]:
                heappop(free)
            if free:
                time = lane.clock
            else:
                while pending and placed[pending[0][2]]:
                    heappop(pending)
                if not pending:
                    continue
                time = max(
                    lane.clock, pending[0][0] + P["latency"] * self.mean, lane.caught_up + P["stride"] * self.mean
                )
            if time < when or best is None:
                best, when = lane, time
        lane = best
        if not lane.free:
            lane.clock = lane.caught_up = when
            while lane.pending and lane.pending[0][0] <= when:
                heappush(lane.free, heappop(lane.pending)[1:])
            return 0
        key, unit = heappop(lane.free)
        members = self.units.members(unit)
        held = 0
        for task in members:
            for start, end in self.contested[task]:
                for _, _, (family, until) in self.owners.within(start, end):
                    if family != lane.family and until > held:
                        held = until
        if held > lane.caught_up:
            heappush(lane.pending, (held, key, unit))
            return 0
        placed[unit] = True
        for task in members:
            start = lane.clock
            lane.clock += self.graph.tasks[task].cost
            self.slots.append(Slot(task, lane.index, start, lane.clock))
            for first, end in self.contested[task]:
                self.owners.set(first, end, (lane.family, lane.clock))
        self.release(unit, (lane.clock, lane.index, 0.0))
        return 1

    def release(self, node, made):
        stack = [(node, made)]
        inputs, unmet = self.inputs, self.unmet
        while stack:
            node, (finish, lane, second) = stack.pop()
            for later in self.successors[node]:
                latest, source, other = inputs[later]
                if source == lane:
                    inputs[later] = max(latest, finish), lane, max(other, second)
                elif finish >= latest:
                    inputs[later] = finish, lane, max(latest, second)
                elif finish > other:
                    inputs[later] = latest, source, finish
                unmet[later] -= 1
                if not unmet[later]:
                    if later < len(self.graph.tasks):
                        self.offer(later)
                    else:
                        stack.append((later, inputs[later]))
