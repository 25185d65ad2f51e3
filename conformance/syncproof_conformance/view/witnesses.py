"""A verdict with both fixes and witnesses. The fast engine has the first, and z3 the second."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from syncproof_model import fast
from syncproof_model.documents import Plan, Receipt, ResolvedGraph, Unavailable, Verdict, Violation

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
        return _completed(verdict, smt.check(graph, plan, receipt, timeout=_SECONDS_FOR_WITNESSES).violations)
    return verdict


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
