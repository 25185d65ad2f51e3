"""Keeps the cost linear when thousands of tasks read a range that thousands of others wrote in pieces.

A read that repeats a wide one, with no write in between, would find what that one found. It is only noted, and the
cells are told of it before the next write.
"""

from collections.abc import Sequence

from ..documents import ResolvedUse
from .cells import Tracked
from .events import Access
from .hazards import Hazards

WIDE = 16
"""A read of more cells than this is remembered."""

_MOST_USES = 64


def remember(tracked: Tracked, use: ResolvedUse, access: Access, uses: Sequence[ResolvedUse]) -> None:
    """`access` is a wide read that was checked in full. `uses` are all those of its task."""
    if _only_reads(tracked, use, uses):
        tracked.repeats = tracked.repeats or {}
        tracked.repeats[access.role, use.spans] = None


def is_repeat(
    tracked: Tracked, use: ResolvedUse, access: Access, uses: Sequence[ResolvedUse], hazards: Hazards
) -> bool:
    """Whether `access` has been noted as a repeat."""
    assert tracked.repeats is not None
    if not _only_reads(tracked, use, uses):
        tell_cells(tracked, hazards)
    elif (access.role, use.spans) in tracked.repeats:
        tracked.repeats[access.role, use.spans] = access
        return True
    return False


def tell_cells(tracked: Tracked, hazards: Hazards) -> None:
    for (role, spans), repeat in (tracked.repeats or {}).items():
        for cell in tracked.cover(spans) if repeat else ():
            if repeat and not any(read.role is role and read.time > repeat.time for read in cell.reads):
                hazards.commit(cell, repeat)
    tracked.repeats = None


def _only_reads(tracked: Tracked, use: ResolvedUse, uses: Sequence[ResolvedUse]) -> bool:
    """Whether the task leaves nothing of the resource but a read in its history."""
    if tracked.heap is not None or tracked.resource.final or len(uses) > _MOST_USES:
        return False
    return not any(other.resource == use.resource and other.mode.writes for other in uses)
