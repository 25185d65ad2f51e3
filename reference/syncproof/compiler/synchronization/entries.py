"""Write the entries of one barrier call.

They are written from the strongest to the weakest, because each may make later ones needless:

1. transitions, ownership transfers and barriers towards the host, for which nothing else can stand;
2. one global memory barrier, for the writes that need one;
3. buffer and image barriers, for the other writes;
4. one execution barrier, for the reads that a write must not overtake.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import msgspec

from syncproof_model.documents import Barrier
from syncproof_model.tables.accesses import is_write
from syncproof_model.tables.stages import named_stages

from ..optimizations.chains import Chains
from ..optimizations.regions import regions_covering
from ..usage import Usage, as_source, cached, combine
from .steps import Access, BarrierRequest, Change


class PendingEntry(msgspec.Struct, gc=False):
    request: BarrierRequest
    sources: list[Access]
    """Those of the request that only a barrier can order."""
    source: Usage
    """All of them, as the source side of an entry."""
    after: int
    """The position that it must come after."""
    is_required: bool
    """It is of the first kind."""


def write_entries(entries: Sequence[PendingEntry], chains: Chains, image_barriers: bool) -> tuple[Barrier, ...]:
    """`chains` has the queue's calls so far, and is told of this one's entries."""
    on_resources, transfers, global_writes, resource_writes, order_only = [], [], [], [], []
    for entry in entries:
        if entry.is_required:
            on_resources.append(entry)
        elif not entry.source.writes or chains.makes_visible(entry.sources, entry.request.destination):
            order_only.append(entry)  # the reads among its sources may still need order
        elif _must_be_global(entry, image_barriers):
            global_writes.append(entry)
        else:
            resource_writes.append(entry)
    barriers = [_memory_barrier(global_writes, chains)] if global_writes else []
    for entry in resource_writes:
        is_visible = global_writes and chains.makes_visible(entry.sources, entry.request.destination)
        (order_only if is_visible else on_resources).append(entry)

    alike: dict[object, list[PendingEntry]] = defaultdict(list)
    for entry in on_resources:
        request = entry.request
        if request.change and request.change.src_family is not None:
            transfers.append([entry])  # alone, because a release and its acquire must name the same range
        else:
            alike[request.resource, entry.source, request.destination, request.change].append(entry)
            chains.add_entry(entry.source, request.destination, is_global=False)
    for same in (*alike.values(), *transfers):
        barriers += _resource_barriers(same)
    return (*barriers, *_execution_barrier(order_only, chains)) if order_only else tuple(barriers)


def _must_be_global(entry: PendingEntry, image_barriers: bool) -> bool:
    kind = entry.request.resource.info.kind
    return entry.source.through_alias or kind == "domain" or (kind == "image" and not image_barriers)


def _memory_barrier(entries: Sequence[PendingEntry], chains: Chains) -> Barrier:
    source = as_source(tuple(dict.fromkeys(entry.source for entry in entries)))
    destination = reduce(combine, dict.fromkeys(entry.request.destination for entry in entries))
    chains.add_entry(source, destination, is_global=True)
    return Barrier(None, source.stages, source.access, destination.stages, destination.access)


def _execution_barrier(entries: Sequence[PendingEntry], chains: Chains) -> list[Barrier]:
    """For the pairs of stages that no chain of entries, on whatever resource, has ordered yet."""
    first, second = set(), set()
    for entry in entries:
        for source in entry.sources:
            for later in _stages_to_hold(entry.request.destination, after_write=source.usage.writes):
                for stage in source.usage.stages:
                    if not chains.orders(stage, source.position, later):
                        first.add(stage)
                        second.add(later)
    if not first:
        return []
    source_side, destination = Usage(tuple(sorted(first))), Usage(tuple(sorted(second)))
    chains.add_entry(source_side, destination, is_global=True)
    return [Barrier(None, source_side.stages, (), destination.stages, ())]


@cached
def _stages_to_hold(destination: Usage, after_write: bool) -> list[str]:
    """After a read, only the stages that write have to wait."""
    writing = {stage for stage, access in destination.kinds if is_write(access)}
    return [stage for stage in destination.stages if after_write or not writing.isdisjoint(named_stages([stage]))]


def _resource_barriers(alike: Sequence[PendingEntry]) -> list[Barrier]:
    request, source, change = alike[0].request, alike[0].source, alike[0].request.change or Change()
    cells = request.cells if len(alike) == 1 else [span for entry in alike for span in entry.request.cells]
    return [
        Barrier(
            request.resource.info.id,
            source.stages,
            source.access,
            request.destination.stages,
            request.destination.access,
            change.old_layout,
            change.new_layout,
            change.src_family,
            change.dst_family,
            request.resource.previous,
            bytes=region.bytes,
            mips=region.mips,
            layers=region.layers,
            aspects=region.aspects,
        )
        for region in regions_covering(request.resource.info, request.resource.whole, cells)
    ]
