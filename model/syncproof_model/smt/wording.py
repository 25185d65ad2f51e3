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
        self, rule: str, first: Access, second: Access, cell: Cell, done: list[Event], packets: Order
    ) -> Violation:
        message = f"{self.noun(second)} can run before {self.noun(first)}: no chain of dependencies orders them"
        events = [f"{describe_event(event)} is met, without waiting for {first.event.what}" for event in done]
        events += [self.deed(second), f"only then: {self.deed(first)}"]
        return self.report(rule, message, cell, [first, second], events, packets)

    def reversed(self, first: Access, second: Access, cell: Cell, packets: Order) -> Violation:
        message = f"{self.noun(second)} is ordered before {self.noun(first)}, against the order of the list"
        events = [self.deed(second), f"only then: {self.deed(first)}"]
        return self.report("order.reversed", message, cell, [first, second], events, packets)

    def stale(
        self, rule: str, first: Access, second: Access, cell: Cell, flushes: list[Event], shows: list[Event]
    ) -> Violation:
        if not flushes:
            lack = "nothing makes the write available, so it stays in a cache"
        elif not shows:
            lack = f"nothing that follows it makes the write visible to {_kinds(second.kinds)}"
        else:
            lack = (
                f"{describe_event(shows[-1])} can happen before {describe_event(flushes[0])} makes the write available"
            )
        message = f"{self.noun(second)} follows {self.noun(first)}, but may not see it: {lack}"
        events = [self.deed(first), lack, f"{self.deed(second)}, on top of stale data"]
        return self.report(rule, message, cell, [first, second], events)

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
