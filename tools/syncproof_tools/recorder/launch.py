"""Runs a program under the recorder."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from syncproof_model.documents import InvalidInput

from .environment import installed_library, with_lavapipe, with_recorder
from .packing import pack

STILL_RUNNING = (
    "a process outlived the recorded command, so its later calls were not seen; make the command wait for it"
)
KILLED = "the program was ended by a signal, so the calls that it would have made were not seen"


@dataclass(frozen=True)
class Run:
    status: int
    """The program's exit status; negative for the signal that ended it."""
    calls: int
    """With none, no file is written."""


def record(
    command: Sequence[str],
    output: str | Path,
    *,
    lavapipe: bool = False,
    keep_stdout_clear: bool = False,
    library: Path | None = None,
) -> Run:
    """Run `command`, and write to `output` the Vulkan calls that it and its children make."""
    library = library or installed_library()
    with tempfile.TemporaryDirectory(prefix="syncproof-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).absolute()
        (folder := scratch / "spools").mkdir()
        environment = with_recorder(os.environ, library, scratch, folder)
        if lavapipe:
            environment = with_lavapipe(environment, scratch)
        try:  # the program inherits all that it would from the shell, such as a descriptor for `3<file`
            program = subprocess.Popen(
                command, env=environment, stdout=2 if keep_stdout_clear else None, close_fds=False
            )
        except OSError as error:
            raise InvalidInput(f"cannot be run: {error.strerror}", source=command[0]) from None
        with _signals_passed_to(program):
            status = program.wait()
            spools = sorted(folder.iterdir())
            gaps = [KILLED] * (status < 0) + [STILL_RUNNING for spool in spools if _is_being_written(spool)]
            return Run(status, pack(spools, gaps, output))


@contextmanager
def _signals_passed_to(program: subprocess.Popen[bytes]) -> Iterator[None]:
    """Ctrl-C and `kill` end the program, and what it did is still written."""

    def pass_on(number: int, _: object) -> None:
        if number != signal.SIGINT or not _terminal_tells_the_program():
            program.send_signal(number)

    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, pass_on) for number in signal.Signals if number.name in names}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _terminal_tells_the_program() -> bool:
    if sys.platform == "win32":
        return True
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


def _is_being_written(spool: Path) -> bool:
    """A process holds its spool for as long as it has it mapped."""
    if sys.platform == "win32":
        try:
            os.truncate(spool, spool.stat().st_size - 1)  # of the room that is always left at its end
        except OSError:
            return True
    else:
        import fcntl

        with spool.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
    return False
