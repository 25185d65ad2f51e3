"""What the scheduler tells the compiler: how busy the queues are, and where tasks have been fastest."""

from collections.abc import Hashable

from msgspec.structs import replace

from syncproof.compiler import Options, compile_graph, compile_in_detail
from syncproof.compiler.feedback import TimingHistory
from syncproof.runtime.telemetry import FrameTiming
from syncproof.runtime.timelines import Timelines
from syncproof_model.documents import Plan, ResolvedGraph


def opted_in(graph: ResolvedGraph) -> frozenset[str]:
    """The tasks that timing feedback may move."""
    return frozenset(task.id for task in graph.tasks if task.hints and task.hints.timing)


class Planner:
    """For one generation of the device. The compiler sees a snapshot, and what the caller gives overrides it."""

    def __init__(self, timelines: Timelines, history: TimingHistory) -> None:
        self._timelines, self.history = timelines, history
        self._routes: dict[tuple[str, Hashable], str] = {}
        """Where each task that opts in ran last."""
        self.frames = 0
        """Of all programs together. It is the clock that limits how often a task changes queue."""

    def compile(self, graph: ResolvedGraph, options: Options, variant: Hashable) -> Plan:
        topology = self._timelines.backend.topology
        if not options.queue_loads and options.in_flight is None:  # a plan that repeats outlasts today's backlog
            options = replace(options, queue_loads=self._timelines.backlog())
        if not options.routes and (tasks := opted_in(graph)):
            present = {task: self._routes[task, variant] for task in tasks if (task, variant) in self._routes}
            as_now = compile_in_detail(graph, topology, replace(options, routes=present))
            options = replace(options, routes=self.history.routes(as_now, self.frames, variant))
        return compile_graph(graph, topology, options)

    def learn(self, tasks: frozenset[str], variant: Hashable, timing: FrameTiming) -> None:
        for packet in timing.packets:
            for task in packet.tasks:
                if task.gpu and task.task in tasks:
                    self.history.record(task.task, packet.queue, task.gpu.length / 1e9, self.frames, variant)
                    self._routes[task.task, variant] = packet.queue
