"""Lavapipe's vkCmdCopyImage copies depth and stencil together when asked for one. Copies through a buffer do not."""

from syncproof.vulkan.api import NULL, Functions, Handle, Struct, lib, new, output

_SIZE = 1 << 24
_TEXEL_BYTES = 4  # at most, of one aspect


class AspectCopier:
    """Records such a copy through a buffer of its own. One is enough, because lavapipe runs commands one at a time."""

    def __init__(self, vk: Functions, device: Handle) -> None:
        self._vk, self._device = vk, device
        usage = lib.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | lib.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        self._buffer = output(
            "VkBuffer", vk.vkCreateBuffer, device, new("VkBufferCreateInfo", size=_SIZE, usage=usage), NULL
        )
        info = new("VkMemoryAllocateInfo", allocationSize=_SIZE)
        self._memory = output("VkDeviceMemory", vk.vkAllocateMemory, device, info, NULL)
        vk.vkBindBufferMemory(device, self._buffer, self._memory, 0)

    def record(self, commands: Handle, source: tuple[Handle, int], target: tuple[Handle, int], copy: Struct) -> None:
        """`source` and `target` are an image and its layout each."""
        aspect = copy.srcSubresource.aspectMask
        if aspect != copy.dstSubresource.aspectMask or aspect not in (
            lib.VK_IMAGE_ASPECT_DEPTH_BIT,
            lib.VK_IMAGE_ASPECT_STENCIL_BIT,
        ):
            self._vk.vkCmdCopyImage(commands, *source, *target, 1, [copy])
            return
        width, height = copy.extent.width, copy.extent.height
        rows = _SIZE // (width * _TEXEL_BYTES)
        for layer in range(copy.srcSubresource.layerCount):
            for top in range(0, height, rows):
                out, back = (
                    (
                        0,
                        0,
                        0,
                        (aspect, part.mipLevel, part.baseArrayLayer + layer, 1),
                        (at.x, at.y + top, 0),
                        (width, min(rows, height - top), 1),
                    )
                    for part, at in ((copy.srcSubresource, copy.srcOffset), (copy.dstSubresource, copy.dstOffset))
                )
                self._vk.vkCmdCopyImageToBuffer(commands, *source, self._buffer, 1, [out])
                self._vk.vkCmdCopyBufferToImage(commands, self._buffer, *target, 1, [back])

    def destroy(self) -> None:
        self._vk.vkDestroyBuffer(self._device, self._buffer, NULL)
        self._vk.vkFreeMemory(self._device, self._memory, NULL)
