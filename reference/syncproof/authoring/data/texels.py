"""Images as NumPy arrays: `[layer or depth,] row, column[, channel]`, in the format's own numbers and channel order."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from syncproof.authoring.data.glsl import BYTE, Dtype
from syncproof.authoring.data.numbers import Array, as_array, converted, raw_bytes
from syncproof_model.documents import InvalidInput, Resource
from syncproof_model.tables.registry import FORMATS

Extent: TypeAlias = tuple[int, int, int]

_KINDS = {"SFLOAT": "f", "SNORM": "i", "SINT": "i", "SSCALED": "i"}
# What a copy makes of one aspect (`copies-buffers-images`): 24 bits of depth lie in the low bits of 32.
_DEPTH_PLANES = {16: "u2", 24: "u4", 32: "f4"}


def texel_dtype(format: str, aspects: tuple[str, ...]) -> Dtype:
    """One texel, or one block of a compressed format, as it lies in a buffer."""
    if len(aspects) > 1:
        raise InvalidInput(f"{format} is copied one aspect at a time: use `.aspect('DEPTH')` or `.aspect('STENCIL')`")
    facts = FORMATS[format]
    _, bits, numeric = facts.components[0]
    if aspects != ("COLOR",):
        return np.dtype("u1" if aspects == ("STENCIL",) else _DEPTH_PLANES[bits])
    if is_compressed(format):
        return np.dtype(("u1", facts.block_bytes))
    if "PACK" in format:
        return np.dtype(f"u{facts.block_bytes}")
    channel = np.dtype(f"{_KINDS.get(numeric, 'u')}{bits // 8}")
    return channel if len(facts.components) == 1 else np.dtype((channel, len(facts.components)))


def texel_number(format: str, aspects: tuple[str, ...]) -> str:
    """What a shader gets from it: `float`, `int` or `uint`."""
    if aspects != ("COLOR",):
        return "uint" if aspects == ("STENCIL",) else "float"
    return {"UINT": "uint", "SINT": "int"}.get(FORMATS[format].components[0][2], "float")


def can_be_cube(image: Resource) -> bool:
    return image.extent is not None and image.extent[0] == image.extent[1] and image.layers >= 6


def is_compressed(format: str) -> bool:
    return FORMATS[format].block_extent != (1, 1, 1)


def texel_shape(format: str, extent: Sequence[int], layers: int) -> tuple[int, ...]:
    width, height, depth = (-(-side // block) for side, block in zip(extent, FORMATS[format].block_extent, strict=True))
    return (depth * layers, height, width) if depth * layers > 1 else (height, width)


def contents(data: Any, shape: tuple[int, ...], dtype: Dtype, what: str, format: str | None = None) -> memoryview:
    """The bytes of `data`, which must fill an array of this shape and type. Untyped bytes take anything.

    They may be the caller's own, so they must be copied at once.
    """
    size, full_shape = math.prod(shape) * dtype.itemsize, (*shape, *dtype.shape)
    if isinstance(data, bytes | bytearray | memoryview) or (
        len(shape) == 1 and dtype == BYTE and not _is_list(data, size)
    ):
        array = as_array(data)
        if array.nbytes != size:
            raise InvalidInput(f"{what} has {size} bytes, and the data has {array.nbytes}")
    else:
        if format and dtype.base.kind != "f" and texel_number(format, FORMATS[format].aspects[:1]) == "float":
            _require_no_fractions(np.asarray(data), format, what)
        array = converted(data, dtype.base, what)
        if format and "DEPTH" in FORMATS[format].aspects and dtype.itemsize == 4:
            _require_depths(array, what)
        if array.shape != full_shape and array.squeeze().shape != tuple(side for side in full_shape if side != 1):
            raise InvalidInput(f"{what} has the shape {full_shape}, and the data has {array.shape}")
    return raw_bytes(array)


def _is_list(data: Any, length: int) -> bool:
    return isinstance(data, list | tuple) and len(data) == length


def _require_depths(array: Array, what: str) -> None:
    most = 1 if array.dtype.kind == "f" else 2**24 - 1
    if array.size and not 0 <= array.min() <= array.max() <= most:
        raise InvalidInput(f"{what} holds depths from 0 to {most}, and the data does not fit that")


def _require_no_fractions(data: Any, format: str, what: str) -> None:
    """Floats that reach just 1 would pass for the format's own integers, and white would become nearly black."""
    if data.dtype.kind == "f" and data.size and 0 < np.abs(data).max() <= 1:
        raise InvalidInput(f"{what} takes the integers of {format}, and floats up to 1 do not fit that: scale them")
