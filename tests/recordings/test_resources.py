"""How resources are spelt, described, shared and kept from family to family."""

import pytest

from syncproof_fuzz.streams import Attachment, Commands, Dependency, Subpass, Sync, Use
from syncproof_fuzz.streams.programs import Program
from syncproof_fuzz.streams.shapes import bits, in_hex
from syncproof_model.recordings import check_calls, check_recording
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


@pytest.mark.parametrize("is_chained", [False, True])
@pytest.mark.parametrize(("usage", "is_kept"), [("", True), ("|COLOR_ATTACHMENT", False), ("|INPUT_ATTACHMENT", False)])
def test_maintenance9_keeps_an_optimal_image_unless_it_is_an_attachment(usage, is_kept, is_chained):
    t = Bench("maintenance9")
    families = last(t, "QueueFamilyProperties")["pQueueFamilyProperties"]
    families[0]["pNext"] = link("QUEUE_FAMILY_OWNERSHIP_TRANSFER_PROPERTIES_KHR", optimalImageTransferToQueueFamilies=2)
    picture, done = image(t.stream), t.stream.semaphore()
    info = last(t, "CreateImage")["pCreateInfo"]
    if is_chained:
        info["usage"] = info["usage"] if is_kept else 0  # the opposite, which is ignored
        info["pNext"] = link("IMAGE_USAGE_FLAGS_2_CREATE_INFO_KHR")
        info = info["pNext"]
    info["usage"] = in_hex(bits("IMAGE_USAGE", f"TRANSFER_SRC|TRANSFER_DST{usage}"))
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


@pytest.mark.parametrize(("own", "chained"), [("", "ALIAS"), ("ALIAS", "")])
def test_chained_flags_take_the_place_of_an_images_own(own, chained):
    t = Bench()
    memory, pair = t.stream.memory(1 << 16), []
    for _ in range(2):
        pair.append(t.stream.image(memory=memory, flags=own))
        flags = link("IMAGE_CREATE_FLAGS_2_CREATE_INFO_KHR", flags=bits("IMAGE_CREATE", chained))
        last(t, "CreateImage")["pCreateInfo"]["pNext"] = flags
    t.commands.barrier("", FILLED, pair[0], ("UNDEFINED", "GENERAL"))
    t.commands.clear(pair[0])
    t.commands.barrier(EVERYTHING, EVERYTHING)
    read(t.commands, pair[1])
    assert verdict(t).ok == bool(chained)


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


@pytest.mark.parametrize("outside", [2**32 - 2, 2**32 - 3], ids=["external", "foreign"])
@pytest.mark.parametrize("acquires", [True, False])
def test_only_an_acquire_from_the_outside_may_find_any_layout(outside, acquires):
    t = Bench()
    families = (outside, 0) if acquires else (0, outside)
    t.commands.barrier("", "", image(t.stream), ("TRANSFER_SRC_OPTIMAL", "GENERAL"), families=families)
    assert [found.rule for found in verdict(t).violations] == ["layout.old"] * (not acquires)


@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_buffer_keeps_its_contents_when_another_buffer_writes_its_memory(kind):
    t = Bench()
    memory = t.stream.memory(1 << 16)
    kept, other = t.stream.buffer(memory=memory), getattr(t.stream, kind)(memory=memory)
    t.commands.fill(kept)
    t.commands.barrier(EVERYTHING, EVERYTHING, *(other, ("UNDEFINED", "GENERAL")) * (kind == "image"))
    write(t.commands, other)
    t.commands.barrier(EVERYTHING, EVERYTHING)
    read(t.commands, kept)
    assert [found.rule for found in verdict(t).violations] == ["alias.live"] * (kind == "image")


def test_a_debug_marker_names_a_resource_too():
    t = Bench()
    named = {"objectType": "VK_DEBUG_REPORT_OBJECT_TYPE_BUFFER_EXT", "object": t.a.handle, "pObjectName": "marked"}
    t.stream.on_device("vkDebugMarkerSetObjectNameEXT", pNameInfo=named)
    t.commands.fill(t.a[252:260])
    assert [found.name for found in verdict(t).violations] == ["call.range:marked:vkCmdFillBuffer"]


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_swapchain_has_only_the_images_that_it_was_said_to_have(is_shared):
    t = Bench()
    swapchain, _ = t.stream.swapchain()
    if is_shared:
        line = next(line["function"] for line in t.stream.lines[1:] if "CreateSwapchain" in line["function"]["name"])
        line["name"], arguments = "vkCreateSharedSwapchainsKHR", line["args"]
        arguments |= {"pSwapchains": [arguments.pop("pSwapchain")], "pCreateInfos": [arguments.pop("pCreateInfo")]}
    t.stream.acquire(swapchain, -1, t.stream.semaphore())
    (found,) = verdict(t).violations
    assert (found.message.partition(") ")[2], found.fix.text) == (
        "names the swapchain image -1",
        "Name one that it has.",
    )


def test_an_early_acquire_is_told_which_call_releases():
    t = Bench()
    timeline, second = t.stream.semaphore(0), Commands(t.stream, 2)
    t.commands.barrier(COPIED, "", t.a, families=(0, 1))
    second.barrier("", COPY_READ, t.a, families=(0, 1))
    second.submit(waits=[Sync(timeline, 1)])
    releasing = t.commands.submit(signals=[Sync(timeline, 1)])
    (found,) = verdict(t).violations
    assert f"has an acquire whose release is submitted only later, by call {releasing}, after " in found.message


@pytest.mark.parametrize("flags", [0, 1])
def test_only_rasterization_order_lets_a_draw_read_what_the_last_one_wrote(flags):
    t = Bench()
    target = image(t.stream)
    with t.commands.render_pass([Attachment(target)], [Subpass([0], inputs=[0])]):
        t.commands.draw()
        t.commands.draw(Use("INPUT_ATTACHMENT", "read", target))
        last(t, "CreateGraphicsPipelines")["pCreateInfos"][0]["pColorBlendState"]["flags"] = flags
    assert verdict(t).ok == bool(flags)


@pytest.mark.parametrize("aspect", ["DEPTH", "STENCIL"])
@pytest.mark.parametrize("ordered", ["COLOR", "DEPTH", "STENCIL"])
def test_rasterization_order_is_asked_for_each_aspect(aspect, ordered):
    t = Bench()
    target = image(t.stream, "D32_SFLOAT_S8_UINT")
    with t.commands.render_pass([Attachment(target)], [Subpass(depth=0, inputs=[0])]):
        t.commands.draw(state=f"{aspect.lower()}-test {aspect.lower()}-write")
        t.commands.draw(Use("INPUT_ATTACHMENT", "read", target.at(aspects=aspect)))
        info = last(t, "CreateGraphicsPipelines")["pCreateInfos"][0]
        info["pColorBlendState" if ordered == "COLOR" else "pDepthStencilState"]["flags"] = 1 + (ordered == "STENCIL")
    assert verdict(t).ok == (aspect == ordered)


def test_a_witness_tells_a_load_or_a_store_from_its_command():
    t = Bench()
    with t.commands.rendering(Attachment(target := image(t.stream))):
        pass
    read(t.commands, target)
    (found,) = verdict(t, engine="z3").violations
    assert "the store of vkCmdEndRendering" in " ".join(found.witness.events)


def test_ending_a_label_leaves_those_around_it():
    t = Bench()
    with t.commands.label("frame"), t.commands.label("pass"):
        with t.commands.label("first"):
            t.commands.fill(t.a)
        read(t.commands, t.a)
    assert verdict(t).violations[0].labels == ("frame > pass > first", "frame > pass")


def test_a_finding_names_a_barrier_by_what_it_does():
    t = Bench()
    t.commands.fill(t.a)
    t.commands.barrier("", "", t.a, families=(0, 1))
    t.commands.end()
    assert "the transition in vkCmdPipelineBarrier2" in verdict(t).violations[0].message


def test_a_wrong_layout_is_reported_at_the_load_and_not_again_at_the_store():
    t = Bench()
    with t.commands.rendering(Attachment(image(t.stream).at(layout="COLOR_ATTACHMENT_OPTIMAL"), "CLEAR")):
        pass
    assert [found.name.rpartition(":")[2] for found in verdict(t).violations] == ["vkCmdBeginRendering.load"]


@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_transfer_to_the_outside_writes_an_image_but_no_buffer(kind):
    t = Bench()
    resource = image(t.stream) if kind == "image" else t.a
    read(t.commands, resource)
    t.commands.barrier("", "", resource, *[("GENERAL", "GENERAL")] * (kind == "image"), families=(0, 2**32 - 2))
    assert verdict(t).ok == (kind == "buffer")


@pytest.mark.parametrize(
    ("signalled", "awaited", "ok"),
    [
        ("FRAGMENT_SHADER", "DRAW_INDIRECT", True),
        ("DRAW_INDIRECT", "DRAW_INDIRECT", False),
        ("FRAGMENT_SHADER", "FRAGMENT_SHADER", False),
    ],
)
def test_a_signal_covers_the_stages_before_its_own_and_a_wait_those_after(signalled, awaited, ok):
    t = Bench()
    done, second = t.stream.semaphore(), Commands(t.stream, 1)
    for commands, how in (t.commands, "read"), (second, "write"):
        with commands.rendering(Attachment(image(t.stream))):
            commands.draw(Use("STORAGE_BUFFER", how, t.a, "VERTEX"))
    t.commands.submit(signals=[Sync(done, stages=signalled)])
    second.submit(waits=[Sync(done, stages=awaited)])
    assert verdict(t).ok == ok


def test_a_template_gives_a_set_its_images():
    t = Bench()
    program = Program(t.stream, [Use("STORAGE_IMAGE", "write", t.image("picture"))])
    (template, data), filled = program.template(), program.empty_set()
    named = {"descriptorSet": filled, "descriptorUpdateTemplate": template}
    t.stream.on_device("vkUpdateDescriptorSetWithTemplate", None, **named, pData=data)
    t.commands.bind_pipeline(program)
    t.commands.bind(program, filled)
    t.commands.dispatch()
    assert t.touches() == ["picture[0:256] COMPUTE_SHADER SHADER_STORAGE_WRITE GENERAL bounded"]


@pytest.mark.parametrize("tiling", ["LINEAR", "OPTIMAL"])
def test_maintenance9_keeps_a_linear_image_in_every_family(tiling):
    t = Bench("maintenance9")
    picture, done = image(t.stream), t.stream.semaphore()
    last(t, "CreateImage")["pCreateInfo"]["tiling"] = f"VK_IMAGE_TILING_{tiling}"
    t.commands.clear(picture)
    t.commands.submit(signals=[Sync(done)])
    read(other := Commands(t.stream, 2), picture)
    other.submit(waits=[Sync(done)])
    assert [found.rule for found in verdict(t).violations] == ["ownership.not-owned"] * (tiling == "OPTIMAL")


def test_a_device_whose_families_were_never_asked_for_is_judged_too():
    t = Bench()
    t.stream.lines = [line for line in t.stream.lines if "QueueFamilyProperties" not in str(line.get("function"))]
    t.commands.fill(t.a)
    read(t.commands, t.a)
    assert [found.rule for found in verdict(t).violations] == [RAW]


@pytest.mark.parametrize("engine", ["fast", "z3"])
def test_only_z3_gives_a_witness_for_a_file(engine, tmp_path):
    t = Bench()
    t.commands.fill(t.a)
    read(t.commands, t.a)
    t.commands.submit()
    (path := tmp_path / "calls.jsonl").write_bytes(t.stream.encoded())
    (found,) = check_recording(path, engine).violations
    assert (found.rule, bool(found.witness)) == (RAW, engine == "z3")
