"""What a program remembers of its frames. Only the receipt, which is opt-in, grows with their number."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from syncproof.runtime.packets.recording import Recording
from syncproof.runtime.packets.states import TaskState
from syncproof.runtime.packets.steps import Step
from syncproof.runtime.telemetry import FrameTiming, Interval, PacketTiming, TaskTiming
from syncproof.runtime.waits import Decision
from syncproof_model.documents import Counts, Coverage, Event, Receipt, Submission

Entry = TypeVar("Entry", Submission, Event)

TIMED_FRAMES = 1024
"""The timings of this many of the latest frames are kept."""


class Stamp(msgspec.Struct, frozen=True):
    """Which attempt at which frame."""

    frame: int
    attempt: int
    recovery: bool = False


class Journal:
    """The makings of a receipt."""

    def __init__(self, coverage: tuple[Coverage, ...]) -> None:
        self._coverage = coverage
        self._submissions: list[Submission] = []
        self._events: list[Event] = []
        self._forgotten = range(0)

    def receipt(self) -> Receipt:
        return Receipt(self._renumbered(self._submissions), self._coverage, self._renumbered(self._events))

    def forget(self, frames: range) -> None:
        """`frames` includes all that were forgotten before. Later ones move up to fill the gap."""
        self._forgotten = frames
        self._submissions = [entry for entry in self._submissions if entry.frame not in frames]
        self._events = [entry for entry in self._events if entry.frame not in frames]

    def note_submission(self, stamp: Stamp, step: Step, decision: Decision, accepted: bool) -> None:
        waits = tuple(need.wait for need in decision.emitted)
        self._submissions.append(Submission(step.index, accepted, decision.counts, waits, stamp.frame, stamp.recovery))

    def observer(self, stamp: Stamp) -> Callable[[Step, TaskState], None]:
        def note_move(step: Step, state: TaskState) -> None:
            assert state != "declared"
            self._events.extend([Event(task, state, stamp.frame, stamp.attempt) for task in step.tasks])

        return note_move

    def _renumbered(self, entries: list[Entry]) -> tuple[Entry, ...]:
        gap = self._forgotten
        return tuple(replace(e, frame=e.frame - len(gap)) if gap and e.frame >= gap.stop else e for e in entries)


class Stopwatch:
    """Turns the timestamps of finished frames into timings, and passes each frame's to `listener`."""

    def __init__(self, listener: Callable[[FrameTiming], object]) -> None:
        self.frames: deque[FrameTiming] = deque(maxlen=TIMED_FRAMES)
        self._listener = listener

    def read(self, frame: int, steps: Sequence[Step], accepted: Mapping[int, Counts], recording: Recording) -> None:
        threads: dict[int, int] = {}
        packets = []
        for index, counts in sorted(accepted.items()):
            step, (span, thread) = steps[index], recording.spans[index]
            times = recording.lists[index].read_timestamps() if index in recording.lists else ()
            tasks = tuple(
                TaskTiming(task, Interval(*times[n : n + 2]) if times else None) for n, task in enumerate(step.tasks)
            )
            whole = Interval(times[0], times[-1]) if times else None
            packets.append(
                PacketTiming(index, step.queue, span, threads.setdefault(thread, len(threads)), counts, tasks, whole)
            )
        self.frames.append(FrameTiming(frame, tuple(packets)))
        self._listener(self.frames[-1])
