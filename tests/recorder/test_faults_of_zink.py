"""What zink, vkd3d and Halide were seen to do (docs/programs.md), each as a small stream of our own beside its twin."""

from syncproof_fuzz.streams import Attachment, Batch, Commands, Sync, Use
from tests.recordings.twins import (
    BLENDED,
    COPY_READ,
    DEPTH,
    DRAWN,
    EVERYTHING,
    OUTPUT,
    RAW,
    SAMPLED,
    TESTED,
    WAR,
    WAW,
    image,
    read,
    twin,
)

READ_ONLY, LOOP = "SHADER_READ_ONLY_OPTIMAL", "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL"
NOT_VISIBLE = "hazard.write-not-visible"
DEPTH_ACCESS = "EARLY_FRAGMENT_TESTS|LATE_FRAGMENT_TESTS:DEPTH_STENCIL_ATTACHMENT"


def only_tested(s, c, store):
    depth = image(s, DEPTH, layout="DEPTH_STENCIL_READ_ONLY_OPTIMAL")
    with c.rendering(Attachment(depth, "LOAD", store)):
        c.draw(state="depth-test")
    return depth


@twin(RAW, "renderpass-store-operations")
def test_the_store_of_read_only_depth_races_with_the_next_load(s, c, wrong):
    depth = only_tested(s, c, "STORE" if wrong else "NONE")
    with c.rendering(Attachment(depth, "LOAD", "NONE")):
        pass


@twin(WAW, "renderpass-store-operations")
def test_a_transition_from_read_only_depth_must_flush_its_store(s, c, wrong):
    depth = only_tested(s, c, "STORE")
    first = TESTED.removesuffix("|DEPTH_STENCIL_ATTACHMENT_WRITE") if wrong else TESTED
    c.barrier(first, TESTED, depth, (depth.layout, "DEPTH_STENCIL_ATTACHMENT_OPTIMAL"))


@twin(NOT_VISIBLE, "renderpass-load-operations")
def test_a_load_that_does_not_care_writes_even_read_only_depth(s, c, wrong):
    depth = s.image(DEPTH).at(layout="DEPTH_STENCIL_READ_ONLY_OPTIMAL")
    c.barrier("", f"{DEPTH_ACCESS}_READ" if wrong else TESTED, depth, ("UNDEFINED", depth.layout))
    with c.rendering(Attachment(depth, "DONT_CARE", "STORE")):
        pass


@twin(RAW, "renderpass-load-operations")
def test_depth_that_is_about_to_be_written_is_first_read_by_its_load(s, c, wrong):
    depth = image(s, DEPTH, layout="TRANSFER_SRC_OPTIMAL").at(layout="DEPTH_STENCIL_ATTACHMENT_OPTIMAL")
    c.barrier("", f"{DEPTH_ACCESS}_WRITE" if wrong else TESTED, depth, ("TRANSFER_SRC_OPTIMAL", depth.layout))
    with c.rendering(Attachment(depth, "LOAD", "STORE")):
        pass


@twin(WAR, "vkAcquireNextImageKHR")
def test_a_wait_in_a_batch_of_its_own_holds_back_only_its_stages(s, c, wrong):
    (swapchain, images), acquired = s.swapchain(), s.semaphore()
    s.acquire(swapchain, 0, acquired)
    c.barrier("TOP_OF_PIPE" if wrong else OUTPUT, DRAWN, images[0], ("UNDEFINED", "COLOR_ATTACHMENT_OPTIMAL"))
    s.submit(Batch([], [Sync(acquired, 0, OUTPUT)]), Batch([c.end()]), old=True)


@twin(WAR, "synchronization-image-layout-transitions")
def test_a_transition_from_the_top_of_the_pipe_does_not_wait_for_the_draw_that_samples(s, c, wrong):
    texture = image(s, layout=READ_ONLY)
    with c.rendering(Attachment(image(s))):
        c.draw(Use("SAMPLED_IMAGE", "read", texture))
    c.barrier("TOP_OF_PIPE" if wrong else "FRAGMENT_SHADER", DRAWN, texture, (READ_ONLY, "COLOR_ATTACHMENT_OPTIMAL"))


@twin("layout.use", "synchronization-submission-order", also=[RAW])
def test_a_transition_that_is_recorded_after_a_use_may_not_be_submitted_before_it(s, c, wrong):
    texture, ahead = image(s, layout="TRANSFER_SRC_OPTIMAL"), Commands(s)
    read(c, texture)
    (ahead if wrong else c).barrier(COPY_READ, SAMPLED, texture, (texture.layout, READ_ONLY))
    s.submit(Batch([ahead.end(), c.end()]))


@twin("layout.use", "resources-image-layouts")
def test_the_mip_that_is_sampled_for_the_next_is_in_the_layout_of_the_whole_image(s, c, wrong):
    texture = s.image(mips=2).at(layout=LOOP)
    c.barrier("", f"FRAGMENT_SHADER|{OUTPUT}:MEMORY_READ|MEMORY_WRITE", texture.at(mips=2), ("UNDEFINED", LOOP))
    with c.rendering(Attachment(texture.at(mip=1, mips=1))):
        c.draw(Use("SAMPLED_IMAGE", "read", texture.at(mips=1, layout=READ_ONLY if wrong else LOOP)))


@twin(RAW, "synchronization-dependencies-access-scopes")
def test_a_mip_that_was_just_drawn_needs_a_barrier_for_the_shader_that_makes_the_next(s, c, wrong):
    texture = s.image(mips=3).at(layout=LOOP)
    c.barrier("", EVERYTHING, texture.at(mips=3), ("UNDEFINED", LOOP))
    for mip in 1, 2:
        with c.rendering(Attachment(texture.at(mip=mip, mips=1))):
            c.draw(Use("SAMPLED_IMAGE", "read", texture.at(mip=mip - 1, mips=1)))
        c.barrier(BLENDED, BLENDED if wrong else SAMPLED)


@twin(RAW, "synchronization-dependencies-access-scopes")
def test_an_image_in_two_bindings_needs_a_barrier_for_both(s, c, wrong):
    both = image(s, layout="TRANSFER_DST_OPTIMAL").at(layout="GENERAL")
    second = "FRAGMENT_SHADER:SHADER_WRITE" + ("" if wrong else "|SHADER_READ")
    c.barrier("", second, both, ("TRANSFER_DST_OPTIMAL", "GENERAL"))
    with c.rendering(Attachment(image(s))):
        c.draw(Use("STORAGE_IMAGE", "read", both), Use("STORAGE_IMAGE", "write", both))


@twin(NOT_VISIBLE, "synchronization-dependencies-access-scopes")
def test_a_barrier_for_a_shaders_reads_does_not_cover_its_writes(s, c, wrong):
    stored = image(s)
    for target in image(s), image(s):
        with c.rendering(Attachment(target)):
            c.draw(Use("STORAGE_IMAGE", "write", stored))
        c.barrier("FRAGMENT_SHADER:SHADER_WRITE", f"FRAGMENT_SHADER:SHADER_{'READ' if wrong else 'WRITE'}", old=True)


@twin(WAR, "renderpass-feedbackloop")
def test_a_feedback_loop_does_not_sample_other_pixels_of_an_area_that_it_stores(s, c, wrong):
    """The store writes all of the render area, also where no draw has written."""
    both = image(s, layout=LOOP)
    with c.rendering(Attachment(both, "LOAD", "STORE" if wrong else "NONE")):
        c.draw(Use("SAMPLED_IMAGE", "read", both), state="masked")


@twin(WAW, "VUID-vkCmdDraw-None-06537", also=[WAR, "layout.use"])
def test_a_shader_does_not_store_to_an_attachment_of_its_pass(s, c, wrong):
    stored, layout = image(s), "COLOR_ATTACHMENT_OPTIMAL"
    target = stored if wrong else image(s)
    c.barrier("", BLENDED, target, ("GENERAL", layout))
    with c.rendering(Attachment(target.at(layout=layout), "LOAD")):
        c.draw(Use("STORAGE_IMAGE", "write", stored), state="masked")


@twin("alias.hand-over", "primsrast-order")
def test_two_draws_of_a_pass_are_not_ordered_in_a_buffer_that_has_two_handles(s, c, wrong):
    memory, target = s.memory(512), image(s)
    with c.rendering(Attachment(target)):
        c.draw(Use("STORAGE_BUFFER", "write", s.buffer(memory=memory)))
        c.draw(Use("UNIFORM_BUFFER", "read", s.buffer(memory=memory, offset=0 if wrong else 256)))


@twin(RAW, "renderpass-load-operations")
def test_a_pass_that_clears_is_not_ordered_before_the_pass_that_loads(s, c, wrong):
    target = image(s)
    with c.render_pass([Attachment(target, "CLEAR", "STORE")]):
        pass
    if not wrong:
        c.barrier(DRAWN, BLENDED)
    with c.render_pass([Attachment(target, "LOAD", "STORE")]):
        c.draw()


@twin(RAW, "vkQueuePresentKHR")
def test_a_wait_for_the_frame_comes_too_late_after_its_presentation(s, c, wrong):
    (swapchain, images), acquired, drawn = s.swapchain(), s.fence(), s.fence()
    s.acquire(swapchain, 0, fence=acquired)
    s.wait_for_fences(acquired)
    c.barrier("", "", images[0], ("UNDEFINED", "PRESENT_SRC"))
    c.submit(fence=drawn)
    if not wrong:
        s.wait_for_fences(drawn)
    s.present(swapchain, 0)
    s.wait_for_fences(drawn)


@twin("call.range", "VUID-vkCmdResolveImage-srcOffset-00269")
def test_a_resolve_stays_within_its_source(s, c, wrong):
    source = image(s, samples=4)
    c.resolve(source.at(offset=(1 if wrong else 0, 0, 0), extent=source.texels), image(s))


@twin("call.range", "fundamentals-validusage")
def test_an_upload_is_no_larger_than_its_buffers(s, c, wrong):
    source, target = (s.buffer(256 if wrong else 272).handle for _ in "ab")
    c.record("CopyBuffer", srcBuffer=source, dstBuffer=target, pRegions=[{"srcOffset": 0, "dstOffset": 0, "size": 272}])
