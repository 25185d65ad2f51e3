"""The runs of tasks, frame after frame. A task's nth run belongs to the nth frame, however the queues interleave."""

from collections import deque
from collections.abc import Callable, Iterator

from msgspec import Struct, field

from ..documents import ResolvedGraph
from ..recordings.steps import Description, Flaw, Misuse, Step
from ..trace import ops

_FRAMES_APART = 64
"""A task is held to its `after` if that has run no further ahead."""


class TaskRun(Struct, eq=False):
    task: int
    frame: int
    rank: int
    touched: dict[int, int] = field(default_factory=dict)
    """For each object that it has used, the graph's resource."""
    written: set[int] = field(default_factory=set)
    """The objects that its own commands have written so far."""
    moved: set[int] = field(default_factory=set)
    """Those whose layout it has changed."""


class InTask(Step):
    run: TaskRun | None = None


class Frames:
    def __init__(self, graph: ResolvedGraph, on_flaw: Callable[[Flaw], None]) -> None:
        self._graph, self._on_flaw = graph, on_flaw
        self.counts = [0] * len(graph.tasks)
        self.begun = 0
        self.leader = -1
        """The task that began the latest frame."""
        self.has_failed = False
        """A recovery task has run in the latest frame, which therefore may never be completed."""
        self._regular = [
            index for index, task in enumerate(graph.tasks) if not (task.once or task.recovery or graph.on_host(index))
        ]
        followed = {graph.task_index[name] for task in graph.tasks for name in task.after}
        self._marks: dict[int, deque[tuple[int, ops.Mark]]] = {n: deque(maxlen=_FRAMES_APART) for n in followed}

    def begin(self, index: int) -> TaskRun:
        task, counts = self._graph.tasks[index], self.counts
        frame, is_ranked = counts[index], True
        if task.recovery:
            frame, is_ranked, self.has_failed = max(self.begun - 1, 0), False, True
        elif task.once:  # a second run belongs to a graph that was made anew
            frame, is_ranked = (self.begun, False) if frame else (0, True)
        elif frame == self.begun:
            for other in self._regular if self.has_failed else ():
                counts[other] = frame
            self.begun, self.leader, self.has_failed = frame + 1, index, False
        counts[index] += 1
        return TaskRun(index, frame, frame * len(counts) + index if is_ranked else -1)

    def marks(self, run: TaskRun, step: Step, track: int) -> Iterator[ops.Mark]:
        """Where `after` asks for an order."""
        graph, task = self._graph, self._graph.tasks[run.task]
        for name in task.after if run.rank >= 0 else ():
            earlier = graph.task_index[name]
            if graph.on_host(earlier) or (graph.tasks[earlier].once and run.frame):
                continue
            fix = f"Submit {name!r} first on the same queue, or wait for a semaphore that is signalled after it."
            about = Description("task", "", step, name)
            if mark := next((mark for frame, mark in self._marks[earlier] if frame == run.frame), None):
                yield ops.Mark(step, (mark,), "order.after", Misuse(about, "may run before", fix), track=track)
            elif self.counts[earlier] <= run.frame:
                self._on_flaw(Flaw("order.after", "comes before a task that it must follow", fix, (step,), about))
        if run.task in self._marks and run.rank >= 0:
            self._marks[run.task].append((run.frame, mark := ops.Mark(step, track=track)))
            yield mark

    def missing(self, least_frames: int = 1) -> Iterator[tuple[int, int]]:
        """Each task that ran too seldom, and how often it should have."""
        if self.begun or any(self.counts):
            for index in self._regular:
                if self.counts[index] < (wanted := max(self.begun, least_frames) - self.has_failed):
                    yield index, wanted
            for index, task in enumerate(self._graph.tasks):
                if task.once and not (self.counts[index] or self._graph.on_host(index) or self.has_failed):
                    yield index, 1
