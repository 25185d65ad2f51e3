"""What a plan costs, what the reference's would, and what no plan can beat."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from syncproof.compiler import Compilation, Options, compile_in_detail, measure
from syncproof.compiler.dependencies import Dependencies, find_dependencies, find_uses
from syncproof.compiler.optimizations.pools import find_pools, with_first_members_only
from syncproof_model.documents import Document, Plan, ResolvedGraph, Topology
from syncproof_model.documents.ranges import Span, least_bytes, merge_spans
from syncproof_model.plans.timeline import is_in_plan


class Cost(Document, frozen=True):
    """Of the first frame."""

    makespan: float
    waits: int
    """Those that reach the driver."""
    barrier_calls: int
    barrier_entries: int
    memory: int
    """Bytes of transient resources."""


def cost_of(graph: ResolvedGraph, plan: Plan) -> Cost:
    metrics = measure(graph, plan)
    return Cost(*(getattr(metrics, name) for name in Cost.__struct_fields__))


def reference_for(graph: ResolvedGraph, plan: Plan) -> Compilation:
    """On the same queues, sharing memory and repeating if `plan` does."""
    options = Options(alias=bool(plan.memory), in_flight=plan.repeat.in_flight if plan.repeat else None)
    return compile_in_detail(graph, Topology(plan.queues, plan.features), options)


def lower_bounds(graph: ResolvedGraph, plan: Plan) -> Cost:
    """For any plan on the same queues. Each holds alone; no plan need reach any of them."""
    lower_bound = measure(graph, plan).lower_bound
    graph = with_first_members_only(graph, find_pools(graph))
    dependencies = _dependencies(graph)
    critical_path = _longest_path(dependencies, lambda task, before: before + graph.tasks[task].cost)
    has_semaphores = len(plan.queues) > 1 or any(
        is_in_plan(wait, 0) for packet in plan.packets for wait in packet.waits
    )
    barriers = 0 if has_semaphores else _hazard_depth(graph)
    return Cost(
        makespan=max(lower_bound, critical_path),
        waits=_pinned_crossings(graph, dependencies),
        barrier_calls=barriers,
        barrier_entries=barriers,
        memory=max(_bytes_in_use(graph), default=0),
    )


def _dependencies(graph: ResolvedGraph) -> Dependencies:
    return find_dependencies(graph, find_uses(graph, "general"))


def _longest_path(dependencies: Dependencies, extend: Callable[[int, float], float]) -> float:
    lengths: dict[int, float] = {}
    for node in dependencies.order:
        before = max((lengths[other] for other in dependencies.predecessors[node]), default=0)
        lengths[node] = extend(node, before) if node < dependencies.task_count else before
    return max(lengths.values(), default=0)


def _hazard_depth(graph: ResolvedGraph) -> int:
    """On one queue, each hazard along a path needs a call of its own, unless a semaphore takes its place."""
    tasks = tuple(replace(task, after=(), consumes=()) for task in graph.tasks)
    hazards = _dependencies(replace(graph, tasks=tasks))
    return max(0, int(_longest_path(hazards, lambda task, before: 0 if graph.on_host(task) else before + 1)) - 1)


def _pinned_crossings(graph: ResolvedGraph, dependencies: Dependencies) -> int:
    """A queue must wait at least once if a task pinned to it follows one that is pinned elsewhere."""
    if not any(task.queue for task in graph.tasks):
        return 0
    behind: dict[int, frozenset[str]] = {}
    waiting = set()
    for node in dependencies.order:
        behind[node] = frozenset().union(*(behind[other] for other in dependencies.predecessors[node]))
        if node < dependencies.task_count and graph.on_host(node):  # the host's wait holds back every queue
            behind[node] = frozenset()
        elif node < dependencies.task_count and (pin := graph.tasks[node].queue):
            waiting |= {pin} if behind[node] - {pin} else set()
            behind[node] |= {pin}
    return len(waiting)


def _bytes_in_use(graph: ResolvedGraph) -> Iterator[int]:
    """For each task: its transients cannot share memory. Of a buffer, only the bytes that it uses count."""
    transients = {n: each for n, each in enumerate(graph.resources) if each.lifetime == "transient"}
    images = {n: ((0, least_bytes(each)),) for n, each in transients.items() if each.format}
    for uses in graph.uses:
        used: dict[int, list[Span]] = {}
        for use in uses:
            if use.resource in transients and transients[use.resource].kind != "domain":
                used.setdefault(use.resource, []).extend(images.get(use.resource, use.spans))
        yield sum(end - start for spans in used.values() for start, end in merge_spans(spans))
