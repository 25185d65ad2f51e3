"""A slip is a guess that one thing in the plan is nearly right: a range, a mask, a value, or where something stands.

A repair answers a finding where it shows, and always has an answer. A slip goes for the cause, and is mostly wrong, so
it is proposed only after the plan has been checked with it.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

from ...documents import Barrier, Edit, Place
from ..search import Finding
from .barrier_repairs import parts_changed
from .draft import Draft, Spot, position
from .items import Item, masks_of

T = TypeVar("T")

# What a change costs its author. The cheapest fix that works is proposed.
ONE_FIELD = 1.0
MOVING = 1.5
REMOVING = 1.75
ADDING = 2.0
A_SIGNAL = 0.3
RESCHEDULING = 2.5
NEW_MEMORY = 3.5
ANOTHER_QUEUE = 6.5
"""More than a transfer and a wait: work is taken to be on the queue where its author wants it."""
_FOR_AN_ACCESS, _FOR_A_FIRST_STAGE, _FOR_A_FURTHER_STAGE, _FOR_ALL_STAGES = 0.01, 0.03, 0.1, 0.6
"""On top, for each name that a mask gains."""

_NEAR = 6
"""How many entries on each side of an access are suspects."""


class Slip(NamedTuple):
    cost: float
    edits: tuple[Edit, ...]
    uncovers: bool = False
    """It is only a first step: repairs are to answer the findings that it brings to light."""


def cost_of_changing(old: Item, new: Item) -> float:
    cost = ONE_FIELD * (parts_changed(old, new) if isinstance(old, Barrier) and isinstance(new, Barrier) else 1)
    for field in masks_of(new):
        had = getattr(old, field)
        for name in set(getattr(new, field)).difference(had):
            if field.endswith("access"):
                cost += _FOR_AN_ACCESS
            else:
                cost += (
                    _FOR_ALL_STAGES if name == "ALL_COMMANDS" else _FOR_A_FURTHER_STAGE if had else _FOR_A_FIRST_STAGE
                )
    return cost


def in_turns(sources: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each, then the second of each, and so on."""
    return (item for item in chain.from_iterable(zip_longest(*sources)) if item is not None)


def blamed(draft: Draft, finding: Finding) -> list[Spot]:
    """The entries that the finding itself names."""
    if finding.text:
        place = finding.place
        return [draft.locate(place)] if place and place.command is not None and place.entry is not None else []
    parties = finding.later, finding.earlier, finding.pending.release if finding.pending else None
    own = (each for each in parties if each and each.step and each.step.command is not None and each.entry is not None)
    return list(dict.fromkeys(map(draft.spot_of, own)))


def anchor_of(draft: Draft, finding: Finding) -> Place:
    """The gap before the command where things first go wrong, or the end of the frame."""
    if (access := finding.loss.culprit if finding.loss else finding.later) and access.step:
        return draft.before(access)
    if finding.place:
        return draft.locate(finding.place).place
    name = list(draft.lists)[-2] if finding.frame else "$.packets"
    return Place(len(draft.lists[name]), 0, packets=name)


def around(draft: Draft, gap: Place, queue: str | None, resource: str | None) -> list[Spot]:
    """Entries that name `resource`, the nearest first. Before the first of a later frame come those of the last."""
    places = draft.entries_naming(gap.packets, queue, resource)
    cut = bisect_left(places, position(gap), key=position)
    before = places[max(0, cut - _NEAR) : cut][::-1]
    if draft.plan.repeat and cut < _NEAR:
        for name in draft.lists.keys() - {"$.recovery"}:
            before += draft.entries_naming(name, queue, resource)[-2:][::-1]
    return [Spot(place) for place in dict.fromkeys(in_turns([before, places[cut : cut + _NEAR]]))]


def between(draft: Draft, finding: Finding, resources: Sequence[str | None], most: int = _NEAR) -> list[Spot]:
    """Entries after the earlier access on its queue, and before the later on its own, the nearest first."""
    earlier, later = finding.earlier, finding.later
    assert earlier and later
    start, end = draft.after(earlier) if earlier.step else None, draft.before(later)
    in_line = start and earlier.role.queue == later.role.queue and earlier.step.frame == later.step.frame
    found: list[list[Place]] = []
    for resource in resources:
        places = draft.entries_naming(end.packets, draft.queue_ids[later.role.queue], resource)
        first = bisect_left(places, position(start), key=position) if start and in_line else 0
        last = bisect_left(places, position(end), key=position)
        found.append(places[max(first, last - most) : last][::-1])
        if start:
            places = draft.entries_naming(start.packets, draft.queue_ids[earlier.role.queue], resource)
            first = bisect_left(places, position(start), key=position)
            found.append(places[first : min(first + most, last if in_line else len(places))])
    return [Spot(place) for place in dict.fromkeys(in_turns(found))]
