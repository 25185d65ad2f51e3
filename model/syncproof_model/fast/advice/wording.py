"""Fills in the fields of a violation."""

from msgspec.structs import replace

from ...documents import Fix, Plan, ResolvedGraph, Violation
from ...documents.ranges import describe_region, regions_of
from ...rules import RULES
from ..search import Finding
from .causes import Cause
from .fix_wording import describe_fix, describe_nearest
from .messages import Messages

_MOST_NAMED = 4


class Wording:
    def __init__(self, graph: ResolvedGraph, plan: Plan) -> None:
        self._graph, self._plan = graph, plan
        self._messages = Messages(graph, plan)
        self._queues = self._messages.queues

    def violations(self, cause: Cause) -> list[Violation]:
        """One violation, and a further one for each other group that the cause breaks.

        A strict reading is a group of its own here, so that waiving it hides no other fault.
        """
        groups: dict[str, list[Finding]] = {}
        for finding in cause.findings:
            rule = finding.rule
            groups.setdefault(rule if RULES[rule].strict_reading else rule.partition(".")[0], []).append(finding)
        first, *others = map(self._summary, groups.values())
        edits = list(cause.edits.values())
        nearest, lacks = describe_nearest(self._plan, edits)
        first = replace(
            first, nearest=nearest, lacks=lacks, fix=describe_fix(self._graph, self._plan, first.rule, edits)
        )
        return [first, *(replace(other, fix=Fix(f"The fix for {first.name} mends this too.")) for other in others)]

    def unsafe_run(self, cause: Cause) -> Violation:
        found, rule = self._summary(cause.findings), "receipt.unsafe"
        return replace(
            found,
            rule=rule,
            message=f"with only the emitted waits, {found.rule} is broken: {found.message}",
            name=f"{rule}:{found.name}",
            anchor=RULES[rule].anchor,
            place=None,
            fix=describe_fix(self._graph, self._plan, rule, ()),
        )

    def _summary(self, findings: list[Finding]) -> Violation:
        """The first finding, with a count of the rest and the other resources that they touch."""
        first = findings[0]
        resource = None if first.index is None else self._graph.resources[first.index]
        accesses = [
            access for access in (*(first.history[-1:] if first.loss else ()), first.earlier, first.later) if access
        ]
        spans = [span for f in findings if (f.index, f.place) == (first.index, first.place) for span in f.spans]
        regions = regions_of(resource, spans) if resource and spans else []
        parts = [text for region in regions[:_MOST_NAMED] if (text := describe_region(region))]
        what = ""
        if resource:
            what = f"{'the previous ' * first.previous}{resource.id!r}"
            what += f" ({'; '.join(parts)}{'; ...' * (len(regions) > _MOST_NAMED)})" if parts else ""
        message = first.text or self._messages.message(first, what)
        if first.text and resource and repr(resource.id) not in message:
            message += f" (on {what})"
        if first.frame:
            message += f", in frame {first.frame}"
        if others := list(dict.fromkeys(f.index for f in findings if f.index not in (None, first.index))):
            named = ", ".join(repr(self._graph.resources[index or 0].id) for index in others[:_MOST_NAMED])
            message += f"; likewise {named}" + f" and {len(others) - _MOST_NAMED} more" * (len(others) > _MOST_NAMED)

        tasks = first.about.tasks if first.text else self._messages.tasks(first)
        queues = [self._queues[access.role.queue] for access in accesses if access.step]
        queues += [self._queues[step.queue] for step in first.steps]
        if not queues and first.place and (packets := self._plan.packet_lists().get(first.place.packets)):
            queues = [packets[first.place.packet].queue]
        return Violation(
            first.rule,
            message,
            first.name(self._graph),
            RULES[first.rule].anchor,
            tasks,
            resource.id if resource else None,
            tuple(regions),
            tuple(dict.fromkeys(queues)),
            first.frame,
            first.place,
            related=len({(f.place, f.index, f.earlier.time if f.earlier else 0) for f in findings}) - 1,
        )
