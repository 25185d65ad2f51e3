"""Render pass objects: their dependencies, automatic transitions and barriers."""

from syncproof_fuzz.streams import Attachment, Commands, Subpass, Use
from syncproof_fuzz.streams import SubpassDependency as Between
from syncproof_fuzz.streams.dependencies import masks
from syncproof_fuzz.streams.mutations import name_of
from syncproof_fuzz.streams.programs import Program
from syncproof_fuzz.streams.shapes import struct
from tests.recordings.twins import (
    BLENDED,
    BY_REGION,
    COPY_READ,
    DEPTH,
    DRAWN,
    EVERYTHING,
    FILLED,
    INPUT,
    LATE,
    OUTPUT,
    RAW,
    SAMPLED,
    TESTED,
    WAR,
    WAW,
    image,
    read,
    twin,
    write,
)

COLOUR, READ_ONLY = "COLOR_ATTACHMENT_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL"
VERSIONS = {"1.0": True, "2": False}
WRITES, READS = "FRAGMENT_SHADER:SHADER_WRITE", "FRAGMENT_SHADER:SHADER_READ"


def run(c, attachments, subpasses, dependencies=(), draws=(), **more):
    """`draws` are the uses of one draw in each subpass."""
    with c.render_pass(attachments, subpasses, dependencies, **more):
        for number in range(len(subpasses)):
            if number:
                c.next_subpass()
            if number < len(draws) and draws[number] is not None:
                c.draw(*draws[number])


def storage(mode, buffer):
    return [Use("STORAGE_BUFFER", mode, buffer)]


def apart(s, count):
    """Attachments, and subpasses that share none."""
    return [Attachment(image(s)) for _ in range(count)], [Subpass([number]) for number in range(count)]


@twin(RAW, "VkSubpassDependency", each=VERSIONS)
def test_a_dependency_from_outside_orders_earlier_commands(s, c, wrong, old):
    target = image(s)
    c.clear(target)
    run(
        c,
        [Attachment(target, "LOAD")],
        [Subpass([0])],
        [Between(None, 0, FILLED, DRAWN if wrong else BLENDED)],
        old=old,
    )


@twin(RAW, "VkSubpassDependency", each=VERSIONS)
def test_a_dependency_to_outside_orders_later_commands(s, c, wrong, old):
    target = image(s)
    run(c, [Attachment(target)], [Subpass([0])], [Between(0, None, DRAWN, SAMPLED if wrong else COPY_READ)], old=old)
    read(c, target)


@twin(RAW, "VkSubpassDependency")
def test_a_dependency_from_outside_reaches_only_its_subpass(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    run(c, *apart(s, 2), [Between(None, int(not wrong), FILLED, READS)], [None, storage("read", buffer)])


@twin(RAW, "VkSubpassDependency")
def test_a_dependency_into_a_pass_does_not_reach_commands_after_it(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    if not wrong:
        c.barrier(FILLED, READS)
    run(c, *apart(s, 1), [Between(None, 0, FILLED, READS)])
    run(c, *apart(s, 1), draws=[storage("read", buffer)])


@twin(RAW, "VkSubpassDependency")
def test_a_dependency_to_outside_holds_only_its_subpass(s, c, wrong):
    buffer = s.buffer()
    run(c, *apart(s, 2), [Between(int(wrong), None, WRITES, COPY_READ)], [storage("write", buffer)])
    read(c, buffer)


@twin(RAW, "VkSubpassDependency")
def test_a_dependency_out_of_a_pass_does_not_hold_commands_before_it(s, c, wrong):
    buffer = s.buffer()
    run(c, *apart(s, 1), draws=[storage("write", buffer) if wrong else None])
    run(c, *apart(s, 1), [Between(0, None, WRITES, COPY_READ)], [None if wrong else storage("write", buffer)])
    read(c, buffer)


@twin(RAW, "synchronization-submission-order")
def test_a_barrier_outside_a_pass_covers_every_subpass(s, c, wrong):
    before, after = s.buffer(), s.buffer()
    c.fill(before)
    c.barrier(FILLED, READS)
    run(c, *apart(s, 3), draws=[None, storage("read", before) + storage("write", after)])
    c.barrier(DRAWN if wrong else WRITES, COPY_READ)
    read(c, after)


@twin(RAW, "renderpass-subpass", each=VERSIONS)
def test_subpasses_race_unless_a_dependency_joins_them(s, c, wrong, old):
    buffer = s.buffer()
    draws = [storage("write", buffer), None, storage("read", buffer)]
    run(c, *apart(s, 3), [Between(int(wrong), 2, WRITES, READS)], draws, old=old)


@twin(RAW, "synchronization-dependencies-chains")
def test_dependencies_chain_through_a_subpass(s, c, wrong):
    buffer = s.buffer()
    chain = [Between(0, 1, WRITES, OUTPUT if wrong else "FRAGMENT_SHADER"), Between(1, 2, "FRAGMENT_SHADER", READS)]
    run(c, *apart(s, 3), chain, [storage("write", buffer), None, storage("read", buffer)])


@twin(WAW, "renderpass-subpass", also=[RAW, WAR])
def test_rasterization_order_ends_with_the_subpass(s, c, wrong):
    run(c, [Attachment(image(s))], [Subpass([0])] * 2, [Between(0, 1, DRAWN, BLENDED)] * (not wrong), [[], []])


@twin(RAW, "renderpass-store-operations", each={"stored": "STORE", "dropped": "DONT_CARE"})
def test_deferred_shading_needs_only_the_input_read_in_its_dependency(s, c, wrong, store):
    """The store follows that read by definition, and the transition between the subpasses precedes it."""
    albedo = image(s)
    attachments = [Attachment(albedo.at(layout="UNDEFINED"), "CLEAR", store, READ_ONLY), Attachment(image(s))]
    subpasses = [Subpass([(0, COLOUR)]), Subpass([1], inputs=[(0, READ_ONLY)])]
    lighting = [Use("INPUT_ATTACHMENT", "read", albedo.at(layout=READ_ONLY))]
    dependency = Between(0, 1, DRAWN, "FRAGMENT_SHADER:UNIFORM_READ" if wrong else INPUT, BY_REGION)
    run(c, attachments, subpasses, [dependency], [[], lighting])


@twin(RAW, "renderpass-load-operations")
def test_an_attachment_is_loaded_in_the_first_subpass_that_uses_it(s, c, wrong):
    attachments, subpasses = apart(s, 2)
    c.clear(attachments[1].image)
    attachments[1] = attachments[1]._replace(load="LOAD", store="NONE")
    run(c, attachments, subpasses, [Between(None, int(not wrong), FILLED, BLENDED)])


@twin(RAW, "renderpass-store-operations")
def test_an_attachment_is_stored_in_the_last(s, c, wrong):
    target = image(s)
    dependencies = [Between(0, 1, DRAWN, BLENDED), Between(int(not wrong), None, DRAWN, COPY_READ)]
    run(c, [Attachment(target)], [Subpass([0])] * 2, dependencies)
    read(c, target)


@twin(WAR, "VkAttachmentDescription")
def test_an_attachment_that_no_subpass_uses_is_neither_loaded_nor_stored(s, c, wrong):
    attachments, _ = apart(s, 2)
    read(c, attachments[1].image)
    run(c, attachments, [Subpass([0, 1] if wrong else [0])])


@twin("layout.use", "VkAttachmentDescription")
def test_but_it_is_still_transitioned(s, c, wrong):
    (used, unused), _ = apart(s, 2)
    run(c, [used, unused._replace(final="TRANSFER_SRC_OPTIMAL")], [Subpass([0])])
    c.barrier(EVERYTHING, EVERYTHING)
    read(c, unused.image if wrong else unused.image.at(layout="TRANSFER_SRC_OPTIMAL"))


@twin(WAR, "renderpass-implicit-dependencies")
def test_the_implicit_first_dependency_waits_for_nothing(s, c, wrong):
    target = image(s)
    read(c, target)
    c.barrier("COPY", OUTPUT)
    first = [Between(None, 0, OUTPUT, DRAWN)] * (not wrong)
    run(c, [Attachment(target, final=COLOUR)], [Subpass([(0, COLOUR)])], first)


@twin(WAW, "renderpass-implicit-dependencies", also=["hazard.write-not-visible"])
def test_an_explicit_first_dependency_replaces_the_implicit_one(s, c, wrong):
    """So one that names only colour leaves the depth transition unordered with its clear."""
    depth = Attachment(s.image(DEPTH).at(layout="UNDEFINED"), final="GENERAL")
    first = [Between(None, 0, OUTPUT, DRAWN)] * wrong
    run(c, [Attachment(image(s)), depth], [Subpass([0], (1, "GENERAL"))], first)


@twin(RAW, "renderpass-implicit-dependencies")
def test_the_implicit_last_dependency_shows_nothing(s, c, wrong):
    target = image(s, layout=COLOUR)
    last = [Between(0, None, DRAWN, COPY_READ)] * (not wrong)
    run(c, [Attachment(target, final="GENERAL")], [Subpass([0])], last)
    read(c, target.at(layout="GENERAL"))


@twin(RAW, "renderpass-implicit-dependencies")
def test_only_all_commands_catches_a_final_transition_after_it(s, c, wrong):
    target = image(s, layout=COLOUR)
    run(c, [Attachment(target, final="GENERAL")], [Subpass([0])])
    c.barrier(DRAWN if wrong else "ALL_COMMANDS", COPY_READ)
    read(c, target.at(layout="GENERAL"))


@twin(WAW, "renderpass-layout-transitions")
def test_a_final_transition_needs_the_store_made_available(s, c, wrong):
    run(
        c,
        [Attachment(image(s), final=READ_ONLY)],
        [Subpass([0])],
        [Between(0, None, OUTPUT if wrong else DRAWN, SAMPLED)],
    )


@twin(WAW, "renderpass-layout-transitions")
def test_a_transition_follows_all_the_dependencies_into_its_subpass(s, c, wrong):
    """Engines give one dependency for colour and another for depth."""
    colour, depth = image(s), image(s, DEPTH)
    attachments = [Attachment(each.at(layout="UNDEFINED"), final="GENERAL") for each in (colour, depth)]
    first = [Between(None, 0, DRAWN, BLENDED), Between(None, 0, "LATE_FRAGMENT_TESTS" if wrong else LATE, TESTED)]
    for _ in range(2):
        run(c, attachments, [Subpass([(0, "GENERAL")], (1, "GENERAL"))], first, [[]])


@twin(RAW, "VkSubpassDependency")
def test_the_dependency_out_of_one_pass_serves_the_next(s, c, wrong):
    shadow = image(s, DEPTH)
    out = Between(0, None, LATE, "VERTEX_SHADER:SHADER_READ" if wrong else SAMPLED)
    run(c, [Attachment(shadow, final=READ_ONLY)], [Subpass(depth=0)], [out])
    run(c, *apart(s, 1), draws=[[Use("SAMPLED_IMAGE", "read", shadow.at(layout=READ_ONLY))]])


@twin(RAW, "renderpass-layout-transitions")
def test_subpasses_that_only_read_an_attachment_need_no_dependency(s, c, wrong):
    depth = image(s, DEPTH)
    with c.render_pass([Attachment(depth, "NONE", "NONE")], [Subpass(depth=0)] * 2):
        c.draw(state="depth-write depth-test" if wrong else "depth-test")
        c.next_subpass()
        c.draw(state="depth-write depth-test" if wrong else "depth-test")


@twin("layout.old", "VkAttachmentDescription", each=VERSIONS)
def test_an_attachment_starts_in_its_initial_layout(s, c, wrong, old):
    target = image(s, layout=READ_ONLY if wrong else COLOUR).at(layout=COLOUR)
    run(c, [Attachment(target, final="GENERAL")], [Subpass([(0, "GENERAL")])], old=old)


@twin("layout.discarded", "renderpass-layout-transitions")
def test_an_undefined_initial_layout_discards_what_would_be_loaded(s, c, wrong):
    target = image(s)
    c.clear(target)
    attachment = Attachment(target.at(layout="UNDEFINED" if wrong else "GENERAL"), "LOAD", final=COLOUR)
    run(c, [attachment], [Subpass([(0, COLOUR)])], [Between(None, 0, FILLED, BLENDED)])


@twin(RAW, "synchronization-pipeline-barriers", also=[WAR])
def test_a_barrier_orders_the_draws_of_its_subpass(s, c, wrong):
    target, itself = image(s), Between(0, 0, DRAWN, INPUT, BY_REGION)
    with c.render_pass([Attachment(target)], [Subpass([0], inputs=[0])], [itself]):
        c.draw()
        if not wrong:
            c.barrier(DRAWN, INPUT, flags=BY_REGION, old=True)
        c.draw(Use("INPUT_ATTACHMENT", "read", target), state="masked")


@twin(RAW, "synchronization-pipeline-barriers", each={"before": True, "after": False})
def test_a_barrier_in_a_subpass_reaches_nothing_outside_it(s, c, wrong, is_before):
    buffer, itself = s.buffer(), Between(0, 0, WRITES, READS, BY_REGION)
    writes, reads = storage("write", buffer), storage("read", buffer)
    run(c, *apart(s, 1), draws=[writes if wrong and is_before else None])
    with c.render_pass(*apart(s, 1), [itself]):
        c.draw(*([] if wrong and is_before else writes))
        c.barrier(WRITES, READS, flags=BY_REGION, old=True)
        c.draw(*([] if wrong and not is_before else reads))
    run(c, *apart(s, 1), draws=[reads if wrong and not is_before else None])


INVALID_IN_A_PASS = {
    "no dependency": lambda target: {"dependencies": []},
    "other stages": lambda target: {"source": LATE},
    "other accesses": lambda target: {"destination": READS},
    "not by region": lambda target: {"flags": 0},
    "a buffer": lambda target: {"on": target},
}


@twin("barrier.in-pass", "VUID-vkCmdPipelineBarrier-None-07889", each=INVALID_IN_A_PASS)
def test_a_barrier_in_a_subpass_stays_within_a_self_dependency(s, c, wrong, change):
    fields = {"source": DRAWN, "destination": INPUT, "flags": BY_REGION} | (change(s.buffer()) if wrong else {})
    with c.render_pass(*apart(s, 1), fields.pop("dependencies", [Between(0, 0, DRAWN, INPUT, BY_REGION)])):
        c.barrier(**fields, old=True)


@twin(
    "barrier.in-pass",
    "VUID-vkCmdPipelineBarrier-oldLayout-01181",
    also=["layout.use", "layout.old", "hazard.write-not-visible"],
)
def test_a_barrier_in_a_subpass_changes_no_layout(s, c, wrong):
    target = image(s)
    with c.render_pass([Attachment(target)], [Subpass([0], inputs=[0])], [Between(0, 0, DRAWN, INPUT, BY_REGION)]):
        c.barrier(DRAWN, INPUT, target, ("GENERAL", READ_ONLY if wrong else "GENERAL"), flags=BY_REGION, old=True)


@twin(RAW, "commandbuffers-secondary")
def test_a_secondary_buffer_draws_in_the_subpass_that_executes_it(s, c, wrong):
    buffer, (attachments, subpasses) = s.buffer(), apart(s, 2)
    with c.render_pass(attachments, subpasses, [Between(0, 1, WRITES, READS)] * (not wrong), secondaries=True):
        for mode in ("write", "read"):
            inner = Commands(s, within=c)
            inner.draw(*storage(mode, buffer))
            c.execute(inner)
            if mode == "write":
                c.next_subpass()


@twin(RAW, "renderpass-resolve-operations")
def test_a_later_subpass_may_read_what_was_resolved(s, c, wrong):
    resolved = image(s)
    attachments = [Attachment(image(s, samples=4)), Attachment(resolved, "DONT_CARE"), Attachment(image(s))]
    subpasses = [Subpass([0], resolves=[1]), Subpass([2], inputs=[1])]
    draws = [[], [Use("INPUT_ATTACHMENT", "read", resolved)]]
    run(c, attachments, subpasses, [Between(0, 1, OUTPUT if wrong else DRAWN, INPUT, BY_REGION)], draws)


@twin(RAW, "renderpass-subpass")
def test_a_depth_prepass_shows_its_writes_to_the_next_subpass(s, c, wrong):
    attachments, between = (
        [Attachment(image(s, DEPTH)), Attachment(image(s))],
        Between(0, 1, TESTED, INPUT if wrong else TESTED),
    )
    with c.render_pass(attachments, [Subpass(depth=0), Subpass([1], 0)], [between]):
        c.draw(state="depth-test depth-write")
        c.next_subpass()
        c.draw(state="depth-test")


@twin(RAW, "VkSubpassDependency2")
def test_a_memory_barrier_in_the_chain_replaces_a_dependencys_masks(s, c, wrong):
    target = image(s)
    run(c, [Attachment(target)], [Subpass([0])], [Between(0, None, DRAWN, COPY_READ if wrong else SAMPLED)], old=False)
    (info,) = (line["function"]["args"]["pCreateInfo"] for line in s.lines if name_of(line) == "vkCreateRenderPass2")
    info["pDependencies"][0]["pNext"] = struct("MemoryBarrier2", **masks(DRAWN, SAMPLED if wrong else COPY_READ))
    read(c, target)


@twin("layout.not-stored", "renderpass-attachment-contents")
def test_an_attachment_must_be_preserved_through_a_subpass_that_does_not_use_it(s, c, wrong):
    attachments, _ = apart(s, 3)
    subpasses = [Subpass([0]), Subpass([1], preserves=[] if wrong else [0]), Subpass([2], inputs=[0])]
    chain = [Between(0, 1, DRAWN, OUTPUT), Between(1, 2, OUTPUT, INPUT)]
    run(c, attachments, subpasses, chain, [[], [], [Use("INPUT_ATTACHMENT", "read", attachments[0].image)]])


@twin(WAW, "renderpass-aliasing", also=[RAW, WAR])
def test_one_view_may_be_two_attachments(s, c, wrong):
    attachments = [Attachment(image(s))] * 2
    run(c, attachments, [Subpass([0]), Subpass([1])], [Between(0, 1, DRAWN, DRAWN)] * (not wrong), [[], []])


@twin(WAR, "renderpass-store-operations")
def test_a_store_does_not_follow_a_read_through_a_descriptor_in_another_subpass(s, c, wrong):
    attachments, _ = apart(s, 2)
    target = attachments[0].image
    draws = [[Use("SAMPLED_IMAGE", "read", target)]]
    attachments[0] = attachments[0]._replace(load="LOAD")
    run(c, attachments, [Subpass([1]), Subpass([0])], [Between(0, 1, "FRAGMENT_SHADER", OUTPUT)] * (not wrong), draws)


@twin(WAR, "renderpass-dependencies")
def test_a_table_that_two_subpasses_read_is_read_by_each(s, c, wrong):
    table = [s.buffer() for _ in range(20)]
    program = Program(s, [Use("UNIFORM_BUFFER", "read", each) for each in table], graphics=True)
    shared = program.filled_set()
    after = [Between(number, None, "FRAGMENT_SHADER", "COPY") for number in range(2 - wrong)]
    with c.render_pass(*apart(s, 2), after):
        for number in range(2):
            if number:
                c.next_subpass()
            c.bind_pipeline(program)
            c.bind(program, shared)
            c.record("Draw", vertexCount=3, instanceCount=1, firstVertex=0, firstInstance=0)
    write(c, table[7])
