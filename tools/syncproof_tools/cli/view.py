"""`syncproof view`."""

from typing import Annotated

import typer

from syncproof_model.documents import write_file
from syncproof_model.documents.files import STANDARD_STREAM

from ..explain.wording import counted
from ..view import render_page
from ..view.witnesses import illustrated_verdict
from .check import Engine
from .common import GraphArgument, PlanArgument, ReceiptOption, load_graph, load_plan, load_receipt
from .output import require_outputs, say


def command(
    graph_file: GraphArgument,
    plan_file: PlanArgument,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")],
    receipt_file: ReceiptOption = None,
    engine: Annotated[
        Engine, typer.Option(help="Whose verdict to show. The other engine adds its fixes or its witnesses.")
    ] = Engine.fast,
) -> None:
    """Draw a plan, with its violations, as one page that works offline. A wrong plan is drawn too, and exits with 1."""
    require_outputs(output, inputs=(graph_file, plan_file, receipt_file))
    graph = load_graph(graph_file)
    plan = load_plan(plan_file, graph)
    receipt = load_receipt(receipt_file, graph, plan)
    verdict = illustrated_verdict(graph, plan, receipt, by_z3=engine == Engine.z3)
    write_file(output, render_page(graph, plan, verdict, receipt).encode())
    outcome = "ok" if verdict.ok else f"wrong: {counted(len(verdict.violations), 'violation')}"
    if output != STANDARD_STREAM:
        say(f"{outcome}; wrote {output}")
    raise typer.Exit(0 if verdict.ok else 1)
