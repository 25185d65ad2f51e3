"""Resources that share memory, and acceleration structures over their buffers."""

import pytest

from syncproof_fuzz.streams import Attachment, Commands, Stream, Use
from syncproof_fuzz.streams.shapes import struct
from syncproof_fuzz.streams.stream import IMAGE_BYTES
from syncproof_model.recordings import check_calls
from tests.recordings.twins import (
    COPIED,
    COPY_READ,
    ENGINES,
    EVERYTHING,
    FILLED,
    LOADED,
    RAW,
    WAR,
    WAW,
    built,
    image,
    on_queue,
    read,
    twin,
    write,
)

HAND_OVER = "alias.hand-over"
BUILD = "ACCELERATION_STRUCTURE_BUILD"
BUILT, BUILD_READ = f"{BUILD}:ACCELERATION_STRUCTURE_WRITE", f"{BUILD}:ACCELERATION_STRUCTURE_READ"


@twin(HAND_OVER, "resources-memory-aliasing")
def test_buffers_in_one_allocation_meet_only_where_their_bytes_do(s, c, wrong):
    memory = s.memory(1024)
    c.fill(s.buffer(memory=memory)[: 128 + 4 * wrong])
    c.fill(s.buffer(memory=memory, offset=128))


@twin(HAND_OVER, "resources-memory-aliasing")
def test_a_buffer_reads_what_was_written_through_another(s, c, wrong):
    first = s.buffer()
    c.fill(first)
    c.barrier(FILLED, "COPY" if wrong else COPY_READ)
    read(c, s.buffer(memory=first.memory))


def fetch_and_store(c, source, target):
    with c.rendering(Attachment(image(c.stream))):
        c.draw(Use("STORAGE_BUFFER", "write", target, "VERTEX"), vertices=source)


def load_and_store(c, source, target):
    c.dispatch(Use("STORAGE_BUFFER", "read", source), Use("STORAGE_BUFFER", "write", target))


@twin(HAND_OVER, "resources-memory-aliasing", each={"draw": fetch_and_store, "dispatch": load_and_store})
def test_a_shader_may_work_in_place_through_a_second_buffer_on_the_same_bytes(s, c, wrong, work):
    memory = s.memory(1024)
    work(c, s.buffer(memory=memory), s.buffer(memory=memory, offset=16 * wrong))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("works", "doubted", "expected"),
    [
        ([load_and_store], True, set()),
        ([load_and_store, load_and_store], True, {HAND_OVER, WAW}),
        ([Commands.copy], False, {HAND_OVER}),
    ],
)
def test_work_in_place_is_not_proved_and_excuses_nothing_else(engine, works, doubted, expected):
    c = Commands(s := Stream())
    first = s.buffer()
    second = s.buffer(memory=first.memory)
    for work in works:
        work(c, first, second)
    c.submit()
    verdict = check_calls(s.lines, engine)
    assert {found.rule for found in verdict.violations} == expected
    assert any("in place" in each.reason for each in verdict.unchecked) == doubted


@pytest.mark.parametrize("engine", ENGINES)
def test_no_barrier_is_advised_within_one_command(engine):
    def scene(s, c, _):
        first = s.buffer()
        c.copy(first, s.buffer(memory=first.memory))

    (found,) = check_calls(built(scene, True), engine).violations
    assert "do not overlap" in found.fix.text


@twin(HAND_OVER, "resources-memory-aliasing")
def test_an_image_takes_all_of_its_memory(s, c, wrong):
    memory = s.memory(2 * IMAGE_BYTES)
    c.fill(s.buffer(memory=memory, offset=IMAGE_BYTES - 256 * wrong))
    c.barrier("", FILLED, s.image(memory=memory), ("UNDEFINED", "GENERAL"))


@twin(HAND_OVER, "resources-memory-aliasing")
def test_a_hand_over_makes_the_old_writes_available(s, c, wrong):
    first = image(s)
    c.clear(first)
    c.barrier("CLEAR" if wrong else FILLED, "CLEAR")
    c.barrier("CLEAR", FILLED, s.image(memory=first.memory), ("UNDEFINED", "GENERAL"))


@twin(HAND_OVER, "resources-memory-aliasing", each={"buffer": "buffer", "image": "image"})
def test_destroying_a_resource_does_not_end_its_accesses(s, c, wrong, kind):
    first, fence = s.buffer() if kind == "buffer" else image(s), s.fence()
    read(c, first)
    c.submit(fence=fence)
    if not wrong:
        s.wait_for_fences(fence)
    s.destroy(first)
    on_queue(s, 0, write, s.buffer(memory=first.memory)).submit()


@twin("alias.live", "resources-memory-aliasing", also=["layout.use"])
def test_an_image_loses_its_contents_to_an_alias(s, c, wrong):
    first = image(s, memory=s.memory(2 * IMAGE_BYTES))
    c.clear(first)
    c.barrier(EVERYTHING, EVERYTHING)
    c.fill(s.buffer(memory=first.memory, offset=0 if wrong else IMAGE_BYTES))
    c.barrier(EVERYTHING, EVERYTHING)
    read(c, first)


@twin("alias.live", "resources-memory-aliasing-consistency", also=["layout.use"])
def test_identical_images_with_the_alias_bit_share_their_contents(s, c, wrong):
    flags = "" if wrong else "ALIAS"
    first = s.image(flags=flags)
    second = s.image(flags=flags, memory=first.memory)
    for each in (first, second):
        c.barrier(EVERYTHING, EVERYTHING, each, ("UNDEFINED", "GENERAL"))
        c.clear(each)
        c.barrier(EVERYTHING, EVERYTHING)
    read(c, first)


@twin("alias.live", "resources-memory-aliasing-consistency", also=["layout.use"])
def test_images_with_the_alias_bit_must_be_made_alike(s, c, wrong):
    first = s.image(flags="ALIAS")
    second = s.image("R32_UINT" if wrong else first.format, flags="ALIAS", memory=first.memory)
    for each in (first, second):
        c.barrier(EVERYTHING, EVERYTHING, each, ("UNDEFINED", "GENERAL"))
        c.clear(each)
        c.barrier(EVERYTHING, EVERYTHING)
    read(c, first)


@twin("alias.hand-over", "resources-memory-aliasing", also=["alias.live"], each={"old": "", "new": "2"})
def test_an_image_takes_the_memory_that_the_device_asks_for(s, c, wrong, version):
    picture = s.image(memory=(memory := s.memory(2 * IMAGE_BYTES)))
    asked = next(line["function"] for line in s.lines[1:] if "ImageMemoryReq" in line["function"]["name"])
    if version:
        needs = {"memoryRequirements": asked["args"]["pMemoryRequirements"]}
        asked["name"] += version
        asked["args"] = {"device": s.device, "pInfo": {"image": picture.handle}, "pMemoryRequirements": needs}
    c.barrier("", COPY_READ, picture, ("UNDEFINED", "GENERAL"))
    c.fill(s.buffer(memory=memory, offset=IMAGE_BYTES - 64 * wrong))


def structure(s, buffer):
    fields = {"buffer": buffer.handle, "offset": buffer.offset, "size": buffer.size, "type": "BOTTOM_LEVEL"}
    return s.create("AccelerationStructureKHR", **fields)


def build(c, target, *, vertices=None, indices=None, scratch=None, source=0):
    """One triangle. The device is said to need 256 bytes of scratch for it."""
    s = c.stream
    triangles = struct(
        "AccelerationStructureGeometryTrianglesDataKHR",
        vertexFormat="R32G32B32_SFLOAT",
        vertexData={"deviceAddress": (vertices or s.buffer()).address},
        vertexStride=12,
        maxVertex=2,
        indexType="UINT32" if indices else "NONE",
        indexData={"deviceAddress": indices.address if indices else "0x0"},
        transformData={"deviceAddress": "0x0"},
    )
    geometry = struct("AccelerationStructureGeometryKHR", geometryType="TRIANGLES", geometry={"triangles": triangles})
    info = struct(
        "AccelerationStructureBuildGeometryInfoKHR",
        type="BOTTOM_LEVEL",
        flags=1,
        mode="UPDATE" if source else "BUILD",
        srcAccelerationStructure=source,
        dstAccelerationStructure=target,
        pGeometries=[geometry],
        scratchData={"deviceAddress": (scratch or s.buffer()).address},
    )
    sizes = {"accelerationStructureSize": 256, "updateScratchSize": 256, "buildScratchSize": 256}
    asked = {
        "buildType": "VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR",
        "pBuildInfo": info,
        "pMaxPrimitiveCounts": [1],
    }
    s.on_device(
        "vkGetAccelerationStructureBuildSizesKHR",
        None,
        **asked,
        pSizeInfo=struct("AccelerationStructureBuildSizesInfoKHR", **sizes),
    )
    ranges = [[struct("AccelerationStructureBuildRangeInfoKHR", primitiveCount=1)]]
    c.record("BuildAccelerationStructuresKHR", infoCount=1, pInfos=[info], ppBuildRangeInfos=ranges)


@twin(RAW, "acceleration-structure-building")
def test_a_structure_is_the_bytes_of_its_buffer(s, c, wrong):
    buffer = s.buffer(1024)
    build(c, structure(s, buffer[256:512]))
    read(c, buffer[512 - wrong :])


@twin(RAW, "vkCmdBuildAccelerationStructuresKHR", each={"vertices": "vertices", "indices": "indices"})
def test_a_build_reads_its_inputs_by_address_as_a_shader_does(s, c, wrong, name):
    inputs = s.buffer(512)[256:]
    c.fill(inputs)
    c.barrier(FILLED, BUILD_READ if wrong else f"{BUILD}:SHADER_READ")
    build(c, structure(s, s.buffer()), **{name: inputs})


@twin(RAW, "vkCmdBuildAccelerationStructuresKHR")
def test_a_build_reads_no_vertex_beyond_its_last(s, c, wrong):
    vertices = s.buffer()
    c.fill(vertices[36 - 4 * wrong :])
    build(c, structure(s, s.buffer()), vertices=vertices)


@twin(RAW, "acceleration-structure-scratch", also=[WAW, WAR])
def test_builds_may_share_a_scratch_buffer_but_not_its_bytes(s, c, wrong):
    scratch = s.buffer(512)
    build(c, structure(s, s.buffer()), scratch=scratch)
    build(c, structure(s, s.buffer()), scratch=scratch if wrong else scratch[256:])


@twin(RAW, "acceleration-structure-update")
def test_an_update_reads_its_source(s, c, wrong):
    source = structure(s, s.buffer())
    build(c, source)
    c.barrier(BUILT, BUILT if wrong else BUILD_READ)
    build(c, structure(s, s.buffer()), source=source)


@twin(
    RAW, "vkCmdCopyAccelerationStructureKHR", each={"build stage": BUILD, "copy stage": "ACCELERATION_STRUCTURE_COPY"}
)
def test_a_copy_of_a_structure_is_in_the_build_stage_too(s, c, wrong, stage):
    source = structure(s, s.buffer())
    build(c, source)
    c.barrier(BUILT, COPY_READ if wrong else f"{stage}:ACCELERATION_STRUCTURE_READ")
    info = struct("CopyAccelerationStructureInfoKHR", src=source, dst=structure(s, s.buffer()))
    c.record("CopyAccelerationStructureKHR", pInfo=info)


@twin(RAW, "synchronization-access-types")
def test_a_ray_query_reads_its_structure(s, c, wrong):
    scene = structure(s, s.buffer())
    build(c, scene)
    c.barrier(BUILT, LOADED if wrong else "COMPUTE_SHADER:ACCELERATION_STRUCTURE_READ")
    c.dispatch(Use("ACCELERATION_STRUCTURE", "read", scene))


@twin(HAND_OVER, "resources-memory-aliasing")
def test_transient_images_take_turns_in_every_frame(s, c, wrong):
    first = s.image()
    for target in (first, s.image(memory=first.memory)):
        c.barrier("CLEAR" if wrong and target is first else "COPY", FILLED, target, ("UNDEFINED", "GENERAL"))
        c.clear(target)
        c.barrier(FILLED, COPY_READ)
        c.copy(target, s.buffer(4096, shared=True))
        c.barrier(COPIED, COPIED)
    for _ in range(3):
        c.submit()


@twin(HAND_OVER, "resources-memory-aliasing")
def test_a_buffer_barrier_serves_another_buffer_on_the_same_bytes(s, c, wrong):
    first = s.buffer()
    second = s.buffer(memory=first.memory)
    c.fill(first)
    c.barrier(FILLED, COPY_READ, first[:128] if wrong else first)
    read(c, second)


@twin("alias.live", "resources-memory-aliasing-consistency")
def test_a_buffer_that_an_image_overwrote_has_what_a_later_buffer_writes(s, c, wrong):
    memory = s.memory(IMAGE_BYTES)
    first, later = s.buffer(memory=memory), s.buffer(128, memory=memory, offset=64)
    c.fill(first)
    c.barrier(EVERYTHING, EVERYTHING, s.image(memory=memory), ("UNDEFINED", "GENERAL"))
    c.barrier(EVERYTHING, EVERYTHING)
    c.fill(later)
    c.barrier(EVERYTHING, EVERYTHING)
    read(c, first[64 : 192 + 4 * wrong])
