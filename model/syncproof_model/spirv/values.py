"""What is known of a value: the variables that it may point into, or may have been loaded from."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

Path: TypeAlias = tuple[int | None, ...]
"""Indices into a composite. None is any index."""


class Origin(NamedTuple):
    variable: int
    path: Path = ()
    loaded: bool = False
    """Whether the value is what lies there, such as an image or a pushed address, rather than a pointer to it."""
    adrift: bool = False
    """Whether the pointer has left the types behind, so that it may be anywhere in its block."""
    chosen_by: "frozenset[Origin]" = frozenset()
    """The push constants from which an index in `path` comes."""
    at: Path = ()
    """Where the value holds this, if it is a composite."""


Value: TypeAlias = frozenset[Origin]
Memory: TypeAlias = dict[int, Value]
"""What each of the shader's own variables holds."""

NOTHING: Value = frozenset()


def part(value: Iterable[Origin], path: Path) -> Value:
    """What a composite holds at `path`."""
    return frozenset(
        origin._replace(at=origin.at[len(path) :], path=origin.path + path[len(origin.at) :] * origin.loaded)
        for origin in value
        if all(one is None or other is None or one == other for one, other in zip(origin.at, path, strict=False))
    )


def placed(value: Value, path: Path) -> Value:
    """A composite that holds `value` at `path`."""
    return frozenset(origin._replace(at=path + origin.at) for origin in value) if path else value


def replaced(composite: Value, path: Path, value: Value, *, surely: bool = True) -> Value:
    """`composite` after `value` is put at `path`. Unless that is sure to happen just there, what was there may stay."""
    if surely and None not in path:
        composite = frozenset(origin for origin in composite if origin.at[: len(path)] != path)
    return composite | placed(value, path)


def join(into: Memory, other: Memory) -> bool:
    """Add what `other` holds, and say whether any of it was new."""
    grown = {id: value | into.get(id, NOTHING) for id, value in other.items() if not value <= into.get(id, NOTHING)}
    into.update(grown)
    return bool(grown)
