"""Handing the packets of one attempt to the driver, each with the semaphores that it waits for and signals."""

from collections.abc import Sequence
from typing import Any

from syncproof.runtime.attempts.transaction import Transaction
from syncproof.runtime.backend import Semaphore
from syncproof.runtime.declaring.callbacks import Extras
from syncproof.runtime.declaring.recorder import FrameScope
from syncproof.runtime.elision import Need
from syncproof.runtime.interrupts import Interrupts
from syncproof.runtime.packets.recording import Recording
from syncproof.runtime.packets.steps import Step
from syncproof.runtime.programs.program import Program
from syncproof.runtime.waits import Decision, Frame
from syncproof_model.documents import HOST_QUEUE


class Submission:
    """Several threads may use it at once, for packets that each has claimed from the transaction."""

    def __init__(
        self,
        program: Program,
        frame: Frame,
        scope: FrameScope,
        recording: Recording,
        transaction: Transaction,
        interrupts: Interrupts,
    ) -> None:
        self._program, self._frame, self._scope, self._recording = program, frame, scope, recording
        self._transaction, self._interrupts, self._timelines = transaction, interrupts, program.timelines

    def submit(self, steps: Sequence[Step], retries: int) -> Step | None:
        """Submit in order, for as long as the attempt is active. Returns the packet that the driver would not have."""
        transaction, timelines, lists = self._transaction, self._timelines, self._recording.lists
        batches = {} if self._scope.after else self._program.batches
        recent: list[Any] = self._program.waits.recent_values(self._frame)
        for step in steps:
            if self._interrupts.held:
                self._interrupts.deliver()
            if transaction.state != "active":
                break
            decision, batch = batches.get(step) or self._prepare(step)
            values = [0 if batch is None else timelines.accepted[step.queue] + 1]
            for need in decision.emitted:
                values.append(need.value if need.producer is None else recent[need.wait.frames_ago][need.producer])
            if batch is None:
                self._run_on_host(step, decision.emitted, values[1:])
            else:
                rejections = 0
                while not timelines.submit(batch, lists[step.index], values):
                    transaction.note_rejection(step, decision)
                    if (rejections := rejections + 1) > retries:
                        return step
            transaction.accept(step, decision, values)
        return None

    def _run_on_host(self, step: Step, emitted: Sequence[Need], values: Sequence[int]) -> None:
        planned = zip((need.wait.queue for need in emitted), values, strict=True)
        self._timelines.catch_up(dict(sorted([*planned, *self._scope.after.items()])))
        self._recording.run_on_host(step)

    def _prepare(self, step: Step) -> tuple[Decision, object]:
        """The back end's batch, whose timeline values are still to be filled in. A host packet has none."""
        decision, semaphores = self._program.waits.decide(self._frame, step), self._timelines.semaphores
        if step.queue == HOST_QUEUE:
            return decision, None
        waits = []
        for need in decision.emitted:
            timeline = semaphores[need.wait.queue]
            waits.append(Semaphore(timeline.early if need.early else timeline.done, stages=need.wait.stages))
        extras = self._extras(step, self._timelines.accepted[step.queue] + 1)
        signals = [Semaphore(semaphores[step.queue].done), *extras.signals]
        prepared = decision, self._timelines.backend.prepare(step.queue, waits + extras.waits, signals)
        varies = extras.waits or extras.signals or step.hooks or step.packet.acquires or step.packet.presents
        if not varies and self._program.waits.settled(self._frame):
            self._program.batches[step] = prepared
        return prepared

    def _extras(self, step: Step, value: int) -> Extras:
        """All but the planned waits and the packet's token."""
        timelines, packet, extras = self._timelines, step.packet, Extras()
        if step.early and packet.signal:
            extras.signals.append(Semaphore(timelines.semaphores[step.queue].early, value, packet.signal.stages))
        if step.queue not in self._frame.highest:  # later packets of the queue inherit these
            extras.waits += timelines.waits_for(self._scope.after)
        if self._frame.recovery:
            extras.waits += timelines.waits_for(self._program.waits.beyond_signals())
        for acquire in packet.acquires:
            if (handle := self._scope.resources[acquire.resource].acquired) is not None:
                extras.waits.append(Semaphore(handle, 0, acquire.stages))
        for present in packet.presents:
            if (handle := self._scope.resources[present.resource].rendered) is not None:
                extras.signals.append(Semaphore(handle, 0, present.stages))
        for hook in step.hooks:
            hook(added := Extras())
            extras.waits += added.waits
            extras.signals += added.signals
        return extras
