"""Pass 4: what the scheduler places as one piece.

A unit is a task, or a chain of tasks that asked to merge. A chain is consecutive in the list, so nothing else can lie
on a path between two of its members, and treating it as one node makes no cycle.
"""

import msgspec

from syncproof_model.documents import InvalidInput, ResolvedGraph, Task

from .dependencies import Dependencies
from .queues import Choice


class Units(msgspec.Struct, frozen=True):
    """The dependency graph with each chain contracted to its first task. Lists are indexed by node."""

    order: list[int]
    """The units and junctions, each after its predecessors."""
    predecessors: list[list[int]]
    choices: list[Choice]
    """For tasks only."""
    chains: dict[int, list[int]]
    """The members of each unit that has several."""

    def members(self, unit: int) -> list[int]:
        return self.chains.get(unit) or [unit]

    def successors(self) -> list[list[int]]:
        successors: list[list[int]] = [[] for _ in self.predecessors]
        for node in self.order:
            for earlier in self.predecessors[node]:
                successors[earlier].append(node)
        return successors

    def tasks(self) -> list[int]:
        return [node for node in self.order if node < len(self.choices)]


def section_of(task: Task) -> int:
    return task.hints.section if task.hints else 0


def stands_alone(task: Task) -> bool:
    return task.join or bool(task.hints and task.hints.boundary)


def form_units(graph: ResolvedGraph, dependencies: Dependencies, choices: list[Choice]) -> Units:
    _require_rising_sections(graph, dependencies)
    choices = list(choices)
    leader_of: dict[int, int] = {}
    chains: dict[int, list[int]] = {}
    for index, task in enumerate(graph.tasks):
        if index and task.hints and task.hints.merge and _may_merge(graph.tasks[index - 1], task):
            leader = leader_of.get(index - 1, index - 1)
            if common := tuple(queue for queue in choices[leader] if queue in choices[index]):
                choices[leader] = common
                leader_of[index] = leader
                chains.setdefault(leader, [leader]).append(index)
    if not chains:
        return Units(dependencies.order, dependencies.predecessors, choices, chains)
    return Units(*_contract(dependencies, leader_of, chains), choices, chains)


def _may_merge(before: Task, task: Task) -> bool:
    apart = stands_alone(before) or stands_alone(task) or before.recovery or task.recovery
    return not apart and section_of(before) == section_of(task)


def _contract(
    dependencies: Dependencies, leader_of: dict[int, int], chains: dict[int, list[int]]
) -> tuple[list[int], list[list[int]]]:
    """A junction may lie between two members. The chain then follows what else it follows, and it comes after."""
    order: list[int] = []
    predecessors: list[list[int]] = [[] for _ in dependencies.predecessors]
    chain: list[int] = []
    within: dict[int, set[int]] = {}  # the unfinished chain and its junctions, with what they follow outside it
    for node in dependencies.order:
        earlier = [leader_of.get(other, other) for other in dependencies.predecessors[node]]
        chain = chains.get(node, chain)
        is_member = bool(chain) and node < dependencies.task_count
        if is_member or any(other in within for other in earlier):
            outside = {found for other in earlier for found in within.get(other, (other,))}
            within.setdefault(chain[0] if is_member else node, set()).update(outside)
        else:
            order.append(node)
        if not is_member:
            predecessors[node] = earlier
        elif node == chain[-1]:
            predecessors[chain[0]] = sorted(within[chain[0]])
            order += within
            chain, within = [], {}
    return order, predecessors


def _require_rising_sections(graph: ResolvedGraph, dependencies: Dependencies) -> None:
    if not any(task.hints and task.hints.section for task in graph.tasks):
        return
    latest: dict[int, tuple[int, int]] = {}
    for node in dependencies.order:
        section, culprit = max((latest[other] for other in dependencies.predecessors[node]), default=(0, node))
        if node < dependencies.task_count:
            task = graph.tasks[node]
            if section_of(task) < section:
                cause = f"{task.id!r} is in section {section_of(task)}, but follows {graph.tasks[culprit].id!r}"
                raise InvalidInput(f"{cause} of section {section}", f"$.tasks[{node}].hints.section")
            section, culprit = section_of(task), node
        latest[node] = section, culprit
