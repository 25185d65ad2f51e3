"""Each result that a window system may give, answered below the validation layer so that it judges what follows."""

import pytest

import syncproof as sp
from syncproof.vulkan.api import NULL, VulkanError, lib
from tests.library.test_swapchain import presenting


def answer(device, monkeypatch, command, result, times=1, *, after_doing_it=False):
    """The test device's next calls of `command` give `result`."""
    real, answers = device._driver._real[command], [getattr(lib, result)] * times

    def call(*arguments):
        outcome = real(*arguments) if after_doing_it or not answers else None
        return answers.pop() if answers else outcome

    monkeypatch.setitem(device._driver._real, command, call)


@pytest.mark.parametrize(
    ("command", "result", "done"),
    [
        ("vkAcquireNextImageKHR", "VK_SUBOPTIMAL_KHR", True),
        ("vkAcquireNextImageKHR", "VK_ERROR_OUT_OF_DATE_KHR", False),
        ("vkQueuePresentKHR", "VK_SUBOPTIMAL_KHR", True),
        ("vkQueuePresentKHR", "VK_ERROR_OUT_OF_DATE_KHR", True),
    ],
)
def test_a_changed_window_costs_no_frame(gpu, monkeypatch, command, result, done):
    swapchain = gpu.swapchain((2, 2))
    (graph, _, shot), before = presenting(gpu, swapchain), swapchain.handle
    answer(gpu.device, monkeypatch, command, result, after_doing_it=done)
    assert [graph.execute().number for _ in range(3)] == [0, 1, 2]
    assert swapchain.handle is not before and shot.get()[0, 0, 2] == 255


def test_a_window_that_never_settles_is_an_error_and_the_next_frame_runs(gpu, monkeypatch):
    graph, _, _ = presenting(gpu, gpu.swapchain((2, 2)))
    with monkeypatch.context() as patch, pytest.raises(VulkanError, match="OUT_OF_DATE"):
        answer(gpu.device, patch, "vkAcquireNextImageKHR", "VK_ERROR_OUT_OF_DATE_KHR", times=100)
        graph.execute()
    assert graph.execute().number == 0


def test_a_failed_replacement_retires_the_old_swapchain_all_the_same(gpu, monkeypatch):
    swapchain, real, olds = gpu.swapchain((2, 2)), gpu.device.vk.vkCreateSwapchainKHR, []
    graph, _, _ = presenting(gpu, swapchain)

    def create(device, info, *rest):
        olds.append(info.oldSwapchain)
        if len(olds) == 1:
            raise VulkanError("vkCreateSwapchainKHR", lib.VK_ERROR_OUT_OF_DEVICE_MEMORY)
        return real(device, info, *rest)

    monkeypatch.setattr(gpu.device.vk, "vkCreateSwapchainKHR", create)
    with pytest.raises(VulkanError):
        swapchain.resize((4, 4))
    graph.execute()
    assert olds[1:] == [NULL]


def test_a_refused_size_is_forgotten(gpu):
    swapchain = gpu.swapchain((2, 2))
    with pytest.raises(sp.Unavailable, match="minimized"):
        swapchain.resize((0, 0))
    swapchain.recreate()
    assert swapchain.extent == (2, 2)


def test_the_fence_of_an_unfinished_acquire_is_not_reset(gpu, monkeypatch):
    graph, _, _ = presenting(gpu, gpu.swapchain((2, 2)))
    graph.execute()
    answer(gpu.device, monkeypatch, "vkWaitForFences", "VK_TIMEOUT")
    with pytest.raises(TimeoutError):
        graph.execute()
    assert graph.execute().number == 1


@pytest.mark.parametrize(("command", "queues"), [("vkQueuePresentKHR", 1), ("vkQueueWaitIdle", 3)])
def test_a_swapchain_has_the_queues_that_it_uses_to_itself(gpu, monkeypatch, command, queues):
    """Another thread may be submitting. The test device makes a `vkQueueWaitIdle` of a `vkDeviceWaitIdle`."""
    swapchain, driver, held = gpu.swapchain((2, 2)), gpu.device._driver, []
    table = driver._real if command == "vkQueuePresentKHR" else vars(driver._vk)
    real = table[command]

    def call(*arguments):
        held.append(sum(queue.lock.locked() for queue in gpu.device.queues.values()))
        return real(*arguments)

    monkeypatch.setitem(table, command, call)
    presenting(gpu, swapchain)[0].execute()
    swapchain.resize((4, 4))
    assert held == [queues]


def test_nothing_is_submitted_while_the_window_is_minimized(gpu, monkeypatch):
    swapchain = gpu.swapchain((2, 2))
    (graph, _, _), minimized = presenting(gpu, swapchain), swapchain._capabilities()
    minimized.currentExtent = minimized.maxImageExtent = 0, 0
    with monkeypatch.context() as patch:
        answer(gpu.device, patch, "vkAcquireNextImageKHR", "VK_ERROR_OUT_OF_DATE_KHR")
        patch.setattr(swapchain, "_capabilities", lambda: minimized)
        for _ in range(2):
            with pytest.raises(sp.Unavailable, match="minimized"):
                graph.execute()
    assert graph.execute().number == 0
