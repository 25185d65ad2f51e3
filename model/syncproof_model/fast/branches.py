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
from .tracks import STAGELESS, Lanes, Track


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

        heir = _Heir(ordering, root)
        for branch in branches:
            made, branch.made = branch.made or [], None
            known: dict[Role, Role] = {}
            for item in made:
                if isinstance(item, Access):
                    if item.role not in known:
                        known[item.role] = heir.role_for(item.role, item.time)
                    item.role = known[item.role]
                    continue
                known = {}  # accesses on the two sides of a dependency may have reached different stages
                if item:
                    has_write = len(item.done) > 1
                    item.done = heir.lanes_for(item.done, item.time) + (root.lanes.of_stage(STAGELESS),) * has_write
        for lane, (held, chained, shown) in heir.reaches.items():
            ordering.hold(root.gates, held, time << lane)
            ordering.hold(root.ended, chained, time << lane)
            for kinds in [kinds for kinds in root.shown if kinds & shown == kinds]:
                ordering.show(root, kinds, time << lane)


class _Heir:
    """A queue that takes over what its branches did."""

    def __init__(self, ordering: Ordering, root: Track) -> None:
        self._ordering, self._root = ordering, root
        self._gates, self._ended = ordering.stages_by_clock(root.gates), ordering.stages_by_clock(root.ended)
        self.reaches: dict[Lane, Reach] = {}
        """The lanes that it has handed out."""

    def role_for(self, role: Role, time: int) -> Role:
        """`role`, in the queue's lanes: those that its own work of this sort has, and one for what it has reached."""
        root = self._root
        if role.mode is None:
            done = (root.lanes.of_stage(STAGELESS), *self.lanes_for(role.done, time))
            return replace(role, done=done, flushed=done)
        plain = next(
            each
            for each in root.roles.get(role.mode) or self._ordering.roles_of(role.mode, root)
            if (each.stage, each.writes) == (role.stage, role.writes)
        )
        done = plain.done + self.lanes_for(role.done, time)
        flushed = plain.flushed + self.lanes_for(role.flushed, time) if role.writes else done
        return replace(role, done=done, flushed=flushed)

    def lanes_for(self, own: Iterable[Lane], time: int) -> tuple[Lane, ...]:
        """The one that stands for all that `own` had reached by `time`, or none if it reached nothing."""
        held = chained = shown = 0
        for clock, stages in self._gates.items():
            held |= stages * passed(clock, own, time)
        for clock, stages in self._ended.items():
            chained |= (stages & ~held) * passed(clock, own, time)
        if not (held or chained):
            return ()
        for kinds, behind in self._root.shown.items():
            shown |= kinds * passed(behind, own, time)
        lane = self._root.lanes.of(reach := Reach(held, chained, shown))
        self.reaches[lane] = reach
        return (lane,)
