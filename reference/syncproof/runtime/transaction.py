"""Submitting the packets of one attempt, so that each ends accepted or rejected whatever goes wrong.

- Any thread may record or submit. A claim that cannot be granted is refused at once, and changes nothing.
- The driver is called outside the lock, so independent queues submit together. What follows acceptance (values,
  coverage, observers, the token) is published under the lock, one packet at a time.
- Acceptance is never undone. Rejection publishes nothing but a line of the receipt.
- After a failure no claim is granted, and the last thread to leave ends the remaining packets.
"""

import threading
from collections.abc import Callable, Sequence

from syncproof.runtime import elision, states
from syncproof.runtime.elision import Need
from syncproof.runtime.errors import Refused
from syncproof.runtime.journal import Stamp
from syncproof.runtime.program import Frame, Program
from syncproof.runtime.states import AttemptState, Machines
from syncproof.runtime.steps import Step
from syncproof.runtime.timelines import Token
from syncproof_model.documents import HOST_QUEUE, Counts


class Transaction:
    def __init__(self, program: Program, frame: Frame, stamp: Stamp, on_resolved: Callable[[], None]) -> None:
        self._program, self._frame, self._stamp, self._on_resolved = program, frame, stamp, on_resolved
        self._steps = steps = frame.steps.steps
        self.state: AttemptState = "active"
        observer = program.journal.observer(stamp, steps) if program.journal else None
        self.tasks = Machines(states.TASK, len(steps), observer)
        self.packets = Machines(states.PACKET, len(steps))
        self.counts: dict[int, Counts] = {}
        """Of each accepted packet."""
        self.resolved = threading.Event()
        self._lock = threading.RLock()
        self._claims = 0
        self._submitting: list[Step] = []

    def claim_recording(self, step: Step) -> None:
        with self._lock:
            self._require_active()
            self.tasks.move(step.index, "recording")
            self._claims += 1

    def recorded(self, step: Step) -> None:
        with self._lock:
            self.tasks.move(step.index, "recorded")
            self.release()

    def claim_submission(self, step: Step) -> None:
        with self._lock:
            self._require_active()
            for producer in self._frame.steps.producers[step.index]:
                if self.packets.states[producer] != "accepted":
                    raise Refused(f"packet {step.index} depends on packet {producer}, which is not accepted")
            if self._submitting and (step.exclusive or self._submitting[0].exclusive):
                raise Refused(
                    f"packet {step.index} and packet {self._submitting[0].index} cannot be submitted together"
                )
            self.tasks.move(step.index, "submitting")
            self.packets.move(step.index, "submitting")
            self._submitting.append(step)
            self._claims += 1

    def note_rejection(self, step: Step, emitted: Sequence[Need], counts: Counts) -> None:
        if self._program.journal:
            with self._lock:
                self._program.journal.note_submission(self._stamp, step, emitted, counts, accepted=False)

    def accept(self, step: Step, value: int, emitted: Sequence[Need], counts: Counts) -> Token:
        """Observers hear first. The acceptance is published even if they raise, and none of them hears twice."""
        token = Token(step.queue, value, self._frame.generation)
        with self._lock:
            self.tasks.move(step.index, "accepting")
            try:
                if step.accepted:
                    _notify_all(step.accepted, token)
            finally:
                self._publish(step, value, emitted, counts)
            return token

    def release(self, ending: AttemptState | None = None) -> None:
        """Give up a claim. After a failure, `ending` says how the remaining packets end."""
        with self._lock:
            self._claims -= 1
            if ending and ending in states.ATTEMPT[self.state]:
                self.state = ending
            if not self._claims and (self.state != "active" or len(self.counts) == len(self._steps)):
                self._resolve()

    def end(self, ending: AttemptState) -> None:
        """Grant no more claims. The attempt resolves now, or when the last one is given up."""
        with self._lock:
            if self.state != "resolved":
                self._claims += 1
                self.release(ending)

    def _publish(self, step: Step, value: int, emitted: Sequence[Need], counts: Counts) -> None:
        program, frame, queue = self._program, self._frame, step.queue
        frame.values[step.index] = value
        if queue != HOST_QUEUE:
            frame.highest[queue] = program.timelines.accepted[queue] = value
        if emitted:
            program.coverage[queue] = elision.raised(program.coverage[queue], emitted)
            if (lasting := program.timelines.coverage.get(queue)) is not None:
                for need in emitted:
                    if need.whole and need.value > lasting.get(need.wait.queue, 0):
                        lasting[need.wait.queue] = need.value
        if step.packet.signal and not self._stamp.recovery:
            program.signalled[queue] = frame, step
        if program.journal:
            program.journal.note_submission(self._stamp, step, emitted, counts, accepted=True)
        self.counts[step.index] = counts
        self._submitting.remove(step)
        self.tasks.move(step.index, "accepted")
        self.packets.move(step.index, "accepted")

    def _resolve(self) -> None:
        """If a discard observer raises, the remaining packets end without theirs, and the exception goes on."""
        self._claims += 1  # an observer that calls `end` must not resolve the attempt a second time
        unaccepted = [step for step in self._steps if step.index not in self.counts]
        try:
            for step in unaccepted:
                self.packets.move(step.index, "rejecting")
                self.tasks.move(step.index, "discarded")
            for step in unaccepted if self.state == "discarding" else ():
                for observer in step.discarded:
                    observer()
        finally:
            for step in unaccepted:
                self.packets.move(step.index, "rejected")
            self.state = "resolved"
            self._on_resolved()
            self.resolved.set()

    def _require_active(self) -> None:
        if self.state != "active":
            raise Refused(f"this attempt is {self.state}")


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
