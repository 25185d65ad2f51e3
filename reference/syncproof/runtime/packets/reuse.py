"""Recording a run of tasks once, into a nested command list that later frames execute again."""

import itertools
from collections.abc import Callable, Container, Hashable, Sequence
from typing import Any, TypeAlias

import msgspec

from syncproof.runtime.backend import CommandList
from syncproof.runtime.timelines import Timelines

Script: TypeAlias = Sequence[tuple[str | None, Any]]
"""In order: a task and its record callback, or None and a lowered barrier call."""

_RECORDINGS_KEPT = 16  # enough for every pairing of a swapchain's images with the copies of a double-buffered resource

_numbers = itertools.count()


class Run(msgspec.Struct, frozen=True, eq=False):
    """Reusable tasks that follow each other in a packet, with the barriers between them."""

    script: Script
    number: int = msgspec.field(default_factory=_numbers.__next__)


def with_runs(script: Script, reusable: Container[str]) -> Script:
    """`script`, in which each run stands in the place of its first task's callback."""
    folded: list[tuple[str | None, Any]] = []
    tasks = [(position, task) for position, (task, _) in enumerate(script) if task is not None]
    done = 0
    for is_run, group in itertools.groupby(tasks, lambda entry: entry[1] in reusable):
        if is_run:
            members = list(group)
            (first, name), end = members[0], members[-1][0] + 1
            folded += [*script[done:first], (name, Run(script[first:end]))]
            done = end
    return (*folded, *script[done:])


class Recordings:
    """The nested lists of one program. It holds none of the program's callbacks, and so may outlive them."""

    def __init__(self, timelines: Timelines) -> None:
        self._timelines = timelines
        self._lists: dict[int, dict[Hashable, CommandList]] = {}

    def of(self, run: Run, key: Hashable, queue: str, record: Callable[[CommandList], None]) -> CommandList:
        """Only the thread that records the run's packet may ask."""
        kept = self._lists.setdefault(run.number, {})
        if (commands := kept.pop(key, None)) is None:
            commands = self._timelines.backend.begin_nested(queue)
            try:
                record(commands)
                commands.end()
            except BaseException:
                commands.release()
                raise
            if len(kept) == _RECORDINGS_KEPT:
                self._timelines.defer(kept.pop(next(iter(kept))).release)
        kept[key] = commands
        return commands

    def forget(self) -> None:
        """Give all back, once the device has finished with them."""
        while self._lists:
            for commands in self._lists.popitem()[1].values():
                self._timelines.defer(commands.release)
