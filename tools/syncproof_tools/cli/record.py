"""`syncproof record`."""

import signal
from enum import StrEnum
from typing import Annotated

import typer

from syncproof_model.documents import InvalidInput
from syncproof_model.documents.files import STANDARD_STREAM
from syncproof_tools.recorder.launch import record

from .common import JsonOption
from .output import print_lines, require_outputs

_PROGRAM_FAILED = 2


class Device(StrEnum):
    lavapipe = "lavapipe"


def command(
    program: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The program and its arguments.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="Where the recording goes.")
    ] = "calls.syncproof",
    device: Annotated[
        Device | None, typer.Option(help="Run on the toolchain's software driver, instead of this machine's own.")
    ] = None,
    check: Annotated[bool, typer.Option(help="Judge the recording afterwards.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Run any Vulkan program, unchanged, and judge the synchronization of its calls."""
    if output == STANDARD_STREAM and check:
        raise InvalidInput("-o - needs --no-check; pipe the recording to `syncproof check -`")
    if as_json and not check:
        raise InvalidInput("--json prints the verdict, so it cannot go with --no-check")
    require_outputs(output, inputs=program)
    run = record(program, output, lavapipe=device is not None, keep_stdout_clear=as_json or output == STANDARD_STREAM)
    ending = f"{program[0]} {_ending(run.status)}"
    if not run.calls:
        raise InvalidInput(
            f"{ending} and made no Vulkan call that the recorder could see, so nothing was written. "
            "It sees 64-bit programs that use Vulkan's loader and keep their environment"
            + ("" if device else "; on a machine with no driver, add --device lavapipe")
        )
    print_lines(f"syncproof: recorded {run.calls:,} calls in {output}", err=True)
    status = 0
    if check:
        from .check import check_recording_file

        status = check_recording_file(output, as_json=as_json)
    if run.status:
        print_lines(f"syncproof: {ending}", err=True)
    raise typer.Exit(status or (_PROGRAM_FAILED if run.status else 0))


def _ending(status: int) -> str:
    return (
        f"was ended by signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
    )
