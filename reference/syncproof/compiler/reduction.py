"""Paths in the dependency graph: who precedes whom, and which edges no longer path implies."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from syncproof_model.documents.versions import members

from .dependencies import Dependencies
from .schedule import Slot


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
        waiting = [0] * len(graph.predecessors)
        for node in graph.order:
            for other in graph.predecessors[node]:
                waiting[other] += 1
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
                yield node, nearest & ~beyond
                nearest, beyond = 1 << node, nearest | beyond
            if waiting[node]:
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


class Edges:
    """What the packet policies ask of the reduced graph, once the tasks have queues. Computed on first use."""

    def __init__(self, paths: Paths, slots: Sequence[Slot]) -> None:
        self.paths, self._slots = paths, slots

    def is_frontier(self, task: int) -> bool:
        """Whether a task has a direct consumer on another queue."""
        return task in self._answers[0]

    def continues(self, task: int) -> bool:
        """Whether a task is a direct consumer of the one before it on its queue."""
        return task in self._answers[1]

    @cached_property
    def _answers(self) -> tuple[set[int], set[int]]:
        on_lane: dict[int, int] = {}
        last: dict[int, int] = {}
        placed = {}
        for slot in self._slots:
            placed[slot.task] = slot.lane, last.get(slot.lane)
            on_lane[slot.lane] = on_lane.get(slot.lane, 0) | 1 << slot.task
            last[slot.lane] = slot.task
        frontiers, continuing = 0, set()
        for task, earlier in self.paths.direct_sets():
            lane, before = placed[task]
            frontiers |= earlier & ~on_lane[lane]
            if before is not None and earlier >> before & 1:
                continuing.add(task)
        return set(members(frontiers)), continuing
