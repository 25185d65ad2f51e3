"""A verdict with both fixes and witnesses. The fast engine has the first, and z3 the second."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from syncproof_model import fast
from syncproof_model.documents import Barrier, Fix, Plan, Receipt, ResolvedGraph, Unavailable, Verdict, Violation
from syncproof_model.lint.idle import made_plain
from syncproof_model.lint.sites import Site, changed, is_barrier_write, sites_of
from syncproof_model.trace.effects import transfer_half

_SECONDS_FOR_WITNESSES = 5
_MOST_VIOLATIONS = 50
_ASKING = "`syncproof view --engine z3` waits for one."


class Illustrated(NamedTuple):
    verdict: Verdict
    remark: str = ""
    """Why some violations have no witness, if the solver is to blame."""


def illustrated_verdict(graph: ResolvedGraph, plan: Plan, receipt: Receipt | None, *, by_z3: bool) -> Illustrated:
    """One engine's verdict, with what the other adds to the same faults. Unasked, z3 gets only a short while."""
    verdict = fast.check(graph, plan, receipt)
    if verdict.ok and not by_z3:
        return Illustrated(verdict)
    if not by_z3 and len(verdict.violations) > _MOST_VIOLATIONS:
        return Illustrated(verdict, f"With so many violations, no witness is looked for. {_ASKING}")
    from syncproof_model import smt  # a right plan does not pay for loading z3

    if by_z3:
        return Illustrated(_with_fixes(smt.check(graph, plan, receipt), verdict.violations))
    graph, plan = _faulty_part(graph, plan, verdict.violations)
    try:
        twins = _Twins(smt.check(graph, plan, receipt, timeout=_SECONDS_FOR_WITNESSES).violations)
    except Unavailable as error:
        return Illustrated(verdict, f"No witness was found: {error}. {_ASKING}")
    witnessed = (replace(each, witness=(twins.of(each) or each).witness) for each in verdict.violations)
    return Illustrated(Verdict(verdict.ok, tuple(witnessed)))


def _faulty_part(graph: ResolvedGraph, plan: Plan, violations: Sequence[Violation]) -> tuple[ResolvedGraph, Plan]:
    """Every place and every execution dependency stays, but only the resources of `violations` are still accessed."""
    if any(violation.group in ("alias", "barrier", "queue", "receipt") for violation in violations):
        return graph, plan
    faulty = {violation.resource for violation in violations}
    queues = {queue.id: queue for queue in plan.queues}
    order_only: dict[Site, Barrier] = {}
    for site, packet, entry in sites_of(plan):
        if isinstance(entry, Barrier) and entry.resource and entry.resource not in faulty and is_barrier_write(entry):
            order_only[site] = made_plain(entry, transfer_half(entry, queues[packet.queue]))
    resources = tuple(
        resource if resource.id in faulty else replace(resource, final=None) for resource in graph.resources
    )
    uses = tuple(
        tuple(use for use in own if resources[use.resource].id in faulty or graph.on_host(task))
        for task, own in enumerate(graph.uses)
    )
    return replace(graph, resources=resources, uses=uses), replace(changed(plan, order_only), memory=None)


def _with_fixes(verdict: Verdict, causes: Sequence[Violation]) -> Verdict:
    """z3 lists findings, and the fast engine their causes. A cause that is like none of the findings is listed too."""
    twins, used = _Twins(causes), set()
    of_resource = {cause.resource: cause for cause in reversed(causes)}
    violations = []
    for violation in verdict.violations:
        if (twin := twins.of(violation)) and twin not in used:
            used.add(twin)
            violation = replace(twin, rule=violation.rule, message=violation.message, witness=violation.witness)
        elif cause := twin or of_resource.get(violation.resource) or next(iter(causes), None):
            violation = replace(violation, fix=Fix(f"See the fix for {cause.name}."))
        violations.append(violation)
    return Verdict(verdict.ok, (*(cause for cause in causes if cause not in used and not verdict.ok), *violations))


class _Twins:
    """Finds another engine's violation for the same fault."""

    def __init__(self, others: Sequence[Violation]) -> None:
        self._known = {key: other for other in reversed(others) for key in _identities(other)}

    def of(self, violation: Violation) -> Violation | None:
        return next((self._known[key] for key in _identities(violation) if key in self._known), None)


def _identities(violation: Violation) -> list[object]:
    """The closest first. The engines may name different ends of one fault, or different rules of one group."""
    fault, tasks = (violation.group, violation.resource), frozenset(violation.tasks)
    identities: list[object] = [(violation.name, violation.place), (fault, tasks, violation.place), violation.name]
    if len(tasks) > 1:
        identities.append((fault, tasks))
    if violation.place:
        identities.append((violation.rule, violation.resource, violation.place))
    return identities
