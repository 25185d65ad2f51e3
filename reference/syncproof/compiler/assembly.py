"""Pass 13: number the timelines and write the plan."""

from bisect import bisect_left
from collections.abc import Sequence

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

from .barriers import BarrierWriter
from .packets import Draft
from .queues import Choice
from .steps import Lanes, Step
from .usage import ANYTHING


def write_packets(
    graph: ResolvedGraph, queues: Sequence[Queue], lanes: Lanes, frames: Sequence[list[Draft]], image_barriers: bool
) -> list[tuple[Packet, ...]]:
    """The packets of each kind of frame.

    A value stands for the same position in all of them, so a wait for an earlier frame need not know which kind that
    was.
    """
    frames = [drafts + _missing_signals(drafts, frames[-1], lanes) for drafts in frames]
    ends: list[set[int]] = [set() for _ in range(lanes.host + 1)]
    for drafts in frames:
        for draft in drafts:
            ends[draft.lane].add(draft.steps[-1].position)
    signalled = [sorted(positions) for positions in ends]

    def value(lane: int, position: int) -> int:
        return bisect_left(signalled[lane], position) + 1

    def wait(lane: int, position: int) -> Wait:
        if lane > lanes.host:
            return Wait(queues[lane - lanes.outside(0)].id, position, outside=True)
        frame, within = divmod(position, lanes.frame_length)
        return Wait(queues[lane].id, value(lane, within), frames_ago=-frame)

    def packet(draft: Draft, writer: BarrierWriter) -> Packet:
        waits = tuple([wait(lane, position) for lane, position in draft.waits])
        if draft.lane == lanes.host:
            return Packet(HOST_QUEUE, waits, writer.commands(draft))
        return Packet(
            queues[draft.lane].id,
            waits,
            writer.commands(draft),
            Signal(value(draft.lane, draft.steps[-1].position)),
            acquires=tuple([SwapchainOperation(name) for step in draft.steps for name in step.acquires]),
            presents=tuple([SwapchainOperation(name) for step in draft.steps for name in step.presents]),
            join=bool(draft.tasks) and graph.tasks[draft.tasks[0]].join,
        )

    written = []
    for drafts in frames:
        writers = [BarrierWriter(graph, lane, image_barriers) for lane in range(lanes.host + 1)]
        written.append(tuple([packet(draft, writers[draft.lane]) for draft in drafts]))
    return written


def _missing_signals(drafts: Sequence[Draft], later: Sequence[Draft], lanes: Lanes) -> list[Draft]:
    """Empty packets, where a later frame waits for work that only the other kind of frame has."""
    reached = {draft.lane: draft.steps[-1].position for draft in drafts}
    wanted: dict[int, int] = {}
    for draft in later:
        for lane, position in draft.waits:
            if position < 0:
                wanted[lane] = max(position % lanes.frame_length, wanted.get(lane, 0))
    return [
        Draft(lane, (), -1, [Step(lane, position, None, 0, 0)], [])
        for lane, position in wanted.items()
        if position > reached.get(lane, -1)
    ]


def recovery_packets(graph: ResolvedGraph, queues: Sequence[Queue], choices: Sequence[Choice]) -> tuple[Packet, ...]:
    """The join orders what other queues accepted, and a full barrier what its own did."""
    barrier = Command(barriers=(Barrier(None, ALL_COMMANDS, ("MEMORY_WRITE",), ALL_COMMANDS, ANYTHING.access),))
    return tuple(
        Packet(queues[choices[index][0]].id, commands=(barrier, Command(task.id)), join=True)
        for index, task in enumerate(graph.tasks)
        if task.recovery
    )
