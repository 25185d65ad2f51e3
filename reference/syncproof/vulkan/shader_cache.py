"""Compiled shaders on disk, so that each is compiled once, and again when a file that it includes changes."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
import platformdirs

_MOST_ENTRIES = 4096


class _Entry(msgspec.Struct):
    spirv: bytes
    checksum: str
    includes: dict[str, str]
    """Each file, with the checksum of its contents."""


def cached(key: object, compile: Callable[[], tuple[bytes, Iterable[Path]]]) -> bytes:
    """`key` names the compiler and all its input except the included files, which `compile` returns with its result.

    The cache only saves time: where it is damaged or cannot be written, the shader is compiled.
    """
    path = _folder() / _checksum(repr(key).encode())
    with contextlib.suppress(OSError, msgspec.DecodeError):
        entry = msgspec.msgpack.decode(path.read_bytes(), type=_Entry)
        if entry.checksum == _checksum(entry.spirv) and entry.includes == _checksums(map(Path, entry.includes)):
            return entry.spirv
    spirv, includes = compile()
    with contextlib.suppress(OSError):
        _store(path, msgspec.msgpack.encode(_Entry(spirv, _checksum(spirv), _checksums(includes))))
    return spirv


def identity(compiler: Path) -> tuple[str, int, int]:
    status = compiler.stat()
    return str(compiler), status.st_size, status.st_mtime_ns


def _folder() -> Path:
    return Path(os.environ.get("SYNCPROOF_CACHE") or platformdirs.user_cache_dir("syncproof")).expanduser() / "shaders"


def _store(path: Path, data: bytes) -> None:
    """By one rename. A full cache loses its older half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if len(entries := list(path.parent.iterdir())) >= _MOST_ENTRIES:
        for old in sorted(entries, key=lambda entry: entry.stat().st_mtime_ns)[: len(entries) // 2]:
            old.unlink()
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as scratch:
        scratch.write(data)
    Path(scratch.name).replace(path)


def _checksums(files: Iterable[Path]) -> dict[str, str]:
    return {str(file): _checksum(file.read_bytes()) for file in files}


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
