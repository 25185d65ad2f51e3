"""A verdict with both fixes and witnesses. The fast engine has the first, and z3 the second."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from syncproof_model import fast
from syncproof_model.documents import Barrier, Plan, Receipt, ResolvedGraph, Unavailable, Verdict, Violation
from syncproof_model.lint.idle import made_plain
from syncproof_model.lint.sites import Site, changed, is_barrier_write, sites_of
from syncproof_model.trace.effects import transfer_half

_SECONDS_FOR_WITNESSES = 10


def illustrated_verdict(graph: ResolvedGraph, plan: Plan, receipt: Receipt | None, *, by_z3: bool) -> Verdict:
    """One engine's verdict, with what the other adds to the same faults. Unasked, z3 gets only a short while."""
    verdict = fast.check(graph, plan, receipt)
    if verdict.ok and not by_z3:
        return verdict
    from syncproof_model import smt  # a right plan does not pay for loading z3

    if by_z3:
        return _completed(smt.check(graph, plan, receipt), verdict.violations)
    with suppress(Unavailable):
        graph, plan = _faulty_part(graph, plan, verdict.violations)
        return _completed(verdict, smt.check(graph, plan, receipt, timeout=_SECONDS_FOR_WITNESSES).violations)
    return verdict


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


def _completed(verdict: Verdict, others: Sequence[Violation]) -> Verdict:
    known = {key: other for other in reversed(others) for key in _identities(other)}

    def completed(violation: Violation) -> Violation:
        twin = next((known[key] for key in _identities(violation) if key in known), violation)
        return replace(violation, fix=violation.fix or twin.fix, witness=violation.witness or twin.witness)

    return Verdict(verdict.ok, tuple(map(completed, verdict.violations)))


def _identities(violation: Violation) -> list[object]:
    """The closest first. The engines may name different ends of one fault, or different rules of one group."""
    fault, tasks = (violation.group, violation.resource), frozenset(violation.tasks)
    identities: list[object] = [(fault, tasks, violation.place)]
    if len(tasks) > 1:
        identities.append((fault, tasks))
    if violation.place:
        identities.append((violation.rule, violation.resource, violation.place))
    return identities
