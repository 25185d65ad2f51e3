"""The bytes that copies and builds touch. The ranges are model-labelled from the specification.

An image's cells are its texel blocks, row by row, so a 16 by 16 image has 256 in each layer.
"""

import pytest

from syncproof_fuzz.streams.commands import texel_region
from syncproof_fuzz.streams.shapes import WHOLE_SIZE
from tests.recordings.test_odd_calls import link
from tests.recordings.touches import Bench, span, touching

READ, WRITE, FILL = "COPY TRANSFER_READ", "COPY TRANSFER_WRITE", "CLEAR TRANSFER_WRITE"
GENERAL = "VK_IMAGE_LAYOUT_GENERAL"
BUILD, COPY, STRUCTURE = "ACCELERATION_STRUCTURE_BUILD", "ACCELERATION_STRUCTURE_COPY", "ACCELERATION_STRUCTURE"
INPUT, SCRATCH = f"{BUILD} SHADER_READ", f"{BUILD} {STRUCTURE}_READ {STRUCTURE}_WRITE"


@touching(f"a[8:24] {READ}", f"b[32:48] {WRITE}")
def test_a_copy_by_address_takes_the_size_of_its_source(t):
    t.record("CopyMemoryKHR", pCopyMemoryInfo={"pRegions": [{"srcRange": span(t.a[8:24]), "dstRange": span(t.b[32:])}]})


@touching(f"a[8:24] {FILL}", f"b[4:16] {FILL}", f"c[4:12] {FILL}", f"odd[4:12] {FILL}")
def test_fills_and_updates(t):
    t.record("FillMemoryKHR", pDstRange=span(t.a[8:24]))
    t.record("UpdateMemoryKHR", pDstRange=span(t.b[4:]), dataSize=12)
    t.record("UpdateBuffer", dstBuffer=t.c.handle, dstOffset=4, dataSize=8)
    t.record("FillBuffer", dstBuffer=t.named(t.stream.buffer(15), "odd").handle, dstOffset=4, size=WHOLE_SIZE)


@pytest.mark.parametrize(("name", "ours", "theirs"), [("MemoryToImage", WRITE, READ), ("ImageToMemory", READ, WRITE)])
def test_a_copy_between_an_image_and_an_address(name, ours, theirs):
    t = Bench()
    picture = t.image("picture", layers=2).box(1, 2, 2, 2)
    rows = {"addressRange": span(t.a[8:]), "addressRowLength": 4, "addressImageHeight": 3}
    region = texel_region(picture) | rows | {"imageLayout": GENERAL}
    t.record(f"Copy{name}KHR", pCopyMemoryInfo={"image": picture.handle, "pRegions": [region]})
    texels = "picture[33:35,49:51,289:291,305:307]"
    assert t.touches() == [f"{texels} {ours} GENERAL", f"a[8:16,24:32,56:64,72:80] {theirs}"]


@touching(f"blocks[5:7] {READ} GENERAL", f"texels[0:2] {WRITE} GENERAL")
def test_a_copy_from_compressed_blocks_writes_a_texel_for_each(t):
    blocks, texels = t.image("blocks", "BC1_RGB_UNORM_BLOCK"), t.image("texels", "R32G32_UINT")
    t.commands.copy(blocks.box(4, 4, 8, 4), texels)


@touching(f"layers[0:8] {READ} GENERAL", f"volume[4:12] {WRITE} GENERAL")
def test_a_copy_from_layers_writes_as_many_slices(t):
    layers, volume = t.image("layers", size=(2, 2, 1), layers=2), t.image("volume", size=(2, 2, 4))
    t.commands.copy(layers, volume.box(0, 0, 2, 2, z=1))


@touching(
    f"a[250:256] {READ}",
    f"b[0:8] {WRITE}",
    "call.range: vkCmdCopyBuffer (call N) reaches outside its resource: the buffer 'a'"
    " | Keep each region within its resource.",
)
def test_a_copy_past_the_end_is_reported_and_clipped(t):
    t.commands.copy(t.a[250:258], t.b)


@pytest.mark.parametrize(
    ("kind", "flags", "size"),
    [
        ({"queryType": "TIMESTAMP"}, 0, 4),
        ({"queryType": "TIMESTAMP"}, 1, 8),
        ({"queryType": "OCCLUSION"}, 4, 8),
        ({"queryType": "OCCLUSION"}, 0x11, 16),
        ({"queryType": "PIPELINE_STATISTICS", "pipelineStatistics": 0b1011}, 0, 12),
        ({"queryType": "TRANSFORM_FEEDBACK_STREAM"}, 0, 8),
    ],
)
def test_query_results_take_as_many_bytes_as_they_have_values(kind, flags, size):
    t = Bench()
    place = {"dstBuffer": t.a.handle, "dstOffset": 8, "stride": 32}
    t.record("CopyQueryPoolResults", queryPool=t.stream.create("QueryPool", **kind), queryCount=2, **place, flags=flags)
    assert t.touches() == [f"a[8:{8 + size},40:{40 + size}] {WRITE}"]


@touching(
    f"a[8:12] {WRITE}",
    "unchecked 1: whether a buffer marker is also synchronized in its own stage, and with other markers",
)
def test_a_marker_is_four_bytes(t):
    t.record("WriteBufferMarker2AMD", stage=0, dstBuffer=t.a.handle, dstOffset=8)


@touching(
    "one[0:2] HOST HOST_READ GENERAL",
    "other[17:19] HOST HOST_WRITE GENERAL",
)
def test_the_host_copies_texels(t):
    one, other = t.image("one").box(0, 0, 2, 1), t.image("other").box(1, 1, 2, 1)
    region = {"extent": texel_region(one)["imageExtent"]}
    for side, image in (("src", one), ("dst", other)):
        region |= {
            f"{side}Subresource": image.subresource_layers(),
            f"{side}Offset": texel_region(image)["imageOffset"],
        }
    images = {"srcImage": one.handle, "srcImageLayout": GENERAL, "dstImage": other.handle, "dstImageLayout": GENERAL}
    t.stream.on_device("vkCopyImageToImage", pCopyImageToImageInfo=images | {"pRegions": [region]})


def structure(t, place):
    handle = t.stream.handle()
    info = {"addressRange": span(place)}
    t.stream.on_device("vkCreateAccelerationStructure2KHR", pCreateInfo=info, pAccelerationStructure=handle)
    return handle


def at(buffer):
    return {"deviceAddress": buffer.address}


def build_info(t, kind, data, **more):
    geometry = {"geometryType": f"VK_GEOMETRY_TYPE_{kind}_KHR", "geometry": {kind.lower(): data}}
    return {
        "type": "VK_ACCELERATION_STRUCTURE_TYPE_GENERIC_KHR",
        "flags": 0,
        "mode": "VK_BUILD_ACCELERATION_STRUCTURE_MODE_BUILD_KHR",
        "dstAccelerationStructure": structure(t, t.c[:64]),
        "ppGeometries": [[geometry]],
        "scratchData": at(t.c[128:]),
        **more,
    }


def triangles(t, index_type):
    vertices = {"vertexData": at(t.a), "vertexStride": 16, "vertexFormat": "VK_FORMAT_R32G32B32_SFLOAT", "maxVertex": 9}
    return vertices | {"indexType": f"VK_INDEX_TYPE_{index_type}", "indexData": at(t.b), "transformData": at(t.b[128:])}


RANGE = {"primitiveCount": 2, "primitiveOffset": 8, "firstVertex": 1, "transformOffset": 16}
INSTANCES = "unchecked 1: the structures that an acceleration structure's instances lead to"
TRANSFORM = f"b[144:192] {INPUT}"
GEOMETRIES = {
    "triangles": ("TRIANGLES", lambda t: triangles(t, "NONE_KHR"), [f"a[24:116] {INPUT} bounded", TRANSFORM], []),
    **{
        f"indices of {bits} bits": (
            "TRIANGLES",
            lambda t, bits=bits: triangles(t, f"UINT{bits}"),
            [f"b[8:{8 + 6 * bits // 8}] {INPUT}", f"a[16:156] {INPUT} bounded", TRANSFORM],
            [],
        )
        for bits in (8, 16, 32)
    },
    "triangles with a micromap": (
        "TRIANGLES",
        lambda t: triangles(t, "NONE_KHR") | {"pNext": link(f"{STRUCTURE}_TRIANGLES_OPACITY_MICROMAP_EXT")},
        [f"a[24:116] {INPUT} bounded", TRANSFORM],
        ["unchecked 1: the micromaps or motion of a geometry"],
    ),
    "boxes": ("AABBS", lambda t: {"data": at(t.a), "stride": 32}, [f"a[8:64] {INPUT}"], []),
    "instances": (
        "INSTANCES",
        lambda t: {"data": at(t.a), "arrayOfPointers": False},
        [f"a[8:136] {INPUT}"],
        [INSTANCES],
    ),
    "pointers": ("INSTANCES", lambda t: {"data": at(t.a), "arrayOfPointers": True}, [f"a[8:24] {INPUT}"], [INSTANCES]),
    "others": ("SPHERES", lambda t: {}, [], ["unchecked 1: the inputs of a geometry of type SPHERES"]),
}
BUILT = f"c[0:64] {BUILD} {STRUCTURE}_WRITE bounded"


@pytest.mark.parametrize(("kind", "data", "inputs", "unchecked"), GEOMETRIES.values(), ids=GEOMETRIES)
def test_a_build_reads_its_geometry(kind, data, inputs, unchecked):
    t = Bench()
    t.record("BuildAccelerationStructuresKHR", pInfos=[build_info(t, kind, data(t))], ppBuildRangeInfos=[[RANGE]])
    assert t.touches() == [BUILT, *inputs, f"c[128:129] {SCRATCH}", f"c[129:256] {SCRATCH} loose", *unchecked]


@pytest.mark.parametrize(("how", "size"), [("BUILD", 32), ("UPDATE", 16)])
def test_a_build_takes_the_scratch_size_that_the_driver_gave(how, size):
    t = Bench()
    more = {"mode": f"VK_BUILD_{STRUCTURE}_MODE_{how}_KHR", "srcAccelerationStructure": structure(t, t.c[64:96])}
    info = build_info(t, "AABBS", {"data": {"deviceAddress": 0}, "stride": 32}, **more)
    sizes = {"pMaxPrimitiveCounts": [2], "pSizeInfo": {"buildScratchSize": 32, "updateScratchSize": 16}}
    t.stream.on_device("vkGetAccelerationStructureBuildSizesKHR", None, pBuildInfo=info, **sizes)
    t.record("BuildAccelerationStructuresKHR", pInfos=[info], ppBuildRangeInfos=[[RANGE]])
    source = [f"c[64:96] {BUILD} {STRUCTURE}_READ bounded"] * (how == "UPDATE")
    assert t.touches() == [BUILT, *source, f"c[128:{128 + size}] {SCRATCH} bounded"]


@touching(
    BUILT,
    f"c[128:129] {SCRATCH}",
    f"c[129:256] {SCRATCH} loose",
    "unchecked 1: the inputs of a build whose ranges are in memory",
)
def test_the_inputs_of_an_indirect_build_are_unchecked(t):
    t.record("BuildAccelerationStructuresIndirectKHR", pInfos=[build_info(t, "AABBS", {})])


@touching(
    f"a[0:64] {COPY} {STRUCTURE}_READ bounded",
    f"b[8:9] {COPY} TRANSFER_WRITE",
    f"b[9:256] {COPY} TRANSFER_WRITE loose",
    f"c[4:5] {COPY} TRANSFER_READ",
    f"c[5:256] {COPY} TRANSFER_READ loose",
    f"a[64:96] {COPY} {STRUCTURE}_WRITE bounded",
    f"a[0:64] {COPY} {STRUCTURE}_READ bounded",
)
def test_structures_are_serialized_restored_and_queried(t):
    one, other = structure(t, t.a[:64]), structure(t, t.a[64:96])
    t.record("CopyAccelerationStructureToMemoryKHR", pInfo={"src": one, "dst": at(t.b[8:])})
    t.record("CopyMemoryToAccelerationStructureKHR", pInfo={"src": at(t.c[4:]), "dst": other})
    t.record("WriteAccelerationStructuresPropertiesKHR", pAccelerationStructures=[one])


@touching(f"one[4:12] {READ} GENERAL", f"other[0:8] {WRITE} GENERAL")
def test_a_copy_between_volumes_keeps_its_depth(t):
    one, other = (t.image(name, size=(2, 2, 4)) for name in ("one", "other"))
    t.commands.copy(one.box(0, 0, 2, 2, z=1, depth=2), other)


def test_rows_that_touch_are_one_exact_range_however_many_they_are():
    t = Bench()
    t.commands.copy(t.named(t.stream.buffer(1 << 20), "packed"), t.stream.image(size=(4, 1 << 16, 1)))
    assert t.touches()[0] == f"packed[0:{1 << 20}] {READ}"


@touching("tall[0:5000] COPY TRANSFER_READ GENERAL", f"large[0:{8 * 4999 + 4}] COPY TRANSFER_WRITE bounded")
def test_very_many_rows_of_a_buffer_count_as_their_hull(t):
    large, tall = t.named(t.stream.buffer(1 << 16), "large"), t.image("tall", size=(1, 5000, 1))
    t.commands.copy(tall, large, bufferRowLength=2)


@touching(BUILT, f"c[128:129] {SCRATCH}", f"c[129:256] {SCRATCH} loose")
def test_a_geometry_with_no_primitives_is_not_read(t):
    info = build_info(t, "TRIANGLES", triangles(t, "UINT16"))
    t.record("BuildAccelerationStructuresKHR", pInfos=[info], ppBuildRangeInfos=[[RANGE | {"primitiveCount": 0}]])
