"""The `device` part holds the runtime's real calls to the plan, the receipt and the model."""

import os
from contextlib import closing

import pytest
from msgspec.structs import replace

from syncproof.compiler import compile_graph
from syncproof.vulkan.backend import VulkanBackend
from syncproof_conformance.replay import Replayer
from syncproof_conformance.replay.commands import Commands
from syncproof_model.documents import TOPOLOGIES, Graph, from_builtins
from syncproof_tools.recorder import environment
from syncproof_tools.recorder.tap import Tap
from tests.declared.scenes import buffer, task, use
from tests.device import graphs as made
from tests.recordings.twins import COPIED, COPY_READ, FILLED, LOADED

TASKS = [
    task("fill", use("a", FILLED), use("b", FILLED), queue="gfx0"),
    task("near", use("a", COPY_READ), use("b", LOADED), queue="gfx0"),
    task("twice", use("c", FILLED), use("c", COPIED), queue="gfx0"),
    task("far", use("c", COPY_READ), queue="gfx1"),
]
GRAPH = from_builtins({"format": "syncproof.graph/1", "resources": [*map(buffer, "abc")], "tasks": TASKS}, Graph)


@pytest.fixture(scope="module")
def recorded():
    with closing(Tap()) as tap, Replayer(tap=tap) as replayer:
        yield replayer


@pytest.fixture(scope="module")
def wrong_calls(recorded):
    plan = compile_graph(GRAPH, TOPOLOGIES["same-family"])
    return lambda: recorded.run(GRAPH, plan, thorough=False).wrong_calls


def plant(monkeypatch, method, change):
    """Below the scheduler, whose receipt therefore stays as it was."""
    original = getattr(VulkanBackend, method)
    monkeypatch.setattr(VulkanBackend, method, lambda self, *given: original(self, *change(*given)))


def drop_waits(queue, waits, signals):
    return queue, [], signals


def test_right_runs_pass_again_and_again(wrong_calls):
    assert wrong_calls() == wrong_calls() == ()
    assert "SYNCPROOF_SPOOL" not in os.environ


@pytest.mark.parametrize("fault", ["dropped", "weakened"])
def test_a_barrier_entry_that_does_not_reach_the_driver_fails(wrong_calls, monkeypatch, fault):
    def change(call):
        if fault == "dropped":
            call.info.bufferMemoryBarrierCount -= 1
        else:
            call.info.pBufferMemoryBarriers[0].dstAccessMask = 0
        return call

    lower = VulkanBackend.lower
    monkeypatch.setattr(VulkanBackend, "lower", lambda *given: change(lower(*given)))
    first, *rest = wrong_calls()
    assert "lacks the barrier entry" in first and any(fault.startswith("hazard.read-after-write") for fault in rest)


def test_a_wait_that_only_the_receipt_has_fails(wrong_calls, monkeypatch):
    plant(monkeypatch, "prepare", drop_waits)
    plant(monkeypatch, "submit", lambda batch, commands, values: (batch, commands, values[:1]))
    first, *rest = wrong_calls()
    assert "which the receipt claims" in first and any("task 'far'" in fault for fault in rest)


def test_a_packet_on_another_queue_fails(wrong_calls, monkeypatch):
    def misdirected(backend, *given):
        batch = prepare(backend, *given)
        batch.queue = backend.device.queues["gfx0"]
        return batch

    prepare = VulkanBackend.prepare
    monkeypatch.setattr(VulkanBackend, "prepare", misdirected)
    assert "went to the queue 'gfx0', not to 'gfx1'" in wrong_calls()[0]


def test_a_task_that_is_not_recorded_fails(wrong_calls, monkeypatch):
    monkeypatch.setattr("syncproof_conformance.replay.execution._record", lambda _: None)
    assert "where the plan has the task 'fill'" in wrong_calls()[0]


def test_the_model_sees_within_tasks(wrong_calls, monkeypatch):
    monkeypatch.setattr(Commands, "barrier", lambda *_: None)
    assert [fault.partition(":")[0] for fault in wrong_calls()] == ["hazard.write-after-write"]


def test_conform_fails_on_a_fault_that_leaves_the_data_right(syncproof, monkeypatch):
    def widened(graph, entries):
        return graph, [replace(entry, src_stages=("ALL_COMMANDS",)) for entry in entries]

    ran = syncproof("conform", "--only", "device/single/0", "--json")
    assert ran.status == 0 and not ran.report.get("not_recorded")
    plant(monkeypatch, "lower", widened)
    ran = syncproof("conform", "--only", "device/single/0")
    assert ran.status == 1 and "recorded calls: packet" in ran.out


def test_without_a_recorder_conform_says_so(syncproof, monkeypatch, tmp_path):
    monkeypatch.setattr(environment, "BUILT", tmp_path)
    ran = syncproof("conform", "--only", "device/single/0", "--report", "report.json")
    assert ran.status == 0 and "NOT RECORDED" in ran.out and "no recorder" in (tmp_path / "report.json").read_text()
    assert "NOT RECORDED" not in syncproof("conform", "--only", "verdicts").out


HANDED_OFF = {"final": {"family": 1, "handoff": True}}


@pytest.mark.parametrize(
    ("image", "tasks"),
    [
        (made.image(**HANDED_OFF), [made.task("fill", made.use(made.WRITE), queue="gfx0")]),
        (made.image(lifetime="imported", initial={"layout": "UNDEFINED", "family": 0}, **HANDED_OFF), []),
        (made.image(lifetime="imported", initial={"layout": "UNDEFINED", "family": 0}, final={"family": 1}), []),
    ],
)
def test_a_transfer_that_names_no_layout_is_valid_vulkan(recorded, image, tasks):
    graph = made.graph([image], *tasks)
    assert recorded.run(graph, made.compiled(graph), thorough=False).problems == []


def passes(aspect, *ways, **more):
    accesses = [f"DEPTH_STENCIL_ATTACHMENT_{way}" for way in ways]
    stages = "EARLY_FRAGMENT_TESTS", "LATE_FRAGMENT_TESTS"
    return [made.use((stage, *accesses), aspects=[aspect], **more) for stage in stages]


SAMPLED_STENCIL = made.use(("FRAGMENT_SHADER", "SHADER_SAMPLED_READ"), aspects=["STENCIL"], layout="READ_ONLY_OPTIMAL")


@pytest.mark.parametrize(
    "uses",
    [
        [*passes("DEPTH", "WRITE"), *passes("STENCIL", "WRITE")],
        [*passes("DEPTH", "READ", "WRITE"), made.use(made.READ, aspects=["STENCIL"], layout="GENERAL")],
        [*passes("DEPTH", "READ", "WRITE"), SAMPLED_STENCIL | {"layers": [1, 1]}],
        [*passes("STENCIL", "READ", "WRITE"), *passes("DEPTH", "READ", layout="READ_ONLY_OPTIMAL")],
        passes("DEPTH", "WRITE")[1:],
    ],
)
def test_a_pass_on_one_aspect_does_not_race_on_the_other(recorded, uses):
    graph = made.graph(
        [made.image(format="D32_SFLOAT_S8_UINT", layers=2, lifetime="persistent")],
        made.task("fill", made.use(made.WRITE)),
        made.task("draw", *uses),
        made.task("look", SAMPLED_STENCIL),
    )
    assert recorded.run(graph, made.compiled(graph, "single"), thorough=False).problems == []
