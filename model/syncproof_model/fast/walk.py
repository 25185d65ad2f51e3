"""One pass over the packets, in an order that their waits allow, which finds every rule that they break."""

from collections.abc import Sequence
from typing import NamedTuple

from ..documents import HOST_QUEUE, Packet, Plan, ResolvedGraph, Wait
from ..tables.stages import ALL_COMMANDS
from .events import Dependency, Step
from .findings import Finding, Findings
from .memory import Memory
from .ordering import Ordering, Signalled
from .outside import Outside, outside_sources
from .timeline import Frame, is_in_plan, schedule
from .vocabulary import Vocabulary


class Frames(NamedTuple):
    """What to walk: some frames of a plan, or what a receipt says was run."""

    frames: Sequence[Frame]
    last_is_complete: bool = True


def unroll(graph: ResolvedGraph, plan: Plan) -> Frames:
    """As many frames as stand for all; `docs/spec/frames.md` says why."""
    first = Frame(plan.packets, "$.packets")
    if plan.repeat is None:
        return Frames([first])
    steady = first if plan.repeat.packets is None else Frame(plan.repeat.packets, "$.repeat.packets")
    settling = 4 if any(resource.lifetime == "double_buffered" for resource in graph.resources) else 2
    return Frames([first] + [steady] * max(plan.repeat.in_flight, settling))


def walk(graph: ResolvedGraph, plan: Plan, frames: Frames) -> list[Finding]:
    """Takes the strict reading of signal order, and names the findings that the lenient one would not have."""
    found = Walk(graph, plan, frames, ordered_signals=False).run()
    if found and any(_has_limited_signal(packet) for frame in set(frames.frames) for packet in frame.packets):
        certain = {finding.key[1:] for finding in Walk(graph, plan, frames, ordered_signals=True).run()}
        for finding in found:
            if finding.lacks_dependency and finding.key[1:] not in certain:
                finding.rule = "hazard.signal-order"
    return found


def _has_limited_signal(packet: Packet) -> bool:
    return any(signal.stages != ALL_COMMANDS for signal in (packet.signal, *packet.presents) if signal)


class Walk:
    def __init__(self, graph: ResolvedGraph, plan: Plan, frames: Frames, *, ordered_signals: bool) -> None:
        self.graph, self.plan, self.frames = graph, plan, frames
        self.queue_index = {queue.id: n for n, queue in enumerate(plan.queues)} | {HOST_QUEUE: len(plan.queues)}
        self.host = self.queue_index[HOST_QUEUE]
        self.time = len(graph.completions)
        steps = sum(3 + sum(len(packet.commands) + 1 for packet in frame.packets) for frame in frames.frames)
        packets = [packet for frame in dict.fromkeys(frames.frames) for packet in frame.packets]
        sources = outside_sources(graph)
        self.findings = Findings()
        self.vocabulary = Vocabulary(graph, packets, self.host + 1, len(sources), self.time + steps)
        self.ordering = Ordering(self.vocabulary, self.host + 1, ordered_signals=ordered_signals)
        self.outside = Outside(graph, sources, self.vocabulary)
        self.memory = Memory(graph, plan, self.vocabulary, self.ordering, self.outside, self.findings)
        self.signals: list[dict[int, Signalled]] = []
        self.frame_ends: list[list[Signalled]] = []
        self.ran: dict[int, Step] = {}
        self.unmet: list[tuple[str, Step]] = []

    def run(self) -> list[Finding]:
        orders = schedule(self.graph, self.frames.frames, self.findings)
        for number, order in enumerate(orders or ()):
            frame = self.frames.frames[number]
            self._start_frame(number)
            host_before = _host_packet_before_each(frame.packets)
            for position in order:
                self.run_packet(number, frame, position, host_before[position])
            self._end_frame(number)
        return self.findings.all()

    def _tick(self) -> int:
        self.time += 1
        return self.time

    def _start_frame(self, number: int) -> None:
        self.findings.frame = number
        self.signals.append({})
        self.ran, self.unmet = {}, []
        self.memory.start_frame(number, self._tick())
        if number and self.plan.repeat:
            if number >= self.plan.repeat.in_flight:
                for end in self.frame_ends[number - self.plan.repeat.in_flight]:
                    self.ordering.wait(self.host, ALL_COMMANDS, end)
            submitted = self.ordering.signal(self.host, ALL_COMMANDS, self.time)
            for queue in range(self.host):
                self.ordering.wait(queue, ALL_COMMANDS, submitted)
        self._tick()

    def _end_frame(self, number: int) -> None:
        self._report_unmet()
        if self.plan.repeat:
            self._tick()
            self.frame_ends.append([self.ordering.signal(queue, ALL_COMMANDS, self.time) for queue in range(self.host)])
        if self.frames.last_is_complete or number + 1 < len(self.frames.frames):
            self.memory.end_frame(repeating=self.plan.repeat is not None)

    def run_packet(self, number: int, frame: Frame, position: int, host_before: int | None) -> None:
        packet = frame.packets[position]
        queue = self.queue_index[packet.queue]
        if host_before is not None:
            self.ordering.wait(queue, ALL_COMMANDS, self.signals[number][host_before])
        for wait in packet.waits:
            if signalled := self.signal_for(wait, number):
                self.ordering.wait(queue, wait.stages, signalled)
        for acquire in packet.acquires:
            source = self.outside.sources[self.graph.resource_index[acquire.resource]]
            self.ordering.wait(queue, acquire.stages, self.ordering.signal_from_outside(source, self.time))

        for index, command in enumerate(packet.commands):
            if command.barriers:
                self.memory.run_barriers(
                    Step(self._tick(), number, queue, frame.place, position, index), command.barriers
                )
            elif command.task is not None and (task := self.graph.task_index[command.task]) not in self.ran:
                rank = number * len(self.graph.tasks) + task
                self._run_task(task, Step(self._tick(), number, queue, frame.place, position, index, task, rank))

        end = Step(self._tick(), number, queue, frame.place, position, None)
        for present in packet.presents:
            scopes = self.vocabulary.semaphore_scopes(queue, signal=present.stages)
            behind = self.ordering.signal(queue, present.stages, end.time).behind
            self.memory.present(end, present.resource, Dependency(end.time, scopes, behind))
        if packet.signal or queue == self.host:
            stages = packet.signal.stages if packet.signal else ALL_COMMANDS
            self.signals[number][position] = self.ordering.signal(queue, stages, end.time)

    def signal_for(self, wait: Wait, number: int) -> Signalled | None:
        if wait.outside and wait.value:
            return self.ordering.signal_from_outside(
                self.outside.sources[wait.queue], self.outside.time_after(wait.value)
            )
        if not is_in_plan(wait, number):
            return None
        position = self.frames.frames[number - wait.frames_ago].meets(wait)
        assert position is not None
        return self.signals[number - wait.frames_ago][position]

    def _run_task(self, index: int, step: Step) -> None:
        task = self.graph.tasks[index]
        self.unmet += [(name, step) for name in task.after if not self._follows(step, name)]
        for name in task.awaits:
            if not self.ordering.follows(step.queue, *self.outside.when(name)):
                text = f"{task.id!r} awaits the completion {name!r}, but follows no wait that meets it"
                self.findings.add(
                    Finding("order.completion", step.place(), text, (task.id,), steps=(step,), completion=name)
                )
        self.ran[index] = step
        self.memory.run_task(step, self.graph.uses[index])

    def _follows(self, step: Step, name: str) -> bool:
        earlier = self.ran.get(self.graph.task_index[name])
        if earlier is None:
            return False
        lane = self.vocabulary.lane(earlier.queue)
        return earlier.queue == step.queue or self.ordering.follows(step.queue, lane, earlier.time)

    def _report_unmet(self) -> None:
        """An `after` does not hold against a task that the frame does not run."""
        for name, step in self.unmet:
            if (earlier := self.ran.get(self.graph.task_index[name])) and step.task is not None:
                later = self.graph.tasks[step.task].id
                text = f"{later!r} must run after {name!r}, but neither submission order nor a wait makes it follow"
                self.findings.add(Finding("order.after", step.place(), text, (name, later), steps=(earlier, step)))


def _host_packet_before_each(packets: Sequence[Packet]) -> list[int | None]:
    """A packet is submitted only after the host packets before it have run."""
    latest = None
    before: list[int | None] = []
    for position, packet in enumerate(packets):
        before.append(latest)
        if packet.queue == HOST_QUEUE:
            latest = position
    return before
