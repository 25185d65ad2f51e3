"""A recording as a test of an engine. The verdicts are model-labelled."""

import pytest

from syncproof_fuzz.streams.shapes import struct
from syncproof_model.declared import Trial
from tests.declared.scenes import Scene, assert_twin, buffer, picture, rules, task, use
from tests.recordings.twins import STORED

LOADED = "COMPUTE_SHADER:SHADER_STORAGE_READ"
TESTED = "DEPTH_STENCIL_ATTACHMENT_READ|DEPTH_STENCIL_ATTACHMENT_WRITE"
BOTH = pytest.mark.parametrize("wrong", [False, True])


def writer_and_reader(*, barrier):
    scene = Scene([buffer("a")], task("x", use("a", STORED)), task("y", use("a", LOADED)))
    scene.named("a")
    scene.run("x")
    if barrier:
        scene.commands.barrier(STORED, LOADED)
    scene.run("y")
    return scene


@BOTH
def test_empty_tasks_make_their_uses(engine, wrong):
    assert_twin(writer_and_reader(barrier=not wrong).verdict(engine, trial=Trial(1)), wrong, "hazard.read-after-write")
    assert writer_and_reader(barrier=not wrong).verdict(engine).ok


def test_every_frame_that_was_asked_for_must_run():
    found = writer_and_reader(barrier=True).verdict(trial=Trial(2)).violations
    assert found[0].message == "the task 'x' ran in 1 of the 2 frames that were asked for"


@BOTH
def test_an_empty_depth_pass_is_ordered_by_its_load_and_its_store(engine, wrong):
    uses = use("z", f"EARLY_FRAGMENT_TESTS:{TESTED}"), use("z", f"LATE_FRAGMENT_TESTS:{TESTED}")
    scene = Scene([picture("z", format="D32_SFLOAT")], task("x", *uses), task("y", *uses))
    image = scene.named("z", scene.stream.image("D32_SFLOAT"))
    scene.commands.barrier("", f"EARLY_FRAGMENT_TESTS:{TESTED}", image, ("UNDEFINED", "GENERAL"))
    scene.run("x")
    scene.commands.barrier(f"{'EARLY' if wrong else 'LATE'}_FRAGMENT_TESTS:{TESTED}", f"EARLY_FRAGMENT_TESTS:{TESTED}")
    scene.run("y")
    assert scene.verdict(engine, trial=Trial(1)).ok != wrong


@BOTH
def test_a_buffer_does_not_inherit_the_contents_of_its_alias(engine, wrong):
    scene = Scene(
        [buffer("a"), buffer("b")],
        task("x", use("a", STORED)),
        task("y", use("b", STORED)),
        task("z", use("a", LOADED)),
    )
    memory = scene.stream.memory(1024)
    for name, offset in (("a", 0), ("b", 0 if wrong else 256)):
        scene.named(name, scene.stream.buffer(memory=memory, offset=offset))
    for name in "xyz":
        scene.run(name)
        scene.commands.barrier(STORED, f"{STORED}|SHADER_STORAGE_READ")
    assert_twin(scene.verdict(engine, trial=Trial(1)), wrong, "alias.live")


@pytest.mark.parametrize("is_judged", [False, True])
def test_earlier_calls_only_set_the_scene(engine, is_judged):
    scene = Scene([], task("x"))
    other = scene.stream.buffer()
    scene.commands.fill(other), scene.commands.fill(other), scene.commands.fill(other[252:260])
    scene.submit()
    since = 0 if is_judged else len(scene.stream.lines) - 1
    scene.run("x")
    assert ("hazard.write-after-write" in rules(verdict := scene.verdict(engine, trial=Trial(1, since)))) == is_judged
    assert verdict.ok != is_judged


def test_a_semaphore_may_have_a_name():
    scene = writer_and_reader(barrier=True)
    named = {"objectType": "SEMAPHORE", "objectHandle": scene.stream.semaphore(), "pObjectName": "a"}
    scene.stream.on_device("vkSetDebugUtilsObjectNameEXT", pNameInfo=struct("DebugUtilsObjectNameInfoEXT", **named))
    assert scene.verdict().proved
