"""Waits and barrier entries that can go, and masks that can narrow.

Each change is tried on top of those already made, so they hold together. Weakening never creates a chain, so what was
needed when it was tried stays needed, and one pass leaves nothing that could still go.
"""

from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from ..documents import HOST_QUEUE, Barrier, Packet, Plan, Queue, ResolvedGraph, Wait
from ..tables.stages import queue_has_stage
from ..trace.effects import transfer_half
from .narrowing import Masks, Narrower, made_by
from .proofs import NO_SIDES, Proofs
from .recording import record
from .rereads import every_use
from .sites import Site, is_barrier_write, sites_of


class Weakened(NamedTuple):
    changes: dict[Site, Barrier | Wait | None]
    unexamined: int
    """Waits and entries that were not tried, or not narrowed, since the effort was spent."""


def weaken_dependencies(graph: ResolvedGraph, plan: Plan, effort: float) -> Weakened:
    proofs = Proofs(record(graph, plan), effort)
    assert not proofs.unproved, "the engine accepted an order that no chain gives"
    queues = {queue.id: queue for queue in plan.queues}
    changes: dict[Site, Barrier | Wait | None] = {}
    kept = []
    for site, packet, item in sorted(sites_of(plan), key=partial(_removal_order, proofs)):
        if not (is_barrier_write(item) or proofs.is_spent) and proofs.weaken({site: NO_SIDES}):
            changes[site] = None
        elif packet.queue != HOST_QUEUE:
            kept.append((site, queues[packet.queue], item))

    used_stages = frozenset(stage for use in every_use(graph) for stage in use.mode.stages)
    for number, (site, queue, item) in enumerate(kept):
        if proofs.is_spent:
            return Weakened(changes, len(kept) - number)
        narrower = Narrower(proofs, [site], partial(_for_queue, queue), used_stages)
        while item != (
            narrowed := _narrowed_wait(narrower, item)
            if isinstance(item, Wait)
            else _narrowed_entry(narrower, item, transfer_half(item, queue))
        ):
            changes[site] = item = narrowed
    return Weakened(changes, 0)


def _removal_order(proofs: Proofs, candidate: tuple[Site, Packet, Barrier | Wait]) -> tuple[object, ...]:
    """Where either of two could go, the one that stalls more does: a wait, the broader entry, the earlier one.

    Keeping the latest also keeps the fewest, among barriers that are alike.
    """
    site, packet, item = candidate
    if isinstance(item, Wait):
        return 0, item.queue != packet.queue, site.packets, site.packet, item.frames_ago, -item.value
    source, target = proofs.sides(site)
    breadth = source.stages.bit_count() + target.stages.bit_count()
    return 1, item.resource is not None, -breadth, site.in_document_order()


def _narrowed_wait(narrower: Narrower, wait: Wait) -> Wait:
    return replace(wait, stages=narrower.wait(wait.stages))


def _narrowed_entry(narrower: Narrower, entry: Barrier, half: str | None) -> Barrier:
    """A transfer's half ignores the masks of one side; with `all_stages`, only that side's accesses."""
    for side, ignored_by in (("src", "acquire"), ("dst", "release")):
        stages, access, is_source = getattr(entry, f"{side}_stages"), getattr(entry, f"{side}_access"), side == "src"
        if half == ignored_by and not entry.all_stages:
            continue
        stages, left = narrower.barrier(Masks(stages, () if half == ignored_by else access), source=is_source)
        access = made_by(stages, access) if half == ignored_by else left
        entry = replace(entry, **{f"{side}_stages": stages, f"{side}_access": access})
    return entry


def _for_queue(queue: Queue, masks: Masks) -> Masks:
    return masks._replace(stages=tuple(stage for stage in masks.stages if queue_has_stage(queue.capabilities, stage)))
