"""Host tasks make no call. Each is put at the last moment that the list allows, when the host knows the most."""

from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from ..documents import Mode, ResolvedGraph
from ..documents.ranges import common_spans
from ..trace import ops
from .findings import DeclaredFindings
from .frames import InTask, TaskRun
from .objects import Objects
from .stand_ins import StandIns

_LAST_MOMENT = "that the host task runs, at the last moment that the list allows"


class HostTasks:
    def __init__(self, graph: ResolvedGraph, objects: Objects, stand_ins: StandIns, findings: DeclaredFindings) -> None:
        self._graph, self._objects, self._stand_ins, self._findings = graph, objects, stand_ins, findings
        self._next = {task: 0 for task in range(len(graph.tasks)) if graph.on_host(task)}
        """The first frame in which each has not been placed."""
        self._users: dict[int, list[tuple[int, ops.Use]]] = {}
        for task in self._next:
            for use in graph.uses[task]:
                self._users.setdefault(use.resource, []).append((task, use))
        self._rivals: dict[int, dict[int, set[int]]] = {}
        self.transferred: set[int] = set()
        """Resources that have changed family. The list does not say on which side of that a host task stands."""

    def before(self, task: int, frame: int) -> Iterator[ops.Op]:
        """Those that conflict with this run of `task`, and stand before it."""
        return self._place(self._due(task, frame)) if self._next else iter(())

    def users_of(self, resource: int, frames: int) -> Iterator[ops.Op]:
        return self._place([(task, frames - 1) for task, _ in self._users.get(resource, ())])

    def all(self, frames: int) -> Iterator[ops.Op]:
        return self._place([(task, frames - 1) for task in self._next])

    def _due(self, task: int, frame: int) -> list[tuple[int, int]]:
        if task not in self._rivals:
            self._rivals[task] = self._find_rivals(task)
        due = []
        for rival, parities in self._rivals[task].items():
            latest = frame - (rival >= task)
            due.append((rival, latest - ((frame - latest) % 2 not in parities)))
        return due

    def _find_rivals(self, task: int) -> dict[int, set[int]]:
        """Host tasks, and whether they meet `task` an even or an odd number of frames apart."""
        rivals: dict[int, set[int]] = {}
        for use in self._graph.uses[task]:
            has_copies = self._graph.resources[use.resource].lifetime == "double_buffered"
            for rival, other in self._users.get(use.resource, ()):
                if (use.mode.writes or other.mode.writes) and common_spans(use.spans, other.spans):
                    rivals.setdefault(rival, set()).update([use.previous != other.previous] if has_copies else (0, 1))
        return rivals

    def _place(self, due: list[tuple[int, int]]) -> Iterator[ops.Op]:
        """Each task up to its frame, with the host tasks that must precede it."""
        runs = []
        while due:
            task, last = due.pop()
            last = min(last, 0) if self._graph.tasks[task].once else last
            for frame in range(self._next[task], last + 1):
                runs.append((frame, task))
                due += self._due(task, frame)
                self._next[task] = frame + 1
        for frame, task in sorted(runs):
            yield from self._work(TaskRun(task, frame, frame * len(self._graph.tasks) + task))

    def _work(self, run: TaskRun) -> Iterator[ops.Op]:
        graph, declared = self._graph, []
        for use in graph.uses[run.task]:
            count = self._objects.count(use.resource)
            if use.resource in self.transferred:
                self._findings.notes.unchecked["when a host task uses a buffer that changes its queue family"] += 1
            elif count > 1 + (graph.resources[use.resource].lifetime == "double_buffered"):
                self._findings.lacks_object(use.resource, count)
            elif count or not self._objects.has_had(use.resource):
                declared.append(replace(use, mode=_on_host(use.mode)))
        uses, fresh = self._stand_ins.made(declared, run)
        self._findings.trusted[_LAST_MOMENT] += 1
        step = InTask(-1, "the host task", (graph.tasks[run.task].id,), run=run)
        yield from (ops.Forget(tuple(fresh)), ops.Work(step, tuple(uses), rank=run.rank))


@cache
def _on_host(mode: Mode) -> Mode:
    return replace(mode, assumes=_LAST_MOMENT)
