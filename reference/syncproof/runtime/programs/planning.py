"""What the scheduler tells the compiler: how busy the queues are, and where tasks have been fastest."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from syncproof.compiler import Compilation, Options, compile_in_detail
from syncproof.compiler.feedback import TimingHistory
from syncproof.runtime.telemetry import FrameTiming
from syncproof.runtime.timelines import Timelines
from syncproof_model.documents import Plan, ResolvedGraph

_FRAMES_BETWEEN_SAMPLES = 16
"""Of the backlog. It doubles with each new plan that it causes, as compiling stalls a frame."""


def opted_in(graph: ResolvedGraph) -> frozenset[str]:
    """The tasks that timing feedback may move."""
    return frozenset(task.id for task in graph.tasks if task.hints and task.hints.timing)


@dataclass
class Assumptions:
    """What a plan was compiled for."""

    options: Options
    variant: Hashable
    compilation: Compilation | None
    """Kept if timing feedback may move one of its tasks."""
    sampled: frozenset[str]
    """The queues that other work kept busy at the last look."""


class Planner:
    """For one generation of the device. The compiler sees a snapshot, and what the caller gives overrides it."""

    def __init__(self, timelines: Timelines, history: TimingHistory) -> None:
        self._timelines, self.history = timelines, history
        self._routes: dict[tuple[str, Hashable], str] = {}
        """Where each task that opts in ran last."""
        self._interval = _FRAMES_BETWEEN_SAMPLES
        self.frames = 0
        """Of all programs together. It is the clock that limits how often a task changes queue."""

    def compile(self, graph: ResolvedGraph, options: Options, variant: Hashable) -> tuple[Plan, Assumptions]:
        topology, tasks = self._timelines.backend.topology, opted_in(graph)
        if not options.queue_loads and len(topology.queues) > 1:
            options = replace(options, queue_loads=self._timelines.backlog())
        if not options.routes and tasks:
            present = {task: self._routes[task, variant] for task in tasks if (task, variant) in self._routes}
            as_now = compile_in_detail(graph, topology, replace(options, routes=present))
            options = replace(options, routes=self.history.routes(as_now, self.frames, variant))
        compiled = compile_in_detail(graph, topology, options)
        return compiled.plan, Assumptions(options, variant, compiled if tasks else None, _busy(options.queue_loads))

    def new_routes(self, assumed: Assumptions) -> Options | None:
        """The options with which timing feedback would now move a task. A wish that was turned down is not repeated."""
        if assumed.compilation is None:
            return None
        wished, placed = assumed.options.routes, assumed.compilation.queue_of
        routes = self.history.routes(assumed.compilation, self.frames, assumed.variant)
        moves = any(queue not in (placed[task], wished.get(task)) for task, queue in routes.items())
        return replace(assumed.options, routes=routes) if moves else None

    def samples_at(self, assumed: Assumptions, frame: int) -> bool:
        options = assumed.options
        placing = options.queue_loads and not (options.default_queue or options.explicit_submit)
        return bool(placing and frame and not frame % self._interval)

    def new_loads(self, assumed: Assumptions, loads: Mapping[str, float]) -> Options | None:
        """The options for these loads, if two samples in a row find other queues busy than the plan expects."""
        before, assumed.sampled = assumed.sampled, _busy(loads)
        if not before == assumed.sampled != _busy(assumed.options.queue_loads):
            return None
        self._interval *= 2
        return replace(assumed.options, queue_loads=loads, routes={})

    def learn(self, tasks: frozenset[str], variant: Hashable, timing: FrameTiming) -> None:
        for packet in timing.packets:
            for task in packet.tasks:
                if task.gpu and task.task in tasks:
                    self.history.record(task.task, packet.queue, task.gpu.length / 1e9, self.frames, variant)
                    self._routes[task.task, variant] = packet.queue


def _busy(loads: Mapping[str, float]) -> frozenset[str]:
    return frozenset(queue for queue, load in loads.items() if load)
