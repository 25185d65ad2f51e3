"""Forms of calls that few programs use. What they come to is model-labelled from the specification."""

from syncproof_fuzz.streams import Attachment, Batch, Commands, Dependency, Subpass, SubpassDependency, Sync, Use
from syncproof_fuzz.streams.programs import PUSHED, Program
from tests.recordings.test_odd_calls import last, link
from tests.recordings.test_what_draws_touch import THREE, bind_indices, bind_vertices, draw_indexed, drawing
from tests.recordings.touches import span, touching
from tests.recordings.twins import BY_REGION, COPY_READ, DRAWN, EVERYTHING, FILLED
from tests.recordings.twins import image as idle

NONE = 2**32 - 1
WHOLE = 2**64 - 1


def made(t, kind):
    """The latest create info of this kind, which a test may add to."""
    arguments = last(t, f"Create{kind}")
    return arguments.get("pCreateInfo") or arguments["pCreateInfos"][0]


def replace_call(t, old, new, **arguments):
    line = next(line for line in reversed(t.stream.lines[1:]) if line["function"]["name"] == f"vk{old}")
    line["function"] |= {"name": f"vk{new}", "args": {"device": t.stream.device, **arguments}}


def name(t, kind, handle, text):
    info = {"objectType": f"VK_OBJECT_TYPE_{kind}", "objectHandle": handle, "pObjectName": text}
    t.stream.on_device("vkSetDebugUtilsObjectNameEXT", pNameInfo=info)


def reference(attachment, layout="GENERAL", **more):
    return {"attachment": attachment, "layout": f"VK_IMAGE_LAYOUT_{layout}", **more}


def ready(t, *images):
    for image in images:
        t.commands.barrier("", EVERYTHING, image, ("UNDEFINED", "GENERAL"))


# Memory and objects


@touching(
    "shared buffer[0:256] CLEAR TRANSFER_WRITE",
    "shared image[0:256] CLEAR TRANSFER_WRITE GENERAL",
    breaks=["alias.hand-over 'shared buffer' 'shared image'", "alias.live 'shared image'"],
)
def test_memory_may_be_bound_by_a_list(t):
    memory, shared = t.stream.memory(1 << 17), {}
    for kind, make in (("Buffer", t.stream.buffer), ("Image", t.stream.image)):
        shared[kind] = t.named(make(memory=memory, offset=64), f"shared {kind.lower()}")
        replace_call(t, f"Bind{kind}Memory", f"Bind{kind}Memory2", pBindInfos=[last(t, f"Bind{kind}Memory")])
    ready(t, shared["Image"])
    t.commands.fill(shared["Buffer"])
    t.commands.clear(shared["Image"])


@touching("second[0:256] CLEAR TRANSFER_WRITE GENERAL", breaks=["layout.use 'second'"])
def test_an_image_may_be_bound_to_one_of_a_swapchain(t):
    swapchain, images = t.stream.swapchain()
    own = t.stream.image("B8G8R8A8_UNORM")
    t.named(images[1], "second")
    place = link("BIND_IMAGE_MEMORY_SWAPCHAIN_INFO_KHR", swapchain=swapchain, imageIndex=1)
    replace_call(t, "BindImageMemory", "BindImageMemory2", pBindInfos=[{"image": own.handle, "pNext": place}])
    t.commands.clear(own)


@touching(
    "unchecked 2: memory that is shared with another API or process",
    "unchecked 2: the host's accesses to mapped memory",
    "unchecked 1: a device group is judged as one device",
    "unchecked 1: what the planes of a disjoint image share memory with",
    breaks=[],
)
def test_memory_that_others_may_use_is_unchecked(t):
    t.stream.buffer()
    made(t, "Buffer")["pNext"] = link("EXTERNAL_MEMORY_BUFFER_CREATE_INFO", handleTypes=1)
    for types in (0, 1):
        t.stream.image()
        made(t, "Image")["pNext"] = link("EXTERNAL_MEMORY_IMAGE_CREATE_INFO", handleTypes=types)
    planes = t.stream.image("G8_B8R8_2PLANE_420_UNORM")
    info = {"image": planes.handle, "pNext": link("BIND_IMAGE_PLANE_MEMORY_INFO")}
    replace_call(t, "BindImageMemory", "BindImageMemory2", pBindInfos=[info])
    t.stream.map(t.a.memory)
    t.stream.on_device("vkMapMemory2", pMemoryMapInfo={"memory": t.b.memory})
    made(t, "Device")["pNext"] = link("DEVICE_GROUP_DEVICE_CREATE_INFO", physicalDeviceCount=2)


@touching(
    "call.range: vkCreateImage (call N) makes an image of an impossible size | Give it an extent, mips and layers.",
    "call.range: vkCreateBuffer (call N) makes a buffer of no size | Give the buffer a size.",
    "call.range: vkBindBufferMemory (call N) binds memory twice, or at an impossible place | Bind each resource once.",
    breaks=["call.range", "call.range", "call.range"],
)
def test_resources_of_no_size_and_memory_that_is_bound_twice(t):
    t.stream.image(size=(2**31, 1, 1), mips=32)
    shape = made(t, "Image")
    for odd in ({"mipLevels": 33}, {"arrayLayers": 0}, {"arrayLayers": 2**32}):
        t.stream.on_device("vkCreateImage", pCreateInfo=shape | odd, pImage=t.stream.handle())
    t.stream.buffer(1)
    t.stream.on_device("vkCreateBuffer", pCreateInfo=made(t, "Buffer") | {"size": 0}, pBuffer=t.stream.handle())
    t.stream.on_device("vkBindBufferMemory", buffer=t.a.handle, memory=t.b.memory, memoryOffset=0)


@touching("within[0:4] CLEAR TRANSFER_WRITE", "behind[0:4] CLEAR TRANSFER_WRITE", breaks=["alias.hand-over 'within'"])
def test_an_image_that_is_never_asked_for_its_size_takes_that_of_its_first_mip(t):
    memory = t.stream.memory(1 << 17)
    image = t.stream.image(memory=memory, mips=2, layers=2)
    replace_call(t, "GetImageMemoryRequirements", "GetImageSubresourceLayout")
    ready(t, image)
    t.commands.clear(image)
    t.commands.fill(t.named(t.stream.buffer(4, memory=memory, offset=2044), "within"))
    t.commands.fill(t.named(t.stream.buffer(4, memory=memory, offset=2048), "behind"))
    t.stream.on_device("vkFreeMemory", None, memory=t.stream.memory(4))


@touching(
    "scene[0:256] CLEAR TRANSFER_WRITE",
    "a[0:256] CLEAR TRANSFER_WRITE",
    "semaphore.never-signalled: vkQueueSubmit2 (call N) waits for a signal that never comes: the semaphore 'ready'"
    " | Signal it in an earlier submission.",
    "event.never-set: vkCmdWaitEvents2 (call N) waits for an event that is not set: the event 'done' | Set it first.",
    breaks=["semaphore.never-signalled 'ready'", "event.never-set 'done'"],
)
def test_semaphores_events_and_structures_have_names(t):
    semaphore, event, plain = t.stream.semaphore(), t.stream.event(), t.stream.buffer()
    for text, buffer in (("scene", plain), ("other", t.a)):
        info = {"buffer": buffer.handle, "offset": 0, "size": 64}
        t.stream.on_device("vkCreateAccelerationStructureKHR", pCreateInfo=info, pAccelerationStructure=900)
        name(t, "ACCELERATION_STRUCTURE_KHR", 900, text)
        t.commands.fill(buffer)
    name(t, "SEMAPHORE", semaphore, "ready")
    name(t, "EVENT", event, "done")
    t.named(t.b, "")
    t.commands.fill(t.b)
    t.commands.wait_event(event, [])
    t.commands.submit(waits=[Sync(semaphore)])


@touching(
    "small[0:64] CLEAR TRANSFER_WRITE",
    "large[124:132] CLEAR TRANSFER_WRITE",
    "large[128:132] CLEAR TRANSFER_WRITE",
    "large[508:512] CLEAR TRANSFER_WRITE",
    "unchecked 1: an address that leads to no buffer whose address the program asked for",
    breaks=["alias.hand-over 'small' 'large'", "hazard.write-after-write 'large'"],
)
def test_an_address_leads_to_a_buffer_that_holds_all_of_the_range(t):
    memory = t.stream.memory(1024)
    large, small, gone = (
        t.named(t.stream.buffer(size, memory=memory, offset=offset), text)
        for text, offset, size in (("large", 0, 512), ("small", 64, 64), ("gone", 64, 128))
    )
    t.stream.destroy(gone)
    for place in (small[:64], large[124:132], large[128:132], large[508:512], large[512:516]):
        t.record("FillMemoryKHR", pDstRange=span(place), data=0)


# Barriers and queues


@touching(
    "queue.stage: vkCmdPipelineBarrier2 (call N) is not valid: the destination of a barrier names the stage"
    " COMPUTE_SHADER, which the queue 'family 2' does not have | Leave the stage out, or name all commands.",
    breaks=["queue.stage 'family 2'"],
)
def test_a_family_for_video_or_the_like_may_have_stages_that_its_flags_do_not_tell(t):
    families = last(t, "QueueFamilyProperties")["pQueueFamilyProperties"]
    families[1]["queueFlags"] = "VK_QUEUE_VIDEO_DECODE_BIT_KHR"
    for queue, stages in (
        (2, "VK_PIPELINE_STAGE_2_FRAGMENT_SHADER_BIT"),
        (4, "VK_PIPELINE_STAGE_2_VIDEO_ENCODE_BIT_KHR"),
        (4, "VK_PIPELINE_STAGE_2_OPTICAL_FLOW_BIT_NV"),
        (4, "VK_PIPELINE_STAGE_2_DATA_GRAPH_BIT_ARM"),
        (4, "VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT_KHR"),
    ):
        (commands := Commands(t.stream, queue)).barrier("COPY", "COPY")
        last(t, "PipelineBarrier")["pDependencyInfo"]["pMemoryBarriers"][0]["dstStageMask"] = stages
        commands.submit()


@touching(
    "to 2[0:256] CLEAR TRANSFER_WRITE GENERAL",
    "to 2[0:256] COPY TRANSFER_READ GENERAL",
    "to 4[0:256] CLEAR TRANSFER_WRITE GENERAL",
    "to 4[0:256] COPY TRANSFER_READ GENERAL",
    features=["maintenance9"],
    breaks=["ownership.not-owned 'to 4'"],
)
def test_a_device_says_to_which_families_optimal_images_keep_their_contents(t):
    families = last(t, "QueueFamilyProperties")["pQueueFamilyProperties"]
    kept = link("QUEUE_FAMILY_OWNERSHIP_TRANSFER_PROPERTIES_KHR", optimalImageTransferToQueueFamilies=0b010)
    families[0] = {"queueFamilyProperties": families[0], "pNext": kept}
    for queue in (2, 4):
        image, done = t.image(f"to {queue}"), t.stream.semaphore()
        made(t, "Image")["usage"] = "VK_IMAGE_USAGE_TRANSFER_SRC_BIT|VK_IMAGE_USAGE_TRANSFER_DST_BIT"
        (first := Commands(t.stream)).barrier("", EVERYTHING, image, ("UNDEFINED", "GENERAL"))
        first.clear(image)
        first.submit(signals=[Sync(done)])
        (second := Commands(t.stream, queue)).copy(image, t.stream.buffer(1024))
        second.submit(waits=[Sync(done)])


@touching(
    "barrier.range: vkCmdPipelineBarrier2 (call N) leaves ZERO_INITIALIZED in part of an image: the image 'part' |"
    " Name every subresource.",
    breaks=["barrier.range 'part'"],
)
def test_zeroed_contents_are_left_all_at_once(t):
    for text, part in (("whole", {}), ("part", {"mip": 0})):
        image = t.image(text, mips=2)
        made(t, "Image")["initialLayout"] = "VK_IMAGE_LAYOUT_ZERO_INITIALIZED_EXT"
        t.commands.barrier("", EVERYTHING, image.at(**part), ("UNDEFINED", "GENERAL"))
        entry = last(t, "PipelineBarrier")["pDependencyInfo"]["pImageMemoryBarriers"][0]
        entry["oldLayout"] = "VK_IMAGE_LAYOUT_ZERO_INITIALIZED_EXT"


@touching(
    "a[0:256] CLEAR TRANSFER_WRITE",
    "semaphore.not-rising: vkSignalSemaphore (call N) signals a value that the timeline has already been given:"
    " the semaphore (timeline, made by call N) | Give each signal a greater value.",
    breaks=["semaphore.not-rising"],
)
def test_the_host_may_signal_a_timeline_again_and_again(t):
    timeline = t.stream.semaphore(0)
    t.stream.signal(timeline, 1)
    t.stream.submit(Batch(waits=[Sync(timeline, 3)]))
    t.commands.fill(t.a)
    t.commands.submit(waits=[Sync(timeline, 1)])
    t.stream.destroy(t.a)
    t.stream.signal(timeline, 3)
    t.stream.signal(timeline, 3)
    t.stream.wait_idle()


@touching(
    "a[0:256] CLEAR TRANSFER_WRITE",
    "a[0:256] CLEAR TRANSFER_WRITE",
    "b[0:256] CLEAR TRANSFER_WRITE",
    "b[0:256] CLEAR TRANSFER_WRITE",
    "c[0:256] CLEAR TRANSFER_WRITE",
    "c[0:256] CLEAR TRANSFER_WRITE",
    breaks=["hazard.write-after-write 'b'", "hazard.write-after-write 'c'"],
)
def test_only_a_timestamp_that_was_surely_read_tells_the_host_anything(t):
    pool, targets = t.stream.create("QueryPool", queryType="TIMESTAMP", queryCount=4), [idle(t.stream) for _ in "abc"]
    ways = (t.a, "VK_SUCCESS", 0), (t.b, "VK_NOT_READY", 0), (t.c, "VK_SUCCESS", "VK_QUERY_RESULT_PARTIAL_BIT")
    for query, (buffer, result, flags) in enumerate(ways):
        (first := Commands(t.stream)).fill(buffer)
        first.barrier(FILLED, EVERYTHING)
        with first.rendering(Attachment(targets[query])):
            first.record("WriteTimestamp2", stage="VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT", queryPool=pool, query=query)
        first.submit()
        t.stream.on_device("vkGetQueryPoolResults", result, queryPool=pool, firstQuery=query, queryCount=1, flags=flags)
        (second := Commands(t.stream, 1)).fill(buffer)
        second.submit()
    t.stream.on_device("vkDestroyQueryPool", None, queryPool=pool)


@touching("unchecked 1: an image that the presentation engine and the program share", breaks=[])
def test_shared_swapchains_and_the_second_form_of_acquiring(t):
    swapchain, images = t.stream.swapchain(1)
    info = made(t, "Swapchain") | {"presentMode": "VK_PRESENT_MODE_SHARED_DEMAND_REFRESH_KHR"}
    replace_call(t, "CreateSwapchainKHR", "CreateSharedSwapchainsKHR", pCreateInfos=[info], pSwapchains=[swapchain])
    acquired = t.stream.semaphore()
    t.stream.on_device(
        "vkAcquireNextImage2KHR", pAcquireInfo={"swapchain": swapchain, "semaphore": acquired}, pImageIndex=0
    )
    t.commands.barrier(EVERYTHING, EVERYTHING, images[0], ("UNDEFINED", "GENERAL"))
    t.commands.submit(waits=[Sync(acquired)])
    t.stream.present(swapchain, 0)


@touching(
    "a[0:256] CLEAR TRANSFER_WRITE",
    "a[0:256] CLEAR TRANSFER_WRITE",
    "b[0:256] CLEAR TRANSFER_WRITE",
    "b[0:256] CLEAR TRANSFER_WRITE",
    breaks=[
        "hazard.write-after-write 'frame > scene > shadows' 'a' 'frame > post'",
        "hazard.write-after-write 'frame' 'b' 'frame'",
    ],
)
def test_a_command_buffer_may_end_labels_that_earlier_ones_began(t):
    for text in ("frame", "scene", "shadows"):
        t.record("DebugMarkerBeginEXT", pMarkerInfo={"pMarkerName": text})
    t.commands.fill(t.a)
    t.commands.submit()
    later = Commands(t.stream)
    for _ in range(2):
        later.record("DebugMarkerEndEXT")
    with later.label("post"):
        later.fill(t.a)
    later.fill(t.b)
    later.submit()
    (last_one := Commands(t.stream)).fill(t.b)
    last_one.submit()


# Pipelines and descriptors


@touching("unchecked 3: a shader's descriptors are in a buffer or a heap", breaks=[])
def test_a_pipeline_may_keep_its_descriptors_in_memory(t):
    for flags in ("BUFFER", "HEAP"):
        t.commands.use()
        bit = f"VK_PIPELINE_CREATE_2_DESCRIPTOR_{flags}_BIT_EXT"
        made(t, "ComputePipelines")["pNext"] = link("PIPELINE_CREATE_FLAGS_2_CREATE_INFO", flags=bit)
        t.commands.dispatch()
    t.commands.use()
    made(t, "ComputePipelines")["flags"] = 1 << 29
    t.commands.dispatch()


@touching("a[0:256] COMPUTE_SHADER SHADER_STORAGE_WRITE bounded", breaks=[])
def test_a_pipeline_that_could_not_be_made_leaves_the_others(t):
    t.commands.use(Use("STORAGE_BUFFER", "write", t.a))
    arguments = last(t, "CreateComputePipelines")
    arguments |= {"pPipelines": [0, *arguments["pPipelines"]], "pCreateInfos": arguments["pCreateInfos"] * 2}
    t.commands.dispatch()


@touching(
    "a[0:256] COMPUTE_SHADER SHADER_STORAGE_WRITE bounded",
    "a[0:256] COMPUTE_SHADER SHADER_STORAGE_WRITE bounded",
    "unchecked 1: a draw or dispatch whose shader is missing",
    breaks=[],
)
def test_a_shader_object_may_be_unbound_destroyed_or_binary(t):
    program = Program(t.stream, [Use("STORAGE_BUFFER", "write", t.a)])
    t.commands.bind(program, program.filled_set())
    shader, binary = program.shader_object(), program.shader_object()
    made(t, "ShadersEXT")["codeType"] = "VK_SHADER_CODE_TYPE_BINARY_EXT"
    for shaders in ([shader], None, [binary], [0], [shader]):
        t.record("BindShadersEXT", pStages=["VK_SHADER_STAGE_COMPUTE_BIT"], pShaders=shaders)
        t.record("BindShadersEXT", pStages=["VK_SHADER_STAGE_FRAGMENT_BIT"], pShaders=None)
        t.commands.dispatch()
        t.commands.barrier(EVERYTHING, EVERYTHING)
    t.stream.on_device("vkDestroyShaderEXT", None, shader=shader)


@touching("b[0:256] COMPUTE_SHADER SHADER_STORAGE_READ loose", breaks=[])
def test_a_null_descriptor_touches_nothing(t):
    program = Program(t.stream, [Use("STORAGE_BUFFER", "read", [t.a, t.b], element=None)])
    filled, empty = program.filled_set(), program.empty_set()
    for handle in (filled, filled, empty):
        write = program.write(handle, 0, t.a)
        write["pBufferInfo"][0]["buffer"] = 0
        program.update([write])
    t.commands.bind_pipeline(program)
    t.commands.bind(program, filled)
    t.commands.bind(program, 0)
    t.commands.dispatch()


@touching(
    "a[64:96] COMPUTE_SHADER ACCELERATION_STRUCTURE_READ",
    "b[0:256] COMPUTE_SHADER SHADER_SAMPLED_READ bounded",
    "a[64:96] COMPUTE_SHADER ACCELERATION_STRUCTURE_READ",
    "b[0:256] COMPUTE_SHADER SHADER_SAMPLED_READ bounded",
    "unchecked 2: the structures that an acceleration structure's instances lead to",
    breaks=[],
)
def test_a_template_gives_a_set_its_structures_and_skips_what_is_inline(t):
    info = {"buffer": t.a.handle, "offset": 64, "size": 32}
    t.stream.on_device("vkCreateAccelerationStructureKHR", pCreateInfo=info, pAccelerationStructure=900)
    program = Program(t.stream, [Use("ACCELERATION_STRUCTURE", "read", 900), Use("UNIFORM_TEXEL_BUFFER", "read", t.b)])
    t.commands.bind_pipeline(program)
    for field in ("accelStructViews", "accelerationStructures"):
        (template, data), handle = program.template(), program.empty_set()
        entries = made(t, "DescriptorUpdateTemplate")["pDescriptorUpdateEntries"]
        entries.insert(0, entries[0] | {"descriptorType": "VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK"})
        update = {"descriptorSet": handle, "descriptorUpdateTemplate": template, "pData": data | {field: [900]}}
        t.stream.on_device("vkUpdateDescriptorSetWithTemplate", None, **update)
        t.commands.bind(program, handle)
        t.commands.dispatch()


@touching(
    "a[0:256] COMPUTE_SHADER SHADER_STORAGE_READ bounded",
    "call.range: vkCmdPushDescriptorSet2 (call N) pushes a set that its pipeline layout does not have | Name one"
    " that it has.",
    breaks=["call.range"],
)
def test_a_set_is_pushed_only_where_the_layout_has_one(t):
    program = Program(t.stream, [Use("STORAGE_BUFFER", "read", t.a)], flags=PUSHED)
    t.commands.bind_pipeline(program)
    for number in (1, 0):
        info = {"stageFlags": "VK_SHADER_STAGE_COMPUTE_BIT", "layout": program.layout, "set": number}
        t.record("PushDescriptorSet2", pPushDescriptorSetInfo=info | {"pDescriptorWrites": program.writes()})
    t.commands.dispatch()


# Draws and attachments


@touching(breaks=[])
def test_null_buffers_and_empty_draws_read_nothing(t):
    with drawing(t, idle(t.stream), stride=16):
        bind_vertices(t, t.a)
        bind_indices(t, t.b)
        t.record("Draw", **THREE | {"vertexCount": 0})
        t.record("BindVertexBuffers", firstBinding=0, pBuffers=[0], pOffsets=[0])
        draw_indexed(t, 0, 0)
        draw_indexed(t, 64, 3)
        t.record("DrawIndirect", buffer=t.c.handle, offset=0, drawCount=0, stride=16)
        t.record("BindIndexBuffer", buffer=0, offset=0, indexType="VK_INDEX_TYPE_UINT32")
        draw_indexed(t, 0, 3)


@touching("second[0:256] COLOR_ATTACHMENT_OUTPUT COLOR_ATTACHMENT_WRITE", breaks=[])
def test_an_output_goes_to_the_attachment_at_its_location(t):
    ready(t, *(images := [t.image(text) for text in ("first", "second")]))
    with drawing(t, *images):
        t.record("SetRenderingAttachmentLocations", pLocationInfo={"pColorAttachmentLocations": [NONE, 0]})
        t.record("Draw", **THREE)


@touching("depth[0:256] LATE_FRAGMENT_TESTS DEPTH_STENCIL_ATTACHMENT_READ", breaks=[])
def test_a_test_of_depth_bounds_only_reads(t):
    ready(t, depth := t.image("depth", "D32_SFLOAT"))
    with drawing(t, depth):
        made(t, "GraphicsPipelines")["pDepthStencilState"]["depthBoundsTestEnable"] = True
        t.record("Draw", **THREE)


@touching(
    "rates[0:256] FRAGMENT_SHADING_RATE_ATTACHMENT FRAGMENT_SHADING_RATE_ATTACHMENT_READ GENERAL",
    "densities[0:256] FRAGMENT_DENSITY_PROCESS FRAGMENT_DENSITY_MAP_READ GENERAL",
    breaks=[],
)
def test_draws_read_the_shading_rates_and_the_densities(t):
    ready(t, *(images := [t.image("rates", "R8_UINT"), t.image("densities", "R8G8_UNORM"), t.stream.image()]))
    rates, densities = ({"imageView": t.stream.view(each), "imageLayout": 1} for each in images[:2])
    with drawing(t, images[2]):
        info = last(t, "BeginRendering")["pRenderingInfo"]
        info["pColorAttachments"].append({"imageView": 0})
        densities = link("RENDERING_FRAGMENT_DENSITY_MAP_ATTACHMENT_INFO_EXT", **densities)
        info["pNext"] = link("RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT_INFO_KHR", **rates, pNext=densities)
        t.record("Draw", **THREE)


@touching(
    "colour[0:256] COLOR_ATTACHMENT_OUTPUT COLOR_ATTACHMENT_WRITE",
    "rates[0:256] FRAGMENT_SHADING_RATE_ATTACHMENT FRAGMENT_SHADING_RATE_ATTACHMENT_READ GENERAL",
    "unchecked 1: a fragment density map of a render pass object",
    breaks=[],
)
def test_so_do_those_in_a_render_pass_object(t):
    ready(t, *(images := [t.image("colour"), t.image("rates", "R8_UINT"), t.image("densities", "R8G8_UNORM")]))
    with t.commands.render_pass(list(map(Attachment, images)), old=False):
        info = made(t, "RenderPass")
        info["pNext"] = link("RENDER_PASS_FRAGMENT_DENSITY_MAP_CREATE_INFO", fragmentDensityMapAttachment=reference(2))
        rates = link("FRAGMENT_SHADING_RATE_ATTACHMENT_INFO_KHR", pFragmentShadingRateAttachment=reference(1))
        info["pSubpasses"][0] |= {"pNext": rates, "pColorAttachments": [reference(0), reference(NONE)]}
        t.commands.draw()


@touching(
    "many[0:256] LATE_FRAGMENT_TESTS DEPTH_STENCIL_ATTACHMENT_READ",
    "many[256:512] LATE_FRAGMENT_TESTS DEPTH_STENCIL_ATTACHMENT_READ",
    "many[0:256] CLEAR TRANSFER_WRITE GENERAL",
    "many[256:512] CLEAR TRANSFER_WRITE GENERAL",
    "one[0:256] CLEAR TRANSFER_WRITE GENERAL",
    "one[256:512] CLEAR TRANSFER_WRITE GENERAL",
    features=["separateDepthStencilLayouts"],
    breaks=["layout.use 'many'"],
)
def test_a_subpass_may_resolve_depth_alone_and_give_stencil_its_own_layouts(t):
    ready(t, many := t.image("many", "D32_SFLOAT_S8_UINT", samples=4), one := t.image("one", "D32_SFLOAT_S8_UINT"))
    own, kept = "VK_IMAGE_LAYOUT_STENCIL_ATTACHMENT_OPTIMAL", Attachment(one, "LOAD", "NONE")
    with t.commands.render_pass([Attachment(many), kept], [Subpass(depth=0)], old=False):
        info, modes = made(t, "RenderPass"), {"depthResolveMode": "VK_RESOLVE_MODE_MIN_BIT"}
        modes |= {"stencilResolveMode": "VK_RESOLVE_MODE_NONE", "pDepthStencilResolveAttachment": reference(1)}
        layouts = {"stencilInitialLayout": "VK_IMAGE_LAYOUT_UNDEFINED", "stencilFinalLayout": own}
        info["pAttachments"][0]["pNext"] = link("ATTACHMENT_DESCRIPTION_STENCIL_LAYOUT", **layouts)
        info["pSubpasses"][0] |= {
            "pNext": link("SUBPASS_DESCRIPTION_DEPTH_STENCIL_RESOLVE", **modes),
            "pDepthStencilAttachment": reference(
                0, pNext=link("ATTACHMENT_REFERENCE_STENCIL_LAYOUT", stencilLayout=own)
            ),
        }
        t.commands.draw(state="depth-test stencil-test")
    t.commands.barrier(EVERYTHING, EVERYTHING)
    for image in (many, one):
        t.commands.clear(image)


@touching(
    "call.range: vkCreateRenderPass2 (call N) makes a render pass with no subpass | Give it one.",
    "call.range: vkCreateRenderPass (call N) has a dependency that leads backwards or to no subpass | Name"
    " subpasses in rising order.",
    breaks=["call.range", "call.range"],
)
def test_render_passes_that_cannot_be(t):
    ready(t, image := t.image("colour"))
    with t.commands.render_pass([Attachment(image)]):
        info = made(t, "RenderPass")
    masks = dict.fromkeys(("srcStageMask", "srcAccessMask", "dstStageMask", "dstAccessMask", "dependencyFlags"), 0)
    t.stream.on_device("vkCreateRenderPass2", pCreateInfo=info | {"pSubpasses": None}, pRenderPass=900)
    for first, second in ((0, 1), (NONE, NONE)):
        dependencies = [{"srcSubpass": first, "dstSubpass": second, **masks}]
        t.stream.on_device("vkCreateRenderPass", pCreateInfo=info | {"pDependencies": dependencies}, pRenderPass=900)


# Transfers


@touching(
    "image[0:1,16:17] COPY TRANSFER_READ GENERAL",
    "a[0:16] COPY TRANSFER_WRITE",
    "b[250:256] COPY TRANSFER_READ",
    "c[0:256] COPY TRANSFER_WRITE",
    "c[0:256] COPY TRANSFER_WRITE",
    "call.range: vkCmdClearColorImage (call N) reaches outside its resource: the image 'image' | Keep each region"
    " within its resource.",
    "call.range: vkCmdCopyImageToBuffer (call N) reaches outside its resource: the image 'image' | Keep each"
    " region within its resource.",
    "call.range: vkCmdCopyBuffer (call N) reaches outside its resource: the buffer 'b' | Keep each region within"
    " its resource.",
    breaks=["call.range 'image'", "call.range 'image'", "call.range 'b'"],
)
def test_a_clear_or_a_copy_that_starts_outside_its_resource(t):
    ready(t, image := t.image("image"))
    t.commands.clear(image.at(mip=1))
    t.commands.copy(image.box(-1, 0, 2, 2), t.a)
    t.commands.barrier(EVERYTHING, COPY_READ)
    for offset in (250, 256):
        t.commands.copy(t.b[offset:], t.c)
        last(t, "CopyBuffer")["pRegions"][0] |= {"size": WHOLE, "dstOffset": 0}
        t.commands.barrier(EVERYTHING, EVERYTHING)


# Edges


@touching("blocks[3:36] COPY TRANSFER_READ GENERAL", "a[0:8] COPY TRANSFER_WRITE", breaks=[])
def test_a_copy_may_end_with_a_block_that_is_partly_outside_its_image(t):
    ready(t, image := t.image("blocks", "BC1_RGB_UNORM_BLOCK", (6, 6, 1)))
    t.commands.copy(image.box(4, 4, 4, 4), t.a)


@touching(
    "a[0:84] VERTEX_ATTRIBUTE_INPUT VERTEX_ATTRIBUTE_READ bounded",
    "b[0:84] VERTEX_ATTRIBUTE_INPUT VERTEX_ATTRIBUTE_READ bounded",
    breaks=[],
)
def test_strides_that_a_binding_brings_replace_those_of_dynamic_vertex_input(t):
    bindings = [{"binding": n, "stride": 20, "inputRate": "VK_VERTEX_INPUT_RATE_VERTEX"} for n in (0, 1)]
    attributes = [{"binding": 0, "offset": 0, "format": "VK_FORMAT_R32_SFLOAT"}]
    with drawing(t, idle(t.stream), dynamic=["VERTEX_INPUT"]):
        t.record("SetVertexInputEXT", pVertexBindingDescriptions=bindings, pVertexAttributeDescriptions=attributes)
        bind_vertices(t, t.a, 2, pStrides=[40])
        t.record("Draw", **THREE)
        bind_vertices(t, t.b, 2, pStrides=None)
        t.record("Draw", **THREE)


@touching(
    "unchecked 4: a dependency by region is taken to order a fragment shader's accesses to other regions too",
    "unchecked 2: a view-local dependency is taken to join all views",
    breaks=[],
)
def test_dependencies_by_region_or_by_view_are_taken_to_order_more(t):
    stores = "FRAGMENT_SHADER:SHADER_STORAGE_WRITE"
    between = [SubpassDependency(0, 1, stores, stores, BY_REGION), SubpassDependency(1, 1, stores, stores, BY_REGION)]
    for old in (False, True):
        with t.commands.render_pass(
            [Attachment(idle(t.stream))], [Subpass([0]), Subpass(preserves=[0])], between, old=old
        ):
            info = made(t, "RenderPass")
            if old:
                info["pNext"] = link("RENDER_PASS_MULTIVIEW_CREATE_INFO", pViewOffsets=[1, 0])
            else:
                info["pDependencies"][0]["viewOffset"] = 1
            t.commands.next_subpass()
            t.commands.barrier(stores, stores, flags=BY_REGION, old=old)


@touching(
    "call.range: vkCmdBeginRenderPass (call N) has a view whose format does not fit its attachment | Attach one"
    " that does.",
    "call.range: vkCmdEndRenderPass (call N) has a view whose format does not fit its attachment | Attach one that"
    " does.",
    breaks=["call.range", "call.range"],
)
def test_a_view_must_have_the_aspects_of_its_attachment(t):
    with t.commands.render_pass([Attachment(idle(t.stream))]):
        made(t, "RenderPass")["pAttachments"][0]["format"] = "VK_FORMAT_D32_SFLOAT"


@touching(
    "a[0:256] CLEAR TRANSFER_WRITE", features=["dynamicRenderingLocalRead"], breaks=["hazard.read-after-write 'a'"]
)
def test_a_table_that_is_read_at_submission_is_read_within_a_pass_with_a_barrier(t):
    table, target = [t.a, *(t.stream.buffer() for _ in range(19))], idle(t.stream)
    program = Program(t.stream, [Use("UNIFORM_BUFFER", "read", each) for each in table], graphics=True, flags=2)
    t.commands.fill(t.a)
    with t.commands.rendering(Attachment(target)):
        t.commands.barrier(DRAWN, DRAWN, flags=BY_REGION)
        t.commands.bind_pipeline(program)
        t.commands.bind(program, program.filled_set())
        t.record("Draw", **THREE)


@touching(
    "both[0:16] COPY TRANSFER_READ GENERAL",
    "a[0:32] COPY TRANSFER_WRITE",
    "both[16:32] COPY TRANSFER_READ GENERAL",
    "b[0:16] COPY TRANSFER_WRITE",
    breaks=[],
)
def test_a_depth_of_16_bits_and_a_stencil_take_their_own_bytes_in_a_buffer(t):
    ready(t, image := t.image("both", "D16_UNORM_S8_UINT", (4, 4, 1)))
    for aspect, buffer in (("DEPTH", t.a), ("STENCIL", t.b)):
        t.commands.copy(image.at(aspects=aspect), buffer)


@touching("a[0:12,16:28] COPY TRANSFER_WRITE", breaks=[])
def test_a_status_takes_a_value_beside_each_result(t):
    pool = t.stream.create("QueryPool", queryType="TRANSFORM_FEEDBACK_STREAM", queryCount=4)
    for count, buffer in ((2, t.a), (0, t.b)):
        place = {"dstBuffer": buffer.handle, "dstOffset": 0, "stride": 16}
        flags = "VK_QUERY_RESULT_WITH_STATUS_BIT_KHR"
        t.record("CopyQueryPoolResults", queryPool=pool, firstQuery=0, queryCount=count, flags=flags, **place)


@touching("a[0:256] CLEAR TRANSFER_WRITE", breaks=["event.race"])
def test_seeing_an_event_set_does_not_show_that_its_wait_has_run(t):
    event, fence = t.stream.event(), t.stream.fence()
    t.commands.fill(t.a)
    t.commands.set_event(event, [Dependency(FILLED, FILLED)])
    t.commands.wait_event(event, [Dependency(FILLED, FILLED)])
    t.commands.submit(fence=fence)
    t.stream.on_device("vkGetEventStatus", "VK_EVENT_SET", event=event)
    t.stream.on_device("vkResetEvent", event=event)
