"""Buffers and images. A value also selects a part, so that commands, barriers and descriptors need no ranges."""

from dataclasses import dataclass, replace
from typing import Any, Self

from syncproof_model.tables.registry import REGISTRY

from .shapes import Json, bits, struct


@dataclass(frozen=True)
class Buffer:
    handle: int
    memory: int
    base_address: int
    size: int
    offset: int = 0

    def __getitem__(self, part: slice) -> Self:
        """`buffer[64:128]`."""
        start, end = part.start or 0, self.size if part.stop is None else part.stop
        return replace(self, offset=self.offset + start, size=end - start)

    @property
    def address(self) -> str:
        return hex(self.base_address + self.offset)


@dataclass(frozen=True)
class Image:
    handle: int
    memory: int
    format: str
    size: tuple[int, int, int]
    samples: int = 1
    usage: int = 0
    mips: int = 1
    layers: int = 1
    mip: int = 0
    layer: int = 0
    aspects: str = ""
    """Such as `DEPTH|STENCIL` or `PLANE_1`; by default, all that the format has."""
    layout: str = "GENERAL"
    """The one that a command or a descriptor names."""
    offset: tuple[int, int, int] = (0, 0, 0)
    extent: tuple[int, int, int] | None = None

    def at(self, **part: Any) -> Self:
        """`image.at(mip=1, layout="GENERAL")`. Naming a first mip or layer selects that one alone."""
        counts: Json = {f"{name}s": 1 for name in ("mip", "layer") if name in part}
        return replace(self, **counts | part)

    def box(self, x: int, y: int, width: int, height: int, z: int = 0, depth: int = 1) -> Self:
        return replace(self, offset=(x, y, z), extent=(width, height, depth))

    @property
    def texels(self) -> tuple[int, int, int]:
        width, height, depth = (max(1, length >> self.mip) for length in self.size)
        return self.extent or (width, height, depth)

    @property
    def aspect_mask(self) -> int:
        return bits("IMAGE_ASPECT", self.aspects or "|".join(REGISTRY.formats[self.format].aspects))

    @property
    def is_colour(self) -> bool:
        return "COLOR" in REGISTRY.formats[self.format].aspects

    def subresource_range(self) -> Json:
        levels = {"baseMipLevel": self.mip, "levelCount": self.mips}
        return struct("ImageSubresourceRange", **levels, **self._aspects_and_layers())

    def subresource_layers(self) -> Json:
        return struct("ImageSubresourceLayers", mipLevel=self.mip, **self._aspects_and_layers())

    def _aspects_and_layers(self) -> Json:
        return {"aspectMask": self.aspect_mask, "baseArrayLayer": self.layer, "layerCount": self.layers}
