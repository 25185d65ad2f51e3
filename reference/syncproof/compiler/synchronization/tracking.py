"""Follow the state of every cell through the schedule, and note what each step must follow.

This is where a plan becomes right. Each use of a range is one of three cases:

1. The range must change layout or queue family. The barrier that does it counts as a write, so it follows every
   unfinished access.
2. The use is a plain write. It follows every unfinished access too.
3. It is a read or a `concurrent` write. It joins the latest access group or starts a new one, and follows the group
   before. On each queue, the members of a group share one barrier.

An access on another timeline is followed by a wait, and one on the same timeline by a barrier. Nothing is left out
here for being implied by other waits or barriers: `waits` and `barriers` see to that.
"""

from collections import defaultdict
from collections.abc import Sequence

from syncproof_model.documents.intervals import Labelled
from syncproof_model.documents.ranges import aspect_at

from ..dependencies import RangeUse, TrackedResource
from ..optimizations.layouts import LayoutPlanner, layout_to_keep
from ..usage import ANYTHING, NOTHING, VISIBLE_WRITE, Usage, barrier_write, combine
from .requests import Frame
from .state import NO_BARRIERS, Pieces, State, States, change_to, defragment, last_users, unfinished, with_member
from .steps import Access, BarrierRequest, Change, Step


def track_task(frame: Frame, step: Step, uses: Sequence[RangeUse], layouts: LayoutPlanner) -> None:
    own_family = frame.timelines.family(step.timeline)
    kept_layouts = None  # worked out once, if an image is in another layout than planned, and that one might do
    for use in uses:
        resource, usage, pieces = use.resource, use.usage, frame.states[use.resource].within(use.start, use.end)
        layout, family = usage.layout, own_family if resource.has_owner else None
        if layout != pieces[0].value.layout and resource.info.id in layouts.flexible:
            kept_layouts = kept_layouts or _layouts_to_keep(frame.states, uses)
            layout = kept_layouts[resource, layout]
        for change, alike in _by_change(use, pieces, layout, family):
            if change:
                transition_or_transfer(frame, step, resource, alike, usage, change)
            elif usage.group is None:
                _write(frame, step, resource, alike, usage, family)
            else:
                _join_group(frame, step, resource, alike, usage, family)


def transition_or_transfer(
    frame: Frame, step: Step, resource: TrackedResource, pieces: Pieces, usage: Usage, change: Change
) -> None:
    """Case 1: transition or transfer the pieces, then use them."""
    start, end, sources = pieces[0].start, pieces[-1].end, unfinished(pieces)
    if change.src_family is not None:
        release = BarrierRequest(resource, ((start, end),), sources, NOTHING, change)
        releaser = frame.release(release, change.src_family, last_users(pieces), step)
        sources = [Access(releaser.timeline, releaser.position, NOTHING)]
    request = BarrierRequest(resource, ((start, end),), sources, usage, change)
    frame.request(step, request)

    layout = change.new_layout or pieces[0].value.layout
    owner = frame.timelines.family(step.timeline) if resource.has_owner else None
    has_contents = usage.writes or any(piece.value.has_contents for piece in pieces)
    # A barrier towards `ANYTHING` has no task behind it, so all that is left of it is its own, visible, write.
    members = (Access(step.timeline, step.position, VISIBLE_WRITE if usage is ANYTHING else usage),)
    if usage.group is None:
        state = State(layout, owner, has_contents, members)
    else:  # whoever joins the group must follow this barrier
        follows = (Access(step.timeline, step.position, barrier_write(usage)),)
        state = State(layout, owner, has_contents, members, usage.group, follows, {step.timeline: request})
    frame.states[resource].paint(Labelled(start, end, state))


def _write(
    frame: Frame, step: Step, resource: TrackedResource, pieces: Pieces, usage: Usage, family: int | None
) -> None:
    """Case 2: follow every unfinished access, and leave only this one."""
    first = pieces[0].value
    if family is None and resource.has_owner and len(pieces) > 1:  # the host leaves each piece with its owner
        for piece in pieces:
            _write(frame, step, resource, [piece], usage, family)
        return
    # One entry serves any stretch of a buffer. A stretch of an image may take several, so each must be needed.
    for part in [[piece] for piece in pieces] if resource.info.format else (pieces,):
        if sources := unfinished(part):
            frame.request(step, BarrierRequest(resource, ((part[0].start, part[-1].end),), sources, usage))
    owner = first.owner if family is None else family
    write = Access(step.timeline, step.position, usage)
    frame.states[resource].paint(Labelled(pieces[0].start, pieces[-1].end, State(first.layout, owner, True, (write,))))


def _join_group(
    frame: Frame, step: Step, resource: TrackedResource, pieces: Pieces, usage: Usage, family: int | None
) -> None:
    """Case 3: join the latest access group of each piece, or start the next."""
    timeline, group = step.timeline, usage.group
    access = Access(timeline, step.position, usage)
    alone = (access,)
    requests: list[BarrierRequest] = []
    for piece in pieces:
        state = piece.value
        if state.group == group:
            follows, members, barriers = state.follows, with_member(state.members, access), state.barriers
        else:
            follows, members, barriers = state.unfinished(), alone, NO_BARRIERS
        if follows and not (timeline in barriers and _share_barrier(frame, state, timeline, usage)):
            if not requests or requests[-1].cells[0][1] != piece.start or resource.info.format:
                requests.append(request := BarrierRequest(resource, ((piece.start, piece.end),), [*follows], usage))
                own_barrier = {timeline: request}
            else:  # neighbours in a buffer share a request
                request.cells = ((request.cells[0][0], piece.end),)
                request.sources += follows
            barriers = {**barriers, **own_barrier} if barriers else own_barrier
        owner = state.owner if family is None else family
        piece.value = State(state.layout, owner, state.has_contents or usage.writes, members, group, follows, barriers)
    for request in requests:
        frame.request(step, request)
    defragment(frame.states[resource], pieces)


def _share_barrier(frame: Frame, state: State, timeline: int, usage: Usage) -> bool:
    """Whether the barrier of an earlier member of the group can serve `usage` too. If so, it now does."""
    if usage.kinds <= state.safe_on(timeline).kinds:
        return True
    barrier = state.barriers[timeline]
    if isinstance(barrier, BarrierRequest) and timeline != frame.timelines.host:
        barrier.destination = combine(barrier.destination, usage)
        return True
    return False


def _by_change(
    use: RangeUse, pieces: Pieces, layout: str | None, family: int | None
) -> list[tuple[Change | None, Pieces]]:
    """The pieces of a use, with neighbours that need the same change, or none, taken together."""
    found: list[tuple[Change | None, Pieces]] = []
    for piece in pieces:
        state, change = piece.value, None
        if state.layout != layout or state.owner != family:
            keep = use.usage.needs_contents and state.has_contents
            change = change_to(use.resource.info, piece, layout, family, keep)
        if found and found[-1][0] == change:
            found[-1][1].append(piece)
        else:
            found.append((change, [piece]))
    return found


def _layouts_to_keep(states: States, uses: Sequence[RangeUse]) -> dict[tuple[TrackedResource, str | None], str]:
    """By image and planned layout. An image view has one layout, so uses that were planned alike stay alike."""
    alike: dict[tuple[TrackedResource, str], list[RangeUse]] = defaultdict(list)
    for use in uses:
        if use.usage.layout:
            alike[use.resource, use.usage.layout].append(use)
    return {
        (image, planned): layout_to_keep(
            planned,
            present={piece.value.layout for use in group for piece in states[image].within(use.start, use.end)},
            uses=[(aspect_at(image.info, use.start), use.usage) for use in group],
        )
        for (image, planned), group in alike.items()
    }
