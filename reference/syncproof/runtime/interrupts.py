"""Keeping Ctrl-C out of the bookkeeping.

Python raises `KeyboardInterrupt` between any two instructions. Between the driver accepting a submission and our noting
it, that would lose the acceptance. So the scheduler holds the signal back, and lets it through while tasks record and
between submissions. A second Ctrl-C always goes through at once.
"""

import signal
import threading
from collections.abc import Callable
from types import FrameType


class Interrupts:
    """Holds Ctrl-C back inside `with`, which may nest. Only the main thread is ever interrupted, or affected here."""

    def __init__(self) -> None:
        self._main = threading.main_thread().ident
        self._depth = 0
        self._handler: Callable[[int, FrameType | None], object] | None = None
        self._held = self._open = False

    def __enter__(self) -> None:
        if threading.get_ident() != self._main:
            return
        if not self._depth and callable(handler := signal.getsignal(signal.SIGINT)):
            self._handler = handler
            signal.signal(signal.SIGINT, self._on_signal)
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        if threading.get_ident() != self._main:
            return
        self._depth -= 1
        if not self._depth and self._handler:
            signal.signal(signal.SIGINT, self._handler)
            try:
                self.deliver()
            finally:
                self._handler = None

    def deliver(self) -> None:
        """Let through a signal that was held back."""
        if self._held and self._handler and threading.get_ident() == self._main:
            self._held = False
            self._handler(signal.SIGINT, None)

    def allow(self, allowed: bool) -> None:
        """Start or end a stretch that may be interrupted anywhere."""
        if threading.get_ident() == self._main:
            self._open = allowed
            if allowed:
                self.deliver()

    def _on_signal(self, _number: int, _frame: FrameType | None) -> None:
        urgent, self._held = self._held or self._open, True
        if urgent:
            self._open = False
            self.deliver()
