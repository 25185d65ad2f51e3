"""What a task's commands show, against what it declares."""

import pytest

from syncproof_fuzz.streams import Attachment, Use
from syncproof_model.documents import Resource
from tests.declared.scenes import Scene, assert_twin, buffer, picture, rules, task, use
from tests.recordings.test_memory import build, structure
from tests.recordings.twins import COPIED, COPY_READ, DEPTH_STENCIL, DRAWN, FILLED, LATE, LOADED, STORED, image


def test_a_task_touches_only_what_it_declares(engine, wrong):
    scene = Scene([buffer("a"), buffer("b")], task("t", use("a", FILLED)))
    a, b = scene.named("a"), scene.named("b")
    call = scene.run("t", "fill", b if wrong else a)
    assert_twin(verdict := scene.verdict(engine), wrong, "use.undeclared")
    for found in verdict.violations:
        assert (found.name, found.tasks, found.resource) == ("use.undeclared:b:t/vkCmdFillBuffer", ("t",), "b")
        assert call in found.calls and not found.assumes


@pytest.mark.parametrize("declared", [COPY_READ, COPIED, STORED])
def test_it_keeps_to_its_stages_and_accesses(declared, wrong):
    scene = Scene([buffer("a")], task("t", use("a", declared if wrong else "ALL_TRANSFER:MEMORY_WRITE")))
    scene.run("t", "fill", scene.named("a"))
    assert_twin(scene.verdict(), wrong, "use.access")


def test_it_keeps_to_its_bytes_which_several_uses_may_cover(wrong):
    scene = Scene([buffer("a")], task("t", use("a", FILLED, bytes=[0, 64]), use("a", FILLED, bytes=[64, 64])))
    scene.run("t", "fill", scene.named("a")[: 132 if wrong else 128])
    assert_twin(verdict := scene.verdict(), wrong, "use.range")
    assert all("bytes 128 to 131" in found.message for found in verdict.violations)


def test_it_keeps_to_its_subresources(wrong):
    scene = Scene([picture("i", mips=3, layers=2)], task("t", use("i", FILLED, mips=[1, 1], layers=[1, 1])))
    made = scene.named("i", image(scene.stream, mips=3, layers=2))
    scene.run("t", "clear", made.at(mip=1, layer=0 if wrong else 1))
    assert_twin(scene.verdict(), wrong, "use.range")


def test_a_range_that_reaches_the_declared_end_runs_to_the_real_end():
    scene = Scene([buffer("a"), picture("i")], task("t", use("a", FILLED, bytes=[128, 128]), use("i", FILLED)))
    a, i = scene.named("a", scene.stream.buffer(1024)), scene.named("i", image(scene.stream, mips=2, layers=3))
    scene.run("t", lambda c: (c.fill(a[128:]), c.clear(i)))
    assert scene.verdict().proved


def test_other_resources_and_work_outside_tasks_are_normal_but_still_judged(engine, wrong):
    scene = Scene([buffer("a")], task("t", use("a", COPIED)))
    a, staging = scene.named("a"), scene.named("staging")
    scene.commands.fill(a)
    scene.commands.fill(staging)
    scene.commands.barrier(FILLED, COPIED + "|TRANSFER_READ" * (not wrong))
    scene.run("t", "copy", staging, a)
    assert_twin(scene.verdict(engine), wrong, "hazard.read-after-write")


def test_a_bound_shrinks_to_what_is_declared(engine, wrong):
    halves = [use("a", STORED, bytes=[start, 128]) for start in (0, 64 if wrong else 128)]
    scene = Scene([buffer("a")], task("low", halves[0]), task("high", halves[1]))
    whole = Use("STORAGE_BUFFER", "write", scene.named("a"))
    for name in ("low", "high"):
        scene.run(name, "dispatch", whole)
    assert_twin(verdict := scene.verdict(engine), wrong, "hazard.write-after-write")
    assert "declared part" in verdict.trusted[0].reason


@pytest.mark.parametrize(("declared", "rule"), [(LOADED, "use.access"), (STORED, "use.range")])
def test_a_bound_that_misses_all_that_is_declared_is_a_violation(declared, rule):
    scene = Scene([buffer("a")], task("t", use("a", declared, bytes=[0, 64])))
    scene.run("t", "dispatch", Use("STORAGE_BUFFER", "write", scene.named("a")[128:]))
    (found,) = scene.verdict().violations
    assert found.rule == rule and found.assumes


def test_concurrent_uses_need_no_order(engine, wrong):
    scene = Scene([buffer("a")], *(task(name, use("a", STORED, concurrent=not wrong)) for name in "xy"))
    whole = Use("STORAGE_BUFFER", "write", scene.named("a"))
    for name in "yx":
        scene.run(name, "dispatch", whole)
    verdict = scene.verdict(engine)
    assert verdict.proved != wrong and ("hazard.write-after-write" in rules(verdict)) == wrong


def test_a_task_may_read_what_it_has_written(wrong):
    scene = Scene([buffer("a")], task("t", use("a", FILLED)))
    a = scene.named("a")
    with scene.commands.label("t"):
        if not wrong:
            scene.commands.fill(a)
            scene.commands.barrier(FILLED, COPY_READ)
        scene.commands.copy(a, scene.stream.buffer())
    assert_twin(scene.verdict(), wrong, "use.access")


def test_a_pass_reads_what_it_loads_but_need_not_declare_the_other_aspect_or_test(engine, wrong):
    resources = [picture("colour"), picture("depth", format=DEPTH_STENCIL)]
    scene = Scene(resources, task("t", use("colour", DRAWN), use("depth", LATE, aspects=["DEPTH"])))
    colour = scene.named("colour", image(scene.stream))
    depth = scene.named("depth", image(scene.stream, DEPTH_STENCIL)).at(aspects="DEPTH")
    c = scene.commands
    with c.label("t"), c.rendering(Attachment(colour, "LOAD" if wrong else "CLEAR"), Attachment(depth)):
        c.draw()
    assert_twin(scene.verdict(engine), wrong, "use.access")


def test_vertices_of_an_unknown_range_are_those_declared(engine, wrong):
    read = use("v", "VERTEX_ATTRIBUTE_INPUT:VERTEX_ATTRIBUTE_READ", bytes=[0, 132 if wrong else 128])
    scene = Scene([buffer("v")], task("fill", use("v", FILLED, bytes=[128, 128])), task("draw", read))
    vertices, target, c = scene.named("v"), image(scene.stream), scene.commands
    scene.run("fill", "fill", vertices[128:])
    with c.label("draw"), c.rendering(Attachment(target)):
        c.draw(vertices=vertices, indices=scene.stream.buffer())
    assert_twin(scene.verdict(engine), wrong, "hazard.read-after-write")


def test_transient_contents_end_with_their_frame(engine, wrong):
    lifetime = "persistent" if wrong else "transient"
    scene = Scene([picture("i", lifetime=lifetime)], task("t", use("i", COPY_READ), use("i", FILLED)))
    i = scene.named("i", scene.stream.image())
    for _ in range(2):
        scene.commands.barrier(FILLED, COPY_READ, i, ("UNDEFINED", "GENERAL"))
        scene.run("t", lambda c: (c.copy(i, scene.stream.buffer(4096)), c.barrier(COPY_READ, FILLED), c.clear(i)))
    assert_twin(scene.verdict(engine), wrong, "layout.discarded")


def test_an_acceleration_structure_is_matched_by_its_own_name(wrong):
    declared = use("tree", "ACCELERATION_STRUCTURE_BUILD:ACCELERATION_STRUCTURE_WRITE")
    scene = Scene([Resource("tree", "acceleration_structure", 256)], task("t", *[declared] * (not wrong)))
    stream = scene.stream
    tree = structure(stream, stream.buffer())
    name = {"objectType": "VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR", "objectHandle": tree, "pObjectName": "tree"}
    stream.on_device("vkSetDebugUtilsObjectNameEXT", pNameInfo=name)
    with scene.commands.label("t"):
        build(scene.commands, tree)
    assert [found.rule for found in scene.verdict().violations if found.resource == "tree"] == [
        "use.undeclared"
    ] * wrong
