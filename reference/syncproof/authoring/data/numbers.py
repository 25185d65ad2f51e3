"""From Python's and NumPy's values to bytes. Floats may be rounded on the way, and no other number may change."""

import contextlib
import struct
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from syncproof.authoring.data.glsl import Dtype
from syncproof.vulkan.memory import align
from syncproof_model.documents import InvalidInput
from syncproof_model.spirv import Member

Array: TypeAlias = np.ndarray[Any, Any]


def as_array(value: Any) -> Array:
    """NumPy's values and bytes as they are; Python's floats, ints and bools, also in lists, with 32 bits."""
    if isinstance(value, bytes | bytearray | memoryview):
        return np.frombuffer(value if memoryview(value).c_contiguous else bytes(value), np.uint8)
    array = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic) and not array.dtype.hasobject:
        return array.astype(array.dtype.newbyteorder("=")) if not array.dtype.isnative else array
    if array.dtype.kind == "f":
        return converted(array, np.dtype(np.float32), "a float")
    if array.dtype.kind in "bi" and all(-(2**31) <= number < 2**32 for number in array.ravel().tolist()):
        return array.astype(np.int32)
    raise InvalidInput(f"{value!r:.60} is not a number of 32 bits, a NumPy value or bytes")


def raw_bytes(array: Array) -> memoryview:
    """Without a copy, if the array is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def converted(value: Any, dtype: Dtype, what: str) -> Array:
    """`value` as an array of `dtype`, which may be `value` itself."""
    if type(value) is np.ndarray and value.dtype == dtype:
        return value
    with contextlib.suppress(TypeError, ValueError, OverflowError, FloatingPointError):
        return _records(value, dtype) if dtype.names else _numbers(value, dtype)
    shown = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else f"{value!r:.60}"
    raise InvalidInput(f"{what} holds {dtype}, and {shown} does not fit that")


def _numbers(value: Any, dtype: Dtype) -> Array:
    given = np.asarray(value)
    if given.dtype.hasobject or (given.dtype.kind == "f" != dtype.kind and not hasattr(value, "dtype")):
        exact = np.array(value, object)  # NumPy makes floats of a list with integers of both signs and 64 bits
        whole = all(isinstance(number, int) for number in exact.flat)
        given = exact.astype(dtype) if whole else np.array(exact.tolist())
        if whole and given.tolist() != exact.tolist():
            raise ValueError
    if given.dtype.kind not in "biuf":
        raise TypeError
    with np.errstate(invalid="ignore", over="raise"):
        result = given.astype(dtype)
        rounds = given.dtype.kind == dtype.kind == "f"
        if not (rounds or (np.array_equal(result, given) and np.array_equal(result.astype(given.dtype), given))):
            raise ValueError
    return result


def _records(value: Any, dtype: Dtype) -> Array:
    """Member by member, since NumPy's own cast between structures checks nothing."""
    if not (value.dtype.names == dtype.names if hasattr(value, "dtype") else isinstance(value, tuple | list)):
        raise TypeError
    given = np.asarray(value) if hasattr(value, "dtype") else np.array(value, _of_objects(dtype))
    result = np.zeros(given.shape, dtype)
    for name in dtype.names or ():
        member = dtype[name].base
        part = _records(given[name], member) if member.names else _numbers(given[name], member)
        if part.shape != result[name].shape:
            raise ValueError
        result[name] = part
    return result


def _of_objects(dtype: Dtype) -> Dtype:
    members = [(name, _of_objects(dtype.base[name])) for name in dtype.base.names or ()]
    return np.dtype((np.dtype(members or object), dtype.shape))


def dtype_of_member(member: Member) -> Dtype:
    return np.dtype(f"{member.number[0].replace('b', 'u')}{member.size}")


class Packer:
    """Puts values one after another, as in a scalar block. `members` are the shaders', and decide their types."""

    def __init__(self) -> None:
        self.members: dict[int, Member] = {}
        """By offset."""
        self._plain: dict[tuple[type, ...], tuple[struct.Struct, Sequence[int]] | None] = {}

    def pack(self, values: Sequence[Any]) -> tuple[bytes, Sequence[int]]:
        """The bytes, and the offset of each value's last number."""
        if (types := tuple(map(type, values))) not in self._plain:
            self._plain[types] = self._plain_form(types)
        if plain := self._plain[types]:
            try:  # many times as fast as NumPy, which has the better words for what does not fit
                return plain[0].pack(*values), plain[1]
            except (struct.error, OverflowError):
                pass
        packed, offsets, start = b"", [], 0
        for value in values:
            for part in _parts(value):
                number = _as_member(part, _member_after(self.members, len(packed)))
                start = align(len(packed), number.dtype.alignment)
                packed = packed.ljust(start, b"\0") + number.tobytes()
            offsets.append(start)
        return packed, offsets

    def _plain_form(self, types: Sequence[type]) -> tuple[struct.Struct, Sequence[int]] | None:
        """For single numbers, each of the kind that the shaders have at its place."""
        codes, offsets, end = "<", [], 0
        for given in types:
            if (member := _member_after(self.members, end)) is None or member.offset != align(end, member.size):
                return None
            dtype = dtype_of_member(member)
            if given is not (float if dtype.kind == "f" else int) and not issubclass(given, dtype.type):
                return None
            codes += "x" * (member.offset - end) + struct_code(dtype)
            offsets.append(member.offset)
            end = member.offset + member.size
        return struct.Struct(codes), offsets


def struct_code(number: Dtype) -> str:
    return number.char.replace("l", "q").replace("L", "Q")


def _parts(value: Any) -> list[Any]:
    array = np.asarray(value)
    if isinstance(value, bytes | bytearray | memoryview) or array.dtype.kind not in "biuf":
        return [value]
    return list(array.ravel() if isinstance(value, np.ndarray | np.generic) else np.array(value, object).ravel())


def _member_after(members: Mapping[int, Member], end: int) -> Member | None:
    return next((found for size in (1, 2, 4, 8) if (found := members.get(align(end, size)))), None)


def _as_member(value: Any, member: Member | None) -> Array:
    """Between integers the bits count, as for an address in a `uvec2`, if the sizes agree."""
    if member is None or not isinstance(value, int | float | np.number):
        return as_array(value)
    if member.number != "float" and isinstance(value, int | np.integer):
        size = value.itemsize if isinstance(value, np.integer) else 4 if -(2**31) <= value < 2**32 else None
        if size == member.size or isinstance(value, np.uint64):
            return as_array(value)
    return converted(value, dtype_of_member(member), f"the push constant {member.name}")
