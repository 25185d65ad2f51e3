"""Render passes on layers of an image.

An attachment that is read cannot hand over its texels. Depth and stencil are tested against the expected value instead.
Colour is blended with the difference between the expected value and the new one, so an error reaches the next read.
"""

import contextlib
import struct
from collections.abc import Iterator

from syncproof.vulkan.api import Struct, lib, new
from syncproof.vulkan.formats import has_feature
from syncproof.vulkan.names import aspect_mask, constant, layout_value
from syncproof.vulkan.pipelines import Blend, Raster
from syncproof_conformance.replay.bench import Probe, Slice
from syncproof_conformance.replay.compare import Mismatch
from syncproof_conformance.replay.errors import NotRunnable
from syncproof_conformance.replay.kit import Parameters, rendering
from syncproof_conformance.replay.oracle import Write
from syncproof_conformance.replay.probes.images import Layers, bands, clear_value
from syncproof_conformance.replay.shaders import Variant
from syncproof_model.tables.layouts import allows

Rect = tuple[tuple[int, int], tuple[int, int]]

_FIELDS = {"COLOR": "pColorAttachments", "DEPTH": "pDepthAttachment", "STENCIL": "pStencilAttachment"}
_STENCIL_STATE = ("STENCIL_TEST_ENABLE", "STENCIL_OP", "STENCIL_COMPARE_MASK", "STENCIL_REFERENCE")


def add_commands(probe: Probe, layers: Layers) -> None:
    if layers.codec.opaque:
        raise NotRunnable(f"{layers.image.name!r} cannot be drawn to here: its format is {layers.image.format}")
    width, height, depth = layers.extent()
    is_volume = layers.image.extent[2] > 1
    if not probe.step.read:
        planes = range(depth) if is_volume else range(layers.first, layers.first + layers.count)
        most = probe.bench.device.limits.maxFramebufferLayers
        for first in planes[::most]:
            with _render_pass(probe, layers, first, min(most, planes.stop - first)):
                pass  # its load operation is the write
        return
    expected: dict[int, list[tuple[Rect, list[Write]]]] = {}
    for layer, band, allowed in bands(probe, layers):
        rect = ((0, 1), (width, height - 1)) if band else ((0, 0), (width, 1))
        expected.setdefault(layer, []).append((rect, allowed))
    for layer, parts in expected.items():
        for plane in range(depth) if is_volume else [layers.first + layer]:
            with _render_pass(probe, layers, plane, 1):
                for rect, allowed in parts:
                    # Under concurrent writes, what a pass finds is not known beforehand.
                    known = allowed[0] if len(allowed) == 1 and not probe.step.concurrent else None
                    _read_and_write(probe, layers, layer, rect, known)


@contextlib.contextmanager
def _render_pass(probe: Probe, layers: Layers, first: int, count: int) -> Iterator[None]:
    """Loads if the step reads and clears if not; stores only if it writes."""
    other_layout = probe.step.other_layout
    aspects = layers.image.aspects if other_layout else [layers.aspect]
    view = layers.image.view((layers.mip, 1), (first, count), aspects, "2D_ARRAY")
    attachment: Struct = new(
        "VkRenderingAttachmentInfo",
        imageView=view,
        imageLayout=layout_value(layers.layout),
        loadOp=lib.VK_ATTACHMENT_LOAD_OP_LOAD if probe.step.read else lib.VK_ATTACHMENT_LOAD_OP_CLEAR,
        storeOp=lib.VK_ATTACHMENT_STORE_OP_STORE if probe.write else lib.VK_ATTACHMENT_STORE_OP_NONE,
        clearValue=probe.write and clear_value(layers, probe.write),
    )
    fields = {_FIELDS[layers.aspect]: [attachment] if layers.aspect == "COLOR" else attachment}
    if other_layout:
        probe.bench.device.require("Attaching an aspect without reading it", "VK_EXT_load_store_op_none")
        fields[_FIELDS["STENCIL" if layers.aspect == "DEPTH" else "DEPTH"]] = new(
            "VkRenderingAttachmentInfo",
            imageView=view,
            imageLayout=layout_value(other_layout),
            loadOp=constant("ATTACHMENT_LOAD_OP", "NONE"),
            storeOp=lib.VK_ATTACHMENT_STORE_OP_NONE,
        )
    width, height, _ = layers.extent(probe.step.partial)
    with rendering(probe.commands, width, height, count, **fields):
        yield


def _read_and_write(probe: Probe, layers: Layers, layer: int, rect: Rect, known: Write | None) -> None:
    write = probe.write
    probe.commands.vkCmdSetScissor(0, 1, [rect])
    blends = has_feature(probe.bench.device, layers.image.format, "COLOR_ATTACHMENT_BLEND")
    # The layer takes any stencil test in a writable layout for a write. So there a mere read only loads.
    misread = (
        layers.aspect == "STENCIL"
        and not write
        and allows(layers.layout, "STENCIL", ("DEPTH_STENCIL_ATTACHMENT_WRITE",))
    )
    if known and layers.aspect != "COLOR" and not misread:
        _test(probe, layers, layer, known)
    if write and known and blends:
        _blend(probe, layers, known, write)
    elif write:
        clear = new("VkClearAttachment", aspectMask=aspect_mask([layers.aspect]), clearValue=clear_value(layers, write))
        probe.commands.vkCmdClearAttachments(1, clear, 1, [(rect, 0, 1)])


def _blend(probe: Probe, layers: Layers, old: Write, write: Write) -> None:
    """In two draws, because a normalized attachment clamps a negative source."""
    changes = [
        to - start for start, to in zip(layers.codec.rgba(old.number), layers.codec.rgba(write.number), strict=True)
    ]
    for operation, sign in (("ADD", 1), ("REVERSE_SUBTRACT", -1)):
        raster = Raster(color_formats=(layers.image.format,), blend=Blend("ONE", "ONE", operation))
        color = struct.unpack("4I", struct.pack("4f", *(max(0, sign * change) for change in changes)))
        probe.bench.kit.bind(probe.commands, Variant("frag", "color"), Parameters(value=color), raster)
        probe.commands.vkCmdDraw(3, 1, 0, 0)


def _test(probe: Probe, layers: Layers, layer: int, expected: Write) -> None:
    """Draws that pass only where the attachment holds more, or less, than it should."""
    commands, format, passed = probe.commands, layers.image.format, probe.bench.take(4)
    other = format if probe.step.other_layout else None
    ((low, high),) = layers.codec.bounds(expected.number)
    for comparison, bound in (("LESS", high), ("GREATER", low)):
        if layers.aspect == "DEPTH":
            raster = Raster(depth_format=format, stencil_format=other, depth_compare=comparison, depth_write=False)
            parameters = Parameters(depth=bound, report=passed.address)
            probe.bench.kit.bind(commands, Variant("frag", "passed"), parameters, raster)
        else:
            raster = Raster(stencil_format=format, depth_format=other, depth_compare=None, dynamic=_STENCIL_STATE)
            probe.bench.kit.bind(commands, Variant("frag", "passed"), Parameters(report=passed.address), raster)
            faces, keep = lib.VK_STENCIL_FACE_FRONT_AND_BACK, lib.VK_STENCIL_OP_KEEP
            commands.vkCmdSetStencilTestEnable(True)
            commands.vkCmdSetStencilOp(faces, keep, keep, keep, constant("COMPARE_OP", comparison))
            commands.vkCmdSetStencilCompareMask(faces, 0xFF)
            commands.vkCmdSetStencilReference(faces, round(bound))
        commands.vkCmdDraw(3, 1, 0, 0)
    _check_none_passed(probe, probe.step.span[0] + layer, expected, passed)


def _check_none_passed(probe: Probe, cell: int, expected: Write, passed: Slice) -> None:
    probe.check(lambda: Mismatch((cell, cell + 1), [expected], lambda _: False) if any(passed.data) else None)
