"""Renderings and draws."""

import numpy as np
import pytest

import syncproof as sp
from tests.library.support import RGBA, raster

FROM_BUFFER = "layout(location = 0) in vec2 point; void main() { gl_Position = vec4(point, 0.5, 1); }"
POINTS = {"vertex_stride": 8, "vertex_attributes": (sp.VertexAttribute("R32G32_SFLOAT"),)}
LEFT_HALF = np.array([[0, -1], [0, 9], [-9, -1], [-9, 9]], np.float32)

DRAWS = {
    "direct": lambda recorder, indices, arguments: recorder.draw(3),
    "indexed": lambda recorder, indices, arguments: recorder.draw_indexed(indices[1:]),
    "indirect": lambda recorder, indices, arguments: recorder.draw_indirect(arguments),
    "indexed indirect": lambda recorder, indices, arguments: recorder.draw_indirect(arguments, indices=indices[1:]),
}


def reds(graph, image):
    result = graph.read_back(image)
    graph.execute()
    return result.get()[..., 0].ravel().tolist()


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_each_kind_of_draw_takes_its_buffers_from_views(gpu, graph, draw):
    pipeline, image = raster(gpu, FROM_BUFFER, **POINTS), graph.image("image", RGBA, (4, 1))
    points, indices, arguments = (
        graph.buffer("p", 4, "vec2"),
        graph.buffer("i", 4, "uint16"),
        graph.buffer("a", 5, "uint"),
    )
    graph.upload(points, LEFT_HALF), graph.upload(indices, [3, 0, 1, 2]), graph.upload(arguments, [3, 1, 0, 0, 0])
    task = graph.raster("draw").color_attachment.writes(image).vertex_input.reads(points)

    @task.index_input.reads(indices).indirect_command.reads(arguments)
    def _(task):
        with task.recorder.rendering(image, clear=0) as recorder:
            draw(recorder.bind(pipeline).vertices(points), indices, arguments)

    assert reds(graph, image) == [255, 255, 0, 0]


def test_static_meshes_stay_out_of_the_graph(gpu, graph):
    pipeline, image = raster(gpu, FROM_BUFFER, **POINTS), graph.image("image", RGBA, (4, 1))
    indices = gpu.buffer("indices", 3, "uint", data=[0, 1, 2])

    @graph.raster("draw").color_attachment.writes(image)
    def _(task):
        with task.recorder.rendering(sp.Target(image, clear=0.2), None) as recorder:
            recorder.bind(pipeline).vertices(task.allocate(LEFT_HALF)).draw_indexed(indices)

    assert reds(graph, image) == [255, 255, 51, 51] and list(graph.resources) == ["image"]


@pytest.mark.parametrize("format", ["D32_SFLOAT", "D32_SFLOAT_S8_UINT"])
def test_a_depth_attachment_that_is_only_read_is_tested_and_kept(gpu, graph, format):
    image, depth = graph.image("image", RGBA, (2, 1)), graph.image("depth", format, (2, 1))
    graph.clear(depth)
    graph.upload(depth.aspect("DEPTH"), [[0.25, 0.75]])
    pipeline = raster(gpu, depth_write=False)

    @graph.raster("draw").color_attachment.writes(image).depth_attachment.reads(depth)
    def _(task):
        with task.recorder.rendering(image, depth=depth, clear=0) as recorder:
            recorder.bind(pipeline).draw(3)

    kept = graph.read_back(depth.aspect("DEPTH"))
    assert reds(graph, image) == [0, 255] and kept.get().tolist() == [[0.25, 0.75]]


def test_a_pipeline_without_a_fragment_shader_writes_depth(gpu, graph):
    pipeline, depth = raster(gpu, fragment=None), graph.image("depth", "D32_SFLOAT", (1, 1))

    @graph.raster("draw").depth_attachment.writes(depth, discard=True)
    def _(task):
        with task.recorder.rendering(depth=depth, clear_depth=1) as recorder:
            recorder.bind(pipeline).draw(3)

    assert reds(graph, depth) == [0.5]


def test_one_pipeline_serves_any_formats(gpu, graph):
    pipeline = raster(gpu)
    images = graph.image("bytes", RGBA, (1, 1)), graph.image("floats", "R32G32_SFLOAT", (1, 1))

    @graph.raster("draw").color_attachment.writes(*images, discard=True)
    def _(task):
        for image in images * 2:
            with task.recorder.rendering(image) as recorder:
                recorder.bind(pipeline).draw(3)
            task.recorder.barrier()

    floats = graph.read_back(images[1])
    assert reds(graph, images[0]) == [255] and floats.get().ravel().tolist() == [1, 0]
    assert gpu.device.live_objects()["Pipeline"] == 2


def test_a_multisampled_target_resolves(gpu, graph):
    pipeline = raster(gpu, FROM_BUFFER, **POINTS, topology="TRIANGLE_STRIP")
    samples, image = graph.image("samples", RGBA, (1, 1), samples=4), graph.image("image", RGBA, (1, 1))

    @graph.raster("draw").color_attachment.writes(samples, image, discard=True)
    def _(task):
        with task.recorder.rendering(sp.Target(samples, clear=0, resolve=image)) as recorder:
            recorder.bind(pipeline).vertices(task.allocate(LEFT_HALF)).draw(4)

    assert reds(graph, image)[0] in (127, 128)


class Scene:
    def __init__(self, gpu, graph):
        self.color, self.larger = graph.image("color", RGBA, (2, 2)), graph.image("larger", RGBA, (4, 4), mips=2)
        self.depth, self.floats = graph.image("depth", "D32_SFLOAT", (2, 2)), gpu.buffer("floats", 3, "float")
        self.pipeline = raster(gpu, FROM_BUFFER, **POINTS)


MISUSES = [
    (lambda s: {}, None, "there are none"),
    (lambda s: {"colors": [s.color, s.larger.mips(0)]}, None, "one size"),
    (lambda s: {"colors": [s.larger]}, None, "one mip"),
    (lambda s: {"depth": s.depth, "clear_depth": 1}, None, "needs WRITE in DEPTH_ATTACHMENT"),
    (lambda s: {"depth": sp.Target(s.depth, resolve=s.depth)}, None, "needs WRITE in DEPTH_ATTACHMENT"),
    (lambda s: {"colors": [sp.Target(s.color, resolve=s.larger.mips(1))]}, None, "must be multisampled"),
    (lambda s: {"depth": s.depth}, lambda r, s: r.bind(s.pipeline), "depth_write=False"),
    (lambda s: {"colors": [s.color]}, lambda r, s: r.bind(s.pipeline).draw(3), "`vertices` must come"),
    (
        lambda s: {"colors": [s.color]},
        lambda r, s: r.bind(s.pipeline).vertices(s.floats).draw_indexed(s.floats),
        "uint16",
    ),
    (lambda s: {"colors": [s.color]}, lambda r, s: r.barrier(), "within a rendering"),
    (lambda s: {"colors": [s.color]}, lambda r, s: r.viewport(1, 0, 2, 2), "does not lie within"),
]


@pytest.mark.parametrize(("attachments", "misuse", "cause"), MISUSES, ids=[cause for *_, cause in MISUSES])
def test_a_rendering_that_vulkan_would_not_define_is_refused(gpu, lasting_graph, attachments, misuse, cause):
    scene = Scene(gpu, lasting_graph)

    @lasting_graph.raster("draw").color_attachment.writes(scene.color, scene.larger).depth_attachment.reads(scene.depth)
    def _(task):
        given = attachments(scene)
        with task.recorder.rendering(*given.pop("colors", ()), **given) as recorder:
            misuse(recorder, scene)

    with pytest.raises(sp.TaskError, match=f"'draw'.*{cause}"):
        lasting_graph.execute()
