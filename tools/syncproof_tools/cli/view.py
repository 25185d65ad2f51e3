"""`syncproof view`."""

from pathlib import Path
from typing import Annotated

import typer

from syncproof_model.documents import InvalidInput, Verdict, write_file
from syncproof_model.documents.files import STANDARD_STREAM, source_name
from syncproof_model.recordings import check_recording

from ..explain.wording import counted
from ..view import render_page, render_recording
from ..view.witnesses import illustrated_verdict
from .check import Engine
from .common import ReceiptOption, load_subject
from .output import require_outputs, say
from .recordings import FramesOption, OptionalPlanArgument, SubjectArgument, is_recording, load_excerpt

_MOST_DRAWN = 30_000
"""Operations of a recording."""


def command(
    file: SubjectArgument,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")],
    plan_file: OptionalPlanArgument = None,
    receipt_file: ReceiptOption = None,
    frames: FramesOption = None,
    engine: Annotated[
        Engine, typer.Option(help="Whose verdict to show. The other engine adds its fixes or its witnesses.")
    ] = Engine.fast,
) -> None:
    """Draw a recording or a plan as one page that works offline. A wrong one is drawn too, and exits with 1."""
    require_outputs(output, inputs=(file, plan_file, receipt_file))
    verdict: Verdict
    if is_recording(file, plan_file, for_plans={"--receipt": receipt_file}, for_recordings={"--frames": frames}):
        if engine == Engine.z3 and not Path(file).is_file():
            raise InvalidInput("--engine z3 reads the recording twice, so it needs a file", source=source_name(file))
        excerpt = load_excerpt(file, frames, most=_MOST_DRAWN)
        if engine == Engine.z3:
            excerpt.verdict = check_recording(file, "z3")
        verdict, page, drawn = (
            excerpt.verdict,
            render_recording(Path(file).name, excerpt),
            f", with {excerpt.describe()}",
        )
    else:
        graph, plan, receipt = load_subject(file, plan_file, receipt_file)
        verdict, remark = illustrated_verdict(graph, plan, receipt, by_z3=engine == Engine.z3)
        page, drawn = render_page(graph, plan, verdict, receipt, remark), ""
    write_file(output, page.encode())
    outcome = "ok" if verdict.ok else f"wrong: {counted(len(verdict.violations), 'violation')}"
    if output != STANDARD_STREAM:
        say(f"{outcome}; wrote {output}{drawn}")
    raise typer.Exit(0 if verdict.ok else 1)
