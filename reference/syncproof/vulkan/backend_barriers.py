"""A plan's barrier call as a `VkDependencyInfo` that is built once."""

import functools
from collections.abc import Sequence
from typing import Any

from syncproof.runtime import Unschedulable
from syncproof.runtime.tracking.cells import transfers
from syncproof.runtime.tracking.spelling import is_unnamed
from syncproof.vulkan.api import NULL, QUEUE_FAMILY_IGNORED, REMAINING, WHOLE_SIZE, Struct, ffi, keeping, lib, new
from syncproof.vulkan.device import Device
from syncproof.vulkan.names import aspect_mask, barrier_masks, layout_value
from syncproof_model.documents import Barrier, Range, ResolvedGraph, Resource
from syncproof_model.documents.ranges import aspects_of, spans_of
from syncproof_model.tables.accesses import access_scope
from syncproof_model.tables.layouts import GENERAL, NEVER_A_TARGET, UNDEFINED
from syncproof_model.tables.names import Mask
from syncproof_model.tables.stages import queue_has_stage

_INDIRECT = "DRAW_INDIRECT", "INDIRECT_COMMAND_READ"

_BUFFER, _IMAGE = lib.VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER_2, lib.VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER_2
_GLOBAL, _CALL = lib.VK_STRUCTURE_TYPE_MEMORY_BARRIER_2, lib.VK_STRUCTURE_TYPE_DEPENDENCY_INFO


class VulkanBarrierCall:
    """A plan has thousands, so their structures are filled by position, which cffi does at once.

    An acceleration structure gets a barrier on the buffer behind it, and a domain a global one.
    """

    def __init__(self, device: Device, graph: ResolvedGraph, barriers: Sequence[Barrier]) -> None:
        globals_: list[Any] = []
        buffers: list[Any] = []
        images: list[Any] = []
        self._entries: list[tuple[bool, int]] = []
        """Whether each is an image's, and its position among its like."""
        for barrier in barriers:
            resource = None if barrier.resource is None else graph.resources[graph.resource_index[barrier.resource]]
            masks = _masks(barrier.src_stages, barrier.src_access, barrier.dst_stages, barrier.dst_access)
            if resource is None or resource.kind == "domain":
                self._entries.append((False, -1))
                globals_.append((_GLOBAL, NULL, *masks))
            else:
                alike, structure_type = (images, _IMAGE) if resource.format else (buffers, _BUFFER)
                self._entries.append((alike is images, len(alike)))
                alike.append((structure_type, NULL, *masks, *_resource_fields(device, resource, barrier)))
        self._globals = ffi.new("VkMemoryBarrier2[]", globals_) if globals_ else NULL
        self._buffers = ffi.new("VkBufferMemoryBarrier2[]", buffers) if buffers else NULL
        self._images = ffi.new("VkImageMemoryBarrier2[]", images) if images else NULL
        arrays = len(globals_), self._globals, len(buffers), self._buffers, len(images), self._images
        self.info: Struct = keeping(ffi.new("VkDependencyInfo *", (_CALL, NULL, 0, *arrays)), arrays)
        at_risk = device.adapter.loses_indirect_barriers and images
        self.repeats = _indirect_repeats(device, barriers) if at_risk else {}
        """A further call to record after it, by the family of the recording queue."""

    def bind(self, entry: int, resource: Any) -> None:
        is_image, position = self._entries[entry]
        if is_image:
            self._images[position].image = resource.handle
        else:
            assert position >= 0, "a global barrier names no resource"
            self._buffers[position].buffer = resource.handle


def vulkan_layouts(barrier: Barrier) -> tuple[str, str]:
    """An image barrier's `oldLayout` and `newLayout`. Equal ones are ignored, unless the barrier is a transfer.

    No transfer may lead to UNDEFINED or PREINITIALIZED (VUID 01198). An image in UNDEFINED has no contents, and its
    next transition starts from UNDEFINED whatever it is in, so it may as well go to GENERAL.
    """
    old, target = barrier.old_layout or UNDEFINED, barrier.new_layout or UNDEFINED
    if old != target or not transfers(barrier):
        return old, target
    if is_unnamed(barrier) or (old != UNDEFINED and old in NEVER_A_TARGET):
        why = f"it is {old}" if barrier.old_layout else "its layout there is not the same in every frame"
        raise Unschedulable(f"a transfer of {barrier.resource!r} needs a layout transition, because {why}")
    return old, GENERAL if old == UNDEFINED else target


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
            entry = new("VkMemoryBarrier2", **barrier_masks(stages, accesses, _INDIRECT[:1], _INDIRECT[1:]))
            repeats[device.family(family)] = new("VkDependencyInfo", pMemoryBarriers=[entry])
    return repeats


@functools.lru_cache(maxsize=4096)
def _masks(src_stages: Mask, src_access: Mask, dst_stages: Mask, dst_access: Mask) -> tuple[int, ...]:
    return tuple(barrier_masks(src_stages, src_access, dst_stages, dst_access).values())


def _families(device: Device, barrier: Barrier) -> tuple[int, int]:
    source, destination = barrier.src_family, barrier.dst_family
    if source is None or destination is None or source == destination:
        return QUEUE_FAMILY_IGNORED, QUEUE_FAMILY_IGNORED
    if unknown := {source, destination} - {queue.family for queue in device.topology.queues}:
        raise Unschedulable(f"a transfer of {barrier.resource!r} names family {min(unknown)}, which has no queue")
    return device.family(source), device.family(destination)


def _resource_fields(device: Device, resource: Resource, barrier: Barrier) -> tuple[Any, ...]:
    """A range that reaches the declared end runs to the real end, so a larger resource may be bound in its place."""
    families, spans = _families(device, barrier), spans_of(resource, barrier)  # refuses a range that is out of bounds
    if resource.kind == "image":
        layouts = map(layout_value, vulkan_layouts(barrier))
        levels = *_levels(barrier.mips, resource.mips), *_levels(barrier.layers, resource.layers)
        return *layouts, *families, NULL, (aspect_mask(barrier.aspects or aspects_of(resource)), *levels)
    start, end = spans[0]
    return *families, NULL, start, WHOLE_SIZE if end == resource.size else end - start


def _levels(given: Range | None, total: int) -> tuple[int, int]:
    first, count = given or (0, None)
    return first, REMAINING if count is None or first + count == total else count
