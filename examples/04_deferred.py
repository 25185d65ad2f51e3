"""A deferred frame over three queues, with an overlay layer, a readback, and a frame that fails halfway.

It gives the same pixels on every topology, with aliasing on and off. Writes deferred.png.
"""

import contextlib
import itertools

import numpy as np
from common import SHADERS, Vertex, gpu_with, look_at, torus
from PIL import Image, ImageDraw

import syncproof as sp

SIZE, SHADOW_SIZE, CAPTION_SIZE = (640, 400), (1024, 1024), (330, 24)
GROUPS = SIZE[0] // 8, SIZE[1] // 8

Ball = sp.struct("Ball", center="vec3", radii="vec3", color="vec3")
Frame = sp.struct("Frame", camera="mat4", unproject="mat4", sun="mat4", eye="vec3")


class Mesh(sp.Head):
    vertices = sp.Pointer(sp.Access.VERTEX_SHADER | sp.READ, Vertex)
    balls = sp.Pointer(sp.Access.VERTEX_SHADER | sp.READ, Ball)
    indices = sp.Slot(sp.Access.INDEX_INPUT | sp.READ)
    camera = sp.Constant("mat4")


class Occlusion(sp.Head):
    frame = sp.Pointer(sp.READ, Frame)
    depth = sp.ImageId(sp.SAMPLE)
    normal = sp.ImageId(sp.SAMPLE)
    occlusion = sp.ImageId(sp.OVERWRITE)


class Lighting(sp.Head):
    frame = sp.Pointer(sp.READ, Frame)
    depth = sp.ImageId(sp.SAMPLE)
    normal = sp.ImageId(sp.SAMPLE)
    albedo = sp.ImageId(sp.SAMPLE)
    occlusion = sp.ImageId(sp.SAMPLE)
    shadow = sp.ImageId(sp.SAMPLE)
    lit = sp.ImageId(sp.OVERWRITE)


class Composite(sp.Head):
    lit = sp.ImageId(sp.SAMPLE)
    overlay = sp.ImageId(sp.READ)
    picture = sp.ImageId(sp.OVERWRITE)


class Renderer:
    def __init__(self, gpu: sp.Gpu) -> None:
        self.gpu = gpu
        self.shadows = gpu.raster_pipeline(SHADERS / "mesh.vert", None, Mesh)
        self.surfaces = gpu.raster_pipeline(SHADERS / "mesh.vert", SHADERS / "surface.frag", Mesh)
        self.occlusion = gpu.compute_pipeline(SHADERS / "occlusion.comp", Occlusion)
        self.lighting = gpu.compute_pipeline(SHADERS / "lighting.comp", Lighting)
        self.composite = gpu.compute_pipeline(SHADERS / "composite.comp", Composite)
        vertices, triangles = torus(0, 1, 32, 16)
        self.vertices = gpu.buffer("vertices", len(vertices), Vertex, data=vertices)
        self.indices = gpu.buffer("indices", triangles.shape, "uint", data=triangles)

    def declare_scene(self, graph: sp.TaskGraph) -> sp.View:
        """Uploads on the transfer queue, drawing on the graphics queue, and occlusion on the compute queue."""
        scene, constants = make_scene()
        balls, frame = graph.buffer("balls", len(scene), Ball), graph.buffer("frame", 1, Frame, concurrent=True)
        graph.upload(balls, scene, queue="transfer")
        graph.upload(frame, constants, queue="transfer")
        mesh = Mesh(vertices=graph.external(self.vertices), balls=balls, indices=graph.external(self.indices))
        albedo = graph.image("albedo", "R8G8B8A8_UNORM", SIZE)
        normal = graph.image("normal", "R16G16B16A16_SFLOAT", SIZE)
        depth = graph.image("depth", "D32_SFLOAT", SIZE)
        shadow = graph.image("shadow", "D32_SFLOAT", SHADOW_SIZE)
        occlusion = graph.image("occlusion", "R32_SFLOAT", SIZE)
        lit = graph.image("lit", "R16G16B16A16_SFLOAT", SIZE)

        g_buffer = graph.raster("g-buffer", mesh).color_attachment.writes(albedo, normal, discard=True)

        @g_buffer.depth_attachment.writes(depth, discard=True)
        def _(task: sp.TaskInterface) -> None:
            with task.recorder.rendering(albedo, normal, depth=depth, clear=0, clear_depth=1) as recorder:
                recorder.bind(self.surfaces, camera=constants["camera"]).draw_indexed(mesh.indices, len(scene))

        ambient = graph.compute("occlusion", Occlusion(frame=frame, depth=depth, normal=normal, occlusion=occlusion))
        ambient.on_queue("compute").executes(lambda task: task.recorder.bind(self.occlusion).dispatch(*GROUPS))

        @graph.raster("shadows", mesh).depth_attachment.writes(shadow, discard=True)
        def _(task: sp.TaskInterface) -> None:
            with task.recorder.rendering(depth=shadow, clear_depth=1) as recorder:
                recorder.bind(self.shadows, camera=constants["sun"]).draw_indexed(mesh.indices, len(scene))

        compared = shadow, self.gpu.sampler(compare="LESS")
        head = Lighting(
            frame=frame, depth=depth, normal=normal, albedo=albedo, occlusion=occlusion, shadow=compared, lit=lit
        )
        graph.compute("lighting", head).executes(lambda task: task.recorder.bind(self.lighting).dispatch(*GROUPS))
        return lit

    def render(self, alias: bool) -> tuple[np.ndarray, int]:
        """Two frames, and between them one that fails before its last tasks. Gives its pixels, and the memory."""
        captions, recoveries, faults = sp.Generations[np.ndarray](), [], []
        with self.gpu.graph("deferred", alias=alias) as graph:
            lit = self.declare_scene(graph)
            overlay = declare_overlay(graph, captions)
            picture = graph.image("picture", "R8G8B8A8_UNORM", SIZE)

            def fail_on_request(_: object) -> None:
                if faults:
                    raise faults.pop()

            final = graph.compute("composite", Composite(lit=lit, overlay=overlay, picture=picture)).retires(captions)
            final.executes(lambda task: task.recorder.bind(self.composite).dispatch(*GROUPS))
            final.hints(boundary=True).before_submit(fail_on_request)
            pixels = graph.read_back(picture, queue="transfer")
            graph.recovery("recover").executes(lambda task: recoveries.append(task.frame))

            graph.execute()
            captions.publish(caption("three queues, one failed frame, the same pixels"))
            faults.append(InterruptedError("a planted fault"))
            with contextlib.suppress(InterruptedError):
                graph.execute()
            assert captions.pending is not None  # nobody has seen it, so it is drawn again
            graph.execute()
            assert captions.pending is None and recoveries == [1]
            return pixels.get(), graph.memory_size


def declare_overlay(graph: sp.TaskGraph, captions: sp.Generations[np.ndarray]) -> sp.View:
    """An output layer. It keeps its image, and redraws that only when a new caption is pending."""
    overlay = graph.image("overlay", "R8G8B8A8_UNORM", CAPTION_SIZE, lifetime="persistent")

    @graph.transfer("overlay").writes(overlay).on_queue("transfer")
    def _(task: sp.TaskInterface) -> None:
        if (pending := task.drawn(captions)) is not None:
            task.recorder.copy(task.allocate(pending), overlay)

    return overlay


def caption(text: str) -> np.ndarray:
    image = Image.new("RGBA", CAPTION_SIZE, (10, 14, 28, 190))
    ImageDraw.Draw(image).text((10, 4), text, "white", font_size=14)
    return np.asarray(image)


def make_scene() -> tuple[np.ndarray, np.ndarray]:
    """A spiral of balls on a flattened one, and the matrices of the camera and the sun."""
    number = np.arange(48)
    distance, angle, radius = 0.62 * np.sqrt(number + 1.5), 2.39996 * number, 0.52 - 0.005 * number
    balls = np.zeros(len(number), Ball)
    balls["center"] = np.c_[distance * np.cos(angle), radius, distance * np.sin(angle)]
    balls["radii"] = radius[:, None]
    balls["color"] = 0.5 + 0.45 * np.cos(0.11 * number[:, None] + [0.2, 2.0, 3.6])
    balls[0] = (0, -0.05, 0), (6.2, 0.05, 6.2), (0.5, 0.48, 0.46)
    balls[1] = (0, 0.9, 0), (0.9, 0.9, 0.9), (0.95, 0.9, 0.85)

    eye, zoom = (5.5, 4.6, 8.0), 3.0
    projection = np.array([[zoom * SIZE[1] / SIZE[0], 0, 0, 0], [0, zoom, 0, 0], [0, 0, 1.02, -1.02], [0, 0, 1, 0]])
    camera = projection @ look_at(eye, (0, -0.2, 0))
    sun = np.diag([1 / 7, 1 / 7, 1 / 24, 1]) @ look_at((-8, 7, 4), (0, 0, 0))
    return balls, np.array((camera, np.linalg.inv(camera), sun, eye), Frame)


def main() -> None:
    pictures = []
    for topology in ("single", "same-family", "discrete"):
        with gpu_with(topology) as gpu:
            renderer = Renderer(gpu)
            (apart, unshared), (aliased, shared) = renderer.render(alias=False), renderer.render(alias=True)
        assert shared < unshared
        pictures += [apart, aliased]
        print(f"{topology}: {unshared >> 10} KiB of transient memory, {shared >> 10} KiB with aliasing")
    assert pictures[0][..., :3].std() > 30
    assert all(np.array_equal(*pair) for pair in itertools.pairwise(pictures))
    Image.fromarray(pictures[0][..., :3]).save("deferred.png")
    print(f"all {len(pictures)} pictures are the same; wrote deferred.png")


if __name__ == "__main__":
    main()
