"""`syncproof lint`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from syncproof_model.documents import InvalidInput, Plan, ResolvedGraph, Verdict, encode, write_file
from syncproof_model.documents.files import STANDARD_STREAM
from syncproof_model.fast import check
from syncproof_model.lint import Advice, lint

from ..explain.costs import Cost, cost_of, lower_bounds, reference_for
from ..explain.wording import byte_size, counted, figure, table
from .common import GraphArgument, JsonOption, PlanArgument, load_graph, load_plan
from .output import print_json, require_outputs, say

_MOST_PRINTED = 20
_COLUMNS = {"plan": "this plan", "linted": "with advice", "reference": "reference", "lower_bound": "lower bound"}


def command(
    graph_file: GraphArgument,
    plan_file: PlanArgument,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PLAN", help="Write the plan with all the advice applied.")
    ] = None,
    show_all: Annotated[
        bool, typer.Option("--all", help=f"Print all the advice, not the first {_MOST_PRINTED} of each kind.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Find the synchronization that a right plan can do without, and compare its cost. Advice does not fail."""
    require_outputs(output, inputs=(graph_file,), as_json=as_json)  # the plan may be improved in place
    graph = load_graph(graph_file)
    plan = load_plan(plan_file, graph)
    verdict = check(graph, plan)
    if verdict.ok:
        advice, lean = lint(graph, plan)
        costs = _costs(graph, plan, lean)
        if output is not None:
            write_file(output, encode(lean))
        report = {"ok": True, "violations": (), "advice": advice, "cost": costs}
        lines = [*_advice_lines(advice, None if show_all else _MOST_PRINTED), "", *_cost_lines(costs)]
    else:
        report = {"ok": False, "violations": verdict.violations, "advice": ()}
        lines = _refusal_lines(verdict)
    if as_json:
        print_json(report)
    else:
        say(*lines, err=output == STANDARD_STREAM)
    raise typer.Exit(0 if verdict.ok else 1)


def _costs(graph: ResolvedGraph, plan: Plan, lean: Plan) -> dict[str, Cost]:
    costs = {"plan": cost_of(graph, plan), "linted": cost_of(graph, lean)}
    with suppress(InvalidInput):  # a right plan may ignore hints that leave the reference with no plan to compare
        costs["reference"] = cost_of(graph, reference_for(graph, plan).plan)
    return costs | {"lower_bound": lower_bounds(graph, plan)}


def _advice_lines(advice: Sequence[Advice], most: int | None) -> list[str]:
    kinds = Counter(item.kind for item in advice)
    lines = []
    for kind, count in sorted(kinds.items()):
        shown = [item for item in advice if item.kind == kind][:most]
        for item in shown:
            places = " and ".join(edit.place for edit in item.edits)
            lines += [f"{kind}: {item.message}", *[f"  at {places}"] * bool(places)]
        lines += [f"{kind}: and {count - len(shown):,} more; --all lists them"] * (count > len(shown))
    summary = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
    return [*lines, *[""] * bool(lines), f"The plan is right. Advice: {summary or 'none'}."]


def _cost_lines(costs: dict[str, Cost]) -> list[str]:
    rows = [["", *(_COLUMNS[column] for column in costs)]]
    for name in Cost.__struct_fields__:
        values = (getattr(cost, name) for cost in costs.values())
        rows.append([name.replace("_", " "), *map(byte_size if name == "memory" else figure, values)])
    return table(rows)


def _refusal_lines(verdict: Verdict) -> list[str]:
    count = counted(len(verdict.violations), "violation")
    return [
        *(f"{violation.rule}: {violation.message}" for violation in verdict.violations[:_MOST_PRINTED]),
        f"wrong: {count}. Only a right plan can be linted; `syncproof check` proposes fixes.",
    ]
