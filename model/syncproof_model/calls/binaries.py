"""The bytes of an argument, which GFXReconstruct writes as a list of numbers or keeps in a file of its own."""

import struct
from pathlib import Path, PureWindowsPath
from typing import Any

from .call import CONVERT
from .pieces import LARGEST_ITEM

_PLACEHOLDERS = ("[Binary data]", "[Unable to write file]")


class Missing(Exception):
    """Says why, in the same words for every argument with that cause."""


def binary_of(value: Any, folder: Path) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, list):
        try:  # pCode may be in words, of which SPIR-V's first is no byte
            return bytes(value) if max(value, default=0) < 256 else struct.pack(f"<{len(value)}I", *value)
        except (TypeError, ValueError, struct.error):
            raise Missing(f"binary data is neither bytes nor words; convert the capture with `{CONVERT}`") from None
    if not isinstance(value, str) or value in _PLACEHOLDERS:
        raise Missing(f"shaders or other binary data were left out; convert the capture with `{CONVERT}`")
    return _file(PureWindowsPath(value), folder)  # which knows both separators


def _file(name: PureWindowsPath, folder: Path) -> bytes:
    try:
        path = folder.joinpath(*name.parts).resolve()
        if name.anchor or ".." in name.parts or not path.is_relative_to(folder):
            raise Missing(f"a file outside the recording's folder was named and not read; convert with `{CONVERT}`")
        if path.is_file():
            if path.stat().st_size > LARGEST_ITEM:
                raise Missing(f"a file that the recording names is over the limit of {LARGEST_ITEM >> 20} MiB")
            return path.read_bytes()
    except (OSError, ValueError, RuntimeError):  # no permission, a zero byte in the name, a loop of links
        pass
    raise Missing(
        f"a shader or other file that the recording names is missing; keep beside it the folder that `{CONVERT}` writes"
    )
