"""The options by which `conform` and `fuzz` choose the implementation to test."""

from typing import Annotated

import typer

ImplOption = Annotated[
    str | None,
    typer.Option("--impl", metavar="'COMMAND'", help="Test the implementation that this starts, not the reference."),
]
TimeoutOption = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", min=0.001, help="How long --impl may take over one line.")
]
