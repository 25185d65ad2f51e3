"""Looking things up by id, with a clear message when an id is repeated or unknown."""

from collections.abc import Mapping, Sequence
from itertools import count
from operator import attrgetter
from typing import Protocol, TypeVar

from ..tables.names import UnknownName
from .errors import InvalidInput

T = TypeVar("T")

_MOST_SUGGESTED = 5000
"""Among more ids than this, finding the nearest would make a refusal slow."""


class Identified(Protocol):
    @property
    def id(self) -> str: ...


def index_ids(items: Sequence[Identified], field: str) -> dict[str, int]:
    index = dict(zip(map(attrgetter("id"), items), count()))
    firsts: dict[str, int] = {}
    for position, item in enumerate(items if len(index) < len(items) else ()):
        if (first := firsts.setdefault(item.id, position)) != position:
            raise InvalidInput(f"duplicate id {item.id!r}, first used at $.{field}[{first}]", f"$.{field}[{position}]")
    return index


def look_up(table: Mapping[str, T], name: str, what: str) -> T:
    if name not in table:
        raise UnknownName(what, name, table if len(table) <= _MOST_SUGGESTED else ())
    return table[name]
