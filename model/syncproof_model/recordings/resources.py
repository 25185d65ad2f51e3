"""Buffers and images, and their ranges as cells.

A cell of an image is a texel block. Every subresource has as many cells as the largest, so whole subresources are
numbered as in a plan, and a region within one takes a span for each row.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from msgspec import Struct, field

from ..documents.ranges import Span, Spans, merge_spans
from ..tables.api import API
from ..tables.names import short_name
from ..tables.registry import FORMATS, Format
from ..trace import ops
from .steps import Description
from .values import REMAINING, WHOLE_SIZE, Args, number

MOST_ROWS = 4096
"""A region of more rows counts as everything from its first cell to its last."""

Triple = tuple[int, int, int]


class Number(int):
    """A resource's number in the trace. It remembers how the resource began, for a command buffer that outlives it."""

    created: ops.Create
    place: ops.Bind | None = None


class Memory(Struct, eq=False):
    heap: int
    is_mapped: bool = False
    twins: dict[object, Number] = field(default_factory=dict)
    """Images whose like may be bound at the same offset. They last as long as the memory."""


class Buffer(Struct, eq=False):
    number: Number
    about: Description
    size: int
    is_concurrent: bool
    address: int = 0

    def span(self, offset: int, size: int | None = None) -> Spans:
        """Empty where it lies outside."""
        end = self.size if size is None or size == WHOLE_SIZE else min(offset + size, self.size)
        return ((offset, end),) if 0 <= offset < end else ()

    def clip(self, spans: Spans) -> Spans:
        if len(spans) > 1 and spans[0][0] >= 0 and spans[-1][1] <= self.size:
            return tuple(spans)
        return tuple(span for start, end in spans for span in self.span(start, end - start))

    def holds(self, offset: int, size: int) -> bool:
        return 0 <= offset <= self.size and (size == WHOLE_SIZE or 0 <= size <= self.size - offset)


class Slice(Struct, frozen=True, gc=False, cache_hash=True):
    """A buffer view, an acceleration structure, or where an address leads."""

    buffer: Buffer
    offset: int
    size: int

    @property
    def spans(self) -> Spans:
        return self.buffer.span(self.offset, self.size)


class Plane(NamedTuple):
    """An aspect of an image."""

    aspect: str
    """A plane of a multi-planar format is `COLOR`."""
    bits: int
    """The flags that name it."""
    block: Triple
    block_bytes: int
    """In a buffer."""
    divisors: Triple = (1, 1, 1)


_UNKNOWN_FORMAT = Format(("COLOR",), 1, (1, 1, 1), ())


def format_of(name: str) -> tuple[str, Format]:
    try:
        short = short_name("format", name)
    except ValueError:  # an external format, or one newer than the registry
        return name.removeprefix("VK_FORMAT_"), _UNKNOWN_FORMAT
    return short, FORMATS[short]


def planes_of(name: str) -> tuple[Plane, ...]:
    short, facts = format_of(name)
    if planes := API.planes.get(short):
        return tuple(
            Plane("COLOR", 1 | 0x10 << n, (1, 1, 1), FORMATS[like].block_bytes, (width, height, 1))
            for n, (like, width, height) in enumerate(planes)
        )
    sizes = {"COLOR": facts.block_bytes, "DEPTH": 2 if short.startswith("D16") else 4, "STENCIL": 1}
    bits = {"COLOR": 1, "DEPTH": 2, "STENCIL": 4}
    return tuple(Plane(aspect, bits[aspect], facts.block_extent, sizes[aspect]) for aspect in facts.aspects)


class Subresources(NamedTuple):
    planes: tuple[int, ...]
    mips: Span
    layers: Span


class Image(Struct, eq=False):
    number: Number
    about: Description
    format: str
    planes: tuple[Plane, ...]
    extent: Triple
    mips: int
    layers: int
    is_concurrent: bool
    is_3d: bool = False
    is_multisampled: bool = False
    has_slices: bool = False
    """A barrier's layers name slices of its depth, as `maintenance9` has it."""
    size: int = 0
    """Of its memory, once the program has asked."""
    identity: object = None
    """Equal for aliases that read each other's contents."""
    is_lent: bool = False
    """Its number belongs to its memory or its swapchain."""
    known: dict[object, Spans] = field(default_factory=dict)
    """The cells of ranges that barriers and passes have named."""

    @property
    def stride(self) -> int:
        return self.extent[0] * self.extent[1] * self.extent[2]

    @property
    def whole(self) -> Spans:
        if (spans := self.known.get(None)) is None:
            everything = Subresources(tuple(range(len(self.planes))), (0, self.mips), (0, self.layers))
            spans = self.known[None] = self.spans(everything)
        return spans

    def planes_in(self, aspects: int | str) -> tuple[int, ...]:
        return tuple(n for n, plane in enumerate(self.planes) if plane.bits & number(aspects))

    def range(self, given: Args, *, slices: bool = False) -> Subresources | None:
        """A `VkImageSubresourceRange` or `VkImageSubresourceLayers`. None if it is empty or out of bounds."""
        first_mip = given["baseMipLevel" if "baseMipLevel" in given else "mipLevel"]
        mips = _interval(first_mip, given.get("levelCount", 1), self.mips)
        total = max(self.extent[2] >> first_mip, 1) if slices and mips else self.layers
        layers = _interval(given["baseArrayLayer"], given["layerCount"], total)
        planes = self.planes_in(given["aspectMask"])
        return Subresources(planes, mips, layers) if planes and mips and layers else None

    def spans(self, part: Subresources, *, slices: bool = False) -> Spans:
        """With `slices`, the layers of `part` are slices of a 3D image."""
        (first_mip, end_mip), (first_layer, end_layer), stride = part.mips, part.layers, self.stride
        spans: list[Span] = []
        for plane in part.planes:
            start, end = (plane * self.mips + first_mip) * self.layers, (plane * self.mips + end_mip) * self.layers
            if slices:
                depth = (*self.extent[:2], end_layer - first_layer)
                for mip in range(first_mip, end_mip):
                    spans += self.box(plane, mip, (0, 1), (0, 0, first_layer), depth)
            elif end_layer - first_layer == self.layers:
                spans.append((start * stride, end * stride))
            else:
                spans += [
                    ((row + first_layer) * stride, (row + end_layer) * stride) for row in range(start, end, self.layers)
                ]
        return tuple(spans)

    def least_size(self) -> int:
        """Bytes that its first mip is sure to take."""
        plane = self.planes[0]
        return max(self.stride * self.layers // prod(plane.block), 1) * plane.block_bytes

    def size_of(self, plane: int, mip: int) -> Triple:
        """In texels."""
        x, y, z = (max(side // by >> mip, 1) for side, by in zip(self.extent, self.planes[plane].divisors, strict=True))
        return x, y, z

    def box(self, plane: int, mip: int, layers: Span, offset: Triple, extent: Triple) -> Spans:
        """The blocks that hold a region of texels, as far as it lies within the image."""
        sizes, lows, highs = [], [], []
        for side, block, start, length in zip(
            self.size_of(plane, mip), self.planes[plane].block, offset, extent, strict=True
        ):
            sizes.append(-(-side // block))
            lows.append(max(start, 0) // block)
            highs.append(min(-(-(start + length) // block), sizes[-1]))
        counts = [high - low for low, high in zip(lows, highs, strict=True)]
        if min(counts) <= 0:
            return ()
        (width, height, depth), stride = sizes, self.stride
        first = ((plane * self.mips + mip) * self.layers + layers[0]) * stride
        if counts == sizes:
            return ((first, first + (layers[1] - layers[0]) * stride),)
        first += (lows[2] * height + lows[1]) * width + lows[0]
        spans = rows(first, counts[0], (counts[1], width), (counts[2], width * height), (layers[1] - layers[0], stride))
        last = width * height * depth % stride  # the cells after a subresource's last block go with it
        if not last:
            return spans
        return type(spans)((start, end + stride - last if end % stride == last else end) for start, end in spans)

    def locate(self, spans: Spans) -> str:
        """The subresources that `spans` lie in."""
        stride, words = self.stride, []
        first, last = min(spans)[0] // stride, (max(end for _, end in spans) - 1) // stride
        (low_plane, low), (high_plane, high) = (divmod(n, self.mips * self.layers) for n in (first, last))
        if low_plane == high_plane:
            if len(self.planes) > 1:
                aspect = self.planes[low_plane].aspect
                words.append(f"plane {low_plane}" if aspect == "COLOR" else f"aspect {aspect}")
            (low_mip, low_layer), (high_mip, high_layer) = divmod(low, self.layers), divmod(high, self.layers)
            words += [_from_to("mip", low_mip, high_mip)] * (high_mip - low_mip + 1 < self.mips)
            words += [_from_to("layer", low_layer, high_layer)] * (0 < high_layer - low_layer + 1 < self.layers)
        return ", ".join(words)


class View(Struct, eq=False):
    image: Image
    part: Subresources
    of_slices: bool
    """Its layers are slices of a 3D image."""
    spans: Spans
    is_plain: bool = False
    """A shader's coordinates in it are those of the image's texels."""


@lru_cache(maxsize=32)
def rows(first: int, length: int, *repeats: tuple[int, int]) -> Spans:
    """A row of `length` cells, repeated so many times at each pitch, the innermost first."""
    starts = [first]
    end = first + length + sum((count - 1) * pitch for count, pitch in repeats)
    for count, pitch in repeats:
        if len(starts) == 1 and pitch <= length:
            length += (count - 1) * pitch
        elif len(starts) * count > MOST_ROWS:
            return Hull(((first, end),))
        else:
            starts = [start + n * pitch for n in range(count) for start in starts]
    return tuple(merge_spans((start, start + length) for start in starts)) if length > 0 else ()


class Hull(Spans):
    """Spans that hold more than the region that they stand for."""


def _interval(first: int, count: int, total: int) -> Span | None:
    end = total if count == REMAINING else first + count
    return (first, end) if 0 <= first < end <= total else None


def _from_to(unit: str, low: int, high: int) -> str:
    return f"{unit} {low}" if low == high else f"{unit}s {low} to {high}"
