"""What is known about a cell at one point of the schedule."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import groupby
from types import MappingProxyType

import msgspec

from syncproof_model.documents import Resource
from syncproof_model.documents.intervals import Labelled, Line
from syncproof_model.documents.ranges import aspect_at
from syncproof_model.documents.resources import Start
from syncproof_model.tables.layouts import UNDEFINED, is_same_layout

from ..dependencies import TrackedResource
from ..optimizations.limits import MOST_ACCESSES, MOST_PIECES
from ..usage import READS, Usage
from .steps import Access, BarrierRequest, Change

NO_BARRIERS: Mapping[int, BarrierRequest | Usage] = MappingProxyType({})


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
    barriers: Mapping[int, BarrierRequest | Usage] = NO_BARRIERS
    """For each timeline that has followed `follows`: the barrier that did it, or, once that can no longer grow, the
    usage that it made safe."""
    unacquired: Start | None = None
    """The swapchain image or handoff that it is part of, until that is acquired."""

    def unfinished(self) -> tuple[Access, ...]:
        """What the next group must follow. A read does not supersede the write before it, so that still counts."""
        return self.follows + self.members if self.group is READS else self.members

    def safe_on(self, timeline: int) -> Usage:
        """What a further member may do on `timeline` with no further barrier."""
        barrier = self.barriers[timeline]
        return barrier.destination if isinstance(barrier, BarrierRequest) else barrier


Piece = Labelled[State]
Pieces = list[Piece]
"""Always adjacent, and of one resource."""
States = dict[TrackedResource, Line[Piece]]


def change_to(info: Resource, piece: Piece, layout: str | None, family: int | None, keep: bool) -> Change | None:
    """What brings a piece to a layout and a family, or None if it is there already.

    Unless it must `keep` its contents, it needs no transfer, and a transition starts from `UNDEFINED`.
    """
    old, owner = piece.value.layout, piece.value.owner
    # For one aspect, a layout can have several names, such as ATTACHMENT_OPTIMAL and DEPTH_ATTACHMENT_OPTIMAL.
    if old == layout or not layout or (old != UNDEFINED and is_same_layout(layout, old, aspect_at(info, piece.start))):
        old = layout = None
    if keep and owner != family and owner is not None and family is not None:
        return Change(old, layout, owner, family)
    return Change(old if keep else UNDEFINED, layout) if layout else None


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


def defragment(line: Line[Piece], pieces: Pieces) -> None:
    """If one use has covered very many pieces, merge those with one owner. The use has left them in one layout."""
    if len(pieces) > MOST_PIECES:
        for _, same_owner in groupby(pieces, lambda piece: piece.value.owner):
            merged = list(same_owner)
            line.paint(Labelled(merged[0].start, merged[-1].end, either([piece.value for piece in merged])))


def side_by_side(own: Line[Piece], other: Line[Piece]) -> list[tuple[int, int, State, State]]:
    """Ranges of cells, each with its state on either line."""
    return [
        (theirs.start, theirs.end, ours.value, theirs.value)
        for ours in own.pieces
        for theirs in other.within(ours.start, ours.end)
    ]
