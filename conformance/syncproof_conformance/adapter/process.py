"""A child process that is written to and read from by lines, and that cannot hang or flood its parent.

Each of the three pipes has a thread, so it makes no difference which of them the child neglects. Whatever the child
has started ends with it.
"""

import os
import queue
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO

from syncproof_model.documents import InvalidInput

LONGEST_LINE = 16 << 20
"""Bytes. The suite's graphs are small, and their plans take a few kilobytes."""
_KEPT_OF_STDERR = 2000
_CHUNK = 1 << 16
_CHUNKS_AHEAD = 16
_POLL_SECONDS = 0.1
"""How often to look whether the child has died while a child of its own keeps the pipes open."""
_GRACE_SECONDS = 1.0


class LineTooLong(Exception):
    pass


class LineProcess:
    def __init__(self, command: str, environment: Mapping[str, str] | None = None) -> None:
        """Raises `InvalidInput` if `command`, split into words as the system's shell would, cannot be started."""
        pipe = subprocess.PIPE
        try:
            if not command.strip():
                raise ValueError("the command is empty")
            arguments = command if sys.platform == "win32" else shlex.split(command)
            self._child = subprocess.Popen(
                arguments, 0, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
            )
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InvalidInput(f"cannot start {command!r}: {cause}", source="--impl") from None
        self._unsent: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._chunks: queue.Queue[bytes] = queue.Queue(_CHUNKS_AHEAD)
        """In both queues, an empty item is the end."""
        self._unread = bytearray()
        self._complaints = b""
        self._is_heard, self._has_ended = True, False
        _serve(self._write, self._child.stdin)
        _serve(self._read, self._child.stdout)
        self._listener = _serve(self._listen, self._child.stderr)

    def send(self, line: bytes) -> None:
        """Queue `line`. It is written as the child takes it."""
        self._unsent.put(line)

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
            if self._has_ended:
                raise EOFError
            if not time.monotonic() < deadline:
                raise TimeoutError
            try:
                chunk = self._chunks.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if self._child.poll() is not None:
                    self._kill_all()
            else:
                self._unread += chunk
                self._has_ended = not chunk

    def finish(self) -> str:
        """Let the child end by itself, as it should at the end of its input; then `kill` it. Says how it ended."""
        self._is_heard = False
        self._unsent.put(b"")
        try:
            status = self._child.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return "closed its standard output"
        finally:
            self.kill()
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"

    def kill(self) -> None:
        self._is_heard = False
        self._unsent.put(b"")
        self._kill_all()
        self._child.wait()
        self._listener.join(_GRACE_SECONDS)

    @property
    def stderr_tail(self) -> str:
        return self._complaints.decode(errors="replace").strip()

    def _kill_all(self) -> None:
        if sys.platform == "win32":
            if self._child.poll() is None:  # after that, its id may be another's
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._child.pid)], capture_output=True)
        else:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def _write(self, pipe: IO[bytes]) -> None:
        while unsent := self._unsent.get():
            while unsent:
                unsent = unsent[pipe.write(unsent[:_CHUNK]) :]

    def _read(self, pipe: IO[bytes]) -> None:
        while True:
            chunk = pipe.read(_CHUNK)
            while self._is_heard:
                with suppress(queue.Full):
                    self._chunks.put(chunk, timeout=_POLL_SECONDS)
                    break
            if not chunk:
                return

    def _listen(self, pipe: IO[bytes]) -> None:
        while chunk := pipe.read(_CHUNK):
            self._complaints = (self._complaints + chunk)[-_KEPT_OF_STDERR:]


def _serve(work: Callable[[IO[bytes]], None], pipe: IO[bytes] | None) -> threading.Thread:
    def run() -> None:
        assert pipe
        with suppress(OSError), pipe:  # if a pipe breaks, what the child prints next, or fails to, decides the outcome
            work(pipe)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
