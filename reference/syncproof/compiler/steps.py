"""What the tracker hands to the passes that write the plan.

A *lane* is a timeline: a queue of the topology, then the host, then for each queue the outside work done on it.

A *position* orders all that happens in a frame, on every lane. The task in slot *n* of the schedule has position 2n +
1. Work that no task carries, such as releasing an import, has the even position before the task that called for it.
Earlier frames have negative positions. On an outside lane, a position is a value of the timeline.
"""

import msgspec

from .claims import Copy
from .usage import Usage

Access = tuple[int, int, Usage]
"""A lane, a position, and what happened there."""
Layouts = tuple[str, str]
"""Old and new."""
Families = tuple[int, int]
"""Source and destination."""


class Requirement(msgspec.Struct, eq=False, gc=False):
    """Part of a resource must be made safe for `destination`. It becomes a barrier entry, unless that is implied."""

    copy: Copy
    start: int
    end: int
    sources: list[Access]
    """What it follows. Those on other lanes are met by waits."""
    destination: Usage
    """It grows when later readers on the lane can share the entry."""
    layouts: Layouts | None = None
    families: Families | None = None
    box: tuple[tuple[int, int], ...] = ()
    """Its cells, where they must be named as one region that is not one range of atoms."""


class Step(msgspec.Struct, eq=False, gc=False):
    lane: int
    position: int
    task: int | None
    start: float
    finish: float
    """Both as the scheduler expects them."""
    needs: dict[int, int] = {}
    """For other lanes, the latest position that must be complete first."""
    before: list[Requirement] = []
    after: list[Requirement] = []
    """Releases, and barriers towards the host. They may come as late as the end of the packet."""
    acquires: tuple[str, ...] = ()
    presents: tuple[str, ...] = ()

    def follow(self, lane: int, position: int) -> None:
        if lane != self.lane and (lane not in self.needs or self.needs[lane] < position):
            self.needs[lane] = position


class Lanes(msgspec.Struct, frozen=True):
    queue_count: int
    frame_length: int
    """How far apart the same position is in two consecutive frames."""

    @property
    def host(self) -> int:
        return self.queue_count

    def outside(self, queue: int) -> int:
        return self.queue_count + 1 + queue
