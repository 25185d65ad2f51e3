"""One moment of any execution that Vulkan allows, as constraints whose number is linear in the plan."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from operator import attrgetter

from ..tables.accesses import Kind
from ..tables.stages import DEVICE_STAGES, HOST, NO_STAGE
from . import definitions
from .cells import Cell
from .definitions import Frontier
from .events import STAGELESS, Access, Event, Events
from .logic import Term, all_of, any_of, both, implies, no
from .solver import Solver

_step = attrgetter("step")


class Moment:
    """A variable for each event, which says whether it has happened."""

    def __init__(self, solver: Solver, events: Events, *, as_commands: Iterable[Event] = ()) -> None:
        """The barriers in `as_commands` are themselves part of "all commands", as barrier writes are."""
        solver.comment("A moment: an event has happened only if its scopes and signals allow it.")
        self.happened: dict[Event, Term] = {event: solver.declare("outside") for event in events.outside}
        operations = {event: replace(event, runs_in=STAGELESS) for event in as_commands}
        stages = _telling_stages(events)
        queues: dict[str, dict[str, Frontier]] = defaultdict(lambda: dict.fromkeys(stages, Frontier()))
        for queue, command in events.commands:
            frontiers = queues[queue]
            for event in command:
                self.happened[event] = happened = solver.declare("happened")
                signalled = all_of(self.happened[source] for source in event.follows)
                allowed = solver.sufficient("allowed", definitions.may_happen(operations.get(event, event), frontiers))
                solver.require(implies(happened, both(allowed, signalled)))
            outcomes = [(operations.get(event, event), self.happened[event]) for event in command]
            for stage, frontier in frontiers.items():
                opened, done = definitions.advance(stage, frontier, outcomes)
                frontiers[stage] = Frontier(solver.sufficient("open", opened), solver.sufficient("done", done))


def _telling_stages(events: Events) -> list[str]:
    """The stages that have work, and enough idle ones to form every chain: one that is in more scopes serves."""
    everything = [event for _, command in events.commands for event in command]
    scopes = {event.first_scope for event in everything} | {event.second_scope for event in everything}
    busy = ({NO_STAGE} | {stage for event in everything for stage in event.runs_in}) - {HOST}
    within = {stage: {scope for scope in scopes if stage in scope} for stage in DEVICE_STAGES | busy}
    kept = sorted(busy)
    for stage in sorted(DEVICE_STAGES - busy, key=lambda stage: (-len(within[stage]), stage)):
        if not any(within[stage] <= within[other] for other in kept):
            kept.append(stage)
    return kept


class Caches:
    """Which availability and visibility operations have happened at a moment."""

    def __init__(self, solver: Solver, events: Events) -> None:
        self.solver, self.events = solver, events
        self.now = Moment(solver, events)
        self._global: dict[str, list[Event]] = defaultdict(list)
        for queue, command in events.commands:
            self._global[queue] += [e for e in command if e.limited_to is None and (e.flushes or e.shows)]
        self._runs: dict[tuple[bool, str, Cell | None, Kind], tuple[list[Event], list[Term]]] = {}
        self._for_host: dict[tuple[Cell | None, Kind], Term] = {}

    def unflushed(self, write: Access, cells: Iterable[Cell]) -> Term:
        """For some kind of `write`, no dependency that flushes it has happened. Barriers on any of `cells` count."""
        event = write.event
        if not write.kinds or HOST in event.runs_in:  # it flushes itself
            return no(self.now.happened[event])
        return any_of(
            all_of(self._none_flushed(event, cell, kind) for cell in (None, *cells)) for kind in sorted(write.written)
        )

    def shown(self, access: Access, cells: Iterable[Cell]) -> Term:
        """For some kind of `access`, every dependency that shows a device write to it has happened."""
        event = access.event
        if not access.kinds:  # it sees all that is flushed
            return self.now.happened[event]
        if HOST in event.runs_in:
            shown = (
                all_of(self._shown_to_host(cell, kind) for cell in (None, *cells)) for kind in sorted(access.kinds)
            )
            return both(self.other.happened[event], any_of(shown))
        return any_of(
            all_of(self._all_shown(event, cell, kind) for cell in (None, *cells)) for kind in sorted(access.kinds)
        )

    @cached_property
    def other(self) -> Moment:
        """A moment of a second, independent execution: for asking whether a chain passes through a given event."""
        everything = (event for _, command in self.events.commands for event in command)
        return Moment(self.solver, self.events, as_commands=(e for e in everything if HOST in e.second_scope))

    def dependencies(self, queue: str, cell: Cell | None) -> list[Event]:
        return self._global[queue] if cell is None else [event for event in cell.barriers if event.queue == queue]

    def _none_flushed(self, after: Event, cell: Cell | None, kind: Kind) -> Term:
        dependencies, terms = self._running_conjunction(True, after.queue, cell, kind)
        return terms[len(dependencies) - bisect_right(dependencies, after.step, key=_step)]

    def _all_shown(self, before: Event, cell: Cell | None, kind: Kind) -> Term:
        dependencies, terms = self._running_conjunction(False, before.queue, cell, kind)
        return terms[bisect_left(dependencies, before.step, key=_step)]

    def _running_conjunction(
        self, flushing: bool, queue: str, cell: Cell | None, kind: Kind
    ) -> tuple[list[Event], list[Term]]:
        """Term n is about the last n dependencies when `flushing`, and otherwise about the first n."""
        key = flushing, queue, cell, kind
        if key not in self._runs:
            dependencies = self.dependencies(queue, cell)
            stem, rule = ("unflushed", definitions.leaves_unflushed) if flushing else ("shown", definitions.has_shown)
            terms: list[Term] = [True]
            for event in reversed(dependencies) if flushing else dependencies:
                terms.append(self.solver.sufficient(stem, both(terms[-1], rule(event, self.now.happened[event], kind))))
            self._runs[key] = dependencies, terms
        return self._runs[key]

    def _shown_to_host(self, cell: Cell | None, kind: Kind) -> Term:
        """A barrier counts only if the host waits for it: that is, if it has happened in the other moment."""
        if (cell, kind) not in self._for_host:
            term = all_of(
                implies(self.other.happened[event], definitions.has_shown(event, self.now.happened[event], kind))
                for queue in list(self._global)
                for event in self.dependencies(queue, cell)
            )
            self._for_host[cell, kind] = self.solver.sufficient("shown", term)
        return self._for_host[cell, kind]
