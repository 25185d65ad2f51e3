"""A child process that is written to and read from by lines, and that cannot hang or flood its parent.

All three pipes are served by one loop with one deadline, so it makes no difference which of them the child neglects.
The child leads a process group of its own, which ends with it.
"""

import os
import selectors
import shlex
import signal
import subprocess
import time
from contextlib import suppress

from syncproof_model.documents import InvalidInput

LONGEST_LINE = 16 << 20
"""Bytes. The suite's graphs are small, and their plans take a few kilobytes."""
_KEPT_OF_STDERR = 2000
_CHUNK = 1 << 16
_POLL_SECONDS = 0.1
"""How often to look whether the child has died while a child of its own keeps the pipes open."""
_GRACE_SECONDS = 1.0


class LineTooLong(Exception):
    pass


class LineProcess:
    def __init__(self, command: str) -> None:
        """Raises `InvalidInput` if `command`, split as a POSIX shell would split it, cannot be started."""
        pipe = subprocess.PIPE
        try:
            arguments = shlex.split(command)
            if not arguments:
                raise ValueError("the command is empty")
            self._child = subprocess.Popen(arguments, 0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InvalidInput(f"cannot start {command!r}: {cause}", source="--impl") from None
        assert self._child.stdin and self._child.stdout and self._child.stderr
        self._stdin, self._stdout, self._stderr = self._child.stdin, self._child.stdout, self._child.stderr
        self._unsent = b""
        self._unread = bytearray()
        self._complaints = b""
        self._pipes = selectors.DefaultSelector()
        self._pipes.register(self._stdout, selectors.EVENT_READ)
        self._pipes.register(self._stderr, selectors.EVENT_READ)
        os.set_blocking(self._stdin.fileno(), False)

    def send(self, line: bytes) -> None:
        """Queue `line`. It is written while `receive` waits."""
        if not self._unsent:
            self._pipes.register(self._stdin, selectors.EVENT_WRITE)
        self._unsent += line

    def receive(self, seconds: float) -> bytes:
        """The next line that is not blank. Raises `TimeoutError`, `EOFError` or `LineTooLong`."""
        deadline = time.monotonic() + seconds
        while True:
            self._unread = self._unread.lstrip() if self._unread[:1].isspace() else self._unread
            if (end := self._unread.find(b"\n")) >= 0:
                line = bytes(self._unread[:end])
                del self._unread[:end]
                return line
            if len(self._unread) > LONGEST_LINE:
                raise LineTooLong
            if self._stdout not in self._pipes.get_map():
                raise EOFError
            if not time.monotonic() < deadline:
                raise TimeoutError
            if not self._serve_pipes(_POLL_SECONDS) and self._child.poll() is not None:
                self._kill_group()

    def finish(self) -> str:
        """Let the child end by itself, as it should at the end of its input; then `kill` it. Says how it ended."""
        if self._unsent:
            self._pipes.unregister(self._stdin)
        self._stdin.close()
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            while self._pipes.get_map() and time.monotonic() < deadline:
                self._serve_pipes(_POLL_SECONDS)
                self._unread.clear()
            status = self._child.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            return "closed its standard output"
        finally:
            self.kill()
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"

    def kill(self) -> None:
        self._kill_group()
        self._child.wait()
        self._pipes.close()
        for pipe in (self._stdin, self._stdout, self._stderr):
            pipe.close()

    @property
    def stderr_tail(self) -> str:
        return self._complaints.decode(errors="replace").strip()

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)

    def _serve_pipes(self, seconds: float) -> bool:
        """Move one chunk through each pipe that is ready. False if none was."""
        ready = self._pipes.select(seconds)
        for key, _ in ready:
            if key.fileobj is self._stdin:
                self._write_chunk()
            elif not (chunk := os.read(key.fd, _CHUNK)):
                self._pipes.unregister(key.fileobj)
            elif key.fileobj is self._stdout:
                self._unread += chunk
            else:
                self._complaints = (self._complaints + chunk)[-_KEPT_OF_STDERR:]
        return bool(ready)

    def _write_chunk(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent) :]
        except BrokenPipeError:  # what it prints next, or fails to, decides the outcome
            self._unsent = b""
        if not self._unsent:
            self._pipes.unregister(self._stdin)
