"""What a task's record callback is given: a lease on a command buffer."""

from collections.abc import Hashable, Mapping
from threading import get_ident
from typing import Any

import msgspec

from syncproof.runtime.backend import CommandList
from syncproof.runtime.backend.bindings import copy_in
from syncproof.runtime.errors import Refused
from syncproof.runtime.timelines import Action
from syncproof_model.documents import InvalidInput


class FrameScope(msgspec.Struct, eq=False):
    """What all the recorders of one attempt share."""

    number: int
    resources: Mapping[str, Any]
    context: Any
    after: Mapping[str, int]
    """Timeline values that all the frame's work follows, beyond what its plan says."""
    reuse: Hashable = None
    """What a reusable task's recording must have been made for."""
    on_complete: list[Action] = []
    retained: list[object] = []
    shared: dict[object, Any] = {}


class Recorder(msgspec.Struct, eq=False, gc=False):
    """Usable by one task, on one thread, until its callback returns.

    Every call gets a new one, so a recorder that was kept can never reach a command buffer that is used again.
    """

    task: str
    queue: str
    scope: FrameScope
    commands: CommandList | None
    """Neither of these two checks the lease."""
    lessee: int | None
    """The thread that may use it."""
    state: dict[object, Any] = {}
    """For notes on what is bound. Tasks share it for as long as the command buffer keeps its state."""

    def check(self) -> None:
        """Raise `Refused` unless the caller holds the lease."""
        if self.lessee != get_ident():
            when = "after its callback returned" if self.lessee is None else "from another thread"
            raise Refused(f"the recorder of task {self.task!r} was used {when}")

    @property
    def command_buffer(self) -> Any:
        """The native handle. Do not keep it: unlike the recorder, it cannot refuse."""
        if self.lessee == get_ident() and self.commands:  # the usual case, without two more calls
            return self.commands.handle
        return self._list().handle

    @property
    def frame(self) -> int:
        self.check()
        return self.scope.number

    @property
    def context(self) -> Any:
        """Whatever was given to `execute`."""
        self.check()
        return self.scope.context

    @property
    def shared(self) -> dict[object, Any]:
        """A dictionary for all the tasks of this attempt, which starts empty."""
        self.check()
        return self.scope.shared

    def resource(self, name: str, previous: bool = False) -> Any:
        """The native object that is bound to a resource in this frame."""
        self.check()
        if name not in self.scope.resources:
            raise InvalidInput(f"task {self.task!r} asked for the resource {name!r}, to which nothing is bound")
        return copy_in(self.scope.resources[name], self.scope.number, previous)

    def upload(self, name: str, data: Any, offset: int = 0) -> None:
        """Copy bytes-like `data`, as it is now, into a buffer where the task declares a `TRANSFER_WRITE` in `COPY`."""
        self._list().upload(self.resource(name), offset, bytes(memoryview(data)))

    def retain(self, anything: object) -> None:
        """Keep an object alive until the device has finished this frame."""
        self.check()
        self.scope.retained.append(anything)

    def on_complete(self, action: Action) -> None:
        """Run `action` once the device has finished whatever it accepted of this frame, even if that is nothing."""
        self.check()
        self.scope.on_complete.append(action)

    def _list(self) -> CommandList:
        self.check()
        if self.commands is None:
            raise Refused(f"task {self.task!r} runs on the host, so it has no command buffer")
        return self.commands
