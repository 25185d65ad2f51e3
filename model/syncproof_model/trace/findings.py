"""A broken rule, in the trace's terms. The lowering that made the trace puts it into words."""

from typing import Any, Literal

from msgspec import Struct

from ..documents import Mode
from ..documents.ranges import Span
from ..documents.uses import why_not_twins
from .ops import Action, Create, Effect, Queue

Actor = Action | Literal["use", "mark"]


def is_race(rule: str) -> bool:
    return rule.startswith("hazard.") or rule in ("alias.hand-over", "ownership.unordered")


class Party(Struct):
    """One access."""

    actor: Actor
    step: Any
    context: Any
    queue: Queue
    resource: Create | None
    writes: bool
    mode: Mode | None = None
    effect: Effect | None = None
    entry: int | None = None


class Fault(Struct):
    rule: str
    resource: Create | None
    spans: list[Span]
    earlier: Party | None
    later: Party | None
    """None at the end of a frame."""
    ordered: bool = False
    """`earlier` does execute before `later`; what is missing is the memory dependency."""
    layout: str | None = None
    """The one that was found."""
    about: Any = None
    """Of a mark."""
    positions: tuple[int, int] = (0, 0)
    """How many operations of the trace precede the earlier and the later access."""

    @property
    def is_within_a_command(self) -> bool:
        """One command uses two resources that share memory."""
        are_uses = all(party and party.actor == "use" for party in (self.earlier, self.later))
        return self.rule == "alias.hand-over" and are_uses and self.positions[0] == self.positions[1]

    @property
    def why_not_twins(self) -> str:
        """A clause for the message of a race between two concurrent uses."""
        earlier, later = self.earlier, self.later
        return why_not_twins(earlier.mode, later.mode) if earlier and later and self.rule.startswith("hazard.") else ""

    @property
    def loose(self) -> str:
        """Why the two accesses may not meet at all. Then this is no violation, and the run is not proved either."""
        return next((p.mode.loose for p in (self.earlier, self.later) if p and p.mode and p.mode.loose), "")
