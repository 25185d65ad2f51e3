"""Which pairs of accesses the solver must examine. If those are safe, all are: `prove` shows why."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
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
    """Each touch of one piece of memory, with the earlier ones that conflict with it and are not superseded."""
    numbering = Numbering()
    roles = [_role(touch, numbering) for touch in touches]
    loose = {position for position, touch in enumerate(touches) if touch.access.is_loose}

    def is_racing(earlier: int, later: int) -> bool:
        return (touches[earlier].access.event.time, touches[later].access.event.time) in racing

    for touch, nearest in zip(touches, to_examine(roles, loose, is_racing), strict=True):
        if nearest:
            yield touch, tuple(touches[earlier] for earlier in nearest)


def to_examine(
    roles: Sequence[Role], loose: Container[int], is_racing: Callable[[int, int], bool]
) -> Iterator[list[int]]:
    """For each access, the positions of those to check it against. A `loose` one may not happen, so supersedes nothing.

    Sets of accesses are bit masks. An access's `ancestors` are those that will be ordered before it if its pairs are.
    """
    ancestors: list[int] = []
    writers = 0
    of_resource: dict[Value, int] = defaultdict(int)
    of_cell: dict[Value, int] = defaultdict(int)
    for position, role in enumerate(roles):
        disjoint = of_resource[role.resource] & ~of_cell[role.cell]  # other cells of its own resource
        remaining = ((1 << position) - 1 if role.writes else writers) & ~disjoint
        nearest, reached = [], 0
        while remaining:  # from the latest back, so that one which supersedes can strike out its ancestors
            earlier = remaining.bit_length() - 1
            remaining ^= 1 << earlier
            if definitions.conflict(roles[earlier], role):
                nearest.append(earlier)
                if not is_racing(earlier, position):
                    reached |= ancestors[earlier] | 1 << earlier
                if definitions.supersedes(roles[earlier], role) and earlier not in loose:
                    remaining &= ~ancestors[earlier]
        ancestors.append(reached)
        writers |= bool(role.writes) << position
        of_resource[role.resource] |= 1 << position
        of_cell[role.cell] |= 1 << position
        yield nearest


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
