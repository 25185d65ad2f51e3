"""A receipt's bookkeeping, and the run that it records (docs/spec/receipts.md). The run is judged like a plan."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from msgspec.structs import asdict, replace

from ..documents import Packet, Place, Plan, Receipt, ResolvedGraph, ResolvedUse, Submission, Violation, Wait
from ..documents.ranges import common_spans
from ..tables.stages import NO_STAGE, second_scope
from . import definitions
from .faults import violation
from .runs import Batch, Run, frame_opening, place_of
from .timelines import Signals

_STEPS = {
    "declared": {"recording", "discarded"},
    "recording": {"recorded", "discarded"},
    "recorded": {"submitting", "discarded"},
    "submitting": {"accepting", "discarded", "recorded"},
    "accepting": {"accepted"},
}
_ENDS = ("accepted", "discarded")

Key = tuple[int, bool, int]
"""Frame, whether it is a recovery packet, and packet."""


def recorded_run(graph: ResolvedGraph, plan: Plan, receipt: Receipt) -> Run:
    """The accepted packets with their emitted waits, for a receipt whose bookkeeping is in order."""
    accepted = [entry for entry in receipt.submissions if entry.accepted]
    last = max((entry.frame for entry in accepted), default=0)
    frames = [frame_opening(plan, number) for number in range(last + 1)]
    frames[0] += [Batch(Packet(covered.queue, (covered.wait,)), 0) for covered in receipt.coverage]
    for entry in accepted:
        packet = _packet(plan, entry)
        packet = Packet(packet.queue, entry.waits) if entry.recovery else replace(packet, waits=entry.waits)
        frames[entry.frame].append(Batch(packet, entry.frame, None if entry.recovery else _place(plan, entry)))
    complete = sum(entry.frame == last and not entry.recovery for entry in accepted) == len(plan.frame(last))
    return Run(graph, plan, frames, complete)


def check_bookkeeping(graph: ResolvedGraph, plan: Plan, receipt: Receipt) -> Iterator[Violation]:
    ledger = _Ledger(graph, plan, receipt)
    for number, entry in enumerate(receipt.submissions):
        for rule, problem in ledger.enter(entry):
            message = f"submission {number} (packet {entry.packet}, frame {entry.frame}) {problem}"
            queues = [_packet(plan, entry).queue]
            yield violation(rule, message, queues=queues, frame=entry.frame, place=_place(plan, entry))
    if receipt.events:
        yield from _check_lifecycle(plan, receipt)
        yield from _check_outcomes(plan, receipt)


def _packet(plan: Plan, entry: Submission) -> Packet:
    return (plan.recovery if entry.recovery else plan.frame(entry.frame))[entry.packet]


def _place(plan: Plan, entry: Submission) -> Place:
    return Place(entry.packet, packets="$.recovery") if entry.recovery else place_of(plan, entry.frame, entry.packet)


def _tasks(*packets: Packet) -> list[str]:
    return [command.task for packet in packets for command in packet.commands if command.task is not None]


class _Ledger:
    """What has been accepted and rejected so far."""

    def __init__(self, graph: ResolvedGraph, plan: Plan, receipt: Receipt) -> None:
        self.graph, self.plan = graph, plan
        self.signals = [Signals(plan.frame(0)), Signals(plan.frame(1))]
        self.ever_accepted = {(s.frame, s.recovery, s.packet) for s in receipt.submissions if s.accepted}
        self.latest: dict[Key, bool] = {}
        self.accepted_in: dict[int, set[int]] = defaultdict(set)
        self.whole_frames = 0
        self.highest_signal: dict[str, tuple[int, int]] = {}
        self.highest_wait: dict[tuple[str, str], tuple[int, int]] = {}
        """Frame and value, by the queue that waits on all commands and the queue that it waits for."""
        self.never_run: dict[int, list[int]] = {}

    def enter(self, entry: Submission) -> Iterator[tuple[str, str]]:
        key, packet = (entry.frame, entry.recovery, entry.packet), _packet(self.plan, entry)
        planned = [wait for wait in packet.waits if wait.frames_ago <= entry.frame]
        yield from (("receipt.counts", problem) for problem in _miscounts(entry, packet, planned))
        if self.latest.get(key):
            yield "receipt.repeated", "was already accepted"
            return
        if entry.accepted:
            yield from (("receipt.dependency", problem) for problem in self._missing(entry, packet, planned))
            self._accept(entry, packet)
            for queue, highest in self.highest_signal.items() if packet.join else ():
                if queue != packet.queue and self.highest_wait.get((packet.queue, queue), (0, 0)) < highest:
                    yield "receipt.join", f"joins, but does not wait in all stages for {queue} to reach {highest[1]}"
        self.latest[key] = entry.accepted

    def _accept(self, entry: Submission, packet: Packet) -> None:
        for wait in entry.waits:
            if (source := self._source(entry, wait)) and NO_STAGE in second_scope(wait.stages):
                frame, _, position = source
                signal, key = self.plan.frame(frame)[position].signal, (packet.queue, wait.queue)
                assert signal
                self.highest_wait[key] = max(self.highest_wait.get(key, (0, 0)), (frame, signal.value))
        if not entry.recovery:
            self.accepted_in[entry.frame].add(entry.packet)
            if packet.signal:
                reached = entry.frame, packet.signal.value
                self.highest_signal[packet.queue] = max(self.highest_signal.get(packet.queue, reached), reached)

    def _missing(self, entry: Submission, packet: Packet, planned: list[Wait]) -> Iterator[str]:
        for wait in planned:
            source = self._source(entry, wait)
            if source and (self.latest.get(source) is False or source not in self.ever_accepted):
                yield f"is accepted, but waits for packet {source[2]}, which is not"
        for name, earlier in product(_tasks(packet), self._never_run(entry.frame)):
            if not entry.recovery and _depends(self.graph, self.graph.task_index[name], earlier):
                yield f"is accepted, but task {name!r} depends on {self.graph.tasks[earlier].id!r}, which never is"
        while self.whole_frames < entry.frame and self._is_whole(self.whole_frames):
            self.whole_frames = entry.frame if self.whole_frames and not self.plan.frame(1) else self.whole_frames + 1
        if self.whole_frames < entry.frame:
            yield f"is accepted before all of frame {self.whole_frames} is"

    def _source(self, entry: Submission, wait: Wait) -> Key | None:
        """The packet whose signal meets `wait`, if one does."""
        frame = entry.frame - wait.frames_ago
        position = None if wait.outside or not wait.value or frame < 0 else self.signals[frame > 0].meeting(wait)
        return None if position is None else (frame, False, position)

    def _is_whole(self, frame: int) -> bool:
        return len(self.accepted_in[frame]) == len(self.plan.frame(frame))

    def _never_run(self, frame: int) -> list[int]:
        if frame not in self.never_run:
            left = (p for i, p in enumerate(self.plan.frame(frame)) if (frame, False, i) not in self.ever_accepted)
            self.never_run[frame] = [self.graph.task_index[name] for name in _tasks(*left)]
        return self.never_run[frame]


def _miscounts(entry: Submission, packet: Packet, planned: list[Wait]) -> Iterator[str]:
    counts = entry.counts
    if not definitions.counts_add_up(**asdict(counts)):
        yield f"plans {counts.planned} waits, which is not the sum of its other counts"
    if counts.emitted != len(entry.waits):
        yield f"counts {counts.emitted} emitted waits, but lists {len(entry.waits)}"
    if counts.planned < len(planned) or (counts.planned > len(planned) and not packet.join):
        yield f"counts {counts.planned} planned waits, but the plan has {len(planned)}"
    if not packet.join and counts.same_queue > sum(wait.queue == packet.queue for wait in planned):
        yield "counts more waits on its own queue than were planned"
    if not packet.join and counts.merged > len(planned) - len({wait.queue for wait in planned}):
        yield "counts more merged waits than name the same queue"


def _depends(graph: ResolvedGraph, task: int, earlier: int) -> bool:
    if earlier >= task:
        return False
    pairs = product(graph.uses[earlier], graph.uses[task])
    return graph.tasks[earlier].id in graph.tasks[task].after or any(_conflict(a, b) for a, b in pairs)


def _conflict(a: ResolvedUse, b: ResolvedUse) -> bool:
    if (a.resource, a.previous) != (b.resource, b.previous) or not (a.mode.writes or b.mode.writes):
        return False
    alike = (a.mode.stage, set(a.mode.access)) == (b.mode.stage, set(b.mode.access))
    return not (alike and a.mode.concurrent and b.mode.concurrent) and bool(common_spans(a.spans, b.spans))


def _check_lifecycle(plan: Plan, receipt: Receipt) -> Iterator[Violation]:
    def broken(task: str, frame: int, attempt: int, problem: str) -> Violation:
        message = f"in attempt {attempt} at frame {frame}, task {task!r} {problem}"
        return violation("receipt.lifecycle", message, tasks=[task], frame=frame)

    attempts: dict[tuple[int, int], dict[str, str]] = {}
    for event in receipt.events:
        key = event.frame, event.attempt
        if key not in attempts:
            attempts[key] = dict.fromkeys(_tasks(*plan.frame(event.frame)), "declared")
        state = attempts[key].get(event.task, "declared")
        if event.state not in _STEPS.get(state, ()):
            yield broken(event.task, *key, f"goes from {state} to {event.state}")
        attempts[key][event.task] = event.state
    last_attempt = dict(sorted(attempts))
    for (frame, attempt), states in attempts.items():
        for task, state in states.items():
            if state not in _ENDS:
                yield broken(task, frame, attempt, f"ends as {state}")
            elif state == "accepted" and attempt < last_attempt[frame]:
                yield broken(task, frame, attempt, "is accepted, and yet the frame is attempted again")


def _check_outcomes(plan: Plan, receipt: Receipt) -> Iterator[Violation]:
    told = {(event.frame, event.task) for event in receipt.events if event.state == "accepted"}
    submitted = {(s.frame, task) for s in receipt.submissions if s.accepted for task in _tasks(_packet(plan, s))}
    for frame, task in sorted(told ^ submitted):
        problem = (
            "is accepted, but its packet is not" if (frame, task) in told else "is not accepted, but its packet is"
        )
        yield violation("receipt.outcome", f"in frame {frame}, task {task!r} {problem}", tasks=[task], frame=frame)
