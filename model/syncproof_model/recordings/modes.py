"""How a command touches memory. `docs/spec/recordings.md` defines exact, bounded and loose accesses."""

from functools import cache
from typing import Literal

from ..documents import Mode
from ..tables.accesses import is_write
from ..tables.stages import HOST

Part = Literal["", "load", "draw", "input", "store"]
Leaves = Literal["contents", "nothing", "as they were"]


@cache
def mode(
    stage: str,
    *accesses: str,
    layout: str | None = None,
    aspect: str = "",
    attachment: Part = "",
    leaves: Leaves = "contents",
    assumes: str = "",
    loose: str = "",
    atomic: bool = False,
    updates: bool = False,
) -> Mode:
    """Without `layout`, none is asked for. Only an exact read needs contents, and of a pass's reads only its load.

    `updates` says that it writes through a descriptor which its shader also reads.
    """
    writes = frozenset((stage, access) for access in accesses if is_write(access))
    reads = frozenset((stage, access) for access in accesses) - writes
    return Mode(
        stage,
        accesses,
        layout,
        (aspect,) if aspect else (),
        False,
        frozenset({stage}),
        reads,
        writes,
        needs_contents=bool(reads) and not (assumes or loose) and attachment in ("", "load"),
        attachment=attachment,
        leaves=leaves,
        any_layout=layout is None or bool(loose),
        assumes=assumes,
        loose=loose,
        sees_available=updates or (stage == HOST and not reads),
        atomic=atomic,
    )
