"""Says what went wrong, and between whom."""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property

from ...documents import HOST_QUEUE, Plan, ResolvedGraph
from ...documents.uses import why_not_twins
from ...tables.layouts import PRESENT_SRC
from ...trace.findings import is_race
from ..events import Access
from ..search import Finding, place_of


class Messages:
    def __init__(self, graph: ResolvedGraph, plan: Plan) -> None:
        self._graph, self._plan = graph, plan
        self.queues = [*(queue.id for queue in plan.queues), HOST_QUEUE]

    def message(self, finding: Finding, what: str) -> str:
        earlier = self._actor(finding.earlier, finding) if finding.earlier else ""
        later = self._actor(finding.later, finding) if finding.later else "the end of the frame"
        assert finding.index is not None
        resource = self._graph.resources[finding.index]
        if is_race(finding.rule):
            assert finding.earlier and finding.later
            modes = finding.earlier.role.mode, finding.later.role.mode
            twins = why_not_twins(*modes) if finding.rule.startswith("hazard.") else ""
            return self._lack_of_dependency(finding, what, earlier, later) + twins
        needs = f"{later} needs the contents of {what}"
        match finding.rule:
            case "order.reversed":
                return f"{earlier} runs before {later}, but they conflict on {what} and are listed the other way"
            case "layout.use":
                assert finding.later and finding.later.role.mode
                wanted = finding.later.role.mode.layout
                return f"{later} finds {what} in {finding.layout}, " + (
                    f"not {wanted}" if wanted else "which does not allow that access"
                )
            case "layout.old":
                return f"{later} names the wrong old layout: {what} is in {finding.layout}"
            case "layout.final":
                wanted = resource.final.layout if resource.final else PRESENT_SRC
                return f"{later} finds {what} in {finding.layout}, not {wanted}"
            case "layout.discarded":
                return f"{needs}, but {earlier} discards them by starting from UNDEFINED"
            case "alias.live":
                assert finding.earlier and finding.earlier.alias
                other = self._graph.resources[finding.earlier.alias.resource.about.index].id
                needs = needs if finding.loss else f"{later} needs the layout of {what}"
                return f"{needs}, but {earlier} has overwritten that memory through {other!r}"
            case "ownership.not-owned" if finding.loss and not finding.loss.pending:
                taken = (
                    "and no transfer brings them"
                    if earlier == later
                    else f"and {earlier} takes them without a transfer"
                )
                return f"{needs}, but they belong to family {finding.loss.owner} {taken}"
            case "ownership.not-owned":
                return f"{needs}, but they were released and never acquired"
            case "ownership.unmatched" if finding.pending:
                return f"{later} takes {what}, but differs from {earlier} in its range, families or layouts"
            case "ownership.unmatched":
                return f"{later} finds no pending release of {what}"
            case "ownership.handoff":
                assert finding.pending
                return f"{later} takes {what}, which was handed over to {finding.pending.effect.only_queue!r}"
        state = "released but not acquired" if finding.pending else f"in family {finding.owner}"
        return f"{what} ends the frame {state}, which is not its `final` state"

    def _lack_of_dependency(self, finding: Finding, what: str, earlier: str, later: str) -> str:
        assert finding.earlier and finding.later
        if finding.rule == "ownership.unordered":
            return f"{later} takes {what}, but is not ordered after {earlier}"
        first = "writes" if finding.earlier.role.writes else "reads"
        second = "reads" if finding.rule == "hazard.read-after-write" or not finding.later.role.writes else "writes"
        second = "takes" if finding.later.role.actor == "present" else second
        pair = f"{earlier} {first} {what} and {later} {second} it"
        if alias := finding.earlier.alias:
            other = self._graph.resources[alias.resource.about.index].id
            pair = f"{earlier} {first} {other!r} and {later} {second} the same memory as {what}"
        if finding.rule == "hazard.signal-order":
            return f"{pair}, and only the order of a queue's signals separates them"
        if finding.rule == "hazard.write-not-visible":
            return f"{pair}; the first write is made available, but not visible to the second"
        if finding.ordered:
            return f"{pair}; they are ordered, but the write is not made available and then visible"
        return f"{pair}, but nothing orders them"

    def task(self, access: Access) -> str | None:
        return None if access.step is None or access.step.task is None else self._graph.tasks[access.step.task].id

    def _actor(self, access: Access, finding: Finding) -> str:
        role = access.role
        if access.step is None:
            completion = role.effect and role.effect.completion
            return f"the outside work {completion!r}" if completion else "the presentation engine"
        on = f"on {self.queues[role.queue]!r}"
        if role.mode:
            return f"{self.task(access)!r} ({role.mode.stage} {'|'.join(role.mode.access)} {on})"
        beside = self._beside(access, finding)
        side = "after" if role.actor == "release" else "before"
        named = {self.task(party) for party in (finding.earlier, finding.later) if party}
        actor = "presentation" if role.actor == "present" else role.actor
        return f"the {actor} at {place_of(access)} {on}" + f" ({side} {beside!r})" * (beside not in {None, *named})

    def tasks(self, finding: Finding) -> tuple[str, ...]:
        """Both parties. For a barrier write, that is the task that it serves; for a state, the use that left it."""
        parties = [access for access in (finding.earlier, finding.later) if access]
        if not finding.lacks_dependency:
            parties[:0] = [access for access in finding.history if access.role.mode][-1:]
        named = (self.task(access) or self._beside(access, finding) for access in parties)
        return tuple(dict.fromkeys(name for name in named if name is not None))

    def _beside(self, write: Access, finding: Finding) -> str | None:
        """The queue's last task to use the resource before a release, or its next one after any other barrier write."""
        if write.step is None or write.step.command is None:
            return None
        resource = write.alias.resource.about.index if write.alias else finding.index
        is_release, nearest = write.role.actor == "release", []
        for used in (resource, *(name for name, members in self._sets.items() if resource in members)):
            users = self._users.get((write.step.packets, self.queues[write.step.queue], used), [])
            position = bisect_left(users, (write.step.packet, write.step.command, "")) - is_release
            nearest += users[position : position + 1] if position >= 0 else []
        return (max if is_release else min)(nearest)[2] if nearest else None

    @cached_property
    def _users(self) -> dict[tuple[str, str, object], list[tuple[int, int, str]]]:
        """Of each resource and each set, on each queue."""
        users: dict[tuple[str, str, object], list[tuple[int, int, str]]] = defaultdict(list)
        for place, packets in self._plan.packet_lists().items():
            for position, packet in enumerate(packets):
                for number, command in enumerate(packet.commands):
                    if command.task:
                        index = self._graph.task_index[command.task]
                        for used in (
                            *(use.resource for use in self._graph.own_uses(index)),
                            *self._graph.tasks[index].sets,
                        ):
                            users[place, packet.queue, used].append((position, number, command.task))
        return users

    @cached_property
    def _sets(self) -> dict[str, set[int]]:
        return {name: {use.resource for use in uses} for name, uses in self._graph.sets.items()}
