"""How far a long check has got, on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from syncproof_model.calls import Recording

_SECONDS_ON_A_TERMINAL, _SECONDS_IN_A_LOG = 1, 15


@contextmanager
def showing_progress() -> Iterator[Callable[[Recording], None]]:
    """Gives a function that takes the recording to watch. A short check shows nothing."""
    watched: list[Recording] = []
    finished, on_terminal = threading.Event(), bool(sys.stderr and sys.stderr.isatty())

    def show() -> None:
        line = ""
        while not finished.wait(_SECONDS_ON_A_TERMINAL if on_terminal else _SECONDS_IN_A_LOG):
            fraction = watched[-1].fraction if watched else None
            line = "checking" + ("..." if fraction is None else f": {fraction:.0%} read")
            print(line, end="\r" if on_terminal else "\n", file=sys.stderr, flush=True)
        if line and on_terminal:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield watched.append
    finally:
        finished.set()
        thread.join()
