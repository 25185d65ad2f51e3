"""Pass 7: give transient resources places in shared heaps.

Resources may overlap when one's last use is scheduled before the other's first. This pass only picks the places. The
tracker synchronizes each hand-over like any other hazard, so they are right across queues and frames.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import msgspec

from syncproof_model.documents import InvalidInput, Placement, ResolvedGraph, Resource
from syncproof_model.tables.registry import FORMATS

from .options import DeviceMemory, Requirement

Footprints = Mapping[int, Requirement]
"""What each resource that may alias needs, by its position in the graph."""
Lifetime = tuple[int, int]
"""The first and the last slot of the schedule that use a resource."""

_ESTIMATED_ALIGNMENT = 256
"""The most that Vulkan lets a device ask of a uniform or storage buffer's offset."""
_SLOTS_PER_PAGE = 64


class Allocation(msgspec.Struct, frozen=True):
    resource: int
    placement: Placement
    lifetime: Lifetime


def estimated_size(resource: Resource) -> int:
    """The bytes of a resource, packed tightly."""
    if resource.format is None or resource.extent is None:
        return resource.size or 0
    facts = FORMATS[resource.format]
    blocks = 0
    for mip in range(resource.mips):
        width, height, depth = (
            -(-max(side >> mip, 1) // block) for side, block in zip(resource.extent, facts.block_extent, strict=True)
        )
        blocks += width * height * depth
    return blocks * facts.block_bytes * resource.layers


def find_footprints(graph: ResolvedGraph, memory: DeviceMemory | None) -> Footprints:
    """Sizes and alignments are rounded up to the granularity, so a buffer never shares a page with an image."""
    memory = memory or DeviceMemory()
    footprints = {}
    for index, resource in enumerate(graph.resources):
        if resource.lifetime == "transient" and resource.kind != "domain":
            need = memory.requirements.get(resource.id) or Requirement(estimated_size(resource), _ESTIMATED_ALIGNMENT)
            if min(need.size, need.alignment, need.type_bits, memory.granularity) < 1 or need.size < (
                resource.size or 0
            ):
                raise InvalidInput(f"the memory requirements of {resource.id!r} cannot hold it")
            size, alignment = _round_up(need.size, memory.granularity), max(need.alignment, memory.granularity)
            footprints[index] = Requirement(size, alignment, need.type_bits)
    return footprints


def lifetimes(graph: ResolvedGraph, tasks: Sequence[int], footprints: Footprints) -> dict[int, Lifetime]:
    """When the tasks run in this order. What has a `final` state, or is used by the host, lives throughout."""
    found: dict[int, Lifetime] = {}
    for slot, task in enumerate(tasks):
        for use in graph.uses[task]:
            if use.resource in footprints:
                found[use.resource] = found.get(use.resource, (slot,))[0], slot
    mapped = used_by_host(graph)
    return found | {index: (0, len(tasks)) for index in footprints if graph.resources[index].final or index in mapped}


def used_by_host(graph: ResolvedGraph) -> set[int]:
    return {use.resource for task, uses in enumerate(graph.uses) if graph.on_host(task) for use in uses}


def peak_memory(graph: ResolvedGraph, tasks: Sequence[int], footprints: Footprints) -> int:
    change = [0] * (len(tasks) + 2)
    for index, (first, last) in lifetimes(graph, tasks, footprints).items():
        change[first] += footprints[index].size
        change[last + 1] -= footprints[index].size
    return max(accumulate(change))


def allocate(graph: ResolvedGraph, footprints: Footprints, live: Mapping[int, Lifetime]) -> list[Allocation]:
    """Largest first, each at the lowest offset that is free throughout its lifetime."""
    heaps: list[_Heap] = []
    allocations = []
    on_host = used_by_host(graph)
    for index in sorted(footprints, key=lambda index: -footprints[index].size):
        need, lifetime = footprints[index], live.get(index, (0, -1))
        mapped = index in on_host
        heap = next((heap for heap in heaps if heap.type_bits & need.type_bits and heap.mapped == mapped), None)
        if heap is None:
            heaps.append(heap := _Heap(len(heaps), need.type_bits, mapped))
        placement = Placement(graph.resources[index].id, heap.number, heap.take(need, lifetime), need.size)
        allocations.append(Allocation(index, placement, lifetime))
    return sorted(allocations, key=lambda allocation: allocation.resource)


class _Heap:
    """Time is divided into pages, so that a resource meets only those that live at about the same time."""

    def __init__(self, number: int, type_bits: int, mapped: bool) -> None:
        self.number, self.type_bits, self.mapped = number, type_bits, mapped
        self._pages: dict[int, list[tuple[int, int, int, int]]] = {}

    def take(self, need: Requirement, lifetime: Lifetime) -> int:
        self.type_bits &= need.type_bits
        first, last = lifetime
        pages = [self._pages.setdefault(n, []) for n in range(first // _SLOTS_PER_PAGE, last // _SLOTS_PER_PAGE + 1)]
        taken = {(start, end) for page in pages for start, end, born, dead in page if born <= last and first <= dead}
        offset = 0
        for start, end in sorted(taken):
            if offset + need.size <= start:
                break
            offset = max(offset, _round_up(end, need.alignment))
        for page in pages:
            page.append((offset, offset + need.size, first, last))
        return offset


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
