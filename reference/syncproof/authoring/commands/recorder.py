"""The commands that a task can record. Each is checked against the task's declaration before it reaches Vulkan."""

import contextlib
from collections.abc import Iterator, Sequence
from threading import get_ident
from typing import Any, Self, TypeAlias

import msgspec

from syncproof.authoring.commands import transfers
from syncproof.authoring.commands.rendering import Rendering, Target, describe_rendering
from syncproof.authoring.device.objects import Buffer, Image, Reference
from syncproof.authoring.device.staging import Allocation
from syncproof.authoring.shaders.pipelines import Pipeline, RasterPipeline, RayTracingPipeline
from syncproof.authoring.uses.access import Access
from syncproof.authoring.uses.resolved import ResourceInfo
from syncproof.authoring.uses.resolver import FrameState, Prepared, Reachable, Resolver
from syncproof.authoring.uses.views import View, shape_of
from syncproof.runtime import Recorder
from syncproof.vulkan.api import NULL, Handle, array, lib
from syncproof_model.documents import InvalidInput, Region

Source: TypeAlias = Reachable | Allocation
"""What a command may read: also the task's ring allocation, or a static buffer that no graph tracks."""

_INDEX_TYPES = {"uint16": lib.VK_INDEX_TYPE_UINT16, "uint32": lib.VK_INDEX_TYPE_UINT32}
_ALL_STAGES = lib.VK_SHADER_STAGE_ALL
_COMPUTE, _GRAPHICS = lib.VK_PIPELINE_BIND_POINT_COMPUTE, lib.VK_PIPELINE_BIND_POINT_GRAPHICS
_RAY_TRACING = lib.VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR
_KINDS = {_COMPUTE: "ComputePipeline", _GRAPHICS: "RasterPipeline", _RAY_TRACING: "RayTracingPipeline"}
_DEPTH = (
    ["EARLY_FRAGMENT_TESTS", "LATE_FRAGMENT_TESTS"],
    ["DEPTH_STENCIL_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_WRITE"],
)
_RESOLVE = ["COLOR_ATTACHMENT_OUTPUT"], ["COLOR_ATTACHMENT_READ", "COLOR_ATTACHMENT_WRITE"]


class CommandRecorder(msgspec.Struct, eq=False):
    """For any other command, use `task.device.vk` with `handle`.

    One is made for each task in each frame, so it is a struct, and `bind` and `dispatch` call little.
    """

    _prepared: Prepared
    _frame: FrameState
    _lease: Recorder
    _vk: Any
    unentered: bool = False
    """Whether `rendering` was called without `with`."""
    _pipeline: Any = None
    _ready: int | None = None
    """The bind point of the pipeline, once that has all the push constants that it reads."""
    _rendering: Rendering | None = None
    _written: frozenset[Reachable] = frozenset()
    _pushed: int = 0
    """How many bytes the task has pushed."""
    _vertex_bytes: int | None = None
    _raw: bool = False

    @property
    def handle(self) -> Handle:
        """The VkCommandBuffer. Whoever has it may bind and push anything, so no more is assumed about that."""
        self._raw = True
        self._lease.state.clear()
        return self._lease.command_buffer

    # Pipelines

    def bind(self, pipeline: Pipeline, /, *values: Any, **constants: Any) -> Self:
        """Bind a pipeline and the bindless tables, then `push`."""
        lease, gpu = self._lease, self._frame.context
        if lease.lessee != get_ident() or pipeline not in self._prepared.fitting or pipeline not in gpu.owned:
            self._admit(pipeline)
        point = pipeline.bind_point
        if point == _GRAPHICS:
            native = self._for_rendering(pipeline)
        elif self._rendering:
            raise InvalidInput("it cannot bind this pipeline within a rendering")
        else:
            native = pipeline.handle
        if lease.state.get(point) is not native:
            self._bind(point, native)
        self._pipeline, task = pipeline, self._prepared
        if task.blob is None or values or task.has_nulls or not pipeline.takes_blob_as_it_is:
            return self.push(*values, **constants)
        data = task.blob
        if constants or task.head.constants:
            data = task.head.with_constants(data, constants, self._pushable)
        commands: Any = lease.commands
        self._vk.vkCmdPushConstants(commands.handle, gpu.layout, _ALL_STAGES, 0, len(data), data)
        self._ready = point
        return self

    def push(self, /, *values: Any, **constants: Any) -> Self:
        """Set the push constants: a head's blob with its `constants`, or else `values` in the scalar layout."""
        commands, gpu, pipeline = self._lease.command_buffer, self._frame.context, self._pipeline
        if pipeline is None:
            raise InvalidInput("it cannot push constants until it has bound a Pipeline")
        if values if pipeline.head else constants:
            raise InvalidInput("a pipeline with a head takes constants by name, and one without takes them in order")
        if pipeline.head:
            task = self._prepared
            data = task.head.with_constants(task.blob or self._task.filled_blob(), constants, self._pushable)
            unsure = task.has_nulls or pipeline.followed
        else:
            data, unsure = self._packed(pipeline, values)
        if len(data) > gpu.push_size:
            raise InvalidInput(f"it pushes {len(data)} bytes, and this device takes {gpu.push_size}")
        if unsure:
            pipeline.require_addresses(data)
        self._ready = pipeline.bind_point if self._pushed >= pipeline.least_pushed else None
        if data:
            data += bytes(-len(data) % 4)
            self._vk.vkCmdPushConstants(commands, gpu.layout, _ALL_STAGES, 0, len(data), data)
        return self

    def dispatch(self, x: int, y: int = 1, z: int = 1) -> None:
        """This many workgroups."""
        lease = self._lease
        if self._ready != _COMPUTE or lease.lessee != get_ident():
            self._bound(_COMPUTE, "dispatch")
        most_x, most_y, most_z = most = self._frame.context.most_groups
        if not (0 <= x <= most_x and 0 <= y <= most_y and 0 <= z <= most_z):
            groups = int(x), int(y), int(z)
            raise InvalidInput(f"it dispatches {groups} workgroups, and this device takes from 0 to {most}")
        commands: Any = lease.commands
        self._vk.vkCmdDispatch(commands.handle, x, y, z)

    def dispatch_indirect(self, arguments: Source) -> None:
        commands, info = self._bound(_COMPUTE, "dispatch"), self._indirect(arguments, 12)
        self._vk.vkCmdDispatchIndirect(commands, info.handle, info.offset)

    def trace_rays(self, width: int, height: int = 1, depth: int = 1) -> None:
        commands = self._bound(_RAY_TRACING, "trace rays")
        assert isinstance(self._pipeline, RayTracingPipeline)
        self._pipeline.native.trace(commands, width, height, depth)

    # Drawing

    def rendering(
        self,
        *colors: View | Target | None,
        depth: View | Target | None = None,
        clear: Any = None,
        clear_depth: Any = None,
    ) -> contextlib.AbstractContextManager[Self]:
        """Draw into these attachments, with the viewport and scissor over all of them. A `Target` has its own clear."""
        self.require_entered()
        self.unentered = True
        targets = [color if isinstance(color, Target) else Target(color, clear) for color in colors]
        return self._render(targets, depth if isinstance(depth, Target) else Target(depth, clear_depth))

    def require_entered(self) -> None:
        if self.unentered:
            raise InvalidInput("`rendering(...)` does nothing by itself: write `with task.recorder.rendering(...):`")

    def viewport(self, x: int, y: int, width: int, height: int) -> None:
        """Set the viewport and the scissor."""
        size, commands = self._inside("set the viewport").size, self._lease.command_buffer
        if not (0 <= x < x + width <= size[0] and 0 <= y < y + height <= size[1]):
            raise InvalidInput(f"the viewport {(x, y, width, height)} does not lie within attachments of {size}")
        self._vk.vkCmdSetViewport(commands, 0, 1, [(x, y, width, height, 0.0, 1.0)])
        self._vk.vkCmdSetScissor(commands, 0, 1, [((x, y), (width, height))])

    def vertices(self, buffer: Source) -> Self:
        """The buffer that the pipeline's vertex attributes come from."""
        self._inside("bind vertices")
        info = self._source(buffer, Access.VERTEX_INPUT, "take vertices from")
        offsets = array("VkDeviceSize", [info.offset])
        self._vk.vkCmdBindVertexBuffers(self._lease.command_buffer, 0, 1, [info.buffer.handle], offsets)
        self._vertex_bytes = info.size
        return self

    def draw(self, vertices: int, instances: int = 1, *, first_vertex: int = 0, first_instance: int = 0) -> None:
        commands, pipeline = self._drawing(), self._pipeline
        if vertices and isinstance(pipeline, RasterPipeline) and pipeline.vertex_size:
            end = (first_vertex + vertices - 1) * pipeline.state.vertex_stride + pipeline.vertex_size
            if end > (self._vertex_bytes or 0):
                raise InvalidInput(f"the draw reads {end} bytes of vertices, and their buffer has {self._vertex_bytes}")
        self._vk.vkCmdDraw(commands, vertices, instances, first_vertex, first_instance)

    def draw_indexed(self, indices: View | Buffer, instances: int = 1, *, vertex_offset: int = 0) -> None:
        """Draw all of `indices`, which holds uint16 or uint32. Slice the view to draw some."""
        self._vk.vkCmdDrawIndexed(self._drawing(), self._bind_indices(indices), instances, 0, vertex_offset, 0)

    def draw_indirect(
        self,
        arguments: Source,
        count: int = 1,
        *,
        indices: View | Buffer | None = None,
        count_from: Source | None = None,
    ) -> None:
        """`count` tightly packed VkDrawIndirectCommand or, with `indices`, VkDrawIndexedIndirectCommand.

        With `count_from`, as many as its first uint says, and at most `count`.
        """
        commands, stride, device = self._drawing(), 16 if indices is None else 20, self._frame.context.device
        device.require_within(count, "indirect draws", device.limits.maxDrawIndirectCount)
        info, counted = self._indirect(arguments, stride * count), None
        if count_from is not None:
            device.require("A draw count from a buffer", "drawIndirectCount")
            counted = self._indirect(count_from, 4)
        if indices is not None:
            self._bind_indices(indices)
        command = getattr(self._vk, f"vkCmdDraw{'Indexed' * (indices is not None)}Indirect{'Count' * bool(counted)}")
        command(
            commands, info.handle, info.offset, *((counted.handle, counted.offset) if counted else ()), count, stride
        )

    # Transfers

    def copy(self, source: Source, target: Reachable) -> None:
        """Between buffers and images in any pairing. Both must have the same size."""
        stages = Access.COPY | Access.TRANSFER
        sides = self._source(source, stages, "copy from"), self._target(target, stages, "copy to")
        transfers.copy(self._outside("copy", "transfer"), *sides)

    def blit(self, source: Reachable, target: Reachable, filter: str = "LINEAR") -> None:
        """Scale one image to fill another, converting the format."""
        stages = Access.BLIT | Access.TRANSFER
        sides = self._source(source, stages, "blit from"), self._target(target, stages, "blit to")
        transfers.blit(self._outside("blit", "graphics"), *sides, filter)

    def clear(self, target: Reachable, value: Any = 0) -> None:
        """To a number of a buffer's type or a `np.uint32` for any; to a colour; to a depth, or it and a stencil."""
        info = self._target(target, Access.CLEAR | Access.TRANSFER, "clear")
        if isinstance(info.resource, Image):
            transfers.clear_image(self._outside("clear an image", "compute", "graphics"), info, value)
        else:
            transfers.clear_buffer(self._outside("clear", "transfer"), info, info.buffer.dtype, value)

    def barrier(self) -> None:
        """Order this task's own commands: all before it, with their writes, ahead of all after it."""
        transfers.barrier(self._vk, self._outside("place a barrier", "transfer"), transfers.WRITES, transfers.ANYTHING)

    @property
    def _task(self) -> Resolver:
        return Resolver(self._prepared, self._frame, self._lease)

    def _pushable(self, value: Any) -> Any:
        return self._task.pushable(value)

    def _packed(self, pipeline: Pipeline, values: Sequence[Any]) -> tuple[bytes, bool]:
        """The bytes, and whether an address that a shader follows may be some other number."""
        if Allocation in map(type, values):
            values = [*map(self._pushable, values)]
        data, offsets = pipeline.packer.pack(values)
        grants, owned, unsure = self._prepared.grants, self._frame.context.owned, False
        for offset, value in zip(offsets, values, strict=True):
            if type(value) is not Reference:
                unsure |= type(value) not in (int, float) or offset in pipeline.followed or offset in pipeline.untested
            elif value.grants is not grants or value.owner not in owned:
                self._pushable(value)
            elif value.fits != (pipeline, offset):
                pipeline.require_pushed_fit(self._task, offset, value.view)
                value.fits, unsure = (pipeline, offset), True
        if len(data) > self._pushed:
            self._pushed = len(data)
        return data, unsure

    def _admit(self, pipeline: Pipeline) -> None:
        task = self._task
        task.check()
        if not isinstance(pipeline, Pipeline):
            raise InvalidInput(f"it cannot bind a {type(pipeline).__name__}: it needs a pipeline")
        task.use(pipeline, lambda context: context.require(pipeline, "the pipeline"))
        pipeline.require_fit(task)
        if pipeline.bind_point != _GRAPHICS:
            self._outside("bind this pipeline", "compute")
        self._prepared.fitting.add(pipeline)

    def _for_rendering(self, pipeline: Pipeline) -> Handle:
        rendering = self._inside("bind a raster pipeline")
        if not isinstance(pipeline, RasterPipeline):
            return pipeline.handle
        rendering.require_fit(pipeline.state)
        return pipeline.handle_for(rendering.formats)

    def _bind(self, point: int, native: Handle) -> None:
        commands, gpu, state = self._lease.command_buffer, self._frame.context, self._lease.state
        self._vk.vkCmdBindPipeline(commands, point, native)
        if point not in state:
            self._vk.vkCmdBindDescriptorSets(commands, point, gpu.layout, 0, 1, [gpu.tables.set], 0, NULL)
        if not self._raw:
            state[point] = native

    @contextlib.contextmanager
    def _render(self, colors: list[Target], depth: Target) -> Iterator[Self]:
        """Vulkan resolves even depth in the colour stage, so barriers join that to the declared stages."""
        self.unentered = False
        commands = self._outside("begin a rendering", "graphics")
        rendering = describe_rendering(self._task, colors, depth, self._written)
        if rendering.resolves_depth:
            transfers.barrier(self._vk, commands, _DEPTH, _RESOLVE)
        self._vk.vkCmdBeginRendering(commands, rendering.info)
        self._rendering, self._pipeline, self._ready = rendering, None, None
        try:
            self.viewport(0, 0, *rendering.size)
            yield self
        finally:
            self._vk.vkCmdEndRendering(self._lease.command_buffer)
            self._rendering = self._pipeline = self._ready = None
            self._written |= {*rendering.written} - {*(() if self._raw else rendering.undefined.values())}
        if rendering.resolves_depth:
            transfers.barrier(self._vk, commands, _RESOLVE, _DEPTH)

    def _outside(self, action: str, *capabilities: str) -> Handle:
        """The command buffer, outside a rendering. What a queue happens to have does not count: the next may not."""
        commands = self._lease.command_buffer
        if self._rendering:
            raise InvalidInput(f"it cannot {action} within a rendering")
        if self._prepared.capabilities.isdisjoint(capabilities):
            raise InvalidInput(f"it cannot {action} without `.needs({capabilities[0]!r})`")
        return commands

    def _inside(self, action: str) -> Rendering:
        self._lease.check()
        if self._rendering is None:
            raise InvalidInput(f"it can {action} only within `with recorder.rendering(...)`")
        return self._rendering

    def _bound(self, point: int, action: str) -> Handle:
        commands = self._lease.command_buffer
        if self._pipeline is None or self._pipeline.bind_point != point:
            raise InvalidInput(f"it cannot {action} until it has bound a {_KINDS[point]}")
        if self._ready is None and not self._raw:
            member = self._pipeline.packer.members.get(self._pipeline.least_pushed - 1)
            last = f", up to {member.name}" if member else ""
            raise InvalidInput(f"it cannot {action} until it has pushed the addresses and numbers that are read{last}")
        return commands

    def _drawing(self) -> Handle:
        commands, pipeline = self._bound(_GRAPHICS, "draw"), self._pipeline
        if isinstance(pipeline, RasterPipeline) and pipeline.vertex_size and self._vertex_bytes is None:
            raise InvalidInput("the pipeline has vertex attributes, so `vertices` must come before a draw")
        self._inside("draw").note_draw(pipeline.state if isinstance(pipeline, RasterPipeline) else None)
        return commands

    def _bind_indices(self, indices: View | Buffer) -> int:
        info = self._source(indices, Access.INDEX_INPUT, "take indices from")
        dtype = (shape_of(indices, info.size)[1] if isinstance(indices, View) else info.buffer.dtype).base
        if dtype.name not in _INDEX_TYPES:
            raise InvalidInput(f"indices are uint16 or uint32, and {info.name} holds {dtype}")
        self._vk.vkCmdBindIndexBuffer(self._lease.command_buffer, info.handle, info.offset, _INDEX_TYPES[dtype.name])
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
            self._task.use(source, source.require_usable)
            if source in self._frame.tracked:
                raise InvalidInput(f"the graph tracks {source.name!r}, so the task must declare and use its view")
            return ResourceInfo(repr(source.name), source, Region())
        return self._task.resolve(source, stages | Access.READ, action)

    def _target(self, target: Reachable, stages: Access, action: str) -> ResourceInfo:
        info = self._task.resolve(target, stages | Access.WRITE, action)
        self._written |= {target}
        return info
