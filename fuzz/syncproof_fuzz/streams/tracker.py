"""Synchronizes a program as it is generated, by a means that it draws each time.

It shares nothing with the model. A part of a resource belongs to one queue at a time, and remembers which scope a later
use must name. It places no dependency that this does not call for, so weakening one usually breaks the program.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ..choices import Choices
from .commands import Commands
from .dependencies import Dependency
from .resources import Buffer, Image
from .stream import QUEUES_EACH, Batch, Stream, Sync

Kind: TypeAlias = tuple[str, str]
"""A stage and an access, which may be empty."""

EVERYTHING = frozenset({("ALL_COMMANDS", "MEMORY_READ"), ("ALL_COMMANDS", "MEMORY_WRITE")})


@dataclass(eq=False)
class Cell:
    part: Buffer | Image
    shared: bool
    queue: int | None = None
    layout: str = "UNDEFINED"
    lost: bool = False
    """Its contents must be replaced before they are read."""
    written: frozenset[Kind] = frozenset()
    """The last write; or, with no access, the stages that follow the transition or the wait that came after it."""
    read: frozenset[str] = frozenset()
    shown: frozenset[Kind] = frozenset()
    """The reads that need no further dependency."""

    @property
    def pending(self) -> frozenset[Kind]:
        return self.written | {(stage, "") for stage in self.read}

    def follow(self, kinds: Iterable[Kind]) -> None:
        """All that went before is now available, and visible to `kinds`."""
        self.shown = frozenset(kinds)
        self.written, self.read = frozenset((stage, "") for stage, _ in self.shown), frozenset()


class Need(NamedTuple):
    cell: Cell
    kinds: frozenset[Kind]
    layout: str = ""
    replaces: bool = False
    """It writes all of the cell and reads none of it."""

    @property
    def writes(self) -> frozenset[Kind]:
        return frozenset(kind for kind in self.kinds if "WRITE" in kind[1])

    @property
    def part(self) -> Buffer | Image:
        part = self.cell.part
        return part.at(layout=self.layout) if isinstance(part, Image) else part


def scope(kinds: Iterable[Kind]) -> str:
    stages, accesses = ("|".join(sorted({kind[n] for kind in kinds} - {""})) for n in (0, 1))
    return f"{stages}:{accesses}" if accesses else stages


@dataclass
class _Queue:
    commands: Commands | None = None
    waits: list[Sync] = field(default_factory=list)
    timeline: Sync | None = None


class Tracker:
    def __init__(self, choices: Choices, stream: Stream) -> None:
        self._choices, self._stream = choices, stream
        self._queues = [_Queue() for _ in stream.queues]
        self._spent_events: list[tuple[int, int]] = []

    def commands(self, queue: int) -> Commands:
        state = self._queues[queue]
        state.commands = state.commands or Commands(self._stream, queue)
        return state.commands

    def flush(self, queue: int, signals: Sequence[Sync] = (), fence: int = 0) -> None:
        state = self._queues[queue]
        if not (state.commands or state.waits or signals or fence):
            return
        batches = [Batch([state.commands.end()] if state.commands else [], state.waits, signals)]
        if signals and self._choices.chance(20):  # a signal also covers the batches before its own
            batches = [Batch(batches[0].commands, state.waits), Batch(signals=signals)]
        state.commands, state.waits = None, []
        self._stream.submit(*batches, queue=queue, fence=fence, old=self._choices.chance(50))

    def wait(self, queue: int, wait: Sync) -> None:
        """For the commands that are recorded from now on."""
        if self._queues[queue].commands:
            self.flush(queue)
        self._queues[queue].waits.append(wait)

    def prepare(self, queue: int, needs: Sequence[Need]) -> None:
        """Records whatever `needs` call for, and then takes their accesses as made."""
        self.place(queue, self.dependencies(queue, needs))
        self.done(needs)

    def dependencies(self, queue: int, needs: Sequence[Need]) -> list[Dependency]:
        """Brings the cells to `queue`. What is left to do there is for the caller to place."""
        fresh = {need.cell for need in needs if self.bring(queue, need)}
        entries = []
        for need in needs:
            cell = need.cell
            if need.layout and need.layout != cell.layout:
                old = "UNDEFINED" if need.replaces and self._choices.chance(50) else cell.layout
                entries.append(Dependency(scope(cell.pending), scope(need.kinds), cell.part, (old, need.layout)))
                cell.layout = need.layout
                cell.follow(need.kinds)
            elif cell in fresh:
                continue
            elif need.writes and cell.pending:
                entries.append(Dependency(scope(cell.pending), scope(need.kinds), need.part))
            elif cell.written and not need.kinds <= cell.shown:
                entries.append(Dependency(scope(cell.written), scope(need.kinds), need.part))
        return entries

    def done(self, needs: Iterable[Need]) -> None:
        for need in needs:
            cell = need.cell
            cell.lost = cell.lost and not need.replaces
            if need.writes:
                cell.written, cell.read, cell.shown = need.writes, frozenset(), frozenset()
            else:
                cell.shown |= need.kinds
            cell.read |= {stage for stage, _ in need.kinds - need.writes}

    def place(self, queue: int, entries: Sequence[Dependency]) -> None:
        if not entries:
            return
        choices, commands = self._choices, self.commands(queue)
        old = choices.chance(40)
        entries = [e._replace(on=None) if not e.layouts and choices.chance(40) else e for e in entries]
        means = choices.pick(("barrier", "barrier", "barriers", "chain", "event"))
        if means == "event" and queue < 2 * QUEUES_EACH:  # a transfer queue has no events
            self._by_event(queue, entries, old)
        elif means == "chain":
            link = "ALL_TRANSFER"
            commands.barriers([entry._replace(destination=link) for entry in entries], old=old)
            commands.barriers([Dependency(link, entry.destination) for entry in entries], old=choices.chance(40))
        else:
            for some in [entries] if means == "barrier" else [[entry] for entry in entries]:
                commands.barriers(some, old=old)

    def bring(self, queue: int, need: Need) -> bool:
        """Whether that ordered `need` after everything before it."""
        cell, previous = need.cell, need.cell.queue
        cell.queue = queue
        if previous is None or (previous == queue and not self._choices.chance(8)):
            return False
        families = previous // QUEUES_EACH, queue // QUEUES_EACH
        if cell.shared or families[0] == families[1]:
            self.link(previous, queue, scope((stage, "") for stage, _ in need.kinds))
        else:
            layouts = (cell.layout, need.layout or cell.layout) if isinstance(cell.part, Image) else None
            transfer, old = Dependency("", "", cell.part, layouts, families), self._choices.chance(40)
            self.commands(previous).barriers([transfer._replace(source=scope(cell.pending))], old=old)
            self.link(previous, queue, "ALL_COMMANDS")
            self.commands(queue).barriers([transfer._replace(destination=scope(need.kinds))], old=old)
            cell.layout = need.layout or cell.layout
        cell.follow(need.kinds)
        return True

    def link(self, first: int, second: int, stages: str) -> None:
        """All that `first` has recorded comes before these stages of what `second` records next."""
        stream = self._stream
        means = self._choices.pick(("binary", "timeline", "timeline", "early", "host", "relay"))
        if means in ("host", "relay"):
            relay = Sync(stream.semaphore(0), 1, stages) if means == "relay" else None
            self.finish(first)
            if relay:
                self.wait(second, relay)
                self.flush(second)
                stream.signal(relay.semaphore, relay.value)
            else:
                self.flush(second)  # what it has recorded so far may be submitted before, as it needs nothing
            return
        signal = Sync(stream.semaphore()) if means == "binary" else self._next_value(first)
        if means == "early" and first != second:
            self.wait(second, signal._replace(stages=stages))
            self.flush(second)
            self.flush(first, [signal])
        else:
            self.flush(first, [signal])
            self.wait(second, signal._replace(stages=stages))

    def finish(self, queue: int) -> None:
        """The host learns that all of the queue's work is done."""
        stream = self._stream
        means = self._choices.pick(("fence", "status", "value", "counter", "queue", "device"))
        if means in ("fence", "status"):
            fence = stream.fence()
            self.flush(queue, fence=fence)
            if means == "fence":
                stream.wait_for_fences(fence)
            else:
                stream.on_device("vkGetFenceStatus", fence=fence)
        elif means in ("value", "counter"):
            signal = self._next_value(queue)
            self.flush(queue, [signal])
            if means == "value":
                stream.wait_for_values(signal)
            else:
                stream.on_device("vkGetSemaphoreCounterValue", semaphore=signal.semaphore, pValue=signal.value)
        else:
            self.flush(queue)
            stream.wait_idle(queue if means == "queue" else None)

    def _next_value(self, queue: int) -> Sync:
        state = self._queues[queue]
        if state.timeline is None:
            initial = self._choices.pick((0, 7))
            state.timeline = Sync(self._stream.semaphore(initial), initial)
        state.timeline = state.timeline._replace(value=state.timeline.value + self._choices.between(1, 2))
        return state.timeline

    def _by_event(self, queue: int, entries: Sequence[Dependency], old: bool) -> None:
        spent = [pair for pair in self._spent_events if pair[0] == queue]
        if spent and self._choices.chance(50):
            self._spent_events.remove(spent[0])
            event, commands = spent[0][1], self.commands(queue)
            commands.barrier("ALL_COMMANDS", "ALL_COMMANDS")
            commands.reset_event(event, "ALL_COMMANDS", old=old)
            commands.barrier("ALL_COMMANDS", "ALL_COMMANDS")
        else:
            event = self._stream.event()
        self.commands(queue).set_event(event, entries, old=old)
        if self._choices.chance(20):
            self.flush(queue)
        self.commands(queue).wait_event(event, entries, old=old)
        self._spent_events.append((queue, event))
