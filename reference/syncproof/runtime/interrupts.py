"""Keeping Ctrl-C out of the bookkeeping.

Python raises `KeyboardInterrupt` between any two instructions. Between the driver accepting a submission and our noting
it, that would lose the acceptance. So the scheduler holds the signal back, and lets it through while tasks record and
between submissions. A second Ctrl-C always goes through at once.
"""

import importlib
from collections.abc import Callable
from signal import SIGINT
from threading import get_ident, main_thread
from types import FrameType

# `signal` wraps these same functions to convert handlers to enums, which takes as long as recording fifty tasks.
_signal = importlib.import_module("_signal")


class Interrupts:
    """Holds Ctrl-C back inside `with`, which may nest. Only the main thread is ever interrupted, or affected here."""

    def __init__(self) -> None:
        self.held = False
        self.open_to: set[int] = set()
        """The threads that are in a stretch which may be interrupted anywhere. Each removes itself."""
        self._main = main_thread().ident
        self._depth = 0
        self._handler: Callable[[int, FrameType | None], object] | None = None

    def __enter__(self) -> None:
        if get_ident() != self._main:
            return
        if not self._depth and callable(handler := _signal.getsignal(SIGINT)):
            self._handler = handler
            _signal.signal(SIGINT, self._on_signal)
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        if get_ident() != self._main:
            return
        self._depth -= 1
        if not self._depth and self._handler:
            _signal.signal(SIGINT, self._handler)
            try:
                self.deliver()
            finally:
                self._handler = None

    def deliver(self) -> None:
        """Let through a signal that was held back."""
        if self.held and self._handler and get_ident() == self._main:
            self.held = False
            self._handler(SIGINT, None)

    def allow(self, thread: int) -> None:
        self.open_to.add(thread)
        if self.held:
            self.deliver()

    def _on_signal(self, _number: int, _frame: FrameType | None) -> None:
        urgent, self.held = self.held or self._main in self.open_to, True
        if urgent:
            self.open_to.discard(get_ident())
            self.deliver()
