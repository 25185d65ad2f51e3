"""Clocks that wrap, timeline values that skip, and memory on a device with few allocations."""

import itertools
import random

import pytest

from syncproof.runtime import Scheduler
from syncproof.vulkan.api import lib
from syncproof.vulkan.backend import VulkanBackend
from syncproof.vulkan.backend_clock import Clock
from syncproof.vulkan.memory import Memory
from syncproof.vulkan.names import flags
from syncproof.vulkan.resources import Buffer, Image
from syncproof_conformance.testdevice import TestDevice, Traits
from syncproof_model.documents import TOPOLOGIES, InvalidInput, Unavailable
from tests.runtime.test_telemetry import timed

WRAP = 1 << 36


def test_a_wrap_within_a_packet_or_between_two_leaves_no_gap():
    clock = Clock([36, 0, 36], 1.0)
    assert clock.nanoseconds([WRAP - 30, WRAP - 20], 0) == [WRAP - 30, WRAP - 20]
    assert clock.nanoseconds([5, 9], 10) == [WRAP + 5, WRAP + 9]
    assert clock.nanoseconds([WRAP - 10, 2], 5) == [WRAP - 10, WRAP + 2]  # another queue's, read later


def test_the_hosts_clock_counts_the_wraps_of_a_long_pause():
    clock = Clock([36], 2.5)
    (before,), (after,) = clock.nanoseconds([100], 0), clock.nanoseconds([96], WRAP * 3 * 5 // 2 + 10**9)
    assert after - before == (3 * WRAP - 4) * 2.5


def test_queues_with_different_bits_share_one_clock():
    clock = Clock([64, 36], 1.0)
    assert [clock.nanoseconds([tick], 0) for tick in (7 * WRAP + 50, 60)] == [[50], [60]]


def test_large_counts_keep_their_last_nanosecond():
    clock, large = Clock([64], 1.0), 2**61 + 1
    assert [clock.nanoseconds([tick], 0) for tick in (large, large + 2)] == [[large], [large + 2]]


@pytest.mark.parametrize("bits", [0, 12, 36])
def test_frames_are_timed_with_any_number_of_bits(bits):
    with TestDevice(TOPOLOGIES["discrete"], traits=Traits(timestamp_bits=bits)) as device:
        lengths = [packet.gpu.length for frame in timed(device).frames for packet in frame.packets if packet.gpu]
        assert len(lengths) == (16 if bits else 0) and all(0 <= length < 1 << bits for length in lengths)
        assert device.take_messages() == []


def test_skips_of_a_timeline_do_not_add_up_to_more_than_the_device_allows(device):
    with Scheduler(VulkanBackend(device)) as scheduler:
        scheduler.submit_outside("gfx0", value=2**30 - 1)
        with pytest.raises(InvalidInput, match="as far as 1073741823"):
            scheduler.submit_outside("gfx0", value=2**31 + 5)
        assert [scheduler.submit_outside("gfx0", value=value).value for value in (None, 2**30 + 1)] == [
            2**30,
            2**30 + 1,
        ]


def test_a_submission_has_its_queue_to_itself(device, monkeypatch):
    held = []
    with Scheduler(VulkanBackend(device)) as scheduler:
        real = device._driver.queues.submit
        note = lambda name, batches: (held.append(device.queues[name].lock.locked()), real(name, batches))  # noqa: E731
        monkeypatch.setattr(device._driver.queues, "submit", note)
        scheduler.submit_outside("copy0")
    assert held == [True]


def test_blocks_that_share_allocations_never_share_bytes_or_pages(device):
    rng, live, page = random.Random(0), [], device.limits.bufferImageGranularity
    for _ in range(1500):
        if live and rng.random() < 0.35:
            live.pop(rng.randrange(len(live))).free()
        elif rng.random() < 0.5:
            live.append(Memory(device, [Image(device, "R8_UNORM", (rng.randint(1, 600), 600, 1), ["SAMPLED"])]))
        else:
            live.append(Memory(device, [Buffer(device, rng.choice([1, 300, page // 2, page]), ["TRANSFER_SRC"])]))
    places = sorted(
        (hash(handle), start, size, type(r) is Image) for m in live for r, (handle, start, size) in m.offsets.items()
    )
    assert len(places) > device.limits.maxMemoryAllocationCount
    for (first, start, size, is_image), (second, following, _, next_is_image) in itertools.pairwise(places):
        unit = 1 if is_image == next_is_image else page
        assert first != second or (start + size - 1) // unit < following // unit
    for memory in live:
        memory.free()


def test_a_memory_type_that_needs_a_feature_is_passed_over(device):
    plain = flags("MEMORY_PROPERTY", ["HOST_VISIBLE", "HOST_COHERENT"])
    special = plain | lib.VK_MEMORY_PROPERTY_HOST_CACHED_BIT | lib.VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD
    device.adapter.memory.memoryTypeCount, device.adapter.memory.memoryTypes[0:2] = 2, [(plain, 0), (special, 0)]
    assert Memory(device, [], "host")._memory_type(0b11) == 0


def test_past_the_last_allocation_the_device_is_not_asked():
    traits = Traits(limits={"maxMemoryAllocationCount": 1})
    with TestDevice(TOPOLOGIES["single"], traits=traits) as device:
        Memory(device, [Buffer(device, 4, ["TRANSFER_SRC"])])
        with pytest.raises(Unavailable, match="2 memory allocations"):
            Memory(device, [Buffer(device, 4000, ["TRANSFER_SRC"])])
        assert device.take_messages() == []


def test_blocks_are_no_larger_than_an_allocation_may_be():
    with TestDevice(TOPOLOGIES["single"], traits=Traits(limits={"maxMemoryAllocationSize": 4096})) as device:
        Memory(device, [Buffer(device, 3000, ["TRANSFER_SRC"]) for _ in range(3)])
        assert (device.live_objects()["DeviceMemory"], device.take_messages()) == (3, [])
