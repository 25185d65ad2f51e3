"""What the walk is made of: queues, their accesses, and the dependencies between those."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from ..documents import Mode
from ..trace.findings import Actor
from ..trace.ops import Create, Effect, Queue, in_implicit_order
from .clocks import Clock, Lane, Lanes


class Prepared(Struct, gc=False):
    """A barrier entry's scopes as bits, and the lanes that stand for it."""

    first: int
    flushes: int
    second: int
    shows: int
    done: list[Lane]


DIVIDER = None
"""In what a branch has made, a point where a dependency starts. What comes after it may reach other stages."""


class Track:
    """A queue or one of its branches, with its clocks."""

    __slots__ = (
        "effects",
        "ended",
        "followed",
        "gates",
        "lanes",
        "made",
        "queue",
        "roles",
        "root",
        "shown",
        "signalled",
    )

    def __init__(self, queue: Queue, lanes: Lanes, gates: list[Clock], root: Track | None = None) -> None:
        self.queue, self.lanes, self.root = queue, lanes, root or self
        self.gates = gates
        """For each class of stages, all that executes before the track's next work there."""
        self.ended = [0] * len(gates)
        """What only its ended branches had to wait for. A later first scope covers that too."""
        self.shown: dict[int, Clock] = dict(root.shown) if root else {}
        """For each set of kinds, all that is behind the global dependencies that show writes to them."""
        self.followed: Clock = 0
        """What it follows by signals and waits, whatever their stages."""
        self.signalled: Clock = 0
        self.roles: dict[Mode | Effect, tuple[Role, ...]] = {}
        self.effects: dict[Effect, Prepared] = {}
        self.made: list[Access | Dependency | None] | None = [] if root else None
        """What a branch has done, which the queue takes over when it ends."""


class Role(Struct, eq=False):
    """What all accesses of one sort on one track share. Whatever follows one of them follows the earlier ones too."""

    actor: Actor
    track: Track
    queue: int
    """The number of the track's queue."""
    done: tuple[Lane, ...]
    """An access executes before a clock that has passed it in any of these lanes,"""
    flushed: tuple[Lane, ...]
    """and its write is available there if the clock has passed it in any of these."""
    writes: int = -1
    """At most one kind; every bit for a write that no stage makes."""
    kinds: int = 0
    """Those that earlier writes must be visible to. With none, it sees all that is available."""
    stage: int = 0
    """The number of its class of stages."""
    mode: Mode | None = None
    effect: Effect | None = None
    twin: object = None
    """The same for concurrent writes that need no order with each other."""
    replaces: bool = False
    """Whatever follows the write may rely on it for all that came before."""
    layouts: set[str | None] = set()
    """Those that are known to suit it."""


class Scene(Struct, gc=False):
    """What the accesses between two submissions or render passes share."""

    context: Any
    group: int


class Dependency(Struct, gc=False, eq=False):
    """The entries of one barrier call that have the same effect."""

    time: int
    track: Track
    flushes: int
    shows: int
    behind: Clock
    """All that executes before it."""
    done: tuple[Lane, ...]
    """A clock that has passed it in any of these lanes is chained to it."""
    since: int
    source: Track
    """It flushes writes of this track from before the time `since`: its own, unless it waits for an event."""


class Log(Struct, gc=False):
    """The barriers that have named a cell, the newest first. Cells that were cut from one share the older part."""

    barrier: Dependency
    older: Log | None
    is_whole: bool
    """It named all of the resource."""


class Access(Struct, gc=False, eq=False):
    time: int
    """The position of its operation in the trace."""
    role: Role
    step: Any
    scene: Scene
    rank: int = -1
    barrier: Dependency | None = None
    """Of a barrier write: the dependency within which it runs."""
    entry: int | None = None
    alias: Alias | None = None


class Alias(Struct, gc=False):
    """Where an access that one resource inherits from another was made."""

    resource: Create
    holder: Any = None
    """The resource and the cell of a write. Barriers that name those count too."""
    was_read: bool = False


def are_twins(earlier: Access, later: Access) -> bool:
    return later.role.twin is not None and earlier.role.twin is later.role.twin and not earlier.alias


def in_pass_order(earlier: Access, later: Access) -> bool:
    first, second = earlier.role, later.role
    return (
        earlier.scene.group == later.scene.group
        and first.mode is not None
        and second.mode is not None
        and not earlier.alias
        and in_implicit_order(first.mode, second.mode, same_subpass=first.track is second.track)
    )


def in_transition_order(earlier: Access, later: Access) -> bool:
    """Transitions of one queue run in submission order (`synchronization-image-barrier-layout-transition-order`)."""
    return (
        earlier.role.actor == later.role.actor == "transition"
        and earlier.role.track.root is later.role.track.root
        and earlier.time < later.time
        and not earlier.alias
    )
