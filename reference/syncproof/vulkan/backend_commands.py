"""Command buffers. Each has a pool of its own, so any thread can record one without a lock."""

from collections.abc import Sequence
from typing import Any

from syncproof.runtime import DeviceLost
from syncproof.vulkan.api import NULL, Handle, Struct, VulkanError, ffi, lib, new, output
from syncproof.vulkan.backend_barriers import VulkanBarrierCall
from syncproof.vulkan.backend_clock import Clock
from syncproof.vulkan.device import Device, DeviceQueue
from syncproof.vulkan.memory import Memory
from syncproof.vulkan.resources import Buffer
from syncproof_model.documents import InvalidInput

_STAGING_BLOCK = 1 << 18  # small uploads share a buffer
_ONE_TIME = new("VkCommandBufferBeginInfo", flags=lib.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)
_NESTED = new("VkCommandBufferBeginInfo", flags=lib.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)


def failure(command: str, result: int) -> Exception:
    error = VulkanError(command, result)
    return DeviceLost(str(error)) if result == lib.VK_ERROR_DEVICE_LOST else error


def pool_with_buffer(device: Device, family: int) -> tuple[Handle, Handle]:
    """A command pool, which the device counts, and its one command buffer, which beginning resets."""
    reusable = lib.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
    pool = device.create("CommandPool", new("VkCommandPoolCreateInfo", flags=reusable, queueFamilyIndex=family))
    try:
        return pool, _allocate(device, pool)
    except VulkanError:
        device.destroy(pool)
        raise


def _allocate(device: Device, pool: Handle) -> Handle:
    info = new("VkCommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
    return output("VkCommandBuffer", device.vk.vkAllocateCommandBuffers, device.handle, info)


def _submit_infos(handles: Sequence[Handle]) -> Struct:
    kind = lib.VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO
    return ffi.new("VkCommandBufferSubmitInfo[]", [(kind, NULL, handle) for handle in handles])


class VulkanCommandList:
    """`release` puts it into `idle`, from which the back end takes it for another packet.

    A nested list is a primary command buffer too, submitted between two of this list's own. In a secondary one, the
    Khronos layer (1.4.341) overlooks the barriers when it compares submissions, and reports false hazards.
    """

    def __init__(
        self, device: Device, queue: DeviceQueue, clock: Clock, idle: list["VulkanCommandList"], nested: bool
    ) -> None:
        self._usage = _NESTED if nested else _ONE_TIME
        self._device, self._queue, self._clock, self._idle = device, queue, clock, idle
        self._begin, self._end = map(device.vk.unchecked, ("vkBeginCommandBuffer", "vkEndCommandBuffer"))
        self._barrier = device.vk.vkCmdPipelineBarrier2
        self._recording = False
        self._staging: list[tuple[Buffer, Memory]] = []
        self._queries: Handle = None
        self._staged = self._query_room = self._written = self._ended = 0
        self._pool, self.handle = pool_with_buffer(device, queue.family)
        self._own, self._submitted = [self.handle], [self.handle]
        self.submit_info = self._alone = _submit_infos(self._own)

    def begin(self, timestamps: int) -> None:
        if self._recording:  # abandoned halfway; any other state is reset by beginning
            self._device.vk.vkResetCommandBuffer(self.handle, 0)
        if timestamps and self._queue.timestamp_bits:
            self._reset_queries(timestamps)
        self._written, self._submitted = 0, []
        self._open(self._own[0])

    def barriers(self, call: VulkanBarrierCall) -> None:
        self._barrier(self.handle, call.info)
        if call.repeats and (repeat := call.repeats.get(self._queue.family)):
            self._barrier(self.handle, repeat)

    def execute(self, nested: "VulkanCommandList") -> None:
        self._close()
        self._submitted.append(nested.handle)
        if (position := len(self._submitted) // 2) == len(self._own):
            self._own.append(_allocate(self._device, self._pool))
        self._open(self._own[position])

    def upload(self, buffer: Any, offset: int, data: bytes) -> None:
        if not 0 <= offset < offset + len(data) <= buffer.size:
            raise InvalidInput(f"cannot upload {len(data)} bytes at {offset} into a buffer of {buffer.size}")
        if not self._staging or self._staged + len(data) > self._staging[-1][0].size:
            block = Buffer(self._device, max(len(data), _STAGING_BLOCK), ["TRANSFER_SRC"])
            self._staging.append((block, Memory(self._device, [block], "host")))
            self._staged = 0
        source, start = self._staging[-1][0], self._staged
        self._staged += len(data)
        source.mapped[start : self._staged] = data
        region = new("VkBufferCopy", srcOffset=start, dstOffset=offset, size=len(data))
        self._device.vk.vkCmdCopyBuffer(self.handle, source.handle, buffer.handle, 1, region)

    def timestamp(self) -> None:
        if self._queue.timestamp_bits:
            stage = lib.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT
            self._device.vk.vkCmdWriteTimestamp2(self.handle, stage, self._queries, self._written)
            self._written += 1

    def end(self) -> None:
        self._close()
        self.submit_info = self._alone if len(self._submitted) == 1 else _submit_infos(self._submitted)
        self._ended = self._clock.now() if self._written else 0

    def read_timestamps(self) -> Sequence[int]:
        if not self._written or self._device.closed:
            return ()
        ticks, device = ffi.new("uint64_t[]", self._written), self._device
        arguments = self._queries, 0, self._written, ffi.sizeof(ticks), ticks, 8, lib.VK_QUERY_RESULT_64_BIT
        if device.vk.unchecked("vkGetQueryPoolResults")(device.handle, *arguments) != lib.VK_SUCCESS:
            return ()
        return self._clock.nanoseconds(ticks, self._ended)

    def release(self) -> None:
        if self._staging:
            self._free_staging()
        self._idle.append(self)

    def destroy(self) -> None:
        self._device.destroy(self._pool, *filter(None, [self._queries]))
        self._free_staging()

    def _open(self, handle: Handle) -> None:
        self.handle, self._recording = handle, True
        self._submitted.append(handle)
        if result := self._begin(handle, self._usage):
            raise failure("vkBeginCommandBuffer", result)

    def _close(self) -> None:
        if result := self._end(self.handle):
            raise failure("vkEndCommandBuffer", result)
        self._recording = False

    def _free_staging(self) -> None:
        while self._staging:
            self._staging.pop()[1].free()

    def _reset_queries(self, count: int) -> None:
        """From the host, because a transfer queue cannot reset queries."""
        device = self._device
        if count > self._query_room:
            device.require("Timing a frame", "hostQueryReset")
            info = new("VkQueryPoolCreateInfo", queryType=lib.VK_QUERY_TYPE_TIMESTAMP, queryCount=count)
            outgrown, self._queries, self._query_room = self._queries, device.create("QueryPool", info), count
            device.destroy(*filter(None, [outgrown]))
        device.vk.vkResetQueryPool(device.handle, self._queries, 0, count)
