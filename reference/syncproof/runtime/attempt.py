"""One attempt at one frame: record its packets, then hand them to the driver."""

from collections.abc import Callable, Sequence
from concurrent import futures
from functools import partial
from threading import get_ident
from time import perf_counter_ns
from typing import Self

from syncproof.runtime.backend import CommandList, Semaphore
from syncproof.runtime.callbacks import Extras
from syncproof.runtime.elision import Need
from syncproof.runtime.errors import DeviceLost, Refused, Rejected, TimedOut
from syncproof.runtime.interrupts import Interrupts
from syncproof.runtime.journal import Recorded, Stamp
from syncproof.runtime.program import Frame, Program
from syncproof.runtime.recorder import FrameScope, Recorder
from syncproof.runtime.steps import Step
from syncproof.runtime.telemetry import Interval, total
from syncproof.runtime.timelines import Action, Token
from syncproof.runtime.transaction import Transaction
from syncproof_model.documents import HOST_QUEUE, Counts

_NO_WAITS: tuple[Sequence[Need], Counts] = (), Counts(0, 0, 0, 0, 0)


class Attempt:
    """Use it in a `with`, which leaves every packet accepted or rejected. Packets are numbered as in the plan."""

    def __init__(
        self,
        program: Program,
        frame: Frame,
        stamp: Stamp,
        scope: FrameScope,
        workers: futures.Executor | None,
        interrupts: Interrupts,
        on_resolved: Callable[["Attempt"], None],
    ) -> None:
        self.program, self.frame, self.stamp, self.scope = program, frame, stamp, scope
        self.transaction = Transaction(program, frame, stamp, self._resolved)
        self._timelines, self._backend = program.timelines, program.timelines.backend
        self._steps = frame.steps.steps
        self._recorded: dict[int, Recorded] = {}
        self._workers, self._interrupts, self._on_resolved = workers, interrupts, on_resolved
        self._timelines.open_frame()

    def record(self, packet: int | None = None) -> None:
        """Record one packet, or all that are left. Barriers are planned, so no packet waits for another to record."""
        states = self.transaction.tasks.states
        steps = [s for s in self._steps if states[s.index] == "declared"] if packet is None else [self._step(packet)]
        with self._interrupts:
            self._run_all(self._record, steps)

    def submit(self, packet: int, retries: int = 0) -> Token:
        """Submit a recorded packet whose producers are accepted. `Refused` leaves it as it was.

        If the driver rejects it, and `retries` more times, the attempt ends: all that is not accepted is discarded.
        """
        with self._interrupts:
            return self._submit(retries, self._step(packet))

    def submit_all(self, retries: int = 0) -> None:
        """Submit all that are left, in the plan's order. With workers, independent queues submit together."""
        submit, values = partial(self._submit, retries), self.frame.values
        with self._interrupts:
            for wave in self.frame.steps.waves:
                self._interrupts.deliver()
                self._run_all(submit, [self._steps[index] for index in wave if values[index] is None])

    def run(self, retries: int = 0) -> Frame:
        """Record everything, then submit everything: a task that fails to record costs no recovery."""
        with self:
            self.record()
            self.submit_all(retries)
        return self.frame

    def recover(self) -> None:
        """Join all that was accepted, after this attempt has ended halfway. The scheduler calls this."""
        program = self.program
        if not program.recovery.steps:
            self._timelines.join(program.home.id, self._timelines.accepted)
            return
        scope = FrameScope(self.scope.number, self.scope.resources, self.scope.context, {})
        stamp = Stamp(self.stamp.frame, self.stamp.attempt, recovery=True)
        Attempt(
            program, program.new_frame(program.recovery), stamp, scope, None, self._interrupts, lambda _: None
        ).run()

    def discard(self) -> None:
        """Give up all that is not accepted."""
        with self._interrupts:
            self.transaction.end("discarding")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _traceback: object) -> None:
        with self._interrupts:
            self.transaction.end("abandoning" if error else "discarding")
        if not isinstance(error, TimedOut) and not self.transaction.resolved.wait(self._timelines.timeout):
            raise TimedOut(f"another thread was still in a callback after {self._timelines.timeout:g} s")

    def _step(self, packet: int) -> Step:
        if not 0 <= packet < len(self._steps):
            raise Refused(f"there is no packet {packet}: this frame has {len(self._steps)}")
        return self._steps[packet]

    def _run_all(self, operation: Callable[[Step], object], steps: Sequence[Step]) -> None:
        if not self._workers or len(steps) < 2:
            for step in steps:
                operation(step)
            return
        jobs = [self._workers.submit(operation, step) for step in steps]
        try:
            errors = [error for job in jobs if (error := job.exception(self._timelines.timeout))]
        except TimeoutError:
            self.transaction.end("abandoning")
            raise TimedOut(f"a worker was still in a callback after {self._timelines.timeout:g} s") from None
        if errors:  # one failure gets the other workers refused, which is not the news
            raise min(errors, key=lambda error: isinstance(error, Refused))

    # Recording

    def _record(self, step: Step) -> None:
        self.transaction.claim_recording(step)
        timed = self.program.stopwatch is not None
        start = perf_counter_ns() if timed else 0
        recorded = self._recorded[step.index] = Recorded()
        try:
            if step.queue != HOST_QUEUE:
                recorded.commands = self._backend.begin(step.queue, len(step.tasks) + 2 if timed else 0)
                self._play(step, recorded.commands, timed)
                recorded.commands.end()
        except BaseException as error:
            self._fail(error)
            raise
        if timed:
            recorded.span, recorded.thread = Interval(start, perf_counter_ns()), get_ident()
        self.transaction.recorded(step)

    def _play(self, step: Step, commands: CommandList | None, timed: bool) -> None:
        """Run a packet's script, lending `commands` to each task in turn. A host packet has only tasks."""
        queue, scope, thread = step.queue, self.scope, get_ident()
        clock = commands if timed else None
        try:
            self._interrupts.allow(True)
            if clock:
                clock.timestamp()
            for task, work in step.script:
                if task is None:
                    commands.barriers(work)  # type: ignore[union-attr]
                    continue
                if work:
                    recorder = Recorder(task, queue, scope, commands, thread)
                    try:
                        work(recorder)
                    finally:
                        recorder.lessee = None
                if clock:
                    clock.timestamp()
            if clock:
                clock.timestamp()
        finally:
            self._interrupts.allow(False)

    # Submitting

    def _submit(self, retries: int, step: Step) -> Token:
        transaction = self.transaction
        transaction.claim_submission(step)
        try:
            waiting = step.packet.waits or step.packet.join
            emitted, counts = self.program.waits_of(self.frame, step) if waiting else _NO_WAITS
            if step.queue == HOST_QUEUE:
                value: int | None = self._run_on_host(step, emitted)
            else:
                value = self._run_on_device(step, emitted, counts, retries)
            token = None if value is None else transaction.accept(step, value, emitted, counts)
        except BaseException as error:
            self._fail(error)
            raise
        transaction.release(None if token else "discarding")
        if token is None:
            raise Rejected(f"the driver rejected packet {step.index} of frame {self.frame.number}, on {step.queue}")
        return token

    def _run_on_host(self, step: Step, emitted: Sequence[Need]) -> int:
        waits = sorted((need.wait.queue, need.value) for need in emitted)
        self._timelines.wait(dict(waits))
        self._timelines.wait(self.scope.after)
        self._play(step, None, timed=False)
        return 0

    def _run_on_device(self, step: Step, emitted: Sequence[Need], counts: Counts, retries: int) -> int | None:
        """The value that the packet signals, or None if the driver would not have it."""
        value = self._timelines.accepted[step.queue] + 1
        waits, signals = self._semaphores(step, emitted, value)
        for _ in range(retries + 1):
            if self._timelines.submit(step.queue, self._recorded[step.index].commands, waits, signals):
                return value
            self.transaction.note_rejection(step, emitted, counts)
        return None

    def _semaphores(self, step: Step, emitted: Sequence[Need], value: int) -> tuple[list[Semaphore], list[Semaphore]]:
        timelines, packet = self._timelines.semaphores, step.packet
        waits, signals = [], [Semaphore(timelines[step.queue].done, value)]
        for need in emitted:
            timeline = timelines[need.wait.queue]
            waits.append(Semaphore(timeline.early if need.early else timeline.done, need.value, need.wait.stages))
        if step.early and packet.signal:
            signals.append(Semaphore(timelines[step.queue].early, value, packet.signal.stages))
        if self.scope.after and step.queue not in self.frame.highest:
            waits += self._timelines.waits_for(self.scope.after)
        if self.stamp.recovery:
            waits += self._timelines.waits_for(self.program.beyond_signals())
        for acquire in packet.acquires:
            if (handle := self.scope.resources[acquire.resource].acquired) is not None:
                waits.append(Semaphore(handle, 0, acquire.stages))
        for present in packet.presents:
            if (handle := self.scope.resources[present.resource].rendered) is not None:
                signals.append(Semaphore(handle, 0, present.stages))
        for hook in step.hooks:
            hook(extras := Extras())
            waits += extras.waits
            signals += extras.signals
        return waits, signals

    # Ending

    def _fail(self, error: BaseException) -> None:
        if isinstance(error, DeviceLost):
            self._timelines.lose_device()
        self.transaction.release("abandoning")

    def _resolved(self) -> None:
        """Acceptance is not completion: what the accepted packets use is held until the device has finished them."""
        program, accepted = self.program, self.transaction.counts
        program.counts = total([program.counts, *accepted.values()])
        actions: list[Action] = []
        if program.stopwatch and accepted and not self.stamp.recovery:
            packets = [(self._steps[index], self._recorded[index], accepted[index]) for index in sorted(accepted)]
            actions.append(partial(program.stopwatch.read, self.frame.number, packets))
        actions += [recorded.commands.release for recorded in self._recorded.values() if recorded.commands]
        self._timelines.hold(self.frame.highest, actions + self.scope.on_complete, self.scope)
        self._timelines.close_frame()
        self._on_resolved(self)
