"""Swapchains: acquiring, presenting, and the semaphores that go with them."""

from syncproof_fuzz.streams import Attachment, Batch, Commands, Subpass, SubpassDependency, Sync
from syncproof_fuzz.streams.shapes import struct
from tests.recordings.twins import (
    COPY_READ,
    DRAWN,
    FILLED,
    OUTPUT,
    RAW,
    WAR,
    read,
    twin,
)

PRESENT = "PRESENT_SRC"


def cleared(s, target, *, source="CLEAR", destination="", old="UNDEFINED", final=PRESENT):
    commands = Commands(s)
    commands.barrier(source, FILLED, target, (old, "GENERAL"))
    commands.clear(target)
    commands.barrier(FILLED, destination, target, ("GENERAL", final))
    return commands


def frame(s, swapchain, images, index, acquired=0, rendered=0, fence=0, stages="ALL_COMMANDS", **more):
    acquired, rendered = acquired or s.semaphore(), rendered or s.semaphore()
    s.acquire(swapchain, index, acquired)
    cleared(s, images[index], **more).submit([Sync(acquired, 0, "CLEAR")], [Sync(rendered, 0, stages)], fence)
    s.present(swapchain, index, rendered)


def shown_once(s):
    swapchain, images = s.swapchain()
    for index in range(len(images)):
        frame(s, swapchain, images, index)
    return swapchain, images


@twin(WAR, "vkAcquireNextImageKHR", each={"first frame": lambda s: s.swapchain(), "later frame": shown_once})
def test_the_first_transition_chains_with_the_wait_for_the_image(s, c, wrong, start):
    frame(s, *start(s), 0, source="TOP_OF_PIPE" if wrong else "CLEAR")


@twin(WAR, "renderpass-implicit-dependencies")
def test_so_does_that_of_a_render_pass(s, c, wrong):
    (swapchain, images), acquired, rendered = s.swapchain(), s.semaphore(), s.semaphore()
    s.acquire(swapchain, 0, acquired)
    first = [SubpassDependency(None, 0, OUTPUT, DRAWN)] * (not wrong)
    attachment = Attachment(images[0].at(layout="UNDEFINED"), final=PRESENT)
    with c.render_pass([attachment], [Subpass([(0, "COLOR_ATTACHMENT_OPTIMAL")])], first):
        c.draw()
    c.submit([Sync(acquired, 0, OUTPUT)], [Sync(rendered)], old=True)
    s.present(swapchain, 0, rendered)


@twin(WAR, "vkAcquireNextImageKHR")
def test_an_acquire_frees_the_image_of_its_index(s, c, wrong):
    (swapchain, images), acquired = shown_once(s), s.semaphore()
    s.acquire(swapchain, 1, acquired)
    cleared(s, images[int(not wrong)]).submit([Sync(acquired)])


@twin(WAR, "vkAcquireNextImageKHR")
def test_an_image_may_be_acquired_with_a_fence(s, c, wrong):
    (swapchain, images), fence = shown_once(s), s.fence()
    s.acquire(swapchain, 0, fence=fence)
    s.wait_idle() if wrong else s.wait_for_fences(fence)
    cleared(s, images[0], source="").submit()


@twin(RAW, "vkQueuePresentKHR")
def test_presenting_needs_a_semaphore_unless_the_host_has_waited(s, c, wrong):
    (swapchain, images), acquired = s.swapchain(), s.semaphore()
    s.acquire(swapchain, 0, acquired)
    cleared(s, images[0]).submit([Sync(acquired)])
    if not wrong:
        s.wait_idle(0)
    s.present(swapchain, 0)


@twin(RAW, "vkQueuePresentKHR")
def test_a_narrow_signal_needs_the_last_transition_in_its_stage(s, c, wrong):
    frame(s, *s.swapchain(), 0, stages=OUTPUT, destination="" if wrong else OUTPUT)


@twin(RAW, "vkQueuePresentKHR")
def test_another_queue_may_present(s, c, wrong):
    (swapchain, images), acquired, rendered = s.swapchain(), s.semaphore(), s.semaphore()
    s.acquire(swapchain, 0, acquired)
    cleared(s, images[0]).submit([Sync(acquired)], [Sync(rendered)])
    s.present(swapchain, 0, *[rendered] * (not wrong), queue=1)


@twin(WAR, "vkQueuePresentKHR")
def test_a_presented_image_is_not_the_programs_even_when_the_device_is_idle(s, c, wrong):
    (swapchain, images), fence = shown_once(s), s.fence()
    if not wrong:
        s.acquire(swapchain, 0, fence=fence)
        s.wait_for_fences(fence)
    s.wait_idle()
    cleared(s, images[0], source="ALL_COMMANDS").submit()


@twin("layout.final", "VUID-VkPresentInfoKHR-pImageIndices-01430")
def test_an_image_is_presented_in_the_layout_for_that(s, c, wrong):
    frame(s, *s.swapchain(), 0, final="TRANSFER_SRC_OPTIMAL" if wrong else PRESENT)


@twin("layout.old", "vkQueuePresentKHR")
def test_an_image_comes_back_in_the_layout_it_was_presented_in(s, c, wrong):
    frame(s, *(s.swapchain() if wrong else shown_once(s)), 0, old=PRESENT)


@twin("semaphore.reused", "VUID-vkQueueSubmit-pSignalSemaphores-00067")
def test_a_presents_semaphore_is_free_once_its_image_is_acquired_again(s, c, wrong):
    """A frame's fence says nothing of its presentation, so these semaphores go by image and not by frame."""
    (swapchain, images), rendered = s.swapchain(3), [s.semaphore() for _ in range(3)]
    for number in range(7):
        fence = s.fence()
        frame(s, swapchain, images, number % 3, rendered=rendered[number % (2 if wrong else 3)], fence=fence)
        s.wait_for_fences(fence)


@twin("semaphore.reused", "VUID-vkAcquireNextImageKHR-semaphore-01779")
def test_an_acquires_semaphore_is_free_once_its_wait_is_over(s, c, wrong):
    (swapchain, images), acquired, fence = s.swapchain(), s.semaphore(), s.fence()
    frame(s, swapchain, images, 0, acquired, fence=fence)
    if not wrong:
        s.wait_for_fences(fence)
    frame(s, swapchain, images, 1, acquired)


@twin(
    "semaphore.never-signalled",
    "vkAcquireNextImageKHR",
    each={n: n for n in ("VK_ERROR_OUT_OF_DATE_KHR", "VK_TIMEOUT", "VK_NOT_READY")},
)
def test_only_an_acquire_that_gives_an_image_signals(s, c, wrong, failure):
    (swapchain, _), acquired = s.swapchain(), s.semaphore()
    s.acquire(swapchain, 0, acquired, result=failure if wrong else "VK_SUBOPTIMAL_KHR")
    c.submit([Sync(acquired)])


@twin("semaphore.reused", "vkQueuePresentKHR")
def test_a_present_that_is_out_of_date_still_waits(s, c, wrong):
    (swapchain, images), acquired, rendered = s.swapchain(), s.semaphore(), s.semaphore()
    s.acquire(swapchain, 0, acquired)
    cleared(s, images[0]).submit([Sync(acquired)], [Sync(rendered)])
    s.present(swapchain, 0, rendered, result="VK_ERROR_OUT_OF_HOST_MEMORY" if wrong else "VK_ERROR_OUT_OF_DATE_KHR")
    s.wait_idle()
    c.submit(signals=[Sync(rendered)])


@twin("semaphore.reused", "VkSwapchainPresentFenceInfoKHR")
def test_a_presents_fence_frees_its_semaphore(s, c, wrong):
    (swapchain, images), rendered, fence = s.swapchain(), s.semaphore(), s.fence()
    frame(s, swapchain, images, 0, rendered=rendered)
    s.lines[-1]["function"]["args"]["pPresentInfo"]["pNext"] = struct("SwapchainPresentFenceInfoEXT", pFences=[fence])
    if not wrong:
        s.wait_for_fences(fence)
    frame(s, swapchain, images, 1, rendered=rendered)


@twin(WAR, "vkCreateSwapchainKHR")
def test_a_new_swapchain_starts_afresh(s, c, wrong):
    for last in range(12):
        swapchain, images = s.swapchain()
        frame(s, swapchain, images, 0, source="TOP_OF_PIPE" if wrong and last == 11 else "CLEAR")
        s.wait_idle()
        s.on_device("vkDestroySwapchainKHR", None, swapchain=swapchain, pAllocator=None)


@twin("ownership.not-owned", "vkQueuePresentKHR")
def test_another_family_presents_an_image_that_it_has_acquired(s, c, wrong):
    (swapchain, images), (acquired, drawn, owned) = s.swapchain(), (s.semaphore() for _ in range(3))
    transfer, presenter = {"on": images[0].at(layout=PRESENT), "families": (0, 1)}, Commands(s, 2)
    s.acquire(swapchain, 0, acquired)
    drawer = cleared(s, images[0], destination="ALL_COMMANDS")
    if not wrong:
        drawer.barrier("ALL_COMMANDS", "", **transfer)
        presenter.barrier("", "", **transfer)
    drawer.submit([Sync(acquired)], [Sync(drawn)])
    presenter.submit([Sync(drawn)], [Sync(owned)])
    s.present(swapchain, 0, owned, queue=2)


@twin(WAR, "vkAcquireNextImageKHR")
def test_an_image_stays_the_programs_over_several_submissions(s, c, wrong):
    (swapchain, images), acquired, rendered = shown_once(s), s.semaphore(), s.semaphore()
    s.acquire(swapchain, 0, acquired)
    steps = [lambda: s.submit(Batch(waits=[Sync(acquired, 0, "CLEAR")])), cleared(s, images[0]).submit]
    for step in reversed(steps) if wrong else steps:
        step()
    s.submit(Batch(signals=[Sync(rendered)]))
    s.present(swapchain, 0, rendered)


@twin("layout.discarded", "vkQueuePresentKHR")
def test_a_presented_image_keeps_its_contents(s, c, wrong):
    (swapchain, images), acquired = shown_once(s), s.semaphore()
    s.acquire(swapchain, 0, acquired)
    c.barrier("COPY", COPY_READ, images[0], ("UNDEFINED" if wrong else PRESENT, "GENERAL"))
    read(c, images[0])
    c.submit([Sync(acquired, 0, "COPY")])
