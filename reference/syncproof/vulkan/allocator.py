"""Allocations of device memory, of which a device may allow only 4,096.

While half of that number is left, each block is an allocation of its own, which is the easiest to follow in a debugger.
After that a small block is a slot of a slab: one allocation, cut into equal slots whose size is a power of two.
A production engine would use a general sub-allocator from the start.
"""

import threading
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from syncproof.vulkan.adapter import Adapter
from syncproof.vulkan.api import NULL, WHOLE_SIZE, Functions, Handle, VulkanError, ffi, lib, new, output
from syncproof_model.documents import Unavailable

_MOST_SLOTS, _LARGEST_SLAB = 256, 64 << 20


class Owner(Protocol):
    """What an allocator needs of its device."""

    adapter: Adapter
    handle: Handle
    vk: Functions
    limits: Any
    max_allocation_size: int

    def adopt(self, handle: Handle) -> Handle: ...

    def destroy(self, *handles: Handle) -> None: ...

    def require_within(self, count: int, what: str, limit: int) -> None: ...


class Kind(NamedTuple):
    """What blocks must have in common to share an allocation."""

    memory_type: int
    mapped: bool
    addressed: bool


@dataclass(eq=False)
class _Slab:
    kind: Kind
    slot_size: int
    slots: int
    handle: Handle
    mapping: Any
    free: list[int]
    """The offsets of the slots that are not in use."""


@dataclass(frozen=True)
class Block:
    """Bytes of an allocation, from `offset` on."""

    slab: _Slab
    offset: int


class Allocator:
    """Any thread may take and give back blocks."""

    def __init__(self, device: Owner) -> None:
        self._device, self._lock, self._count = device, threading.Lock(), 0
        self._with_room: dict[tuple[Kind, int], list[_Slab]] = defaultdict(list)

    def take(self, kind: Kind, size: int, alignment: int) -> Block:
        """A slot starts at a multiple of its size, so it has any alignment up to that."""
        with self._lock:
            slot_size = 1 << (max(size, alignment) - 1).bit_length()
            slots = min(_MOST_SLOTS, _LARGEST_SLAB // slot_size)
            if slots < 2 or self._count < self._device.limits.maxMemoryAllocationCount // 2:
                slot_size, slots = size, 1
            if slots == 1:
                slab = self._allocate(kind, slot_size, slots)
                return Block(slab, slab.free.pop())
            with_room = self._with_room[kind, slot_size]
            if not with_room:
                with_room.append(self._allocate(kind, slot_size, slots))
            slab = with_room[-1] if len(with_room[-1].free) > 1 else with_room.pop()
            return Block(slab, slab.free.pop())

    def give_back(self, block: Block) -> None:
        """An allocation is freed with the last of its blocks."""
        with self._lock:
            slab = block.slab
            slab.free.append(block.offset)
            if len(slab.free) == slab.slots:
                self._device.destroy(slab.handle)
                self._count -= 1
                if slab.slots > 1:
                    self._with_room[slab.kind, slab.slot_size].remove(slab)
            elif len(slab.free) == 1:
                self._with_room[slab.kind, slab.slot_size].append(slab)

    def _allocate(self, kind: Kind, slot_size: int, slots: int) -> _Slab:
        device, size = self._device, slot_size * slots
        device.require_within(self._count + 1, "memory allocations", device.limits.maxMemoryAllocationCount)
        no_room = Unavailable(f"{device.adapter.name} has no room for {size} more bytes of memory.")
        if size > min(device.max_allocation_size, device.adapter.heap_size(kind.memory_type)):
            raise no_room
        addressing = new("VkMemoryAllocateFlagsInfo", flags=lib.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT * kind.addressed)
        info = new("VkMemoryAllocateInfo", pNext=addressing, allocationSize=size, memoryTypeIndex=kind.memory_type)
        handle, mapping = NULL, None
        try:
            handle = device.adopt(output("VkDeviceMemory", device.vk.vkAllocateMemory, device.handle, info, NULL))
            if kind.mapped:
                pointer = output("void *", device.vk.vkMapMemory, device.handle, handle, 0, WHOLE_SIZE, 0)
                mapping = ffi.cast("char *", pointer)
        except VulkanError as error:
            device.destroy(handle)
            raise no_room from error
        self._count += 1
        return _Slab(kind, slot_size, slots, handle, mapping, list(range(0, size, slot_size)))
