"""Host-visible memory: the buffers behind uploads and readbacks, and the ring that tasks take scratch space from."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from syncproof.authoring.data.glsl import BYTE
from syncproof.authoring.data.numbers import as_array
from syncproof.authoring.device.context import Context
from syncproof.authoring.device.objects import Buffer
from syncproof.vulkan.memory import Memory, align
from syncproof_model.documents import InvalidInput

_RING_USAGE = ("TRANSFER_SRC", "STORAGE_BUFFER", "INDEX_BUFFER", "VERTEX_BUFFER", "INDIRECT_BUFFER")
_ALIGNMENT = 16


def host_buffer(context: Context, name: str, size: int, usage: Iterable[str]) -> Buffer:
    """A mapped buffer, until `context.release`."""
    buffer = Buffer(context, name, (size,), BYTE, usage)
    buffer.on_host = True
    return context.own(buffer, Memory(context.device, [buffer], "host").free)


class Ring:
    """One block for each frame in flight. A block is free again when its turn comes, since that frame has finished."""

    def __init__(self, context: Context, size: int, frames: int) -> None:
        self._context, self._size, self._frames, self._lock = context, size, frames, threading.Lock()
        self._buffer: Buffer | None = None
        self._start = self._used = 0

    def begin(self, frame: int) -> None:
        self._start, self._used = frame % self._frames * align(self._size, _ALIGNMENT), 0

    def take(self, size: int) -> tuple[Buffer, int] | None:
        """The buffer, and an offset in it; or None if the frame's block has no room."""
        with self._lock:
            offset = align(self._used, _ALIGNMENT)
            if offset + size > self._size:
                return None
            if self._buffer is None:
                total = align(self._size, _ALIGNMENT) * self._frames
                self._buffer = host_buffer(self._context, "ring", total, _RING_USAGE)
            self._used = offset + size
            return self._buffer, self._start + offset

    def no_room(self, size: int) -> InvalidInput:
        return InvalidInput(
            f"{size} more bytes do not fit the frame's {self._size}, of which {self._used} are taken: "
            "raise the graph's `ring_size`"
        )

    def release(self) -> None:
        self._context.release(self._buffer)
        self._buffer = None


class Allocation:
    """Bytes of the ring, for the commands of one task. After its callback, every use of this object is an error."""

    def __init__(self, place: tuple[Buffer, int], size: int, check: Callable[[], None]) -> None:
        self._buffer, self._offset = place
        self.size, self._check = size, check

    @property
    def address(self) -> np.uint64:
        buffer, offset = self.place
        return np.uint64(buffer.start + offset)

    @property
    def place(self) -> tuple[Buffer, int]:
        self._check()
        return self._buffer, self._offset

    def write(self, data: Any, offset: int = 0) -> None:
        raw = as_array(data).tobytes()
        buffer, start = self.place
        if not 0 <= offset <= self.size - len(raw):
            raise InvalidInput(f"{len(raw)} bytes at {offset} do not fit an allocation of {self.size}")
        buffer.mapped[start + offset : start + offset + len(raw)] = raw
