"""A galaxy of particles with trails: heads, temporal history and a swapchain. docs/tutorial.md walks through it.

It presents to a headless surface and writes particles.png. With --window, it goes on in a window until that is closed.
"""

import sys

import numpy as np
from PIL import Image

import syncproof as sp
from syncproof_model.fast import check

COUNT, SIZE, FRAMES, STEP = 32768, (640, 400), 24, 0.004
WINDOW = "--window" in sys.argv

gpu = sp.Gpu(None if WINDOW else "lavapipe", checker=check, validate=True)  # not every GPU has a headless surface
graph = gpu.graph("galaxy", alias=True)

Particle = sp.struct("Particle", position="vec3", velocity="vec3", color="vec3")
particles = graph.buffer("particles", COUNT, Particle, lifetime="persistent")

random = np.random.default_rng(1)
radius = 0.03 + random.gamma(1.7, 0.23, COUNT)
angle = random.integers(0, 2, COUNT) * np.pi - 2.4 * np.log(radius) + random.laplace(0, 0.33, COUNT)
start = np.zeros(COUNT, Particle)
start["position"] = np.c_[radius * np.cos(angle), radius * np.sin(angle), random.normal(0, 0.012, COUNT)]
start["velocity"] = np.c_[-np.sin(angle), np.cos(angle), 0 * angle] * (radius / np.hypot(radius, 0.2))[:, None]
warmth = np.exp(-3 * radius)[:, None]
start["color"] = (warmth * [1.0, 0.55, 0.2] + (1 - warmth) * [0.2, 0.45, 1.0]) * random.lognormal(0, 0.9, (COUNT, 1))
start["color"][::40] *= [9, 0.9, 0.9]
graph.upload(particles, start, once=True)


class Move(sp.Head):
    particles = sp.Pointer(sp.READ_WRITE, Particle)
    step = sp.Constant("float")


MOVE = """
layout(local_size_x = 64) in;
void main() {
    Particle p = push.particles.at[gl_GlobalInvocationID.x];
    p.velocity -= push.step * p.position / (dot(p.position, p.position) + 0.04);
    p.position += push.step * p.velocity;
    push.particles.at[gl_GlobalInvocationID.x] = p;
}
"""
move_pipeline = gpu.compute_pipeline(MOVE, Move)


@graph.compute("move", Move(particles=particles))
def move(task: sp.TaskInterface) -> None:
    task.recorder.bind(move_pipeline, step=task.arguments["step"]).dispatch(COUNT // 64)


class Draw(sp.Head):
    particles = sp.Pointer(sp.Access.VERTEX_SHADER | sp.READ, Particle)
    light = sp.Slot(sp.Access.COLOR_ATTACHMENT | sp.OVERWRITE)
    camera = sp.Constant("mat3")


VERTEX = """
layout(location = 0) out vec3 color;
void main() {
    Particle p = push.particles.at[gl_VertexIndex];
    vec3 seen = push.camera * p.position;
    gl_Position = vec4(seen.xy, 0.5, 1 + seen.z);
    gl_PointSize = 1;
    color = p.color;
}
"""
FRAGMENT = """
layout(location = 0) in vec3 color;
layout(location = 0) out vec4 light;
void main() { light = vec4(color, 1); }
"""
CAMERA = [[0.72, 0.11, 0.22], [-0.33, 0.58, 0.9], [0.0, -0.2, 0.12]]
draw_pipeline = gpu.raster_pipeline(VERTEX, FRAGMENT, Draw, topology="POINT_LIST", blend=sp.Blend("ONE", "ONE"))
light = graph.image("light", "R16G16B16A16_SFLOAT", SIZE)


@graph.raster("draw", Draw(particles=particles, light=light))
def draw(task: sp.TaskInterface) -> None:
    with task.recorder.rendering(light, clear=0) as recorder:
        recorder.bind(draw_pipeline, camera=CAMERA).draw(COUNT)


class Trail(sp.Head):
    light = sp.ImageId(sp.READ)
    before = sp.ImageId(sp.SAMPLE)
    after = sp.ImageId(sp.OVERWRITE)
    picture = sp.ImageId(sp.OVERWRITE)


TRAIL = """
layout(local_size_x = 8, local_size_y = 8) in;
void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    vec2 size = imageSize(sp_image2D(push.light)), uv = (pixel + 0.5) / size;
    vec3 sum = 0.88 * texture(sp_sampler2D(push.before), uv).rgb + imageLoad(sp_image2D(push.light), pixel).rgb;
    imageStore(sp_image2D(push.after), pixel, vec4(sum, 1));

    vec3 glow = vec3(0);
    for (float i = 1; i <= 8; ++i)
        glow += texture(sp_sampler2D(push.before), uv + 1.5 * sqrt(i) * vec2(cos(2.4 * i), sin(2.4 * i)) / size).rgb;
    vec3 color = vec3(0.002, 0.003, 0.008) + 0.055 * sum + 0.006 * glow;
    imageStore(sp_image2D(push.picture), pixel, vec4(pow(color / (1 + color), vec3(0.6)), 1));
}
"""
trail_pipeline = gpu.compute_pipeline(TRAIL, Trail)
history = graph.image("history", "R16G16B16A16_SFLOAT", SIZE, lifetime="double_buffered")
picture = graph.image("picture", "R8G8B8A8_UNORM", SIZE)


@graph.compute("trail", Trail(light=light, before=history.previous, after=history, picture=picture))
def trail(task: sp.TaskInterface) -> None:
    task.recorder.bind(trail_pipeline).dispatch(SIZE[0] // 8, SIZE[1] // 8)


window, surface = None, sp.headless
if WINDOW:
    import glfw

    glfw.init_hint(glfw.PLATFORM, glfw.PLATFORM_X11)
    glfw.init()
    glfw.window_hint(glfw.CLIENT_API, glfw.NO_API)
    window = glfw.create_window(*SIZE, "syncproof", None, None)
    surface = sp.xlib(glfw.get_x11_display(), glfw.get_x11_window(window))

screen = graph.presents(gpu.swapchain(SIZE, surface))
graph.blit(picture, screen)
screenshot = graph.read_back(screen)

graph.complete()
for _ in range(FRAMES):
    graph.execute(step=STEP)

position, velocity = start["position"].copy(), start["velocity"].copy()
for _ in range(FRAMES):
    velocity -= STEP * position / ((position**2).sum(axis=1, keepdims=True) + 0.04)
    position += STEP * velocity
assert np.allclose(graph.read(particles)["position"], position, atol=1e-4)

now, before = (graph.read(copy)[..., :3].sum(dtype=float) for copy in (history, history.previous))
assert np.isclose(before / now, (1 - 0.88 ** (FRAMES - 1)) / (1 - 0.88**FRAMES), atol=0.002)

pixels = screenshot.get()[..., 2::-1]  # the swapchain is BGRA
assert pixels.max() > 200 and np.median(pixels) < 40
Image.fromarray(pixels).save("particles.png")
print(f"{COUNT} particles agree with NumPy after {FRAMES} frames; wrote particles.png")

while window and not glfw.window_should_close(window):
    glfw.poll_events()
    graph.execute(step=STEP)
gpu.close()
