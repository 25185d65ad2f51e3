"""The states of one attempt's packets, kept so that each ends accepted or rejected whatever goes wrong.

- A thread claims some packets, works on them outside the lock, and releases its claim. So packets record together, and
  independent queues submit together. A claim that cannot be granted is refused at once, and changes nothing.
- What follows acceptance (observers, the token, coverage) is published under the lock, one packet at a time.
- Acceptance is never undone. Rejection publishes nothing but a line of the receipt.
- After a failure no claim is granted, and the last thread to release one ends the remaining packets.
"""

import threading
from collections.abc import Callable, Sequence

from syncproof.runtime.errors import Refused
from syncproof.runtime.packets.states import ATTEMPT, AttemptState, TaskStates
from syncproof.runtime.packets.steps import Step
from syncproof.runtime.programs.journal import Stamp
from syncproof.runtime.programs.program import Program
from syncproof.runtime.timelines import Token
from syncproof.runtime.waits import Decision, Frame
from syncproof_model.documents import HOST_QUEUE, Counts


class Transaction:
    def __init__(self, program: Program, frame: Frame, stamp: Stamp, on_resolved: Callable[[], None]) -> None:
        self._program, self._frame, self._stamp, self._on_resolved = program, frame, stamp, on_resolved
        self._steps = frame.steps.steps
        self.state: AttemptState = "active"
        self.tasks = TaskStates(len(self._steps), program.journal.observer(stamp) if program.journal else None)
        self.counts: dict[int, Counts] = {}
        """Of each accepted packet."""
        self._lock = threading.RLock()
        self._unresolved = threading.Lock()
        self._unresolved.acquire()
        self._claims = self._submitters = 0
        self._exclusive = False

    def claim_recording(self, steps: Sequence[Step]) -> None:
        with self._lock:
            self._require_active()
            self.tasks.move(steps, "declared", "recording")
            self._claims += 1

    def recorded(self, steps: Sequence[Step]) -> None:
        with self._lock:
            self.tasks.move(steps, "recording", "recorded")

    def claim_submission(self, steps: Sequence[Step]) -> None:
        """`steps` are in an order of submission. They may depend on each other, and otherwise on accepted packets."""
        with self._lock:
            self._require_active()
            whole = len(steps) == len(self._steps)
            if not whole:
                self._require_producers(steps)
            exclusive = whole or any(step.exclusive for step in steps)
            if self._submitters and (exclusive or self._exclusive):
                raise Refused("a packet with a hook, a join or host tasks cannot be submitted together with another")
            self.tasks.move(steps, "recorded", "submitting")
            self._claims, self._submitters, self._exclusive = self._claims + 1, self._submitters + 1, exclusive

    def note_rejection(self, step: Step, decision: Decision) -> None:
        if self._program.journal:
            with self._lock:
                self._program.journal.note_submission(self._stamp, step, decision, accepted=False)

    def accept(self, step: Step, decision: Decision, values: Sequence[int]) -> None:
        """Observers hear first. The acceptance is published even if they raise, and none of them hears twice.

        `values` are those of the packet's own signal and of its emitted waits.
        """
        with self._lock:
            self.tasks.advance(step, "accepting")
            try:
                if step.accepted:
                    _notify_all(step.accepted, Token(step.queue, values[0], self._frame.generation))
            finally:
                self._publish(step, decision, values)
                self.tasks.advance(step, "accepted")

    def release(self, ending: AttemptState | None = None, submitting: bool = False) -> None:
        """Give up a claim. After a failure, `ending` says how the remaining packets end."""
        with self._lock:
            self._claims -= 1
            self._submitters -= submitting
            if ending and ending in ATTEMPT[self.state]:
                self.state = ending
            if not self._claims and (self.state != "active" or len(self.counts) == len(self._steps)):
                self._resolve()

    def end(self, ending: AttemptState) -> None:
        """Grant no more claims. The attempt resolves now, or when the last one is given up."""
        with self._lock:
            if self.state != "resolved":
                self._claims += 1
                self.release(ending)

    def wait_resolved(self, seconds: float) -> bool:
        if resolved := self._unresolved.acquire(timeout=seconds):
            self._unresolved.release()
        return resolved

    def _publish(self, step: Step, decision: Decision, values: Sequence[int]) -> None:
        program, frame, queue = self._program, self._frame, step.queue
        frame.values[step.index] = values[0]
        if queue != HOST_QUEUE:
            frame.highest[queue] = program.timelines.accepted[queue] = values[0]
        program.waits.accept(frame, step, decision.emitted, values)
        if program.journal:
            program.journal.note_submission(self._stamp, step, decision, accepted=True)
        self.counts[step.index] = decision.counts

    def _resolve(self) -> None:
        """If a discard observer raises, the others do not hear, and its exception goes on."""
        self._claims += 1  # an observer that calls `end` must not resolve the attempt a second time
        unaccepted = [step for step in self._steps if step.index not in self.counts]
        try:
            for step in unaccepted:
                self.tasks.advance(step, "discarded")
            for step in unaccepted if self.state == "discarding" else ():
                for observer in step.discarded:
                    observer()
        finally:
            self.state = "resolved"
            self._on_resolved()
            del self._on_resolved  # a cycle, which would keep the frame's resources until the next collection
            self._unresolved.release()

    def _require_active(self) -> None:
        if self.state != "active":
            raise Refused(f"this attempt is {self.state}")

    def _require_producers(self, steps: Sequence[Step]) -> None:
        claimed = {step.index for step in steps}
        for step in steps:
            for producer in self._frame.steps.producers[step.index]:
                if producer not in claimed and producer not in self.counts:
                    raise Refused(f"packet {step.index} depends on packet {producer}, which is not accepted")


def _notify_all(observers: Sequence[Callable[[Token], object]], token: Token) -> None:
    """All the tasks of the packet were accepted, so one observer's exception does not keep that from the others."""
    errors = []
    for observer in observers:
        try:
            observer(token)
        except BaseException as error:
            errors.append(error)
    if errors:
        raise errors[0]
