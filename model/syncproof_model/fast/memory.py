"""Applies each command and barrier call to the cells that it touches."""

from collections.abc import Sequence

from ..documents.ranges import Spans, common_spans, merge_spans
from ..trace.ops import GLOBAL, Barrier, Table, Use, Work
from .aliasing import Aliases
from .cells import Cell, Tracked
from .custody import Custody, spoil
from .events import Access, Log, Scene, Track
from .findings import Found, Report
from .folds import MANY_ROWS, fold, folded, unfold_where_cut
from .hazards import Hazards
from .list_order import ListOrder
from .ordering import Ordering
from .reads import Reads
from .tables import Watch

WIDE = 16
"""Cells. A read of more is checked again only where they have changed, and a barrier on all does not visit them."""

Write = tuple[Tracked, Spans, Access, list[Cell]]


class Memory:
    def __init__(self, ordering: Ordering, report: Report) -> None:
        self._ordering, self._outer_report = ordering, report
        self._has_waived = False
        self.hazards = Hazards(ordering, self._report)
        self._list_order = ListOrder(ordering, self._report)
        self.custody = Custody(self._report)
        self.aliases = Aliases(self.hazards, self._report)
        self.resources: dict[int, Tracked] = {}
        self.watches: dict[tuple[Table, Track], Watch] = {}
        self.folded: set[int] = set()
        """The resources that may have folds."""

    def end(self) -> None:
        """Lets go of everything at once, which is cheaper than leaving it to the collector."""
        vars(self).clear()

    def _report(self, found: Found) -> bool:
        waived = self._outer_report(found)
        self._has_waived |= waived
        return waived

    # Commands

    def work(self, op: Work, track: Track, scene: Scene, time: int) -> None:
        """All uses see the state from before the command, so all are checked before any is remembered."""
        resources, known_roles, step, rank = self.resources, track.roles, op.step, op.rank
        root, family = track.root, track.queue.family
        uses: Sequence[Use] = op.uses
        if op.tables:
            uses = [*uses, *(use for table in op.tables for use in self._unchecked(table, track, rank))]
        if self.folded or rank < 0:
            for use in uses:
                if len(use.spans) > MANY_ROWS or use.resource in self.folded:
                    uses = self._with_folds(op, uses)
                    break
        reads: list[tuple[Tracked, Spans, Access]] = []
        writes: list[Write] = []
        faulty: list[Tracked] = []
        shares = False

        for use in uses:
            if (tracked := resources.get(use.resource)) is None:
                continue
            mode, spans = use.mode, use.spans
            for role in known_roles.get(mode) or self._ordering.roles_of(mode, track):
                access = Access(time, role, step, scene, rank)
                if role.writes and tracked.watches:
                    tracked.note_change(spans)
                if not tracked.alone:
                    shares = True
                    self.aliases.touch(tracked, spans, access)
                if rank >= 0:
                    self._list_order.note(tracked, spans, access, mode.writes)
                if role.writes:
                    writes.append((tracked, spans, access, self._check_write(tracked, spans, access)))
                    continue
                reads.append((tracked, spans, access))
                if tracked.cell:  # the common case, spelt out: one cell, in which there is nothing to find
                    cell = tracked.cell[0]
                    if (
                        (not cell.writes or (cell.shown_on is root and cell.shown & role.kinds == role.kinds > 0))
                        and cell.layout in role.layouts
                        and not (cell.loss or cell.pending or (tracked.exclusive and cell.owner != family))
                    ):
                        continue
                if not self._check_read(tracked, spans, access):
                    faulty.append(tracked)

        if shares:
            self.aliases.check_within_task(reads + [write[:3] for write in writes])
        if track.made is not None:
            track.made += [read[2] for read in reads] + [write[2] for write in writes]
        if writes or self.hazards.racing:
            self._commit(writes)
        for tracked, spans, access in reads:
            if tracked.exhaustive or (known := tracked.reads.get(access.role)) is None:
                self._remember(tracked, spans, access)
            else:
                known.latest = known.recent[spans] = access
        for table in op.tables:
            self._read_table(table, op, track, scene, time, {*faulty, *(write[0] for write in writes)})

    def _with_folds(self, op: Work, uses: Sequence[Use]) -> list[Use]:
        """Folds are only for the ranges of a recording's own commands. Findings in a plan name every row."""
        known = [(tracked, use) for use in uses if (tracked := self.resources.get(use.resource))]
        may_fold = op.rank < 0 and not op.tables and self._ordering.takes_shortcuts
        may_fold = may_fold and all(tracked.alone for tracked, _ in known)
        for tracked, use in known:
            if may_fold and len(use.spans) > MANY_ROWS:
                fold(tracked, use.spans)
                self.folded.add(use.resource)
        for tracked, use in known:
            if not may_fold or folded(tracked, use.spans) is use.spans:
                unfold_where_cut(tracked, use.spans)
        return [Use(use.resource, folded(tracked, use.spans), use.mode) for tracked, use in known]

    def _check_read(self, tracked: Tracked, spans: Spans, access: Access) -> bool:
        """Returns whether the next such read may leave these cells unchecked."""
        role, well = access.role, True
        root, family, key = role.track.root, role.track.queue.family, (role, spans)
        parts = spans
        if (since := tracked.checked.get(key) if tracked.checked else None) is not None:
            parts = tuple(common_spans(merge_spans(span for each in tracked.changes[since:] for span in each), spans))
        cells = tracked.cell or tracked.overlapping(parts)
        needs_custody = False
        for cell in cells:
            if cell.writes and not (cell.shown_on is root and cell.shown & role.kinds == role.kinds > 0):
                well &= self.hazards.check_writes(tracked, cell, access, spans)
            if (
                cell.layout not in role.layouts
                or cell.loss
                or cell.pending
                or (tracked.exclusive and cell.owner != family)
            ):
                needs_custody = True
        if needs_custody:
            for cell in tracked.cover(parts):
                well &= self.custody.use(tracked, cell, access)
        if role.track is not root and not well:  # a branch may see more than its queue does
            return False
        # A fault that has been reported for one read is not looked for in the next of its kind, unless it is waived.
        well = well or not (tracked.exhaustive or self._has_waived)
        if well and (since is not None or len(cells) > WIDE):
            tracked.checked[key] = len(tracked.changes)
        return well

    def _check_write(self, tracked: Tracked, spans: Spans, access: Access) -> list[Cell]:
        role = access.role
        root, family = role.track.root, role.track.queue.family
        for cell in (cells := tracked.cell if tracked.cell and spans == tracked.whole else tracked.cover(spans)):
            if cell.writes and (role.twin or not (cell.shown_on is root and cell.shown & role.kinds == role.kinds > 0)):
                self.hazards.check_writes(tracked, cell, access, spans)
            if (
                cell.layout not in role.layouts
                or cell.loss
                or cell.pending
                or (tracked.exclusive and cell.owner != family)
            ):
                self.custody.use(tracked, cell, access)
        if tracked.reads:
            self.hazards.check_reads(tracked, spans, access)
        return cells

    def _commit(self, writes: list[Write]) -> None:
        hazards = self.hazards
        if hazards.superseded:
            for reads, span in hazards.superseded:
                reads.erase(span)
            hazards.superseded.clear()
        for tracked, spans, access, cells in writes:
            role = access.role
            if not (access.barrier or cells is tracked.cell):  # another use of the command may have cut them
                cells = tracked.cover(spans)
            if tracked.checked:
                tracked.note_change(spans)
            replaces = role.replaces and not hazards.racing
            leaves = role.mode.leaves if role.mode else "as they were"
            for cell in cells:
                if replaces and not (cell.writes and cell.writes[-1].time == access.time):
                    cell.writes, cell.under, cell.log, cell.shown = (access,), (), None, 0
                else:
                    hazards.commit(tracked, cell, access)
                if leaves == "contents":
                    cell.defined, cell.loss = True, None
                elif leaves == "nothing":
                    spoil(tracked, cell, "layout.not-stored", access)
                if barrier := access.barrier:
                    cell.log = Log(barrier, cell.log, spans == tracked.whole)
                    if len(cell.writes) == 1 and role.track.made is None and self._ordering.takes_shortcuts:
                        cell.shown, cell.shown_on = barrier.shows, role.track
            if replaces and spans == tracked.whole:
                if tracked.reads:
                    tracked.reads = {}
                if tracked.log:
                    tracked.log = {}
            if len(cells) > len(spans):
                tracked.fuse_alike(spans)
        if hazards.racing:
            hazards.racing.clear()

    def _remember(self, tracked: Tracked, spans: Spans, read: Access) -> None:
        key = read if tracked.exhaustive else read.role
        if (known := tracked.reads.get(key)) is None:
            tracked.reads[key] = Reads(read, {spans: read})
        elif read.time >= known.latest.time:
            known.latest = known.recent[spans] = read
        else:  # it comes from a table, out of turn
            tracked.reads[read, spans] = Reads(read, {spans: read})

    # Tables

    def _unchecked(self, table: Table, track: Track, rank: int) -> list[Use]:
        if (watch := self.watches.get((table, track.root))) is None:
            members: dict[Tracked, list[Spans]] = {}
            for use in table.uses:
                if tracked := self.resources.get(use.resource):
                    members.setdefault(tracked, []).append(use.spans)
            watch = self.watches[table, track.root] = Watch(members, self._remember_from_table)
        if rank < watch.write_rank:  # this reader stands before a writer that has run
            for tracked in watch.members:
                watch.note_change(tracked)
        return [
            Use(each.facts.resource, spans, table.mode) for each in watch.unchecked for spans in watch.members[each]
        ]

    def _read_table(
        self, table: Table, op: Work, track: Track, scene: Scene, time: int, unsettled: set[Tracked]
    ) -> None:
        watch = self.watches[table, track.root]
        for tracked in list(watch.unchecked):
            if tracked.alone and not (tracked in unsettled or tracked.exhaustive):
                watch.settle(tracked, time)
        for role in track.roles.get(table.mode) or self._ordering.roles_of(table.mode, track):
            read = watch.reads[role] = Access(time, role, op.step, scene, op.rank)
            if watch.highest is None or watch.highest.rank <= read.rank:
                watch.highest = read
            if track.made is not None:
                track.made.append(read)

    def _remember_from_table(self, tracked: Tracked, spans: Spans, read: Access) -> None:
        self._remember(tracked, spans, read)
        if read.rank >= 0:
            tracked.any_rank = max(tracked.any_rank, read.rank)
            tracked.untold.append((spans, read))

    # Barriers

    def barrier(self, op: Barrier, track: Track, scene: Scene, time: int) -> None:
        ordering, resources = self._ordering, self.resources
        dependencies = ordering.begin_barrier(op, track, time)
        may_note_shown = ordering.takes_shortcuts and track.made is None and not op.opens
        for number, (effect, resource, spans) in enumerate(op.entries):
            if resource == GLOBAL or (tracked := resources.get(resource)) is None:
                continue
            if tracked.folds:
                unfold_where_cut(tracked, spans)
            dependency, whole = dependencies[number], spans == tracked.whole
            cells = tracked.cell if whole and tracked.cell else tracked.cover(spans)
            flushed = 0
            for part in ordering.flushes_of(op, dependency) if op.opens else (dependency,):
                if whole and len(cells) > WIDE and may_note_shown and not effect.action:
                    tracked.log.setdefault((effect, track), []).append(part)
                    continue
                for cell in cells:
                    if cell.writes or not tracked.alone:
                        cell.log = Log(part, cell.log, whole)
                    if may_note_shown and len(cell.writes) == 1:  # the common case: it flushes the write and shows it
                        write = cell.writes[0]
                        role = write.role
                        if role.track is track and role.mode and role.writes & part.flushes and not write.alias:
                            cell.shown = part.shows | (cell.shown if cell.shown_on is track else 0)
                            cell.shown_on, flushed = track, flushed + 1
            if effect.action:
                entry = None if effect.action in ("present", "outside") else number
                roles = track.roles.get(effect)
                role = roles[0] if roles else ordering.role_of(effect, dependency)
                access = Access(time, role, op.step, scene, -1, dependency, entry)
                self._barrier_write(tracked, spans, cells, access, flushed == len(cells))
        ordering.end_barrier(op, track, dependencies)

    def _barrier_write(self, tracked: Tracked, spans: Spans, cells: list[Cell], access: Access, flushed: bool) -> None:
        """`flushed` says that its own entry is known to flush all that the cells hold."""
        effect = access.role.effect
        assert effect
        if tracked.watches:
            tracked.note_change(spans)
        if not tracked.alone:
            self.aliases.touch(tracked, spans, access)
            cells, flushed = tracked.cover(spans), False
        for cell in cells:
            if cell.writes and not flushed:
                self.hazards.check_writes(tracked, cell, access, spans)
            self.custody.barrier_write(tracked, cell, access, effect, spans)
        if tracked.reads:
            self.hazards.check_reads(tracked, spans, access)
        if (made := access.role.track.made) is not None:
            made.append(access)
        self._commit([(tracked, spans, access, cells)])
