"""A back end with no device, whose rejections and faults are scripted.

Work stays unfinished until the host waits for it. A runtime that misuses the back end (reuses a command list that is
still running, lets a timeline fall, submits twice at once to one queue) gets `Misuse`.
"""

import itertools
import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from syncproof.runtime.backend import Semaphore, Timeline
from syncproof.runtime.errors import DeviceLost
from syncproof_model.documents import Barrier, ResolvedGraph, Topology

Prepared = tuple[str, Sequence[Semaphore], Sequence[Semaphore]]
Fault = Callable[[str], None]
"""Called with the name of each operation before it has any effect: `begin`, `end`, `submit`, `wait` and so on."""


def failing(script: Mapping[tuple[str, int], BaseException]) -> Fault:
    """Raises `script[operation, n]` at the n-th call of an operation, counted from 0."""
    calls: Counter[str] = Counter()
    lock = threading.Lock()

    def fault(operation: str) -> None:
        with lock:
            ordinal = calls[operation]
            calls[operation] += 1
        if error := script.get((operation, ordinal)):
            raise error

    return fault


class Misuse(AssertionError):
    """The runtime broke the rules of the back-end interface."""


@dataclass(eq=False)
class SimulatedSemaphore:
    value: int = 0
    promised: int = 0


@dataclass
class SimulatedBarriers:
    barriers: Sequence[Barrier]
    bound: dict[int, Any] = field(default_factory=dict)

    def bind(self, entry: int, resource: Any) -> None:
        self.bound[entry] = resource


@dataclass(eq=False)
class SimulatedList:
    """`handle` is a list. When the batch runs, every function that a task appended to it is called."""

    backend: "SimulatedBackend"
    queue: str
    handle: list[Any] = field(default_factory=list)
    state: str = "recording"
    times: list[int] = field(default_factory=list)

    def barriers(self, call: SimulatedBarriers) -> None:
        self.handle.append([(barrier, call.bound.get(entry)) for entry, barrier in enumerate(call.barriers)])

    def execute(self, nested: "SimulatedList") -> None:
        nested.move({"ended"}, "ended")
        self.handle += [lambda: nested.move({"ended"}, "ended"), *nested.handle]

    def upload(self, buffer: bytearray, offset: int, data: bytes) -> None:
        staged = bytes(data)
        self.handle.append(lambda: buffer.__setitem__(slice(offset, offset + len(staged)), staged))

    def timestamp(self) -> None:
        self.handle.append(lambda: self.times.append(self.backend.tick()))

    def end(self) -> None:
        self.backend.operate("end")
        self.move({"recording"}, "ended")

    def read_timestamps(self) -> Sequence[int]:
        return self.times

    def release(self) -> None:
        self.move({"recording", "ended", "finished"}, "released")
        self.backend.lists.remove(self)

    def move(self, allowed: set[str], target: str) -> None:
        if self.state not in allowed and not self.backend.lost:
            raise Misuse(f"a command list that is {self.state} cannot become {target}")
        self.state = target


@dataclass(frozen=True)
class Batch:
    commands: SimulatedList
    waits: Sequence[Semaphore]
    signals: Sequence[Semaphore]


class SimulatedBackend:
    greatest_difference = 2**31 - 1  # the least that Vulkan allows

    def __init__(self, topology: Topology, fault: Fault = lambda _: None) -> None:
        self.topology, self.fault = topology, fault
        self.timelines = {queue.id: Timeline(SimulatedSemaphore(), SimulatedSemaphore()) for queue in topology.queues}
        self.pending: dict[str, deque[Batch]] = {queue: deque() for queue in self.timelines}
        self.lists: set[SimulatedList] = set()
        """Those that were begun and not released."""
        self.closed = self.lost = False
        self._clock = itertools.count(step=1000)
        self._submitting = {queue: threading.Lock() for queue in self.timelines}
        self._lock = threading.RLock()

    def tick(self) -> int:
        return next(self._clock)

    def lower(self, graph: ResolvedGraph, barriers: Sequence[Barrier]) -> SimulatedBarriers:
        return SimulatedBarriers(barriers)

    def begin(self, queue: str, timestamps: int) -> SimulatedList:
        self.operate("begin")
        self.lists.add(commands := SimulatedList(self, queue))
        return commands

    def begin_nested(self, queue: str) -> SimulatedList:
        return self.begin(queue, 0)

    def prepare(self, queue: str, waits: Sequence[Semaphore], signals: Sequence[Semaphore]) -> Prepared:
        return queue, waits, signals

    def submit(self, batch: Prepared, commands: SimulatedList, values: Sequence[int]) -> None:
        queue, waits, signals = batch
        signals, waits = _with_values(signals, values[:1]), _with_values(waits, values[1:])
        if commands.queue != queue or not self._submitting[queue].acquire(blocking=False):
            raise Misuse(f"{queue} is in use by another thread, or the command list is another queue's")
        try:
            self.operate("submit")
            commands.move({"ended"}, "submitted")
            for signal in signals:
                if 0 < signal.value <= signal.handle.promised:
                    raise Misuse(f"a signal of {queue} does not rise")
                signal.handle.promised = signal.value
            with self._lock:
                self.pending[queue].append(Batch(commands, tuple(waits), tuple(signals)))
        finally:
            self._submitting[queue].release()

    def wait(self, values: Mapping[str, int], seconds: float) -> bool:
        """Runs no more than it must. A wait that cannot be met times out at once."""
        self.operate("wait")
        with self._lock:
            return all(self._reach(self.timelines[queue].done, value) for queue, value in values.items())

    def completed(self, queue: str) -> int:
        self.operate("completed")
        return int(self.timelines[queue].done.value)

    def drain(self) -> None:
        self.operate("drain")

    def operate(self, operation: str) -> None:
        try:
            self.fault(operation)
        except DeviceLost:
            self.lost = True
            raise

    def close(self) -> None:
        self.closed = True

    def _reach(self, semaphore: SimulatedSemaphore, value: int) -> bool:
        owners = {handle: queue for queue, pair in self.timelines.items() for handle in (pair.done, pair.early)}
        goals = [Semaphore(semaphore, value)]
        while goals:
            goal = goals[-1]
            if goal.handle.value >= goal.value:
                goals.pop()
                continue
            line = self.pending.get(owners.get(goal.handle, ""))
            if not line or goal.handle.promised < goal.value:
                return False
            if unmet := [wait for wait in line[0].waits if wait.handle.value < wait.value]:
                goals.append(unmet[0])
            else:
                _run(line.popleft())
        return True


def _with_values(semaphores: Sequence[Semaphore], values: Sequence[int]) -> list[Semaphore]:
    changed = [replace(semaphores[position], value=value) for position, value in enumerate(values)]
    return [*changed, *semaphores[len(values) :]]


def _run(batch: Batch) -> None:
    for command in filter(callable, batch.commands.handle):
        command()
    batch.commands.move({"submitted"}, "finished")
    for signal in batch.signals:
        signal.handle.value = signal.value
