"""Shaders that are bound to the same range or view, and whose indices decide whether they meet."""

import io
import struct
import sys

import pytest

from syncproof_fuzz.streams import Attachment, Commands, Stream, Use
from syncproof_fuzz.streams.programs import UPDATE_AFTER_BIND, Program
from syncproof_model.calls import copies
from syncproof_model.lint.calls.excerpts import read_excerpt
from syncproof_model.recordings import check_calls, check_recording, launches
from tests.recordings.twins import DEPTH_STENCIL, FILLED, LOADED, RAW, STORED, WAR, WAW, image, twin
from tests.spirv.shaders import compiled

ANCHOR = "VkDescriptorBufferInfo"
HEAD = """layout(push_constant) uniform P { uint first; uint count; };
layout(binding = 0) buffer O { uint o[]; };
"""
WRITES = (
    HEAD
    + "layout(local_size_x = 8) in; void main() { uint i = gl_GlobalInvocationID.x; if (i < count) o[first + i] = 1; }"
)
READS = WRITES.replace("o[first + i] = 1", "o[first + i]").replace("if (i < count) ", "uint v; if (i < count) v = ")
FRAGMENT = 0x10


def bind(c, use, source, *offsets, flags=0, **state):
    program = Program(c.stream, [use], graphics=c.target is not None, flags=flags)
    stage = program.uses[0].stage
    code, usual = compiled(source, stage[:4].lower()), program._code
    program._code = lambda name, outputs: code if name == stage else usual(name, outputs)
    c.bind_pipeline(program, **state)
    c.bind(program, program.filled_set(), *offsets)


def push(c, *numbers, offset=0, stages=0x7FFFFFFF):
    values = list(struct.pack(f"<{len(numbers)}I", *numbers))
    c.record("PushConstants", layout=0, stageFlags=stages, offset=offset, size=len(values), pValues=values)


def dispatch(c, groups=2):
    c.record("Dispatch", groupCountX=groups, groupCountY=1, groupCountZ=1)


def run(c, source, buffer, first, count):
    bind(c, Use("STORAGE_BUFFER", "write", buffer), source)
    push(c, first, count)
    dispatch(c)


@twin(WAW, ANCHOR)
def test_two_dispatches_write_parts_of_one_range(s, c, wrong):
    buffer = s.buffer()
    run(c, WRITES, buffer, 0, 10 + wrong)
    run(c, WRITES, buffer, 10, 10)


@twin(WAW, ANCHOR, each={"when recorded": 0, "when submitted": UPDATE_AFTER_BIND})
def test_push_constants_count_as_they_stand_at_the_command(s, c, wrong, flags):
    bind(c, Use("STORAGE_BUFFER", "write", s.buffer()), WRITES, flags=flags)
    push(c, 0, 10)
    dispatch(c)
    push(c, 10 - wrong)
    dispatch(c)
    push(c, 0)


@twin(WAW, ANCHOR, each={name: name for name in ("another stage", "no values", "indirect", "a secondary")})
def test_what_the_calls_do_not_say_leaves_the_whole_range(s, c, wrong, how):
    buffer = s.buffer()
    c.fill(buffer[:64])
    bind(c, Use("STORAGE_BUFFER", "write", buffer), WRITES)
    push(c, 16, 1 << 20)
    if wrong and how == "another stage":
        push(c, 16, stages=FRAGMENT)
    elif wrong and how == "no values":
        c.record("PushConstants")
    elif wrong and how == "a secondary":
        c.execute(Commands(s, within=c))
        bind(c, Use("STORAGE_BUFFER", "write", buffer), WRITES)
    if wrong and how == "indirect":
        c.dispatch(indirect=s.buffer())
    else:
        dispatch(c)


@twin(WAW, ANCHOR)
def test_a_write_past_the_range_may_land_anywhere_in_it(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[:64])
    run(c, WRITES, buffer, 60, 4 + wrong)


@twin(WAW, ANCHOR)
def test_a_base_group_and_a_dynamic_offset_move_the_part(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[: 96 + 4 * wrong])
    bind(c, Use("STORAGE_BUFFER_DYNAMIC", "write", buffer[:128]), WRITES, 64)
    push(c, 0, 99)
    c.record("DispatchBase", baseGroupX=1, baseGroupY=0, baseGroupZ=0, groupCountX=1, groupCountY=1, groupCountZ=1)


@twin(WAW, ANCHOR)
def test_a_dynamic_offset_that_is_missing_counts_as_0(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[32 - 4 * wrong :])
    bind(c, Use("STORAGE_BUFFER_DYNAMIC", "write", buffer[:128]), WRITES)
    push(c, 0, 8)
    dispatch(c)


@twin(RAW, ANCHOR)
def test_a_barrier_need_cover_only_the_part_that_is_read(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(FILLED, LOADED, buffer[64:128])
    run(c, READS, buffer, 16 + wrong, 16)


@twin(WAR, ANCHOR)
def test_a_write_to_another_part_does_not_hide_the_access_before_it(s, c, wrong):
    """Taken as whole, the second dispatch would stand in for the first, and it does not meet the fill."""
    buffer = s.buffer()
    run(c, READS, buffer, 0, 8)
    c.barrier(LOADED, f"COMPUTE_SHADER{'' if wrong else '|CLEAR'}:SHADER_STORAGE_WRITE")
    run(c, WRITES, buffer, 8, 8)
    c.fill(buffer[:32])


@twin(RAW, ANCHOR)
def test_each_of_many_draws_reads_its_own_instances(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[32:])
    with c.rendering(Attachment(image(s), "CLEAR")):
        source = HEAD + "void main() { gl_Position = vec4(o[gl_InstanceIndex], o[gl_VertexIndex], 0, 1); }"
        bind(c, Use("STORAGE_BUFFER", "read", buffer, "VERTEX"), source)
        for first in 0, 0, 6 + wrong:
            c.record("Draw", vertexCount=3, instanceCount=2, firstVertex=5, firstInstance=first)


@twin(WAW, ANCHOR)
def test_the_size_of_the_range_and_the_halves_of_a_wide_push_constant_count(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[: 112 + 4 * wrong])
    source = "#extension GL_ARB_gpu_shader_int64 : require\n" + HEAD.replace(
        "uint first; uint count;", "uint64_t both;"
    )
    bind(
        c,
        Use("STORAGE_BUFFER", "write", buffer[:128]),
        source + "void main() { o[o.length() - uint(both >> 32)] = 1; }",
    )
    push(c, 0)
    push(c, 4, offset=4)
    dispatch(c)


SPECIALIZED = "layout(constant_id = 3) const uint at = 0; layout(constant_id = 5) const uint more = 0;"


@twin(WAW, "pipelines-specialization-constants")
def test_a_specialization_constant_is_the_bytes_that_its_entry_names(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[:64])
    bind(c, Use("STORAGE_BUFFER", "write", buffer), HEAD + SPECIALIZED + "void main() { o[at + more] = 1; }")
    entries = [{"constantID": 3, "offset": 4, "size": 4}, {"constantID": 5, "offset": 12, "size": 4}]
    stage_of(s)["pSpecializationInfo"] = {"pMapEntries": entries, "pData": list(struct.pack("<4I", 0, 9, 0, 7 - wrong))}
    dispatch(c)


def stage_of(s):
    made = next(line["function"] for line in s.lines[1:] if line["function"]["name"] == "vkCreateComputePipelines")
    return made["args"]["pCreateInfos"][0]["stage"]


@twin(WAW, "vkCmdTraceRaysKHR")
def test_a_ray_tracing_pipeline_has_its_own_sets_and_push_constants(s, c, wrong):
    buffer, pipeline, rays = s.buffer(), s.handle(), "VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR"
    c.fill(buffer[:64])
    code = compiled(f"#extension GL_EXT_ray_tracing : require\n{HEAD}void main() {{ o[first] = 1; }}", "rgen")
    module = s.create("ShaderModule", codeSize=len(code), pCode=list(code))
    info = {"pStages": [{"stage": "VK_SHADER_STAGE_RAYGEN_BIT_KHR", "module": module, "pName": "main"}]}
    s.on_device("vkCreateRayTracingPipelinesKHR", pCreateInfos=[info], pPipelines=[pipeline])
    c.record("BindPipeline", pipelineBindPoint=rays, pipeline=pipeline)
    program = Program(s, [Use("STORAGE_BUFFER", "write", buffer)])
    program.bind_point = rays
    c.bind(program, program.filled_set())
    push(c, 16 - wrong, stages=0x100)
    c.record("TraceRaysKHR", pRaygenShaderBindingTable={"deviceAddress": s.buffer().address, "size": 64})


@twin(WAW, "resources-image-views")
def test_the_layers_of_a_view_count_from_its_first(s, c, wrong):
    layered = image(s, layers=4)
    c.clear(layered.at(layer=2, layers=1))
    bind(c, Use("STORAGE_IMAGE", "write", layered.at(layer=1, layers=3)), TILES)
    push(c, 0, 2 - wrong)
    dispatch(c)


@twin(WAW, "VkImageViewSlicedCreateInfoEXT")
def test_the_texels_of_a_sliced_view_are_not_followed(s, c, wrong):
    bind(c, Use("STORAGE_IMAGE", "write", image(s, layers=2).at(layers=2)), TILES)
    if wrong:
        made = next(line["function"] for line in s.lines[1:] if line["function"]["name"] == "vkCreateImageView")
        made["args"]["pCreateInfo"]["pNext"] = {"sType": "VK_STRUCTURE_TYPE_IMAGE_VIEW_SLICED_CREATE_INFO_EXT"}
    for x in 0, 8:
        push(c, x, 0)
        dispatch(c)


@twin(WAW, "shaders-full-subgroups", each={"size": "gl_SubgroupInvocationID", "count": "gl_SubgroupID"})
def test_a_required_size_bounds_a_subgroup_and_only_full_ones_bound_their_number(s, c, wrong, index):
    buffer = s.buffer(1024)
    c.fill(buffer[16:])
    source = f"layout(local_size_x = 16) in; void main() {{ o[{index}] = 1; }}"
    bind(
        c, Use("STORAGE_BUFFER", "write", buffer), f"#extension GL_KHR_shader_subgroup_basic : require\n{HEAD}{source}"
    )
    is_counted = index == "gl_SubgroupID"
    kind = "VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO"
    required = {"sType": kind, "requiredSubgroupSize": 8 if wrong and not is_counted else 4}
    stage_of(s).update(pNext=required, flags=2 * (is_counted and not wrong))
    dispatch(c)


TILES = """layout(push_constant) uniform P { int x; int layer; }; layout(binding = 0, rgba8) uniform image2DArray it;
layout(local_size_x = 4, local_size_y = 4) in;
void main() { imageStore(it, ivec3(gl_GlobalInvocationID) + ivec3(x, 0, layer), vec4(1)); }"""


@twin(
    WAW,
    "resources-image-views",
    each={"tiles": ((8, 0), (7, 0)), "layers": ((0, 1), (0, 0)), "outside": ((0, 2), (-7, 0))},
)
def test_two_dispatches_write_parts_of_one_view(s, c, wrong, second):
    bind(c, Use("STORAGE_IMAGE", "write", image(s, layers=2).at(layers=2)), TILES)
    for x, layer in (0, 0), second[wrong]:
        push(c, x % 2**32, layer)
        dispatch(c)


def test_a_wrong_layout_holds_for_all_of_a_view():
    c = Commands(s := Stream())
    both = s.image(layers=2)
    c.barrier("", STORED, both.at(layers=1), ("UNDEFINED", "GENERAL"))
    bind(c, Use("STORAGE_IMAGE", "write", both.at(layers=2, layout="GENERAL")), TILES)
    for x in 0, 8:
        push(c, x, 0)
        dispatch(c)
    c.submit()
    assert "layout.use" in {found.rule for found in check_calls(s.lines).violations}


PIXEL = """layout(early_fragment_tests) in; layout(binding = 0, rgba8) uniform image2D it;
void main() { imageStore(it, ivec2(gl_FragCoord.xy), vec4(1)); }"""
SLIPS = ("same value", "masked", "one face", "late tests", "other pixel", "reads", "no test", "writes the stencil")
SLIPS += ("stencil written between", "first value again", "multisampled", "shading rate")


@pytest.mark.parametrize("engine", ["fast", "z3"])
@pytest.mark.parametrize("slip", ["", *SLIPS])
def test_draws_that_the_stencil_keeps_apart(slip, engine):
    c = Commands(s := Stream(*["pipelineFragmentShadingRate"] * (slip == "shading rate")))
    target, stencil = image(s), image(s, DEPTH_STENCIL, samples=4 if slip == "multisampled" else 1)
    source = {
        "late tests": PIXEL.replace("layout(early_fragment_tests) in;", ""),
        "other pixel": PIXEL.replace(".xy", ".yx"),
        "reads": PIXEL.replace("vec4(1)", "imageLoad(it, ivec2(gl_FragCoord.xy))"),
    }.get(slip, PIXEL)
    state = {"no test": "", "writes the stencil": "stencil-test stencil-write"}.get(slip, "stencil-test")
    with c.rendering(Attachment(stencil, "CLEAR")):
        for reference in {"same value": (1, 1), "first value again": (1, 2, 1)}.get(slip, (1, 2)):
            if slip == "stencil written between":
                c.draw(state="stencil-test stencil-write")
            bind(
                c,
                Use("STORAGE_IMAGE", "write", target),
                source,
                state=state,
                dynamic=["STENCIL_REFERENCE", "STENCIL_COMPARE_MASK"],
            )
            c.record("SetStencilCompareMask", faceMask=3, compareMask=4 if slip == "masked" else 7)
            c.record(
                "SetStencilReference", faceMask=1 if slip == "one face" and reference == 2 else 3, reference=reference
            )
            c.record("Draw", vertexCount=3, instanceCount=1, firstVertex=0, firstInstance=0)
    c.submit()
    found = {found.rule for found in check_calls(s.lines, engine).violations}
    assert found == (set() if not slip else {RAW if slip == "reads" else WAW})


@pytest.fixture
def two_parts():
    c = Commands(s := Stream())
    buffer = s.buffer()
    run(c, WRITES, buffer, 0, 8)
    run(c, WRITES, buffer, 8, 8)
    c.submit()
    return s


def test_a_file_and_a_pipe_are_read_again(two_parts, tmp_path, monkeypatch):
    (path := tmp_path / "calls.jsonl").write_bytes(two_parts.encoded())
    assert check_recording(path).proved
    assert read_excerpt(path).verdict.proved
    for limit, is_kept in (copies.LARGEST_COPY, True), (100, False):
        monkeypatch.setattr(copies, "LARGEST_COPY", limit)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(two_parts.encoded())))
        assert check_recording("-").ok == is_kept


def test_a_longer_recording_may_spend_more_steps(two_parts, monkeypatch):
    monkeypatch.setattr(launches, "FREE_STEPS", 0)
    assert check_calls(two_parts.lines).proved


def test_without_steps_left_the_whole_range_counts(two_parts, monkeypatch):
    monkeypatch.setattr(launches, "FREE_STEPS", -10_000)
    assert [found.rule for found in check_calls(two_parts.lines).violations] == [WAW]


FETCHES = {
    "combined": ("COMBINED_IMAGE_SAMPLER", "uniform sampler2D it;", "texelFetch(it, ivec2(gl_FragCoord.xy), 0)"),
    "alone": ("SAMPLED_IMAGE", "uniform texture2D it;", "texelFetch(it, ivec2(gl_FragCoord), 0)"),
}
ELSEWHERE = {
    "a neighbour": "texelFetch(it, ivec2(gl_FragCoord.xy) + 1, 0)",
    "an offset": "texelFetchOffset(it, ivec2(gl_FragCoord.xy), 0, ivec2(1, 0))",
    "another mip": "texelFetch(it, ivec2(gl_FragCoord.xy), 1)",
    "filtered": "textureLod(it, gl_FragCoord.xy, 0)",
    "both": "texelFetch(it, ivec2(gl_FragCoord.xy), 0) + texelFetch(it, ivec2(0), 0)",
}


def reading_depth(c, depth, kind, declaration, expression):
    source = f"""#extension GL_EXT_samplerless_texture_functions : require
    layout(binding = 0) {declaration} layout(location = 0) out vec4 colour; void main() {{ colour = {expression}; }}"""
    bind(c, Use(kind, "read", depth), source, state="depth-test")
    c.record("Draw", vertexCount=3, instanceCount=1, firstVertex=0, firstInstance=0)


@twin(
    WAR,
    "renderpass-store-operations",
    each={name: (FETCHES["combined"], other) for name, other in ELSEWHERE.items()}
    | {"no sampler": (FETCHES["alone"], ELSEWHERE["a neighbour"])},
)
def test_a_store_follows_a_fragments_read_of_its_own_texel(s, c, wrong, forms):
    (kind, declaration, own), other = forms
    both = image(s, DEPTH_STENCIL)
    with c.rendering(Attachment(image(s)), Attachment(both, "LOAD", "STORE")):
        reading_depth(c, both.at(aspects="DEPTH"), kind, declaration, other if wrong else own)


@twin(WAR, "renderpass-store-operations", each={"the first layer": 0, "a later layer": 1})
def test_but_not_its_read_through_a_view_of_several_layers(s, c, wrong, layer):
    both = image(s, DEPTH_STENCIL, layers=3)
    with c.rendering(Attachment(image(s)), Attachment(both.at(layer=layer, layers=1), "LOAD", "STORE")):
        reading_depth(c, both.at(aspects="DEPTH", layer=layer, layers=1 + wrong), *FETCHES["combined"])


@twin(WAR, "renderpass-store-operations", each={"empty": False, "with the same read": True})
def test_the_store_of_a_later_pass_does_not(s, c, wrong, reads_too):
    depth, colour = image(s, "D32_SFLOAT"), image(s)
    with c.rendering(Attachment(colour), Attachment(depth, "LOAD", "NONE")):
        reading_depth(c, depth, *FETCHES["combined"])
    if not wrong:
        c.barrier("LATE_FRAGMENT_TESTS", "EARLY_FRAGMENT_TESTS")
    with c.rendering(Attachment(image(s)), Attachment(depth, "LOAD", "STORE")):
        if reads_too:
            reading_depth(c, depth, *FETCHES["combined"])


@twin(RAW, "renderpass-feedbackloop", also=[WAR])
def test_a_read_of_its_own_texel_still_needs_the_draws_before_it(s, c, wrong):
    depth = image(s, "D32_SFLOAT")
    with c.rendering(Attachment(image(s)), Attachment(depth, "LOAD", "STORE")):
        c.draw(state="depth-test depth-write" if wrong else "depth-test")
        reading_depth(c, depth, *FETCHES["combined"])
