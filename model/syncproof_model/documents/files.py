"""Reading and writing documents. A file is written whole or not at all."""

import os
import sys
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import msgspec

from .decoding import D, decode, require_size, text_of
from .errors import InvalidInput, from_source

STANDARD_STREAM = "-"


def source_name(path: str | Path) -> str:
    return "standard input" if str(path) == STANDARD_STREAM else str(path)


def read(path: str | Path, kind: type[D]) -> D:
    """The document in the file `path`, or in standard input if `path` is `-`."""
    with from_source(source_name(path)):
        return decode(_read_bytes(path), kind)


def read_text(path: str | Path) -> str:
    """Text that is no document, read within the same limit and in the same encodings."""
    with from_source(source_name(path)):
        return text_of(_read_bytes(path))


def _read_bytes(path: str | Path) -> bytes:
    try:
        if str(path) == STANDARD_STREAM:
            return _contents(sys.stdin.buffer) if sys.stdin else b""
        with Path(path).open("rb") as file:
            require_size(os.fstat(file.fileno()).st_size)
            return _contents(file)
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None


def _contents(stream: BinaryIO) -> bytes:
    """In pieces, so that an endless stream is refused and a short one reserves little memory."""
    buffer = BytesIO()
    while piece := stream.read(1 << 20):
        require_size(buffer.tell() + buffer.write(piece))
    return buffer.getvalue()


def encode(document: object) -> bytes:
    """Compact JSON in UTF-8, with a final newline."""
    return msgspec.json.encode(document) + b"\n"


def write_file(path: str | Path, data: bytes) -> None:
    """Replace the file `path`, or write to standard output if `path` is `-`."""
    if str(path) == STANDARD_STREAM:
        _write_standard_output(data)
        return
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
            Path(path).write_bytes(data)
            return
        target = Path(path).resolve()
        scratch = target.with_name(f".syncproof-{os.urandom(8).hex()}.part")
        try:
            scratch.write_bytes(data)
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot be written: {error.strerror}", source=str(path)) from None


def _write_standard_output(data: bytes) -> None:
    """A reader that has seen enough, such as `head`, is no failure and changes no exit status."""
    if sys.stdout is None:
        return
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        if not isinstance(error, BrokenPipeError):
            raise InvalidInput(f"cannot be written: {error.strerror}", source="standard output") from None
