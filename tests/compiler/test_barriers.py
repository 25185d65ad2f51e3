"""Barriers, layouts, transfers and waits within a frame."""

import pytest

from tests.compiler.graphs import buffer, entries, graph, image, layouts, planned, task, transfers, use, waits


def test_disjoint_ranges_need_nothing():
    halves = [task(f"t{n}", use("write", "data", bytes=[n * 512, 512])) for n in range(2)]
    assert entries(planned(graph([buffer("data")], *halves), "single")) == []


def test_one_consumer_over_many_producers_names_just_their_bytes():
    producers = [task(f"t{first}", use("write", "data", bytes=[first, 64])) for first in (0, 64, 512)]
    plan = planned(graph([buffer("data", 2**46)], *producers, task("all", use("read", "data"))), "single")
    assert [entry.bytes for entry in entries(plan)] == [(0, 128), (512, 64)]


def test_an_acceleration_structure_is_whole():
    def build(first):
        access = ["ACCELERATION_STRUCTURE_WRITE"]
        return {"resource": "scene", "stage": "ACCELERATION_STRUCTURE_BUILD", "access": access, "bytes": [first, 4]}

    scene = {"id": "scene", "kind": "acceleration_structure", "size": 64}
    plan = planned(graph([scene], task("a", build(0)), task("b", build(32))), "single")
    assert [(entry.resource, entry.bytes) for entry in entries(plan)] == [("scene", None)]


def test_concurrent_writers_share_one_barrier_to_their_reader():
    writers = [task(f"w{n}", use("update", "data", concurrent=True)) for n in range(40)]
    assert len(entries(planned(graph([buffer("data")], *writers, task("r", use("read", "data"))), "single"))) == 1


def test_a_domain_gets_a_global_barrier_that_serves_buffers_too():
    resources = [{"id": "heap", "kind": "domain"}, buffer("data")]
    both = [task(how, use(how, "heap"), use(how, "data")) for how in ("write", "read")]
    assert [entry.resource for entry in entries(planned(graph(resources, *both), "single"))] == [None]


def test_the_uses_of_a_set_count_for_every_task_that_names_it():
    sets = [{"id": "materials", "uses": [use("sample", "texture")]}]
    tasks = [task("upload", use("copy_to", "texture")), task("a", sets=["materials"]), task("b", sets=["materials"])]
    plan = planned(graph([image("texture")], *tasks, sets=sets), "single")
    assert layouts(plan)[1:] == [("TRANSFER_DST_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL")]


def test_readers_in_several_stages_share_one_entry():
    tasks = [task(how, use(how, "data")) for how in ("write", "read", "indirect")]
    (entry,) = entries(planned(graph([buffer("data")], *tasks), "single"))
    assert entry.dst_stages == ("COMPUTE_SHADER", "DRAW_INDIRECT")


def test_a_write_after_a_read_needs_order_only():
    tasks = [task("r", use("read", "data")), task("w", use("copy_to", "data"))]
    (entry,) = entries(planned(graph([buffer("data", lifetime="imported")], *tasks), "single"))
    assert (entry.resource, entry.src_access, entry.dst_access) == (None, (), ())


def test_another_resources_entry_gives_that_order():
    tasks = [task("a", use("read", "x"), use("write", "y")), task("b", use("write", "x"), use("read", "y"))]
    plan = planned(graph([buffer("x", lifetime="imported"), buffer("y")], *tasks), "single")
    assert [entry.resource for entry in entries(plan)] == ["y"]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("fewest", ["GENERAL", "COLOR_ATTACHMENT_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL"]),
        ("optimal", ["GENERAL", "COLOR_ATTACHMENT_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL"]),
        ("general", ["GENERAL", "GENERAL"]),
    ],
)
def test_layout_policies(policy, expected):
    tasks = [
        task("a", use("write", "x")),
        task("b", use("color", "y")),
        task("c", use("sample", "x"), use("sample", "y")),
    ]
    plan = planned(graph([image("x"), image("y")], *tasks), "single", layouts=policy)
    assert [new for _, new in layouts(plan)] == expected


def test_an_import_stays_in_a_layout_that_allows_its_use():
    depth = image("z", "D32_SFLOAT_S8_UINT", lifetime="imported", initial={"layout": "DEPTH_STENCIL_READ_ONLY_OPTIMAL"})
    assert entries(planned(graph([depth], task("t", use("sample", "z"))))) == []


def test_a_use_finds_its_whole_range_in_one_layout():
    tasks = [
        task("named", use("sample", "x", mips=[0, 1], layout="SHADER_READ_ONLY_OPTIMAL")),
        task("overlapping", use("sample", "x"), use("write", "x", mips=[1, 1])),
    ]
    plan = planned(graph([image("x", mips=2)], *tasks), "single", layouts="optimal")
    assert [new for _, new in layouts(plan)] == ["SHADER_READ_ONLY_OPTIMAL", "GENERAL", "GENERAL"]


def test_a_group_of_accesses_gets_a_layout_that_allows_the_group():
    anything = {"resource": "x", "stage": "COPY", "access": ["MEMORY_WRITE"]}
    assert layouts(planned(graph([image("x")], task("t", anything)))) == [("UNDEFINED", "GENERAL")]


@pytest.mark.parametrize(("image_barriers", "named"), [(True, "x"), (False, None)])
def test_image_barriers_or_global_ones(image_barriers, named):
    document = graph([image("x")], task("a", use("write", "x")), task("b", use("read", "x")))
    assert entries(planned(document, "single", image_barriers=image_barriers))[1].resource == named


def across(second, topology="discrete", queue="comp0", **resource):
    tasks = [task("a", use("write", "data"), queue="gfx0"), task("b", second, queue=queue)]
    return planned(graph([buffer("data", **resource)], *tasks), topology)


def test_only_contents_that_are_needed_change_family():
    assert [entry.bytes for entry in transfers(across(use("read", "data", bytes=[0, 64])))] == [(0, 64)] * 2
    assert len(transfers(across(use("write", "data", partial=True)))) == 2
    assert entries(across(use("write", "data"))) == []


def test_a_semaphore_is_all_that_a_concurrent_resource_or_one_family_needs():
    assert entries(across(use("read", "data"), sharing="concurrent")) == []
    assert entries(across(use("read", "data"), "same-family", "gfx1")) == []


def test_readers_of_a_concurrent_image_share_an_anchor_and_do_not_chain():
    tasks = [
        task("upload", use("copy_to", "x"), queue="gfx0"),
        task("anchor", use("copy_from", "x"), queue="gfx0"),
        *(task(queue, use("copy_from", "x"), queue=queue) for queue in ("comp0", "copy0")),
    ]
    plan = planned(graph([image("x", sharing="concurrent")], *tasks))
    assert [(queue, wait.queue) for queue, wait in waits(plan)] == [("comp0", "gfx0"), ("copy0", "gfx0")]


def test_a_wait_through_a_third_queue_is_not_repeated():
    tasks = [task("a", queue="gfx0"), task("b", queue="comp0", after=["a"]), task("c", queue="copy0", after=["a", "b"])]
    assert [(queue, wait.queue) for queue, wait in waits(planned(graph([], *tasks)))] == [
        ("comp0", "gfx0"),
        ("copy0", "comp0"),
    ]


def test_a_final_transfer_keeps_each_ranges_own_layout():
    picture = image("x", mips=2, lifetime="imported", initial={"layout": "GENERAL", "family": 1}, final={"family": 1})
    tasks = [task("a", use("color", "x")), task("b", use("read", "x", mips=[1, 1]), queue="gfx0")]
    plan = planned(graph([picture], *tasks), layouts="optimal", in_flight=2)
    assert [entry.mips for entry in transfers(plan)] == [(0, 1), (1, 1)] * 2
