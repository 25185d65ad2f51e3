"""Whole packets: which signal meets each wait, whether all can finish, and in which orders they can run."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from graphlib import TopologicalSorter

from ..documents import HOST_QUEUE, Completion, Packet, ResolvedGraph, Violation, Wait
from . import definitions
from .faults import Fault, violation
from .logic import Term, all_of, any_of, implies
from .runs import Batch, Run
from .solver import Solver


class Signals:
    """The signals of one frame."""

    def __init__(self, packets: Sequence[Packet]) -> None:
        self._rising: dict[str, list[tuple[int, int]]] = {}
        self.not_rising: list[int] = []
        for position, packet in enumerate(packets):
            if packet.signal:
                earlier = self._rising.setdefault(packet.queue, [])
                if packet.signal.value > (earlier[-1][0] if earlier else 0):
                    earlier.append((packet.signal.value, position))
                else:
                    self.not_rising.append(position)

    def meeting(self, wait: Wait) -> int | None:
        """The position of the first packet whose signal reaches the value."""
        signals = self._rising.get(wait.queue, [])
        first = bisect_left(signals, (wait.value, 0))
        return signals[first][1] if first < len(signals) else None


def completions_met(graph: ResolvedGraph, wait: Wait) -> list[Completion]:
    return [c for c in graph.completions.values() if wait.outside and c.queue == wait.queue and c.value <= wait.value]


def link(run: Run) -> Iterator[Violation]:
    """Give each batch its signallers and predecessors, and report the values that are wrong in any execution."""
    signals = [Signals([batch.packet for batch in frame]) for frame in run.frames]
    latest: dict[str, Batch] = {}
    frame_ends: list[list[Batch]] = []
    for number, frame in enumerate(run.frames):
        for position in signals[number].not_rising:
            yield _broken("timeline.not-rising", frame[position], "signals a value that its queue has already reached")
        for batch in frame:
            for wait in batch.packet.waits:
                if not _meet(run, signals, batch, wait):
                    problem = f"waits for {wait.queue} to reach {wait.value}, which it never does"
                    yield _broken("timeline.never-signalled", batch, problem)
            batch.predecessors += [latest[q] for q in dict.fromkeys((batch.packet.queue, HOST_QUEUE)) if q in latest]
            batch.predecessors += [signaller for _, signaller in batch.signallers]
            batch.predecessors += [] if batch.drains is None else frame_ends[batch.drains]
            latest[batch.packet.queue] = batch
        frame_ends.append(list(latest.values()))


def _meet(run: Run, signals: list[Signals], batch: Batch, wait: Wait) -> bool:
    if wait.value == 0:
        return True
    if wait.outside:
        return any(completion.queue == wait.queue for completion in run.graph.completions.values())
    frame = batch.frame - wait.frames_ago
    if frame < 0:
        return True
    position = signals[frame].meeting(wait)
    if position is not None:
        batch.signallers.append((wait, run.frames[frame][position]))
    return position is not None


def _broken(rule: str, batch: Batch, problem: str) -> Violation:
    return violation(rule, f"{batch} {problem}", queues=[batch.packet.queue], frame=batch.frame, place=batch.place)


def deadlock(solver: Solver, run: Run) -> Fault:
    """Some packets are stuck, and each of them has a reason to be."""
    solver.comment("Timelines: a packet is stuck only if one that it waits for is.")
    stuck = {batch: solver.declare("stuck") for batch in run.batches}
    for batch, is_stuck in stuck.items():
        solver.require(implies(is_stuck, definitions.may_be_stuck(stuck[other] for other in batch.predecessors)))

    def explain() -> Violation:
        held = dict(zip(stuck, solver.holding(stuck.values()), strict=True))
        waits_for: dict[Batch, Batch] = {}
        batch = next(batch for batch in stuck if held[batch])
        while batch not in waits_for:
            waits_for[batch] = next(other for other in batch.predecessors if held[other])
            batch = waits_for[batch]
        cycle = list(waits_for)[list(waits_for).index(batch) :]
        return violation(
            "timeline.cycle",
            f"{batch} waits for itself, through a cycle of length {len(cycle)}",
            events=[f"{waiting} cannot run until {waits_for[waiting]} has" for waiting in cycle],
            queues=[waiting.packet.queue for waiting in cycle],
            frame=batch.frame,
            place=batch.place,
        )

    return Fault("timeline.cycle", any_of(stuck.values()), explain)


class PacketOrders:
    """Every order in which whole packets can run, for a run without a deadlock."""

    def __init__(self, solver: Solver, run: Run) -> None:
        self.solver, self.run = solver, run
        self.usual = _nearest_to_submission(run.batches)
        solver.comment("Packets: one has run only if its predecessors have, and the completions that it waits for.")
        self.ran = {batch: solver.declare("ran") for batch in self.usual}
        self.completed = {name: solver.declare("completed") for name in run.graph.completions}
        for batch, ran in self.ran.items():
            outside = [self.completed[c.id] for wait in batch.packet.waits for c in completions_met(run.graph, wait)]
            solver.require(implies(ran, all_of([*outside, *(self.ran[other] for other in batch.predecessors)])))

    def usual_order(self) -> list[tuple[int, int]]:
        return _numbers(self.usual)

    def order_with(self, early: Batch, *, before: Batch) -> list[tuple[int, int]]:
        """An order of all packets in which `early` runs first of the two; empty if there is none."""
        if not self.solver.possible(definitions.overtakes(self.ran[before], self.ran[early])):
            return []
        ran = dict(zip(self.ran, self.solver.holding(self.ran.values()), strict=True))
        return _numbers(sorted(self.usual, key=lambda batch: not ran[batch]))

    def faults(self) -> Iterator[Fault]:
        """A task runs before one in its `after`, or before a completion in its `awaits`."""
        graph = self.run.graph
        for frame in self.run.frames:
            where = {c.task: (batch, i) for batch in frame for i, c in enumerate(batch.packet.commands) if c.task}
            for name, (batch, command) in where.items():
                task = graph.tasks[graph.task_index[name]]
                for earlier in filter(where.__contains__, task.after):
                    other, other_command = where[earlier]
                    early: Term = definitions.overtakes(self.ran[other], self.ran[batch])
                    if other is batch:
                        early = command < other_command and self.ran[batch]
                    yield Fault("order.after", early, partial(self._explain_after, name, batch, earlier, other))
                for completion in task.awaits:
                    early = definitions.overtakes(self.completed[completion], self.ran[batch])
                    yield Fault("order.completion", early, partial(_explain_completion, name, batch, completion))

    def _explain_after(self, task: str, batch: Batch, earlier: str, other: Batch) -> Violation:
        return violation(
            "order.after",
            f"task {task!r} must follow {earlier!r}, but can start before it",
            events=[f"task {task!r} starts, in {batch}", f"only then does task {earlier!r} start, in {other}"],
            packets=self.usual_order() if other is batch else self.order_with(batch, before=other),
            tasks=[earlier, task],
            queues=[other.packet.queue, batch.packet.queue],
            frame=batch.frame,
            place=batch.place,
        )


def _explain_completion(task: str, batch: Batch, completion: str) -> Violation:
    return violation(
        "order.completion",
        f"task {task!r} awaits the completion {completion!r}, but follows no wait that meets it",
        events=[f"task {task!r} starts, in {batch}", f"only then does the outside work {completion!r} complete"],
        tasks=[task],
        queues=[batch.packet.queue],
        frame=batch.frame,
        place=batch.place,
    )


def _numbers(batches: list[Batch]) -> list[tuple[int, int]]:
    return [(batch.frame, batch.place.packet) for batch in batches if batch.place]


def _nearest_to_submission(batches: list[Batch]) -> list[Batch]:
    """Submission order, except that a packet comes after those that it waits for. Frames stay in order."""
    position = {batch: i for i, batch in enumerate(batches)}
    sorter = TopologicalSorter({position[batch]: map(position.__getitem__, batch.predecessors) for batch in batches})
    sorter.prepare()
    ready: list[int] = []
    order = []
    while sorter.is_active():
        for free in sorter.get_ready():
            heapq.heappush(ready, free)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return [batches[i] for i in order]
