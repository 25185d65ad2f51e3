"""z3 as a process of its own.

Loaded as a library, z3 ends its host when memory runs out, takes Ctrl-C for itself, shares its time limit with the
caller's own solvers, and lets earlier problems steer its search in later ones.
"""

import functools
import os
import signal
import subprocess
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, files

from ..documents import Unavailable

_OUT_OF_MEMORY = 101
_per_thread = threading.local()


class Process:
    """Ends when it is dropped, or when a conversation is broken off."""

    def __init__(self) -> None:
        pipe = subprocess.PIPE
        try:
            self._z3 = subprocess.Popen([program(), "-in"], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        except OSError as error:
            raise Unavailable(f"z3 cannot be started: {error.strerror}") from error
        self._owner = os.getpid()
        self._stop = weakref.finalize(self, _stop, self._z3, self._owner)

    @property
    def is_usable(self) -> bool:
        """The child of a fork must not talk to its parent's z3."""
        return self._owner == os.getpid() and self._z3.poll() is None

    def ask(self, script: str, answers: int, hear: Callable[[str], None]) -> None:
        """Sends `script`, and gives `hear` each line of the reply as it comes. The reply must fit in a pipe."""
        assert self._z3.stdin and self._z3.stdout
        try:
            try:
                self._z3.stdin.write(f"{script}\n".encode())
                self._z3.stdin.flush()
            except OSError:  # it has ended, and what it said last tells why
                answers = max(answers, 1)
            for _ in range(answers):
                line = self._z3.stdout.readline().decode().strip()
                if not line or line.startswith("(error"):
                    raise self._failure(line)
                hear(line)
        except BaseException:
            self._stop()
            raise

    def _failure(self, line: str) -> Exception:
        if line and "memory" not in line:
            return RuntimeError(f"z3 refused the problem: {line}")
        status = _OUT_OF_MEMORY if line else self._z3.wait()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        what = "ran out of memory" if status == _OUT_OF_MEMORY else f"ended ({cause}), as it may when memory runs out"
        return Unavailable(f"z3 {what}; raise the limit on this process, use a larger machine, or use --engine fast")


def process() -> Process:
    """This thread's. Starting one costs more than deciding a small plan, so it is kept."""
    kept: Process | None = getattr(_per_thread, "process", None)
    if kept is None or not kept.is_usable:
        kept = _per_thread.process = Process()
    return kept


@functools.cache
def program() -> str:
    """The one that `z3-solver` installed, whatever is on the PATH."""
    with suppress(PackageNotFoundError):
        for file in files("z3-solver") or ():
            if file.name in ("z3", "z3.exe"):
                return str(file.locate())
    raise Unavailable("This needs z3, which is not installed here: pip install 'syncproof[z3]'")


def _stop(z3: "subprocess.Popen[bytes]", owner: int) -> None:
    if owner == os.getpid():
        z3.kill()
        z3.communicate()
