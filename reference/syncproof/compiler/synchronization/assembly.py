"""Turn positions into the values of timeline semaphores, and write the packets."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence

from syncproof_model.documents import HOST_QUEUE, Queue, ResolvedGraph
from syncproof_model.documents.plan import Barrier, Command, Packet, Signal, SwapchainOperation, Wait
from syncproof_model.tables.stages import ALL_COMMANDS

from ..usage import ANYTHING
from .barriers import BarrierWriter
from .packets import Block
from .steps import Timelines


def write_packets(
    graph: ResolvedGraph, timelines: Timelines, frames: Sequence[list[Block]], image_barriers: bool
) -> list[tuple[Packet, ...]]:
    """The packets of the first frame, and of any later one.

    Every packet of a queue signals. A value stands for the same position in both kinds of frame, so a wait for an
    earlier frame need not know which kind that was.
    """
    frames = [blocks + _missing_signals(blocks, frames[-1], timelines) for blocks in frames]
    signalled: dict[int, list[int]] = defaultdict(list)
    for timeline, end in sorted({(block.timeline, block.end) for blocks in frames for block in blocks}):
        signalled[timeline].append(end)

    def value(queue: int, position: int) -> int:
        return bisect_left(signalled[queue], position) + 1

    def wait(timeline: int, position: int) -> Wait:
        if timelines.is_outside(timeline):
            return Wait(timelines.queues[timeline - timelines.outside(0)].id, position, outside=True)
        frames_ago, within = timelines.frame_of(position)
        return Wait(timelines.queues[timeline].id, value(timeline, within), frames_ago=frames_ago)

    def packet(block: Block, writer: BarrierWriter) -> Packet:
        waits, commands = tuple([wait(*each) for each in block.waits]), writer.commands(block)
        if block.timeline == timelines.host:
            return Packet(HOST_QUEUE, waits, commands)
        return Packet(
            timelines.queues[block.timeline].id,
            waits,
            commands,
            Signal(value(block.timeline, block.end)),
            acquires=tuple(map(SwapchainOperation, block.acquires)),
            presents=tuple([SwapchainOperation(image) for step in block.steps for image in step.presents]),
            join=any(graph.tasks[task].join for task in block.tasks),
        )

    written = []
    for blocks in frames:
        writers = [BarrierWriter(graph, timeline, image_barriers) for timeline in range(timelines.host + 1)]
        written.append(tuple([packet(block, writers[block.timeline]) for block in blocks]))
    return written


def _missing_signals(blocks: Sequence[Block], later: Sequence[Block], timelines: Timelines) -> list[Block]:
    """Empty packets, where a later frame waits for a position that only the other kind of frame reaches."""
    reached = {block.timeline: block.end for block in blocks}
    wanted: dict[int, int] = {}
    for block in later:
        for timeline, position in block.waits:
            frames_ago, within = timelines.frame_of(position)
            if timeline < timelines.host and frames_ago:
                wanted[timeline] = max(within, wanted.get(timeline, 0))
    return [Block(queue, end) for queue, end in wanted.items() if queue not in reached or reached[queue] < end]


def recovery_packets(graph: ResolvedGraph, queues: Sequence[Queue], queue_of: Mapping[int, int]) -> tuple[Packet, ...]:
    """The join orders what other queues accepted, and a full barrier what the task's own queue did."""
    barrier = Command(barriers=(Barrier(None, ALL_COMMANDS, ("MEMORY_WRITE",), ALL_COMMANDS, ANYTHING.access),))
    return tuple(
        Packet(queues[queue].id, commands=(barrier, Command(graph.tasks[task].id)), join=True)
        for task, queue in queue_of.items()
    )
