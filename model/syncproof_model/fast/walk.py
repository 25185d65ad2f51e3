"""One pass over a trace, which finds every rule that it breaks. It keeps only what is still unfinished."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..trace import ops
from ..trace.scopes import NOTHING
from .branches import Branches
from .cells import Tracked
from .clocks import passed
from .events import DIVIDER, Access, Role, Scene, Track
from .findings import Found, Report
from .memory import Memory
from .ordering import Ordering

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
        self._tracks: list[Track] = []
        self._scene = Scene(None, 0)
        self._next_sweep = _SHORTEST_SWEEP

    def run(self, trace: ops.Trace) -> None:
        """An operation's time is its position in the trace."""
        memory, ordering, others = self._memory, self._ordering, _OTHERS
        for time, op in enumerate(trace):
            if type(op) is ops.Work:
                memory.work(op, self._tracks[op.track], self._scene, time)
            elif type(op) is ops.Barrier:
                memory.barrier(op, self._tracks[op.track], self._scene, time)
            elif type(op) is ops.Close:
                ordering.close(op, self._tracks[op.track], time)
            elif type(op) is ops.Open:
                ordering.open(op, self._tracks[op.track], time)
            else:
                others[type(op)](self, op, time)
        memory.end()

    def _submit(self, op: ops.Submit, _: int) -> None:
        self._tracks = [self._ordering.track_of(op.queue)]
        self._scene = Scene(op.context, self._scene.group)

    def _create(self, op: ops.Create, _: int) -> None:
        self._memory.resources[op.resource] = Tracked.of(op, self._exhaustive(op))

    def _bind(self, op: ops.Bind, _: int) -> None:
        self._memory.aliases.bind(self._memory.resources[op.resource], op)

    def _destroy(self, op: ops.Destroy, _: int) -> None:
        tracked = self._memory.resources.pop(op.resource)
        self._memory.folded.discard(op.resource)
        tracked.note_change(tracked.whole)
        self._memory.aliases.destroy(tracked)
        while tracked.watches:  # the next tenant of its memory will still visit it
            tracked.watches.pop().drop(tracked)

    def _group(self, _: ops.Group, time: int) -> None:
        self._scene = Scene(self._scene.context, time)

    def _fork(self, op: ops.Fork, _: int) -> None:
        self._tracks[1:] = self._branches.fork(self._tracks[0], op.count)

    def _join(self, _: ops.Join, time: int) -> None:
        self._branches.join(self._tracks[0], time)

    def _forget(self, op: ops.Forget, _: int) -> None:
        for tracked in map(self._memory.resources.__getitem__, op.resources):
            for cell in tracked.cover(tracked.whole):
                cell.defined, cell.loss = False, None

    def _expect(self, op: ops.Expect, _: int) -> None:
        self._memory.custody.expect(self._memory.resources[op.resource], op)

    def _retire(self, _: ops.Retire, time: int) -> None:
        if time >= self._next_sweep:
            self._next_sweep = time + max(_SHORTEST_SWEEP, self._sweep())
            self._ordering.retire()

    def _mark(self, op: ops.Mark, time: int) -> None:
        """It is like a barrier write of nothing, in a barrier that passes nothing on."""
        ordering, track = self._ordering, self._tracks[op.track]
        dependency = ordering.mark(op.first or NOTHING, op.second, track, time)
        role = Role("mark", track, track.queue.number, dependency.done, dependency.done)
        access = Access(time, role, op.step, self._scene, -1, dependency)
        op.passed = ordering, access
        for mark in op.after:
            earlier = mark.passed[1] if mark.passed and mark.passed[0] is ordering else None  # and not in another walk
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
            return not (tracked.reads or any(cell.writes for cell in tracked.cover(tracked.whole)))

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


_OTHERS: dict[type, Callable[[Walk, Any, int], None]] = {
    ops.Submit: Walk._submit,
    ops.Create: Walk._create,
    ops.Bind: Walk._bind,
    ops.Destroy: Walk._destroy,
    ops.Group: Walk._group,
    ops.Fork: Walk._fork,
    ops.Join: Walk._join,
    ops.Mark: Walk._mark,
    ops.Forget: Walk._forget,
    ops.Expect: Walk._expect,
    ops.Retire: Walk._retire,
}
