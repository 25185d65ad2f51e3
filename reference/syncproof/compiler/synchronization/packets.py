"""Gather the steps into packets, each of which is one `VkSubmitInfo2`.

A packet waits at its start and signals at its end. So a wait starts a packet, and a signal that is waited for ends one.
Before the waits are placed, steps that must share a packet are joined into *blocks*. Most blocks are a single step.
Afterwards, blocks are joined again wherever no wait or signal comes between them, and each is then a packet.
"""

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter

import msgspec

from ..schedule import PacketRules
from .steps import Step, Timelines


class Block(msgspec.Struct, eq=False, gc=False):
    """It waits at its start for all that its steps need, and others can wait only for its end."""

    timeline: int
    end: int
    """The position of its last step."""
    steps: list[Step] = []
    tasks: list[int] = []
    acquires: tuple[str, ...] = ()
    needs: dict[int, int] = {}
    waits: tuple[tuple[int, int], ...] = ()
    """A timeline and a position for each. `place_waits` fills in this field and the next two."""
    clock: Sequence[int] = ()
    """For each timeline, the latest position that semaphores have put before this block."""
    is_awaited: bool = False

    def append(self, later: "Block") -> None:
        self.end, self.is_awaited = later.end, later.is_awaited
        self.steps += later.steps
        self.tasks += later.tasks
        self.acquires += later.acquires
        for timeline, position in later.needs.items():
            self.needs[timeline] = max(position, self.needs.get(timeline, position))


def form_blocks(steps: Collection[Step], timelines: Timelines, rules: PacketRules) -> list[Block]:
    """In an order in which every need lies in an earlier block."""

    def joins(block: Block, later: Block) -> bool:
        return bool(block.tasks and later.tasks) and rules.must_share(block.tasks, later.tasks[0])

    alone = [
        Block(step.timeline, step.position, [step], [] if step.task is None else [step.task], step.acquires, step.needs)
        for step in steps
    ]
    return sorted(_joined(alone, timelines, joins), key=attrgetter("end"))


def form_packets(blocks: Sequence[Block], timelines: Timelines, rules: PacketRules) -> list[Block]:
    """In submission order. Acquiring a swapchain image is a wait too."""

    def joins(packet: Block, later: Block) -> bool:
        return not (packet.is_awaited or later.waits or later.acquires) and rules.may_share(packet.tasks, later.tasks)

    return _joined(blocks, timelines, joins)


def _joined(blocks: Sequence[Block], timelines: Timelines, joins: Callable[[Block, Block], bool]) -> list[Block]:
    """Append each block to the one before it on its timeline, if it `joins` that."""
    joined: list[Block] = []
    open_on: dict[int, Block] = {}
    for block in blocks:
        if (latest := open_on.get(block.timeline)) and joins(latest, block):
            latest.append(block)
            continue
        # The host works between submissions, so nothing stays open across its work, nor its work across a submission.
        if block.timeline == timelines.host or timelines.host in open_on:
            open_on.clear()
        joined.append(block)
        open_on[block.timeline] = block
    return joined


def require_waits_allowed(steps: Collection[Step], timelines: Timelines, rules: PacketRules) -> None:
    """Ask the rules about each task that another must wait for, be it in its own step or in a prelude to it."""
    task_at = {(step.timeline, step.position): step.task for step in steps if step.timeline != timelines.host}
    served = {step.prelude: step.task for step in steps if step.task is not None and step.timeline != timelines.host}
    for step in steps:
        for need in step.needs.items():
            if (task := served.get(step.prelude)) is not None and (awaited := task_at.get(need)) is not None:
                rules.require_wait_allowed(task, awaited)
