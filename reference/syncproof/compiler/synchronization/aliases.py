"""Memory that passes from one resource to another.

A heap is tracked like a transient buffer that no task uses. After its last use, a resource leaves its unfinished
accesses on its bytes of the heap. The next resource there starts with them, so its first users follow them as they
would follow any earlier access.
"""

from collections import defaultdict
from collections.abc import Sequence

from syncproof_model.documents import Placement, Resource
from syncproof_model.documents.intervals import Labelled
from syncproof_model.tables.layouts import UNDEFINED

from ..dependencies import TrackedResource
from ..schedule import Alias
from ..usage import READS, through_alias
from .state import State, States, last_users, latest
from .steps import Access


class Aliases:
    def __init__(self, resources: Sequence[TrackedResource], aliases: Sequence[Alias]) -> None:
        size = max([alias.placement.offset + alias.placement.size for alias in aliases], default=0)
        numbers = {alias.placement.heap for alias in aliases}
        self.heaps = {n: TrackedResource(Resource("heap", "buffer", size=size), n, ((0, size),)) for n in numbers}
        self.first_used: dict[int, list[tuple[TrackedResource, Placement]]] = defaultdict(list)
        self.last_used: dict[int, list[tuple[TrackedResource, Placement]]] = defaultdict(list)
        """Both by index into the schedule's tasks."""
        for alias in aliases:
            self.first_used[alias.lifetime.first].append((resources[alias.resource], alias.placement))
            self.last_used[alias.lifetime.last].append((resources[alias.resource], alias.placement))

    def take_memory(self, states: States, resource: TrackedResource, place: Placement) -> None:
        earlier = latest(last_users(states[self.heaps[place.heap]].within(place.offset, place.offset + place.size)))
        states[resource] = resource.line_of(State(UNDEFINED if resource.info.format else None, members=earlier))

    def leave_memory(self, states: States, resource: TrackedResource, place: Placement) -> None:
        """Cells that the resource never touched still hold what it found there, so that is passed on too."""
        left = []
        for piece in states[resource].pieces:
            state = piece.value
            readers = {member.timeline for member in state.members} if state.group is READS else set()
            for access in state.unfinished():
                # A write is available if a barrier made it, or if a read on its queue has followed it.
                available = access.usage.available or access.timeline in readers or not access.usage.access
                left.append(Access(access.timeline, access.position, through_alias(access.usage, available)))
        heap = states[self.heaps[place.heap]]
        heap.paint(Labelled(place.offset, place.offset + place.size, State(members=latest(left))))
