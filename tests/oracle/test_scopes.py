"""The scopes that the compiler, both engines and the oracle share, worked out again from the specification's tables.

Those tables are printed from `vk.xml`. Here Khronos' own parser reads it, and names keep their C spelling.
"""

from functools import cache
from itertools import combinations

import pytest
from vulkan_object import get_vulkan_object

from syncproof_model.tables.accesses import access_scope, can_make, is_write
from syncproof_model.tables.names import short_name
from syncproof_model.tables.stages import NO_STAGE, first_scope, queue_has_stage, second_scope
from syncproof_model.trace.scopes import awaited, signalled

VULKAN = get_vulkan_object()
STAGES = {each.flag.name: each for each in VULKAN.syncStage}
ACCESSES = {each.flag.name: each for each in VULKAN.syncAccess}
NONE, TOP, BOTTOM, ALL, HOST, FRAGMENT, TRANSFER, BUILD, COPY = (
    f"VK_PIPELINE_STAGE_2_{name}"
    for name in (
        "NONE",
        "TOP_OF_PIPE_BIT",
        "BOTTOM_OF_PIPE_BIT",
        "ALL_COMMANDS_BIT",
        "HOST_BIT",
        "FRAGMENT_SHADER_BIT",
        "ALL_TRANSFER_BIT",
        "ACCELERATION_STRUCTURE_BUILD_BIT_KHR",
        "ACCELERATION_STRUCTURE_COPY_BIT_KHR",
    )
)
SINGLE = {name for name, each in STAGES.items() if each.equivalent.max} - {NONE, TOP, BOTTOM, ALL}
MASKS = [*combinations(STAGES, 1), *combinations(STAGES, 2)]


def short(kind, names):
    return tuple(short_name(kind, name) for name in names)


def listed(entry, field):
    """Where the registry lists nothing, the parser lists everything."""
    return set() if entry.max else {flag.name for flag in getattr(entry, field) or ()}


@cache
def specified(flag):
    """The single stages that one flag specifies, as the description of `VkPipelineStageFlagBits2` has it."""
    if flag == ALL:
        return SINGLE - {HOST}
    members = listed(STAGES[flag].equivalent, "stages")
    return set().union(SINGLE & {flag}, [COPY] if flag == BUILD else [], *map(specified, members))


@cache
def logical_order():
    """`synchronization-pipeline-stages-order`, as pairs."""
    pairs = set()
    for pipeline in VULKAN.syncPipeline:
        row = [each.value.replace("2_TRANSFER", "2_ALL_TRANSFER") for each in pipeline.stages if each.order != "None"]
        pairs |= set(combinations(row, 2))
        for each in pipeline.stages:
            assert not each.after
            pairs |= {(each.value, later) for later in row[row.index(each.before) :]} if each.before else set()
    return {(a, b) for earlier, later in pairs for a in specified(earlier) for b in specified(later)}


def synchronization_scope(mask, means_all, pairs):
    """`synchronization-pipeline-stages-masks`."""
    named = set().union(*(specified(ALL if flag == means_all else flag) for flag in mask))
    stages = set(short("stage", named | {other for other, stage in pairs if stage in named}))
    return stages | {NO_STAGE} if {ALL, means_all} & set(mask) else stages


@cache
def made_by(stage):
    """`synchronization-access-types-supported`. A group of accesses is its members, if the stage makes any."""
    made = {name for name, each in ACCESSES.items() if stage in listed(each.support, "stages")}
    if stage == FRAGMENT:  # VUID-VkMemoryBarrier2-srcAccessMask-03910 and 03912
        made -= {f"VK_ACCESS_2_{kind}_ATTACHMENT_READ_BIT" for kind in ("COLOR", "DEPTH_STENCIL")}
    return {name for name in made if made.isdisjoint(members_of(name))}


def members_of(access):
    if access.startswith("VK_ACCESS_2_MEMORY_") and ACCESSES[access].support.max:
        return {name for name in ACCESSES if access.split("_")[4] in name.split("_")}
    return listed(ACCESSES[access].equivalent, "accesses")


def kinds(stages, accesses):
    return {(*short("stage", [s]), *short("access", [a])) for s in stages for a in made_by(s) & set(accesses)}


def test_a_source_mask_has_its_stages_and_the_logically_earlier_ones():
    for mask in MASKS:
        assert first_scope(short("stage", mask)) == synchronization_scope(mask, BOTTOM, logical_order()), mask


def test_a_destination_mask_has_its_stages_and_the_logically_later_ones():
    backwards = {(later, earlier) for earlier, later in logical_order()}
    for mask in MASKS:
        assert second_scope(short("stage", mask)) == synchronization_scope(mask, TOP, backwards), mask


@pytest.mark.parametrize("access", [name for name in ACCESSES if name != "VK_ACCESS_2_NONE"])
def test_an_access_scope_has_only_the_stages_that_are_named(access):
    assert is_write(*short("access", [access])) == ("_WRITE_" in access)
    for stage in STAGES:
        expected = kinds(specified(stage), {access, *members_of(access)})
        assert access_scope(short("stage", [stage]), short("access", [access])) == expected, stage
        assert can_make(short("stage", [stage]), *short("access", [access])) == bool(
            expected or ACCESSES[access].support.max
        )


def test_a_semaphore_has_every_device_access_of_its_synchronization_scope():
    for stage in STAGES:
        mask = short("stage", [stage])
        for scope, stages in (signalled(mask), first_scope(mask)), (awaited(mask), second_scope(mask)):
            on_device = [name for name in SINGLE - {HOST} if short("stage", [name])[0] in stages]
            assert (scope.stages, scope.kinds) == (stages - {"HOST"}, kinds(on_device, ACCESSES)), stage


@pytest.mark.parametrize("capability", ["graphics", "compute", "transfer"])
def test_a_queue_has_the_stages_of_its_capability(capability):
    for name, each in STAGES.items():
        expected = each.support.max or f"VK_QUEUE_{capability.upper()}_BIT" in each.support.queues
        assert queue_has_stage([capability], *short("stage", [name])) == expected, name
