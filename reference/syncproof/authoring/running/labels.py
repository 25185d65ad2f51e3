"""Debug labels around a graph, its batches and its tasks. A batch is a run of tasks with no barrier between them."""

import itertools
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from syncproof.authoring.declaring.options import Color
from syncproof.vulkan.api import NULL, Struct, ffi, lib
from syncproof_model.documents import HOST_QUEUE, Packet


class Labels(NamedTuple):
    """The labels that begin before one task, and those that end after it."""

    begin: Sequence[Struct] = ()
    end: range = range(0)


class Labeller:
    """It keeps the text of all its labels alive."""

    def __init__(self, name: str, colors: Sequence[Color], reusable: Container[str]) -> None:
        self._name, self._colors, self._reusable = name, colors, reusable
        self._made: dict[tuple[str, int], tuple[Struct, Struct]] = {}

    def place(self, packets: Sequence[Packet]) -> dict[str, Labels]:
        """A label does not leave its command buffer, so each of those has its own for the graph."""
        placed, numbers = {}, itertools.count()
        for batches in (buffer for packet in packets if packet.queue != HOST_QUEUE for buffer in self._buffers(packet)):
            for batch in batches:
                batch_name = f"batch {next(numbers)}"
                for task in batch:
                    levels = 1 + (task == batch[0]) + (task == batches[0][0])
                    texts = list(enumerate((self._name, batch_name, task)))[-levels:]
                    ends = 1 + (task == batch[-1]) + (task == batches[-1][-1])
                    placed[task] = Labels([self._label(text, level) for level, text in texts], range(ends))
        return placed

    def _buffers(self, packet: Packet) -> Iterator[list[list[str]]]:
        """The batches of each stretch of tasks that is, or is not, reused."""
        barriers = itertools.accumulate(command.task is None for command in packet.commands)
        tasks = [
            (command.task, batch) for command, batch in zip(packet.commands, barriers, strict=True) if command.task
        ]
        for _, stretch in itertools.groupby(tasks, lambda pair: pair[0] in self._reusable):
            yield [[task for task, _ in batch] for _, batch in itertools.groupby(stretch, lambda pair: pair[1])]

    def _label(self, text: str, level: int) -> Struct:
        if (text, level) not in self._made:
            name = ffi.new("char[]", text.encode(errors="replace"))
            fields = lib.VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, NULL, name, self._colors[level]
            self._made[text, level] = ffi.new("VkDebugUtilsLabelEXT *", fields), name
        return self._made[text, level][0]
