"""The `hazard` rules: each access against the unsuperseded accesses of its cells."""

from .cells import Cell, Tracked
from .events import Access, Role, are_twins
from .findings import Findings
from .ordering import Ordering


class Hazards:
    def __init__(self, ordering: Ordering, findings: Findings, host: int) -> None:
        self._ordering, self._findings, self._host = ordering, findings, host
        self._seen: set[tuple[Access, Role]] = set()

    def check(self, tracked: Tracked, cell: Cell, access: Access) -> None:
        role = access.role
        if role.writes or role.twin or cell.shown & role.mark != role.mark:
            excused = False
            for write in cell.writes:
                if (role.twin or access.barrier) and self._is_excused(write, access):
                    excused = True
                else:
                    self.require_visible(tracked, cell, write, access)
            if excused:
                self._check_under(tracked, cell, access)
            elif not role.writes:
                cell.shown |= role.mark
        if role.writes:
            for read in cell.reads:
                self._require_order(tracked, cell, read, access)

    def require_visible(self, tracked: Tracked, cell: Cell, write: Access, access: Access) -> None:
        # Where only barriers on the whole resource count, the answer holds for the write's other such cells too.
        shared = (cell.start, cell.end) != tracked.whole[0] and not (cell.log or write.alias or access.barrier)
        if shared and (write, access.role) in self._seen:
            return
        logs = (cell.log, tracked.log)
        all_logs = (*logs, *(holder.log for holder in write.alias.holders)) if write.alias else logs
        if not self._ordering.is_visible(write, access, all_logs):
            self._report(tracked, cell, write, access, ordered=self._ordering.executes_before(write, access))
        elif shared:
            self._seen.add((write, access.role))

    def _require_order(self, tracked: Tracked, cell: Cell, read: Access, access: Access) -> None:
        if not self._ordering.executes_before(read, access) and not are_twins(read, access):
            self._report(tracked, cell, read, access, ordered=False)

    def _is_excused(self, write: Access, access: Access) -> bool:
        """Whether the pair needs no dependency and may have none, so that `write` shields nothing from `access`."""
        if _in_implicit_order(write, access):
            return not self._ordering.executes_before(write, access)
        return are_twins(write, access)

    def _check_under(self, tracked: Tracked, cell: Cell, access: Access) -> None:
        transitions = [old for old in cell.under + cell.writes if _in_implicit_order(old, access)]
        if any(self._ordering.executes_before(transition, access) for transition in transitions):
            return
        for old in cell.under:
            if not old.role.writes:
                if access.role.writes:
                    self._require_order(tracked, cell, old, access)
            elif not _in_implicit_order(old, access):
                self.require_visible(tracked, cell, old, access)

    def commit(self, cell: Cell, access: Access) -> None:
        """Make `access` part of the history of `cell`. Accesses of the same task stay beside it."""
        role = access.role
        if not role.writes:
            reads = cell.reads
            cell.reads = (*[read for read in reads if read.role is not role], access) if reads else (access,)
        elif role.actor == "transition":
            self._commit_transition(cell, access)
        elif role.twin or _made_at(access.time, cell):
            _commit_beside_others(cell, access)
        else:
            cell.writes, cell.reads, cell.under, cell.shown = (access,), (), (), 0

    def _commit_transition(self, cell: Cell, access: Access) -> None:
        """A later transition may rely on the implicit order alone, so this one hides nothing from it for good."""
        kept: tuple[Access, ...] = ()
        if cell.reads:
            # A read has seen the writes before it, so whatever follows the read finds them flushed.
            inherited = cell.writes and cell.writes[0].alias
            cell.under = cell.reads + tuple(w for w in cell.writes if w.alias) if inherited else cell.reads
        elif cell.writes and any(_in_implicit_order(write, access) for write in cell.writes):
            kept = tuple(write for write in cell.writes if self._is_excused(write, access))
            cell.under = _one_of_each_role(cell.under + tuple(write for write in cell.writes if write not in kept))
            kept = _one_of_each_role(kept[::-1])
        else:
            cell.under = cell.writes
        cell.writes, cell.reads, cell.shown = (*kept, access), (), 0

    def _report(self, tracked: Tracked, cell: Cell, earlier: Access, later: Access, *, ordered: bool) -> None:
        queues = {earlier.role.queue, later.role.queue}
        if ordered and len(queues) > 1 and later.role.queue != self._host:
            rule = "hazard.semaphore-scope"
        elif earlier.alias:
            rule = "alias.hand-over"
        elif later.role.actor == "acquire" and cell.pending and cell.pending.release is earlier:
            rule = "ownership.unordered"
        else:
            in_list_order = not (later.role.actor == "use" and earlier.rank > later.rank)
            first, second = (earlier, later) if in_list_order else (later, earlier)
            reads = not second.role.writes or (second.role.mode is not None and bool(second.role.mode.reads))
            if not first.role.writes:
                rule = "hazard.write-after-read"
            elif reads:
                rule = "hazard.read-after-write"
            elif ordered and self._follows_a_read_of(cell, earlier, later):
                rule = "hazard.write-past-read"
            else:
                rule = "hazard.write-after-write"
        self._findings.in_cell(rule, tracked, cell, later, earlier, ordered=ordered)

    def _follows_a_read_of(self, cell: Cell, write: Access, later: Access) -> bool:
        """A read that misses `write` has a finding of its own, so it is enough that one lies between the two."""
        return later.role.actor == "use" and any(
            not read.role.writes and read.time > write.time and self._ordering.executes_before(read, later)
            for read in cell.reads + cell.under
        )


def _commit_beside_others(cell: Cell, access: Access) -> None:
    """A write supersedes neither its twins nor the other uses of its own task."""
    role, time = access.role, access.time
    twins = [write for write in cell.writes if are_twins(write, access)]
    kept = [write for write in cell.writes if write.time == time or write in twins]
    if role.twin:
        replaced = tuple(old for old in cell.reads + cell.writes if old.time != time and old not in twins)
        cell.under = _one_of_each_role(replaced + cell.under) if twins else replaced
    else:
        cell.under = ()
    cell.writes, cell.shown = (*(write for write in kept if write.role is not role), access), 0
    cell.reads = tuple(read for read in cell.reads if read.time == time)


def _made_at(time: int, cell: Cell) -> bool:
    return bool((cell.writes and cell.writes[-1].time == time) or (cell.reads and cell.reads[-1].time == time))


def _in_implicit_order(earlier: Access, later: Access) -> bool:
    """Transitions of one queue run in submission order (`synchronization-image-barrier-layout-transition-order`)."""
    return (
        earlier.role.actor == later.role.actor == "transition"
        and earlier.role.queue == later.role.queue
        and earlier.time < later.time
        and not earlier.alias
    )


def _one_of_each_role(accesses: tuple[Access, ...]) -> tuple[Access, ...]:
    """The first of each role, so that a history stays short. Inherited accesses are not interchangeable."""
    first: dict[object, Access] = {}
    for access in accesses:
        first.setdefault(id(access) if access.alias else access.role, access)
    return tuple(first.values())
