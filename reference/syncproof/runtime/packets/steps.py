"""A plan's packets, made ready to run many times: barriers lowered, callbacks looked up, and an order to submit in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from syncproof.runtime.declaring.callbacks import Callbacks, Extras
from syncproof.runtime.errors import Unschedulable
from syncproof.runtime.packets.reuse import Run, Script, with_runs
from syncproof.runtime.timelines import Token
from syncproof.submission_order import SubmissionOrder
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
        self._sorted = SubmissionOrder(packets, place, Unschedulable)
        self.producers = self._sorted.producers
        """For each packet, those that must be accepted before it."""
        self.order = [self.steps[index] for index in self._sorted.indices]
        self.waves = list(self._waves())
        """Groups of neighbours in `order` that may be submitted at once."""

    def meeting(self, wait: Wait) -> Step:
        """The packet whose signal meets a wait."""
        return self.steps[self._sorted.meeting(wait)]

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
