"""Paths in the dependency graph: who precedes whom, and which edges no longer path implies."""

from collections.abc import Mapping
from functools import cached_property

import msgspec

from syncproof_model.documents.versions import members

from .dependencies import Dependencies


class Paths:
    """Computed on first use. Sets of tasks are integers, with a bit for each."""

    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies

    @cached_property
    def direct(self) -> list[list[int]]:
        """For each task, its predecessors in the transitive reduction, in list order."""
        graph = self._dependencies
        waiting = [0] * len(graph.predecessors)
        for node in graph.order:
            for other in graph.predecessors[node]:
                waiting[other] += 1
        direct: list[list[int]] = [[] for _ in range(graph.task_count)]
        passed_on: dict[int, tuple[int, int]] = {}  # the nearest tasks at or before a node, and all before those
        for node in graph.order:
            nearest = beyond = 0
            for other in graph.predecessors[node]:
                nearest |= passed_on[other][0]
                beyond |= passed_on[other][1]
                waiting[other] -= 1
                if not waiting[other]:
                    del passed_on[other]
            if node < graph.task_count:
                direct[node] = members(nearest & ~beyond)
                nearest, beyond = 1 << node, nearest | beyond
            if waiting[node]:
                passed_on[node] = nearest, beyond
        return direct

    @cached_property
    def consumers(self) -> list[list[int]]:
        """The inverse of `direct`."""
        consumers: list[list[int]] = [[] for _ in self.direct]
        for task, earlier in enumerate(self.direct):
            for other in earlier:
                consumers[other].append(task)
        return consumers

    def related(self, task: int) -> set[int]:
        """The task, and all with a path to or from it."""
        related = {task}
        for edges in (self.direct, self.consumers):
            frontier = {task}
            while frontier := {other for node in frontier for other in edges[node]} - related:
                related |= frontier
        return related

    def declared(self, task: int) -> list[int]:
        """A task's predecessors before reduction, with junctions replaced by the tasks that they stand for."""
        graph = self._dependencies
        found = frontier = set(graph.predecessors[task])
        while (
            frontier := {other for node in frontier if node >= graph.task_count for other in graph.predecessors[node]}
            - found
        ):
            found |= frontier
        return sorted(node for node in found if node < graph.task_count)


class Edges(msgspec.Struct, frozen=True):
    """The reduced graph once the tasks have queues."""

    paths: Paths
    lane_of: Mapping[int, int]

    def is_frontier(self, task: int) -> bool:
        """Whether a task has a direct consumer on another queue."""
        return any(self.lane_of[other] != self.lane_of[task] for other in self.paths.consumers[task])
