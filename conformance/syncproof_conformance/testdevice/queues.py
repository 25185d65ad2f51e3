"""The pretended queues: one line of waiting submissions each, fed to one real queue. No Vulkan is called here."""

import itertools
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from syncproof.vulkan.api import Handle
from syncproof_conformance.testdevice.orders import Order


@dataclass(frozen=True)
class Operation:
    """A wait on a semaphore or a signal of it."""

    semaphore: Handle
    value: int
    stages: int


@dataclass(frozen=True)
class Batch:
    """One VkSubmitInfo2, and the fence of its call if it is the call's last."""

    waits: list[Operation]
    commands: list[Handle]
    signals: list[Operation]
    fence: Handle


@dataclass
class _Semaphore:
    """A binary semaphore is a timeline that counts its signals: its n-th wait needs its n-th signal."""

    binary: bool
    reached: int
    waits: int = 0


@dataclass(frozen=True)
class _Held:
    serial: int
    batch: Batch
    needs: list[tuple[_Semaphore, int]]


class Queues:
    """Holds batches back and passes them to `forward`. Any thread may call; `lock` also guards the real queue."""

    def __init__(self, order: Order, forward: Callable[[Batch], None]) -> None:
        self.lock = threading.Condition()
        self.history: deque[str] = deque(maxlen=100_000)
        self._order, self._forward = order, forward
        self._lines: dict[str, deque[_Held]] = defaultdict(deque)
        self._semaphores: dict[Handle, _Semaphore] = {}
        self._serials = itertools.count()
        self._polled: set[Handle] = set()

    def set_order(self, order: Order) -> None:
        with self.lock:
            self._order = order
            self.history.clear()

    def add_semaphore(self, semaphore: Handle, initial_value: int | None) -> None:
        """A binary semaphore has no initial value."""
        with self.lock:
            self._semaphores[semaphore] = _Semaphore(initial_value is None, initial_value or 0)

    def remove_semaphore(self, semaphore: Handle) -> None:
        with self.lock:
            self._semaphores.pop(semaphore, None)

    def submit(self, queue: str, batches: Iterable[Batch]) -> None:
        with self.lock:
            for batch in batches:
                needs = [self.need(wait.semaphore, wait.value) for wait in batch.waits]
                self._lines[queue].append(_Held(next(self._serials), batch, needs))
            self._polled.clear()
            self.lock.notify_all()

    def need(self, semaphore: Handle, value: int) -> tuple[_Semaphore, int]:
        """Register a wait; `met` says when it is."""
        state = self._semaphores[semaphore]
        state.waits += 1
        return state, state.waits if state.binary else value

    @staticmethod
    def met(need: tuple[_Semaphore, int]) -> bool:
        state, value = need
        return state.reached >= value

    def signal(self, semaphore: Handle, value: int) -> bool:
        """Note a signal. False if it does not rise: that is for the layer to report, and the driver must not get it."""
        with self.lock:
            state = self._semaphores[semaphore]
            value = state.reached + 1 if state.binary else value
            rises = value > state.reached
            state.reached = max(state.reached, value)
            self.lock.notify_all()
            return rises

    def holds_fence(self, fence: Handle) -> bool:
        return any(held.batch.fence == fence for line in self._lines.values() for held in line)

    def is_empty(self, queue: str | None = None) -> bool:
        return not any(line for name, line in self._lines.items() if queue in (name, None))

    def run_until(self, done: Callable[[], bool], seconds: float) -> bool:
        """Run no more than it takes to make `done` true. When stuck, give other threads `seconds` to help."""

        def advance() -> bool:
            while not done():
                if not self._step():
                    return False
            return True

        with self.lock:
            return self.lock.wait_for(advance, min(seconds, threading.TIMEOUT_MAX))

    def poll(self, subject: Handle) -> None:
        """A program that keeps asking must see progress; one look between submissions must not spoil the order."""
        with self.lock:
            if subject in self._polled:
                self._step()
            self._polled.add(subject)

    def _step(self) -> bool:
        ready = [queue for queue, line in self._lines.items() if line and all(map(self.met, line[0].needs))]
        if not ready:
            return False
        queue = self._order(sorted(ready, key=lambda queue: self._lines[queue][0].serial))
        batch = self._lines[queue].popleft().batch
        rising = [signal for signal in batch.signals if self.signal(signal.semaphore, signal.value)]
        self.history.append(queue)
        self._forward(Batch(batch.waits, batch.commands, rising, batch.fence))
        return True
