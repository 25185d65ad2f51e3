"""Finding and replacing the parts of an immutable document. The mutators and the shrinker are built on this."""

from collections.abc import Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from syncproof_model.documents import Document

D = TypeVar("D", bound=Document)
Path = tuple[str | int, ...]
"""Field names and positions, from the root down."""


def parts(root: object, kind: type[D], path: Path = ()) -> Iterator[tuple[Path, D]]:
    """Every document of this kind in `root`, outer ones first."""
    if isinstance(root, Document):
        if isinstance(root, kind):
            yield path, root
        for field in root.__struct_fields__:
            if value := getattr(root, field):
                yield from parts(value, kind, (*path, field))
    elif isinstance(root, tuple) and isinstance(root[0], Document):
        for position, item in enumerate(root):
            yield from parts(item, kind, (*path, position))


def part_at(root: Document, path: Path) -> Any:
    node: Any = root
    for step in path:
        node = node[step] if isinstance(step, int) else getattr(node, step)
    return node


def put(root: D, path: Path, *values: object) -> D:
    """`root` with `values` in place of the part at `path`. With none, the part leaves its list, or becomes `None`."""
    changed: D = _put(root, path, values)[0]
    return changed


def _put(node: Any, path: Path, values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not path:
        return values
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        return ((*node[:step], *_put(node[step], rest, values), *node[step + 1 :]),)
    inner = _put(getattr(node, step), rest, values)
    return (replace(node, **{step: inner[0] if inner else None}),)
