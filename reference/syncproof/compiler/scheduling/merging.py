"""Find what the scheduler places as one piece.

A *unit* is a task, or a chain of tasks that asked to merge. It is known by its first task. A chain is consecutive in
the list, so no other task can lie on a path between two of its members, and treating it as one node makes no cycle.
"""

import msgspec

from syncproof_model.documents import InvalidInput, ResolvedGraph, Task

from ..dependencies import Dependencies
from .queues import Choice


class Units(msgspec.Struct, frozen=True):
    """The dependency graph with each chain contracted to its first task."""

    graph: Dependencies
    choices: list[Choice]
    """By task: the queues that it may run on. For a unit, those that suit all its members."""
    chains: dict[int, list[int]]
    """The members of each unit that has several."""

    def members(self, unit: int) -> list[int]:
        return self.chains.get(unit) or [unit]

    def in_list_order(self) -> list[int]:
        return [node for node in self.graph.order if node < self.graph.task_count]

    def successors(self) -> list[list[int]]:
        successors: list[list[int]] = [[] for _ in self.graph.predecessors]
        for node in self.graph.order:
            for earlier in self.graph.predecessors[node]:
                successors[earlier].append(node)
        return successors


def section_of(task: Task) -> int:
    """How many submit points precede the task."""
    return task.hints.section if task.hints else 0


def stands_alone(task: Task) -> bool:
    """Whether it must have a packet of its own."""
    return task.join or bool(task.hints and task.hints.boundary)


def merge_tasks(graph: ResolvedGraph, dependencies: Dependencies, choices: list[Choice]) -> Units:
    """A request to merge with the task before is granted if the whole chain still has a queue in common."""
    _require_rising_sections(graph, dependencies)
    choices = list(choices)
    unit_of: dict[int, int] = {}
    chains: dict[int, list[int]] = {}
    for index, task in enumerate(graph.tasks):
        if index and task.hints and task.hints.merge and _may_merge(graph.tasks[index - 1], task):
            unit = unit_of.get(index - 1, index - 1)
            if common := tuple(queue for queue in choices[unit] if queue in choices[index]):
                choices[unit], unit_of[index] = common, unit
                chains.setdefault(unit, [unit]).append(index)
    return Units(_contract(dependencies, unit_of, chains) if chains else dependencies, choices, chains)


def _may_merge(before: Task, task: Task) -> bool:
    apart = stands_alone(before) or stands_alone(task) or before.recovery or task.recovery
    return not apart and section_of(before) == section_of(task)


def _contract(graph: Dependencies, unit_of: dict[int, int], chains: dict[int, list[int]]) -> Dependencies:
    """Give each chain's first task all that its members follow.

    An empty node may lie on a path between two members, which would now be a cycle. So the unit follows what that node
    follows outside the chain, and the node moves behind the unit. With a chain of A and B, the edges
    A -> empty -> B and X -> empty become X -> A -> empty and X -> empty.
    """
    order: list[int] = []
    predecessors: list[list[int]] = [[] for _ in graph.predecessors]
    chain: list[int] = []  # the one that the walk is in the middle of
    held_back: dict[int, set[int]] = {}  # its unit, and such empty nodes, with what each follows outside the chain
    for node in graph.order:
        earlier = [unit_of.get(other, other) for other in graph.predecessors[node]]
        chain = chains.get(node, chain)
        is_member = bool(chain) and node < graph.task_count
        if is_member or any(other in held_back for other in earlier):
            outside = {found for other in earlier for found in held_back.get(other, (other,))}
            held_back.setdefault(chain[0] if is_member else node, set()).update(outside)
        else:
            order.append(node)
        if not is_member:
            predecessors[node] = earlier
        elif node == chain[-1]:
            predecessors[chain[0]] = sorted(held_back[chain[0]])
            order += held_back
            chain, held_back = [], {}
    return Dependencies(graph.task_count, predecessors, order)


def _require_rising_sections(graph: ResolvedGraph, dependencies: Dependencies) -> None:
    if not any(map(section_of, graph.tasks)):
        return
    highest: dict[int, tuple[int, int]] = {}  # for each node: the highest section at or before it, and a task in that
    for node in dependencies.order:
        section, culprit = max((highest[other] for other in dependencies.predecessors[node]), default=(0, node))
        if node < dependencies.task_count:
            task = graph.tasks[node]
            if section_of(task) < section:
                cause = f"{task.id!r} is in section {section_of(task)}, but follows {graph.tasks[culprit].id!r}"
                raise InvalidInput(f"{cause} of section {section}", f"$.tasks[{node}].hints.section")
            section, culprit = section_of(task), node
        highest[node] = section, culprit
