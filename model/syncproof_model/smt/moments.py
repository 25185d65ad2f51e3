"""One moment of any execution that Vulkan allows, as constraints whose number is linear in the trace."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ..tables.stages import DEVICE_STAGES, HOST, NO_STAGE
from . import definitions
from .definitions import Frontier
from .events import STAGELESS, Command, Event, Events, Track
from .logic import Term, all_of, any_of, both, implies
from .solver import Solver


class Moment:
    """A variable for each event, which says whether it has happened."""

    def __init__(self, solver: Solver, events: Events, *, as_commands: Iterable[Event] = ()) -> None:
        """The barriers in `as_commands` are themselves part of "all commands", as barrier writes are."""
        solver.comment("A moment: an event has happened only if its scopes and signals allow it.")
        self._solver = solver
        self.happened: dict[Event, Term] = {}
        self._operations = {event: replace(event, runs_in=STAGELESS) for event in as_commands}
        stages = _telling_stages(events)
        tracks: dict[Track, dict[str, Frontier]] = defaultdict(lambda: dict.fromkeys(stages, Frontier()))
        for command in events.commands:
            solver.keep_to_deadline()
            frontiers = tracks[command.track]
            for branch in command.forks:
                tracks[branch] = {stage: definitions.fork(frontier) for stage, frontier in frontiers.items()}
            for stage in stages if command.joins else ():
                opened, done = definitions.join(frontiers[stage], [tracks[branch][stage] for branch in command.joins])
                frontiers[stage] = Frontier(opened, solver.sufficient("done", done))
            if command.events:
                self._run(command, frontiers)

    def _run(self, command: Command, frontiers: dict[str, Frontier]) -> None:
        solver, outcomes = self._solver, []
        touched: set[str] = set()
        for event in command.events:
            operation = self._operations.get(event, event)
            self.happened[event] = happened = solver.declare("happened")
            asked = {
                stage: frontiers[stage] for stage in frontiers.keys() & (operation.first_scope | operation.runs_in)
            }
            allowed = solver.sufficient("allowed", definitions.may_happen(operation, dict(sorted(asked.items()))))
            followed = all_of(self.happened[source] for source in event.follows)
            met = any_of(self.happened[signal] for signal in event.met_by) if event.met_by else True
            solver.require(implies(happened, both(allowed, followed, met)))
            outcomes.append((operation, happened))
            touched |= operation.second_scope | operation.runs_in
        for stage in sorted(touched & frontiers.keys()):
            opened, done = definitions.advance(stage, frontiers[stage], outcomes)
            frontiers[stage] = Frontier(solver.sufficient("open", opened), solver.sufficient("done", done))


def reached(solver: Solver, events: Events) -> dict[Event, Term]:
    """Whether its queue has got as far as each signal, wait and mark, whatever their stages."""
    solver.comment("Submissions: a queue reaches a point only after its earlier ones, and the signals it waits for.")
    marks = {marked.event for marked in events.marks}
    marks |= {signal for event in events.all() for signal in event.met_by}
    terms: dict[Event, Term] = {}
    latest: dict[Track, Term] = {}
    for event in events.all():
        if event in marks or event.met_by:
            terms[event] = solver.declare("reached")
            met = any_of(terms[signal] for signal in event.met_by) if event.met_by else True
            solver.require(implies(terms[event], both(latest.get(event.track.root, True), met)))
            latest[event.track.root] = terms[event]
    return terms


def _telling_stages(events: Events) -> list[str]:
    """The stages that have work, and enough idle ones to form every chain: one that is in more scopes serves."""
    everything = events.all()
    scopes = {event.first_scope for event in everything} | {event.second_scope for event in everything}
    busy = ({NO_STAGE} | {stage for event in everything for stage in event.runs_in}) - {HOST}
    within = {stage: {scope for scope in scopes if stage in scope} for stage in DEVICE_STAGES | busy}
    kept = sorted(busy)
    for stage in sorted(DEVICE_STAGES - busy, key=lambda stage: (-len(within[stage]), stage)):
        if not any(within[stage] <= within[other] for other in kept):
            kept.append(stage)
    return kept
