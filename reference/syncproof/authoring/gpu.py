"""The way in: a device, and all that is made on it outside a graph."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from syncproof.authoring.commands.immediate import Immediate
from syncproof.authoring.data import glsl
from syncproof.authoring.data.numbers import Array
from syncproof.authoring.declaring.catalogue import Shape, buffer_document, buffer_form, image_document
from syncproof.authoring.declaring.geometry import Build, Geometry, Instance, Triangles
from syncproof.authoring.declaring.options import GraphOptions
from syncproof.authoring.device.context import Checker, Context
from syncproof.authoring.device.objects import (
    BUFFER_USAGE,
    AccelerationStructure,
    Buffer,
    External,
    Image,
    Object,
    Sampler,
    Swapchain,
)
from syncproof.authoring.graph import TaskGraph
from syncproof.authoring.shaders.heads import Head
from syncproof.authoring.shaders.pipelines import (
    ComputePipeline,
    HitGroup,
    ImportedPipeline,
    RasterPipeline,
    RayTracingPipeline,
    Sources,
)
from syncproof.authoring.shaders.sources import Defines, Shader
from syncproof.authoring.shaders.spirv import Specialization
from syncproof.authoring.uses.views import View
from syncproof.vulkan import acceleration
from syncproof.vulkan.api import Handle
from syncproof.vulkan.device import Device
from syncproof.vulkan.formats import supported_usage
from syncproof.vulkan.memory import Location, Memory
from syncproof.vulkan.swapchain import Surface, headless
from syncproof_model.documents import InvalidInput, Queue, Topology


class Gpu(Context):
    """A Vulkan device. Use it in a `with`, which destroys all that was made on it.

    `device` is `gpu`, `lavapipe`, a GPU's number or part of its name, or an open `Device`. By default it is the setting
    SYNCPROOF_DEVICE, or else the best GPU, or else lavapipe. `checker`, such as `syncproof_model.fast.check`, judges
    every plan and receipt. With `validate`, whatever the Khronos layer says is raised after the next execution or
    wait. `workers` threads record in parallel.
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
        self._topology_asked = None if isinstance(device, Device) else topology
        self._choice = None if isinstance(device, Device) else device
        self._start()

    @property
    def queues(self) -> tuple[Queue, ...]:
        """Each with its `id`, `family` and `caps`."""
        return self.device.topology.queues

    def graph(self, name: str = "graph", *, keep: TaskGraph | None = None, **options: Any) -> TaskGraph:
        """The keywords are those of `GraphOptions`.

        Buffers and images that last start with the contents of their namesakes in the graph `keep`, scaled to fit.
        """
        return TaskGraph(self, name, GraphOptions(**options), keep)

    def recreate(self, device: Device | str | None = None) -> None:
        """After `DeviceLost` or `Suspended`: destroy everything, and go on with `device` or a new one like the old."""
        self._shut()
        self.device.take_messages()
        self._open(device or self._choice, None if isinstance(device, Device) else self._topology_asked)
        self._start()

    def release(self, *things: object) -> None:
        """Destroy buffers, images, pipelines, graphs and the like, once the device has finished the work so far."""
        for thing in things:
            if isinstance(thing, View | External):
                raise InvalidInput(f"a {type(thing).__name__} has no memory: release its object, or close its graph")
            if isinstance(thing, TaskGraph):
                thing.close()
        super().release(*things)

    def _start(self) -> None:
        self._immediate = Immediate(self)
        self._samplers: dict[tuple[str, str, str | None, float], Sampler] = {}
        self.sampler()  # index 0, which an id without a sampler has

    # Pipelines

    def compute_pipeline(
        self,
        shader: Shader,
        head: type[Head] | None = None,
        defines: Defines = None,
        *,
        specialization: Specialization = None,
    ) -> ComputePipeline:
        return ComputePipeline(self, shader, Sources(head, defines, specialization))

    def raster_pipeline(
        self,
        vertex: Shader,
        fragment: Shader | None = None,
        head: type[Head] | None = None,
        defines: Defines = None,
        *,
        specialization: Specialization = None,
        **state: Any,
    ) -> RasterPipeline:
        """The keywords are those of `syncproof.vulkan.pipelines.Raster`, such as `blend=Blend()`.

        Formats come from the attachments.
        """
        return RasterPipeline(self, vertex, fragment, Sources(head, defines, specialization), state)

    def ray_tracing_pipeline(
        self,
        raygen: Shader,
        misses: Iterable[Shader] = (),
        hit_groups: Iterable[HitGroup] = (),
        head: type[Head] | None = None,
        defines: Defines = None,
        recursion: int = 1,
        *,
        specialization: Specialization = None,
    ) -> RayTracingPipeline:
        sources = Sources(head, defines, specialization)
        return RayTracingPipeline(self, raygen, list(misses), list(hit_groups), sources, recursion)

    def import_pipeline(
        self, handle: Handle, kind: str = "compute", head: type[Head] | None = None
    ) -> ImportedPipeline:
        """Take over a `compute` or `raster` VkPipeline with the layout `self.layout`, to `bind` and `release`.

        For raw commands, the descriptor set is `self.tables.set`.
        """
        return ImportedPipeline(self, handle, kind, head)

    # Objects that outlive graphs

    def buffer(
        self, name: str, shape: Shape, type: glsl.Type = "uint8", *, data: Any = None, host: bool = False
    ) -> Buffer:
        """A buffer for any use, which holds `data` or zeros. With `host`, it is host-visible."""
        self.require_open()
        sides, dtype = buffer_form(shape, type)
        buffer_document(name, sides, dtype)
        traces = "accelerationStructure" in self.device.features
        buffer = Buffer(self, name, sides, dtype, (*BUFFER_USAGE, *acceleration.INPUT_USAGE * traces))
        buffer.on_host = host
        with self._allocated(buffer, "host" if host else "unified"):
            self._immediate.fill(buffer, data)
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
            self._immediate.fill(image, data)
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

    def sampler(
        self, filter: str = "LINEAR", address: str = "CLAMP_TO_EDGE", compare: str | None = None, anisotropy: float = 1
    ) -> Sampler:
        """Equal arguments give the same sampler, which lasts as long as the Gpu."""
        self.require_open()
        if (key := (filter, address, compare, anisotropy)) not in self._samplers:
            self._samplers[key] = Sampler(self, *key)
        return self._samplers[key]

    def swapchain(
        self, size: tuple[int, int], surface: Surface = headless, format: str = "B8G8R8A8_UNORM", mode: str = "FIFO"
    ) -> Swapchain:
        """`size` counts only where the surface has none of its own, as a headless one has not."""
        self.require_open()
        return Swapchain(self, size, surface, format, mode)

    # Their contents

    def write(self, target: Object, data: Any, *, mip: int = 0, aspect: str | None = None) -> None:
        """Replace a buffer's contents, or one mip's, after all the work submitted so far. Waits for the device."""
        self._immediate.write(target, data, mip, aspect)

    def read(self, source: Object, *, mip: int = 0, aspect: str | None = None) -> Array:
        """A buffer's contents, or one mip's, after all the work submitted so far."""
        return self._immediate.read(source, mip, aspect)

    def _now(self, name: str) -> TaskGraph:
        return self.graph(name, frames_in_flight=1)

    @contextlib.contextmanager
    def _allocated(self, made: Object, location: Location) -> Iterator[None]:
        self.make_room()
        self.own(made, Memory(self.device, [made], location).free)
        try:
            yield
        except BaseException:
            self.release(made)
            raise

    def _built(self, graph: TaskGraph, name: str, geometry: Geometry) -> AccelerationStructure:
        build = Build(graph, geometry)
        structure = AccelerationStructure(self, name, build.size, build.top_level)
        with self._allocated(structure, "device"):
            graph.add_build(graph.external(structure), build)
            graph.execute().wait()
        return structure
