"""Uploads from NumPy arrays, and readbacks into them. Their staging buffers are theirs alone, so not in the graph."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from syncproof.authoring import transfers
from syncproof.authoring.context import Context
from syncproof.authoring.glsl import Dtype
from syncproof.authoring.interface import TaskInterface
from syncproof.authoring.objects import Buffer
from syncproof.authoring.resolved import ResourceInfo
from syncproof.authoring.staging import host_buffer
from syncproof.authoring.texels import Array, contents, texel_dtype, texel_shape
from syncproof.authoring.views import View, shape_of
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
    """Zero every mip of an image view by copying."""
    targets = [task.info(view.mips(mip)) for mip in range(task.info(view).mips[1])]
    sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in map(transfers.texel_form, targets)]
    zeros = host_buffer(task.gpu, "zeros", sizes[0], ["TRANSFER_SRC"])
    task.gpu.release(zeros)  # once this frame is done
    zeros.mapped[:] = bytes(zeros.size)
    for target, size in zip(targets, sizes, strict=True):
        transfers.copy(task.recorder.handle, ResourceInfo("the zeros", zeros, Region(bytes=(0, size))), target)


class Upload:
    """Holds its own copy of the data, so the caller's array may change at once."""

    def __init__(self, context: Context, view: View, data: Any) -> None:
        self._context, self._view = context, view
        self._staging: Buffer | None = None
        self.set(data)

    def set(self, data: Any) -> None:
        """What later executions upload."""
        self._context.require_open()
        raw = contents(data, *declared_form(self._view), str(self._view))
        staging = host_buffer(self._context, f"upload to {self._view.name}", len(raw), ["TRANSFER_SRC"])
        staging.mapped[: len(raw)] = raw
        self.release()
        self._staging = staging

    def record(self, task: TaskInterface) -> None:
        assert self._staging
        task.recorder.copy(self._staging, self._view)

    def release(self) -> None:
        self._context.release(self._staging)


class _Landing(NamedTuple):
    buffer: Buffer
    shape: tuple[int, ...]
    dtype: Dtype


class Readback:
    """Each frame in flight has a buffer of its own to land in, so `execute` never waits for one."""

    def __init__(self, context: Context, view: View, frames_in_flight: int) -> None:
        declared_form(view)
        self._context, self._view = context, view
        self._landed: deque[tuple[_Landing, Token]] = deque(maxlen=frames_in_flight)
        self._next: _Landing | None = None

    def get(self, frames_ago: int = 0) -> Array:
        """A new array with the view's contents in the latest frame, or an earlier one. Waits for just that copy."""
        if not 0 <= frames_ago < len(self._landed):
            raise Refused(f"the readback of {self._view} holds {len(self._landed)} frames, and none {frames_ago} ago")
        (buffer, shape, dtype), token = self._landed[-1 - frames_ago]
        self._context.require(buffer, f"the readback of {self._view}")
        self._context.scheduler.wait(token)
        return np.frombuffer(buffer.mapped[: buffer.nbytes], dtype.base).reshape((*shape, *dtype.shape)).copy()

    def record(self, task: TaskInterface) -> None:
        source, commands = task.info(self._view), task.recorder.handle
        shape, dtype = transfers.texel_form(source) if source.layout else shape_of(self._view, source.size)
        if self._next is None or self._next.shape != shape:
            self._context.release(self._next and self._next.buffer)
            size = math.prod(shape) * dtype.itemsize
            buffer = host_buffer(self._context, f"readback of {self._view.name}", size, ["TRANSFER_DST"])
            self._next = _Landing(buffer, shape, dtype)
        transfers.copy(commands, source, ResourceInfo("the readback", self._next.buffer, Region()))
        transfers.barrier(task.device.vk, commands, "COPY", "TRANSFER_WRITE", "HOST", ["HOST_READ"])

    def accepted(self, token: Token) -> None:
        """The buffer that drops out is the next frame's: the frame that filled it will have finished by then."""
        assert self._next
        oldest = self._landed[0][0] if len(self._landed) == self._landed.maxlen else None
        self._landed.append((self._next, token))
        self._next = oldest

    def release(self) -> None:
        self._context.release(self._next and self._next.buffer, *(landing.buffer for landing, _ in self._landed))
