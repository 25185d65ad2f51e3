"""Give transient resources places in shared heaps.

Two resources may overlap when the last use of one is scheduled before the first use of the other. This module only
picks the places. Step 3 synchronizes each change of occupant like any other hazard, across queues and frames too.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

from syncproof_model.documents import InvalidInput, Placement, ResolvedGraph
from syncproof_model.documents.ranges import least_bytes

from ..dependencies.resources import used_by_host
from ..options import DeviceMemory, Options, Requirement
from ..schedule import Alias, Lifetime, ScheduledTask
from .heaps import Heap, round_up
from .merging import section_of

Footprints = Mapping[int, Requirement]
"""What each resource that may alias needs, by its index in the graph."""

_ESTIMATED_ALIGNMENT = 256
"""The most that Vulkan lets a device ask of a uniform or storage buffer's offset."""


def find_footprints(graph: ResolvedGraph, memory: DeviceMemory | None) -> Footprints:
    """Sizes and alignments are rounded up to the granularity, so a buffer never shares a page with an image."""
    memory = memory or DeviceMemory()
    footprints = {}
    for index, resource in enumerate(graph.resources):
        if resource.lifetime == "transient" and resource.kind != "domain":
            need = memory.requirements.get(resource.id) or Requirement(least_bytes(resource), _ESTIMATED_ALIGNMENT)
            are_positive = min(need.size, need.alignment, need.type_bits, memory.granularity) >= 1
            if not are_positive or need.size < (resource.size or 0):
                raise InvalidInput(f"the memory requirements of {resource.id!r} cannot hold it")
            size, alignment = round_up(need.size, memory.granularity), max(need.alignment, memory.granularity)
            footprints[index] = Requirement(size, alignment, need.type_bits)
    return footprints


def peak_memory(graph: ResolvedGraph, tasks: Sequence[int], footprints: Footprints) -> int:
    """The most bytes that are alive at once when the tasks run in this order."""
    growth = [0] * (len(tasks) + 2)
    for resource, lifetime in _lifetimes(graph, tasks, footprints).items():
        growth[lifetime.first] += footprints[resource].size
        growth[lifetime.last + 1] -= footprints[resource].size
    return max(accumulate(growth))


def place_resources(
    graph: ResolvedGraph, scheduled: Sequence[ScheduledTask], footprints: Footprints, options: Options
) -> tuple[tuple[Placement, ...], list[Alias]]:
    """Largest first, each at the lowest offset that is free for its lifetime. Also returns those that overlap."""
    lifetimes = _lifetimes(graph, [each.task for each in scheduled], footprints)
    if options.explicit_submit and len({each.queue for each in scheduled}) > 1:
        # Queues do not wait for each other within a section, so memory cannot pass between them there.
        lifetimes = _whole_sections(lifetimes, [section_of(graph.tasks[each.task]) for each in scheduled])
    on_host = used_by_host(graph)

    heaps: list[Heap] = []
    placements: dict[int, Placement] = {}
    for resource in sorted(footprints, key=lambda resource: -footprints[resource].size):
        need, mapped = footprints[resource], resource in on_host
        heap = next((heap for heap in heaps if heap.type_bits & need.type_bits and heap.mapped == mapped), None)
        if heap is None:
            heaps.append(heap := Heap(len(heaps), need.type_bits, mapped, len(graph.tasks)))
        offset = heap.take(need, lifetimes[resource]) if resource in lifetimes else 0
        placements[resource] = Placement(graph.resources[resource].id, heap.number, offset, need.size)

    used = [Alias(each, placements[each], lifetimes[each]) for each in footprints if each in lifetimes]
    return tuple(placements[resource] for resource in footprints), _overlapping(used)


def _lifetimes(graph: ResolvedGraph, tasks: Sequence[int], footprints: Footprints) -> dict[int, Lifetime]:
    """When the tasks run in this order. What has a `final` state, or is used by the host, lives past the last task."""
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for time, task in enumerate(tasks):
        for use in graph.uses[task]:
            first.setdefault(use.resource, time)
            last[use.resource] = time
    on_host = used_by_host(graph)
    for resource in footprints:
        if graph.resources[resource].final or resource in on_host:
            first[resource], last[resource] = 0, len(tasks)
    return {resource: Lifetime(first[resource], last[resource]) for resource in footprints if resource in first}


def _whole_sections(lifetimes: Mapping[int, Lifetime], sections: Sequence[int]) -> dict[int, Lifetime]:
    """The lifetimes, stretched to the edges of their sections. `sections` has that of each scheduled task."""
    around = [Lifetime(bisect_left(sections, section), bisect_right(sections, section) - 1) for section in sections]
    around.append(Lifetime(len(sections), len(sections)))  # for what lives past the last task
    return {resource: Lifetime(around[own.first].first, around[own.last].last) for resource, own in lifetimes.items()}


def _overlapping(placed: Sequence[Alias]) -> list[Alias]:
    """Those that share a byte with another. By offset, each is compared with the earlier one that ends last."""
    overlapping: set[int] = set()
    furthest, furthest_end = None, (0, 0)
    for alias in sorted(placed, key=lambda alias: (alias.placement.heap, alias.placement.offset)):
        place = alias.placement
        if furthest and (place.heap, place.offset) < furthest_end:
            overlapping |= {alias.resource, furthest.resource}
        if (place.heap, place.offset + place.size) > furthest_end:
            furthest, furthest_end = alias, (place.heap, place.offset + place.size)
    return [alias for alias in placed if alias.resource in overlapping]
