"""What a device keeps from one replay to the next: pipelines, and command pools for setting up and reading back."""

import contextlib
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from syncproof.vulkan.api import NULL, Handle, ffi, lib, new
from syncproof.vulkan.backend_commands import pool_with_buffer
from syncproof.vulkan.device import Device
from syncproof.vulkan.names import constant
from syncproof.vulkan.pipelines import Raster, compute_pipeline, graphics_pipeline, pipeline_layout, set_layout
from syncproof.vulkan.raytracing import RayTracingPipeline
from syncproof_conformance.replay.commands import EVERYTHING, Commands
from syncproof_conformance.replay.shaders import ITEMS_IN_A_ROW, SHADER_STAGES, Variant, spirv

_PARAMETERS = struct.Struct("8I2QIf")
_GROUP_SIZE, _GROUPS_IN_A_ROW = 32, 1024
_SHADER_NAMES = dict(SHADER_STAGES.values())
_DESCRIPTORS = {
    "storage": "STORAGE_BUFFER",
    "uniform": "UNIFORM_BUFFER",
    "texels": "UNIFORM_TEXEL_BUFFER",
    "sampled": "SAMPLED_IMAGE",
    "image": "STORAGE_IMAGE",
    "structure": "ACCELERATION_STRUCTURE",
}
_IDLE_VERTICES, _COVER = Variant("vert", "none"), Variant("vert", "cover")
# For a probe in each graphics stage: the other shaders that its pipeline needs, its primitive, and its features.
_PIPELINES = {
    "vert": ((), "POINT_LIST", ["vertexPipelineStoresAndAtomics"]),
    "frag": ((_COVER,), "TRIANGLE_LIST", ["fragmentStoresAndAtomics"]),
    "geom": ((_IDLE_VERTICES,), "POINT_LIST", ["vertexPipelineStoresAndAtomics"]),
    "tesc": ((_IDLE_VERTICES, Variant("tese", "none")), "PATCH_LIST", ["vertexPipelineStoresAndAtomics"]),
    "tese": ((_IDLE_VERTICES, Variant("tesc", "none")), "PATCH_LIST", ["vertexPipelineStoresAndAtomics"]),
    "mesh": ((), "TRIANGLE_LIST", []),
    "task": ((Variant("mesh", "none"),), "TRIANGLE_LIST", []),
}
_FEATURES = {
    "bytes": ["storageBuffer8BitAccess"],
    "drawn": ["shaderDrawParameters", "drawIndirectFirstInstance"],
    "index": ["fullDrawIndexUint32"],
}


@dataclass(frozen=True)
class Parameters:
    """The shaders' push constants; `glsl/probe.glsl` explains them."""

    items: int = 0
    value: tuple[int, ...] = (0, 0, 0, 0)
    size: tuple[int, int, int] = (0, 0, 0)
    report: int = 0
    edge: int = 0
    band_rows: int = 1
    depth: float = 0

    def __bytes__(self) -> bytes:
        return _PARAMETERS.pack(*self.value, *self.size, self.items, self.report, self.edge, self.band_rows, self.depth)


class Kit:
    def __init__(self, device: Device) -> None:
        device.require("Running a graph", "VK_KHR_push_descriptor", "scalarBlockLayout")
        self.device = device
        self.triangle: Any = None
        """The bottom-level acceleration structure, once a graph has needed it."""
        self._layouts: dict[str | None, Handle] = {}
        self._pipelines: dict[tuple[Variant, Raster | None], Any] = {}
        self._recorders = {name: pool_with_buffer(device, queue.family) for name, queue in device.queues.items()}

    def submit(
        self, work: Mapping[str, Commands], waits: list[Handle] | None = None, signals: list[Handle] | None = None
    ) -> None:
        """Run commands on their queues, fully synchronized with all that is before and after them, and wait.

        The first queue also waits for and signals the binary semaphores given.
        """
        device = self.device
        for position, (name, commands) in enumerate(work.items()):
            full_barrier = Commands(device)
            full_barrier.memory_barrier(EVERYTHING, (*EVERYTHING, ("HOST", "HOST_READ")))
            pool, buffer = self._recorders[name]
            device.vk.vkResetCommandPool(device.handle, pool, 0)
            device.vk.vkBeginCommandBuffer(buffer, new("VkCommandBufferBeginInfo"))
            for part in (full_barrier, commands, full_barrier):
                part.record(buffer)
            device.vk.vkEndCommandBuffer(buffer)
            info = new(
                "VkSubmitInfo2",
                pWaitSemaphoreInfos=_semaphores(None if position else waits),
                pCommandBufferInfos=[new("VkCommandBufferSubmitInfo", commandBuffer=buffer)],
                pSignalSemaphoreInfos=_semaphores(None if position else signals),
            )
            with device.queues[name].lock:
                device.vk.vkQueueSubmit2(device.queues[name].handle, 1, info, NULL)
            device.wait_idle()

    def run(self, commands: Commands, variant: Variant, parameters: Parameters, **descriptor: Any) -> None:
        """Call a probe once for each item, in its stage. `descriptor` holds fields of a VkWriteDescriptorSet."""
        items = parameters.items
        groups = -(-items // _GROUP_SIZE)
        grid = min(groups, _GROUPS_IN_A_ROW), -(-groups // _GROUPS_IN_A_ROW), 1
        self.bind(commands, variant, parameters, **descriptor)
        match variant.stage:
            case "comp":
                commands.vkCmdDispatch(*grid)
            case "rgen":
                commands.call(self._pipelines[variant, None].trace, items)
            case "frag":
                rows = -(-items // ITEMS_IN_A_ROW)
                self.device.require_within(rows, "rows of fragments", self.device.limits.maxFramebufferHeight)
                with rendering(commands, min(items, ITEMS_IN_A_ROW), rows):
                    commands.vkCmdDraw(3, 1, 0, 0)
            case "mesh" | "task":
                with rendering(commands):
                    commands.vkCmdDrawMeshTasksEXT(*grid)
            case _:
                with rendering(commands):
                    commands.vkCmdDraw(items * (3 if variant.stage.startswith("tes") else 1), 1, 0, 0)

    def bind(
        self,
        commands: Commands,
        variant: Variant,
        parameters: Parameters,
        raster: Raster | None = None,
        **descriptor: Any,
    ) -> None:
        kind = _DESCRIPTORS.get(variant.probe)
        layout = self._layout(kind)
        if (variant, raster) not in self._pipelines:
            self._pipelines[variant, raster] = self._pipeline(variant, raster, layout)
        pipeline = self._pipelines[variant, raster]
        point = constant(
            "PIPELINE_BIND_POINT", {"comp": "COMPUTE", "rgen": "RAY_TRACING"}.get(variant.stage, "GRAPHICS")
        )
        commands.vkCmdBindPipeline(point, pipeline.handle if variant.stage == "rgen" else pipeline)
        constants = ffi.from_buffer(bytes(parameters))
        commands.vkCmdPushConstants(layout, lib.VK_SHADER_STAGE_ALL, 0, _PARAMETERS.size, constants)
        if kind:
            write = new(
                "VkWriteDescriptorSet",
                descriptorCount=1,
                descriptorType=constant("DESCRIPTOR_TYPE", kind),
                **descriptor,
            )
            commands.vkCmdPushDescriptorSetKHR(point, layout, 0, 1, write)

    def _layout(self, descriptor: str | None) -> Handle:
        if descriptor not in self._layouts:
            sets = [set_layout(self.device, [descriptor], ["PUSH_DESCRIPTOR"])] if descriptor else []
            self._layouts[descriptor] = pipeline_layout(self.device, sets, _PARAMETERS.size)
        return self._layouts[descriptor]

    def _pipeline(self, variant: Variant, raster: Raster | None, layout: Handle) -> Any:
        device, purpose = self.device, f"The shader {variant}"
        device.require(purpose, *_FEATURES.get(variant.probe, ()))
        if variant.stage == "rgen":
            hits = [{"CLOSEST_HIT": spirv(Variant("rchit", "hit"))}] if variant.probe == "structure" else []
            return RayTracingPipeline(device, layout, spirv(variant), hit_groups=hits)
        if variant.probe == "structure":
            device.require(purpose, "rayQuery")
        if variant.stage == "comp":
            return compute_pipeline(device, layout, spirv(variant))
        others, primitive, features = _PIPELINES[variant.stage]
        device.require(purpose, *features)
        shaders = {_SHADER_NAMES[shader.stage]: spirv(shader) for shader in (*others, variant)}
        return graphics_pipeline(device, layout, shaders, raster or Raster(topology=primitive))


@contextlib.contextmanager
def rendering(
    commands: Commands, width: int = 1, height: int = 1, layers: int = 1, **attachments: Any
) -> Iterator[None]:
    """A render pass over the top left of its attachments, which are fields of a VkRenderingInfo."""
    area = ((0, 0), (width, height))
    commands.vkCmdBeginRendering(new("VkRenderingInfo", renderArea=area, layerCount=layers, **attachments))
    commands.vkCmdSetViewport(0, 1, [(0, 0, width, height, 0, 1)])
    commands.vkCmdSetScissor(0, 1, [area])
    yield
    commands.vkCmdEndRendering()


def _semaphores(handles: list[Handle] | None) -> list[Any]:
    stage = lib.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT
    return [new("VkSemaphoreSubmitInfo", semaphore=handle, stageMask=stage) for handle in handles or ()]
