"""One pass over a trace, which finds every rule that it breaks. It keeps only what is still unfinished."""

from collections.abc import Callable
from functools import partial
from typing import assert_never
from weakref import WeakKeyDictionary

from ..trace import ops
from ..trace.scopes import NOTHING
from .branches import Branches
from .cells import Tracked
from .clocks import passed
from .events import Access, Role, Scene
from .findings import Found, Report
from .memory import Memory
from .ordering import Ordering
from .tracks import DIVIDER, Track

_SHORTEST_SWEEP = 2048
"""Operations between two sweeps. There are more when there is more to sweep, so that the cost stays linear."""


class Walk:
    def __init__(
        self,
        report: Report,
        ordering: Ordering | None = None,
        exhaustive: Callable[[ops.Create], bool] = lambda _: False,
    ) -> None:
        """For an `exhaustive` resource, every racing pair is reported, and not only the latest of each sort."""
        self._report, self._exhaustive = report, exhaustive
        self._ordering = ordering or Ordering()
        self._branches = Branches(self._ordering)
        self._memory = Memory(self._ordering, report)
        self._marks: WeakKeyDictionary[ops.Mark, Access] = WeakKeyDictionary()
        self._tracks: list[Track] = []
        self._scene = Scene(None, 0)
        self._next_sweep = _SHORTEST_SWEEP

    def run(self, trace: ops.Trace) -> None:
        """An operation's time is its position in the trace."""
        memory, ordering = self._memory, self._ordering
        for time, op in enumerate(trace):
            if type(op) is ops.Work:
                memory.work(op, self._tracks[op.track], self._scene, time)
            elif type(op) is ops.Barrier:
                memory.barrier(op, self._tracks[op.track], self._scene, time)
            elif type(op) is ops.Open:
                ordering.open(op, self._tracks[op.track], time)
            elif type(op) is ops.Close:
                ordering.close(op, self._tracks[op.track], time)
            else:
                self._other(op, time)
        memory.resources.clear()  # at once, which is cheaper than leaving them to the collector

    def _other(self, op: ops.Op, time: int) -> None:
        memory = self._memory
        match op:
            case ops.Submit():
                self._tracks = [self._ordering.track_of(op.queue)]
                self._scene = Scene(op.context, self._scene.group)
            case ops.Create():
                memory.resources[op.resource] = Tracked.of(op, self._exhaustive(op))
            case ops.Group():
                self._scene = Scene(self._scene.context, time)
            case ops.Fork():
                self._tracks[1:] = self._branches.fork(self._tracks[0], op.count)
            case ops.Join():
                self._branches.join(self._tracks[0], time)
            case ops.Mark():
                self._mark(op, self._tracks[op.track], time)
            case ops.Bind():
                memory.aliases.bind(memory.resources[op.resource], op)
            case ops.Destroy():
                tracked = memory.resources.pop(op.resource)
                tracked.note_change(tracked.whole)
                memory.aliases.destroy(tracked)
                while tracked.watches:  # the next tenant of its memory will still visit it
                    tracked.watches.pop().drop(tracked)
            case ops.Forget():
                for tracked in map(memory.resources.__getitem__, op.resources):
                    for cell in tracked.cover(tracked.whole):
                        cell.defined, cell.loss = False, None
            case ops.Expect():
                memory.custody.expect(memory.resources[op.resource], op)
            case ops.Retire():
                if time >= self._next_sweep:
                    self._next_sweep = time + max(_SHORTEST_SWEEP, self._sweep())
                    self._ordering.retire()
            case ops.Work() | ops.Barrier() | ops.Open() | ops.Close():
                raise AssertionError("`run` takes these")
            case _:
                assert_never(op)

    def _mark(self, op: ops.Mark, track: Track, time: int) -> None:
        """It is like a barrier write of nothing, in a barrier that passes nothing on."""
        ordering = self._ordering
        dependency = ordering.mark(op.first or NOTHING, op.second, track, time)
        role = Role("mark", track, track.queue.number, dependency.done, dependency.done)
        access = self._marks[op] = Access(time, role, op.step, self._scene, barrier=dependency)
        for earlier in map(self._marks.get, op.after):
            if not (earlier and (ordering.executes_before if op.first else ordering.follows)(earlier, access)):
                self._report(Found(op.rule, None, [], access, earlier, about=op.about))
        if track.made is not None:
            track.made += (DIVIDER, access, DIVIDER)

    def _sweep(self) -> int:
        """Forgets what the host has waited for. Returns how much is left."""
        waited_for = self._ordering.host.gates[0] if self._ordering.host else 0

        def is_over(access: Access) -> bool:
            return passed(waited_for, access.role.flushed, access.time)

        def is_quiet(tracked: Tracked) -> bool:
            tracked.forget(is_over)
            return not (tracked.reads or any(cell.writes for cell in tracked.line.pieces))

        memory = self._memory
        for key, watch in list(memory.watches.items()):
            if watch.forget(is_over):
                del memory.watches[key]
        memory.aliases.forget(is_over, is_quiet)
        is_hidden = memory.hazards.is_hidden_from_host
        return sum(
            tracked.forget(is_over, partial(is_hidden, tracked) if tracked.facts.host_uses else None)
            for tracked in memory.resources.values()
        )
