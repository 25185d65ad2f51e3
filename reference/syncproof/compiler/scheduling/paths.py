"""Paths in the dependency graph: who precedes whom, and which edges no longer path implies."""

from collections.abc import Iterator
from functools import cached_property

from syncproof_model.documents.versions import members

from ..dependencies import Dependencies


class Paths:
    """Computed on first use. Sets of tasks are integers, with a bit for each."""

    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies

    @cached_property
    def direct(self) -> list[list[int]]:
        """For each task, its predecessors in the transitive reduction, in list order."""
        direct: list[list[int]] = [[] for _ in range(self._dependencies.task_count)]
        for task, earlier in self.direct_sets():
            direct[task] = members(earlier)
        return direct

    def direct_sets(self) -> Iterator[tuple[int, int]]:
        """The same, one task at a time and as sets, which stay small when the edges are many."""
        graph = self._dependencies
        successors_left = [0] * len(graph.predecessors)
        for node in graph.order:
            for other in graph.predecessors[node]:
                successors_left[other] += 1
        # For each node that still has successors: the nearest tasks at or before it, and all tasks before those.
        passed_on: dict[int, tuple[int, int]] = {}
        for node in graph.order:
            nearest = beyond = 0  # a task that is both is also reached by a longer path
            for other in graph.predecessors[node]:
                nearest |= passed_on[other][0]
                beyond |= passed_on[other][1]
                successors_left[other] -= 1
                if not successors_left[other]:
                    del passed_on[other]
            if node < graph.task_count:
                yield node, nearest & ~beyond
                nearest, beyond = 1 << node, nearest | beyond
            if successors_left[node]:
                passed_on[node] = nearest, beyond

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
            reached = {task}
            while reached := {other for node in reached for other in edges[node]} - related:
                related |= reached
        return related

    def declared(self, task: int) -> list[int]:
        """A task's predecessors before reduction, with empty nodes replaced by the tasks that they stand for."""
        graph = self._dependencies
        found: set[int] = set()
        to_expand = {task}
        while to_expand:
            reached = {other for node in to_expand for other in graph.predecessors[node]} - found
            found |= reached
            to_expand = {node for node in reached if node >= graph.task_count}
        return sorted(node for node in found if node < graph.task_count)
