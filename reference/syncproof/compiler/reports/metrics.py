"""How good a plan is. These figures describe the first frame of anyone's plan."""

from collections.abc import Sequence

import msgspec

from syncproof.submission_order import SubmissionOrder
from syncproof_model.documents import (
    Graph,
    InvalidInput,
    Plan,
    ResolvedGraph,
    ResolvedUse,
    Task,
    resolve_graph,
)
from syncproof_model.documents.plan import barriers_in
from syncproof_model.documents.ranges import least_bytes
from syncproof_model.tables.stages import queue_can_run


class Metrics(msgspec.Struct, frozen=True):
    makespan: float
    lower_bound: float
    """The cost of graphics and compute work, spread evenly over the queues that can do any of it."""
    packets: int
    waits: int
    """Those that reach the driver: not same-queue, merged or inherited."""
    barrier_calls: int
    barrier_entries: int
    transitions: int
    transfers: int
    """Releases. A transition that is part of a transfer counts once."""
    memory: int
    """Bytes of transient resources."""
    unaliased_memory: int


def measure(graph: Graph | ResolvedGraph, plan: Plan) -> Metrics:
    """Raises `InvalidInput` if some packet can never start."""
    graph = resolve_graph(graph)
    family_of = {queue.id: queue.family for queue in plan.queues}
    changes = [
        (entry.old_layout != entry.new_layout, entry.src_family != entry.dst_family)
        for packet in plan.packets
        for entry in barriers_in([packet])
        if entry.src_family == entry.dst_family or entry.src_family == family_of[packet.queue]
    ]
    heavy = sum(task.cost for task, uses in zip(graph.tasks, graph.uses, strict=True) if _is_heavy(task, uses))
    engines = sum(bool({"graphics", "compute"} & set(queue.caps)) for queue in plan.queues)
    memory, unaliased = _transient_memory(graph, plan)
    return Metrics(
        makespan=_makespan(graph, plan),
        lower_bound=heavy / max(engines, 1),
        packets=len(plan.packets),
        waits=_emitted_waits(plan),
        barrier_calls=sum(bool(command.barriers) for packet in plan.packets for command in packet.commands),
        barrier_entries=len(barriers_in(plan.packets)),
        transitions=sum(transition for transition, _ in changes),
        transfers=sum(transfer for _, transfer in changes),
        memory=memory,
        unaliased_memory=unaliased,
    )


def _makespan(graph: ResolvedGraph, plan: Plan) -> float:
    """A packet starts when its queue is free and its waits are met, and lasts the sum of its tasks' costs."""
    try:
        order = SubmissionOrder(plan.packets)
    except InvalidInput:
        raise InvalidInput("the plan never finishes, so it has no makespan; `syncproof check` says why") from None
    finish: dict[int, float] = {}
    for index in order.indices:
        tasks = [graph.tasks[graph.task_index[each.task]] for each in plan.packets[index].commands if each.task]
        start = max((finish[other] for other in order.producers[index]), default=0)
        finish[index] = start + sum(task.cost for task in tasks)
    return max(finish.values(), default=0)


def _is_heavy(task: Task, uses: Sequence[ResolvedUse]) -> bool:
    """Whether it is graphics or compute work of a frame."""
    copies = all(queue_can_run(["transfer"], use.mode.stage, use.mode.aspects) for use in uses)
    return not task.recovery and not (copies and set(task.needs) <= {"transfer"})


def _emitted_waits(plan: Plan) -> int:
    covered: dict[tuple[str, str, bool], int] = {}
    count = 0
    for packet in plan.packets:
        for wait in sorted(packet.waits, key=lambda wait: -wait.value):
            key = packet.queue, wait.queue, wait.outside
            if (
                (wait.outside or wait.queue != packet.queue)
                and not wait.frames_ago
                and wait.value > covered.get(key, 0)
            ):
                count += 1
                if "ALL_COMMANDS" in wait.stages:
                    covered[key] = wait.value
    return count


def _transient_memory(graph: ResolvedGraph, plan: Plan) -> tuple[int, int]:
    sizes = {resource.id: least_bytes(resource) for resource in graph.resources if resource.lifetime == "transient"}
    heaps: dict[int, int] = {}
    placed = 0
    for placement in plan.memory or ():
        if sizes.pop(placement.resource, None) is not None:
            heaps[placement.heap] = max(heaps.get(placement.heap, 0), placement.offset + placement.size)
            placed += placement.size
    return sum(heaps.values()) + sum(sizes.values()), placed + sum(sizes.values())
