"""What one tenant of memory, or one frame, leaves to the next."""

from itertools import permutations

import pytest

from syncproof.compiler import compile_graph
from syncproof_model.documents import Graph, Queue, Topology, from_builtins
from syncproof_model.fast import broken_rules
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


@pytest.mark.parametrize("queues", list(permutations(("copy0", "copy1", "copy2"))), ids="-".join)
def test_parts_that_are_acquired_on_several_queues_are_released_together(queues):
    """The release waits for the other acquires. A second buffer has them in the opposite order."""
    topology = Topology(
        (Queue("gfx0", 0, ("graphics", "compute")), *(Queue(q, 1, ("transfer",)) for q in sorted(queues)))
    )

    def handed_over(name, order):
        parts = [
            {"bytes": [64 * n, 64], "family": 0, "completion": "outside", "release": {"family": 1, "queue": queue}}
            for n, queue in enumerate(order)
        ]
        return {"id": name, "kind": "buffer", "size": 192, "lifetime": "imported", "initial": {"parts": parts}}

    reads = [{"resource": name, "stage": "COPY", "access": ["TRANSFER_READ"]} for name in "ab"]
    document = {
        "format": "syncproof.graph/1",
        "resources": [handed_over("a", queues), handed_over("b", queues[::-1])],
        "tasks": [{"id": "read", "uses": reads, "queue": "gfx0"}],
        "completions": [{"id": "outside", "queue": "gfx0", "value": 1}],
    }
    declared = from_builtins(document, Graph)
    assert broken_rules(declared, compile_graph(declared, topology)) == []
