"""What msgspec knows of a document's type."""

from functools import cache

from msgspec import inspect


@cache
def shape_of(kind: type) -> inspect.Type:
    return inspect.type_info(kind)


def container_of(shape: inspect.Type) -> inspect.StructType | inspect.VarTupleType | None:
    """`shape` without its `None`, if it is a document or a list of them."""
    for option in shape.types if isinstance(shape, inspect.UnionType) else (shape,):
        if isinstance(option, inspect.StructType):
            return option
        if isinstance(option, inspect.VarTupleType) and container_of(option.item_type):
            return option
    return None
