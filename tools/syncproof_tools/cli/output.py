"""What commands print, and where they may write."""

# ruff: noqa: PTH110, PTH112, PTH113, PTH120  (pathlib raises for a name that is too long or a folder that is locked)

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from syncproof_model.documents import InvalidInput, encode, write_file
from syncproof_model.documents.files import STANDARD_STREAM
from syncproof_model.printable import printable, printable_lines


def print_json(value: object) -> None:
    write_file(STANDARD_STREAM, encode(value))


def say(*lines: object, err: bool = False) -> None:
    """Each argument is exactly one line, so an id with a line break cannot forge another."""
    print_lines(*(printable(str(line)) for line in lines), err=err)


def print_lines(*lines: object, err: bool = False) -> None:
    """Ids and quoted output need not fit the terminal's encoding, and their control characters must not steer it."""
    text = "".join(printable_lines(f"{line}\n") for line in lines)
    if err:
        print(text, end="", file=sys.stderr)
    elif sys.stdout:
        write_file(STANDARD_STREAM, text.encode(sys.stdout.encoding, "backslashreplace"))


def require_outputs(*outputs: str | Path | None, inputs: Iterable[str | Path | None], as_json: bool = False) -> None:
    """Refuses, before the work is done, an output that has no folder or would replace an input or another output."""
    named = [str(path) for path in outputs if path is not None]
    if named.count(STANDARD_STREAM) + as_json > 1:
        raise InvalidInput("only one of --json and the outputs named - can have standard output")
    taken = {os.path.realpath(path) for path in inputs if path is not None and os.path.isfile(path)}
    for path in named:
        target = os.path.realpath(path)
        if path == STANDARD_STREAM or (os.path.exists(path) and not os.path.isfile(path)):  # nothing is replaced
            continue
        if not os.path.isdir(os.path.dirname(target)):
            raise InvalidInput("cannot be written: its folder does not exist", source=path)
        if target in taken:
            raise InvalidInput("would replace another file that this command names; choose a new name", source=path)
        taken.add(target)
