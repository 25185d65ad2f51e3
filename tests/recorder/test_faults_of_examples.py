"""Faults in Sascha Willems' examples (docs/programs.md), each as a small stream of our own beside its twin.

The kinds that `test_faults_of_programs.py` or `tests/recordings` already holds are left out.
"""

from syncproof_fuzz.streams import Attachment, Commands, Subpass, SubpassDependency, Sync, Use
from tests.recordings.twins import (
    COPY_READ,
    DEPTH,
    DRAWN,
    EVERYTHING,
    FILLED,
    INPUT,
    LOADED,
    OUTPUT,
    RAW,
    SAMPLED,
    STORED,
    TESTED,
    WAR,
    WAW,
    image,
    twin,
)

COLOUR, TESTABLE, READABLE = "COLOR_ATTACHMENT_OPTIMAL", "DEPTH_STENCIL_ATTACHMENT_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL"
NOT_VISIBLE = "hazard.write-not-visible"
DRAWS_COLOUR = Subpass([(0, COLOUR)])


def sample(c, texture):
    with c.rendering(Attachment(image(c.stream))):
        c.draw(Use("SAMPLED_IMAGE", "read", texture))


# Barriers


@twin(WAW, "synchronization-image-layout-transitions")
def test_a_transition_that_discards_depth_still_needs_the_last_store_flushed(s, c, wrong):
    depth, stages = s.image(DEPTH).at(layout=TESTABLE), TESTED.partition(":")[0]
    for _ in range(2):
        c.barrier(stages if wrong else TESTED, TESTED, depth, ("UNDEFINED", TESTABLE))
        with c.rendering(Attachment(depth, store="DONT_CARE")):
            pass


@twin(NOT_VISIBLE, "synchronization-image-layout-transitions")
def test_a_transition_back_to_general_must_be_shown_to_the_shader_that_writes_next(s, c, wrong):
    """The shader also has a pointer, with which it cannot have read the image in between."""
    traced = image(s, layout="TRANSFER_SRC_OPTIMAL")
    c.barrier(COPY_READ, "ALL_COMMANDS" if wrong else STORED, traced, (traced.layout, "GENERAL"))
    c.dispatch(Use("STORAGE_IMAGE", "write", traced.at(layout="GENERAL")), Use("POINTER", "read", s.buffer()))


@twin(WAR, "synchronization-dependencies-execution", also=[WAW])
def test_the_next_frames_dispatch_must_wait_for_the_draw_that_samples_its_image(s, c, wrong):
    computed = image(s)
    for _ in range(2):
        c.dispatch(Use("STORAGE_IMAGE", "write", computed))
        c.barrier(STORED, SAMPLED, computed)
        sample(c, computed)
        if not wrong:
            c.barrier("FRAGMENT_SHADER", "COMPUTE_SHADER")


@twin(RAW, "synchronization-submission-order", each={"one queue": 0, "two queues": 2})
def test_a_draw_does_not_wait_for_a_dispatch_that_was_only_submitted_earlier(s, c, wrong, queue):
    particles, compute = s.buffer(shared=True), Commands(s, queue)
    moved = [] if wrong else [Sync(s.semaphore())]
    compute.dispatch(Use("STORAGE_BUFFER", "write", particles))
    with c.rendering(Attachment(image(s))):
        c.draw(vertices=particles)
    compute.submit(signals=moved)
    c.submit(moved)


# Render pass objects


@twin(RAW, "renderpass-layout-transitions")
def test_a_final_transition_is_not_shown_by_a_dependency_to_the_bottom_of_the_pipe(s, c, wrong):
    texture = s.image().at(layout="UNDEFINED")
    after = SubpassDependency(0, None, DRAWN, "BOTTOM_OF_PIPE:MEMORY_READ" if wrong else SAMPLED)
    with c.render_pass([Attachment(texture, final=READABLE)], [DRAWS_COLOUR], [after]):
        pass
    sample(c, texture.at(layout=READABLE))


@twin(WAR, "renderpass-layout-transitions")
def test_a_swapchain_image_waits_only_for_dependencies_into_a_subpass_that_uses_it(s, c, wrong):
    (swapchain, (shown, _)), acquired = s.swapchain(), s.semaphore()
    attachments = [Attachment(shown.at(layout="UNDEFINED"), final="PRESENT_SRC"), Attachment(image(s))]
    s.acquire(swapchain, 0, acquired)
    before = SubpassDependency(None, 0 if wrong else 1, OUTPUT, DRAWN)
    with c.render_pass(attachments, [Subpass([1]), DRAWS_COLOUR], [before, SubpassDependency(0, 1, DRAWN, INPUT)]):
        c.next_subpass()
    c.submit([Sync(acquired, stages=OUTPUT)])


@twin(WAW, "renderpass-layout-transitions")
def test_depth_that_becomes_an_input_needs_its_writes_in_the_dependency(s, c, wrong):
    depth = Attachment(image(s, DEPTH, layout=TESTABLE), store="DONT_CARE", final=READABLE)
    between = SubpassDependency(0, 1, DRAWN if wrong else TESTED, INPUT)
    with c.render_pass([depth], [Subpass(depth=0), Subpass(inputs=[(0, READABLE)])], [between]):
        c.draw(state="depth-test depth-write")
        c.next_subpass()
        c.draw(Use("INPUT_ATTACHMENT", "read", depth.image.at(layout=READABLE)))


# Queue families


def released(c):
    """A filled buffer on its way to the compute family, a command buffer there, and the wait that it needs."""
    buffer, signals = c.stream.buffer(), [Sync(c.stream.semaphore())]
    c.fill(buffer)
    c.barrier(FILLED, "", buffer, families=(0, 1))
    c.submit(signals=signals)
    return buffer, Commands(c.stream, 2), signals


@twin(RAW, "synchronization-queue-transfers-acquire")
def test_an_acquire_for_writes_shows_nothing_to_reads(s, c, wrong):
    """The wait shows everything, but the acquire comes after it and may write."""
    particles, compute, waits = released(c)
    compute.barrier("", STORED if wrong else LOADED, particles, families=(0, 1))
    compute.dispatch(Use("STORAGE_BUFFER", "read", particles))
    compute.submit(waits)


@twin("ownership.unmatched", "synchronization-queue-transfers-release")
def test_a_buffer_that_is_read_before_its_acquire_can_no_longer_be_acquired(s, c, wrong):
    particles, compute, waits = released(c)
    compute.dispatch(Use("STORAGE_BUFFER", "read", particles if wrong else s.buffer()))
    compute.barrier(EVERYTHING, EVERYTHING)
    compute.barrier("", LOADED, particles, families=(0, 1))
    compute.submit(waits)
