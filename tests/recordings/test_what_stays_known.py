"""What the checker knows of a resource outlasts a render pass, a second reading, and a handle that is gone."""

import pytest

from syncproof_fuzz.streams import Attachment, Commands, Stream, Subpass, Use
from syncproof_model.recordings import check_calls
from tests.recordings.test_parts_of_ranges import TILES, bind, dispatch, push
from tests.recordings.test_rare_forms import THREE
from tests.recordings.twins import BY_REGION, DRAWN, EVERYTHING, RAW, STORED, WAR, WAW, image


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
