"""Load, store and resolve operations, draws, and dynamic rendering."""

import pytest

from syncproof_fuzz.streams import Attachment, Batch, Commands, Stream, Subpass, Use
from syncproof_fuzz.streams.commands import RESUMING, SUSPENDING
from syncproof_fuzz.streams.shapes import rectangle, struct
from syncproof_model.recordings import check_calls
from tests.recordings.twins import (
    BLENDED,
    BY_REGION,
    COPY_READ,
    DEPTH,
    DEPTH_STENCIL,
    DRAWN,
    EARLY,
    FILLED,
    INPUT,
    LATE,
    OUTPUT,
    RAW,
    TESTED,
    WAR,
    WAW,
    image,
    read,
    twin,
    write,
)

FORMS = {"dynamic": "dynamic", "object": "object", "object2": "object2", "imageless": "imageless"}
TWO_FORMS = {"dynamic": "dynamic", "object": "object"}


def one_pass(c, form, attachment):
    if form == "dynamic":
        return c.rendering(attachment)
    subpass = Subpass([0]) if attachment.image.is_colour else Subpass(depth=0)
    return c.render_pass([attachment], [subpass], old=form == "object", imageless=form == "imageless")


def empty_pass(c, form, *attachment, **more):
    with one_pass(c, form, Attachment(*attachment, **more)):
        pass


@twin(RAW, "renderpass-load-operations", each=FORMS)
def test_loading_reads(s, c, wrong, form):
    target = image(s)
    c.clear(target)
    c.barrier(FILLED, DRAWN if wrong else BLENDED)
    empty_pass(c, form, target, "LOAD")


@twin(WAR, "renderpass-load-operations", each={"clear": "CLEAR", "do not care": "DONT_CARE"})
def test_clearing_and_not_caring_write_but_none_does_not(s, c, wrong, load):
    target = image(s)
    read(c, target)
    empty_pass(c, "dynamic", target, load if wrong else "NONE", "NONE")


@twin(WAR, "renderpass-store-operations", each={"store": "STORE", "do not care": "DONT_CARE"})
def test_storing_and_not_caring_write_but_none_does_not(s, c, wrong, store):
    target = image(s, DEPTH)
    read(c, target)
    with c.rendering(Attachment(target, "LOAD", store if wrong else "NONE")):
        c.draw(state="depth-test")


@twin(RAW, "renderpass-load-operations", each=TWO_FORMS)
def test_a_load_orders_the_draws_after_it(s, c, wrong, form):
    """So what came before need only be visible to the load, even when the draws blend."""
    target = image(s)
    c.clear(target)
    c.barrier(FILLED, DRAWN)
    with one_pass(c, form, Attachment(target, "LOAD" if wrong else "CLEAR")):
        c.draw(state="blend")


@twin(WAW, "renderpass-load-operations", each=TWO_FORMS, also=[WAR])
def test_depth_is_loaded_early_and_stored_late(s, c, wrong, form):
    depth = image(s, DEPTH)
    for _ in range(2):
        c.barrier(*((EARLY, LATE) if wrong else (LATE, EARLY)))
        with one_pass(c, form, Attachment(depth)):
            c.draw(state="depth-test depth-write")


@twin(RAW, "renderpass-store-operations", each=TWO_FORMS)
def test_a_store_follows_the_draws_before_it(s, c, wrong, form):
    depth = image(s, DEPTH)
    with one_pass(c, form, Attachment(depth)):
        c.draw(state="depth-test depth-write")
    c.barrier(EARLY if wrong else LATE, COPY_READ)
    read(c, depth)


@twin(WAW, "renderpass-multipassordering", each=FORMS)
def test_draws_of_one_pass_are_ordered_and_passes_are_not(s, c, wrong, form):
    target = image(s)
    for draws in (1, 1) if wrong else (2,):
        with one_pass(c, form, Attachment(target)):
            for _ in range(draws):
                c.draw()


# A format, the state of a draw that leaves the attachment alone, and of one that writes it.
STATES = {
    "write mask": ("R8G8B8A8_UNORM", "masked", ""),
    "rasterizer discard": ("R8G8B8A8_UNORM", "discard", ""),
    "depth write": (DEPTH, "depth-test", "depth-test depth-write"),
    "depth write without the test": (DEPTH, "depth-write", "depth-test depth-write"),
    "stencil operations": (DEPTH_STENCIL, "stencil-test", "stencil-test stencil-write"),
}


@twin(WAR, "fragops", each=STATES)
def test_a_draw_writes_only_what_its_state_lets_it(s, c, wrong, states):
    target = image(s, states[0])
    read(c, target.at(aspects="STENCIL") if states[0] == DEPTH_STENCIL else target)
    with c.rendering(Attachment(target, "LOAD", "NONE")):
        c.draw(state=states[1 + wrong])


@twin(WAR, "pipelines-dynamic-state")
def test_dynamic_state_overrides_the_pipelines(s, c, wrong):
    depth = image(s, DEPTH)
    read(c, depth)
    with c.rendering(Attachment(depth, "LOAD", "NONE")):
        c.record("SetDepthWriteEnable", depthWriteEnable=wrong)
        c.draw(state="depth-test" + " depth-write" * (not wrong), dynamic=["DEPTH_WRITE_ENABLE"])


@twin(WAR, "clears-inside")
def test_clearing_an_attachment_writes_it_in_the_colour_stage(s, c, wrong):
    target = image(s)
    read(c, target)
    c.barrier("COPY", "ALL_TRANSFER" if wrong else OUTPUT)
    with c.rendering(Attachment(target, "NONE", "NONE")):
        what, where = (
            struct("ClearAttachment", aspectMask=1),
            struct("ClearRect", rect=rectangle(0, 0, 8, 8), layerCount=1),
        )
        c.record("ClearAttachments", attachmentCount=1, pAttachments=[what], rectCount=1, pRects=[where])


@twin(RAW, "renderpass-feedbackloop", also=[WAR])
def test_depth_may_be_sampled_while_it_is_only_tested(s, c, wrong):
    depth = image(s, DEPTH)
    with c.rendering(Attachment(depth, "LOAD", "NONE")):
        c.draw(state="depth-test" + " depth-write" * wrong)
        c.draw(Use("SAMPLED_IMAGE", "read", depth), state="depth-test")


@twin(WAW, "renderpass-store-operations")
def test_a_store_may_rewrite_texels_outside_the_render_area(s, c, wrong):
    layered = image(s, layers=2)
    empty_pass(c, "dynamic", layered.at(layer=0).box(0, 0, 8, 16))
    write(c, layered.at(layer=int(not wrong)).box(8, 0, 8, 16))


@twin(WAW, "renderpass-feedbackloop", each={form: form for form in ("dynamic", "object", "by a structure")})
def test_a_feedback_loop_keeps_to_the_render_area(s, c, wrong, form):
    layout = "GENERAL" if form == "by a structure" else "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT"
    atlas = image(s, layout=layout)
    for x in (0, 8 - wrong):
        empty_pass(c, "object" if form == "object" else "dynamic", atlas.box(x, 4, 8, 8), "CLEAR")
        if form == "by a structure":
            info = {"sType": "VK_STRUCTURE_TYPE_ATTACHMENT_FEEDBACK_LOOP_INFO_EXT", "feedbackLoopEnable": True}
            s.lines[-2]["function"]["args"]["pRenderingInfo"]["pColorAttachments"][0]["pNext"] = info


@twin(WAR, "renderpass-store-operations")
def test_a_store_leaves_the_other_aspect_alone_if_that_is_attached_read_only(s, c, wrong):
    both = image(s, DEPTH_STENCIL, layout="GENERAL" if wrong else "DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL")
    with c.rendering(Attachment(both, "LOAD", "STORE", stencil=("LOAD", "NONE"))):
        c.draw(Use("SAMPLED_IMAGE", "read", both.at(aspects="STENCIL")), state="depth-test depth-write")


def resolving(c, form, samples, target):
    if form == "dynamic":
        return c.rendering(Attachment(samples, "CLEAR", "DONT_CARE", resolve=target))
    attachments = [Attachment(samples, "CLEAR", "DONT_CARE"), Attachment(target, "DONT_CARE")]
    return c.render_pass(attachments, [Subpass([0], resolves=[1])])


@twin(RAW, "renderpass-resolve-operations", each=TWO_FORMS)
def test_a_resolve_writes_in_the_colour_stage(s, c, wrong, form):
    target = image(s)
    with resolving(c, form, image(s, samples=4), target):
        c.draw()
    c.barrier("RESOLVE:TRANSFER_WRITE" if wrong else DRAWN, COPY_READ)
    read(c, target)


@twin(RAW, "renderpass-resolve-operations")
def test_so_does_a_resolve_of_depth(s, c, wrong):
    target = image(s, DEPTH)
    with resolving(c, "dynamic", image(s, DEPTH, samples=4), target):
        c.draw(state="depth-test depth-write")
    c.barrier(TESTED if wrong else DRAWN, COPY_READ)
    read(c, target)


@twin("layout.not-stored", "renderpass-store-operations", each=TWO_FORMS)
def test_what_was_not_stored_cannot_be_loaded(s, c, wrong, form):
    target = image(s)
    empty_pass(c, form, target, "CLEAR", "DONT_CARE")
    c.barrier(DRAWN, BLENDED)
    empty_pass(c, form, target, "LOAD" if wrong else "CLEAR")


@twin("layout.not-stored", "renderpass-store-operations")
def test_storing_none_keeps_contents_only_if_nothing_was_written(s, c, wrong):
    depth = image(s, DEPTH)
    c.clear(depth)
    c.barrier(FILLED, TESTED)
    with c.rendering(Attachment(depth, "LOAD", "NONE")):
        c.draw(state="depth-test" + " depth-write" * wrong)
    c.barrier(TESTED, COPY_READ)
    read(c, depth)


@twin("layout.not-stored", "VkAttachmentDescription")
def test_depth_and_stencil_are_stored_apart(s, c, wrong):
    both = image(s, DEPTH_STENCIL)
    empty_pass(c, "object", both, stencil=("CLEAR", "DONT_CARE"))
    c.barrier(LATE, COPY_READ)
    read(c, both.at(aspects="STENCIL" if wrong else "DEPTH"))


@twin("layout.not-stored", "renderpass-store-operations")
def test_only_the_render_area_is_lost(s, c, wrong):
    target = image(s)
    c.clear(target)
    c.barrier(FILLED, DRAWN)
    empty_pass(c, "dynamic", target.box(0, 0, 16 if wrong else 8, 16), "CLEAR", "DONT_CARE")
    c.barrier(DRAWN, COPY_READ)
    read(c, target.box(8, 0, 8, 16))


@twin("layout.use", "VkRenderingAttachmentInfo")
def test_dynamic_rendering_makes_no_transition(s, c, wrong):
    target = image(s, layout="GENERAL" if wrong else "COLOR_ATTACHMENT_OPTIMAL")
    empty_pass(c, "dynamic", target.at(layout="COLOR_ATTACHMENT_OPTIMAL"))


@twin("layout.use", "resources-image-layouts")
def test_the_generic_layouts_stand_for_the_specific_ones(s, c, wrong):
    target = image(s, layout="READ_ONLY_OPTIMAL" if wrong else "ATTACHMENT_OPTIMAL")
    empty_pass(c, "dynamic", target.at(layout="COLOR_ATTACHMENT_OPTIMAL"))


@twin(
    "layout.use",
    "resources-image-layouts",
    each={f"{aspect}, {form}": (aspect, form) for aspect in ("depth", "stencil") for form in TWO_FORMS},
)
def test_a_draw_writes_no_aspect_that_is_attached_read_only(s, c, wrong, variant):
    aspect, form = variant
    layouts = ["DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL", "DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL"]
    both = image(s, DEPTH_STENCIL, layout=layouts[wrong == (aspect == "depth")])
    with one_pass(c, form, Attachment(both, "LOAD")):
        c.draw(state="depth-test stencil-test")
        c.draw(state=f"depth-test stencil-test {aspect}-write")


@twin("layout.use", "fragops-depth-write")
def test_a_write_whose_test_is_off_suits_a_read_only_layout(s, c, wrong):
    with c.rendering(Attachment(image(s, DEPTH_STENCIL, layout="READ_ONLY_OPTIMAL"), "LOAD", "NONE")):
        c.draw(state="depth-write stencil-write" + " depth-test" * wrong)


@twin(WAW, "renderpass-suspension", each={"one buffer": False, "two buffers": True})
def test_a_resumed_pass_goes_on_without_a_load_or_a_store(s, c, wrong, apart):
    target, later = Attachment(image(s)), Commands(s) if apart else c
    for commands, flags in ((c, SUSPENDING), (later, RESUMING)):
        with commands.rendering(target, flags=0 if wrong else flags):
            commands.draw()
    s.submit(Batch(list({c.end(): None, later.end(): None})))


@twin(RAW, "renderpass-suspension")
def test_a_suspended_pass_is_stored_when_it_ends(s, c, wrong):
    target = image(s)
    for flags in (SUSPENDING, RESUMING | SUSPENDING, RESUMING):
        with c.rendering(Attachment(target), flags=flags):
            pass
    c.barrier(OUTPUT if wrong else DRAWN, COPY_READ)
    read(c, target)


@twin(RAW, "renderpass-multiview", each={"dynamic": "dynamic", "object": "object", "object2": "object2"})
def test_multiview_touches_the_layers_of_its_views(s, c, wrong, form):
    layered = image(s, layers=3)
    if form == "dynamic":
        views = c.rendering(Attachment(layered), view_mask=0b101)
    else:
        views = c.render_pass([Attachment(layered)], [Subpass([0], view_mask=0b101)], old=form == "object")
    with views:
        c.draw()
    read(c, layered.at(layer=1 + wrong))


@twin(RAW, "resources-image-views-compatibility", features=["maintenance9"])
def test_rendering_to_a_slice_leaves_the_other_slices(s, c, wrong):
    volume = image(s, size=(16, 16, 4), flags="2D_ARRAY_COMPATIBLE")
    empty_pass(c, "dynamic", volume.at(layer=2))
    read(c, volume.box(0, 0, 16, 16, z=1 + wrong))


@twin(RAW, "renderpass-feedbackloop", features=["dynamicRenderingLocalRead"], also=[WAR])
def test_local_reads_need_a_barrier_between_draws(s, c, wrong):
    target = image(s)
    with c.rendering(Attachment(target)):
        c.draw()
        if not wrong:
            c.barrier(DRAWN, INPUT, flags=BY_REGION)
        c.draw(Use("INPUT_ATTACHMENT", "read", target), state="masked")


@twin(
    "barrier.in-pass",
    "VUID-vkCmdPipelineBarrier2-None-09553",
    features=lambda wrong: ["dynamicRenderingLocalRead"] * (not wrong),
)
def test_dynamic_rendering_allows_no_barrier_without_local_reads(s, c, wrong):
    with c.rendering(Attachment(image(s))):
        c.barrier(DRAWN, INPUT, flags=BY_REGION)


@pytest.mark.parametrize("position", [0, 1])
def test_a_barrier_in_any_part_of_a_suspended_pass_is_unchecked(position):
    target, c = image(s := Stream()), Commands(s)
    for number, flags in enumerate((SUSPENDING, RESUMING)):
        with c.rendering(Attachment(target), flags=flags):
            if number == position:
                c.barrier(DRAWN, DRAWN, flags=BY_REGION)
    c.submit()
    (doubt,) = check_calls(s.lines).unchecked
    assert doubt.reason == "a barrier in suspended rendering is taken to reach beyond its pass"
