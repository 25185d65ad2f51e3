"""Subpasses are branches of their queue, with lanes of their own. Every render pass uses the same few lanes.

So when the branches end, the queue takes over what they did. It notes which of its stages each access has reached,
and gives all accesses that have reached the same stages one of its own lanes.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from .bits import STAGELESS
from .clocks import Clock, Lane, Lanes, passed
from .events import Access, Role, Track
from .ordering import Ordering


class Reach(Struct, frozen=True, gc=False):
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
        self._forked: list[Clock] = []
        """The queue's clocks as the branches began. None of them has passed anything that a branch does."""

    def fork(self, root: Track, count: int) -> list[Track]:
        self._lanes += [Lanes(self._ordering.face) for _ in range(count - len(self._lanes))]
        self._forked = [*root.gates, *root.ended, *root.shown.values()]
        self._ordering.branches = [Track(root.queue, lanes, root.gates[:], root) for lanes in self._lanes[:count]]
        return self._ordering.branches

    def join(self, root: Track, time: int) -> None:
        ordering = self._ordering
        branches, ordering.branches = ordering.branches, []
        for branch in branches:
            before, gate, after = -1, -1, 0
            for number, own in enumerate(root.gates):
                if branch.gates[number] is not own:
                    if branch.gates[number] != gate or root.ended[number] != before:
                        gate, before = branch.gates[number], root.ended[number]
                        after = ordering.face.join(gate, before)
                    root.ended[number] = after

        heir = _Heir(ordering, root, set(map(id, self._forked)))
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
        heir.hand_out(time)


class _Heir:
    """A queue that takes over what its branches did."""

    def __init__(self, ordering: Ordering, root: Track, old: set[int]) -> None:
        self._ordering, self._root = ordering, root
        self._gates, self._ended = ordering.stages_by_clock(root.gates, old), ordering.stages_by_clock(root.ended, old)
        self._shown = [(clock, kinds) for kinds, clock in root.shown.items() if id(clock) not in old]
        self._reaches: dict[Lane, Reach] = {}
        """The lanes that it has handed out."""

    def hand_out(self, time: int) -> None:
        """Moves each lane that it has given in the clocks of all that the lane has reached."""
        ordering, root = self._ordering, self._root
        held: dict[int, Clock] = {}
        chained: dict[int, Clock] = {}
        for lane, reach in self._reaches.items():
            held[reach.held] = held.get(reach.held, 0) | time << lane
            chained[reach.chained] = chained.get(reach.chained, 0) | time << lane
            for kinds in [kinds for kinds in root.shown if kinds & reach.shown == kinds] if reach.shown else ():
                ordering.show(root, kinds, time << lane)
        for clocks, moved in ((root.gates, held), (root.ended, chained)):
            for stages, behind in moved.items():
                if stages:
                    ordering.hold(clocks, stages, behind)

    def role_for(self, role: Role, time: int) -> Role:
        """`role`, in the queue's lanes: those that its own work of this sort has, and one for what it has reached."""
        root = self._root
        if role.mode is None:
            done = (root.lanes.of_stage(STAGELESS), *self.lanes_for(role.done, time))
            return replace(role, done=done, flushed=done)
        for plain in root.roles.get(role.mode) or self._ordering.roles_of(role.mode, root):
            if plain.stage == role.stage and plain.writes == role.writes:
                break
        done = plain.done + self.lanes_for(role.done, time)
        flushed = plain.flushed + self.lanes_for(role.flushed, time) if role.writes else done
        return replace(role, done=done, flushed=flushed)

    def lanes_for(self, own: Iterable[Lane], time: int) -> tuple[Lane, ...]:
        """The one that stands for all that `own` had reached by `time`, or none if it reached nothing."""
        held = chained = shown = 0
        for clock, stages in self._gates:
            if passed(clock, own, time):
                held |= stages
        for clock, stages in self._ended:
            if stages & ~held and passed(clock, own, time):
                chained |= stages & ~held
        if not (held or chained):
            return ()
        for clock, kinds in self._shown:
            if passed(clock, own, time):
                shown |= kinds
        lane = self._root.lanes.of(reach := Reach(held, chained, shown))
        self._reaches[lane] = reach
        return (lane,)
