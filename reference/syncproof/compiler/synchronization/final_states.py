"""How a frame ends: in the graph's `final` states, ready to present, and as the next frame expects to find things."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import msgspec
from msgspec.structs import replace

from syncproof_model.documents import Final
from syncproof_model.documents.intervals import Labelled
from syncproof_model.documents.ranges import Span, common_spans, merge_spans
from syncproof_model.tables.layouts import PRESENT_SRC, UNDEFINED

from ..dependencies import TrackedResource
from ..usage import ANYTHING, NOTHING, RELEASED
from .requests import Frame
from .state import Piece, Pieces, State, States, change_to, last_users, side_by_side, unfinished
from .steps import Access, BarrierRequest, Change, Step
from .tracking import transition_or_transfer


class Goal(msgspec.Struct, frozen=True):
    """The layout and family in which some cells must end the frame. None leaves that part as it is."""

    resource: TrackedResource
    cells: Sequence[Span]
    layout: str | None
    family: int | None
    release_only: bool = False
    """Outside work will acquire them."""


def outlives_frame(resource: TrackedResource) -> bool:
    """Whether the next frame relies on its layout or owner. The host fills even a transient without taking it over."""
    return resource.info.lifetime not in ("transient", "swapchain") or resource.used_by_host


def find_goals(resources: Sequence[TrackedResource], first: Frame, repeats: bool) -> list[Goal]:
    """The goals of every frame. `first` is the first frame, just after its last task."""
    goals = []
    for resource in resources:
        if repeats and outlives_frame(resource):
            goals += _goals_between_frames(resource, first)
        elif resource.info.final:
            goals.append(_final_goal(resource))
    return goals


def _final_goal(resource: TrackedResource) -> Goal:
    final = resource.info.final or Final()
    family = final.family if resource.has_owner else None
    return Goal(resource, resource.whole, final.layout, family, final.handoff and family is not None)


def _goals_between_frames(resource: TrackedResource, first: Frame) -> list[Goal]:
    """What `final` leaves open stays as in the first frame. A copy that was not used there takes after the other."""
    final, cells_for = _final_goal(resource), defaultdict(list)
    # The plan acquires its own `handoff` where it can, because the next frame needs the contents.
    release_only = final.release_only and all(queue.family != final.family for queue in first.timelines.queues)
    for start, end, own, other in side_by_side(first.states[resource], first.states[resource.other_copy or resource]):
        layout = next((each for each in (final.layout, own.layout, other.layout) if each and each != UNDEFINED), None)
        family = next((each for each in (final.family, own.owner, other.owner) if each is not None), None)
        cells_for[layout, family].append((start, end))
    return [
        Goal(resource, common_spans(merge_spans(cells), resource.whole), layout, family, release_only)
        for (layout, family), cells in cells_for.items()
    ]


def present(frame: Frame, images: Sequence[TrackedResource]) -> list[Goal]:
    """Present swapchain images in the last step of the primary queue. Returns the goals that make them ready."""
    step = frame.last_steps[frame.timelines.primary]
    for image in images:
        step.presents += (image.info.id,)
        for user in last_users(frame.states[image].pieces):
            step.follow(user.timeline, user.position)
    family = frame.timelines.family(step.timeline)
    return [Goal(image, image.whole, PRESENT_SRC, family if image.has_owner else None) for image in images]


def reach_goals(frame: Frame, goals: Sequence[Goal]) -> None:
    """In the last step of each queue. Those steps that get work are added to the frame."""
    work: list[list[tuple[Goal, Change, Pieces]]] = [[] for _ in frame.last_steps]
    for goal in goals:
        for change, pieces in _changes_towards(goal, frame.states):
            work[_queue_for(goal, pieces, frame)].append((goal, change, pieces))
    for step, changes in zip(frame.last_steps, work, strict=True):
        for goal, change, pieces in changes:
            if goal.release_only and frame.timelines.family(step.timeline) != goal.family:
                _release_to_outside(frame, step, goal, change, pieces)
            else:
                transition_or_transfer(frame, step, goal.resource, pieces, ANYTHING, change)
        if step.before or step.presents:
            frame.add(step)


def _changes_towards(goal: Goal, states: States) -> list[tuple[Change, Pieces]]:
    """Neighbours go together if they need the same change and are in the same state."""

    def key(piece: Piece) -> tuple[Change | None, int | None, str | None]:
        state = piece.value
        is_released = state.owner == goal.family and any(user.usage is RELEASED for user in state.members)
        change = None if is_released else change_to(goal.resource.info, piece, goal.layout, goal.family, keep=True)
        return change, state.owner, state.layout

    alike = (group for span in goal.cells for group in groupby(states[goal.resource].within(*span), key))
    return [(change, list(pieces)) for (change, _, _), pieces in alike if change]


def _queue_for(goal: Goal, pieces: Pieces, frame: Frame) -> int:
    """One of the family that must record the barrier. If any will do, the queue that used the pieces last."""
    if goal.resource.info.lifetime == "swapchain":
        return frame.timelines.primary
    users = last_users(pieces)
    family = pieces[0].value.owner if goal.family is None or goal.release_only else goal.family
    if family is not None:
        return frame.queue_of_family(family, goal.resource, users)
    on_queues = [(user.position, user.timeline) for user in users if user.timeline < frame.timelines.host]
    return max(on_queues)[1] if on_queues else frame.timelines.primary


def _release_to_outside(frame: Frame, step: Step, goal: Goal, change: Change, pieces: Pieces) -> None:
    """Should this plan use the range again, its layout and contents are gone."""
    resource, start, end = goal.resource, pieces[0].start, pieces[-1].end
    release = replace(change, src_family=frame.timelines.family(step.timeline), dst_family=goal.family)
    frame.request(step, BarrierRequest(resource, ((start, end),), unfinished(pieces), NOTHING, release))
    released = Access(step.timeline, step.position, RELEASED)
    state = State(UNDEFINED if resource.info.format else None, goal.family, True, (released,))
    frame.states[resource].paint(Labelled(start, end, state))
