"""A broken rule as the walk sees it, before it is put into words."""

from msgspec import Struct, field

from ..documents import Place
from ..documents.ranges import Span
from .cells import Cell, Loss, Pending, Tracked
from .events import Access, Step


class Finding(Struct):
    rule: str
    place: Place | None = None
    text: str = ""
    """The message, for a rule that needs no walk to explain it."""
    tasks: tuple[str, ...] = ()
    frame: int = 0
    resource: int | None = None
    spans: list[Span] = field(default_factory=list)
    later: Access | None = None
    earlier: Access | None = None
    ordered: bool = False
    """`earlier` does execute before `later`; what is missing is the memory dependency."""
    layout: str | None = None
    owner: int | None = None
    pending: Pending | None = None
    loss: Loss | None = None
    history: tuple[Access, ...] = ()
    """The unsuperseded accesses of its cells; with a loss, as they were then."""
    previous: bool = False
    steps: tuple[Step, ...] = ()
    """A task that should follow something, preceded by that something if it is a task."""
    completion: str | None = None

    @property
    def lacks_dependency(self) -> bool:
        return not self.text and self.rule.startswith(("hazard.", "alias.hand-over", "ownership.unordered"))

    @property
    def key(self) -> tuple[object, ...]:
        """The same for the same fault in another frame or another cell."""
        earlier = self.earlier and (place_of(self.earlier), self.earlier.role.mode)
        later = self.later and self.later.role.mode
        return (
            self.rule,
            self.place,
            self.text,
            self.resource,
            later,
            earlier,
            self.loss.layout if self.loss else self.layout,
        )


def place_of(access: Access) -> Place | None:
    return access.step.place(access.entry) if access.step else None


class Findings:
    def __init__(self) -> None:
        self._by_key: dict[tuple[object, ...], Finding] = {}
        self.frame = 0
        """The one that the walk is in."""

    def add(self, finding: Finding) -> None:
        known = self._by_key.setdefault(finding.key, finding)
        if known is not finding:
            known.spans += finding.spans
            if known.frame == finding.frame:
                in_order = sorted(known.history + finding.history, key=lambda access: access.time)
                known.history = tuple({access.role: access for access in in_order}.values())

    def note(self, rule: str, text: str, place: Place | None = None, *tasks: str, resource: int | None = None) -> None:
        self.add(Finding(rule, place, text, tasks, resource=resource))

    def in_cell(
        self,
        rule: str,
        tracked: Tracked,
        cell: Cell,
        later: Access | None,
        earlier: Access | None = None,
        *,
        ordered: bool = False,
    ) -> None:
        """`later` is None at the end of a frame."""
        loss = cell.loss if cell.loss and cell.loss.culprit is earlier else None
        self.add(
            Finding(
                rule,
                place_of(later) if later else None,
                frame=self.frame,
                resource=tracked.index,
                spans=[(cell.start, cell.end)],
                later=later,
                earlier=earlier,
                ordered=ordered,
                layout=cell.layout if rule.startswith("layout") or rule == "ownership.final" else None,
                owner=cell.owner,
                pending=cell.pending,
                loss=loss,
                history=loss.earlier if loss else cell.writes + cell.reads,
                previous=tracked.is_previous,
            )
        )

    def all(self) -> list[Finding]:
        return list(self._by_key.values())
