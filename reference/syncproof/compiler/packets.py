"""Pass 11: gather blocks into packets.

A wait starts a packet and a signal that is waited for ends one. The policy decides what else does.
"""

from collections.abc import Sequence

import msgspec

from syncproof_model.documents import ResolvedGraph, Task

from .blocks import Block
from .options import PacketPolicy
from .reduction import Edges
from .steps import Lanes, Step
from .units import section_of, stands_alone

_CHEAP = 2
"""The highest cost of a task that the frontier-scored policy merges unasked."""


class Draft(msgspec.Struct, eq=False):
    """A packet before it has barriers and timeline values."""

    lane: int
    waits: Sequence[tuple[int, int]]
    covered: int
    """Semaphores order everything of its own lane up to this position before it."""
    steps: list[Step]
    tasks: list[int]
    merge_domain: str | None = None
    """The one that all its tasks have, as long as none of them has a consumer on another queue."""


def form_packets(
    graph: ResolvedGraph, blocks: Sequence[Block], lanes: Lanes, edges: Edges, policy: PacketPolicy
) -> list[Draft]:
    """In submission order."""
    plain = policy == "fewest" and not any(task.hints or task.join for task in graph.tasks)
    drafts: list[Draft] = []
    unfinished: dict[int, Draft] = {}
    for block in blocks:
        draft = unfinished.get(block.lane)
        tasks = [step.task for step in block.steps if step.task is not None]
        starts = block.waits or any(step.acquires for step in block.steps)
        if draft is None or starts or not (plain or _may_share(graph, draft, tasks, edges, policy)):
            drafts.append(draft := Draft(block.lane, block.waits, block.known[block.lane], [], []))
        draft.steps += block.steps
        for task in tasks:
            if policy == "frontier-scored":
                domain = None if edges.is_frontier(task) else _domain_of(graph.tasks[task])
                draft.merge_domain = domain if not draft.tasks or domain == draft.merge_domain else None
            draft.tasks.append(task)
        # What follows a host task must be submitted after it, and a host task after what it follows.
        if block.lane == lanes.host:
            unfinished.clear()
        else:
            unfinished.pop(lanes.host, None)
        unfinished[block.lane] = draft
        if block.awaited:
            del unfinished[block.lane]
    return drafts


def _may_share(graph: ResolvedGraph, draft: Draft, joining: list[int], edges: Edges, policy: PacketPolicy) -> bool:
    """Whether tasks that did not ask to merge may join the packet. Steps without a task go wherever they can."""
    if any(stands_alone(graph.tasks[task]) for task in (*draft.tasks[-1:], *joining[:1])):
        return False
    if not draft.tasks or not joining:
        return True
    last, task = draft.tasks[-1], graph.tasks[joining[0]]
    if section_of(graph.tasks[last]) != section_of(task):
        return False
    if draft.merge_domain is None:
        return policy == "fewest"
    return task.cost <= _CHEAP and _domain_of(task) == draft.merge_domain and edges.continues(joining[0])


def _domain_of(task: Task) -> str | None:
    return task.hints.merge_domain if task.hints else None
