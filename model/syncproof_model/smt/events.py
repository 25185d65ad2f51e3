"""A trace taken apart into events, which happen, and accesses, which touch cells. Nothing is ordered here yet."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..documents import Mode
from ..documents.ranges import Spans
from ..tables.accesses import Kind
from ..tables.stages import NO_STAGE
from ..trace import ops
from ..trace.findings import Party

STAGELESS = frozenset({NO_STAGE})
_ACTIONS_IN_WORDS = {"present": "the presentation", "outside": "outside work"}


@dataclass(eq=False, slots=True)
class Track:
    """A queue, or one subpass of one render pass instance."""

    queue: ops.Queue
    parent: "Track | None" = None

    @property
    def root(self) -> "Track":
        return self.parent or self

    @property
    def lineage(self) -> tuple["Track", ...]:
        """The tracks whose dependencies have its work in their scopes."""
        return (self, self.parent) if self.parent else (self,)


@dataclass(eq=False, slots=True)
class Instance:
    """One resource, from its creation on."""

    facts: ops.Create
    place: ops.Bind | None = None
    bound_at: int = 0
    turns: list[tuple[int, ops.Forget | ops.Expect]] = field(default_factory=list)
    """The starts and ends of frames that concern it, with their times."""


@dataclass(eq=False, slots=True)
class Event:
    """An `Operation` at its place in a trace."""

    what: str
    """Its name in a message. Empty for work, which the lowering names."""
    track: Track
    time: int
    """The position of its op in the trace."""
    step: Any
    context: Any
    """The lowering's own notes of its command and its submission. They are only handed back."""
    entry: int | None = None
    """Its position among the entries of a barrier call."""
    runs_in: frozenset[str] = frozenset()
    first_scope: frozenset[str] = frozenset()
    second_scope: frozenset[str] = frozenset()
    flushes: frozenset[Kind] = frozenset()
    shows: frozenset[Kind] = frozenset()
    limited_to: tuple[Instance, Spans] | None = None
    """The range of a barrier that is not global."""
    follows: tuple["Event", ...] = ()
    """It happens after all of these: the events that a barrier waits for, or what the host did before."""
    opens: tuple["Event", ...] = ()
    """Those of `follows` whose first scopes are its own."""
    met_by: tuple["Event", ...] = ()
    """It happens after at least one of these signals."""


@dataclass(eq=False, slots=True)
class Access:
    event: Event
    instance: Instance
    spans: Spans
    group: int = -1
    """Equal within one render pass instance."""
    rank: int = -1
    """Its task's place in list order; negative if it has none."""
    mode: Mode | None = None
    effect: ops.Effect | None = None
    """A use has a `mode`. A write that a barrier makes, such as a transition, has an `effect`."""
    kinds: frozenset[Kind] = frozenset()
    """Those that earlier writes must be visible to. With none, it sees all that is available."""
    written: frozenset[Kind] = frozenset()
    number: int = 0
    """Its position in `Events.accesses`."""

    @property
    def writes(self) -> bool:
        return bool(self.written) or self.mode is None

    @property
    def action(self) -> ops.Action | None:
        return self.effect.action if self.effect else None

    @property
    def is_loose(self) -> bool:
        return bool(self.mode and self.mode.loose)

    def party(self) -> Party:
        event, actor = self.event, self.action or "use"
        where = event.step, event.context, event.track.queue, self.instance.facts
        return Party(actor, *where, self.writes, self.mode, self.effect, event.entry)


class Command(NamedTuple):
    """Events that are neither earlier nor later than each other; or the start or the end of some subpasses."""

    track: Track
    events: list[Event]
    joins: tuple[Track, ...] = ()
    forks: tuple[Track, ...] = ()


class Marked(NamedTuple):
    op: ops.Mark
    event: Event
    after: tuple[Event | None, ...]
    """None for a mark that comes later in the trace."""


@dataclass
class Events:
    """Everything in a trace, in its order."""

    commands: list[Command] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    signals: list[Event] = field(default_factory=list)
    marks: list[Marked] = field(default_factory=list)

    def all(self) -> list[Event]:
        return [event for command in self.commands for event in command.events]


class Lister:
    """Is given the ops of a trace one by one, and collects their `events`."""

    def __init__(self) -> None:
        self.events = Events()
        self._roots: dict[ops.Queue, Track] = {}
        self._tracks: list[Track] = []
        self._instances: dict[int, Instance] = {}
        self._latest: dict[ops.Open | ops.Mark, Event] = {}
        self._host: tuple[Event, ...] = ()
        """The last thing that the host did, if anything."""
        self._context: Any = None
        self._time = self._group = -1

    def add(self, op: ops.Op) -> None:
        self._time += 1
        match op:
            case ops.Create():
                self._instances[op.resource] = Instance(op)
                self.events.instances.append(self._instances[op.resource])
            case ops.Bind():
                self._instances[op.resource].place, self._instances[op.resource].bound_at = op, self._time
            case ops.Destroy():
                del self._instances[op.resource]
            case ops.Forget() | ops.Expect():
                for resource in op.resources if isinstance(op, ops.Forget) else (op.resource,):
                    self._instances[resource].turns.append((self._time, op))
            case ops.Submit():
                self._tracks, self._context = [self._roots.setdefault(op.queue, Track(op.queue))], op.context
            case ops.Group():
                self._group = self._time
            case ops.Fork():
                self._tracks[1:] = [Track(self._tracks[0].queue, self._tracks[0]) for _ in range(op.count)]
                self.events.commands.append(Command(self._tracks[0], [], forks=tuple(self._tracks[1:])))
            case ops.Join():
                self.events.commands.append(Command(self._tracks[0], [], joins=tuple(self._tracks[1:])))
            case ops.Work():
                self._command(self._work(op))
            case ops.Barrier():
                self._command([self._entry(op, *each) for each in enumerate(op.entries)])
            case ops.Open():
                event = self._latest[op] = self._event("the signal", op)
                event.first_scope, event.flushes = op.scope.stages, op.scope.kinds
                if op.is_signal:
                    self.events.signals.append(event)
                self._command([event])
            case ops.Close():
                event = self._event("the wait", op)
                event.second_scope, event.shows = op.scope.stages, op.scope.kinds
                event.met_by = tuple(map(self._latest.__getitem__, op.opens))
                self._command([event])
            case ops.Mark():
                event = self._event("the command", op)
                event.runs_in, event.second_scope = STAGELESS, op.second.stages
                event.first_scope = op.first.stages if op.first else frozenset()
                self.events.marks.append(Marked(op, event, tuple(map(self._latest.get, op.after))))
                self._latest[op] = event
                self._command([event])

    def _event(self, what: str, op: ops.Work | ops.Barrier | ops.Open | ops.Close | ops.Mark) -> Event:
        return Event(what, self._tracks[op.track], self._time, op.step, self._context)

    def _work(self, op: ops.Work) -> list[Event]:
        """One event for each stage. A task does not order its uses of two aliases, so those are events apart."""
        work: dict[tuple[str, Instance | None], Event] = {}
        for use in dict.fromkeys((*op.uses, *(use for table in op.tables for use in table.uses))):
            mode, instance = use.mode, self._instances.get(use.resource)
            if instance is None:  # it has been destroyed, which the lowering reports
                continue
            for stage in sorted(mode.stages):
                event = work.setdefault((stage, instance if instance.place else None), self._event("", op))
                event.runs_in = frozenset({stage})
                written = frozenset(kind for kind in mode.writes if kind[0] == stage)
                read = frozenset(kind for kind in mode.reads if kind[0] == stage)
                kinds = read if mode.sees_available else read | written
                self._access(Access(event, instance, use.spans, self._group, op.rank, mode, None, kinds, written))
        return list(work.values())

    def _entry(self, op: ops.Barrier, position: int, entry: ops.Entry) -> Event:
        effect, resource, spans = entry
        event = self._event("the barrier", op)
        event.entry = None if effect.action in ("present", "outside") else position
        event.follows = event.opens = tuple(map(self._latest.__getitem__, op.opens))
        event.first_scope = frozenset() if op.opens else effect.first.stages
        event.second_scope, event.flushes, event.shows = effect.second.stages, effect.first.kinds, effect.second.kinds
        if resource == ops.GLOBAL:
            return event
        if (instance := self._instances.get(resource)) is None:
            event.flushes = event.shows = frozenset()
            return event
        event.limited_to = instance, spans
        if effect.action:
            event.what = _ACTIONS_IN_WORDS.get(effect.action, f"the {effect.action}")
            event.runs_in = STAGELESS
            self._access(Access(event, instance, spans, effect=effect))
        return event

    def _access(self, access: Access) -> None:
        access.number = len(self.events.accesses)
        self.events.accesses.append(access)

    def _command(self, events: list[Event]) -> None:
        if events:
            self.events.commands.append(Command(events[0].track, events))
            if events[0].track.queue.is_host:
                for event in events:
                    event.follows += self._host
                self._host = tuple(events)
