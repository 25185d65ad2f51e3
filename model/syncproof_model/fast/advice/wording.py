"""Fills in the fields of a violation."""

from msgspec.structs import replace

from ...documents import Fix, Plan, ResolvedGraph, Violation
from ...documents.ranges import describe_region, regions_of
from ...rules import RULES
from ..search import Finding
from .causes import Cause
from .fix_wording import FixWording
from .messages import Messages
from .runs import Elided

_MOST_NAMED = 4


class Wording:
    def __init__(self, graph: ResolvedGraph, plan: Plan) -> None:
        self._graph, self._plan = graph, plan
        self._messages = Messages(graph, plan)
        self._fixes = FixWording(graph, plan)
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
        nearest, lacks = self._fixes.nearest(edits)
        first = replace(first, nearest=nearest, lacks=lacks, fix=self._fixes.fix(first.rule, edits, cause.tried))
        likewise = Fix(f"The fix for {first.name} mends this too.", (), cause.tried)
        return [first, *(replace(other, fix=likewise) for other in others)]

    def unsafe_run(self, cause: Cause, elided: Elided | None) -> Violation:
        found, rule = self._summary(cause.findings), "receipt.unsafe"
        if elided:
            lacks = f"its wait for {elided.wait.queue!r} to reach {elided.wait.value} in this run"
            fix = self._fixes.emitting(elided.wait, elided.place, elided.submission, elided.tried)
            found = replace(found, nearest=elided.place, lacks=lacks, fix=fix)
        return replace(
            found,
            rule=rule,
            message=f"with only the emitted waits, {found.rule} is broken: {found.message}",
            name=f"{rule}:{found.name}",
            anchor=RULES[rule].anchor,
            fix=found.fix or self._fixes.fix(rule, (), tried=False),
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
        frame = first.steps[-1].frame if first.steps else first.frame
        source = first.earlier.step if first.earlier else first.steps[0] if len(first.steps) > 1 else None
        return Violation(
            first.rule,
            message,
            first.name(self._graph),
            RULES[first.rule].anchor,
            tasks,
            resource.id if resource else None,
            tuple(regions),
            tuple(dict.fromkeys(queues)),
            frame,
            first.place,
            source.place(first.earlier.entry if first.earlier else None) if source else None,
            frame - source.frame if source else 0,
            related=len({(f.place, f.index, f.earlier.time if f.earlier else 0) for f in findings}) - 1,
        )
