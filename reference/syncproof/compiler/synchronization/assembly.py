"""Turn positions into the values of timeline semaphores, and write the packets."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from syncproof_model.documents import (
    HOST_QUEUE,
    Barrier,
    Command,
    Packet,
    Queue,
    ResolvedGraph,
    Signal,
    SwapchainOperation,
    Wait,
)
from syncproof_model.tables.stages import ALL_COMMANDS

from ..usage import ANYTHING
from .barriers import BarrierWriter
from .packets import Block, Draft, steps_of
from .steps import Timelines


def write_packets(
    graph: ResolvedGraph, timelines: Timelines, frames: Sequence[list[Draft]], image_barriers: bool
) -> list[tuple[Packet, ...]]:
    """The packets of the first frame, and of any later one.

    Every packet of a queue signals. A value stands for the same position in both kinds of frame, so a wait for an
    earlier frame need not know which kind that was.
    """
    frames = [drafts + _missing_signals(drafts, frames[-1], timelines) for drafts in frames]
    ends: list[set[int]] = [set() for _ in range(timelines.host + 1)]
    for drafts in frames:
        for draft in drafts:
            ends[draft[-1].timeline].add(draft[-1].end)
    signalled = [sorted(positions) for positions in ends]

    def value(queue: int, position: int) -> int:
        return bisect_left(signalled[queue], position) + 1

    def wait(timeline: int, position: int) -> Wait:
        if timelines.is_outside(timeline):
            return Wait(timelines.queues[timeline - timelines.outside(0)].id, position, outside=True)
        frames_ago, within = timelines.frame_of(position)
        return Wait(timelines.queues[timeline].id, value(timeline, within), frames_ago=frames_ago)

    def packet(draft: Draft, writer: BarrierWriter) -> Packet:
        timeline, waits = draft[0].timeline, tuple([wait(*each) for each in draft[0].waits])
        if timeline == timelines.host:
            return Packet(HOST_QUEUE, waits, writer.commands(draft))
        steps = steps_of(draft)
        return Packet(
            timelines.queues[timeline].id,
            waits,
            writer.commands(draft),
            Signal(value(timeline, draft[-1].end)),
            acquires=tuple([SwapchainOperation(image) for step in steps for image in step.acquires]),
            presents=tuple([SwapchainOperation(image) for step in steps for image in step.presents]),
            join=any(graph.tasks[task].join for task in draft[0].tasks),
        )

    written = []
    for drafts in frames:
        writers = [BarrierWriter(graph, timeline, image_barriers) for timeline in range(timelines.host + 1)]
        written.append(tuple([packet(draft, writers[draft[0].timeline]) for draft in drafts]))
    return written


def _missing_signals(drafts: Sequence[Draft], later: Sequence[Draft], timelines: Timelines) -> list[Draft]:
    """Empty packets, where a later frame waits for a position that only the other kind of frame reaches."""
    reached = {draft[-1].timeline: draft[-1].end for draft in drafts}
    wanted: dict[int, int] = {}
    for draft in later:
        for timeline, position in draft[0].waits:
            frames_ago, within = timelines.frame_of(position)
            if timeline < timelines.host and frames_ago:
                wanted[timeline] = max(within, wanted.get(timeline, 0))
    return [[Block(queue, end)] for queue, end in wanted.items() if queue not in reached or reached[queue] < end]


def recovery_packets(graph: ResolvedGraph, queues: Sequence[Queue], queue_of: Mapping[int, int]) -> tuple[Packet, ...]:
    """The join orders what other queues accepted, and a full barrier what the task's own queue did."""
    barrier = Command(barriers=(Barrier(None, ALL_COMMANDS, ("MEMORY_WRITE",), ALL_COMMANDS, ANYTHING.access),))
    return tuple(
        Packet(queues[queue].id, commands=(barrier, Command(graph.tasks[task].id)), join=True)
        for task, queue in queue_of.items()
    )
