"""A queue or one of its branches, with its clocks; and stages and kinds as bits."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from ..documents import Mode
from ..tables.accesses import KINDS, Kind
from ..tables.stages import DEVICE_STAGES, HOST, NO_STAGE
from ..trace.ops import Effect, Queue
from ..trace.scopes import Scope
from .clocks import Clock, ClockFace, Lane, ones

if TYPE_CHECKING:
    from .events import Access, Dependency, Role

STAGE_BIT = {stage: 1 << n for n, stage in enumerate([NO_STAGE, *sorted(DEVICE_STAGES)])}
STAGELESS = STAGE_BIT[NO_STAGE]
ALL_STAGES = sum(STAGE_BIT.values())
KIND_BIT = {kind: 1 << n for n, kind in enumerate(sorted(KINDS))}


def kind_bits(kinds: Iterable[Kind]) -> int:
    return sum(KIND_BIT[kind] for kind in kinds)


HOST_KINDS = kind_bits(kind for kind in KINDS if kind[0] == HOST)


@cache
def bits_of(scope: Scope) -> tuple[int, int]:
    """Its stages and its kinds. `HOST` is in no chain."""
    return sum(STAGE_BIT.get(stage, 0) for stage in scope.stages), kind_bits(scope.kinds)


@cache
def kinds_of_stages(scope: Scope) -> int:
    """All that its stages can make, whatever its accesses."""
    return kind_bits(kind for kind in KINDS if kind[0] in scope.stages)


class Part(NamedTuple):
    """What a use does in one single stage, with at most one kind of write."""

    stage: int
    kinds: int
    """Those that earlier writes must be visible to."""
    write: int
    is_cached: bool
    """It is a device's write, which a dependency must flush."""


@cache
def parts_of(mode: Mode) -> tuple[Part, ...]:
    parts = []
    for stage in sorted(mode.stages):
        reads = kind_bits(kind for kind in mode.reads if kind[0] == stage)
        for write in [KIND_BIT[kind] for kind in sorted(mode.writes) if kind[0] == stage] or [0]:
            kinds = 0 if mode.sees_available else reads | write
            parts.append(
                Part(STAGELESS if stage == HOST else STAGE_BIT[stage], kinds, write, bool(write) and stage != HOST)
            )
    return tuple(parts)


class Lanes:
    """Those of one track. Each is made when an access first needs it."""

    def __init__(self, face: ClockFace) -> None:
        self._face = face
        self._stages: dict[int, Lane] = {}
        self._writes: dict[int, Lane] = {}
        self._others: dict[Hashable, Lane] = {}
        self._ones: dict[tuple[int, int], Clock] = {}

    def of_stage(self, stage: int) -> Lane:
        """It stands for the work of one stage."""
        return self._lane(self._stages, stage)

    def of_write(self, kind: int) -> Lane:
        """It stands for the writes of one kind, made available."""
        return self._lane(self._writes, kind)

    def of(self, key: Hashable) -> Lane:
        """No first scope moves it. It stands for dependencies that all hold back the same stages."""
        if (lane := self._others.get(key)) is None:
            lane = self._others[key] = self._face.new_lane()
        return lane

    def within(self, stages: int, kinds: int) -> Clock:
        """Ones in the lanes that a first scope covers."""
        if (found := self._ones.get((stages, kinds))) is None:
            found = ones(lane for bit, lane in self._stages.items() if bit & stages)
            found += ones(lane for bit, lane in self._writes.items() if bit & kinds)
            self._ones[stages, kinds] = found
        return found

    def _lane(self, lanes: dict[int, Lane], bit: int) -> Lane:
        if bit not in lanes:
            lanes[bit] = self._face.new_lane()
            self._ones.clear()
        return lanes[bit]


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
