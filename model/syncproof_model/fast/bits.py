"""Stages and kinds of access as bits."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ..documents import Mode
from ..tables.accesses import KINDS, Kind
from ..tables.stages import DEVICE_STAGES, HOST, NO_STAGE
from ..trace.scopes import Scope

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
            kinds = reads if mode.sees_available else reads | write
            parts.append(
                Part(STAGELESS if stage == HOST else STAGE_BIT[stage], kinds, write, bool(write) and stage != HOST)
            )
    return tuple(parts)
