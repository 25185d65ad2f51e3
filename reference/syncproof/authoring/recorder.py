"""The commands that a task can record. Each is checked against the task's declaration before it reaches Vulkan."""

import contextlib
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from syncproof.authoring import glsl, transfers
from syncproof.authoring.access import Access
from syncproof.authoring.heads import Head
from syncproof.authoring.objects import Buffer, Image
from syncproof.authoring.pipelines import ComputePipeline, Pipeline, RasterPipeline, RayTracingPipeline
from syncproof.authoring.rendering import Rendering, Target, describe_rendering
from syncproof.authoring.resolved import ResourceInfo
from syncproof.authoring.staging import Allocation
from syncproof.authoring.views import View, shape_of
from syncproof.vulkan.api import NULL, Handle, array, ffi, lib
from syncproof.vulkan.memory import align
from syncproof.vulkan.names import constant
from syncproof_model.documents import InvalidInput, Region

if TYPE_CHECKING:
    from syncproof.authoring.interface import TaskInterface

Source: TypeAlias = View | Allocation | Buffer
"""What a command may read: a declared view, the task's ring allocation, or a static buffer that no graph tracks."""

P = TypeVar("P", bound=Pipeline)

_INDEX_TYPES = {"uint16": lib.VK_INDEX_TYPE_UINT16, "uint32": lib.VK_INDEX_TYPE_UINT32}


class CommandRecorder:
    """For any other command, use `task.device.vk` with `handle`."""

    def __init__(self, task: "TaskInterface") -> None:
        self._task, self._vk = task, task.device.vk
        self._pipeline: Pipeline | None = None
        self._rendering: Rendering | None = None
        self._has_vertices = False

    @property
    def handle(self) -> Handle:
        """The VkCommandBuffer."""
        return self._task.lease.command_buffer

    # Pipelines

    def bind(self, pipeline: Pipeline, /, *values: Any, **constants: Any) -> Self:
        """Bind a pipeline and the bindless tables, then `push`."""
        gpu = self._task.gpu
        gpu.require(pipeline, "the pipeline")
        if pipeline.head:
            self._require_head(pipeline, pipeline.head)
        if isinstance(pipeline, RasterPipeline):
            rendering, state = self._inside("bind a raster pipeline"), pipeline.state
            writes_depth = rendering.formats.depth_format and state.depth_compare and state.depth_write
            if writes_depth and not rendering.writes_depth:
                raise InvalidInput("it only reads its depth attachment, so the pipeline needs depth_write=False")
            commands, native = self.handle, pipeline.handle_for(rendering.formats)
        else:
            assert isinstance(pipeline, ComputePipeline | RayTracingPipeline)
            commands, native = self._outside("bind this pipeline", "compute"), pipeline.handle
        point = constant("PIPELINE_BIND_POINT", pipeline.bind_point)
        self._vk.vkCmdBindPipeline(commands, point, native)
        self._vk.vkCmdBindDescriptorSets(commands, point, gpu.layout, 0, 1, [gpu.tables.set], 0, NULL)
        self._pipeline = pipeline
        return self.push(*values, **constants)

    def push(self, /, *values: Any, **constants: Any) -> Self:
        """Set the push constants: a head's blob with its `constants`, or else `values` in the scalar layout."""
        task, head = self._task, self._bound(Pipeline, "push constants").head
        if values if head else constants:
            raise InvalidInput("a pipeline with a head takes constants by name, and one without takes them in order")
        addressed = (value.address if isinstance(value, Allocation) else value for value in values)
        data = task.blob(**constants) if head else glsl.pack(addressed)
        if len(data) > task.gpu.push_size:
            raise InvalidInput(f"it pushes {len(data)} bytes, and this device takes {task.gpu.push_size}")
        if data:
            size = align(len(data), 4)
            words = ffi.from_buffer(data.ljust(size, b"\0"))
            self._vk.vkCmdPushConstants(self.handle, task.gpu.layout, lib.VK_SHADER_STAGE_ALL, 0, size, words)
        return self

    def dispatch(self, x: int, y: int = 1, z: int = 1) -> None:
        """This many workgroups."""
        self._bound(ComputePipeline, "dispatch")
        groups, most = tuple(map(operator.index, (x, y, z))), tuple(self._task.device.limits.maxComputeWorkGroupCount)
        if not all(0 <= count <= limit for count, limit in zip(groups, most, strict=True)):
            raise InvalidInput(f"it dispatches {groups} workgroups, and this device takes from 0 to {most}")
        self._vk.vkCmdDispatch(self._outside("dispatch", "compute"), *groups)

    def dispatch_indirect(self, arguments: Source) -> None:
        self._bound(ComputePipeline, "dispatch")
        info = self._indirect(arguments, 12)
        self._vk.vkCmdDispatchIndirect(self._outside("dispatch", "compute"), info.handle, info.offset)

    def trace_rays(self, width: int, height: int = 1, depth: int = 1) -> None:
        pipeline = self._bound(RayTracingPipeline, "trace rays")
        pipeline.native.trace(self._outside("trace rays", "compute"), width, height, depth)

    # Drawing

    @contextlib.contextmanager
    def rendering(
        self,
        *colors: View | Target | None,
        depth: View | Target | None = None,
        clear: Any = None,
        clear_depth: Any = None,
    ) -> Iterator[Self]:
        """Draw into these attachments, with the viewport and scissor over all of them. A `Target` has its own clear."""
        commands = self._outside("begin a rendering", "graphics")
        rendering = describe_rendering(
            self._task,
            [color if isinstance(color, Target) else Target(color, clear) for color in colors],
            depth if isinstance(depth, Target) else Target(depth, clear_depth),
        )
        self._vk.vkCmdBeginRendering(commands, rendering.info)
        self._rendering, self._pipeline = rendering, None
        try:
            self.viewport(0, 0, *rendering.size)
            yield self
        finally:
            self._vk.vkCmdEndRendering(self.handle)
            self._rendering = self._pipeline = None

    def viewport(self, x: int, y: int, width: int, height: int) -> None:
        """Set the viewport and the scissor."""
        size = self._inside("set the viewport").size
        if not (0 <= x < x + width <= size[0] and 0 <= y < y + height <= size[1]):
            raise InvalidInput(f"the viewport {(x, y, width, height)} does not lie within attachments of {size}")
        self._vk.vkCmdSetViewport(self.handle, 0, 1, [(x, y, width, height, 0.0, 1.0)])
        self._vk.vkCmdSetScissor(self.handle, 0, 1, [((x, y), (width, height))])

    def vertices(self, buffer: Source) -> Self:
        """The buffer that the pipeline's vertex attributes come from."""
        self._inside("bind vertices")
        info = self._source(buffer, Access.VERTEX_INPUT, "take vertices from")
        self._vk.vkCmdBindVertexBuffers(self.handle, 0, 1, [info.buffer.handle], array("VkDeviceSize", [info.offset]))
        self._has_vertices = True
        return self

    def draw(self, vertices: int, instances: int = 1, *, first_vertex: int = 0, first_instance: int = 0) -> None:
        self._vk.vkCmdDraw(self._drawing(), vertices, instances, first_vertex, first_instance)

    def draw_indexed(self, indices: View | Buffer, instances: int = 1, *, vertex_offset: int = 0) -> None:
        """Draw all of `indices`, which holds uint16 or uint32. Slice the view to draw some."""
        self._vk.vkCmdDrawIndexed(self._drawing(), self._bind_indices(indices), instances, 0, vertex_offset, 0)

    def draw_indirect(self, arguments: Source, count: int = 1, *, indices: View | Buffer | None = None) -> None:
        """`count` tightly packed VkDrawIndirectCommand or, with `indices`, VkDrawIndexedIndirectCommand."""
        commands, stride = self._drawing(), 16 if indices is None else 20
        self._task.device.require_within(count, "indirect draws", self._task.device.limits.maxDrawIndirectCount)
        info = self._indirect(arguments, stride * count)
        if indices is not None:
            self._bind_indices(indices)
        command = self._vk.vkCmdDrawIndirect if indices is None else self._vk.vkCmdDrawIndexedIndirect
        command(commands, info.handle, info.offset, count, stride)

    # Transfers

    def copy(self, source: Source, target: View) -> None:
        """Between buffers and images in any pairing. Both must have the same size."""
        stages = Access.COPY | Access.TRANSFER
        sides = self._source(source, stages, "copy from"), self._task.resolve(target, stages | Access.WRITE, "copy to")
        transfers.copy(self._outside("copy", "transfer"), *sides)

    def blit(self, source: View, target: View, filter: str = "LINEAR") -> None:
        """Scale one image to fill another, converting the format."""
        task, stages = self._task, Access.BLIT | Access.TRANSFER
        sides = self._source(source, stages, "blit from"), task.resolve(target, stages | Access.WRITE, "blit to")
        transfers.blit(self._outside("blit", "graphics"), *sides, filter)

    def clear(self, target: View, value: Any = 0) -> None:
        """To a number of a buffer's type, a colour, a depth, or a depth and a stencil."""
        info = self._task.resolve(target, Access.CLEAR | Access.TRANSFER | Access.WRITE, "clear")
        if isinstance(info.resource, Image):
            transfers.clear_image(self._outside("clear an image", "compute", "graphics"), info, value)
        else:
            transfers.clear_buffer(self._outside("clear", "transfer"), info, target.resource.dtype, value)

    def barrier(self) -> None:
        """Order this task's own commands: all before it, with their writes, ahead of all after it."""
        commands, everything = self._outside("place a barrier", "transfer"), "ALL_COMMANDS"
        transfers.barrier(self._vk, commands, everything, "MEMORY_WRITE", everything, ["MEMORY_READ", "MEMORY_WRITE"])

    def _require_head(self, pipeline: Pipeline, head: type[Head]) -> None:
        """The task must have the pipeline's head, and must declare what the shaders are seen to do with its slots."""
        own = self._task.head
        if not isinstance(own, head):
            raise InvalidInput(f"its head is {type(own).__name__}, and the pipeline's {head.__name__}")
        if type(own) is not head and own.dtype != head.dtype:
            raise InvalidInput(f"{type(own).__name__} adds members to {head.__name__}, so it needs its own pipeline")
        for slot, wanted in pipeline.reached:
            if (view := own.views[slot]) is not None:
                self._task.access_to(view, wanted, f"let a shader use push.{slot} for")

    def _outside(self, action: str, *capabilities: str) -> Handle:
        """The command buffer, outside a rendering. What a queue happens to have does not count: the next may not."""
        commands = self.handle
        if self._rendering:
            raise InvalidInput(f"it cannot {action} within a rendering")
        if self._task.capabilities.isdisjoint(capabilities):
            raise InvalidInput(f"it cannot {action} without `.needs({capabilities[0]!r})`")
        return commands

    def _inside(self, action: str) -> Rendering:
        self._task.check()
        if self._rendering is None:
            raise InvalidInput(f"it can {action} only within `with recorder.rendering(...)`")
        return self._rendering

    def _bound(self, kind: type[P], action: str) -> P:
        if not isinstance(self._pipeline, kind):
            raise InvalidInput(f"it cannot {action} until it has bound a {kind.__name__}")
        return self._pipeline

    def _drawing(self) -> Handle:
        if self._bound(RasterPipeline, "draw").state.vertex_attributes and not self._has_vertices:
            raise InvalidInput("the pipeline has vertex attributes, so `vertices` must come before a draw")
        return self.handle

    def _bind_indices(self, indices: View | Buffer) -> int:
        info = self._source(indices, Access.INDEX_INPUT, "take indices from")
        dtype = (shape_of(indices, info.size)[1] if isinstance(indices, View) else info.buffer.dtype).base
        if dtype.name not in _INDEX_TYPES:
            raise InvalidInput(f"indices are uint16 or uint32, and {info.name} holds {dtype}")
        self._vk.vkCmdBindIndexBuffer(self.handle, info.handle, info.offset, _INDEX_TYPES[dtype.name])
        return info.size // dtype.itemsize

    def _indirect(self, arguments: Source, size: int) -> ResourceInfo:
        info = self._source(arguments, Access.INDIRECT_COMMAND, "take arguments from")
        if info.size < size or info.offset % 4:
            raise InvalidInput(f"the command reads {size} bytes, from a multiple of 4, and {info.name} is not that")
        return info

    def _source(self, source: Source, stages: Access, action: str) -> ResourceInfo:
        if isinstance(source, Allocation):
            buffer, offset = source.place
            return ResourceInfo("the allocation", buffer, Region(bytes=(offset, source.size)))
        if isinstance(source, Buffer):
            self._task.gpu.require(source, f"the buffer {source.name!r}")
            if self._task.is_tracked(source):
                raise InvalidInput(f"the graph tracks {source.name!r}, so the task must declare and use its view")
            return ResourceInfo(repr(source.name), source, Region())
        return self._task.resolve(source, stages | Access.READ, action)
