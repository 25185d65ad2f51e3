"""Commands that are prepared first and recorded later, and the barriers among them."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from syncproof.vulkan.api import QUEUE_FAMILY_IGNORED, REMAINING, Handle, Struct, new
from syncproof.vulkan.device import Device
from syncproof.vulkan.names import aspect_mask, barrier_masks, layout_value
from syncproof.vulkan.resources import Buffer, Image
from syncproof_model.documents import Region
from syncproof_model.tables.accesses import Kind, is_write

EVERYTHING = (("ALL_COMMANDS", "MEMORY_READ"), ("ALL_COMMANDS", "MEMORY_WRITE"))


class Commands:
    """`commands.vkCmdX(...)` notes a call without its command buffer, and `record` makes the calls."""

    def __init__(self, device: Device) -> None:
        self._vk = device.vk
        self.calls: list[tuple[Callable[..., None], tuple[Any, ...]]] = []

    def __getattr__(self, name: str) -> Callable[..., None]:
        return functools.partial(self.call, getattr(self._vk, name))

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        """Note any other function that takes the command buffer first. A task on the host has none."""
        self.calls.append((function, arguments))

    def record(self, command_buffer: Handle) -> None:
        for function, arguments in self.calls:
            function(command_buffer, *arguments)

    def memory_barrier(self, source: Iterable[Kind], destination: Iterable[Kind]) -> None:
        entry = new("VkMemoryBarrier2", **_scopes(source, destination))
        self.vkCmdPipelineBarrier2(new("VkDependencyInfo", pMemoryBarriers=[entry]))

    def barrier(
        self,
        subject: Buffer | Image,
        region: Region,
        source: Iterable[Kind] = EVERYTHING,
        destination: Iterable[Kind] = EVERYTHING,
        layouts: tuple[str, str] | None = None,
    ) -> None:
        fields = _scopes(source, destination) | {
            "srcQueueFamilyIndex": QUEUE_FAMILY_IGNORED,
            "dstQueueFamilyIndex": QUEUE_FAMILY_IGNORED,
        }
        if isinstance(subject, Buffer):
            offset, size = _bounded(region.bytes, subject.size)
            entry = new("VkBufferMemoryBarrier2", buffer=subject.handle, offset=offset, size=size, **fields)
            self.vkCmdPipelineBarrier2(new("VkDependencyInfo", pBufferMemoryBarriers=[entry]))
        else:
            old, target = map(layout_value, layouts or ("GENERAL", "GENERAL"))  # equal layouts are no transition
            part = subresources(subject, region)
            entry = new(
                "VkImageMemoryBarrier2",
                image=subject.handle,
                oldLayout=old,
                newLayout=target,
                subresourceRange=part,
                **fields,
            )
            self.vkCmdPipelineBarrier2(new("VkDependencyInfo", pImageMemoryBarriers=[entry]))


def subresources(image: Image, region: Region) -> Struct:
    mips, layers = _bounded(region.mips, image.mips), _bounded(region.layers, image.layers)
    return new(
        "VkImageSubresourceRange",
        aspectMask=aspect_mask(region.aspects or image.aspects),
        baseMipLevel=mips[0],
        levelCount=mips[1],
        baseArrayLayer=layers[0],
        layerCount=REMAINING if sum(layers) == image.layers else layers[1],  # the layer asks for this in a 3D image
    )


def _bounded(given: tuple[int, int | None] | None, total: int) -> tuple[int, int]:
    first, count = given or (0, None)
    return first, total - first if count is None else count


def _scopes(source: Iterable[Kind], destination: Iterable[Kind]) -> dict[str, int]:
    """Only a write has anything to make available."""
    source, destination = list(source), list(destination)
    return barrier_masks(
        (stage for stage, _ in source),
        (access for _, access in source if is_write(access)),
        (stage for stage, _ in destination),
        (access for _, access in destination),
    )
