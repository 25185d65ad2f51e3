"""The `layout` and `ownership` rules: each cell's layout, owner and contents, along its accesses."""

from ..documents import Barrier, Mode
from ..tables.layouts import PRESENT_SRC, UNDEFINED, allows, for_aspect
from .cells import Cell, Loss, Pending, Tracked, Transfer
from .events import Access
from .findings import Findings


def spoil(cell: Cell, rule: str, culprit: Access) -> None:
    """Losing contents is legal. It breaks `rule` only if somebody needs them afterwards."""
    if cell.defined:
        cell.defined = False
        cell.loss = Loss(rule, culprit, cell.layout, cell.owner, cell.pending, cell.writes + cell.reads)


def cancel_release(cell: Cell, rule: str, culprit: Access) -> None:
    spoil(cell, rule, culprit)
    cell.pending = None
    if cell.layout:
        cell.layout = UNDEFINED


def _is_in(cell: Cell, layout: str) -> bool:
    return layout == cell.layout or for_aspect(layout, cell.aspect) == for_aspect(cell.layout or "", cell.aspect)


class Custody:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._suitable: set[tuple[Mode, str, str]] = set()

    def use(self, tracked: Tracked, cell: Cell, access: Access, mode: Mode, family: int | None) -> None:
        """What a use asks of the state that its task finds. The host has no family."""
        if tracked.exclusive and (cell.owner != family or cell.pending):
            self._take(cell, access, family)
        if cell.loss and mode.needs_contents:
            self._report_loss(tracked, cell, access)
        if (layout := cell.layout) and (mode, layout, cell.aspect) not in self._suitable:
            if _is_in(cell, mode.layout) if mode.layout else allows(layout, cell.aspect, mode.access):
                self._suitable.add((mode, layout, cell.aspect))
            else:
                self._report_layout("layout.use", tracked, cell, access)

    def transition(self, tracked: Tracked, cell: Cell, access: Access, barrier: Barrier, family: int) -> None:
        if tracked.exclusive and (cell.owner != family or cell.pending):
            self._take(cell, access, family)
        if barrier.old_layout is None or barrier.new_layout is None:
            return
        if barrier.old_layout == UNDEFINED:
            spoil(cell, "layout.discarded", access)
        elif not _is_in(cell, barrier.old_layout):
            self._report_layout("layout.old", tracked, cell, access)
        cell.layout, cell.evicted_by = barrier.new_layout, None

    def release(self, tracked: Tracked, cell: Cell, pending: Pending) -> None:
        self.transition(tracked, cell, pending.release, pending.barrier, pending.transfer.families[0])
        cell.pending = pending

    def acquire(
        self, tracked: Tracked, cell: Cell, access: Access, barrier: Barrier, transfer: Transfer, queue: str
    ) -> None:
        pending = cell.pending
        if pending is None or pending.transfer != transfer:
            self._findings.in_cell("ownership.unmatched", tracked, cell, access, pending.release if pending else None)
            if barrier.new_layout:  # go on as the author meant, so that one mistake is reported once
                cell.layout = barrier.new_layout
        elif pending.only_queue not in (None, queue):
            self._findings.in_cell("ownership.handoff", tracked, cell, access, pending.release)
        cell.owner, cell.pending = transfer.families[1], None

    def present(self, tracked: Tracked, cell: Cell, access: Access, family: int) -> None:
        if tracked.exclusive:
            self._take(cell, access, family)
        if cell.loss:
            self._report_loss(tracked, cell, access)
        if cell.layout != PRESENT_SRC:
            self._findings.in_cell("layout.final", tracked, cell, access)

    def end_frame(self, tracked: Tracked, *, repeating: bool) -> None:
        """What a resource that outlives the frame asks of the state that it is left in."""
        final = tracked.resource.final
        for cell in tracked.line.pieces:
            if cell.loss:
                self._report_loss(tracked, cell, None)
            owner, pending = cell.owner, cell.pending
            if pending and final and final.handoff and pending.transfer.families[1] == final.family:
                owner = final.family
            elif pending and final:
                self._findings.in_cell("ownership.final", tracked, cell, None)
                continue
            elif pending and cell.defined and not repeating and pending.release.step:
                self._findings.in_cell("ownership.not-owned", tracked, cell, None)
            if final and final.family is not None and owner not in (None, final.family):
                self._findings.in_cell("ownership.final", tracked, cell, None)
            if final and final.layout and not _is_in(cell, final.layout):
                self._report_layout("layout.final", tracked, cell, None)

    @staticmethod
    def _take(cell: Cell, access: Access, family: int | None) -> None:
        """First use takes ownership. From another family, or over a pending release, it comes without the contents."""
        if cell.pending:
            cancel_release(cell, "ownership.not-owned", access)
        elif family is not None and cell.owner not in (None, family):
            spoil(cell, "ownership.not-owned", access)
        if family is not None:
            cell.owner = family

    def _report_loss(self, tracked: Tracked, cell: Cell, access: Access | None) -> None:
        assert cell.loss
        self._findings.in_cell(cell.loss.rule, tracked, cell, access, cell.loss.culprit)
        cell.loss, cell.defined = None, True

    def _report_layout(self, rule: str, tracked: Tracked, cell: Cell, access: Access | None) -> None:
        self._findings.in_cell("alias.live" if cell.evicted_by else rule, tracked, cell, access, cell.evicted_by)
