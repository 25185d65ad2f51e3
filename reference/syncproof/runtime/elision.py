"""Which of a packet's planned waits must reach the driver. Every one is counted exactly once, in this order:

1. Same-queue: it names the packet's own queue, and barriers already do its work.
2. Merged: another wait of the packet does its work.
3. Inherited: a wait that the queue has already accepted does its work, since that holds back all later commands too.
4. Emitted: the rest.

Nothing here passes through a third queue, or knows of binary semaphores. These are functions from data to data, and
`syncproof prove` runs them on unknown waits.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import msgspec

from syncproof_model.documents import Counts, Wait

Line: TypeAlias = tuple[str, bool]
"""What is waited for: a queue, and whether it is that queue's outside work. Neither kind stands in for the other."""

Moment: TypeAlias = tuple[int, int]
"""A place on a line: a frame, and a signal value as the plan spells it in that frame."""

BEFORE = -1
"""The frame of all that a queue did before the program's first."""

Coverage: TypeAlias = Mapping[Line, Moment]
"""For one waiting queue: how far it has waited on each line, in submissions that were accepted."""


class Need(msgspec.Struct, frozen=True, gc=False):
    """A planned wait, in one frame."""

    wait: Wait
    line: Line
    moment: Moment
    whole: bool
    """Both the wait and its signal cover all commands. Only such a wait can stand in for another."""
    early: bool = False
    """It waits for a signal that is limited to some stages."""
    producer: int | None = None
    """The packet that meets it, in the frame that the wait names."""
    value: int = 0
    """Without `producer`, the value on the scheduler's timeline."""


def for_signal(wait: Wait, frame: int, producer: int | None, early: bool) -> Need:
    """A wait, made in `frame`, for the signal of a packet."""
    whole = "ALL_COMMANDS" in wait.stages and not early
    return Need(wait, (wait.queue, False), (frame - wait.frames_ago, wait.value), whole, early, producer)


def for_earlier_work(wait: Wait, completions: Sequence[int]) -> Need:
    """A wait for outside work, or for 0. It asks for the last of its queue's `completions` that its value reaches."""
    met = bisect_right(completions, wait.value) if wait.outside else 0
    value = completions[met - 1] if met else 0
    return Need(wait, (wait.queue, wait.outside), (BEFORE, value), "ALL_COMMANDS" in wait.stages, value=value)


def elide(
    queue: str, needs: Sequence[Need], coverage: Coverage, barriers_suffice: bool
) -> tuple[Sequence[Need], Counts]:
    """The waits to emit, and the account of all of them."""
    crossing = [need for need in needs if not own_queue_elides(queue, need, barriers_suffice)]
    distinct = _merge(crossing) if len(crossing) > 1 else crossing
    emitted = [need for need in distinct if not inherits(coverage, need)]
    same_queue, merged = len(needs) - len(crossing), len(crossing) - len(distinct)
    return emitted, Counts(len(needs), len(emitted), same_queue, merged, len(distinct) - len(emitted))


def own_queue_elides(queue: str, need: Need, barriers_suffice: bool) -> bool:
    """Submission order alone synchronizes nothing, so a plan may well rely on a wait for its own queue."""
    return barriers_suffice and need.wait.queue == queue


def subsumes(kept: Need, other: Need) -> bool:
    """Whether one wait does all the work of another on the same line."""
    return kept.wait == other.wait or (kept.whole and kept.moment >= other.moment)


def inherits(coverage: Coverage, need: Need) -> bool:
    reached = coverage.get(need.line)
    return reached is not None and reached >= need.moment


def raised(coverage: Coverage, emitted: Sequence[Need]) -> Coverage:
    """A queue's coverage once the driver has accepted these waits."""
    return {**coverage, **{need.line: need.moment for need in emitted if need.whole}}


def remembered(reached: Mapping[str, int], emitted: Sequence[Need], values: Sequence[int]) -> dict[str, int]:
    """The same for later programs, which know only the scheduler's timelines. `values` are the waits' on those."""
    after = dict(reached)
    for position, need in enumerate(emitted):
        if need.whole and values[position] > after.get(need.wait.queue, 0):
            after[need.wait.queue] = values[position]
    return after


def _merge(needs: Sequence[Need]) -> list[Need]:
    """Each wait is compared with the latest whole one on its line, and with any earlier one that is spelt the same."""
    latest: dict[Line, Need] = {}
    for need in needs:
        best = latest.get(need.line)
        if best is None or (need.whole, need.moment) > (best.whole, best.moment):
            latest[need.line] = need
    kept: dict[Wait, Need] = {}
    for need in needs:
        best = latest[need.line]
        if need is best or not subsumes(best, need):
            kept.setdefault(need.wait, need)
    return list(kept.values())
