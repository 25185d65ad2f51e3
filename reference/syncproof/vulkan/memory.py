"""Device memory for buffers and images: packed into blocks, or placed where a plan lets them share it."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from syncproof.vulkan.allocator import Block, Kind
from syncproof.vulkan.api import Handle, lib
from syncproof.vulkan.device import Device
from syncproof.vulkan.names import flags
from syncproof.vulkan.resources import Buffer, Image
from syncproof_model.documents import Unavailable

BLOCK_SIZE = 64 << 20
_GUARD = 4096  # after each buffer while the layer checks addresses, which would take a neighbour's for right
_UNIFIED = flags("MEMORY_PROPERTY", ["DEVICE_LOCAL", "HOST_VISIBLE", "HOST_COHERENT", "HOST_CACHED"])
_LEAST_ALIGNMENT = 16  # a device may ask for less than what is read through a buffer's address needs

Bindable: TypeAlias = Buffer | Image
Location: TypeAlias = Literal["device", "host", "unified"]
"""`unified` is on the device, and is mapped too if the host can reach it as quickly as its own memory."""


@dataclass(frozen=True)
class Span:
    """Where a plan puts a resource. Its size is the planner's estimate; the device has the last word."""

    heap: int
    offset: int
    size: int


@dataclass(frozen=True)
class _Need:
    resource: Bindable
    size: int
    alignment: int
    memory_type: int


class Memory:
    """Memory for `resources`, bound to them. Those with a span in `spans` share a heap as the spans say.

    `host` memory is coherent and stays mapped. `free` releases the memory and destroys the resources.
    """

    def __init__(
        self,
        device: Device,
        resources: Iterable[Bindable],
        location: Location = "device",
        *,
        spans: Mapping[Bindable, Span] | None = None,
        block_size: int = BLOCK_SIZE,
    ) -> None:
        self.device, self.resources, self.size = device, list(resources), 0
        self.offsets: dict[Bindable, tuple[Handle, int, int]] = {}  # allocation, offset and real size
        self._location, self._blocks = location, list[Block]()
        self._types: dict[int, int] = {}
        block_size = min(block_size, device.max_allocation_size)
        spans = spans or {}
        groups: dict[tuple[int | None, int], list[_Need]] = defaultdict(list)
        try:
            for need in map(self._need, self.resources):
                groups[spans[need.resource].heap if need.resource in spans else None, need.memory_type].append(need)
            for (heap, _), needs in groups.items():
                for block in _pack(needs, block_size) if heap is None else [_place(needs, spans)]:
                    self._allocate(block)
        except BaseException:
            self.free()
            raise

    def free(self) -> None:
        for resource in self.resources:
            resource.destroy()
        while self._blocks:
            self.device.allocator.give_back(self._blocks.pop())

    def _need(self, resource: Bindable) -> _Need:
        """An image is padded to whole pages of `bufferImageGranularity`, so it never shares one with a buffer."""
        required = resource.requirements()
        page = self.device.limits.bufferImageGranularity if isinstance(resource, Image) else 1
        alignment = max(required.alignment, page, _LEAST_ALIGNMENT)
        size = required.size + _GUARD * (self.device.instance.checks_addresses and isinstance(resource, Buffer))
        return _Need(resource, align(size, page), alignment, self._memory_type(required.memoryTypeBits))

    def _memory_type(self, allowed: int) -> int:
        if allowed not in self._types:
            self._types[allowed] = self._best_type(allowed)
        return self._types[allowed]

    def _best_type(self, allowed: int) -> int:
        on_host = self._location == "host"
        needed = flags("MEMORY_PROPERTY", ["HOST_VISIBLE", "HOST_COHERENT"] if on_host else [])
        liked = flags("MEMORY_PROPERTY", ["HOST_CACHED" if on_host else "DEVICE_LOCAL"])
        memory = self.device.adapter.memory
        properties = [kind.propertyFlags for kind in memory.memoryTypes[0 : memory.memoryTypeCount]]
        judged = needed | lib.VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD  # that one takes a feature which we leave off
        fitting = [index for index, has in enumerate(properties) if allowed >> index & 1 and has & judged == needed]
        best = min(fitting, key=lambda index: not properties[index] & liked)
        return next(filter(self._is_unified, fitting), best)

    def _is_unified(self, memory_type: int) -> bool:
        properties: int = self.device.adapter.memory.memoryTypes[memory_type].propertyFlags
        return self._location == "unified" and properties & _UNIFIED == _UNIFIED

    def _allocate(self, block: list[tuple[_Need, int]]) -> None:
        device, needs = self.device, [need for need, _ in block]
        size, memory_type = max(offset + need.size for need, offset in block), needs[0].memory_type
        if self.size + size > device.adapter.heap_size(memory_type):
            raise Unavailable(f"{device.adapter.name} has no room for {size} more bytes of {self._location} memory.")
        addressed = any("SHADER_DEVICE_ADDRESS" in need.resource.usage for need in needs)
        kind = Kind(memory_type, self._location == "host" or self._is_unified(memory_type), addressed)
        taken = device.allocator.take(kind, size, max(need.alignment for need in needs))
        self._blocks.append(taken)
        self.size += size
        for need, offset in block:
            need.resource.bind(taken.slab.handle, taken.offset + offset, taken.slab.mapping)
            self.offsets[need.resource] = taken.slab.handle, taken.offset + offset, need.size


def align(value: int, alignment: int) -> int:
    """The first multiple of `alignment` from `value` on."""
    return -(-value // alignment) * alignment


def _pack(needs: list[_Need], block_size: int) -> list[list[tuple[_Need, int]]]:
    """Side by side, in blocks of at most `block_size`; a larger resource has a block to itself."""
    blocks: list[list[tuple[_Need, int]]] = []
    end = 0
    for need in needs:
        offset = align(end, need.alignment)
        if not blocks or offset + need.size > block_size:
            blocks.append([])
            offset = 0
        blocks[-1].append((need, offset))
        end = offset + need.size
    return blocks


def _place(needs: list[_Need], spans: Mapping[Bindable, Span]) -> list[tuple[_Need, int]]:
    """At the plan's offsets, moved up where real sizes and alignments demand it.

    A resource starts after the real end of everything that the plan puts wholly below it. So those that the plan keeps
    apart stay apart, whatever the device makes of their sizes, and where its estimates hold the layout is the plan's.
    """
    base = min(spans[need.resource].offset for need in needs)
    open_spans: list[tuple[int, int]] = []  # the planned and real ends of those not yet wholly below, in order
    floor, placed = 0, []
    for need in sorted(needs, key=lambda need: spans[need.resource].offset):
        span = spans[need.resource]
        below = bisect.bisect_right(open_spans, span.offset, key=lambda ends: ends[0])
        floor = max([floor, *(real_end for _, real_end in open_spans[:below])])
        del open_spans[:below]
        offset = align(max(span.offset - base, floor), need.alignment)
        bisect.insort(open_spans, (span.offset + span.size, offset + need.size))
        placed.append((need, offset))
    return placed
