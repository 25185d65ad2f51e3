"""A graph's resources, and views of their parts. Neither has memory: a task's interface finds the real thing."""

import functools
import math
import operator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from syncproof.authoring.data.glsl import BYTE, Dtype
from syncproof.authoring.data.texels import can_be_cube
from syncproof.authoring.device.objects import External, Swapchain
from syncproof_model.documents import InvalidInput, Region, Resource
from syncproof_model.documents.ranges import Spans, aspects_of, describe_region, spans_of

_WHOLE = Region()


@dataclass(eq=False)
class TaskResource:
    """A resource of one graph: its entry in the graph document, and what only the library needs to know."""

    document: Resource
    shape: tuple[int, ...] = ()
    dtype: Dtype = BYTE
    samples: int = 1
    on_host: bool = False
    top_level: bool = False
    source: External | Swapchain | None = None
    """Where the real object comes from, unless the graph makes it."""
    instanced: list["View"] = field(default_factory=list)
    """The structures that a top-level one refers to. Whoever traces it reads them too."""


class View(msgspec.Struct, frozen=True, dict=True):
    """A part of a resource. Each method gives a narrower view, and counts from the start of this one."""

    resource: TaskResource
    region: Region = _WHOLE
    is_previous: bool = False
    view_type: str | None = None
    rows: int | None = None
    """How many elements of the buffer's first axis it has, if it was sliced by elements."""

    @property
    def name(self) -> str:
        return self.resource.document.id

    @property
    def kind(self) -> str:
        return self.resource.document.kind

    @property
    def is_whole(self) -> bool:
        return self.region == _WHOLE

    @functools.cached_property
    def spans(self) -> Spans:
        return spans_of(self.resource.document, self.region)

    @property
    def aspects(self) -> tuple[str, ...]:
        return self.region.aspects or aspects_of(self.resource.document)

    @property
    def shown_as(self) -> str:
        """The type of an image's Vulkan view."""
        image = self.resource.document
        layers = (self.region.layers or (0, image.layers))[1]
        return self.view_type or ("3D" if image.extent and image.extent[2] > 1 else "2D" if layers == 1 else "2D_ARRAY")

    @property
    def previous(self) -> "View":
        """Of a double-buffered resource, the copy that the frame before had as its current one."""
        if self.resource.document.lifetime != "double_buffered":
            raise InvalidInput(f"{self.name!r} is not double-buffered, so it has no previous copy")
        return replace(self, is_previous=True)

    @property
    def current(self) -> "View":
        return replace(self, is_previous=False)

    def bytes(self, first: int, count: int | None = None) -> "View":
        """`count` bytes of a buffer, or all the rest."""
        if self.kind == "acceleration_structure":
            raise InvalidInput(f"{self.name!r} is an acceleration structure, which is always whole")
        return self._narrowed("bytes", first, count, self.resource.document.size or 1)

    def mips(self, first: int, count: int | None = 1) -> "View":
        return self._narrowed("mips", first, count, self.resource.document.mips)

    def layers(self, first: int, count: int | None = 1) -> "View":
        return self._narrowed("layers", first, count, self.resource.document.layers)

    def aspect(self, aspect: str) -> "View":
        """`DEPTH` or `STENCIL`."""
        if aspect not in self.aspects:
            raise InvalidInput(f"{self} has no aspect {aspect!r}; it has {', '.join(self.aspects) or 'none'}")
        return self._with(aspects=(aspect,))

    def viewed_as(self, view_type: str) -> "View":
        """Shaders see it as `2D`, `2D_ARRAY`, `CUBE` or `CUBE_ARRAY`. By default one layer is 2D, and more an array."""
        image = self.resource.document
        layers = (self.region.layers or (0, image.layers))[1] or 0
        flat = image.extent is not None and image.extent[2] == 1
        cubes = can_be_cube(image) and self.resource.samples == 1 and not layers % 6
        fits = {"2D": layers == 1, "2D_ARRAY": True, "CUBE": cubes and layers == 6, "CUBE_ARRAY": cubes}
        if not (flat and fits.get(view_type)):
            raise InvalidInput(f"{self} cannot be viewed as {view_type!r}")
        return replace(self, view_type=view_type)

    def __getitem__(self, elements: slice) -> "View":
        """Elements of a buffer, along its first axis."""
        resource = self.resource
        if not isinstance(elements, slice) or elements.step not in (None, 1) or self.kind != "buffer":
            raise InvalidInput(f"only a buffer can be sliced, and only as [start:stop]; this is {self}")
        if self.region.bytes and self.rows is None:
            return self.bytes(*_first_and_count(elements, self.region.bytes[1] or 0))
        first, count = _first_and_count(elements, self.rows or resource.shape[0])
        row = _row_size(resource)
        return replace(self.bytes(first * row, count * row), rows=count)

    def __str__(self) -> str:
        part = describe_region(self.region)
        return f"{'the previous ' * self.is_previous}{self.name!r}" + (f" ({part})" if part else "")

    __repr__ = __str__

    def _narrowed(self, unit: str, first: int, count: int | None, total: int) -> "View":
        start, length = getattr(self.region, unit) or (0, total)
        first = operator.index(first)
        count = length - first if count is None else operator.index(count)
        narrowed = self._with(**{unit: (start + first, count)})
        if first < 0 or first + count > length:
            raise InvalidInput(f"{unit} [{first}, {count}] is out of bounds: {self} has {length}")
        return narrowed

    def _with(self, **parts: Any) -> "View":
        kept = {unit: getattr(self.region, unit) for unit in Region.__struct_fields__}
        region = Region(**kept | parts)
        spans_of(self.resource.document, region)
        return View(self.resource, region, self.is_previous, None if "layers" in parts else self.view_type)


def _first_and_count(elements: slice, length: int) -> tuple[int, int]:
    """Unlike a list's, a slice that reaches past the end is not cut short, so that the mistake shows."""
    start, stop = elements.start or 0, length if elements.stop is None else elements.stop
    start, stop = (bound + length if bound < 0 else bound for bound in (start, stop))
    return start, stop - start


def shape_of(view: View, size: int) -> tuple[tuple[int, ...], Dtype]:
    """A buffer view of `size` bytes as an array: of the buffer's elements, unless it was cut by bytes."""
    resource = view.resource
    if view.region.bytes and view.rows is None:
        return (size,), BYTE
    return (size // _row_size(resource), *resource.shape[1:]), resource.dtype


def _row_size(resource: TaskResource) -> int:
    return math.prod(resource.shape[1:]) * resource.dtype.itemsize
