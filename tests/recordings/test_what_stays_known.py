"""What the checker knows of a resource outlasts a render pass, a second reading, and a handle that is gone."""

import pytest

from syncproof_fuzz.streams import Attachment, Commands, Stream, Subpass, SubpassDependency, Sync, Use
from syncproof_fuzz.streams.programs import Program
from syncproof_model.recordings import check_calls
from tests.recordings.test_parts_of_ranges import TILES, bind, dispatch, push
from tests.recordings.test_rare_forms import THREE
from tests.recordings.twins import BY_REGION, DRAWN, EVERYTHING, FILLED, RAW, STORED, WAR, WAW, image


def rules(commands):
    commands.submit()
    return {found.rule for found in check_calls(commands.stream.lines).violations}


@pytest.mark.parametrize(("stage", "broken"), [("FRAGMENT_SHADER", set()), ("VERTEX_SHADER", {WAR})])
def test_a_barrier_after_a_pass_orders_the_last_draw_that_read_a_large_table(stage, broken):
    c = Commands(s := Stream("dynamicRenderingLocalRead"))
    table = [s.buffer() for _ in range(20)]
    with c.rendering(Attachment(image(s))):
        c.use(*(Use("UNIFORM_BUFFER", "read", each) for each in table))
        for _ in range(2):
            c.barrier(DRAWN, DRAWN, flags=BY_REGION)
            c.record("Draw", **THREE)
    c.barrier(stage, "CLEAR")
    c.fill(table[0])
    assert rules(c) == broken


@pytest.mark.parametrize("in_order", [True, False])
def test_rasterization_order_holds_for_an_image_that_shaders_also_write_in_parts(in_order):
    c = Commands(s := Stream())
    target = image(s)
    bind(c, Use("STORAGE_IMAGE", "write", target), TILES)
    for x in 0, 8:
        push(c, x, 0)
        dispatch(c)
    c.barrier(STORED, EVERYTHING)
    with c.render_pass([Attachment(target)], [Subpass([0], inputs=[0])]):
        c.use(Use("INPUT_ATTACHMENT", "read", target))
        made = next(line["function"] for line in s.lines[1:] if line["function"]["name"] == "vkCreateGraphicsPipelines")
        made["args"]["pCreateInfos"][0]["pColorBlendState"]["flags"] = int(in_order)
        for _ in range(2):
            c.record("Draw", **THREE)
    assert rules(c) == (set() if in_order else {RAW, WAR})


def test_a_swapchain_image_is_not_ended_by_destroying_its_handle():
    """Only its swapchain ends it, so a command that was recorded with it is still judged."""
    c = Commands(s := Stream())
    swapchain, images = s.swapchain()
    s.acquire(swapchain, 0, fence=(fence := s.fence()))
    s.wait_for_fences(fence)
    screen = images[0].at(layout="GENERAL")
    c.barrier("", EVERYTHING, screen, ("UNDEFINED", "GENERAL"))
    for _ in range(2):
        c.clear(screen)
    s.on_device("vkDestroyImage", image=screen.handle)
    assert rules(c) == {WAW}


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("shown_again", [True, False])
def test_what_a_dependency_shows_to_one_pass_is_not_shown_to_the_next(shown_again, size):
    c = Commands(s := Stream())
    table, targets = [s.buffer() for _ in range(size)], [Attachment(image(s)) for _ in "ab"]
    program = Program(s, [Use("UNIFORM_BUFFER", "read", each) for each in table], graphics=True)
    showing = [SubpassDependency(None, 0, FILLED, "FRAGMENT_SHADER:UNIFORM_READ")]
    c.fill(table[0])
    c.bind(program, program.filled_set())
    for target, dependencies in zip(targets, (showing, showing * shown_again), strict=True):
        with c.render_pass([target], dependencies=dependencies):
            c.bind_pipeline(program)
            c.record("Draw", **THREE)
    assert rules(c) == (set() if shown_again else {RAW})


@pytest.mark.parametrize("waits", [True, False])
def test_each_of_many_swapchains_has_a_presentation_engine_of_its_own(waits):
    c = Commands(s := Stream())
    windows = [(*s.swapchain(), s.fence()) for _ in range(20)]
    for swapchain, images, fence in windows:
        s.acquire(swapchain, 0, fence=fence)
        c.barrier("", EVERYTHING, images[0], ("UNDEFINED", "GENERAL"))
    s.wait_for_fences(*(fence for *_, fence in windows[not waits :]))
    assert rules(c) == (set() if waits else {WAR})


def test_each_wait_of_the_host_for_a_signal_from_outside_is_counted():
    s = Stream()
    for _ in range(3):
        s.wait_for_values(Sync(s.semaphore(0), 1))
    assert [each.count for each in check_calls(s.lines).unchecked if "from outside" in each.reason] == [3]
