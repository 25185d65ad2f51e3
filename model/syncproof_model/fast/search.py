"""All findings of a plan, and of its receipt."""

from ..documents import Plan, Receipt, ResolvedGraph
from .findings import Finding, Findings
from .lifecycle import check_lifecycle
from .placement import check_placement
from .receipts import check_submissions
from .walk import unroll, walk


def search_plan(graph: ResolvedGraph, plan: Plan) -> list[Finding]:
    findings = Findings()
    check_placement(graph, plan, findings)
    return findings.all() + walk(graph, plan, unroll(graph, plan))


def search_receipt(
    graph: ResolvedGraph, plan: Plan, receipt: Receipt, *, plan_is_right: bool
) -> tuple[list[Finding], list[Finding]]:
    """What is wrong with the receipt itself, and the rules that its run breaks although the plan does not."""
    findings = Findings()
    run = check_submissions(graph, plan, receipt, findings)
    check_lifecycle(plan, receipt, findings)
    return findings.all(), walk(graph, plan, run) if run and plan_is_right else []
