"""One definition of a type for both NumPy and GLSL, in the scalar block layout with matrices by rows."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from syncproof.vulkan.memory import align
from syncproof_model.documents import InvalidInput

Type: TypeAlias = Any
"""A GLSL name such as `"vec3"`, a `struct`, or whatever else `numpy.dtype` takes."""
Dtype: TypeAlias = np.dtype[Any]

_SCALARS = {"float": "f4", "int": "i4", "uint": "u4", "double": "f8", "int64_t": "i8", "uint64_t": "u8"}
_DTYPES: dict[str, Dtype] = {
    **{name: np.dtype(code) for name, code in _SCALARS.items()},
    **{f"{p}vec{n}": np.dtype((code, n)) for p, code in (("", "f4"), ("i", "i4"), ("u", "u4")) for n in (2, 3, 4)},
    **{f"mat{n}": np.dtype(("f4", (n, n))) for n in (2, 3, 4)},
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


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
    """A structured dtype that heads can point to, and that then appears in their GLSL under `name`."""
    dtypes = {member: dtype_of(type) for member, type in members.items()}
    text = struct_text(name, {member: f"{type_name(dtype)} {member}" for member, dtype in dtypes.items()}, dtypes)
    inner = tuple(definition for dtype in dtypes.values() for definition in definitions(dtype))
    return np.dtype(list(dtypes.items()), align=True, metadata={"name": name, "definitions": (*inner, text)})


def struct_text(name: str, declarations: Mapping[str, str], dtypes: Mapping[str, Dtype]) -> str:
    """The definition of a structure. Padding at its end is spelt out, since GLSL would let a neighbour use it."""
    for word in (name, *declarations):
        if not re.fullmatch(r"(?!gl_)[A-Za-z_]\w*", word, re.ASCII):
            raise InvalidInput(f"{word!r} cannot be a name in GLSL")
    if not dtypes:
        raise InvalidInput(f"GLSL has no empty structures, so {name} needs a member")
    layout: Any = np.dtype(list(dtypes.items()), align=True)
    end = max(offset + dtype.itemsize for dtype, offset in layout.fields.values())
    lines = [*declarations.values(), *(["uint sp_padding"] if end < layout.itemsize else [])]
    return f"struct {name} {{\n" + "".join(f"    {line};\n" for line in lines) + "};"


def type_name(dtype: Dtype) -> str:
    if dtype.metadata and "name" in dtype.metadata:
        return str(dtype.metadata["name"])
    if dtype in _NAMES:
        return _NAMES[dtype]
    if dtype.subdtype:
        element, (length, *rest) = dtype.subdtype
        name, bracket, inner = type_name(np.dtype((element, tuple(rest)))).partition("[")
        return f"{name}[{length}]{bracket}{inner}"
    raise InvalidInput(f"{dtype} has no name in GLSL: use a 32- or 64-bit number, or define it with `struct`")


def definitions(dtype: Dtype) -> tuple[str, ...]:
    """The structures that must be defined before `dtype` is named, in order."""
    return tuple(dtype.base.metadata["definitions"]) if dtype.base.metadata else ()


def pack(values: Iterable[Any]) -> bytes:
    """Values one after another, as the members of a scalar block. Python's numbers take 32 bits."""
    packed = b""
    for value in values:
        array = as_array(value)
        packed = packed.ljust(align(len(packed), array.dtype.alignment), b"\0") + array.tobytes()
    return packed


def as_array(value: Any) -> np.ndarray[Any, Any]:
    """NumPy's values and bytes as they are; Python's floats, ints and bools, also in lists, with 32 bits."""
    if isinstance(value, bytes | bytearray | memoryview):
        return np.frombuffer(bytes(value), np.uint8)
    array = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic) and not array.dtype.hasobject:
        return array.astype(array.dtype.newbyteorder("=")) if not array.dtype.isnative else array
    if array.dtype.kind == "f":
        return array.astype(np.float32)
    if array.dtype.kind in "bi" and all(-(2**31) <= number < 2**32 for number in array.ravel().tolist()):
        return array.astype(np.int32)
    raise InvalidInput(f"{value!r:.60} is not a number of 32 bits, a NumPy value or bytes")


def converted(value: Any, dtype: Dtype, what: str) -> np.ndarray[Any, Any]:
    """`value` as an array of `dtype`. Floats may be rounded, but no other number may change."""
    with contextlib.suppress(TypeError, ValueError, OverflowError), np.errstate(invalid="ignore"):
        if dtype.names:
            if value.dtype.names == dtype.names if hasattr(value, "dtype") else isinstance(value, tuple | list):
                return np.array(value, dtype)
        elif (given := np.asarray(value)).dtype.kind in "biuf":
            result = given.astype(dtype)
            if dtype.kind == "f" or np.array_equal(result, given):
                return result
    shown = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else f"{value!r:.60}"
    raise InvalidInput(f"{what} holds {dtype}, and {shown} does not fit that")
