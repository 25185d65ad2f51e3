"""All that a graph has declared, by name: resources, tasks, sets, versions and outside work."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from msgspec.structs import asdict, replace

from syncproof.authoring.commands.arrays import Readback, Upload
from syncproof.authoring.data import glsl
from syncproof.authoring.device.context import Context
from syncproof.authoring.device.objects import (
    RESTING_LAYOUT,
    AccelerationStructure,
    Buffer,
    External,
    Object,
    Swapchain,
)
from syncproof.authoring.uses.access import NOTHING, Access, completed, vulkan_accesses
from syncproof.authoring.uses.attachments import Attachment, ResourceSet
from syncproof.authoring.uses.views import TaskResource, View
from syncproof.runtime import Refused, Token
from syncproof_model.documents import Completion, Final, Initial, InvalidInput, Queue, Resource, Use, Version
from syncproof_model.documents.resources import resolve_resource
from syncproof_model.documents.uses import resolve_use

Lifetime: TypeAlias = Literal["transient", "persistent", "double_buffered"]
Shape: TypeAlias = int | Sequence[int]
Contributor: TypeAlias = Callable[[Any, View], object]

_LONGEST_NAME = 4096


class Catalogue:
    """The part of a `TaskGraph` that its tasks and its lowering need."""

    def __init__(self, context: Context, name: str) -> None:
        context.require_open()
        self.context, self.name, self.frozen = context, name, False
        self.resources: dict[str, TaskResource] = {}
        self.tasks: dict[str, Any] = {}
        self.zeroing: dict[str, View] = {}
        """The tasks that give lasting resources their first zeros, each with its view."""
        self.staging: dict[str, Upload | Readback] = {}
        """By the name of its task."""
        self.sets: dict[str, ResourceSet] = {}
        self.versions: dict[str, Version] = {}
        self.completions: dict[str, Completion] = {}
        self.contributors: list[tuple[Contributor, View]] = []
        self._possible: set[object] = set()
        self._externals: dict[object, View] = {}

    # Resources that the graph does not make

    def external(self, source: External | Object) -> View:
        """A buffer, image or structure of the Gpu. In an `External`, it can be swapped between executions."""
        external = source if isinstance(source, External) else External(source)
        if source in self._externals:
            return self._externals[source]
        thing = external.current
        resource = TaskResource(resting(replace(thing.document, id=free_name(self.resources, external.name))))
        resource.source = external
        if isinstance(thing, Buffer):
            resource.shape, resource.dtype, resource.on_host = thing.shape, thing.dtype, thing.on_host
            resource.top_level = isinstance(thing, AccelerationStructure) and thing.top_level
        else:
            resource.samples = thing.samples
        self._externals[source] = self.add_resource(resource)
        return self._externals[source]

    def presents(self, swapchain: Swapchain, name: str = "swapchain", contributors: Iterable[Contributor] = ()) -> View:
        """The swapchain's image. Each `execute` acquires one, and presents it after the last task that uses it.

        Each of `contributors` is called with the graph and this view when the graph is completed, to add raster tasks.
        """
        self.context.require(swapchain, "the swapchain")
        if swapchain not in self._externals:
            document = image_document(name, swapchain.format, swapchain.extent, 1, 1, 1)
            resource = TaskResource(replace(document, lifetime="swapchain"), source=swapchain)
            self._externals[swapchain] = self.add_resource(resource)
        self.contributors += [(contributor, self._externals[swapchain]) for contributor in contributors]
        return self._externals[swapchain]

    def domain(self, name: str) -> View:
        """A name with hazards and no memory: tasks that use it are synchronized as if it were all their buffers."""
        return self.add_resource(TaskResource(Resource(name, "domain")))

    # What tasks can name

    def resource_set(self, name: str, access: Access, views: Iterable[View]) -> ResourceSet:
        """One access, with its stage, to many views. Tasks take it with `uses_set`."""
        self.require_open()
        shared = ResourceSet(name, tuple(self.attach(NOTHING, access, view) for view in views))
        insert(self.sets, name, shared, "resource set")
        return shared

    def version(self, name: str, view: View, *, imported: bool = False) -> Version:
        """One value of a view: that of its one producer or, if `imported`, the one that the frame starts with."""
        self.require_open()
        self.require_view(view)
        if view.is_previous:
            raise InvalidInput(f"{view} has one value throughout the frame, so it needs no version")
        insert(self.versions, name, Version(name, view.name, imported, **asdict(view.region)), "version")
        return self.versions[name]

    # For the other parts of the library

    def attach(self, default_stage: Access, access: Access, view: View | None, name: str = "") -> Attachment:
        """Raises unless a task with this default stage could make this access to this view."""
        access = completed(access, default_stage)
        if (Access.HOST in access) != (default_stage is Access.HOST):
            raise InvalidInput("the HOST stage is for host tasks, and they have no other")
        if view is not None:
            self.require_view(view)
            document = view.resource.document
            if (form := (access, document.kind, document.format, view.region.aspects)) not in self._possible:
                for stage, accesses in vulkan_accesses(access, document.kind):
                    resolve_use(Use(view.name, stage, accesses, aspects=view.region.aspects), 0, document)
                self._possible.add(form)
        return Attachment(view, access, name)

    def add_resource(self, resource: TaskResource) -> View:
        self.require_open()
        insert(self.resources, resource.document.id, resource, "resource")
        return View(resource)

    def completion(self, token: Token) -> str:
        self.require_open()
        self.context.scheduler.is_complete(token)  # refuses one of another device
        name = f"{token.queue} = {token.value}"
        self.completions[name] = Completion(name, token.queue, token.value)
        return name

    def find_queue(self, name: str) -> Queue:
        queues = self.context.device.topology.queues
        able = [queue for queue in queues if queue.id == name] or [q for q in queues if name in q.capabilities]
        if not able:
            known = ", ".join(queue.id for queue in queues)
            raise InvalidInput(f"there is no queue {name!r}: name graphics, compute, transfer, or one of {known}")
        # Of equals, the first is the primary queue, which has enough to do unless graphics is what is wanted.
        return min(able if name == "graphics" else sorted(able, key=lambda queue: queue is queues[0]), key=_breadth)

    def require_view(self, view: object) -> None:
        if not isinstance(view, View):
            advice = ": register it with `graph.external`" if isinstance(view, Object | External) else ""
            raise InvalidInput(f"a {type(view).__name__} is not a view of the graph's resources{advice}")
        if self.resources.get(view.name) is not view.resource:
            raise InvalidInput(f"{view} belongs to another graph")

    def require_open(self) -> None:
        if self.frozen:
            raise Refused(f"the graph {self.name!r} is complete, so nothing more can be declared in it")


def _breadth(queue: Queue) -> int:
    return len(queue.capabilities)


def buffer_form(shape: Shape, type: glsl.Type) -> tuple[tuple[int, ...], glsl.Dtype]:
    sides = _whole_numbers([shape] if isinstance(shape, int) or np.ndim(shape) == 0 else shape, "a buffer's shape")
    return sides, glsl.dtype_of(type)


def buffer_document(name: str, shape: tuple[int, ...], dtype: glsl.Dtype) -> Resource:
    return _valid(Resource(name, "buffer", math.prod(shape) * dtype.itemsize))


def image_document(
    name: str, format: str, size: Sequence[int], mips: int | None, layers: int, samples: int
) -> Resource:
    """`mips=None` asks for the whole chain."""
    sides = _whole_numbers(size, "an image's size")
    if len(sides) not in (2, 3):
        raise InvalidInput(f"an image's size is (width, height) or (width, height, depth), not {sides}")
    mips, layers = _whole_numbers([max(sides).bit_length() if mips is None else mips, layers], "mips and layers")
    width, height, depth, *_ = *sides, 1
    if samples not in (1, 2, 4, 8, 16, 32, 64) or (samples > 1 and mips * depth > 1):
        raise InvalidInput(f"{name!r}: `samples` is a power of two, and above 1 only for a 2D image with one mip")
    document = _valid(Resource(name, "image", None, format, (width, height, depth), mips, layers))
    if "PLANE" in str(document.format) or "_422_" in str(document.format):
        raise InvalidInput(f"{name!r}: the library has no Y'CbCr formats, such as {document.format}")
    return document


def with_lifetime(document: Resource, lifetime: Lifetime, concurrent: bool = False) -> Resource:
    """What outlives a frame is shared by all families, so that a frame that fails halfway strands nothing."""
    if lifetime not in get_args(Lifetime):
        raise InvalidInput(f"a lifetime is one of {', '.join(get_args(Lifetime))}, not {lifetime!r}")
    shared = concurrent or lifetime != "transient"
    return replace(document, lifetime=lifetime, sharing="concurrent" if shared else "exclusive")


def resting(document: Resource) -> Resource:
    """As an import that arrives, and is left, in the state in which all objects rest between frames."""
    initial, final = (Initial(RESTING_LAYOUT), Final(RESTING_LAYOUT)) if document.format else (None, None)
    return replace(document, lifetime="imported", sharing="concurrent", initial=initial, final=final)


def free_name(taken: Mapping[str, object], wanted: str) -> str:
    return wanted if wanted not in taken else free_name(taken, f"{wanted} #{len(taken)}")


def _valid(document: Resource) -> Resource:
    try:
        return resolve_resource(document, {})
    except ValueError as error:
        raise InvalidInput(f"resource {document.id!r}: {error}") from None


def _whole_numbers(numbers: Any, what: str) -> tuple[int, ...]:
    try:
        if (whole := tuple(map(operator.index, numbers))) and min(whole) > 0:
            return whole
    except TypeError:
        pass
    raise InvalidInput(f"{what} must be positive whole numbers, not {numbers!r:.60}")


def insert(table: dict[str, Any], name: str, item: object, what: str) -> None:
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
        raise InvalidInput(f"a {what} needs a name of 1 to {_LONGEST_NAME} printable characters, not {name!r:.60}")
    if table.setdefault(name, item) is not item:
        raise InvalidInput(f"the graph has a {what} {name!r} already")
