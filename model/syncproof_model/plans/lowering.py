"""Some frames of a plan, or the run that a receipt records, as a trace."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from msgspec.structs import replace

from ..documents import HOST_QUEUE, Plan, ResolvedGraph, ResolvedUse, Wait
from ..documents.features import on_device
from ..trace import ops
from ..trace.scopes import EVERYTHING, NOTHING, awaited, signalled
from ..waivers import Waivers
from .barriers import Entries
from .names import name_of_flaw
from .passes import Uses, split_stores, tests_depth
from .resources import Resources
from .steps import Flaws, Step, Wanted
from .timeline import Frame, Frames, is_in_plan, schedule

_PRESENT = ops.Effect(NOTHING, NOTHING, "present")
_RESOURCE = attrgetter("resource")
_SMALLEST_TABLE = 16
"""A set with fewer reads of one sort than this costs less as plain uses."""


class Lowering:
    def __init__(
        self, graph: ResolvedGraph, plan: Plan, frames: Frames, flaws: Flaws, waivers: Waivers | None = None
    ) -> None:
        """What is wrong whatever the execution goes to `flaws`, as the trace is read."""
        self.graph, self.plan, self.frames, self.flaws = on_device(graph, plan.features), plan, frames, flaws
        self._waivers = waivers
        self.frame = 0
        """The one that the trace has reached."""
        devices = [ops.Queue(queue.id, number, queue.family) for number, queue in enumerate(plan.queues)]
        self._host = ops.Queue(HOST_QUEUE, len(devices), is_host=True)
        self._devices, self._queues = devices, {queue.name: queue for queue in (*devices, self._host)}
        self._displays = {queue: replace(queue) for queue in devices}
        """The presentation engine behind each queue: nothing that runs on the queue can follow it."""
        self._resources = Resources(graph, plan, flaws)
        self._entries = Entries(graph, plan, flaws)
        self._signals: list[dict[int, ops.Open]] = []
        self._frame_ends: list[list[ops.Open]] = []
        self._host_seen_by: dict[ops.Queue, ops.Open] = {}
        self._tables = {name: _tables_of(uses, self._resources.copies) for name, uses in graph.sets.items()}
        self._followed = {name for task in graph.tasks for name in task.after}
        self._special = self._resources.copies | {
            n for n, each in enumerate(graph.resources) if each.format and each.format[0] in "DSX"
        }
        """A use of one of these resources may not go into the trace as it is."""
        self._marks: dict[str, ops.Mark] = {}
        self._steps: dict[str, Step] = {}

    def trace(self) -> Iterator[ops.Op]:
        """It is empty when a `timeline` rule leaves no execution. Where that is waived, the waits at fault order
        nothing.
        """
        stuck = Flaws()
        orders = schedule(self.graph, self.frames.frames, stuck)
        self.flaws |= stuck
        if not all(self._waivers and self._waivers.waives(flaw.rule, name_of_flaw(self.graph, flaw)) for flaw in stuck):
            return
        self._entries.out_of_turn = any(order != sorted(order) for order in orders)
        yield from self._resources.create()
        for self.frame, order in enumerate(orders):
            frame = self.frames.frames[self.frame]
            yield from self._start_frame(frame, order)
            ran: set[int] = set()
            host_before = _host_packet_before_each(frame)
            for position in order:
                yield from self._packet(frame, position, host_before[position], ran)
            yield from self._end_frame()

    # Frames

    def _start_frame(self, frame: Frame, order: Sequence[int]) -> Iterator[ops.Op]:
        self._signals.append({})
        self._find_followed_tasks(frame, order)
        yield from self._resources.start_frame(self.frame)
        if self.frame and self.plan.repeat:
            yield ops.Submit(self._host)
            if self.frame >= self.plan.repeat.in_flight:
                for end in self._frame_ends[self.frame - self.plan.repeat.in_flight]:
                    yield ops.Close(None, (end,), EVERYTHING)
            yield (submitted := ops.Open(None, EVERYTHING))
            for queue in self._devices:
                yield from (ops.Submit(queue), ops.Close(None, (submitted,), EVERYTHING))

    def _end_frame(self) -> Iterator[ops.Op]:
        if self.plan.repeat:
            self._frame_ends.append([ops.Open(None, EVERYTHING) for _ in self._devices])
            for queue, end in zip(self._devices, self._frame_ends[-1], strict=True):
                yield from (ops.Submit(queue), end)
        if self.frames.last_is_complete or self.frame + 1 < len(self.frames.frames):
            yield from self._resources.end_frame(self.frame)

    # Packets

    def _packet(self, frame: Frame, position: int, host_before: int | None, ran: set[int]) -> Iterator[ops.Op]:
        packet, number = frame.packets[position], self.frame
        queue = self._queues[packet.queue]
        whole = Step(number, queue.number, frame.place, position, None)
        yield ops.Submit(queue, whole)
        if host_before is not None and self._host_seen_by.get(queue) is not self._signals[number][host_before]:
            self._host_seen_by[queue] = self._signals[number][host_before]
            yield ops.Close(None, (self._host_seen_by[queue],), EVERYTHING)
        for index, wait in enumerate(packet.waits):
            if signal := self._signal_for(wait):
                scope = EVERYTHING if queue.is_host else awaited(wait.stages)
                yield ops.Close(whole.place(index), (signal,), scope)
        for acquire in packet.acquires:
            yield ops.Close(None, (self._resources.presentable[acquire.resource],), awaited(acquire.stages))

        task_index, tasks, uses, entries = self.graph.task_index, self.graph.tasks, self.graph.uses, self._entries
        special, followed = self._special, self._followed
        first_rank, on, place = number * len(uses), queue.number, frame.place
        for index, command in enumerate(packet.commands):
            if command.barriers:
                step = Step(number, on, place, position, index)
                yield ops.Barrier(step, entries.of(command.barriers, step))
            elif command.task is not None and (task := task_index[command.task]) not in ran:
                ran.add(task)
                step, declared = Step(number, on, place, position, index, task), tasks[task]
                if declared.after or declared.awaits or declared.sets or (followed and declared.id in followed):
                    yield from self._task(step, task, first_rank + task)
                elif special and not special.isdisjoint(map(_RESOURCE, uses[task])):
                    yield from self._work(step, uses[task], (), first_rank + task)
                else:
                    yield ops.Work(step, uses[task], 0, (), first_rank + task)

        if packet.signal or queue.is_host:
            scope = signalled(packet.signal.stages) if packet.signal else EVERYTHING
            yield self._signals[number].setdefault(position, ops.Open(whole, scope, is_signal=True))
        for present in packet.presents:
            index = self.graph.resource_index[present.resource]
            signal, entry = ops.Open(whole, signalled(present.stages), is_signal=True), self._resources.whole(index)
            yield from (ops.Submit(queue, whole), signal, ops.Submit(self._displays[queue], whole))
            yield ops.Barrier(whole, ((_PRESENT, index, entry),), opens=(signal,))

    def _signal_for(self, wait: Wait) -> ops.Open | None:
        if wait.outside:
            return self._resources.outside_signal(wait)
        if not is_in_plan(wait, self.frame):
            return None
        position = self.frames.frames[self.frame - wait.frames_ago].meets(wait)
        return None if position is None else self._signals[self.frame - wait.frames_ago].get(position)

    # Tasks

    def _find_followed_tasks(self, frame: Frame, order: Sequence[int]) -> None:
        """An `after` does not hold against a task that the frame does not run."""
        followed, self._steps = self._followed, {}
        for position in order if followed else ():
            packet = frame.packets[position]
            for index, command in enumerate(packet.commands):
                if command.task in followed and command.task not in self._steps:
                    queue, task = self._queues[packet.queue].number, self.graph.task_index[command.task]
                    self._steps[command.task] = Step(self.frame, queue, frame.place, position, index, task)
        self._marks = {name: ops.Mark(step) for name, step in self._steps.items()}

    def _task(self, step: Step, index: int, rank: int) -> Iterator[ops.Op]:
        task = self.graph.tasks[index]
        for name in filter(self._marks.__contains__, task.after):
            text = f"{task.id!r} must run after {name!r}, but neither submission order nor a wait makes it follow"
            wanted = Wanted(text, (name, task.id), (self._steps[name], step))
            yield ops.Mark(step, (self._marks[name],), "order.after", wanted)
        for name in task.awaits:
            text = f"{task.id!r} awaits the completion {name!r}, but follows no wait that meets it"
            wanted = Wanted(text, (task.id,), (step,), name)
            yield ops.Mark(step, (self._resources.completed[name],), "order.completion", wanted)
        if task.id in self._marks:
            yield self._marks[task.id]

        uses = self.graph.own_uses(index)
        tables: tuple[ops.Table, ...] = ()
        for name in task.sets:
            uses, tables = uses + self._tables[name][0], (*tables, *self._tables[name][1])
        yield from self._work(step, uses, tables, rank)

    def _work(self, step: Step, uses: Uses, tables: tuple[ops.Table, ...], rank: int) -> tuple[ops.Op, ...]:
        uses, stores = split_stores(uses)
        work = ops.Work(step, self._resources.of_frame(uses, self.frame), 0, tables, rank)
        if not stores:
            return (work,)
        return ops.Group(), work, ops.Work(step, self._resources.of_frame(stores, self.frame), 0, (), rank)


def _tables_of(uses: Uses, doubled: set[int]) -> tuple[Uses, tuple[ops.Table, ...]]:
    """A set, as plain uses and as tables."""
    alike: dict[object, list[ResolvedUse]] = {}
    for use in uses:
        alike.setdefault(
            None if use.mode.writes or tests_depth(use.mode) or use.resource in doubled else use.mode, []
        ).append(use)
    large = [group for mode, group in alike.items() if mode and len(group) >= _SMALLEST_TABLE]
    tabled = {id(use) for group in large for use in group}
    return tuple(u for u in uses if id(u) not in tabled), tuple(ops.Table(g[0].mode, tuple(g)) for g in large)


def _host_packet_before_each(frame: Frame) -> list[int | None]:
    """A packet is submitted only after the host packets before it have run."""
    latest = None
    before: list[int | None] = []
    for position, packet in enumerate(frame.packets):
        before.append(latest)
        if packet.queue == HOST_QUEUE:
            latest = position
    return before
