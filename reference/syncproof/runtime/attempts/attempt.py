"""One attempt at one frame: record its packets, then hand them to the driver, on one thread or on several."""

from collections.abc import Callable, Sequence
from concurrent import futures
from functools import partial
from typing import Self

from syncproof.runtime.attempts.submission import Submission
from syncproof.runtime.attempts.transaction import Transaction
from syncproof.runtime.declaring.recorder import FrameScope
from syncproof.runtime.errors import DeviceLost, Refused, Rejected, TimedOut
from syncproof.runtime.interrupts import Interrupts
from syncproof.runtime.packets.recording import Recording
from syncproof.runtime.packets.states import AttemptState
from syncproof.runtime.packets.steps import Step
from syncproof.runtime.programs.journal import Stamp
from syncproof.runtime.programs.program import Program
from syncproof.runtime.telemetry import total
from syncproof.runtime.timelines import Action, Token
from syncproof.runtime.waits import Frame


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
        self.program, self.frame, self._stamp, self._scope = program, frame, stamp, scope
        self._workers, self._interrupts, self._on_resolved = workers, interrupts, on_resolved
        self._timelines, self._steps = program.timelines, frame.steps.steps
        self.transaction = Transaction(program, frame, stamp, self._resolved)
        timed = program.stopwatch is not None
        self._recording = Recording(self._timelines.backend, scope, interrupts, program.recordings, timed)
        self._submission = Submission(program, frame, scope, self._recording, self.transaction, interrupts)
        self._timelines.open_frame()

    def run(self, retries: int = 0) -> Frame:
        """Record everything, then submit everything: a task that fails to record costs no recovery."""
        with self:
            self._record_all(self._steps)
            self._share(partial(self._submit, retries), self.frame.steps.order, self.frame.steps.waves)
        return self.frame

    def record(self, packet: int | None = None) -> None:
        """Record one packet, or all that are left."""
        states = self.transaction.tasks.states
        steps = [s for s in self._steps if states[s.index] == "declared"] if packet is None else [self._step(packet)]
        with self._interrupts:
            self._record_all(steps)

    def submit(self, packet: int, retries: int = 0) -> Token:
        """Submit a recorded packet whose producers are accepted. `Refused` leaves it as it was.

        If the driver rejects it, and `retries` more times, the attempt ends: all that is not accepted is discarded.
        """
        with self._interrupts:
            self._submit(retries, [self._step(packet)])
        return self.frame.token_at(packet)

    def submit_all(self, retries: int = 0) -> None:
        """Submit all that are left, in the plan's order. With workers, independent queues submit together."""
        waves = [[step for step in wave if self.frame.values[step.index] is None] for wave in self.frame.steps.waves]
        with self._interrupts:
            self._share(partial(self._submit, retries), [step for wave in waves for step in wave], waves)

    def discard(self) -> None:
        """Give up all that is not accepted."""
        with self._interrupts:
            self.transaction.end("discarding")

    def recover(self) -> None:
        """Join all that was accepted, after this attempt has ended halfway. The scheduler calls this."""
        program, failed = self.program, self._scope
        if program.plan.recovery:
            scope = FrameScope(failed.number, failed.resources, failed.context, {})
            frame, stamp = program.new_frame(recovery=True), Stamp(failed.number, self._stamp.attempt, recovery=True)
            Attempt(program, frame, stamp, scope, None, self._interrupts, lambda _: None).run()
        else:
            self._timelines.join(program.home.id, self._timelines.accepted)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _traceback: object) -> None:
        if self.transaction.state != "resolved":
            with self._interrupts:
                self.transaction.end("abandoning" if error else "discarding")
        if not isinstance(error, TimedOut) and not self.transaction.wait_resolved(self._timelines.timeout):
            raise TimedOut(f"another thread was still in a callback after {self._timelines.timeout:g} s")

    def _step(self, packet: int) -> Step:
        if not 0 <= packet < len(self._steps):
            raise Refused(f"there is no packet {packet}: this frame has {len(self._steps)}")
        return self._steps[packet]

    def _share(
        self, operation: Callable[[Sequence[Step]], None], steps: Sequence[Step], waves: Sequence[Sequence[Step]]
    ) -> None:
        """Apply `operation` to `steps`; or, with workers, to the packets of each of `waves` side by side."""
        if not self._workers:
            waves = [steps]
        for wave in filter(None, waves):
            if not self._workers or len(wave) == 1:
                operation(wave)
            else:
                self._interrupts.deliver()
                self._await([self._workers.submit(operation, [step]) for step in wave])

    def _await(self, jobs: Sequence[futures.Future[None]]) -> None:
        try:
            errors = [error for job in jobs if (error := job.exception(self._timelines.timeout))]
        except TimeoutError:
            self.transaction.end("abandoning")
            raise TimedOut(f"a worker was still in a callback after {self._timelines.timeout:g} s") from None
        if errors:  # one failure gets the other workers refused, which is not the news
            raise min(errors, key=lambda error: isinstance(error, Refused))

    def _record_all(self, steps: Sequence[Step]) -> None:
        if self.program.records_in_order and steps:
            self._record(steps)
        else:
            self._share(self._record, steps, [steps])

    def _record(self, steps: Sequence[Step]) -> None:
        self.transaction.claim_recording(steps)
        try:
            if self.program.records_in_order and len(steps) > 1:
                self._recording.record_in_order(self.program.graph.task_index, steps)
            else:
                self._recording.record(steps)
            self.transaction.recorded(steps)
        except BaseException as error:
            self.transaction.release(self._ending(error))
            raise
        self.transaction.release()

    def _submit(self, retries: int, steps: Sequence[Step]) -> None:
        self.transaction.claim_submission(steps)
        try:
            rejected = self._submission.submit(steps, retries)
        except BaseException as error:
            self.transaction.release(self._ending(error), submitting=True)
            raise
        self.transaction.release("discarding" if rejected else None, submitting=True)
        if rejected:
            raise Rejected(f"{rejected.queue} rejected packet {rejected.index} of frame {self.frame.number}")
        if self.frame.values[steps[-1].index] is None:
            raise Refused("the attempt was ended while it was submitting")

    def _ending(self, error: BaseException) -> AttemptState:
        if isinstance(error, DeviceLost):
            self._timelines.lose_device()
        return "abandoning"

    def _resolved(self) -> None:
        """Acceptance is not completion: what the accepted packets use is held until the device has finished them."""
        program, recording, accepted = self.program, self._recording, self.transaction.counts
        program.counts = total([program.counts, *[counts for counts in accepted.values() if counts.planned]])
        actions: list[Action] = [commands.release for commands in recording.lists.values()]
        if program.stopwatch and accepted and not self._stamp.recovery:
            actions.insert(0, partial(program.stopwatch.read, self.frame.number, self._steps, accepted, recording))
        self._timelines.hold(self.frame.highest, actions + self._scope.on_complete, self._scope)
        self._timelines.close_frame()
        self._on_resolved(self)
