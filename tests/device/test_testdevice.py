"""The test device, driven by raw Vulkan calls as any program would drive it."""

import threading

import pytest

from syncproof.vulkan.api import NULL, VulkanError, lib, new, output
from syncproof.vulkan.swapchain import Swapchain
from syncproof_conformance.replay.commands import Commands
from syncproof_conformance.testdevice import TestDevice, driver, following, shuffled, starving
from syncproof_model.documents import TOPOLOGIES, Queue, Region, Topology

SECOND = 10**9


def semaphore(device, timeline=True):
    kind = new("VkSemaphoreTypeCreateInfo", semaphoreType=lib.VK_SEMAPHORE_TYPE_TIMELINE) if timeline else None
    return device.create("Semaphore", new("VkSemaphoreCreateInfo", pNext=kind))


def submit(device, queue, waits=(), signals=(), fence=NULL, commands=()):
    def operations(pairs):
        stage = lib.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT
        return [new("VkSemaphoreSubmitInfo", semaphore=s, value=value, stageMask=stage) for s, value in pairs]

    info = new(
        "VkSubmitInfo2",
        pCommandBufferInfos=[new("VkCommandBufferSubmitInfo", commandBuffer=c) for c in commands],
        pWaitSemaphoreInfos=operations(waits),
        pSignalSemaphoreInfos=operations(signals),
    )
    device.vk.vkQueueSubmit2(device.queues[queue].handle, 1, info, fence)


def wait(device, timeline, value, timeout=60 * SECOND):
    return device.vk.vkWaitSemaphores(
        device.handle, new("VkSemaphoreWaitInfo", pSemaphores=[timeline], pValues=[value]), timeout
    )


def test_any_topology_is_presented_to_the_loader():
    queues = [Queue("c", 7, ("compute",)), *(Queue(f"t{n}", 3, ("transfer",)) for n in range(5))]
    with TestDevice(Topology(tuple(queues))) as device:
        assert [(sorted(f.caps), f.count) for f in device.adapter.families] == [
            (["transfer"], 5),
            (["compute", "transfer"], 1),
        ]
        assert len({queue.handle for queue in device.queues.values()}) == 6
    assert device.take_messages() == []


@pytest.mark.parametrize("victim", ["gfx0", "comp0", "copy0"])
def test_a_starved_queue_runs_last(device, victim):
    device.set_order(starving(victim))
    for queue in [*device.queues] * 2:
        submit(device, queue)
    assert device.history == []
    device.wait_idle()
    assert device.history[-2:] == [victim, victim]


def test_an_order_depends_on_its_seed_and_nothing_else(device):
    def history(seed):
        device.set_order(shuffled(seed))
        for queue in [*device.queues] * 4:
            submit(device, queue)
        device.wait_idle()
        return tuple(device.history)

    assert history(1) == history(1)
    assert len({history(seed) for seed in range(8)}) > 4


@pytest.mark.parametrize("timeline", [True, False])
def test_no_order_breaks_a_wait(device, timeline):
    link = semaphore(device, timeline)
    device.set_order(following(["copy0", "comp0", "gfx0"]))
    submit(device, "gfx0", signals=[(link, 1)])
    submit(device, "comp0", waits=[(link, 1)])
    submit(device, "copy0")
    device.wait_idle()
    assert device.history == ["copy0", "gfx0", "comp0"]
    device.destroy(link)


def test_a_host_wait_runs_no_more_than_it_needs(device):
    timeline, fence = semaphore(device), device.create("Fence", new("VkFenceCreateInfo"))
    submit(device, "gfx0", signals=[(timeline, 1)])
    submit(device, "gfx0", fence=fence)
    submit(device, "gfx0")
    assert (wait(device, timeline, 1), len(device.history)) == (lib.VK_SUCCESS, 1)
    assert (device.vk.vkWaitForFences(device.handle, 1, [fence], True, 60 * SECOND), len(device.history)) == (0, 2)
    assert wait(device, timeline, 2, timeout=1000) == lib.VK_TIMEOUT
    device.wait_idle()
    device.destroy(timeline, fence)


def test_one_poll_disturbs_nothing_and_polling_on_makes_progress(device):
    timeline = semaphore(device)
    submit(device, "gfx0", signals=[(timeline, 1)])

    def value():
        return output("uint64_t", device.vk.vkGetSemaphoreCounterValue, device.handle, timeline)

    assert (value(), device.history) == (0, [])
    value()
    assert device.history == ["gfx0"]
    device.wait_idle()
    device.destroy(timeline)


def test_threads_submit_and_wait_while_the_host_lets_them_start(device):
    gate, *timelines = (semaphore(device) for _ in range(4))
    results = []

    def work(queue, own, other):
        for value in range(1, 31):
            submit(device, queue, waits=[(gate, 1), (other, value - 1)], signals=[(own, value)])
        results.append(wait(device, own, 30))

    threads = [
        threading.Thread(target=work, args=(q, timelines[n], timelines[n - 1])) for n, q in enumerate(device.queues)
    ]
    for thread in threads:
        thread.start()
    assert device.history == []
    device.vk.vkSignalSemaphore(device.handle, new("VkSemaphoreSignalInfo", semaphore=gate, value=1))
    for thread in threads:
        thread.join()
    assert (results, len(device.history)) == ([lib.VK_SUCCESS] * 3, 90)
    device.wait_idle()
    device.destroy(gate, *timelines)
    device.close()  # so that no other test meets what the layer made of these racing waits and signals


def test_what_would_hang_a_gpu_loses_the_device(monkeypatch):
    monkeypatch.setattr(driver, "_STUCK_SECONDS", 0)
    with TestDevice(TOPOLOGIES["single"], validate=False) as device:
        submit(device, "gfx0", waits=[(semaphore(device), 1)])
        with pytest.raises(VulkanError, match="DEVICE_LOST"):
            device.wait_idle()


def test_a_present_runs_what_it_waits_for_across_queues(device):
    transition, swapchain, link = Commands(device), Swapchain(device, (8, 8)), semaphore(device, timeline=False)
    pool = device.create("CommandPool", new("VkCommandPoolCreateInfo"))
    info = new("VkCommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
    commands = output("VkCommandBuffer", device.vk.vkAllocateCommandBuffers, device.handle, info)
    shown = swapchain.acquire()
    transition.barrier(shown.image, Region(), layouts=("UNDEFINED", "PRESENT_SRC"))
    device.vk.vkBeginCommandBuffer(commands, new("VkCommandBufferBeginInfo"))
    transition.record(commands)
    device.vk.vkEndCommandBuffer(commands)
    submit(device, "comp0", waits=[(shown.acquired, 0)], signals=[(link, 0)])
    submit(device, "gfx0", waits=[(link, 0)], signals=[(shown.rendered, 0)], commands=[commands])
    swapchain.present(shown)
    assert device.history == ["comp0", "gfx0"]
    swapchain.destroy()
    device.destroy(pool, link)
