"""How a frame ends: in the graph's `final` states, ready to present, and as the next frame expects to find things."""

from collections.abc import Sequence
from itertools import groupby

import msgspec
from msgspec.structs import replace

from syncproof_model.tables.layouts import PRESENT_SRC, UNDEFINED

from ..dependencies import Resources, TrackedResource
from ..optimizations.range_map import Piece
from ..usage import ANYTHING, NOTHING, RELEASED
from .requests import Frame
from .state import Change, Pieces, State, States, change_to, last_users, side_by_side, unfinished
from .steps import Access, BarrierRequest, Step, Timelines, Transfer
from .tracking import transition_or_transfer


class Goal(msgspec.Struct, frozen=True):
    """The layout and family in which some segments must end the frame. None leaves that part as it is."""

    resource: TrackedResource
    start: int
    end: int
    layout: str | None
    family: int | None
    release_only: bool = False
    """Outside work will acquire them."""


def outlives_frame(resource: TrackedResource) -> bool:
    """Whether the next frame relies on its layout or owner. The host fills even a transient without taking it over."""
    return resource.info.lifetime not in ("transient", "swapchain") or resource.used_by_host


def goals_of_first_frame(resources: Resources, frame: Frame, repeats: bool) -> list[Goal]:
    """The `final` states. If frames follow, a copy that is still undefined also takes the layout of its counterpart."""
    goals = []
    for resource in resources.all():
        final, counterpart = _final_goal(resource, frame.timelines, repeats), resources.counterpart(resource)
        if counterpart is resource or not repeats or (final and final.layout):
            goals += _by_aspect(final)
            continue
        for start, end, own, other in side_by_side(frame.states, resource, counterpart):
            is_unused = own.layout == UNDEFINED and other.layout != UNDEFINED
            goal = final or Goal(resource, start, end, None, other.owner if is_unused else None)
            goals.append(replace(goal, start=start, end=end, layout=other.layout if is_unused else None))
    return goals


def goals_of_later_frames(resources: Resources, first: Frame) -> list[Goal]:
    """Whatever outlives a frame must end it as it ended the `first`."""
    goals = []
    for resource in resources.all():
        final = _final_goal(resource, first.timelines, repeats=True)
        if not outlives_frame(resource):
            goals += _by_aspect(final)
            continue
        for start, end, own, other in side_by_side(first.states, resource, resources.counterpart(resource)):
            first_layout = None if own.layout == UNDEFINED else own.layout  # no barrier can lead to UNDEFINED
            layout = (final and final.layout) or first_layout
            family = other.owner if own.owner is None else own.owner
            goals.append(Goal(resource, start, end, layout, family, bool(final and final.release_only)))
    return goals


def present(frame: Frame, step: Step, images: Sequence[TrackedResource]) -> list[Goal]:
    """Present swapchain images at the end of `step`. Returns the goals that make them ready."""
    goals = []
    for image in images:
        step.presents += (image.info.id,)
        for user in last_users(frame.states.within(image.start, image.end)):
            step.follow(user.timeline, user.position)
        family = frame.timelines.family(step.timeline) if image.has_owner else None
        goals += _by_aspect(Goal(image, image.start, image.end, PRESENT_SRC, family))
    return goals


def reach_goals(frame: Frame, goals: Sequence[Goal], last_steps: Sequence[Step]) -> None:
    """`last_steps` has an empty step for each queue. Those that get work are added to the frame."""
    work: list[list[tuple[Goal, Change, Pieces]]] = [[] for _ in last_steps]
    for goal in goals:
        for change, pieces in _changes_towards(goal, frame.states):
            work[_queue_for(goal, pieces, frame)].append((goal, change, pieces))
    for step, changes in zip(last_steps, work, strict=True):
        for goal, change, pieces in changes:
            if goal.release_only and frame.timelines.family(step.timeline) != goal.family:
                _release_to_outside(frame, step, goal, change, pieces)
            else:
                transition_or_transfer(frame, step, goal.resource, pieces, ANYTHING, change)
        if step.before or step.presents:
            frame.add(step)


def _final_goal(resource: TrackedResource, timelines: Timelines, repeats: bool) -> Goal | None:
    """A repeating plan acquires its own `handoff` where it can, because the next frame needs the contents."""
    if (final := resource.info.final) is None:
        return None
    family = final.family if resource.has_owner else None
    acquired_here = repeats and outlives_frame(resource) and any(queue.family == family for queue in timelines.queues)
    release_only = final.handoff and family is not None and not acquired_here
    return Goal(resource, resource.start, resource.end, final.layout, family, release_only)


def _by_aspect(goal: Goal | None) -> list[Goal]:
    return [replace(goal, start=start, end=end) for start, end in goal.resource.by_aspect()] if goal else []


def _changes_towards(goal: Goal, states: States) -> list[tuple[Change, Pieces]]:
    """Neighbours go together if they need the same change and are in the same state."""

    def key(piece: Piece[State]) -> tuple[Change | None, int | None, str | None]:
        state = piece.value
        is_released = state.owner == goal.family and any(user.usage is RELEASED for user in state.members)
        change = None if is_released else change_to(goal.resource, piece, goal.layout, goal.family, keep_contents=True)
        return change, state.owner, state.layout

    alike = groupby(states.within(goal.start, goal.end), key)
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
    assert goal.family is not None
    resource, start, end = goal.resource, pieces[0].start, pieces[-1].end
    transfer = Transfer(frame.timelines.queues[step.timeline].family, goal.family)
    frame.request(step, BarrierRequest(resource, start, end, unfinished(pieces), NOTHING, change.transition, transfer))
    released = Access(step.timeline, step.position, RELEASED)
    frame.states.set(start, end, State(UNDEFINED if resource.info.format else None, goal.family, True, (released,)))
