"""A Newton fractal in Slang, with typed images and a specialization constant. It needs `syncproof[slang]`."""

from pathlib import Path

import numpy as np
from PIL import Image

import syncproof as sp
from syncproof_model.fast import check

WIDTH, HEIGHT, SCALE = 640, 400, 0.005
COLORS = [(1, 0.4, 0.3), (1, 0.85, 0.3), (0.4, 0.9, 0.5), (0.3, 0.7, 1), (0.8, 0.5, 1)]


class Fractal(sp.Head):
    colors = sp.Pointer(sp.READ, "vec3")
    picture = sp.ImageIndex(sp.OVERWRITE, "RWTexture2D<float4>")
    roots = sp.ImageIndex(sp.OVERWRITE, "RWTexture2D<uint>")
    size = sp.Constant("vec2")
    scale = sp.Constant("float")


with sp.Gpu(checker=check, validate=True) as gpu:
    source = Path(__file__).parent / "shaders" / "fractal.slang"
    pipeline = gpu.compute_pipeline(source, Fractal, specialization={"ROOTS": len(COLORS)})
    graph = gpu.graph("fractal")
    colors = graph.external(gpu.buffer("colors", len(COLORS), "vec3", data=COLORS))
    picture = graph.image("picture", "R8G8B8A8_UNORM", (WIDTH, HEIGHT))
    roots = graph.image("roots", "R32_UINT", (WIDTH, HEIGHT))

    @graph.compute("solve", Fractal(colors=colors, picture=picture, roots=roots))
    def solve(task: sp.TaskInterface) -> None:
        task.recorder.bind(pipeline, size=(WIDTH, HEIGHT), scale=SCALE).dispatch(WIDTH // 8, HEIGHT // 8)

    pixels, found = graph.read_back(picture), graph.read_back(roots)
    graph.execute()

    n = len(COLORS)
    z = (np.arange(WIDTH) + 0.5 - WIDTH / 2 + 1j * (np.arange(HEIGHT)[:, None] + 0.5 - HEIGHT / 2)) * SCALE
    for _ in range(60):
        z = ((n - 1) * z + z ** (1 - n)) / n
    agreement = np.mean(found.get() == np.round(np.angle(z) / (2 * np.pi) * n) % n)
    assert agreement > 0.98  # on the boundaries between roots, rounding decides
    Image.fromarray(pixels.get()[..., :3]).save("slang.png")
    print(f"{agreement:.1%} of the pixels reach the root that NumPy finds; wrote slang.png")
