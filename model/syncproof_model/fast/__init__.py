"""The fast engine: one pass over a plan, with vector clocks for order and interval maps for ranges."""

from ..documents import (
    Graph,
    Plan,
    Receipt,
    ResolvedGraph,
    Verdict,
    resolve_graph,
    resolve_plan,
    resolve_receipt,
)
from .findings import Finding
from .search import search_plan, search_receipt


def check(graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None) -> Verdict:
    """The verdict on a plan, and on a receipt of running it. Raises `InvalidInput` if a document is not valid."""
    graph, plan, in_plan, in_receipt, in_run = _search(graph, plan, receipt)
    if not (in_plan or in_receipt or in_run):
        return Verdict(True, ())
    from .advice import explain, explain_run  # a right plan does not pay for loading it

    return Verdict(False, (*explain(graph, plan, in_plan, in_receipt), *explain_run(graph, plan, in_run)))


def broken_rules(graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None) -> list[str]:
    """The names of the rules that are broken. Cheaper than `check` on a wrong plan, since it explains nothing."""
    _, _, in_plan, in_receipt, in_run = _search(graph, plan, receipt)
    return list(dict.fromkeys([finding.rule for finding in in_plan + in_receipt] + ["receipt.unsafe"] * bool(in_run)))


def _search(
    graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None
) -> tuple[ResolvedGraph, Plan, list[Finding], list[Finding], list[Finding]]:
    graph = resolve_graph(graph)
    plan = resolve_plan(graph, plan)
    in_plan = search_plan(graph, plan)
    if receipt is None:
        return graph, plan, in_plan, [], []
    receipt = resolve_receipt(graph, plan, receipt)
    return graph, plan, in_plan, *search_receipt(graph, plan, receipt, plan_is_right=not in_plan)
