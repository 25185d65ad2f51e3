"""What comes from outside the plan: the state of imports, completions, and swapchain images."""

from bisect import bisect_right

from ..documents import Barrier, ResolvedGraph, Resource
from ..documents.ranges import regions_of
from ..documents.resources import Start, starts_of
from .cells import Pending, Tracked, Transfer
from .clocks import Lane
from .events import Access, Role
from .vocabulary import Vocabulary


def outside_sources(graph: ResolvedGraph) -> dict[str | int, int]:
    """A number for each queue that has completions, and for each swapchain image, by its position."""
    sources: list[str | int] = [completion.queue for completion in graph.completions.values()]
    sources += [index for index, resource in enumerate(graph.resources) if resource.lifetime == "swapchain"]
    return {source: number for number, source in enumerate(dict.fromkeys(sources))}


class Outside:
    """Outside work is a flushed write in a lane of its own. A completion's time is its rank among all completions."""

    def __init__(self, graph: ResolvedGraph, sources: dict[str | int, int], vocabulary: Vocabulary) -> None:
        self._completions, self._vocabulary, self.sources = graph.completions, vocabulary, sources
        self._values = sorted(completion.value for completion in graph.completions.values())

    def time_after(self, value: int) -> int:
        """The time that is past every completion up to `value`."""
        return bisect_right(self._values, value)

    def when(self, completion: str) -> tuple[Lane, int]:
        queue, value = self._completions[completion].queue, self._completions[completion].value
        return self._vocabulary.outside_lane(self.sources[queue]), self.time_after(value) - 1

    def import_state(self, tracked: Tracked) -> None:
        for start in starts_of(tracked.resource):
            write = _outside_write(*self.when(start.completion), start.completion) if start.completion else None
            pending = _pending_release(tracked.resource, start, write) if write else None
            layout = (start.release and start.release.layout) or start.layout
            for cell in tracked.cover(start.spans):
                cell.layout = layout
                cell.owner, cell.defined, cell.pending = start.family, start.has_contents, pending
                cell.writes = (write,) if write else ()

    def swapchain_image(self, index: int, resource: Resource, time: int) -> Tracked:
        tracked = Tracked(index, resource)
        self.import_state(tracked)
        for cell in tracked.line.pieces:
            cell.writes = (_outside_write(self._vocabulary.outside_lane(self.sources[index]), time, None),)
        return tracked


def _outside_write(lane: Lane, time: int, completion: str | None) -> Access:
    return Access(time, Role("outside", -1, (lane,), (lane,), completion=completion), None)


def _pending_release(resource: Resource, start: Start, write: Access) -> Pending | None:
    if not start.release:
        return None
    region = regions_of(resource, start.spans)[0]
    barrier = Barrier(
        resource.id,
        old_layout=start.layout,
        new_layout=start.release.layout or start.layout,
        src_family=start.family,
        dst_family=start.release.family,
        bytes=region.bytes,
        mips=region.mips,
        layers=region.layers,
        aspects=region.aspects,
    )
    return Pending(Transfer.of(barrier, start.spans), write, barrier, start.release.queue)
