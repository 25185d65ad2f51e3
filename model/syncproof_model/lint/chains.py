"""Finds the chain of dependencies that orders two accesses. The engine knows only that there is one.

A barrier entry is one link. A signal is a link from its queue to a track of its own, and a wait is one from that track
to its queue. So every link happens at one tick, and a chain is a path whose ticks rise.

A subpass is a branch of its queue. A chain may pass between the two, but not from one branch straight to another.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from heapq import merge
from itertools import chain as concatenated
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from ..fast.bits import kind_bits
from ..tables.names import Mask
from ..tables.stages import DEVICE_STAGES, NO_STAGE
from ..trace import scopes
from ..trace.scopes import Scope

FOLLOWS = 1
"""A stage that every signal and wait has, and no barrier: all that `after` asks for."""
STAGE_BIT = {stage: 2 << n for n, stage in enumerate([NO_STAGE, *sorted(DEVICE_STAGES)])}


class Side(NamedTuple):
    """The execution scope and the access scope of one side of a dependency, as bits."""

    stages: int = 0
    kinds: int = 0

    def is_within(self, other: "Side") -> bool:
        return not (self.stages & ~other.stages or self.kinds & ~other.kinds)


@cache
def side_of(scope: Scope, *, follows: bool = False) -> Side:
    return Side(sum(STAGE_BIT.get(stage, 0) for stage in scope.stages) | FOLLOWS * follows, kind_bits(scope.kinds))


def barrier_side(stages: Mask, access: Mask, *, source: bool) -> Side:
    return side_of(scopes.source(stages, access) if source else scopes.destination(stages, access))


def semaphore_side(stages: Mask, *, source: bool) -> Side:
    return side_of(scopes.signalled(stages) if source else scopes.awaited(stages), follows=True)


TRACK = Side(stages=-1)
"""The side of a signal or a wait that faces the semaphore's own track."""


class Track(Struct, eq=False, gc=False):
    """A queue, one of its branches, or a signal."""

    queue: "Track | None" = None
    """Of a branch."""


class Link(Struct, eq=False, gc=False):
    tick: int
    """Its position among all links. The entries of one call share the position of the first."""
    source: Track
    target: Track
    first: int
    flushes: int
    second: int
    shows: int
    is_global: bool = True
    site: Hashable = None
    """None for what the plan cannot drop: signals, swapchain semaphores and the host's waits between frames."""


class Point(Struct, frozen=True, eq=False, gc=False):
    """One end of a chain."""

    track: Track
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


class Links(list[Link]):
    """All of a trace, in order."""

    def __init__(self, links: Sequence[Link]) -> None:
        super().__init__(links)
        self.swept = 0
        """How many links have been looked at."""
        self._global = [link for link in links if link.is_global]
        self._alike: dict[int, dict[object, dict[Link, None]]] = {}
        """The entries of each large call, by their scopes."""
        for tick, call in groupby(links, _TICK):
            if len(entries := list(call)) > _MANY:
                self._alike[tick] = defaultdict(dict)
                for link in entries:
                    self._alike[tick][_scopes(link)][link] = None

    def narrow(self, link: Link, source: Side, target: Side) -> None:
        """A side that faces a semaphore's track stays."""
        if alike := self._alike.get(link.tick):
            del alike[_scopes(link)][link]
        if link.first != TRACK.stages:
            link.first, link.flushes = source
        if link.second != TRACK.stages:
            link.second, link.shows = target
        if alike:
            alike[_scopes(link)][link] = None

    def between(self, need: Need) -> Iterator[Link]:
        """Those that could be in its chain, the latest first. Of like entries on other cells, one will do."""
        position = self._end_for(need) - 1
        while position >= need.earlier.tick:
            link = self[position]
            if (alike := self._alike.get(link.tick)) is None:
                yield link
                position -= 1
                continue
            yield from (each for each in (need.earlier.own, *need.naming) if each and each.tick == link.tick)
            yield from (next(reversed(entries)) for entries in alike.values() if entries)
            position = link.tick - 1

    def likely(self, need: Need) -> Iterator[Link]:
        """The global ones between its ends, and those that name its cell, the latest first."""
        first, end = (bisect_left(self._global, point.tick, key=_TICK) for point in (need.earlier, need.later))
        own = (link for link in dict.fromkeys((need.earlier.own, *need.naming)) if link and not link.is_global)
        named = sorted((link for link in own if link.tick < need.later.tick), key=_TICK, reverse=True)
        return merge(named, map(self._global.__getitem__, range(end - 1, first - 1, -1)), key=_TICK, reverse=True)

    def _end_for(self, need: Need) -> int:
        """Only a likely link can show a write, so a chain ends at the last that does."""
        if not need.later.kind or not _is_far(need):
            return need.later.tick
        goal = need.later.track, need.later.track.queue
        last = next((link.tick for link in self.likely(need) if link.target in goal and _ends(link, need)), -1)
        return min(need.later.tick, bisect_right(self, last, key=_TICK))


def _is_far(need: Need) -> bool:
    return need.later.tick - need.earlier.tick > 2 * _MANY


_TICK = attrgetter("tick")
_scopes = attrgetter("first", "flushes", "second", "shows", "is_global")
_MANY = 16


def find_chain(links: Links, need: Need) -> list[Link] | None:
    """The links that meet `need`. Of several chains it prefers one that starts late."""
    if not need.by_host:
        return _search(links, need)
    waited = Point(need.later.track, need.later.tick, need.later.stage)
    for link in reversed(links[need.earlier.tick : need.later.tick]):
        if link.shows & need.later.kind and _covers(link, need):
            flushed = _search(links, Need(need.earlier, Point(link.source, link.tick, 0, own=link), need.naming))
            onward = _search(links, Need(Point(link.target, link.tick, STAGE_BIT[NO_STAGE], own=link), waited))
            if flushed and onward:
                return flushed + onward
    return None


def still_meets(chain: Sequence[Link], need: Need) -> bool:
    """Whether a chain that `find_chain` gave is whole after its links have narrowed. The host's are found anew."""
    stages = _chaining_stages(need)
    if need.by_host or not (_starts(chain[0], need) and _ends(chain[-1], need)):
        return False
    return all(link.second & following.first & stages for link, following in pairwise(chain))


def tail_for(chain: list[Link], need: Need) -> list[Link] | None:
    """The end of another need's chain to the same later point, if that meets `need` too."""
    for position, link in enumerate(chain):
        if link.tick >= need.earlier.tick and _starts(link, need):
            return chain[position:] if _ends(chain[-1], need) and not need.by_host else None
    return None


def _search(links: Links, need: Need) -> list[Link] | None:
    if not _is_far(need):
        return _sweep(links, links.between(need), need, [])
    known = [link for link in (need.earlier.own, *need.naming) if link and link.second and _starts(link, need)]
    goal = need.later.track, need.later.track.queue
    if alone := [
        link for link in known if link.target in goal and link.second & need.later.stage and _ends(link, need)
    ]:
        return [max(alone, key=_TICK)]
    return _sweep(links, links.likely(need), need, known) or _sweep(links, links.between(need), need, known)


def _sweep(links: Links, candidates: Iterator[Link], need: Need, starts: list[Link]) -> list[Link] | None:
    """Sweeps back in time, and keeps for each track the stages that are known to lead to the later point.

    It need not go all the way back to `starts`, which are links that are known to begin a chain.
    """
    later, stages = need.later, _chaining_stages(need)
    goal = later.track, later.track.queue
    leading: dict[Track, int] = defaultdict(int)
    leads: dict[Track, list[Link]] = defaultdict(list)
    from_branches: dict[Track, int] = defaultdict(int)
    onward: dict[Link, Link | None] = {}
    for link in concatenated([later.own] if later.own else [], candidates):
        links.swept += 1
        following, target = None, link.target
        if not (link is later.own or (target in goal and link.second & later.stage and _ends(link, need))):
            if not link.second & (leading[target] | (leading[target.queue] if target.queue else from_branches[target])):
                continue
            for following in leads[target.queue or target]:
                if following.first & link.second & stages and following.tick > link.tick and _meet(target, following):
                    break
            else:
                continue
        before = (each for each in starts if each.tick < link.tick and each.target is link.source)
        start = next((each for each in before if each.second & link.first & stages), None) if starts else None
        if (is_first := _starts(link, need)) or start:
            chain = [link] if is_first or not start else [start, link]
            while following:
                chain.append(following)
                following = onward[following]
            return chain
        if link.first & stages & ~leading[source := link.source]:
            onward[link] = following
            leading[source] |= link.first & stages
            leads[source.queue or source].append(link)
            if source.queue:
                from_branches[source.queue] |= link.first & stages
    return None


def _meet(target: Track, following: Link) -> bool:
    """For two links of one queue."""
    return following.source is target or not (target.queue and following.source.queue)


def _starts(link: Link, need: Need) -> bool:
    earlier = need.earlier
    if earlier.own and link.tick == earlier.own.tick:
        return link is earlier.own
    if (link.source is not earlier.track and link.source is not earlier.track.queue) or not link.first & earlier.stage:
        return False
    return not earlier.kind or (bool(link.flushes & earlier.kind) and _covers(link, need))


def _ends(link: Link, need: Need) -> bool:
    """For a link on the later point's track."""
    later = need.later
    if not link.second & later.stage:
        return link is later.own
    return not later.kind or (bool(link.shows & later.kind) and _covers(link, need))


def _covers(link: Link, need: Need) -> bool:
    return link.is_global or link in need.naming


def _chaining_stages(need: Need) -> int:
    return FOLLOWS if need.later.stage == FOLLOWS else ~FOLLOWS
