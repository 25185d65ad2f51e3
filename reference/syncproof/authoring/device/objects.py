"""Real buffers, images, acceleration structures, samplers and swapchains, as the library needs them.

Between frames, every image that outlives a frame rests in the `GENERAL` layout, and every such object is shared by all
queue families. So no graph needs to know which graph had it before, only when that one finishes.
"""

import functools
import math
import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from syncproof.authoring.data.glsl import BYTE, Dtype
from syncproof.authoring.data.texels import can_be_cube
from syncproof.authoring.device.context import Context
from syncproof.authoring.errors import enumerant
from syncproof.runtime import Refused, SwapchainImage, Token
from syncproof.vulkan import acceleration, resources, swapchain
from syncproof.vulkan.api import Handle, lib, new
from syncproof.vulkan.bindless import Table
from syncproof.vulkan.memory import align
from syncproof_model.documents import InvalidInput, Resource

RESTING_LAYOUT = "GENERAL"
BUFFER_USAGE = ("TRANSFER_SRC", "TRANSFER_DST", "STORAGE_BUFFER", "INDEX_BUFFER", "VERTEX_BUFFER", "INDIRECT_BUFFER")
"""Of a buffer whose uses are not known beforehand."""


class LastUse(NamedTuple):
    """The frame that last had an object, and the role that the object had in it."""

    role: object = None
    tokens: tuple[Token, ...] = ()


class Reference(np.uint64):
    """An address or an image's id. It remembers what it refers to, so that pushing it can be checked."""

    owner: "Object"
    view: Any = None
    grants: object = None
    """The view that it was resolved for, and that task's declaration; unless no graph tracks the object."""

    fits: object = None
    """The pipeline and the offset at which it was last found to keep to that declaration."""

    @classmethod
    def to(cls, owner: "Object", number: int) -> "Reference":
        made = cls(number)
        made.owner = owner
        return made


class Buffer(resources.Buffer):
    """An array of `shape` and `dtype`, which takes `nbytes`. `size` is that in whole words, as a clear needs."""

    last_use = LastUse()
    on_host = False
    """Whether it was made host-visible. Another may be mapped too, where all memory is."""

    def __init__(
        self,
        context: Context,
        name: str,
        shape: tuple[int, ...],
        dtype: Dtype,
        usage: Iterable[str],
        concurrent: bool = True,
    ) -> None:
        self.shape, self.dtype, self.nbytes = shape, dtype, math.prod(shape) * dtype.itemsize
        self._context = context
        usage = {*usage, "SHADER_DEVICE_ADDRESS"}
        super().__init__(context.device, align(self.nbytes, 4), usage, concurrent=concurrent, name=name)
        self.document = Resource(name, "buffer", self.nbytes)

    @property
    def address(self) -> np.uint64:
        """For static data that no graph tracks. In a task, `task.address(view)` checks the declaration."""
        self.require_usable(self._context)
        return Reference.to(self, self.start)

    @functools.cached_property
    def start(self) -> int:
        """Its address, for the library, which knows that it exists."""
        return self.device_address

    def require_usable(self, context: Context) -> None:
        context.require(self, f"the buffer {self.name!r}")


class AccelerationStructure(Buffer):
    """`handle` is its buffer, and `structure` the VkAccelerationStructureKHR."""

    def __init__(self, context: Context, name: str, size: int, top_level: bool, concurrent: bool = True) -> None:
        super().__init__(context, name, (size,), BYTE, acceleration.STRUCTURE_USAGE, concurrent)
        self.document, self.top_level = Resource(name, "acceleration_structure", size), top_level
        self.structure: Handle = None
        self.instanced: Sequence[Object] = ()
        """What its latest build refers to."""

    @functools.cached_property
    def start(self) -> int:
        return acceleration.structure_address(self.device, self.structure)

    def label(self, name: str) -> None:
        super().label(name)
        self.device.label(self.structure, name)

    def require_usable(self, context: Context) -> None:
        context.require(self, f"the structure {self.name!r}")
        for mesh in self.instanced:
            context.require(mesh, f"{mesh.name!r}, which {self.name!r} instances,")

    def bind(self, memory: Handle, offset: int, mapping: Any) -> None:
        super().bind(memory, offset, mapping)
        self.structure = acceleration.create_structure(self.device, self, self.top_level)
        self.device.label(self.structure, self.name)

    def destroy(self) -> None:
        if self.structure is not None:
            self.device.destroy(self.structure)
        super().destroy()


class Sampler:
    """Filters and modes are Vulkan's short names. With `compare`, such as `LESS`, it is a shadow sampler.

    `anisotropy` is cut to the device's limit.
    """

    def __init__(self, context: Context, filter: str, address: str, compare: str | None, anisotropy: float) -> None:
        if not anisotropy >= 1:
            raise InvalidInput(f"`anisotropy` is 1 for none, or more, not {anisotropy}")
        if anisotropy > 1:
            context.device.require("Anisotropic filtering", "samplerAnisotropy")
        mode = enumerant("SAMPLER_ADDRESS_MODE", address)
        if address == "MIRROR_CLAMP_TO_EDGE":
            context.device.require(f"The address mode {address}", "samplerMirrorClampToEdge")
        info = new(
            "VkSamplerCreateInfo",
            magFilter=enumerant("FILTER", filter),
            minFilter=enumerant("FILTER", filter),
            mipmapMode=enumerant("SAMPLER_MIPMAP_MODE", filter),
            addressModeU=mode,
            addressModeV=mode,
            addressModeW=mode,
            compareEnable=compare is not None,
            compareOp=enumerant("COMPARE_OP", compare or "NEVER"),
            anisotropyEnable=anisotropy > 1,
            maxAnisotropy=min(anisotropy, context.device.limits.maxSamplerAnisotropy),
            maxLod=1000.0,
            borderColor=lib.VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK,
        )
        self.handle = context.device.create("Sampler", info)
        context.own(self.handle, lambda: context.device.destroy(self.handle))  # blobs keep its index, so it stays
        self.index = context.tables.add_sampler(self.handle)


class Image(resources.Image):
    """An image, with the entries that its views have in the bindless tables."""

    last_use = LastUse()

    def __init__(
        self,
        context: Context,
        document: Resource,
        usage: Iterable[str],
        samples: int = 1,
        concurrent: bool = True,
        handle: Handle = None,
    ) -> None:
        assert document.format and document.extent
        self._context = context
        self.document, self._tables, self._lock = document, context.tables, threading.Lock()
        self._entries: dict[tuple[Table, Handle, str], int] = {}
        super().__init__(
            context.device,
            document.format,
            document.extent,
            usage,
            mips=document.mips,
            layers=document.layers,
            samples=samples,
            create_flags=["CUBE_COMPATIBLE"] if can_be_cube(document) and samples == 1 else [],
            concurrent=concurrent,
            name=document.id,
            handle=handle,
        )

    def sampled(self, sampler: Sampler | None = None, view_type: str | None = None) -> np.uint64:
        """The `SampledId` of a static texture that no graph tracks."""
        self.require_usable(self._context)
        if sampler is not None:
            self._context.require(sampler.handle, "the sampler")
        if "SAMPLED" not in self.usage:
            raise InvalidInput(f"the image {self.name!r} was not made for sampling")
        if view_type == "CUBE_ARRAY":
            self.device.require("A cube array", "imageCubeArray")
        view = self.view(aspects=self.aspects[:1], view_type=view_type)
        return self.id_of("SAMPLED_IMAGE", view, RESTING_LAYOUT, sampler)

    def require_usable(self, context: Context) -> None:
        context.require(self, f"the image {self.name!r}")

    def id_of(self, table: Table, view: Handle, layout: str, sampler: Sampler | None = None) -> Reference:
        with self._lock:
            if (table, view, layout) not in self._entries:
                self._entries[table, view, layout] = self._tables.add_image(table, view, layout)
            return Reference.to(self, self._entries[table, view, layout] | (sampler.index if sampler else 0) << 32)

    def destroy(self) -> None:
        while self._entries:
            (table, _, _), index = self._entries.popitem()
            self._tables.remove(table, index)
        super().destroy()


Object: TypeAlias = Buffer | Image


class Swapchain(swapchain.Swapchain):
    """A swapchain whose images shaders can reach."""

    images: Sequence[Image]

    def __init__(self, context: Context, size: tuple[int, int], surface: swapchain.Surface, *modes: str) -> None:
        self._context, self.lent = context, False
        """Whether a frame has one of its images. One that failed halfway keeps it until it is finished."""
        super().__init__(context.device, size, surface, *modes)
        context.own(self, self.destroy)

    def acquire(self) -> SwapchainImage:
        self._require_free("acquired from")
        acquired, self.lent = super().acquire(), True
        return acquired

    def present(self, acquired: SwapchainImage) -> None:
        self._context.require(self, "the swapchain")
        self._context.scheduler.defer(functools.partial(self.recycle, acquired))
        super().present(acquired)
        self.lent = False

    def abandon(self) -> None:
        super().abandon()
        self.lent = False

    def resize(self, size: tuple[int, int]) -> None:
        self._require_free("resized")
        super().resize(size)

    def _require_free(self, verb: str) -> None:
        self._context.require(self, "the swapchain")
        if self.lent:
            raise Refused(
                f"the swapchain cannot be {verb} while a graph that presents to it is executing, "
                "or has a failed frame to finish: execute or close that graph"
            )

    def _wrap(self, handle: Handle, extent: tuple[int, int, int], usage: set[str]) -> Image:
        document = Resource("swapchain", "image", format=self.format, extent=extent, lifetime="swapchain")
        return Image(self._context, document, usage, handle=handle)


class External:
    """A place for a buffer, image or structure that graphs use and do not own. It outlives them.

    What is in it may change between executions, and no graph is compiled again.
    """

    def __init__(self, current: Object, name: str | None = None) -> None:
        if not isinstance(current, Buffer | Image):
            raise InvalidInput(f"{current!r:.60} is not a buffer, image or acceleration structure of a Gpu")
        self.name, self._current = name or current.name, current
        self.executing: list[object] = []

    @property
    def current(self) -> Object:
        return self._current

    def set(self, replacement: Object) -> None:
        """The replacement may differ in size or extent, and in nothing else."""
        if self.executing:
            raise Refused(f"the external {self.name!r} cannot be swapped while a graph that uses it is executing")
        if _form(replacement) != _form(self._current):
            raise InvalidInput(f"the external {self.name!r} is {_form(self._current)}, not {_form(replacement)}")
        self._current = replacement


def _form(thing: object) -> str:
    match thing:
        case AccelerationStructure():
            return f"a {'top' if thing.top_level else 'bottom'}-level acceleration structure"
        case Buffer():
            return f"a buffer of {np.dtype((thing.dtype, thing.shape[1:]))}"
        case Image():
            shape = f"{thing.mips} mips, {thing.layers} layers and {thing.samples} samples"
            return f"a {3 if thing.extent[2] > 1 else 2}D image of {thing.format} with {shape}"
    return f"a {type(thing).__name__}"
