"""Ordinary mistakes give an error or the right result: never a crash, a leak or wrong data."""

import gc

import numpy as np
import pytest

import syncproof as sp
from syncproof.vulkan.shaders import compile_glsl
from tests.library.support import ADD, RGBA, Add, compute, define, nothing, raster, run

USES = {
    "address": lambda gpu, buffer, image: buffer.address,
    "sampled": lambda gpu, buffer, image: image.sampled(),
    "read": lambda gpu, buffer, image: gpu.read(image),
    "write": lambda gpu, buffer, image: gpu.write(buffer, b"1234"),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("how", ["release", "close"])
def test_an_object_that_is_gone_cannot_be_used(gpu, use, how):
    buffer, image = gpu.buffer("b", 4, host=True), gpu.image("i", RGBA, (2, 2))
    use(gpu, buffer, image)
    mapped = buffer.mapped
    gpu.close() if how == "close" else (gpu.release(buffer, image), gpu.wait_idle())
    with pytest.raises(sp.Refused if how == "close" else sp.InvalidInput, match=f"{how}d"):
        use(gpu, buffer, image)
    for lower in (lambda: mapped[0], lambda: buffer.device_address, image.view):
        with pytest.raises(ValueError, match="released"):
            lower()


def test_a_scene_cannot_be_traced_without_its_meshes(gpu, graph):
    mesh = gpu.mesh("mesh", np.eye(3))
    scene = gpu.scene("scene", [sp.Instance(mesh)])
    graph.compute("trace").reads(graph.external(scene)).executes(nothing)
    graph.execute()
    gpu.release(mesh)
    for use in (graph.execute, lambda: scene.address):
        with pytest.raises(sp.InvalidInput, match="'mesh', which 'scene' instances, was released"):
            use()


def test_a_dropped_graph_frees_its_memory_and_leaves_its_readback(gpu):
    outside = gpu.buffer("outside", 1, "uint")

    def build(cyclic):
        graph = gpu.graph()
        image, kept = graph.image("image", RGBA, (4, 4)), graph.buffer("kept", 1, "uint", lifetime="persistent")
        graph.clear(image), graph.upload(kept, [7]), graph.copy(kept, graph.external(outside))
        graph.compute("task").executes((lambda task: graph.name) if cyclic else lambda task: task.allocate(4))
        result = graph.read_back(kept)
        graph.execute()
        return result

    def live():
        gpu.wait_idle()
        return gpu.device.live_objects()["Buffer"], gpu.device.live_objects()["Image"]

    buffers, _ = live()
    gc.disable()
    try:
        result = build(cyclic=False)
        assert live() == (buffers + 1, 0) and result.get() == 7
    finally:
        gc.enable()
    result = build(cyclic=True)
    del result
    gc.collect()
    assert live() == (buffers, 0)


def test_released_objects_make_room_although_nothing_executes(gpu):
    for _ in range(20):
        gpu.release(gpu.buffer("outside", 4))
        with gpu.graph() as graph:
            graph.clear(graph.buffer("inside", 4))
            graph.complete()
    assert gpu.device.live_objects()["Buffer"] <= 2


@pytest.mark.parametrize(
    ("declare", "refused"),
    [
        (lambda g, v: g.read_back(v), True),
        (lambda g, v: g.compute("t").reads_writes(v).executes(nothing), True),
        (lambda g, v: (g.read_back(v), g.clear(v)), True),
        (lambda g, v: (g.clear(v[:2]), g.read_back(v[2:])), True),
        (lambda g, v: (g.clear(v[:1]), g.clear(v[3:]), g.read_back(v[1:3])), True),
        (lambda g, v: (g.clear(v[:3]), g.read_back(v[2:])), False),
        (lambda g, v: g.compute("t").reads_writes(v, discard=True).executes(nothing), False),
        (lambda g, v: g.compute("t").reads(v).writes(v).executes(nothing), False),
        (lambda g, v: g.host("t").writes(v).executes(nothing), False),
    ],
)
def test_reading_a_transient_that_nothing_wrote_is_refused(graph, declare, refused):
    declare(graph, graph.buffer("data", 4, "uint"))
    if refused:
        with pytest.raises(sp.TaskError, match=r"reads 'data'.*no task writes it before"):
            graph.complete()
    else:
        assert graph.execute().number == 0


@pytest.mark.parametrize(
    "declaration",
    [
        "layout(set = 1, binding = 0) buffer B { float v[]; }; void main() { v[0] = 1; }",
        "layout(binding = 0) buffer B { float v[]; }; shared int n; void main() { n = v.length(); }",
        "layout(binding = 0) uniform sampler2D own; shared vec4 c; void main() { c = textureLod(own, vec2(0), 0); }",
        "layout(binding = 5, r8) uniform image2D own; void main() { imageStore(own, ivec2(0), vec4(0)); }",
    ],
)
def test_a_shader_with_descriptors_of_its_own_is_refused(gpu, declaration):
    with pytest.raises(sp.InvalidInput, match="a descriptor of its own"):
        gpu.compute_pipeline(declaration)


def test_a_null_pointer_that_is_always_followed_is_refused(gpu):
    guarded = "void main() { if (uint64_t(push.source) != 0) push.target.at[0] = push.source.at[gl_WorkGroupID.x]; }"
    target = gpu.buffer("target", 1, "uint")
    run(gpu, compute(gpu, guarded, Add), {"amount": 1}, source=None, target=target)
    with pytest.raises(sp.TaskError, match="its source is None"):
        run(gpu, compute(gpu, ADD, Add), {"amount": 1}, source=None, target=target)


HEADLESS = """layout(buffer_reference, scalar) buffer Out { float at[]; };
layout(push_constant, scalar) uniform P { Out result; float scale; int count; vec2 pair; };
void main() { result.at[0] = scale; result.at[1] = count; result.at[2] = pair.y; }"""


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (lambda address: (address, 2, 3, (4, 5)), [2, 3, 5]),
        (lambda address: (address, np.float64(2.5), np.int64(-3), np.array([4, 5])), [2.5, -3, 5]),
        (lambda address: (address, 2.0, 3.5, (4, 5)), "count holds int32, and 3.5 does not fit"),
        (lambda address: (np.uint64(0), 2, 3, (4, 5)), "null address at result"),
        (lambda address: (), "until it has pushed the addresses"),
    ],
)
def test_numbers_are_pushed_as_the_shader_declares_them(gpu, graph, values, expected):
    pipeline, out = compute(gpu, HEADLESS), graph.buffer("out", 3, "float", lifetime="persistent")
    graph.compute("task").writes(out).executes(lambda t: t.recorder.bind(pipeline, *values(t.address(out))).dispatch(1))
    if isinstance(expected, str):
        with pytest.raises(sp.TaskError, match=expected):
            graph.execute()
    else:
        graph.execute()
        assert graph.read(out).tolist() == expected


class Images(sp.Head):
    seen = sp.ImageId(sp.READ)
    made = sp.ImageId(sp.WRITE)
    flag = sp.Constant("uint")


PUT = "void put(StorageId it) { imageStore(sp_image2D(it), ivec2(0), vec4(7)); }"


@pytest.mark.parametrize(
    ("source", "refusal"),
    [
        (f"{PUT} void main() {{ put(push.made); }}", None),
        (f"{PUT} void main() {{ put(push.seen); }}", "push.seen for 'seen', which needs WRITE"),
        (f"{PUT} void every(Images p) {{ put(p.made); }} void main() {{ every(push); }}", None),
        (f"{PUT} void every(Images p) {{ put(p.seen); }} void main() {{ every(push); }}", "which needs WRITE"),
        (f"{PUT} void main() {{ StorageId it = push.seen; it = push.made; put(it); }}", None),
        (f"{PUT} void main() {{ put(push.flag > 0 ? push.seen : push.made); }}", "which needs WRITE"),
        ("void main() { imageStore(sp_uimage2D(push.made), ivec2(0), uvec4(7)); }", "texels of uint, and 'made' is"),
        ("void main() { imageStore(sp_image3D(push.made), ivec3(0), vec4(7)); }", "a 3D image, and 'made' is 2D"),
        ("void main() { imageStore(sp_image2DArray(push.made), ivec3(0), vec4(7)); }", "a 2D_ARRAY image"),
        (
            f"{PUT} void main() {{ if (push.flag == 0) put(push.made);"
            "else imageStore(sp_uimage2D(push.made), ivec2(0), uvec4(7)); }",
            None,
        ),
    ],
)
def test_a_shader_is_held_to_its_images_through_calls_and_variables(gpu, source, refusal):
    images = {name: gpu.image(name, "R32_SFLOAT", (1, 1)) for name in ("seen", "made")}
    pipeline = compute(gpu, source, Images)
    if refusal:
        with pytest.raises(sp.TaskError, match=refusal):
            run(gpu, pipeline, {"flag": 0}, **images)
    else:
        run(gpu, pipeline, {"flag": 0}, **images)
        assert gpu.read(images["made"]) == 7


@pytest.mark.parametrize(
    ("element", "members", "refusal"),
    [
        ("uint", "It source; It target; uint amount;", None),
        ("uint", "uvec2 source; It target;", None),
        ("float", "It source; It target;", "source does not point to uint"),
        ("uvec2", "It source; It target;", "source does not point to uint"),
        ("uint", "It source; It target; float amount;", "amount as float32 at byte 16"),
        ("uint", "It target; It source;", "Add has target at byte 8"),
        ("uint", "It source; It target; uint amount; uvec2 more;", "which Add has not"),
    ],
)
def test_a_shader_from_elsewhere_is_held_to_the_layout_of_its_head(gpu, element, members, refusal):
    spirv = compile_glsl(
        f"""#version 460
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer It {{ {element} at[]; }};
        layout(push_constant) uniform P {{ {members} }}; void main() {{ target.at[0] = {element}(5); }}""",
        "comp",
    )
    if refusal:
        with pytest.raises(sp.InvalidInput, match=refusal):
            gpu.compute_pipeline(spirv, Add)
    else:
        target = gpu.buffer("target", 1, "uint")
        run(gpu, gpu.compute_pipeline(spirv, Add), {"amount": 0}, source=None, target=target)
        assert gpu.read(target) == 5


@pytest.mark.parametrize(
    ("element", "shape", "type", "fits"),
    [
        ("vec4", 4, "vec3", False),
        ("vec4", (4, 3), "float", False),
        ("vec4", 3, "float", False),
        ("uint", 4, "int8_t", False),
        ("vec4", (2, 4), "float", True),
        ("vec4", 8, "float", True),
        ("float", 4, "vec3", True),
        ("vec4", 16, "uint8", True),
    ],
)
def test_a_pointer_is_held_to_the_elements_of_its_buffer(graph, element, shape, type, fits):
    head = define(it=sp.Pointer(sp.WRITE, element))
    graph.compute("task", head(it=graph.buffer("data", shape, type))).executes(nothing)
    if fits:
        assert graph.execute().number == 0
    else:
        with pytest.raises(sp.TaskError, match=f"points to {element}"):
            graph.complete()


Record = sp.struct("Record", id="uint", pair="ivec2")


@pytest.mark.parametrize(
    ("type", "data"),
    [
        (Record, np.array([(-1, (0, 0))], [("id", "i8"), ("pair", "i4", 2)])),
        (Record, np.array([(1, (2.75, 0))], [("id", "i8"), ("pair", "f8", 2)])),
        (Record, [(1, (2.75, 0))]),
        (Record, [(2**32, (0, 0))]),
        ("float", [16777217]),
        ("float", [1e300]),
        ("float16_t", [70000.0]),
        ("double", np.array([2**53 + 1])),
        ("int64_t", [2**63]),
    ],
)
def test_an_upload_that_would_change_a_number_is_refused(gpu, type, data):
    with pytest.raises(sp.InvalidInput, match="does not fit"):
        gpu.buffer("data", 1, type, data=data)


def test_an_upload_that_keeps_every_number_is_taken(gpu):
    records = gpu.read(gpu.buffer("records", 2, Record, data=[(1, (2.0, -3)), (2**32 - 1, (0, 0))]))
    assert (records["id"].tolist(), records["pair"][0].tolist()) == ([1, 2**32 - 1], [2, -3])
    assert gpu.read(gpu.buffer("wide", 2, "uint64_t", data=[1, 2**64 - 1])).tolist() == [1, 2**64 - 1]
    assert gpu.read(gpu.buffer("floats", 2, "float", data=[0.1, np.inf])).tolist() == [np.float32(0.1), np.inf]
    assert gpu.read(gpu.buffer("bytes", 3, data=[1, 2, 255])).tolist() == [1, 2, 255]


def test_float_white_is_not_taken_for_the_integer_one(gpu):
    with pytest.raises(sp.InvalidInput, match="floats up to 1"):
        gpu.image("white", RGBA, (1, 1), data=np.ones((1, 1, 4), np.float32))


def test_a_spent_upload_frees_its_data_and_takes_no_more(gpu, graph):
    upload = graph.upload(graph.buffer("data", 1, "uint", lifetime="persistent"), [1], once=True)
    graph.complete()
    buffers = gpu.device.live_objects()["Buffer"]
    graph.execute().wait()
    assert gpu.device.live_objects()["Buffer"] == buffers - 1
    with pytest.raises(sp.Refused, match="runs once"):
        upload.set([2])


def test_once_on_a_double_buffered_resource_needs_both_copies(graph):
    data = graph.buffer("data", 1, "uint", lifetime="double_buffered")
    graph.upload(data, [5], once=True)
    with pytest.raises(sp.TaskError, match="every other frame"):
        graph.complete()
    graph.upload(data.previous, [5], once=True)
    result = graph.read_back(data)
    assert [(graph.execute(), int(result.get()[0]))[1] for _ in range(3)] == [5, 5, 5]


def test_a_rendering_needs_with(graph):
    image = graph.image("image", RGBA, (2, 2))
    graph.raster("draw").color_attachment.writes(image).executes(lambda task: task.recorder.rendering(image, clear=1))
    with pytest.raises(sp.TaskError, match=r"'draw'.*does nothing by itself"):
        graph.execute()


@pytest.mark.parametrize("discard", [True, False])
@pytest.mark.parametrize(
    ("state", "clear", "cause"), [({}, 0, "tests 'depth'"), ({"blend": sp.Blend()}, None, "blends")]
)
def test_drawing_against_undefined_attachments_is_refused(gpu, graph, discard, state, clear, cause):
    color, depth = graph.image("color", RGBA, (2, 2)), graph.image("depth", "D32_SFLOAT", (2, 2))
    task = graph.raster("draw").color_attachment.writes(color, discard=discard)

    @task.depth_attachment.writes(depth, discard=discard)
    def _(task):
        with task.recorder.rendering(color, depth=depth, clear=clear, clear_depth=1 if state else None) as recorder:
            recorder.bind(raster(gpu, **state)).draw(3)

    with pytest.raises(sp.TaskError, match=cause):
        graph.execute()


@pytest.mark.parametrize("where", ["executes", "on_accepted", "before_submit"])
def test_an_exception_in_a_callback_names_its_task(graph, where):
    getattr(graph.compute("culprit").executes(nothing), where)(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError) as raised:
        graph.execute()
    assert raised.value.__notes__ == ["in task 'culprit'"]


@pytest.mark.parametrize("lifetime", ["transient", "persistent"])
@pytest.mark.parametrize("groups", [256, 257, 300])
def test_validation_catches_an_access_beyond_a_buffer(lifetime, groups, capfd):
    with sp.Gpu("lavapipe", validate=True) as gpu:
        graph, pipeline = gpu.graph(), compute(gpu, ADD, Add)
        target, source = (
            graph.buffer(name, size, "uint", lifetime=lifetime) for name, size in [("a", 256), ("b", 300)]
        )
        graph.clear(target), graph.clear(source)  # which makes them neighbours in this order
        task = graph.compute("add", Add(source=source, target=target))
        task.executes(lambda task: task.recorder.bind(pipeline, amount=1).dispatch(groups))
        if groups > 256:
            with pytest.raises(sp.ValidationError, match=r"::add \].*Out of bounds"):
                graph.execute().wait()
        else:
            graph.execute().wait()
    assert capfd.readouterr() == ("", "")


def test_the_errors_and_topologies_are_exported():
    assert issubclass(sp.TimedOut, TimeoutError) and issubclass(sp.VulkanError, RuntimeError)
    with sp.Gpu("lavapipe", sp.Topology((sp.Queue("only", 0, ("graphics", "compute", "transfer")),))) as other:
        assert [queue.id for queue in other.queues] == ["only"]
