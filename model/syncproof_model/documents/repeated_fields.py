"""Refuses an object that has one field twice. A parser keeps the last, and would drop the first without a word."""

import json
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from .errors import InvalidInput
from .shapes import container_of, shape_of

Fields = list[tuple[str, object]]

_SHORT = 500_000
"""Characters. For fewer, making a second decoder costs more than it saves."""
_PLAIN = inspect.StrType, inspect.IntType, inspect.FloatType, inspect.BoolType, inspect.NoneType, inspect.LiteralType


def require_unique_fields(text: str, kind: type) -> None:
    """`text` is a valid `kind`."""
    if len(text) < _SHORT or not _survives_rewriting(text, kind):
        _look_at_every_object(text)


def _survives_rewriting(text: str, kind: type) -> bool:
    """Whether parsing and writing it again loses no field. Values stay as written, so each lost one is a colon less."""
    try:
        return msgspec.json.encode(_decoder(kind).decode(text)).count(b":") == text.count(":")
    except msgspec.ValidationError:
        return False


@cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_outline(shape_of(kind)))


def _outline(shape: inspect.Type) -> Any:
    """A type with the objects of `shape`, which parses none of their values and writes only the fields that it read."""
    container = container_of(shape)
    if isinstance(container, inspect.StructType):
        fields = {field.encode_name: _outline(field.type) for field in container.fields}
        fields |= {container.tag_field: msgspec.Raw} if container.tag_field else {}
        names = {f"field{number}": name for number, name in enumerate(fields)}
        typed = [(own, fields[name], msgspec.UNSET) for own, name in names.items()]
        return msgspec.defstruct("Outline", typed, rename=names, gc=False) | None
    if container:
        return list[_outline(container.item_type)] | None  # type: ignore[misc]
    return None if _may_hold_objects(shape) else msgspec.Raw


def _may_hold_objects(shape: inspect.Type) -> bool:
    if isinstance(shape, inspect.UnionType | inspect.TupleType):
        return any(map(_may_hold_objects, shape.types if isinstance(shape, inspect.UnionType) else shape.item_types))
    if isinstance(shape, inspect.CollectionType):
        return _may_hold_objects(shape.item_type)
    return not isinstance(shape, _PLAIN)


def _look_at_every_object(text: str) -> None:
    """The first pass keeps nothing; only a repeat pays for the second, which finds its place."""
    has_repeat = False

    def note(fields: Fields) -> None:
        nonlocal has_repeat
        if len(dict(fields)) < len(fields):
            has_repeat = True

    try:
        json.loads(text, object_pairs_hook=note, parse_int=bool)
        if has_repeat:
            _refuse_repeat(json.loads(text, object_pairs_hook=tuple, parse_int=bool), "$")
    except RecursionError:
        raise InvalidInput("nested too deeply") from None


def _refuse_repeat(value: object, place: str) -> None:
    """An object is a tuple of its fields here. What is ignored may repeat."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            _refuse_repeat(item, f"{place}[{position}]")
    elif isinstance(value, tuple):
        seen = set()
        for name, item in value:
            if name in seen:
                raise InvalidInput(f"the field {name[:200]!r} is given twice", place)
            if not name.startswith("x-"):
                seen.add(name)
                _refuse_repeat(item, f"{place}.{name}")
