"""The calls that a program makes outside command buffers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from syncproof_model.documents import encode

from .dependencies import old_stages
from .resources import Buffer, Image
from .shapes import WHOLE_SIZE, Json, bits, chained, extent, in_hex, struct

Line: TypeAlias = Json

FAMILIES = ("GRAPHICS|COMPUTE|TRANSFER", "COMPUTE|TRANSFER", "TRANSFER")
QUEUES_EACH = 2
IMAGE_BYTES = 1 << 16
"""What every image is said to need."""
_FOREVER = 2**64 - 1
_BUFFER_USAGE = (
    "TRANSFER_SRC|TRANSFER_DST|UNIFORM_TEXEL_BUFFER|STORAGE_TEXEL_BUFFER|UNIFORM_BUFFER|STORAGE_BUFFER|INDEX_BUFFER|"
    "VERTEX_BUFFER|INDIRECT_BUFFER|SHADER_DEVICE_ADDRESS|ACCELERATION_STRUCTURE_STORAGE|"
    "ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY"
)
_CORE_FEATURES = ("synchronization2", "dynamicRendering", "timelineSemaphore", "bufferDeviceAddress", "multiview")


class Sync(NamedTuple):
    """A wait or a signal. A binary semaphore's value is 0."""

    semaphore: int
    value: int = 0
    stages: str = "ALL_COMMANDS"


@dataclass
class Batch:
    commands: Sequence[Any] = ()
    """Anything with the `handle` of a command buffer."""
    waits: Sequence[Sync] = ()
    signals: Sequence[Sync] = ()


class Stream:
    """A device with two queues in each of `FAMILIES`. Queue 0 and 1 are the first family's, 2 and 3 the next's.

    `features` are those beyond the usual ones of Vulkan 1.3, such as `maintenance9`.
    """

    def __init__(self, *features: str) -> None:
        header = {"source-path": "generated.gfxr", "gfxrecon-version": "1.0.5", "vulkan-version": "1.4.357"}
        self.lines: list[Line] = [{"header": header}]
        self._handles = count(1)
        self._views: dict[Image, int] = {}
        self.instance, self.adapter, self.device = self.handle(), self.handle(), self.handle()
        application = struct("ApplicationInfo", apiVersion=1 << 22 | 3 << 12)
        info = struct("InstanceCreateInfo", pApplicationInfo=application)
        self.call("vkCreateInstance", "VK_SUCCESS", pCreateInfo=info, pAllocator=None, pInstance=self.instance)
        adapters = {"pPhysicalDeviceCount": 1, "pPhysicalDevices": [self.adapter]}
        self.call("vkEnumeratePhysicalDevices", "VK_SUCCESS", instance=self.instance, **adapters)
        self._create_device(features)
        self.queues = [self.handle() for _ in range(len(FAMILIES) * QUEUES_EACH)]
        for number, queue in enumerate(self.queues):
            family, index = divmod(number, QUEUES_EACH)
            self.on_device("vkGetDeviceQueue", None, queueFamilyIndex=family, queueIndex=index, pQueue=queue)

    def handle(self) -> int:
        return next(self._handles)

    def call(self, name: str, result: str | None = None, /, **arguments: Any) -> int:
        """Adds a line, and gives its index."""
        index = len(self.lines) - 1
        returned = {"return": result} if result else {}
        self.lines.append({"index": index, "function": {"name": name, "thread": 1, **returned, "args": arguments}})
        return index

    def on_device(self, name: str, result: str | None = "VK_SUCCESS", /, **arguments: Any) -> int:
        return self.call(name, result, device=self.device, **arguments)

    def create(self, kind: str, output: str = "", /, **fields: Any) -> int:
        """`vkCreateKind`, with these fields of its `VkKindCreateInfo`."""
        stem = kind.removesuffix("KHR").removesuffix("2")
        info, handle = struct(f"{stem}CreateInfo{kind.removeprefix(stem)}", **fields), self.handle()
        self.on_device(f"vkCreate{kind}", pCreateInfo=info, pAllocator=None, **{output or f"p{stem}": handle})
        return handle

    def encoded(self) -> bytes:
        """The file that `syncproof check` reads."""
        return b"".join(map(encode, self.lines))

    def memory(self, size: int) -> int:
        memory, addressed = self.handle(), struct("MemoryAllocateFlagsInfo", flags=2)
        info = struct("MemoryAllocateInfo", allocationSize=size, pNext=addressed)
        self.on_device("vkAllocateMemory", pAllocateInfo=info, pAllocator=None, pMemory=memory)
        return memory

    def buffer(self, size: int = 256, *, memory: int = 0, offset: int = 0, shared: bool = False) -> Buffer:
        handle = self.create("Buffer", size=size, usage=bits("BUFFER_USAGE", _BUFFER_USAGE), **_sharing(shared))
        memory = self._bind("Buffer", handle, size, memory, offset)
        buffer = Buffer(handle, memory, (memory << 32) + offset, size)
        self.on_device(
            "vkGetBufferDeviceAddress", buffer.address, pInfo=struct("BufferDeviceAddressInfo", buffer=handle)
        )
        return buffer

    def image(
        self,
        format: str = "R8G8B8A8_UNORM",
        size: tuple[int, int, int] = (16, 16, 1),
        *,
        memory: int = 0,
        offset: int = 0,
        shared: bool = False,
        flags: str = "",
        usage: str = "",
        **counts: Any,
    ) -> Image:
        """In the layout `UNDEFINED`. `counts` are its `mips`, `layers` and `samples`."""
        image = Image(0, 0, format, size, **counts)
        usages = ["TRANSFER_SRC|TRANSFER_DST|SAMPLED", usage]
        if "BLOCK" not in format and "PLANE" not in format:
            usages.append(f"INPUT_ATTACHMENT|{'COLOR' if image.is_colour else 'DEPTH_STENCIL'}_ATTACHMENT")
            usages.append("STORAGE" * (image.is_colour and image.samples == 1))
        image = image.at(usage=bits("IMAGE_USAGE", "|".join(usages)))
        handle = self.create(
            "Image",
            flags=bits("IMAGE_CREATE", flags),
            imageType="3D" if size[2] > 1 else "2D",
            format=format,
            extent=extent(*size),
            mipLevels=image.mips,
            arrayLayers=image.layers,
            samples=str(image.samples),
            usage=image.usage,
            **_sharing(shared),
        )
        return image.at(handle=handle, memory=self._bind("Image", handle, IMAGE_BYTES, memory, offset))

    def view(self, part: Image) -> int:
        """A 2D view, or an array of them, of the mips and layers that `part` selects."""
        key = part.at(layout="", offset=(0, 0, 0), extent=None)
        if key not in self._views:
            fields = {"image": part.handle, "format": part.format, "subresourceRange": part.subresource_range()}
            shape = "2D_ARRAY" if part.layers > 1 else "2D"
            self._views[key] = self.create("ImageView", "pView", viewType=shape, **fields)
        return self._views[key]

    def destroy(self, resource: Buffer | Image) -> None:
        kind = type(resource).__name__
        self.on_device(f"vkDestroy{kind}", None, **{kind.lower(): resource.handle}, pAllocator=None)

    def name(self, resource: Buffer | Image, name: str) -> None:
        named = {"objectType": type(resource).__name__.upper(), "objectHandle": resource.handle, "pObjectName": name}
        self.on_device("vkSetDebugUtilsObjectNameEXT", pNameInfo=struct("DebugUtilsObjectNameInfoEXT", **named))

    def semaphore(self, initial: int | None = None) -> int:
        """A timeline with this value, or else a binary semaphore."""
        timeline = struct("SemaphoreTypeCreateInfo", semaphoreType="TIMELINE", initialValue=initial)
        return self.create("Semaphore", pNext=None if initial is None else timeline)

    def fence(self, *, signalled: bool = False) -> int:
        return self.create("Fence", flags=int(signalled))

    def event(self) -> int:
        return self.create("Event")

    def submit(self, *batches: Batch, queue: int = 0, fence: int = 0, old: bool = False) -> int:
        """`old` is `vkQueueSubmit`, whose signals cover all commands."""
        infos = [(_old_submit_info if old else submit_info)(batch) for batch in batches]
        name, submits = f"vkQueueSubmit{'' if old else 2}", {"submitCount": len(infos), "pSubmits": infos or None}
        return self.call(name, "VK_SUCCESS", queue=self.queues[queue], **submits, fence=fence)

    def wait_for_fences(self, *fences: int, wait_all: bool = True, result: str = "VK_SUCCESS") -> None:
        self.on_device(
            "vkWaitForFences", result, fenceCount=len(fences), pFences=[*fences], waitAll=wait_all, timeout=_FOREVER
        )

    def wait_for_values(self, *waits: Sync, wait_all: bool = True, result: str = "VK_SUCCESS") -> None:
        semaphores, values, _ = zip(*waits, strict=True)
        info = struct("SemaphoreWaitInfo", flags=int(not wait_all), pSemaphores=semaphores, pValues=values)
        self.on_device("vkWaitSemaphores", result, pWaitInfo=info, timeout=_FOREVER)

    def wait_idle(self, queue: int | None = None) -> None:
        if queue is None:
            self.on_device("vkDeviceWaitIdle")
        else:
            self.call("vkQueueWaitIdle", "VK_SUCCESS", queue=self.queues[queue])

    def signal(self, semaphore: int, value: int) -> None:
        self.on_device("vkSignalSemaphore", pSignalInfo=struct("SemaphoreSignalInfo", semaphore=semaphore, value=value))

    def swapchain(self, count: int = 2) -> tuple[int, list[Image]]:
        images = [Image(self.handle(), 0, "B8G8R8A8_UNORM", (16, 16, 1)) for _ in range(count)]
        surface, info = self.handle(), struct("HeadlessSurfaceCreateInfoEXT")
        made = {"instance": self.instance, "pCreateInfo": info, "pAllocator": None, "pSurface": surface}
        self.call("vkCreateHeadlessSurfaceEXT", "VK_SUCCESS", **made)
        swapchain = self.create(
            "SwapchainKHR",
            surface=surface,
            minImageCount=count,
            imageFormat=images[0].format,
            imageExtent={"width": 16, "height": 16},
            imageArrayLayers=1,
            imageUsage=bits("IMAGE_USAGE", "COLOR_ATTACHMENT|TRANSFER_DST|TRANSFER_SRC"),
            preTransform="IDENTITY_BIT",
            compositeAlpha="OPAQUE_BIT",
            presentMode="FIFO",
        )
        listed = {"pSwapchainImageCount": count, "pSwapchainImages": [image.handle for image in images]}
        self.on_device("vkGetSwapchainImagesKHR", swapchain=swapchain, **listed)
        return swapchain, images

    def acquire(
        self, swapchain: int, index: int, semaphore: int = 0, fence: int = 0, result: str = "VK_SUCCESS"
    ) -> None:
        signals = {"semaphore": semaphore, "fence": fence}
        self.on_device(
            "vkAcquireNextImageKHR", result, swapchain=swapchain, timeout=_FOREVER, **signals, pImageIndex=index
        )

    def present(self, swapchain: int, index: int, *waits: int, queue: int = 0, result: str = "VK_SUCCESS") -> None:
        info = struct("PresentInfoKHR", pWaitSemaphores=waits, pSwapchains=[swapchain], pImageIndices=[index])
        self.call("vkQueuePresentKHR", result, queue=self.queues[queue], pPresentInfo=info)

    def map(self, memory: int) -> None:
        self.on_device("vkMapMemory", memory=memory, offset=0, size=WHOLE_SIZE, flags=in_hex(0), ppData="0x7f0000")

    def _create_device(self, features: Sequence[str]) -> None:
        shape = {"queueCount": QUEUES_EACH, "timestampValidBits": 64, "minImageTransferGranularity": extent(1, 1, 1)}
        families = [struct("QueueFamilyProperties", queueFlags=bits("QUEUE", caps), **shape) for caps in FAMILIES]
        listed = {"pQueueFamilyPropertyCount": len(families), "pQueueFamilyProperties": families}
        self.call("vkGetPhysicalDeviceQueueFamilyProperties", physicalDevice=self.adapter, **listed)
        priorities = [1.0] * QUEUES_EACH
        queues = [struct("DeviceQueueCreateInfo", queueFamilyIndex=n, pQueuePriorities=priorities) for n in range(3)]
        extensions = [f"VK_KHR_{name}" for name in ("swapchain", *features) if name.islower()]
        chain = chained(*map(_feature, (*_CORE_FEATURES, *features)))
        info = struct("DeviceCreateInfo", pQueueCreateInfos=queues, ppEnabledExtensionNames=extensions, pNext=chain)
        made = {"pCreateInfo": info, "pAllocator": None, "pDevice": self.device}
        self.call("vkCreateDevice", "VK_SUCCESS", physicalDevice=self.adapter, **made)

    def _bind(self, kind: str, handle: int, size: int, memory: int, offset: int) -> int:
        needs, named = struct("MemoryRequirements", size=size, alignment=64, memoryTypeBits=1), {kind.lower(): handle}
        self.on_device(f"vkGet{kind}MemoryRequirements", None, **named, pMemoryRequirements=needs)
        memory = memory or self.memory(size)
        self.on_device(f"vkBind{kind}Memory", **named, memory=memory, memoryOffset=offset)
        return memory


def _feature(name: str) -> Json:
    """The structure that holds only this feature. The binding is older than some of them."""
    words = re.sub(r"([A-Z]|\d+)", r"_\1", name).upper()
    suffix = "_KHR" * name.startswith("maintenance")
    return {"sType": f"VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_{words}_FEATURES{suffix}", name: True}


def _sharing(shared: bool) -> Json:
    return {"sharingMode": "CONCURRENT", "pQueueFamilyIndices": list(range(len(FAMILIES)))} if shared else {}


def submit_info(batch: Batch) -> Json:
    def infos(operations: Sequence[Sync]) -> list[Json]:
        return [struct("SemaphoreSubmitInfo", semaphore=s, value=v, stageMask=stages) for s, v, stages in operations]

    return struct(
        "SubmitInfo2",
        pWaitSemaphoreInfos=infos(batch.waits),
        pCommandBufferInfos=[struct("CommandBufferSubmitInfo", commandBuffer=c.handle) for c in batch.commands],
        pSignalSemaphoreInfos=infos(batch.signals),
    )


def _old_submit_info(batch: Batch) -> Json:
    waited, signalled = [wait.value for wait in batch.waits], [signal.value for signal in batch.signals]
    values = struct("TimelineSemaphoreSubmitInfo", pWaitSemaphoreValues=waited, pSignalSemaphoreValues=signalled)
    return struct(
        "SubmitInfo",
        pWaitSemaphores=[wait.semaphore for wait in batch.waits],
        pWaitDstStageMask=[old_stages(wait.stages) for wait in batch.waits],
        pCommandBuffers=[commands.handle for commands in batch.commands],
        pSignalSemaphores=[signal.semaphore for signal in batch.signals],
        pNext=values if any(waited + signalled) else None,
    )
