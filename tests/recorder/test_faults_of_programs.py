"""What real programs were seen to do (docs/programs.md), each as a small stream of our own beside its twin."""

import pytest

from syncproof_fuzz.streams import Attachment, Batch, Commands, Stream, Subpass, SubpassDependency, Sync, Use
from syncproof_fuzz.streams.shapes import struct
from syncproof_model.recordings import check_calls

DEPTH, COLOUR = "DEPTH_STENCIL_ATTACHMENT_OPTIMAL", "COLOR_ATTACHMENT_OPTIMAL"
TESTS = "EARLY_FRAGMENT_TESTS|LATE_FRAGMENT_TESTS:DEPTH_STENCIL_ATTACHMENT_READ|DEPTH_STENCIL_ATTACHMENT_WRITE"
OUTPUT = "COLOR_ATTACHMENT_OUTPUT:COLOR_ATTACHMENT_READ|COLOR_ATTACHMENT_WRITE"


@pytest.fixture(params=["fast", "z3"])
def judge(request):
    return lambda stream: check_calls(stream.lines, request.param)


def rules(verdict):
    return sorted({violation.rule for violation in verdict.violations})


def ready(commands, image, layout, scope):
    commands.barrier("", scope, image, ("UNDEFINED", layout))
    return image.at(layout=layout)


@pytest.mark.parametrize("separated", [False, True])
def test_passes_on_two_tiles_of_an_atlas_need_a_barrier(judge, separated):
    """A store may read and write back all of its subresource (`renderpass-store-operations`)."""
    commands = Commands(stream := Stream())
    atlas = ready(commands, stream.image("D16_UNORM"), DEPTH, TESTS)
    for x in (0, 8):
        with commands.render_pass([Attachment(atlas.box(x, 0, 8, 8), "LOAD")], [Subpass(depth=0)]):
            pass
        if separated:
            commands.barrier(TESTS, TESTS)
    commands.submit()
    assert rules(judge(stream)) == ([] if separated else ["hazard.read-after-write"])


@pytest.mark.parametrize("scope", [OUTPUT, TESTS], ids=["colour", "depth"])
def test_a_depth_image_that_each_frame_clears_needs_a_dependency_of_its_own(judge, scope):
    commands = Commands(stream := Stream())
    depth = Attachment(stream.image("D32_SFLOAT").at(layout="UNDEFINED"), store="DONT_CARE", final=DEPTH)
    with commands.render_pass([depth], [Subpass(depth=(0, DEPTH))], [SubpassDependency(None, 0, scope, scope)]):
        pass
    stream.submit(Batch([commands.end()]), Batch([commands]))
    assert rules(judge(stream)) == ([] if scope == TESTS else ["hazard.write-after-write"])


@pytest.mark.parametrize("before", [OUTPUT, TESTS], ids=["colour", "depth"])
@pytest.mark.parametrize("after", [OUTPUT, TESTS], ids=["colour", "depth"])
def test_the_target_of_a_depth_resolve_is_synchronized_as_colour(judge, before, after):
    """`renderpass-resolve-operations`, also where the attachment has load and store operations."""
    commands = Commands(stream := Stream())
    samples = ready(commands, stream.image("D32_SFLOAT", samples=4), DEPTH, TESTS)
    target = ready(commands, stream.image("D32_SFLOAT"), DEPTH, before)
    with commands.render_pass([Attachment(samples), Attachment(target, "DONT_CARE")], [Subpass(depth=0)], old=False):
        (created,) = (line["function"] for line in stream.lines[1:] if "CreateRenderPass" in line["function"]["name"])
        created["args"]["pCreateInfo"]["pSubpasses"][0]["pNext"] = struct(
            "SubpassDescriptionDepthStencilResolve",
            depthResolveMode="SAMPLE_ZERO",
            stencilResolveMode="NONE",
            pDepthStencilResolveAttachment=struct("AttachmentReference2", attachment=1, layout=DEPTH),
        )
    commands.barrier(after, "FRAGMENT_SHADER:SHADER_READ", target, (DEPTH, "SHADER_READ_ONLY_OPTIMAL"))
    commands.submit()
    expected = ["hazard.write-after-write"] * (after == TESTS) + ["hazard.write-not-visible"] * (before == TESTS)
    assert rules(judge(stream)) == expected


@pytest.mark.parametrize("count", [1, 2])
def test_a_fence_does_not_free_the_semaphore_of_a_presentation(judge, count):
    stream = Stream()
    swapchain, images = stream.swapchain(2)
    drawn = [stream.semaphore() for _ in range(count)]
    for index, image in enumerate(images):
        acquired, fence, commands = stream.semaphore(), stream.fence(), Commands(stream)
        stream.acquire(swapchain, index, acquired)
        commands.barrier("ALL_COMMANDS", "ALL_COMMANDS", image, ("UNDEFINED", "PRESENT_SRC"))
        stream.submit(Batch([commands.end()], [Sync(acquired)], [Sync(drawn[index % count])]), fence=fence)
        stream.present(swapchain, index, drawn[index % count])
        stream.wait_for_fences(fence)
    assert rules(judge(stream)) == (["semaphore.reused"] if count == 1 else [])


@pytest.mark.parametrize(
    ("first", "copied", "wrong"),
    [
        (("DONT_CARE", "STORE"), False, False),
        (("DONT_CARE", "STORE"), True, True),
        (("CLEAR", "DONT_CARE"), False, True),
    ],
)
def test_a_pass_may_be_begun_empty_and_drawn_in_the_next(judge, first, copied, wrong):
    """To load what an earlier load did not care about only carries that on. To read it, or a lost store, is wrong."""
    commands = Commands(stream := Stream())
    image = ready(commands, stream.image(), COLOUR, OUTPUT)
    for operations in (("CLEAR", "STORE"), first, ("LOAD", "STORE")):
        with commands.rendering(Attachment(image, *operations)):
            pass
        commands.barrier(OUTPUT, OUTPUT)
    if copied:
        commands.barrier(OUTPUT, "COPY:TRANSFER_READ", image, (COLOUR, "GENERAL"))
        commands.copy(image.at(layout="GENERAL"), stream.buffer(1024))
    commands.submit()
    assert rules(judge(stream)) == ["layout.not-stored"] * wrong


@pytest.mark.parametrize("offset", [32, 128])
def test_a_barrier_must_name_the_bytes_that_were_written(judge, offset):
    commands = Commands(stream := Stream())
    buffer = stream.buffer(256)
    commands.dispatch(Use("STORAGE_BUFFER", "write", buffer[128:192]))
    commands.barrier("COMPUTE_SHADER:SHADER_WRITE", "COMPUTE_SHADER:SHADER_READ", buffer[offset : offset + 64])
    commands.dispatch(Use("STORAGE_BUFFER", "read", buffer[128:192]))
    commands.submit()
    assert rules(judge(stream)) == ["hazard.read-after-write"] * (offset != 128)


@pytest.mark.parametrize("inside", [False, True])
def test_a_texture_is_not_prepared_within_the_pass_that_samples_it(judge, inside):
    commands = Commands(stream := Stream())
    target, texture = ready(commands, stream.image(), COLOUR, OUTPUT), stream.image()
    if not inside:
        ready(commands, texture, "GENERAL", "FRAGMENT_SHADER:SHADER_READ")
    with commands.render_pass([Attachment(target)]):
        if inside:
            ready(commands, texture, "GENERAL", "FRAGMENT_SHADER:SHADER_READ")
    commands.submit()
    assert rules(judge(stream)) == ["barrier.in-pass"] * inside


@pytest.mark.parametrize(("shown", "waited"), [(True, True), (False, True), (False, False)])
def test_the_fix_for_a_download_names_what_it_lacks(judge, shown, waited):
    commands = Commands(stream := Stream())
    image = ready(commands, stream.image(usage="HOST_TRANSFER"), "GENERAL", "CLEAR:TRANSFER_WRITE")
    commands.clear(image)
    if shown:
        commands.barrier("CLEAR:TRANSFER_WRITE", "HOST:HOST_READ")
    commands.submit()
    if waited:
        stream.wait_idle()
    region = {"imageSubresource": image.subresource_layers(), "imageExtent": {"width": 1, "height": 1, "depth": 1}}
    regions = [struct("ImageToMemoryCopyEXT", **region)]
    info = struct("CopyImageToMemoryInfoEXT", srcImage=image.handle, srcImageLayout="GENERAL", pRegions=regions)
    stream.on_device("vkCopyImageToMemoryEXT", pCopyImageToMemoryInfo=info)
    fixes = {("HOST_READ_BIT" in found.fix.text, "fence" in found.fix.text) for found in judge(stream).violations}
    assert fixes == (set() if shown else {(True, not waited)})


@pytest.mark.parametrize(
    ("kind", "second", "wrong"),
    [
        ("SAMPLED_IMAGE", "FRAGMENT_SHADER:SHADER_READ", False),
        ("SAMPLED_IMAGE", "FRAGMENT_SHADER:INPUT_ATTACHMENT_READ", True),
        ("SAMPLED_IMAGE", "VERTEX_SHADER:SHADER_READ", True),
        ("UNIFORM_BUFFER", "FRAGMENT_SHADER:UNIFORM_READ", False),
        ("UNIFORM_BUFFER", "FRAGMENT_SHADER:SHADER_READ", True),
    ],
)
def test_a_barrier_must_name_the_very_stage_and_access_of_a_shaders_read(judge, kind, second, wrong):
    """A later stage is ordered too, but is shown nothing (`synchronization-dependencies-access-scopes`)."""
    commands = Commands(stream := Stream())
    target = ready(commands, stream.image(), COLOUR, OUTPUT)
    read = ready(commands, stream.image(), "GENERAL", "COPY:TRANSFER_WRITE") if "IMAGE" in kind else stream.buffer()
    commands.copy(stream.buffer(4096), read)
    commands.barrier("COPY:TRANSFER_WRITE", second)
    with commands.rendering(Attachment(target, "CLEAR")):
        commands.draw(Use(kind, "read", read))
    commands.submit()
    assert rules(judge(stream)) == ["hazard.read-after-write"] * wrong


@pytest.mark.parametrize(
    ("form", "load", "second", "expected"),
    [
        ("D32_SFLOAT", "CLEAR", TESTS, []),
        ("D32_SFLOAT", "CLEAR", TESTS.removeprefix("EARLY_FRAGMENT_TESTS|"), ["hazard.write-after-write"]),
        ("R8G8B8A8_UNORM", "LOAD", OUTPUT, []),
        ("R8G8B8A8_UNORM", "LOAD", OUTPUT.replace("COLOR_ATTACHMENT_READ|", ""), ["hazard.read-after-write"]),
    ],
)
def test_the_barrier_before_a_pass_must_cover_its_load(judge, form, load, second, expected):
    """Depth is cleared in the early tests, and to load colour is to read it (`renderpass-load-operations`)."""
    commands = Commands(stream := Stream())
    image = ready(commands, stream.image(form), "GENERAL", "CLEAR:TRANSFER_WRITE")
    commands.clear(image)
    layout = COLOUR if image.is_colour else DEPTH
    commands.barrier("CLEAR:TRANSFER_WRITE", second, image, ("GENERAL", layout))
    with commands.rendering(Attachment(image.at(layout=layout), load)):
        pass
    commands.submit()
    assert rules(judge(stream)) == expected


@pytest.mark.parametrize("initial", [DEPTH, "UNDEFINED"])
def test_a_barrier_does_not_hold_back_the_transition_of_a_pass_with_no_dependency(judge, initial):
    """The implicit one waits for nothing, and the order of transitions carries no other command."""
    commands = Commands(stream := Stream())
    image = stream.image("D32_SFLOAT")
    for _ in range(2):
        commands.barrier(TESTS, TESTS, image, ("UNDEFINED", DEPTH))
        depth = Attachment(image.at(layout=initial), "CLEAR", "DONT_CARE", final=DEPTH)
        with commands.render_pass([depth], [Subpass(depth=(0, DEPTH))]):
            pass
    commands.submit()
    assert rules(judge(stream)) == ["hazard.write-after-write"] * (initial != DEPTH)


@pytest.mark.parametrize("stage", ["ALL_TRANSFER", "BOTTOM_OF_PIPE"])
def test_a_wait_at_the_bottom_of_the_pipe_holds_nothing_back(judge, stage):
    stream = Stream()
    swapchain, (image, _) = stream.swapchain(2)
    acquired, commands = stream.semaphore(), Commands(stream)
    stream.acquire(swapchain, 0, acquired)
    commands.barrier(stage, "CLEAR:TRANSFER_WRITE", image, ("UNDEFINED", "GENERAL"))
    stream.submit(Batch([commands.end()], [Sync(acquired, stages=stage)]))
    assert rules(judge(stream)) == ["hazard.write-after-read"] * (stage == "BOTTOM_OF_PIPE")


@pytest.mark.parametrize("separated", [False, True])
def test_a_blit_does_not_wait_for_the_clear_of_its_borders(judge, separated):
    commands = Commands(stream := Stream())
    source, target = (ready(commands, stream.image(), "GENERAL", "ALL_TRANSFER:MEMORY_READ|MEMORY_WRITE") for _ in "ab")
    commands.clear(target)
    commands.clear(source)
    commands.barrier("CLEAR:TRANSFER_WRITE", "BLIT:TRANSFER_READ|TRANSFER_WRITE", *[source] * (not separated))
    commands.blit(source, target.box(4, 0, 8, 16))
    commands.submit()
    assert rules(judge(stream)) == ["hazard.write-after-write"] * (not separated)


@pytest.mark.parametrize("initial", [COLOUR, "UNDEFINED"])
def test_a_pass_cannot_load_from_an_undefined_layout(judge, initial):
    commands = Commands(stream := Stream())
    image = ready(commands, stream.image(), COLOUR, OUTPUT)
    for layout, load in (COLOUR, "CLEAR"), (initial, "LOAD"):
        colour, before = (
            Attachment(image.at(layout=layout), load, final=COLOUR),
            SubpassDependency(None, 0, OUTPUT, OUTPUT),
        )
        with commands.render_pass([colour], [Subpass([(0, COLOUR)])], [before]):
            pass
    commands.submit()
    assert rules(judge(stream)) == ["layout.discarded"] * (initial != COLOUR)


@pytest.mark.parametrize("awaited", ["DRAW_INDIRECT", "ALL_COMMANDS"])
@pytest.mark.parametrize("released", ["COMPUTE_SHADER:SHADER_WRITE", "ALL_TRANSFER:TRANSFER_WRITE"])
def test_a_transfer_of_ownership_follows_the_last_write_and_a_wait_for_all_commands(judge, released, awaited):
    """Neither half runs in a stage (`synchronization-queue-transfers-acquire`)."""
    giver, taker = Commands(stream := Stream(), 2), Commands(stream)
    arguments, done = stream.buffer(), stream.semaphore()
    giver.copy(stream.buffer(), arguments)
    giver.barrier(released, "", arguments, families=(1, 0), old=True)
    giver.submit(signals=[Sync(done)], old=True)
    taker.barrier("", "DRAW_INDIRECT:INDIRECT_COMMAND_READ", arguments, families=(1, 0), old=True)
    taker.dispatch(indirect=arguments)
    taker.submit([Sync(done, 0, awaited)], old=True)
    expected = ["hazard.write-after-write"] * ("SHADER" in released)
    assert rules(judge(stream)) == expected + ["ownership.unordered"] * (awaited != "ALL_COMMANDS")
