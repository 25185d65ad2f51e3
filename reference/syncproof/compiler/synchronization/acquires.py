"""How resources come into a frame: their first states, and the acquires of imports and swapchain images.

A *handoff* is part of an import that outside work has released to a queue family. The plan must acquire exactly that
part before it uses any of it.
"""

from syncproof_model.documents import InvalidInput, ResolvedGraph, Resource
from syncproof_model.documents.intervals import Labelled, Line
from syncproof_model.documents.resources import Start, starts_of
from syncproof_model.tables.layouts import UNDEFINED

from ..dependencies import TrackedResource
from ..usage import ANYTHING, NOTHING, VISIBLE_WRITE
from .requests import Frame
from .state import Piece, State
from .steps import Access, BarrierRequest, Change, Step, Timelines


def outside_write(graph: ResolvedGraph, timelines: Timelines, name: str) -> Access:
    """The work that the completion `name` stands for."""
    completion = graph.completions[name]
    if (queue := timelines.named(completion.queue)) is None:
        raise InvalidInput(f"the topology has no queue {completion.queue!r} for the completion {name!r}")
    return Access(timelines.outside(queue), completion.value, VISIBLE_WRITE)


def first_states(graph: ResolvedGraph, timelines: Timelines, resource: TrackedResource) -> Line[Piece]:
    """As it is before the first frame. A swapchain image is so before every frame."""
    info, has_contents = resource.info, resource.always_transferred
    line = resource.line_of(State(UNDEFINED if info.format else None, None, has_contents))
    for part in starts_of(info) if info.lifetime != "transient" else ():
        writes = (outside_write(graph, timelines, part.completion),) if part.completion else ()
        unacquired = part if part.release or info.lifetime == "swapchain" else None
        for piece in line.cover(part.spans):
            piece.value = State(
                part.layout, part.family, part.has_contents or has_contents, writes, unacquired=unacquired
            )
    return line


def has_acquires(info: Resource) -> bool:
    return info.lifetime == "swapchain" or bool(info.initial and any(part.release for part in info.initial.parts))


def acquire(graph: ResolvedGraph, frame: Frame, step: Step, resource: TrackedResource, start: int, end: int) -> None:
    """Before `step`, acquire every part that has one of these cells and is still to be acquired."""
    line = frame.states[resource]
    for part in dict.fromkeys(filter(None, [piece.value.unacquired for piece in line.within(start, end)])):
        state = (
            _handoff(graph, frame, step, resource, part) if part.release else _swapchain(frame, step, resource, part)
        )
        for first, last in part.spans:
            line.paint(Labelled(first, last, state))


def _handoff(graph: ResolvedGraph, frame: Frame, step: Step, resource: TrackedResource, part: Start) -> State:
    """Acquire it in a prelude, on the queue that the release names or else the nearest of its family."""
    assert part.release and part.completion and part.family is not None
    timelines, release, place = frame.timelines, part.release, f"$.resources[{resource.index}].initial"
    source, releaser = outside_write(graph, timelines, part.completion), graph.completions[part.completion].queue
    if timelines.named(releaser, part.family) is None:
        raise InvalidInput(f"{releaser!r} is not of family {part.family}, so it cannot have released", place)
    nearest = frame.queue_of_family(release.family, resource, [Access(step.timeline, step.position, NOTHING)])
    queue = nearest if release.queue is None else timelines.named(release.queue, release.family)
    if queue is None:
        raise InvalidInput(f"the topology has no queue {release.queue!r} of family {release.family}", place)

    acquirer = frame.prelude_to(step, queue)
    change = Change(part.layout if release.layout else None, release.layout, part.family, release.family)
    frame.request(acquirer, BarrierRequest(resource, part.spans, [source], ANYTHING, change))
    acquired = Access(queue, acquirer.position, VISIBLE_WRITE)
    return State(release.layout or part.layout, release.family, part.has_contents, (acquired,))


def _swapchain(frame: Frame, step: Step, resource: TrackedResource, part: Start) -> State:
    primary = frame.timelines.primary
    if "graphics" not in frame.timelines.queues[primary].caps:
        raise InvalidInput("presenting needs a graphics queue", f"$.resources[{resource.index}]")
    acquirer = step if step.timeline == primary else frame.prelude_to(step, primary)
    acquirer.acquires += (resource.info.id,)
    return State(part.layout, None, part.has_contents, (Access(primary, step.prelude, NOTHING),))
