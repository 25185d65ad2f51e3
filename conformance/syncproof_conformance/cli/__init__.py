"""The `syncproof` command. Each subcommand is a module here, and only the one that runs is imported."""

import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

import typer

from syncproof_model.documents import InvalidInput, Unavailable

COMMANDS = ("check", "compile", "run", "view", "explain", "lint", "prove", "conform", "fuzz", "devices", "schema")


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an id need not fit the terminal's encoding
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_overview)
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(import_module(f"{__name__}.{name}").command)
    try:
        app(list(arguments), prog_name="syncproof")
    except (InvalidInput, Unavailable) as error:
        print(f"syncproof: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInput) else 3)


def _overview() -> None:
    """Prove a Vulkan synchronization plan right, or show the execution that breaks it.

    Exit status: 0 all is well, 1 a violation, 2 invalid input, 3 the machine lacks something.
    """
