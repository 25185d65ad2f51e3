"""Draws, dispatches and traces of rays: what they touch through descriptors, attachments and their arguments."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ..documents.ranges import common_spans
from ..trace.ops import Table, Use, Work
from .attachments import COLOR, LATE, Instance
from .commands import BindPoint, CommandBuffer, Execution, records
from .descriptors import DescriptorSet
from .launches import Launch, Launches
from .modes import mode
from .pipelines import Stream
from .resources import Hull, Slice, rows
from .shaders import POINTERS, UNBOUND, Resolved, SetUse, resolve
from .stencils import own_pixels
from .values import Args, each, has

_UNKNOWN_RANGE = "which vertices or indices a draw reads depends on memory"
_VERTICES = mode(
    "VERTEX_ATTRIBUTE_INPUT",
    "VERTEX_ATTRIBUTE_READ",
    assumes="that a draw reads all bytes from its first vertex to its last",
)
_ANY_VERTICES = mode("VERTEX_ATTRIBUTE_INPUT", "VERTEX_ATTRIBUTE_READ", loose=_UNKNOWN_RANGE)
_INDICES, _ANY_INDICES = mode("INDEX_INPUT", "INDEX_READ"), mode("INDEX_INPUT", "INDEX_READ", loose=_UNKNOWN_RANGE)
_ARGUMENTS = mode("DRAW_INDIRECT", "INDIRECT_COMMAND_READ")
_MANY_ARGUMENTS = mode(
    "DRAW_INDIRECT", "INDIRECT_COMMAND_READ", assumes="that the bytes between the arguments are read"
)
_COUNTED = mode("DRAW_INDIRECT", "INDIRECT_COMMAND_READ", assumes="that the count may be as large as maxDrawCount")
_CAPTURED = mode("TRANSFORM_FEEDBACK", "TRANSFORM_FEEDBACK_WRITE", loose="how much transform feedback captures")
_TABLE = mode("RAY_TRACING_SHADER", "SHADER_BINDING_TABLE_READ", assumes="that any record of the table may be read")

Run = tuple[int, int] | None
"""The first vertex or instance and their number, if the command says."""


class Raster(Struct, eq=False):
    """What the state makes a draw do."""

    streams: tuple[Stream, ...]
    has_strides: bool
    outputs: frozenset[int] | None
    likeness: str
    """Equal for draws that touch the attachments alike."""
    colors: tuple[tuple[bool, bool], ...]
    depth: tuple[bool, bool]
    stencil: tuple[bool, bool]
    """Whether each is read, and whether it is written."""


def run_shaders(
    buffer: CommandBuffer, point: BindPoint, uses: list[Use], is_empty: bool = False, left_out: Raster | None = None
) -> None:
    """One command. What it would only repeat since the last dependency is left out, which makes most draws cheap.

    `left_out` is the state of a draw whose `uses` lack the attachments for that reason.
    """
    interface, done = point.pipeline.interface, buffer.done
    tables: tuple[Table, ...] = ()
    late: tuple[tuple[DescriptorSet, SetUse, tuple[int, ...]], ...] = ()
    repeats = True
    if interface.unseen:
        for reason in interface.unseen:
            buffer.miss(reason, only_buffers=reason == POINTERS)
    for wanted in interface.sets:
        if (found := point.sets.get(wanted.number)) is None:
            buffer.miss(UNBOUND)
            continue
        bound, offsets = found
        if bound.layout.is_late:
            late += ((bound, wanted, offsets),)
            continue
        resolved: Resolved = bound.resolved.get(wanted) or _resolve(buffer, bound, wanted)
        if resolved.narrow:
            made = buffer.program.part(Launches).uses(_launch(buffer, point), resolved.narrow, offsets)
            uses += (new := [use for use in made if not (resolved.repeats and use in done)])
            done.update(new)
        if resolved.moved and (not resolved.repeats or (key := (resolved.moved, offsets)) not in done):
            if resolved.repeats:
                done.add(key)
            uses += resolved.moved_by(offsets)
        if resolved not in done:
            if resolved.repeats:
                done.add(resolved)
            repeats &= resolved.repeats
            uses += resolved.uses
            tables += resolved.tables
            if resolved.traces_rays:
                buffer.program.notes.unchecked[_INSTANCES] += 1
    if buffer.condition and buffer.condition not in done:
        done.add(buffer.condition)
        uses.append(buffer.condition)
    if not repeats:  # it may race with itself, and what it repeats of the last command is no longer a mere repeat
        uses += _attachments(buffer.instance, left_out) if buffer.instance and left_out else ()
        buffer.done = set()
    if not (late or uses or tables):
        return
    step, track, notes = buffer.step(), buffer.track, buffer.program.notes
    if notes.narrowed and (own := own_pixels(buffer)):
        step.stencil = own.writes, own.values
    if is_empty:
        step.is_empty, buffer.done = True, set()
    if late:
        launch, launches = _launch(buffer, point), buffer.program.part(Launches)

        def at_submission(_: Execution) -> Iterator[Work]:
            sets = [(b.resolved.get(w) or _resolve(buffer, b, w), offsets) for b, w, offsets in late]
            notes.unchecked.update(_INSTANCES for resolved, _ in sets if resolved.traces_rays)
            more = [use for resolved, offsets in sets for use in (*resolved.uses, *resolved.moved_by(offsets))]
            more += (
                use for each, offsets in sets if each.narrow for use in launches.uses(launch, each.narrow, offsets)
            )
            yield Work(step, (*uses, *more), track, (*tables, *(table for each, _ in sets for table in each.tables)))

        buffer.ops.append(at_submission)
        buffer.has_late = True
    else:
        buffer.ops.append(Work(step, tuple(uses), track, tables))


def _resolve(buffer: CommandBuffer, bound: DescriptorSet, wanted: SetUse) -> Resolved:
    bound.resolved[wanted] = resolved = resolve(bound, wanted, buffer.program.notes.narrowed)
    return resolved


def _launch(buffer: CommandBuffer, point: BindPoint) -> Launch:
    return Launch(buffer.call, buffer.bound.pushes, dict(point.sets), own_pixels(buffer))


_INSTANCES = "the structures that an acceleration structure's instances lead to"


def _draw(buffer: CommandBuffer, uses: list[Use], vertices: Run, instances: Run, is_empty: bool = False) -> None:
    bound, done, instance = buffer.bound, buffer.done, buffer.instance
    raster: Raster = bound.raster or _raster(buffer)
    for stream in raster.streams:
        if found := bound.vertices.get(stream.binding):
            run = None if stream.has_divisor else instances if stream.per_instance else vertices
            if (key := (found, run, stream)) not in done:
                done.add(key)
                stride = bound.strides.get(stream.binding, stream.stride) if raster.has_strides else stream.stride
                uses += _vertices(found, stream, stride, run)
    if bound.captures:
        uses += [
            Use(each.buffer.number, each.spans, _CAPTURED) for each in bound.feedback.values() if each and each.spans
        ]
    if instance and raster.likeness not in done:
        done.add(raster.likeness)
        _check_read_only(buffer, instance, raster)
        uses += _attachments(instance, raster)
        run_shaders(buffer, bound.graphics, uses, is_empty)
    else:
        run_shaders(buffer, bound.graphics, uses, is_empty, raster)


def _vertices(bound: Slice, stream: Stream, stride: int, run: Run) -> list[Use]:
    spans, how = bound.spans, _ANY_VERTICES
    if run:
        first = run[0] * stride + stream.first
        size = (run[1] - 1) * stride + stream.end - stream.first
        spans, how = bound.buffer.span(bound.offset + first, min(size, bound.size - first)), _VERTICES
    return [Use(bound.buffer.number, spans, how)] if spans and (run is None or run[1]) else []


def _raster(buffer: CommandBuffer) -> Raster:
    pipeline, dynamic = buffer.bound.graphics.pipeline, buffer.bound.dynamic
    key = tuple([dynamic.get(name) for name in pipeline.dynamic])
    if (raster := pipeline.known.get(key)) is None:
        state = pipeline.state | {name: dynamic.get(name) for name in pipeline.dynamic}
        draws = not state.get("RASTERIZER_DISCARD_ENABLE")
        masks, blends, enables = (
            state.get(f"COLOR_{name}") or () for name in ("WRITE_MASK", "BLEND_ENABLE", "WRITE_ENABLE")
        )
        written = [draws and mask and all(enables[n : n + 1]) for n, mask in enumerate(masks)]
        colors = tuple(
            (on and (any(blends[n : n + 1]) or bool(state.get("LOGIC_OP_ENABLE"))), on) for n, on in enumerate(written)
        )
        tests, stencils = (draws and bool(state.get(f"{name}_TEST_ENABLE")) for name in ("DEPTH", "STENCIL"))
        depth = (
            tests or (draws and bool(state.get("DEPTH_BOUNDS_TEST_ENABLE"))),
            tests and bool(state.get("DEPTH_WRITE_ENABLE")),
        )
        faces = zip(state.get("STENCIL_OP") or (), state.get("STENCIL_WRITE_MASK") or (), strict=False)
        stencil = stencils, stencils and any(changes and mask for changes, mask in faces)
        has_vertices = not any(shader.stage == "MESH" for shader in pipeline.shaders)
        streams = (state.get("VERTEX_INPUT") or ()) if has_vertices else ()
        outputs = pipeline.interface.outputs
        raster = pipeline.known[key] = Raster(
            streams,
            "VERTEX_INPUT_BINDING_STRIDE" in pipeline.dynamic or "VERTEX_INPUT" in pipeline.dynamic,
            outputs,
            repr((outputs and sorted(outputs), colors, depth, stencil)),  # a string keeps its hash
            colors,
            depth,
            stencil,
        )
    buffer.bound.raster = raster
    return raster


def _check_read_only(buffer: CommandBuffer, instance: Instance, raster: Raster) -> None:
    for target, (_, writes) in (instance.depth, raster.depth), (instance.stencil, raster.stencil):
        if target and writes and not target.is_writable:
            aspect = target.aspect.lower()
            text = f"has {aspect} writes enabled, but that aspect is attached in {target.layout}"
            fix = f"Disable {aspect} writes, or attach that aspect in a layout that allows them."
            buffer.flaw("layout.use", text, fix, target.view.image.about)


def _attachments(instance: Instance, raster: Raster) -> Iterator[Use]:
    """Depth and stencil are tested late, unless the implementation can tell that testing early changes nothing."""
    outputs = raster.outputs
    locations = instance.locations or range(len(instance.colors))
    targets = [
        (target, COLOR, access)
        for target, location, access in zip(instance.colors, locations, raster.colors, strict=False)
        if outputs is None or location in outputs
    ]
    for target, stage, (reads, writes) in (
        *targets,
        (instance.depth, LATE, raster.depth),
        (instance.stencil, LATE, raster.stencil),
    ):
        if target and target.spans:
            writes = writes and target.is_writable
            if writes:
                instance.note_write(target)
            if reads or writes:
                yield target.use(stage, *[target.read] * reads, *[target.write] * writes, part="draw")
    yield from instance.extras


@records("Draw")
def _draw_direct(buffer: CommandBuffer, args: Args) -> None:
    vertices, instances = args["vertexCount"], args["instanceCount"]
    is_empty = not (vertices and instances)
    _draw(buffer, [], (args["firstVertex"], vertices), (args["firstInstance"], instances), is_empty=is_empty)


@records("DrawIndexed")
def _draw_indexed(buffer: CommandBuffer, args: Args) -> None:
    count, instances, uses = args["indexCount"], args["instanceCount"], []
    if (indices := buffer.bound.indices) and (key := (indices, args["firstIndex"], count)) not in buffer.done:
        buffer.done.add(key)
        bound, width = indices
        first = args["firstIndex"] * width
        if spans := bound.buffer.span(bound.offset + first, min(count * width, bound.size - first)):
            uses.append(Use(bound.buffer.number, spans, _INDICES))
    _draw(buffer, uses, None, (args["firstInstance"], instances), not (count and instances))


@records("DrawMultiEXT", "DrawMultiIndexedEXT")
def _draw_multi(buffer: CommandBuffer, args: Args) -> None:
    for draw in each(args, "pVertexInfo"):
        _draw_direct(buffer, args | draw)
    for draw in each(args, "pIndexInfo"):
        _draw_indexed(buffer, args | draw)


@records("DrawMeshTasksEXT", "DrawMeshTasksNV")
def _draw_meshes(buffer: CommandBuffer, args: Args) -> None:
    _draw(buffer, [], None, None, is_empty=_has_no_groups(args))


def _has_no_groups(args: Args) -> bool:
    return not all(args.get(name, 1) for name in ("groupCountX", "groupCountY", "groupCountZ", "taskCount"))


@records("DrawIndirect", "DrawIndexedIndirect", "DrawIndirectCount", "DrawIndexedIndirectCount")
@records("DrawIndirect2KHR", "DrawIndexedIndirect2KHR", "DrawIndirectCount2KHR", "DrawIndexedIndirectCount2KHR")
@records(
    "DrawMeshTasksIndirectEXT",
    "DrawMeshTasksIndirectCountEXT",
    "DrawMeshTasksIndirectNV",
    "DrawMeshTasksIndirectCountNV",
)
@records("DrawMeshTasksIndirect2EXT", "DrawMeshTasksIndirectCount2EXT")
def _draw_indirect(buffer: CommandBuffer, args: Args) -> None:
    name, info = buffer.call.name, args.get("pInfo", args)
    size = 20 if "Indexed" in name else 16 if "Mesh" not in name else 8 if name.endswith("NV") else 12
    count = info.get("drawCount", info.get("maxDrawCount"))
    uses = []
    if "Count" in name and (
        found := _argument(buffer, info, "countBuffer", "countBufferOffset", "countAddressRange", 4)
    ):
        uses.append(Use(found.buffer.number, found.spans, _ARGUMENTS))
    if count and (found := _argument(buffer, info, "buffer", "offset", "addressRange", size)):
        spans = rows(found.offset, size, (count, info.get("addressRange", info)["stride"]))
        how = _COUNTED if "Count" in name else _MANY_ARGUMENTS if isinstance(spans, Hull) else _ARGUMENTS
        uses.append(Use(found.buffer.number, found.buffer.clip(spans), how))
    if "Indexed" in name and (indices := buffer.bound.indices) and indices[0].spans:
        uses.append(Use(indices[0].buffer.number, indices[0].spans, _ANY_INDICES))
    _draw(buffer, uses, None, None, is_empty=not count)


def _argument(buffer: CommandBuffer, info: Args, handle: str, offset: str, address: str, size: int) -> Slice | None:
    if address in info:
        found = buffer.at(info[address]["address"], size)
    else:
        found = Slice(buffer.program.buffers[info[handle]], info[offset], size)
    if found and not found.buffer.holds(found.offset, size):
        buffer.flaw(
            "call.range", "reads its arguments past the end of a buffer", "Keep them within it.", found.buffer.about
        )
        return None
    return found


@records("DrawIndirectByteCountEXT")
def _draw_captured(buffer: CommandBuffer, args: Args) -> None:
    found = _argument(buffer, args, "counterBuffer", "counterBufferOffset", "", 4)
    how = mode("DRAW_INDIRECT", "TRANSFORM_FEEDBACK_COUNTER_READ")
    _draw(
        buffer,
        [Use(found.buffer.number, found.spans, how)] if found else [],
        None,
        (args["firstInstance"], args["instanceCount"]),
    )


@records("BeginTransformFeedbackEXT", "EndTransformFeedbackEXT")
def _capture(buffer: CommandBuffer, args: Args) -> None:
    buffer.bound.captures = "Begin" in buffer.call.name
    how = mode(
        "TRANSFORM_FEEDBACK",
        f"TRANSFORM_FEEDBACK_COUNTER_{'READ' if buffer.bound.captures else 'WRITE'}",
        attachment="draw",
    )
    offsets = each(args, "pCounterBufferOffsets")
    counters = [(buffer.program.buffers[handle], n) for n, handle in enumerate(each(args, "pCounterBuffers")) if handle]
    buffer.work(Use(held.number, held.span(offsets[n] if offsets else 0, 4), how) for held, n in counters)


@records("BeginConditionalRenderingEXT", "BeginConditionalRendering2EXT", "EndConditionalRenderingEXT")
def _condition(buffer: CommandBuffer, args: Args) -> None:
    info = args.get("pConditionalRenderingBegin")
    found = _argument(buffer, info, "buffer", "offset", "addressRange", 4) if info else None
    how = mode("CONDITIONAL_RENDERING", "CONDITIONAL_RENDERING_READ")
    buffer.condition = Use(found.buffer.number, found.spans, how) if found else None


@records("ClearAttachments")
def _clear_attachments(buffer: CommandBuffer, args: Args) -> None:
    if (instance := buffer.instance) is None:
        return
    uses = [buffer.condition] if buffer.condition else []
    layers = dict.fromkeys((rect["baseArrayLayer"], rect["layerCount"]) for rect in each(args, "pRects"))
    areas = [instance.area._replace(first_layer=first, layers=count) for first, count in layers]
    for given in each(args, "pAttachments"):
        color = dict(enumerate(instance.colors)).get(given["colorAttachment"])
        for aspect, target in (("COLOR", color), ("DEPTH", instance.depth), ("STENCIL", instance.stencil)):
            if target and has(given["aspectMask"], f"IMAGE_ASPECT_{aspect}_BIT"):
                for area in areas:
                    spans = common_spans(area.spans(target.view, target.plane), target.spans)
                    cleared = replace(target, spans=tuple(spans))
                    instance.note_write(cleared)
                    uses.append(cleared.use(COLOR if aspect == "COLOR" else LATE, target.write, part="draw"))
    buffer.work(uses)


@records("Dispatch", "DispatchBase")
def _dispatch(buffer: CommandBuffer, args: Args) -> None:
    run_shaders(buffer, buffer.bound.compute, [], is_empty=_has_no_groups(args))


@records("DispatchIndirect", "DispatchIndirect2KHR")
def _dispatch_indirect(buffer: CommandBuffer, args: Args) -> None:
    found = _argument(buffer, args.get("pInfo", args), "buffer", "offset", "addressRange", 12)
    run_shaders(buffer, buffer.bound.compute, [Use(found.buffer.number, found.spans, _ARGUMENTS)] if found else [])


@records("TraceRaysKHR", "TraceRaysIndirectKHR", "TraceRaysIndirect2KHR")
def _trace_rays(buffer: CommandBuffer, args: Args) -> None:
    tables = [args.get(f"p{name}ShaderBindingTable") for name in ("Raygen", "Miss", "Hit", "Callable")]
    reads = [(buffer.at(table["deviceAddress"], table["size"]), _TABLE) for table in tables if table]
    if "indirectDeviceAddress" in args:
        reads.append((buffer.at(args["indirectDeviceAddress"], 12 if any(tables) else 104), _ARGUMENTS))
    if not any(tables):
        buffer.miss("shader binding tables whose addresses are in memory", only_buffers=True)
    run_shaders(
        buffer,
        buffer.bound.rays,
        [Use(each.buffer.number, each.spans, how) for each, how in reads if each and each.spans],
    )
