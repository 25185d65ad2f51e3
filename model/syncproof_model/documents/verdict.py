"""The verdict: the rules that a plan or a receipt breaks."""

from typing import Literal

from msgspec import field

from .base import Document, Id, Region
from .plan import Barrier, Packet, Placement, Signal, SwapchainOperation, Wait


class Place(Document, frozen=True):
    """A packet of the plan, or one of its commands, or one entry of that command's barrier call."""

    packet: int
    command: int | None = None
    entry: int | None = None
    packets: str = "$.packets"
    """Which list of packets: a key of `Plan.packet_lists`."""

    def __str__(self) -> str:
        command = "" if self.command is None else f".commands[{self.command}]"
        entry = "" if self.entry is None or self.command is None else f".barriers[{self.entry}]"
        return f"{self.packets}[{self.packet}]{command}{entry}"


class Edit(Document, frozen=True):
    """One change to a plan. Its place is that of the plan before any edit; of two edits there, the later wins.

    `docs/spec/documents.md` says what each action does.
    """

    action: Literal[
        "insert_barrier",
        "replace_barrier",
        "remove_barrier",
        "set_wait",
        "remove_wait",
        "set_signal",
        "set_acquire",
        "set_present",
        "insert_task",
        "replace_task",
        "remove_task",
        "set_queue",
        "set_join",
        "move_packet",
        "set_packets",
        "set_memory",
    ]
    place: Place
    barrier: Barrier | None = None
    wait: Wait | None = None
    signal: Signal | None = None
    operation: SwapchainOperation | None = None
    task: Id | None = None
    queue: Id | None = None
    before: int | None = None
    packets: tuple[Packet, ...] | None = None
    placement: Placement | None = None

    @property
    def slot(self) -> tuple[str, Place]:
        """The same for edits of which only the later counts."""
        verb, _, thing = self.action.partition("_")
        return self.action if verb == "insert" else thing, self.place


class Fix(Document, frozen=True):
    text: str
    """In Vulkan's own names. The members of a structure stand on indented lines of their own."""
    edits: tuple[Edit, ...] = ()
    tried: bool = field(default_factory=lambda: False)  # a factory, so that it is always written
    """The plan was checked again with these edits, and the violation was gone."""


class Witness(Document, frozen=True):
    """An execution that Vulkan allows and that breaks the rule."""

    events: tuple[str, ...]
    """What happens, in order, in plain words."""
    packets: tuple[tuple[int, int], ...] = ()
    """Frame and packet index, when running whole packets in this order already shows the fault."""


class Violation(Document, frozen=True):
    rule: str
    message: str
    name: str = ""
    """Stable across runs and unrelated changes to the plan, so that a waiver can name it."""
    anchor: str = ""
    """Of the Vulkan specification."""
    tasks: tuple[Id, ...] = ()
    resource: Id | None = None
    ranges: tuple[Region, ...] = ()
    queues: tuple[Id, ...] = ()
    frame: int = 0
    place: Place | None = None
    earlier: Place | None = None
    """Of the access that the one at `place` conflicts with,"""
    frames_ago: int = 0
    """which lies this many frames before `frame`."""
    nearest: Place | None = None
    """The barrier entry, or the packet with the wait, that comes closest to doing the job."""
    lacks: str = ""
    """What the nearest one lacks."""
    fix: Fix | None = None
    related: int = 0
    """How many further findings have the same cause."""
    witness: Witness | None = None
    calls: tuple[int, ...] = ()
    """In a recording: the indices of both accesses, and of the submissions that ran them."""
    labels: tuple[str, ...] = ()
    """The debug labels around each of the two."""
    assumes: str = ""
    """The bound that stood in for an access that is not exact."""
    count: int = 0
    """How often it occurs in the recording."""

    @property
    def group(self) -> str:
        return self.rule.partition(".")[0]


class Verdict(Document, frozen=True):
    """The rules that a plan or a receipt breaks."""

    ok: bool
    violations: tuple[Violation, ...]


class Unchecked(Document, frozen=True):
    reason: str
    count: int


class RecordingVerdict(Verdict, frozen=True):
    """The rules that a program's calls break, and what that verdict does not cover."""

    proved: bool
    unchecked: tuple[Unchecked, ...]
