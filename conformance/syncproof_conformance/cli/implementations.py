"""The options by which `conform` and `fuzz` choose the implementation to test."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from syncproof_fuzz.implementation import Implementation, Reference

from ..adapter import DEFAULT_TIMEOUT, Adapter

ImplOption = Annotated[
    str | None,
    typer.Option("--impl", metavar="'COMMAND'", help="Test the implementation that this starts, not the reference."),
]
TimeoutOption = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", min=0.001, help="How long --impl may take over one line.")
]


@contextmanager
def open_implementation(command: str | None, timeout: float = DEFAULT_TIMEOUT) -> Iterator[Implementation]:
    """The adapter of `command`, or without one the reference. Its process ends even if a CI job is cancelled."""
    if command is None:
        yield Reference()
        return
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            previous = signal.signal(number, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, number, previous)
        yield stack.enter_context(Adapter(command, timeout))
