"""Recording the packets of one attempt. Barriers are planned, so no packet waits for another to record."""

from collections.abc import Sequence
from threading import get_ident
from time import perf_counter_ns
from typing import Any

from syncproof.runtime.backend import Backend, CommandList
from syncproof.runtime.interrupts import Interrupts
from syncproof.runtime.recorder import FrameScope, Recorder
from syncproof.runtime.steps import Step
from syncproof.runtime.telemetry import Interval
from syncproof_model.documents import HOST_QUEUE


class Recording:
    """Several threads may use it at once, for packets that each has claimed from the transaction."""

    def __init__(self, backend: Backend, scope: FrameScope, interrupts: Interrupts, timed: bool) -> None:
        self._backend, self._scope, self._interrupts, self._timed = backend, scope, interrupts, timed
        self.lists: dict[int, CommandList] = {}
        self.spans: dict[int, tuple[Interval, int]] = {}
        """When each packet of a timed frame was recorded, and by which thread."""

    def record(self, steps: Sequence[Step]) -> None:
        timed, thread = self._timed, get_ident()
        for step in steps:
            start = perf_counter_ns() if timed else 0
            if step.queue != HOST_QUEUE:
                commands = self.lists[step.index] = self._backend.begin(step.queue, len(step.tasks) + 2 if timed else 0)
                self._play(
                    step.queue, _with_timestamps(step.script, commands) if timed else step.script, commands, thread
                )
                commands.end()
            if timed:
                self.spans[step.index] = Interval(start, perf_counter_ns()), thread

    def run_on_host(self, step: Step) -> None:
        self._play(step.queue, step.script, None, get_ident())

    def _play(self, queue: str, script: Sequence[tuple[str | None, Any]], commands: Any, thread: int) -> None:
        """Lend `commands` to each task in turn. A host packet has tasks only."""
        scope, interrupts = self._scope, self._interrupts
        try:
            interrupts.allow(thread)
            for task, work in script:
                if task is None:
                    commands.barriers(work)
                elif work:
                    recorder = Recorder(task, queue, scope, commands, thread)
                    try:
                        work(recorder)
                    finally:
                        recorder.lessee = None
        finally:
            interrupts.open_to.discard(thread)


def _with_timestamps(script: Sequence[tuple[str | None, Any]], commands: CommandList) -> list[tuple[str | None, Any]]:
    """One opens the packet, one follows each task, and one closes it."""
    stamp = "(timestamp)", lambda _: commands.timestamp()
    return [stamp, *(item for entry in script for item in ([entry] if entry[0] is None else [entry, stamp])), stamp]
