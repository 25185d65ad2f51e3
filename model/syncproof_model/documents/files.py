"""Reading and writing documents. A file is written whole or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO, RawIOBase, UnsupportedOperation
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from .collector import collector_paused
from .decoding import D, decode, require_size, text_of
from .errors import InvalidInput, from_source

STANDARD_STREAM = "-"

_peeked: dict[object, tuple[bytes, BinaryIO]] = {}
"""Inputs that cannot be opened a second time, with what was taken from them, kept for their next reader."""


def source_name(path: str | Path) -> str:
    return "standard input" if str(path) == STANDARD_STREAM else str(path)


@collector_paused()
def read(path: str | Path, kind: type[D]) -> D:
    """The document in the file `path`, or in standard input if `path` is `-`."""
    with from_source(source_name(path)):
        return decode(_read_bytes(path), kind)


def read_text(path: str | Path) -> str:
    """Text that is no document, read within the same limit and in the same encodings."""
    with from_source(source_name(path)):
        return text_of(_read_bytes(path))


def _read_bytes(path: str | Path) -> bytes:
    with open_input(path) as stream, _reading():
        if size := size_of(stream):
            require_size(size)
            return stream.read()
        return _contents(stream)


@contextmanager
def open_input(path: str | Path) -> Iterator[BinaryIO]:
    """The file `path`, or standard input, from its start, even if it is a pipe that was peeked at."""
    with _reading():
        head, stream = _resume(path)
    try:
        yield put_back(head, stream) if head else stream
    finally:
        if str(path) != STANDARD_STREAM:
            stream.close()


def peek(path: str | Path, count: int) -> bytes:
    """The first `count` bytes of an input. The next reader gets them too."""
    with _reading():
        head, stream = _resume(path)
        head += stream.read(max(count - len(head), 0))
        if str(path) == STANDARD_STREAM or size_of(stream) is None:
            _peeked[_key(path)] = head, stream
        else:
            stream.close()
        return head[:count]


def _resume(path: str | Path) -> tuple[bytes, BinaryIO]:
    """What was taken from an input so far, and the rest."""
    if _key(path) in _peeked:
        return _peeked.pop(_key(path))
    if str(path) == STANDARD_STREAM:
        return b"", sys.stdin.buffer if sys.stdin else BytesIO()
    return b"", Path(path).open("rb")


def _key(path: str | Path) -> object:
    return sys.stdin if str(path) == STANDARD_STREAM else str(path)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None


def size_of(stream: BinaryIO) -> int | None:
    """The size of a regular file; a pipe has none."""
    try:
        status = os.fstat(stream.fileno())
    except UnsupportedOperation:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def put_back(head: bytes, rest: BinaryIO) -> BinaryIO:
    """A stream of `head` and then `rest`."""
    return BufferedReader(_Rejoined(head, rest))


class _Rejoined(RawIOBase):
    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _contents(stream: BinaryIO) -> bytes:
    """In pieces, so that an endless stream is refused and a short one reserves little memory."""
    buffer = BytesIO()
    while piece := stream.read(1 << 20):
        require_size(buffer.tell() + buffer.write(piece))
    return buffer.getvalue()


def encode(document: object) -> bytes:
    """Compact JSON in UTF-8, with a final newline."""
    return msgspec.json.encode(document) + b"\n"


def write_file(path: str | Path, data: bytes | Iterable[bytes]) -> None:
    """Replace the file `path`, or write to standard output if `path` is `-`."""
    pieces = [data] if isinstance(data, bytes) else data
    if str(path) == STANDARD_STREAM:
        for piece in pieces:
            _write_standard_output(piece)
        return
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
            _write_pieces(Path(path), pieces)
            return
        target = Path(path).resolve()
        scratch = target.with_name(f".syncproof-{os.urandom(8).hex()}.part")
        try:
            _write_pieces(scratch, pieces)
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot be written: {error.strerror}", source=str(path)) from None


def _write_pieces(path: Path, pieces: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)


def _write_standard_output(data: bytes) -> None:
    """A reader that has seen enough, such as `head`, is no failure and changes no exit status."""
    if sys.stdout is None:
        return
    try:
        unwritten = memoryview(data)
        while unwritten:  # without a buffer, as under `python -u`, a write may take only a part
            taken = sys.stdout.buffer.write(unwritten)
            if taken is None:
                raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
            unwritten = unwritten[taken:]
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        if not isinstance(error, BrokenPipeError):
            raise InvalidInput(f"cannot be written: {error.strerror}", source="standard output") from None
