"""What is known about a segment at one point of the schedule."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import groupby

import msgspec

from syncproof_model.tables.layouts import UNDEFINED, is_same_layout

from ..dependencies import TrackedResource
from ..optimizations.limits import MOST_ACCESSES, MOST_PIECES
from ..optimizations.range_map import Piece, RangeMap
from ..usage import READS, Usage
from .steps import Access, BarrierRequest, Transfer, Transition


class State(msgspec.Struct, frozen=True, gc=False):
    layout: str | None = None
    """None unless it is of an image."""
    owner: int | None = None
    """A queue family."""
    has_contents: bool = False
    members: tuple[Access, ...] = ()
    """The latest access group, as in step 1: readers, `concurrent` writers, or one other writer."""
    group: Hashable = None
    """The `Usage.group` that they have in common."""
    follows: tuple[Access, ...] = ()
    """What each of them had to follow, and so must whoever joins them."""
    barriers: Mapping[int, BarrierRequest | Usage] = {}
    """For each timeline that has followed `follows`: the barrier that did it, or, once that can no longer grow, the
    usage that it made safe."""

    def unfinished(self) -> tuple[Access, ...]:
        """What the next group must follow. A read does not supersede the write before it, so that still counts."""
        return self.follows + self.members if self.group is READS else self.members

    def safe_on(self, timeline: int) -> Usage:
        """What a further member may do on `timeline` with no further barrier."""
        barrier = self.barriers[timeline]
        return barrier.destination if isinstance(barrier, BarrierRequest) else barrier


States = RangeMap[State]
Pieces = list[Piece[State]]
"""Always adjacent, and of one resource."""


class Change(msgspec.Struct, frozen=True, gc=False):
    transition: Transition | None
    transfer: Transfer | None


def change_to(
    resource: TrackedResource, piece: Piece[State], layout: str | None, family: int | None, keep_contents: bool
) -> Change | None:
    """What brings a piece to a layout and a family. Contents that are not kept need no transfer."""
    state, transition, transfer = piece.value, None, None
    if layout and state.layout and layout != state.layout:
        # For one aspect, a layout can have several names, such as ATTACHMENT_OPTIMAL and DEPTH_ATTACHMENT_OPTIMAL.
        is_synonym = state.layout != UNDEFINED and is_same_layout(layout, state.layout, resource.aspect_at(piece.start))
        if not is_synonym:
            transition = Transition(state.layout if keep_contents else UNDEFINED, layout)
    if keep_contents and family is not None and state.owner is not None and state.owner != family:
        transfer = Transfer(state.owner, family)
    return Change(transition, transfer) if transition or transfer else None


def last_users(pieces: Pieces) -> list[Access]:
    return [access for piece in pieces for access in piece.value.members]


def unfinished(pieces: Pieces) -> list[Access]:
    """What a write to the pieces must follow."""
    accesses: list[Access] = []
    for piece in pieces:
        accesses += piece.value.unfinished()
    return accesses if len(accesses) <= MOST_ACCESSES else list(latest(accesses))


def latest(accesses: Iterable[Access]) -> tuple[Access, ...]:
    """The last access of each usage on each timeline. Whatever follows that follows the earlier ones too."""
    found: dict[tuple[int, Usage], Access] = {}
    for access in accesses:
        key = access.timeline, access.usage
        if key not in found or found[key].position < access.position:
            found[key] = access
    return tuple(found.values())


def with_member(members: tuple[Access, ...], access: Access) -> tuple[Access, ...]:
    """An access group with one more member. A large group keeps only those that stand for the others."""
    return (*members, access) if len(members) < MOST_ACCESSES else latest((*members, access))


def either(states: Sequence[State]) -> State:
    """A state that is safe to assume whichever of `states` holds. Layout and owner are those of the first."""
    first, has_contents = states[0], any(state.has_contents for state in states)
    if any(state.group != first.group for state in states):
        everything = latest(access for state in states for access in state.unfinished())
        return State(first.layout, first.owner, has_contents, members=everything)  # no group, so all must follow it
    safe_in_all = {
        timeline: Usage(kinds=frozenset.intersection(*{state.safe_on(timeline).kinds for state in states}))
        for timeline in first.barriers
        if all(timeline in state.barriers for state in states)
    }
    members = latest(access for state in states for access in state.members)
    follows = latest(access for state in states for access in state.follows)
    return State(first.layout, first.owner, has_contents, members, first.group, follows, safe_in_all)


def defragment(states: States, pieces: Pieces) -> None:
    """If one use has covered very many pieces, merge those with one owner. The use has left them in one layout."""
    if len(pieces) > MOST_PIECES:
        for _, same_owner in groupby(states.within(pieces[0].start, pieces[-1].end), lambda piece: piece.value.owner):
            merged = list(same_owner)
            states.set(merged[0].start, merged[-1].end, either([piece.value for piece in merged]))


def side_by_side(states: States, own: TrackedResource, other: TrackedResource) -> list[tuple[int, int, State, State]]:
    """Ranges of one copy of a resource, each with its state and with that of the same cells in the other copy."""
    shift = other.start - own.start
    return [
        (theirs.start - shift, theirs.end - shift, ours.value, theirs.value)
        for aspect in own.by_aspect()
        for ours in states.within(*aspect)
        for theirs in states.within(ours.start + shift, ours.end + shift)
    ]
