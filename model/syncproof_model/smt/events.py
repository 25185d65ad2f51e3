"""A run taken apart into events, which happen, and accesses, which touch cells. Nothing is ordered here yet."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from ..documents import HOST_QUEUE, Barrier, Place, ResolvedUse
from ..documents.ranges import Spans, cell_count
from ..documents.resources import has_owner, starts_of
from ..tables.accesses import Kind, access_scope, kinds_in
from ..tables.names import Mask
from ..tables.stages import ALL_COMMANDS, NO_STAGE, first_scope, second_scope
from .entries import changes_layout, half_of, spans_in_bounds, without_ignored_masks
from .runs import Batch, Run
from .timelines import completions_met

STAGELESS = frozenset({NO_STAGE})
_kinds_in = lru_cache(maxsize=4096)(kinds_in)


class Instance(NamedTuple):
    """A resource; or one copy of a double-buffered one; or one frame's swapchain image."""

    resource: int
    copy: int


@dataclass(eq=False, slots=True)
class Event:
    """An `Operation` at its place in a run."""

    what: str
    batch: Batch | None = None
    place: Place | None = None
    runs_in: frozenset[str] = frozenset()
    first_scope: frozenset[str] = frozenset()
    second_scope: frozenset[str] = frozenset()
    flushes: frozenset[Kind] = frozenset()
    shows: frozenset[Kind] = frozenset()
    limited_to: tuple[Instance, Spans] | None = None
    """The range of a barrier that is not global."""
    follows: tuple["Event", ...] = ()
    """Events on other queues: the signal of a wait, or what the host did before."""
    queue: str = ""
    """Empty for outside work."""
    step: int = -1
    """The position of its command in `Events.commands`."""


@dataclass(eq=False, slots=True)
class Access:
    action: Literal["use", "transition", "release", "acquire", "present", "outside"]
    event: Event
    instance: Instance
    spans: Spans
    frame: int
    task: int | None = None
    use: ResolvedUse | None = None
    entry: Barrier | None = None
    kinds: frozenset[Kind] = frozenset()
    """Empty unless it is a use."""
    written: frozenset[Kind] = frozenset()
    number: int = 0
    """Its position in `Events.accesses`."""

    @property
    def writes(self) -> bool:
        return bool(self.written) or self.use is None

    @property
    def origin(self) -> tuple[Place | None, int, bool]:
        """Equal for what a user sees as one access, though it has several stages, cells or frames."""
        return self.event.place, self.instance.resource, self.writes


@dataclass
class Events:
    """Everything in a run, in one order that Vulkan allows."""

    outside: list[Event] = field(default_factory=list)
    commands: list[tuple[str, list[Event]]] = field(default_factory=list)
    """A queue, and events that are neither earlier nor later than each other."""
    accesses: list[Access] = field(default_factory=list)
    signals: dict[Batch, Event] = field(default_factory=dict)


def list_events(run: Run, order: list[Batch]) -> Events:
    lister = _Lister(run)
    for batch in order:
        lister.add(batch)
    for number, access in enumerate(lister.events.accesses):
        access.number = number
    return lister.events


def instance_of(run: Run, resource: int, frame: int, *, previous: bool = False) -> Instance:
    lifetime = run.graph.resources[resource].lifetime
    if lifetime == "double_buffered":
        return Instance(resource, (frame + previous) % 2)
    return Instance(resource, frame if lifetime == "swapchain" else 0)


def _signal(what: str, stages: Mask, batch: Batch | None) -> Event:
    scope = first_scope(stages)
    return Event(what, batch, batch.place if batch else None, first_scope=scope, flushes=_kinds_in(scope))


def _wait(what: str, stages: Mask, batch: Batch, follows: tuple[Event, ...]) -> Event:
    scope = second_scope(stages)
    return Event(what, batch, batch.place, second_scope=scope, shows=_kinds_in(scope), follows=follows)


class _Lister:
    def __init__(self, run: Run) -> None:
        self.run, self.graph = run, run.graph
        self.queues = {queue.id: queue for queue in run.plan.queues}
        self.placed = {self.graph.resource_index[each.resource] for each in run.plan.memory or ()}
        self.events = Events()
        self.host: tuple[Event, ...] = ()
        """The last thing that the host did, if anything."""
        self.host_seen_by: dict[str, tuple[Event, ...]] = {}
        self.frame_ends: list[tuple[Event, ...]] = []
        self.frame = -1
        self.swapchain: dict[int, Event] = {}
        self.completions = {name: self._outside(f"the outside work {name!r}") for name in self.graph.completions}
        for position, resource in enumerate(self.graph.resources):
            for start in starts_of(resource) if resource.initial else ():
                if start.completion is not None:
                    event = self.completions[start.completion]
                    self.events.accesses.append(Access("outside", event, Instance(position, 0), start.spans, 0))

    def add(self, batch: Batch) -> None:
        while self.frame < batch.frame:
            self._next_frame()
        packet = batch.packet
        self._waits(batch)
        for position, command in enumerate(packet.commands):
            assert batch.place
            place = Place(batch.place.packet, position, packets=batch.place.packets)
            if command.task is not None:
                self._task(batch, place, self.graph.task_index[command.task])
            elif command.barriers:
                self._command(packet.queue, [self._entry(batch, place, *each) for each in enumerate(command.barriers)])
        if packet.signal:
            what = f"the signal of {packet.queue} = {packet.signal.value}"
            self.events.signals[batch] = _signal(what, packet.signal.stages, batch)
            self._command(packet.queue, [self.events.signals[batch]])
        for present in packet.presents:
            event = _signal("the presentation", present.stages, batch)
            self._command(packet.queue, [event])
            self._whole_image("present", event, self.graph.resource_index[present.resource])

    def _next_frame(self) -> None:
        if self.frame >= 0:
            ends = {queue: _signal(f"the end of frame {self.frame}", ALL_COMMANDS, None) for queue in self.host_seen_by}
            for queue, end in ends.items():
                self._command(queue, [end])
            self.frame_ends.append(tuple(ends.values()))
        self.frame += 1
        for position, resource in enumerate(self.graph.resources):
            if resource.lifetime == "swapchain":
                self.swapchain[position] = self._outside("the presentation engine")
                self._whole_image("outside", self.swapchain[position], position)

    def _waits(self, batch: Batch) -> None:
        queue = batch.packet.queue
        sources: list[tuple[str, Mask, tuple[Event, ...]]] = []
        for wait, signaller in batch.signallers:
            sources.append((f"{wait.queue} = {wait.value}", wait.stages, (self.events.signals[signaller],)))
        for wait in batch.packet.waits:
            sources += [(repr(c.id), wait.stages, (self.completions[c.id],)) for c in completions_met(self.graph, wait)]
        for acquire in batch.packet.acquires:
            image = self.swapchain[self.graph.resource_index[acquire.resource]]
            sources.append(("the swapchain", acquire.stages, (image,)))
        if batch.drains is not None:
            sources.append((f"frame {batch.drains}", ALL_COMMANDS, self.frame_ends[batch.drains]))

        if queue == HOST_QUEUE:
            awaited = tuple(event for *_, events in sources for event in events)
            self._command(queue, [Event("the host's wait", batch, batch.place, follows=awaited)])
            return
        if self.host_seen_by.setdefault(queue, ()) != self.host:
            self.host_seen_by[queue] = self.host
            sources.append(("the host", ALL_COMMANDS, self.host))
        self._command(queue, [_wait(f"the wait for {what}", mask, batch, events) for what, mask, events in sources])

    def _task(self, batch: Batch, place: Place, task: int) -> None:
        """One event for each stage. A task does not order its uses of two aliases, so those are events apart."""
        what = f"task {self.graph.tasks[task].id!r}"
        work: dict[tuple[str, int | None], Event] = {}
        for use in dict.fromkeys(self.graph.uses[task]):
            instance = instance_of(self.run, use.resource, batch.frame, previous=use.previous)
            for stage in sorted(use.mode.stages):
                key = stage, use.resource if use.resource in self.placed else None
                event = work.setdefault(key, Event(what, batch, place, runs_in=frozenset({stage})))
                written = _kinds_in((stage,)) & use.mode.writes
                kinds = _kinds_in((stage,)) & use.mode.reads | written
                access = Access("use", event, instance, use.spans, batch.frame, task, use, None, kinds, written)
                self.events.accesses.append(access)
        self._command(batch.packet.queue, list(work.values()))

    def _entry(self, batch: Batch, call: Place, position: int, entry: Barrier) -> Event:
        half = half_of(entry, self.queues[batch.packet.queue])
        entry = without_ignored_masks(entry, half)
        event = Event(
            "the barrier",
            batch,
            Place(call.packet, call.command, position, call.packets),
            first_scope=first_scope(entry.src_stages),
            second_scope=second_scope(entry.dst_stages),
            flushes=access_scope(entry.src_stages, entry.src_access),
            shows=access_scope(entry.dst_stages, entry.dst_access),
        )
        index = None if entry.resource is None else self.graph.resource_index[entry.resource]
        if index is None or (resource := self.graph.resources[index]).kind == "domain":
            return event
        event.limited_to = (
            instance_of(self.run, index, batch.frame, previous=entry.previous),
            spans_in_bounds(resource, entry),
        )
        half = half if has_owner(resource) else None
        if half or (resource.format and changes_layout(entry)):
            event.what, event.runs_in = f"the {half or 'transition'}", STAGELESS
            self.events.accesses.append(
                Access(half or "transition", event, *event.limited_to, batch.frame, entry=entry)
            )
        return event

    def _whole_image(self, action: Literal["present", "outside"], event: Event, resource: int) -> None:
        whole = ((0, cell_count(self.graph.resources[resource])),)
        self.events.accesses.append(Access(action, event, Instance(resource, self.frame), whole, self.frame))

    def _outside(self, what: str) -> Event:
        self.events.outside.append(Event(what))
        return self.events.outside[-1]

    def _command(self, queue: str, events: list[Event]) -> None:
        if not events:
            return
        for event in events:
            event.queue, event.step = queue, len(self.events.commands)
            event.follows += self.host if queue == HOST_QUEUE else ()
        self.events.commands.append((queue, events))
        if queue == HOST_QUEUE:
            self.host = tuple(events)
