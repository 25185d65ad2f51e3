"""Which waits a plan can do without.

Each timeline carries a *clock*: for every timeline, the latest position that is known to be complete. Waiting for a
signal brings all that the signalling timeline knew, so if A waits for B, and B had waited for C, then A need not wait
for C. What a timeline knew in one frame still holds in later ones, a frame's length further back.

These are functions from data to data. `syncproof prove` runs them on unknown positions.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

Clock = Sequence[int]
"""A position for each timeline: the queues, the host, and each queue's outside work."""


class Offer(NamedTuple):
    """A wait that could be made."""

    timeline: int
    position: int
    brings: Clock


def meet(
    clock: Clock, needs: Mapping[int, int], queue_count: int, offer: Callable[[int, int], Offer]
) -> tuple[list[Offer], Clock]:
    """The waits that bring `clock` up to `needs`, and the clock after them.

    `offer` gives a wait for a timeline, at or after a position. Waits within the frame come first, as they bring the
    most.
    """
    unmet = {timeline: position for timeline, position in needs.items() if position > clock[timeline]}
    in_frame = {timeline: position for timeline, position in unmet.items() if timeline < queue_count and position >= 0}
    waits = _fewest([offer(*need) for need in in_frame.items()], in_frame)
    clock = joined(clock, *(wait.brings for wait in waits))
    for timeline, position in sorted(unmet.items(), key=lambda need: -need[1]):
        if position > clock[timeline]:
            waits.append(offer(timeline, position))
            clock = joined(clock, waits[-1].brings)
    return waits, clock


def _fewest(offers: Sequence[Offer], needs: Mapping[int, int]) -> list[Offer]:
    """Enough of the offers to meet the needs. A later signal may know of an earlier one, so it is taken first."""
    chosen: list[Offer] = []
    for offer in sorted(offers, key=lambda offer: -offer.position):
        if not _bring(chosen, offer.timeline, needs[offer.timeline]):
            chosen.append(offer)
    # An offer that goes beyond its need may be taken before one that brings all that it is needed for.
    for offer in [offer for offer in chosen if offer.position > needs[offer.timeline]]:
        others = [other for other in chosen if other is not offer]
        if all(_bring(others, *need) for need in needs.items()):
            chosen = others
    return chosen


def _bring(waits: Sequence[Offer], timeline: int, position: int) -> bool:
    return any(wait.brings[timeline] >= position for wait in waits)


def signalled(known: Clock, timeline: int, position: int) -> Offer:
    """A wait for the signal that `timeline` gives at `position`, where its clock is `known`."""
    brings = list(known)
    brings[timeline] = position
    return Offer(timeline, position, brings)


def joined(clock: Clock, *others: Clock) -> Clock:
    return list(map(max, clock, *others)) if others else clock


def at_frame_start(queue_count: int, frame_length: int, in_flight: int) -> Clock:
    """Before it submits frame n, the host has waited for frame n - `in_flight`, and has run its own earlier tasks."""
    finished = -(in_flight - 1) * frame_length - 1
    return [finished] * queue_count + [-1] + [0] * queue_count


def carried(start: Clock, earlier: Sequence[Clock], queue_count: int, distance: int) -> Clock:
    """`start`, and what a timeline knew in a frame that began `distance` positions before this one.

    `earlier` has the timeline's clock in each kind of frame that that one may have been. Only what all of them know of
    their own frame is carried: what they know of frames before it depends on what came before them in turn.
    """
    clock = list(start)
    for timeline in range(queue_count if earlier else 0):
        known = min(each[timeline] for each in earlier)
        if known >= 0:
            clock[timeline] = max(clock[timeline], known - distance)
    return clock
