"""The submissions among some calls, in the terms of a plan."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from syncproof.vulkan.device import Device
from syncproof_conformance.replay.alarms import label_of
from syncproof_model.calls import Call
from syncproof_model.documents import Barrier, Plan, Receipt, ResolvedGraph
from syncproof_model.recordings.values import REMAINING, WHOLE_SIZE, accesses, each, layout, stages
from syncproof_model.tables.names import Mask

_IGNORED = 2**32 - 1
_ASPECTS = {"COLOR": 1, "DEPTH": 2, "STENCIL": 4}


class Promised(NamedTuple):
    """What one execution was to do, and says that it did."""

    graph: ResolvedGraph
    plan: Plan
    receipt: Receipt
    device: Device
    outside: list[tuple[int, str]]
    """The value and the queue of each completion that was submitted."""
    copy_of: Callable[[int, int, bool], int]
    """Which of a resource's objects, in the order of their making, a frame uses as its current or previous one."""


class Operation(NamedTuple):
    semaphore: int
    value: int
    """0 for a binary semaphore."""
    stages: Mask


Entry = tuple[Barrier, int]
"""With the copy of its resource."""
Command = str | list[Entry]
"""A task, or a barrier call between tasks."""


class Submitted(NamedTuple):
    call: int
    queue: str
    waits: list[Operation]
    commands: list[Command]
    signals: list[Operation]


def submissions_in(calls: list[Call], promised: Promised) -> Iterator[Submitted]:
    """Those that the driver accepted."""
    reader = _Reader(promised)
    for call in calls:
        if call.name == "vkQueueSubmit2" and call.result == "VK_SUCCESS":
            for info in each(call.args, "pSubmits"):
                buffers = (reader.buffers[given["commandBuffer"]] for given in each(info, "pCommandBufferInfos"))
                waits, signals = (_operations(info, kind) for kind in ("Wait", "Signal"))
                commands = [command for buffer in buffers for command in buffer]
                yield Submitted(call.index, reader.queues[call.args["queue"]], waits, commands, signals)
        else:
            reader.read(call.name, call.args)


def _operations(info: dict[str, Any], kind: str) -> list[Operation]:
    return [Operation(e["semaphore"], e["value"], stages(e["stageMask"])) for e in each(info, f"p{kind}SemaphoreInfos")]


class _Reader:
    def __init__(self, promised: Promised) -> None:
        graph, device = promised.graph, promised.device
        self.buffers: dict[int, list[Command]] = {}
        self.queues: dict[int, str] = {}
        self._queue_names = {(queue.family, queue.index): name for name, queue in device.queues.items()}
        self._families = {device.family(queue.family): queue.family for queue in device.topology.queues}
        self._tasks = {label_of(index): task.id for index, task in enumerate(graph.tasks)}
        self._objects: dict[int, tuple[str, int]] = {}
        self._copies: Counter[str] = Counter()
        self._depths: Counter[int] = Counter()

    def read(self, name: str, args: dict[str, Any]) -> None:
        buffer = args.get("commandBuffer", 0)
        if name.startswith("vkGetDeviceQueue"):
            info = args.get("pQueueInfo", args)
            self.queues[args["pQueue"]] = self._queue_names.get((info["queueFamilyIndex"], info["queueIndex"]), "")
        elif name == "vkSetDebugUtilsObjectNameEXT" and args["pNameInfo"]["objectType"].endswith(("BUFFER", "IMAGE")):
            handle, text = args["pNameInfo"]["objectHandle"], args["pNameInfo"]["pObjectName"]
            self._objects[handle] = text, self._copies[text]
            self._copies[text] += 1
        elif name == "vkBeginCommandBuffer":
            self.buffers[buffer], self._depths[buffer] = [], 0
        elif name == "vkCmdEndDebugUtilsLabelEXT":
            self._depths[buffer] -= 1
        elif name == "vkCmdBeginDebugUtilsLabelEXT":
            label = args["pLabelInfo"]["pLabelName"]
            self.buffers[buffer] += [self._tasks.get(label, label)] * (not self._depths[buffer])
            self._depths[buffer] += 1
        elif name == "vkCmdExecuteCommands" and not self._depths[buffer]:
            self.buffers[buffer] += [command for nested in args["pCommandBuffers"] for command in self.buffers[nested]]
        elif name == "vkCmdPipelineBarrier2" and not self._depths[buffer]:
            lists = (each(args["pDependencyInfo"], f"p{kind}MemoryBarriers") for kind in ("", "Buffer", "Image"))
            self.buffers[buffer].append([self._entry(given) for entries in lists for given in entries])

    def _entry(self, given: dict[str, Any]) -> Entry:
        fields: dict[str, Any] = {}
        for side in ("src", "dst"):
            family = given.get(f"{side}QueueFamilyIndex", _IGNORED)
            fields[f"{side}_stages"] = stages(given[f"{side}StageMask"])
            fields[f"{side}_access"] = accesses(given[f"{side}AccessMask"])
            fields[f"{side}_family"] = None if family == _IGNORED else self._families.get(family, family)
        if "buffer" in given:
            fields["bytes"] = given["offset"], None if given["size"] == WHOLE_SIZE else given["size"]
        elif "image" in given:
            part = given["subresourceRange"]
            mips, layers = (None if part[count] == REMAINING else part[count] for count in ("levelCount", "layerCount"))
            fields |= {"mips": (part["baseMipLevel"], mips), "layers": (part["baseArrayLayer"], layers)}
            fields["aspects"] = tuple(aspect for aspect, bit in _ASPECTS.items() if part["aspectMask"] & bit)
            fields |= {"old_layout": layout(given["oldLayout"]), "new_layout": layout(given["newLayout"])}
        else:
            return Barrier(**fields), 0
        resource, copy = self._objects.get(given.get("buffer") or given["image"], ("", 0))
        return Barrier(resource, **fields), copy
