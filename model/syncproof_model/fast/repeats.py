"""Keeps the cost linear when thousands of tasks read a range that thousands of others wrote in pieces.

A read that repeats a wide one, with no write in between, would find what that one found. It is only noted, and the cells
are told of it before the next write.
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
        tracked.repeats.setdefault((access.role, use.spans), [access])


def is_repeat(
    tracked: Tracked, use: ResolvedUse, access: Access, uses: Sequence[ResolvedUse], hazards: Hazards
) -> bool:
    """Whether `access` has been noted as a repeat. It must be no earlier in the list than the read that it repeats."""
    assert tracked.repeats is not None and access.step
    if _only_reads(tracked, use, uses):
        reads = tracked.repeats.get((access.role, use.spans))
        if reads is None:
            return False
        first = reads[0].step
        if first and first.rank <= access.step.rank and first.frame == access.step.frame:
            reads.append(access)
            return True
    tell_cells(tracked, hazards)
    return False


def tell_cells(tracked: Tracked, hazards: Hazards) -> None:
    for (role, spans), reads in (tracked.repeats or {}).items():
        last_in_list = max(reads, key=lambda read: read.step.rank if read.step else 0)
        for cell in tracked.cover(spans) if len(reads) > 1 else ():
            if not any(read.role is role and read.time > reads[-1].time for read in cell.reads):
                hazards.commit(cell, reads[-1])
            hazards.commit_list_order(cell, last_in_list)
    tracked.repeats = None


def _only_reads(tracked: Tracked, use: ResolvedUse, uses: Sequence[ResolvedUse]) -> bool:
    """Whether the task leaves nothing of the resource but a read in its history."""
    if tracked.heap is not None or tracked.resource.final or len(uses) > _MOST_USES:
        return False
    return not any(other.resource == use.resource and other.mode.writes for other in uses)
