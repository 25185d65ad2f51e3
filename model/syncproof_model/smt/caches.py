"""Which availability and visibility operations have happened at a moment.

A dependency *flushes* a write when it makes it available, and *shows* it when it makes it visible. It flushes with its
first side and shows with its second, and `flushing` says which of the two a function is asked about.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple

from ..tables.accesses import Kind
from ..tables.stages import HOST
from . import definitions
from .cells import Cell
from .events import Access, Event, Events, Track
from .logic import Term, all_of, any_of, both, implies, member, no, those
from .moments import Moment
from .solver import Solver

Cells = tuple[Cell, Cell]
"""Of a first access and a second. They differ only between aliases."""

_time = attrgetter("time")


class Reach(NamedTuple):
    """The barriers on a cell, or with `whole` those on all of its image. Without a cell, the global dependencies."""

    cell: Cell | None = None
    whole: bool = False


def reaches(cells: Cells, *, flushing: bool = False) -> list[Reach]:
    """Between aliases, a barrier on either counts. One on part of an image only flushes what was written there."""
    first, second = cells
    if first is second:
        return [Reach(), Reach(first)]
    return [Reach(), Reach(first, bool(first.aspect) and not flushing), Reach(second, bool(second.aspect))]


def _is_of_stages(stages: frozenset[str], kind: Kind) -> Term:
    return member(kind[0], stages)


class Caches:
    def __init__(self, solver: Solver, events: Events) -> None:
        self.solver, self.events = solver, events
        self.now = Moment(solver, events)
        self._global = [e for e in events.all() if e.limited_to is None and (e.flushes or e.shows)]
        self._sides: dict[tuple[bool, Reach], dict[Track, list[Event]]] = {}
        self._origins: dict[Event, Event] = {}
        """The wait for an event that each of `_first_sides` stands for."""
        self._runs: dict[tuple[bool, Track, Reach, Kind], list[Term]] = {}
        self._for_host: dict[tuple[Reach, Kind], Term] = {}

    def unflushed(self, write: Access, cells: Cells) -> Term:
        """For some kind of `write`, no dependency that flushes it has happened."""
        event = write.event
        if not write.written or HOST in event.runs_in:  # it flushes itself
            return no(self.now.happened[event])
        ways = [(track, reach) for track in event.track.lineage for reach in reaches(cells, flushing=True)]
        return any_of(all_of(self._none_flushed(event, *way, kind) for way in ways) for kind in sorted(write.written))

    def shown(self, access: Access, kinds: frozenset[Kind], cells: Cells) -> Term:
        """For one of `kinds`, every dependency that shows a device write to `access` has happened."""
        event = access.event
        if not kinds:  # it sees all that is flushed
            return self.now.happened[event]
        if HOST in event.runs_in:
            shown = (all_of(self._shown_to_host(reach, kind) for reach in reaches(cells)) for kind in sorted(kinds))
            return both(self.other.happened[event], any_of(shown))
        ways = [(track, reach) for track in event.track.lineage for reach in reaches(cells)]
        return any_of(all_of(self._all_shown(event, *way, kind) for way in ways) for kind in sorted(kinds))

    @cached_property
    def other(self) -> Moment:
        """A moment of a second, independent execution: for asking whether a chain passes through a given event."""
        to_host = (event for event in self.events.all() if any(stage == HOST for stage, _ in event.shows))
        return Moment(self.solver, self.events, as_commands=to_host)

    def sides(self, flushing: bool, reach: Reach) -> dict[Track, list[Event]]:
        """The first or the second sides of dependencies, by track and in order."""
        if (flushing, reach) not in self._sides:
            found: dict[Track, list[Event]] = defaultdict(list)
            for event in self._global if reach.cell is None else reach.cell.barriers:
                if not reach.whole or (event.limited_to and event.limited_to[1] == event.limited_to[0].facts.whole):
                    for side in self._first_sides(event) if flushing else (event,):
                        found[side.track].append(side)
            self._sides[flushing, reach] = defaultdict(list, {t: sorted(each, key=_time) for t, each in found.items()})
        return self._sides[flushing, reach]

    def _first_sides(self, event: Event) -> list[Event]:
        """The first scope of a wait for an event lies where the event was set."""
        sides = []
        for each in event.opens:
            flushes = those(event.flushes, partial(_is_of_stages, each.first_scope))
            sides.append(replace(event, track=each.track, time=each.time, flushes=flushes))
            self._origins[sides[-1]] = event
        return sides or [event]

    def _none_flushed(self, after: Event, track: Track, reach: Reach, kind: Kind) -> Term:
        """No dependency after an event has flushed `kind` yet."""
        sides = self.sides(True, reach)[track]
        return self._running(True, track, reach, kind)[len(sides) - bisect_right(sides, after.time, key=_time)]

    def _all_shown(self, before: Event, track: Track, reach: Reach, kind: Kind) -> Term:
        """Each dependency before an event that shows to `kind` has happened."""
        sides = self.sides(False, reach)[track]
        return self._running(False, track, reach, kind)[bisect_left(sides, before.time, key=_time)]

    def _running(self, flushing: bool, track: Track, reach: Reach, kind: Kind) -> list[Term]:
        """Term n is about the last n dependencies when `flushing`, and otherwise about the first n.

        Each term builds on the one before, so that all the accesses of a track cost as much as its dependencies.
        """
        key = flushing, track, reach, kind
        if key not in self._runs:
            sides = self.sides(flushing, reach)[track]
            stem, rule = ("unflushed", definitions.leaves_unflushed) if flushing else ("shown", definitions.has_shown)
            terms: list[Term] = [True]
            for side in reversed(sides) if flushing else sides:
                happened = self.now.happened[self._origins.get(side, side)]
                terms.append(self.solver.sufficient(stem, both(terms[-1], rule(side, happened, kind))))
            self._runs[key] = terms
        return self._runs[key]

    def _shown_to_host(self, reach: Reach, kind: Kind) -> Term:
        """A barrier counts only if the host waits for it: that is, if it has happened in the other moment."""
        if (reach, kind) not in self._for_host:
            term = all_of(
                implies(self.other.happened[event], definitions.has_shown(event, self.now.happened[event], kind))
                for sides in list(self.sides(False, reach).values())
                for event in sides
            )
            self._for_host[reach, kind] = self.solver.sufficient("shown", term)
        return self._for_host[reach, kind]
