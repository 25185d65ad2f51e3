"""Semaphores, fences, events and swapchains: the state that links one queue operation to another."""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from msgspec import Struct, field

from ..trace import ops
from ..trace.scopes import Scope
from .resources import Image
from .steps import Description, Given, Labels, Nonsense, Step


class Line(Struct, eq=False):
    """A queue of a device."""

    queue: ops.Queue
    held: deque[Batch] = field(default_factory=deque)
    """Batches that wait for a signal which has not been submitted yet, and those behind them."""
    started: int = 0
    finished: int = 0
    """How many batches have joined the trace, and how many of those the host knows to be complete."""
    host: ops.Open | None = None
    """The latest point of the host that it follows."""
    labels: Labels = ()
    displays: dict[ops.Queue, None] = field(default_factory=dict)
    """Those that it has presented to since it was last idle."""


class Signal(Struct, eq=False):
    """A signal operation. It has an `open` once it has joined the trace."""

    step: Step
    value: int = 0
    open: ops.Open | None = None
    line: Line | None = None
    position: int = 0
    """Among the batches of its line."""
    given: Given | None = None

    @property
    def is_known(self) -> bool:
        return self.line is not None and self.position <= self.line.finished


class Wait(Struct, eq=False):
    semaphore: Semaphore
    value: int
    scope: Scope
    signals: list[Signal] | None = None
    """Any of these may meet it; with none, it is met already. None while there is no signal for it."""
    given: Given | None = None

    @property
    def is_met(self) -> bool:
        return self.signals is not None and all(signal.open for signal in self.signals)


class Semaphore(Struct, eq=False):
    about: Description
    is_timeline: bool
    is_shared: bool
    """Something outside the recording may signal it, or wait for it."""
    known: int = 0
    """A timeline's value, as far as the host knows."""
    highest: int = 0
    signals: dict[ops.Queue, deque[Signal]] = field(default_factory=dict)
    """Of a timeline: those above `known`."""
    waiting: list[Wait] = field(default_factory=list)
    pending: Signal | None = None
    """Of a binary semaphore: the one that nothing waits for yet."""
    mark: ops.Mark | None = None
    """What its next signal must follow: the last wait for a binary semaphore, or a timeline's last signal."""

    def meeting(self, value: int) -> list[Signal] | None:
        """The first signal of each queue that reaches `value`."""
        if value <= self.known:
            return []
        reaching = (signals for signals in self.signals.values() if signals and signals[-1].value >= value)
        return [signals[bisect_left(signals, value, key=attrgetter("value"))] for signals in reaching] or None


class Fence(Struct, eq=False):
    signal: Signal | None = None
    is_signalled: bool = False
    """The host knows that it is."""
    is_shared: bool = False


class Event(Struct, eq=False):
    about: Description
    is_set: bool = False
    open: ops.Open | None = None
    """None if the host set it."""
    queue: ops.Queue | None = None
    setting: Any = None
    """What a wait must agree with."""
    marks: dict[object, ops.Mark] = field(default_factory=dict)
    """What its next set or reset must follow."""
    was_reset: Step | None = None
    awaited: ops.Open | None = None
    """The latest set that has been waited for."""


class Batch(Struct, eq=False):
    step: Step
    waits: list[Wait]
    host: ops.Open | None
    """What the host had done when it submitted the batch."""
    run: Callable[[Line, Batch], None]
    """Adds its waits, work and signals to the trace."""


class Swapchain(Struct, eq=False):
    make: Callable[[], Image]
    slot: int
    is_shared: bool
    images: dict[int, Image] = field(default_factory=dict)
    displays: dict[int, ops.Queue] = field(default_factory=dict)
    """Where each image was presented last."""

    def image(self, index: int) -> Image:
        if index not in range(256):
            raise Nonsense("call.range", f"names the swapchain image {index!r:.20}", "Name one that it has.")
        if index not in self.images:
            self.images[index] = self.make()
        return self.images[index]
