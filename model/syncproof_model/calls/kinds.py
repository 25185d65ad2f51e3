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


class _Keys(msgspec.Struct, rename={"target": "x-target"}):
    format: str | None = None
    graph: msgspec.Raw = msgspec.Raw()
    target: msgspec.Raw = msgspec.Raw()


def kind_of(path: str | Path) -> str:
    """`recording`, `case` (or a failure file) or `other`. What only `open_recording` can explain is a recording."""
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
    return "case" if keys.format is None and (keys.graph or keys.target) else "other"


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
