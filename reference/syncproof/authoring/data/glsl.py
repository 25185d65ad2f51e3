"""One definition of a type for NumPy, GLSL and Slang, in the scalar block layout with matrices by rows."""

import re
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from syncproof_model.documents import InvalidInput

Type: TypeAlias = Any
"""A GLSL name such as `"vec3"`, a `struct`, or whatever else `numpy.dtype` takes."""
Dtype: TypeAlias = np.dtype[Any]
Language: TypeAlias = Literal["glsl", "slang"]

BYTE: Dtype = np.dtype(np.uint8)

# Each number's code in NumPy, its names in GLSL and Slang, and the prefix of its vectors in GLSL.
_NUMBERS: list[tuple[str, str, str, str | None]] = [
    ("f2", "float16_t", "half", "f16"),
    ("f4", "float", "float", ""),
    ("f8", "double", "double", None),
    ("i1", "int8_t", "int8_t", "i8"),
    ("i2", "int16_t", "int16_t", "i16"),
    ("i4", "int", "int", "i"),
    ("i8", "int64_t", "int64_t", None),
    ("u1", "uint8_t", "uint8_t", "u8"),
    ("u2", "uint16_t", "uint16_t", "u16"),
    ("u4", "uint", "uint", "u"),
    ("u8", "uint64_t", "uint64_t", None),
]
_NAMES: dict[Dtype, dict[Language, str]] = {
    **{np.dtype(code): {"glsl": glsl, "slang": slang} for code, glsl, slang, _ in _NUMBERS},
    **{
        np.dtype((code, n)): {"glsl": f"{prefix}vec{n}", "slang": f"vector<{slang}, {n}>"}
        for code, _, slang, prefix in _NUMBERS
        for n in (2, 3, 4)
        if prefix is not None
    },
    **{np.dtype(("f4", (n, n))): {"glsl": f"mat{n}", "slang": f"float{n}x{n}"} for n in (2, 3, 4)},
}
_DTYPES = {names["glsl"]: dtype for dtype, names in _NAMES.items()}


def dtype_of(type: Type) -> Dtype:
    """GLSL's names come first, so `"float"` has 32 bits."""
    try:
        dtype: Dtype = _DTYPES[type] if isinstance(type, str) and type in _DTYPES else np.dtype(type)
    except TypeError:
        raise InvalidInput(f"{type!r} is neither a GLSL type, such as 'vec4', nor a NumPy dtype") from None
    if dtype.hasobject or not dtype.itemsize:
        raise InvalidInput(f"{dtype} is not plain data, so it cannot be in a buffer")
    return dtype


def struct(name: str, /, **members: Type) -> Dtype:
    """A structured dtype that heads can point to, and that then appears in their shaders under `name`."""
    fields = [(member, dtype_of(type)) for member, type in members.items()]
    dtype = np.dtype(fields, align=True, metadata={"name": name})
    definitions(dtype, "glsl")
    return dtype


def fields_of(dtype: Dtype) -> dict[str, tuple[Dtype, int]]:
    """Each member's type and offset."""
    return {name: (field[0], field[1]) for name, field in (dtype.fields or {}).items()}


def struct_text(name: str, declarations: Mapping[str, str], layout: Dtype) -> str:
    """The definition of a structure. Padding at its end is spelt out, since a shader would let a neighbour use it."""
    for word in (name, *declarations):
        if not re.fullmatch(r"(?!gl_)[A-Za-z_]\w*", word, re.ASCII):
            raise InvalidInput(f"{word!r} cannot be a name in GLSL")
    if not declarations:
        raise InvalidInput(f"GLSL has no empty structures, so {name} needs a member")
    spare = layout.itemsize - max(offset + dtype.itemsize for dtype, offset in fields_of(layout).values())
    padding = {1: "uint8_t sp_padding1", 2: "uint16_t sp_padding2", 4: "uint sp_padding"}
    lines = [*declarations.values(), *(line for size, line in padding.items() if spare & size)]
    return f"struct {name} {{\n" + "".join(f"    {line};\n" for line in lines) + "};"


def type_name(dtype: Dtype, language: Language = "glsl") -> str:
    if dtype.metadata and "name" in dtype.metadata:
        return str(dtype.metadata["name"])
    if dtype in _NAMES:
        return _NAMES[dtype][language]
    if dtype.subdtype:
        element, (length, *rest) = dtype.subdtype
        within = type_name(np.dtype((element, tuple(rest))), language)
        name, bracket, inner = within.partition("[")
        return f"{name}[{length}]{bracket}{inner}" if language == "glsl" else f"Array<{within}, {length}>"
    raise InvalidInput(f"{dtype} has no name in GLSL: use a number of 8 to 64 bits, or define it with `struct`")


def definitions(dtype: Dtype, language: Language) -> tuple[str, ...]:
    """The structures that must be defined before `dtype` is named, in order."""
    if not (dtype.base.metadata and "name" in dtype.base.metadata):
        return ()
    members = {name: member for name, (member, _) in fields_of(dtype.base).items()}
    declarations = {name: f"{type_name(member, language)} {name}" for name, member in members.items()}
    inner = (definition for member in members.values() for definition in definitions(member, language))
    return *inner, struct_text(type_name(dtype.base), declarations, dtype.base)


def number_at(dtype: Dtype, offset: int) -> tuple[Dtype, int] | None:
    """The number of which the byte at `offset` is a part, and which byte of it that is. None in padding."""
    base, offset = dtype.base, offset % dtype.base.itemsize
    if not base.names:
        return base, offset
    holding = (field for field in fields_of(base).values() if 0 <= offset - field[1] < field[0].itemsize)
    return next((number_at(member, offset - start) for member, start in holding), None)
