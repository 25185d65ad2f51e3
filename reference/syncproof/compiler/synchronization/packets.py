"""Gather the steps into packets, each of which is one `VkSubmitInfo2`.

A packet waits at its start and signals at its end. So a wait starts a packet, and a signal that is waited for ends one.
Before the waits are placed, steps that must share a packet are joined into *blocks*. Most blocks are a single step.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import TypeVar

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
    needs: dict[int, int] = {}
    waits: Sequence[tuple[int, int]] = ()
    """A timeline and a position for each. `place_waits` fills in this field and the next two."""
    clock: Sequence[int] = ()
    """For each timeline, the latest position that semaphores have put before this block."""
    is_awaited: bool = False


Draft = list[Block]
"""A packet before it has barriers and semaphore values. Only its first block has waits."""

T = TypeVar("T")


def steps_of(draft: Draft) -> list[Step]:
    return [step for block in draft for step in block.steps]


def form_blocks(steps: Sequence[Step], timelines: Timelines, rules: PacketRules) -> list[Block]:
    """In an order in which every need lies in an earlier block."""
    blocks: list[Block] = []
    open_on: dict[int, Block] = {}
    for step in steps:
        block = open_on.get(step.timeline)
        if block and block.tasks and step.task is not None and rules.must_share(block.tasks, step.task):
            block.end = step.position
            block.steps.append(step)
            block.tasks.append(step.task)
            for timeline, position in step.needs.items():
                block.needs[timeline] = max(position, block.needs.get(timeline, position))
        else:
            tasks = [] if step.task is None else [step.task]
            blocks.append(block := Block(step.timeline, step.position, [step], tasks, dict(step.needs)))
        _leave_open(open_on, step.timeline, block, timelines)
    return sorted(blocks, key=attrgetter("end"))


def form_packets(blocks: Sequence[Block], timelines: Timelines, rules: PacketRules) -> list[Draft]:
    """In submission order."""
    drafts: list[Draft] = []
    open_on: dict[int, Draft] = {}
    last_tasks_on: dict[int, list[int]] = {}  # of each open draft: those of its latest block that has any
    for block in blocks:
        draft = open_on.get(block.timeline)
        starts_packet = block.waits or any(step.acquires for step in block.steps)  # an acquire is a wait too
        if draft is None or starts_packet or not rules.may_share(last_tasks_on[block.timeline], block.tasks):
            drafts.append(draft := [])
        if block.tasks or not draft:
            last_tasks_on[block.timeline] = block.tasks
        draft.append(block)
        _leave_open(open_on, block.timeline, draft, timelines)
        if block.is_awaited:
            del open_on[block.timeline]
    return drafts


def _leave_open(open_on: dict[int, T], timeline: int, latest: T, timelines: Timelines) -> None:
    """The host works between submissions, so nothing stays open across its work, nor its work across a submission."""
    if timeline == timelines.host:
        open_on.clear()
    else:
        open_on.pop(timelines.host, None)
    open_on[timeline] = latest


def require_waits_allowed(steps: Sequence[Step], timelines: Timelines, rules: PacketRules) -> None:
    """Ask the rules about each task that another must wait for, be it in its own step or in a prelude to it."""
    task_at = {(step.timeline, step.position): step.task for step in steps if step.timeline != timelines.host}
    served = {step.prelude: step.task for step in steps if step.task is not None and step.timeline != timelines.host}
    for step in steps:
        for need in step.needs.items():
            if (task := served.get(step.prelude)) is not None and (awaited := task_at.get(need)) is not None:
                rules.require_wait_allowed(task, awaited)
