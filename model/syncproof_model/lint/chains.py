"""Finds the chain of dependencies that orders two accesses. The engine knows only that there is one.

A barrier entry is one link. A signal is a link from its queue to a track of its own, and a wait is one from that track
to its queue. So every link happens at one tick, and a chain is a path whose ticks rise.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from ..tables.accesses import KINDS, Kind, access_scope, kinds_in
from ..tables.names import Mask
from ..tables.stages import DEVICE_STAGES, HOST, NO_STAGE, first_scope, second_scope
from .sites import Site

FOLLOWS = 1
"""A stage that every signal and wait has, and no barrier: all that `after` asks for."""
STAGE_BIT = {stage: 2 << n for n, stage in enumerate([NO_STAGE, *sorted(DEVICE_STAGES)])}
KIND_BIT = {kind: 1 << n for n, kind in enumerate(sorted(KINDS))}


class Side(NamedTuple):
    """The execution scope and the access scope of one side of a dependency, as bits."""

    stages: int = 0
    kinds: int = 0

    def is_within(self, other: "Side") -> bool:
        return not (self.stages & ~other.stages or self.kinds & ~other.kinds)


@lru_cache(maxsize=4096)
def barrier_side(stages: Mask, access: Mask, *, source: bool) -> Side:
    scope = first_scope(stages) if source else second_scope(stages)
    return Side(_stage_bits(scope), _kind_bits(access_scope(stages, access)))


@lru_cache(maxsize=4096)
def semaphore_side(stages: Mask, *, source: bool) -> Side:
    scope = (first_scope(stages) if source else second_scope(stages)) - {HOST}
    return Side(_stage_bits(scope) | FOLLOWS, _kind_bits(kinds_in(scope)))


def _stage_bits(stages: Iterable[str]) -> int:
    return sum(STAGE_BIT.get(stage, 0) for stage in stages)


def _kind_bits(kinds: Iterable[Kind]) -> int:
    return sum(KIND_BIT[kind] for kind in kinds)


TRACK = Side(stages=-1)
"""The side of a signal or a wait that faces the semaphore's own track."""


class Link(Struct, eq=False, gc=False):
    tick: int
    """Its position among all links. The entries of one call share the position of the first."""
    source: int
    target: int
    first: int
    flushes: int
    second: int
    shows: int
    is_global: bool = True
    site: Site | None = None
    """None for what the plan cannot drop: signals, swapchain semaphores and the host's waits between frames."""


class Point(Struct, gc=False):
    """One end of a chain."""

    track: int
    tick: int
    """An earlier point precedes the links from this position on; a later point follows those before it."""
    stage: int
    kind: int = 0
    """The write that must be flushed, or the kind that it must be shown to."""
    own: Link | None = None
    """The barrier entry in which a transition, a release or an acquire runs."""


class Need(Struct, eq=False, gc=False):
    """Something that the engine required, and found."""

    earlier: Point
    later: Point
    naming: frozenset[Link] = frozenset()
    """The barrier entries between the two whose range holds the cell."""
    by_host: bool = False
    """The host sees a write only through a barrier that it has then waited for."""


def find_chain(links: Sequence[Link], need: Need) -> list[Link] | None:
    """The links that meet `need`. Of several chains it finds the one that starts latest."""
    if not need.by_host:
        return _search(links, need.earlier, need.later, need.naming)
    waited = Point(need.later.track, need.later.tick, need.later.stage)
    for link in reversed(links[need.earlier.tick : need.later.tick]):
        if link.shows & need.later.kind and (link.is_global or link in need.naming):
            flushed = _search(links, need.earlier, Point(link.source, link.tick, 0, own=link), need.naming)
            onward = _search(links, Point(link.target, link.tick, STAGE_BIT[NO_STAGE], own=link), waited, need.naming)
            if flushed and onward:
                return flushed + onward
    return None


def _search(links: Sequence[Link], earlier: Point, later: Point, naming: frozenset[Link]) -> list[Link] | None:
    """Sweeps back in time from `later`, and keeps for each track the stages that are known to lead to it."""
    stages = FOLLOWS if later.stage == FOLLOWS else ~FOLLOWS
    leading: dict[int, int] = {}
    leads: dict[int, list[Link]] = {}
    onward: dict[Link, Link | None] = {}

    def starts_at(link: Link) -> bool:
        if earlier.own and link.tick == earlier.own.tick:
            return link is earlier.own
        in_scope = link.source == earlier.track and link.first & earlier.stage
        return bool(in_scope and (not earlier.kind or (link.flushes & earlier.kind and covers(link))))

    def covers(link: Link) -> bool:
        return link.is_global or link in naming

    def take(link: Link, following: Link | None) -> bool:
        onward[link] = following
        if link.first & stages & ~leading.get(link.source, 0):
            leading[link.source] = leading.get(link.source, 0) | link.first & stages
            leads.setdefault(link.source, []).append(link)
        return starts_at(link)

    if later.own and take(later.own, None):
        return [later.own]
    track, stage, kind = later.track, later.stage, later.kind
    for position in range(later.tick - 1, earlier.tick - 1, -1):
        link = links[position]
        following = None
        if not (link.target == track and link.second & stage and (not kind or (link.shows & kind and covers(link)))):
            if not link.second & leading.get(link.target, 0):
                continue
            for lead in leads[link.target]:
                if lead.first & link.second & stages and lead.tick > link.tick:
                    following = lead
                    break
            else:
                continue
        if take(link, following):
            chain = [link]
            while following := onward[chain[-1]]:
                chain.append(following)
            return chain
    return None
