"""All that step 2 tells step 3. Any schedule that keeps the promises on this page leads to a right plan."""

from collections.abc import Sequence
from typing import Protocol

import msgspec

from syncproof_model.documents import Placement, Queue, primary_queue


class ScheduledTask(msgspec.Struct, frozen=True, gc=False):
    task: int
    """Its index in the graph."""
    queue: int
    """The index in the topology of a queue that can run it. The host comes after the last queue."""
    start: float
    finish: float
    """Both are estimates, in units of `cost`. They only help to choose among right waits."""


class Lifetime(msgspec.Struct, frozen=True, gc=False):
    """The first and the last task that use a resource, as indices into `Schedule.tasks`."""

    first: int
    last: int


class Alias(msgspec.Struct, frozen=True):
    """A resource that shares bytes with others. Their lifetimes do not overlap its own."""

    resource: int
    placement: Placement
    lifetime: Lifetime


class PacketRules(Protocol):
    """Which tasks go into one packet, that is, one `VkSubmitInfo2`. Tasks are indices into the graph."""

    def must_share(self, earlier: Sequence[int], task: int) -> bool:
        """Whether no wait or signal may come between `task` and the tasks just before it on its queue."""

    def may_share(self, earlier: Sequence[int], later: Sequence[int]) -> bool:
        """Whether `later` joins the packet that has `earlier`, when no wait or signal comes between them."""

    def require_wait_allowed(self, task: int, awaited: int) -> None:
        """With `explicit_submit`: raise `InvalidInput` unless `task` may wait for this task of another queue."""


class Schedule(msgspec.Struct, frozen=True):
    tasks: list[ScheduledTask]
    """Every task of a frame, each after all that it depends on."""
    recovery: dict[int, int]
    """The queue of each recovery task. These run only after a failed submission, so they are not part of a frame."""
    memory: tuple[Placement, ...] | None
    """Where the transient resources lie, if they share memory."""
    aliases: list[Alias]
    """Those of them that overlap another."""
    packets: PacketRules


def primary_index(queues: Sequence[Queue]) -> int:
    """The primary queue, which presents, or the first queue where there is no graphics queue."""
    return queues.index(primary_queue(queues) or queues[0])
