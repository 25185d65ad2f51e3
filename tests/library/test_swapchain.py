"""Presenting, on a headless surface and in a real window."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import syncproof as sp
from syncproof.vulkan.api import lib
from syncproof_model.documents import Queue, Topology
from syncproof_model.documents.plan import barriers_in
from tests.library.support import TOPOLOGIES, compute, raster


def presenting(gpu, swapchain):
    graph, pipeline = gpu.graph(), raster(gpu)
    screen = graph.presents(swapchain)
    assert graph.presents(swapchain) is screen

    @graph.raster("draw").color_attachment.writes(screen, discard=True)
    def _(task):
        task.arguments.get("hook", lambda: None)()
        with task.recorder.rendering(screen) as recorder:
            recorder.bind(pipeline).draw(3)

    return graph, screen, graph.read_back(screen)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_frames_are_presented_and_resized_with_no_recompile(gpu_for, topology):
    gpu = gpu_for(topology)
    swapchain = gpu.swapchain((8, 4))
    graph, _, shot = presenting(gpu, swapchain)
    plan = graph.plan
    assert "PRESENT_SRC" in {entry.new_layout for entry in barriers_in(plan.packets)}
    for size in ((8, 4), (3, 5)):
        swapchain.resize(size)
        for _ in range(8):
            graph.execute()
        assert swapchain.extent == size and shot.get().shape == (*size[::-1], 4)
        assert (shot.get() == [0, 0, 255, 255]).all()
    assert graph.plan is plan


def test_semaphores_are_reused(gpu):
    graph, _, _ = presenting(gpu, gpu.swapchain((2, 2)))
    counts = []
    for _ in range(30):
        graph.execute()
        counts.append(gpu.device.live_objects()["Semaphore"])
    assert counts[10] == counts[-1]


def test_a_compute_shader_writes_the_swapchain_image(gpu, graph):
    class Paint(sp.Head):
        screen = sp.ImageId(sp.OVERWRITE)

    pipeline = compute(gpu, "void main() { imageStore(sp_image2D(push.screen), ivec2(0), vec4(0, 1, 0, 1)); }", Paint)
    screen = graph.presents(gpu.swapchain((1, 1)))
    task = graph.compute("paint", Paint(screen=screen)).on_queue("compute")
    task.executes(lambda task: task.recorder.bind(pipeline).dispatch(1))
    shot = graph.read_back(screen)
    for _ in range(6):
        graph.execute()
        assert shot.get().ravel().tolist() == [0, 255, 0, 255]


@pytest.mark.parametrize("when", ["recording", "submitting"])
def test_failed_frames_do_not_use_up_the_images(gpu, when):
    graph, screen, shot = presenting(gpu, gpu.swapchain((2, 2)))
    failing = [True]

    def fail(*_):
        if failing:
            raise KeyError("planted")

    last = graph.transfer("last").reads(screen).executes(fail if when == "recording" else lambda task: None)
    last.hints(boundary=True).before_submit(fail)
    for _ in range(6):
        with pytest.raises(KeyError, match="planted"):
            graph.execute()
    failing.clear()
    assert graph.execute().number == 0 and shot.get()[0, 0, 2] == 255


def test_a_swapchain_cannot_be_resized_during_execution(gpu):
    swapchain = gpu.swapchain((2, 2))
    graph, _, _ = presenting(gpu, swapchain)
    with pytest.raises(sp.Refused, match="cannot be resized while"):
        graph.execute(hook=lambda: swapchain.resize((4, 4)))


def answer_once(monkeypatch, gpu, command, result):
    """The driver's next `command` does nothing and gives `result`."""
    real, answers = gpu.device.vk.unchecked, [lambda *_: result]
    monkeypatch.setattr(gpu.device.vk, "unchecked", lambda n: answers.pop() if answers and n == command else real(n))


def test_an_outdated_swapchain_is_replaced_before_the_frame(gpu, monkeypatch):
    swapchain = gpu.swapchain((2, 2))
    graph, _, _ = presenting(gpu, swapchain)
    before = swapchain.handle
    answer_once(monkeypatch, gpu, "vkAcquireNextImageKHR", lib.VK_ERROR_OUT_OF_DATE_KHR)
    assert graph.execute().number == 0 and swapchain.handle is not before


@pytest.mark.parametrize(("result", "error"), [("VK_TIMEOUT", "gave back no"), ("VK_ERROR_SURFACE_LOST_KHR", "LOST")])
def test_a_failed_acquire_is_raised_and_the_next_frame_runs(gpu, monkeypatch, result, error):
    graph, _, _ = presenting(gpu, gpu.swapchain((2, 2)))
    answer_once(monkeypatch, gpu, "vkAcquireNextImageKHR", getattr(lib, result))
    with pytest.raises(Exception, match=error):
        graph.execute()
    assert graph.execute().number == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": (0, 4)}, "cannot have a swapchain of 0 x 4"),
        ({"size": (2, 2), "format": "R8_UINT"}, "no format R8_UINT; it has .*B8G8R8A8_UNORM"),
        ({"size": (2, 2), "mode": "SHARED_DEMAND_REFRESH"}, "every surface has FIFO"),
    ],
)
def test_what_the_surface_lacks_is_said(gpu, options, cause):
    with pytest.raises(sp.Unavailable, match=cause):
        gpu.swapchain(**options)


def test_a_device_without_graphics_cannot_present(gpu_for):
    with pytest.raises(sp.Unavailable, match="No graphics queue"):
        gpu_for(Topology((Queue("comp0", 0, ("compute",)),))).swapchain((2, 2))


def test_a_driver_without_the_surface_extension_says_so(gpu, monkeypatch):
    monkeypatch.setattr(gpu.device.instance, "extensions", frozenset())
    with pytest.raises(sp.Unavailable, match="no VK_KHR_xlib_surface"):
        gpu.swapchain((2, 2), sp.xlib(0, 0))


@pytest.mark.system
def test_a_real_window_shows_the_frame_and_follows_a_resize(display):
    script = Path(__file__).with_name("window.py")
    subprocess.run([sys.executable, script], env=os.environ | {"DISPLAY": display}, check=True, timeout=120)
