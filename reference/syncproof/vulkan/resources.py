"""Buffers, images and views. They are created without memory; a `Memory` binds any number of them at once."""

import contextlib
import functools
from collections.abc import Iterable
from typing import Any

from syncproof.vulkan.api import NULL, Handle, Struct, VulkanError, ffi, lib, new, output
from syncproof.vulkan.device import Device
from syncproof.vulkan.names import aspect_mask, constant, flags, format_value
from syncproof_model.documents import InvalidInput, Unavailable
from syncproof_model.tables.registry import FORMATS

# The usage flags that each access needs, of a buffer and of an image.
_BUFFER_USAGE = {
    "TRANSFER_READ": "TRANSFER_SRC",
    "TRANSFER_WRITE": "TRANSFER_DST",
    "INDIRECT_COMMAND_READ": "INDIRECT_BUFFER",
    "INDEX_READ": "INDEX_BUFFER",
    "VERTEX_ATTRIBUTE_READ": "VERTEX_BUFFER",
    "UNIFORM_READ": "UNIFORM_BUFFER",
    "SHADER_SAMPLED_READ": "UNIFORM_TEXEL_BUFFER",
    "SHADER_STORAGE_READ": "STORAGE_BUFFER",
    "SHADER_STORAGE_WRITE": "STORAGE_BUFFER",
    "SHADER_READ": "STORAGE_BUFFER",
    "SHADER_WRITE": "STORAGE_BUFFER",
    "SHADER_BINDING_TABLE_READ": "SHADER_BINDING_TABLE",
    "CONDITIONAL_RENDERING_READ": "CONDITIONAL_RENDERING",
}
_IMAGE_USAGE = {
    "TRANSFER_READ": "TRANSFER_SRC",
    "TRANSFER_WRITE": "TRANSFER_DST",
    "SHADER_SAMPLED_READ": "SAMPLED",
    "SHADER_READ": "SAMPLED",
    "SHADER_STORAGE_READ": "STORAGE",
    "SHADER_STORAGE_WRITE": "STORAGE",
    "SHADER_WRITE": "STORAGE",
    "INPUT_ATTACHMENT_READ": "INPUT_ATTACHMENT",
    "COLOR_ATTACHMENT_READ": "COLOR_ATTACHMENT",
    "COLOR_ATTACHMENT_WRITE": "COLOR_ATTACHMENT",
    "DEPTH_STENCIL_ATTACHMENT_READ": "DEPTH_STENCIL_ATTACHMENT",
    "DEPTH_STENCIL_ATTACHMENT_WRITE": "DEPTH_STENCIL_ATTACHMENT",
}
_LAYOUT_USAGE = {
    "TRANSFER_SRC_OPTIMAL": "TRANSFER_SRC",
    "TRANSFER_DST_OPTIMAL": "TRANSFER_DST",
    "SHADER_READ_ONLY_OPTIMAL": "SAMPLED",
    "READ_ONLY_OPTIMAL": "SAMPLED",
    "COLOR_ATTACHMENT_OPTIMAL": "COLOR_ATTACHMENT",
}


def buffer_usage(accesses: Iterable[str]) -> set[str]:
    """The short names of the usage flags that a buffer needs for these accesses."""
    return {_BUFFER_USAGE[access] for access in accesses if access in _BUFFER_USAGE}


def image_usage(format: str, accesses: Iterable[str], layouts: Iterable[str] = ()) -> set[str]:
    """The short names of the usage flags that an image needs for these accesses, and to enter these layouts."""
    usage = {_IMAGE_USAGE[access] for access in accesses if access in _IMAGE_USAGE}
    for layout in layouts:
        if layout in _LAYOUT_USAGE:
            usage.add(_LAYOUT_USAGE[layout])
        elif layout.startswith(("DEPTH", "STENCIL", "ATTACHMENT_OPTIMAL")):
            usage.add("COLOR_ATTACHMENT" if FORMATS[format].aspects == ("COLOR",) else "DEPTH_STENCIL_ATTACHMENT")
    return usage


class Buffer:
    """A buffer. In host-visible memory, `mapped` is its bytes."""

    mapped: memoryview
    destroyed = False

    def __init__(
        self, device: Device, size: int, usage: Iterable[str], *, concurrent: bool = False, name: str = ""
    ) -> None:
        self.device, self.size, self.usage, self.name = device, size, frozenset(usage), name
        if size > device.max_buffer_size:
            raise Unavailable(
                f"Buffer {name!r} has {size} bytes; {device.adapter.name} allows {device.max_buffer_size}."
            )
        info = new("VkBufferCreateInfo", size=size, usage=_usage_flags(self.usage), **_sharing(device, concurrent))
        self.handle: Handle = device.create("Buffer", info)
        if name:
            device.label(self.handle, name)

    @property
    def device_address(self) -> int:
        """Needs the usage SHADER_DEVICE_ADDRESS, and memory."""
        _require_alive(self)
        info = ffi.new(
            "VkBufferDeviceAddressInfo *", (lib.VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL, self.handle)
        )
        return int(self.device.vk.vkGetBufferDeviceAddress(self.device.handle, info))

    def label(self, name: str) -> None:
        _require_alive(self)
        self.device.label(self.handle, name)

    def requirements(self) -> Struct:
        _require_alive(self)
        command = self.device.vk.vkGetBufferMemoryRequirements
        return output("VkMemoryRequirements", command, self.device.handle, self.handle)

    def bind(self, memory: Handle, offset: int, mapping: Any) -> None:
        self.device.vk.vkBindBufferMemory(self.device.handle, self.handle, memory, offset)
        if mapping is not None:
            self.mapped = memoryview(ffi.buffer(mapping + offset, self.size))

    def destroy(self) -> None:
        self.destroyed = True
        if hasattr(self, "mapped"):
            with contextlib.suppress(BufferError):  # so that whoever kept it gets an error, not freed memory
                self.mapped.release()
            del self.mapped
        self.device.destroy(self.handle)


class Image:
    """An optimally tiled image, 3D if it has depth and 2D otherwise. With `handle` it wraps one made elsewhere."""

    destroyed = False

    def __init__(
        self,
        device: Device,
        format: str,
        extent: tuple[int, int, int],
        usage: Iterable[str],
        *,
        mips: int = 1,
        layers: int = 1,
        samples: int = 1,
        create_flags: Iterable[str] = (),
        concurrent: bool = False,
        name: str = "",
        handle: Handle = None,
    ) -> None:
        self.device, self.format, self.extent, self.usage, self.name = device, format, extent, frozenset(usage), name
        self.mips, self.layers, self.samples, self.aspects = mips, layers, samples, FORMATS[format].aspects
        self._views: dict[object, Handle] = {}
        self.handle: Handle = self._create(create_flags, concurrent) if handle is None else handle
        if name:
            device.label(self.handle, name)

    def mip_extent(self, mip: int) -> tuple[int, int, int]:
        width, height, depth = (max(1, side >> mip) for side in self.extent)
        return width, height, depth

    def view(
        self,
        mips: tuple[int, int] | None = None,
        layers: tuple[int, int] | None = None,
        aspects: Iterable[str] | None = None,
        view_type: str | None = None,
    ) -> Handle:
        """A view of `(first, count)` ranges, made once and destroyed with the image. `view_type` is a short name."""
        _require_alive(self)
        layers = layers or (0, self.layers)
        part = (aspect_mask(aspects or self.aspects), *(mips or (0, self.mips)), *layers)
        view_type = view_type or ("3D" if self.extent[2] > 1 else "2D_ARRAY" if layers[1] > 1 else "2D")
        if (part, view_type) not in self._views:
            info = new(
                "VkImageViewCreateInfo",
                image=self.handle,
                viewType=constant("IMAGE_VIEW_TYPE", view_type),
                format=format_value(self.format),
                subresourceRange=part,
            )
            made = self.device.create("ImageView", info)
            if self._views.setdefault((part, view_type), made) is not made:  # another recording thread was first
                self.device.destroy(made)
        return self._views[part, view_type]

    def label(self, name: str) -> None:
        _require_alive(self)
        self.device.label(self.handle, name)

    def requirements(self) -> Struct:
        _require_alive(self)
        command = self.device.vk.vkGetImageMemoryRequirements
        return output("VkMemoryRequirements", command, self.device.handle, self.handle)

    def bind(self, memory: Handle, offset: int, _mapping: Any) -> None:
        self.device.vk.vkBindImageMemory(self.device.handle, self.handle, memory, offset)

    def destroy(self) -> None:
        """Destroy the views, and the image unless it was made elsewhere."""
        self.device.destroy(*self._views.values(), self.handle)
        self._views.clear()
        self.destroyed = True

    def _create(self, create_flags: Iterable[str], concurrent: bool) -> Handle:
        info = new(
            "VkImageCreateInfo",
            flags=flags("IMAGE_CREATE", create_flags),
            imageType=lib.VK_IMAGE_TYPE_3D if self.extent[2] > 1 else lib.VK_IMAGE_TYPE_2D,
            format=format_value(self.format),
            extent=self.extent,
            mipLevels=self.mips,
            arrayLayers=self.layers,
            samples=self.samples,
            usage=flags("IMAGE_USAGE", self.usage),
            **_sharing(self.device, concurrent),
        )
        if not self._supported(info):
            raise Unavailable(
                f"{self.device.adapter.name} cannot make image {self.name!r}: {self.format}, "
                f"extent {list(self.extent)}, {self.mips} mips, {self.layers} layers, "
                f"for {', '.join(sorted(self.usage))}."
            )
        return self.device.create("Image", info)

    def _supported(self, info: Struct) -> bool:
        command = self.device.instance.vk.vkGetPhysicalDeviceImageFormatProperties
        asked = (self.device.adapter.handle, info.format, info.imageType, info.tiling, info.usage, info.flags)
        try:
            most = output("VkImageFormatProperties", command, *asked)
        except VulkanError:
            return False
        limits = [most.maxExtent.width, most.maxExtent.height, most.maxExtent.depth]
        if any(usage.endswith("ATTACHMENT") for usage in self.usage):
            framebuffer = self.device.limits.maxFramebufferWidth, self.device.limits.maxFramebufferHeight
            limits[:2] = map(min, limits, framebuffer)
        pairs = zip(
            (*self.extent, self.mips, self.layers), (*limits, most.maxMipLevels, most.maxArrayLayers), strict=True
        )
        return all(wanted <= limit for wanted, limit in pairs) and bool(most.sampleCounts & self.samples)


def _require_alive(resource: Buffer | Image) -> None:
    if resource.destroyed or resource.device.closed:
        raise InvalidInput(f"{resource.name!r} was released, or its device closed")


@functools.cache
def _usage_flags(usage: frozenset[str]) -> int:
    return flags("BUFFER_USAGE", usage)


def _sharing(device: Device, concurrent: bool) -> dict[str, Any]:
    """Vulkan refuses concurrent sharing among fewer than two families, where it would change nothing."""
    if concurrent and len(device.families) > 1:
        return {"sharingMode": lib.VK_SHARING_MODE_CONCURRENT, "pQueueFamilyIndices": device.families}
    return {}
