"""Starts and ends the implementation under test."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from syncproof_fuzz.implementation import Implementation, Reference

from .client import DEFAULT_TIMEOUT, Adapter

_CANCELLATIONS = ("SIGTERM", "SIGHUP", "SIGBREAK")
"""No system has all three."""


@contextmanager
def open_implementation(command: str | None, timeout: float = DEFAULT_TIMEOUT) -> Iterator[Implementation]:
    """The adapter of `command`, or without one the reference. Its process ends even if a CI job is cancelled."""
    if command is None:
        yield Reference()
        return
    with ExitStack() as stack:
        for number in (each for each in signal.Signals if each.name in _CANCELLATIONS):
            previous = signal.signal(number, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, number, previous)
        yield stack.enter_context(Adapter(command, timeout))
