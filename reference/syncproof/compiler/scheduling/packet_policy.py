"""Which tasks share a packet, by the policies and hints of NWB's task graph.

A task has a *frontier* when a task on another queue follows it directly. Adding work to its packet would delay the
signal that the other queue waits for.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import msgspec

from syncproof_model.documents import InvalidInput, ResolvedGraph
from syncproof_model.documents.versions import members

from ..dependencies import Dependencies
from ..options import Options
from ..schedule import ScheduledTask
from .merging import Units, section_of, stands_alone
from .paths import Paths
from .tuning import CHEAP_TASK


class _DirectEdges(msgspec.Struct, frozen=True):
    frontiers: list[int]
    """The tasks that have one, in list order."""
    continuing: set[int]
    """The tasks that directly follow the task before them on their queue."""


class PacketPolicyRules:
    """The `PacketRules` that the options and the hints make."""

    def __init__(
        self,
        graph: ResolvedGraph,
        dependencies: Dependencies,
        units: Units,
        scheduled: Sequence[ScheduledTask],
        options: Options,
    ) -> None:
        self._tasks, self._dependencies, self._scheduled, self._options = graph.tasks, dependencies, scheduled, options
        self._asked_to_merge = {task for chain in units.chains.values() for task in chain[1:]}
        self._merged_unasked: set[int] = set()
        self._has_wishes = any(task.hints or task.join for task in graph.tasks)

    def must_share(self, earlier: Sequence[int], task: int) -> bool:
        if not (self._options.explicit_submit or task in self._asked_to_merge):
            return False
        before, own = self._tasks[earlier[-1]], self._tasks[task]
        if self._options.explicit_submit:  # each queue has one packet a section
            return section_of(own) == section_of(before) and not stands_alone(own) and not stands_alone(before)
        if earlier[-1] != task - 1:  # the task that it asked to merge with is not in this frame
            return False
        crosses_frontier = bool(own.hints and own.hints.cross_frontier) and before.id in own.after
        may_delay_signal = self._options.packets == "explicit" or crosses_frontier
        return may_delay_signal or not self._has_frontier(earlier[0], earlier[-1])

    def may_share(self, earlier: Sequence[int], later: Sequence[int]) -> bool:
        """Barriers without a task, for which a sequence is empty, go wherever they can."""
        policy = self._options.packets
        if policy == "fewest" and not self._has_wishes:
            return True
        neighbours = [self._tasks[task] for task in (*earlier[-1:], *later[:1])]
        if any(map(stands_alone, neighbours)) or len(set(map(section_of, neighbours))) > 1:
            return False
        if policy == "fewest" or not earlier or not later:
            return True
        return policy == "frontier-scored" and self._merges_unasked(earlier, later[0])

    def require_wait_allowed(self, task: int, awaited: int) -> None:
        """Queues meet only between sections."""
        earlier, later = self._tasks[awaited], self._tasks[task]
        if section_of(earlier) == section_of(later):
            cause = (
                f"{earlier.id!r} and {later.id!r} conflict on different queues in section {section_of(later)}; "
                "put a submit point between them"
            )
            raise InvalidInput(cause, f"$.tasks[{task}]")

    def _merges_unasked(self, earlier: Sequence[int], task: int) -> bool:
        """By `frontier-scored`, a cheap task joins a packet of its domain that it continues and cannot delay."""
        domain = self._domain_of(task)
        if domain is None or self._tasks[task].cost > CHEAP_TASK or task not in self._edges.continuing:
            return False
        for each in reversed(earlier):
            if self._domain_of(each) != domain or self._has_frontier(each, each):
                return False
            if each in self._merged_unasked:  # those before it were looked at then
                break
        self._merged_unasked.add(task)
        return True

    def _domain_of(self, task: int) -> str | None:
        hints = self._tasks[task].hints
        return hints.merge_domain if hints else None

    def _has_frontier(self, first: int, last: int) -> bool:
        """Whether any task from `first` to `last` in the list has one."""
        frontiers = self._edges.frontiers
        return bisect_left(frontiers, first) < bisect_left(frontiers, last + 1)

    @cached_property
    def _edges(self) -> _DirectEdges:
        """Few graphs need this. As in `Paths`, a set of tasks is an integer with a bit for each."""
        tasks_on: dict[int, int] = defaultdict(int)
        last_on: dict[int, int] = {}
        queue_of, task_before = {}, {}
        for each in self._scheduled:
            queue_of[each.task], task_before[each.task] = each.queue, last_on.get(each.queue)
            tasks_on[each.queue] |= 1 << each.task
            last_on[each.queue] = each.task
        frontiers, continuing = 0, set()
        for task, direct in Paths(self._dependencies).direct_sets():
            frontiers |= direct & ~tasks_on[queue_of[task]]
            if (before := task_before[task]) is not None and direct & (1 << before):
                continuing.add(task)
        return _DirectEdges(members(frontiers), continuing)
