"""Puts findings into words, and into the fields of a violation."""

from zlib import crc32

from msgspec.structs import replace

from ...documents import HOST_QUEUE, Fix, Plan, ResolvedGraph, Violation
from ...documents.ranges import describe_region, regions_of
from ...rules import RULES
from ...tables.layouts import PRESENT_SRC
from ..events import Access
from ..findings import Finding, place_of
from .causes import Cause
from .fix_wording import describe_fix, describe_nearest

_MOST_NAMED = 4


class Wording:
    def __init__(self, graph: ResolvedGraph, plan: Plan) -> None:
        self._graph, self._plan = graph, plan
        self._queues = [*(queue.id for queue in plan.queues), HOST_QUEUE]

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
        resource = None if first.resource is None else self._graph.resources[first.resource]
        accesses = [access for access in (first.earlier, first.later) if access]
        spans = [span for f in findings if (f.resource, f.place) == (first.resource, first.place) for span in f.spans]
        regions = regions_of(resource, spans) if resource and spans else []
        parts = [text for region in regions[:_MOST_NAMED] if (text := describe_region(region))]
        what = ""
        if resource:
            what = f"{'the previous ' * first.previous}{resource.id!r}"
            what += f" ({'; '.join(parts)}{'; ...' * (len(regions) > _MOST_NAMED)})" if parts else ""
        message = first.text or self._message(first, what)
        if first.text and resource and repr(resource.id) not in message:
            message += f" (on {what})"
        if first.frame:
            message += f", in frame {first.frame}"
        if others := list(dict.fromkeys(f.resource for f in findings if f.resource not in (None, first.resource))):
            named = ", ".join(repr(self._graph.resources[index or 0].id) for index in others[:_MOST_NAMED])
            message += f"; likewise {named}" + f" and {len(others) - _MOST_NAMED} more" * (len(others) > _MOST_NAMED)

        tasks = first.tasks or tuple(dict.fromkeys(task for task in map(self._task, accesses) if task is not None))
        queues = [self._queues[access.role.queue] for access in accesses if access.step]
        queues += [self._queues[step.queue] for step in first.steps]
        if not queues and first.place and (packets := self._plan.packet_lists().get(first.place.packets)):
            queues = [packets[first.place.packet].queue]
        actors = first.tasks[:2] or [self._task(access) or access.role.actor for access in accesses]
        if first.text and not actors:
            actors = [f"{crc32(first.text.encode(errors='replace')):08x}"]
        name = ":".join([first.rule, *([resource.id] if resource else []), *actors])
        return Violation(
            first.rule,
            message,
            "".join(c if c.isprintable() and not c.isspace() else "_" for c in name),
            RULES[first.rule].anchor,
            tasks,
            resource.id if resource else None,
            tuple(regions),
            tuple(dict.fromkeys(queues)),
            first.frame,
            first.place,
            related=len({(f.place, f.resource, f.earlier.time if f.earlier else 0) for f in findings}) - 1,
        )

    def _message(self, finding: Finding, what: str) -> str:
        earlier = self._actor(finding.earlier) if finding.earlier else ""
        later = self._actor(finding.later) if finding.later else "the end of the frame"
        assert finding.resource is not None
        resource = self._graph.resources[finding.resource]
        if finding.lacks_dependency:
            return self._lack_of_dependency(finding, what, earlier, later)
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
                other = self._graph.resources[finding.earlier.alias.resource].id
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
                return f"{later} of {what} differs from {earlier} in its range, families or layouts"
            case "ownership.unmatched":
                return f"{later} finds no pending release of {what}"
            case "ownership.handoff":
                assert finding.pending
                return f"{later} takes {what}, which was handed over to {finding.pending.only_queue!r}"
        state = "released but not acquired" if finding.pending else f"in family {finding.owner}"
        return f"{what} ends the frame {state}, which is not its `final` state"

    def _lack_of_dependency(self, finding: Finding, what: str, earlier: str, later: str) -> str:
        assert finding.earlier and finding.later
        if finding.rule == "ownership.unordered":
            return f"{later} of {what} is not ordered after {earlier}"
        first = "writes" if finding.earlier.role.writes else "reads"
        second = "reads" if finding.rule == "hazard.read-after-write" or not finding.later.role.writes else "writes"
        pair = f"{earlier} {first} {what} and {later} {second} it"
        if alias := finding.earlier.alias:
            other = self._graph.resources[alias.resource].id
            pair = f"{earlier} {first} {other!r} and {later} {second} the same memory as {what}"
        if finding.rule == "hazard.signal-order":
            return f"{pair}, and only the order of a queue's signals separates them"
        if finding.ordered:
            return f"{pair}; they are ordered, but the write is not made available and then visible"
        return f"{pair}, but nothing orders them"

    def _task(self, access: Access) -> str | None:
        return None if access.step is None or access.step.task is None else self._graph.tasks[access.step.task].id

    def _actor(self, access: Access) -> str:
        role = access.role
        if access.step is None:
            return f"the outside work {role.completion!r}" if role.completion else "the presentation engine"
        on = f"on {self._queues[role.queue]!r}"
        if role.mode:
            return f"{self._task(access)!r} ({role.mode.stage} {'|'.join(role.mode.access)} {on})"
        at = f" at {place_of(access)}" if access.step.packets.startswith("$") else ""
        return f"the {role.actor}{at} {on}"
