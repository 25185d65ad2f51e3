"""What one tenant of memory, or one frame, leaves to the next."""

import pytest

from tests.compiler.graphs import buffer, entries, graph, host, image, planned, task, transfers, use


@pytest.mark.parametrize("is_read", [True, False])
def test_only_a_write_that_nothing_has_read_needs_a_global_barrier_before_the_next_tenant(is_read):
    earlier = [task("fill", use("copy_to", "a")), *[task("look", use("read", "a"))] * is_read]
    reuse = task("reuse", use("write", "b"), after=[earlier[-1]["id"]])
    plan = planned(graph([buffer("a"), image("b")], *earlier, reuse), "single", alias=True)
    assert {place.offset for place in plan.memory} == {0}
    assert [entry.resource for entry in entries(plan)] == ["a" if is_read else None, "b"]


def test_a_transient_that_the_host_fills_changes_family_in_every_frame():
    tasks = [
        task("fill", host("write", "data")),
        task("one", use("read", "data"), queue="comp0"),
        task("other", use("read", "data"), queue="gfx0"),
    ]
    plan = planned(graph([buffer("data")], *tasks), in_flight=2)
    assert {(entry.src_family, entry.dst_family) for entry in transfers(plan, 1)} == {(1, 0), (0, 1)}


def test_so_does_one_that_has_a_final_family_and_is_only_read():
    tasks = task("one", use("read", "data"), queue="comp0"), task("other", use("read", "data"), queue="gfx0")
    plan = planned(graph([buffer("data", final={"family": 0})], *tasks), in_flight=2)
    assert {(entry.src_family, entry.dst_family) for entry in transfers(plan, 1)} == {(1, 0), (0, 1)}
