"""The fast engine: one pass over a trace, with vector clocks for order and interval maps for ranges.

Read it in this order:

1. `walk` takes each operation in turn, and forgets what the host has waited for.
2. `bits`, `clocks`, `events` and `ordering` answer whether one access executes before another, and whether a write is
   visible to it. `branches` does that for subpasses.
3. `cells` and `memory` keep each resource's history, cut only where writes and barriers begin and end.
4. `hazards`, `custody`, `list_order` and `aliasing` are the rules.
5. `reads`, `tables` and `folds` make a wide read, a set of reads, or many rows cost about as much as one use.
6. For a plan, `search` applies waivers and `advice` groups findings by cause, proposes edits and tries them.
"""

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

    unsafe = explain_run(graph, plan, receipt, in_run, waivers) if receipt and in_run else []
    return Verdict(False, (*explain(graph, plan, in_plan, in_receipt, waivers), *unsafe))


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
