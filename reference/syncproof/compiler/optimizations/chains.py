"""What the barriers already recorded on a queue give for free (`synchronization-dependencies-chains`).

An entry's execution dependency covers every resource, and a global entry's memory dependency does too. Two entries
chain when the second scope of one shares a stage with the first scope of a later one. So before adding an entry, the
compiler looks back for a chain that does its job. Positions are those of `synchronization/steps.py`.
"""

from collections.abc import Callable, Hashable, Iterable
from math import inf
from typing import Protocol

import msgspec

from syncproof_model.tables.accesses import Kind, access_scope, is_write
from syncproof_model.tables.stages import NO_STAGE, first_scope, named_stages, second_scope

from ..usage import RELEASED, Usage, cached
from .limits import LONGEST_CHAIN


class _Access(Protocol):
    @property
    def usage(self) -> Usage: ...
    @property
    def position(self) -> int: ...


class _Scopes(msgspec.Struct, frozen=True, eq=False):
    """Those of one entry, as far as they hold for every resource."""

    first_stages: frozenset[str]
    second_stages: frozenset[str]
    makes_available: frozenset[Kind]
    makes_visible: frozenset[Kind]


class _Call(msgspec.Struct):
    position: int
    entries: set[_Scopes]


class Chains:
    """The barrier calls of one queue so far. Each question is about work that comes after the latest call."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._has_global_access = False
        self._known: dict[Hashable, float] = {}
        """For each question, the position before which the answer is known to be yes."""

    def add_call(self, position: int) -> None:
        self._calls.append(_Call(position, set()))

    def add_entry(self, source: Usage, destination: Usage, is_global: bool) -> None:
        scopes = _scopes_of(source, destination, is_global)
        self._calls[-1].entries.add(scopes)
        self._has_global_access |= bool(scopes.makes_visible)

    def orders(self, stage: str, position: int, later_stage: str) -> bool:
        """Whether the work in `stage` at `position` executes before `later_stage`."""
        earlier, later = named_stages([stage]), named_stages([later_stage])
        return self._has_chain(
            (stage, later_stage),
            position,
            starts=lambda entry: earlier <= entry.first_stages,
            ends=lambda entry: later <= entry.second_stages,
        )

    def makes_visible(self, accesses: Iterable[_Access], destination: Usage) -> bool:
        """Whether global entries make the writes among these accesses visible to `destination`."""
        return self._has_global_access and all(
            self._is_visible(each.usage, each.position, destination) for each in accesses if each.usage.writes
        )

    def _is_visible(self, write: Usage, position: int, destination: Usage) -> bool:
        kinds = {kind for kind in write.kinds if is_write(kind[1])}

        def starts(entry: _Scopes) -> bool:
            if write is RELEASED:
                return NO_STAGE in entry.first_stages
            if not kinds:  # a barrier's own write is available already, so any chain from its destination will do
                return not entry.first_stages.isdisjoint(second_scope(write.stages))
            return kinds <= entry.makes_available

        return self._has_chain(
            (write, destination), position, starts, ends=lambda entry: destination.kinds <= entry.makes_visible
        )

    def _has_chain(
        self, question: Hashable, position: int, starts: Callable[[_Scopes], bool], ends: Callable[[_Scopes], bool]
    ) -> bool:
        """Whether the calls after `position` have a chain from an entry that `starts` it to one that `ends` it."""
        if position < self._known.get(question, -inf):
            return True
        lead_to_end: set[str] = set()  # the stages from which the calls seen so far chain to such an end
        for call in reversed(self._calls[-LONGEST_CHAIN:]):
            if call.position <= position:
                break
            chained = [each for each in call.entries if ends(each) or not lead_to_end.isdisjoint(each.second_stages)]
            if any(map(starts, chained)):
                self._known[question] = call.position
                return True
            lead_to_end.update(*(entry.first_stages for entry in chained))
        return False


@cached
def _scopes_of(source: Usage, destination: Usage, is_global: bool) -> _Scopes:
    return _Scopes(
        first_scope(source.stages),
        second_scope(destination.stages),
        access_scope(source.stages, source.access if is_global else ()),
        access_scope(destination.stages, destination.access if is_global else ()),
    )
