"""A graph's resources in a trace: how they start, where they lie, what outside work does to them, and how they end.

A resource has the number of its position in the graph. The other copy of a double-buffered one comes after all those.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, product

from msgspec.structs import replace

from ..documents import Completion, Placement, Plan, ResolvedGraph, ResolvedUse, Wait
from ..documents.ranges import Spans, aspects_of, least_bytes, whole_of
from ..documents.resources import has_owner, starts_of
from ..trace import ops
from ..trace.scopes import EVERYTHING, NOTHING
from .steps import Copy, Flaws

_NONE: frozenset[tuple[int, int]] = frozenset()
_PRESENTED = ops.Effect(NOTHING, NOTHING, "outside")


def number_of(graph: ResolvedGraph, index: int, frame: int, previous: bool) -> int:
    doubled = graph.resources[index].lifetime == "double_buffered"
    return index + len(graph.resources) * (doubled and (frame + previous) % 2)


class Resources:
    def __init__(self, graph: ResolvedGraph, plan: Plan, flaws: Flaws) -> None:
        self._graph, self._plan, self._flaws = graph, plan, flaws
        self.copies = {n for n, resource in enumerate(graph.resources) if resource.lifetime == "double_buffered"}
        self._swapchains = {n: ops.Queue("") for n, each in enumerate(graph.resources) if each.lifetime == "swapchain"}
        families = {queue.family for queue in plan.queues if "maintenance9" in plan.features}
        self._kept_transfers = frozenset(product(families, families))
        """With `maintenance9`, a buffer keeps its contents from family to family (`resources-sharing`)."""
        self.presentable: dict[str, ops.Open] = {}
        """For each swapchain image of this frame, the signal that the presentation engine has done with it."""
        self.completed = {name: ops.Mark(None) for name in graph.completions}
        self._outside: dict[str, list[tuple[int, ops.Open]]] = {}

    def create(self) -> Iterator[ops.Op]:
        for index in range(len(self._graph.resources)):
            if index in self.copies:
                yield self._create(index, Copy(index, 0))
                yield self._create(index + len(self._graph.resources), Copy(index, 1))
            elif index not in self._swapchains:
                yield self._create(index, Copy(index))
        for index, placement in _shared_placements(self._graph, self._plan.memory or (), self._flaws).items():
            yield ops.Bind(index, placement.heap, placement.offset, placement.size)
        yield from self._outside_work()

    def _create(self, number: int, copy: Copy) -> ops.Create:
        resource = self._graph.resources[copy.index]
        starts: tuple[ops.Start, ...] = ()
        if resource.lifetime != "transient":
            starts = tuple(
                ops.Start(
                    start.spans,
                    (start.release and start.release.layout) or start.layout,
                    start.family,
                    start.has_contents,
                )
                for start in starts_of(resource)
            )
        kept = self._kept_transfers if resource.size else _NONE
        return ops.Create(number, whole_of(resource), aspects_of(resource), has_owner(resource), starts, copy, kept)

    def whole(self, index: int) -> Spans:
        return whole_of(self._graph.resources[index])

    def of_frame(self, uses: tuple[ResolvedUse, ...], frame: int) -> tuple[ResolvedUse, ...]:
        if not self.copies:
            return uses
        return tuple(replace(use, resource=number_of(self._graph, use.resource, frame, use.previous)) for use in uses)

    def _outside_work(self) -> Iterator[ops.Op]:
        """Each queue's completions come in the order of their values, on a queue of their own."""
        writes: dict[str, list[ops.Entry]] = {name: [] for name in self._graph.completions}
        for index, resource in enumerate(self._graph.resources if writes else ()):
            for start in starts_of(resource) if resource.initial else ():
                if start.completion:
                    effect = replace(_PRESENTED, completion=start.completion)
                    if release := start.release:
                        assert start.family is not None
                        layouts = {"old_layout": start.layout, "new_layout": release.layout or start.layout}
                        effect = replace(
                            effect, families=(start.family, release.family), only_queue=release.queue, **layouts
                        )
                    writes[start.completion].append((effect, index, start.spans))
        in_order = sorted(self._graph.completions.values(), key=lambda each: (each.queue, each.value))
        for name, completions in groupby(in_order, key=lambda each: each.queue):
            yield ops.Submit(ops.Queue(name))
            for completion in completions:
                yield from self._complete(completion, writes[completion.id])

    def _complete(self, completion: Completion, writes: list[ops.Entry]) -> Iterator[ops.Op]:
        if writes:
            yield ops.Barrier(None, tuple(writes))
        yield self.completed[completion.id]
        yield (signal := ops.Open(None, EVERYTHING))
        self._outside.setdefault(completion.queue, []).append((completion.value, signal))

    def outside_signal(self, wait: Wait) -> ops.Open | None:
        """That of the last completion which the wait meets."""
        signals = self._outside.get(wait.queue, [])
        met = bisect_right(signals, wait.value, key=lambda signal: signal[0])
        return signals[met - 1][1] if met else None

    def start_frame(self, frame: int) -> Iterator[ops.Op]:
        resources = self._graph.resources
        for index, engine in self._swapchains.items():
            if frame:
                yield ops.Destroy(index)
            self.presentable[resources[index].id] = ops.Open(None, EVERYTHING)
            yield from (self._create(index, Copy(index)), ops.Submit(engine))
            yield from (
                ops.Barrier(None, ((_PRESENTED, index, self.whole(index)),)),
                self.presentable[resources[index].id],
            )
        if frame:
            yield ops.Forget(tuple(n for n, resource in enumerate(resources) if resource.lifetime == "transient"))

    def end_frame(self, frame: int) -> Iterator[ops.Op]:
        repeating = self._plan.repeat is not None
        for index, resource in enumerate(self._graph.resources):
            if (final := resource.final) or resource.lifetime not in ("transient", "swapchain"):
                end = ops.Expect(index, frame, repeating)
                if final:
                    end = ops.Expect(index, frame, repeating, True, final.layout, final.family, final.handoff)
                yield end
                if index in self.copies:
                    yield replace(end, resource=index + len(self._graph.resources))


def _shared_placements(graph: ResolvedGraph, memory: Sequence[Placement], flaws: Flaws) -> dict[int, Placement]:
    """The placements that overlap another, by resource. Reports what is wrong with the spans themselves."""
    shared: dict[int, Placement] = {}
    furthest: Placement | None = None
    for placement in sorted(memory, key=lambda p: (p.heap, p.offset)):
        index = graph.resource_index[placement.resource]
        size = least_bytes(graph.resources[index])
        if placement.size < size:
            text = f"{placement.resource!r} needs at least {size} bytes, but its span in `memory` has {placement.size}"
            flaws.note("alias.span", text, resource=index)
        if not placement.size:
            continue
        if furthest and furthest.heap == placement.heap and _end(furthest) > placement.offset:
            shared[index], shared[graph.resource_index[furthest.resource]] = placement, furthest
        if not furthest or furthest.heap != placement.heap or _end(placement) > _end(furthest):
            furthest = placement
    for index in [index for index in shared if graph.resources[index].lifetime == "double_buffered"]:
        text = f"{shared.pop(index).resource!r} is double-buffered, so always live, but shares its memory"
        flaws.note("alias.live", text, resource=index)
    return shared


def _end(placement: Placement) -> int:
    return placement.offset + placement.size
