"""`run` keeps to the limits of a device unlike lavapipe."""

import pytest

from syncproof_conformance.replay import NotRunnable, Replayer
from syncproof_conformance.replay.script import Scripter
from syncproof_conformance.testdevice import Traits
from tests.device.graphs import READ, WRITE, buffer, compiled, graph, image, task, use

LOAD, STORE = (("COMPUTE_SHADER", f"SHADER_STORAGE_{way}") for way in ("READ", "WRITE"))
DRAW = ("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE")


def problems(replayer, document, frames=1, **options):
    return replayer.run(document, compiled(document, **options), frames, thorough=False).problems


@pytest.mark.parametrize("part", [[16, 600], [256, 256], [4, 40_000]], ids=str)
@pytest.mark.parametrize("access", ["SHADER_STORAGE_READ", "UNIFORM_READ", "SHADER_SAMPLED_READ"])
def test_descriptors_are_aligned_and_short_enough(replayer, access, part):
    tasks = task("write", use(STORE, bytes=part)), task("read", use(("COMPUTE_SHADER", access), bytes=part))
    assert problems(replayer, graph([buffer(size=50_000)], *tasks)) == []


@pytest.mark.parametrize("granularity", [(0, 0, 0), (16, 16, 8)], ids=str)
@pytest.mark.parametrize("format", ["R8_UNORM", "BC1_RGBA_UNORM_BLOCK", "D32_SFLOAT"])
def test_a_coarse_copy_queue_gets_whole_mips(format, granularity):
    tasks = [
        task("whole", use(WRITE), queue="copy0"),
        task("part", use(WRITE, partial=True, mips=[1, 1], layers=[1, 2]), queue="copy0"),
        task("read", use(READ), queue="copy0"),
    ]
    with Replayer(traits=Traits(copy_granularity=granularity)) as replayer:
        copied = graph([image(format=format, extent=(37, 21, 1), mips=3, layers=3)], *tasks)
        assert problems(replayer, copied, features=("maintenance10",)) == []


def test_the_layer_would_see_part_of_a_mip_on_such_a_queue(replayer, monkeypatch):
    monkeypatch.setattr(Scripter, "_can_write_one_row", lambda *_: True)
    tasks = task("whole", use(WRITE)), task("part", use(WRITE, partial=True), queue="copy0")
    assert "07738" in "".join(problems(replayer, graph([image(layers=2)], *tasks)))


def test_buffers_and_images_share_a_heap_with_large_pages(replayer):
    resources = [buffer("a"), image("b"), buffer("c"), image("d")]
    steps = [task(f"{a} to {b}", use(READ, a), use(WRITE, b)) for a, b in ("ab", "bc", "cd")]
    assert problems(replayer, graph(resources, task("first", use(WRITE, "a")), *steps), alias=True) == []


def test_more_scratch_images_than_the_device_has_allocations(replayer):
    blits = [task(f"{way} {n}", use(("BLIT", f"TRANSFER_{way}"))) for n in range(8) for way in ("WRITE", "READ")]
    assert problems(replayer, graph([image()], *blits), frames=8, in_flight=2) == []


@pytest.mark.parametrize("shape", [{"layers": 5}, {"extent": (4, 4, 5)}], ids=str)
def test_a_render_pass_has_no_more_layers_than_a_framebuffer(replayer, shape):
    assert problems(replayer, graph([image(**shape)], task("draw", use(DRAW)), task("read", use(READ)))) == []


def test_structures_are_built_and_traced_with_aligned_scratch_and_tables(replayer):
    build = task("build", use(("ACCELERATION_STRUCTURE_BUILD", "ACCELERATION_STRUCTURE_WRITE")))
    trace = task("trace", use(("RAY_TRACING_SHADER", "ACCELERATION_STRUCTURE_READ")))
    assert problems(replayer, graph([{"id": "r", "kind": "acceleration_structure", "size": 64}], build, trace)) == []


@pytest.mark.parametrize(
    ("resource", "kind", "cause"),
    [
        (image(extent=(257, 1, 1)), DRAW, "cannot make image 'r'"),
        (image(extent=(1, 512, 1), layers=129), ("FRAGMENT_SHADER", STORE[1]), "258 rows"),
    ],
)
def test_what_exceeds_a_framebuffer_is_not_run(replayer, resource, kind, cause):
    with pytest.raises(NotRunnable, match=cause):
        problems(replayer, graph([resource], task("write", use(kind))))


def test_indices_need_all_32_bits():
    indexed = graph([buffer()], task("write", use(WRITE)), task("draw", use(("INDEX_INPUT", "INDEX_READ"))))
    feature = "fullDrawIndexUint32"
    with Replayer(traits=Traits(lacks=(feature,))) as replayer, pytest.raises(NotRunnable, match=feature):
        problems(replayer, indexed)


def after_completion(value):
    imported = buffer(lifetime="imported", initial={"parts": [{"bytes": [8, 8], "completion": "upload"}]})
    return graph(
        [imported],
        task("read", use(READ), queue="gfx0"),
        completions=[{"id": "upload", "queue": "gfx0", "value": value}],
    )


def test_timeline_values_stay_within_the_devices_greatest_difference(replayer):
    assert problems(replayer, after_completion(2**30 - 1), frames=3, in_flight=2) == []
    with pytest.raises(NotRunnable, match="skip"):
        problems(replayer, after_completion(2**31 - 1), frames=3, in_flight=2)


def test_a_device_without_such_a_limit_takes_huge_values():
    with Replayer() as replayer:
        assert problems(replayer, after_completion(2**53), frames=3, in_flight=2) == []
