"""One call, and what a reader learns about a stream besides its calls."""

from collections import Counter
from typing import Any

import msgspec

CUT_SHORT = "the recording is cut short, so the calls after its end were not seen"
CONVERT = "gfxrecon-convert --format jsonl --include-binaries CAPTURE.gfxr"


class Call(msgspec.Struct, array_like=True, gc=False):
    """A Vulkan command, or one of GFXReconstruct's own notes, such as `FillMemoryCommand`, on thread 0."""

    index: int
    name: str
    thread: int
    result: Any
    """None for a command that returns nothing."""
    args: dict[str, Any]
    """Plain dicts and lists, under the names that the specification gives the parameters and members."""


class Notes:
    """Kept up to date as the calls are read."""

    def __init__(self) -> None:
        self.trimmed = False
        """The stream starts in the middle of a program."""
        self.restoring = False
        """The calls that are being yielded only restore the state of a trimmed capture."""
        self.gaps: Counter[str] = Counter()
        """What the stream lacks, as reasons for a verdict's `unchecked`."""
