"""Cells that every access and barrier treats alike are one `Cell`, so the size of a resource costs nothing."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ..documents import Placement
from ..documents.ranges import Span, Spans, cell_count
from ..documents.resources import starts_of
from .events import Access, Event, Events, Instance, instance_of
from .runs import Run


@dataclass(eq=False, slots=True)
class Cell:
    instance: Instance
    span: Span
    accesses: list[Access] = field(default_factory=list)
    barriers: list[Event] = field(default_factory=list)
    """Those with a range that holds it."""
    aliases: dict["Cell", None] = field(default_factory=dict)
    """Cells of other resources in the same memory."""


@dataclass(frozen=True)
class Memory:
    cells: list[Cell]
    locations: list[tuple[Cell, ...]]
    """For each distinct piece of memory, the cells whose footprint holds it."""


def divide_memory(run: Run, events: Events) -> Memory:
    ranged = [(event, *event.limited_to) for _, command in events.commands for event in command if event.limited_to]
    cuts = [_natural_cuts(run, position) for position in range(len(run.graph.resources))]
    for instance, spans in [(a.instance, a.spans) for a in events.accesses] + [entry[1:] for entry in ranged]:
        cuts[instance.resource].update(*spans)
    heaps = _heaps(run)
    for heap in heaps:
        _share_cuts(run, heap, cuts)

    edges = [sorted(each) for each in cuts]
    instances = {instance_of(run, r, f) for r in range(len(edges)) for f in range(len(run.frames) + 1)}
    cells = {i: [Cell(i, span) for span in pairwise(edges[i.resource])] for i in sorted(instances)}

    def within(instance: Instance, spans: Spans) -> Iterator[Cell]:
        edge = edges[instance.resource]
        for start, end in spans:
            yield from cells[instance][bisect_left(edge, start) : bisect_left(edge, end)]

    for access in events.accesses:
        for cell in within(access.instance, access.spans):
            cell.accesses.append(access)
    for event, instance, spans in ranged:
        for cell in within(instance, spans):
            cell.barriers.append(event)

    locations = list(dict.fromkeys(location for heap in heaps for location in _locations(run, heap, cells)))
    for location in locations:
        for cell in location:
            cell.aliases.update((other, None) for other in location if other.instance != cell.instance)
    every_cell = [cell for of_instance in cells.values() for cell in of_instance]
    placed = {cell for location in locations for cell in location}
    return Memory(every_cell, locations + [(cell,) for cell in every_cell if cell not in placed])


def _natural_cuts(run: Run, position: int) -> set[int]:
    """Between aspects, and around the parts of an import."""
    resource = run.graph.resources[position]
    total = cell_count(resource)
    cuts = set(range(0, total + 1, resource.mips * resource.layers if resource.format else total))
    return cuts.union(*(span for start in starts_of(resource) for span in start.spans)) if resource.initial else cuts


def _heaps(run: Run) -> list[dict[int, Placement]]:
    heaps: dict[int, dict[int, Placement]] = defaultdict(dict)
    for placement in run.plan.memory or ():
        heaps[placement.heap][run.graph.resource_index[placement.resource]] = placement
    return list(heaps.values())


def _share_cuts(run: Run, heap: dict[int, Placement], cuts: list[set[int]]) -> None:
    """Cut each buffer wherever a footprint of its heap starts or ends."""
    resources = run.graph.resources
    addresses = sorted(
        {p.offset + cut for r, p in heap.items() for cut in ((0, p.size) if resources[r].format else cuts[r])}
    )
    for position, placement in heap.items():
        if size := resources[position].size:
            inside = addresses[
                bisect_left(addresses, placement.offset) : bisect_right(addresses, placement.offset + size)
            ]
            cuts[position].update(address - placement.offset for address in inside)


def _locations(run: Run, heap: dict[int, Placement], cells: dict[Instance, list[Cell]]) -> Iterator[tuple[Cell, ...]]:
    """Sweep a heap from low addresses to high."""
    boundaries: dict[int, list[Cell]] = defaultdict(list)
    for position, placement in heap.items():
        for cell in cells[Instance(position, 0)]:
            for end in (0, placement.size) if run.graph.resources[position].format else cell.span:
                boundaries[placement.offset + end].append(cell)
    present: dict[Cell, bool] = {}
    for address in sorted(boundaries):
        for cell in boundaries[address]:
            if not present.pop(cell, False):
                present[cell] = True
        if len({cell.instance for cell in present}) > 1:
            yield tuple(present)
        else:
            yield from ((cell,) for cell in present)
