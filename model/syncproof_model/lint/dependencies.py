"""Waits and barrier entries that can go, and masks that can narrow.

Each change is tried on top of those already made, so they hold together. Weakening never creates a chain, so what was
needed when it was tried stays needed, and one pass leaves nothing that could still go.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial, reduce
from operator import or_
from typing import NamedTuple

from msgspec.structs import replace

from ..documents import HOST_QUEUE, Barrier, Packet, Plan, Queue, ResolvedGraph, Wait
from ..fast.tracks import KIND_BIT
from ..tables.accesses import can_make
from ..tables.names import Mask
from ..tables.stages import named_stages, queue_has_stage
from ..trace.effects import transfer_half
from .chains import FOLLOWS, STAGE_BIT, Point, Side, barrier_side, semaphore_side
from .proofs import Proofs
from .recording import record
from .sites import Site, is_barrier_write, sites_of


def weaken_dependencies(graph: ResolvedGraph, plan: Plan) -> dict[Site, Barrier | Wait | None]:
    proofs = Proofs(record(graph, plan))
    queues = {queue.id: queue for queue in plan.queues}
    changes: dict[Site, Barrier | Wait | None] = {}
    kept = []
    for site, packet, item in sorted(sites_of(plan), key=partial(_removal_order, proofs)):
        if not is_barrier_write(item) and proofs.weaken(site, Side(), Side()):
            changes[site] = None
        elif packet.queue != HOST_QUEUE:
            kept.append((site, queues[packet.queue], item))

    used_stages = frozenset(stage for uses in graph.uses for use in uses for stage in use.mode.stages)
    for site, queue, item in kept:
        narrower = _Narrower(proofs, site, queue, used_stages)
        while (narrowed := narrower.wait(item) if isinstance(item, Wait) else narrower.entry(item)) != item:
            changes[site] = item = narrowed
    return changes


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


class _Masks(NamedTuple):
    stages: Mask
    access: Mask = ()


class _Narrower:
    """Narrows the masks of one site."""

    def __init__(self, proofs: Proofs, site: Site, queue: Queue, used_stages: frozenset[str]) -> None:
        self._proofs, self._site, self._queue, self._used_stages = proofs, site, queue, used_stages

    def wait(self, wait: Wait) -> Wait:
        """Any stage would meet an `after`, but it stands for something that the graph does not show: leave it."""
        if any(need.later.stage == FOLLOWS for need in self._proofs.relying_on(self._site)):
            return wait
        masks = self._narrow(_Masks(wait.stages), lambda m: semaphore_side(m.stages, source=False), source=False)
        return replace(wait, stages=masks.stages)

    def entry(self, entry: Barrier) -> Barrier:
        half = transfer_half(entry, self._queue)
        source, target = _Masks(entry.src_stages, entry.src_access), _Masks(entry.dst_stages, entry.dst_access)
        if half != "acquire":
            source = self._narrow(source, lambda masks: barrier_side(*masks, source=True), source=True)
        if half != "release":
            target = self._narrow(target, lambda masks: barrier_side(*masks, source=False), source=False)
        return replace(
            entry,
            src_stages=source.stages,
            src_access=source.access,
            dst_stages=target.stages,
            dst_access=target.access,
        )

    def _narrow(self, given: _Masks, side_of: Callable[[_Masks], Side], *, source: bool) -> _Masks:
        """First spell the masks in the single names that the site's chains join, then drop each name that can go."""
        masks = given

        def attempt(stages: Mask, access: Mask) -> bool:
            nonlocal masks
            wanted = _Masks(stages, _made_by(stages, access))
            if wanted == masks:
                return True
            side, (first, second) = side_of(wanted), self._proofs.sides(self._site)
            sides = (side, second) if source else (first, side)
            if allowed := side.is_within(side_of(masks)) and self._proofs.weaken(self._site, *sides):
                masks = wanted
            return allowed

        ends = [need.earlier if source else need.later for need in self._proofs.relying_on(self._site)]
        for stages, access in self._respellings(given, side_of(given), ends):
            if attempt(stages, access):
                break
        for name in masks.access:
            attempt(masks.stages, _without(masks.access, name))
        for name in masks.stages:
            attempt(_without(masks.stages, name), masks.access)
        return given if side_of(masks) == side_of(given) else masks

    def _respellings(self, given: _Masks, side: Side, ends: Iterable[Point]) -> Iterator[_Masks]:
        """The tightest first. A chain may pass through a stage that neither of its ends runs in."""
        stages, access = _names(
            side, reduce(or_, (end.stage for end in ends), 0), reduce(or_, (e.kind for e in ends), 0)
        )
        for wanted in (stages, sorted(self._used_stages & named_stages(given.stages))):
            yield _Masks(tuple(s for s in wanted if queue_has_stage(self._queue.capabilities, s)), access)
        yield _Masks(given.stages, access)


@lru_cache(maxsize=4096)
def _names(side: Side, stages: int, kinds: int) -> _Masks:
    """The names of those `stages` and `kinds` that lie within `side`. Barrier writes have no stage to name."""
    wanted = [kind for kind, bit in KIND_BIT.items() if bit & kinds & side.kinds]
    ordered = [stage for stage, bit in list(STAGE_BIT.items())[1:] if bit & stages & side.stages]
    return _Masks(tuple(sorted({*ordered, *(stage for stage, _ in wanted)})), tuple(sorted({a for _, a in wanted})))


@lru_cache(maxsize=4096)
def _made_by(stages: Mask, access: Mask) -> Mask:
    return tuple(name for name in access if stages and can_make(stages, name))


def _without(mask: Mask, name: str) -> Mask:
    return tuple(other for other in mask if other != name)
