"""What is known about a run of atoms at one point of the schedule."""

from collections.abc import Hashable, Iterable, Sequence

import msgspec
from msgspec.structs import replace

from syncproof_model.tables.layouts import UNDEFINED

from .claims import Copy
from .runs import Runs
from .steps import Access, Requirement
from .usage import READING, Usage

Shown = dict[int, Requirement | Usage]
"""By lane: the requirement that later readers can widen, or else the usage that is already safe there."""


class State(msgspec.Struct, frozen=True, gc=False):
    layout: str | None
    owner: int | None
    has_contents: bool
    sharing: Hashable = None
    """That of the current generation of users."""
    followed: tuple[Access, ...] = ()
    """What each member of the generation must follow."""
    members: tuple[Access, ...] = ()
    shown: Shown = {}
    """Where `followed` has been dealt with."""

    def unfinished(self) -> tuple[Access, ...]:
        """What the next generation must follow. Readers supersede nothing, so the write before them still counts."""
        return self.followed + self.members if self.sharing is READING else self.members


Run = tuple[int, int, State]


def undefined(copy: Copy, accesses: tuple[Access, ...] = ()) -> State:
    return State(UNDEFINED if copy.resource.format else None, None, False, members=accesses)


def latest(accesses: Iterable[Access]) -> tuple[Access, ...]:
    """Whatever follows the last access of a usage on a lane follows the earlier ones too."""
    positions: dict[tuple[int, Usage], int] = {}
    for lane, position, usage in accesses:
        positions[lane, usage] = max(position, positions.get((lane, usage), position))
    return tuple((lane, position, usage) for (lane, usage), position in positions.items())


def either(states: Sequence[State]) -> State:
    """A state that is safe to assume whichever of `states` holds. Layout and owner are those of the first."""
    first = states[0]
    merged = replace(first, has_contents=any(state.has_contents for state in states))
    if any(state.sharing != first.sharing for state in states):
        accesses = latest(access for state in states for access in state.unfinished())
        return replace(merged, sharing=None, followed=(), members=accesses, shown={})
    shown: Shown = {}
    for lane in first.shown:
        if all(lane in state.shown for state in states):
            usages = {safe_usage(state.shown[lane]) for state in states}
            shown[lane] = Usage(kinds=frozenset.intersection(*(usage.kinds for usage in usages)))
    followed = latest(access for state in states for access in state.followed)
    members = latest(access for state in states for access in state.members)
    return replace(merged, followed=followed, members=members, shown=shown)


def safe_usage(shown: Requirement | Usage) -> Usage:
    return shown.destination if isinstance(shown, Requirement) else shown


def side_by_side(states: Runs[State], copy: Copy, twin: Copy) -> list[tuple[int, int, State, State]]:
    """Ranges of `copy`, with their own state and that of the same cells of `twin`."""
    shift = twin.first - copy.first
    return [
        (first - shift, last - shift, own, other)
        for plane in copy.planes()
        for start, end, own in states.within(*plane)
        for first, last, other in states.within(start + shift, end + shift)
    ]
