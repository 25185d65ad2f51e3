"""The bytes that each kind of draw, dispatch and trace reads. The ranges are model-labelled from the specification."""

from contextlib import contextmanager

import pytest

from syncproof_fuzz.streams import Attachment, Use
from syncproof_fuzz.streams.programs import Program
from tests.recordings.test_odd_calls import last, link
from tests.recordings.touches import Bench, span, touching

ARGUMENTS, INDICES = "DRAW_INDIRECT INDIRECT_COMMAND_READ", "INDEX_INPUT INDEX_READ"
VERTICES, COUNTER = "VERTEX_ATTRIBUTE_INPUT VERTEX_ATTRIBUTE_READ", "TRANSFORM_FEEDBACK_COUNTER"
COLOUR, TESTS = "COLOR_ATTACHMENT_OUTPUT", "LATE_FRAGMENT_TESTS"
PAINT, BLEND = "COLOR_ATTACHMENT_WRITE", "COLOR_ATTACHMENT_READ COLOR_ATTACHMENT_WRITE"
TEST, TEST_AND_WRITE = "DEPTH_STENCIL_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_READ DEPTH_STENCIL_ATTACHMENT_WRITE"
THREE = {"vertexCount": 3, "instanceCount": 1, "firstVertex": 0, "firstInstance": 0}
STRAY = "an address that leads to no buffer whose address the program asked for"


@contextmanager
def drawing(t, *images, **state):
    with t.commands.rendering(*map(Attachment, images or [t.stream.image()])):
        t.commands.use(**state)
        yield


def bind_vertices(t, buffer, version="", **more):
    bound = {"pBuffers": [buffer.handle], "pOffsets": [buffer.offset]}
    t.record(f"BindVertexBuffers{version}", firstBinding=0, bindingCount=1, **bound, **more)


def bind_indices(t, buffer, bits=32):
    t.record("BindIndexBuffer", buffer=buffer.handle, offset=buffer.offset, indexType=f"VK_INDEX_TYPE_UINT{bits}")


def draw_indexed(t, first, count):
    t.record("DrawIndexed", indexCount=count, instanceCount=1, firstIndex=first, vertexOffset=0, firstInstance=0)


@touching(f"a[40:88] {VERTICES} bounded", f"a[168:200] {VERTICES} bounded")
def test_several_draws_in_one_call_read_their_own_vertices(t):
    with drawing(t, stride=16):
        bind_vertices(t, t.a[8:])
        draws = [{"firstVertex": 2, "vertexCount": 3}, {"firstVertex": 10, "vertexCount": 2}]
        t.record("DrawMultiEXT", pVertexInfo=draws, instanceCount=1, firstInstance=0)


@touching(f"a[12:18] {INDICES}", f"a[28:32] {INDICES}")
def test_several_indexed_draws_in_one_call_read_their_own_indices(t):
    with drawing(t):
        bind_indices(t, t.a[8:], 16)
        draws = [{"firstIndex": 2, "indexCount": 3}, {"firstIndex": 10, "indexCount": 2}]
        t.record("DrawMultiIndexedEXT", pIndexInfo=draws, instanceCount=1, firstInstance=0)


@touching(f"a[80:112] {VERTICES} bounded")
def test_an_instanced_stream_goes_by_instances(t):
    with drawing(t, stride=16, state="instanced"):
        bind_vertices(t, t.a)
        t.record("Draw", **THREE | {"firstInstance": 5, "instanceCount": 2})


@pytest.mark.parametrize(("divisor", "read"), [(1, f"a[0:16] {VERTICES} bounded"), (2, f"a[0:256] {VERTICES} loose")])
def test_a_divisor_leaves_the_range_open(divisor, read):
    with drawing(t := Bench(), stride=16, state="instanced"):
        divisors = [{"binding": 0, "divisor": divisor}]
        state = last(t, "CreateGraphicsPipelines")["pCreateInfos"][0]["pVertexInputState"]
        state["pNext"] = link("PIPELINE_VERTEX_INPUT_DIVISOR_STATE_CREATE_INFO", pVertexBindingDivisors=divisors)
        bind_vertices(t, t.a)
        t.record("Draw", **THREE)
    assert t.touches() == [read]


@touching(f"a[40:108] {VERTICES} bounded", f"b[56:120] {VERTICES} bounded", f"b[56:120] {VERTICES} bounded")
def test_a_binding_brings_its_size_and_its_stride(t):
    with drawing(t, stride=16, dynamic=["VERTEX_INPUT_BINDING_STRIDE"]):
        bind_vertices(t, t.a[8:], 2, pSizes=[100], pStrides=[32])
        t.record("Draw", **THREE | {"firstVertex": 1})
        for first, stride, is_set in ((32, 24, True), (8, 99, False)):
            info = {"addressRange": span(t.b[first:], stride=stride), "setStride": is_set}
            t.record("BindVertexBuffers3KHR", firstBinding=0, pBindingInfos=[info])
            t.record("Draw", **THREE | {"firstVertex": 1 if is_set else 2})


@touching(f"a[4:56] {VERTICES} bounded", f"b[0:256] {VERTICES} loose")
def test_vertex_input_may_be_set_by_a_command(t):
    bindings = [
        {"binding": 0, "stride": 20, "inputRate": "VK_VERTEX_INPUT_RATE_VERTEX", "divisor": 1},
        {"binding": 1, "stride": 4, "inputRate": "VK_VERTEX_INPUT_RATE_INSTANCE", "divisor": 2},
    ]
    places = [(0, 4), (0, 12), (1, 0)]
    attributes = [{"binding": n, "offset": offset, "format": "VK_FORMAT_R32_SFLOAT"} for n, offset in places]
    with drawing(t, dynamic=["VERTEX_INPUT"]):
        t.record("SetVertexInputEXT", pVertexBindingDescriptions=bindings, pVertexAttributeDescriptions=attributes)
        t.record("BindVertexBuffers", firstBinding=0, pBuffers=[t.a.handle, t.b.handle], pOffsets=[0, 0])
        t.record("Draw", **THREE)


@touching(f"a[10:13] {INDICES}", f"b[20:24] {INDICES}", f"c[36:42] {INDICES}")
def test_indices_have_their_width_and_end_with_their_binding(t):
    with drawing(t):
        bind_indices(t, t.a[8:], 8)
        draw_indexed(t, 2, 3)
        t.record("BindIndexBuffer2", buffer=t.b.handle, offset=16, size=8, indexType="VK_INDEX_TYPE_UINT32")
        draw_indexed(t, 1, 3)
        t.record("BindIndexBuffer3KHR", pInfo={"addressRange": span(t.c[32:]), "indexType": "VK_INDEX_TYPE_UINT16"})
        draw_indexed(t, 2, 3)


@pytest.mark.parametrize("by_address", [False, True])
@pytest.mark.parametrize("counted", ["", "Count"])
@pytest.mark.parametrize(
    ("draw", "vendor", "size"), [("", "", 16), ("Indexed", "", 20), ("MeshTasks", "EXT", 12), ("MeshTasks", "NV", 8)]
)
def test_an_indirect_draw_reads_one_structure_for_each_draw(draw, vendor, size, counted, by_address):
    t, amount = Bench(), {"maxDrawCount" if counted else "drawCount": 2}
    by_address = by_address and vendor != "NV"
    with drawing(t):
        bind_indices(t, t.c[64:])
        if by_address:
            places = {"addressRange": span(t.a[8:], stride=32), "countAddressRange": span(t.b[4:])}
            t.record(f"Draw{draw}Indirect{counted}2{vendor or 'KHR'}", pInfo=places | amount)
        else:
            places = {"buffer": t.a.handle, "offset": 8, "countBuffer": t.b.handle, "countBufferOffset": 4}
            t.record(f"Draw{draw}Indirect{counted}{vendor}", **places, **amount, stride=32)
    expected = [f"b[4:8] {ARGUMENTS}"] * bool(counted)
    expected += [f"a[8:{8 + size},40:{40 + size}] {ARGUMENTS}" + " bounded" * bool(counted)]
    assert t.touches() == expected + [f"c[64:256] {INDICES} loose"] * (draw == "Indexed")


@touching(
    f"a[244:256] {ARGUMENTS}",
    f"b[4:16] {ARGUMENTS}",
    "call.range: vkCmdDispatchIndirect (call N) reads its arguments past the end of a buffer: the buffer 'c'"
    " | Keep them within it.",
)
def test_an_indirect_dispatch_reads_three_numbers(t):
    t.commands.use()
    t.commands.dispatch(indirect=t.a[244:])
    t.record("DispatchIndirect2KHR", pInfo={"addressRange": span(t.b[4:])})
    t.commands.dispatch(indirect=t.c[248:])


@touching(
    f"b[8:12] TRANSFORM_FEEDBACK {COUNTER}_READ",
    "a[16:80] TRANSFORM_FEEDBACK TRANSFORM_FEEDBACK_WRITE loose",
    f"b[0:4] TRANSFORM_FEEDBACK {COUNTER}_WRITE",
    f"c[32:64] {VERTICES} bounded",
    f"b[4:8] DRAW_INDIRECT {COUNTER}_READ",
)
def test_transform_feedback_writes_until_it_ends_and_counts_in_a_buffer(t):
    with drawing(t, stride=16, state="instanced"):
        t.record("BindTransformFeedbackBuffersEXT", firstBinding=0, pBuffers=[t.a.handle], pOffsets=[16], pSizes=[64])
        t.record("BeginTransformFeedbackEXT", pCounterBuffers=[0, t.b.handle], pCounterBufferOffsets=[0, 8])
        t.record("Draw", **THREE)
        t.record("EndTransformFeedbackEXT", pCounterBuffers=[t.b.handle], pCounterBufferOffsets=None)
        bind_vertices(t, t.c)
        t.record("Draw", **THREE | {"firstInstance": 2, "instanceCount": 2})
        counter = {"counterBuffer": t.b.handle, "counterBufferOffset": 4}
        t.record("DrawIndirectByteCountEXT", **counter, firstInstance=2, instanceCount=2)


@touching(*(f"{place} CONDITIONAL_RENDERING CONDITIONAL_RENDERING_READ" for place in ("a[8:12]", "b[4:8]")))
def test_a_condition_is_read_by_the_commands_under_it(t):
    t.commands.use()
    for version, info in (("", {"buffer": t.a.handle, "offset": 8}), ("2", {"addressRange": span(t.b[4:])})):
        t.record(f"BeginConditionalRendering{version}EXT", pConditionalRenderingBegin=info)
        t.commands.dispatch()
        t.record("EndConditionalRenderingEXT")
    t.commands.fill(t.stream.buffer())
    t.commands.dispatch()


@touching(
    *(f"a[{n}:{n + 32}] RAY_TRACING_SHADER SHADER_BINDING_TABLE_READ bounded" for n in (0, 64, 128, 192)),
    f"b[4:16] {ARGUMENTS}",
    f"c[8:112] {ARGUMENTS}",
    "unchecked 2: a draw or dispatch whose shader is missing",
    "unchecked 1: shader binding tables whose addresses are in memory",
)
def test_a_trace_reads_its_tables_and_its_arguments(t):
    tables = {
        f"p{name}ShaderBindingTable": {"deviceAddress": t.a[64 * n :].address, "size": 32}
        for n, name in enumerate(("Raygen", "Miss", "Hit", "Callable"))
    }
    t.record("TraceRaysIndirectKHR", **tables, indirectDeviceAddress=t.b[4:].address)
    t.record("TraceRaysIndirect2KHR", indirectDeviceAddress=t.c[8:].address)


@touching(f"unchecked 1: {STRAY}")
def test_an_address_that_leads_nowhere_is_unchecked_unless_it_is_null(t):
    t.commands.use()
    for address in ("0x10", "0x0", 0):
        t.record("DispatchIndirect2KHR", pInfo={"addressRange": {"address": address}})


def keep(face, op="KEEP"):
    return "SetStencilOp", {
        "faceMask": face,
        **dict.fromkeys(("failOp", "passOp"), "VK_STENCIL_OP_KEEP"),
        "depthFailOp": f"VK_STENCIL_OP_{op}",
    }


def switch(name, value=True):
    return f"Set{name}", {name[0].lower() + name[1:].removesuffix("EXT"): value}


def for_colour(name, *values, **more):
    return f"SetColor{name}EXT", {f"pColor{name}s": list(values), **more}


FRONT, BACK = 1, 2
STENCIL = ["STENCIL_OP", "STENCIL_WRITE_MASK"]
DYNAMIC_STATES = {
    "discard": ("depth-test", ["RASTERIZER_DISCARD_ENABLE"], [switch("RasterizerDiscardEnable")], {}),
    "depth test": ("masked", ["DEPTH_TEST_ENABLE"], [switch("DepthTestEnable")], {"depth": TEST}),
    "depth bounds": ("masked", ["DEPTH_BOUNDS_TEST_ENABLE"], [switch("DepthBoundsTestEnable")], {"depth": TEST}),
    "depth write": (
        "masked depth-test",
        ["DEPTH_WRITE_ENABLE"],
        [switch("DepthWriteEnable")],
        {"depth": TEST_AND_WRITE},
    ),
    "no write without a test": ("masked", ["DEPTH_WRITE_ENABLE"], [switch("DepthWriteEnable")], {}),
    "stencil test": ("masked", ["STENCIL_TEST_ENABLE"], [switch("StencilTestEnable")], {"stencil": TEST}),
    "both faces keep": ("masked stencil-test", STENCIL[:1], [keep(FRONT), keep(BACK)], {"stencil": TEST}),
    "one face changes": (
        "masked stencil-test",
        STENCIL[:1],
        [keep(FRONT, "ZERO"), keep(BACK)],
        {"stencil": TEST_AND_WRITE},
    ),
    "the face that changes is masked": (
        "masked stencil-test",
        STENCIL,
        [keep(FRONT, "ZERO"), keep(BACK), ("SetStencilWriteMask", {"faceMask": FRONT, "writeMask": 0})],
        {"stencil": TEST},
    ),
    "the face that changes is not masked": (
        "masked stencil-test",
        STENCIL,
        [keep(FRONT, "ZERO"), keep(BACK), ("SetStencilWriteMask", {"faceMask": FRONT, "writeMask": 1})],
        {"stencil": TEST_AND_WRITE},
    ),
    "a face that is not set may change": (
        "masked stencil-test",
        STENCIL[:1],
        [keep(BACK)],
        {"stencil": TEST_AND_WRITE},
    ),
    "logic": ("", ["LOGIC_OP_ENABLE"], [switch("LogicOpEnableEXT")], {"first": BLEND, "second": BLEND}),
    "write masks": ("", ["COLOR_WRITE_MASK"], [for_colour("WriteMask", 15, firstAttachment=1)], {"second": PAINT}),
    "write enables": ("", ["COLOR_WRITE_ENABLE"], [for_colour("WriteEnable", True, False)], {"first": PAINT}),
    "blending": (
        "",
        ["COLOR_BLEND_ENABLE"],
        [for_colour("BlendEnable", True, True, firstAttachment=0), for_colour("BlendEnable", False, firstAttachment=1)],
        {"first": BLEND, "second": PAINT},
    ),
    "locations": (
        "",
        [],
        [("SetRenderingAttachmentLocations", {"pLocationInfo": {"pColorAttachmentLocations": [2**32 - 1, 0]}})],
        {"second": PAINT},
    ),
}
PLACES = {
    "first": f"first[0:256] {COLOUR}",
    "second": f"second[0:256] {COLOUR}",
    "depth": f"tests[0:256] {TESTS}",
    "stencil": f"tests[256:512] {TESTS}",
}


def attachments(t):
    return t.image("first"), t.image("second"), t.image("tests", "D32_SFLOAT_S8_UINT")


@pytest.mark.parametrize(("state", "dynamic", "commands", "touched"), DYNAMIC_STATES.values(), ids=DYNAMIC_STATES)
def test_dynamic_state_decides_which_attachments_a_draw_touches(state, dynamic, commands, touched):
    t = Bench()
    with drawing(t, *attachments(t), state=state, dynamic=dynamic):
        for name, arguments in commands:
            t.record(name, **arguments)
        t.record("Draw", **THREE)
    assert t.touches() == [f"{PLACES[name]} {accesses}" for name, accesses in touched.items()]


ENABLES = link("PIPELINE_COLOR_WRITE_CREATE_INFO_EXT", pColorWriteEnables=[True, False])
OWN_STATES = {
    "discard": ("depth-test", "Rasterization", {"rasterizerDiscardEnable": True}, {}),
    "depth bounds": ("masked", "DepthStencil", {"depthBoundsTestEnable": True}, {"depth": TEST}),
    "logic": ("", "ColorBlend", {"logicOpEnable": True}, {"first": BLEND, "second": BLEND}),
    "write enables": ("", "ColorBlend", {"pNext": ENABLES}, {"first": PAINT}),
}


@pytest.mark.parametrize(("state", "part", "fields", "touched"), OWN_STATES.values(), ids=OWN_STATES)
def test_so_does_a_pipelines_own_state(state, part, fields, touched):
    t = Bench()
    with drawing(t, *attachments(t), state=state):
        last(t, "CreateGraphicsPipelines")["pCreateInfos"][0][f"p{part}State"] |= fields
        t.record("Draw", **THREE)
    assert t.touches() == [f"{PLACES[name]} {accesses}" for name, accesses in touched.items()]


@touching(f"{PLACES['second']} {PAINT}", f"{PLACES['stencil']} DEPTH_STENCIL_ATTACHMENT_WRITE")
def test_clearing_attachments_writes_those_that_it_names(t):
    with drawing(t, *attachments(t)):
        cleared = [{"aspectMask": 1, "colorAttachment": 1}, {"aspectMask": 4, "colorAttachment": 0}]
        t.record("ClearAttachments", pAttachments=cleared, pRects=[{"baseArrayLayer": 0, "layerCount": 1}])


def storage(t, buffer):
    return Program(t.stream, [Use("STORAGE_BUFFER", "write", buffer)])


UNBOUND = "unchecked 1: a shader uses a descriptor set that is not known to be bound"
STORED = "COMPUTE_SHADER SHADER_STORAGE_WRITE bounded"


@pytest.mark.parametrize(("stages", "is_bound"), [(0x20, True), (0x1F, False), (0x100, False)])
def test_sets_are_bound_at_the_points_of_their_stages(stages, is_bound):
    t = Bench()
    t.commands.bind_pipeline(program := storage(t, t.a[16:32]))
    info = {"stageFlags": stages, "firstSet": 0, "pDescriptorSets": [program.filled_set()]}
    t.record("BindDescriptorSets2", pBindDescriptorSetsInfo=info)
    t.commands.dispatch()
    assert t.touches() == [f"a[16:32] {STORED}" if is_bound else UNBOUND]


@pytest.mark.parametrize(
    ("name", "arguments", "unbinds"),
    [
        ("SetDescriptorBufferOffsetsEXT", {"firstSet": 0, "pipelineBindPoint": "VK_PIPELINE_BIND_POINT_COMPUTE"}, True),
        (
            "SetDescriptorBufferOffsets2EXT",
            {"pSetDescriptorBufferOffsetsInfo": {"firstSet": 0, "stageFlags": 1}},
            False,
        ),
        ("BindResourceHeapEXT", {}, True),
    ],
)
def test_descriptors_in_memory_take_the_place_of_sets(name, arguments, unbinds):
    t = Bench()
    t.commands.use(Use("STORAGE_BUFFER", "write", t.a))
    t.record(name, **arguments)
    t.commands.dispatch()
    in_memory = "unchecked 1: a shader's descriptors are in a buffer or a heap"
    assert t.touches() == ([in_memory, UNBOUND] if unbinds else [f"a[0:256] {STORED}", in_memory])


@touching(f"a[16:24] {INDICES}")
def test_indices_that_are_bound_by_address_end_with_their_range(t):
    with drawing(t):
        t.record("BindIndexBuffer3KHR", pInfo={"addressRange": span(t.a[8:24]), "indexType": "VK_INDEX_TYPE_UINT32"})
        draw_indexed(t, 2, 9)


@touching("a[0:256] TRANSFORM_FEEDBACK TRANSFORM_FEEDBACK_WRITE loose")
def test_transform_feedback_passes_over_a_binding_with_no_buffer(t):
    with drawing(t):
        t.record("BindTransformFeedbackBuffersEXT", firstBinding=0, pBuffers=[0, t.a.handle], pOffsets=[0, 0])
        t.record("BeginTransformFeedbackEXT")
        t.record("Draw", **THREE)


@touching(
    f"b[4:12] {INDICES}", f"c[0:256] {VERTICES} loose", "a[0:256] TRANSFORM_FEEDBACK TRANSFORM_FEEDBACK_WRITE loose"
)
def test_a_draw_that_is_captured_still_reads_its_indices_and_vertices(t):
    with drawing(t, stride=16):
        t.record("BindTransformFeedbackBuffersEXT", firstBinding=0, pBuffers=[t.a.handle], pOffsets=[0])
        t.record("BeginTransformFeedbackEXT")
        bind_indices(t, t.b)
        bind_vertices(t, t.c)
        draw_indexed(t, 1, 2)


@touching("unchecked 1: a shader reaches memory through pointers")
def test_pointers_in_any_stage_are_unchecked(t):
    with t.commands.rendering(Attachment(t.stream.image())):
        t.commands.draw(Use("POINTER", "read", t.a, "VERTEX"))


@touching("a[8:12] CONDITIONAL_RENDERING CONDITIONAL_RENDERING_READ")
def test_a_condition_is_read_by_a_clear_of_attachments(t):
    with drawing(t):
        t.record("BeginConditionalRenderingEXT", pConditionalRenderingBegin={"buffer": t.a.handle, "offset": 8})
        t.record("ClearAttachments", pAttachments=[], pRects=[])


@touching(f"large[0:{32 * 4999 + 16}] {ARGUMENTS} bounded")
def test_the_arguments_of_very_many_draws_count_as_their_hull(t):
    large = t.named(t.stream.buffer(1 << 20), "large")
    with drawing(t):
        t.record("DrawIndirect", buffer=large.handle, offset=0, drawCount=5000, stride=32)


@pytest.mark.parametrize(
    ("state", "operation", "features", "is_unchecked"),
    [
        ("blend", "MULTIPLY_EXT", (), True),
        ("blend", "MULTIPLY_EXT", ("advancedBlendCoherentOperations",), False),
        ("", "MULTIPLY_EXT", (), False),
        ("blend", "ADD", (), False),
        ("blend", None, (), True),
        ("blend", None, ("advancedBlendCoherentOperations",), False),
    ],
)
def test_advanced_blending_that_keeps_no_order_is_unchecked(state, operation, features, is_unchecked):
    t = Bench(*features)
    with drawing(t, state=state):
        if operation:
            blend = last(t, "CreateGraphicsPipelines")["pCreateInfos"][0]["pColorBlendState"]
            blend["pAttachments"][0]["colorBlendOp"] = f"VK_BLEND_OP_{operation}"
        else:
            t.record("SetColorBlendAdvancedEXT", firstAttachment=0, attachmentCount=1)
        t.commands.draw()
    assert t.touches() == ["unchecked 1: the order of draws whose advanced blending is not coherent"] * is_unchecked
