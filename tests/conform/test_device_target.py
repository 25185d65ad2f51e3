"""The target that runs generated graphs on Vulkan, in `conform` and in `fuzz --device`."""

import shlex

import pytest
from msgspec.structs import replace

from syncproof.compiler import Options, compile_graph
from syncproof_conformance.replay import Replayer
from syncproof_fuzz.trees import put
from syncproof_model.documents import TOPOLOGIES, Graph, from_builtins
from tests.conform.engines import command_for

FUZZ = "fuzz", "--seed", 1, "--corpus", "corpus"


def test_with_a_device_fuzz_runs_that_target_alone(syncproof):
    ran = syncproof(*FUZZ, "--device", "lavapipe", "--seconds", 0, "--json")
    assert (ran.status, ran.report["trials"]) == (0, {"device": 1})


def test_without_a_device_fuzz_opens_none(syncproof, monkeypatch):
    monkeypatch.delattr(Replayer, "run")
    ran = syncproof(*FUZZ, "--seconds", 0, "--json")
    assert ran.status == 0 and "device" not in ran.report["trials"]


def test_fuzz_names_a_device_that_is_not_there(syncproof):
    ran = syncproof(*FUZZ, "--device", "abacus")
    assert ran.status == 3 and "abacus" in ran.err


def test_a_failure_on_a_device_replays_on_that_device(syncproof):
    ran = syncproof(*FUZZ, "--device", "lavapipe", "--seconds", 600, "--impl", command_for("engines", "drops-a-wait"))
    replay = shlex.split(ran.out.rpartition("Replay it with: syncproof ")[2])
    assert ran.status == 1 and replay[-2:] == ["--device", "lavapipe"]
    assert syncproof(*replay).status == 1
    assert syncproof(*replay[:3]).status == 0


@pytest.mark.parametrize("command", [("conform", "--only", "device/single/0"), (*FUZZ, "--device", "lavapipe")])
def test_a_run_that_breaks_down_fails(syncproof, monkeypatch, command):
    def loses_the_device(_, kit, job, schedule, so_far):
        return replace(so_far, executions=1, breakdown="the device was lost")

    monkeypatch.setattr(Replayer, "_execute", loses_the_device)
    ran = syncproof(*command)
    assert ran.status == 1 and "the device was lost" in ran.out


def test_the_next_frame_may_discard_an_image_that_was_handed_off():
    image = {"id": "image", "kind": "image", "format": "R8G8B8A8_UNORM", "extent": [16, 16, 1]}
    use = {"resource": "image", "stage": "FRAGMENT_SHADER", "access": ["SHADER_STORAGE_WRITE"]}
    resources = [image | {"final": {"family": 2, "handoff": True}}]
    tasks = [{"id": "draw", "needs": ["graphics"], "uses": [use]}]
    graph = from_builtins({"format": "syncproof.graph/1", "resources": resources, "tasks": tasks}, Graph)
    plan = compile_graph(graph, TOPOLOGIES["discrete"], Options(in_flight=3))
    relies_on_the_release = put(plan, ("repeat", "packets", 0, "commands", 0, "barriers", 0, "src_access"), ())
    with Replayer() as replayer:
        outcome = replayer.run(graph, relies_on_the_release, 4)
    assert outcome.problems == [] and outcome.false_alarms
