"""A swapchain with its surface and its binary semaphores. It presents on the primary graphics queue."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from syncproof.runtime.backend.bindings import SwapchainImage
from syncproof.runtime.errors import DeviceLost, TimedOut
from syncproof.vulkan.api import NULL, Handle, Struct, VulkanError, ffi, lib, listed, new, output
from syncproof.vulkan.backend_commands import failure
from syncproof.vulkan.device import Device, DeviceQueue
from syncproof.vulkan.formats import supported_usage
from syncproof.vulkan.instance import Instance
from syncproof.vulkan.names import constant, format_name, format_value
from syncproof.vulkan.resources import Image
from syncproof_model.documents import Unavailable, primary_queue

Surface: TypeAlias = Callable[[Instance], Handle]
"""Makes a VkSurfaceKHR, which the swapchain then owns."""

_ANY_EXTENT = 2**32 - 1
_ACQUIRE_NANOSECONDS = 30 * 10**9
_ACQUIRE_ATTEMPTS = 16  # a window that is being resized can outdate several new swapchains in a row


def headless(instance: Instance) -> Handle:
    """A surface that shows nothing."""
    return _create_surface(instance, "VK_EXT_headless_surface", "HeadlessSurface", "EXT")


def xlib(display: int, window: int) -> Surface:
    """The surface of an X11 window, from the address of its `Display` and its id."""
    fields = {"dpy": ffi.cast("struct Display *", display), "window": window}
    return lambda instance: _create_surface(instance, "VK_KHR_xlib_surface", "XlibSurface", "KHR", **fields)


def _create_surface(instance: Instance, extension: str, kind: str, vendor: str, **fields: Any) -> Handle:
    if extension not in instance.extensions:
        raise Unavailable(f"This Vulkan driver has no {extension}. Choose the device `lavapipe`, which has.")
    create, info = getattr(instance.vk, f"vkCreate{kind}{vendor}"), new(f"Vk{kind}CreateInfo{vendor}", **fields)
    return output("VkSurfaceKHR", create, instance.handle, info, NULL)


class Swapchain:
    """`size` counts only where the surface has none of its own. `extent` is the real size, and follows the window's."""

    def __init__(
        self,
        device: Device,
        size: tuple[int, int],
        surface: Surface = headless,
        format: str = "B8G8R8A8_UNORM",
        present_mode: str = "FIFO",
    ) -> None:
        self.device, self.format = device, format
        self.images: Sequence[Image] = []
        self.handle: Handle = NULL
        self._size, self._present_mode, self._outdated = size, constant("PRESENT_MODE", present_mode), False
        self._rendered: list[Handle] = []
        self._acquire_semaphores: dict[Handle, bool] = {}  # whether each is free
        self._surface = surface(device.instance)
        self._fence, self._acquiring = device.create("Fence", new("VkFenceCreateInfo")), False
        try:
            self._queue = self._presenting_queue()
            self._color_space = self._require_support(present_mode)
            self.recreate()
        except BaseException:
            self.destroy()
            raise

    @property
    def extent(self) -> tuple[int, int]:
        return self.images[0].extent[:2]

    def resize(self, size: tuple[int, int]) -> None:
        _extent(self._capabilities(), size)  # a size that is refused is not kept
        self._size = size
        self.recreate()

    def acquire(self) -> SwapchainImage:
        """The next image. If the window has changed, the swapchain is made anew first."""
        for _ in range(_ACQUIRE_ATTEMPTS):
            if self._outdated:
                self.recreate()
            if acquired := self._try_acquire():
                return acquired
        raise VulkanError("vkAcquireNextImageKHR", lib.VK_ERROR_OUT_OF_DATE_KHR)

    def present(self, acquired: SwapchainImage) -> None:
        """Show an image, once the submitted work has signalled its `rendered`."""
        info = new(
            "VkPresentInfoKHR",
            pWaitSemaphores=[acquired.rendered],
            pSwapchains=[self.handle],
            pImageIndices=[self.images.index(acquired.image)],
        )
        with self._queue.lock:
            self._noting_change("vkQueuePresentKHR", self._queue.handle, info)

    def abandon(self) -> None:
        """Give up an acquired image, whatever became of its semaphores. The next `acquire` starts afresh."""
        self._outdated = True

    def recycle(self, acquired: SwapchainImage) -> None:
        """The work that waited for `acquired` has finished, so its semaphore can serve again."""
        if any(handle is acquired.acquired for handle in self._acquire_semaphores):
            self._acquire_semaphores[acquired.acquired] = True

    def recreate(self) -> None:
        """Replace the images and all semaphores. An image that was acquired and not presented is given up."""
        device, able = self.device, self._capabilities()
        extent = _extent(able, self._size)
        usage = {
            n for n in supported_usage(device, self.format) if constant("IMAGE_USAGE", n) & able.supportedUsageFlags
        }
        info = new(
            "VkSwapchainCreateInfoKHR",
            surface=self._surface,
            minImageCount=min(able.minImageCount + 1, able.maxImageCount or able.minImageCount + 1),
            imageFormat=format_value(self.format),
            imageColorSpace=self._color_space,
            imageExtent=extent,
            imageArrayLayers=1,
            imageUsage=sum(constant("IMAGE_USAGE", name) for name in usage),
            preTransform=able.currentTransform,
            compositeAlpha=able.supportedCompositeAlpha & -able.supportedCompositeAlpha,  # the lowest bit: opaque
            presentMode=self._present_mode,
            oldSwapchain=self.handle,
        )
        self._finish_work()
        try:
            replacement = device.create("SwapchainKHR", info)
        finally:
            self._destroy_chain()  # the call retires the old swapchain even if it fails
        self.handle, self._outdated = replacement, False
        handles = listed("VkImage", device.vk.vkGetSwapchainImagesKHR, device.handle, self.handle)
        self.images = [self._wrap(handle, (*extent, 1), usage) for handle in handles]
        self._rendered = [self._semaphore() for _ in handles]

    def destroy(self) -> None:
        if self._surface is not None and not self.device.closed:
            with contextlib.suppress(DeviceLost):  # which counts as idle
                self._finish_work()
            self._destroy_chain()
            self.device.destroy(self._fence)
            self.device.instance.vk.vkDestroySurfaceKHR(self.device.instance.handle, self._surface, NULL)
        self._surface = None

    def _capabilities(self) -> Struct:
        ask = self.device.instance.vk.vkGetPhysicalDeviceSurfaceCapabilitiesKHR
        return output("VkSurfaceCapabilitiesKHR", ask, self.device.adapter.handle, self._surface)

    def _try_acquire(self) -> SwapchainImage | None:
        """None if the swapchain is out of date."""
        self._finish_acquire()
        semaphore = next((handle for handle, free in self._acquire_semaphores.items() if free), None)
        semaphore = semaphore or self._semaphore()
        self._acquire_semaphores[semaphore] = True  # an acquire that fails leaves it as it was
        index = ffi.new("uint32_t *")
        arguments = self.device.handle, self.handle, _ACQUIRE_NANOSECONDS, semaphore, self._fence, index
        result = self._noting_change("vkAcquireNextImageKHR", *arguments)
        if result == lib.VK_ERROR_OUT_OF_DATE_KHR:
            return None
        if result in (lib.VK_TIMEOUT, lib.VK_NOT_READY):
            raise TimedOut("the window gave back no swapchain image")
        self._acquiring, self._acquire_semaphores[semaphore] = True, False
        return SwapchainImage(self.images[index[0]], semaphore, self._rendered[index[0]])

    def _wrap(self, handle: Handle, extent: tuple[int, int, int], usage: set[str]) -> Image:
        return Image(self.device, self.format, extent, usage, name="swapchain", handle=handle)

    def _semaphore(self) -> Handle:
        return self.device.create("Semaphore", new("VkSemaphoreCreateInfo"))

    def _noting_change(self, command: str, *arguments: Any) -> int:
        result: int = self.device.vk.unchecked(command)(*arguments)
        if result in (lib.VK_ERROR_OUT_OF_DATE_KHR, lib.VK_SUBOPTIMAL_KHR):
            self._outdated = True
        elif result < 0:
            raise failure(command, result)
        return result

    def _finish_acquire(self) -> None:
        """Only the fence tells that an acquire which no work waited for is done with its semaphore."""
        if self._acquiring:
            device, wait = self.device, self.device.vk.unchecked("vkWaitForFences")
            result = wait(device.handle, 1, [self._fence], True, _ACQUIRE_NANOSECONDS)
            if result == lib.VK_TIMEOUT:
                raise TimedOut("the window has not let go of the image that was acquired last")
            if result != lib.VK_SUCCESS:
                raise failure("vkWaitForFences", result)
            self._acquiring = False
            device.vk.vkResetFences(device.handle, 1, [self._fence])

    def _finish_work(self) -> None:
        """A present signals nothing that the host could wait for, so only an idle device is known to be done."""
        try:
            self.device.wait_idle()
        except VulkanError as error:
            raise failure(error.command, error.result) from None
        self._finish_acquire()

    def _destroy_chain(self) -> None:
        for image in self.images:
            image.destroy()
        self.device.destroy(self.handle, *self._rendered, *self._acquire_semaphores)
        self.handle, self._acquire_semaphores, self._outdated = NULL, {}, True

    def _presenting_queue(self) -> DeviceQueue:
        device, primary = self.device, primary_queue(self.device.topology.queues)
        ask = device.instance.vk.vkGetPhysicalDeviceSurfaceSupportKHR
        device.require("Presenting", "VK_KHR_swapchain")
        if not (
            primary and output("VkBool32", ask, device.adapter.handle, device.family(primary.family), self._surface)
        ):
            raise Unavailable(f"No graphics queue of {device.adapter.name} can present to this surface.")
        return device.queues[primary.id]

    def _require_support(self, present_mode: str) -> int:
        """The colour space that goes with the format."""
        vk, asked = self.device.instance.vk, (self.device.adapter.handle, self._surface)
        formats = listed("VkSurfaceFormatKHR", vk.vkGetPhysicalDeviceSurfaceFormatsKHR, *asked)
        spaces = {format_name(offer.format): int(offer.colorSpace) for offer in reversed(formats)}
        if self.format not in spaces:
            raise Unavailable(f"The surface has no format {self.format}; it has {', '.join(sorted(spaces))}.")
        if self._present_mode not in listed("VkPresentModeKHR", vk.vkGetPhysicalDeviceSurfacePresentModesKHR, *asked):
            raise Unavailable(f"The surface has no present mode {present_mode}; every surface has FIFO.")
        return spaces[self.format]


def _extent(able: Struct, wanted: tuple[int, int]) -> tuple[int, int]:
    least, most = able.minImageExtent, able.maxImageExtent
    width, height = wanted
    if able.currentExtent.width != _ANY_EXTENT:
        width, height = able.currentExtent.width, able.currentExtent.height
    if not (max(least.width, 1) <= width <= most.width and max(least.height, 1) <= height <= most.height):
        raise Unavailable(f"The surface cannot have a swapchain of {width} x {height}. Is the window minimized?")
    return width, height
