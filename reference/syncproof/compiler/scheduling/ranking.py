"""Rank the units. One queue runs them in this order; several queues prefer the earlier ones."""

from heapq import heappop, heappush

from syncproof_model.documents import ResolvedGraph

from ..options import Options
from .aliasing import Footprints, peak_memory
from .merging import Units, section_of


def rank_units(graph: ResolvedGraph, units: Units, footprints: Footprints, options: Options) -> list[int]:
    """The units, each after its predecessors, section by section.

    For little memory, it is the best of three orders. Otherwise one queue goes level by level, and several keep the
    list order, which the simulation departs from as it needs.
    """

    def peak(order: list[int]) -> int:
        return peak_memory(graph, [task for unit in order for task in units.members(unit)], footprints)

    ranked = units.in_list_order()
    uses_one_queue = len({queue for choice in set(units.choices) for queue in choice}) == 1
    if options.reorder and options.alias and options.optimize_lifetimes:
        ranked = min(ranked, _freeing_memory_first(graph, units, footprints), _just_in_time(units), key=peak)
    elif options.reorder and uses_one_queue:
        ranked = _by_level(units)
    return sorted(ranked, key=lambda unit: section_of(graph.tasks[unit]))


def _by_level(units: Units) -> list[int]:
    """Each unit as early as it can run. Those of one level are independent, so one barrier call serves them all."""
    graph = units.graph
    level = [0] * len(graph.predecessors)
    for node in graph.order:
        highest = 0
        for other in graph.predecessors[node]:
            if level[other] > highest:
                highest = level[other]
        level[node] = highest + 1 if node < graph.task_count else highest
    return sorted(units.in_list_order(), key=level.__getitem__)


def _freeing_memory_first(graph: ResolvedGraph, units: Units, footprints: Footprints) -> list[int]:
    """List order, except that a unit which frees at least as much memory as it takes runs as soon as it can."""
    resources_of = {
        unit: {use.resource for task in units.members(unit) for use in graph.uses[task] if use.resource in footprints}
        for unit in units.in_list_order()
    }
    users_left: dict[int, set[int]] = {resource: set() for resource in footprints}
    for unit, resources in resources_of.items():
        for resource in resources:
            users_left[resource].add(unit)
    allocated: set[int] = set()
    successors, unmet = units.successors(), [len(earlier) for earlier in units.graph.predecessors]
    ready: list[tuple[bool, int]] = []  # a heap of nodes, each behind whether it takes more memory than it frees

    def make_ready(node: int) -> None:
        used = resources_of.get(node, ())
        taken = sum(footprints[resource].size for resource in used if resource not in allocated)
        freed = sum(footprints[resource].size for resource in used if len(users_left[resource]) == 1)
        heappush(ready, (taken > freed, node))

    for node in units.graph.order:
        if not unmet[node]:
            make_ready(node)
    done: dict[int, None] = {}
    while ready:
        _, node = heappop(ready)
        if node in done:
            continue
        done[node] = None
        for resource in resources_of.get(node, ()):
            allocated.add(resource)
            users_left[resource].remove(node)
            if len(users_left[resource]) == 1 and not unmet[last_user := min(users_left[resource])]:
                make_ready(last_user)  # once more, because it would now free this resource
        for later in successors[node]:
            unmet[later] -= 1
            if not unmet[later]:
                make_ready(later)
    return [node for node in done if node in resources_of]


def _just_in_time(units: Units) -> list[int]:
    """Each unit just before the first that needs it, so that what it produces does not lie about.

    That is a depth-first search from the units that nothing follows, in which a node comes after its predecessors.
    """
    graph = units.graph
    followed = {other for node in graph.order for other in graph.predecessors[node]}
    list_order = {node: index for index, node in enumerate(graph.order)}
    ranked: list[int] = []
    seen: set[int] = set()
    stack = [(node, False) for node in reversed(graph.order) if node not in followed]
    while stack:
        node, predecessors_are_ranked = stack.pop()
        if predecessors_are_ranked:
            ranked.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(other, False) for other in sorted(graph.predecessors[node], key=list_order.__getitem__)[::-1]]
    return [node for node in ranked if node < graph.task_count]
