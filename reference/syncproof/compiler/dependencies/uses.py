"""Turn what each task declares into uses of segments that do not overlap, each with a layout.

No barrier can run inside a task. So where a task uses the same cells twice, the two become one use, in one layout.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import msgspec

from syncproof_model.documents import Mode, ResolvedGraph, ResolvedUse

from ..optimizations.layouts import LayoutPlanner
from ..options import LayoutPolicy
from ..usage import Usage, combine, usage_of
from .segments import Resources, TrackedResource


class RangeUse(msgspec.Struct, frozen=True, gc=False):
    """A task's use of the segments `range(start, end)`."""

    resource: TrackedResource
    start: int
    end: int
    usage: Usage


class Uses(msgspec.Struct, frozen=True):
    of_task: list[list[RangeUse]]
    resources: Resources
    layouts: LayoutPlanner


def find_uses(graph: ResolvedGraph, policy: LayoutPolicy) -> Uses:
    # Tasks that declare the same use share one object for it, so each distinct use is converted only once.
    distinct: list[dict[int, ResolvedUse]] = [{} for _ in graph.resources]
    for declared in graph.uses:
        for use in declared:
            distinct[use.resource][id(use)] = use
    resources = Resources(graph.resources, [uses.values() for uses in distinct])
    layouts = LayoutPlanner(policy)

    converted: dict[int, list[RangeUse]] = {}
    for current, uses in zip(resources.current, distinct, strict=True):
        layout_of = layouts.plan(current.info, [use.mode for use in uses.values()])
        for key, use in uses.items():
            resource = resources.previous[use.resource] if use.previous else current
            usage = usage_of(use.mode, layout_of.get(use.mode))
            converted[key] = parts = []
            for cells in use.spans:
                start, end = resource.segments(cells)
                parts.append(RangeUse(resource, start, end, usage))

    # Each task gets the parts of its uses. They can overlap only if it names a resource twice.
    of_task = []
    for declared in graph.uses:
        parts, used = [], set()
        for use in declared:
            parts += converted[id(use)]
            used.add(use.resource)
        if len(used) < len(declared):
            by_resource = defaultdict(list)
            for use in declared:
                for part in converted[id(use)]:
                    by_resource[part.resource].append((part, use.mode))
            parts = [part for same in by_resource.values() for part in _without_overlaps(same, layouts)]
        of_task.append(parts)
    return Uses(of_task, resources, layouts)


def _without_overlaps(uses: Sequence[tuple[RangeUse, Mode]], layouts: LayoutPlanner) -> list[RangeUse]:
    """One task's uses of one resource, cut at each other's edges and combined where they overlap."""
    if len(uses) == 1 or all(end <= start for (_, end), (start, _) in pairwise(sorted(map(_range_of, uses)))):
        return [use for use, _ in uses]

    edges: dict[int, list[tuple[Mode, int]]] = defaultdict(list)
    for use, mode in uses:
        edges[use.start].append((mode, +1))
        edges[use.end].append((mode, -1))
    depth: dict[Mode, int] = defaultdict(int)  # how many uses of each mode cover the range at hand
    modes_in: dict[tuple[int, int], list[Mode]] = {}
    for start, end in pairwise(sorted(edges)):
        for mode, change in edges[start]:
            depth[mode] += change
        if modes := [mode for mode, count in depth.items() if count]:
            modes_in[start, end] = modes

    resource = uses[0][0].resource
    planned = {mode: use.usage.layout for use, mode in uses}
    agreed = layouts.reconcile(resource.info, planned, {resource.cells(*at): modes for at, modes in modes_in.items()})
    return [
        RangeUse(resource, start, end, reduce(combine, [usage_of(mode, layout) for mode in modes]))
        for ((start, end), modes), layout in zip(modes_in.items(), agreed, strict=True)
    ]


def _range_of(pair: tuple[RangeUse, Mode]) -> tuple[int, int]:
    return pair[0].start, pair[0].end
