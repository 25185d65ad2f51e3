"""What a trial reached. The campaign spends its time near the trials that reached something rare."""

from itertools import pairwise

from syncproof_model.documents import Mode, Plan, ResolvedGraph, ResolvedUse
from syncproof_model.documents.plan import barriers_in

Combination = tuple[object, ...]
Reached = set[Combination]


def combinations_in(graph: ResolvedGraph, plan: Plan) -> Reached:
    """How successive uses of each resource lie to each other, and which sorts of barrier the plan has."""
    queues = {queue.id: (queue.id, queue.family) for queue in plan.queues}
    placed = {command.task: queues.get(packet.queue) for packet in plan.packets for command in packet.commands}
    histories: dict[int, list[tuple[ResolvedUse, tuple[str, int] | None]]] = {}
    for task, uses in zip(graph.tasks, graph.uses, strict=True):
        for use in uses:
            histories.setdefault(use.resource, []).append((use, placed.get(task.id)))

    reached: Reached = set()
    for position, history in histories.items():
        resource = graph.resources[position]
        crossings = []
        for (first, here), (second, there) in pairwise(history):
            crossing = _crossing(here, there)
            effects = _effect(first.mode), _effect(second.mode)
            reached.add(("ranges", resource.kind, *effects, _relation(first, second), crossing))
            reached.add(("stages", first.mode.stage, second.mode.stage, bool(first.mode.writes), crossing == "queue"))
            crossings.append((crossing, bool(second.mode.writes)))
        reached.update(("route", resource.sharing, *pair) for pair in pairwise(crossings))
        ends = _effect(history[0][0].mode), bool(resource.final)
        reached.add(("resource", resource.kind, resource.lifetime, resource.sharing, *ends, bool(plan.memory)))
    for entry in barriers_in(plan.packets):
        is_transfer = entry.src_family != entry.dst_family
        reached.add(("barrier", entry.old_layout, entry.new_layout, is_transfer, bool(entry.aspects)))
    return reached


def _effect(mode: Mode) -> str:
    if not mode.writes:
        return "read"
    if mode.concurrent:
        return "concurrent"
    return "update" if mode.needs_contents else "replace"


def _crossing(here: tuple[str, int] | None, there: tuple[str, int] | None) -> str:
    if here == there:
        return "queue"
    return "family" if here and there and here[1] == there[1] else "across"


def _relation(first: ResolvedUse, second: ResolvedUse) -> str:
    if first.spans == second.spans:
        return "equal"
    shared = min(first.spans[-1][1], second.spans[-1][1]) - max(first.spans[0][0], second.spans[0][0])
    return "apart" if shared < 0 else "adjacent" if shared == 0 else "barely" if shared <= 4 else "overlapping"
