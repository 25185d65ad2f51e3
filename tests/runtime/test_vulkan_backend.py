"""The Vulkan provider, on the test device. Its fixture fails a test that leaves a layer message or an object."""

import gc
import re
import sys
from array import array
from pathlib import Path

import pytest

from syncproof.compiler import Options
from syncproof.runtime import (
    Callbacks,
    Declaration,
    DeviceLost,
    Rejected,
    Scheduler,
    Semaphore,
    SwapchainImage,
    TimedOut,
    Unschedulable,
)
from syncproof.vulkan.api import VulkanError, lib, new
from syncproof.vulkan.backend import VulkanBackend
from syncproof.vulkan.backend_barriers import vulkan_layouts
from syncproof.vulkan.memory import Memory
from syncproof.vulkan.resources import Buffer, Image
from syncproof_conformance.testdevice import TestDevice, starving
from syncproof_model.documents import (
    Barrier,
    Graph,
    InvalidInput,
    Repeat,
    Resource,
    Signal,
    SwapchainOperation,
    Wait,
    resolve_graph,
)
from tests.runtime.frames import ALL, DISCRETE, GRAPH, PLAN, SIZE, WRITE, Scene, idle_graph, packet, plan_of

INDIRECT = ("DRAW_INDIRECT",)


@pytest.mark.parametrize("starved", ["gfx0", "comp0", "copy0"])
def test_the_frame_gives_right_data_whichever_queue_is_held_back(device, starved):
    device.set_order(starving(starved))
    with Scene(device) as scene, Scheduler(VulkanBackend(device)) as scheduler:
        program = scheduler.admit(scene.declare(), PLAN)
        assert [scene.run(scheduler, program).number for _ in range(3)] == [0, 1, 2]


@pytest.mark.parametrize(("layout", "words"), [(None, "not the same in every frame"), ("PREINITIALIZED", "it is PREI")])
def test_a_transfer_that_vulkan_cannot_spell_is_refused(layout, words):
    with pytest.raises(Unschedulable, match=words):
        vulkan_layouts(Barrier("image", src_family=0, dst_family=1, old_layout=layout, new_layout=layout))


def test_the_frame_gives_wrong_data_if_a_needed_wait_is_elided(device, monkeypatch):
    monkeypatch.setattr("syncproof.runtime.elision.inherits", lambda _, need: need.wait.queue == "copy0")
    device.set_order(starving("copy0"))
    with Scene(device) as scene, Scheduler(VulkanBackend(device)) as scheduler, pytest.raises(AssertionError):
        scene.run(scheduler, scheduler.admit(scene.declare(), PLAN))
    assert device.take_messages()


def test_stage_limited_semaphores_carry_logically_earlier_and_later_stages(device):
    """Only an indirect read follows `DRAW_INDIRECT` by name, but a shader's does by logical order."""
    plan = plan_of(packet("copy0", signal=Signal(1, ("COPY",))), packet("comp0", waits=[Wait("copy0", 1, INDIRECT)]))
    with Scheduler(backend := VulkanBackend(device)) as scheduler:
        scheduler.execute(scheduler.admit(Declaration(), plan))
        done = backend.timelines["copy0"].done
        batch = backend.prepare(
            "comp0", [Semaphore(done, 1, INDIRECT), Semaphore(done, 1, ("TOP_OF_PIPE",))], [Semaphore(done)]
        )
        indirect, top = (wait.stageMask for wait in batch.valued[1:])
    assert indirect & lib.VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT
    assert not indirect & (lib.VK_PIPELINE_STAGE_2_FRAGMENT_SHADER_BIT | lib.VK_PIPELINE_STAGE_2_COPY_BIT)
    assert top & lib.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT


def test_barriers_are_lowered_to_the_structure_of_their_resource(device):
    depth = Resource("depth", "image", format="D32_SFLOAT_S8_UINT", extent=(4, 4, 1), mips=3, layers=2)
    graph = Graph((depth, Resource("data", "buffer", 64), Resource("name", "domain")), ())
    barriers = [
        Barrier("name", ("COPY",), src_family=0, dst_family=1),
        Barrier("data", bytes=(8, 8), src_family=1, dst_family=1),
        Barrier("data", bytes=(16, 48), src_family=0, dst_family=2),
        Barrier(
            "depth", mips=(1, None), layers=(1, 1), aspects=("STENCIL",), old_layout="UNDEFINED", new_layout="GENERAL"
        ),
    ]
    with Scheduler(backend := VulkanBackend(device)) as scheduler:
        resolved = scheduler.admit(Declaration(graph), plan_of()).graph
        info = backend.lower(resolved, barriers).info
        with pytest.raises(Unschedulable, match="family 7"):
            backend.lower(resolved, [Barrier("data", src_family=0, dst_family=7)])
    assert (info.memoryBarrierCount, info.bufferMemoryBarrierCount, info.imageMemoryBarrierCount) == (1, 2, 1)
    buffers = [(b.offset, b.size, b.dstQueueFamilyIndex) for b in info.pBufferMemoryBarriers[0:2]]
    assert buffers == [(8, 8, 2**32 - 1), (16, 2**64 - 1, 2)]
    part = info.pImageMemoryBarriers.subresourceRange
    assert (part.aspectMask, part.baseMipLevel, part.levelCount, part.baseArrayLayer) == (4, 1, 2**32 - 1, 1)


@pytest.mark.parametrize(
    ("layout", "families", "repeated_from"),
    [
        ("GENERAL", (None, None), [lib.VK_PIPELINE_STAGE_2_COPY_BIT]),
        ("GENERAL", (1, 0), [lib.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT]),
        ("GENERAL", (0, 1), []),
        ("UNDEFINED", (None, None), [lib.VK_PIPELINE_STAGE_2_COPY_BIT]),
    ],
    ids=["plain", "acquire", "release", "no transition"],
)
def test_a_driver_that_loses_indirect_barriers_gets_them_again(device, monkeypatch, layout, families, repeated_from):
    calls = []
    monkeypatch.setattr(device.adapter, "loses_indirect_barriers", True)
    monkeypatch.setattr(device.vk, "vkCmdPipelineBarrier2", lambda _, info: calls.append(info))
    barriers = [
        Barrier("seed", ("COPY",), WRITE, ALL, ("MEMORY_READ",), None, None, *families),
        Barrier("picture", old_layout="UNDEFINED", new_layout=layout),
    ]
    with Scheduler(backend := VulkanBackend(device)):
        backend.begin("gfx0", 0).barriers(backend.lower(resolve_graph(GRAPH), barriers))
    repeats = [info.pMemoryBarriers for info in calls[1:]]
    assert [entry.srcStageMask for entry in repeats] == repeated_from
    assert all(entry.dstAccessMask == lib.VK_ACCESS_2_INDIRECT_COMMAND_READ_BIT for entry in repeats)


def test_a_swapchain_images_semaphores_are_waited_for_and_signalled(device):
    screen = Resource("screen", "image", format="R8G8B8A8_UNORM", extent=(4, 4, 1), lifetime="swapchain")
    operation, transition = (SwapchainOperation("screen"),), Barrier("screen", ALL, (), ALL, (), "UNDEFINED", "GENERAL")
    plan = plan_of(packet("gfx0", transition, acquires=operation, presents=operation), repeat=Repeat(1))
    acquired, rendered = (device.create("Semaphore", new("VkSemaphoreCreateInfo")) for _ in range(2))
    memory = Memory(device, [Image(device, screen.format, screen.extent, ["TRANSFER_DST"]) for _ in range(2)])
    device.set_order(starving("copy0"))
    with Scheduler(VulkanBackend(device)) as scheduler:
        program = scheduler.admit(Declaration(Graph((screen,), ())), plan)
        for image in memory.resources:
            scheduler.submit_outside("copy0", signals=[Semaphore(acquired)])
            scheduler.execute(program, {"screen": SwapchainImage(image, acquired, rendered)})
            scheduler.wait(scheduler.submit_outside("comp0", waits=[Semaphore(rendered)]))
    assert device.history == ["copy0", "gfx0", "comp0"] * 2
    device.destroy(acquired, rendered)
    memory.free()


def test_an_uploads_staging_memory_lives_until_the_copy_has_run(device):
    memory = Memory(device, [target := Buffer(device, SIZE, ["TRANSFER_DST"])], "host")
    declaration = Declaration(Graph((Resource("data", "buffer", SIZE, lifetime="persistent"),), ()))
    declaration.add_upload("load", "data", b"sync", offset=3)
    declaration.add_upload("more", "data", array("B", b"proof"), offset=7)
    with Scheduler(VulkanBackend(device)) as scheduler:
        scheduler.execute(scheduler.admit(declaration, options=Options(default_queue="copy0")), {"data": target})
        assert device.live_objects()["Buffer"] == 2
        scheduler.wait_idle()
        assert (device.live_objects()["Buffer"], target.mapped[3:12]) == (1, b"syncproof")
        declaration.attach("load", Callbacks(lambda recorder: recorder.upload("data", b"too far", SIZE - 1)))
        with pytest.raises(InvalidInput, match="cannot upload 7 bytes"):
            scheduler.execute(scheduler.admit(declaration), {"data": target})
    memory.free()


def test_asking_twice_about_finished_work_raises_no_false_hazard(device):
    with Scene(device) as scene, Scheduler(backend := VulkanBackend(device)) as scheduler:
        program = scheduler.admit(scene.declare(), PLAN)
        for number in range(1, 4):
            with scheduler.begin(program, scene.resources) as attempt:
                attempt.record()
                attempt.submit(0)
                assert backend.wait({"copy0": number - 1}, 1)
                assert backend.completed("copy0") == number - 1
                attempt.submit_all()


def test_a_wait_times_out(device):
    kind = new("VkSemaphoreTypeCreateInfo", semaphoreType=lib.VK_SEMAPHORE_TYPE_TIMELINE)
    gate = device.create("Semaphore", new("VkSemaphoreCreateInfo", pNext=kind))
    with Scheduler(VulkanBackend(device)) as scheduler:
        token = scheduler.submit_outside("gfx0", waits=[Semaphore(gate, 1)])
        with pytest.raises(TimedOut):
            scheduler.wait(token, timeout=0.01)
        assert not scheduler.is_complete(token)
        device.vk.vkSignalSemaphore(device.handle, new("VkSemaphoreSignalInfo", semaphore=gate, value=1))
    device.destroy(gate)


@pytest.mark.parametrize(
    ("command", "result", "error"),
    [
        ("vkQueueSubmit2", "OUT_OF_HOST_MEMORY", Rejected),
        ("vkQueueSubmit2", "UNKNOWN", VulkanError),
        ("vkBeginCommandBuffer", "OUT_OF_DEVICE_MEMORY", VulkanError),
        ("vkEndCommandBuffer", "OUT_OF_DEVICE_MEMORY", VulkanError),
        *((name, "DEVICE_LOST", DeviceLost) for name in ("vkQueueSubmit2", "vkWaitSemaphores")),
    ],
)
def test_the_drivers_results_become_the_schedulers_errors(device, monkeypatch, command, result, error):
    real, failing = device.vk.unchecked, [getattr(lib, f"VK_ERROR_{result}")]

    def once(*arguments):
        return failing.pop() if failing else real(command)(*arguments)

    monkeypatch.setattr(device.vk, "unchecked", lambda name: once if name == command else real(name))
    with Scheduler(VulkanBackend(device)) as scheduler:
        with pytest.raises(error):
            scheduler.wait(scheduler.submit_outside("gfx0"))
        assert scheduler.suspended == (error is DeviceLost or result == "UNKNOWN")
        device.wait_idle()


def test_a_device_that_was_closed_first_counts_as_lost():
    with TestDevice(DISCRETE) as device:
        scheduler = Scheduler(VulkanBackend(device))
        program = scheduler.admit(Declaration(), plan_of(packet("gfx0"), repeat=Repeat(2)), timestamps=True)
        scheduler.execute(program)
    with pytest.raises(DeviceLost, match="closed"):
        scheduler.execute(program)
    scheduler.close()


def test_ten_thousand_frames_run_in_flat_memory():
    """Python's heap and Vulkan's objects. The layer is off, since it is slow and keeps a history of its own."""
    tasks = Callbacks(lambda recorder: (recorder.retain(bytes(100)), recorder.on_complete(int)))
    plan = plan_of(
        packet("copy0", "a", signal=1, waits=[Wait("gfx0", 1, frames_ago=1)]),
        packet("comp0", signal=1, waits=[("copy0", 1)]),
        packet("gfx0", signal=1, waits=[("comp0", 1)]),
        repeat=Repeat(3),
    )
    with TestDevice(DISCRETE, validate=False) as device, Scheduler(VulkanBackend(device)) as scheduler:
        program, marks = scheduler.admit(Declaration(idle_graph("a"), {"a": tasks}), plan), []
        for frames in (1000, 9000):
            for _ in range(frames):
                scheduler.execute(program)
            gc.collect()
            marks.append((sys.getallocatedblocks(), device.live_objects()))
    assert program.frames == 10_000
    assert marks[1][0] - marks[0][0] < 1000
    assert marks[1][1] == marks[0][1]


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[2] / "docs" / "runtime.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    assert (names["program"].frames, names["device"].take_messages()) == (1, [])
