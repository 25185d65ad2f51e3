"""The many ways to make one step of a plan depend on another, and the packets that result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from syncproof_model.documents import Barrier, Command, Packet, Queue, Signal, Wait
from syncproof_model.tables.accesses import is_write
from syncproof_model.tables.names import Mask
from syncproof_model.tables.stages import ALL_COMMANDS, queue_has_stage

from ..choices import Choices

_LINKS = ("COPY", "CLEAR", "COMPUTE_SHADER", "VERTEX_SHADER", "COLOR_ATTACHMENT_OUTPUT")
_FULL = Barrier(None, ALL_COMMANDS, ("MEMORY_WRITE",), ALL_COMMANDS, ("MEMORY_READ", "MEMORY_WRITE"))


@dataclass(eq=False)
class Step:
    """A task, or one call of transitions or transfers, with what must come just before and just after it."""

    queue: Queue
    task: str | None = None
    value: int = 0
    waits: list[Wait] = field(default_factory=list)
    calls: tuple[list[Barrier], ...] = field(default_factory=lambda: ([], [], []))
    """The longest chain has three links; every chain ends in the last call."""
    signal_stages: Mask = ()
    release: "Step | None" = None


class Access(NamedTuple):
    """A use; or a barrier write, which flushes itself and from whose destination stages a chain can go on."""

    step: Step
    stages: Mask
    access: Mask
    writes: bool

    @property
    def to_flush(self) -> Mask:
        return tuple(filter(is_write, self.access))


class Steps:
    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._steps: list[Step] = []
        ways = (self._by_barrier, self._by_global_barrier, self._by_chain, self._by_semaphore, self._by_full_barrier)
        self._ways = choices.some(ways, 40) or [self._by_barrier]

    def add(self, step: Step) -> None:
        self._steps.append(step)
        step.value = 2 * len(self._steps)

    def order(self, earlier: Access, later: Access, entries: Sequence[Barrier]) -> None:
        """Make `earlier` execute before `later`, and be visible to it within the ranges of `entries`."""
        way = self._choices.pick(self._ways) if earlier.step.queue == later.step.queue else self._by_semaphore
        way(earlier, later, entries)

    def follow(self, earlier: Step, later: Step) -> None:
        """`after` is met by a signal and a wait of any stages."""
        if earlier.queue != later.queue:
            self._wait(earlier, self._link(earlier.queue), later, self._link(later.queue))

    def barrier_write(
        self, queue: Queue, entries: Sequence[Barrier], earlier: Sequence[Access], users: Sequence[Access]
    ) -> Access:
        """A transition or a release. It has no stage, so a wait reaches it by all commands or through its source."""
        step = Step(queue)
        local = [access for access in earlier if access.step.queue == queue]
        stages = _union(access.stages for access in local)
        for access in earlier:
            if access.step.queue != queue:
                through = self._link(queue) if self._choices.chance(50) else ()
                self._wait(access.step, access.stages, step, through or ALL_COMMANDS)
                stages = _union((stages, through))
        flushed = _union(access.to_flush for access in local)
        return self._added(step, [replace(entry, src_stages=stages, src_access=flushed) for entry in entries], users)

    def acquire(self, queue: Queue, entries: Sequence[Barrier], release: Access, users: Sequence[Access]) -> Access:
        step = Step(queue, release=release.step)
        self._wait(release.step, ALL_COMMANDS, step, ALL_COMMANDS)
        return self._added(step, entries, users)

    def _added(self, step: Step, entries: Sequence[Barrier], users: Sequence[Access]) -> Access:
        stages, access = _union(user.stages for user in users), _union(user.access for user in users)
        step.calls[-1].extend(replace(entry, dst_stages=stages, dst_access=access) for entry in entries)
        self.add(step)
        return Access(step, stages, (), writes=True)

    def _by_barrier(self, earlier: Access, later: Access, entries: Sequence[Barrier]) -> None:
        shown = later.access if earlier.writes else ()
        later.step.calls[-1].extend(_masked(entries, earlier.stages, earlier.to_flush, later.stages, shown))

    def _by_global_barrier(self, earlier: Access, later: Access, entries: Sequence[Barrier]) -> None:
        self._by_barrier(earlier, later, [Barrier()])

    def _by_full_barrier(self, earlier: Access, later: Access, entries: Sequence[Barrier]) -> None:
        later.step.calls[-1].append(_FULL)

    def _by_chain(self, earlier: Access, later: Access, entries: Sequence[Barrier]) -> None:
        """One call makes the write available, perhaps another only passes the order on, and the last shows it."""
        first, middle, last = later.step.calls
        through = self._link(later.step.queue)
        first.extend(_masked(entries, earlier.stages, earlier.to_flush, through, ()))
        if self._choices.chance(40):
            middle.append(Barrier(None, through, (), through := self._link(later.step.queue)))
        last.extend(_masked(entries, through, (), later.stages, later.access))

    def _by_semaphore(self, earlier: Access, later: Access, entries: Sequence[Barrier]) -> None:
        if self._choices.chance(25):
            through = self._link(later.step.queue)
            self._wait(earlier.step, earlier.stages, later.step, through)
            later.step.calls[-1].extend(_masked(entries, through, (), later.stages, later.access))
        else:
            self._wait(earlier.step, earlier.stages, later.step, self._choices.pick((later.stages, ALL_COMMANDS)))

    def _wait(self, earlier: Step, signalled: Mask, later: Step, held: Mask) -> None:
        signalled = ALL_COMMANDS if self._choices.chance(20) else signalled
        earlier.signal_stages = _union((earlier.signal_stages, signalled))
        later.waits.append(Wait(earlier.queue.id, earlier.value, held))

    def _link(self, queue: Queue) -> Mask:
        return (self._choices.pick([stage for stage in _LINKS if queue_has_stage(queue.capabilities, stage)]),)

    def packets(self) -> tuple[Packet, ...]:
        """Steps of a queue may share a packet where no signal or wait parts them. Queues take turns freely."""
        lines: dict[str, list[list[Step]]] = {}
        for step in self._steps:
            line = lines.setdefault(step.queue.id, [])
            if line and not line[-1][-1].signal_stages and not step.waits and not self._choices.chance(15):
                line[-1].append(step)
            else:
                line.append([step])
        packets = []
        submitted: set[Step | None] = {None}
        while ready := [line for line in lines.values() if line and line[0][0].release in submitted]:
            steps = self._choices.pick(ready).pop(0)
            submitted.update(steps)
            packets.append(_packet_of(steps))
        return tuple(packets)


def _packet_of(steps: Sequence[Step]) -> Packet:
    commands = []
    for step in steps:
        commands += [Command(barriers=tuple(dict.fromkeys(call))) for call in step.calls if call]
        commands += [Command(step.task)] if step.task else []
    first, last = steps[0], steps[-1]
    signal = Signal(last.value, last.signal_stages) if last.signal_stages else None
    return Packet(first.queue.id, tuple(dict.fromkeys(first.waits)), tuple(commands), signal)


def _masked(entries: Iterable[Barrier], source: Mask, flushed: Mask, destination: Mask, shown: Mask) -> list[Barrier]:
    return [
        replace(e, src_stages=source, src_access=flushed, dst_stages=destination, dst_access=shown) for e in entries
    ]


def _union(masks: Iterable[Mask]) -> Mask:
    return tuple({name: None for mask in masks for name in mask})
