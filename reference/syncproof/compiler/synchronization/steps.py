"""The words of step 3.

A *timeline* is something that does work in order and can be waited for: a queue, the host, or the work that a queue
does outside the plan. A *step* is a task on its timeline, or barriers that have no task to go with.

A *position* says when a step comes. Positions rise through the schedule on one scale for all timelines, and the scale
runs back into earlier frames. Only outside work has a scale of its own: the values of its timeline semaphore.
"""

from collections.abc import Sequence

import msgspec

from syncproof_model.documents import Queue
from syncproof_model.documents.ranges import Spans

from ..dependencies import TrackedResource
from ..usage import Usage


class Timelines(msgspec.Struct, frozen=True):
    """They are numbered: first the queues, as in the topology, then the host, then each queue's outside work."""

    queues: Sequence[Queue]
    host: int
    primary: int
    """The queue that presents."""
    frame_length: int
    """How many positions a frame has."""

    def outside(self, queue: int) -> int:
        return self.host + 1 + queue

    def is_outside(self, timeline: int) -> bool:
        return timeline > self.host

    def family(self, timeline: int) -> int | None:
        return self.queues[timeline].family if timeline < self.host else None

    def named(self, name: str, family: int | None = None) -> int | None:
        """The queue with this id, if there is one, and if it is of `family` where that is given."""
        found = (n for n, queue in enumerate(self.queues) if queue.id == name and family in (None, queue.family))
        return next(found, None)

    def frame_of(self, position: int) -> tuple[int, int]:
        """How many frames ago `position` was, and its position within that frame."""
        frame, within = divmod(position, self.frame_length)
        return -frame, within


class Access(msgspec.Struct, frozen=True, gc=False):
    timeline: int
    position: int
    usage: Usage


class Change(msgspec.Struct, frozen=True, gc=False):
    """A layout transition, an ownership transfer, or both."""

    old_layout: str | None = None
    new_layout: str | None = None
    src_family: int | None = None
    dst_family: int | None = None


class BarrierRequest(msgspec.Struct, eq=False, gc=False):
    """Part of a resource must be made safe for `destination`. It becomes a barrier entry, unless that is implied."""

    resource: TrackedResource
    cells: Spans
    """One range, except that a handoff may have several."""
    sources: list[Access]
    """What it follows. Waits take care of those on other timelines."""
    destination: Usage
    """It grows when later readers on the same queue can share the entry."""
    change: Change | None = None


class Step(msgspec.Struct, eq=False, gc=False):
    timeline: int
    task: int | None
    prelude: int
    """A position just before its own, kept free for whatever prepares for it, such as a release on another queue."""
    position: int
    start: float
    finish: float
    """Both as the schedule expects them."""
    needs: dict[int, int] = {}
    """For each other timeline, the latest position that must be complete first. These become waits."""
    before: list[BarrierRequest] = []
    after: list[BarrierRequest] = []
    """Releases, and barriers towards the host. They may come as late as the end of the packet."""
    acquires: tuple[str, ...] = ()
    presents: tuple[str, ...] = ()
    """Both are of swapchain images."""

    def follow(self, timeline: int, position: int) -> None:
        """On its own timeline, a step follows all earlier ones without a wait."""
        if timeline != self.timeline and (timeline not in self.needs or self.needs[timeline] < position):
            self.needs[timeline] = position
