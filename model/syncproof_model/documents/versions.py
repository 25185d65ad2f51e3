"""Resource versions, and the list order that they ask for.

A version names one value of one range. Its producer precedes its consumers, wherever they were declared, and they
precede every other writer of the range, unless `after`, versions or imported roots already put that writer before the
producer.
"""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

import msgspec

from .errors import InvalidInput, located
from .graph import Graph, Version
from .ids import index_ids, look_up
from .ranges import Spans, common_spans, merge_spans, spans_of
from .uses import ResolvedUse

Uses = Sequence[Sequence[ResolvedUse]]
Edges = list[set[int]]
"""The predecessors of each task."""


class _Value(msgspec.Struct):
    version: Version
    resource: int
    spans: Spans
    producer: int | None = None
    consumers: list[int] = []


def version_order(graph: Graph, uses: Uses, resource_index: dict[str, int], task_index: dict[str, int]) -> list[int]:
    """The declared positions of the tasks, in list order. Tasks move only as far as the versions require.

    `graph` has resolved resources. Raises `InvalidInput` if a version is not valid, or no order satisfies them all.
    """
    values = _resolve(graph, uses, resource_index)
    writers = _Writers(uses, values)
    required: Edges = [{task_index[name] for name in task.after} for task in graph.tasks]
    for value in values:
        for consumer in value.consumers:
            if value.producer is not None:
                required[consumer].add(value.producer)
                continue
            for writer in members(writers.of(value) & ~(1 << consumer)):
                required[writer].add(consumer)

    ancestors, descendants = _reachable(graph, required)
    for value in values:
        if value.producer is not None:
            later = writers.of(value) & ~(ancestors[value.producer] | 1 << value.producer)
            for consumer in value.consumers:
                for writer in members(later & ~(descendants[consumer] | 1 << consumer)):
                    required[writer].add(consumer)
    _sorted(graph, required)
    return _stable_order(required, _declared_hazards(uses, {value.resource for value in values}))


def members(tasks: int) -> list[int]:
    """The positions of the bits of a set of tasks, in rising order."""
    found = []
    while tasks:
        found.append(tasks.bit_length() - 1)
        tasks ^= 1 << found[-1]
    return found[::-1]


def _resolve(graph: Graph, uses: Uses, resource_index: dict[str, int]) -> list[_Value]:
    index_ids(graph.versions, "versions")
    values = {}
    for position, version in enumerate(graph.versions):
        try:
            index = look_up(resource_index, version.resource, "resource")
            if version.imported and graph.resources[index].lifetime in ("transient", "swapchain"):
                raise InvalidInput(f"{version.resource!r} starts each frame undefined, so no version of it is imported")
            values[version.id] = _Value(version, index, spans_of(graph.resources[index], version))
        except ValueError as error:
            raise located(error, f"$.versions[{position}]") from None

    for position, task in enumerate(graph.tasks):
        try:
            for name in dict.fromkeys(task.produces):
                value = look_up(values, name, "version")
                if value.version.imported or value.producer is not None:
                    origin = (
                        "is imported"
                        if value.producer is None
                        else f"is produced by {graph.tasks[value.producer].id!r}"
                    )
                    raise InvalidInput(f"{task.id!r} produces the version {name!r}, which {origin} already")
                _require_covered(value, [use for use in uses[position] if use.mode.writes], task.id, "write")
                value.producer = position
            for name in dict.fromkeys(task.consumes):
                value = look_up(values, name, "version")
                _require_covered(value, [use for use in uses[position] if use.mode.reads], task.id, "read")
                value.consumers.append(position)
        except ValueError as error:
            raise located(error, f"$.tasks[{position}]") from None

    for position, value in enumerate(values.values()):
        if value.producer is None and not value.version.imported:
            raise InvalidInput(f"no task produces the version {value.version.id!r}", f"$.versions[{position}]")
    return list(values.values())


def _require_covered(value: _Value, uses: Sequence[ResolvedUse], task: str, verb: str) -> None:
    spans = merge_spans(
        span for use in uses if use.resource == value.resource and not use.previous for span in use.spans
    )
    if merge_spans(common_spans(spans, value.spans)) != merge_spans(value.spans):
        raise InvalidInput(f"{task!r} does not {verb} the whole range of the version {value.version.id!r}")


class _Writers:
    """The tasks that write any of a version's range, as a set of bits."""

    def __init__(self, uses: Uses, values: Sequence[_Value]) -> None:
        self._by_range: dict[int, dict[Spans, int]] = {value.resource: {} for value in values}
        for task, own in enumerate(uses):
            for use in own:
                if use.mode.writes and not use.previous and (ranges := self._by_range.get(use.resource)) is not None:
                    ranges[use.spans] = ranges.get(use.spans, 0) | 1 << task

    def of(self, value: _Value) -> int:
        found = 0
        for spans, tasks in self._by_range[value.resource].items():
            if common_spans(spans, value.spans):
                found |= tasks
        return found


def _sorted(graph: Graph, edges: Edges) -> list[int]:
    try:
        return list(TopologicalSorter(dict(enumerate(edges))).static_order())
    except CycleError as error:
        cycle = " -> ".join(repr(graph.tasks[task].id) for task in error.args[1][:20])
        raise InvalidInput(f"the versions ask for a cycle of tasks: {cycle}", "$.versions") from None


def _reachable(graph: Graph, edges: Edges) -> tuple[list[int], list[int]]:
    """For each task, its ancestors and its descendants."""
    order = _sorted(graph, edges)
    ancestors = [0] * len(edges)
    descendants = list(ancestors)
    for task in order:
        for earlier in edges[task]:
            ancestors[task] |= ancestors[earlier] | 1 << earlier
    for task in reversed(order):
        for earlier in edges[task]:
            descendants[earlier] |= descendants[task] | 1 << task
    return ancestors, descendants


def _declared_hazards(uses: Uses, versioned: set[int]) -> Iterator[tuple[int, int]]:
    """Pairs of tasks whose declared order decides what happens to a resource that has no versions."""
    writer: dict[int, int] = {}
    readers: dict[int, list[int]] = {}
    for task, own in enumerate(uses):
        for use in own:
            if use.resource in versioned:
                continue
            earlier = [writer[use.resource]] if use.resource in writer else []
            if use.mode.writes:
                earlier += readers.pop(use.resource, [])
                writer[use.resource] = task
            else:
                readers.setdefault(use.resource, []).append(task)
            yield from ((other, task) for other in earlier if other != task)


def _stable_order(required: Edges, wished: Iterator[tuple[int, int]]) -> list[int]:
    """The earliest declared task that may come next, again and again. A wish gives way only where it must."""
    unmet = [[len(earlier), 0] for earlier in required]
    successors: list[list[tuple[int, int]]] = [[] for _ in required]
    for task, earlier in enumerate(required):
        for other in earlier:
            successors[other].append((task, 0))
    for other, task in wished:
        successors[other].append((task, 1))
        unmet[task][1] += 1

    order: dict[int, None] = {}
    ready = sorted((bool(wishes), task) for task, (needs, wishes) in enumerate(unmet) if not needs)
    while ready:
        _, task = heappop(ready)
        if task not in order:
            order[task] = None
            for later, kind in successors[task]:
                unmet[later][kind] -= 1
                if not unmet[later][0]:
                    heappush(ready, (bool(unmet[later][1]), later))
    return list(order)
