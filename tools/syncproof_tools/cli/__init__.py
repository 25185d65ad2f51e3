"""The `syncproof` command. Each subcommand is a module here, and only the one that runs is imported."""

import gc
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from syncproof_model.documents import InvalidInput, Unavailable

from .output import say

_OUR_BUG = 70
"""Python's own status for an exception is 1, which would read as a violation."""
_COLLECT_AFTER = 10_000, 2, 2
"""With Python's 700 objects, collecting takes a fifth of a short check. Old ones must not wait longer for that."""

COMMANDS = (
    "record",
    "check",
    "compile",
    "run",
    "view",
    "explain",
    "lint",
    "prove",
    "conform",
    "fuzz",
    "devices",
    "schema",
)


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        gc.set_threshold(*_COLLECT_AFTER)
        arguments = sys.argv[1:]
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_overview)
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(import_module(f"{__name__}.{name}").command)
    try:
        app(list(arguments), prog_name="syncproof")
    except InvalidInput as error:
        _fail(2, error)
    except Unavailable as error:
        _fail(3, error)
    except MemoryError:
        _fail(3, "out of memory; raise the limit on this process, or use a larger machine")
    except Exception:
        traceback.print_exc()
        _fail(_OUR_BUG, "this is a bug in syncproof, and no verdict on your input; please report it")


def _fail(status: int, message: object) -> NoReturn:
    say(f"syncproof: {message}", err=True)
    sys.exit(status)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"syncproof {version('syncproof')}")
        raise typer.Exit


def _overview(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")] = False,
) -> None:
    """Prove a Vulkan synchronization plan right, or show the execution that breaks it.

    Exit status: 0 all is well, 1 a violation, 2 invalid input, 3 the machine lacks something, 70 a bug in syncproof.
    """
