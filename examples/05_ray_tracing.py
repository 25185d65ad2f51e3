"""A chain of rings: acceleration structures built on the compute queue, and traced. Writes ray_tracing.png."""

import numpy as np
from common import SHADERS, Vertex, floor, gpu_with, look_at, torus
from PIL import Image

import syncproof as sp

SIZE = 640, 400
TRACED = 2 * SIZE[0], 2 * SIZE[1]
EYE = 3.2, 3.6, 7.5

Mesh = tuple[np.ndarray, np.ndarray]


class Trace(sp.Head):
    scene = sp.Address(sp.READ)
    vertices = sp.Pointer(sp.READ, Vertex)
    triangles = sp.Pointer(sp.READ, "uvec3")
    light = sp.ImageId(sp.OVERWRITE)
    distance = sp.ImageId(sp.OVERWRITE)
    eye = sp.Constant("vec3")
    rays = sp.Constant("mat3")


def main() -> None:
    ground, ring, links = floor(60), torus(0.72, 0.2), [link(number) for number in range(6)]
    # From a pixel's (x, y, 1) to its ray's direction.
    rays = look_at(EYE, (0.25, 0.55, 0))[:3, :3].T @ [[1, 0, -SIZE[0]], [0, 1, -SIZE[1]], [0, 0, 1.05 * TRACED[0]]]
    with gpu_with("discrete") as gpu:
        picture, distance = render(gpu, ground, ring, links, rays)

    placed = [(ground, np.eye(4)), *((ring, transform) for transform in links)]
    corners = np.concatenate([(points["position"] @ m[:3, :3].T + m[:3, 3])[faces] for (points, faces), m in placed])
    for x, y in np.random.default_rng(0).integers((200, 250), (1100, 550), (60, 2)):
        assert np.isclose(distance[y, x], nearest_hit(corners, rays @ (x + 0.5, y + 0.5, 1)), rtol=1e-3)
    Image.fromarray(picture[..., :3]).save("ray_tracing.png")
    print(f"60 rays into {len(corners)} triangles agree with NumPy; wrote ray_tracing.png")


def render(gpu: sp.Gpu, ground: Mesh, ring: Mesh, links: list[np.ndarray], rays: np.ndarray) -> list[np.ndarray]:
    hit_group = sp.HitGroup(closest_hit=SHADERS / "ray.rchit")
    pipeline = gpu.ray_tracing_pipeline(SHADERS / "ray.rgen", [SHADERS / "ray.rmiss"], [hit_group], Trace)
    graph = gpu.graph("ray tracing")

    vertices = graph.buffer("vertices", len(ring[0]), Vertex)
    triangles = graph.buffer("triangles", len(ring[1]), "uvec3")
    graph.upload(vertices, ring[0], queue="transfer")
    graph.upload(triangles, ring[1], queue="transfer")
    shape = graph.acceleration_structure("ring", sp.Triangles(vertices, triangles), queue="compute")
    instances = [sp.Instance(gpu.mesh("ground", ground[0]["position"], ground[1]))]
    instances += [sp.Instance(shape, transform) for transform in links]
    scene = graph.acceleration_structure("scene", instances, queue="compute")

    light, distance = graph.image("light", "R16G16B16A16_SFLOAT", TRACED), graph.image("distance", "R32_SFLOAT", TRACED)
    head = Trace(scene=scene, vertices=vertices, triangles=triangles, light=light, distance=distance)

    @graph.ray_tracing("trace", head).on_queue("graphics")
    def _(task: sp.TaskInterface) -> None:
        task.recorder.bind(pipeline, eye=EYE, rays=rays).trace_rays(*TRACED)

    picture = graph.image("picture", "R8G8B8A8_SRGB", SIZE)
    graph.blit(light, picture)  # four rays to a pixel
    readbacks = graph.read_back(picture), graph.read_back(distance)
    graph.execute()
    builds = {p.queue for p in graph.plan.packets for command in p.commands if str(command.task).startswith("build")}
    assert builds == {"comp0"}
    return [readback.get() for readback in readbacks]


def link(number: int) -> np.ndarray:
    """Each ring is turned a quarter further about the chain's axis."""
    turn = (number + 0.5) * np.pi / 2
    cos, sin = np.cos(turn), np.sin(turn)
    return np.array([[1, 0, 0, number - 2.5], [0, cos, -sin, 0.71], [0, sin, cos, 0], [0, 0, 0, 1]])


def nearest_hit(corners: np.ndarray, direction: np.ndarray) -> float:
    """Solves eye + t * direction = a + u * (b - a) + v * (c - a) for every triangle."""
    a, b, c = corners.transpose(1, 0, 2)
    system = np.stack([b - a, c - a, np.broadcast_to(-direction / np.linalg.norm(direction), a.shape)], axis=-1)
    u, v, t = np.linalg.solve(system, (EYE - a)[..., None])[..., 0].T
    hits = t[(u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0)]
    return float(hits.min()) if len(hits) else 0.0


if __name__ == "__main__":
    main()
