"""A plan's barrier call as a `VkDependencyInfo` that is built once."""

from collections.abc import Sequence
from typing import Any

from syncproof.runtime import Unschedulable
from syncproof.runtime.carry import transfers
from syncproof.vulkan.api import QUEUE_FAMILY_IGNORED, REMAINING, WHOLE_SIZE, Struct, new
from syncproof.vulkan.device import Device
from syncproof.vulkan.names import aspect_mask, barrier_masks, layout_value
from syncproof_model.documents import Barrier, Range, ResolvedGraph, Resource
from syncproof_model.documents.ranges import aspects_of, spans_of
from syncproof_model.tables.accesses import access_scope
from syncproof_model.tables.stages import queue_has_stage

_INDIRECT = "DRAW_INDIRECT", "INDIRECT_COMMAND_READ"

# For each kind of resource: its structure, the array that holds it, and the field that holds its handle.
_GLOBAL = "VkMemoryBarrier2", "pMemoryBarriers", None
_BUFFER = "VkBufferMemoryBarrier2", "pBufferMemoryBarriers", "buffer"
_FORMS = {
    "domain": _GLOBAL,
    "buffer": _BUFFER,
    "acceleration_structure": _BUFFER,  # on the buffer behind it
    "image": ("VkImageMemoryBarrier2", "pImageMemoryBarriers", "image"),
}


class VulkanBarrierCall:
    def __init__(self, device: Device, graph: ResolvedGraph, barriers: Sequence[Barrier]) -> None:
        arrays: dict[str, list[Struct]] = {}
        places = []
        for barrier in barriers:
            resource = None if barrier.resource is None else graph.resources[graph.resource_index[barrier.resource]]
            ctype, array, handle_field = _FORMS[resource.kind] if resource else _GLOBAL
            fields = _masks(barrier)
            if resource and handle_field:
                fields |= _families(device, barrier) | _range(resource, barrier)
            places.append((array, len(arrays.setdefault(array, [])), handle_field))
            arrays[array].append(new(ctype, **fields))
        self.info: Struct = new("VkDependencyInfo", **arrays)
        self._entries = [(getattr(self.info, array)[position], field) for array, position, field in places]
        at_risk = device.adapter.loses_indirect_barriers and self.info.imageMemoryBarrierCount
        self.repeats = _indirect_repeats(device, barriers) if at_risk else {}
        """A further call to record after it, by the family of the recording queue."""

    def bind(self, entry: int, resource: Any) -> None:
        structure, field = self._entries[entry]
        assert field, "a global barrier names no resource"
        setattr(structure, field, resource.handle)


def _indirect_repeats(device: Device, barriers: Sequence[Barrier]) -> dict[int, Struct]:
    """Where a call also names an image, some drivers lose its dependency to indirect reads. A global one restores it.

    Whether a transfer is a release or an acquire, and so which of its masks count, depends on the queue's family.
    """
    indirect = [barrier for barrier in barriers if _INDIRECT in access_scope(barrier.dst_stages, barrier.dst_access)]
    repeats = {}
    for family in {queue.family for queue in device.topology.queues if queue_has_stage(queue.caps, _INDIRECT[0])}:
        stages, accesses = set[str](), set[str]()
        for barrier in indirect:
            if not transfers(barrier) or barrier.dst_family == family:
                named = barrier.src_stages and not transfers(barrier)
                stages.update(barrier.src_stages if named else ["ALL_COMMANDS"])
                accesses.update(barrier.src_access if named else ["MEMORY_WRITE"])
        if stages:
            repeat = Barrier(None, tuple(stages), tuple(accesses), _INDIRECT[:1], _INDIRECT[1:])
            entry = new("VkMemoryBarrier2", **_masks(repeat))
            repeats[device.family(family)] = new("VkDependencyInfo", pMemoryBarriers=[entry])
    return repeats


def _masks(barrier: Barrier) -> dict[str, Any]:
    return barrier_masks(barrier.src_stages, barrier.src_access, barrier.dst_stages, barrier.dst_access)


def _families(device: Device, barrier: Barrier) -> dict[str, Any]:
    source, destination = barrier.src_family, barrier.dst_family
    if source is None or destination is None or source == destination:
        return {"srcQueueFamilyIndex": QUEUE_FAMILY_IGNORED, "dstQueueFamilyIndex": QUEUE_FAMILY_IGNORED}
    if unknown := {source, destination} - {queue.family for queue in device.topology.queues}:
        raise Unschedulable(f"a transfer of {barrier.resource!r} names family {min(unknown)}, which has no queue")
    return {"srcQueueFamilyIndex": device.family(source), "dstQueueFamilyIndex": device.family(destination)}


def _range(resource: Resource, barrier: Barrier) -> dict[str, Any]:
    """A range that reaches the declared end runs to the real end, so a larger resource may be bound in its place."""
    spans = spans_of(resource, barrier)  # refuses a range that is out of bounds
    if resource.kind == "image":
        aspects = aspect_mask(barrier.aspects or aspects_of(resource))
        return {
            "oldLayout": layout_value(barrier.old_layout or "UNDEFINED"),
            "newLayout": layout_value(barrier.new_layout or "UNDEFINED"),
            "subresourceRange": (
                aspects,
                *_levels(barrier.mips, resource.mips),
                *_levels(barrier.layers, resource.layers),
            ),
        }
    start, end = spans[0]
    return {"offset": start, "size": WHOLE_SIZE if end == resource.size else end - start}


def _levels(given: Range | None, total: int) -> tuple[int, int]:
    first, count = given or (0, None)
    return first, REMAINING if count is None or first + count == total else count
