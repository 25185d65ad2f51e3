"""Changes to any stream of calls: ones that weaken its synchronization, and ones that make nonsense of it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..choices import Choices
from .shapes import in_hex
from .stream import Line

Path: TypeAlias = tuple[str | int, ...]

BARRIER_CALLS = ("vkCmdPipelineBarrier", "vkCmdPipelineBarrier2")
_DROPPED_CALLS = {
    **dict.fromkeys(BARRIER_CALLS, "drop a barrier"),
    **dict.fromkeys(("vkCmdWaitEvents", "vkCmdWaitEvents2", "vkCmdSetEvent", "vkCmdSetEvent2"), "drop an event call"),
    **dict.fromkeys(("vkWaitForFences", "vkWaitSemaphores", "vkQueueWaitIdle", "vkDeviceWaitIdle"), "drop a host wait"),
    **dict.fromkeys(("vkGetFenceStatus", "vkGetSemaphoreCounterValue"), "drop a host wait"),
}
_TOP, _BOTTOM = 0x1, 0x2000
_OTHER_NAME = {
    "oldLayout": ("change a layout", "VK_IMAGE_LAYOUT_UNDEFINED"),
    "newLayout": ("change a layout", "VK_IMAGE_LAYOUT_GENERAL"),
    "finalLayout": ("change a layout", "VK_IMAGE_LAYOUT_GENERAL"),
    "loadOp": ("change a load or store", "VK_ATTACHMENT_LOAD_OP_LOAD"),
    "storeOp": ("change a load or store", "VK_ATTACHMENT_STORE_OP_DONT_CARE"),
}
_ODD_VALUES = (
    0,
    1,
    3,
    -1,
    0.5,
    99_999,
    2**32 - 1,
    2**64 - 1,
    10**30,
    None,
    True,
    "",
    "0x",
    "0xffffffffffffffff",
    "VK_",
)


class Mutation(NamedTuple):
    kind: str
    line: int
    """A position among the lines."""
    edits: tuple[tuple[Path, Any], ...] = ()
    """New values within the call's arguments. With none, the call is dropped."""

    def applied_to(self, lines: Sequence[Line]) -> list[Line]:
        line = lines[self.line]
        for path, value in self.edits:
            line = _put(line, ("function", "args", *path), value)
        return [*lines[: self.line], *[line] * bool(self.edits), *lines[self.line + 1 :]]


def name_of(line: Line) -> str:
    """The command's core name; empty for a line that is no call."""
    return str(line.get("function", {}).get("name", "")).removesuffix("KHR")


def weakenings(lines: Sequence[Line]) -> Iterator[Mutation]:
    """Every way to drop or weaken one barrier, wait or subpass dependency. The program may well stay right."""
    for position, line in enumerate(lines):
        name = name_of(line)
        if name in _DROPPED_CALLS:
            yield Mutation(_DROPPED_CALLS[name], position)
        arguments = line["function"]["args"] if name else {}
        if name in BARRIER_CALLS or name.startswith("vkCmdWaitEvents"):
            yield from (Mutation("weaken a barrier", position, (edit,)) for edit in _weaker_masks(arguments))
        elif name.startswith("vkCreateRenderPass"):
            for path, dependencies in _fields(arguments, "pDependencies"):
                for dropped in range(len(dependencies)):
                    yield Mutation("drop a subpass dependency", position, _without(arguments, path[:-1], dropped))
            yield from (Mutation("weaken a subpass dependency", position, (e,)) for e in _weaker_masks(arguments))
        elif name.startswith(("vkQueueSubmit", "vkQueuePresent")):
            yield from (Mutation(kind, position, edits) for kind, edits in _weaker_waits(arguments))


def changes(lines: Sequence[Line]) -> Iterator[Mutation]:
    """The weakenings, and changes to layouts, families, load and store operations and the stages of signals."""
    yield from weakenings(lines)
    for position, line in enumerate(lines):
        if not name_of(line).startswith(("vkCmd", "vkCreateRenderPass", "vkQueueSubmit2")):
            continue
        for path, value in _nodes(line["function"]["args"]):
            if path[-1] in _OTHER_NAME and value != _OTHER_NAME[str(path[-1])][1]:
                kind, other = _OTHER_NAME[str(path[-1])]
                yield Mutation(kind, position, ((path, other),))
            elif path[-1] == "dstQueueFamilyIndex" and value < 3:
                yield Mutation("change a family", position, ((path, (value + 1) % 3),))
            elif path[-1] == "stageMask" and "pSignalSemaphoreInfos" in path:
                yield Mutation("narrow a signal", position, ((path, in_hex(0x1000, 8)),))


def mutated(choices: Choices, lines: Sequence[Line]) -> tuple[str, list[Line]]:
    """After one of `changes`. Each kind that the stream allows is as likely as any other."""
    kinds: dict[str, list[Mutation]] = {}
    for mutation in changes(lines):
        kinds.setdefault(mutation.kind, []).append(mutation)
    if not kinds:
        return "nothing", list(lines)
    kind = choices.pick(sorted(kinds))
    return kind, choices.pick(kinds[kind]).applied_to(lines)


def damaged(choices: Choices, lines: Sequence[Line]) -> list[Line]:
    """With one call lost, repeated or moved, or with one value replaced by nonsense or by another of its call."""
    result = list(lines)
    position = choices.between(1, len(lines) - 1)
    nodes = list(_nodes(lines[position].get("function", {}).get("args")))
    if nodes and choices.chance(75):
        odd: Any = choices.pick((choices.pick(_ODD_VALUES), choices.pick(nodes)[1], choices.below(len(lines)), [], {}))
        return Mutation("damage", position, ((choices.pick(nodes)[0], odd),)).applied_to(lines)
    line = result.pop(position)
    for _ in range(choices.below(3) if len(result) > 1 else 1):
        result.insert(choices.between(1, len(result)), line)
    return result


def _weaker_masks(arguments: Any) -> Iterator[tuple[Path, str]]:
    weakest = {"srcStageMask": _TOP, "dstStageMask": _BOTTOM, "srcAccessMask": 0, "dstAccessMask": 0}
    for path, mask in _nodes(arguments):
        if path[-1] in weakest and int(mask, 16) not in (0, weakest[str(path[-1])]):
            yield path, in_hex(weakest[str(path[-1])], len(mask) // 2 - 1)


def _weaker_waits(arguments: Any) -> Iterator[tuple[str, tuple[tuple[Path, Any], ...]]]:
    for path, waits in (*_fields(arguments, "pWaitSemaphores"), *_fields(arguments, "pWaitSemaphoreInfos")):
        for dropped in range(len(waits)):
            yield "drop a wait", _without(arguments, path[:-1], dropped)
    for path, value in _nodes(arguments):
        if path[-2:-1] == ("pWaitDstStageMask",) and value != _BOTTOM:
            yield "weaken a wait", ((path, _BOTTOM),)
        elif path[-1] == "stageMask" and "pWaitSemaphoreInfos" in path:
            yield "weaken a wait", ((path, in_hex(_BOTTOM, 8)),)
        elif (path[-2:-1] == ("pWaitSemaphoreValues",) or path[-3::2] == ("pWaitSemaphoreInfos", "value")) and value:
            yield "weaken a wait", ((path, value - 1),)


def _without(arguments: Any, owner: Path, dropped: int) -> tuple[tuple[Path, Any], ...]:
    """The edits that take one wait or dependency out of a structure: from each array that has it, and each count."""
    arrays = (
        "pWaitSemaphores",
        "pWaitDstStageMask",
        "pWaitSemaphoreValues",
        "pWaitSemaphoreInfos",
        "pDependencies",
        "pViewOffsets",
    )
    counts = ("waitSemaphoreCount", "waitSemaphoreValueCount", "waitSemaphoreInfoCount", "dependencyCount")
    return tuple(
        (path, value - 1 if path[-1] in counts else [*value[:dropped], *value[dropped + 1 :]] or None)
        for path, value in _nodes(arguments)
        if path[: len(owner)] == owner and path[-1] in (*arrays, *counts) and value
    )


def _fields(arguments: Any, name: str) -> Iterator[tuple[Path, Any]]:
    return ((path, value) for path, value in _nodes(arguments) if path[-1] == name and value)


def _nodes(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Everything within `value`. Of binary data, only the start."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        if isinstance(key, int) and key > 8 and path[-1] in ("pCode", "pData", "pValues"):
            return
        yield (*path, key), item
        yield from _nodes(item, (*path, key))


def _put(value: Any, path: Path, new: Any) -> Any:
    """A copy, which shares all that is not on the path."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = _put(value[path[0]], path[1:], new)
    return copy
