"""What an edit puts into a plan, and what it takes the place of."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from ...documents import Barrier, Edit, Placement, Plan, Signal, SwapchainOperation, Wait
from .barrier_repairs import only_possible

Item = Barrier | Wait | Signal | SwapchainOperation | Placement

_MOST_NAMES = 3
"""In a longer mask, no one name is likely to be a slip."""


def item_of(edit: Edit) -> Item | None:
    return edit.barrier or edit.wait or edit.signal or edit.operation or edit.placement


def masks_of(item: Item) -> list[str]:
    return [field for field in item.__struct_fields__ if field.endswith(("stages", "access")) and field != "all_stages"]


def replaced_by(plan: Plan, edit: Edit) -> Item | None:
    place, entry = edit.place, edit.place.entry or 0
    if edit.placement:
        return (plan.memory or ())[place.packet]
    if edit.action == "set_packets":
        return None
    packet = plan.packet_lists()[place.packets][place.packet]
    if edit.slot[0] == "barrier":
        return (packet.commands[place.command or 0].barriers or ())[entry]
    present: Sequence[Item | None] = {
        "wait": packet.waits,
        "signal": (packet.signal,),
        "acquire": packet.acquires,
        "present": packet.presents,
    }.get(edit.slot[0], ())
    return present[entry] if entry < len(present) else None


def without_what_was_meant(plan: Plan, edit: Edit) -> Iterator[Callable[[Edit], Edit]]:
    """For each mask that the edit adds to: ways to leave out one of the names that it had."""
    old, new = replaced_by(plan, edit), item_of(edit)
    for field in masks_of(new) if old and new else ():
        had, has = getattr(old, field), getattr(new, field)
        if set(had) < set(has) and len(had) <= _MOST_NAMES:
            yield from (partial(_without, field, name) for name in had)


def _without(field: str, name: str, edit: Edit) -> Edit:
    item = item_of(edit)
    assert item
    mask = tuple(each for each in getattr(item, field) if each != name)
    if edit.barrier and field.endswith("stages"):
        return replace(edit, barrier=only_possible(edit.barrier, field[:3], mask))
    holder = next(each for each in edit.__struct_fields__ if getattr(edit, each) is item)
    return replace(edit, **{holder: replace(item, **{field: mask})})
