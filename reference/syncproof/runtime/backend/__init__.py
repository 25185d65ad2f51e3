"""All that the scheduler asks of a device. `syncproof.vulkan.backend` provides it."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import msgspec

from syncproof_model.documents import Barrier, ResolvedGraph, Topology
from syncproof_model.tables.names import Mask
from syncproof_model.tables.stages import ALL_COMMANDS


class Semaphore(msgspec.Struct, frozen=True, gc=False):
    """A wait on a native semaphore, or a signal of it. A binary semaphore ignores `value`."""

    handle: Any
    value: int = 0
    stages: Mask = ALL_COMMANDS


class Timeline(msgspec.Struct, frozen=True):
    """The semaphores of one queue, which start at 0.

    Every submission signals `done` once all its commands have finished, because the host reuses and frees things on
    that word. Where a plan signals after some stages only, the submission also signals `early`, with the same value.
    """

    done: Any
    early: Any


class BarrierCall(Protocol):
    """One barrier command, built once and recorded every frame."""

    def bind(self, entry: int, resource: Any) -> None:
        """Point an entry at a native resource. No thread is recording meanwhile."""


class CommandList(Protocol):
    """A command buffer with a pool of its own. One thread at a time uses it."""

    @property
    def handle(self) -> Any: ...

    def barriers(self, call: Any) -> None:
        """Record a call that `Backend.lower` made."""

    def execute(self, nested: Any) -> None:
        """Run an ended list from `Backend.begin_nested` at this point. `handle` may change, and nothing stays bound."""

    def upload(self, buffer: Any, offset: int, data: bytes) -> None:
        """Record a copy of `data` into a native buffer. What it is staged in lives until `release`."""

    def timestamp(self) -> None:
        """Record a note of the time at which all the commands so far have finished."""

    def end(self) -> None: ...

    def read_timestamps(self) -> Sequence[int]:
        """In nanoseconds, once the device has finished the list. Empty if its queue has no clock."""

    def release(self) -> None:
        """Give it back for reuse, in any state except submitted and unfinished."""


@runtime_checkable
class Backend(Protocol):
    """Any method may raise `DeviceLost`. Calls for different queues, and all calls of `begin`, may overlap."""

    @property
    def topology(self) -> Topology: ...

    @property
    def timelines(self) -> Mapping[str, Timeline]: ...

    @property
    def greatest_difference(self) -> int:
        """How far apart the values of one semaphore may be: its current one, and those of pending waits and signals."""

    def lower(self, graph: ResolvedGraph, barriers: Sequence[Barrier]) -> BarrierCall: ...

    def begin(self, queue: str, timestamps: int) -> CommandList:
        """An empty list that is being recorded, with room for this many timestamps."""

    def begin_nested(self, queue: str) -> CommandList:
        """An empty list that any number of the queue's lists may execute, also at the same time."""

    def prepare(self, queue: str, waits: Sequence[Semaphore], signals: Sequence[Semaphore]) -> object:
        """A batch, which may be submitted many times."""

    def submit(self, batch: Any, commands: Any, values: Sequence[int]) -> None:
        """Submit an ended list. `values` replace those of the batch's first signal, and then of its first waits.

        `Rejected` means that the call had no effect.
        """

    def wait(self, values: Mapping[str, int], seconds: float) -> bool:
        """Whether every one of these queues reached its value in time."""

    def completed(self, queue: str) -> int:
        """The value that the queue has reached."""

    def drain(self) -> None:
        """Wait for the little that may outlast the timelines: other signals, or a submission whose fate is unknown."""

    def close(self) -> None:
        """Destroy all that the back end made. It is drained, or the device is lost."""
