"""`syncproof check`."""

import math
from enum import StrEnum
from typing import Annotated

import typer

from syncproof_model.documents import InvalidInput, Verdict, Violation, write_file
from syncproof_model.waivers import read_waivers

from .common import (
    GraphArgument,
    JsonOption,
    PlanArgument,
    ReceiptOption,
    load_graph,
    load_plan,
    load_receipt,
)
from .output import print_json, print_lines, require_outputs

_MOST_PRINTED = 50


class Engine(StrEnum):
    fast = "fast"
    z3 = "z3"


def command(
    graph_file: GraphArgument,
    plan_file: PlanArgument,
    receipt_file: ReceiptOption = None,
    engine: Annotated[
        Engine, typer.Option(help="fast proposes fixes; z3 finds the execution that goes wrong.")
    ] = Engine.fast,
    as_json: JsonOption = False,
    waivers_file: Annotated[
        str | None, typer.Option("--waivers", metavar="FILE", help="Names of findings or rules to let pass.")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds that z3 may take.")] = 600,
    smtlib: Annotated[str | None, typer.Option(metavar="FILE", help="Also write z3's problem as SMT-LIB.")] = None,
) -> None:
    """Judge a plan, and a receipt of running it. Needs no GPU."""
    if smtlib and engine != Engine.z3:
        raise InvalidInput("--smtlib needs --engine z3")
    if math.isnan(timeout):
        raise InvalidInput("--timeout needs a number")
    require_outputs(smtlib, inputs=(graph_file, plan_file, receipt_file, waivers_file), as_json=as_json)
    waivers = read_waivers(waivers_file)
    graph = load_graph(graph_file)
    plan = load_plan(plan_file, graph)
    receipt = load_receipt(receipt_file, graph, plan)
    if engine == Engine.z3:
        from syncproof_model import smt

        if smtlib:
            write_file(smtlib, smt.to_smtlib(graph, plan, receipt).encode())
        verdict = smt.check(graph, plan, receipt, timeout=timeout)
    else:
        from syncproof_model.fast import check

        verdict = check(graph, plan, receipt)

    kept = tuple(found for found in verdict.violations if not waivers.covers(found.name, found.rule))
    stale = waivers.stale()
    waived = len(verdict.violations) - len(kept)
    verdict = Verdict(not kept and not stale, kept)
    if as_json:
        extra = {"waived": waived, "stale_waivers": [waiver.name for waiver in stale]} if waivers_file else {}
        print_json({"ok": verdict.ok, "violations": verdict.violations, **extra})
    else:
        print_lines(*map(_paragraph, kept[:_MOST_PRINTED]), *stale, _summary(len(kept), waived, len(stale)))
    raise typer.Exit(0 if verdict.ok else 1)


def _paragraph(violation: Violation) -> str:
    rows = {
        "at": violation.place,
        "nearest": violation.nearest and f"{violation.nearest} lacks {violation.lacks}",
        "fix": violation.fix and violation.fix.text,
        "also": violation.related and f"{violation.related} more with the same cause",
        "witness": violation.witness and "\n           ".join(violation.witness.events),
        "spec": violation.anchor,
        "name": violation.name,
    }
    details = "".join(f"  {label + ':':9}{value}\n" for label, value in rows.items() if value)
    return f"{violation.rule}: {violation.message}\n{details}"


def _summary(violations: int, waived: int, stale: int) -> str:
    if not (violations or waived or stale):
        return "ok: every execution that Vulkan allows gives the data of list order"
    counts = f"{violations} violation{'s' * (violations != 1)}" + f", {waived} waived" * bool(waived)
    hidden = f"; the first {_MOST_PRINTED} are shown, and --json lists all" * (violations > _MOST_PRINTED)
    return f"{'wrong' if violations or stale else 'ok'}: {counts}{hidden}"
