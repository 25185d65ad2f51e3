"""Ray-tracing pipelines, each with its shader binding table."""

import math
from collections.abc import Mapping, Sequence

from syncproof.vulkan.api import NULL, Handle, Struct, ffi, lib, new, output
from syncproof.vulkan.device import Device
from syncproof.vulkan.memory import Memory, align
from syncproof.vulkan.pipelines import Code, shader_stages
from syncproof.vulkan.resources import Buffer
from syncproof_model.documents import InvalidInput, Unavailable

_UNUSED = 2**32 - 1  # VK_SHADER_UNUSED_KHR
_HIT_FIELDS = {"CLOSEST_HIT": "closestHitShader", "ANY_HIT": "anyHitShader", "INTERSECTION": "intersectionShader"}


class RayTracingPipeline:
    """A pipeline from SPIR-V. A hit group maps `CLOSEST_HIT`, `ANY_HIT` or `INTERSECTION` to a shader.

    The table is written by the host, once, so tracing needs no barrier for it.
    """

    def __init__(
        self,
        device: Device,
        layout: Handle,
        raygen: Code | bytes,
        misses: Sequence[Code | bytes] = (),
        hit_groups: Sequence[Mapping[str, Code | bytes]] = (),
        recursion: int = 1,
    ) -> None:
        device.require("Ray tracing", "rayTracingPipeline")
        self._device = device
        self._limits = device.adapter.properties("VkPhysicalDeviceRayTracingPipelinePropertiesKHR")
        if recursion > self._limits.maxRayRecursionDepth:
            raise Unavailable(f"{device.adapter.name} nests rays only {self._limits.maxRayRecursionDepth} deep.")
        groups = [{"RAYGEN": raygen}, *({"MISS": miss} for miss in misses), *hit_groups]
        self.handle = self._create(layout, groups, recursion)
        self._write_table([1, len(misses), len(hit_groups), 0])

    def trace(self, command_buffer: Handle, width: int, height: int = 1, depth: int = 1) -> None:
        """Record a trace. The pipeline must be bound."""
        sides, limits, total = (width, height, depth), self._device.limits, self._limits.maxRayDispatchInvocationCount
        longest = tuple(
            map(math.prod, zip(limits.maxComputeWorkGroupCount, limits.maxComputeWorkGroupSize, strict=True))
        )
        if math.prod(sides) > total or not all(0 <= side <= most for side, most in zip(sides, longest, strict=True)):
            raise InvalidInput(f"it traces {sides} rays, and this device takes from 0 to {longest}, and {total} in all")
        self._device.vk.vkCmdTraceRaysKHR(command_buffer, *self._regions, *sides)

    def destroy(self) -> None:
        self._memory.free()
        self._device.destroy(self.handle)

    def _create(self, layout: Handle, groups: Sequence[Mapping[str, Code | bytes]], recursion: int) -> Handle:
        device, shaders, infos = self._device, list[tuple[str, Code | bytes]](), []
        for group in groups:
            infos.append(_group_info({stage: len(shaders) + offset for offset, stage in enumerate(group)}))
            shaders += group.items()
        with shader_stages(device, shaders) as stages:
            info = new(
                "VkRayTracingPipelineCreateInfoKHR",
                pStages=stages,
                pGroups=infos,
                maxPipelineRayRecursionDepth=recursion,
                layout=layout,
            )
            create = device.vk.vkCreateRayTracingPipelinesKHR
            return device.adopt(output("VkPipeline", create, device.handle, NULL, NULL, 1, info, NULL))

    def _write_table(self, counts: Sequence[int]) -> None:
        """One entry for each group, spaced so that any of them may start a region: raygen, miss, hit, callable."""
        device, total = self._device, sum(counts)
        size, base = self._limits.shaderGroupHandleSize, self._limits.shaderGroupBaseAlignment
        stride = align(size, base)
        handles = ffi.new("char[]", total * size)
        device.vk.vkGetRayTracingShaderGroupHandlesKHR(device.handle, self.handle, 0, total, total * size, handles)
        table = Buffer(
            device, total * stride + base, ["SHADER_BINDING_TABLE", "SHADER_DEVICE_ADDRESS"], concurrent=True
        )
        self._memory = Memory(device, [table], "host")
        address = align(table.device_address, base)
        for group in range(total):
            offset = address - table.device_address + group * stride
            table.mapped[offset : offset + size] = ffi.buffer(handles + group * size, size)[:]
        self._regions = []
        for count in counts:
            fields = {"deviceAddress": address, "stride": stride, "size": count * stride} if count else {}
            self._regions.append(new("VkStridedDeviceAddressRegionKHR", **fields))
            address += count * stride


def _group_info(shaders: Mapping[str, int]) -> Struct:
    fields = dict.fromkeys(("generalShader", *_HIT_FIELDS.values()), _UNUSED)
    fields |= {_HIT_FIELDS.get(stage, "generalShader"): index for stage, index in shaders.items()}
    if fields["generalShader"] != _UNUSED:
        kind = lib.VK_RAY_TRACING_SHADER_GROUP_TYPE_GENERAL_KHR
    elif "INTERSECTION" in shaders:
        kind = lib.VK_RAY_TRACING_SHADER_GROUP_TYPE_PROCEDURAL_HIT_GROUP_KHR
    else:
        kind = lib.VK_RAY_TRACING_SHADER_GROUP_TYPE_TRIANGLES_HIT_GROUP_KHR
    return new("VkRayTracingShaderGroupCreateInfoKHR", type=kind, **fields)
