"""The fast engine: one pass over a plan, with vector clocks for order and interval maps for ranges."""

from ..documents import (
    Graph,
    Plan,
    Receipt,
    ResolvedGraph,
    Verdict,
    Violation,
    resolve_graph,
    resolve_plan,
    resolve_receipt,
)
from .search import search_plan, search_receipt


def check(graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None) -> Verdict:
    rules = broken_rules(graph, plan, receipt)
    return Verdict(not rules, tuple(Violation(rule, rule, rule) for rule in rules))


def broken_rules(graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None) -> list[str]:
    """The names of the rules that are broken. Cheaper than `check` on a wrong plan, since it explains nothing."""
    graph = resolve_graph(graph)
    plan = resolve_plan(graph, plan)
    rules = [finding.rule for finding in search_plan(graph, plan)]
    if receipt is not None:
        own, in_run = search_receipt(graph, plan, resolve_receipt(graph, plan, receipt), plan_is_right=not rules)
        rules += [finding.rule for finding in own] + ["receipt.unsafe"] * bool(in_run)
    return list(dict.fromkeys(rules))
