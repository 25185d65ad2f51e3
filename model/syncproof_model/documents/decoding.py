"""From bytes to a typed document, or to a message that names the place and the cause."""

import json
from contextlib import suppress
from typing import TypeVar

import msgspec

from .base import Document
from .errors import InvalidInput
from .parts import read_by_parts
from .repeated_fields import require_unique_fields

D = TypeVar("D", bound=Document)

LARGEST_FILE = 256 << 20
"""Bytes. The plan of 100,000 tasks takes about a quarter of it."""
MOST_OBJECTS = 2_000_000
"""Counted before any is built. The graph of 100,000 tasks has about a quarter of them."""
MOST_VALUES = 10_000_000
"""Counted by their commas, likewise."""


class _Header(msgspec.Struct):
    format: str | None = None


def decode(data: bytes, kind: type[D]) -> D:
    """Parse JSON in UTF-8, UTF-16 or UTF-32. Fields that begin with `x-` are ignored."""
    require_size(len(data))
    for mark, most, what in ((b"{", MOST_OBJECTS, "objects"), (b",", MOST_VALUES, "values")):
        if len(data) > most and data.count(mark) > most:
            raise InvalidInput(f"more than the limit of {most:,} JSON {what}")
    text = text_of(data)
    document = _parse(text, kind)
    require_unique_fields(text, kind)
    return document


def text_of(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InvalidInput(f"not {error.encoding.upper()} text; save it as UTF-8", f"byte {error.start}") from None


def _parse(text: str, kind: type[D]) -> D:
    try:
        try:
            _require_format(msgspec.json.decode(text, type=_Header).format, kind)
            return msgspec.json.decode(text, type=kind)
        except msgspec.ValidationError:
            document: D = read_by_parts(text.lstrip().encode(), kind, "$")
            return document
    except msgspec.DecodeError as error:
        raise _malformed(text, str(error)) from None
    except RecursionError:
        raise InvalidInput("nested too deeply") from None


def require_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise InvalidInput(f"larger than the limit of {LARGEST_FILE >> 20} MiB")


def from_builtins(value: object, kind: type[D]) -> D:
    """The document that `value`, made of dicts and lists, spells."""
    return _parse(msgspec.json.encode(value).decode(), kind)


def _require_format(found: str | None, kind: type[Document]) -> None:
    wanted = kind.__struct_config__.tag
    if not isinstance(wanted, str) or found == wanted:
        return
    if found is None:
        raise InvalidInput(f'no "format" field; a {kind.__name__.lower()} starts with "format": "{wanted}"', "$")
    (family, _, version), (wanted_family, _, known) = found.partition("/"), wanted.partition("/")
    if family == wanted_family and version.isdecimal() and (len(version), version) > (len(known), known):
        raise InvalidInput(f"{found!r} is newer than this syncproof, which reads {wanted!r}; upgrade it", "$.format")
    if family != wanted_family and family.startswith("syncproof."):
        raise InvalidInput(f"expected {wanted!r} but this is {found!r}; are the arguments swapped?", "$.format")
    raise InvalidInput(f"expected {wanted!r}, not {found[:200]!r}", "$.format")


def _malformed(text: str, cause: str) -> InvalidInput:
    """msgspec knows what is wrong, but only the standard library's parser tells the line and the column."""
    if not text.strip():
        return InvalidInput("the file is empty")
    strict = text.replace("NaN", "?aN").replace("Infinity", "?nfinity")  # which that parser would accept
    try:
        with suppress(RecursionError):
            json.loads(strict, object_pairs_hook=bool, parse_int=bool)
    except json.JSONDecodeError as error:
        cause = cause if text[error.pos :].strip() else "the JSON ends too early"
        return InvalidInput(cause, f"line {error.lineno}, column {error.colno}")
    return InvalidInput(cause)
