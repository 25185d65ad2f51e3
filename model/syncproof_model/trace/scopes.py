"""One side of a dependency. Equal masks give the same object, so that engines can look scopes up by identity."""

from functools import cache

from msgspec import Struct

from ..tables.accesses import Kind, access_scope, kinds_in
from ..tables.names import Mask
from ..tables.stages import ALL_COMMANDS, HOST, NO_STAGE, first_scope, second_scope


class Scope(Struct, frozen=True, eq=False):
    stages: frozenset[str]
    """The synchronization scope."""
    kinds: frozenset[Kind]
    """The access scope: what a first scope makes available, or what a second makes writes visible to."""


@cache
def scope(stages: frozenset[str], kinds: frozenset[Kind]) -> Scope:
    return Scope(stages, kinds)


@cache
def source(stages: Mask, accesses: Mask = ()) -> Scope:
    return scope(first_scope(stages), access_scope(stages, accesses))


@cache
def destination(stages: Mask, accesses: Mask = ()) -> Scope:
    kinds = access_scope(stages, accesses)
    if any(stage == HOST for stage, _ in kinds):  # either host access makes the domain operation
        kinds |= kinds_in([HOST])
    return scope(second_scope(stages), kinds)


@cache
def signalled(stages: Mask) -> Scope:
    """A semaphore or a fence flushes every device access of the stages that it waits for."""
    return _with_all_accesses(first_scope(stages))


@cache
def awaited(stages: Mask) -> Scope:
    return _with_all_accesses(second_scope(stages))


def _with_all_accesses(stages: frozenset[str]) -> Scope:
    return scope(stages - {HOST}, kinds_in(stages - {HOST}))


NOTHING = source(())
EVERYTHING = signalled(ALL_COMMANDS)
BARRIER_WRITES = scope(frozenset({NO_STAGE}), frozenset())
"""Only what runs in no stage, such as a layout transition."""
