"""How good a plan is. These figures describe the first frame of anyone's plan."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence

import msgspec

from syncproof_model.documents import (
    HOST_QUEUE,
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
        makespan=max((end for _, end in packet_times(graph, plan)), default=0),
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


def packet_times(graph: Graph | ResolvedGraph, plan: Plan) -> list[tuple[float, float]]:
    """A packet starts when its queue is free and its waits are met, and lasts the sum of its tasks' costs.

    Raises `InvalidInput` if some packet can never start.
    """
    graph = resolve_graph(graph)
    earlier = _packets_awaited(plan)
    later: list[list[int]] = [[] for _ in earlier]
    for index, awaited in enumerate(earlier):
        for other in awaited:
            later[other].append(index)
    unmet = [len(awaited) for awaited in earlier]
    times: dict[int, tuple[float, float]] = {}
    ready = deque(index for index, count in enumerate(unmet) if not count)
    while ready:
        index = ready.popleft()
        start = max((times[other][1] for other in earlier[index]), default=0)
        tasks = (
            graph.tasks[graph.task_index[command.task]] for command in plan.packets[index].commands if command.task
        )
        times[index] = start, start + sum(task.cost for task in tasks)
        for other in later[index]:
            unmet[other] -= 1
            if not unmet[other]:
                ready.append(other)
    if len(times) < len(earlier):
        raise InvalidInput("the plan never finishes, so it has no makespan; `syncproof check` says why")
    return [times[index] for index in range(len(earlier))]


def _is_heavy(task: Task, uses: Sequence[ResolvedUse]) -> bool:
    """Whether it is graphics or compute work of a frame."""
    copies = all(queue_can_run(["transfer"], use.mode.stage, use.mode.aspects) for use in uses)
    return not task.recovery and not (copies and set(task.needs) <= {"transfer"})


def _packets_awaited(plan: Plan) -> list[list[int]]:
    """For each packet, those that end before it starts. One whose wait is never met awaits itself."""
    values: dict[str, list[int]] = {}
    signallers: dict[str, list[int]] = {}
    for index, packet in enumerate(plan.packets):
        if packet.signal:
            values.setdefault(packet.queue, []).append(packet.signal.value)
            signallers.setdefault(packet.queue, []).append(index)
    awaited = []
    last: dict[str, int] = {}
    for index, packet in enumerate(plan.packets):
        earlier = [last[queue] for queue in (packet.queue, HOST_QUEUE) if queue in last]
        for wait in packet.waits:
            if wait.value and not wait.frames_ago and not wait.outside:
                first = bisect_left(values.get(wait.queue, []), wait.value)
                earlier += signallers.get(wait.queue, [])[first : first + 1] or [index]
        awaited.append(earlier)
        last[packet.queue] = index
    return awaited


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
