"""One descriptor set that holds every sampled image, storage image and sampler, so that shaders find them by index.

Buffers and acceleration structures need no table: shaders reach them by device address. Index 0 of the image tables is
never given out. It stands for "no image", and reads as zero on a device with null descriptors.
"""

import threading
from typing import Literal, TypeAlias

from syncproof.vulkan.api import NULL, Handle, Struct, lib, new, output
from syncproof.vulkan.device import Device
from syncproof.vulkan.names import constant, flags, layout_value
from syncproof_model.documents import Unavailable

Table: TypeAlias = Literal["SAMPLED_IMAGE", "STORAGE_IMAGE", "SAMPLER"]

CAPACITY: dict[Table, int] = {"SAMPLED_IMAGE": 16384, "STORAGE_IMAGE": 16384, "SAMPLER": 256}
"""The most entries of each, in the order of the set's bindings. A device's limits may allow fewer."""

_FEATURES = (
    "runtimeDescriptorArray",
    "shaderSampledImageArrayNonUniformIndexing",
    "shaderStorageImageArrayNonUniformIndexing",
    "descriptorBindingPartiallyBound",
    "descriptorBindingSampledImageUpdateAfterBind",
    "descriptorBindingStorageImageUpdateAfterBind",
    "descriptorBindingUpdateUnusedWhilePending",
)


class BindlessTables:
    """`layout` is the set's layout, and `set` the set. Any thread may add and remove entries."""

    def __init__(self, device: Device) -> None:
        device.require("A bindless table", *_FEATURES)
        self._device, self._lock = device, threading.Lock()
        self.capacity = _capacity(device)
        self._free = {table: list(range(size - 1, -1, -1)) for table, size in self.capacity.items()}
        self.layout = device.create("DescriptorSetLayout", _layout_info(self.capacity))
        self._pool = _pool(device, self.capacity)
        info = new("VkDescriptorSetAllocateInfo", descriptorPool=self._pool, pSetLayouts=[self.layout])
        self.set: Handle = output("VkDescriptorSet", device.vk.vkAllocateDescriptorSets, device.handle, info)
        image_tables: tuple[Table, ...] = ("SAMPLED_IMAGE", "STORAGE_IMAGE")
        for table in image_tables:
            if "nullDescriptor" in device.features:
                self.add_image(table, NULL, "GENERAL")
            else:
                self._free[table].pop()

    def add_image(self, table: Table, view: Handle, layout: str) -> int:
        """The index at which shaders find `view`, which must be in `layout` whenever they use it."""
        return self._add(table, (NULL, view, layout_value(layout)))

    def add_sampler(self, sampler: Handle) -> int:
        return self._add("SAMPLER", (sampler, NULL, 0))

    def remove(self, table: Table, index: int) -> None:
        """Give an index back, once no pending work can use it. Where it can, it then reads as no image."""
        with self._lock:
            if "nullDescriptor" in self._device.features and not self._device.closed:
                self._write(table, index, (NULL, NULL, layout_value("GENERAL")))
            self._free[table].append(index)

    def destroy(self) -> None:
        self._device.destroy(self._pool, self.layout)

    def _add(self, table: Table, descriptor: tuple[Handle, Handle, int]) -> int:
        with self._lock:
            if not self._free[table]:
                raise Unavailable(
                    f"The {table} table is full at {self.capacity[table]} entries. Release unused images."
                )
            index = self._free[table].pop()
            self._write(table, index, descriptor)
            return index

    def _write(self, table: Table, index: int, descriptor: tuple[Handle, Handle, int]) -> None:
        write = new(
            "VkWriteDescriptorSet",
            dstSet=self.set,
            dstBinding=list(CAPACITY).index(table),
            dstArrayElement=index,
            descriptorType=constant("DESCRIPTOR_TYPE", table),
            pImageInfo=[descriptor],
        )
        self._device.vk.vkUpdateDescriptorSets(self._device.handle, 1, write, 0, NULL)


def _capacity(device: Device) -> dict[Table, int]:
    """A set with more than `maxPerSetDescriptors` needs the driver's consent; without that, the tables are halved.

    The limits on each kind are at least 500,000 wherever descriptors can be updated after binding.
    """
    guaranteed = device.adapter.properties("VkPhysicalDeviceVulkan11Properties").maxPerSetDescriptors
    capacity, ask = dict(CAPACITY), device.vk.vkGetDescriptorSetLayoutSupport
    while sum(capacity.values()) > guaranteed:
        if output("VkDescriptorSetLayoutSupport", ask, device.handle, _layout_info(capacity)).supported:
            break
        capacity = {table: size if table == "SAMPLER" else size // 2 for table, size in capacity.items()}
    return capacity


def _layout_info(capacity: dict[Table, int]) -> Struct:
    bindings = [
        (binding, constant("DESCRIPTOR_TYPE", table), size, lib.VK_SHADER_STAGE_ALL)
        for binding, (table, size) in enumerate(capacity.items())
    ]
    freely = flags("DESCRIPTOR_BINDING", ["UPDATE_AFTER_BIND", "UPDATE_UNUSED_WHILE_PENDING", "PARTIALLY_BOUND"])
    return new(
        "VkDescriptorSetLayoutCreateInfo",
        pNext=new("VkDescriptorSetLayoutBindingFlagsCreateInfo", pBindingFlags=[freely] * len(bindings)),
        flags=lib.VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT,
        pBindings=bindings,
    )


def _pool(device: Device, capacity: dict[Table, int]) -> Handle:
    info = new(
        "VkDescriptorPoolCreateInfo",
        flags=lib.VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT,
        maxSets=1,
        pPoolSizes=[(constant("DESCRIPTOR_TYPE", table), size) for table, size in capacity.items()],
    )
    return device.create("DescriptorPool", info)
