"""The runtime's layout tracker on each Vulkan object of a replay, for its tasks and for the work around the plan."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import asdict

from syncproof.runtime.tracking.cells import Cells, State, changes_state
from syncproof_model.documents import Barrier, Queue, ResolvedGraph, Resource
from syncproof_model.documents.ranges import Span, Spans, merge_spans, regions_of, spans_of
from syncproof_model.documents.resources import Start
from syncproof_model.tables.layouts import UNDEFINED

DOMAIN_BYTES = 64  # a domain is given a small buffer, so that a fault on it can show in data


class Target(NamedTuple):
    """One Vulkan object: a resource of the graph, and which of its copies."""

    resource: int
    copy: int


class Tracker:
    def __init__(self, graph: ResolvedGraph, swapchain_images: int) -> None:
        self._graph = graph
        copies = {"double_buffered": 2, "swapchain": swapchain_images}
        self._copies = [copies.get(resource.lifetime, 1) for resource in graph.resources]
        self.targets = [Target(index, copy) for index, count in enumerate(self._copies) for copy in range(count)]
        self._cells: dict[Target, Cells] = {}
        for target in self.targets:
            self.start(target)

    def start(self, target: Target) -> None:
        """Put a target into its initial state."""
        self._cells[target] = Cells(self._graph, self._graph.resources[target.resource])

    def target(self, resource: int, frame: int, previous: bool = False) -> Target:
        return Target(resource, (frame - previous) % self._copies[resource])

    def rows(self, target: Target, spans: Iterable[Span]) -> Iterator[tuple[Span, str]]:
        """`spans` of an image as runs of layers within one mip and aspect, each with its layout, once acquired."""
        layers = self._graph.resources[target.resource].layers
        for span in spans:
            found: dict[str, list[Span]] = defaultdict(list)
            for run, state in self._cells[target].within([span]):
                found[(state.release and state.release.layout) or state.layout or UNDEFINED].append(run)
            runs = sorted((run, layout) for layout, alike in found.items() for run in merge_spans(alike))
            for (start, end), layout in runs:
                for row in range(start - start % layers, end, layers):
                    yield (max(start, row), min(end, row + layers)), layout

    def holders(self, target: Target) -> dict[int | Barrier | None, list[Span]]:
        """The ranges of each family, and of each release that nobody has acquired yet."""
        resource, cells = self._graph.resources[target.resource], self._cells[target]
        found: dict[int | Barrier | None, list[Span]] = defaultdict(list)
        for span, state in cells.within(cells.whole):
            found[release_of(resource, state, state.released) or state.family].append(span)
        return {holder: merge_spans(spans) for holder, spans in found.items()}

    def used(self, task: int, frame: int, queue: Queue) -> None:
        for use in self._graph.uses[task]:
            self._cells[self.target(use.resource, frame, use.previous)].apply(use.spans, use, queue.family)

    def barrier(self, entry: Barrier, frame: int, queue: Queue) -> None:
        if entry.resource is not None and changes_state(entry):
            index = self._graph.resource_index[entry.resource]
            spans = spans_of(self._graph.resources[index], entry)
            self._cells[self.target(index, frame, entry.previous)].apply(spans, entry, queue.family)


def release_of(resource: Resource, state: Start | State, spans: Spans) -> Barrier | None:
    """The release of `spans` that is pending in this state, which is also its acquire."""
    if state.release is None:
        return None
    (region,) = regions_of(resource, spans)
    return Barrier(
        resource=resource.id,
        src_family=state.family,
        dst_family=state.release.family,
        old_layout=state.layout,
        new_layout=state.release.layout or state.layout,
        **asdict(region),
    )
