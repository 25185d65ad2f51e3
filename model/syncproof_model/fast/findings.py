"""A broken rule as the walk sees it, before it is put into words."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from ..documents.ranges import Span
from ..trace.findings import Fault, Party
from ..trace.ops import Create
from .cells import Cell, Loss, Pending, Tracked
from .events import Access


class Found(Struct):
    rule: str
    resource: Create | None
    spans: list[Span] = field(default_factory=list)
    later: Access | None = None
    """None at the end of a frame."""
    earlier: Access | None = None
    ordered: bool = False
    """`earlier` does execute before `later`; what is missing is the memory dependency."""
    layout: str | None = None
    owner: int | None = None
    pending: Pending | None = None
    loss: Loss | None = None
    history: tuple[Access, ...] = ()
    """The unsuperseded accesses of its cells; with a loss, as they were then."""
    about: Any = None

    def as_fault(self) -> Fault:
        earlier, later = (party_of(access, self.resource) if access else None for access in (self.earlier, self.later))
        positions = self.earlier.time if self.earlier else 0, self.later.time if self.later else 0
        spans = self.spans[:]
        return Fault(self.rule, self.resource, spans, earlier, later, self.ordered, self.layout, self.about, positions)


Report = Callable[[Found], bool]
"""Takes each finding, and says whether it is waived."""


def party_of(access: Access, resource: Create | None) -> Party:
    role, resource = access.role, access.alias.resource if access.alias else resource
    context, queue = access.scene.context, role.track.queue
    return Party(
        role.actor, access.step, context, queue, resource, bool(role.writes), role.mode, role.effect, access.entry
    )


def of_state(rule: str, tracked: Tracked, cell: Cell, later: Access | None, earlier: Access | None = None) -> Found:
    """`later` finds a layout, an owner or contents that it cannot work with."""
    loss = cell.loss if cell.loss and cell.loss.culprit is earlier else None
    layout = cell.layout if rule.startswith("layout") or rule == "ownership.final" else None
    history = loss.earlier if loss else tracked.history(cell)
    spans = [(cell.start, cell.end)]
    return Found(rule, tracked.facts, spans, later, earlier, False, layout, cell.owner, cell.pending, loss, history)
