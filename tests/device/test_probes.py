"""Every kind of access, as a writer and as a reader, on each shape of resource.

Each pair runs twice on two queues. With the compiler's plan the data is right and the layer silent. With the waits
removed the reader must see stale data: so the write really writes, and the read really reports.
"""

import pytest

from syncproof_model.documents import Unavailable
from tests.device.graphs import READ, WRITE, buffer, compiled, graph, image, task, use, without_waits

SHADERS = [f"{stage}_SHADER" for stage in ("COMPUTE", "VERTEX", "FRAGMENT")]
RARE_SHADERS = [
    f"{stage}_SHADER"
    for stage in ("GEOMETRY", "TESSELLATION_CONTROL", "TESSELLATION_EVALUATION", "MESH", "TASK", "RAY_TRACING")
]
LOAD, STORE, SAMPLE = (("COMPUTE_SHADER", f"SHADER_{way}") for way in ("STORAGE_READ", "STORAGE_WRITE", "SAMPLED_READ"))
CLEAR = ("CLEAR", "TRANSFER_WRITE")
DRAW = ("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE")
BLEND = (*DRAW, "COLOR_ATTACHMENT_READ")
BLIT_FROM, BLIT_TO = ("BLIT", "TRANSFER_READ"), ("BLIT", "TRANSFER_WRITE")
INDIRECT = ("DRAW_INDIRECT", "INDIRECT_COMMAND_READ")
TEST_READ, TEST_WRITE = "DEPTH_STENCIL_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_WRITE"


def in_tests(*accesses):
    return [("EARLY_FRAGMENT_TESTS", *accesses), ("LATE_FRAGMENT_TESTS", *accesses)]


def assert_seen(replayer, resource, writer, reader, *, stand_in=False, **part):
    def uses(kinds):
        kinds = kinds if isinstance(kinds, list) else [kinds]
        layout = "READ_ONLY_OPTIMAL" if kinds[0][1:] == (TEST_READ,) else None  # where stencil is really tested
        return [use(kind, layout=layout, **part) for kind in kinds]

    pair = graph(
        [resource | {"lifetime": "persistent"}],
        task("earlier", *uses(writer), queue="gfx1"),
        task("writer", *uses(writer), queue="gfx0"),
        task("reader", *uses(reader), queue="gfx1"),
    )
    plan = compiled(pair, "same-family")
    right = replayer.run(pair, plan)
    assert (right.problems, bool(right.stand_ins)) == ([], stand_in)
    if "llvmpipe" in right.device:  # a GPU may happen to run the queues in the right order
        readers = {wrong.reader for wrong in replayer.run(pair, without_waits(plan)).wrong_data}
        assert ("the end of the last frame" if reader == BLEND else "task 'reader'") in readers


@pytest.mark.parametrize("part", [[256, 512], [3, 1018], [5, 1]], ids=str)
@pytest.mark.parametrize("stage", SHADERS)
def test_storage_and_copies_reach_any_byte(replayer, stage, part):
    assert_seen(replayer, buffer(), (stage, STORE[1]), READ, bytes=part)
    assert_seen(replayer, buffer(), WRITE, (stage, LOAD[1]), bytes=part)
    assert_seen(replayer, buffer(), WRITE, (stage, LOAD[1], STORE[1]), bytes=part)


@pytest.mark.parametrize(("part", "stand_in"), [([256, 512], False), ([3, 1018], True), ([5, 2], True)], ids=str)
@pytest.mark.parametrize(
    "reader",
    [
        *((stage, access) for stage in SHADERS for access in ("UNIFORM_READ", "SHADER_SAMPLED_READ")),
        INDIRECT,
        ("INDEX_INPUT", "INDEX_READ"),
        ("VERTEX_ATTRIBUTE_INPUT", "VERTEX_ATTRIBUTE_READ"),
    ],
    ids=str,
)
def test_aligned_buffer_reads_and_fills_have_copies_for_their_edges(replayer, reader, part, stand_in):
    assert_seen(replayer, buffer(), CLEAR, reader, bytes=part, stand_in=stand_in)


def test_twelve_bytes_make_an_indirect_dispatch(replayer):
    assert_seen(replayer, buffer(), STORE, INDIRECT, bytes=[4, 12])


def test_a_range_longer_than_a_descriptor_is_split(replayer):
    assert_seen(replayer, buffer(size=100_000), STORE, ("COMPUTE_SHADER", "UNIFORM_READ"))


@pytest.mark.parametrize("stage", RARE_SHADERS)
def test_every_other_shader_stage(replayer, stage):
    assert_seen(replayer, buffer(), (stage, STORE[1]), (stage, LOAD[1]))
    assert_seen(replayer, image(), WRITE, (stage, SAMPLE[1]))


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        (("ALL_COMMANDS", "MEMORY_WRITE"), ("ALL_GRAPHICS", "MEMORY_READ")),
        (("ALL_TRANSFER", "TRANSFER_WRITE"), ("PRE_RASTERIZATION_SHADERS", "SHADER_READ")),
        (("COMPUTE_SHADER", "SHADER_WRITE"), ("COPY", "TRANSFER_READ", "TRANSFER_WRITE")),
    ],
    ids=str,
)
@pytest.mark.parametrize("resource", [buffer(), image(), {"id": "r", "kind": "domain"}], ids=lambda r: r["kind"])
def test_groups_of_stages_and_accesses(replayer, resource, writer, reader):
    assert_seen(replayer, resource, writer, reader)


SHAPES = {
    "plain": ({}, {}),
    "mips and layers": ({"mips": 4, "layers": 3}, {"mips": [1, 3], "layers": [1, 2]}),
    "3D": ({"extent": (5, 4, 3), "mips": 3}, {}),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        (WRITE, READ),
        (CLEAR, SAMPLE),
        (STORE, LOAD),
        (WRITE, (*LOAD, STORE[1])),
        (DRAW, BLEND),
        (BLIT_TO, BLIT_FROM),
        (("FRAGMENT_SHADER", STORE[1]), ("VERTEX_SHADER", SAMPLE[1])),
        (("VERTEX_SHADER", STORE[1]), ("FRAGMENT_SHADER", SAMPLE[1])),
    ],
    ids=str,
)
def test_image_accesses(replayer, writer, reader, shape):
    assert_seen(replayer, image(**SHAPES[shape][0]), writer, reader, **SHAPES[shape][1])


def test_a_resolve_writes_and_what_has_no_command_has_a_stand_in(replayer):
    assert_seen(replayer, image(layers=2), ("RESOLVE", "TRANSFER_WRITE"), READ)
    assert_seen(replayer, image(), DRAW, ("RESOLVE", "TRANSFER_READ"), stand_in=True)
    assert_seen(replayer, image(), DRAW, ("FRAGMENT_SHADER", "INPUT_ATTACHMENT_READ"), stand_in=True)
    assert_seen(replayer, buffer(), BLIT_TO, ("ACCELERATION_STRUCTURE_BUILD", "SHADER_READ"), stand_in=True)


BLENDED = """R8_UNORM R8G8_SNORM B8G8R8A8_UNORM B8G8R8A8_SRGB R16G16B16A16_SFLOAT R16G16_UNORM R32_SFLOAT
    R32G32B32A32_SFLOAT B10G11R11_UFLOAT_PACK32 A2B10G10R10_UNORM_PACK32 R5G6B5_UNORM_PACK16"""
INTEGERS = "R32_UINT R8G8B8A8_UINT R16G16_SINT"
READ_ONLY = """BC1_RGBA_SRGB_BLOCK BC3_UNORM_BLOCK BC4_UNORM_BLOCK BC5_SNORM_BLOCK BC7_UNORM_BLOCK BC7_SRGB_BLOCK
    E5B9G9R9_UFLOAT_PACK32"""


@pytest.mark.parametrize("format", f"{BLENDED} {INTEGERS} {READ_ONLY}".split())
def test_every_way_of_writing_a_format_agrees_with_every_way_of_reading_it(replayer, format):
    assert_seen(replayer, image(format=format, mips=2), WRITE, SAMPLE)
    if format not in READ_ONLY:
        assert_seen(replayer, image(format=format), DRAW, READ)
    if format in BLENDED:
        assert_seen(replayer, image(format=format), CLEAR, BLEND)


@pytest.mark.parametrize("format", ["D16_UNORM", "D32_SFLOAT", "D24_UNORM_S8_UINT", "D32_SFLOAT_S8_UINT"])
@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        (in_tests(TEST_WRITE), SAMPLE),
        (WRITE, in_tests(TEST_READ)),
        (CLEAR, in_tests(TEST_READ, TEST_WRITE)),
        (("LATE_FRAGMENT_TESTS", TEST_WRITE), READ),
        (("EARLY_FRAGMENT_TESTS", TEST_WRITE), ("LATE_FRAGMENT_TESTS", TEST_READ)),
    ],
    ids=str,
)
def test_depth_and_stencil_accesses(replayer, format, writer, reader):
    for aspects in [[], ["DEPTH"], ["STENCIL"]] if "S8" in format else [[]]:
        assert_seen(replayer, image(format=format, layers=2), writer, reader, aspects=aspects)


BUILD, CLONE = (f"ACCELERATION_STRUCTURE_{stage}" for stage in ("BUILD", "COPY"))


@pytest.mark.parametrize(("writer", "reader"), [(BUILD, "RAY_TRACING_SHADER"), (CLONE, CLONE), (BUILD, BUILD)])
def test_acceleration_structures(replayer, writer, reader):
    structure = {"id": "r", "kind": "acceleration_structure", "size": 64}
    kinds = (writer, "ACCELERATION_STRUCTURE_WRITE"), (reader, "ACCELERATION_STRUCTURE_READ")
    assert_seen(replayer, structure, *kinds, stand_in=reader == BUILD)


@pytest.mark.parametrize(
    ("resource", "writer"),
    [
        (buffer(), WRITE),
        (buffer(size=3), STORE),
        *((image(layers=2), kind) for kind in (WRITE, STORE, DRAW, BLIT_TO, CLEAR)),
    ],
    ids=str,
)
def test_a_partial_write_leaves_some_of_what_was_there(replayer, resource, writer):
    tasks = task("whole", use(WRITE)), task("part", use(writer, partial=True)), task("read", use(READ), use(LOAD))
    partial = graph([resource], *tasks)
    assert replayer.run(partial, compiled(partial)).problems == []


@pytest.mark.parametrize("topology", ["single", "same-family"])
@pytest.mark.parametrize(
    ("resource", "kind"),
    [(buffer(), WRITE), (buffer(), (*LOAD, STORE[1])), (image(), STORE), (image(), BLEND), (image(), WRITE)],
    ids=str,
)
def test_concurrent_writes_may_land_in_any_order(replayer, resource, kind, topology):
    queues = ["gfx0", "gfx0", "gfx0" if topology == "single" else "gfx1"]
    racers = [task(f"racer {n}", use(kind, concurrent=True), queue=queue) for n, queue in enumerate(queues)]
    race = graph([resource], task("first", use(WRITE)), *racers, task("read", use(READ)))
    assert replayer.run(race, compiled(race, topology, in_flight=2), frames=3).problems == []


def test_a_stencil_read_in_a_writable_layout_raises_no_alarm(replayer):
    reads = [use(kind, layout="GENERAL") for kind in in_tests(TEST_READ)]
    tested = graph(
        [image(format="D32_SFLOAT_S8_UINT")], task("clear", use(CLEAR)), task("a", *reads), task("b", *reads)
    )
    assert replayer.run(tested, compiled(tested)).problems == []


def test_a_volume_of_depth_is_refused_on_a_transfer_queue_and_not_called_wrong(replayer):
    volume = image(format="D32_SFLOAT", extent=(4, 4, 4))
    copied = graph([volume], task("clear", use(CLEAR)), task("read", use(READ), queue="copy0"))
    with pytest.raises(Unavailable, match="volume of depth"):
        replayer.run(copied, compiled(copied, features=("maintenance10",)))
