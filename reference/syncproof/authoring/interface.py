"""What a task's callback is given."""

import contextlib
import functools
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from syncproof.authoring import glsl
from syncproof.authoring.access import SHADERS, Access
from syncproof.authoring.context import Context
from syncproof.authoring.heads import Head
from syncproof.authoring.lowering import Lowered
from syncproof.authoring.objects import AccelerationStructure, Object, Sampler
from syncproof.authoring.recorder import CommandRecorder
from syncproof.authoring.resolved import AttachmentInfo, Grants, Objects, ResourceInfo, info_of
from syncproof.authoring.staging import Allocation, Ring
from syncproof.authoring.texels import Array
from syncproof.authoring.views import TaskResource, View, shape_of
from syncproof.runtime import Generations, Recorder, Refused
from syncproof.vulkan.api import NULL, Handle, address, ffi
from syncproof.vulkan.bindless import Table
from syncproof_model.documents import InvalidInput

T = TypeVar("T")

_ANYHOW = ~Access(0)
_BLOBS_KEPT = 16  # enough for every pairing of a swapchain's images with the two copies of a double-buffered resource


@dataclass
class FrameState:
    """What all the tasks of one execution share."""

    context: Context
    number: int
    objects: Objects
    ring: Ring
    arguments: dict[str, Any]

    @functools.cached_property
    def tracked(self) -> set[Object]:
        return {thing for copies in self.objects.values() for thing in copies}


@dataclass(eq=False)
class Prepared:
    """What a task keeps from frame to frame."""

    lowered: Lowered
    index: int
    grants: Grants
    resources: list[TaskResource]
    """Those that its blob depends on."""
    blobs: dict[tuple[tuple[Object, ...], ...], bytes] = field(default_factory=dict)

    @classmethod
    def of(cls, lowered: Lowered, index: int) -> "Prepared":
        head = lowered.task.head
        return cls(lowered, index, Grants(lowered), [view.resource for view in head.shown().values()] if head else [])


class TaskInterface:
    """Turns views into handles, ids and addresses, for this frame. A null attachment gives zero.

    Anything that the task did not declare is refused. So is any use from another thread, or after the callback.
    """

    def __init__(self, task: Prepared, frame: FrameState, lease: Recorder | None) -> None:
        self._task, self._frame, self._lease = task, frame, lease
        self.name, self.index, self.frame = task.lowered.task.name, task.index, frame.number
        self.queue = lease.queue if lease else ""
        self.gpu, self.device = frame.context, frame.context.device
        self.arguments = frame.arguments
        """The keywords that were given to `execute`."""
        self.capabilities = task.lowered.capabilities
        self.recorder = CommandRecorder(self)
        self._lent: dict[View, Array] = {}

    @property
    def head(self) -> Any:
        """The task's instance of its head: `task.head.NAME` is the view in that slot."""
        head: Head | None = self._task.lowered.task.head
        if head is None:
            raise InvalidInput("it has no head")
        return head

    @property
    def attachments(self) -> list[AttachmentInfo]:
        """All of them, in the order declared."""
        self.check()
        infos = []
        for attachment, layout in self._task.lowered.attachments:
            view = attachment.view
            info = info_of(view, layout, self._frame.objects) if view and view.kind != "domain" else None
            infos.append(AttachmentInfo(attachment.name or (view.name if view else ""), view, attachment.access, info))
        return infos

    def info(self, view: View) -> ResourceInfo:
        """The real object with its Vulkan handle, and the view's range, extent and layout."""
        return self.resolve(view, _ANYHOW, "resolve")

    def address(self, view: View | None) -> np.uint64:
        """The device address of a buffer view's first byte, or of an acceleration structure."""
        if view is None:
            return np.uint64(0)
        info = self.resolve(view, SHADERS | Access.STRUCTURE_BUILD | Access.READ_WRITE, "take the address of")
        return info.buffer.address + np.uint64(info.offset)

    def structure(self, view: View) -> Handle:
        """The VkAccelerationStructureKHR."""
        made = self.info(view).resource
        if not isinstance(made, AccelerationStructure):
            raise InvalidInput(f"{view} is not an acceleration structure")
        return made.structure

    def id(self, view: View | None) -> np.uint64:
        """An image's `StorageId`. Its low half, `np.uint32(id)`, is the `StorageIndex`."""
        return self._id(view, "STORAGE_IMAGE", Access.READ_WRITE, "load or store", None)

    def sampled(self, view: View | None, sampler: Sampler | None = None) -> np.uint64:
        """An image's `SampledId`. The default sampler is linear, and clamps to the edge."""
        return self._id(view, "SAMPLED_IMAGE", Access.SAMPLE, "sample", sampler)

    def view(self, view: View | None) -> Handle:
        """The VkImageView."""
        if view is None:
            return NULL
        stages = SHADERS | Access.COLOR_ATTACHMENT | Access.DEPTH_ATTACHMENT
        return image_view(self.resolve(view, stages | Access.READ_WRITE | Access.SAMPLE, "view"), view)

    def host_address(self, view: View | None) -> int:
        """Where a host-visible buffer is mapped. Only a host task is ordered against the device's work on it."""
        return 0 if view is None else address(ffi.from_buffer(self._mapped(self.info(view))))

    def array(self, view: View) -> Array:
        """In a host task, a buffer as an array: read-only, unless the task writes it. It is for this callback only."""
        info = self.resolve(view, Access.HOST | Access.READ_WRITE, "map")
        shape, dtype = shape_of(view, info.size)
        array = np.frombuffer(self._mapped(info), dtype.base).reshape((*shape, *dtype.shape)).copy()
        array.flags.writeable = Access.WRITE in self.access_to(view)
        return self._lent.setdefault(view, array)

    def allocate(self, data: Any) -> Allocation:
        """Host-visible scratch space from the frame's ring: a copy of `data`, or that many zero bytes for an int."""
        self.check()
        size = data if isinstance(data, int) else glsl.as_array(data).nbytes
        if size < 1:
            raise InvalidInput("an allocation needs at least one byte")
        allocation = Allocation(self._frame.ring, size, self._check_allocation)
        allocation.write(bytes(size) if isinstance(data, int) else data)
        return allocation

    def blob(self, **constants: Any) -> bytes:
        """The head's structure with every attachment filled in, and these constants."""
        blob: bytes = self.head.with_constants(self.filled_blob(), constants)
        return blob

    def drawn(self, generations: Generations[T]) -> T | None:
        """What an output layer draws in this frame, if anything is pending."""
        return generations.drawn(self.lease)

    # For the recorder and the graph

    @property
    def lease(self) -> Recorder:
        assert self._lease
        return self._lease

    def check(self) -> None:
        if self._lease:
            self._lease.check()

    def resolve(self, view: View, wanted: Access, action: str) -> ResourceInfo:
        self.check()
        return info_of(view, self._task.grants.require(view, wanted, action)[1], self._frame.objects)

    def access_to(self, view: View, wanted: Access = _ANYHOW, action: str = "resolve") -> Access:
        return self._task.grants.require(view, wanted, action)[0]

    def is_tracked(self, thing: Object) -> bool:
        return thing in self._frame.tracked

    def filled_blob(self) -> bytes:
        """Made once for each combination of real objects."""
        self.check()
        blobs, key = self._task.blobs, tuple(self._frame.objects[resource] for resource in self._task.resources)
        if key not in blobs:
            if len(blobs) == _BLOBS_KEPT:
                del blobs[next(iter(blobs))]
            blobs[key] = self.head.fill(self)
        return blobs[key]

    def write_back(self) -> None:
        """Arrays are copies, so that one which outlives its callback cannot reach memory that is in use or freed."""
        for view, array in self._lent.items():
            if array.flags.writeable:
                self._mapped(self.info(view))[:] = array.tobytes()
                array.flags.writeable = False

    def _id(self, view: View | None, table: Table, modes: Access, action: str, sampler: Sampler | None) -> np.uint64:
        if view is None:
            return np.uint64(0)
        info = self.resolve(view, SHADERS | modes, action)
        if len(info.aspects) > 1:
            raise InvalidInput(f"a shader sees one aspect of {view} at a time: use `.aspect('DEPTH')`")
        if sampler is not None:
            self.gpu.require(sampler.handle, "the sampler")
        assert info.layout
        return info.image.id_of(table, image_view(info, view), info.layout, sampler)

    def _mapped(self, info: ResourceInfo) -> memoryview:
        if not hasattr(info.buffer, "mapped"):
            raise InvalidInput(f"{info.name} is not host-visible: make it with `host=True`")
        return info.buffer.mapped[info.offset : info.offset + info.size]

    def _check_allocation(self) -> None:
        with contextlib.suppress(Refused):
            return self.check()
        raise Refused(f"a ring allocation of task {self.name!r} was used outside that task's callback")


def image_view(info: ResourceInfo, view: View) -> Handle:
    return info.image.view(info.mips, info.layers, info.aspects, view.view_type)
