"""A mip chain over an uploaded array: one task for each level, each with its own views. Writes mip_chain.png."""

import numpy as np
from PIL import Image

import syncproof as sp
from syncproof_model.fast import check

SIDE, LEVELS = 512, 10


class Halve(sp.Head):
    source = sp.ImageId(sp.READ)
    target = sp.ImageId(sp.OVERWRITE)


HALVE = """
layout(local_size_x = 8, local_size_y = 8) in;
void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, imageSize(sp_image2D(push.target))))) return;
    vec4 sum = vec4(0);
    for (int i = 0; i < 4; ++i) sum += imageLoad(sp_image2D(push.source), 2 * pixel + ivec2(i & 1, i >> 1));
    imageStore(sp_image2D(push.target), pixel, sum / 4);
}
"""


def main() -> None:
    picture = julia_set()
    with sp.Gpu(checker=check, validate=True) as gpu:
        levels = mip_chain(gpu, picture)

    expected = picture
    for level in levels[1:]:
        expected = expected.reshape(len(level), 2, len(level), 2, 4).mean(axis=(1, 3))
        assert np.allclose(level, expected, atol=1e-5)

    sheet = np.full((SIDE, SIDE * 3 // 2, 4), 0.07)
    for number, level in enumerate(levels):
        top, left = (SIDE - 2 * len(level), SIDE) if number else (0, 0)
        sheet[top : top + len(level), left : left + len(level)] = level
    Image.fromarray((255 * sheet[..., :3]).astype(np.uint8)).save("mip_chain.png")
    print(f"all {LEVELS} levels agree with NumPy; wrote mip_chain.png")


def mip_chain(gpu: sp.Gpu, picture: np.ndarray) -> list[np.ndarray]:
    pipeline = gpu.compute_pipeline(HALVE, Halve)

    def halve(task: sp.TaskInterface) -> None:
        width, height, _ = task.info(task.head.target).extent
        task.recorder.bind(pipeline).dispatch((width + 7) // 8, (height + 7) // 8)

    graph = gpu.graph("mip chain")
    image = graph.image("image", "R32G32B32A32_SFLOAT", (SIDE, SIDE), mips=LEVELS)
    graph.upload(image.mips(0), picture)
    for level in range(1, LEVELS):
        graph.compute(f"level {level}", Halve(source=image.mips(level - 1), target=image.mips(level))).executes(halve)
    readbacks = [graph.read_back(image.mips(level)) for level in range(LEVELS)]
    graph.execute()
    return [readback.get() for readback in readbacks]


def julia_set() -> np.ndarray:
    axis = np.linspace(-1.2, 1.2, SIDE, dtype=np.float32)
    z, steps = axis + 1j * axis[:, None], np.zeros((SIDE, SIDE))
    for _ in range(100):
        z = np.where(abs(z) < 20, z * z + (-0.4 + 0.6j), z)
        steps += np.exp(-abs(z))
    shade = np.clip(steps / 45, 0, 1)
    stops = np.array([[0.02, 0.02, 0.1], [0.1, 0.35, 0.6], [0.9, 0.95, 0.9], [1, 0.65, 0.1], [0.45, 0.05, 0.1]])
    channels = [np.interp(shade, np.linspace(0, 1, len(stops)), channel) for channel in stops.T]
    return np.stack([*channels, np.ones_like(shade)], axis=-1).astype(np.float32)


if __name__ == "__main__":
    main()
