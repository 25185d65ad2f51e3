"""Labels, frames and list order."""

import tracemalloc
from contextlib import ExitStack

import pytest

from syncproof_fuzz.streams import Commands, Sync
from syncproof_model.declared import check_declared_calls
from syncproof_model.documents import Graph, from_builtins
from tests.declared.scenes import Scene, assert_twin, buffer, pointer, rules, task, use
from tests.recordings.twins import COPY_READ, EVERYTHING, FILLED, RAW, STORED, WAR


def fill_then_copy(**more):
    scene = Scene([buffer("a")], task("fill", use("a", FILLED)), task("copy", use("a", COPY_READ)), **more)
    a = scene.named("a")

    def run(*names, ordered=True):
        for name in names:
            scene.run(name, *(("fill", a) if name == "fill" else ("copy", a, scene.stream.buffer())))
            if ordered:
                scene.commands.barrier(EVERYTHING, EVERYTHING)

    return scene, run


def test_conflicting_tasks_keep_list_order_in_every_frame(engine, wrong):
    scene, run = fill_then_copy()
    run("fill", "copy", *(("copy", "fill") if wrong else ("fill", "copy")), "fill", "copy")
    assert_twin(verdict := scene.verdict(engine), wrong, "order.reversed")
    assert [found.name for found in verdict.violations] == [
        "order.reversed:a:copy/vkCmdCopyBuffer:fill/vkCmdFillBuffer"
    ] * wrong


@pytest.mark.parametrize(("order", "rule"), [(("fill", "copy"), RAW), (("copy", "fill"), WAR)])
def test_a_race_is_named_by_the_order_of_its_calls(engine, order, rule):
    scene, run = fill_then_copy()
    run(*order, ordered=False)
    assert rule in rules(scene.verdict(engine))


def test_the_list_does_not_order_what_the_graph_does_not_name(engine):
    scene = Scene([], task("x"), task("y"))
    scratch = scene.stream.buffer()
    for name in "yx":
        scene.run(name, "fill", scratch)
        scene.commands.barrier(FILLED, FILLED)
    assert scene.verdict(engine).proved


def test_frames_may_overlap():
    scene = Scene([], task("x"), task("y"))
    for name in "xxyxyy":
        scene.run(name)
    assert scene.verdict().proved


@pytest.mark.parametrize("skipped", ["fill", "copy"])
def test_a_task_that_skips_a_frame_is_missing_and_nothing_else(engine, skipped):
    scene, run = fill_then_copy()
    run("fill", "copy", *{"fill", "copy"} - {skipped}, "fill", "copy")
    (found,) = scene.verdict(engine).violations
    assert found.name == f"use.missing:{skipped}" and "2 of the 3 frames" in found.message


def test_a_task_that_runs_once_must_run(wrong):
    scene = Scene([], task("start", once=True), task("t"), task("mend", recovery=True))
    for name in ["start"] * (not wrong) + ["t", "t"]:
        scene.run(name)
    assert_twin(scene.verdict(), wrong, "use.missing")


@pytest.mark.parametrize("runs", ["x r x y", "x r y x y", "x y x r", "x x y", "x r x y x"])
def test_only_a_frame_that_is_recovered_from_may_stay_incomplete(runs):
    scene = Scene([], task("x"), task("y"), task("r", recovery=True))
    for name in runs.split():
        scene.run(name)
    assert_twin(scene.verdict(), runs in ("x x y", "x r x y x"), "use.missing")


@pytest.mark.parametrize("fault", ["", "no wait", "submitted first"])
def test_a_task_follows_those_in_its_after(engine, fault):
    scene = Scene([], task("x"), task("y", after=["x"]))
    done, other = Sync(scene.stream.semaphore(0), 1), Commands(scene.stream, 2)
    scene.run("x"), scene.run("y", commands=other)
    if fault == "submitted first":
        other.submit()
    scene.submit(signals=[done])
    if fault != "submitted first":
        other.submit(waits=[done] * (not fault))
    assert_twin(scene.verdict(engine), bool(fault), "order.after")


@pytest.mark.parametrize("tasks", [[task("x")], []], ids=["other tasks", "no tasks"])
def test_a_graph_that_matches_nothing_fails(engine, tasks):
    scene = Scene([], *tasks)
    scene.run("shadows", "fill", scene.stream.buffer())
    (found,) = scene.verdict(engine).violations
    assert found.rule == "use.unmatched" and "'shadows'" in found.message


@pytest.mark.parametrize(
    "labels",
    [
        ["t"],
        ["frame 3", "t", "inner"],
        ["t", "g"],
        ["g", "batch 0", "t"],
        ["g, submit 0", 'batch 1 task 0 "t"'],
    ],
    ids=" > ".join,
)
def test_a_label_is_found_at_any_depth(labels):
    scene = Scene([buffer("a")], task("t"), task("g"), name="g")
    with ExitStack() as stack:
        for label in labels:
            stack.enter_context(scene.commands.label(label))
        scene.commands.fill(scene.named("a"))
    scene.run("g", "fill", scene.stream.buffer())
    assert [found.name for found in scene.verdict().violations] == ["use.undeclared:a:t/vkCmdFillBuffer"]


def test_our_librarys_other_graphs_may_have_the_same_tasks(wrong):
    scene = Scene([buffer("a")], task("t"), name="g")
    scene.stream.lines[1]["function"]["args"]["pCreateInfo"]["pApplicationInfo"]["pEngineName"] = "syncproof"
    for graph, target in (("g" if wrong else "other", scene.named("a")), ("g", scene.stream.buffer())):
        with scene.commands.label(graph), scene.commands.label("batch 0"):
            scene.run("t", "fill", target)
    assert_twin(scene.verdict(), wrong, "use.undeclared")


def test_a_label_may_span_command_buffers_or_be_the_queues(engine):
    scene = Scene([], task("x"), task("y"))
    stream, queue = scene.stream, scene.stream.queues[2]
    for _ in range(2):
        with ExitStack() as label:
            scene.commands.record("BeginDebugUtilsLabelEXT", pLabelInfo={"pLabelName": "x"})
            for _ in range(2):
                scene.submit()
                secondary = Commands(stream, within=scene.commands)
                secondary.fill(stream.buffer())
                scene.commands.execute(secondary)
            scene.commands.record("EndDebugUtilsLabelEXT")
            stream.call("vkQueueBeginDebugUtilsLabelEXT", queue=queue, pLabelInfo={"pLabelName": "y"})
            label.callback(stream.call, "vkQueueEndDebugUtilsLabelEXT", queue=queue)
            (other := Commands(stream, 2)).fill(stream.buffer())
            other.submit()
    assert scene.verdict(engine).proved


def test_memory_does_not_grow_with_the_frames():
    scene = Scene([buffer("a")], task("t", use("a", STORED)))
    scene.run("t", "dispatch", pointer("write", scene.named("a")))
    scene.commands.barrier(STORED, STORED)
    scene.commands.submit()
    scene.stream.wait_idle()
    graph, lines = from_builtins(scene.document, Graph), scene.stream.lines

    def peak(frames):
        repeated = lines + lines[-2:] * frames
        tracemalloc.start()
        assert check_declared_calls(graph, repeated).proved
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(9000) < 1.5 * peak(3000)
