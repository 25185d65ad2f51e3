"""What all the graphs and objects on one device share, and who destroys what, and when."""

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Literal, Self, TypeAlias, TypeVar

from syncproof.authoring.errors import ValidationError
from syncproof.runtime import Refused, Scheduler, Token
from syncproof.vulkan.backend import VulkanBackend
from syncproof.vulkan.bindless import BindlessTables
from syncproof.vulkan.device import Device
from syncproof.vulkan.pipelines import pipeline_layout
from syncproof_model.documents import TOPOLOGIES, Graph, InvalidInput, Plan, Receipt, Topology, Verdict

Checker: TypeAlias = Callable[[Graph, Plan, Receipt | None], Verdict]
T = TypeVar("T")

_FEATURES = ("bufferDeviceAddress", "scalarBlockLayout", "shaderInt64")
_MOST_PUSHED = 256


class Context:
    """A device with its scheduler, its bindless tables, and the one pipeline layout that all pipelines have."""

    def __init__(
        self,
        device: Device | str | None,
        topology: Topology | str | None,
        checker: Checker | None,
        validate: bool,
        workers: int,
        timeout: float,
    ) -> None:
        self.checker, self._validate, self._workers, self._timeout = checker, validate, workers, timeout
        self.owned: dict[object, Callable[[], object]] = {}
        self.pinned: set[object] = set()
        """What reused commands may name."""
        self.unpinnings = 0
        """How many of those were released, which outdates the commands."""
        self.turn = _Turn(self)
        """Held while a graph executes, or contents are read or written."""
        self._open(device, topology)

    def _open(self, device: Device | str | None, topology: Topology | str | None) -> None:
        with contextlib.ExitStack() as stack:
            if not isinstance(device, Device):
                choice, validate = device or os.environ.get("SYNCPROOF_DEVICE") or None, self._validate
                opened = Device(_topology(topology), choice, validate=validate, check_addresses=validate)
                device = stack.enter_context(opened)
            elif topology is not None:
                raise InvalidInput("an open device has its topology already")
            device.require("The syncproof library", *_FEATURES)
            self.device = device
            self.tables = BindlessTables(device)
            stack.callback(self.tables.destroy)
            self.push_size: int = min(device.limits.maxPushConstantsSize, _MOST_PUSHED)
            self.most_groups: tuple[int, ...] = tuple(device.limits.maxComputeWorkGroupCount)
            self.layout = pipeline_layout(device, [self.tables.layout], self.push_size)
            stack.callback(device.destroy, self.layout)
            self.aside = stack.enter_context(self._new_scheduler(0))
            """For work that the host waits for at once. It is free even while a frame is being recorded."""
            self.aside_lock = threading.RLock()
            self.scheduler = self._new_scheduler(self._workers)
            self._stack, self.closed = stack.pop_all(), False

    def _new_scheduler(self, workers: int) -> Scheduler:
        backend = VulkanBackend(self.device)
        try:
            return Scheduler(backend, workers=workers, timeout=self._timeout)
        except BaseException:
            backend.close()
            raise

    def own(self, thing: T, destroy: Callable[[], object]) -> T:
        """Have `destroy` run after `release(thing)`, or at `close`."""
        return self.lend(thing, functools.partial(self.scheduler.defer, destroy))

    def lend(self, thing: T, released: Callable[[], object] = lambda: None) -> T:
        """The same for a thing that another destroys. `released` runs at once."""
        self.owned[thing] = released
        return thing

    def release(self, *things: object) -> None:
        """Destroy buffers, images, pipelines and the like, once the device has finished all work submitted so far."""
        for thing in things:
            if released := self.owned.pop(thing, None):
                released()
                if thing in self.pinned:
                    self.pinned.discard(thing)
                    self.unpinnings += 1

    def require(self, thing: object, what: str) -> None:
        self.require_open()
        if thing not in self.owned:
            raise InvalidInput(f"{what} was released, or belongs to another Gpu")

    def require_open(self) -> None:
        if self.closed:
            raise Refused("the Gpu is closed")

    def make_room(self) -> None:
        """Before allocating: free what was released and is finished with. An executing frame has just done so."""
        if not self.turn.lock.locked():
            self.scheduler.collect()

    def wait(self, *tokens: Token) -> None:
        """The layer reports what shaders did only once the host has waited for them."""
        self.scheduler.wait(*tokens)
        self.require_silent_layer()

    def wait_idle(self) -> None:
        self.wait(*self.scheduler.frontier())

    def close(self) -> None:
        """Wait for the device and destroy everything. A device that was passed in stays open."""
        self._shut()
        self.require_silent_layer()

    def _shut(self) -> None:
        self.scheduler.close()
        self.closed = True
        self.release(*reversed(self.owned.copy()))
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def require_silent_layer(self) -> None:
        if self._validate and (messages := self.device.take_messages()):
            raise ValidationError(messages)


class _Turn:
    def __init__(self, context: Context) -> None:
        self._context, self.lock = weakref.proxy(context), threading.Lock()

    def __enter__(self) -> None:
        self._context.require_open()
        if not self.lock.acquire(blocking=False):
            raise Refused("a graph is executing on this Gpu, and only one can at a time")

    def __exit__(self, *_: object) -> None:
        self.lock.release()


class Holdings:
    """What is let go at `release`, or else when nothing refers to `owner` any more. None of it may refer to `owner`."""

    def __init__(self, owner: object) -> None:
        self._actions: dict[Callable[[], object], None] = {}
        self.release = weakref.finalize(owner, _run_all, self._actions)
        self.release.atexit = False

    def add(self, action: Callable[[], object]) -> None:
        self._actions[action] = None

    def forget(self, action: Callable[[], object]) -> None:
        self._actions.pop(action, None)

    def run(self, action: Callable[[], object]) -> None:
        """Let one thing go now, unless it has been."""
        if action in self._actions:
            del self._actions[action]
            action()


def _run_all(actions: dict[Callable[[], object], None]) -> None:
    while actions:
        actions.popitem()[0]()


def _topology(given: Topology | str | None) -> Topology | Literal["all"] | None:
    if given == "all":
        return "all"
    if isinstance(given, str) and given not in TOPOLOGIES:
        raise InvalidInput(f"unknown topology {given!r}; the built-in ones are {', '.join(TOPOLOGIES)} and all")
    return TOPOLOGIES[given] if isinstance(given, str) else given
