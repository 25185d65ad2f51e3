"""Transient memory."""

import random
from itertools import combinations

import pytest

from syncproof.compiler import DeviceMemory, Requirement, measure
from syncproof.compiler.schedule import Lifetime
from syncproof.compiler.scheduling.heaps import Heap
from syncproof_model.documents import InvalidInput
from tests.compiler.graphs import buffer, entries, graph, image, planned, task, use
from tests.wording.refusals import raises


def relay(resources, queues=("gfx0",)):
    """Each task reads the resource before its own."""
    names = [resource["id"] for resource in resources]
    tasks = [
        task(f"t{n}", *(use("read", name) for name in names[max(n - 1, 0) : n]), use("write", own))
        | {"queue": queues[n % len(queues)]}
        for n, own in enumerate(names)
    ]
    return graph(resources, *tasks)


@pytest.mark.parametrize("in_flight", [None, 2])
@pytest.mark.parametrize("queues", [("gfx0",), ("gfx0", "comp0", "comp0")])
def test_a_relay_needs_two_places_across_queues_and_frames(queues, in_flight):
    document = relay([make(f"r{n}") for n in range(4) for make in [(buffer, image)[n % 2]]], queues)
    metrics = measure(document, planned(document, alias=True, in_flight=in_flight))
    assert (metrics.memory, metrics.unaliased_memory) == (2048, 4096)


def test_only_transients_have_places_and_what_has_a_final_state_shares_none():
    resources = [buffer("kept", final={"family": 0}), buffer("a"), buffer("b"), buffer("c", lifetime="persistent")]
    offsets = {place.resource: place.offset for place in planned(relay(resources), alias=True).memory}
    assert offsets == {"kept": 0, "a": 1024, "b": 2048}


@pytest.mark.parametrize(("optimize", "places"), [(True, 1), (False, 4)])
def test_lifetime_optimisation_moves_producers_to_their_consumers(optimize, places):
    tasks = [task(f"{how}{n}", use(how, f"r{n}")) for how in ("write", "read") for n in range(4)]
    document = graph([buffer(f"r{n}") for n in range(4)], *tasks)
    plan = planned(document, "single", alias=True, optimize_lifetimes=optimize)
    assert measure(document, plan).memory == places * 1024


def test_the_devices_sizes_alignments_types_and_granularity_are_kept():
    needs = {"a": Requirement(5000, 16, 0b011), "b": Requirement(1100, 4096, 0b110), "c": Requirement(1024, 1, 0b001)}
    document = relay([buffer("a"), image("b"), buffer("c")])
    plan = planned(document, alias=True, memory=DeviceMemory(needs, granularity=1024))
    assert [(place.heap, place.offset, place.size) for place in plan.memory] == [
        (0, 0, 5120),
        (0, 8192, 2048),
        (1, 0, 1024),
    ]


def test_requirements_too_small_for_a_buffer_are_refused():
    with raises(InvalidInput, match="cannot hold"):
        planned(relay([buffer("a")]), alias=True, memory=DeviceMemory({"a": Requirement(4)}))


@pytest.mark.parametrize("numbers", [(0, 1, 1, 1), (1, 0, 1, 1), (1, 1, 0, 1), (1, 1, 1, 0)], ids=str)
def test_a_zero_in_the_requirements_of_an_image_is_refused(numbers):
    memory = DeviceMemory({"a": Requirement(*numbers[:3])}, granularity=numbers[3])
    with raises(InvalidInput, match="cannot hold"):
        planned(relay([image("a")]), alias=True, memory=memory)


def test_an_unread_write_is_flushed_by_a_global_entry_before_an_alias_leaves_undefined():
    document = graph([image("a"), image("b")], task("a", use("write", "a")), task("b", use("write", "b")))
    assert [entry.resource for entry in entries(planned(document, "single", alias=True))] == ["a", None, "b"]


def test_a_heap_never_gives_the_same_bytes_twice_at_one_time():
    rng, heap, taken = random.Random(0), Heap(0, 1, False, 200), []
    for _ in range(400):
        need, (first, last) = Requirement(rng.randint(1, 90), 64), sorted(rng.choices(range(201), k=2))
        offset = heap.take(need, Lifetime(first, last))
        assert offset % 64 == 0
        taken.append((first, last, offset, offset + need.size))
    for a, b in combinations(taken, 2):
        assert a[1] < b[0] or b[1] < a[0] or a[3] <= b[2] or b[3] <= a[2]


def test_a_granularity_of_nothing_is_refused():
    with pytest.raises(InvalidInput, match="memory requirements"):
        planned(
            graph([buffer("a", 64)], task("fill", use("write", "a"))), alias=True, memory=DeviceMemory(granularity=0)
        )
