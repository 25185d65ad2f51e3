"""The way in: a device, and all that is made on it outside a graph."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from syncproof.authoring import glsl
from syncproof.authoring.context import Checker, Context
from syncproof.authoring.declarations import Shape, buffer_document, buffer_form, image_document
from syncproof.authoring.geometry import Build, Geometry, Instance, Triangles
from syncproof.authoring.graph import TaskGraph
from syncproof.authoring.heads import Head
from syncproof.authoring.objects import AccelerationStructure, Buffer, Image, Object, Sampler, Swapchain
from syncproof.authoring.options import GraphOptions
from syncproof.authoring.pipelines import ComputePipeline, Defines, HitGroup, RasterPipeline, RayTracingPipeline, Shader
from syncproof.authoring.texels import Array, contents
from syncproof.authoring.views import View
from syncproof.vulkan import acceleration
from syncproof.vulkan.device import Device
from syncproof.vulkan.formats import supported_usage
from syncproof.vulkan.memory import Location, Memory
from syncproof.vulkan.pipelines import Raster
from syncproof.vulkan.swapchain import Surface, headless
from syncproof_model.documents import Initial, Topology

_BUFFER_USAGE = ("TRANSFER_SRC", "TRANSFER_DST", "STORAGE_BUFFER", "INDEX_BUFFER", "VERTEX_BUFFER", "INDIRECT_BUFFER")


class Gpu(Context):
    """A Vulkan device. Use it in a `with`, which destroys all that was made on it.

    `device` is `gpu`, `lavapipe`, a GPU's number or part of its name, or an open `Device`. By default it is the setting
    SYNCPROOF_DEVICE, or else the best GPU, or else lavapipe. `checker`, such as `syncproof_model.fast.check`, judges
    every plan and receipt. With `validate`, whatever the Khronos layer says is raised after the next execution, or at
    the end. `workers` threads record in parallel.
    """

    def __init__(
        self,
        device: Device | str | None = None,
        topology: Topology | str | None = None,
        *,
        checker: Checker | None = None,
        validate: bool = False,
        workers: int = 0,
        timeout: float = 30.0,
    ) -> None:
        super().__init__(device, topology, checker, validate, workers, timeout)
        self._samplers: dict[tuple[str, str, str | None], Sampler] = {}
        self.sampler()  # index 0, which an id without a sampler has

    def graph(self, name: str = "graph", **options: Any) -> TaskGraph:
        """The keywords are those of `GraphOptions`."""
        return TaskGraph(self, name, GraphOptions(**options))

    # Pipelines

    def compute_pipeline(
        self, shader: Shader, head: type[Head] | None = None, defines: Defines = None
    ) -> ComputePipeline:
        return ComputePipeline(self, shader, head, defines)

    def raster_pipeline(
        self,
        vertex: Shader,
        fragment: Shader | None = None,
        head: type[Head] | None = None,
        defines: Defines = None,
        **state: Any,
    ) -> RasterPipeline:
        """The keywords are those of `Raster`, such as `blend=Blend()`. Formats come from the attachments."""
        return RasterPipeline(self, vertex, fragment, head, defines, Raster(**state))

    def ray_tracing_pipeline(
        self,
        raygen: Shader,
        misses: Iterable[Shader] = (),
        hit_groups: Iterable[HitGroup] = (),
        head: type[Head] | None = None,
        defines: Defines = None,
        recursion: int = 1,
    ) -> RayTracingPipeline:
        return RayTracingPipeline(self, raygen, list(misses), list(hit_groups), head, defines, recursion)

    # Objects that outlive graphs

    def buffer(
        self, name: str, shape: Shape, type: glsl.Type = "uint8", *, data: Any = None, host: bool = False
    ) -> Buffer:
        """A buffer for any use, which holds `data` or zeros. With `host`, it is host-visible."""
        self.require_open()
        sides, dtype = buffer_form(shape, type)
        buffer_document(name, sides, dtype)
        traces = "accelerationStructure" in self.device.features
        buffer = Buffer(self, name, sides, dtype, (*_BUFFER_USAGE, *acceleration.INPUT_USAGE * traces))
        with self._allocated(buffer, "host" if host else "device"):
            if host:
                raw = b"" if data is None else contents(data, sides, dtype, repr(name))
                buffer.mapped[:] = raw.ljust(buffer.size, b"\0")
            else:
                self._fill(buffer, data)
        return buffer

    def image(
        self,
        name: str,
        format: str,
        size: Sequence[int],
        *,
        data: Any = None,
        mips: int | None = 1,
        layers: int = 1,
        usage: Iterable[str] | None = None,
    ) -> Image:
        """An image of zeros, with `data` in its first mip. By default it has every usage that its format allows."""
        self.require_open()
        document = image_document(name, format, size, mips, layers, 1)
        assert document.format
        wanted = supported_usage(self.device, document.format) if usage is None else usage
        image = Image(self, document, {*wanted, "TRANSFER_SRC", "TRANSFER_DST"})
        with self._allocated(image, "device"):
            self._fill(image, data)
        return image

    def mesh(self, name: str, vertices: Any, indices: Any = None) -> AccelerationStructure:
        """A bottom-level structure, built now from an array of points and one of their indices, three to a triangle."""
        with self._now(name) as graph:
            points, corners = graph.buffer("vertices", len(vertices), "vec3"), None
            graph.upload(points, vertices)
            if indices is not None:
                corners = graph.buffer("indices", np.shape(indices), "uint")
                graph.upload(corners, indices)
            return self._built(graph, name, Triangles(points, corners))

    def scene(self, name: str, instances: Sequence[Instance]) -> AccelerationStructure:
        """A top-level structure, built now from instances of meshes. Keep those until it is released."""
        with self._now(name) as graph:
            return self._built(graph, name, instances)

    def sampler(self, filter: str = "LINEAR", address: str = "CLAMP_TO_EDGE", compare: str | None = None) -> Sampler:
        """Equal arguments give the same sampler, which lasts as long as the Gpu."""
        self.require_open()
        if (filter, address, compare) not in self._samplers:
            self._samplers[filter, address, compare] = Sampler(self, filter, address, compare)
        return self._samplers[filter, address, compare]

    def swapchain(
        self, size: tuple[int, int], surface: Surface = headless, format: str = "B8G8R8A8_UNORM", mode: str = "FIFO"
    ) -> Swapchain:
        """`size` counts only where the surface has none of its own, as a headless one has not."""
        self.require_open()
        return Swapchain(self, size, surface, format, mode)

    # Their contents

    def write(self, target: Object, data: Any, *, mip: int = 0, aspect: str | None = None) -> None:
        """Replace a buffer's contents, or one mip's, after all the work submitted so far. Waits for the device."""
        with self._now("write") as graph:
            graph.upload(_part(graph.external(target), mip, aspect), data)
            self._run(graph)

    def read(self, source: Object, *, mip: int = 0, aspect: str | None = None) -> Array:
        """A buffer's contents, or one mip's, after all the work submitted so far."""
        with self._now("read") as graph:
            readback = graph.read_back(_part(graph.external(source), mip, aspect))
            self._run(graph)
            return readback.get()

    def _now(self, name: str) -> TaskGraph:
        return self.graph(name, frames_in_flight=1)

    def _run(self, graph: TaskGraph) -> None:
        """Static data is in no graph, so only waiting on both sides orders a change to it."""
        graph.execute(after=self.scheduler.frontier()).wait()

    @contextlib.contextmanager
    def _allocated(self, made: Object, location: Location) -> Iterator[None]:
        self.own(made, Memory(self.device, [made], location).free)
        try:
            yield
        except BaseException:
            self.release(made)
            raise

    def _fill(self, made: Object, data: Any) -> None:
        with self._now(f"fill {made.name}") as graph:
            view = graph.external(made)
            if isinstance(made, Image):
                view.resource.document = replace(view.resource.document, initial=Initial("UNDEFINED"))
            if data is None or (isinstance(made, Image) and made.mips > 1):
                graph.zero(view)
            if data is not None:
                graph.upload(_part(view, 0, None), data)
            graph.execute().wait()

    def _built(self, graph: TaskGraph, name: str, geometry: Geometry) -> AccelerationStructure:
        build = Build(graph, geometry)
        structure = AccelerationStructure(self, name, build.size, build.top_level)
        with self._allocated(structure, "device"):
            graph.add_build(graph.external(structure), build)
            graph.execute().wait()
        return structure


def _part(view: View, mip: int, aspect: str | None) -> View:
    view = view.mips(mip) if mip or view.kind == "image" else view
    return view.aspect(aspect) if aspect else view
