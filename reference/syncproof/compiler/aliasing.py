"""Pass 7: give transient resources places in shared heaps.

Resources may overlap when one's last use is scheduled before the other's first. This pass only picks the places. The
tracker synchronizes each hand-over like any other hazard, so they are right across queues and frames.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

import msgspec

from syncproof_model.documents import InvalidInput, Placement, ResolvedGraph
from syncproof_model.documents.ranges import least_bytes

from .heaps import Heap, Lifetime, round_up
from .options import DeviceMemory, Options, Requirement
from .schedule import Slot
from .units import section_of

Footprints = Mapping[int, Requirement]
"""What each resource that may alias needs, by its position in the graph."""

_ESTIMATED_ALIGNMENT = 256
"""The most that Vulkan lets a device ask of a uniform or storage buffer's offset."""


class Allocation(msgspec.Struct, frozen=True):
    resource: int
    placement: Placement
    lifetime: Lifetime | None
    """None if no task uses it."""


def find_footprints(graph: ResolvedGraph, memory: DeviceMemory | None) -> Footprints:
    """Sizes and alignments are rounded up to the granularity, so a buffer never shares a page with an image."""
    memory = memory or DeviceMemory()
    footprints = {}
    for index, resource in enumerate(graph.resources):
        if resource.lifetime == "transient" and resource.kind != "domain":
            need = memory.requirements.get(resource.id) or Requirement(least_bytes(resource), _ESTIMATED_ALIGNMENT)
            if min(need.size, need.alignment, need.type_bits, memory.granularity) < 1 or need.size < (
                resource.size or 0
            ):
                raise InvalidInput(f"the memory requirements of {resource.id!r} cannot hold it")
            size, alignment = round_up(need.size, memory.granularity), max(need.alignment, memory.granularity)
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


def _whole_sections(live: Mapping[int, Lifetime], sections: Sequence[int]) -> dict[int, Lifetime]:
    """The lifetimes, stretched to the edges of their sections. `sections` has that of each slot."""
    edges = [(bisect_left(sections, section), bisect_right(sections, section) - 1) for section in sections]
    edges.append((len(sections), len(sections)))
    return {index: (edges[first][0], edges[last][1]) for index, (first, last) in live.items()}


def used_by_host(graph: ResolvedGraph) -> set[int]:
    return {use.resource for task, uses in enumerate(graph.uses) if graph.on_host(task) for use in uses}


def peak_memory(graph: ResolvedGraph, tasks: Sequence[int], footprints: Footprints) -> int:
    change = [0] * (len(tasks) + 2)
    for index, (first, last) in lifetimes(graph, tasks, footprints).items():
        change[first] += footprints[index].size
        change[last + 1] -= footprints[index].size
    return max(accumulate(change))


def allocate(graph: ResolvedGraph, slots: Sequence[Slot], footprints: Footprints, options: Options) -> list[Allocation]:
    """Largest first, each at the lowest offset that is free throughout its lifetime."""
    live = lifetimes(graph, [slot.task for slot in slots], footprints)
    if options.explicit_submit and len({slot.lane for slot in slots}) > 1:
        # Memory cannot pass between queues within a section.
        live = _whole_sections(live, [section_of(graph.tasks[slot.task]) for slot in slots])
    heaps: list[Heap] = []
    allocations = []
    on_host = used_by_host(graph)
    for index in sorted(footprints, key=lambda index: -footprints[index].size):
        need, lifetime = footprints[index], live.get(index)
        mapped = index in on_host
        heap = next((heap for heap in heaps if heap.type_bits & need.type_bits and heap.mapped == mapped), None)
        if heap is None:
            heaps.append(heap := Heap(len(heaps), need.type_bits, mapped, len(graph.tasks)))
        offset = heap.take(need, lifetime) if lifetime else 0
        allocations.append(
            Allocation(index, Placement(graph.resources[index].id, heap.number, offset, need.size), lifetime)
        )
    return sorted(allocations, key=lambda allocation: allocation.resource)
