"""Uploads from NumPy arrays, and readbacks into them. Their staging buffers are theirs alone, so not in the graph."""

import functools
import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from syncproof.authoring.commands import transfers
from syncproof.authoring.commands.interface import TaskInterface
from syncproof.authoring.data.glsl import Dtype
from syncproof.authoring.data.numbers import Array
from syncproof.authoring.data.texels import contents, texel_dtype, texel_shape
from syncproof.authoring.device.context import Context, Holdings
from syncproof.authoring.device.objects import Buffer
from syncproof.authoring.device.staging import host_buffer
from syncproof.authoring.uses.resolved import ResourceInfo
from syncproof.authoring.uses.views import View, shape_of
from syncproof.runtime import Refused, Token
from syncproof_model.documents import InvalidInput, Region


def declared_form(view: View) -> tuple[tuple[int, ...], Dtype]:
    """The array that a buffer view, or one mip and aspect of an image, is as declared."""
    document, region = view.resource.document, view.region
    if document.kind == "buffer":
        return shape_of(view, (region.bytes[1] if region.bytes else document.size) or 0)
    if document.format is None or document.extent is None:
        raise InvalidInput(f"{view} is not a buffer or an image, so it is no array")
    (mip, mips), (_, layers) = region.mips or (0, document.mips), region.layers or (0, document.layers)
    if mips != 1 or view.resource.samples > 1:
        raise InvalidInput(f"an array is one mip with one sample, and {view} has more: use `.mips(level)`, or resolve")
    extent = [max(1, side >> mip) for side in document.extent]
    return texel_shape(document.format, extent, layers or 0), texel_dtype(document.format, view.aspects)


def copy_zeros(view: View, task: TaskInterface) -> None:
    task.temporary(transfers.copy_zeros(task.gpu, task.recorder.handle, task.info(view)))


class _Buffers:
    """Staging buffers that go when `release` is called, or when their owner does."""

    def __init__(self, context: Context) -> None:
        self._context, self._made = context, set[Buffer]()
        holdings = Holdings(self)
        holdings.add(functools.partial(_release_all, context, self._made))
        self.release = holdings.release

    def make(self, name: str, size: int, usage: str) -> Buffer:
        self._made.add(buffer := host_buffer(self._context, name, size, [usage]))
        return buffer

    def drop(self, buffer: Buffer) -> None:
        self._made.discard(buffer)
        self._context.release(buffer)


def _release_all(context: Context, buffers: set[Buffer]) -> None:
    context.release(*buffers)


class Upload:
    """Holds its own copy of the data, so the caller's array may change at once. `name` is its task's."""

    def __init__(self, context: Context, view: View, data: Any, name: str) -> None:
        self._context, self._view, self.name, self._buffers = context, view, name, _Buffers(context)
        self._staging: Buffer | None = None
        self._used = False
        self._idle: list[Buffer] = []
        self._ended = ""
        self.set(data)

    def set(self, data: Any) -> None:
        """What later executions upload."""
        context, view = self._context, self._view
        context.require_open()
        if self._ended:
            raise Refused(f"the upload to {view} takes no more data: {self._ended}")
        raw = contents(data, *declared_form(view), str(view), view.resource.document.format)
        if self._staging is None or self._used:
            spare = self._idle.pop() if self._idle else self._buffers.make(self.name, len(raw), "TRANSFER_SRC")
            if self._staging:
                context.scheduler.defer(functools.partial(self._idle.append, self._staging))
            self._staging, self._used = spare, False
        context.require(self._staging, f"the upload to {view}")
        self._staging.mapped[: len(raw)] = raw

    def record(self, task: TaskInterface) -> None:
        assert self._staging
        self._used = True
        task.recorder.copy(self._staging, self._view)

    def release(self, why: str = "its graph is closed") -> None:
        self._ended = self._ended or why
        self._buffers.release()

    def finish(self, _token: object = None) -> None:
        self.release("it runs once, and that is past. Leave out `once`, and switch its task with `.when(...)`")


class _Landing(NamedTuple):
    buffer: Buffer
    shape: tuple[int, ...]
    dtype: Dtype


class Readback:
    """Each frame in flight has a buffer of its own to land in, so `execute` never waits for one.

    It outlives a graph that is dropped, and not one that is closed. `name` is its task's.
    """

    def __init__(self, context: Context, view: View, frames_in_flight: int, name: str) -> None:
        declared_form(view)
        self._context, self._view, self.name, self._buffers = context, view, name, _Buffers(context)
        self._landed: deque[tuple[_Landing, Token]] = deque(maxlen=frames_in_flight)
        self._next: _Landing | None = None

    def get(self, frames_ago: int = 0) -> Array:
        """A new array with the view's contents in the latest frame, or an earlier one. Waits for just that copy."""
        if not 0 <= frames_ago < len(self._landed):
            raise Refused(f"the readback of {self._view} holds {len(self._landed)} frames, and none {frames_ago} ago")
        (buffer, shape, dtype), token = self._landed[-1 - frames_ago]
        self._context.require(buffer, f"the readback of {self._view}")
        self._context.wait(token)
        return np.frombuffer(buffer.mapped[: buffer.nbytes], dtype.base).reshape((*shape, *dtype.shape)).copy()

    def record(self, task: TaskInterface) -> None:
        source, commands = task.info(self._view), task.recorder.handle
        shape, dtype = transfers.texel_form(source) if source.layout else shape_of(self._view, source.size)
        if self._next is None or self._next.shape != shape:
            buffer = self._buffers.make(self.name, math.prod(shape) * dtype.itemsize, "TRANSFER_DST")
            if self._next:
                self._buffers.drop(self._next.buffer)
            self._next = _Landing(buffer, shape, dtype)
        transfers.copy(commands, source, ResourceInfo("the readback", self._next.buffer, Region()))
        transfers.barrier(task.device.vk, commands, (["COPY"], ["TRANSFER_WRITE"]), (["HOST"], ["HOST_READ"]))

    def accepted(self, token: Token) -> None:
        """The buffer that drops out is the next frame's: the frame that filled it will have finished by then."""
        assert self._next
        oldest = self._landed[0][0] if len(self._landed) == self._landed.maxlen else None
        self._landed.append((self._next, token))
        self._next = oldest

    def release(self) -> None:
        self._buffers.release()
