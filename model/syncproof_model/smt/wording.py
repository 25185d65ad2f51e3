"""Bad executions, in plain words."""

from collections.abc import Hashable, Iterable
from typing import Any, Protocol

from ..documents.ranges import Spans
from ..trace.findings import Fault
from ..trace.ops import Create
from .cells import Cell
from .events import Access, Event
from .faults import Witnessed


class Words(Protocol):
    """What the lowering calls the things in its trace."""

    def command(self, step: Any) -> str: ...
    def place(self, step: Any, context: Any, entry: int | None) -> str: ...
    def resource(self, resource: Create) -> str: ...
    def part(self, resource: Create, spans: Spans) -> str: ...
    def identity(self, step: Any) -> Hashable:
        """Equal for what a user sees as one command, in whichever frame."""


class Narrator:
    def __init__(self, words: Words) -> None:
        self.words = words

    def overtaking(self, rule: str, first: Access, second: Access, cell: Cell, gate: Event | None) -> Witnessed:
        message = f"{self.noun(second)} can run before {self.noun(first)}: no chain of dependencies orders them"
        events = [f"{self.event(gate)} is met without {self.noun(first)}"] if gate else []
        events += [self.deed(second), f"only then: {self.deed(first)}"]
        return Witnessed(fault_of(rule, cell, first, second), message, tuple(events), overtakes=True)

    def reversed(self, first: Access, second: Access, cell: Cell) -> Witnessed:
        message = f"{self.noun(second)} is ordered before {self.noun(first)}, against the order of the list"
        events = self.deed(second), f"only then: {self.deed(first)}"
        return Witnessed(fault_of("order.reversed", cell, first, second), message, events)

    def stale(
        self, rule: str, first: Access, second: Access, cell: Cell, flush: Event | None, show: Event | None
    ) -> Witnessed:
        """`flush` is the first dependency that makes the write available, and `show` the last to show to `second`."""
        if flush is None:
            lack = "nothing makes the write available"
            events = [self.deed(first), "the write stays in a cache"]
        elif show is None:
            lack = f"nothing makes the write visible to {_kinds(second.kinds)}"
            events = [f"{self._what(second.event)} has the old data in its cache", self.deed(first)]
        else:
            lack = f"no chain leads from {self.event(flush)}, which makes it available, to {self.event(show)}"
            events = [f"{self.event(show)} shows the old data", self.deed(first)]
        message = f"{self.noun(second)} follows {self.noun(first)}, but may not see it: {lack}"
        fault = fault_of(rule, cell, first, second)
        fault.ordered = True
        return Witnessed(fault, message, (*events, f"{self.deed(second)}, and finds stale data"))

    def event(self, event: Event) -> str:
        place = self.words.place(event.step, event.context, event.entry)
        return self._what(event) + (f" ({place})" if place else "")

    def noun(self, access: Access) -> str:
        name = self.words.resource(access.instance.facts)
        if access.action in (None, "outside"):
            return f"the {'write' if access.writes else 'read'} of {name} by {self._what(access.event)}"
        return (
            f"{access.event.what} of {name} "
            f"({self.words.place(access.event.step, access.event.context, access.event.entry)})"
        )

    def deed(self, access: Access) -> str:
        facts = access.instance.facts
        where = self.words.part(facts, access.spans)
        how = f" as {_kinds(access.kinds)}" if access.kinds else ""
        if access.effect and access.effect.new_layout:
            how = f", from {access.effect.old_layout} to {access.effect.new_layout}"
        verb = "takes" if access.action == "present" else "writes" if access.writes else "reads"
        return f"{self.event(access.event)} {verb} {self.words.resource(facts)}{f' ({where})' if where else ''}{how}"

    def subject(self, access: Access) -> Hashable:
        """Equal for what a user sees as one access, though it has several stages, cells or frames."""
        identity = self.words.identity(access.event.step)
        return identity, access.event.entry, self.words.resource(access.instance.facts), access.writes

    def _what(self, event: Event) -> str:
        return event.what or self.words.command(event.step)


def fault_of(rule: str, cell: Cell, first: Access | None, second: Access | None) -> Fault:
    """The two in the order of the trace."""
    if first and second and first.number > second.number:
        first, second = second, first
    fault = Fault(
        rule, cell.instance.facts, [cell.span], first.party() if first else None, second.party() if second else None
    )
    fault.positions = first.event.time if first else 0, second.event.time if second else 0
    return fault


def _kinds(kinds: Iterable[tuple[str, str]]) -> str:
    return " and ".join(f"{access} in {stage}" for stage, access in sorted(kinds))
