"""The hand-over of memory between aliases, as part of tracking.

Heap bytes are atoms too, numbered after those of the resources. When a resource dies, its unfinished accesses are left
on its bytes. When another is born there, they become the generation that its first users follow.
"""

from collections.abc import Sequence

from .aliasing import Allocation
from .claims import Claims, Copy
from .runs import Runs
from .state import State, latest, undefined
from .usage import READING, through_alias


class HandOvers:
    def __init__(self, claims: Claims, allocations: Sequence[Allocation]) -> None:
        edges = {
            allocation.resource: ((place.heap, place.offset), (place.heap, place.offset + place.size))
            for allocation in allocations
            if allocation.lifetime
            for place in [allocation.placement]
        }
        cuts = sorted({edge for pair in edges.values() for edge in pair})
        atom_at = {cut: claims.atom_count + number for number, cut in enumerate(cuts)}
        self.atom_count = claims.atom_count + len(cuts)
        """Of resources and heaps together."""
        self._bytes = {claims.copies[index]: (atom_at[start], atom_at[end]) for index, (start, end) in edges.items()}
        shared = _overlapping(self._bytes)
        self.births: dict[int, list[Copy]] = {}
        self.deaths: dict[int, list[Copy]] = {}
        for allocation in allocations:
            if allocation.lifetime and (copy := claims.copies[allocation.resource]) in shared:
                self.births.setdefault(allocation.lifetime[0], []).append(copy)
                self.deaths.setdefault(allocation.lifetime[1], []).append(copy)

    def inherit(self, states: Runs[State], copy: Copy) -> None:
        accesses = latest(access for _, _, state in states.within(*self._bytes[copy]) for access in state.members)
        states.set(copy.first, copy.end, undefined(copy, accesses))

    def bequeath(self, states: Runs[State], copy: Copy) -> None:
        """Atoms that the resource never touched still hold what it inherited, so that is passed on too."""
        accesses = []
        for _, _, state in states.within(copy.first, copy.end):
            for lane, position, usage in state.unfinished():
                was_read = state.sharing is READING and any(member[0] == lane for member in state.members)
                accesses.append((lane, position, through_alias(usage, usage.flushed or was_read or not usage.access)))
        states.set(*self._bytes[copy], State(None, None, False, members=latest(accesses)))


def _overlapping(spans: dict[Copy, tuple[int, int]]) -> set[Copy]:
    shared = set()
    furthest, holder = 0, None
    for copy, (start, end) in sorted(spans.items(), key=lambda item: item[1]):
        if holder and start < furthest:
            shared |= {copy, holder}
        if end > furthest:
            furthest, holder = end, copy
    return shared
