"""The `layout` and `ownership` rules: each cell's layout, owner and contents, along its accesses."""

from ..documents.ranges import Spans
from ..tables.layouts import PRESENT_LAYOUTS, UNDEFINED, allows, is_same_layout
from ..trace.ops import Effect, Expect, transfer_of
from .cells import Cell, Loss, Pending, Tracked
from .events import Access
from .findings import Report, of_state


def spoil(tracked: Tracked, cell: Cell, rule: str, culprit: Access) -> None:
    """Losing contents is legal. It breaks `rule` only if somebody needs them afterwards."""
    if cell.defined:
        cell.defined = False
        history = cell.writes + tuple(reads.latest for reads in tracked.reads.values())
        cell.loss = Loss(rule, culprit, cell.layout, cell.owner, cell.pending, history)


def cancel_release(tracked: Tracked, cell: Cell, rule: str, culprit: Access) -> None:
    spoil(tracked, cell, rule, culprit)
    cell.pending = None
    if cell.aspect:
        cell.layout = UNDEFINED


class Custody:
    def __init__(self, report: Report) -> None:
        self._report = report

    def use(self, tracked: Tracked, cell: Cell, access: Access) -> bool:
        """What a use asks of the state that its task finds. Returns whether all is well."""
        role, well = access.role, True
        assert role.mode
        if not role.mode.loose:  # it may not touch the cell at all
            self._take(tracked, cell, access)
        if cell.loss and role.mode.needs_contents:
            well = False
            self._report_loss(tracked, cell, access)
        if (layout := cell.layout) not in role.layouts:
            if layout is None or all(_suits(layout, aspect, access) for aspect in role.mode.aspects or [cell.aspect]):
                role.layouts.add(layout)
            elif not _suits(layout, cell.aspect, access):
                well = False
                self._report_layout("layout.use", tracked, cell, access)
        return well

    def barrier_write(self, tracked: Tracked, cell: Cell, access: Access, effect: Effect, spans: Spans) -> None:
        if effect.action == "acquire":
            self._acquire(tracked, cell, access, effect, spans)
            return
        if effect.action != "outside":
            self._take(tracked, cell, access)
            if effect.action == "present":
                self._present(tracked, cell, access)
            elif effect.new_layout:
                if effect.old_layout == UNDEFINED:
                    spoil(tracked, cell, "layout.discarded", access)
                elif (
                    effect.old_layout
                    and cell.layout
                    and not is_same_layout(effect.old_layout, cell.layout, cell.aspect)
                ):
                    self._report_layout("layout.old", tracked, cell, access)
                cell.layout, cell.evicted_by = effect.new_layout, None
        if effect.families:
            cell.pending = Pending(access, effect, spans)

    def _acquire(self, tracked: Tracked, cell: Cell, access: Access, effect: Effect, spans: Spans) -> None:
        pending = cell.pending
        if pending is None or transfer_of(pending.effect, pending.spans) != transfer_of(effect, spans):
            self._report(of_state("ownership.unmatched", tracked, cell, access, pending.release if pending else None))
            if effect.new_layout:  # go on as the author meant, so that one mistake is reported once
                cell.layout = effect.new_layout
        elif pending.effect.only_queue not in (None, access.role.track.queue.name):
            self._report(of_state("ownership.handoff", tracked, cell, access, pending.release))
        cell.owner, cell.pending = access.role.track.queue.family, None

    def _present(self, tracked: Tracked, cell: Cell, access: Access) -> None:
        if cell.loss:
            self._report_loss(tracked, cell, access)
        if cell.layout and cell.layout not in PRESENT_LAYOUTS:
            self._report(of_state("layout.final", tracked, cell, access))

    def expect(self, tracked: Tracked, end: Expect) -> None:
        """What a resource that outlives the frame asks of the state that it is left in."""
        for cell in tracked.cover(tracked.whole):
            if cell.loss:
                self._report_loss(tracked, cell, None)
            owner, pending = cell.owner, cell.pending
            if pending and end.handoff and pending.effect.families and pending.effect.families[1] == end.family:
                owner = end.family
            elif pending and end.is_final:
                self._report(of_state("ownership.final", tracked, cell, None))
                continue
            elif pending and cell.defined and not end.repeating and pending.effect.action == "release":
                self._report(of_state("ownership.not-owned", tracked, cell, None))
            if end.family is not None and owner not in (None, end.family):
                self._report(of_state("ownership.final", tracked, cell, None))
            if end.layout and not is_same_layout(end.layout, cell.layout, cell.aspect):
                self._report_layout("layout.final", tracked, cell, None)

    @staticmethod
    def _take(tracked: Tracked, cell: Cell, access: Access) -> None:
        """First use takes ownership. From another family, or over a pending release, it comes without the contents."""
        family = access.role.track.queue.family
        if not tracked.exclusive or (cell.owner == family and not cell.pending):
            return
        tracked.note_change(((cell.start, cell.end),))
        if cell.pending:
            cancel_release(tracked, cell, "ownership.not-owned", access)
        elif None not in (family, cell.owner) and (cell.owner, family) not in tracked.facts.keeps_contents:
            spoil(tracked, cell, "ownership.not-owned", access)
        if family is not None:  # the host has none
            cell.owner = family

    def _report_loss(self, tracked: Tracked, cell: Cell, access: Access | None) -> None:
        assert cell.loss
        if not self._report(of_state(cell.loss.rule, tracked, cell, access, cell.loss.culprit)):
            cell.loss, cell.defined = None, True

    def _report_layout(self, rule: str, tracked: Tracked, cell: Cell, access: Access | None) -> None:
        self._report(of_state("alias.live" if cell.evicted_by else rule, tracked, cell, access, cell.evicted_by))


def _suits(layout: str, aspect: str, access: Access) -> bool:
    mode = access.role.mode
    assert mode
    if mode.any_layout:
        return True
    return is_same_layout(mode.layout, layout, aspect) if mode.layout else allows(layout, aspect, mode.access)
