"""From raw findings to violations: one for each root cause, with a fix that has been tried on the plan."""

from collections.abc import Sequence

from ...documents import Plan, ResolvedGraph, Violation
from ...waivers import Waivers
from ..search import Finding
from .causes import Cause, group_by_cause, urgency
from .draft import Draft
from .repairs import repair
from .wording import Wording

_ROUNDS = 6
"""How often one cause is repaired and the plan checked again: a new transfer may need a wait, and then wider masks."""

_TRIAL_BUDGET = 30_000
"""Commands and barrier entries that may be checked again in all. Beyond it, fixes are proposed untried."""

_COST_OF_A_FINDING = 5

_FEW_FINDINGS = 200
"""So few get their rounds of trials even in a plan that is too large for the budget."""


def explain(
    graph: ResolvedGraph, plan: Plan, in_plan: Sequence[Finding], in_receipt: Sequence[Finding], waivers: Waivers | None
) -> list[Violation]:
    draft = Draft(graph, plan, waivers)
    causes = group_by_cause(draft, in_plan)
    _repair_in_turn(draft, causes)
    causes += group_by_cause(draft, in_receipt)
    wording = Wording(graph, plan)
    return [violation for cause in causes if cause.findings for violation in wording.violations(cause)]


def explain_run(graph: ResolvedGraph, plan: Plan, findings: Sequence[Finding]) -> list[Violation]:
    """The plan is right, and these were found in what its receipt says was run."""
    wording = Wording(graph, plan)
    return [wording.unsafe_run(cause) for cause in group_by_cause(Draft(graph, plan), findings)]


def _repair_in_turn(draft: Draft, causes: list[Cause]) -> None:
    """Repair each cause and check again. A later cause that goes away too was a consequence, and is merged."""
    count = sum(len(cause.keys) for cause in causes)
    budget = max(_ROUNDS * (count <= _FEW_FINDINGS), _TRIAL_BUDGET // (draft.size + _COST_OF_A_FINDING * count))
    owner = {key: cause for cause in causes for key in cause.keys}
    remaining = {key: finding for cause in causes for key, finding in zip(cause.keys, cause.findings, strict=True)}
    for cause in causes:
        own = [remaining[key] for key in cause.keys if key in remaining]
        if own and (draft.searches >= budget or (count > _FEW_FINDINGS and draft.searches + _ROUNDS > budget)):
            cause.edits = {(edit.action, edit.place): edit for edit in repair(draft, own)}
        elif own and (found := _try_repair(draft, cause, own, owner)) is not None:
            remaining = found
            _absorb_consequences(cause, causes, remaining)
    for cause in causes:
        cause.findings += cause.consequences


def _try_repair(
    draft: Draft, cause: Cause, own: list[Finding], owner: dict[object, Cause]
) -> dict[object, Finding] | None:
    """What remains to be found afterwards; None if nothing changed. A repair that does not work is taken back."""
    before = dict(draft.edits)
    for _ in range(_ROUNDS):
        if not (edits := repair(draft, sorted(own, key=urgency))):
            break
        cause.edits |= {(edit.action, edit.place): edit for edit in edits}
        found = draft.search()
        own = [finding for key, finding in found.items() if owner.get(key, cause) is cause]
        if not own:
            return found
    if not cause.edits:
        return None
    cause.edits, draft.edits = {}, before
    return draft.search()


def _absorb_consequences(cause: Cause, causes: list[Cause], remaining: dict[object, Finding]) -> None:
    for other in causes:
        if other is not cause and other.findings and not other.edits and remaining.keys().isdisjoint(other.keys):
            cause.consequences += other.findings
            other.findings = []
