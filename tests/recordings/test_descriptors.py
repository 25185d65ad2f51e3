"""Accesses through descriptors: what the shader does, and to what it is bound."""

from dataclasses import replace

from syncproof_fuzz.streams import Attachment, Program, Use
from syncproof_fuzz.streams.programs import PUSHED, UPDATE_AFTER_BIND
from syncproof_fuzz.streams.shapes import WHOLE_SIZE, struct
from tests.recordings.twins import (
    COPIED,
    DEPTH_STENCIL,
    FILLED,
    LOADED,
    RAW,
    STORED,
    WAR,
    WAW,
    image,
    on_queue,
    twin,
    write,
)

READS = {
    "UNIFORM_BUFFER": "UNIFORM_READ",
    "STORAGE_BUFFER": "SHADER_STORAGE_READ",
    "UNIFORM_TEXEL_BUFFER": "SHADER_SAMPLED_READ",
    "STORAGE_TEXEL_BUFFER": "SHADER_STORAGE_READ",
    "SAMPLED_IMAGE": "SHADER_SAMPLED_READ",
    "COMBINED_IMAGE_SAMPLER": "SHADER_SAMPLED_READ",
    "STORAGE_IMAGE": "SHADER_STORAGE_READ",
}
STORAGE = {kind: kind for kind in READS if "STORAGE" in kind}


def resource_for(s, kind):
    return s.buffer() if "BUFFER" in kind else image(s)


def reading(buffer):
    return Use("STORAGE_BUFFER", "read", buffer)


def one_filled(s, c, wrong):
    """A buffer that is safe to read, unless `wrong`; and one that never is."""
    quiet, busy = s.buffer(), s.buffer()
    c.fill(busy)
    return busy if wrong else quiet, busy


@twin(RAW, "synchronization-access-types", each={kind: kind for kind in READS})
def test_each_descriptor_type_has_its_access(s, c, wrong, kind):
    resource = resource_for(s, kind)
    write(c, resource)
    accesses = "|".join(sorted(set(READS.values()) - {READS[kind]})) if wrong else READS[kind]
    c.barrier(COPIED, f"COMPUTE_SHADER:{accesses}")
    c.dispatch(Use(kind, "read", resource))


@twin(RAW, "synchronization-access-types")
def test_shader_read_does_not_hold_uniform_reads(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(FILLED, "COMPUTE_SHADER:SHADER_READ", old=True)
    c.dispatch(Use("UNIFORM_BUFFER" if wrong else "STORAGE_BUFFER", "read", buffer))


@twin(RAW, "synchronization-pipeline-stages-masks")
def test_a_descriptor_is_read_in_the_stage_that_uses_it(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(FILLED, "FRAGMENT_SHADER:SHADER_STORAGE_READ")
    with c.rendering(Attachment(image(s))):
        c.draw(Use("STORAGE_BUFFER", "read", buffer, "VERTEX" if wrong else "FRAGMENT"))


@twin(RAW, "shaders-staticuse", each={kind: kind for kind in READS})
def test_a_binding_that_the_shader_does_not_use_is_not_accessed(s, c, wrong, kind):
    resource = resource_for(s, kind)
    write(c, resource)
    c.dispatch(Use(kind, "read" if wrong else "unused", resource))


@twin(RAW, "images-spirv-queries", each=STORAGE | {"SAMPLED_IMAGE": "SAMPLED_IMAGE"})
def test_a_size_query_touches_no_memory(s, c, wrong, kind):
    resource = resource_for(s, kind)
    write(c, resource)
    c.dispatch(Use(kind, "read" if wrong else "query", resource))


@twin(WAR, "memory-model-access-data-race", each=STORAGE)
def test_storage_that_is_only_read_is_not_written(s, c, wrong, kind):
    resource = resource_for(s, kind)
    c.dispatch(Use(kind, "read", resource))
    c.dispatch(Use(kind, "write" if wrong else "read", resource))


@twin(RAW, "synchronization-access-types")
def test_storage_that_is_only_written_is_not_read(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(FILLED, STORED)
    c.dispatch(Use("STORAGE_BUFFER", "write", buffer), *[reading(buffer)] * wrong)


@twin(RAW, "memory-model-access-data-race")
def test_atomics_race_with_plain_reads_but_not_with_each_other(s, c, wrong):
    buffer = s.buffer()
    c.dispatch(Use("STORAGE_BUFFER", "atomic", buffer))
    c.dispatch(Use("STORAGE_BUFFER", "read" if wrong else "atomic", buffer))


@twin(RAW, "synchronization-access-types")
def test_an_atomic_also_reads(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(FILLED, STORED if wrong else f"{STORED}|SHADER_STORAGE_READ")
    c.dispatch(Use("STORAGE_BUFFER", "atomic", buffer))


@twin("hazard.write-not-visible", "memory-model-location-ordered")
def test_a_shader_that_reads_what_it_writes_need_only_see_it_to_read(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(FILLED, LOADED)
    c.dispatch(Use("STORAGE_BUFFER", "write" if wrong else "atomic", buffer))


@twin(RAW, "memory-model-access-data-race")
def test_one_dispatch_may_read_and_write_a_buffer_through_two_bindings(s, c, wrong):
    buffer = s.buffer()
    c.dispatch(reading(buffer), Use("STORAGE_BUFFER", "write", buffer))
    c.barrier(STORED, "COMPUTE_SHADER" if wrong else LOADED)
    c.dispatch(reading(buffer))


@twin(WAW, "VkDescriptorBufferInfo", each={"buffer": "STORAGE_BUFFER", "view": "STORAGE_TEXEL_BUFFER"})
def test_a_shader_stays_in_its_bound_range(s, c, wrong, kind):
    buffer = s.buffer()
    c.dispatch(Use(kind, "write", buffer[: 128 + 4 * wrong]))
    c.dispatch(Use(kind, "write", buffer[128:]))


@twin(WAW, "resources-image-views")
def test_a_shader_stays_in_its_view(s, c, wrong):
    chain = image(s, mips=2)
    c.dispatch(Use("STORAGE_IMAGE", "write", chain.at(mip=0)))
    c.dispatch(Use("STORAGE_IMAGE", "write", chain.at(mip=int(not wrong))))


@twin(RAW, "VkDescriptorBufferInfo")
def test_the_whole_size_runs_from_the_offset(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[252:] if wrong else buffer[:128])
    c.dispatch(reading(buffer[128 : 128 + WHOLE_SIZE]))


@twin(RAW, "descriptors-binding-dynamicoffsets")
def test_dynamic_offsets_go_to_the_dynamic_bindings_in_order(s, c, wrong):
    first, second = s.buffer(512), s.buffer(512)
    c.fill(second[256:])
    uses = Use("UNIFORM_BUFFER_DYNAMIC", "read", first[:128]), reading(s.buffer())
    c.dispatch(*uses, Use("STORAGE_BUFFER_DYNAMIC", "read", second[:128]), offsets=(0, 256) if wrong else (256, 0))


@twin(RAW, "interfaces-resources-descset")
def test_a_constant_index_reads_one_element_of_an_array(s, c, wrong):
    c.dispatch(Use("STORAGE_BUFFER", "read", one_filled(s, c, False), element=int(wrong)))


@twin(RAW, "descriptors-sets-updates")
def test_the_last_write_to_a_set_counts(s, c, wrong):
    chosen, busy = one_filled(s, c, wrong)
    program = Program(s, [reading(busy)])
    descriptors = program.filled_set()
    program.update([program.write(descriptors, 0, chosen)])
    c.bind_pipeline(program)
    c.bind(program, descriptors)
    c.dispatch()


@twin(RAW, "descriptors-sets-updates-consecutive")
def test_a_write_runs_on_into_the_next_binding(s, c, wrong):
    chosen, busy = one_filled(s, c, wrong)
    program = Program(s, [Use("STORAGE_BUFFER", "unused", busy), reading(s.buffer() if wrong else busy)])
    descriptors = program.filled_set()
    program.update([program.write(descriptors, 0, busy, chosen)])
    c.bind_pipeline(program)
    c.bind(program, descriptors)
    c.dispatch()


@twin(RAW, "VkCopyDescriptorSet")
def test_a_copy_takes_what_the_source_set_holds_at_the_time(s, c, wrong):
    chosen, busy = one_filled(s, c, wrong)
    program = Program(s, [reading(chosen)])
    source, copy = program.filled_set(), program.empty_set()
    program.update(copies=[struct("CopyDescriptorSet", srcSet=source, dstSet=copy, descriptorCount=1)])
    program.update([program.write(source, 0, s.buffer() if wrong else busy)])
    c.bind_pipeline(program)
    c.bind(program, copy)
    c.dispatch()


@twin(RAW, "VkCopyDescriptorSet")
def test_a_copy_takes_no_more_than_its_count(s, c, wrong):
    c.fill(busy := s.buffer())
    program = Program(s, [reading(s.buffer()), reading(busy)])
    source, copy = program.filled_set(), program.empty_set()
    program.update([program.write(copy, 1, s.buffer())])
    program.update(copies=[struct("CopyDescriptorSet", srcSet=source, dstSet=copy, descriptorCount=1 + wrong)])
    c.bind_pipeline(program)
    c.bind(program, copy)
    c.dispatch()


@twin(RAW, "descriptors-binding")
def test_a_later_bind_replaces_a_set_and_a_new_pipeline_keeps_it(s, c, wrong):
    chosen, busy = one_filled(s, c, wrong)
    program = c.use(reading(busy))
    descriptors = program.empty_set()
    program.update([program.write(descriptors, 0, chosen)])
    c.bind(program, descriptors)
    c.bind_pipeline(program)
    c.dispatch()


@twin(RAW, "descriptors-binding")
def test_graphics_and_compute_have_sets_of_their_own(s, c, wrong):
    chosen, busy = one_filled(s, c, wrong)
    c.use(reading(chosen))
    with c.rendering(Attachment(image(s))):
        c.draw(Use("STORAGE_BUFFER", "unused", busy))
    c.dispatch()


def mixed(s, c, wrong):
    """Templates give their data in one list for each type."""
    chosen, busy = one_filled(s, c, wrong)
    unused = Use("STORAGE_BUFFER", "unused", busy)
    return [unused, Use("SAMPLED_IMAGE", "read", image(s)), reading(chosen), unused]


@twin(RAW, "descriptors-sets-updates-with-template")
def test_a_template_fills_a_set(s, c, wrong):
    program = Program(s, mixed(s, c, wrong))
    descriptors, (template, data) = program.empty_set(), program.template()
    s.on_device(
        "vkUpdateDescriptorSetWithTemplate",
        None,
        descriptorSet=descriptors,
        descriptorUpdateTemplate=template,
        pData=data,
    )
    c.bind_pipeline(program)
    c.bind(program, descriptors)
    c.dispatch()


@twin(RAW, "descriptors-push-descriptors", each={"core": "", "KHR": "KHR"})
def test_pushed_descriptors_add_to_those_pushed_before(s, c, wrong, suffix):
    program = Program(s, mixed(s, c, wrong), flags=PUSHED)
    c.bind_pipeline(program)
    for pushed in program.writes():
        where = {"pipelineBindPoint": program.bind_point, "layout": program.layout, "set": 0}
        c.record(f"PushDescriptorSet{suffix}", **where, descriptorWriteCount=1, pDescriptorWrites=[pushed])
    c.dispatch()


@twin(RAW, "vkCmdPushDescriptorSetWithTemplate")
def test_a_template_pushes_descriptors(s, c, wrong):
    program = Program(s, mixed(s, c, wrong), flags=PUSHED)
    template, data = program.template(pushes=True)
    c.bind_pipeline(program)
    c.record(
        "PushDescriptorSetWithTemplateKHR", descriptorUpdateTemplate=template, layout=program.layout, set=0, pData=data
    )
    c.dispatch()


@twin(RAW, "VkPushDescriptorSetWithTemplateInfo")
def test_the_newer_form_of_that_has_its_arguments_in_a_structure(s, c, wrong):
    program = Program(s, mixed(s, c, wrong), flags=PUSHED)
    template, data = program.template(pushes=True)
    c.bind_pipeline(program)
    info = {"descriptorUpdateTemplate": template, "layout": program.layout, "set": 0, "pData": data}
    c.record("PushDescriptorSetWithTemplate2", pPushDescriptorSetWithTemplateInfo=info)
    c.dispatch()


@twin(RAW, "VkDescriptorBindingFlagBits")
def test_update_after_bind_is_read_at_submission(s, c, wrong):
    chosen, busy = one_filled(s, c, wrong)
    program = Program(s, [reading(s.buffer() if wrong else busy)], flags=UPDATE_AFTER_BIND)
    descriptors = program.filled_set()
    c.bind_pipeline(program)
    c.bind(program, descriptors)
    c.dispatch()
    c.end()
    program.update([program.write(descriptors, 0, chosen)])
    c.submit()


@twin(RAW, "VkDescriptorBindingFlagBits")
def test_update_after_bind_is_read_again_at_each_submission(s, c, wrong):
    later, program = s.buffer(), Program(s, [reading(s.buffer())], flags=UPDATE_AFTER_BIND)
    descriptors = program.filled_set()
    c.bind_pipeline(program)
    c.bind(program, descriptors)
    c.dispatch()
    c.submit()
    s.wait_idle()
    program.update([program.write(descriptors, 0, later)] * wrong)
    on_queue(s, 0, write, later).submit()
    c.submit()


@twin(RAW, "shaders-objects")
def test_a_shader_object_replaces_the_pipeline(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.use(Use("STORAGE_BUFFER", "unused" if wrong else "read", buffer))
    shader = Program(s, [Use("STORAGE_BUFFER", "read" if wrong else "unused", buffer)]).shader_object()
    c.record("BindShadersEXT", stageCount=1, pStages=["VK_SHADER_STAGE_COMPUTE_BIT"], pShaders=[shader])
    c.dispatch()


@twin(RAW, "pipelines-library", each={"vertex": "VERTEX", "fragment": "FRAGMENT", "vertex input": ""})
def test_a_pipeline_makes_the_accesses_of_its_libraries(s, c, wrong, stage):
    chosen, _ = one_filled(s, c, wrong)
    with c.rendering(Attachment(image(s))):
        if stage:
            c.draw(Use("STORAGE_BUFFER", "read", chosen, stage), libraries=True)
        else:
            c.draw(vertices=chosen, libraries=True)


@twin("layout.use", "resources-image-layouts-matching-rule")
def test_a_descriptor_names_the_layout_that_its_image_is_in(s, c, wrong):
    texture = image(s, layout="TRANSFER_DST_OPTIMAL" if wrong else "SHADER_READ_ONLY_OPTIMAL")
    c.dispatch(Use("SAMPLED_IMAGE", "read", texture.at(layout="SHADER_READ_ONLY_OPTIMAL")))


@twin("layout.use", "shaders-staticuse")
def test_the_layout_of_an_unused_descriptor_does_not_matter(s, c, wrong):
    texture = image(s, layout="TRANSFER_DST_OPTIMAL").at(layout="SHADER_READ_ONLY_OPTIMAL")
    c.dispatch(Use("SAMPLED_IMAGE", "read" if wrong else "unused", texture))


@twin(RAW, "vkCmdBindDescriptorSets2")
def test_sets_may_be_bound_by_stage(s, c, wrong):
    program = Program(s, [reading(one_filled(s, c, wrong)[0])])
    c.bind_pipeline(program)
    bound = {"stageFlags": 0x20, "layout": program.layout, "pDescriptorSets": [program.filled_set()]}
    c.record("BindDescriptorSets2", pBindDescriptorSetsInfo=struct("BindDescriptorSetsInfoKHR", **bound))
    c.dispatch()


@twin(RAW, "features-nullDescriptor")
def test_a_null_descriptor_replaces_a_real_one(s, c, wrong):
    _, busy = one_filled(s, c, wrong)
    program = Program(s, [reading(busy)])
    descriptors = program.filled_set()
    program.update([program.write(descriptors, 0, replace(busy, handle=0, size=WHOLE_SIZE))] * (not wrong))
    c.bind_pipeline(program)
    c.bind(program, descriptors)
    c.dispatch()


@twin(RAW, "VkPipelineShaderStageCreateInfo")
def test_a_pipeline_may_hold_its_own_code(s, c, wrong):
    c.dispatch(reading(one_filled(s, c, wrong)[0]))
    module, pipeline = (
        line["function"]["args"] for line in s.lines if "pShaderModule" in str(line) or "pPipelines" in str(line)
    )
    pipeline["pCreateInfos"][0]["stage"] |= {"module": 0, "pNext": module["pCreateInfo"]}


@twin(RAW, "VkDescriptorBindingFlagBits", each={"few": 2, "many": 40})
def test_a_bindless_table_may_name_textures_that_are_gone(s, c, wrong, count):
    textures, buffer = [image(s) for _ in range(count)], s.buffer()
    c.dispatch(Use("SAMPLED_IMAGE", "read", textures, element=None), reading(buffer))
    c.submit()
    s.wait_idle()
    s.destroy(textures[0])
    later = on_queue(s, 0, write, s.buffer(memory=textures[0].memory))
    write(later, buffer if wrong else s.buffer())
    later.submit()
    c.submit()


@twin("layout.use", "resources-image-layouts-matching-rule")
def test_a_depth_view_asks_only_for_the_depth_aspects_layout(s, c, wrong):
    both = image(s, DEPTH_STENCIL, layout="DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL")
    view = both.at(aspects="STENCIL" if wrong else "DEPTH", layout="DEPTH_STENCIL_READ_ONLY_OPTIMAL")
    c.dispatch(Use("SAMPLED_IMAGE", "read", view))


@twin(RAW, "memory-model-access-data-race", also=[WAR, WAW])
def test_a_dispatch_that_is_repeated_races_with_itself(s, c, wrong):
    buffer = s.buffer()
    c.use(reading(buffer), Use("STORAGE_BUFFER", "write" if wrong else "read", buffer))
    c.dispatch()
    c.dispatch()


@twin(RAW, "memory-model-access-data-race", also=[WAR])
def test_a_read_that_is_repeated_meets_a_write_in_between(s, c, wrong):
    buffer = s.buffer()
    c.dispatch(reading(buffer))
    c.barrier("COMPUTE_SHADER", "CLEAR")
    c.fill(buffer if wrong else s.buffer())
    c.dispatch()
