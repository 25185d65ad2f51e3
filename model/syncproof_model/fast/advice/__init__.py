"""From raw findings to violations: one for each root cause, with a fix that has been tried on the plan."""

from collections.abc import Sequence

from ...documents import Edit, Plan, ResolvedGraph, Violation
from ..findings import Finding
from .causes import Cause, group_by_cause
from .draft import Draft
from .repairs import repair
from .wording import Wording

_ROUNDS = 6
"""How often one cause is repaired and the plan checked again: a new transfer may need a wait, and then wider masks."""

_TRIAL_BUDGET = 30_000
"""Commands and barrier entries that may be checked again in all. Beyond it, fixes are proposed untried."""


def explain(
    graph: ResolvedGraph, plan: Plan, in_plan: Sequence[Finding], in_receipt: Sequence[Finding]
) -> list[Violation]:
    draft = Draft(graph, plan)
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
    trials = max(_ROUNDS, _TRIAL_BUDGET // draft.size)
    owner = {draft.identity(finding): cause for cause in causes for finding in cause.findings}
    open_findings = {draft.identity(finding): finding for cause in causes for finding in cause.findings}
    for cause in causes:
        own = [open_findings[key] for key in cause.keys if key in open_findings]
        before = dict(draft.edits) if trials > 0 else {}
        for _ in range(_ROUNDS):
            edits = repair(draft, own)
            cause.edits |= {(edit.action, edit.place): edit for edit in edits}
            if not edits or trials <= 0:
                break
            trials -= 1
            found = {draft.identity(finding): finding for finding in draft.search()}
            if any(key not in owner and finding.rule.startswith("timeline") for key, finding in found.items()):
                cause.edits = {}
                open_findings = _undo(draft, before)
                break
            open_findings = found
            own = [finding for key, finding in found.items() if owner.setdefault(key, cause) is cause]
            _absorb_consequences(cause, causes, found)
    for cause in causes:
        cause.findings += cause.consequences


def _undo(draft: Draft, edits: dict[object, Edit]) -> dict[object, Finding]:
    """The repair would deadlock, so none is proposed."""
    draft.edits = edits
    return {draft.identity(finding): finding for finding in draft.search()}


def _absorb_consequences(cause: Cause, causes: list[Cause], remaining: dict[object, Finding]) -> None:
    for other in causes:
        if other is not cause and other.findings and not other.edits and remaining.keys().isdisjoint(other.keys):
            cause.consequences += other.findings
            other.findings = []
