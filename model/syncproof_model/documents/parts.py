"""Reads a document part by part, once msgspec has refused it as a whole.

That leaves out the `x-` fields, and finds the place of any other fault: it is the smallest part that msgspec refuses.
"""

from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from ..tables.names import UnknownName
from .base import MOST_ITEMS
from .errors import InvalidInput


def read_by_parts(raw: bytes, kind: Any, place: str) -> Any:
    """The `kind` that the JSON value `raw` spells. It has no white space before it."""
    try:
        return _decoder(kind).decode(raw)
    except msgspec.ValidationError as error:
        refusal = str(error)
    for option in _options(kind):
        if raw.startswith(b"{") and isinstance(option, type) and issubclass(option, msgspec.Struct):
            return _assemble(_fields(raw, option, place), kind, place)
        if raw.startswith(b"[") and get_origin(option) in (tuple, list):
            return _assemble(_items(raw, option, place), kind, place)
        if raw.startswith(b'"') and get_origin(option) is Literal:
            word, choices = msgspec.json.decode(raw), sorted(map(str, get_args(option)))
            refusal = f"{UnknownName('value', word, choices, key=word.lower())} (one of {', '.join(choices)})"
    raise InvalidInput(refusal, place)


def _fields(raw: bytes, kind: type[msgspec.Struct], place: str) -> dict[str, Any]:
    """The values of `x-` fields are skipped, and never built. Any other unknown field is refused."""
    types, fields = _field_types(kind), {}
    for name, value in _decoder(dict[str, msgspec.Raw]).decode(raw).items():
        if name in types:
            fields[name] = read_by_parts(bytes(value), types[name], f"{place}.{name}")
        elif kind.__struct_config__.forbid_unknown_fields and not name.startswith("x-"):
            raise InvalidInput(str(UnknownName("field", name, types, key=name.lower())), place)
    return fields


def _items(raw: bytes, kind: Any, place: str) -> list[Any]:
    items, types = _decoder(list[msgspec.Raw]).decode(raw), get_args(kind)
    if len(items) > MOST_ITEMS:
        raise InvalidInput(f"more than the limit of {MOST_ITEMS:,} items", place)
    if get_origin(kind) is list or types[-1] is ...:
        types = types[:1] * len(items)
    if len(types) != len(items):
        raise InvalidInput(f"expected {len(types)} items, not {len(items):,}", place)
    return [read_by_parts(bytes(item), types[n], f"{place}[{n}]") for n, item in enumerate(items)]


def _assemble(parts: object, kind: Any, place: str) -> Any:
    """The parts are valid, so a refusal is of the whole: a field is missing, or a list is too long."""
    try:
        return msgspec.convert(parts, kind)
    except msgspec.ValidationError as error:
        raise InvalidInput(str(error), place) from None


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


@cache
def _options(kind: Any) -> list[Any]:
    """The members of a union, or else the type itself, without constraints."""
    if get_origin(kind) is Annotated:
        return _options(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [option for member in get_args(kind) for option in _options(member)]
    return [kind]


@cache
def _field_types(kind: type[msgspec.Struct]) -> dict[str, Any]:
    config = kind.__struct_config__
    tag = {config.tag_field: Literal[config.tag]} if config.tag_field else {}
    return {field.encode_name: field.type for field in msgspec.structs.fields(kind)} | tag
