"""Puts batches into the trace in an order in which they could run, and keeps what the host knows.

A batch may wait for a timeline's signal that is submitted later. It is held back until then, with all behind it.
"""

from collections import deque
from collections.abc import Callable

from ..trace import ops
from ..trace.effects import Turns
from ..trace.scopes import EVERYTHING, Scope
from .program import Handles, Part, Program
from .resources import Number
from .signals import Batch, Event, Fence, Line, Semaphore, Signal, Swapchain, Wait
from .steps import Misuse, Run, Step, Unseen

OUTSIDE = "a wait for a signal from outside the recording"


class Queues(Part):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.lines: Handles[Line] = Handles("queue")
        self.of_device: dict[int, dict[object, Line]] = {}
        self.semaphores: Handles[Semaphore] = Handles("semaphore")
        self.fences: Handles[Fence] = Handles("fence")
        self.events: Handles[Event] = Handles("event")
        self.swapchains: Handles[Swapchain] = Handles("swapchain")
        self.host = ops.Queue("the host", -2, is_host=True)
        self.turns: Turns[tuple[int, str]] = Turns()
        self.unseen = Unseen()
        """Of all that has been submitted."""
        self.catch_up: Callable[[Callable[[], bool]], bool] = lambda done: done()
        """Lowers the calls that other threads are in the middle of, until a condition holds."""
        self._host_point: ops.Open | None = None
        self._host_has_moved = False
        self._holding: dict[Line, None] = {}
        self._doomed: list[Number] = []

    # The host

    def on_host(self, *added: ops.Op) -> None:
        self.program.out += (ops.Submit(self.host, Run(None, (), self.unseen, self.unseen)), *added)
        self._host_has_moved = True

    def learn(self, *opens: ops.Open) -> None:
        """The host has seen that one of these has happened."""
        self.on_host(ops.Close(None, opens, EVERYTHING))
        if not self._holding:
            self.program.out.append(ops.Retire())

    def host_point(self) -> ops.Open | None:
        if self._host_has_moved:
            self._host_point = ops.Open(None, EVERYTHING)
            self.on_host(self._host_point)
            self._host_has_moved = False
        return self._host_point

    def destroy(self, resource: Number) -> None:
        """A batch that is held back may still use it."""
        if self._holding:
            self._doomed.append(resource)
        else:
            self.program.out.append(ops.Destroy(resource))

    # Batches

    def submit(self, line: Line, batch: Batch) -> None:
        line.held.append(batch)
        self._holding[line] = None
        self.release()

    def release(self) -> None:
        while ready := [line for line in self._holding if all(wait.is_met for wait in line.held[0].waits)]:
            for line in ready:
                batch = line.held.popleft()
                line.started += 1
                batch.run(line, batch)
                if not line.held:
                    del self._holding[line]
        if self._doomed and not self._holding:
            self.program.out += map(ops.Destroy, self._doomed)
            self._doomed = []

    def finish(self, *, is_whole: bool) -> None:
        """Batches that are still held back run without the waits that nothing meets."""
        while self._holding:
            batches = [line.held[0] for line in self._holding]
            unmet = [(batch, wait) for batch in batches for wait in batch.waits if not wait.is_met]
            batch, wait = next((each for each in unmet if each[1].signals is None), unmet[0])
            if is_whole:
                self._never_signalled(wait.semaphore, batch.step)
                wait.signals = []
                self.release()
            else:
                self.program.notes.unchecked["a batch that still waits for a signal when the recording ends"] += len(
                    batches
                )
                self._holding.clear()

    def begin(self, queue: ops.Queue, batch: Batch, run: Run) -> None:
        """The waits of a batch."""
        out = self.program.out
        out.append(ops.Submit(queue, run))
        for wait in batch.waits:
            if opens := tuple(signal.open for signal in wait.signals or () if signal.open):
                out.append(ops.Close(batch.step, opens, wait.scope, about=wait))
        for wait in batch.waits:
            if not wait.semaphore.is_timeline and wait.signals:
                wait.semaphore.mark = ops.Mark(batch.step)
                out.append(wait.semaphore.mark)

    # Semaphores

    def wait(self, step: Step, handle: int, value: int, scope: Scope) -> Wait:
        semaphore = self.semaphores[handle]
        wait = Wait(semaphore, value, scope)
        if semaphore.is_timeline:
            wait.signals = semaphore.meeting(value)
        elif semaphore.pending or (not semaphore.is_shared and self.catch_up(lambda: semaphore.pending is not None)):
            assert semaphore.pending
            wait.signals, semaphore.pending = [semaphore.pending], None
        if wait.signals is None and semaphore.is_timeline and not semaphore.is_shared:
            semaphore.waiting.append(wait)
        elif wait.signals is None:
            self._never_signalled(semaphore, step)
            wait.signals = []
        return wait

    def _never_signalled(self, semaphore: Semaphore, step: Step) -> None:
        if semaphore.is_shared or self.program.source.trimmed:
            self.program.notes.unchecked[OUTSIDE] += 1
        else:
            fix = "Signal it" + (
                ", with at least that value." if semaphore.is_timeline else " in an earlier submission."
            )
            self.program.notes.flaw(
                "semaphore.never-signalled", "waits for a signal that never comes", fix, step, about=semaphore.about
            )

    def promise(self, step: Step, handle: int, value: int) -> tuple[Semaphore, Signal]:
        """A signal is submitted."""
        semaphore = self.semaphores[handle]
        signal = Signal(step, value)
        if not semaphore.is_timeline:
            if semaphore.pending and not semaphore.is_shared and not self.catch_up(lambda: semaphore.pending is None):
                text, fix = (
                    "signals a binary semaphore that is signalled already",
                    "Wait for the first signal before this one.",
                )
                self.program.notes.flaw(
                    "semaphore.reused", text, fix, semaphore.pending.step, step, about=semaphore.about
                )
            semaphore.pending = signal
        return semaphore, signal

    def require_turn(self, semaphore: Semaphore, step: Step) -> ops.Mark:
        """The point from which a signal may happen."""
        after = (semaphore.mark,) if semaphore.mark and not semaphore.is_shared else ()
        if semaphore.is_timeline:
            misuse = Misuse(semaphore.about, "can signal the timeline before", "Wait for the lower value first.")
            semaphore.mark = ops.Mark(step)
            self.program.out.append(semaphore.mark)
            return ops.Mark(step, after, "semaphore.not-rising", misuse)
        fix = (
            "Use a semaphore for each swapchain image or frame in flight, and reuse "
            "it only once its wait is known to have run."
        )
        return ops.Mark(
            step,
            after,
            "semaphore.reused",
            Misuse(semaphore.about, "can signal the semaphore again before the wait in", fix),
        )

    def signal(
        self, queue: ops.Queue, semaphore: Semaphore, signal: Signal, scope: Scope, line: Line | None = None
    ) -> None:
        """A signal joins the trace, on the queue that the trace is on."""
        signal.open, signal.line, signal.position = ops.Open(signal.step, scope), line, line.started if line else 0
        self.program.out.append(signal.open)
        if not semaphore.is_timeline:
            return
        if signal.value <= semaphore.highest:
            text, fix = "signals a value that the timeline has already been given", "Give each signal a greater value."
            self.program.notes.flaw("semaphore.not-rising", text, fix, signal.step, about=semaphore.about)
        semaphore.highest = max(semaphore.highest, signal.value)
        own = semaphore.signals.setdefault(queue, deque())
        if not own or own[-1].value < signal.value:
            own.append(signal)
        waiting, semaphore.waiting = semaphore.waiting, []
        for wait in waiting:
            if wait.value <= signal.value:
                wait.signals = [signal]
            else:
                semaphore.waiting.append(wait)
        while own and own[0].is_known:
            semaphore.known = max(semaphore.known, own.popleft().value)
