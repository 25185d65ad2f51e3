"""Turns the names of one graph and plan into small numbers, bit masks and clock lanes."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from ..documents import Mode, Packet, ResolvedGraph
from ..documents.plan import barriers_in
from ..tables.accesses import Kind, access_scope, is_write
from ..tables.names import Mask
from ..tables.stages import DEVICE_STAGES, HOST, NO_STAGE, first_scope, second_scope
from .clocks import ClockFace, Lane
from .events import Actor, Role, Scopes

_BIT = {stage: 1 << n for n, stage in enumerate([NO_STAGE, *sorted(DEVICE_STAGES)])}


class Vocabulary:
    """Each queue has a lane for each class of stages and for each kind of write; each outside source has one lane.

    Stages that no mask and no use tells apart form one class. Class 0 is that of barrier writes and of the host.
    """

    def __init__(
        self, graph: ResolvedGraph, packets: Sequence[Packet], queues: int, outside_sources: int, latest_time: int
    ) -> None:
        modes = {use.mode for uses in graph.uses for use in uses}
        kinds = sorted({kind for mode in modes for kind in mode.reads | mode.writes})
        self._kind_bit = {kind: 1 << n for n, kind in enumerate(kinds)}
        self._classes = _stage_classes(packets, {stage for stage, _ in kinds})
        writes = [kind for kind in kinds if is_write(kind[1])]
        self._write_lane = {kind: len(self._classes) + n for n, kind in enumerate(writes)}
        self._lanes_per_queue = len(self._classes) + len(writes)
        self._first_outside_lane = queues * self._lanes_per_queue
        self._twins: dict[object, object] = {}
        self._semaphores: dict[tuple[int, Mask, Mask], Scopes] = {}
        self.stage_classes = len(self._classes)
        self.face = ClockFace(self._first_outside_lane + outside_sources, latest_time)
        self.host_kinds = self._bits(kind for kind in kinds if kind[0] == HOST)

    def lane(self, queue: int, number: int = 0) -> Lane:
        return self.face.lane(queue * self._lanes_per_queue + number)

    def outside_lane(self, source: int) -> Lane:
        return self.face.lane(self._first_outside_lane + source)

    def kinds_in(self, bits: int) -> list[Kind]:
        return [kind for kind, bit in self._kind_bit.items() if bit & bits]

    def roles_of(self, mode: Mode, queue: int) -> tuple[Role, ...]:
        """One role for each single stage of a use, and a further one for each further kind of write there."""
        twin = None
        if mode.concurrent and mode.writes:
            twin = self._twins.setdefault((mode.stage, frozenset(mode.access)), object())
        roles = []
        for stage in sorted(mode.stages):
            number = 0 if stage == HOST else self._numbers(_BIT[stage])[0]
            done = (self.lane(queue, number),)
            reads = self._bits(kind for kind in mode.reads if kind[0] == stage)
            writes: list[Kind | None] = [kind for kind in sorted(mode.writes) if kind[0] == stage]
            for write in writes or [None]:
                bit = self._kind_bit[write] if write else 0
                flushed = (self.lane(queue, self._write_lane[write]),) if write and stage != HOST else done
                mark = (reads | bit) << queue * len(self._kind_bit)
                roles.append(Role("use", queue, done, flushed, bit, reads | bit, number, mark, twin, mode))
        return tuple(roles)

    def barrier_role(self, actor: Actor, scopes: Scopes) -> Role:
        """A barrier write is done, and flushed, for all commands and for whatever its barrier chains to."""
        lanes = (self.lane(scopes.queue), *scopes.onward)
        return Role(actor, scopes.queue, lanes, lanes)

    def barrier_scopes(
        self, queue: int, source: tuple[Mask, Mask], target: tuple[Mask, Mask], everywhere: bool
    ) -> Scopes:
        return self._scopes(queue, source[0], target[0], access_scope(*source), access_scope(*target), everywhere)

    def semaphore_scopes(self, queue: int, *, signal: Mask = (), wait: Mask = ()) -> Scopes:
        """A semaphore flushes, and shows to, every access of the stages in its scope."""
        if (queue, signal, wait) not in self._semaphores:
            on_device = [kind for kind in self._kind_bit if kind[0] != HOST]
            flushes = frozenset(kind for kind in on_device if kind[0] in first_scope(signal))
            shows = frozenset(kind for kind in on_device if kind[0] in second_scope(wait))
            self._semaphores[queue, signal, wait] = self._scopes(queue, signal, wait, flushes, shows, True)
        return self._semaphores[queue, signal, wait]

    def _scopes(
        self, queue: int, source: Mask, target: Mask, flushes: frozenset[Kind], shows: frozenset[Kind], everywhere: bool
    ) -> Scopes:
        first = self._numbers(_stage_bits(first_scope(source)))
        second = self._numbers(_stage_bits(second_scope(target)))
        flushed = [kind for kind in self._write_lane if kind in flushes]
        lanes = first + tuple(self._write_lane[kind] for kind in flushed if everywhere)
        advances = self.face.ones(self.lane(queue, number) for number in lanes)
        onward = tuple(self.lane(queue, number) for number in second)
        return Scopes(queue, first, second, advances, onward, self._bits(flushed), self._bits(shows), everywhere)

    def _numbers(self, stages: int) -> tuple[int, ...]:
        return tuple(number for number, members in enumerate(self._classes) if members & stages)

    def _bits(self, kinds: Iterable[Kind]) -> int:
        return sum(self._kind_bit.get(kind, 0) for kind in kinds)


@lru_cache(maxsize=4096)
def _stage_bits(stages: frozenset[str]) -> int:
    return sum(_BIT.get(stage, 0) for stage in stages)


def _stage_classes(packets: Sequence[Packet], used: set[str]) -> list[int]:
    entries = barriers_in(packets)
    sources = {entry.src_stages for entry in entries} | {packet.signal.stages for packet in packets if packet.signal}
    sources |= {present.stages for packet in packets for present in packet.presents}
    targets = {entry.dst_stages for entry in entries} | {wait.stages for packet in packets for wait in packet.waits}
    targets |= {acquire.stages for packet in packets for acquire in packet.acquires}
    scopes = {*map(first_scope, sources), *map(second_scope, targets), *(frozenset([stage]) for stage in used)}

    classes = [_BIT[NO_STAGE], _stage_bits(DEVICE_STAGES)]
    for scope in map(_stage_bits, scopes):
        classes = [part for members in classes for part in (members & scope, members & ~scope) if part]
    return sorted(classes)
