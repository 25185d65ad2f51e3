"""Timing feedback: measured durations choose among the legal queues of tasks that opt in.

The history lives outside the compiler. `routes` turns it into a frozen choice for `Options.routes`, so compiling stays
a function from data to data.
"""

from collections import deque
from collections.abc import Hashable
from statistics import fmean

from syncproof_model.documents import Queue, Task

from .reports.compilation import Compilation

SAMPLES_KEPT = 32
SAMPLES_NEEDED = 8
"""On both routes, before they are compared."""
FRAMES_BETWEEN_SWITCHES = 30


class TimingHistory:
    """A switch needs a mean that is lower by both margins: one in seconds, and one as a share of the present mean.

    A `variant` is whatever else decides a duration, such as a resolution class. Each has a history of its own.
    """

    def __init__(self, absolute_margin: float = 0, relative_margin: float = 0) -> None:
        self._absolute_margin, self._relative_margin = absolute_margin, relative_margin
        self._samples: dict[tuple[str, Hashable, str], deque[float]] = {}
        self._last_switch: dict[tuple[str, Hashable], tuple[str, int]] = {}
        """The queue that a task last ran on, and the frame in which it came there."""

    def record(self, task: str, queue: str, seconds: float, frame: int, variant: Hashable = None) -> None:
        self._samples.setdefault((task, variant, queue), deque(maxlen=SAMPLES_KEPT)).append(seconds)
        present, since = self._last_switch.setdefault((task, variant), (queue, frame))
        if queue != present and frame > since:  # a late sample never rewinds the clock
            self._last_switch[task, variant] = queue, frame

    def clear(self) -> None:
        """Forget everything, as a new device must."""
        self._samples.clear()
        self._last_switch.clear()

    def routes(self, compilation: Compilation, frame: int, variant: Hashable = None) -> dict[str, str]:
        """The queue for each task that opts in. Tasks that take part in a requested merge stay where they are."""
        tasks, queues = compilation.graph.tasks, {queue.id: queue for queue in compilation.plan.queues}
        merged = {n - back for n, task in enumerate(tasks) if task.hints and task.hints.merge for back in (0, 1)}
        routes = {}
        for index, task in enumerate(tasks):
            present = queues.get(compilation.queue_of[task.id])
            if present and task.hints and task.hints.timing and index not in merged:
                others = [name for name in compilation.legal_queues(task.id) if _may_move(task, present, queues[name])]
                routes[task.id] = self._route(task.id, variant, present.id, others, frame)
        return routes

    def _route(self, task: str, variant: Hashable, present: str, candidates: list[str], frame: int) -> str:
        """Calibration first visits each route that has too few samples, starting with the present one."""
        samples = {queue: self._samples.get((task, variant, queue), ()) for queue in (present, *candidates)}
        for queue, durations in samples.items():
            if len(durations) < SAMPLES_NEEDED:
                return queue
        if frame - self._last_switch[task, variant][1] < FRAMES_BETWEEN_SWITCHES:
            return present
        means = {queue: fmean(durations) for queue, durations in samples.items()}
        best = min(means, key=means.__getitem__)
        gain = means[present] - means[best]
        return best if gain >= max(self._absolute_margin, self._relative_margin * means[present]) else present


def _may_move(task: Task, present: Queue, other: Queue) -> bool:
    assert task.hints
    if task.hints.timing == "any":
        return True
    return other.family == present.family or (
        task.hints.timing == "class" and other.capabilities == present.capabilities
    )
