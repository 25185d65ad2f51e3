"""Commands that set state: pipelines, descriptors, vertex buffers and dynamic state."""

from typing import Any

from .commands import BindPoint, CommandBuffer, records
from .descriptors import Descriptors, DescriptorSet
from .launches import Push, after_push
from .pipelines import UNKNOWN, Pipelines, changes_stencil, note_advanced_blending, of_shader_objects, streams_of
from .resources import Slice
from .shaders import DESCRIPTORS_IN_MEMORY
from .stencils import set_stencil_test
from .steps import Nonsense
from .values import WHOLE_SIZE, Args, each, has, number, word

_INDEX_BYTES = {f"VK_INDEX_TYPE_UINT{bits}{suffix}": bits // 8 for bits in (8, 16) for suffix in ("", "_KHR", "_EXT")}
_SWITCHES = {
    "rasterizerDiscardEnable": "RASTERIZER_DISCARD_ENABLE",
    "depthTestEnable": "DEPTH_TEST_ENABLE",
    "depthWriteEnable": "DEPTH_WRITE_ENABLE",
    "depthBoundsTestEnable": "DEPTH_BOUNDS_TEST_ENABLE",
    "stencilTestEnable": "STENCIL_TEST_ENABLE",
    "logicOpEnable": "LOGIC_OP_ENABLE",
}
_MOST_TARGETS = 64


@records("BindPipeline")
def _bind_pipeline(buffer: CommandBuffer, args: Args) -> None:
    if point := buffer.bound.points.get(args["pipelineBindPoint"]):
        point.pipeline, point.shaders = buffer.program.part(Pipelines).pipelines.get(args["pipeline"], UNKNOWN), {}
        buffer.bound.raster = None


@records("BindShadersEXT")
def _bind_shaders(buffer: CommandBuffer, args: Args) -> None:
    known, handles = buffer.program.part(Pipelines), each(args, "pShaders")
    for position, name in enumerate(each(args, "pStages")):
        stage = word(name, "SHADER_STAGE")
        point = buffer.bound.compute if stage == "COMPUTE" else buffer.bound.graphics
        point.shaders.pop(stage, None)
        if handles and handles[position]:
            point.shaders[stage] = known.shaders[handles[position]]
        if (shaders := tuple(point.shaders[name] for name in sorted(point.shaders))) not in known.combinations:
            known.combinations[shaders] = of_shader_objects(list(shaders))
        point.pipeline, buffer.bound.raster = known.combinations[shaders], None


@records("BindDescriptorSets", "BindDescriptorSets2")
def _bind_sets(buffer: CommandBuffer, args: Args) -> None:
    info, sets = args.get("pBindDescriptorSetsInfo", args), buffer.descriptor_sets
    for point in _points(buffer, info):
        slot, rest = info["firstSet"], tuple(info.get("pDynamicOffsets") or ())
        for handle in info.get("pDescriptorSets") or ():
            if handle:
                if (count := (bound := sets[handle]).layout.offsets) == len(rest):
                    point.sets[slot], rest = (bound, rest), ()
                else:
                    point.sets[slot], rest = (bound, rest[:count]), rest[count:]
            slot += 1


@records("PushDescriptorSet", "PushDescriptorSet2")
def _push(buffer: CommandBuffer, args: Args) -> None:
    info, state = args.get("pPushDescriptorSetInfo", args), buffer.program.part(Descriptors)
    for point in _points(buffer, info):
        pushed = _pushed_set(buffer, point, info)
        for write in each(info, "pDescriptorWrites"):
            state.write(pushed, write)


@records("PushDescriptorSetWithTemplate", "PushDescriptorSetWithTemplate2")
def _push_by_template(buffer: CommandBuffer, args: Args) -> None:
    info, state = args.get("pPushDescriptorSetWithTemplateInfo", args), buffer.program.part(Descriptors)
    template = state.templates[info["descriptorUpdateTemplate"]]
    if point := buffer.bound.points.get(template.bind_point):
        state.write_by_template(_pushed_set(buffer, point, info), template, info["pData"])


def _pushed_set(buffer: CommandBuffer, point: BindPoint, info: Args) -> DescriptorSet:
    """A copy of what has been pushed so far."""
    layouts = buffer.program.part(Descriptors).pipeline_layouts[info["layout"]]
    if (layout := dict(enumerate(layouts)).get(info["set"])) is None:
        raise Nonsense("call.range", "pushes a set that its pipeline layout does not have", "Name one that it has.")
    old, pushed = point.sets.get(info["set"]), DescriptorSet(layout)
    if old and old[0].layout.counts == layout.counts:
        pushed.bindings = {binding: dict(elements) for binding, elements in old[0].bindings.items()}
    point.sets[info["set"]] = pushed, ()
    return pushed


@records("PushConstants", "PushConstants2")
def push_constants(buffer: CommandBuffer, args: Args) -> None:
    if buffer.program.notes.narrowed:  # nothing else reads them
        info = args.get("pPushConstantsInfo") or args
        buffer.bound.pushes = after_push(buffer.bound.pushes, Push(buffer.program, info)) if "size" in info else ()


def _points(buffer: CommandBuffer, info: Args) -> list[BindPoint]:
    bound = buffer.bound
    if "pipelineBindPoint" in info:
        return [point] if (point := bound.points.get(info["pipelineBindPoint"])) else []
    flags = number(info["stageFlags"])
    return [
        point
        for point, stages in ((bound.graphics, 0xDF), (bound.compute, 0x20), (bound.rays, 0x3F00))
        if flags & stages
    ]


@records("SetDescriptorBufferOffsetsEXT", "SetDescriptorBufferOffsets2EXT", "BindResourceHeapEXT")
def _use_descriptors_in_memory(buffer: CommandBuffer, args: Args) -> None:
    """These take the place of any sets that were bound."""
    info = args.get("pSetDescriptorBufferOffsetsInfo", args)
    for point in _points(buffer, info) if "firstSet" in info else buffer.bound.points.values():
        point.sets = {}
    buffer.miss(DESCRIPTORS_IN_MEMORY)


def _bind_slices(buffer: CommandBuffer, args: Args, bound: dict[int, Slice | None]) -> None:
    first = args["firstBinding"]
    if "pBindingInfos" in args:
        for binding, info in enumerate(each(args, "pBindingInfos"), first):
            bound[binding] = buffer.at(info["addressRange"]["address"], info["addressRange"]["size"])
        return
    buffers, offsets, sizes, n = buffer.program.buffers, args["pOffsets"], args.get("pSizes"), 0
    for handle in args["pBuffers"] or ():
        bound[first + n] = Slice(buffers[handle], offsets[n], sizes[n] if sizes else WHOLE_SIZE) if handle else None
        n += 1  # noqa: SIM113 (`enumerate` costs as much as the rest, for one buffer)


@records("BindVertexBuffers", "BindVertexBuffers2", "BindVertexBuffers3KHR")
def _bind_vertices(buffer: CommandBuffer, args: Args) -> None:
    _bind_slices(buffer, args, buffer.bound.vertices)
    if "pStrides" in args:
        buffer.bound.strides.update(enumerate(args["pStrides"] or (), args["firstBinding"]))
    elif "pBindingInfos" in args:
        given = enumerate(each(args, "pBindingInfos"), args["firstBinding"])
        buffer.bound.strides.update((n, info["addressRange"]["stride"]) for n, info in given if info["setStride"])


@records("BindIndexBuffer", "BindIndexBuffer2", "BindIndexBuffer3KHR")
def _bind_indices(buffer: CommandBuffer, args: Args) -> None:
    if info := args.get("pInfo"):
        found = buffer.at(info["addressRange"]["address"], info["addressRange"]["size"])
    else:
        info, handle = args, args["buffer"]
        found = Slice(buffer.program.buffers[handle], args["offset"], args.get("size", WHOLE_SIZE)) if handle else None
    buffer.bound.indices = (found, _INDEX_BYTES.get(info["indexType"], 4)) if found else None


@records("BindTransformFeedbackBuffersEXT", "BindTransformFeedbackBuffers2EXT")
def _bind_feedback(buffer: CommandBuffer, args: Args) -> None:
    _bind_slices(buffer, args, buffer.bound.feedback)


def _set(buffer: CommandBuffer, state: str, value: Any) -> None:
    if buffer.bound.dynamic.get(state) != value:
        buffer.bound.dynamic[state], buffer.bound.raster = value, None


@records("SetRasterizerDiscardEnable", "SetDepthTestEnable", "SetDepthWriteEnable", "SetDepthBoundsTestEnable")
@records("SetStencilTestEnable", "SetLogicOpEnableEXT")
def _set_switch(buffer: CommandBuffer, args: Args) -> None:
    for name in _SWITCHES.keys() & args.keys():
        _set(buffer, _SWITCHES[name], args[name])


@records("SetStencilOp", "SetStencilWriteMask")
def _set_stencil(buffer: CommandBuffer, args: Args) -> None:
    set_stencil_test(buffer, args)
    is_mask = "writeMask" in args
    state, value = (
        ("STENCIL_WRITE_MASK", bool(number(args["writeMask"]))) if is_mask else ("STENCIL_OP", changes_stencil(args))
    )
    faces = zip(("FRONT", "BACK"), buffer.bound.dynamic.get(state, (True, True)), strict=True)
    _set(
        buffer, state, tuple(value if has(args["faceMask"], f"STENCIL_FACE_{face}_BIT") else old for face, old in faces)
    )


@records("SetColorWriteMaskEXT", "SetColorBlendEnableEXT", "SetColorWriteEnableEXT")
def _set_for_targets(buffer: CommandBuffer, args: Args) -> None:
    field, state = next((f"pColor{n}s", s) for n, s in _FOR_TARGETS.items() if f"pColor{n}s" in args)
    values = dict(enumerate(buffer.bound.dynamic.get(state, ())))
    values.update(enumerate((bool(number(value)) for value in each(args, field)), args.get("firstAttachment", 0)))
    _set(buffer, state, tuple(values.get(n, False) for n in range(min(max(values, default=-1) + 1, _MOST_TARGETS))))


_FOR_TARGETS = {
    "WriteMask": "COLOR_WRITE_MASK",
    "BlendEnable": "COLOR_BLEND_ENABLE",
    "WriteEnable": "COLOR_WRITE_ENABLE",
}


@records("SetColorBlendAdvancedEXT")
def _set_advanced_blending(buffer: CommandBuffer, _: Args) -> None:
    note_advanced_blending(buffer.program, buffer.device)


@records("SetVertexInputEXT")
def _set_vertex_input(buffer: CommandBuffer, args: Args) -> None:
    streams = streams_of(args, ())
    buffer.bound.strides.update((stream.binding, stream.stride) for stream in streams)
    _set(buffer, "VERTEX_INPUT", streams)


@records("SetRenderingAttachmentLocations")
def _set_locations(buffer: CommandBuffer, args: Args) -> None:
    if buffer.instance:
        buffer.instance.locations = tuple(each(args["pLocationInfo"], "pColorAttachmentLocations"))
        buffer.done = set()
