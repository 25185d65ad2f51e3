"""The objects of one process, and the registry of the functions that lower its calls."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct, field

from ..calls import Call
from ..documents import Queue as Family
from ..trace import ops
from .addresses import Addresses
from .resources import Buffer, Image, Memory, Slice, View
from .steps import Nonsense, Notes, Step

T = TypeVar("T")


class Handles(dict[int, T], Generic[T]):
    """The objects of one type."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __missing__(self, handle: int) -> T:
        text = f"names the {self.kind} {handle!r:.40}, which does not exist"
        raise Nonsense("call.handle", text, f"Create the {self.kind} before this call, and destroy it only afterwards.")


class Source(Protocol):
    """What the lowering needs of a recording besides its calls."""

    trimmed: bool
    restoring: bool

    def binary(self, value: Any) -> bytes | None: ...


class Device(Struct, eq=False):
    families: dict[int, Family]
    """Those that it has queues of, each as a queue of a plan."""
    features: frozenset[str]
    """The names of those that are enabled."""
    properties: set[str]
    """The names of those that hold, as far as the program has asked, which it may do at any time."""
    kept_transfers: frozenset[tuple[int, int]] = frozenset()
    """Families between which `maintenance9` keeps the contents of optimal images."""


class PhysicalDevice(Struct, eq=False):
    families: list[dict[str, Any]] = field(default_factory=list)
    properties: set[str] = field(default_factory=set)


class Program:
    def __init__(self, source: Source, notes: Notes) -> None:
        self.source, self.notes = source, notes
        self.out: list[ops.Op] = []
        """What the trace gains by the present call."""
        self.numbers = count()
        self.physical_devices: dict[int, PhysicalDevice] = {}
        self.devices: Handles[Device] = Handles("device")
        self.memories: Handles[Memory] = Handles("memory")
        self.buffers: Handles[Buffer] = Handles("buffer")
        self.images: Handles[Image] = Handles("image")
        self.views: Handles[View] = Handles("image view")
        self.buffer_views: dict[int, Slice] = {}
        self.structures: Handles[Slice] = Handles("acceleration structure")
        self.addresses = Addresses()
        self._parts: dict[type[Any], Any] = {}

    def part(self, kind: type[P]) -> P:
        """The state that one module keeps, such as the descriptor sets or the queues."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return self._parts[kind]  # type: ignore[no-any-return]


class Part:
    def __init__(self, program: Program) -> None:
        self.program = program


P = TypeVar("P", bound=Part)
F = TypeVar("F", bound=Callable[..., None])

CALLS: dict[str, Callable[[Program, Call], None]] = {}
"""By the name that the registry gives a command, and not by an alias."""


def lowers(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        CALLS.update(dict.fromkeys((f"vk{name}" for name in names), function))
        return function

    return register


def step_of(call: Call) -> Step:
    return Step(call.index, call.name)
