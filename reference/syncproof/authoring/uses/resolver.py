"""Turns a task's views into handles, ids and addresses, for one frame."""

import functools
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import msgspec
import numpy as np

from syncproof.authoring.device.context import Context
from syncproof.authoring.device.objects import (
    RESTING_LAYOUT,
    AccelerationStructure,
    Buffer,
    Image,
    Object,
    Reference,
    Sampler,
)
from syncproof.authoring.device.staging import Allocation, Ring
from syncproof.authoring.uses.access import SHADERS, Access
from syncproof.authoring.uses.attachments import Placed
from syncproof.authoring.uses.resolved import ANSWERS_KEPT, Grants, Objects, ResourceInfo, info_of
from syncproof.authoring.uses.views import TaskResource, View
from syncproof.runtime import Recorder
from syncproof.vulkan.api import NULL, Handle, Struct
from syncproof.vulkan.bindless import Table
from syncproof_model.documents import InvalidInput, Region

Reachable: TypeAlias = View | Object
"""A view that the task declares, or one of its temporary objects."""

ANYHOW = ~Access(0)
_ADDRESSED = SHADERS | Access.STRUCTURE_BUILD | Access.READ_WRITE
_BLOBS_KEPT = 16  # enough for every pairing of a swapchain's images with the two copies of a double-buffered resource


@dataclass
class FrameState:
    """What all the tasks of one execution share."""

    context: Context
    number: int
    objects: Objects
    ring: Ring
    arguments: dict[str, Any] = field(default_factory=dict)
    labels: Sequence[tuple[Sequence[Struct], range]] = ()
    """By task index: the debug labels that begin before it, and those that end after it."""
    skipped: set[str] = field(default_factory=set)
    """The tasks that are switched off, and the host tasks that have run."""
    blank: Container[tuple[str, View]] = ()
    """The attachments, by task, to which nothing has been written before it."""
    temporaries: dict[Object, str] = field(default_factory=dict)
    """Each with its task."""

    @functools.cached_property
    def tracked(self) -> set[Object]:
        return {thing for copies in self.objects.values() for thing in copies}


class Prepared(msgspec.Struct, eq=False, dict=True):
    """What a task keeps from frame to frame."""

    name: str
    index: int
    head: Any
    attachments: Sequence[Placed]
    capabilities: frozenset[str]
    reusable: bool
    shown: Sequence[TaskResource]
    """Those that its blob depends on."""
    has_nulls: bool
    blobs: dict[tuple[tuple[Object, ...], ...], bytes] = {}
    blob: bytes | None = None
    """Its only blob, if those resources are the same objects in every frame."""
    addresses: dict[View, Reference] = {}
    """The latest of each view."""
    ids: dict[tuple[View, Table, Sampler | None], Reference] = {}
    """The same for images."""
    fitting: set[object] = set()
    """The pipelines that were found to keep to its declaration."""

    @functools.cached_property
    def grants(self) -> Grants:
        return Grants(self.attachments)


class Resolver(msgspec.Struct, eq=False, dict=True):
    """A null attachment gives zero. Anything that the task did not declare is refused.

    So is any use from another thread, or after the callback.
    """

    prepared: Prepared
    state: FrameState
    _lease: Recorder | None

    def __repr__(self) -> str:
        return f"<the interface of task {self.prepared.name!r}>"

    @property
    def gpu(self) -> Any:
        """The `Gpu`."""
        return self.state.context

    @property
    def head(self) -> Any:
        """The task's instance of its head: `task.head.NAME` is the view in that slot."""
        if self.prepared.head is None:
            raise InvalidInput("it has no head")
        return self.prepared.head

    def info(self, view: Reachable) -> ResourceInfo:
        """The real object with its Vulkan handle, and the view's range, extent and layout."""
        return self.resolve(view, ANYHOW, "resolve")

    def address(self, view: Reachable | None) -> np.uint64:
        """The device address of a buffer view's first byte, or of an acceleration structure."""
        if view is None:
            return np.uint64(0)
        self.check()
        known = self.prepared.addresses.get(view) if type(view) is View else None
        if known is not None and self._still_holds(known):
            return known
        info = self.addressed(view)
        address = Reference.to(info.resource, info.buffer.start + info.offset)
        if len(self.prepared.addresses) >= ANSWERS_KEPT:
            self.prepared.addresses.clear()
        if isinstance(view, View):
            address.view, address.grants, self.prepared.addresses[view] = view, self.prepared.grants, address
        return address

    def structure(self, view: View) -> Handle:
        """The VkAccelerationStructureKHR."""
        made = self.info(view).resource
        if not isinstance(made, AccelerationStructure):
            raise InvalidInput(f"{view} is not an acceleration structure")
        return made.structure

    def id(self, view: Reachable | None) -> np.uint64:
        """An image's `StorageId`. Its low half, `np.uint32(id)`, is the `StorageIndex`."""
        return self._id(view, "STORAGE_IMAGE", Access.READ_WRITE, "load or store", None)

    def sampled(self, view: Reachable | None, sampler: Sampler | None = None) -> np.uint64:
        """An image's `SampledId`. The default sampler is linear, and clamps to the edge."""
        return self._id(view, "SAMPLED_IMAGE", Access.SAMPLE, "sample", sampler)

    def view(self, view: Reachable | None) -> Handle:
        """The VkImageView."""
        if view is None:
            return NULL
        stages = SHADERS | Access.COLOR_ATTACHMENT | Access.DEPTH_ATTACHMENT
        return _image_view(self.resolve(view, stages | Access.READ_WRITE | Access.SAMPLE, "view"))

    def blob(self, **constants: Any) -> bytes:
        """The head's structure with every attachment filled in, and these constants."""
        blob: bytes = self.head.with_constants(self.filled_blob(), constants, self.pushable)
        return blob

    # For the other parts of the library

    def check(self) -> None:
        if self._lease:
            self._lease.check()

    def resolve(self, view: Reachable, wanted: Access, action: str) -> ResourceInfo:
        self.check()
        if isinstance(view, Buffer | Image) and self.state.temporaries.get(view) == self.prepared.name:
            return ResourceInfo(repr(view.name), view, Region(), RESTING_LAYOUT if isinstance(view, Image) else None)
        declared: Any = view
        return info_of(declared, self.prepared.grants.require(declared, wanted, action)[1], self.state.objects)

    def addressed(self, view: Reachable) -> ResourceInfo:
        return self.resolve(view, _ADDRESSED, "take the address of")

    def access_to(self, view: View, wanted: Access = ANYHOW, action: str = "resolve") -> Access:
        return self.prepared.grants.require(view, wanted, action)[0]

    def use(self, thing: object, require: Callable[[Context], object]) -> None:
        """Its commands name something that no graph tracks. Releasing that must outdate them, if they are reused."""
        require(self.state.context)
        if self.prepared.reusable:
            self.state.context.pinned.add(thing)

    def pushable(self, value: Any) -> Any:
        """What stands for a value in push constants. An address or id may have been kept since its object was there."""
        if type(value) is not Reference:
            return value.address if type(value) is Allocation else value
        if value.view is None:
            self.use(value.owner, value.owner.require_usable)
        elif value.owner.document.lifetime != "swapchain":
            value.owner.require_usable(self.state.context)
        return value

    def filled_blob(self) -> bytes:
        """Made once for each combination of real objects."""
        self.check()
        task = self.prepared
        key = tuple([self.state.objects[resource] for resource in task.shown])
        if key not in task.blobs:
            if len(task.blobs) == _BLOBS_KEPT:
                del task.blobs[next(iter(task.blobs))]
            task.blobs[key] = self.head.fill(self)
            if all(resource.document.lifetime in ("transient", "persistent") for resource in task.shown):
                task.blob = task.blobs[key]
        return task.blobs[key]

    def _id(
        self, view: Reachable | None, table: Table, modes: Access, action: str, sampler: Sampler | None
    ) -> np.uint64:
        if view is None:
            return np.uint64(0)
        self.check()
        known = self.prepared.ids.get((view, table, sampler)) if type(view) is View else None
        if known is not None and self._still_holds(known):
            return known
        info = self.resolve(view, SHADERS | modes, action)
        if len(info.aspects) > 1:
            raise InvalidInput(f"a shader sees one aspect of {info.name} at a time: use `.aspect('DEPTH')`")
        if table.removesuffix("_IMAGE") not in info.image.usage:
            raise InvalidInput(f"it cannot {action} {info.name}, which was made without that usage")
        if sampler is not None:
            self.state.context.require(sampler.handle, "the sampler")
        assert info.layout
        id = info.image.id_of(table, _image_view(info), info.layout, sampler)
        if isinstance(view, View):
            id.view, id.grants, self.prepared.ids[view, table, sampler] = view, self.prepared.grants, id
        return id

    def _still_holds(self, known: Reference) -> bool:
        return known.owner is self.state.objects[known.view.resource][known.view.is_previous]


def _image_view(info: ResourceInfo) -> Handle:
    view_type = info.source.view_type if isinstance(info.source, View) else None
    if view_type == "CUBE_ARRAY":
        info.image.device.require("A cube array", "imageCubeArray")
    return info.image.view(info.mips, info.layers, info.aspects, view_type)
