"""From bytes to a typed document, or to a message that names the place and the cause."""

import json
import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from ..tables.names import UnknownName
from .base import MOST_ITEMS, Document
from .errors import InvalidInput
from .repeated_fields import require_unique_fields
from .shapes import container_of, shape_of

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
        _require_format(msgspec.json.decode(text, type=_Header).format, kind)
        try:
            return msgspec.json.decode(text, type=kind)
        except msgspec.ValidationError as error:
            if not str(error).startswith("Object contains unknown field"):
                raise
            return msgspec.json.decode(_without_extensions(text.encode(), shape_of(kind), "$"), type=kind)
    except msgspec.ValidationError as error:
        raise _explain(str(error), kind) from None
    except msgspec.DecodeError as error:
        raise _explain_syntax(str(error), text) from None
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


def _without_extensions(raw: bytes, shape: inspect.Type, place: str) -> bytes:
    """`raw` without `x-` fields, whose values are skipped and never built. Any other unknown field is refused."""
    container = container_of(shape)
    if isinstance(container, inspect.VarTupleType) and raw.lstrip().startswith(b"["):
        items = msgspec.json.decode(raw, type=list[msgspec.Raw])
        if len(items) > MOST_ITEMS:
            raise InvalidInput(f"more than the limit of {MOST_ITEMS:,} items", place)
        inner = container.item_type
        return b"[%s]" % b",".join(_without_extensions(bytes(v), inner, f"{place}[{n}]") for n, v in enumerate(items))
    if not isinstance(container, inspect.StructType) or not raw.lstrip().startswith(b"{"):
        return raw
    fields = {field.encode_name: field.type for field in container.fields}
    kept = {}
    for name, value in msgspec.json.decode(raw, type=dict[str, msgspec.Raw]).items():
        if name in fields:
            kept[name] = msgspec.Raw(_without_extensions(bytes(value), fields[name], f"{place}.{name}"))
        elif name == container.tag_field:
            kept[name] = value
        elif not name.startswith("x-"):
            raise InvalidInput(str(UnknownName("field", name, fields, key=name.lower())), place)
    return msgspec.json.encode(kept)


def _explain(message: str, kind: type[Document]) -> InvalidInput:
    cause, place = message, "$"
    if found := re.fullmatch(r"(.*) - at `(\$.*)`", message, re.DOTALL):
        cause, place = found.groups()
    if found := re.fullmatch(r"Invalid enum value '(.*)'", cause, re.DOTALL):
        choices = _choices(shape_of(kind), re.findall(r"\.(\w+)", place))
        cause = f"{UnknownName('value', found[1], choices, key=found[1].lower())} (one of {', '.join(choices)})"
    return InvalidInput(cause, place)


def _choices(shape: Any, path: list[str]) -> list[str]:
    """The words allowed in the field at `path`."""
    if isinstance(shape, inspect.LiteralType):
        return [str(value) for value in shape.values]
    if isinstance(shape, inspect.StructType):
        return _choices(next(field.type for field in shape.fields if field.encode_name == path[0]), path[1:])
    if isinstance(shape, inspect.UnionType):
        return [choice for option in shape.types for choice in _choices(option, path)]
    return _choices(shape.item_type, path) if isinstance(shape, inspect.VarTupleType) else []


def _explain_syntax(message: str, text: str) -> InvalidInput:
    if not text.strip():
        return InvalidInput("the file is empty")
    found = re.fullmatch(r"(.*) \(byte (\d+)\)", message)
    before = text.encode()[: int(found[2])].decode(errors="ignore") if found else text
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return InvalidInput(found[1] if found else "the JSON ends too early", f"line {line}, column {column}")
