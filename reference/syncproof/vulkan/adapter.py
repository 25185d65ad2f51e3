"""What a physical device offers, and which of its queues stand for a topology's."""

import functools
from dataclasses import dataclass

from syncproof.vulkan.api import API_VERSION_1_3, NULL, Handle, Struct, chain, ffi, lib, listed, new, output, text
from syncproof.vulkan.instance import Instance
from syncproof.vulkan.names import constant, flags, format_value
from syncproof_model.documents import Capability, Queue, Topology, Unavailable

CAPABILITIES: tuple[Capability, ...] = ("graphics", "compute", "transfer")

_CORE_FEATURES = tuple(f"VkPhysicalDeviceVulkan1{minor}Features" for minor in "123")
# Enabled where present: each extension with its feature structure, if any, and the features that we want of it.
_EXTENSIONS: dict[str, tuple[str, ...]] = {
    "VK_KHR_portability_subset": (),  # a device that offers it must have it enabled
    "VK_KHR_swapchain": (),
    "VK_KHR_deferred_host_operations": (),
    "VK_KHR_acceleration_structure": (
        "AccelerationStructureFeaturesKHR",
        "accelerationStructure",
        "descriptorBindingAccelerationStructureUpdateAfterBind",
    ),
    "VK_KHR_ray_tracing_pipeline": (
        "RayTracingPipelineFeaturesKHR",
        "rayTracingPipeline",
        "rayTracingPipelineTraceRaysIndirect",
    ),
    "VK_KHR_ray_tracing_maintenance1": ("RayTracingMaintenance1FeaturesKHR", "rayTracingMaintenance1"),
    "VK_KHR_ray_query": ("RayQueryFeaturesKHR", "rayQuery"),
    "VK_EXT_mesh_shader": ("MeshShaderFeaturesEXT", "meshShader", "taskShader"),
    "VK_EXT_robustness2": ("Robustness2FeaturesEXT", "nullDescriptor"),
    "VK_EXT_conditional_rendering": ("ConditionalRenderingFeaturesEXT", "conditionalRendering"),
    "VK_EXT_transform_feedback": ("TransformFeedbackFeaturesEXT", "transformFeedback"),
    "VK_EXT_attachment_feedback_loop_layout": (
        "AttachmentFeedbackLoopLayoutFeaturesEXT",
        "attachmentFeedbackLoopLayout",
    ),
    "VK_KHR_push_descriptor": (),
    "VK_EXT_load_store_op_none": (),
}
# These cost speed, or hide an access that is out of bounds.
_UNWANTED = ("robustBufferAccess", "robustImageAccess", "bufferDeviceAddressCaptureReplay", "protectedMemory")


@dataclass(frozen=True)
class Family:
    """A queue family of the device."""

    index: int
    caps: frozenset[str]
    count: int
    timestamp_bits: int
    copies_any_texel: bool
    """False where `minImageTransferGranularity` is coarse; whole subresources can always be copied."""


class Adapter:
    """A physical device."""

    def __init__(self, instance: Instance, handle: Handle) -> None:
        self.instance, self.handle = instance, handle
        driver = self.properties("VkPhysicalDeviceDriverProperties")
        self._properties = output("VkPhysicalDeviceProperties", instance.vk.vkGetPhysicalDeviceProperties, handle)
        self.name = text(self._properties.deviceName)
        self.driver = f"{text(driver.driverName)} {text(driver.driverInfo)}"
        self.loses_indirect_barriers: bool = driver.driverID == lib.VK_DRIVER_ID_NVIDIA_PROPRIETARY
        """Driver 580 can ignore a dependency for indirect commands when its call also has an image barrier."""
        self.limits = self._properties.limits
        self.is_gpu: bool = self._properties.deviceType != lib.VK_PHYSICAL_DEVICE_TYPE_CPU
        self.is_discrete: bool = self._properties.deviceType == lib.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
        self.has_vulkan_1_3: bool = self._properties.apiVersion >= API_VERSION_1_3
        self.memory = output(
            "VkPhysicalDeviceMemoryProperties", instance.vk.vkGetPhysicalDeviceMemoryProperties, handle
        )
        families = listed("VkQueueFamilyProperties", instance.vk.vkGetPhysicalDeviceQueueFamilyProperties, handle)
        self.families = [_family(index, family) for index, family in enumerate(families)]

    def properties(self, ctype: str) -> Struct:
        """One structure of VkPhysicalDeviceProperties2's chain."""
        wanted = new(ctype)
        self.instance.vk.vkGetPhysicalDeviceProperties2(self.handle, new("VkPhysicalDeviceProperties2", pNext=wanted))
        return wanted

    def format_features(self, format: str) -> int:
        """The VkFormatFeatureFlags2 of an optimally tiled image."""
        return int(self.format_properties(format).optimalTilingFeatures)

    def format_properties(self, format: str) -> Struct:
        """Its VkFormatProperties3."""
        features = new("VkFormatProperties3")
        asked = new("VkFormatProperties2", pNext=features)
        self.instance.vk.vkGetPhysicalDeviceFormatProperties2(self.handle, format_value(format), asked)
        return features

    def heap_size(self, memory_type: int) -> int:
        return int(self.memory.memoryHeaps[self.memory.memoryTypes[memory_type].heapIndex].size)

    @functools.cached_property
    def extensions(self) -> frozenset[str]:
        """The extensions that a device on this adapter enables."""
        command = self.instance.vk.vkEnumerateDeviceExtensionProperties
        offered = {text(item.extensionName) for item in listed("VkExtensionProperties", command, self.handle, NULL)}
        if "VK_KHR_surface" not in self.instance.extensions:
            offered.discard("VK_KHR_swapchain")
        return frozenset(offered & _EXTENSIONS.keys())

    def features(self) -> tuple[Struct, frozenset[str]]:
        """The chain of features that a device on this adapter enables, and their names with those of its extensions."""
        optional = [_EXTENSIONS[name] for name in sorted(self.extensions) if _EXTENSIONS[name]]
        core = [new(ctype) for ctype in _CORE_FEATURES]
        extra = [new(f"VkPhysicalDevice{ctype}") for ctype, *_ in optional]
        head = chain(new("VkPhysicalDeviceFeatures2"), *core, *extra)
        self.instance.vk.vkGetPhysicalDeviceFeatures2(self.handle, head)
        wanted = {name for _, *names in optional for name in names}
        enabled = set(self.extensions)
        for structure in (ffi.addressof(head.features), *core, *extra):
            for name, _ in ffi.typeof(structure).item.fields:
                if name in _UNWANTED or (structure in extra and name not in (*wanted, "sType", "pNext")):
                    setattr(structure, name, False)
                elif name not in ("sType", "pNext") and getattr(structure, name):
                    enabled.add(name)
        return head, frozenset(enabled)

    def topology(self) -> Topology:
        """One queue from each kind of family that the device has: graphics, compute alone, transfer alone."""
        queues, taken = list[Queue](), set[str]()
        for prefix, cap in zip(("gfx", "comp", "copy"), CAPABILITIES, strict=True):
            for family in [family for family in self.families if cap in family.caps and not family.caps & taken][:1]:
                caps = tuple(name for name in CAPABILITIES if name in family.caps)
                queues.append(Queue(id=f"{prefix}0", family=len(queues), caps=caps))
            taken.add(cap)
        return Topology(queues=tuple(queues))

    def match(self, topology: Topology) -> dict[int, Family]:
        """A family of its own for each of the topology's, with as few capabilities to spare as can be."""
        numbers = sorted({queue.family for queue in topology.queues})
        members = [[queue for queue in topology.queues if queue.family == number] for number in numbers]
        chosen: dict[int, Family] = {}

        def fitting(queues: list[Queue]) -> list[Family]:
            caps = {cap for queue in queues for cap in queue.caps}
            fits = (family for family in self.families if caps <= family.caps and len(queues) <= family.count)
            return sorted(fits, key=lambda family: (len(family.caps), family.count))

        # The choosiest go first, so that a modest family cannot take the only one that would do for them.
        for number, fits in sorted(zip(numbers, map(fitting, members), strict=True), key=lambda pair: len(pair[1])):
            if free := [family for family in fits if family not in chosen.values()]:
                chosen[number] = free[0]
        if len(chosen) < len(numbers):
            have = "; ".join(f"{f.count} with {', '.join(sorted(f.caps))}" for f in self.families if f.caps)
            raise Unavailable(
                f"{self.name} cannot provide the queues {', '.join(queue.id for queue in topology.queues)}: its "
                f"families have {have}. `syncproof devices` lists the topologies of each device."
            )
        return chosen


def adapters(instance: Instance) -> list[Adapter]:
    """The instance's physical devices, discrete GPUs first and software last."""
    handles = instance.physical_devices()
    return sorted((Adapter(instance, handle) for handle in handles), key=lambda a: (not a.is_gpu, not a.is_discrete))


def _family(index: int, properties: Struct) -> Family:
    caps = {cap for cap in CAPABILITIES if properties.queueFlags & constant("QUEUE", cap.upper())}
    if caps - {"transfer"}:
        caps.add("transfer")  # graphics and compute families need not report it
    elif properties.queueFlags & flags("QUEUE", ["VIDEO_DECODE", "VIDEO_ENCODE", "OPTICAL_FLOW"]):
        caps.clear()  # such an engine can copy too, but it is not the device's copy queue
    unit = properties.minImageTransferGranularity
    fine = (unit.width, unit.height, unit.depth) == (1, 1, 1)
    return Family(index, frozenset(caps), properties.queueCount, properties.timestampValidBits, fine)
