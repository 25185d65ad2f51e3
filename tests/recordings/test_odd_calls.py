"""Calls that cannot mean anything, calls that leave something unchecked, and handles that are gone."""

import pytest
from vulkan_object import get_vulkan_object

from syncproof_fuzz.streams import Attachment, Commands, Dependency, Subpass, Sync, Use
from syncproof_fuzz.streams import SubpassDependency as Between
from syncproof_fuzz.streams.programs import Program
from syncproof_model.recordings import check_calls
from syncproof_model.recordings.values import number
from tests.recordings.touches import Bench, span, touching
from tests.recordings.twins import COPY_READ, DRAWN, EVERYTHING, FILLED, OUTPUT, image, read


def invalid(rule, call, text, fix):
    return f"{rule}: vk{call} (call N) {text} | {fix}"


def last(t, name):
    """The arguments of the latest such call, which a test may spoil."""
    return next(line["function"]["args"] for line in reversed(t.stream.lines[1:]) if name in line["function"]["name"])


def link(kind, **fields):
    return {"sType": f"VK_STRUCTURE_TYPE_{kind}", **fields}


def colour(t):
    return Attachment(image(t.stream))


@touching(
    invalid("call.order", "CmdEndRendering", "ends rendering that has not begun", "Call vkCmdBeginRendering first."),
    invalid("call.order", "CmdNextSubpass", "is not in a render pass", "Call vkCmdBeginRenderPass first."),
    invalid(
        "call.order", "CmdBeginRendering", "begins a render pass within another", "End the first one before this call."
    ),
    invalid("call.order", "CmdResetEvent2", "is within a render pass", "Move it out of the pass."),
)
def test_commands_outside_their_place(t):
    t.record("EndRendering")
    t.record("NextSubpass")
    with t.commands.rendering(colour(t)):
        t.record("BeginRendering", pRenderingInfo=last(t, "BeginRendering")["pRenderingInfo"])
        t.commands.reset_event(t.stream.event(), "COPY")


@touching(
    invalid("call.order", "CmdNextSubpass2", "goes past the last subpass", "End the render pass instead."),
    invalid(
        "call.order",
        "CmdEndRenderPass",
        "ends a render pass before its last subpass",
        "Call vkCmdNextSubpass for each.",
    ),
)
def test_a_pass_with_too_many_or_too_few_subpasses(t):
    with t.commands.render_pass([colour(t)], [Subpass([0])]):
        t.record("NextSubpass2")
    with t.commands.render_pass([colour(t), colour(t)], [Subpass([0]), Subpass([1])]):
        pass


def rules(t):
    return [line.partition(":")[0] for line in t.touches()]


def test_the_subpasses_that_an_early_end_leaves_out_still_load_and_store():
    t = Bench()
    attachments = [colour(t), colour(t), colour(t)]
    with t.commands.render_pass(attachments, [Subpass([n]) for n in range(3)]):
        pass
    read(t.commands, attachments[1].image)
    t.commands.submit()
    assert {found.rule for found in check_calls(t.stream.lines).violations} == {"call.order", "hazard.read-after-write"}


def first_finding(t):
    t.commands.submit()
    found = check_calls(t.stream.lines).violations[0]
    return found.rule, found.message.partition(") ")[2], found.fix.text


def spoil_pass(change):
    def scene(t):
        with t.commands.render_pass([colour(t)], [Subpass([0])], [Between(None, 0, FILLED, DRAWN)]):
            pass
        change(last(t, "CreateRenderPass")["pCreateInfo"], last(t, "CreateFramebuffer")["pCreateInfo"])
        if last(t, "CreateFramebuffer")["pCreateInfo"]["pAttachments"]:  # then there is no pass to begin
            t.stream.lines[:] = [line for line in t.stream.lines if "RenderPass2" not in _command(line)]

    return scene


def _command(line):
    name = line.get("function", {}).get("name", "")
    return name * name.startswith("vkCmd")


def bind_again(t):
    t.stream.on_device("vkBindBufferMemory", buffer=t.a.handle, memory=t.a.memory, memoryOffset=0)


def host_transition(t):
    picture = t.stream.image()
    part = {"image": picture.handle, "subresourceRange": picture.at(mip=1).subresource_range()}
    t.stream.on_device("vkTransitionImageLayout", pTransitions=[part | {"oldLayout": 0, "newLayout": 1}])


def push_to_no_set(t):
    layout, point = Program(t.stream, []).layout, "VK_PIPELINE_BIND_POINT_COMPUTE"
    t.record("PushDescriptorSet", pipelineBindPoint=point, layout=layout, set=1, pDescriptorWrites=[])


def create_image(t, **fields):
    size = {"width": 4, "height": 4, "depth": 1}
    return t.stream.create(
        "Image", **{"format": "R8_UNORM", "extent": size, "mipLevels": 1, "arrayLayers": 1, **fields}
    )


IMPOSSIBLE = "makes an image of an impossible size", "Give it an extent, mips and layers."
NO_SUCH_PART = "names subresources that its image does not have"
OUT_OF_RANGE = {
    "an empty buffer": (lambda t: t.stream.create("Buffer"), "makes a buffer of no size", "Give the buffer a size."),
    "no layers": (lambda t: create_image(t, arrayLayers=0), *IMPOSSIBLE),
    "33 mips": (lambda t: create_image(t, mipLevels=33), *IMPOSSIBLE),
    "a second binding": (bind_again, "binds memory twice, or at an impossible place", "Bind each resource once."),
    "a view": (lambda t: t.stream.view(t.stream.image().at(mip=1)), NO_SUCH_PART, "Keep the view within the image."),
    "a host transition": (host_transition, NO_SUCH_PART, "Keep within the image."),
    "a push": (push_to_no_set, "pushes a set that its pipeline layout does not have", "Name one that it has."),
    "no subpass": (
        spoil_pass(lambda info, _: info.update(pSubpasses=None, pDependencies=None)),
        "makes a render pass with no subpass",
        "Give it one.",
    ),
    "no such attachment": (
        spoil_pass(lambda info, _: info["pSubpasses"][0]["pColorAttachments"][0].update(attachment=1)),
        "names an attachment that the render pass does not have",
        "Name one that it has.",
    ),
    "no such subpass": (
        spoil_pass(lambda info, _: info["pDependencies"][0].update(dstSubpass=1)),
        "has a dependency that leads backwards or to no subpass",
        "Name subpasses in rising order.",
    ),
    "a framebuffer": (
        spoil_pass(lambda _, framebuffer: framebuffer.update(pAttachments=[])),
        "has a framebuffer that does not fit its render pass",
        "Attach one view for each.",
    ),
}


@pytest.mark.parametrize(("scene", "text", "fix"), OUT_OF_RANGE.values(), ids=OUT_OF_RANGE)
def test_a_call_that_names_what_is_not_there(scene, text, fix):
    scene(t := Bench())
    assert first_finding(t) == ("call.range", text, fix)


@pytest.mark.parametrize(
    ("part", "layouts", "text", "fix"),
    [
        ({"mip": 2}, ("UNDEFINED", "GENERAL"), NO_SUCH_PART, "Keep within it."),
        (
            {"aspects": "DEPTH"},
            ("UNDEFINED", "GENERAL"),
            "names only one of depth and stencil",
            "Name both aspects, or enable separateDepthStencilLayouts.",
        ),
    ],
)
def test_a_barrier_that_names_the_wrong_part(part, layouts, text, fix):
    t = Bench()
    t.commands.barrier("", EVERYTHING, t.image("tests", "D32_SFLOAT_S8_UINT", mips=2).at(**part), layouts)
    assert first_finding(t) == ("barrier.range", f"{text}: the image 'tests'", fix)


@pytest.mark.parametrize(("size", "ok"), [(64, True), (60, False)])
def test_a_barrier_may_name_an_address_range(size, ok):
    t = Bench()
    t.commands.fill(t.a[:64])
    t.commands.barrier(FILLED, COPY_READ)
    info = last(t, "PipelineBarrier2")["pDependencyInfo"]
    entries = [info.pop("pMemoryBarriers")[0] | {"addressRange": span(t.a[:size])}]
    info["pNext"] = link("MEMORY_RANGE_BARRIERS_INFO_KHR", pMemoryRangeBarriers=entries)
    read(t.commands, t.a)
    t.commands.submit()
    assert check_calls(t.stream.lines).ok == ok


def disjoint(t):
    plane = link("BIND_IMAGE_PLANE_MEMORY_INFO")
    t.stream.on_device("vkBindImageMemory2", pBindInfos=[{"image": create_image(t), "pNext": plane}])


def share_fence(t):
    t.stream.on_device("vkImportFenceFdKHR", pImportFenceFdInfo={"fence": (fence := t.stream.fence())})
    t.stream.wait_for_fences(fence)


def density_map(t):
    with t.commands.render_pass([colour(t)], [Subpass([0])]):
        extra = link("RENDER_PASS_FRAGMENT_DENSITY_MAP_CREATE_INFO_EXT", fragmentDensityMapAttachment={"attachment": 0})
        last(t, "CreateRenderPass")["pCreateInfo"]["pNext"] = extra


def device_group(t):
    last(t, "CreateDevice")["pCreateInfo"]["pNext"] = link("DEVICE_GROUP_DEVICE_CREATE_INFO", physicalDeviceCount=2)


SHARED = "memory that is shared with another API or process"
UNCHECKED = {
    SHARED: lambda t: t.stream.create("Buffer", size=1, pNext=link("EXTERNAL_MEMORY_BUFFER_CREATE_INFO")),
    "what the planes of a disjoint image share memory with": disjoint,
    "a semaphore or fence that is shared with another API or process": share_fence,
    "what sparse resources share memory with": lambda t: t.stream.call("vkQueueBindSparse", queue=t.stream.queues[0]),
    "vkBuildMicromapsEXT, which is not understood": lambda t: t.stream.on_device("vkBuildMicromapsEXT"),
    "a fragment density map of a render pass object": density_map,
    "a device group is judged as one device": device_group,
    "the host's accesses to mapped memory": lambda t: t.stream.on_device(
        "vkMapMemory2", pMemoryMapInfo={"memory": t.a.memory}
    ),
}


@pytest.mark.parametrize("reason", UNCHECKED)
def test_what_cannot_be_seen_is_listed_once(reason):
    UNCHECKED[reason](t := Bench())
    assert t.touches() == [f"unchecked 1: {reason}"]


@pytest.mark.parametrize("is_submitted", [True, False])
def test_waiting_for_a_shared_fence_counts_if_this_program_signals_it(is_submitted):
    t = Bench()
    t.stream.on_device("vkGetFenceFdKHR", pGetFdInfo={"fence": (fence := t.stream.fence())})
    t.commands.fill(t.a)
    t.commands.submit(fence=fence * is_submitted)
    t.stream.wait_for_fences(fence)
    read(later := Commands(t.stream), t.a)
    later.submit()
    assert check_calls(t.stream.lines).ok == is_submitted


def test_waiting_for_a_shared_semaphore_that_nothing_here_signals_is_no_violation():
    t = Bench()
    t.stream.on_device("vkImportSemaphoreFdKHR", pImportSemaphoreFdInfo={"semaphore": (shared := t.stream.semaphore())})
    t.commands.submit(waits=[Sync(shared)])
    assert rules(t) == ["unchecked 1", "unchecked 1"]


def test_an_attachment_that_is_not_preserved_is_named_in_the_fix():
    t = Bench()
    subpasses = [Subpass([1]), Subpass([0]), Subpass([0], inputs=[1])]
    onward = [Between(n, n + 1, DRAWN, f"{OUTPUT}|FRAGMENT_SHADER:MEMORY_READ|MEMORY_WRITE") for n in (0, 1)]
    with t.commands.render_pass([colour(t), colour(t)], subpasses, onward):
        t.commands.next_subpass()
        t.commands.next_subpass()
    rule, text, fix = first_finding(t)
    assert (rule, fix) == ("layout.not-stored", "Add 1 to the pPreserveAttachments of subpass 1.")
    assert text.startswith("reads an attachment in subpass 2 that subpass 1 does not preserve: ")


@pytest.mark.parametrize("freeing", ["vkFreeDescriptorSets", "vkResetDescriptorPool", "vkDestroyDescriptorPool"])
@pytest.mark.parametrize("binds_the_freed_one", [False, True])
def test_a_descriptor_set_is_gone_with_its_pool(freeing, binds_the_freed_one):
    t = Bench()
    program = Program(t.stream, [Use("STORAGE_BUFFER", "read", t.a)])
    kept, freed = program.filled_set(), program.filled_set()
    pool = last(t, "AllocateDescriptorSets")["pAllocateInfo"]["descriptorPool"]
    t.stream.on_device(freeing, descriptorPool=pool, **{"pDescriptorSets": [freed]} if "Free" in freeing else {})
    t.commands.bind(program, freed if binds_the_freed_one else kept)
    assert rules(t) == ["call.handle"] * binds_the_freed_one


@pytest.mark.parametrize("kind", ["Semaphore", "Fence", "Event", "ImageView"])
def test_a_destroyed_handle_cannot_be_used(kind):
    t = Bench()
    picture = t.stream.image()
    handle = t.stream.view(picture) if kind == "ImageView" else getattr(t.stream, kind.lower())()
    t.stream.on_device(f"vkDestroy{kind}", None, **{kind[0].lower() + kind[1:]: handle})
    if kind == "Event":
        t.commands.reset_event(handle, "COPY")
    elif kind == "ImageView":
        with t.commands.rendering(Attachment(picture)):
            pass
    t.commands.submit(signals=[Sync(handle)] * (kind == "Semaphore"), fence=handle * (kind == "Fence"))
    assert rules(t)[0] == "call.handle"


def test_labels_of_the_queue_and_of_the_command_buffer_surround_a_finding():
    t = Bench()
    queue = t.stream.queues[0]
    for name in ("frame", "over"):
        t.stream.call("vkQueueBeginDebugUtilsLabelEXT", queue=queue, pLabelInfo={"pLabelName": name})
    t.stream.call("vkQueueEndDebugUtilsLabelEXT", queue=queue)
    t.record("DebugMarkerBeginEXT", pMarkerInfo={"pMarkerName": "fill"})
    t.commands.fill(t.a)
    t.record("DebugMarkerEndEXT")
    for depth in range(70):
        t.record("BeginDebugUtilsLabelEXT", pLabelInfo={"pLabelName": str(depth)})
    read(t.commands, t.a)
    t.commands.submit()
    (found,) = check_calls(t.stream.lines).violations
    assert found.labels == ("frame > fill", " > ".join(["frame", *map(str, range(6, 70))]))


def test_a_command_buffer_that_is_judged_alone_keeps_its_events_apart():
    t = Bench()
    one, other = t.stream.event(), t.stream.event()
    t.commands.set_event(one, [Dependency(FILLED, COPY_READ)])
    t.commands.fill(t.a)
    t.commands.set_event(other, [Dependency(FILLED, COPY_READ)])
    t.commands.wait_event(other, [Dependency(FILLED, COPY_READ)])
    read(t.commands, t.a)
    t.commands.end()
    assert check_calls(t.stream.lines).violations == ()


def test_it_takes_an_event_that_it_does_not_set_to_be_set_before_it_starts():
    t = Bench()
    t.commands.fill(t.a)
    t.commands.wait_event(t.stream.event(), [Dependency(FILLED, COPY_READ)])
    read(t.commands, t.a)
    t.commands.end()
    assert [found.rule for found in check_calls(t.stream.lines).violations] == ["hazard.read-after-write"]


@touching("a[0:256] CLEAR TRANSFER_WRITE")
def test_freeing_a_command_buffer_leaves_the_others_of_its_pool(t):
    other = t.stream.handle()
    info = last(t, "AllocateCommandBuffers")["pAllocateInfo"]
    t.stream.on_device("vkAllocateCommandBuffers", pAllocateInfo=info, pCommandBuffers=[other])
    t.commands.fill(t.a)
    t.stream.on_device("vkFreeCommandBuffers", None, commandPool=t.commands.pool, pCommandBuffers=[other])


@touching("new[0:256] CLEAR TRANSFER_WRITE GENERAL")
def test_a_format_that_is_newer_than_our_tables_is_taken_for_a_colour(t):
    picture = t.image("new")
    last(t, "CreateImage")["pCreateInfo"]["format"] = "VK_FORMAT_R7G7_UNHEARD"
    t.commands.clear(picture)


def test_a_push_names_a_pipeline_layout_that_exists():
    t = Bench()
    t.record("PushDescriptorSet", pipelineBindPoint="VK_PIPELINE_BIND_POINT_COMPUTE", layout=999, set=0)
    assert first_finding(t)[:2] == ("call.handle", "names the pipeline layout 999, which does not exist")


def test_destroying_a_null_handle_does_nothing():
    t = Bench()
    for name, command in get_vulkan_object().commands.items():
        if name.startswith(("vkDestroy", "vkFreeMemory")) and len(command.params) == 3:
            t.stream.on_device(name, None, **{command.params[1].name: 0})
    t.commands.fill(t.a)
    read(t.commands, t.a)
    assert t.breaks() == ["hazard.read-after-write 'a'"]


@touching("unchecked 1: memory that is shared with another API or process", breaks=[])
def test_a_chain_is_followed_past_a_structure_that_has_no_type(t):
    t.stream.buffer()
    last(t, "CreateBuffer")["pCreateInfo"]["pNext"] = {
        "pNext": link("EXTERNAL_MEMORY_BUFFER_CREATE_INFO", handleTypes=1)
    }


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("VK_PIPELINE_STAGE_2_TRANSFER_BIT", 0x1000),
        ("VK_PIPELINE_STAGE_2_TRANSFER_BIT_KHR", 0x1000),
        ("VK_PIPELINE_STAGE_2_TASK_SHADER_BIT_NV", 0x80000),
        ("VK_PIPELINE_STAGE_2_SHADING_RATE_IMAGE_BIT_NV", 0x400000),
        ("VK_ACCESS_2_COMMAND_PREPROCESS_READ_BIT_NV", 0x20000),
        ("VK_STENCIL_FACE_FRONT_AND_BACK", 3),
        ("VK_SHADER_STAGE_ALL_GRAPHICS", 0x1F),
    ],
)
def test_a_flag_may_go_by_any_of_its_names(name, value):
    assert number(name) == value
