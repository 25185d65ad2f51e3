"""From Python's and NumPy's values to bytes. Floats may be rounded on the way, and no other number may change."""

import contextlib
from collections.abc import Iterable, Mapping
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


def pack(values: Iterable[Any], members: Mapping[int, Member]) -> bytes:
    """Values one after another, as in a scalar block. `members` are the shader's, by offset, and decide their types."""
    packed = b""
    for value in values:
        array, from_python = np.asarray(value), not isinstance(value, np.ndarray | np.generic)
        if isinstance(value, bytes | bytearray | memoryview) or array.dtype.kind not in "biuf":
            parts = [value]
        else:
            parts = np.array(value, object).ravel().tolist() if from_python else list(array.ravel())
        for part in parts:
            number = _as_member(part, members, len(packed))
            packed = packed.ljust(align(len(packed), number.dtype.alignment), b"\0") + number.tobytes()
    return packed


def _as_member(value: Any, members: Mapping[int, Member], end: int) -> Array:
    """Between integers the bits count, as for an address in a `uvec2`, if the sizes agree."""
    member = next((found for size in (1, 2, 4, 8) if (found := members.get(align(end, size)))), None)
    if member is None or not isinstance(value, int | float | np.number):
        return as_array(value)
    if member.number != "float" and isinstance(value, int | np.integer):
        size = value.itemsize if isinstance(value, np.integer) else 4 if -(2**31) <= value < 2**32 else None
        if size == member.size or isinstance(value, np.uint64):
            return as_array(value)
    return converted(value, dtype_of_member(member), f"the push constant {member.name}")
