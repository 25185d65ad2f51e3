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
from syncproof_model.documents.ranges import Span
from syncproof_model.tables.accesses import is_write
from syncproof_model.tables.stages import named_stages

from ..optimizations.chains import Chains
from ..optimizations.regions import regions_covering
from ..usage import Usage, as_source, cached, combine
from .steps import Access, BarrierRequest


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

    def is_visible_by(self, chains: Chains) -> bool:
        """Whether global entries already make the writes among its sources visible."""
        writes = ((source.usage, source.position) for source in self.sources if source.usage.writes)
        return chains.makes_visible(writes, self.request.destination)


def write_entries(entries: Sequence[PendingEntry], chains: Chains, image_barriers: bool) -> tuple[Barrier, ...]:
    """`chains` has the queue's calls so far, and is told of this one's entries."""
    transfers, on_resources, global_writes, resource_writes, order_only = [], [], [], [], []
    for entry in entries:
        if entry.is_required and entry.request.transfer:
            transfers.append(entry)
        elif entry.is_required:
            on_resources.append(entry)
            chains.add_entry(entry.source, entry.request.destination, is_global=False)
        elif not entry.source.writes:
            order_only.append(entry)
        elif _must_be_global(entry, image_barriers):
            global_writes.append(entry)
        else:
            resource_writes.append(entry)

    # Where the writes are visible already, the reads among an entry's sources may still need order.
    invisible: list[PendingEntry] = []
    for entry in global_writes:
        (order_only if entry.is_visible_by(chains) else invisible).append(entry)
    barriers = _memory_barrier(invisible, chains)
    for entry in resource_writes:
        if entry.is_visible_by(chains):
            order_only.append(entry)
        else:
            on_resources.append(entry)
            chains.add_entry(entry.source, entry.request.destination, is_global=False)

    alike: dict[object, list[PendingEntry]] = defaultdict(list)
    for entry in on_resources:
        alike[entry.request.resource, entry.source, entry.request.destination, entry.request.transition].append(entry)
    for same in alike.values():
        barriers += _resource_barriers(same[0], [cells for entry in same for cells in entry.request.cells()])
    for entry in transfers:  # a release and its acquire must name the same range, so neither is joined with others
        barriers += _resource_barriers(entry, entry.request.cells())
    return (*barriers, *_execution_barrier(order_only, chains))


def _must_be_global(entry: PendingEntry, image_barriers: bool) -> bool:
    kind = entry.request.resource.info.kind
    return entry.source.through_alias or kind == "domain" or (kind == "image" and not image_barriers)


def _memory_barrier(entries: Sequence[PendingEntry], chains: Chains) -> list[Barrier]:
    if not entries:
        return []
    source = as_source(tuple(dict.fromkeys(entry.source for entry in entries)))
    destination = reduce(combine, dict.fromkeys(entry.request.destination for entry in entries))
    chains.add_entry(source, destination, is_global=True)
    return [Barrier(None, source.stages, source.access, destination.stages, destination.access)]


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


def _resource_barriers(entry: PendingEntry, cells: Sequence[Span]) -> list[Barrier]:
    request, source = entry.request, entry.source
    transition, transfer = request.transition, request.transfer
    return [
        Barrier(
            request.resource.info.id,
            source.stages,
            source.access,
            request.destination.stages,
            request.destination.access,
            old_layout=transition.old_layout if transition else None,
            new_layout=transition.new_layout if transition else None,
            src_family=transfer.src_family if transfer else None,
            dst_family=transfer.dst_family if transfer else None,
            previous=request.resource.previous,
            bytes=region.bytes,
            mips=region.mips,
            layers=region.layers,
            aspects=region.aspects,
        )
        for region in regions_covering(request.resource.info, cells)
    ]
