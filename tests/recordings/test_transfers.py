"""Accesses that a command's own arguments give: their stages, bytes and texels."""

from syncproof_fuzz.streams import Attachment, Dependency
from syncproof_fuzz.streams.shapes import WHOLE_SIZE, in_hex, struct
from tests.recordings.twins import (
    COPIED,
    COPY_READ,
    DEPTH_STENCIL,
    FILLED,
    LOADED,
    RAW,
    WAR,
    WAW,
    image,
    read,
    twin,
    write,
)


def drawn(c, **arguments):
    with c.rendering(Attachment(image(c.stream))):
        c.draw(**arguments)


def dispatched(c, arguments):
    c.use()
    c.dispatch(indirect=arguments)


def queries(c, buffer, count=2, stride=4, flags=0):
    pool = c.stream.create("QueryPool", queryType="TIMESTAMP", queryCount=count)
    c.record("ResetQueryPool", queryPool=pool, firstQuery=0, queryCount=count)
    for query in range(count):
        c.record("WriteTimestamp", pipelineStage="VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT", queryPool=pool, query=query)
    where = {"dstBuffer": buffer.handle, "dstOffset": buffer.offset, "stride": stride}
    c.record("CopyQueryPoolResults", queryPool=pool, firstQuery=0, queryCount=count, **where, flags=in_hex(flags))


def updated(c, buffer):
    c.record("UpdateBuffer", dstBuffer=buffer.handle, dstOffset=buffer.offset, dataSize=8, pData=[0] * 8)


INDIRECT, VERTICES = "DRAW_INDIRECT:INDIRECT_COMMAND_READ", "VERTEX_ATTRIBUTE_INPUT:VERTEX_ATTRIBUTE_READ"
# What reads a buffer, in which scope, and up to which byte.
READERS = {
    "copy": (lambda c, b: read(c, b[:64]), COPY_READ, 64),
    "copy2": (lambda c, b: c.copy(b[:64], c.stream.buffer(), two=True), COPY_READ, 64),
    "upload": (lambda c, b: c.copy(b, image(c.stream).box(0, 0, 4, 4)), COPY_READ, 64),
    "dispatch": (dispatched, INDIRECT, 12),
    "draw": (lambda c, b: drawn(c, indirect=b), INDIRECT, 16),
    "indexed draw": (lambda c, b: drawn(c, indirect=b, indices=c.stream.buffer()), INDIRECT, 20),
    "count": (lambda c, b: drawn(c, indirect=c.stream.buffer(), count=b), INDIRECT, 4),
    "indices": (lambda c, b: drawn(c, indices=b, first=2), "INDEX_INPUT:INDEX_READ", 20),
    "vertices": (lambda c, b: drawn(c, vertices=b, first=1), VERTICES, 64),
    "instances": (lambda c, b: drawn(c, vertices=b, state="instanced"), VERTICES, 16),
}
WRITERS = {
    "copy": (lambda c, b: write(c, b[:64]), COPIED, 64),
    "download": (lambda c, b: c.copy(image(c.stream).box(0, 0, 4, 4), b, two=True), COPIED, 64),
    "fill": (lambda c, b: c.fill(b[:64]), FILLED, 64),
    "update": (updated, "ALL_TRANSFER:TRANSFER_WRITE", 8),
    "queries": (queries, COPIED, 8),
    "wide queries with availability": (lambda c, b: queries(c, b, stride=16, flags=5), COPIED, 32),
}
IMAGE_WRITERS = {
    "clear": (lambda c, i: c.clear(i), "CLEAR"),
    "upload": (write, "COPY"),
    "copy": (lambda c, i: c.copy(image(c.stream), i), "COPY"),
    "blit": (lambda c, i: c.blit(image(c.stream), i), "BLIT"),
    "blit2": (lambda c, i: c.blit(image(c.stream), i, two=True), "BLIT"),
    "resolve": (lambda c, i: c.resolve(image(c.stream, samples=4), i), "RESOLVE"),
    "resolve2": (lambda c, i: c.resolve(image(c.stream, samples=4), i, two=True), "RESOLVE"),
}


@twin(RAW, "synchronization-access-types", each=READERS)
def test_a_command_reads_a_buffer_in_its_own_scope(s, c, wrong, reader):
    buffer, (action, scope, _) = s.buffer(), reader
    c.fill(buffer)
    c.barrier(FILLED, LOADED if wrong else scope)
    action(c, buffer)


@twin(RAW, "memory-model-memory-location", each=READERS)
def test_a_command_reads_no_byte_beyond_its_last(s, c, wrong, reader):
    buffer, (action, _, end) = s.buffer()[64:], reader
    c.fill(buffer[end - 4 * wrong :])
    action(c, buffer)


@twin(RAW, "synchronization-access-types", each=WRITERS)
def test_a_command_writes_a_buffer_in_its_own_scope(s, c, wrong, writer):
    buffer, (action, scope, _) = s.buffer(), writer
    action(c, buffer)
    c.barrier("BLIT:TRANSFER_WRITE" if wrong else scope, COPY_READ)
    read(c, buffer)


@twin(RAW, "memory-model-memory-location", each=WRITERS)
def test_a_command_writes_no_byte_beyond_its_last(s, c, wrong, writer):
    buffer, (action, _, end) = s.buffer()[64:], writer
    action(c, buffer)
    read(c, buffer[end - wrong :])


@twin(RAW, "synchronization-pipeline-stages", each=IMAGE_WRITERS)
def test_the_transfer_stages_are_apart(s, c, wrong, writer):
    target, (action, stage) = image(s), writer
    action(c, target)
    others = "|".join({"COPY", "BLIT", "CLEAR", "RESOLVE"} - {stage})
    c.barrier(f"{others if wrong else stage}:TRANSFER_WRITE", COPY_READ)
    read(c, target)


@twin(WAR, "synchronization-dependencies-execution", each={"blit": ("blit", 1), "resolve": ("resolve", 4)})
def test_a_blit_and_a_resolve_read_their_source(s, c, wrong, variant):
    source = image(s, samples=variant[1])
    getattr(c, variant[0])(source, image(s))
    c.barrier("COPY" if wrong else variant[0].upper(), "CLEAR")
    c.clear(source)


@twin(RAW, "vkCmdDraw")
def test_vertices_before_the_first_are_not_read(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[: 32 + 4 * wrong])
    drawn(c, vertices=buffer, first=2)


@twin(RAW, "fxvertex-input")
def test_a_vertex_buffer_that_the_pipeline_has_no_use_for_is_not_read(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    with c.rendering(Attachment(image(s))):
        c.record("BindVertexBuffers", firstBinding=0, bindingCount=1, pBuffers=[buffer.handle], pOffsets=[0])
        c.record("BindIndexBuffer", buffer=buffer.handle, offset=0, indexType="VK_INDEX_TYPE_UINT32")
        c.draw(vertices=buffer if wrong else None)


@twin(RAW, "vkCmdFillBuffer")
def test_a_fill_of_the_whole_size_stops_at_a_whole_word(s, c, wrong):
    buffer = s.buffer(254)
    c.record("FillBuffer", dstBuffer=buffer.handle, dstOffset=128, size=WHOLE_SIZE, data=0)
    read(c, buffer[252 - wrong :])


@twin(RAW, "queries-operation-memorylayout")
def test_the_gaps_between_query_results_are_not_written(s, c, wrong):
    buffer = s.buffer()
    queries(c, buffer, stride=16)
    read(c, buffer[4 : 16 + wrong])


BOXES = {
    "columns": lambda i, wrong: (i.box(0, 0, 8, 16), i.box(8 - wrong, 0, 8, 16)),
    "rows": lambda i, wrong: (i.box(0, 0, 16, 8), i.box(0, 8 - wrong, 16, 8)),
    "corners": lambda i, wrong: (i.box(0, 0, 8, 8), i.box(7, 8 - wrong, 8, 8)),
    "mips": lambda i, wrong: (i.at(mip=1), i.at(mip=int(wrong))),
    "layers": lambda i, wrong: (i.at(layer=1, layers=2), i.at(layer=int(wrong))),
}


@twin(WAW, "resources-memory-overlap", each=BOXES)
def test_copies_to_other_texels_of_an_image_need_no_barrier(s, c, wrong, boxes):
    for part in boxes(image(s, mips=2, layers=3).at(layer=0), wrong):
        write(c, part)


@twin(WAW, "resources-memory-overlap")
def test_so_do_copies_to_other_slices(s, c, wrong):
    volume = image(s, size=(8, 8, 4))
    write(c, volume.box(0, 0, 8, 8, z=0, depth=2))
    write(c, volume.box(0, 0, 8, 8, z=2 - wrong, depth=2))


@twin(RAW, "copies-images")
def test_layers_become_slices_in_a_copy_to_a_volume(s, c, wrong):
    volume, layered = image(s, size=(8, 8, 4)), image(s, size=(8, 8, 1), layers=2)
    c.copy(layered.box(0, 0, 8, 8, depth=2), volume.box(0, 0, 8, 8, z=1))
    read(c, volume.box(0, 0, 8, 8, z=3 - wrong))


@twin(RAW, "copies-imagescaling")
def test_a_flipped_blit_writes_the_box_between_its_corners(s, c, wrong):
    target = image(s)
    c.blit(image(s), target.box(4, 4, 8, 8), flipped=True)
    read(c, target.box(12 - wrong, 0, 4, 16))


@twin(RAW, "synchronization-image-memory-barriers")
def test_a_mip_chain_needs_each_level_in_its_barrier(s, c, wrong):
    chain = image(s, mips=3)
    c.blit(chain.at(mip=0), chain.at(mip=1))
    c.barrier("BLIT:TRANSFER_WRITE", "BLIT:TRANSFER_READ", chain.at(mip=int(not wrong)))
    c.blit(chain.at(mip=1), chain.at(mip=2))


@twin(RAW, "copies-buffers-images-addressing")
def test_the_padding_of_a_buffers_rows_is_not_read(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[16 : 32 + 4 * wrong])
    c.copy(buffer, image(s).box(0, 0, 4, 4), bufferRowLength=8)


# A format, the part of an 8 by 8 image that is copied, and the bytes that this takes.
FOOTPRINTS = {
    "8-byte blocks": ("BC1_RGB_UNORM_BLOCK", {}, 32),
    "16-byte blocks": ("BC3_UNORM_BLOCK", {}, 64),
    "a mip below a block": ("BC1_RGB_UNORM_BLOCK", {"mip": 2}, 8),
    "depth": (DEPTH_STENCIL, {"aspects": "DEPTH"}, 256),
    "stencil": (DEPTH_STENCIL, {"aspects": "STENCIL"}, 64),
    "luma": ("G8_B8R8_2PLANE_420_UNORM", {"aspects": "PLANE_0"}, 64),
    "chroma": ("G8_B8R8_2PLANE_420_UNORM", {"aspects": "PLANE_1", "extent": (4, 4, 1)}, 32),
}


@twin(RAW, "copies-buffers-images-addressing", each=FOOTPRINTS)
def test_an_upload_reads_the_bytes_of_its_aspects_blocks(s, c, wrong, footprint):
    buffer, (format, part, end) = s.buffer(512), footprint
    c.fill(buffer[end - 4 * wrong :])
    c.copy(buffer, image(s, format, (8, 8, 1), mips=part.get("mip", 0) + 1).at(**part))


@twin(RAW, "formats-size-compatibility")
def test_a_texel_becomes_a_block_in_a_copy_to_a_compressed_image(s, c, wrong):
    blocks = image(s, "BC1_RGB_UNORM_BLOCK")
    c.copy(image(s, "R32G32_UINT").box(0, 0, 2, 2), blocks)
    read(c, blocks.box(4 if wrong else 8, 4, 4, 4))


@twin(RAW, "formats-size-compatibility")
def test_a_block_becomes_a_texel_in_a_copy_from_one(s, c, wrong):
    texels = image(s, "R32G32_UINT")
    c.copy(image(s, "BC1_RGB_UNORM_BLOCK").box(0, 0, 8, 8), texels)
    read(c, texels.box(2 - wrong, 0, 4, 4))


@twin(WAW, "formats-multiplanar")
def test_the_planes_of_an_image_are_apart(s, c, wrong):
    video = image(s, "G8_B8_R8_3PLANE_420_UNORM").box(0, 0, 8, 8)
    write(c, video.at(aspects="PLANE_1"))
    write(c, video.at(aspects="PLANE_1" if wrong else "PLANE_2"))


@twin(RAW, "VkImageMemoryBarrier2")
def test_the_colour_aspect_of_a_barrier_means_every_plane(s, c, wrong):
    video = image(s, "G8_B8R8_2PLANE_420_UNORM")
    chroma = video.box(0, 0, 8, 8).at(aspects="PLANE_1")
    write(c, chroma)
    c.barriers([Dependency(COPIED, COPY_READ, image(s) if wrong else video)])
    read(c, chroma)


@twin(RAW, "vkCmdBindVertexBuffers2")
def test_a_dynamic_stride_sets_how_far_vertices_reach(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[80:])
    with c.rendering(Attachment(image(s))):
        c.use(stride=16, dynamic=["VERTEX_INPUT_BINDING_STRIDE"])
        bound = {"pBuffers": [buffer.handle], "pOffsets": [0], "pSizes": None, "pStrides": [48 if wrong else 32]}
        c.record("BindVertexBuffers2", firstBinding=0, bindingCount=1, **bound)
        c.record("Draw", vertexCount=3, instanceCount=1, firstVertex=0, firstInstance=0)


@twin(RAW, "vkCmdBindIndexBuffer2")
def test_an_index_buffers_type_sets_how_far_indices_reach(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer[16:])
    with c.rendering(Attachment(image(s))):
        c.use()
        kind = f"VK_INDEX_TYPE_UINT{32 if wrong else 16}"
        c.record("BindIndexBuffer2", buffer=buffer.handle, offset=4, size=WHOLE_SIZE, indexType=kind)
        c.record("DrawIndexed", indexCount=6, instanceCount=1, firstIndex=0, vertexOffset=0, firstInstance=0)


@twin(RAW, "drawing-conditional-rendering")
def test_a_condition_is_read_in_its_own_stage(s, c, wrong):
    buffer = s.buffer()
    c.fill(buffer)
    c.barrier(FILLED, INDIRECT if wrong else "CONDITIONAL_RENDERING:CONDITIONAL_RENDERING_READ")
    begin = struct("ConditionalRenderingBeginInfoEXT", buffer=buffer.handle)
    c.record("BeginConditionalRenderingEXT", pConditionalRenderingBegin=begin)
    c.use()
    c.dispatch()
    c.record("EndConditionalRenderingEXT")


def marked(c, buffer, stage, old=True):
    where = {"dstBuffer": buffer.handle, "dstOffset": buffer.offset}
    if old:
        c.record("WriteBufferMarkerAMD", pipelineStage=f"VK_PIPELINE_STAGE_{stage}_BIT", **where, marker=1)
    else:
        c.record("WriteBufferMarker2AMD", stage=f"VK_PIPELINE_STAGE_2_{stage}_BIT", **where, marker=1)


@twin(RAW, "copies-buffer-markers")
def test_markers_are_transfer_writes_of_four_bytes(s, c, wrong):
    buffer = s.buffer()
    marked(c, buffer, "TOP_OF_PIPE")
    marked(c, buffer, "BOTTOM_OF_PIPE")
    read(c, buffer[4 - wrong :])


@twin(WAR, "copies-buffer-markers", each={"1.0": True, "2": False})
def test_a_marker_follows_its_stage(s, c, wrong, old):
    buffer = s.buffer()
    read(c, buffer)
    marked(c, buffer, "TOP_OF_PIPE" if wrong else "TRANSFER", old)


@twin(WAR, "copies-buffer-markers")
def test_and_orders_nothing_else(s, c, wrong):
    buffer = s.buffer()
    read(c, buffer)
    marked(c, s.buffer(), "TRANSFER")
    write(c, buffer if wrong else s.buffer())


@twin(RAW, "copies-buffers-images-addressing")
def test_each_layer_of_a_download_starts_after_the_image_height(s, c, wrong):
    buffer = s.buffer(512)
    c.copy(image(s, layers=2).box(0, 0, 4, 4), buffer, bufferImageHeight=8)
    read(c, buffer[64 : 128 + wrong])
