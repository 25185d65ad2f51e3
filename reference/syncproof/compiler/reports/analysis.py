"""The dependencies of a graph, each with its reasons. They need no topology."""

from collections import defaultdict
from functools import cached_property
from typing import Literal

import msgspec

from syncproof_model.documents import Graph, Region, ResolvedGraph, resolve_graph
from syncproof_model.documents.ranges import Span, regions_of
from syncproof_model.tables.accesses import is_write

from ..dependencies import Dependencies, RangeUse, TrackedResource, Uses, find_dependencies, find_uses
from ..optimizations.pools import find_pools, with_first_members_only
from ..scheduling.paths import Paths
from ..usage import Usage

ReasonKind = Literal["read-after-write", "write-after-read", "write-after-write", "after", "version"]


class Reason(msgspec.Struct, frozen=True):
    kind: ReasonKind
    resource: str | None = None
    regions: tuple[Region, ...] = ()


class Dependency(msgspec.Struct, frozen=True):
    earlier: str
    later: str
    reasons: tuple[Reason, ...]


def analyse(graph: Graph | ResolvedGraph) -> "Analysis":
    graph = resolve_graph(graph)
    lean = with_first_members_only(graph, find_pools(graph))  # nothing writes a pool, so it is no reason for anything
    uses = find_uses(lean, "general")
    return Analysis(graph, uses, find_dependencies(lean, uses))


class Analysis:
    """Everything is worked out on request. The whole lists can be quadratic in the tasks; one task's never is."""

    def __init__(self, graph: ResolvedGraph, uses: Uses, dependencies: Dependencies) -> None:
        self.graph, self._uses, self.paths = graph, uses, Paths(dependencies)

    @cached_property
    def dependencies(self) -> list[Dependency]:
        """Each `after`, and each hazard with the nearest conflicting users of a range."""
        return [dependency for task in self.graph.tasks for dependency in self.predecessors(task.id)]

    @cached_property
    def reduced(self) -> list[Dependency]:
        """Those that no longer path implies."""
        return [self.dependency(earlier, later) for later, direct in enumerate(self.paths.direct) for earlier in direct]

    def predecessors(self, task: str) -> list[Dependency]:
        """The part of `dependencies` that leads to one task."""
        later = self.graph.task_index[task]
        return [self.dependency(earlier, later) for earlier in self.paths.declared(later)]

    def dependency(self, earlier: int, later: int) -> Dependency:
        """Why one task follows another directly, by their indices in the list."""
        first, second = self.graph.tasks[earlier], self.graph.tasks[later]
        earlier_uses: dict[TrackedResource, list[RangeUse]] = defaultdict(list)
        for use in self._uses.of_task[earlier]:
            earlier_uses[use.resource].append(use)
        hazards: dict[tuple[ReasonKind, int], list[Span]] = defaultdict(list)
        for use in self._uses.of_task[later]:
            for other in earlier_uses.get(use.resource, ()):
                start, end = max(use.start, other.start), min(use.end, other.end)
                if start < end:
                    for kind in _hazards(other.usage, use.usage):
                        hazards[kind, use.resource.index].append((start, end))
        reasons = [
            Reason(kind, resource.id, tuple(regions_of(resource, spans)))
            for (kind, index), spans in hazards.items()
            for resource in [self.graph.resources[index]]
        ]
        if first.id in second.after:
            reasons.append(Reason("after"))
        if not set(first.produces).isdisjoint(second.consumes):
            reasons.append(Reason("version"))
        return Dependency(first.id, second.id, tuple(reasons))


def _hazards(before: Usage, after: Usage) -> list[ReasonKind]:
    if before.group is not None and before.group == after.group:
        return []
    if not before.writes:
        return ["write-after-read"]
    found: list[ReasonKind] = ["read-after-write"] if any(not is_write(access) for _, access in after.kinds) else []
    return [*found, "write-after-write"] if after.writes else found
