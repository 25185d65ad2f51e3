"""Puts edits into words, in Vulkan's own names."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ...documents import Barrier, Edit, Fix, Place, Plan, ResolvedGraph, Signal, SwapchainOperation, Wait
from ...documents.ranges import describe_region
from ...tables.names import Mask, c_name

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
    "receipt.unsafe": "Emit the wait. Only an accepted wait on all commands may be inherited.",
    "receipt.join": "Wait for the highest accepted value of every other queue.",
    "receipt.lifecycle": "End each task exactly once, as accepted or discarded.",
    "receipt.outcome": "Report a task as accepted exactly when its submission was.",
}
_OTHERWISE = "Reorder the commands, or split the one that has both, so that a barrier or a wait can stand between them."


def describe_fix(graph: ResolvedGraph, plan: Plan, rule: str, edits: Sequence[Edit]) -> Fix:
    if not edits:
        return Fix(_HINTS.get(rule, _OTHERWISE))
    sentences = [_sentence(graph, plan, edit) for edit in edits[:_MOST_SPELT_OUT]]
    if len(edits) > _MOST_SPELT_OUT:
        sentences.append(f"Make {len(edits) - _MOST_SPELT_OUT} more such edits, which the JSON lists.")
    return Fix(" ".join(sentences), tuple(edits))


def describe_nearest(plan: Plan, edits: Sequence[Edit]) -> tuple[Place | None, str]:
    """The first barrier or semaphore operation that the fix changes rather than adds, and what it lacks."""
    for edit in edits:
        if (old := _replaced(plan, edit)) is not None:
            return edit.place, ", ".join(f"{v} in {member}" for member, _, v in _differences(old, _payload(edit)))
    return None, ""


Item = Barrier | Wait | Signal | SwapchainOperation


def _payload(edit: Edit) -> Item:
    item = edit.barrier or edit.wait or edit.signal or edit.operation
    assert item
    return item


def _replaced(plan: Plan, edit: Edit) -> Item | None:
    place, entry = edit.place, edit.place.entry or 0
    packet = plan.packet_lists()[place.packets][place.packet]
    if edit.action == "replace_barrier":
        return (packet.commands[place.command or 0].barriers or ())[entry]
    present: Sequence[Item | None] = {
        "set_wait": packet.waits,
        "set_signal": (packet.signal,),
        "set_acquire": packet.acquires,
        "set_present": packet.presents,
    }.get(edit.action, ())
    return present[entry] if entry < len(present) else None


def _sentence(graph: ResolvedGraph, plan: Plan, edit: Edit) -> str:
    old, new = _replaced(plan, edit), _payload(edit)
    if isinstance(new, Barrier):
        if old is not None:
            return f"In {edit.place}, set {_assignments(old, new)}."
        packet = plan.packet_lists()[edit.place.packets][edit.place.packet]
        following = packet.commands[edit.place.command or 0 :][:1]
        command = Place(edit.place.packet, edit.place.command, packets=edit.place.packets)
        where = f"At the end of {Place(edit.place.packet, packets=edit.place.packets)}"
        if following:
            where = f"Before {following[0].task!r} ({command})" if following[0].task else f"Before {command}"
        structure = "VkMemoryBarrier2"
        if new.resource is not None:
            is_image = graph.resources[graph.resource_index[new.resource]].format
            structure = f"Vk{'Image' if is_image else 'Buffer'}MemoryBarrier2 on {new.resource!r}"
        return f"{where} on {packet.queue!r}, record a {structure} with {_assignments(Barrier(), new)}."
    what = f"wait for {new.queue!r}" if isinstance(new, Wait) else edit.action.removeprefix("set_")
    if old is not None:
        return f"In the {what} of {edit.place}, set {_assignments(old, new)}."
    assert not isinstance(new, SwapchainOperation)
    ago = f" of {new.frames_ago} frames ago" if isinstance(new, Wait) and new.frames_ago else ""
    stages = _flags("stage", new.stages)
    return f"Give {edit.place} a {what}{ago}: a VkSemaphoreSubmitInfo with value = {new.value}, stageMask = {stages}."


def _assignments(old: Item, new: Item) -> str:
    return ", ".join(map(" ".join, _differences(old, new)))


def _differences(old: Item, new: Item) -> Iterator[tuple[str, str, str]]:
    """Each member of the C structure that changes, with an operator and a value."""
    if isinstance(new, Barrier) and isinstance(old, Barrier) and describe_region(old) != describe_region(new):
        yield "its range", "=", describe_region(new) or "the whole resource"
    for field, member in _MEMBERS.items():
        before, value = getattr(old, field, None), getattr(new, field, None)
        if before != value and isinstance(value, tuple):
            kept = len(before) if before and value[: len(before)] == before else 0
            yield member, "|=" if kept else "=", _flags("stage" if "stages" in field else "access", value[kept:])
        elif before != value:
            yield member, "=", c_name("layout", value) if isinstance(value, str) else str(value)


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
}


def _flags(vocabulary: Literal["stage", "access"], mask: Mask) -> str:
    return " | ".join(c_name(vocabulary, name) for name in mask or ("NONE",))
