"""`syncproof check`."""

import math
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from syncproof_model.calls import kind_of
from syncproof_model.calls.kinds import HEAD, is_failure
from syncproof_model.documents import (
    InvalidInput,
    ResolvedGraph,
    Verdict,
    write_file,
)
from syncproof_model.documents.files import peek
from syncproof_model.waivers import Waivers, read_waivers

from .common import JsonOption, ReceiptOption, Subject, load_graph, load_subject
from .output import require_outputs
from .progress import showing_progress
from .verdicts import print_verdict

if TYPE_CHECKING:
    from syncproof_model.declared import Trial


class Engine(StrEnum):
    fast = "fast"
    z3 = "z3"


_TIMEOUT = 600


def command(
    file: Annotated[
        str, typer.Argument(metavar="RECORDING|CASE|GRAPH", help="A recording, a case or a graph; - is standard input.")
    ],
    plan_file: Annotated[
        str | None, typer.Argument(metavar="[PLAN|RECORDING]", help="The plan of the graph, or a recording of it.")
    ] = None,
    receipt_file: ReceiptOption = None,
    engine: Annotated[
        Engine, typer.Option(help="fast proposes fixes; z3 finds the execution that goes wrong.")
    ] = Engine.fast,
    as_json: JsonOption = False,
    waivers_file: Annotated[
        str | None, typer.Option("--waivers", metavar="FILE", help="Names of findings or rules to let pass.")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds that z3 may take.")] = _TIMEOUT,
    smtlib: Annotated[str | None, typer.Option(metavar="FILE", help="Also write z3's problem as SMT-LIB.")] = None,
) -> None:
    """Judge a program's recorded Vulkan calls, or a plan and a receipt of running it. Needs no GPU."""
    if smtlib and engine != Engine.z3:
        raise InvalidInput("--smtlib needs --engine z3")
    if math.isnan(timeout):
        raise InvalidInput("--timeout needs a number")
    require_outputs(smtlib, inputs=(file, plan_file, receipt_file, waivers_file), as_json=as_json)
    waivers = read_waivers(waivers_file) if waivers_file else None
    if plan_file and kind_of(file) == "recording":
        raise InvalidInput("this is a recording; name the graph first, and the recording second", source=file)
    if kind_of(last := plan_file or file) == "recording":
        if receipt_file or smtlib:
            raise InvalidInput("--receipt and --smtlib are for plans, and this is a recording", source=last)
        graph, trial = load_graph(file) if plan_file else None, None
        if not plan_file and is_failure(peek(file, HEAD)):
            from syncproof_model.declared.failures import trial_in

            graph, trial = trial_in(file)
        raise typer.Exit(
            check_recording_file(last, graph, trial, as_json=as_json, engine=engine, waivers=waivers, timeout=timeout)
        )
    verdict = _check_plan(load_subject(file, plan_file, receipt_file), engine, waivers, timeout, smtlib)
    raise typer.Exit(print_verdict(verdict, waivers, as_json=as_json))


def check_recording_file(
    path: str | Path,
    graph: ResolvedGraph | None = None,
    trial: "Trial | None" = None,
    *,
    as_json: bool = False,
    engine: Engine = Engine.fast,
    waivers: Waivers | None = None,
    timeout: float = _TIMEOUT,
) -> int:
    """Prints the verdict, and returns the exit status."""
    from syncproof_model.recordings import check_recording

    check: Callable[..., Verdict] = check_recording
    if graph:
        from syncproof_model.declared import check_declared

        check = partial(check_declared, graph, trial=trial)
    with showing_progress() as watch:
        verdict = check(path, engine.value, waivers=waivers, timeout=timeout, on_open=watch)
    return print_verdict(verdict, waivers, as_json=as_json)


def _check_plan(
    subject: Subject, engine: Engine, waivers: Waivers | None, timeout: float, smtlib: str | None
) -> Verdict:
    if engine == Engine.fast:
        from syncproof_model.fast import check

        return check(*subject, waivers=waivers)
    from syncproof_model import smt

    if smtlib:
        write_file(smtlib, smt.to_smtlib(*subject).encode())
    return smt.check(*subject, timeout=timeout, waivers=waivers)
