"""The plan: what is submitted to which queue, with its barriers, waits and signals."""

from collections.abc import Iterable
from typing import Annotated

import msgspec

from ..tables.names import Mask
from ..tables.stages import ALL_COMMANDS
from .base import MOST_FRAMES_IN_FLIGHT, Count, Document, Id, Positive, Region, bounded
from .topology import Feature, Queues


class Barrier(Region, frozen=True):
    """One entry of a `vkCmdPipelineBarrier2`. Without `resource` it is a global memory barrier."""

    resource: Id | None = None
    src_stages: Mask = ()
    src_access: Mask = ()
    dst_stages: Mask = ()
    dst_access: Mask = ()
    old_layout: str | None = None
    new_layout: str | None = None
    src_family: Count | None = None
    dst_family: Count | None = None
    previous: bool = False
    all_stages: bool = False
    """A release or an acquire heeds both of its stage masks, as `maintenance8` allows."""


class Command(Document, frozen=True):
    """Either a task or one barrier call."""

    task: Id | None = None
    barriers: tuple[Barrier, ...] | None = None


class Signal(Document, frozen=True):
    value: Count
    stages: Mask = ALL_COMMANDS


class Wait(Document, frozen=True):
    queue: Id
    value: Count
    stages: Mask = ALL_COMMANDS
    frames_ago: Count = 0
    """The value is one of this many frames earlier. Where there is no such frame, the wait is left out."""
    outside: bool = False
    """The value is a completion's: one that the queue reached through work outside this plan."""


class SwapchainOperation(Document, frozen=True):
    """A binary semaphore: waited for after `vkAcquireNextImageKHR`, or signalled for `vkQueuePresentKHR`."""

    resource: Id
    stages: Mask = ALL_COMMANDS


class Packet(Document, frozen=True):
    """One `VkSubmitInfo2`; or, on the queue `host`, a wait on the host followed by host tasks."""

    queue: Id
    waits: tuple[Wait, ...] = msgspec.field(default_factory=lambda: ())  # factories, so that they are always written
    commands: tuple[Command, ...] = msgspec.field(default_factory=lambda: ())
    signal: Signal | None = None
    acquires: tuple[SwapchainOperation, ...] = ()
    presents: tuple[SwapchainOperation, ...] = ()
    join: bool = False
    """When submitted, it also waits for the highest accepted signal of every other queue."""


Packets = Annotated[tuple[Packet, ...], bounded]


class Placement(Document, frozen=True):
    resource: Id
    heap: int
    offset: Count
    size: Count


class Repeat(Document, frozen=True):
    """The plan runs for any number of frames."""

    in_flight: Annotated[Positive, msgspec.Meta(le=MOST_FRAMES_IN_FLIGHT)]
    """Before it submits frame n, the host waits for all the work of frame n - in_flight."""
    packets: Packets | None = None
    """Every frame after the first. Without it, the first frame's packets repeat."""


class Plan(Document, frozen=True, tag_field="format", tag="syncproof.plan/1"):
    """What is submitted to which queue, in host submission order."""

    queues: Queues
    packets: Packets
    memory: Annotated[tuple[Placement, ...], bounded] | None = None
    repeat: Repeat | None = None
    recovery: Packets = ()
    """Joining packets that are submitted only after a frame was partly rejected."""
    features: tuple[Feature, ...] = ()

    def frame(self, number: int) -> tuple[Packet, ...]:
        """The packets of a frame. Signal values start again from 0 in each."""
        if number and self.repeat and self.repeat.packets is not None:
            return self.repeat.packets
        return self.packets

    def packet_lists(self) -> dict[str, tuple[Packet, ...]]:
        """Every list of packets, by its place in the document."""
        lists = {"$.packets": self.packets}
        if self.repeat and self.repeat.packets is not None:
            lists["$.repeat.packets"] = self.repeat.packets
        return lists | {"$.recovery": self.recovery}

    def with_packet_lists(self, lists: dict[str, tuple[Packet, ...]]) -> "Plan":
        """The inverse of `packet_lists`."""
        repeat = self.repeat and Repeat(self.repeat.in_flight, lists.get("$.repeat.packets"))
        return Plan(self.queues, lists["$.packets"], self.memory, repeat, lists["$.recovery"], self.features)


def barriers_in(packets: Iterable[Packet]) -> list[Barrier]:
    return [entry for packet in packets for command in packet.commands for entry in command.barriers or ()]
