"""Copies, clears, blits, resolves and shader accesses on layers of an image."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from syncproof.vulkan.api import NULL, Struct, lib, new
from syncproof.vulkan.formats import has_feature
from syncproof.vulkan.memory import Memory
from syncproof.vulkan.names import aspect_mask, layout_value
from syncproof.vulkan.resources import Image
from syncproof_conformance.replay.bench import Probe, Slice
from syncproof_conformance.replay.commands import Commands, subresources
from syncproof_conformance.replay.compare import Mismatch, wrong_texels
from syncproof_conformance.replay.errors import NotRunnable
from syncproof_conformance.replay.kit import Parameters
from syncproof_conformance.replay.oracle import Write
from syncproof_conformance.replay.script import Step
from syncproof_conformance.replay.shaders import SHADER_STAGES, Variant
from syncproof_conformance.replay.texels import Codec, codec
from syncproof_model.documents import Region, primary_queue
from syncproof_model.documents.ranges import Span
from syncproof_model.tables.layouts import GENERAL, UNDEFINED
from syncproof_model.tables.registry import FORMATS


@dataclass(frozen=True)
class Layers:
    """A run of layers of one mip and aspect of an image, in a layout."""

    image: Image
    aspect: str
    mip: int
    first: int
    count: int
    layout: str = GENERAL

    @classmethod
    def at(cls, image: Image, cells: Span, layout: str = GENERAL) -> Self:
        row, first = divmod(cells[0], image.layers)
        return cls(image, image.aspects[row // image.mips], row % image.mips, first, cells[1] - cells[0], layout)

    @classmethod
    def of(cls, image: Image, step: Step) -> Self:
        return cls.at(image, step.span, step.layout or GENERAL)

    @property
    def region(self) -> Region:
        return Region(mips=(self.mip, 1), layers=(self.first, self.count), aspects=(self.aspect,))

    @property
    def subresource(self) -> tuple[int, int, int, int]:
        """As a VkImageSubresourceLayers."""
        return aspect_mask([self.aspect]), self.mip, self.first, self.count

    @property
    def in_layout(self) -> tuple[Any, int]:
        return self.image.handle, layout_value(self.layout)

    @property
    def codec(self) -> Codec:
        return codec(self.image.format, self.aspect)

    @property
    def band_rows(self) -> int:
        """The first row of texel blocks is a cell of its own: all that a partial write touches."""
        return FORMATS[self.image.format].block_extent[1]

    def extent(self, first_band: bool = False) -> tuple[int, int, int]:
        width, height, depth = self.image.mip_extent(self.mip)
        return width, min(height, self.band_rows) if first_band else height, depth


def add_commands(probe: Probe, layers: Layers) -> None:
    assert probe.queue
    if probe.stage in SHADER_STAGES:
        _in_shader(probe, layers)
    elif probe.stage == "CLEAR":
        assert probe.write
        _clear(probe.commands, layers, probe.write)
    elif probe.stage != "COPY" or (layers.aspect != "COLOR" and "graphics" not in probe.queue.caps):
        _with_scratch(probe, layers)  # only a graphics queue can copy depth or stencil to or from a buffer
    elif probe.write:
        _upload(probe, layers, probe.write)
    else:
        _download(probe, probe.commands, layers)


def bands(probe: Probe, layers: Layers) -> Iterator[tuple[int, int, list[Write]]]:
    """For each band that has texels: its layer within the run, the band, and what a read may see there."""
    has_rest = layers.extent()[1] > layers.band_rows
    for span, contents in probe.before:
        for cell in range(*span):
            if cell % 2 == 0 or has_rest:
                yield cell // 2 - probe.step.span[0], cell % 2, contents.allowed(probe.step.concurrent)


def clear_value(layers: Layers, write: Write) -> Struct:
    if layers.aspect == "COLOR":
        return new("VkClearValue", color={"uint32": layers.codec.words(write.number)})
    value = layers.codec.rgba(write.number)[0]
    return new("VkClearValue", depthStencil=(value, 0) if layers.aspect == "DEPTH" else (0, int(value)))


def _clear(commands: Commands, layers: Layers, write: Write) -> None:
    value, part = clear_value(layers, write), subresources(layers.image, layers.region)
    if layers.aspect == "COLOR":
        commands.vkCmdClearColorImage(*layers.in_layout, new("VkClearColorValue", uint32=value.color.uint32), 1, part)
    else:
        commands.vkCmdClearDepthStencilImage(
            *layers.in_layout, [(value.depthStencil.depth, value.depthStencil.stencil)], 1, part
        )


def _upload(probe: Probe, layers: Layers, write: Write) -> None:
    extent = layers.extent(probe.step.partial)
    source, region = _staged(probe, layers, extent, layers.codec.encode(write.number))
    probe.commands.vkCmdCopyBufferToImage(source.buffer.handle, *layers.in_layout, 1, region)


def _download(probe: Probe, commands: Commands, layers: Layers) -> None:
    texels, extent = layers.codec, layers.extent()
    report, region = _staged(probe, layers, extent, bytes(texels.size))
    commands.vkCmdCopyImageToBuffer(*layers.in_layout, report.buffer.handle, 1, region)

    def look() -> Mismatch | None:
        blocks = np.frombuffer(report.data, f"V{texels.size}").reshape(layers.count, *_blocks(layers, extent)[::-1])
        for layer, band, allowed in bands(probe, layers):
            seen = blocks[layer, :, 1:] if band else blocks[layer, :, :1]
            data = seen.tobytes() if allowed else b""
            first = data[: texels.size]
            distinct = [first] if data == first * seen.size else map(bytes, np.unique(seen))
            if wrong := wrong_texels(texels, allowed, probe.step.span[0] + layer, map(texels.from_bytes, distinct)):
                return wrong
        return None

    probe.check(look)


def _staged(probe: Probe, layers: Layers, extent: tuple[int, int, int], block: bytes) -> tuple[Slice, list[Any]]:
    """Host memory filled with `block`, and the VkBufferImageCopy between it and `extent` of the layers."""
    memory = probe.bench.take(block * (math.prod(_blocks(layers, extent)) * layers.count), math.lcm(4, len(block)))
    return memory, [(memory.offset, 0, 0, layers.subresource, (0, 0, 0), extent)]


def _blocks(layers: Layers, extent: tuple[int, int, int]) -> list[int]:
    return [-(-side // unit) for side, unit in zip(extent, FORMATS[layers.image.format].block_extent, strict=True)]


def _with_scratch(probe: Probe, layers: Layers) -> None:
    """A transfer between images. The other one is filled before the batch, or read after it."""
    bench, image = probe.bench, layers.image
    graphics = primary_queue(bench.device.topology.queues)
    if graphics is None:
        raise NotRunnable(f"depth or stencil values for {image.name!r} can only come and go through a graphics queue")
    if probe.stage == "COPY" and image.extent[2] > 1:  # on lavapipe such a copy gives wrong data under a right plan
        raise NotRunnable(f"{image.name!r} is a volume of depth or stencil, which only a graphics queue can copy here")
    resolves = probe.stage == "RESOLVE"
    usage = ["TRANSFER_SRC", "TRANSFER_DST", *["COLOR_ATTACHMENT"] * resolves]
    other = Image(
        bench.device,
        image.format,
        layers.extent(),
        usage,
        layers=layers.count,
        samples=4 if resolves else 1,
        concurrent=True,
    )
    bench.cleanup.callback(Memory(bench.device, [other]).free)
    scratch = replace(layers, image=other, mip=0, first=0, layout=GENERAL)
    bench.before[graphics.id].barrier(other, Region(), layouts=(UNDEFINED, GENERAL))
    if probe.write:
        _clear(bench.before[graphics.id], scratch, probe.write)
    else:
        _download(probe, bench.after[graphics.id], scratch)
    source, target = (scratch, layers) if probe.write else (layers, scratch)
    extent, corner = layers.extent(probe.step.partial), (0, 0, 0)
    if probe.stage == "BLIT":
        region = (source.subresource, (corner, extent), target.subresource, (corner, extent))
        probe.commands.vkCmdBlitImage(*source.in_layout, *target.in_layout, 1, [region], lib.VK_FILTER_NEAREST)
    else:
        command = probe.commands.vkCmdResolveImage if resolves else probe.commands.vkCmdCopyImage
        command(
            *source.in_layout, *target.in_layout, 1, [(source.subresource, corner, target.subresource, corner, extent)]
        )


def _in_shader(probe: Probe, layers: Layers) -> None:
    image, texels, (width, height, depth) = layers.image, layers.codec, layers.extent()
    sampled = probe.step.read is not None and probe.step.read[1] == "SHADER_SAMPLED_READ"
    ways = [] if sampled else [way for way, kind in (("READ", probe.step.read), ("WRITE", probe.step.write)) if kind]
    typeless = all(has_feature(image.device, image.format, f"STORAGE_{way}_WITHOUT_FORMAT") for way in ways)
    if texels.opaque or not typeless:
        raise NotRunnable(f"no shader here can use {image.name!r}, whose format is {image.format}")
    summaries = probe.bench.take(layers.count * 64 if probe.step.read else 0)
    parameters = Parameters(
        items=height * depth * layers.count,
        value=texels.words(probe.write.number if probe.write else 0),
        size=(width, height, layers.extent(probe.step.partial)[1]),
        report=summaries.address,
        band_rows=layers.band_rows,
    )
    shape = "3D" if image.extent[2] > 1 else "2DArray"
    view = image.view(
        (layers.mip, 1), (layers.first, layers.count), [layers.aspect], "3D" if shape == "3D" else "2D_ARRAY"
    )
    variant = Variant(
        SHADER_STAGES[probe.stage][0], "sampled" if sampled else "image", probe.access, texels.scalar, shape
    )
    probe.bench.kit.run(probe.commands, variant, parameters, pImageInfo=[(NULL, view, layout_value(layers.layout))])

    def look() -> Mismatch | None:
        words = summaries.data.cast("I").tolist()
        for layer, band, allowed in bands(probe, layers):
            summary = words[(layer * 2 + band) * 8 :][:8]
            seen = [texels.from_words([~word & 0xFFFFFFFF for word in summary[:4]]), texels.from_words(summary[4:])]
            if wrong := wrong_texels(texels, allowed, probe.step.span[0] + layer, seen):
                return wrong
        return None

    if probe.step.read:
        probe.check(look)
