"""Copies, blits and clears of whole views. Each refuses what Vulkan would leave undefined."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace

from syncproof.authoring.data.glsl import BYTE, Dtype
from syncproof.authoring.data.numbers import converted
from syncproof.authoring.data.texels import is_compressed, texel_dtype, texel_number, texel_shape
from syncproof.authoring.device.context import Context
from syncproof.authoring.device.objects import Buffer, Image
from syncproof.authoring.device.staging import host_buffer
from syncproof.authoring.errors import enumerant
from syncproof.authoring.uses.resolved import ResourceInfo
from syncproof.vulkan.api import WHOLE_SIZE, Handle, Struct, array, ffi, new
from syncproof.vulkan.formats import has_feature
from syncproof.vulkan.names import aspect_mask, barrier_masks, layout_value
from syncproof_model.documents import InvalidInput, Region
from syncproof_model.tables.registry import FORMATS

Scope: TypeAlias = tuple[list[str], list[str]]
"""Stages and accesses."""

WRITES: Scope = ["ALL_COMMANDS"], ["MEMORY_WRITE"]
ANYTHING: Scope = ["ALL_COMMANDS"], ["MEMORY_READ", "MEMORY_WRITE"]
HOST: Scope = ["HOST"], ["HOST_READ", "HOST_WRITE"]


def copy(commands: Handle, source: ResourceInfo, target: ResourceInfo) -> None:
    vk, images = source.resource.device.vk, [side for side in (source, target) if isinstance(side.resource, Image)]
    if not images:
        _require_equal("sizes", source, target, source.size, target.size)
        _require_apart(source, target, (source.offset, source.size), (target.offset, target.size))
        region = new("VkBufferCopy", srcOffset=source.offset, dstOffset=target.offset, size=source.size)
        vk.vkCmdCopyBuffer(commands, source.handle, target.handle, 1, region)
    elif len(images) == 2:
        regions = _image_regions(source, target)
        vk.vkCmdCopyImage(commands, *_in_layout(source), *_in_layout(target), source.mips[1], regions)
    elif images[0] is target:
        vk.vkCmdCopyBufferToImage(commands, source.handle, *_in_layout(target), 1, _texel_region(source, target))
    else:
        vk.vkCmdCopyImageToBuffer(commands, *_in_layout(source), target.handle, 1, _texel_region(target, source))


def blit(commands: Handle, source: ResourceInfo, target: ResourceInfo, filter: str) -> None:
    device = source.resource.device
    _require_equal("layers", source, target, source.layers[1], target.layers[1])
    _require_equal("kinds of number", source, target, _blit_class(source), _blit_class(target))
    _require_separate_images(source, target)
    if max(source.image.extent[2], target.image.extent[2]) > 1 and (source.layers[0] or target.layers[0]):
        raise InvalidInput(
            f"only an image's first layer is blitted to or from a 3D image: {source.name}, {target.name}"
        )
    features = [(source, "BLIT_SRC"), (target, "BLIT_DST")]
    features += [(source, "SAMPLED_IMAGE_FILTER_LINEAR")] if filter == "LINEAR" else []
    for side, feature in features:
        if not has_feature(device, side.format, feature):
            raise InvalidInput(f"{device.adapter.name} has no {feature} for {side.format}, the format of {side.name}")
    if filter != "NEAREST" and "COLOR" not in source.aspects:
        raise InvalidInput("depth and stencil are blitted with filter='NEAREST'")
    corners = [(_one_mip(side), [(0, 0, 0), side.extent]) for side in (source, target)]
    region = array("VkImageBlit", [(*corners[0], *corners[1])])
    device.vk.vkCmdBlitImage(commands, *_in_layout(source), *_in_layout(target), 1, region, enumerant("FILTER", filter))


def clear_buffer(commands: Handle, target: ResourceInfo, dtype: Dtype, value: Any) -> None:
    """A buffer's last word is padded, so a clear that runs to the end may end anywhere."""
    to_the_end = target.offset + target.size == target.buffer.nbytes
    if target.offset % 4 or (target.size % 4 and not to_the_end):
        raise InvalidInput(f"a clear works in words of 4 bytes, and {target.name} cuts one")
    size = WHOLE_SIZE if to_the_end else target.size
    target.resource.device.vk.vkCmdFillBuffer(commands, target.handle, target.offset, size, _word(target, dtype, value))


def _word(target: ResourceInfo, dtype: Dtype, value: Any) -> int:
    """A `np.uint32` is the word itself, as is a Python integer that could mean nothing else. Others are elements."""
    untyped = dtype.base.names or (dtype == BYTE and type(value) is int and value > 255)
    if isinstance(value, np.uint32) or (type(value) is int and (not value or (untyped and 0 < value < 2**32))):
        return int(value)
    if np.ndim(value) == 0 and (not dtype.base.names or value == 0):
        element = bytes(4) if dtype.base.names else converted(value, dtype.base, target.name).tobytes()
        if len(words := set(np.frombuffer(element * 4, np.uint32).tolist())) == 1:
            return int(words.pop())
    raise InvalidInput(
        f"a clear repeats one number of at most 4 bytes, such as a np.uint32, and {target.name} holds {dtype}"
    )


def clear_image(commands: Handle, target: ResourceInfo, value: Any) -> None:
    if is_compressed(target.format):
        raise InvalidInput(f"{target.name} is compressed, so it cannot be cleared: upload to it")
    vk, cleared = target.resource.device.vk, new("VkClearValue", **clear_value(target, value))
    part = array("VkImageSubresourceRange", [(aspect_mask(target.aspects), *target.mips, *target.layers)])
    command = vk.vkCmdClearColorImage if "COLOR" in target.aspects else vk.vkCmdClearDepthStencilImage
    member = ffi.addressof(cleared[0], "color" if "COLOR" in target.aspects else "depthStencil")
    command(commands, *_in_layout(target), member, 1, part)


def clear_value(target: ResourceInfo, value: Any) -> dict[str, Any]:
    """The fields of a VkClearValue: from one number for all channels, or from RGBA, or from a depth and a stencil."""
    numbers, aspects = list(np.ravel(value)), target.aspects
    if "COLOR" in aspects:
        facts = FORMATS[target.format].components
        if len(numbers) not in (1, 4, len(facts)):
            raise InvalidInput(f"a colour for {target.name} has 1 or 4 numbers, not {len(numbers)}")
        member = {"UINT": "uint32", "SINT": "int32"}.get(facts[0][2], "float32")
        channels = converted(numbers * 4 if len(numbers) == 1 else numbers, np.dtype(member), target.name)
        _require_held(target, numbers * 4 if len(numbers) == 1 else numbers)
        return {"color": {member: channels.tolist()}}
    given = dict(zip(aspects, numbers, strict=False))
    depth, stencil = given.get("DEPTH", 0), given.get("STENCIL", 0)
    if not (1 <= len(numbers) <= len(aspects) and 0 <= depth <= 1 and stencil in range(256)):
        raise InvalidInput(f"{value!r} does not fit {target.name}: a depth is from 0 to 1, and a stencil from 0 to 255")
    return {"depthStencil": (float(depth), int(stencil))}


def _require_held(target: ResourceInfo, rgba: Sequence[Any]) -> None:
    """Vulkan would clamp or wrap. A normalized channel is cleared to a float, so 128 there is surely a mistake."""
    for letter, bits, numeric in FORMATS[target.format].components:
        number = dict(zip("RGBA", rgba, strict=False)).get(letter, 0)
        least = -(2 ** (bits - 1)) if numeric == "SINT" else 0
        if numeric in ("UINT", "SINT") and not least <= int(number) < least + 2**bits:
            raise InvalidInput(f"{number} does not fit a channel of {target.name}, which is {target.format}")
        if numeric in ("UNORM", "SRGB") and isinstance(number, np.integer) and 1 < number < 2**bits - 1:
            raise InvalidInput(f"{target.name} is {target.format}, so it is cleared to 0 to 1, and not to {number}")


def barrier(vk: Any, commands: Handle, before: Scope, after: Scope) -> None:
    """One global memory barrier."""
    entry = new("VkMemoryBarrier2", **barrier_masks(*before, *after))
    vk.vkCmdPipelineBarrier2(commands, new("VkDependencyInfo", pMemoryBarriers=[entry]))


def copy_zeros(context: Context, commands: Handle, image: ResourceInfo) -> Buffer:
    """Zero every mip of a compressed image, which no command clears. Release the result after the commands."""
    first, count = image.mips
    targets = [replace(image, region=replace(image.region, mips=(first + mip, 1))) for mip in range(count)]
    sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in map(texel_form, targets)]
    zeros = host_buffer(context, "zeros", sizes[0], ["TRANSFER_SRC"])
    zeros.mapped[:] = bytes(zeros.size)
    for target, size in zip(targets, sizes, strict=True):
        copy(commands, ResourceInfo("the zeros", zeros, Region(bytes=(0, size))), target)
    return zeros


def texel_form(image: ResourceInfo) -> tuple[tuple[int, ...], Dtype]:
    """One mip of an image as an array."""
    _one_mip(image)
    return texel_shape(image.format, image.extent, image.layers[1]), texel_dtype(image.format, image.aspects)


def _texel_region(buffer: ResourceInfo, image: ResourceInfo) -> Struct:
    shape, dtype = texel_form(image)
    _require_equal("sizes", buffer, image, buffer.size, math.prod(shape) * dtype.itemsize)
    if buffer.offset % (step := math.lcm(4, dtype.itemsize)):
        raise InvalidInput(
            f"{buffer.name} must start at a multiple of {step} bytes to be copied to or from {image.name}"
        )
    return new(
        "VkBufferImageCopy", bufferOffset=buffer.offset, imageSubresource=_one_mip(image), imageExtent=image.extent
    )


def _image_regions(source: ResourceInfo, target: ResourceInfo) -> Struct:
    def channels(side: ResourceInfo) -> object:
        facts = FORMATS[side.format]
        return [(letter, bits) for letter, bits, _ in facts.components], facts.block_bytes, facts.block_extent

    if channels(source) != channels(target):
        raise InvalidInput(f"{source.name} is {source.format} and {target.name} is {target.format}: blit converts")
    _require_equal("extents", source, target, source.extent, target.extent)
    _require_equal("mips", source, target, source.mips[1], target.mips[1])
    _require_equal("layers", source, target, source.layers[1], target.layers[1])
    _require_equal("aspects", source, target, source.aspects, target.aspects)
    _require_equal("samples", source, target, source.image.samples, target.image.samples)
    _require_separate_images(source, target)
    origin = 0, 0, 0
    regions = [
        (_mip(source, step), origin, _mip(target, step), origin, source.image.mip_extent(source.mips[0] + step))
        for step in range(source.mips[1])
    ]
    return array("VkImageCopy", regions)


def _blit_class(side: ResourceInfo) -> str:
    colored = "COLOR" in side.aspects
    return texel_number(side.format, side.aspects) if colored else f"{side.format} {'/'.join(side.aspects)}"


def _mip(side: ResourceInfo, step: int) -> tuple[int, ...]:
    return aspect_mask(side.aspects), side.mips[0] + step, *side.layers


def _one_mip(side: ResourceInfo) -> tuple[int, ...]:
    if side.mips[1] > 1:
        raise InvalidInput(f"{side.name} has {side.mips[1]} mips, and this takes one at a time: use `.mips(level)`")
    if side.image.samples > 1:
        raise InvalidInput(f"{side.name} is multisampled: resolve it first, with `Target(view, resolve=...)`")
    return _mip(side, 0)


def _in_layout(side: ResourceInfo) -> tuple[Handle, int]:
    assert side.layout
    return side.handle, layout_value(side.layout)


def _require_equal(what: str, source: ResourceInfo, target: ResourceInfo, left: object, right: object) -> None:
    if left != right:
        raise InvalidInput(f"the {what} of {source.name} and {target.name} differ: {left} and {right}")


def _require_separate_images(source: ResourceInfo, target: ResourceInfo) -> None:
    if _meet(source.layers, target.layers):
        _require_apart(source, target, source.mips, target.mips)


def _require_apart(source: ResourceInfo, target: ResourceInfo, left: tuple[int, int], right: tuple[int, int]) -> None:
    if source.resource is target.resource and _meet(left, right):
        raise InvalidInput(f"{source.name} and {target.name} overlap")


def _meet(left: tuple[int, int], right: tuple[int, int]) -> bool:
    return left[0] < sum(right) and right[0] < sum(left)
