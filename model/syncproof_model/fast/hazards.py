"""The `hazard` rules: each access against the unsuperseded accesses of its cells."""

from collections.abc import Callable, Iterable
from itertools import chain

from msgspec.structs import replace

from ..documents.ranges import Span, Spans, spans_between, without_spans
from .bits import HOST_KINDS
from .cells import Cell, Tracked
from .events import Access, Dependency, are_twins, in_pass_order, in_transition_order
from .findings import Found, Report
from .ordering import Ordering
from .reads import Reads


class Hazards:
    def __init__(self, ordering: Ordering, report: Report) -> None:
        self._ordering, self._report = ordering, report
        self.racing: set[Access] = set()
        """Accesses that the present operation races with, and yet is let off for. It supersedes none of them."""
        self.superseded: list[tuple[Reads, Span]] = []
        """Reads to erase once all uses of the present operation have been checked."""

    # Checking

    def check_writes(self, tracked: Tracked, cell: Cell, access: Access, spans: Spans) -> bool:
        """Holds `access` to the writes of `cell`. Returns whether its role may take that for granted from now on."""
        role, settled, excused = access.role, True, False
        for write in cell.writes:
            if (
                access.barrier
                and write.barrier
                and self._ordering.takes_shortcuts
                and self._ordering.executes_before(write, access)
            ):
                continue  # one barrier write after another: order is all that they need
            if (role.twin or access.barrier) and self._is_excused(write, access):
                excused = True
            else:
                settled &= self.require_visible(tracked, cell, write, access, spans)
        if excused:
            self._check_under(tracked, cell, access, spans)
        elif settled and role.kinds and self._ordering.takes_shortcuts:
            root = role.track.root
            cell.shown = role.kinds | (cell.shown if cell.shown_on is root else 0)
            cell.shown_on = root
        return settled and not excused

    def require_visible(self, tracked: Tracked, cell: Cell, write: Access, access: Access, spans: Spans) -> bool:
        """Returns whether `write` is visible to the whole queue of `access`. It reports only what nothing excuses."""
        ordering, role = self._ordering, access.role
        if role.mode and role.mode.attachment and in_pass_order(write, access):
            return False
        if not role.kinds:
            if ordering.is_available(write, access, _naming(tracked, cell, write)):
                return True
        elif ordering.takes_shortcuts:
            for track in (role.track,) if role.track is role.track.root else (role.track.root, role.track):
                if ordering.is_visible(write, access, track, role.kinds, _naming(tracked, cell, write)):
                    return track is track.root
        missed = spans_between(spans, cell.start, cell.end)
        if missed := self._unseen(tracked, cell, write, access, tuple(missed)) if role.kinds else missed:
            rule, ordered = self._rule(tracked, cell, write, access), ordering.executes_before(write, access)
            self._race(rule, tracked, missed, write, access, ordered=ordered)
        return False

    def is_hidden_from_host(self, tracked: Tracked, cell: Cell, write: Access) -> bool:
        """No access asks this, so a subclass that notes what accesses need does not hear of it."""
        host, naming = self._ordering.host, _naming(tracked, cell, write)
        return not (host and Ordering.is_visible(self._ordering, write, write, host, HOST_KINDS, naming))

    def _unseen(self, tracked: Tracked, cell: Cell, write: Access, access: Access, parts: Spans) -> list[Span]:
        """The parts in which `access` needs to see `write` and cannot. It asks for no more than it must."""
        ordering, role = self._ordering, access.role
        assert role.mode

        def sees(kinds: int) -> bool:
            return not kinds or ordering.is_visible(write, access, role.track, kinds, _naming(tracked, cell, write))

        if role.mode.attachment:  # the load operation has seen it for the whole pass
            parts = unread(tracked, write, parts, lambda read: _is_load_of(read, access))
        if parts and role.writes and role.track is not ordering.host:
            # After a read, a write needs only that the earlier one is available.
            alias = write.alias  # of the reads through that, only `was_read` knows which were of this write's cell
            others = (lambda read: not read.alias or read.alias.resource is not alias.resource) if alias else bool
            left = () if alias and alias.was_read else unread(tracked, write, parts, others)
            naming = _naming(tracked, cell, write)
            if left != parts and sees(role.kinds & ~role.writes) and ordering.is_available(write, access, naming):
                parts = left
        return [] if not parts or (not ordering.takes_shortcuts and sees(role.kinds)) else list(parts)

    def check_reads(self, tracked: Tracked, spans: Spans, access: Access) -> None:
        """Holds a write to the reads of `spans`. Those that it supersedes may go."""
        ordering = self._ordering
        for reads in tracked.reads.values():
            if ordering.takes_shortcuts and ordering.executes_before(reads.latest, access):
                continue
            for read, span in reads.within(spans):
                if not (in_pass_order(read, access) or ordering.executes_before(read, access)):
                    self._race(self._rule(tracked, None, read, access), tracked, [span], read, access, ordered=False)
                if access.role.replaces and read not in self.racing:
                    self.superseded.append((reads, span))

    def _is_excused(self, write: Access, access: Access) -> bool:
        """Whether the pair needs no dependency and may have none, so that `write` shields nothing from `access`."""
        if in_transition_order(write, access):
            return not self._ordering.executes_before(write, access)
        return are_twins(write, access)

    def _check_under(self, tracked: Tracked, cell: Cell, access: Access, spans: Spans) -> None:
        transitions = [old for old in cell.under + cell.writes if in_transition_order(old, access)]
        if not any(self._ordering.executes_before(transition, access) for transition in transitions):
            for old in cell.under:
                if old not in transitions:
                    self.require_visible(tracked, cell, old, access, spans)

    def _race(
        self, rule: str, tracked: Tracked, spans: list[Span], earlier: Access, later: Access, *, ordered: bool
    ) -> None:
        if self._report(Found(rule, tracked.facts, spans, later, earlier, ordered)):
            self.racing.add(earlier)

    def _rule(self, tracked: Tracked, cell: Cell | None, earlier: Access, later: Access) -> str:
        ordering = self._ordering
        ordered = cell is not None and ordering.executes_before(earlier, later)
        on_device = ordered and later.role.track is not ordering.host
        available = cell and on_device and ordering.is_available(earlier, later, _naming(tracked, cell, earlier))
        if on_device and earlier.role.queue != later.role.queue:
            return "hazard.semaphore-scope"
        if earlier.alias:
            return "alias.hand-over"
        if later.role.actor == "acquire" and cell and cell.pending and cell.pending.release is earlier:
            return "ownership.unordered"
        first, second = (later, earlier) if 0 <= later.rank < earlier.rank else (earlier, later)
        if not first.role.writes:
            return "hazard.write-after-read"
        if not second.role.writes:
            return "hazard.read-after-write"
        if second.role.mode is None or not second.role.mode.reads:
            return "hazard.write-not-visible" if available else "hazard.write-after-write"
        if available and cell and second is later:
            reads, naming = later.role.kinds & ~later.role.writes, _naming(tracked, cell, earlier)
            if not reads or ordering.is_visible(earlier, later, later.role.track, reads, naming):
                return "hazard.write-not-visible"
        return "hazard.read-after-write"

    # Remembering

    def commit(self, tracked: Tracked, cell: Cell, access: Access) -> None:
        """Makes a write part of the history of `cell`. It replaces neither its equals nor those of its own task."""
        role, kept = access.role, cell.writes
        if not (role.mode and role.mode.loose):  # which may not write the cell at all, and so replaces nothing
            replaced: tuple[Access, ...] = ()
            kept, keeps_under = (), False
            for write in cell.writes:
                is_equal = write.time == access.time or (not role.replaces and self._is_excused(write, access))
                if is_equal or write in self.racing:
                    kept, keeps_under = (*kept, write), keeps_under or is_equal
                else:
                    replaced, keeps_under = (*replaced, write), keeps_under or in_transition_order(write, access)
            under = () if role.replaces else replaced + cell.under if keeps_under else replaced
            cell.under = _one_of_each_role(under, tracked) if len(under) > 1 else under
        if not (kept or cell.under):
            cell.log = None
        cell.writes = _one_of_each_role((access, *kept[::-1]), tracked)[::-1] if kept else (access,)
        cell.shown = 0


def _naming(tracked: Tracked, cell: Cell, write: Access) -> Iterable[Dependency]:
    """Between aliases, a barrier on either counts. One on part of an image only flushes what was written there."""
    if not write.alias:
        return tracked.naming(cell, write.time)
    other, part = write.alias.holder
    flushing = (replace(barrier, shows=0) for barrier in other.naming(part, write.time)) if other.facts.aspects else ()
    holders = (tracked, cell), (other, part)
    return chain(flushing, *(each.naming(own, write.time, whole=bool(each.facts.aspects)) for each, own in holders))


def _is_load_of(read: Access, access: Access) -> bool:
    return read.scene.group == access.scene.group and read.role.mode is not None and read.role.mode.attachment == "load"


def unread(tracked: Tracked, write: Access, parts: Spans, counts: Callable[[Access], bool] = bool) -> Spans:
    """What is left of `parts` without the cells that were read after `write`."""
    taken: list[Span] = []
    for reads in tracked.reads.values():
        if reads.latest.time > write.time:
            taken += [span for read, span in reads.within(parts) if read.time > write.time and counts(read)]
    return parts if not taken else () if tuple(taken) == parts else without_spans(parts, taken)


def _one_of_each_role(accesses: tuple[Access, ...], tracked: Tracked) -> tuple[Access, ...]:
    """The first of each role, so that a history stays short. Inherited accesses are not interchangeable."""
    first: dict[object, Access] = {}
    for access in accesses:
        first.setdefault(access if access.alias or tracked.exhaustive else access.role, access)
    return tuple(first.values())
