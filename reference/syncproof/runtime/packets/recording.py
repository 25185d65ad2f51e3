"""Recording the packets of one attempt. Barriers are planned, so no packet waits for another to record."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from threading import get_ident
from time import perf_counter_ns
from typing import Any

from syncproof.runtime.backend import Backend, CommandList
from syncproof.runtime.declaring.recorder import FrameScope, Recorder
from syncproof.runtime.interrupts import Interrupts
from syncproof.runtime.packets.reuse import Recordings, Run, Script
from syncproof.runtime.packets.steps import Step
from syncproof.runtime.telemetry import Interval
from syncproof_model.documents import HOST_QUEUE


class Recording:
    """Several threads may use it at once, for packets that each has claimed from the transaction."""

    def __init__(
        self, backend: Backend, scope: FrameScope, interrupts: Interrupts, reused: Recordings, timed: bool
    ) -> None:
        self._backend, self._scope, self._interrupts, self._timed = backend, scope, interrupts, timed
        self._reused = reused
        self.lists: dict[int, CommandList] = {}
        self.spans: dict[int, tuple[Interval, int]] = {}
        """When each packet of a timed frame was recorded, and by which thread."""

    def record(self, steps: Sequence[Step]) -> None:
        for step in steps:
            start = perf_counter_ns() if self._timed else 0
            if step.queue != HOST_QUEUE:
                self._play(step.queue, self._begin(step), self.lists[step.index])
            self._end(step, start)

    def record_in_order(self, positions: Mapping[str, int], steps: Sequence[Step]) -> None:
        """With all the lists open at once, so that the callbacks of different queues run in the order of the tasks."""

        def placed(step: Step) -> Iterator[tuple[int, Step, tuple[str | None, Any]]]:
            position = -1
            for entry in self._begin(step):
                position = positions.get(entry[0] or "", position)
                yield position, step, entry

        start = perf_counter_ns()
        scripts = [placed(step) for step in steps if step.queue != HOST_QUEUE]
        for _, step, entry in heapq.merge(*scripts, key=lambda item: item[0]):
            self._play(step.queue, [entry], self.lists[step.index])
        for step in steps:
            self._end(step, start)

    def run_on_host(self, step: Step) -> None:
        self._play(step.queue, step.script, None)

    def _begin(self, step: Step) -> Script:
        """A list's timestamps are its own, so a timed frame reuses nothing."""
        commands = self.lists[step.index] = self._backend.begin(step.queue, len(step.tasks) + 2 if self._timed else 0)
        return _with_timestamps(step.script, commands) if self._timed else step.reusing

    def _end(self, step: Step, start: int) -> None:
        if step.queue != HOST_QUEUE:
            self.lists[step.index].end()
        if self._timed:
            self.spans[step.index] = Interval(start, perf_counter_ns()), get_ident()

    def _play(self, queue: str, script: Script, commands: Any) -> None:
        """Lend `commands` to each task in turn. A host packet has tasks only."""
        scope, interrupts, thread = self._scope, self._interrupts, get_ident()
        state: dict[object, Any] = {}
        try:
            interrupts.allow(thread)
            for task, work in script:
                if task is None:
                    commands.barriers(work)
                elif type(work) is Run:
                    interrupts.open_to.discard(thread)
                    commands.execute(self._nested(queue, work))
                    state.clear()
                    interrupts.allow(thread)
                elif work:
                    recorder = Recorder(task, queue, scope, commands, thread, state)
                    try:
                        work(recorder)
                    finally:
                        recorder.lessee = None
        finally:
            interrupts.open_to.discard(thread)

    def _nested(self, queue: str, run: Run) -> CommandList:
        return self._reused.of(run, self._scope.reuse, queue, lambda nested: self._play(queue, run.script, nested))


def _with_timestamps(script: Script, commands: CommandList) -> Script:
    """One opens the packet, one follows each task, and one closes it."""
    stamp = "(timestamp)", lambda _: commands.timestamp()
    return [stamp, *(item for entry in script for item in ([entry] if entry[0] is None else [entry, stamp])), stamp]
