"""What a task's callback is given."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from syncproof.authoring.commands.recorder import CommandRecorder
from syncproof.authoring.data.numbers import Array, as_array
from syncproof.authoring.device.objects import Buffer, Image
from syncproof.authoring.device.staging import Allocation
from syncproof.authoring.uses.access import Access
from syncproof.authoring.uses.resolved import AttachmentInfo, ResourceInfo, info_of
from syncproof.authoring.uses.resolver import FrameState, Resolver
from syncproof.authoring.uses.views import View, shape_of
from syncproof.runtime import Generations, Recorder, Refused
from syncproof.vulkan.api import address, ffi
from syncproof.vulkan.device import Device
from syncproof_model.documents import InvalidInput

T = TypeVar("T")
Made = TypeVar("Made", Buffer, Image)


class TaskInterface(Resolver):
    """A `Resolver` with the task's recorder, and with what the frame offers it."""

    _lease: Recorder
    recorder: CommandRecorder
    _lent: dict[View, Array] | None = None

    @property
    def name(self) -> str:
        return self.prepared.name

    @property
    def index(self) -> int:
        return self.prepared.index

    @property
    def queue(self) -> str:
        return self._lease.queue

    @property
    def device(self) -> Device:
        return self.state.context.device

    @property
    def frame(self) -> int:
        return self._this_frame("ask for the frame's number").number

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords that were given to `execute`."""
        return self._this_frame("read the frame's arguments").arguments

    @property
    def attachments(self) -> list[AttachmentInfo]:
        """All of them, in the order declared."""
        self.check()
        infos = []
        for (view, access, name), layout in self.prepared.attachments:
            info = info_of(view, layout, self.state.objects) if view and view.kind != "domain" else None
            infos.append(AttachmentInfo(name or (view.name if view else ""), view, access, info))
        return infos

    def host_address(self, view: View | None) -> int:
        """Where a host-visible buffer is mapped. Only a host task is ordered against the device's work on it."""
        return 0 if view is None else address(ffi.from_buffer(_mapped(self.info(view))))

    def array(self, view: View) -> Array:
        """In a host task, a buffer as an array: read-only, unless the task writes it. It is for this callback only."""
        info = self.resolve(view, Access.HOST | Access.READ_WRITE, "map")
        shape, dtype = shape_of(view, info.size)
        array = np.frombuffer(_mapped(info), dtype.base).reshape((*shape, *dtype.shape)).copy()
        array.flags.writeable = Access.WRITE in self.access_to(view)
        self._lent = self._lent or {}
        return self._lent.setdefault(view, array)

    def allocate(self, data: Any) -> Allocation:
        """Host-visible scratch space from the frame's ring: a copy of `data`, or that many zero bytes for an int."""
        if (allocation := self.try_allocate(data)) is None:
            raise self.state.ring.no_room(_size_of(data))
        return allocation

    def try_allocate(self, data: Any) -> Allocation | None:
        """The same, but None if the ring has no room."""
        self.check()
        if (size := _size_of(data)) < 1:
            raise InvalidInput("an allocation needs at least one byte")
        if (place := self._this_frame("allocate from the frame's ring").ring.take(size)) is None:
            return None
        allocation = Allocation(place, size, self._check_allocation)
        allocation.write(bytes(size) if isinstance(data, int) else data)
        return allocation

    def temporary(self, made: Made) -> Made:
        """Take over a new buffer or image of the Gpu. The task may use it like a view, and it goes with the frame.

        It cannot be a render target.
        """
        self.check()
        state = self._this_frame("have temporary objects")
        if not isinstance(made, Buffer | Image) or made.last_use.role or made in state.tracked:
            raise InvalidInput("a temporary object is a buffer or image of the Gpu that no graph has used")
        made.require_usable(state.context)
        state.temporaries[made] = self.name
        return made

    def drawn(self, generations: Generations[T]) -> T | None:
        """What an output layer draws in this frame, if anything is pending."""
        self._this_frame("draw an output layer")
        return generations.drawn(self._lease)

    # For the graph

    @property
    def lease(self) -> Recorder:
        return self._lease

    def write_back(self) -> None:
        """Arrays are copies, so that one which outlives its callback cannot reach memory that is in use or freed."""
        for view, array in (self._lent or {}).items():
            if array.flags.writeable:
                _mapped(self.info(view))[:] = array.tobytes()
                array.flags.writeable = False

    def _this_frame(self, action: str) -> FrameState:
        if self.prepared.reusable:
            raise InvalidInput(f"its commands are reused in later frames, so it cannot {action}")
        return self.state

    def _check_allocation(self) -> None:
        with contextlib.suppress(Refused):
            return self.check()
        raise Refused(f"a ring allocation of task {self.name!r} was used outside that task's callback")


Callback: TypeAlias = Callable[[TaskInterface], object]


def _size_of(data: Any) -> int:
    return data if isinstance(data, int) else as_array(data).nbytes


def _mapped(info: ResourceInfo) -> memoryview:
    if not info.buffer.on_host:
        raise InvalidInput(f"{info.name} is not host-visible: make it with `host=True`")
    return info.buffer.mapped[info.offset : info.offset + info.size]
