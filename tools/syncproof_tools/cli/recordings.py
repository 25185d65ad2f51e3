"""What `lint`, `explain` and `view` share when they are given a recording."""

from collections.abc import Mapping
from typing import Annotated

import typer

from syncproof_model.calls import kind_of
from syncproof_model.documents import InvalidInput
from syncproof_model.documents.files import source_name
from syncproof_model.lint.calls import Excerpt, Frames, read_excerpt
from syncproof_model.lint.calls.excerpts import MOST_OPERATIONS
from syncproof_model.waivers import Waivers

from .progress import showing_progress

SubjectArgument = Annotated[
    str, typer.Argument(metavar="RECORDING|CASE|GRAPH", help="A recording, a case or a graph; - is standard input.")
]
OptionalPlanArgument = Annotated[str | None, typer.Argument(metavar="[PLAN]", help="The plan of the graph.")]
FramesOption = Annotated[
    str | None,
    typer.Option(metavar="RANGE", help="Of a recording, counted from 1: 3, 3-5 or 3-. Default: all that fit."),
]


def is_recording(
    file: str, plan_file: str | None, *, for_plans: Mapping[str, object], for_recordings: Mapping[str, object]
) -> bool:
    """Refuses the options, by their names, that are given for the other sort of file."""
    found = plan_file is None and kind_of(file) == "recording"
    for name, value in (for_plans if found else for_recordings).items():
        if value is not None:
            cause = "for plans, and this is a recording" if found else "for recordings, and this is not one"
            raise InvalidInput(f"{name} is {cause}", source=source_name(file))
    return found


def load_excerpt(file: str, frames: str | None, waivers: Waivers | None = None, most: int = MOST_OPERATIONS) -> Excerpt:
    chosen = None if frames is None else Frames.parse(frames)
    with showing_progress() as watch:
        return read_excerpt(file, chosen, most=most, waivers=waivers, on_open=watch)
