"""From raw findings to violations: one for each root cause, with a fix that has been tried on the plan."""

from collections.abc import Sequence

from ...documents import Plan, Receipt, ResolvedGraph, Violation
from ...waivers import Waivers
from ..search import Finding
from .causes import group_by_cause
from .draft import Draft
from .mending import Mending
from .runs import Run
from .wording import Wording


def explain(
    graph: ResolvedGraph, plan: Plan, in_plan: Sequence[Finding], in_receipt: Sequence[Finding], waivers: Waivers | None
) -> list[Violation]:
    draft = Draft(graph, plan, waivers)
    if causes := group_by_cause(draft, in_plan):
        Mending(draft, causes).run()
    causes += group_by_cause(draft, in_receipt)
    wording = Wording(graph, plan)
    return [violation for cause in causes if cause.findings for violation in wording.violations(cause)]


def explain_run(
    graph: ResolvedGraph, plan: Plan, receipt: Receipt, findings: Sequence[Finding], waivers: Waivers | None
) -> list[Violation]:
    """The plan is right, and these were found in what its receipt says was run."""
    wording = Wording(graph, plan)
    return [wording.unsafe_run(*each) for each in Run(graph, plan, receipt, waivers).explain(findings)]
