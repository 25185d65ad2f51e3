"""The fast engine: one pass over a trace, with vector clocks for order and interval maps for ranges."""

from ..documents import Graph, Plan, Receipt, ResolvedGraph, Verdict
from ..documents.collector import collector_paused
from ..plans.subjects import of_receipt, resolve
from ..waivers import Waivers
from .search import Finding, of_flaws, search, search_plan


@collector_paused()
def check(
    graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None, *, waivers: Waivers | None = None
) -> Verdict:
    """The verdict on a plan, and on a receipt of running it. Raises `InvalidInput` if a document is not valid."""
    graph, plan, receipt = resolve(graph, plan, receipt)
    in_plan, in_receipt, in_run = _search(graph, plan, receipt, waivers)
    if not (in_plan or in_receipt or in_run):
        return Verdict(True, ())
    from .advice import explain, explain_run  # a right plan does not pay for loading it

    return Verdict(False, (*explain(graph, plan, in_plan, in_receipt, waivers), *explain_run(graph, plan, in_run)))


def broken_rules(graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None) -> list[str]:
    """The names of the rules that are broken. Cheaper than `check` on a wrong plan, since it explains nothing."""
    in_plan, in_receipt, in_run = _search(*resolve(graph, plan, receipt), None)
    return list(dict.fromkeys([finding.rule for finding in in_plan + in_receipt] + ["receipt.unsafe"] * bool(in_run)))


def _search(
    graph: ResolvedGraph, plan: Plan, receipt: Receipt | None, waivers: Waivers | None
) -> tuple[list[Finding], list[Finding], list[Finding]]:
    in_plan = search_plan(graph, plan, waivers)
    if receipt is None:
        return in_plan, [], []
    flaws, run = of_receipt(graph, plan, receipt)
    in_run = [] if in_plan else search(graph, plan, run, waivers and waivers.for_a_run())
    return in_plan, of_flaws(graph, flaws, waivers), in_run
