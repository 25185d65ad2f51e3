"""Pipeline barriers of both generations, layouts, ownership, and the command buffers that hold them."""

from syncproof_fuzz.streams import Attachment, Batch, Commands, Dependency, Sync, Use
from syncproof_fuzz.streams.shapes import struct
from tests.recordings.twins import (
    COPIED,
    COPY_READ,
    DEPTH,
    DEPTH_STENCIL,
    EVERYTHING,
    FILLED,
    LOADED,
    RAW,
    SAMPLED,
    STORED,
    WAR,
    WAW,
    image,
    on_queue,
    read,
    twin,
    write,
)

VERSIONS = {"1.0": True, "2": False}
SOURCE, DESTINATION = "TRANSFER_SRC_OPTIMAL", "TRANSFER_DST_OPTIMAL"


@twin(WAR, "vkCmdPipelineBarrier")
def test_an_old_barrier_with_no_entries_is_an_execution_dependency(s, c, wrong):
    buffer = s.buffer()
    read(c, buffer)
    c.barriers([] if wrong else [Dependency("COPY", "CLEAR")], old=not wrong)
    c.fill(buffer)


@twin(RAW, "vkCmdPipelineBarrier")
def test_but_no_memory_dependency(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(*(("ALL_COMMANDS", "ALL_COMMANDS") if wrong else (FILLED, COPY_READ)), old=True)
    read(c, buffer)


@twin(RAW, "vkCmdPipelineBarrier")
def test_the_entries_of_an_old_barrier_share_its_stages_and_new_ones_do_not(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    entries = [Dependency(FILLED, "VERTEX_SHADER:SHADER_READ", buffer), Dependency(STORED, LOADED, s.buffer())]
    c.barriers(entries, old=not wrong)
    c.dispatch(Use("STORAGE_BUFFER", "read", buffer))


@twin(WAR, "synchronization-memory-barriers", each=VERSIONS)
def test_a_barrier_on_one_buffer_orders_execution_for_all(s, c, wrong, old):
    buffer = s.buffer()
    read(c, buffer)
    c.barrier(STORED if wrong else COPIED, FILLED, s.buffer(), old=old)
    c.fill(buffer)


@twin(RAW, "synchronization-dependencies-chains")
def test_the_entries_of_one_call_do_not_chain(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    chain = [Dependency(FILLED, "COMPUTE_SHADER"), Dependency("COMPUTE_SHADER", COPY_READ)]
    for entries in [chain] if wrong else [chain[:1], chain[1:]]:
        c.barriers(entries)
    read(c, buffer)


@twin(WAR, "synchronization-pipeline-stages", each=VERSIONS)
def test_bottom_as_a_source_and_top_as_a_destination_mean_everything(s, c, wrong, old):
    buffer, ends = s.buffer(), ("BOTTOM_OF_PIPE", "TOP_OF_PIPE")
    read(c, buffer)
    c.barrier(*(ends[::-1] if wrong else ends), old=old)
    c.fill(buffer)


@twin(WAW, "synchronization-dependencies-available-and-visible", each=VERSIONS)
def test_a_write_needs_the_one_before_made_available(s, c, wrong, old):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier("CLEAR" if wrong else FILLED, FILLED, old=old)
    c.fill(buffer)


@twin("hazard.write-not-visible", "synchronization-dependencies-available-and-visible")
def test_and_made_visible_unless_a_read_lies_between(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(FILLED, COPY_READ)
    if not wrong:
        read(c, buffer)
    c.barrier("COPY", "CLEAR")
    c.fill(buffer)


@twin("barrier.access", "synchronization-access-types-supported", each=VERSIONS)
def test_an_access_needs_a_stage_that_makes_it(s, c, wrong, old):
    c.barrier(FILLED, f"{'TOP_OF_PIPE' if wrong else 'COMPUTE_SHADER'}:SHADER_READ", old=old)


RANGES = {
    "bytes": lambda s, wrong: s.buffer()[128 : 256 + wrong],
    "mips": lambda s, wrong: image(s, mips=2).at(mip=1 + wrong),
    "layers": lambda s, wrong: image(s, layers=2).at(layers=2 + wrong),
    "aspects": lambda s, wrong: image(s, DEPTH).at(aspects="COLOR" if wrong else "DEPTH"),
}


@twin("barrier.range", "VkImageMemoryBarrier2", each=RANGES)
def test_a_barrier_stays_within_its_resource(s, c, wrong, part):
    c.barrier(COPIED, COPY_READ, part(s, wrong))


@twin(RAW, "VkImageSubresourceRange")
def test_the_remaining_levels_run_from_the_first(s, c, wrong):
    chain = image(s, mips=3)
    write(c, chain.at(mip=1))
    c.barrier(COPIED, COPY_READ, chain.at(mip=1 + wrong, mips=2**32 - 1, layers=2**32 - 1))
    read(c, chain.at(mip=1))


@twin(
    "barrier.layout", "VUID-VkImageMemoryBarrier2-newLayout-01198", each={n: n for n in ("UNDEFINED", "PREINITIALIZED")}
)
def test_some_layouts_cannot_be_entered(s, c, wrong, layout):
    c.barrier("", "", image(s), ("GENERAL", layout if wrong else SOURCE))


@twin("layout.old", "synchronization-image-layout-transitions")
def test_equal_layouts_are_ignored_in_a_new_barrier(s, c, wrong):
    c.barrier(COPIED, COPY_READ, image(s), (SOURCE, DESTINATION) if wrong else ("UNDEFINED", "UNDEFINED"))


@twin("layout.use", "resources-image-layouts", each=VERSIONS)
def test_each_subresource_has_a_layout_of_its_own(s, c, wrong, old):
    chain = image(s, mips=2)
    c.barrier("", COPY_READ, chain.at(mip=1), ("GENERAL", SOURCE), old=old)
    read(c, chain.at(mip=int(not wrong), layout=SOURCE))


@twin("layout.discarded", "synchronization-image-layout-transitions", each=VERSIONS)
def test_a_transition_from_undefined_loses_what_was_written(s, c, wrong, old):
    target = image(s)
    c.clear(target)
    c.barrier(FILLED, COPY_READ, target, ("UNDEFINED" if wrong else "GENERAL", SOURCE), old=old)
    read(c, target.at(layout=SOURCE))


@twin("layout.discarded", "synchronization-image-layout-transitions")
def test_lost_texels_may_be_sampled_but_not_copied(s, c, wrong):
    """An atlas is discarded and filled in part, and no stream says which texels a shader samples."""
    atlas = image(s)
    c.clear(atlas)
    c.barrier(FILLED, COPIED, atlas, ("UNDEFINED", "GENERAL"))
    write(c, atlas.box(0, 0, 8, 8))
    c.barrier(COPIED, EVERYTHING)
    c.dispatch(Use("SAMPLED_IMAGE", "read", atlas))
    read(c, atlas.box(0, 0, 8 + wrong, 8))


@twin("layout.discarded", "synchronization-image-layout-transitions")
def test_a_shader_may_have_replaced_lost_contents(s, c, wrong):
    target = image(s)
    c.clear(target)
    c.barrier(FILLED, EVERYTHING, target, ("UNDEFINED", "GENERAL"))
    c.dispatch(Use("STORAGE_IMAGE", "unused" if wrong else "write", target))
    c.barrier(STORED, COPY_READ)
    read(c, target)


@twin(WAR, "synchronization-image-layout-transitions", each=VERSIONS)
def test_a_transition_writes_even_when_it_discards(s, c, wrong, old):
    target = image(s)
    read(c, target)
    c.barrier("" if wrong else "COPY", FILLED, target, ("UNDEFINED", DESTINATION), old=old)


@twin(WAW, "synchronization-image-barrier-layout-transition-order", also=["layout.old"])
def test_the_transitions_of_one_queue_keep_their_order(s, c, wrong):
    target, later = image(s), Commands(s, int(wrong))
    c.barrier("", "", target, ("GENERAL", SOURCE))
    c.submit()
    later.barrier("", "", target, (SOURCE, DESTINATION))
    later.submit()


@twin("queue.stage", "synchronization-pipeline-stages-supported", each=VERSIONS)
def test_a_barrier_names_only_its_queues_stages(s, c, wrong, old):
    compute = Commands(s, 2)
    compute.barrier(STORED, SAMPLED if wrong else LOADED, old=old)
    compute.submit()


@twin("barrier.family", "VUID-vkCmdPipelineBarrier2-srcQueueFamilyIndex-10387", also=["ownership.unmatched"])
def test_a_transfer_is_recorded_in_one_of_its_families(s, c, wrong):
    c.barrier(COPIED, "", s.buffer(), families=(2 if wrong else 0, 1))


@twin("barrier.host-stage", "VUID-VkBufferMemoryBarrier2-srcStageMask-03851", each=VERSIONS)
def test_families_that_make_no_transfer_still_exclude_the_host(s, c, wrong, old):
    c.barrier(COPIED, "HOST:HOST_READ", s.buffer(shared=True), families=(0, 1 if wrong else 0), old=old)


@twin("barrier.host-stage", "VUID-VkBufferMemoryBarrier2-srcStageMask-03851")
def test_a_release_to_the_outside_does_not_name_the_host(s, c, wrong):
    c.barrier(COPIED, "HOST:HOST_READ" if wrong else "", s.buffer(), families=(0, 2**32 - 2))


def handed_over(s, c, resource, *, release=True, acquire=True, stages="ALL_COMMANDS", acquired=None, old=False, **more):
    """Written in the graphics family, and read in the compute family."""
    done, reader, flags = s.semaphore(), Commands(s, 2), more.pop("flags", 0)
    write(c, resource)
    if release:
        c.barrier(COPIED, "COPY" if flags else "", resource, families=(0, 1), old=old, flags=flags, **more)
    c.submit(signals=[Sync(done, 0, stages)])
    if acquire:
        entry = {"on": resource, "families": (0, 1), **more, **(acquired or {})}
        reader.barrier("COPY" if flags else "", COPY_READ, **entry, old=old, flags=flags)
    read(reader, resource.at(layout=entry["layouts"][1]) if "layouts" in more else resource)
    reader.submit([Sync(done, 0, stages)])


@twin("ownership.not-owned", "synchronization-queue-transfers", each=VERSIONS)
def test_contents_need_a_transfer_to_reach_another_family(s, c, wrong, old):
    handed_over(s, c, s.buffer(), release=not wrong, acquire=not wrong, old=old)


@twin("ownership.not-owned", "resources-sharing")
def test_a_concurrent_resource_needs_none(s, c, wrong):
    handed_over(s, c, s.buffer(shared=not wrong), release=False, acquire=False)


@twin("ownership.not-owned", "synchronization-queue-transfers")
def test_nor_does_one_that_the_other_family_overwrites(s, c, wrong):
    buffer, done = s.buffer(), Sync(s.semaphore())
    c.fill(buffer)
    c.submit(signals=[done])
    on_queue(s, 2, read if wrong else write, buffer).submit([done])


@twin("ownership.unmatched", "synchronization-queue-transfers-acquire", also=["ownership.not-owned"])
def test_an_acquire_needs_a_release(s, c, wrong):
    handed_over(s, c, s.buffer(), release=not wrong)


@twin(
    "ownership.unmatched",
    "synchronization-queue-transfers-acquire",
    also=["ownership.not-owned", "layout.use", "layout.old"],
)
def test_a_transfers_transition_is_given_twice_and_made_once(s, c, wrong):
    handed_over(s, c, image(s), layouts=("GENERAL", SOURCE), acquired={"layouts": ("GENERAL",) * 2} if wrong else None)


@twin("ownership.unordered", "synchronization-queue-transfers-acquire")
def test_only_all_commands_orders_a_release_and_its_acquire(s, c, wrong):
    handed_over(s, c, s.buffer(), stages="COPY" if wrong else "ALL_COMMANDS")


@twin("ownership.unordered", "synchronization-queue-transfers-acquire", features=["maintenance8"])
def test_with_maintenance8_a_transfer_can_name_its_stages(s, c, wrong):
    handed_over(s, c, s.buffer(), stages="COPY", flags=0 if wrong else 0x20)


@twin("ownership.not-owned", "resources-sharing", features=lambda wrong: ["maintenance9"] * (not wrong))
def test_with_maintenance9_a_buffer_needs_no_transfer(s, c, wrong):
    handed_over(s, c, s.buffer(), release=False, acquire=False)


@twin(RAW, "VkImageMemoryBarrier2", features=lambda wrong: ["maintenance9"] * wrong)
def test_with_maintenance9_the_layers_of_a_barrier_are_a_volumes_slices(s, c, wrong):
    volume = s.image(size=(8, 8, 2), flags="2D_ARRAY_COMPATIBLE")
    c.barrier("", EVERYTHING, volume.at(layers=2**32 - 1), ("UNDEFINED", "GENERAL"))
    write(c, volume)
    c.barrier(COPIED, COPY_READ, volume)
    read(c, volume)


@twin(
    "queue.stage",
    "VUID-vkCmdCopyBufferToImage-commandBuffer-07739",
    features=lambda wrong: ["maintenance10"] * (not wrong),
)
def test_with_maintenance10_depth_is_copied_on_any_queue(s, c, wrong):
    on_queue(s, 4, write, image(s, DEPTH, shared=True)).submit()


@twin(WAR, "renderpass-load-operations", features=["maintenance7"], also=[RAW])
def test_with_maintenance7_a_device_may_keep_depth_and_stencil_apart(s, c, wrong):
    limits = {"sType": "VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_7_PROPERTIES_KHR", "pNext": None}
    properties = struct("PhysicalDeviceProperties2", pNext=limits | {"separateDepthStencilAttachmentAccess": not wrong})
    s.call("vkGetPhysicalDeviceProperties2", physicalDevice=s.adapter, pProperties=properties)
    both = image(s, DEPTH_STENCIL)
    read(c, both.at(aspects="STENCIL"))
    with c.rendering(Attachment(both.at(aspects="DEPTH"))):
        pass


@twin(
    "barrier.range",
    "VUID-VkImageMemoryBarrier2-image-03320",
    features=lambda wrong: ["separateDepthStencilLayouts"] * (not wrong),
    also=["layout.use"],
)
def test_depth_has_a_layout_of_its_own_only_with_separate_layouts(s, c, wrong):
    both = image(s, DEPTH_STENCIL)
    c.barrier("", COPY_READ, both.at(aspects="DEPTH"), ("GENERAL", SOURCE))
    read(c, both.at(aspects="DEPTH", layout=SOURCE))


@twin(RAW, "commandbuffers-secondary", each={"nested": True, "flat": False})
def test_a_secondary_buffer_runs_where_it_is_executed(s, c, wrong, nested):
    buffer, barrier, reader = s.buffer(), Commands(s, within=c), Commands(s, within=c)
    read(reader, buffer)
    barrier.barrier(FILLED, COPY_READ)
    c.fill(buffer)
    outer = Commands(s, within=c) if nested else c
    outer.execute(*((reader, barrier) if wrong else (barrier, reader)))
    if nested:
        c.execute(outer)


@twin(WAW, "commandbuffers-lifecycle", each={"submitted": False, "executed": True})
def test_a_buffer_that_runs_twice_races_with_itself(s, c, wrong, secondary):
    twice = Commands(s, within=c) if secondary else c
    twice.fill(s.buffer())
    twice.barrier(FILLED, FILLED if not wrong else LOADED)
    for _ in range(2):
        c.execute(twice) if secondary else c.submit()


def reset(s, c):
    s.call("vkResetCommandBuffer", "VK_SUCCESS", commandBuffer=c.handle, flags="0x00000000")


def reset_pool(s, c):
    s.on_device("vkResetCommandPool", commandPool=c.pool, flags="0x00000000")


@twin(RAW, "commandbuffers-lifecycle", each={"begun": lambda s, c: None, "reset": reset, "pool reset": reset_pool})
def test_recording_again_forgets_the_old_commands(s, c, wrong, forget):
    buffer = s.buffer()
    c.fill(buffer)
    c.submit()
    s.wait_idle()
    forget(s, c)
    c.begin()
    if wrong:
        c.fill(buffer)
    read(c, buffer)


@twin(RAW, "synchronization-submission-order", each={"one batch": 1, "two batches": 2})
def test_the_order_of_submission_counts_and_not_of_recording(s, c, wrong, batches):
    buffer, writer = s.buffer(), Commands(s)
    read(c, buffer)
    writer.fill(buffer)
    writer.barrier(FILLED, LOADED if wrong else COPY_READ)
    both = [writer.end(), c.end()]
    s.submit(*([Batch(both)] if batches == 1 else [Batch([each]) for each in both]))


@twin(WAW, "synchronization-queue-transfers-release")
def test_a_release_to_the_outside_makes_its_transition_after_the_last_write(s, c, wrong):
    c.clear(picture := image(s))
    c.barrier(COPIED if wrong else FILLED, "", picture, ("GENERAL", SOURCE), families=(0, 2**32 - 2))


@twin("layout.use", "synchronization-queue-transfers-acquire")
def test_an_acquire_from_the_outside_leaves_its_new_layout(s, c, wrong):
    picture = image(s)
    c.barrier("", COPY_READ, picture, ("TRANSFER_DST_OPTIMAL", SOURCE), families=(2**32 - 2, 0))
    read(c, picture if wrong else picture.at(layout=SOURCE))
