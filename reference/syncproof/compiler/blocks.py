"""Pass 9: glue together the steps that no wait or signal may separate.

Most blocks are a single step. A granted merge request makes a longer one, and so does a section in explicit-submit
mode. A block waits at its start for all that its steps need, and other queues can wait only for its end.
"""

from collections.abc import Sequence

import msgspec

from syncproof_model.documents import InvalidInput, ResolvedGraph

from .options import Options
from .reduction import Edges
from .schedule import Slot
from .steps import Lanes, Step
from .units import Units, section_of, stands_alone


class Block(msgspec.Struct, eq=False, gc=False):
    lane: int
    steps: list[Step]
    needs: dict[int, int]
    waits: Sequence[tuple[int, int]] = ()
    """Lanes and positions."""
    known: Sequence[int] = ()
    """For each lane, the latest position that semaphores have put before this block."""
    awaited: bool = False


def form_blocks(
    graph: ResolvedGraph,
    slots: Sequence[Slot],
    steps: Sequence[Step],
    units: Units,
    lanes: Lanes,
    edges: Edges,
    options: Options,
) -> list[Block]:
    """In an order in which every need lies in an earlier block."""
    if options.explicit_submit:
        _require_separate_sections(graph, slots, steps, lanes)
    elif not units.chains:
        return [Block(step.lane, [step], step.needs) for step in steps]
    asked = {task for chain in units.chains.values() for task in chain[1:]}

    def glued(block: Block, task: int, last: int) -> bool:
        own, before = graph.tasks[task], graph.tasks[last]
        if options.explicit_submit:
            return section_of(own) == section_of(before) and not stands_alone(own) and not stands_alone(before)
        if task not in asked or last != task - 1:
            return False
        crosses = bool(own.hints and own.hints.cross_frontier) and before.id in own.after
        return options.packets == "explicit" or crosses or not (edges.is_frontier(last) or block in at_frontier)

    blocks: list[Block] = []
    unfinished: dict[int, Block] = {}
    at_frontier: set[Block] = set()
    for step in steps:
        block = unfinished.get(step.lane)
        last = block.steps[-1].task if block else None
        if block and step.task is not None and last is not None and glued(block, step.task, last):
            block.steps.append(step)
            for lane, position in step.needs.items():
                block.needs[lane] = max(position, block.needs.get(lane, position))
            if not options.explicit_submit and edges.is_frontier(last):
                at_frontier.add(block)
        else:
            blocks.append(block := Block(step.lane, [step], dict(step.needs)))
        if step.lane == lanes.host:
            unfinished.clear()
        else:
            unfinished.pop(lanes.host, None)
        unfinished[step.lane] = block
    return sorted(blocks, key=lambda block: block.steps[-1].position)


def _require_separate_sections(
    graph: ResolvedGraph, slots: Sequence[Slot], steps: Sequence[Step], lanes: Lanes
) -> None:
    """In explicit-submit mode, no queue may need a task that another queue runs in the same section."""
    task_at = {(step.lane, step.position): step.task for step in steps if step.lane != lanes.host}
    for step in steps:
        if step.position // 2 >= len(slots) or slots[step.position // 2].lane == lanes.host:
            continue
        index = slots[step.position // 2].task
        for need in step.needs.items():
            earlier, later = task_at.get(need), graph.tasks[index]
            if earlier is not None and section_of(graph.tasks[earlier]) == section_of(later):
                cause = (
                    f"{graph.tasks[earlier].id!r} and {later.id!r} conflict on different queues in section "
                    f"{section_of(later)}; put a submit point between them"
                )
                raise InvalidInput(cause, f"$.tasks[{index}]")
