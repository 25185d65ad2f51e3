"""Subpasses are branches of their queue, with lanes of their own. Every render pass uses the same few lanes.

So when the branches end, the queue takes over what they did. It notes which of its stages each access has reached,
and gives all accesses that have reached the same stages one of its own lanes.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from .clocks import Lane, passed
from .events import Access, Role
from .ordering import Ordering
from .tracks import ALL_STAGES, STAGELESS, Lanes, Track


class Reach(NamedTuple):
    """What an access of a branch is ordered before, once the branches have ended."""

    held: int
    """Stages whose next work waits for it."""
    chained: int
    """Further stages, which only a later first scope can chain to."""
    shown: int
    """Kinds that see its write."""


class Branches:
    def __init__(self, ordering: Ordering) -> None:
        self._ordering = ordering
        self._lanes: list[Lanes] = []

    def fork(self, root: Track, count: int) -> list[Track]:
        self._lanes += [Lanes(self._ordering.face) for _ in range(count - len(self._lanes))]
        self._ordering.branches = [Track(root.queue, lanes, root.gates[:], root) for lanes in self._lanes[:count]]
        return self._ordering.branches

    def join(self, root: Track, time: int) -> None:
        ordering, join = self._ordering, self._ordering.face.join
        branches, ordering.branches = ordering.branches, []
        for branch in branches:
            for number, (gate, own) in enumerate(zip(branch.gates, root.gates, strict=True)):
                if gate is not own:
                    root.ended[number] = join(root.ended[number], gate)

        lanes: dict[Lane, Reach] = {}
        for branch in branches:
            made, branch.made = branch.made or [], None
            known: dict[Role, Role] = {}
            for item in made:
                if isinstance(item, Access):
                    if item.role not in known:
                        known[item.role] = self._adopted(item.role, item.time, root, lanes)
                    item.role = known[item.role]
                    continue
                known = {}  # accesses on the two sides of a dependency may have reached different stages
                if item:
                    item.done = self._reach(item.done, item.time, root, lanes) + tuple(
                        root.lanes.of_stage(STAGELESS) for _ in item.done[1:]
                    )
        for lane, (held, chained, shown) in lanes.items():
            ordering.hold(root.gates, held, time << lane)
            ordering.hold(root.ended, chained, time << lane)
            for kinds in [kinds for kinds in root.shown if kinds & shown == kinds]:
                ordering.show(root, kinds, time << lane)

    def _adopted(self, role: Role, time: int, root: Track, lanes: dict[Lane, Reach]) -> Role:
        """`role`, in the queue's lanes: those that its own work of this sort has, and one for what it has reached."""
        if role.mode is None:
            done = (root.lanes.of_stage(STAGELESS), *self._reach(role.done, time, root, lanes))
            return replace(role, done=done, flushed=done)
        plain = next(
            each
            for each in root.roles.get(role.mode) or self._ordering.roles_of(role.mode, root)
            if (each.stage, each.writes) == (role.stage, role.writes)
        )
        done = plain.done + self._reach(role.done, time, root, lanes)
        flushed = plain.flushed + self._reach(role.flushed, time, root, lanes) if role.writes else done
        return replace(role, done=done, flushed=flushed)

    def _reach(self, own: Iterable[Lane], time: int, root: Track, lanes: dict[Lane, Reach]) -> tuple[Lane, ...]:
        held = self._ordering.stages_of(root.gates, own, time)
        chained = self._ordering.stages_of(root.ended, own, time) & (ALL_STAGES - held)
        if not (held or chained):
            return ()
        shown = 0
        for kinds, behind in root.shown.items():
            shown |= kinds * passed(behind, own, time)
        lane = root.lanes.of(reach := Reach(held, chained, shown))
        lanes[lane] = reach
        return (lane,)
