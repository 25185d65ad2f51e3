"""A frame with real GPU cost, whose result shows any stale or torn read.

Each of its views is uploaded, simulated twice, drawn twice, filtered and downloaded. Every pass hashes integers from
two far-apart places of its input, so the result is exact on any device, and differs from frame to frame.
"""

from typing import Any, NamedTuple

import numpy as np

import syncproof as sp
from syncproof.authoring.shaders.pipelines import ComputePipeline, RasterPipeline

SLOTS = 4
"""The host keeps the results of this many frames."""
_VIEWS = 3
_GROUP = 8


class Load(NamedTuple):
    side: int
    """Of every square buffer and image."""
    compute_rounds: int
    """Of the hash, for each element of a compute pass."""
    raster_rounds: int
    streams: bool = True
    """Whether the whole input and result cross to and from the host in each frame, or only one row of each."""


LOADS = {
    "shaders and copies": Load(2048, 512, 16),
    "shaders only": Load(2048, 512, 16, streams=False),
    "mostly compute": Load(2048, 4096, 1, streams=False),
    "mostly memory traffic": Load(4096, 1, 1, streams=False),
    "medium": Load(1024, 512, 16),
    "borderline": Load(896, 512, 16),
    "small": Load(512, 512, 16),
    "light": Load(128, 16, 16),
}
SMOKE_LOAD = Load(16, 1, 1)


class Simulate(sp.Head):
    source = sp.Pointer(sp.READ, "uint")
    target = sp.Pointer(sp.OVERWRITE, "uint")
    count = sp.Constant("uint")


class Draw(sp.Head):
    source = sp.Pointer(sp.Access.FRAGMENT_SHADER | sp.READ, "uint")


class Shade(sp.Head):
    source = sp.ImageId(sp.Access.FRAGMENT_SHADER | sp.SAMPLE)


class Filter(sp.Head):
    source = sp.ImageId(sp.SAMPLE)
    target = sp.Pointer(sp.OVERWRITE, "uint")


_HASH = """
uint hash(uvec2 at) {
    uint value = LOAD(at) + 3 * LOAD(SIDE - 1 - at) + at.x + at.y * SIDE;
    for (uint i = 0; i < ROUNDS; i++) value = (value ^ value >> 15) * 0x2c1b3c6du + i;
    return value;
}
"""
_FROM_BUFFER = "#define LOAD(p) push.source.at[(p).y * SIDE + (p).x]"
_FROM_PART_OF_BUFFER = "#define LOAD(p) push.source.at[((p).y * SIDE + (p).x) & (push.count - 1)]"
_FROM_IMAGE = "#define LOAD(p) texelFetch(sp_usampler2D(push.source), ivec2(p), 0).x"
_TO_BUFFER = f"""layout(local_size_x = {_GROUP}, local_size_y = {_GROUP}) in;
void main() {{ uvec2 at = gl_GlobalInvocationID.xy; push.target.at[at.y * SIDE + at.x] = hash(at); }}"""
_TO_ATTACHMENT = "layout(location = 0) out uint color;\nvoid main() { color = hash(uvec2(gl_FragCoord.xy)); }"
_TRIANGLE = "void main() { gl_Position = vec4(4 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) - 1, 0, 1); }"


class Scene:
    """The pipelines and host buffers for one load. It can declare the frame in any number of graphs."""

    def __init__(self, gpu: sp.Gpu, load: Load) -> None:
        self.gpu, self._side = gpu, load.side
        self._streamed = load.side**2 if load.streams else load.side
        compute, raster = ({"SIDE": load.side, "ROUNDS": n} for n in (load.compute_rounds, load.raster_rounds))
        self._simulate = gpu.compute_pipeline(_FROM_PART_OF_BUFFER + _HASH + _TO_BUFFER, Simulate, compute)
        self._draw = gpu.raster_pipeline(_TRIANGLE, _FROM_BUFFER + _HASH + _TO_ATTACHMENT, Draw, raster)
        self._shade = gpu.raster_pipeline(_TRIANGLE, _FROM_IMAGE + _HASH + _TO_ATTACHMENT, Shade, raster)
        self._filter = gpu.compute_pipeline(_FROM_IMAGE + _HASH + _TO_BUFFER, Filter, compute)
        shape, random = SLOTS * self._streamed, np.random.default_rng(0)
        self.inputs = [
            gpu.buffer(f"input {view}", shape, "uint", data=random.integers(1 << 32, size=shape), host=True)
            for view in range(_VIEWS)
        ]
        self._results = [gpu.buffer(f"result {view}", shape, "uint", host=True) for view in range(_VIEWS)]

    def graph(self, *, pinned: bool = True, **options: Any) -> sp.TaskGraph:
        """With `pinned`, each task is on the most dedicated queue that can run it."""
        graph = self.gpu.graph("frame", labels=False, **options)
        for view in range(_VIEWS):
            self._declare_view(graph, view, pinned)
        return graph

    def result_of(self, graph: sp.TaskGraph) -> list[np.ndarray]:
        """Run `graph` for `SLOTS` frames, and give what they all downloaded."""
        for _ in range(SLOTS):
            graph.execute()
        return [self.gpu.read(result) for result in self._results]

    def _declare_view(self, graph: sp.TaskGraph, view: int, pinned: bool) -> None:
        compute_queue, copy_queue = ("compute", "transfer") if pinned else (None, None)
        side, groups = self._side, self._side // _GROUP
        inputs, results = graph.external(self.inputs[view]), graph.external(self._results[view])
        uploaded = graph.buffer(f"uploaded {view}", self._streamed, "uint")
        moved, settled, filtered = (graph.buffer(f"{n} {view}", side**2, "uint") for n in ("moved", "settled", "out"))
        drawn, shaded = (graph.image(f"{name} {view}", "R32_UINT", (side, side)) for name in ("drawn", "shaded"))
        nearest, downloaded = self.gpu.sampler("NEAREST"), filtered[: self._streamed]

        def compute(name: str, pipeline: ComputePipeline, head: sp.Head, **constants: int) -> None:
            task = graph.compute(f"{name} {view}", head).on_queue(compute_queue)
            task.executes(lambda task: task.recorder.bind(pipeline, **constants).dispatch(groups, groups))

        def raster(name: str, pipeline: RasterPipeline, head: sp.Head, target: sp.View) -> None:
            @graph.raster(f"{name} {view}", head).color_attachment.writes(target, discard=True)
            def _(task: sp.TaskInterface) -> None:
                with task.recorder.rendering(target, clear=0) as recorder:
                    recorder.bind(pipeline).draw(3)

        upload = graph.transfer(f"upload {view}").reads(inputs).writes(uploaded, discard=True).on_queue(copy_queue)
        upload.executes(lambda task: task.recorder.copy(self._slot(inputs, task.frame), uploaded))
        compute("move", self._simulate, Simulate(source=uploaded, target=moved), count=self._streamed)
        compute("settle", self._simulate, Simulate(source=moved, target=settled), count=side**2)
        raster("draw", self._draw, Draw(source=settled), drawn)
        raster("shade", self._shade, Shade(source=(drawn, nearest)), shaded)
        compute("filter", self._filter, Filter(source=(shaded, nearest), target=filtered))
        download = graph.transfer(f"download {view}").reads(downloaded).writes(results).on_queue(copy_queue)
        download.executes(lambda task: task.recorder.copy(downloaded, self._slot(results, task.frame)))

    def _slot(self, ring: sp.View, frame: int) -> sp.View:
        start = frame % SLOTS * self._streamed
        return ring[start : start + self._streamed]


def are_equal(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    return all(map(np.array_equal, first, second))
