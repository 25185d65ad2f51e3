"""What the walk is made of: steps, the accesses that they make, and the dependencies between them."""

from __future__ import annotations

from typing import Literal, Protocol

from msgspec import Struct

from ..documents import Mode, Place
from .clocks import Clock, Lane

Actor = Literal["use", "transition", "release", "acquire", "present", "outside"]


class Step(Struct, gc=False):
    """One command of one frame. Time counts steps; it rises along each queue and along each wait."""

    time: int
    frame: int
    queue: int
    packets: str
    packet: int
    command: int | None
    task: int | None = None
    rank: int = -1
    """The task's position in list order, counted across frames."""

    def place(self, entry: int | None = None) -> Place:
        return Place(self.packet, self.command, entry, self.packets)


class Role(Struct, eq=False):
    """What all accesses of one sort on one queue share. Sets of kinds are bit masks."""

    actor: Actor
    queue: int
    done: tuple[Lane, ...]
    """An access executes before a clock that has passed it in any of these lanes,"""
    flushed: tuple[Lane, ...]
    """and its write is available there if the clock has passed it in any of these."""
    writes: int = -1
    """At most one kind; every bit for a write that no stage makes."""
    kinds: int = 0
    stage: int = 0
    mark: int = 0
    """`kinds`, shifted to a place that belongs to this queue alone."""
    twin: object = None
    """The same object for concurrent writes that need no order with each other."""
    mode: Mode | None = None
    completion: str | None = None


class Scopes(Struct, eq=False):
    """What all dependencies with the same masks on one queue share. Stages are numbered by `Vocabulary`."""

    queue: int
    first: tuple[int, ...]
    second: tuple[int, ...]
    advances: Clock
    """Ones in the lanes of the first scope and, when the dependency is global, of the writes that it flushes."""
    onward: tuple[Lane, ...]
    """The lanes of the second scope: a clock that has passed the dependency in one of them is chained to it."""
    flushes: int
    shows: int
    is_global: bool


class Dependency(Struct, gc=False):
    """The entries of one barrier call that have the same scopes."""

    time: int
    scopes: Scopes
    behind: Clock
    """All that executes before it."""


Log = tuple[Dependency, "Log"] | None
"""Barriers that named some cells, the newest first."""


class Logged(Protocol):
    log: Log


class Access(Struct, gc=False, eq=False):
    time: int
    role: Role
    step: Step | None
    """None for work outside the plan."""
    barrier: Dependency | None = None
    """Of a barrier write: the dependency within which it runs."""
    entry: int | None = None
    alias: Alias | None = None

    @property
    def rank(self) -> int:
        return self.step.rank if self.step else -1


class Alias(Struct, gc=False):
    """Where an access that one resource inherits from another was made."""

    resource: int
    holders: tuple[Logged, ...]
    """Barriers that name the other resource count too."""
    was_read: bool = False


def are_twins(earlier: Access, later: Access) -> bool:
    return later.role.twin is not None and earlier.role.twin is later.role.twin and not earlier.alias
