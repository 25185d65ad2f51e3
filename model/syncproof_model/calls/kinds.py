"""Telling what a file is by its content."""

import json
import re
from pathlib import Path

import msgspec

from ..documents.decoding import LARGEST_FILE, text_of
from ..documents.errors import InvalidInput, from_source
from ..documents.files import peek, source_name
from .blocks import FAMILY
from .call import CONVERT
from .pieces import COMPRESSIONS

HEAD = 1024
"""Bytes that are enough to tell."""

_RAW_CAPTURE = b"GFXR"
_FIRST_KEY = r'\{\s*"(header|index|annotation|frame|state|function|meta|method|vkFunc)"\s*:'


class _Keys(msgspec.Struct, rename={"target": "x-target", "calls": "x-calls"}):
    format: str | None = None
    graph: msgspec.Raw = msgspec.Raw()
    target: msgspec.Raw = msgspec.Raw()
    calls: tuple[msgspec.Raw, ...] = ()


def kind_of(path: str | Path) -> str:
    """`recording`, `case` (or a failure file) or `other`.

    What only `open_recording` can explain is a recording, and so is a failure file that holds calls.
    """
    with from_source(source_name(path)):
        head = peek(path, HEAD)
        text = _text(head)
        if head.startswith((FAMILY, _RAW_CAPTURE, *COMPRESSIONS)) or re.match(r"(\[\s*)?" + _FIRST_KEY, text):
            return "recording"
        if not text.startswith("{") or re.match(r'\{\s*"format"', text):
            return "other"
        data = peek(path, LARGEST_FILE)
    try:
        keys = msgspec.json.decode(text_of(data), type=_Keys)
    except (msgspec.DecodeError, InvalidInput, RecursionError):
        return "other"
    if keys.calls and is_failure(head):
        return "recording"
    return "case" if keys.format is None and (keys.graph or keys.target) else "other"


def is_failure(head: bytes) -> bool:
    return bool(re.match(r'\{\s*"x-target"', _text(head)))


def lines_in_failure(data: bytes) -> bytes:
    """The calls that a failure file holds, as JSON Lines."""
    if len(data) > LARGEST_FILE:
        raise InvalidInput(f"larger than the limit of {LARGEST_FILE >> 20} MiB")
    try:
        calls = msgspec.json.decode(text_of(data), type=_Keys).calls
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"this failure file is damaged ({error})") from None
    return b"".join(msgspec.json.format(call, indent=-1) + b"\n" for call in calls)


def require_lines(head: bytes) -> None:
    """Refuse what is not GFXReconstruct's JSON Lines, by its first bytes."""
    text = _text(head)
    if head.startswith(_RAW_CAPTURE):
        raise InvalidInput(f"this is a raw GFXReconstruct capture; convert it with `{CONVERT}`")
    if head.startswith(b"PK\x03\x04") or head[257:262] == b"ustar":
        raise InvalidInput("this is an archive; unpack it, and name the recording that it holds")
    if re.match(r"\[\s*(\{|$)|\{\s*\n", text):
        raise InvalidInput(f"this is indented JSON, not JSON Lines; convert the capture again with `{CONVERT}`")
    if not text and len(head) < HEAD:
        raise InvalidInput("the file is empty")
    if text and not re.match(_FIRST_KEY, text):
        raise InvalidInput(f"not a recording; make one with `syncproof record -- COMMAND`, or with `{CONVERT}`")


def _text(head: bytes) -> str:
    return head.decode(json.detect_encoding(head), "replace").lstrip()
