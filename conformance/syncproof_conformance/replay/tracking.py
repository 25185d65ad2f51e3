"""Follows a plan's barriers, to know each range's layout and owner when a task runs and when the last frame ends."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from syncproof.runtime.carry import transfers
from syncproof_conformance.replay.segments import Segments
from syncproof_model.documents import Barrier, Packet, Queue, ResolvedGraph, Resource
from syncproof_model.documents.ranges import Span, cell_count, regions_of, spans_of
from syncproof_model.documents.resources import Start, starts_of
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
        self._layouts: dict[Target, Segments[str]] = {}
        self.holders: dict[Target, Segments[int | Barrier | None]] = {}
        """For each range the family that last had it, or the release that nobody has acquired yet."""
        for target in self.targets:
            resource = graph.resources[target.resource]
            self._layouts[target] = Segments(cell_count(resource), UNDEFINED)
            self.holders[target] = Segments(cell_count(resource), None)
            self.start(target)

    def start(self, target: Target) -> None:
        """Put a target into its initial state."""
        resource = self._graph.resources[target.resource]
        for start in starts_of(resource):
            self._set(target, start.spans, start.layout, start.family)
            if release := release_of(resource, start):
                self._set(target, start.spans, release.new_layout, release)

    def target(self, resource: int, frame: int, previous: bool = False) -> Target:
        return Target(resource, (frame - previous) % self._copies[resource])

    def rows(self, target: Target, spans: Iterable[Span]) -> Iterator[tuple[Span, str]]:
        """`spans` of an image as runs of layers within one mip and aspect, each with its layout."""
        layers = self._graph.resources[target.resource].layers
        for span in spans:
            for (start, end), layout in self._layouts[target].within(span):
                for row in range(start - start % layers, end, layers):
                    yield (max(start, row), min(end, row + layers)), layout

    def used(self, task: int, frame: int, queue: Queue) -> None:
        for use in self._graph.uses[task]:
            self._set(self.target(use.resource, frame, use.previous), use.spans, None, queue.family)

    def barrier(self, entry: Barrier, frame: int, queue: Queue) -> None:
        if entry.resource is None:
            return
        index = self._graph.resource_index[entry.resource]
        layout = entry.new_layout if entry.new_layout != entry.old_layout else None
        if transfers(entry) or layout:
            holder = entry if transfers(entry) and queue.family == entry.src_family else queue.family
            spans = spans_of(self._graph.resources[index], entry)
            self._set(self.target(index, frame, entry.previous), spans, layout, holder)

    def _set(self, target: Target, spans: Iterable[Span], layout: str | None, holder: int | Barrier | None) -> None:
        for span in spans:
            self.holders[target].set(span, holder)
            if layout:
                self._layouts[target].set(span, layout)


def release_of(resource: Resource, start: Start) -> Barrier | None:
    """The release that outside work records on a part of an import."""
    if start.release is None:
        return None
    (region,) = regions_of(resource, start.spans)
    layouts = {"old_layout": start.layout, "new_layout": start.release.layout} if start.release.layout else {}
    part = Barrier(bytes=region.bytes, mips=region.mips, layers=region.layers, aspects=region.aspects)
    return replace(part, resource=resource.id, src_family=start.family, dst_family=start.release.family, **layouts)


def in_running_order(packets: Sequence[Packet]) -> Iterator[Packet]:
    """The packets in an order that their waits allow. The list's own need not be one: a wait may precede its signal."""
    reached: dict[str, int] = {}
    held: list[Packet] = []
    for packet in packets:
        held.append(packet)
        while (position := _first_ready(held, reached)) is not None:
            yield (ready := held.pop(position))
            if ready.signal:
                reached[ready.queue] = ready.signal.value
    yield from held


def _first_ready(held: list[Packet], reached: dict[str, int]) -> int | None:
    blocked = set()
    for position, packet in enumerate(held):
        waits = (wait for wait in packet.waits if not wait.frames_ago and not wait.outside)
        if packet.queue not in blocked and all(wait.value <= reached.get(wait.queue, 0) for wait in waits):
            return position
        blocked.add(packet.queue)
    return None
