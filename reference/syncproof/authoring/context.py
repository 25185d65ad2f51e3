"""What all the graphs and objects on one device share, and who destroys what, and when."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Self, TypeAlias, TypeVar

from syncproof.authoring.errors import ValidationError
from syncproof.runtime import Refused, Scheduler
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
        self.checker, self.closed, self._validate = checker, False, validate
        self._owned: dict[object, Callable[[], object]] = {}
        self._executing = threading.Lock()
        with contextlib.ExitStack() as stack:
            if not isinstance(device, Device):
                choice = device or os.environ.get("SYNCPROOF_DEVICE") or None
                device = stack.enter_context(Device(_topology(topology), choice, validate=validate))
            elif topology is not None:
                raise InvalidInput("an open device has its topology already")
            device.require("The syncproof library", *_FEATURES)
            self.device = device
            self.tables = BindlessTables(device)
            stack.callback(self.tables.destroy)
            self.push_size: int = min(device.limits.maxPushConstantsSize, _MOST_PUSHED)
            self.layout = pipeline_layout(device, [self.tables.layout], self.push_size)
            stack.callback(device.destroy, self.layout)
            backend = VulkanBackend(device)
            with contextlib.ExitStack() as unless_taken:
                unless_taken.callback(backend.close)
                self.scheduler = Scheduler(backend, workers=workers, timeout=timeout)
                unless_taken.pop_all()
            self._stack = stack.pop_all()

    def own(self, thing: T, destroy: Callable[[], object]) -> T:
        """Have `destroy` run after `release(thing)`, or at `close`."""
        self._owned[thing] = destroy
        return thing

    def release(self, *things: object) -> None:
        """Destroy buffers, images, pipelines and the like, once the device has finished all work submitted so far."""
        for thing in things:
            if destroy := self._owned.pop(thing, None):
                self.scheduler.defer(destroy)

    def require(self, thing: object, what: str) -> None:
        self.require_open()
        if thing not in self._owned:
            raise InvalidInput(f"{what} was released, or belongs to another Gpu")

    def require_open(self) -> None:
        if self.closed:
            raise Refused("the Gpu is closed")

    @contextlib.contextmanager
    def executing(self) -> Iterator[None]:
        self.require_open()
        if not self._executing.acquire(blocking=False):
            raise Refused("a graph is executing on this Gpu, and only one can at a time")
        try:
            yield
        finally:
            self._executing.release()
        self._require_silent_layer()

    def wait_idle(self) -> None:
        self.scheduler.wait_idle()

    def close(self) -> None:
        """Wait for the device and destroy everything. A device that was passed in stays open."""
        self.scheduler.close()
        self.closed = True
        self.release(*reversed(self._owned))
        self._stack.close()
        self._require_silent_layer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_silent_layer(self) -> None:
        if self._validate and (messages := self.device.take_messages()):
            raise ValidationError(messages)


def _topology(given: Topology | str | None) -> Topology | None:
    if isinstance(given, str) and given not in TOPOLOGIES:
        raise InvalidInput(f"unknown topology {given!r}; the built-in ones are {', '.join(TOPOLOGIES)}")
    return TOPOLOGIES[given] if isinstance(given, str) else given
