"""What the z3 engine finds in a plan's trace, in the plan's terms."""

from collections.abc import Hashable

from ..documents import HOST_QUEUE, Place, Plan, ResolvedGraph, Violation, Witness
from ..documents.ranges import Spans, describe_region, regions_of
from ..plans.names import name_of_fault, name_of_flaw, task_of
from ..plans.steps import Flaw, Step, Wanted
from ..plans.subjects import Subject
from ..plans.timeline import packet_order
from ..rules import RULES
from ..trace.findings import Party
from ..trace.ops import Create
from .faults import MOST_REPORTED, Witnessed


class PlanWords:
    def __init__(self, graph: ResolvedGraph, plan: Plan, subject: Subject) -> None:
        self._graph, self._frames = graph, subject.frames
        self._queues = [*(queue.id for queue in plan.queues), HOST_QUEUE]
        self._lists = plan.packet_lists()

    def command(self, step: Step) -> str:
        return "the packet" if step.task is None else f"task {self._graph.tasks[step.task].id!r}"

    def place(self, step: Step | Place | None, context: Step | None, entry: int | None) -> str:
        step = step if isinstance(step, Step) else context
        if step is None:
            return ""
        frame = f", frame {step.frame}" if step.frame else ""
        return f"{self._queues[step.queue]}{frame}, {step.place(entry)}"

    def resource(self, resource: Create) -> str:
        return repr(self._graph.resources[resource.about.index].id)

    def part(self, resource: Create, spans: Spans) -> str:
        regions = regions_of(self._graph.resources[resource.about.index], spans)
        return "; ".join(filter(None, map(describe_region, regions)))

    def identity(self, step: Step | None) -> Hashable:
        return step and step.place()

    def of_flaw(self, flaw: Flaw) -> Violation:
        queues = flaw.queues
        if not queues and flaw.place and (packets := self._lists.get(flaw.place.packets)):
            queues = (packets[flaw.place.packet].queue,)
        return Violation(
            flaw.rule,
            flaw.text,
            name_of_flaw(self._graph, flaw),
            RULES[flaw.rule].anchor,
            flaw.tasks,
            None if flaw.resource is None else self._graph.resources[flaw.resource].id,
            queues=tuple(dict.fromkeys(queues)),
            place=flaw.place,
            witness=Witness(flaw.events or (flaw.text,)),
        )

    def of_fault(self, witnessed: Witnessed) -> Violation:
        fault, message = witnessed.fault, witnessed.message + witnessed.fault.why_not_twins
        parties: list[Party] = [party for party in (fault.earlier, fault.later) if party and party.step]
        steps: list[Step] = [party.step for party in parties]
        if isinstance(fault.about, Wanted):
            message, steps = fault.about.text, list(fault.about.steps)
        elif len(steps) == 2 and fault.rule.startswith(("hazard.", "order.")) and _is_listed_first(*steps[::-1]):
            parties.reverse()
            steps.reverse()
        resource = fault.resource and self._graph.resources[fault.resource.about.index]
        if isinstance(fault.about, Wanted):
            tasks = fault.about.tasks
        else:
            tasks = tuple(dict.fromkeys(filter(None, (task_of(self._graph, party) for party in parties))))
        if fault.later and steps:
            entry = next((party.entry for party in reversed(parties) if party.step is steps[-1]), None)
            frame, place = steps[-1].frame, steps[-1].place(entry)
        else:  # it shows at the end of a frame
            frame, place = fault.about if isinstance(fault.about, int) else 0, None
        return Violation(
            fault.rule,
            message,
            name_of_fault(self._graph, fault),
            RULES[fault.rule].anchor,
            tasks,
            resource.id if resource else None,
            tuple(regions_of(resource, fault.spans)) if resource else (),
            tuple(dict.fromkeys(self._queues[step.queue] for step in steps)),
            frame,
            place,
            witness=Witness(witnessed.events, self._packets(witnessed, steps)),
        )

    def _packets(self, witnessed: Witnessed, steps: list[Step]) -> tuple[tuple[int, int], ...]:
        """An order of whole packets that shows the fault, if there is one."""
        assert self._frames
        rule = witnessed.fault.rule
        packets = [(step.frame, step.packet) for step in steps]
        if rule in ("order.reversed", "alias.live") or (rule == "order.after" and packets[0] == packets[1]):
            return packet_order(self._frames.frames)
        if witnessed.overtakes and len(packets) == 2:
            return packet_order(self._frames.frames, self._frames.in_flight, early=packets[1], late=packets[0])
        return ()


def more_than_listed(rule: str) -> Violation:
    """So that waiving all that is listed cannot make a wrong plan pass."""
    message = f"there are more such faults than the {MOST_REPORTED} that are listed"
    return Violation(rule, message, rule, RULES[rule].anchor, witness=Witness((message,)))


def _is_listed_first(one: Step, other: Step) -> bool:
    return one.task is not None and other.task is not None and (one.frame, one.task) < (other.frame, other.task)
