"""`syncproof lint`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from math import inf
from typing import Annotated

import typer
from msgspec.structs import asdict

from syncproof_model.documents import InvalidInput, Plan, ResolvedGraph, Verdict, encode, write_file
from syncproof_model.documents.files import STANDARD_STREAM
from syncproof_model.fast import check
from syncproof_model.lint import Advice, WrongPlan, lint_within
from syncproof_model.lint.calls import KEPT_BECAUSE, CallAdvice, CallLint, Excerpt, lint_excerpt
from syncproof_model.waivers import read_waivers

from ..explain.costs import Cost, cost_of, lower_bounds, reference_for
from ..explain.wording import byte_size, counted, figure, table
from .common import JsonOption, load_subject
from .output import print_json, require_outputs, say
from .recordings import FramesOption, OptionalPlanArgument, SubjectArgument, is_recording, load_excerpt

_MOST_PRINTED = 20
_MOST_CALLS = 5
_EFFORT = 2_000_000
"""Links of chains: a few seconds' worth."""
_COLUMNS = {"plan": "this plan", "linted": "with advice", "reference": "reference", "lower_bound": "lower bound"}


def command(
    file: SubjectArgument,
    plan_file: OptionalPlanArgument = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PLAN", help="Write the plan with all the advice applied.")
    ] = None,
    show_all: Annotated[
        bool,
        typer.Option(
            "--all", help=f"Examine all of a large plan, and print more than {_MOST_PRINTED} items of each kind."
        ),
    ] = False,
    as_json: JsonOption = False,
    frames: FramesOption = None,
    waivers_file: Annotated[
        str | None, typer.Option("--waivers", metavar="FILE", help="Findings of a recording to let pass.")
    ] = None,
) -> None:
    """Find the synchronization that a right recording or plan can do without. Advice does not fail."""
    require_outputs(output, inputs=(file,), as_json=as_json)  # the plan may be improved in place
    most, own = None if show_all else _MOST_PRINTED, {"--frames": frames, "--waivers": waivers_file}
    if is_recording(file, plan_file, for_plans={"--output": output}, for_recordings=own):
        excerpt = load_excerpt(file, frames, read_waivers(waivers_file) if waivers_file else None)
        raise typer.Exit(_lint_recording(excerpt, most, as_json=as_json))
    graph, plan, _ = load_subject(file, plan_file)
    try:
        (advice, lean), unexamined = lint_within(graph, plan, inf if show_all else _EFFORT)
        verdict = Verdict(True, ())
    except WrongPlan:
        verdict = check(graph, plan)
    if verdict.ok:
        costs = _costs(graph, plan, lean, with_reference=not unexamined)
        if output is not None:
            write_file(output, encode(lean))
        report = {"ok": True, "violations": (), "advice": advice, "cost": costs, "unexamined": unexamined}
        stopped = f"Lint stopped before the last {unexamined:,} waits and barrier entries; --all takes the time."
        lines = [
            *_advice_lines(advice, most, "The plan is right."),
            *[stopped] * bool(unexamined),
            "",
            *_cost_lines(costs),
        ]
    else:
        report = {"ok": False, "violations": verdict.violations, "advice": ()}
        lines = _refusal_lines(verdict, "plan")
    if as_json:
        print_json(report)
    else:
        say(*lines, err=output == STANDARD_STREAM)
    raise typer.Exit(0 if verdict.ok else 1)


def _lint_recording(excerpt: Excerpt, most: int | None, *, as_json: bool) -> int:
    verdict = excerpt.verdict
    advice, stated, not_judged = lint_excerpt(excerpt) if verdict.ok else CallLint([], 0, Counter())
    if as_json:
        frames = {"first": excerpt.frames[0], "last": excerpt.frames[1], "count": excerpt.frame_count}
        print_json({**asdict(verdict), "advice": advice, "frames": frames, "stated": stated, "not_judged": not_judged})
    elif verdict.ok:
        opening = f"The recording {'is right' if verdict.proved else 'has no violation'}."
        say(
            *_advice_lines(advice, most, opening),
            f"Of {stated:,} barrier entries, waits and subpass dependencies in {excerpt.describe()}, "
            f"{stated - not_judged.total():,} were judged.",
            *(f"  {count:,} {KEPT_BECAUSE[why]}" for why, count in not_judged.most_common()),
            *(f"unchecked: {each.reason} ({each.count:,})" for each in verdict.unchecked),
        )
    else:
        say(*_refusal_lines(verdict, "recording"), "To lint it all the same, name its findings in --waivers.")
    return 0 if verdict.ok else 1


def _costs(graph: ResolvedGraph, plan: Plan, lean: Plan, *, with_reference: bool) -> dict[str, Cost]:
    costs = {"plan": cost_of(graph, plan), "linted": cost_of(graph, lean)}
    with suppress(InvalidInput):  # a right plan may ignore hints that leave the reference with no plan to compare
        costs |= {"reference": cost_of(graph, reference_for(graph, plan).plan)} if with_reference else {}
    return costs | {"lower_bound": lower_bounds(graph, plan)}


def _advice_lines(advice: Sequence[Advice | CallAdvice], most: int | None, opening: str) -> list[str]:
    kinds = Counter(item.kind for item in advice)
    lines = []
    for kind, count in sorted(kinds.items()):
        shown = [item for item in advice if item.kind == kind][:most]
        for item in shown:
            lines += [f"{kind}: {item.message}", *_places(item)]
        lines += [f"{kind}: and {count - len(shown):,} more; --all lists them"] * (count > len(shown))
    summary = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
    return [*lines, *[""] * bool(lines), f"{opening} Advice: {summary or 'none'}."]


def _places(item: Advice | CallAdvice) -> list[str]:
    if isinstance(item, Advice):
        return [f"  at {' and '.join(edit.place for edit in item.edits)}"] * bool(item.edits)
    calls = ", ".join(map(str, item.calls[:_MOST_CALLS]))
    more = f" and {len(item.calls) - _MOST_CALLS:,} more" * (len(item.calls) > _MOST_CALLS)
    return [f"  {item.count:,} times, in call{'s' * (len(item.calls) > 1)} {calls}{more}"] * (item.count > 1)


def _cost_lines(costs: dict[str, Cost]) -> list[str]:
    rows = [["", *(_COLUMNS[column] for column in costs)]]
    for name in Cost.__struct_fields__:
        values = (getattr(cost, name) for cost in costs.values())
        rows.append([name.replace("_", " "), *map(byte_size if name == "memory" else figure, values)])
    return table(rows)


def _refusal_lines(verdict: Verdict, subject: str) -> list[str]:
    count = counted(len(verdict.violations), "violation")
    return [
        *(f"{violation.rule}: {violation.message}" for violation in verdict.violations[:_MOST_PRINTED]),
        f"wrong: {count}. Only a right {subject} can be linted; `syncproof check` proposes fixes.",
    ]
