"""A plan's packets, made ready to run many times: barriers lowered, callbacks looked up, and an order to submit in."""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from syncproof.runtime.callbacks import Callbacks, Extras
from syncproof.runtime.errors import Unschedulable
from syncproof.runtime.reuse import Run, Script, with_runs
from syncproof.runtime.timelines import Token
from syncproof_model.documents import HOST_QUEUE, Barrier, Packet, Wait

Lower = Callable[[tuple[Barrier, ...]], object]

_NO_CALLBACKS = Callbacks()


class Step(msgspec.Struct, frozen=True, eq=False):
    """One packet."""

    index: int
    packet: Packet
    queue: str
    tasks: tuple[str, ...]
    script: Script
    reusing: Script
    """The same, with runs of reusable tasks folded."""
    hooks: tuple[Callable[[Extras], object], ...]
    accepted: tuple[Callable[[Token], object], ...]
    discarded: tuple[Callable[[], object], ...]
    exclusive: bool
    """No other packet may be in submission with it."""
    early: bool
    """Its signal is limited to some stages."""


class Steps:
    """The packets of one kind of frame. Raises `Unschedulable` if they could never all run."""

    def __init__(self, place: str, packets: Sequence[Packet], callbacks: Mapping[str, Callbacks], lower: Lower) -> None:
        self.place = place
        self.steps = [_step(index, packet, callbacks, lower) for index, packet in enumerate(packets)]
        self.by_task = {task: step for step in self.steps for task in step.tasks}
        self.has_runs = any(type(work) is Run for step in self.steps for _, work in step.reusing)
        self._signals = self._index_signals()
        self.producers = self._find_producers()
        """For each packet, those that must be accepted before it."""
        self.order = self._submission_order()
        self.waves = list(self._waves())
        """Groups of neighbours in `order` that may be submitted at once."""

    def meeting(self, wait: Wait) -> Step:
        """Only the first signal that reaches a value can be relied on (`commandbuffers-submission`)."""
        values, steps = self._signals.get(wait.queue, ((), ()))
        if (position := bisect_left(values, wait.value)) == len(values):
            raise Unschedulable(f"a packet waits for {wait.queue} = {wait.value}, which is never signalled", self.place)
        return steps[position]

    def _index_signals(self) -> Mapping[str, tuple[Sequence[int], Sequence[Step]]]:
        signals: dict[str, tuple[list[int], list[Step]]] = {}
        for step in self.steps:
            if signal := step.packet.signal:
                values, steps = signals.setdefault(step.queue, ([], []))
                if signal.value <= (values[-1] if values else 0):
                    raise Unschedulable(f"the signals of {step.queue} do not rise", f"{self.place}[{step.index}]")
                values.append(signal.value)
                steps.append(step)
        return signals

    def _find_producers(self) -> list[tuple[int, ...]]:
        """A packet follows its queue's last packet, the host's, and all that it waits for. A join follows them all."""
        last: dict[str, int] = {}
        producers = []
        for step in self.steps:
            followed = last if step.packet.join else (step.queue, HOST_QUEUE)
            waited = [w for w in step.packet.waits if w.value and not w.frames_ago and not w.outside]
            found = {last[queue] for queue in followed if queue in last} | {self.meeting(w).index for w in waited}
            producers.append(tuple(sorted(found)))
            last[step.queue] = step.index
        return producers

    def _submission_order(self) -> list[Step]:
        """The plan's order, except that a packet which waits for a later one is put off until that is accepted."""
        consumers: list[list[int]] = [[] for _ in self.steps]
        for index, producers in enumerate(self.producers):
            for producer in producers:
                consumers[producer].append(index)
        missing = [len(producers) for producers in self.producers]
        ready = [index for index, count in enumerate(missing) if not count]
        order = []
        while ready:
            order.append(self.steps[index := heapq.heappop(ready)])
            for consumer in consumers[index]:
                missing[consumer] -= 1
                if not missing[consumer]:
                    heapq.heappush(ready, consumer)
        if len(order) < len(self.steps):
            stuck = next(index for index, count in enumerate(missing) if count)
            raise Unschedulable("this packet waits for a cycle of waits", f"{self.place}[{stuck}]")
        return order

    def _waves(self) -> Iterator[list[Step]]:
        wave: list[Step] = []
        for step in self.order:
            if any(step.exclusive or other.exclusive or other.index in self.producers[step.index] for other in wave):
                yield wave
                wave = []
            wave.append(step)
        if wave:
            yield wave


def _step(index: int, packet: Packet, callbacks: Mapping[str, Callbacks], lower: Lower) -> Step:
    tasks = tuple(command.task for command in packet.commands if command.task is not None)
    script: list[tuple[str | None, Any]] = []
    for command in packet.commands:
        if command.task is not None:
            script.append((command.task, callbacks.get(command.task, _NO_CALLBACKS).record))
        elif command.barriers:
            script.append((None, lower(command.barriers)))
    own = [callbacks[task] for task in tasks if task in callbacks]
    hooks = tuple(each.before_submit for each in own if each.before_submit)
    return Step(
        index,
        packet,
        packet.queue,
        tasks,
        tuple(script),
        with_runs(script, {task for task in tasks if task in callbacks and callbacks[task].reusable}),
        hooks,
        accepted=tuple(each.accepted for each in own if each.accepted),
        discarded=tuple(each.discarded for each in own if each.discarded),
        exclusive=bool(hooks) or packet.join or packet.queue == HOST_QUEUE,
        early=packet.signal is not None and "ALL_COMMANDS" not in packet.signal.stages,
    )
