"""Refuses an object that has one field twice. A parser keeps the last, and would drop the first without a word."""

import json

from .errors import InvalidInput

Fields = list[tuple[str, object]]


def require_unique_fields(text: str) -> None:
    """`text` is valid JSON. The first pass keeps nothing; only a repeat pays for the second, which finds its place."""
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
