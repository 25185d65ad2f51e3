"""What a renderer needs of the fixed-function stages, each checked by its pixels."""

import numpy as np
import pytest

import syncproof as sp
from tests.library.support import FULL_SCREEN, RGBA, compute, define, raster, run

LEFT = FULL_SCREEN.replace("gl_VertexIndex / 2 * 4 - 1", "gl_VertexIndex / 2 * -4")
DEPTH_STENCIL = "D32_SFLOAT_S8_UINT"


def draw(graph, commands, *colors, depth=None, **options):
    """One task with one rendering. Then, for each view in `results`, its array."""
    task, results = graph.raster(f"draw {len(graph.tasks)}"), options.pop("results", ())
    for stage, targets in ((task.color_attachment, colors), (task.depth_attachment, [depth])):
        for target in targets:
            stage.writes(*([target.view, target.resolve] if isinstance(target, sp.Target) else [target]))

    @task
    def _(task):
        with task.recorder.rendering(*colors, depth=depth, **options) as recorder:
            commands(recorder, task)

    readbacks = [graph.read_back(view) for view in results]
    if readbacks:
        graph.execute()
    return [readback.get() for readback in readbacks]


def test_depth_bias(gpu, graph):
    pipeline, depth = raster(gpu, fragment=None, depth_bias=sp.DepthBias(1000)), graph.image("d", "D16_UNORM", (1, 1))
    (found,) = draw(graph, lambda it, _: it.bind(pipeline).draw(3), depth=depth, clear_depth=1, results=[depth])
    assert 1000 <= int(found[0, 0]) - 32767 <= 2001


def test_a_stencil_masks_a_later_draw(gpu, graph):
    mark = raster(gpu, LEFT, depth_compare=None, color_write=False, stencil=sp.Stencil(reference=5, passed="REPLACE"))
    fill = raster(gpu, depth_compare=None, stencil=sp.Stencil("NOT_EQUAL", 5))
    color, depth = graph.image("color", RGBA, (2, 1)), graph.image("depth", DEPTH_STENCIL, (2, 1))
    pixels, stencil = draw(
        graph,
        lambda it, _: (it.bind(mark).draw(3), it.bind(fill).draw(3)),
        color,
        depth=depth,
        clear=0,
        clear_depth=(1, 0),
        results=[color, depth.aspect("STENCIL")],
    )
    assert (pixels[0, :, 0].tolist(), stencil.tolist()) == ([0, 255], [[5, 0]])


def test_each_target_blends_in_its_own_way(gpu, graph):
    outputs = "layout(location = 0) out vec4 o[3]; void main() { o[0] = o[1] = o[2] = vec4(0.25); }"
    blends = [None, sp.Blend("ONE", "ONE"), sp.Blend("ONE", "ONE", alpha=sp.Blend("ZERO", "ONE"))]
    pipeline = raster(gpu, fragment=outputs, blend=blends)
    colors = [graph.image(name, "R16G16B16A16_SFLOAT", (1, 1)) for name in "abc"]
    found = draw(graph, lambda it, _: it.bind(pipeline).draw(3), *colors, clear=0.5, results=colors)
    assert [it[0, 0, 2:].tolist() for it in found] == [[0.25, 0.25], [0.75, 0.75], [0.75, 0.5]]


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"samples": 4}, "samples=4, and the rendering 1"),
        ({"color_formats": ["R8_UNORM"]}, "color_formats=.*R8_UNORM"),
        ({"blend": [None, None]}, "blends 2 targets"),
        ({"stencil": sp.Stencil()}, "no stencil"),
        ({"stencil": sp.Stencil("SOMETIMES")}, "not a compare op"),
        ({"stencil": sp.Stencil(reference=256)}, "from 0 to 255"),
        ({"stencil": "EQUAL"}, "is a Stencil"),
        ({"blend": "ONE"}, "is a Blend"),
    ],
)
def test_state_that_the_rendering_contradicts_is_refused(gpu, graph, state, cause):
    color = graph.image("color", RGBA, (1, 1))
    with pytest.raises(sp.InvalidInput, match=cause):
        draw(graph, lambda it, _: it.bind(raster(gpu, **state)), color, clear=0, results=[color])


def test_depth_is_resolved_and_samples_are_fetched(gpu, graph):
    half = "layout(location = 0) out vec4 o; void main() { o = vec4(1); gl_SampleMask[0] = 5; }"
    pipeline = raster(gpu, fragment=half, samples=4, color_formats=[RGBA])
    color, depth = graph.image("color", RGBA, (1, 1), samples=4), graph.image("depth", "D32_SFLOAT", (1, 1), samples=4)
    resolved, samples = graph.image("resolved", "D32_SFLOAT", (1, 1)), graph.buffer("samples", 4, "float")
    graph.clear(resolved, 0.125)
    draw(graph, lambda it, _: it.bind(pipeline).draw(3), color, depth=sp.Target(depth, 1, resolved), clear=0)
    head = define(color=sp.ImageId(sp.SAMPLE), samples=sp.Pointer(sp.WRITE, "float"))
    source = "void main() { int i = int(gl_WorkGroupID.x);"
    fetch = compute(
        gpu, f"{source} push.samples.at[i] = texelFetch(sp_texture2DMS(push.color), ivec2(0), i).r; }}", head
    )
    graph.compute("fetch", head(color=color, samples=samples)).executes(lambda t: t.recorder.bind(fetch).dispatch(4))
    results = graph.read_back(resolved), graph.read_back(samples)
    graph.execute(), graph.execute()
    assert (results[0].get(), results[1].get().tolist()) == (0.5, [1, 0, 1, 0])


@pytest.mark.parametrize("indexed", [False, True])
def test_the_count_of_draws_comes_from_a_buffer(gpu, graph, indexed):
    pipeline, color = raster(gpu, blend=sp.Blend("ONE", "ONE")), graph.image("color", "R16_SFLOAT", (1, 1))
    indices = gpu.buffer("indices", 3, "uint", data=[0, 1, 2]) if indexed else None

    def commands(recorder, task):
        arguments = task.allocate([[3, 1, 0, 0] + [0] * indexed] * 4)
        recorder.bind(pipeline).draw_indirect(arguments, 4, indices=indices, count_from=task.allocate([3]))

    assert draw(graph, commands, color, clear=0, results=[color]) == [3]


def sample(gpu, image, expression, sampler=None, view_type="2D"):
    head, out = define(it=sp.ImageId(sp.SAMPLE), out_=sp.Pointer(sp.WRITE, "float")), gpu.buffer("out", 1, "float")
    pipeline = compute(gpu, f"void main() {{ push.out_.at[0] = {expression}.r; }}", head)
    run(gpu, pipeline, it=lambda graph: (graph.external(image).viewed_as(view_type), sampler), out_=out)
    return float(gpu.read(out)[0])


def test_cube_arrays(gpu):
    image = gpu.image("cubes", "R32_SFLOAT", (1, 1), layers=12, data=np.arange(12))
    assert sample(gpu, image, "textureLod(sp_samplerCubeArray(push.it), vec4(0, 1, 0, 1), 0)", None, "CUBE_ARRAY") == 8


def test_anisotropy_keeps_to_a_finer_mip(gpu):
    image = gpu.image("chain", "R16_SFLOAT", (16, 16), mips=None, data=np.ones((16, 16)))
    slanted = "textureGrad(sp_sampler2D(push.it), vec2(0.5), vec2(0.5, 0), vec2(0, 1.0 / 16))"
    assert sample(gpu, image, slanted, gpu.sampler()) == 0
    assert sample(gpu, image, slanted, gpu.sampler(anisotropy=1000)) > 0.9
