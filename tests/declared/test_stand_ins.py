"""Declared uses in place of pointers, arrays and the host."""

import pytest

from syncproof_fuzz.streams import Attachment, Commands, Sync, Use
from syncproof_model.recordings import check_calls
from tests.declared.scenes import Scene, assert_twin, buffer, is_unchecked, picture, pointer, rules, task, use
from tests.recordings.twins import COPY_READ, EVERYTHING, FILLED, LOADED, RAW, STORED, WAR, image, read, write

SAMPLED = "COMPUTE_SHADER:SHADER_SAMPLED_READ"


def producer_and_consumer(resource=None):
    return Scene([resource or buffer("a")], task("make", use("a", STORED)), task("take", use("a", LOADED)))


def test_a_missing_barrier_between_pointers_is_found(engine, wrong):
    scene = producer_and_consumer()
    a = scene.named("a")
    first = scene.run("make", "dispatch", pointer("write", a))
    scene.commands.barrier(STORED, LOADED, scene.stream.buffer() if wrong else a)
    second = scene.run("take", "dispatch", pointer("read", a))
    assert_twin(verdict := scene.verdict(engine), wrong, RAW)
    for found in verdict.violations:
        assert found.calls[:2] == (first, second) and found.tasks == ("make", "take") and "declares" in found.assumes
        assert bool(found.witness) == (engine == "z3")
    assert "pointers" in verdict.trusted[0].reason
    assert is_unchecked(check_calls(scene.stream.lines), "pointers")


def test_a_missing_barrier_between_frames_is_found(engine, wrong):
    scene = producer_and_consumer()
    a = scene.named("a")
    for _ in range(2):
        scene.run("make", "dispatch", pointer("write", a))
        scene.commands.barrier(STORED, LOADED)
        scene.run("take", "dispatch", pointer("read", a))
        scene.commands.barrier("COPY" if wrong else "COMPUTE_SHADER", "COMPUTE_SHADER")
        scene.submit()
    verdict = scene.verdict(engine)
    assert verdict.proved != wrong and (WAR in {found.rule for found in verdict.violations}) == wrong


def test_a_domain_stands_for_memory_without_a_name(engine, wrong):
    scene = producer_and_consumer({"id": "a", "kind": "domain"})
    scene.run("make", "dispatch", pointer("write", scene.stream.buffer()))
    scene.commands.barrier(STORED, COPY_READ if wrong else LOADED)
    scene.run("take", "dispatch", pointer("read", scene.stream.buffer()))
    assert_twin(scene.verdict(engine), wrong, RAW)


@pytest.mark.parametrize("length", [2, 40])
@pytest.mark.parametrize("fault", ["", RAW, "layout.use"])
def test_an_array_reaches_only_the_declared_element(engine, length, fault):
    tasks = task("clear", use("a", FILLED), use("b", FILLED)), task("sample", use("a", SAMPLED))
    scene = Scene([picture("a"), picture("b")], *tasks)
    a, b, *_ = table = [image(scene.stream) for _ in range(length)]
    scene.named("a", a), scene.named("b", b)
    scene.run("clear", lambda c: (c.clear(a), c.clear(b)))
    layouts = ("GENERAL", "TRANSFER_SRC_OPTIMAL") if fault == "layout.use" else None
    scene.commands.barrier(FILLED, SAMPLED, b if fault == RAW else a, layouts)
    scene.run("sample", "dispatch", Use("SAMPLED_IMAGE", "read", table, element=None))
    assert_twin(scene.verdict(engine), bool(fault), fault)


def test_nothing_stands_in_for_a_stage_or_a_write_that_is_not_declared():
    scene = Scene([buffer("a")], task("t", use("a", "VERTEX_SHADER:SHADER_STORAGE_READ")))
    a, target, c = scene.named("a"), image(scene.stream), scene.commands
    with c.label("t"), c.rendering(Attachment(target)):
        c.draw(pointer("read", a))
    assert is_unchecked(scene.verdict(), "no such use in FRAGMENT_SHADER")

    scene = Scene([buffer("a")], task("t", use("a", LOADED)))
    scene.run("t", "dispatch", Use("STORAGE_BUFFER", "write", [scene.named("a"), scene.stream.buffer()], element=None))
    assert is_unchecked(scene.verdict(), "no such use in COMPUTE_SHADER")


def test_nothing_stands_in_outside_the_tasks():
    scene = Scene([], task("t"))
    scene.run("t")
    scene.commands.dispatch(pointer("read", scene.stream.buffer()))
    assert is_unchecked(scene.verdict(), "outside the graph's tasks")


def test_a_pointer_outside_the_tasks_does_not_fill_a_discarded_image(engine):
    scene = Scene([], task("t"))
    scene.run("t")
    lost = image(scene.stream)
    write(scene.commands, lost)
    scene.commands.barrier(EVERYTHING, EVERYTHING, lost, ("UNDEFINED", "GENERAL"))
    scene.commands.dispatch(pointer("write", scene.stream.buffer()))
    read(scene.commands, lost)
    assert rules(scene.verdict(engine)) == {"layout.discarded"}


@pytest.mark.parametrize(("objects", "words"), [(0, "no object has that name"), (2, "which of the 2 objects")])
def test_a_use_that_has_no_one_object_is_unchecked(objects, words):
    scene = Scene([buffer("a")], task("t", use("a", STORED)))
    for _ in range(objects):
        scene.named("a")
    scene.run("t", "dispatch", pointer("write", scene.stream.buffer()))
    assert is_unchecked(scene.verdict(), words)


def test_commands_of_one_task_that_no_barrier_parts_are_unchecked(engine, wrong):
    scene = Scene([buffer("a")], task("t", use("a", STORED)))
    with scene.commands.label("t"):
        scene.commands.dispatch(pointer("write", scene.named("a")))
        scene.commands.barrier(STORED, COPY_READ if wrong else STORED)
        scene.commands.dispatch()
    verdict = scene.verdict(engine)
    assert is_unchecked(verdict, "commands of one task") if wrong else verdict.proved


def test_the_same_commands_in_the_next_frame_are_a_violation(engine):
    scene = Scene([buffer("a")], task("t", use("a", STORED)))
    scene.run("t", "dispatch", pointer("write", scene.named("a")))
    scene.commands.submit()
    assert_twin(scene.verdict(engine), True, "hazard.write-after-write")


def test_naming_an_object_again_makes_it_the_one_meant(engine, wrong):
    scene = Scene([buffer("a", lifetime="imported")], task("t", use("a", STORED)))
    one, other = scene.stream.buffer(), scene.stream.buffer()
    for target in (one, other, one):
        scene.commands.barrier(STORED, STORED, other if wrong else target)
        scene.run("t", "dispatch", pointer("write", scene.named("a", target)))
        scene.submit()
    assert_twin(scene.verdict(engine), wrong, "hazard.write-after-write")


@pytest.mark.parametrize("second", ["a", "a::back_buffer"])
def test_two_copies_take_turns(engine, second, wrong):
    scene = Scene(
        [buffer("a", lifetime="double_buffered")], task("t", use("a", STORED), use("a", LOADED, previous=True))
    )
    copies = scene.named("a"), scene.named(second)
    for frame in range(3):
        scene.run("t", "dispatch", pointer("write", copies[0]))
        scene.commands.barrier(STORED, f"{LOADED}|SHADER_STORAGE_WRITE", copies[0 if wrong else frame % 2])
    verdict = scene.verdict(engine)
    assert verdict.proved != wrong and (RAW in {found.rule for found in verdict.violations}) == wrong


@pytest.mark.parametrize("first", [0, 1])
def test_commands_tell_the_copies_apart(first, wrong):
    tasks = task("write", use("a", FILLED)), task("read", use("a", COPY_READ, previous=True))
    scene = Scene([buffer("a", lifetime="double_buffered")], *tasks)
    copies = scene.named("a"), scene.named("a")
    for frame in range(first, first + 3):
        scene.run("write", "fill", copies[frame % 2])
        scene.commands.barrier(EVERYTHING, EVERYTHING)
        scene.run("read", "copy", copies[(frame + (not wrong)) % 2], scene.stream.buffer())
        scene.commands.barrier(EVERYTHING, EVERYTHING)
    assert_twin(scene.verdict(), wrong, "use.undeclared")


def test_a_swapchain_resource_is_the_image_last_acquired(engine, wrong):
    scene = Scene([picture("screen", lifetime="swapchain")], task("t", use("screen", STORED)))
    (swapchain, images), stream = scene.stream.swapchain(), scene.stream
    for index in (1, 0):
        acquired, rendered = stream.semaphore(), stream.semaphore()
        stream.acquire(swapchain, index, acquired)
        scene.commands.barrier("COMPUTE_SHADER", STORED, images[index], ("UNDEFINED", "GENERAL"))
        scene.run("t", "dispatch", Use("STORAGE_IMAGE", "write", images, element=None))
        scene.commands.barrier(FILLED if wrong else STORED, "", images[index], ("GENERAL", "PRESENT_SRC"))
        scene.submit(waits=[Sync(acquired, 0, "COMPUTE_SHADER")], signals=[Sync(rendered)])
        stream.present(swapchain, index, rendered)
    verdict = scene.verdict(engine)
    assert verdict.proved != wrong and verdict.ok != wrong


@pytest.mark.parametrize("fault", ["", "no wait", "no barrier"])
def test_a_download_needs_a_barrier_and_a_wait(engine, fault):
    scene = Scene([buffer("a")], task("fill", use("a", FILLED)), task("look", use("a", "HOST:HOST_READ")))
    a = scene.named("a")
    scene.stream.map(a.memory)
    scene.run("fill", "fill", a)
    scene.commands.barrier(FILLED, COPY_READ if fault == "no barrier" else "HOST:HOST_READ")
    scene.submit()
    if fault != "no wait":
        scene.stream.wait_idle()
    scene.stream.destroy(a)
    assert_twin(verdict := scene.verdict(engine), bool(fault), RAW)
    assert all(found.tasks == ("fill", "look") and min(found.calls) >= 0 for found in verdict.violations)


def test_an_upload_needs_a_wait_for_the_frame_before(engine, wrong):
    scene = Scene([buffer("a")], task("upload", use("a", "HOST:HOST_WRITE")), task("copy", use("a", COPY_READ)))
    a = scene.named("a")
    scene.stream.map(a.memory)
    for _ in range(3):
        scene.run("copy", "copy", a, scene.stream.buffer())
        scene.submit()
        scene.stream.wait_idle(2 if wrong else 0)
    assert_twin(scene.verdict(engine), wrong, WAR)


def test_a_host_task_may_stand_on_either_side_of_a_transfer():
    scene = Scene([buffer("a")], task("fill", use("a", FILLED)), task("look", use("a", "HOST:HOST_READ")))
    a = scene.named("a")
    scene.run("fill", "fill", a)
    scene.commands.barrier(FILLED, "HOST:HOST_READ")
    scene.submit()
    scene.stream.wait_idle()
    scene.commands.barrier(FILLED, "", a, families=(0, 1))
    assert is_unchecked(scene.verdict(), "changes its queue family")


def test_a_command_buffer_that_never_runs_belongs_to_no_frame():
    scene = producer_and_consumer()
    a = scene.named("a")
    for commands in (Commands(scene.stream), scene.commands):
        scene.run("make", "dispatch", pointer("write", a), commands=commands)
    scene.run("take")
    assert scene.verdict().proved
