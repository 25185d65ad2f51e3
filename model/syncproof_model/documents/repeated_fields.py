"""Refuses an object that has one field twice. A parser keeps the last, and would drop the first without a word."""

import json

import msgspec

from .errors import InvalidInput


def require_unique_fields(text: str) -> None:
    """`text` is valid JSON. Only a possible repeat pays for the slow parse that finds its place."""
    try:
        if not _keeps_every_colon(text):
            _refuse_repeat(json.loads(text, object_pairs_hook=tuple, parse_int=bool), "$")
    except RecursionError:
        raise InvalidInput("nested too deeply") from None


def _keeps_every_colon(text: str) -> bool:
    """A field that the parser drops takes its colon with it. One that is spelt as an escape could make up for that."""
    try:
        return "\\u003" not in text and msgspec.json.encode(msgspec.json.decode(text)).count(b":") == text.count(":")
    except msgspec.MsgspecError:  # such as a number that is too large, in a field that is ignored
        return False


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
