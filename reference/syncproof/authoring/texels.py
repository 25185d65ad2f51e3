"""Images as NumPy arrays: `[layer or depth,] row, column[, channel]`, in the format's own numbers and channel order."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from syncproof.authoring.glsl import Dtype, as_array, converted
from syncproof_model.documents import InvalidInput
from syncproof_model.tables.registry import FORMATS

Array: TypeAlias = np.ndarray[Any, Any]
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


def is_compressed(format: str) -> bool:
    return FORMATS[format].block_extent != (1, 1, 1)


def texel_shape(format: str, extent: Sequence[int], layers: int) -> tuple[int, ...]:
    width, height, depth = (-(-side // block) for side, block in zip(extent, FORMATS[format].block_extent, strict=True))
    return (depth * layers, height, width) if depth * layers > 1 else (height, width)


def contents(data: Any, shape: tuple[int, ...], dtype: Dtype, what: str) -> bytes:
    """The bytes of `data`, which must fill an array of this shape and type. Untyped bytes take anything."""
    size, full_shape = math.prod(shape) * dtype.itemsize, (*shape, *dtype.shape)
    if isinstance(data, bytes | bytearray | memoryview) or (dtype == np.uint8 and len(shape) == 1):
        array = as_array(data)
        if array.nbytes != size:
            raise InvalidInput(f"{what} has {size} bytes, and the data has {array.nbytes}")
    else:
        array = converted(data, dtype.base, what)
        if array.squeeze().shape != tuple(side for side in full_shape if side != 1):
            raise InvalidInput(f"{what} has the shape {full_shape}, and the data has {array.shape}")
    return array.tobytes()
