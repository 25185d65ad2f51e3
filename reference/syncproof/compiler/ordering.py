"""Pass 5: rank the units. One queue runs them in this order; several queues prefer the earlier ones."""

from heapq import heappop, heappush

from syncproof_model.documents import ResolvedGraph

from .aliasing import Footprints, peak_memory
from .options import Options
from .units import Units, section_of


def rank_units(graph: ResolvedGraph, units: Units, footprints: Footprints, options: Options) -> list[int]:
    """The units, each after its predecessors, section by section."""
    ranked = units.tasks()
    if options.reorder and options.alias and options.optimize_lifetimes:
        candidates = ranked, _frugal(graph, units, footprints), _on_demand(units)

        def peak(order: list[int]) -> int:
            return peak_memory(graph, [task for unit in order for task in units.members(unit)], footprints)

        ranked = min(candidates, key=peak)
    elif options.reorder and len(set(units.choices)) == 1 == len(units.choices[0]):
        ranked = _by_level(units)
    return sorted(ranked, key=lambda unit: section_of(graph.tasks[unit]))


def _by_level(units: Units) -> list[int]:
    """Each task as early as it can run. Tasks of a level are independent, so one barrier call serves them all."""
    task_count = len(units.choices)
    level = [0] * len(units.predecessors)
    for node in units.order:
        level[node] = max([level[other] for other in units.predecessors[node]], default=0) + (node < task_count)
    return sorted(units.tasks(), key=level.__getitem__)


def _frugal(graph: ResolvedGraph, units: Units, footprints: Footprints) -> list[int]:
    """List order, except that a task which frees at least as much memory as it takes runs as soon as it can."""
    used = {
        unit: {use.resource for task in units.members(unit) for use in graph.uses[task] if use.resource in footprints}
        for unit in units.tasks()
    }
    users: dict[int, set[int]] = {index: set() for index in footprints}
    for unit, resources in used.items():
        for index in resources:
            users[index].add(unit)
    born: set[int] = set()
    successors, unmet = units.successors(), [len(earlier) for earlier in units.predecessors]
    ready: list[tuple[bool, int]] = []

    def offer(node: int) -> None:
        growth = sum(footprints[r].size * ((r not in born) - (len(users[r]) == 1)) for r in used.get(node, ()))
        heappush(ready, (growth > 0, node))

    for node in units.order:
        if not unmet[node]:
            offer(node)
    done: dict[int, None] = {}
    while ready:
        _, node = heappop(ready)
        if node in done:
            continue
        done[node] = None
        for index in used.get(node, ()):
            born.add(index)
            users[index].remove(node)
            if len(users[index]) == 1 and not unmet[last := min(users[index])]:
                offer(last)
        for later in successors[node]:
            unmet[later] -= 1
            if not unmet[later]:
                offer(later)
    return [node for node in done if node in used]


def _on_demand(units: Units) -> list[int]:
    """Each task just before the first that needs it, so that what it produces does not lie about."""
    needed = {other for node in units.order for other in units.predecessors[node]}
    position = {node: index for index, node in enumerate(units.order)}
    ranked: list[int] = []
    seen: set[int] = set()
    stack = [(node, False) for node in reversed(units.order) if node not in needed]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            ranked.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(other, False) for other in sorted(units.predecessors[node], key=position.__getitem__)[::-1]]
    return [node for node in ranked if node < len(units.choices)]
