"""Less obvious forms of the mistakes in `test_safety.py`, each beside the nearest program that is right."""

import contextlib

import numpy as np
import pytest

import syncproof as sp
from tests.library.support import FULL_SCREEN, RED, RGBA, compute, define, nothing, raster, run

POINTER = "layout(buffer_reference) buffer P { uint v[]; };"
NEXT = f"""{POINTER} layout(push_constant) uniform U {{ P a; P b; uint k; uint spare; }};
void main() {{ b.v[0] = a.v[0] + k; }}"""
PLACED = "layout(location = 0) in vec4 p; void main() { gl_Position = p; }"
VEC4 = {"vertex_stride": 16, "vertex_attributes": [sp.VertexAttribute("R32G32B32A32_SFLOAT")]}


def refused(words):
    return pytest.raises(sp.InvalidInput, match=words) if words else contextlib.nullcontext()


@pytest.mark.parametrize("how", ["in order", "by name", "reused"])
def test_an_address_that_was_kept_is_refused_once_its_buffer_is_released(gpu, graph, how):
    static, result = gpu.buffer("static", 1, "uint", data=[4]), graph.buffer("result", 1, "uint")
    kept = static.address
    if how == "by name":
        head = define(b=sp.Pointer(sp.WRITE, "uint"), a=sp.Constant("uint64_t"))
        pipeline = compute(gpu, POINTER + "void main() { push.b.at[0] = P(push.a).v[0] + 1; }", head)
        graph.compute("t", head(b=result))(lambda task: task.recorder.bind(pipeline, a=kept).dispatch(1))
    else:
        pipeline = compute(gpu, NEXT)
        step = graph.compute("t").writes(result)
        step(lambda task: task.recorder.bind(pipeline, kept, task.address(result), 1).dispatch(1))
        step.is_reusable = how == "reused"
    readback = graph.read_back(result)
    for _ in range(3):
        graph.execute()
    assert readback.get() == 5
    gpu.release(static)
    with refused("'static' was released"):
        graph.execute()


def test_an_address_that_was_kept_is_refused_once_its_graph_is_closed(gpu, graph):
    kept, data, pipeline, later = [], graph.buffer("data", 1, "uint"), compute(gpu, NEXT), gpu.graph()
    graph.compute("t").writes(data)(lambda task: kept.append(task.address(data)))
    graph.execute()
    gpu.release(graph)
    later.compute("t")(lambda task: task.recorder.bind(pipeline, *kept, *kept, 1).dispatch(1))
    with refused("'data' was released"):
        later.execute()


def test_only_what_has_memory_is_released(gpu, graph):
    with refused("a View has no memory"):
        gpu.release(graph.buffer("data", 4))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (lambda a, b: (a, b, 1), None),
        (lambda a, b: (b, b, np.uint32(1)), None),
        (lambda a, b: (b, a, 1), "needs WRITE in COMPUTE_SHADER"),
        (lambda a, b: (a, b), "numbers that are read, up to k"),
        (lambda a, b: (1, b, 1), "1 as the address at a"),
    ],
)
def test_a_shader_without_a_head_is_held_to_what_is_pushed(gpu, lasting_graph, values, words):
    a, b, pipeline = lasting_graph.buffer("a", 1, "uint"), lasting_graph.buffer("b", 1, "uint"), compute(gpu, NEXT)
    step = lasting_graph.compute("t").reads(a).reads_writes(b)
    step(lambda task: task.recorder.bind(pipeline, *values(task.address(a), task.address(b))).dispatch(1))
    with refused(words):
        lasting_graph.execute()
        assert lasting_graph.read(b) == 1


@pytest.mark.parametrize(("format", "words"), [("R32_SFLOAT", None), ("R32_UINT", "texels of float")])
def test_a_pushed_id_is_held_to_the_texels_that_the_shader_takes(gpu, graph, format, words):
    paint = """layout(push_constant) uniform U { StorageId i; };
    void main() { imageStore(sp_image2D(i), ivec2(0), vec4(7)); }"""
    image, pipeline = graph.image("image", format, (1, 1)), compute(gpu, paint)
    graph.compute("t").writes(image)(lambda task: task.recorder.bind(pipeline, task.id(image)).dispatch(1))
    with refused(words):
        graph.execute()


def test_an_image_of_its_own_at_a_tables_binding_is_refused(gpu):
    with refused("a descriptor of its own, i at set 0, binding 1"):
        compute(gpu, "layout(binding = 1, rgba8) uniform image2D i; void main() { imageStore(i, ivec2(0), vec4(1)); }")


@pytest.mark.parametrize(
    ("guard", "n", "words"),
    [
        ("i < push.n", 4, "without a test"),
        ("i < 4", None, "without a test"),
        ("i < push.n", 0, None),
        ("uint64_t(push.a) != 0", 4, None),
        ("push.a != nullptr", 4, None),
    ],
)
def test_a_null_pointer_that_nothing_can_keep_a_shader_from_is_refused(gpu, guard, n, words):
    head = define(a=sp.Pointer(sp.WRITE, "uint"), **{} if n is None else {"n": sp.Constant("uint")})
    shader = f"void main() {{ uint i = gl_GlobalInvocationID.x; if ({guard}) push.a.at[i] = 1; }}"
    if "nullptr" in guard:
        shader = sp.Slang(f"[numthreads(1, 1, 1)] void main(uint i : SV_GroupIndex) {{ if ({guard}) push.a[i] = 1; }}")
    with refused(words):
        run(gpu, gpu.compute_pipeline(shader, head), None if n is None else {"n": n}, a=None)


@pytest.mark.parametrize(
    ("format", "value", "words"),
    [
        ("R8_UINT", 255, None),
        ("R8_UINT", 256, "256 does not fit"),
        ("R8_SINT", -128, None),
        ("R8_SINT", 128, "128 does not fit"),
        (RGBA, (255, 1, 0, 255), None),
        (RGBA, (255, 128, 0, 255), "not to 128"),
    ],
)
def test_a_clear_that_would_change_a_number_is_refused(graph, format, value, words):
    graph.clear(graph.image("image", format, (1, 1)), value)
    with refused(words):
        graph.execute()


@pytest.mark.parametrize(("format", "depth"), [("D32_SFLOAT", 7.0), ("X8_D24_UNORM_PACK32", 2**24)])
def test_an_upload_of_what_is_no_depth_is_refused(gpu, format, depth):
    with refused("holds depths from 0"):
        gpu.image("depth", format, (1, 1), data=[[depth]])


def test_a_host_task_cannot_update_what_nothing_wrote(graph):
    graph.host("count").reads_writes(graph.buffer("n", 1, "uint"))(nothing)
    with refused("no task writes it before"):
        graph.complete()


def test_a_variant_that_presents_nothing_is_refused(gpu, graph):
    graph.clear(graph.presents(gpu.swapchain((4, 4))), 1).when("draw")
    graph.execute(draw=True)
    with refused("which is presented"):
        graph.execute(draw=False)
    with refused("'after' cannot be"), gpu.graph() as other:
        other.compute("t").when("after")


@pytest.mark.parametrize(
    ("first", "reads_previous", "writes", "words"),
    [
        ("previous", True, sp.WRITE, None),
        ("current", True, sp.READ_WRITE, None),
        ("current", True, sp.WRITE, "write `.previous` too"),
        ("current", False, sp.READ_WRITE, "write `.previous` too"),
    ],
)
def test_a_first_value_of_one_copy_must_reach_the_other(graph, first, reads_previous, writes, words):
    state = graph.buffer("state", 1, "uint", lifetime="double_buffered")
    graph.upload(getattr(state, first), [5], once=True)
    graph.compute("step").reads(state.previous if reads_previous else None).uses(writes, state)(nothing)
    with refused(words):
        graph.complete()


def test_observers_and_a_late_once_leave_built_in_tasks_whole(graph):
    heard, data = [], graph.buffer("data", 1, "uint", lifetime="persistent")
    upload, readback = graph.upload(data, [5]), graph.read_back(data)
    graph.tasks[upload.name].once().on_accepted(heard.append)
    graph.tasks[readback.name].on_accepted(heard.append)
    graph.execute()
    assert readback.get() == 5 and len(heard) == 2
    with pytest.raises(sp.Refused, match="takes no more data"):
        upload.set([6])


@pytest.mark.parametrize(
    ("format", "vertex", "state", "count", "words"),
    [
        (RGBA, PLACED, VEC4, 3, None),
        (RGBA, PLACED, VEC4, 4, "reads 64 bytes of vertices"),
        (RGBA, PLACED, {}, 3, "input 0 is of float, and `vertex_attributes` has nothing"),
        ("R32_UINT", FULL_SCREEN, {}, 3, "output 0 is of float"),
        (RGBA, FULL_SCREEN, {"topology": "PATCH_LIST"}, 3, "tessellation"),
        (RGBA, FULL_SCREEN, {"blend": sp.Blend("DST_COLOR", "ZERO")}, 3, "blends with"),
    ],
)
def test_a_draw_is_held_to_its_vertices_and_targets(gpu, graph, format, vertex, state, count, words):
    image, points = graph.image("image", format, (1, 1)), gpu.buffer("points", 3, "vec4")

    @graph.raster("draw").color_attachment.writes(image, discard=True)
    def draw(task):
        with task.recorder.rendering(image) as recorder:
            recorder.bind(pipeline).vertices(points).draw(count)

    with refused(words):
        pipeline = raster(gpu, vertex, RED, **state)
        graph.execute()


@pytest.mark.parametrize("fills", [True, False])
def test_discarded_depth_is_tested_only_after_a_draw_has_written_it(gpu, graph, fills):
    depth = graph.image("depth", "D32_SFLOAT", (1, 1))
    pipelines = raster(gpu, fragment=None, depth_compare="ALWAYS", depth_write=fills), raster(gpu, fragment=None)

    @graph.raster("draw").depth_attachment.writes(depth, discard=True)
    def draw(task):
        for pipeline in pipelines:
            with task.recorder.rendering(depth=depth) as recorder:
                recorder.bind(pipeline).draw(3)

    with refused(None if fills else "give `clear_depth`"):
        graph.execute()


def test_what_no_blit_can_scale_is_not_kept_silently(gpu, graph):
    graph.image("samples", RGBA, (2, 2), samples=4, lifetime="persistent")
    graph.execute()
    rebuilt = gpu.graph(keep=graph)
    rebuilt.image("samples", RGBA, (4, 4), samples=4, lifetime="persistent")
    with refused("cannot be kept"):
        rebuilt.complete()
