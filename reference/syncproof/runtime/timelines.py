"""What each queue has accepted and finished, and what must stay alive until it has. This outlives every graph."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from syncproof.runtime.backend import Backend, Semaphore
from syncproof.runtime.errors import DeviceLost, Refused, Rejected, Stale, Suspended, TimedOut
from syncproof_model.documents import HOST_QUEUE, InvalidInput
from syncproof_model.documents.base import MOST_FRAMES_IN_FLIGHT

Action = Callable[[], object]

_generations = itertools.count(1)


class Token(msgspec.Struct, frozen=True, gc=False):
    """An accepted submission. It is complete when its queue's timeline reaches `value`; the host's are at once."""

    queue: str
    value: int
    generation: int


class _InFlight(msgspec.Struct, eq=False):
    values: Mapping[str, int]
    actions: Iterable[Action]
    retained: object


class Timelines:
    """The queues of one generation of the device."""

    def __init__(self, backend: Backend, timeout: float) -> None:
        self.backend, self.timeout, self.generation = backend, timeout, next(_generations)
        self.semaphores = backend.timelines
        self.accepted = dict.fromkeys(self.semaphores, 0)
        self.coverage: dict[str, dict[str, int]] = {queue: {} for queue in (*self.semaphores, HOST_QUEUE)}
        """For each queue, the highest value of each other for which it has accepted a wait on all commands."""
        self.seconds_waited = 0.0
        self.suspension: str | None = None
        self.lost = False
        self._uncertain = False
        """A submission may be running that no timeline value stands for, so nothing can be freed."""
        self._completed = dict.fromkeys(self.semaphores, 0)
        self._in_flight: list[_InFlight] = []
        self._due: deque[Action] = deque()
        self._deferred: list[Action] | None = None
        self._lock = threading.RLock()  # a finalizer may call `defer` in the middle of anything

    def require_running(self) -> None:
        if self.suspension:
            raise Suspended(f"the scheduler is suspended, because {self.suspension}")

    def lose_device(self) -> None:
        self.lost, self.suspension = True, "the device was lost; call `recreate` with a new one"

    def frontier(self) -> tuple[Token, ...]:
        return tuple(Token(queue, value, self.generation) for queue, value in self.accepted.items() if value)

    def values_of(self, tokens: Iterable[Token]) -> dict[str, int]:
        """The highest value on each queue. Waiting only for what was accepted is why no wait can deadlock."""
        values: dict[str, int] = {}
        for token in tokens:
            if token.generation != self.generation or self.lost:
                raise Stale(f"{token} is from a device that was lost or recreated, or from another scheduler")
            if token.queue != HOST_QUEUE:
                if token.value > self.accepted.get(token.queue, -1):
                    raise Refused(f"no submission was accepted as {token}")
                values[token.queue] = max(token.value, values.get(token.queue, 0))
        return values

    def value_for(self, queue: str, wanted: int | None) -> int:
        """The queue's next value, or one that skips ahead.

        A semaphore may still be at 0, so skips use up only half of the difference that the device allows, all together.
        The other half is left to the submissions after them.
        """
        following, furthest = self.accepted[queue] + 1, self.backend.greatest_difference // 2
        if wanted is not None and not following <= wanted <= max(following, furthest):
            raise InvalidInput(f"{queue} is at {following - 1}, and must rise; it can skip ahead as far as {furthest}")
        return wanted or following

    def waits_for(self, values: Mapping[str, int]) -> list[Semaphore]:
        """What the host has seen finish needs no wait: it precedes every later submission."""
        unfinished = [(queue, value) for queue, value in values.items() if value > self._completed[queue]]
        return [Semaphore(self.semaphores[queue].done, value) for queue, value in unfinished]

    def submit(self, batch: object, commands: object, values: Sequence[int]) -> bool:
        """Whether the driver accepted the batch. The caller notes the new value in `accepted`."""
        try:
            self.backend.submit(batch, commands, values)
        except Rejected:
            return False
        except DeviceLost:
            self.lose_device()
            raise
        except BaseException as error:
            self._uncertain = True
            self.suspension = f"a submission ended in {error!r} and may or may not be running; call `recreate`"
            raise
        return True

    def submit_alone(
        self,
        queue: str,
        record: Callable[[Any], object] | None,
        value: int,
        waits: list[Semaphore],
        signals: list[Semaphore],
    ) -> Token:
        """Record and submit one batch that belongs to no frame."""
        with self._noting_loss():
            commands = self.backend.begin(queue, 0)
            self.open_frame()
            try:
                if record:
                    record(commands.handle)
                commands.end()
                batch = self.backend.prepare(queue, waits, [Semaphore(self.semaphores[queue].done), *signals])
                if not self.submit(batch, commands, [value]):
                    raise Rejected(f"the driver rejected a submission to {queue}")
                self.accepted[queue] = value
            finally:
                self.hold({queue: self.accepted[queue]}, [commands.release])
                self.close_frame()
        return Token(queue, value, self.generation)

    def join(self, queue: str, values: Mapping[str, int]) -> tuple[str, int]:
        """Submit an empty batch that follows `values`. Returns its queue and value."""
        return queue, self.submit_alone(queue, None, self.accepted[queue] + 1, self.waits_for(values), []).value

    def wait(self, values: Mapping[str, int], timeout: float | None = None) -> None:
        if self._reached(values):
            return
        seconds = self.timeout if timeout is None else min(max(timeout, 0), threading.TIMEOUT_MAX)
        start = time.perf_counter()
        with self._noting_loss():
            in_time = self.backend.wait(values, seconds)
        self.seconds_waited += time.perf_counter() - start
        if not in_time:
            wanted = ", ".join(f"{queue} = {value}" for queue, value in values.items())
            raise TimedOut(f"the device did not reach {wanted} within {seconds:g} s")
        self._note_completed(values)

    def catch_up(self, values: Mapping[str, int], timeout: float | None = None) -> None:
        """Wait, and then notice what else has finished, such as all that the awaited work itself waited for.

        The Khronos layer does not draw that conclusion by itself, and would report false hazards on the other queues.
        """
        self.wait(values, timeout)
        self.poll()

    def poll(self) -> None:
        """Notice what has finished, without waiting."""
        behind = [queue for queue, value in self.accepted.items() if value > self._completed[queue]]
        with self._noting_loss():
            self._note_completed({queue: self.backend.completed(queue) for queue in behind})

    def is_complete(self, values: Mapping[str, int]) -> bool:
        self.poll()
        return self._reached(values)

    def backlog(self) -> dict[str, float]:
        """How far each queue is behind what it has accepted, in timeline values."""
        self.poll()
        return {queue: max(0, value - self._completed[queue]) for queue, value in self.accepted.items()}

    def hold(self, values: Mapping[str, int], actions: Iterable[Action], retained: object = None) -> None:
        """Keep `retained` alive until the queues have reached `values`, and then run `actions`."""
        with self._lock:
            self._in_flight.append(_InFlight(values, actions, retained))

    def defer(self, action: Action) -> None:
        """A frame that is open may yet submit work which uses what `action` frees, so that counts as accepted."""
        with self._lock:
            if self._deferred is None:
                self._in_flight.append(_InFlight(dict(self.accepted), [action], None))
            else:
                self._deferred.append(action)

    def open_frame(self) -> None:
        self._deferred = []

    def close_frame(self) -> None:
        with self._lock:
            if self._deferred:
                self._in_flight.append(_InFlight(dict(self.accepted), self._deferred, None))
            self._deferred = None

    def reclaim(self) -> None:
        """Run the actions of all work known to be finished. If one raises, the rest run next time."""
        if self._uncertain:
            return
        if len(self._in_flight) > MOST_FRAMES_IN_FLIGHT and not self.lost:  # nobody is waiting for some of it
            self.poll()
        with self._lock:
            for work in [work for work in self._in_flight if self.lost or self._reached(work.values)]:
                self._in_flight.remove(work)
                self._due.extend(work.actions)
        while True:
            try:
                action = self._due.popleft()
            except IndexError:
                return
            action()

    def close(self) -> None:
        """Wait for the device, run all that was held, and close the back end. After `TimedOut`, nothing is freed."""
        if not self.lost:
            with suppress(DeviceLost), self._noting_loss():
                self.wait(self.accepted)
                self.backend.drain()
        self._uncertain = False
        while self._in_flight or self._due:
            self.reclaim()
        self.backend.close()

    @contextmanager
    def _noting_loss(self) -> Iterator[None]:
        try:
            yield
        except DeviceLost:
            self.lose_device()
            raise

    def _reached(self, values: Mapping[str, int]) -> bool:
        return all(self._completed[queue] >= value for queue, value in values.items())

    def _note_completed(self, values: Mapping[str, int]) -> None:
        with self._lock:
            for queue, value in values.items():
                self._completed[queue] = max(value, self._completed[queue])
