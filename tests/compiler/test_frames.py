"""Repeating plans, swapchains, the host and outside work."""

import pytest

from syncproof_model.documents import InvalidInput, Queue, Topology
from tests.compiler.graphs import (
    buffer,
    entries,
    graph,
    host,
    image,
    layouts,
    packets,
    planned,
    task,
    transfers,
    use,
    waits,
)
from tests.compiler.removals import needless
from tests.wording.refusals import raises


def pipeline():
    tasks = [task("make", use("write", "data"), queue="comp0"), task("draw", use("vertex_read", "data"))]
    return graph([buffer("data")], *tasks)


def test_a_frame_waits_for_the_last_frames_readers_and_for_nothing_needless():
    plan = planned(pipeline(), in_flight=2)
    assert [(queue, wait.frames_ago) for queue, wait in waits(plan, 1)] == [("comp0", 1), ("gfx0", 0)]
    assert needless(pipeline(), plan) == []


def test_with_one_frame_in_flight_the_first_frame_repeats():
    assert planned(pipeline(), in_flight=1).repeat.packets is None


def test_what_a_once_task_uploads_costs_later_frames_nothing():
    tasks = [task("upload", use("copy_to", "x"), once=True, queue="copy0"), task("draw", use("fragment_sample", "x"))]
    plan = planned(graph([image("x", lifetime="persistent")], *tasks), in_flight=3)
    assert (packets(plan, 1), entries(plan, 1), waits(plan, 1)) == ([("gfx0", ["draw"])], [], [])


def test_the_copies_of_a_double_buffered_image_swap_layouts():
    resolve = task("resolve", use("fragment_sample", "history", previous=True), use("color", "history"))
    plan = planned(graph([image("history", lifetime="double_buffered")], resolve), in_flight=2)
    assert {(entry.previous, entry.new_layout) for entry in entries(plan, 1)} == {
        (True, "SHADER_READ_ONLY_OPTIMAL"),
        (False, "COLOR_ATTACHMENT_OPTIMAL"),
    }


def test_presentation_ends_on_the_primary_queue():
    plan = planned(graph([image("screen", lifetime="swapchain")], task("t", use("write", "screen"), queue="comp0")))
    assert [packet.queue for packet in plan.packets if packet.acquires or packet.presents] == ["gfx0", "gfx0"]
    assert layouts(plan)[-1] == ("GENERAL", "PRESENT_SRC")


def test_later_frames_present_straight_from_their_own_last_layout():
    screenshot = task("screenshot", use("copy_from", "screen", layout="TRANSFER_SRC_OPTIMAL"), once=True)
    tasks = task("draw", use("write", "screen")), screenshot
    plan = planned(graph([image("screen", lifetime="swapchain")], *tasks), "single", in_flight=2)
    assert layouts(plan, 1) == [("UNDEFINED", "GENERAL"), ("GENERAL", "PRESENT_SRC")]


def test_an_unused_swapchain_is_presented_even_when_a_release_follows():
    resources = [image("screen", lifetime="swapchain"), buffer("data", lifetime="imported", final={"family": 1})]
    assert sum(len(packet.presents) for packet in planned(graph(resources)).packets) == 1


def test_the_host_writes_without_a_barrier_and_reads_behind_one():
    tasks = [
        task("fill", host("write", "data")),
        task("work", use("update", "data")),
        task("look", host("read", "data")),
    ]
    plan = planned(graph([buffer("data")], *tasks))
    assert [queue for queue, _ in packets(plan)] == ["host", "gfx0", "host"]
    assert [entry.dst_access for entry in entries(plan)] == [("HOST_READ",)]


def test_a_transient_that_the_host_fills_comes_back_from_last_frames_owner():
    tasks = [
        task("fill", host("write", "data")),
        task("read", use("read", "data"), queue="gfx0"),
        task("overwrite", use("write", "data"), queue="comp0"),
    ]
    plan = planned(graph([buffer("data")], *tasks), in_flight=2, alias=True)
    assert {(entry.src_family, entry.dst_family) for entry in transfers(plan, 1)} == {(1, 0)}


def handed_over(release=None, queue="copy0"):
    part = {"bytes": [256, 512], "family": 2, "completion": "streamed", "release": release or {"family": 0}}
    resource = buffer("data", lifetime="imported", initial={"parts": [part]})
    completions = [{"id": "streamed", "queue": queue, "value": 7}]
    return graph([resource], task("t", use("read", "data", bytes=[256, 4])), completions=completions)


def test_a_handoff_is_acquired_whole_behind_its_completion():
    plan = planned(handed_over())
    assert [(entry.bytes, entry.src_family) for entry in entries(plan)] == [((256, 512), 2)]
    assert [(wait.queue, wait.value, wait.outside) for _, wait in waits(plan)] == [("copy0", 7, True)]


@pytest.mark.parametrize(("handoff", "halves"), [(True, 1), (False, 2)])
def test_a_final_handoff_is_a_release_alone(handoff, halves):
    resource = buffer("data", final={"family": 2, "handoff": handoff})
    assert len(transfers(planned(graph([resource], task("t", use("write", "data")))))) == halves


def test_only_all_commands_follow_last_frames_release():
    resources = [buffer("data", final={"family": 2, "handoff": True}), {"id": "heap", "kind": "domain"}]
    plan = planned(graph(resources, task("t", use("update", "heap"), use("update", "data"))), in_flight=2)
    sources = [(entry.resource, entry.src_stages, entry.src_access) for entry in entries(plan, 1)]
    assert ("data", ("ALL_COMMANDS",), ("MEMORY_WRITE",)) in sources


@pytest.mark.parametrize(
    ("document", "topology", "message"),
    [
        (handed_over(queue="copy9"), "discrete", "no queue 'copy9' for the completion 'streamed'"),
        (handed_over(queue="comp0"), "discrete", "'comp0' is not of family 2"),
        (handed_over({"family": 0, "queue": "comp0"}), "discrete", "no queue 'comp0' of family 0"),
        (handed_over({"family": 5}), "discrete", "queue family 5"),
        (graph([buffer("data", lifetime="imported", final={"family": 1})]), "single", "queue family 1"),
        (graph([image("x", lifetime="swapchain")]), Topology((Queue("q", 0, ("compute",)),)), "graphics queue"),
    ],
)
def test_what_the_topology_cannot_do_is_refused(document, topology, message):
    with raises(InvalidInput, match=message):
        planned(document, topology)


@pytest.mark.parametrize("in_flight", [None, 2])
@pytest.mark.parametrize("filled", [False, True])
def test_readers_of_undefined_data_are_ordered_where_the_owner_matters(filled, in_flight):
    readers = [task(queue, use("read", "data"), queue=queue) for queue in ("comp0", "gfx0")]
    later = [task("fill", host("write", "data")), task("use", use("read", "data"), queue="gfx0")] if filled else []
    plan = planned(
        graph([buffer("data", final=None if filled else {"family": 0})], *readers, *later), in_flight=in_flight
    )
    assert (1, 0) in {(entry.src_family, entry.dst_family) for entry in transfers(plan)}
