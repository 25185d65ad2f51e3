"""Memory that passes from one resource to another.

The bytes of the heaps are cut into segments too, numbered after those of the resources. After its last use, a resource
leaves its unfinished accesses on its bytes. The next resource there starts with them, so its first users follow them
as they would follow any earlier access.
"""

from collections import defaultdict
from collections.abc import Sequence

from syncproof_model.tables.layouts import UNDEFINED

from ..dependencies import Resources, TrackedResource
from ..schedule import Alias
from ..usage import READS, through_alias
from .state import State, States, last_users, latest
from .steps import Access


class Aliases:
    def __init__(self, resources: Resources, aliases: Sequence[Alias]) -> None:
        places = [alias.placement for alias in aliases]
        edges = [((place.heap, place.offset), (place.heap, place.offset + place.size)) for place in places]
        cuts = sorted({edge for pair in edges for edge in pair})
        segment_at = {cut: resources.segment_count + number for number, cut in enumerate(cuts)}
        self.segment_count = resources.segment_count + len(cuts)
        """Of resources and heaps together."""
        self.first_used: dict[int, list[TrackedResource]] = defaultdict(list)
        self.last_used: dict[int, list[TrackedResource]] = defaultdict(list)
        """Both by index into the schedule's tasks."""
        self._bytes: dict[TrackedResource, tuple[int, int]] = {}
        for alias, (start, end) in zip(aliases, edges, strict=True):
            resource = resources.current[alias.resource]
            self._bytes[resource] = segment_at[start], segment_at[end]
            self.first_used[alias.lifetime.first].append(resource)
            self.last_used[alias.lifetime.last].append(resource)

    def take_memory(self, states: States, resource: TrackedResource) -> None:
        earlier = latest(last_users(states.within(*self._bytes[resource])))
        layout = UNDEFINED if resource.info.format else None
        states.set(resource.start, resource.end, State(layout, members=earlier))

    def leave_memory(self, states: States, resource: TrackedResource) -> None:
        """Segments that the resource never touched still hold what it found there, so that is passed on too."""
        left = []
        for piece in states.within(resource.start, resource.end):
            state = piece.value
            readers = {member.timeline for member in state.members} if state.group is READS else set()
            for access in state.unfinished():
                # A write is available if a barrier made it, or if a read on its queue has followed it.
                available = access.usage.available or access.timeline in readers or not access.usage.access
                left.append(Access(access.timeline, access.position, through_alias(access.usage, available)))
        states.set(*self._bytes[resource], State(members=latest(left)))
