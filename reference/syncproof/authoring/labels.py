"""Debug labels around a graph, its batches and its tasks. A batch is a run of tasks with no barrier between them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from syncproof.authoring.options import Color
from syncproof.vulkan.api import Struct, new
from syncproof_model.documents import HOST_QUEUE, Packet


class Labels(NamedTuple):
    """The labels that begin before one task, and how many end after it."""

    begin: Sequence[Struct] = ()
    end: int = 0


def place_labels(name: str, packets: Sequence[Packet], colors: Sequence[Color]) -> dict[str, Labels]:
    """A label does not leave its command buffer, so each packet has its own for the graph."""
    placed, numbers = {}, itertools.count()
    for packet in packets:
        runs = itertools.groupby(packet.commands, key=lambda command: command.task is not None)
        batches = [[str(command.task) for command in run] for are_tasks, run in runs if are_tasks]
        for batch in batches if packet.queue != HOST_QUEUE else ():
            batch_name = f"batch {next(numbers)}"
            for task in batch:
                levels = [(name, batches[0][0], batches[-1][-1]), (batch_name, batch[0], batch[-1]), (task, task, task)]
                begin = [
                    new("VkDebugUtilsLabelEXT", pLabelName=text, color=color)
                    for (text, first, _), color in zip(levels, colors, strict=True)
                    if first == task
                ]
                placed[task] = Labels(begin, sum(last == task for _, _, last in levels))
    return placed
