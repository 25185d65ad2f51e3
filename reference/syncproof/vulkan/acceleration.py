"""Acceleration structures: their geometry, sizes, creation and builds. Addresses may be 0 when only sizes are asked."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from syncproof.vulkan.api import Handle, Struct, array, ffi, lib, new, output
from syncproof.vulkan.device import Device
from syncproof.vulkan.resources import Buffer

STRUCTURE_USAGE = ("ACCELERATION_STRUCTURE_STORAGE", "SHADER_DEVICE_ADDRESS")
INPUT_USAGE = ("ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY", "SHADER_DEVICE_ADDRESS")
SCRATCH_USAGE = ("STORAGE_BUFFER", "SHADER_DEVICE_ADDRESS")
IDENTITY = (1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0)


@dataclass(frozen=True)
class Geometry:
    """A VkAccelerationStructureGeometryKHR, and how many triangles, boxes or instances it has."""

    description: Struct
    count: int

    @property
    def top_level(self) -> bool:
        return bool(self.description.geometryType == lib.VK_GEOMETRY_TYPE_INSTANCES_KHR)


def triangles(
    vertices: int,
    vertex_count: int,
    stride: int = 12,
    *,
    indices: int | None = None,
    triangle_count: int | None = None,
    opaque: bool = True,
) -> Geometry:
    """Vertices that start with three floats, and 32-bit indices. Without indices, each three make a triangle."""
    data = new(
        "VkAccelerationStructureGeometryTrianglesDataKHR",
        vertexFormat=lib.VK_FORMAT_R32G32B32_SFLOAT,
        vertexData=(vertices,),
        vertexStride=stride,
        maxVertex=vertex_count - 1,
        indexType=lib.VK_INDEX_TYPE_NONE_KHR if indices is None else lib.VK_INDEX_TYPE_UINT32,
        indexData=(indices or 0,),
    )
    return _geometry("triangles", data, vertex_count // 3 if triangle_count is None else triangle_count, opaque)


def boxes(address: int, count: int, *, opaque: bool = True) -> Geometry:
    """Boxes of six floats, the least corner and then the greatest, for an intersection shader."""
    data = new("VkAccelerationStructureGeometryAabbsDataKHR", data=(address,), stride=24)
    return _geometry("aabbs", data, count, opaque)


def instances(address: int, count: int) -> Geometry:
    """An array of `instance_record`s, aligned to 16 bytes."""
    return _geometry("instances", new("VkAccelerationStructureGeometryInstancesDataKHR", data=(address,)), count, False)


def instance_record(
    structure: int, transform: Sequence[float] = IDENTITY, custom_index: int = 0, mask: int = 0xFF, hit_group: int = 0
) -> bytes:
    """A VkAccelerationStructureInstanceKHR for the structure at this address. `transform` is three rows of four."""
    return struct.pack("<12f2IQ", *transform, custom_index | mask << 24, hit_group, structure)


def build_sizes(device: Device, geometries: Sequence[Geometry]) -> tuple[int, int]:
    """The bytes that the structure needs, and those that its build needs as scratch."""
    device.require("An acceleration structure", "accelerationStructure")
    limits, count = _limits(device), sum(geometry.count for geometry in geometries)
    if geometries[0].top_level:
        device.require_within(count, "instances", limits.maxInstanceCount)
    else:
        device.require_within(len(geometries), "geometries", limits.maxGeometryCount)
        device.require_within(count, "triangles or boxes", limits.maxPrimitiveCount)
    sizes = output(
        "VkAccelerationStructureBuildSizesInfoKHR",
        device.vk.vkGetAccelerationStructureBuildSizesKHR,
        device.handle,
        lib.VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR,
        _build_info(geometries),
        array("uint32_t", [geometry.count for geometry in geometries]),
    )
    return sizes.accelerationStructureSize, sizes.buildScratchSize


def scratch_alignment(device: Device) -> int:
    return int(_limits(device).minAccelerationStructureScratchOffsetAlignment)


def create_structure(device: Device, buffer: Buffer, top_level: bool) -> Handle:
    """A structure that fills `buffer`, which has STRUCTURE_USAGE and memory."""
    info = new("VkAccelerationStructureCreateInfoKHR", buffer=buffer.handle, size=buffer.size, type=_level(top_level))
    return device.create("AccelerationStructureKHR", info)


def structure_address(device: Device, structure: Handle) -> int:
    info = new("VkAccelerationStructureDeviceAddressInfoKHR", accelerationStructure=structure)
    return int(device.vk.vkGetAccelerationStructureDeviceAddressKHR(device.handle, info))


def record_build(
    device: Device, command_buffer: Handle, structure: Handle, geometries: Sequence[Geometry], scratch: int
) -> None:
    """`scratch` is an address, aligned to `scratch_alignment`."""
    info = _build_info(geometries)
    info.dstAccelerationStructure, info.scratchData.deviceAddress = structure, scratch
    ranges = array("VkAccelerationStructureBuildRangeInfoKHR", [(geometry.count,) for geometry in geometries])
    pointers = ffi.new("VkAccelerationStructureBuildRangeInfoKHR *[]", [ranges])
    device.vk.vkCmdBuildAccelerationStructuresKHR(command_buffer, 1, info, pointers)


def _limits(device: Device) -> Struct:
    return device.adapter.properties("VkPhysicalDeviceAccelerationStructurePropertiesKHR")


def _geometry(member: str, data: Struct, count: int, opaque: bool) -> Geometry:
    description = new(
        "VkAccelerationStructureGeometryKHR",
        geometryType=getattr(lib, f"VK_GEOMETRY_TYPE_{member.upper()}_KHR"),
        geometry={member: data[0]},
        flags=lib.VK_GEOMETRY_OPAQUE_BIT_KHR if opaque else 0,
    )
    return Geometry(description, count)


def _build_info(geometries: Sequence[Geometry]) -> Struct:
    return new(
        "VkAccelerationStructureBuildGeometryInfoKHR",
        type=_level(geometries[0].top_level),
        flags=lib.VK_BUILD_ACCELERATION_STRUCTURE_PREFER_FAST_TRACE_BIT_KHR,
        pGeometries=[geometry.description for geometry in geometries],
    )


def _level(top_level: bool) -> int:
    if top_level:
        return lib.VK_ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR
    return lib.VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR
