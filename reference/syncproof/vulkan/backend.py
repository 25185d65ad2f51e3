"""The scheduler's back end on Vulkan: timeline semaphores, and one `vkQueueSubmit2` for each packet."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence

from syncproof.runtime import DeviceLost, Rejected, Semaphore
from syncproof.runtime.backend import Timeline
from syncproof.vulkan.api import NULL, Handle, Struct, VulkanError, ffi, lib, new
from syncproof.vulkan.backend_barriers import VulkanBarrierCall
from syncproof.vulkan.backend_clock import Clock
from syncproof.vulkan.backend_commands import VulkanCommandList, failure
from syncproof.vulkan.backend_progress import Progress
from syncproof.vulkan.device import Device, DeviceQueue
from syncproof.vulkan.names import stage_mask
from syncproof_model.documents import Barrier, Queue, ResolvedGraph
from syncproof_model.tables.names import Mask
from syncproof_model.tables.stages import NO_STAGE, first_scope, queue_has_stage, second_scope

# After these, and no others, `vkQueueSubmit2` must leave all resources and semaphores as they were.
_HARMLESS = lib.VK_ERROR_OUT_OF_HOST_MEMORY, lib.VK_ERROR_OUT_OF_DEVICE_MEMORY


class VulkanBackend:
    """Submits to `device`'s queues, under their locks. It does not own the device."""

    def __init__(self, device: Device) -> None:
        self.device, self.topology = device, device.topology
        self.timelines = {name: Timeline(self._timeline(), self._timeline()) for name in device.queues}
        limits = device.adapter.properties("VkPhysicalDeviceVulkan12Properties")
        self.greatest_difference: int = limits.maxTimelineSemaphoreValueDifference
        self._clock = Clock((queue.timestamp_bits for queue in device.queues.values()), device.limits.timestampPeriod)
        self._masks = {
            queue.id: (_StageMasks(device, queue, second_scope), _StageMasks(device, queue, first_scope))
            for queue in self.topology.queues
        }
        self._idle: dict[tuple[str, bool], list[VulkanCommandList]] = defaultdict(list)
        self._lists: list[VulkanCommandList] = []
        self._submit = device.vk.unchecked("vkQueueSubmit2")
        self._progress = Progress(device, {queue: timeline.done for queue, timeline in self.timelines.items()})

    def lower(self, graph: ResolvedGraph, barriers: Sequence[Barrier]) -> VulkanBarrierCall:
        return VulkanBarrierCall(self.device, graph, barriers)

    def begin(self, queue: str, timestamps: int) -> VulkanCommandList:
        return self._begun(queue, timestamps, nested=False)

    def begin_nested(self, queue: str) -> VulkanCommandList:
        return self._begun(queue, 0, nested=True)

    def prepare(self, queue: str, waits: Sequence[Semaphore], signals: Sequence[Semaphore]) -> "_Batch":
        waiting, signalling = self._masks[queue]
        return _Batch(
            self.device.queues[queue],
            self._progress.pending[queue],
            _operations(waits, waiting),
            _operations(signals, signalling),
        )

    def submit(self, batch: "_Batch", commands: VulkanCommandList, values: Sequence[int]) -> None:
        self._require_open()
        batch.info.commandBufferInfoCount = len(commands.submit_info)
        batch.info.pCommandBufferInfos = commands.submit_info
        for position, value in enumerate(values):
            batch.valued[position].value = value
        with batch.queue.lock:
            result = self._submit(batch.queue.handle, 1, batch.info, NULL)
        if result:
            error = failure("vkQueueSubmit2", result)
            raise Rejected(str(error)) if result in _HARMLESS else error
        batch.pending.append(values[0])

    def wait(self, values: Mapping[str, int], seconds: float) -> bool:
        self._require_open()
        return self._progress.wait(values, seconds)

    def completed(self, queue: str) -> int:
        self._require_open()
        return self._progress.completed(queue)

    def drain(self) -> None:
        self._require_open()
        try:
            self.device.wait_idle()
        except VulkanError as error:
            raise failure(error.command, error.result) from None

    def close(self) -> None:
        for commands in self._lists:
            commands.destroy()
        for timeline in self.timelines.values():
            self.device.destroy(timeline.done, timeline.early)

    def _begun(self, queue: str, timestamps: int, *, nested: bool) -> VulkanCommandList:
        self._require_open()
        idle = self._idle[queue, nested]
        try:
            commands = idle.pop()
        except IndexError:
            commands = VulkanCommandList(self.device, self.device.queues[queue], self._clock, idle, nested)
            self._lists.append(commands)
        commands.begin(timestamps)
        return commands

    def _require_open(self) -> None:
        if self.device.closed:
            raise DeviceLost("the device was closed")

    def _timeline(self) -> Handle:
        kind = new("VkSemaphoreTypeCreateInfo", semaphoreType=lib.VK_SEMAPHORE_TYPE_TIMELINE)
        return self.device.create("Semaphore", new("VkSemaphoreCreateInfo", pNext=kind))


class _Batch:
    def __init__(self, queue: DeviceQueue, pending: deque[int], waits: Struct, signals: Struct) -> None:
        self.queue, self.pending, self._arrays = queue, pending, (waits, signals)
        fields = lib.VK_STRUCTURE_TYPE_SUBMIT_INFO_2, NULL, 0, len(waits), waits, 1, NULL, len(signals), signals
        self.info = ffi.new("VkSubmitInfo2 *", fields)
        self.valued = [signals[0], *waits]


def _operations(semaphores: Sequence[Semaphore], masks: Mapping[Mask, int]) -> Struct:
    kind = lib.VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO
    return ffi.new("VkSemaphoreSubmitInfo[]", [(kind, NULL, s.handle, s.value, masks[s.stages]) for s in semaphores])


class _StageMasks(dict[Mask, int]):
    """The flags of a wait or a signal, with the logically later or earlier stages spelt out.

    By the specification that is the same dependency. The Khronos layer, though, takes a semaphore's access scope to
    hold the named stages only, and would report a false hazard.
    """

    def __init__(self, device: Device, queue: Queue, scope: Callable[[Mask], frozenset[str]]) -> None:
        self._device, self._queue, self._scope = device, queue, scope

    def __missing__(self, stages: Mask) -> int:
        implied = self._scope(stages)
        if NO_STAGE in implied:
            implied = frozenset(["ALL_COMMANDS"])
        usable = [s for s in implied if queue_has_stage(self._queue.capabilities, s) and self._device.supports_stage(s)]
        self[stages] = stage_mask([*stages, *usable])
        return self[stages]
