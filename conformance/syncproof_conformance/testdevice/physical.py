"""What the pretended physical device says of itself: its queue families, its limits and its features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from syncproof.vulkan.api import NULL, Handle, Struct, extensions_of
from syncproof.vulkan.names import flags
from syncproof_model.documents import Topology

_CORE = ("Vulkan11", "Vulkan12", "Vulkan13")
_PROPERTIES = (
    *(f"{version}Properties" for version in _CORE),
    "Maintenance3Properties",
    "TimelineSemaphoreProperties",
    "AccelerationStructurePropertiesKHR",
    "RayTracingPipelinePropertiesKHR",
)


@dataclass(frozen=True)
class Traits:
    """How the device differs from lavapipe. Both the program and the validation layer believe it.

    Lavapipe still does the work, so a limit may be stricter than its own and never laxer.
    """

    limits: Mapping[str, object] = field(default_factory=dict)
    """By Vulkan's names: core limits, and those of acceleration structures and ray-tracing pipelines."""
    lacks: tuple[str, ...] = ()
    """Features of Vulkan 1.0 to 1.3."""
    timestamp_bits: int = 64
    copy_granularity: tuple[int, int, int] = (1, 1, 1)
    """The `minImageTransferGranularity` of families that can only transfer."""


class PhysicalDevice:
    """The driver's commands that take a VkPhysicalDevice. `_real` holds the real driver's own."""

    def __init__(self, topology: Topology, traits: Traits) -> None:
        numbers = sorted({queue.family for queue in topology.queues})
        self._families = [[queue for queue in topology.queues if queue.family == number] for number in numbers]
        self._traits = traits
        self._real: dict[str, Any] = {}

    def vkGetPhysicalDeviceQueueFamilyProperties(self, _physical: Handle, count: Any, out: Struct) -> None:
        self._describe_families(count, out, lambda item: item)

    def vkGetPhysicalDeviceQueueFamilyProperties2(self, _physical: Handle, count: Any, out: Struct) -> None:
        self._describe_families(count, out, lambda item: item.queueFamilyProperties)

    def vkGetPhysicalDeviceSurfaceSupportKHR(self, physical: Handle, family: int, surface: Handle, out: Any) -> Any:
        result = self._real["vkGetPhysicalDeviceSurfaceSupportKHR"](physical, 0, surface, out)
        out[0] &= "graphics" in self._caps(family)
        return result

    def vkGetPhysicalDeviceProperties(self, physical: Handle, out: Struct) -> None:
        self._real["vkGetPhysicalDeviceProperties"](physical, out)
        _overwrite([out.limits], self._traits.limits)

    def vkGetPhysicalDeviceProperties2(self, physical: Handle, out: Struct) -> None:
        self._real["vkGetPhysicalDeviceProperties2"](physical, out)
        _overwrite([out.properties.limits, *_chained(out, *_PROPERTIES)], self._traits.limits)

    def vkGetPhysicalDeviceFeatures2(self, physical: Handle, out: Struct) -> None:
        self._real["vkGetPhysicalDeviceFeatures2"](physical, out)
        chained = _chained(out, *(f"{version}Features" for version in _CORE))
        _overwrite([out.features, *chained], dict.fromkeys(self._traits.lacks, False))

    def _describe_families(self, count: Any, out: Struct, properties_of: Callable[[Struct], Struct]) -> None:
        count[0] = len(self._families) if out == NULL else min(count[0], len(self._families))
        for index in range(count[0] if out != NULL else 0):
            family, caps = properties_of(out[index]), self._caps(index)
            family.queueFlags = flags("QUEUE", map(str.upper, caps))
            family.queueCount, family.timestampValidBits = len(self._families[index]), self._traits.timestamp_bits
            family.minImageTransferGranularity = self._traits.copy_granularity if caps == {"transfer"} else (1, 1, 1)

    def _caps(self, family: int) -> set[str]:
        return {"transfer", *(cap for queue in self._families[family] for cap in queue.caps)}


def _chained(head: Struct, *names: str) -> list[Struct]:
    return [link for name in names for link in extensions_of(head, f"VkPhysicalDevice{name}")]


def _overwrite(structures: list[Struct], values: Mapping[str, object]) -> None:
    for structure in structures:
        for name in values.keys() & dir(structure):
            setattr(structure, name, values[name])
