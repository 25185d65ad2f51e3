"""The scheduler's back end on Vulkan: timeline semaphores, and one `vkQueueSubmit2` for each packet."""

from collections.abc import Mapping, Sequence

from syncproof.runtime import DeviceLost, Rejected, Semaphore
from syncproof.runtime.backend import Timeline
from syncproof.vulkan.api import NULL, Handle, Struct, ffi, lib, new
from syncproof.vulkan.backend_barriers import VulkanBarrierCall
from syncproof.vulkan.backend_commands import VulkanCommandList, failure
from syncproof.vulkan.device import Device
from syncproof.vulkan.names import stage_mask
from syncproof_model.documents import Barrier, Queue, ResolvedGraph
from syncproof_model.tables.names import Mask
from syncproof_model.tables.stages import NO_STAGE, first_scope, queue_has_stage, second_scope

# After these, and no others, `vkQueueSubmit2` must leave all resources and semaphores as they were.
_HARMLESS = lib.VK_ERROR_OUT_OF_HOST_MEMORY, lib.VK_ERROR_OUT_OF_DEVICE_MEMORY


class VulkanBackend:
    """Submits to `device`'s queues, which nothing else may use at the same moment. It does not own the device."""

    def __init__(self, device: Device) -> None:
        self.device, self.topology = device, device.topology
        self.timelines = {name: Timeline(self._timeline(), self._timeline()) for name in device.queues}
        self._queues = {queue.id: _QueueSubmitter(device, queue) for queue in self.topology.queues}
        self._idle: dict[str, list[VulkanCommandList]] = {name: [] for name in device.queues}
        self._lists: list[VulkanCommandList] = []
        self._wait = device.vk.unchecked("vkWaitSemaphores")
        self._read_counter = device.vk.unchecked("vkGetSemaphoreCounterValue")

    def lower(self, graph: ResolvedGraph, barriers: Sequence[Barrier]) -> VulkanBarrierCall:
        return VulkanBarrierCall(self.device, graph, barriers)

    def begin(self, queue: str, timestamps: int) -> VulkanCommandList:
        self._open_device()
        try:
            commands = self._idle[queue].pop()
        except IndexError:
            commands = VulkanCommandList(self.device, self.device.queues[queue], self._idle[queue])
            self._lists.append(commands)
        commands.begin(timestamps)
        return commands

    def submit(
        self, queue: str, commands: VulkanCommandList, waits: Sequence[Semaphore], signals: Sequence[Semaphore]
    ) -> None:
        self._open_device()
        if result := self._queues[queue].submit(commands, waits, signals):
            error = failure("vkQueueSubmit2", result)
            raise Rejected(str(error)) if result in _HARMLESS else error

    def wait(self, values: Mapping[str, int], seconds: float) -> bool:
        semaphores = ffi.new("VkSemaphore[]", [self.timelines[queue].done for queue in values])
        targets = ffi.new("uint64_t[]", list(values.values()))
        kind = lib.VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO
        info = ffi.new("VkSemaphoreWaitInfo *", (kind, NULL, 0, len(values), semaphores, targets))
        if (result := self._wait(self._open_device(), info, int(seconds * 1e9))) < 0:
            raise failure("vkWaitSemaphores", result)
        # What the awaited work itself waited for has finished too. The Khronos layer believes that only of a queue
        # whose counter the host has read, and would report false hazards on the others.
        for queue in self.timelines.keys() - values.keys():
            self.completed(queue)
        return bool(result == lib.VK_SUCCESS)

    def completed(self, queue: str) -> int:
        value = ffi.new("uint64_t *")
        if result := self._read_counter(self._open_device(), self.timelines[queue].done, value):
            raise failure("vkGetSemaphoreCounterValue", result)
        return int(value[0])

    def drain(self) -> None:
        handle = self._open_device()
        if result := self.device.vk.unchecked("vkDeviceWaitIdle")(handle):
            raise failure("vkDeviceWaitIdle", result)

    def close(self) -> None:
        for commands in self._lists:
            commands.destroy()
        for timeline in self.timelines.values():
            self.device.destroy(timeline.done, timeline.early)

    def _open_device(self) -> Handle:
        if self.device.closed:
            raise DeviceLost("the device was closed")
        return self.device.handle

    def _timeline(self) -> Handle:
        kind = new("VkSemaphoreTypeCreateInfo", semaphoreType=lib.VK_SEMAPHORE_TYPE_TIMELINE)
        return self.device.create("Semaphore", new("VkSemaphoreCreateInfo", pNext=kind))


class _QueueSubmitter:
    """One queue's `VkSubmitInfo2`, refilled for each packet. The scheduler submits one at a time to a queue."""

    def __init__(self, device: Device, queue: Queue) -> None:
        self._submit, self._handle = device.vk.unchecked("vkQueueSubmit2"), device.queues[queue.id].handle
        self._info = new("VkSubmitInfo2", commandBufferInfoCount=1)
        self._waits = _SemaphoreArray(self._info, "pWaitSemaphoreInfos", _StageMasks(device, queue, waiting=True))
        self._signals = _SemaphoreArray(self._info, "pSignalSemaphoreInfos", _StageMasks(device, queue, waiting=False))

    def submit(self, commands: VulkanCommandList, waits: Sequence[Semaphore], signals: Sequence[Semaphore]) -> int:
        info = self._info
        info.pCommandBufferInfos = commands.submit_info
        info.waitSemaphoreInfoCount = self._waits.fill(waits) if waits else 0
        info.signalSemaphoreInfoCount = self._signals.fill(signals)
        result: int = self._submit(self._handle, 1, info, NULL)
        return result


class _SemaphoreArray:
    """The `VkSemaphoreSubmitInfo` array that one field of `info` points to. It grows as needed."""

    def __init__(self, info: Struct, field: str, masks: Mapping[Mask, int]) -> None:
        self._info, self._field, self._masks = info, field, masks
        self._entries: list[Struct] = []

    def fill(self, semaphores: Sequence[Semaphore]) -> int:
        if len(semaphores) > len(self._entries):
            blank = (lib.VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO,)
            self._array = ffi.new("VkSemaphoreSubmitInfo[]", [blank] * len(semaphores))
            self._entries = list(self._array)
            setattr(self._info, self._field, self._array)
        for position, semaphore in enumerate(semaphores):
            entry = self._entries[position]
            entry.semaphore = semaphore.handle
            entry.value = semaphore.value
            entry.stageMask = self._masks[semaphore.stages]
        return len(semaphores)


class _StageMasks(dict[Mask, int]):
    """The flags of a wait or a signal, with the logically later or earlier stages spelt out.

    By the specification that is the same dependency. The Khronos layer, though, takes a semaphore's access scope to
    hold the named stages only, and would report a false hazard.
    """

    def __init__(self, device: Device, queue: Queue, waiting: bool) -> None:
        self._device, self._queue, self._scope = device, queue, second_scope if waiting else first_scope

    def __missing__(self, stages: Mask) -> int:
        implied = self._scope(stages)
        if NO_STAGE in implied:
            implied = frozenset(["ALL_COMMANDS"])
        usable = [s for s in implied if queue_has_stage(self._queue.capabilities, s) and self._device.supports_stage(s)]
        self[stages] = stage_mask([*stages, *usable])
        return self[stages]
