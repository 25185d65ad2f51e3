"""Cells that every access and barrier treats alike are one `Cell`, so the size of a resource costs nothing."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ..documents.ranges import Span, Spans
from ..trace.ops import Bind
from .events import Access, Event, Events, Instance

Heap = dict[Instance, Bind]


@dataclass(eq=False, slots=True)
class Cell:
    instance: Instance
    span: Span
    accesses: list[Access] = field(default_factory=list)
    reads: list[Access] = field(default_factory=list)
    barriers: list[Event] = field(default_factory=list)
    """Those with a range that holds it."""
    aliases: dict["Cell", None] = field(default_factory=dict)
    """Cells of other resources in the same memory."""

    @property
    def aspect(self) -> str | None:
        facts = self.instance.facts
        return next(
            (name for name, (_, end) in zip(facts.aspects, facts.whole, strict=False) if self.span[0] < end), None
        )

    def reads_between(self, first: Access, second: Access) -> list[Access]:
        start = bisect_right(self.reads, first.event.time, key=_time)
        return self.reads[start : bisect_left(self.reads, second.event.time, key=_time)]


def _time(access: Access) -> int:
    return access.event.time


@dataclass(frozen=True)
class Memory:
    cells: list[Cell]
    locations: list[tuple[Cell, ...]]
    """For each distinct piece of memory, the cells that may lie in it. An image's may lie anywhere in its span."""


def divide_memory(events: Events) -> Memory:
    ranged = [(event, *event.limited_to) for event in events.all() if event.limited_to]
    cuts = {instance: _natural_cuts(instance) for instance in events.instances}
    for instance, spans in [(a.instance, a.spans) for a in events.accesses] + [entry[1:] for entry in ranged]:
        cuts[instance].update(*spans)
    heaps: dict[int, Heap] = defaultdict(dict)
    for instance in events.instances:
        if instance.place:
            heaps[instance.place.heap][instance] = instance.place
    for heap in heaps.values():
        _share_cuts(heap, cuts)

    edges = {instance: sorted(each) for instance, each in cuts.items()}
    cells = {instance: [Cell(instance, span) for span in pairwise(edge)] for instance, edge in edges.items()}

    def within(instance: Instance, spans: Spans) -> Iterator[Cell]:
        edge = edges[instance]
        for start, end in spans:
            yield from cells[instance][bisect_left(edge, start) : bisect_left(edge, end)]

    for access in events.accesses:
        for cell in within(access.instance, access.spans):
            cell.accesses.append(access)
            if not access.writes:
                cell.reads.append(access)
    for event, instance, spans in ranged:
        for cell in within(instance, spans):
            cell.barriers.append(event)

    locations = list(dict.fromkeys(location for heap in heaps.values() for location in _locations(heap, cells)))
    for location in locations:
        for cell in location:
            cell.aliases.update((other, None) for other in location if other.instance is not cell.instance)
    every_cell = [cell for of_instance in cells.values() for cell in of_instance]
    placed = {cell for location in locations for cell in location}
    return Memory(every_cell, locations + [(cell,) for cell in every_cell if cell not in placed])


def _natural_cuts(instance: Instance) -> set[int]:
    """Between aspects, and around the parts of an import."""
    facts = instance.facts
    return set[int]().union(*facts.whole, *(span for start in facts.starts for span in start.spans))


def _share_cuts(heap: Heap, cuts: dict[Instance, set[int]]) -> None:
    """Cut each buffer wherever an image, or a cell of another buffer, starts or ends in its heap."""
    edges = ((place, (0, place.size) if each.facts.aspects else cuts[each]) for each, place in heap.items())
    addresses = sorted({place.offset + cut for place, own in edges for cut in own})
    for instance, place in heap.items():
        if not instance.facts.aspects:
            end = place.offset + instance.facts.whole[0][1]
            inside = addresses[bisect_left(addresses, place.offset) : bisect_right(addresses, end)]
            cuts[instance].update(address - place.offset for address in inside)


def _locations(heap: Heap, cells: dict[Instance, list[Cell]]) -> Iterator[tuple[Cell, ...]]:
    """Sweep a heap from low addresses to high. A cell comes in at its first boundary, and goes at its second."""
    boundaries: dict[int, list[Cell]] = defaultdict(list)
    for instance, place in heap.items():
        for cell in cells[instance]:
            for end in (0, place.size) if instance.facts.aspects else cell.span:
                boundaries[place.offset + end].append(cell)
    present: dict[Cell, None] = {}
    for address in sorted(boundaries):
        for cell in boundaries[address]:
            if cell in present:
                del present[cell]
            else:
                present[cell] = None
        if len({cell.instance for cell in present}) > 1:
            yield tuple(present)
        else:
            yield from ((cell,) for cell in present)
