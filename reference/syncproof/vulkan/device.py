"""A logical device with the queues of a topology, and the Vulkan objects that live on it."""

import collections
import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from syncproof.vulkan.adapter import Adapter, adapters
from syncproof.vulkan.allocator import Allocator
from syncproof.vulkan.api import NULL, Functions, Handle, Struct, VulkanError, address, ffi, lib, new, output
from syncproof.vulkan.instance import Driver, Instance, Lavapipe, Message
from syncproof_model.documents import Queue, Topology, Unavailable
from syncproof_model.documents.base import MOST_QUEUES

# The stages that a mask may name only with a feature.
_STAGE_FEATURES = {
    "GEOMETRY_SHADER": "geometryShader",
    "TESSELLATION_CONTROL_SHADER": "tessellationShader",
    "TESSELLATION_EVALUATION_SHADER": "tessellationShader",
    "MESH_SHADER": "meshShader",
    "TASK_SHADER": "taskShader",
    "RAY_TRACING_SHADER": "rayTracingPipeline",
    "ACCELERATION_STRUCTURE_BUILD": "accelerationStructure",
    "ACCELERATION_STRUCTURE_COPY": "rayTracingMaintenance1",
    "CONDITIONAL_RENDERING": "conditionalRendering",
    "TRANSFORM_FEEDBACK": "transformFeedback",
}


@dataclass(frozen=True)
class DeviceQueue:
    """The real queue that stands for one of the topology's. `family` is the device's index, not the topology's."""

    handle: Handle
    family: int
    index: int
    timestamp_bits: int
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Vulkan lets one thread at a time use a queue. Hold this to submit or present."""


class Device:
    """A Vulkan 1.3 device with every optional feature that it has and we can use. Close it, or use it in a `with`.

    `topology` defaults to one queue of each kind that the device has; `all` takes every queue of those families.
    `choice` is `lavapipe`, `gpu` for the best GPU, a GPU's number or part of its name, or a `Driver`; by default it is
    the best GPU if there is one, else lavapipe. With `check_addresses`, the layer also watches shaders' pointers.
    """

    def __init__(
        self,
        topology: Topology | Literal["all"] | None = None,
        choice: str | Driver | None = None,
        *,
        validate: bool = True,
        check_addresses: bool = False,
    ) -> None:
        self.adapter = _choose(choice, functools.partial(Instance, validate=validate, check_addresses=check_addresses))
        self.instance = self.adapter.instance
        self.limits = self.adapter.limits
        self.max_buffer_size: int = self.adapter.properties("VkPhysicalDeviceVulkan13Properties").maxBufferSize
        self.max_allocation_size: int = self.adapter.properties(
            "VkPhysicalDeviceVulkan11Properties"
        ).maxMemoryAllocationSize
        self._objects: dict[tuple[str, int], Handle] = {}
        self.allocator = Allocator(self)
        self.closed = False
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.instance.close)
            self.topology = _all_queues(self.adapter) if topology == "all" else topology or self.adapter.topology()
            self._families = self.adapter.match(self.topology)
            self.handle, self.features = self._create()
            on_failure.pop_all()
        self.vk = Functions(self.instance.vk.vkGetDeviceProcAddr, self.handle)
        self.queues = self._get_queues()

    def family(self, number: int) -> int:
        """The device's index for a family of the topology."""
        return self._families[number].index

    @property
    def families(self) -> list[int]:
        """The device's indices of all families in use, as a concurrent resource lists them."""
        return sorted(family.index for family in self._families.values())

    def require(self, purpose: str, *features: str) -> None:
        """Raise `Unavailable` unless these features or extensions, in Vulkan's spelling, are enabled."""
        if missing := [name for name in features if name not in self.features]:
            raise Unavailable(f"{purpose} needs {', '.join(missing)}, which {self.adapter.name} does not have.")

    def require_within(self, count: int, what: str, limit: int) -> None:
        """Raise `Unavailable` if this many of something exceed one of the device's limits."""
        if count > limit:
            raise Unavailable(f"{count} {what} are too many: {self.adapter.name} allows {limit}.")

    def supports_stage(self, stage: str) -> bool:
        """Whether a stage mask may name `stage` on this device."""
        if stage in _STAGE_FEATURES:
            return _STAGE_FEATURES[stage] in self.features
        return hasattr(lib, f"VK_PIPELINE_STAGE_2_{stage}_BIT")  # any other extension's stage has a suffix

    def create(self, kind: str, info: Struct) -> Handle:
        """Call `vkCreate<kind>`. The object is counted until `destroy`, and destroyed with the device at the latest."""
        return self.adopt(output(f"Vk{kind}", getattr(self.vk, f"vkCreate{kind}"), self.handle, info, NULL))

    def adopt(self, handle: Handle) -> Handle:
        """Count an object whose creation has another form, such as a pipeline or an allocation."""
        self._objects[_key(handle)] = handle
        return handle

    def destroy(self, *handles: Handle) -> None:
        """Destroy counted objects. One that is gone already, perhaps with the device, is left alone."""
        for handle in handles:
            key = kind, _ = _key(handle)
            if self._objects.get(key) is handle:  # by identity: the driver may have given the address out again
                del self._objects[key]
                command = "vkFreeMemory" if kind == "DeviceMemory" else f"vkDestroy{kind}"
                getattr(self.vk, command)(self.handle, handle, NULL)

    def live_objects(self) -> collections.Counter[str]:
        """How many objects of each kind exist now."""
        return collections.Counter(kind for kind, _ in list(self._objects))

    def label(self, handle: Handle, name: str) -> None:
        """Name an object for the validation layer's messages and for debuggers."""
        kind, number = _key(handle)
        text = ffi.new("char[]", name.encode(errors="replace"))
        fields = lib.VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, NULL, _OBJECT_TYPES[kind.upper()], number, text
        self.vk.vkSetDebugUtilsObjectNameEXT(self.handle, ffi.new("VkDebugUtilsObjectNameInfoEXT *", fields))

    def take_messages(self) -> list[Message]:
        """What the validation layer has said since the last call."""
        return self.instance.take_messages()

    def wait_idle(self) -> None:
        """This counts as a use of every queue."""
        with contextlib.ExitStack() as locks:
            for lock in dict.fromkeys(queue.lock for queue in self.queues.values()):  # ids may share a queue
                locks.enter_context(lock)
            self.vk.vkDeviceWaitIdle(self.handle)

    def close(self) -> None:
        """Wait for the device, then destroy what is left on it, the device and its instance."""
        if self.closed:
            return
        self.closed = True
        with contextlib.suppress(VulkanError):  # a lost device counts as idle
            self.wait_idle()
        self.destroy(*reversed(self._objects.values()))
        self.vk.vkDestroyDevice(self.handle, NULL)
        self.instance.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _create(self) -> tuple[Handle, frozenset[str]]:
        counts = collections.Counter(self.family(queue.family) for queue in self.topology.queues)
        queues = [
            new("VkDeviceQueueCreateInfo", queueFamilyIndex=family, pQueuePriorities=[1.0] * count)
            for family, count in counts.items()
        ]
        features, names = self.adapter.features()
        extensions = sorted(self.adapter.extensions)
        info = new("VkDeviceCreateInfo", pNext=features, pQueueCreateInfos=queues, ppEnabledExtensionNames=extensions)
        try:
            return output("VkDevice", self.instance.vk.vkCreateDevice, self.adapter.handle, info, NULL), names
        except VulkanError as error:
            raise Unavailable(f"{self.adapter.name} could not be opened: {error}.") from error

    def _get_queues(self) -> dict[str, DeviceQueue]:
        queues: dict[str, DeviceQueue] = {}
        for queue in self.topology.queues:
            family = self._families[queue.family]
            index = sum(earlier.family == family.index for earlier in queues.values())
            handle = output("VkQueue", self.vk.vkGetDeviceQueue, self.handle, family.index, index)
            queues[queue.id] = DeviceQueue(handle, family.index, index, family.timestamp_bits)
        return queues


_OBJECT_TYPES = {
    name.removeprefix("VK_OBJECT_TYPE").replace("_", ""): value
    for name, value in ffi.typeof("VkObjectType").relements.items()
}


def _key(handle: Handle) -> tuple[str, int]:
    return _kind(ffi.typeof(handle)), address(handle)


@functools.cache
def _kind(ctype: Any) -> str:
    return str(ctype.item.cname).removeprefix("struct Vk").removesuffix("_T")


def _all_queues(adapter: Adapter) -> Topology:
    """Numbered within each family, as in `comp0` and `comp1`."""
    firsts = adapter.topology()
    families = adapter.match(firsts)
    return Topology(
        tuple(
            Queue(f"{first.id.removesuffix('0')}{number}", first.family, first.caps)
            for first in firsts.queues
            for number in range(min(families[first.family].count, MOST_QUEUES // len(firsts.queues)))
        )
    )


def _choose(choice: str | Driver | None, start: Callable[[Driver | None], Instance]) -> Adapter:
    if choice is None:
        with contextlib.suppress(Unavailable):
            return _gpu("gpu", start(None))
    if choice is None or choice == "lavapipe":
        choice = Lavapipe()
    return _gpu(choice, start(None)) if isinstance(choice, str) else adapters(start(choice))[0]


def gpus(instance: Instance) -> list[Adapter]:
    """The machine's GPUs in the order that numbers them. One whose driver fails to start is not among them."""
    try:
        return [adapter for adapter in adapters(instance) if adapter.is_gpu]
    except VulkanError:
        return []


def _gpu(choice: str, instance: Instance) -> Adapter:
    found = gpus(instance)
    for number, adapter in enumerate(found):
        named = choice == str(number) if choice.isdecimal() else choice.lower() in f"gpu {adapter.name.lower()}"
        if named and adapter.has_vulkan_1_3:
            return adapter
    instance.close()
    raise Unavailable(
        f"No GPU with Vulkan 1.3 matches {choice!r}; this machine has {', '.join(a.name for a in found) or 'none'}. "
        "`syncproof devices` lists them, and lavapipe needs no GPU."
    )
