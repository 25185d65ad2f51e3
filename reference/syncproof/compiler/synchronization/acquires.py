"""How resources come into a frame: their first states, and the acquires of imports and swapchain images.

A *handoff* is part of an import that outside work has released to a queue family. The plan must acquire exactly that
part before it uses any of it.
"""

from collections.abc import Sequence

from syncproof_model.documents import InvalidInput, ResolvedGraph
from syncproof_model.documents.resources import Start, starts_of

from ..dependencies import RangeUse, Resources, TrackedResource
from ..optimizations.range_map import RangeMap
from ..usage import ANYTHING, NOTHING, VISIBLE_WRITE
from .requests import Frame
from .state import State
from .steps import Access, BarrierRequest, Step, Timelines, Transfer, Transition


def outside_write(graph: ResolvedGraph, timelines: Timelines, name: str) -> Access:
    """The work that the completion `name` stands for."""
    completion = graph.completions[name]
    if (queue := timelines.named(completion.queue)) is None:
        raise InvalidInput(f"the topology has no queue {completion.queue!r} for the completion {name!r}")
    return Access(timelines.outside(queue), completion.value, VISIBLE_WRITE)


def set_first_states(graph: ResolvedGraph, frame: Frame, resources: Resources) -> None:
    """The state before the first frame. That of most transient buffers is the blank one, which they have already."""
    for resource in resources.all():
        if resource.always_transferred or resource.info.format or resource.info.lifetime != "transient":
            for part in starts_of(resource.info):
                writes = (outside_write(graph, frame.timelines, part.completion),) if part.completion else ()
                state = State(part.layout, part.family, part.has_contents or resource.always_transferred, writes)
                for cells in part.spans:
                    frame.states.set(*resource.segments(cells), state)


class Acquires:
    """What one frame has yet to acquire: its swapchain images and, in the first frame, the handoffs."""

    def __init__(self, graph: ResolvedGraph, frame: Frame, resources: Resources, is_first_frame: bool) -> None:
        self._graph, self._frame = graph, frame
        self._waiting: RangeMap[Start | None] = RangeMap(resources.segment_count, None)
        self.swapchains = [each for each in resources.current if each.info.lifetime == "swapchain"]
        self._resources: dict[TrackedResource, None] = {}
        """Those that have anything to acquire, in the graph's order."""
        for resource in resources.current:
            is_swapchain = resource.info.lifetime == "swapchain"
            if is_swapchain or (is_first_frame and resource.info.initial):
                for part in starts_of(resource.info):
                    if is_swapchain or part.release:
                        self._resources[resource] = None
                        for cells in part.spans:
                            self._waiting.set(*resource.segments(cells), part)

    def before_task(self, step: Step, uses: Sequence[RangeUse]) -> None:
        for use in uses:
            if use.resource in self._resources:
                self._acquire(step, use.resource, use.start, use.end)

    def before_end(self, step: Step) -> None:
        """Acquire what no task used, if the frame must leave it in some state. `step` is added if it gets work."""
        for resource in self._resources:
            if resource.info.final or resource.info.lifetime == "swapchain":
                self._acquire(step, resource, resource.start, resource.end)
        if step.acquires:
            self._frame.add(step)

    def _acquire(self, step: Step, resource: TrackedResource, start: int, end: int) -> None:
        """Before `step`, acquire every part that has one of these segments and is still waiting."""
        for part in dict.fromkeys(piece.value for piece in self._waiting.within(start, end) if piece.value):
            state = self._handoff(step, resource, part) if part.release else self._swapchain(step, resource, part)
            for cells in part.spans:
                self._waiting.set(*resource.segments(cells), None)
                self._frame.states.set(*resource.segments(cells), state)

    def _handoff(self, step: Step, resource: TrackedResource, part: Start) -> State:
        """Acquire it in a prelude, on the queue that the release names or else the nearest of its family."""
        assert part.release and part.completion and part.family is not None
        timelines, release, place = self._frame.timelines, part.release, f"$.resources[{resource.index}].initial"
        source = outside_write(self._graph, timelines, part.completion)
        releaser = self._graph.completions[part.completion].queue
        if timelines.named(releaser, part.family) is None:
            raise InvalidInput(f"{releaser!r} is not of family {part.family}, so it cannot have released", place)
        nearest = self._frame.queue_of_family(release.family, resource, [Access(step.timeline, step.position, NOTHING)])
        queue = nearest if release.queue is None else timelines.named(release.queue, release.family)
        if queue is None:
            raise InvalidInput(f"the topology has no queue {release.queue!r} of family {release.family}", place)

        acquirer = self._frame.prelude_to(step, queue)
        transition = Transition(part.layout, release.layout) if part.layout and release.layout else None
        transfer = Transfer(part.family, release.family)
        request = BarrierRequest(resource, 0, 0, [source], ANYTHING, transition, transfer, handoff=part.spans)
        self._frame.request(acquirer, request)
        acquired = Access(queue, acquirer.position, VISIBLE_WRITE)
        return State(release.layout or part.layout, release.family, part.has_contents, (acquired,))

    def _swapchain(self, step: Step, resource: TrackedResource, part: Start) -> State:
        primary = self._frame.timelines.primary
        if "graphics" not in self._frame.timelines.queues[primary].caps:
            raise InvalidInput("presenting needs a graphics queue", f"$.resources[{resource.index}]")
        acquirer = step if step.timeline == primary else self._frame.prelude_to(step, primary)
        acquirer.acquires += (resource.info.id,)
        return State(part.layout, None, part.has_contents, (Access(primary, step.prelude, NOTHING),))
