"""Which pairs of accesses the solver must examine. If those are safe, all are: `prove` shows why."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from . import definitions
from .cells import Cell
from .definitions import NOTHING, Role
from .events import Access
from .logic import Value


class Touch(NamedTuple):
    """An access, at one of its cells."""

    access: Access
    cell: Cell


class Numbering(dict[object, int]):
    """Gives each new key the next integer."""

    def __missing__(self, key: object) -> int:
        return self.setdefault(key, len(self))


def nearest_conflicts(
    touches: Sequence[Touch], racing: Container[tuple[int, int]]
) -> Iterator[tuple[Touch, tuple[Touch, ...]]]:
    """Each touch of one piece of memory, with the earlier ones that conflict with it and are not superseded.

    Sets of touches are bit masks. A touch's `ancestors` are those that will be ordered before it if its pairs are.
    """
    numbering = Numbering()
    roles = [_role(touch, numbering) for touch in touches]
    ancestors: list[int] = []
    writers = 0
    of_resource: dict[Value, int] = defaultdict(int)
    of_cell: dict[Value, int] = defaultdict(int)
    for position, role in enumerate(roles):
        disjoint = of_resource[role.resource] & ~of_cell[role.cell]
        remaining = ((1 << position) - 1 if role.writes else writers) & ~disjoint
        nearest, reached = [], 0
        while remaining:
            earlier = remaining.bit_length() - 1
            remaining ^= 1 << earlier
            if definitions.conflict(roles[earlier], role):
                nearest.append(touches[earlier])
                first, second = touches[earlier].access, touches[position].access
                if (first.event.time, second.event.time) not in racing:
                    reached |= ancestors[earlier] | 1 << earlier
                if definitions.supersedes(roles[earlier], role) and not first.is_loose:
                    remaining &= ~ancestors[earlier]
        ancestors.append(reached)
        writers |= bool(role.writes) << position
        of_resource[role.resource] |= 1 << position
        of_cell[role.cell] |= 1 << position
        if nearest:
            yield touches[position], tuple(nearest)


def _role(touch: Touch, numbering: Numbering) -> Role:
    access = touch.access
    mode = access.mode
    return Role(
        resource=numbering[access.instance],
        cell=numbering[touch.cell],
        writes=access.writes,
        task=access.event.time if mode else NOTHING,
        twins=numbering[mode.twins] if mode and mode.twins else NOTHING,
        series=numbering[access.event.track.root] if access.action == "transition" else NOTHING,
        call=access.event.time,
    )
