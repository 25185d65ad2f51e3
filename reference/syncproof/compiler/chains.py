"""What the barriers already recorded on a queue give for free (`synchronization-dependencies-chains`).

An entry's execution dependency covers every resource, and a global entry's memory dependency does too. So before adding
an entry, the compiler looks back for a chain of existing ones that does its job.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from math import inf

import msgspec

from syncproof_model.tables.accesses import Kind, access_scope, is_write
from syncproof_model.tables.stages import NO_STAGE, first_scope, named_stages, second_scope

from .usage import RELEASED, Usage

_LOOK_BACK = 64
"""Calls. A longer chain is not found, and its dependency is stated again."""


class Link(msgspec.Struct, frozen=True, eq=False):
    """The scopes of an entry, as far as they hold for every resource."""

    first: frozenset[str]
    second: frozenset[str]
    flushes: frozenset[Kind]
    shows: frozenset[Kind]


@lru_cache(maxsize=4096)
def link_of(source: Usage, destination: Usage, is_global: bool) -> Link:
    flushes = access_scope(source.stages, source.access if is_global else ())
    shows = access_scope(destination.stages, destination.access if is_global else ())
    return Link(first_scope(source.stages), second_scope(destination.stages), flushes, shows)


class Chains:
    def __init__(self) -> None:
        self._calls: list[tuple[int, set[Link]]] = []
        self._found: dict[tuple[object, object], float] = {}
        """For each question, the position of the latest call known to start a chain that answers it."""
        self._shows_anything = False

    def open_call(self, position: int) -> None:
        self._calls.append((position, set()))

    def add(self, link: Link) -> None:
        self._calls[-1][1].add(link)
        self._shows_anything |= bool(link.shows)

    def orders(self, stage: str, position: int, later_stage: str) -> bool:
        """Whether work in `stage` at `position` executes before work in `later_stage` after the latest call."""
        earlier, later = named_stages([stage]), named_stages([later_stage])
        return self._exists((stage, later_stage), position, lambda x: earlier <= x.first, lambda x: later <= x.second)

    def shows(self, sources: Iterable[tuple[int, Usage]], destination: Usage) -> bool:
        """Whether global entries make the writes at these positions visible to `destination` after the latest call."""
        return self._shows_anything and all(self._shows(use, at, destination) for at, use in sources if use.writes)

    def _shows(self, write: Usage, position: int, destination: Usage) -> bool:
        kinds = {kind for kind in write.kinds if is_write(kind[1])}

        def starts(link: Link) -> bool:
            """A barrier write has no kinds: it flushes itself, and any chain from its destination will do."""
            if write is RELEASED:
                return NO_STAGE in link.first
            return kinds <= link.flushes if kinds else not link.first.isdisjoint(second_scope(write.stages))

        return self._exists((write, destination), position, starts, lambda link: destination.kinds <= link.shows)

    def _exists(
        self,
        question: tuple[object, object],
        position: int,
        starts: Callable[[Link], bool],
        ends: Callable[[Link], bool],
    ) -> bool:
        if position < self._found.get(question, -inf):
            return True
        held: set[str] = set()
        for at, links in reversed(self._calls[-_LOOK_BACK:]):
            if at <= position:
                break
            chained = [link for link in links if ends(link) or not held.isdisjoint(link.second)]
            if any(map(starts, chained)):
                self._found[question] = at
                return True
            held.update(*(link.first for link in chained))
        return False
