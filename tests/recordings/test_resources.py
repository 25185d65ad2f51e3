"""How resources are spelt, described, shared and kept from family to family."""

import pytest

from syncproof_fuzz.streams import Attachment, Commands, Dependency, Subpass, Sync, Use
from syncproof_fuzz.streams.shapes import bits, in_hex
from syncproof_model.recordings import check_calls
from syncproof_model.recordings.values import number, word
from syncproof_model.waivers import Waiver, Waivers
from tests.recordings.test_odd_calls import last, link
from tests.recordings.touches import Bench
from tests.recordings.twins import COPIED, COPY_READ, DEPTH_STENCIL, EVERYTHING, FILLED, RAW, image, read, write


def verdict(t, **more):
    if t.commands.is_open:
        t.commands.submit()
    return check_calls(t.stream.lines, **more)


@pytest.mark.parametrize("vendor", ["", "_KHR", "_EXT", "_NV", "_QCOM", "_AMD", "_ARM", "_VALVE"])
def test_a_name_is_the_same_with_a_vendor_after_it(vendor):
    assert word(f"VK_SHADER_STAGE_TASK_BIT{vendor}", "SHADER_STAGE") == "TASK"
    assert number(f"VK_PIPELINE_STAGE_2_COPY_BIT{vendor} | 0x1") == 2**32 + 1


@pytest.mark.parametrize(
    ("format", "part", "words"),
    [
        (DEPTH_STENCIL, {"aspects": "STENCIL"}, "aspect STENCIL"),
        ("G8_B8_R8_3PLANE_444_UNORM", {"aspects": "PLANE_1"}, "plane 1"),
    ],
)
def test_a_finding_says_which_aspect_or_plane(format, part, words):
    t = Bench()
    picture = image(t.stream, format).at(**part)
    write(t.commands, picture)
    read(t.commands, picture)
    assert f", {words}" in verdict(t).violations[0].message


def test_a_waiver_may_name_a_whole_rule():
    t = Bench()
    t.commands.fill(t.a)
    read(t.commands, t.a)
    assert [verdict(t, waivers=Waivers([Waiver(rule, "", 1)])).ok for rule in (RAW, "layout.use")] == [True, False]


@pytest.mark.parametrize(("usage", "is_kept"), [("", True), ("|COLOR_ATTACHMENT", False), ("|INPUT_ATTACHMENT", False)])
def test_maintenance9_keeps_an_optimal_image_unless_it_is_an_attachment(usage, is_kept):
    t = Bench("maintenance9")
    families = last(t, "QueueFamilyProperties")["pQueueFamilyProperties"]
    families[0]["pNext"] = link("QUEUE_FAMILY_OWNERSHIP_TRANSFER_PROPERTIES_KHR", optimalImageTransferToQueueFamilies=2)
    picture, done = image(t.stream), t.stream.semaphore()
    last(t, "CreateImage")["pCreateInfo"]["usage"] = in_hex(bits("IMAGE_USAGE", f"TRANSFER_SRC|TRANSFER_DST{usage}"))
    t.commands.clear(picture)
    t.commands.submit(signals=[Sync(done)])
    read(other := Commands(t.stream, 2), picture)
    other.submit(waits=[Sync(done)])
    assert [found.rule for found in verdict(t).violations] == ["ownership.not-owned"] * (not is_kept)


@pytest.mark.parametrize("is_ordered", [True, False])
def test_a_third_image_that_is_made_alike_shares_the_contents_too(is_ordered):
    t = Bench()
    memory = t.stream.memory(1 << 16)
    first, _, third = (t.stream.image(memory=memory, flags="ALIAS") for _ in range(3))
    t.commands.barrier("", FILLED, first, ("UNDEFINED", "GENERAL"))
    t.commands.clear(first)
    t.commands.barrier(FILLED, COPY_READ if is_ordered else "COPY")
    read(t.commands, third)
    assert [found.rule for found in verdict(t).violations] == [RAW] * (not is_ordered)


def test_a_transfer_in_a_command_buffer_that_is_never_submitted_is_a_transition():
    t = Bench()
    picture = t.stream.image()
    t.commands.barrier("", "", picture, ("GENERAL", "TRANSFER_SRC_OPTIMAL"), families=(1, 0))
    t.commands.barrier("", "", picture, ("TRANSFER_SRC_OPTIMAL", "GENERAL"))
    t.commands.barrier(EVERYTHING, EVERYTHING)
    read(t.commands, picture)
    t.commands.end()
    assert verdict(t).violations == ()


def test_a_global_barrier_with_families_is_not_taken_for_a_buffer():
    t = Bench()
    t.commands.barrier(COPIED, COPY_READ)
    last(t, "PipelineBarrier2")["pDependencyInfo"]["pMemoryBarriers"][0] |= {
        "srcQueueFamilyIndex": 0,
        "dstQueueFamilyIndex": 1,
    }
    assert [found.rule for found in verdict(t).violations] == ["barrier.family"]


@pytest.mark.parametrize("is_ordered", [True, False])
def test_a_wait_for_an_event_within_a_subpass_leaves_its_earlier_work_in_the_pass(is_ordered):
    t = Bench()
    event, target, entries = t.stream.event(), image(t.stream), [Dependency(FILLED, "FRAGMENT_SHADER:SHADER_READ", t.a)]
    t.commands.fill(t.a)
    t.commands.set_event(event, entries)
    with t.commands.render_pass([Attachment(target, "CLEAR", "NONE")], [Subpass([0])]):
        t.commands.draw(Use("STORAGE_BUFFER", "write", t.b))
        t.commands.wait_event(event, entries)
    t.commands.barrier("FRAGMENT_SHADER:SHADER_WRITE" if is_ordered else "FRAGMENT_SHADER", COPY_READ)
    read(t.commands, t.b)
    assert [found.rule for found in verdict(t).violations] == [RAW] * (not is_ordered)
