"""A Vulkan driver that shows the loader a topology's queue families and runs them all on a one-queue driver.

Each method named after a Vulkan command replaces it. Every other command is the real driver's own pointer, and costs
nothing. An object serves one instance and one device.
"""

import traceback
from collections.abc import Callable, Mapping
from typing import Any

from syncproof.vulkan.api import (
    NULL,
    Functions,
    Handle,
    Struct,
    VulkanError,
    extensions_of,
    ffi,
    lib,
    new,
    output,
    text,
)
from syncproof.vulkan.instance import Driver
from syncproof_conformance.testdevice.aspects import AspectCopier
from syncproof_conformance.testdevice.orders import Order
from syncproof_conformance.testdevice.physical import PhysicalDevice, Traits
from syncproof_conformance.testdevice.queues import Batch, Operation, Queues
from syncproof_model.documents import Topology

_LOADER_MAGIC = 0x01CDC0DE  # the first word of a dispatchable handle, until the loader puts its table there
_STUCK_SECONDS = 1.0  # after this long, a wait without a time-out that would hang a GPU reports the device lost


class ManyQueueDriver(PhysicalDevice):
    def __init__(self, real: Driver, topology: Topology, traits: Traits, order: Order) -> None:
        super().__init__(topology, traits)
        self.queues = Queues(order, self._forward)
        self._real["vkGetInstanceProcAddr"] = real.entry
        self._callbacks: dict[str, Any] = {}
        self._handles: dict[tuple[int, int], Any] = {}
        self._names: Mapping[Handle, str] = {}
        self.entry = self._callback("vkGetInstanceProcAddr")

    def name_queues(self, names: Mapping[Handle, str]) -> None:
        """Say which of the topology's queues each handle stands for."""
        self._names = names

    # Looking commands up

    def vkGetInstanceProcAddr(self, instance: Handle, name: Any) -> Any:
        return self._intercept(text(name), self._real["vkGetInstanceProcAddr"](instance, name))

    def vkGetDeviceProcAddr(self, device: Handle, name: Any) -> Any:
        return self._intercept(text(name), self._real["vkGetDeviceProcAddr"](device, name))

    def _intercept(self, name: str, pointer: Any) -> Any:
        command = name if hasattr(self, name) else name.removesuffix("KHR")
        if pointer == NULL or not hasattr(self, command):
            # The real driver would dereference a pretended queue, so it must never be given one.
            return NULL if name.startswith(("vkQueue", "vkGetQueue")) else pointer
        self._real[command] = ffi.cast(f"PFN_{command}", pointer)
        return ffi.cast("PFN_vkVoidFunction", self._callback(command))

    def _callback(self, command: str) -> Any:
        if command not in self._callbacks:
            ctype = ffi.typeof(f"PFN_{command}")
            # Left to itself, cffi turns an exception into 0, which is VK_SUCCESS.
            error = {"enum": lib.VK_ERROR_UNKNOWN, "void": None}.get(ctype.result.kind, NULL)
            self._callbacks[command] = ffi.callback(ctype, getattr(self, command), error, _as_result)
        return self._callbacks[command]

    # The device and its objects

    def vkCreateDevice(self, physical: Handle, info: Struct, allocator: Struct, out: Any) -> Any:
        one_queue = new("VkDeviceQueueCreateInfo", pQueuePriorities=[1.0])
        mine = ffi.new("VkDeviceCreateInfo *", info[0])
        mine.queueCreateInfoCount, mine.pQueueCreateInfos = 1, one_queue
        result = self._real["vkCreateDevice"](physical, mine, allocator, out)
        if result == lib.VK_SUCCESS:
            self._vk = Functions(self._real["vkGetDeviceProcAddr"], out[0])
            self._real_queue = output("VkQueue", self._vk.vkGetDeviceQueue, out[0], 0, 0)
            self._copier = AspectCopier(self._vk, out[0])
        return result

    def vkDestroyDevice(self, device: Handle, allocator: Struct) -> None:
        self._copier.destroy()
        self._real["vkDestroyDevice"](device, allocator)

    def vkGetDeviceQueue(self, _device: Handle, family: int, index: int, out: Any) -> None:
        out[0] = ffi.cast(
            "VkQueue", self._handles.setdefault((family, index), ffi.new("uintptr_t[8]", [_LOADER_MAGIC]))
        )

    def vkGetDeviceQueue2(self, device: Handle, info: Struct, out: Any) -> None:
        self.vkGetDeviceQueue(device, info.queueFamilyIndex, info.queueIndex, out)

    def vkCreateCommandPool(self, device: Handle, info: Struct, allocator: Struct, out: Any) -> Any:
        mine = ffi.new("VkCommandPoolCreateInfo *", info[0])
        mine.queueFamilyIndex = 0
        return self._real["vkCreateCommandPool"](device, mine, allocator, out)

    def vkSetDebugUtilsObjectNameEXT(self, _device: Handle, _info: Struct) -> int:
        return lib.VK_SUCCESS  # it could name a pretended queue; the layer keeps names itself

    vkSetDebugUtilsObjectTagEXT = vkSetDebugUtilsObjectNameEXT

    def vkCreateSemaphore(self, device: Handle, info: Struct, allocator: Struct, out: Any) -> Any:
        result = self._real["vkCreateSemaphore"](device, info, allocator, out)
        if result == lib.VK_SUCCESS:
            kind = next(extensions_of(info, "VkSemaphoreTypeCreateInfo"), None)
            timeline = kind is not None and kind.semaphoreType == lib.VK_SEMAPHORE_TYPE_TIMELINE
            self.queues.add_semaphore(out[0], kind.initialValue if kind and timeline else None)
        return result

    def vkDestroySemaphore(self, device: Handle, semaphore: Handle, allocator: Struct) -> None:
        self.queues.remove_semaphore(semaphore)
        self._real["vkDestroySemaphore"](device, semaphore, allocator)

    def vkCmdCopyImage(self, commands: Handle, *arguments: Any) -> None:
        source, source_layout, target, target_layout, count, regions = arguments
        for region in _items(regions, count):
            self._copier.record(commands, (source, source_layout), (target, target_layout), region)

    # Submitting. The caller's arrays die when the call returns, so batches are copies.

    def vkQueueSubmit2(self, queue: Handle, count: int, submits: Struct, fence: Handle) -> int:
        def operations(items: Struct, length: int) -> list[Operation]:
            return [Operation(item.semaphore, item.value, item.stageMask) for item in _items(items, length)]

        batches = [
            Batch(
                operations(submit.pWaitSemaphoreInfos, submit.waitSemaphoreInfoCount),
                [item.commandBuffer for item in _items(submit.pCommandBufferInfos, submit.commandBufferInfoCount)],
                operations(submit.pSignalSemaphoreInfos, submit.signalSemaphoreInfoCount),
                fence if index == count - 1 else NULL,
            )
            for index, submit in enumerate(_items(submits, count))
        ]
        self.queues.submit(self._names[queue], batches or [Batch([], [], [], fence)])
        return lib.VK_SUCCESS

    def vkQueueSubmit(self, _queue: Handle, _count: int, _submits: Struct, _fence: Handle) -> int:
        raise NotImplementedError("The test device takes vkQueueSubmit2 only.")

    def _forward(self, batch: Batch) -> None:
        def operations(items: list[Operation]) -> list[tuple[Any, ...]]:
            return [(lib.VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, o.semaphore, o.value, o.stages) for o in items]

        submit = new(
            "VkSubmitInfo2",
            pWaitSemaphoreInfos=operations(batch.waits),
            pCommandBufferInfos=[(lib.VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL, c) for c in batch.commands],
            pSignalSemaphoreInfos=operations(batch.signals),
        )
        self._vk.vkQueueSubmit2(self._real_queue, 1, submit, batch.fence)

    def vkSignalSemaphore(self, device: Handle, info: Struct) -> Any:
        with self.queues.lock:
            self._vk.vkQueueWaitIdle(self._real_queue)  # or a lower signal still on its way would come second
            rises = self.queues.signal(info.semaphore, info.value)
            return self._real["vkSignalSemaphore"](device, info) if rises else lib.VK_SUCCESS

    # Presenting

    def vkAcquireNextImageKHR(
        self, device: Handle, swapchain: Handle, timeout: int, semaphore: Handle, fence: Handle, out: Any
    ) -> Any:
        return self._acquired(
            self._real["vkAcquireNextImageKHR"](device, swapchain, timeout, semaphore, fence, out), semaphore
        )

    def vkAcquireNextImage2KHR(self, device: Handle, info: Struct, out: Any) -> Any:
        return self._acquired(self._real["vkAcquireNextImage2KHR"](device, info, out), info.semaphore)

    def _acquired(self, result: int, semaphore: Handle) -> int:
        if result in (lib.VK_SUCCESS, lib.VK_SUBOPTIMAL_KHR) and semaphore != NULL:
            self.queues.signal(semaphore, 0)
        return result

    def vkQueuePresentKHR(self, _queue: Handle, info: Struct) -> Any:
        """The caller needs the real result, so a present is not held back: what it waits for runs now."""
        with self.queues.lock:
            needs = [
                self.queues.need(semaphore, 0) for semaphore in _items(info.pWaitSemaphores, info.waitSemaphoreCount)
            ]
            if not self.queues.run_until(lambda: all(map(self.queues.met, needs)), _STUCK_SECONDS):
                return lib.VK_ERROR_DEVICE_LOST
            return self._real["vkQueuePresentKHR"](self._real_queue, info)

    # Every way in which the host can wait or poll

    def vkQueueWaitIdle(self, queue: Handle) -> Any:
        return self._idle(self._names[queue])

    def vkDeviceWaitIdle(self, _device: Handle) -> Any:
        return self._idle(None)

    def _idle(self, queue: str | None) -> Any:
        with self.queues.lock:
            emptied = self.queues.run_until(lambda: self.queues.is_empty(queue), _STUCK_SECONDS)
            result = self._vk.vkQueueWaitIdle(self._real_queue)
            return result if emptied else lib.VK_ERROR_DEVICE_LOST

    def vkWaitSemaphores(self, device: Handle, info: Struct, timeout: int) -> Any:
        needs = [self.queues.need(info.pSemaphores[n], info.pValues[n]) for n in range(info.semaphoreCount)]
        enough = any if info.flags & lib.VK_SEMAPHORE_WAIT_ANY_BIT else all
        if not self._host_wait(lambda: enough(map(self.queues.met, needs)), info.pSemaphores[0], timeout):
            return lib.VK_TIMEOUT
        return self._real["vkWaitSemaphores"](device, info, timeout)

    def vkWaitForFences(self, device: Handle, count: int, fences: Any, wait_all: int, timeout: int) -> Any:
        enough = all if wait_all else any
        if not self._host_wait(
            lambda: enough(not self.queues.holds_fence(f) for f in fences[0:count]), fences[0], timeout
        ):
            return lib.VK_TIMEOUT
        return self._real["vkWaitForFences"](device, count, fences, wait_all, timeout)

    def _host_wait(self, done: Callable[[], bool], subject: Handle, nanoseconds: int) -> bool:
        """A wait with no time to wait is a poll."""
        with self.queues.lock:
            if nanoseconds:
                return self.queues.run_until(done, nanoseconds / 1e9)
            if not done():
                self.queues.poll(subject)
            return done()

    def vkGetSemaphoreCounterValue(self, device: Handle, semaphore: Handle, out: Any) -> Any:
        self.queues.poll(semaphore)
        return self._real["vkGetSemaphoreCounterValue"](device, semaphore, out)

    def vkGetFenceStatus(self, device: Handle, fence: Handle) -> Any:
        self.queues.poll(fence)
        return self._real["vkGetFenceStatus"](device, fence)

    def vkGetQueryPoolResults(self, device: Handle, pool: Handle, *arguments: Any) -> Any:
        """Which submission writes a query is not known here, so waiting for one runs all that can run."""
        _first, count, _size, data, stride, how = arguments
        if how & lib.VK_QUERY_RESULT_WAIT_BIT:
            self.queues.run_until(self.queues.is_empty, 0)
        else:
            self.queues.poll(pool)
        result = self._real["vkGetQueryPoolResults"](device, pool, *arguments)
        if (
            self._traits.timestamp_bits and how & lib.VK_QUERY_RESULT_64_BIT
        ):  # only a timestamp gets large enough to wrap
            for query in range(count):
                ffi.cast("uint64_t *", data)[query * stride // 8] %= 1 << self._traits.timestamp_bits
        return result


def _items(pointer: Struct, length: int) -> list[Any]:
    return [pointer[index] for index in range(length)]


def _as_result(_kind: object, error: BaseException, _traceback: object) -> int | None:
    """The real driver's error passes through. Any other is printed, and the command returns VK_ERROR_UNKNOWN."""
    if isinstance(error, VulkanError):
        return error.result
    traceback.print_exception(error)
    return None
