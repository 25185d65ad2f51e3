"""Puts edits into words, in Vulkan's own names: a sentence for each, and then its members, one a line."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ...documents import Barrier, Edit, Fix, Packet, Place, Placement, Plan, ResolvedGraph, Wait
from ...documents.ranges import aspects_of
from ...tables.names import Mask, c_name
from .items import Item, item_of, replaced_by

_MOST_SPELT_OUT = 6

_HINTS = {
    "order.reversed": "Submit the two tasks in the order of the graph's list, or change that list.",
    "order.after": "Submit the task after the one that it follows.",
    "order.completion": "Add a wait for the completion's queue and value, with `outside` set.",
    "layout.use": "Before the task, make a transition to a layout that allows its accesses.",
    "layout.final": "After its last use, make a transition to its final layout, in a new packet if need be.",
    "ownership.not-owned": "Release it in the family that owns it and acquire it in the one that needs it, each in a "
    "new packet if need be, with a wait between them. Remove a release that nothing should acquire.",
    "ownership.unmatched": "Remove the acquire, or give it a release with the same range, families and layouts.",
    "ownership.early": "Submit the packet with the release before the one with the acquire.",
    "ownership.final": "Release it, and acquire it in a last packet on a queue of its final family.",
    "ownership.handoff": "Acquire the range on the queue that its release names, from the family that released it.",
    "queue.capability": "Move the task to a queue that can run it.",
    "queue.stage": "Leave the stage out, or use VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT.",
    "queue.pin": "Move the task to its queue.",
    "timeline.never-signalled": "Signal the value after the work that is waited for, or wait for a lower one.",
    "timeline.cycle": "Split one of these packets, so that its signal no longer lies behind its wait.",
    "timeline.not-rising": "Give each signal of a queue a greater value than the one before it.",
    "alias.live": "Give the two resources separate memory, or finish with one before the other is written.",
    "alias.span": "Use the size that vkGetBufferMemoryRequirements or vkGetImageMemoryRequirements reports.",
    "barrier.range": "Name a range that lies within the resource.",
    "barrier.layout": "Name both layouts, on an image, and lead to a layout that suits its aspects.",
    "barrier.family": "Name both families; record the release in the source family, the acquire in the other.",
    "barrier.host-stage": "Leave VK_PIPELINE_STAGE_2_HOST_BIT out; show writes to the host in a barrier of their own.",
    "plan.missing": "Record each task in some packet.",
    "plan.repeated": "Remove this command.",
    "plan.swapchain": "Wait for the image's acquire semaphore in one packet, and signal its present semaphore in one.",
    "plan.join": "Set `join` on the packet.",
    "receipt.counts": "Count each planned wait once: as same-queue, merged, inherited or emitted.",
    "receipt.repeated": "Never submit a packet again after vkQueueSubmit2 has returned VK_SUCCESS.",
    "receipt.dependency": "After a failed vkQueueSubmit2, hold back all that depends on it.",
    "receipt.unsafe": "Submit each packet of the plan, in its order, before anything that depends on it.",
    "receipt.join": "Wait for the highest accepted value of every other queue.",
    "receipt.lifecycle": "End each task exactly once, as accepted or discarded.",
    "receipt.outcome": "Report a task as accepted exactly when its submission was.",
}
_OTHERWISE = "Reorder the commands, or split the one that has both, so that a barrier or a wait can stand between them."


Member = tuple[str, str, str]
"""Of a C structure: its name, an operator and a value."""


class FixWording:
    def __init__(self, graph: ResolvedGraph, plan: Plan) -> None:
        self._graph, self._plan, self._lists = graph, plan, plan.packet_lists()

    def fix(self, rule: str, edits: Sequence[Edit], tried: bool) -> Fix:
        if not edits:
            return Fix(_HINTS.get(rule, _OTHERWISE))
        lines = list(self._move(edits) or (line for edit in edits[:_MOST_SPELT_OUT] for line in self._lines(edit)))
        if len(edits) > _MOST_SPELT_OUT:
            lines.append(f"Make {len(edits) - _MOST_SPELT_OUT} more such edits, which the JSON lists.")
        return Fix("\n".join(lines), tuple(edits), tried)

    def emitting(self, wait: Wait, place: Place, submission: int, tried: bool) -> Fix:
        sentence = f"In $.submissions[{submission}], emit {_path(place, 'wait')}, which no earlier wait stands in for:"
        return Fix("\n".join([sentence, *_indented(self._members(None, wait))]), (), tried)

    def nearest(self, edits: Sequence[Edit]) -> tuple[Place | None, str]:
        """The first barrier or semaphore operation that the fix changes rather than adds, and what it lacks."""
        for edit in edits:
            old, new = replaced_by(self._plan, edit), item_of(edit)
            if old and new and not edit.placement:
                lacks = [
                    f"{value} in {member}" if member.endswith("Mask") else f"{member} = {value}"
                    for member, _, value in self._members(old, new)
                ]
                return edit.place, ", ".join(lacks)
        return None, ""

    # Sentences

    def _move(self, edits: Sequence[Edit]) -> list[str]:
        """Two edits that are one change to their author."""
        first, second = edits[0], edits[-1]
        match [edit.action for edit in edits]:
            case ["remove_barrier", "insert_barrier"] if replaced_by(self._plan, first) == second.barrier:
                return [f"Move {first.place} to a call of its own, {self._gap(second.place)}."]
            case ["remove_task", "insert_task"]:
                return [f"Move {second.task!r} from {first.place}, and run it {self._gap(second.place)}."]
            case ["replace_task", "replace_task"]:
                return [f"Swap {second.task!r} ({first.place}) and {first.task!r} ({second.place})."]
            case ["remove_wait", "set_wait"] if replaced_by(self._plan, first) == second.wait:
                return [f"Move {_path(first.place, 'wait')} to {second.place}."]
            case ["set_signal", "set_signal"] if first.signal is None:
                return [f"Move the signal of {first.place} to {second.place}."]
        return []

    def _lines(self, edit: Edit) -> list[str]:
        old, new, place, sort = replaced_by(self._plan, edit), item_of(edit), edit.place, edit.slot[0]
        if edit.packets is not None:
            return self._packets(place.packets, edit.packets)
        if new is None:
            return [self._sentence(edit)]
        if isinstance(new, Barrier):
            if isinstance(old, Barrier):
                sentence = f"In {place}, {self._structure(old)}:"
            else:
                gap = self._gap(place)
                sentence = f"{gap[0].upper()}{gap[1:]}, record {self._structure(new)}:"
        elif isinstance(new, Placement):
            sentence = f"In {place}, give {new.resource!r} memory of its own:"
        elif old is None:
            what = {"wait": "a wait", "signal": "a signal"}.get(sort) or f"the {sort} semaphore of {new.resource!r}"  # type: ignore[union-attr]
            sentence = f"Give {Place(place.packet, packets=place.packets)} {what}, a VkSemaphoreSubmitInfo:"
        else:
            sentence = f"In {_path(place, sort)}, a VkSemaphoreSubmitInfo:"
        return [sentence, *_indented(self._members(old, new))]

    def _sentence(self, edit: Edit) -> str:
        place = edit.place
        match edit.action:
            case "insert_task":
                return f"Run {edit.task!r} {self._gap(place)}."
            case "replace_task":
                return f"Run {edit.task!r} in place of {place}."
            case "set_queue":
                return f"Submit {place} to {edit.queue!r}."
            case "set_join":
                return f"Set `join` on {place}."
            case "move_packet":
                assert edit.before is not None
                side, other = ("before", edit.before) if edit.before < place.packet else ("after", edit.before - 1)
                return f"Submit {place} {side} {Place(other, packets=place.packets)}."
        return f"Remove {_path(place, edit.slot[0])}."

    def _packets(self, name: str, packets: Sequence[Packet]) -> list[str]:
        lines = [f"The packets of {name} leave no place for it. Submit these, with the barriers that the JSON lists:"]
        for packet in packets[: 2 * _MOST_SPELT_OUT]:
            tasks = [repr(command.task) for command in packet.commands if command.task]
            steps = [f"wait for {wait.queue!r} to reach {wait.value}" for wait in packet.waits]
            steps += tasks if len(tasks) < 4 else [f"{tasks[0]} to {tasks[-1]}"]
            steps += ["barriers"] * (not tasks and bool(packet.commands))
            steps += [f"signal {packet.signal.value}"] if packet.signal else []
            lines.append(f"  on {packet.queue!r}: {', '.join(steps)}")
        return lines + [f"  and {len(packets) - 2 * _MOST_SPELT_OUT:,} more"] * (len(packets) > 2 * _MOST_SPELT_OUT)

    def _gap(self, place: Place) -> str:
        packet = self._lists[place.packets][place.packet]
        command = Place(place.packet, place.command, packets=place.packets)
        where = f"at the end of {Place(place.packet, packets=place.packets)}"
        if (place.command or 0) < len(packet.commands):
            task = packet.commands[place.command or 0].task
            where = f"before {task!r} ({command})" if task else f"before {command}"
        return f"{where} on {packet.queue!r}"

    def _structure(self, entry: Barrier) -> str:
        resource = entry.resource and self._graph.resources[self._graph.resource_index[entry.resource]]
        if not resource or resource.kind == "domain":
            return "a VkMemoryBarrier2"
        return f"a Vk{'Image' if resource.format else 'Buffer'}MemoryBarrier2 on {_named(entry)}"

    # Members

    def _members(self, old: Item | None, new: Item) -> Iterator[Member]:
        """Those that change; without `old`, all that are set."""
        if isinstance(new, Barrier):
            old = old if isinstance(old, Barrier) else Barrier(new.resource, previous=new.previous)
        if isinstance(new, Wait) and not (isinstance(old, Wait) and _timeline(old) == _timeline(new)):
            yield "semaphore", "=", _timeline(new)
        for field, member in _MEMBERS.items():
            before, value = getattr(old, field, None), getattr(new, field, None)
            if before != value and isinstance(value, tuple):
                added = tuple(name for name in value if name not in (before or ()))
                grows = bool(before) and len(value) == len(before or ()) + len(added)
                yield (
                    member,
                    "|=" if grows else "=",
                    _flags("stage" if "stages" in field else "access", added if grows else value),
                )
            elif before != value:
                yield (
                    member,
                    "=",
                    c_name("layout", value)
                    if isinstance(value, str)
                    else _NOTHING.get(field, "")
                    if value is None
                    else str(value),
                )
        if isinstance(new, Barrier) and isinstance(old, Barrier):
            before, after = self._range(old), self._range(new)
            yield from ((member, "=", value) for member, value in after.items() if before.get(member) != value)

    def _range(self, entry: Barrier) -> dict[str, str]:
        if entry.resource is None:
            return {}
        resource = self._graph.resources[self._graph.resource_index[entry.resource]]
        if not resource.format:
            offset, size = entry.bytes or (0, None)
            return {"buffer": _named(entry), "offset": str(offset), "size": str(size or "VK_WHOLE_SIZE")}
        (mip, mips), (layer, layers) = entry.mips or (0, None), entry.layers or (0, None)
        members = {
            "aspectMask": " | ".join(f"VK_IMAGE_ASPECT_{name}_BIT" for name in entry.aspects or aspects_of(resource)),
            "baseMipLevel": str(mip),
            "levelCount": str(mips or "VK_REMAINING_MIP_LEVELS"),
            "baseArrayLayer": str(layer),
            "layerCount": str(layers or "VK_REMAINING_ARRAY_LAYERS"),
        }
        return {"image": _named(entry)} | {f"subresourceRange.{name}": value for name, value in members.items()}


_MEMBERS = {
    "src_stages": "srcStageMask",
    "src_access": "srcAccessMask",
    "dst_stages": "dstStageMask",
    "dst_access": "dstAccessMask",
    "old_layout": "oldLayout",
    "new_layout": "newLayout",
    "src_family": "srcQueueFamilyIndex",
    "dst_family": "dstQueueFamilyIndex",
    "value": "value",
    "stages": "stageMask",
    "offset": "offset",
    "size": "size",
}
_NOTHING = dict.fromkeys(("old_layout", "new_layout"), "the layout that the image is in")
_NOTHING |= dict.fromkeys(("src_family", "dst_family"), "VK_QUEUE_FAMILY_IGNORED")


def _indented(members: Iterator[Member]) -> list[str]:
    return [f"  {' '.join(member)}" for member in members]


def _path(place: Place, sort: str) -> str:
    if sort in ("wait", "acquire", "present"):
        return f"{place}.{sort}s[{place.entry}]"
    return f"{place}.signal" if sort == "signal" else str(place)


def _named(entry: Barrier) -> str:
    return f"{'the previous ' * entry.previous}{entry.resource!r}"


def _timeline(wait: Wait) -> str:
    ago = f", {wait.frames_ago} frame{'s' * (wait.frames_ago > 1)} ago" if wait.frames_ago else ""
    return f"that of {wait.queue!r}{ago}" + ", for outside work" * wait.outside


def _flags(vocabulary: Literal["stage", "access"], mask: Mask) -> str:
    return " | ".join(c_name(vocabulary, name) for name in mask or ("NONE",))
