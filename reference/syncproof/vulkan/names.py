"""The documents' short names as Vulkan's values."""

import functools
from collections.abc import Iterable

from syncproof.vulkan.api import ffi, lib
from syncproof_model.documents import Unavailable

_VENDORS = ("", "_KHR", "_EXT", "_NV")


def stage_mask(stages: Iterable[str]) -> int:
    """`["COPY", "BLIT"]` as VkPipelineStageFlags2."""
    return flags("PIPELINE_STAGE_2", stages)


def access_mask(accesses: Iterable[str]) -> int:
    """`["TRANSFER_WRITE"]` as VkAccessFlags2."""
    return flags("ACCESS_2", accesses)


def barrier_masks(
    src_stages: Iterable[str], src_access: Iterable[str], dst_stages: Iterable[str], dst_access: Iterable[str]
) -> dict[str, int]:
    """The four fields that every kind of barrier structure starts with."""
    return {
        "srcStageMask": stage_mask(src_stages),
        "srcAccessMask": access_mask(src_access),
        "dstStageMask": stage_mask(dst_stages),
        "dstAccessMask": access_mask(dst_access),
    }


def aspect_mask(aspects: Iterable[str]) -> int:
    """`["DEPTH", "STENCIL"]` as VkImageAspectFlags."""
    return flags("IMAGE_ASPECT", aspects)


def layout_value(layout: str) -> int:
    """`"GENERAL"` as a VkImageLayout."""
    return constant("IMAGE_LAYOUT", layout)


def format_value(format: str) -> int:
    """`"R8G8B8A8_UNORM"` as a VkFormat."""
    return constant("FORMAT", format)


def format_name(value: int) -> str:
    """The short name of a VkFormat."""
    return str(ffi.string(ffi.cast("VkFormat", value))).removeprefix("VK_FORMAT_")


def flags(prefix: str, names: Iterable[str]) -> int:
    """The union of flags of any kind: `flags("BUFFER_USAGE", ["TRANSFER_SRC"])`."""
    mask = 0
    for name in names:
        mask |= constant(prefix, name)
    return mask


@functools.cache
def constant(prefix: str, name: str) -> int:
    """An enumerant or flag by its short name: `constant("COMPARE_OP", "LESS")`."""
    stem, _, last = name.rpartition("_")
    spellings = [f"{name}{bit}{vendor}" for bit in ("", "_BIT") for vendor in _VENDORS]
    # A short name keeps vendor tags other than KHR and EXT, and ASTC's block sizes have a small x.
    for spelling in (*spellings, f"{stem}_BIT_{last}", name.replace("X", "x")):
        value: int | None = getattr(lib, f"VK_{prefix}_{spelling}", None)
        if value is not None:
            return value
    raise Unavailable(
        f"The Vulkan 1.3 binding has no VK_{prefix}_{name}, so nothing that names it can run on a device."
    )
