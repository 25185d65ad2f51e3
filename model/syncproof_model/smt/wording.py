"""Faults between accesses, in plain words."""

from collections.abc import Iterable, Sequence

from ..documents import Violation
from ..documents.ranges import describe_region, regions_of
from .cells import Cell
from .events import Access, Event
from .faults import violation
from .runs import Run

Order = Sequence[tuple[int, int]]


def describe_event(event: Event) -> str:
    if event.batch is None or event.place is None:
        return event.what
    frame = f", frame {event.batch.frame}" if event.batch.frame else ""
    return f"{event.what} ({event.queue}{frame}, {event.place})"


class Narrator:
    def __init__(self, run: Run) -> None:
        self.graph = run.graph

    def overtaking(
        self, rule: str, first: Access, second: Access, cell: Cell, gate: Event | None, packets: Order
    ) -> Violation:
        message = f"{self.noun(second)} can run before {self.noun(first)}: no chain of dependencies orders them"
        events = [f"{describe_event(gate)} is met without {self.noun(first)}"] if gate else []
        events += [self.deed(second), f"only then: {self.deed(first)}"]
        return self.report(rule, message, cell, [first, second], events, packets)

    def reversed(self, first: Access, second: Access, cell: Cell, packets: Order) -> Violation:
        message = f"{self.noun(second)} is ordered before {self.noun(first)}, against the order of the list"
        events = [self.deed(second), f"only then: {self.deed(first)}"]
        return self.report("order.reversed", message, cell, [first, second], events, packets)

    def stale(
        self, rule: str, first: Access, second: Access, cell: Cell, flush: Event | None, show: Event | None
    ) -> Violation:
        """`flush` is the first dependency that makes the write available, and `show` the last to show to `second`."""
        if flush is None:
            lack = "nothing makes the write available"
            events = [self.deed(first), "the write stays in a cache"]
        elif show is None:
            lack = f"nothing makes the write visible to {_kinds(second.kinds)}"
            events = [f"{second.event.what} has the old data in its cache", self.deed(first)]
        else:
            lack = f"no chain leads from {describe_event(flush)}, which makes it available, to {describe_event(show)}"
            events = [f"{describe_event(show)} shows the old data", self.deed(first)]
        message = f"{self.noun(second)} follows {self.noun(first)}, but may not see it: {lack}"
        return self.report(
            rule, message, cell, [first, second], [*events, f"{self.deed(second)}, and finds stale data"]
        )

    def report(
        self,
        rule: str,
        message: str,
        cell: Cell,
        accesses: Sequence[Access],
        events: Iterable[str],
        packets: Order = (),
    ) -> Violation:
        """A violation at the last of `accesses`."""
        resource = self.graph.resources[cell.instance.resource]
        return violation(
            rule,
            message,
            events=events,
            packets=packets,
            tasks=[self.graph.tasks[access.task].id for access in accesses if access.task is not None],
            parties=[a.action if a.task is None else self.graph.tasks[a.task].id for a in accesses],
            resource=resource.id,
            ranges=regions_of(resource, [cell.span]),
            queues=[access.event.queue for access in accesses if access.event.queue],
            frame=accesses[-1].frame if accesses else 0,
            place=accesses[-1].event.place if accesses else None,
        )

    def noun(self, access: Access) -> str:
        name = self.graph.resources[access.instance.resource].id
        if access.use or access.action == "outside":
            return f"the {'write' if access.writes else 'read'} of {name!r} by {access.event.what}"
        return f"{access.event.what} of {name!r} at {access.event.place}"

    def deed(self, access: Access) -> str:
        resource = self.graph.resources[access.instance.resource]
        where = "; ".join(filter(None, map(describe_region, regions_of(resource, access.spans))))
        how = f" as {_kinds(access.kinds)}" if access.kinds else ""
        if access.entry and access.entry.new_layout:
            how = f", from {access.entry.old_layout} to {access.entry.new_layout}"
        verb = "takes" if access.action == "present" else "writes" if access.writes else "reads"
        return f"{describe_event(access.event)} {verb} {resource.id!r}{f' ({where})' if where else ''}{how}"


def _kinds(kinds: Iterable[tuple[str, str]]) -> str:
    return " and ".join(f"{access} in {stage}" for stage, access in sorted(kinds))
