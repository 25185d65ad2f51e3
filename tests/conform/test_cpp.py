"""The C++ header and examples, built and run. They need g++, libvulkan-dev and nlohmann-json3-dev."""

import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from scripts import generate_header_names
from syncproof_model.documents import Graph, Plan, read
from syncproof_model.fast import broken_rules

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]


@pytest.fixture
def build(tmp_path_factory, worker_id):
    """Builds each program once, even among several workers."""
    base = tmp_path_factory.getbasetemp()
    folder = base if worker_id == "master" else base.parent

    def built(source, *flags):
        program = folder / Path(source).stem
        strict = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", *flags]
        with FileLock(program.with_suffix(".lock")):
            if not program.exists():
                subprocess.run(["g++", *strict, "-I", ROOT / "include", ROOT / source, "-o", program], check=True)
        return program

    return built


@pytest.fixture
def scene(build, tmp_path):
    program = build("tests/conform/header_scenes.cpp", "-fno-exceptions")
    return lambda name: subprocess.run([program, name], cwd=tmp_path, capture_output=True, text=True)


def test_the_name_tables_are_those_of_the_registry():
    assert generate_header_names.generate() == generate_header_names.HEADER.read_text()


def test_the_example_frame_is_right_and_its_bug_is_found(build, syncproof):
    program = build("examples/cpp/dump_frame.cpp")
    subprocess.run([program, "graph.json", "plan.json"], check=True)
    assert syncproof("check", "graph.json", "plan.json").status == 0
    subprocess.run([program, "graph.json", "plan.json", "--with-bug"], check=True)
    violations = syncproof("check", "graph.json", "plan.json", "--json").report["violations"]
    assert {(violation["rule"].partition(".")[0], violation["resource"]) for violation in violations} == {
        ("hazard", "shadow map")
    }


def test_the_example_compiler_passes(build, syncproof):
    parts = ["cases", "invalid", "pairs/*/COPY.TRANSFER_WRITE/COPY.*", "graphs/*/0", "receipts/0", "device/discrete/0"]
    program = build("examples/cpp/serial_compiler.cpp")
    ran = syncproof("conform", "--json", "--impl", program, *(f"--only={part}" for part in parts))
    assert ran.status == 0, ran.out
    unsupported = {r["test"].partition("/")[0] for r in ran.report["results"] if r["outcome"] == "unsupported"}
    assert unsupported <= {"cases", "receipts"}


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("timeline", None),
        ("value of an earlier frame", "hazard"),
        ("value never signalled", "timeline"),
        ("wait before signal", None),
        ("binary", None),
        ("binary of an earlier frame", "hazard"),
        ("wait in no stage", "hazard"),
        ("the wide one of two signals", None),
        ("the narrow one of two signals", "hazard"),
        ("the narrow signal listed last", "hazard"),
        ("two queues signal in turn", None),
        ("two queues signal in turn, by another semaphore", None),
        ("two stages", None),
        ("two stages, one waiting", "hazard"),
        ("both planes", None),
        ("barrier", None),
        ("short barrier", "hazard"),
        ("neighbours", None),
        ("aliases", "alias"),
    ],
)
def test_a_dumped_frame_gets_the_verdict_of_the_real_one(scene, tmp_path, name, group):
    assert scene(name).returncode == 0
    graph, plan = read(tmp_path / "graph.json", Graph), read(tmp_path / "plan.json", Plan)
    assert graph.name == 'a "name"\\\né'
    assert {rule.partition(".")[0] for rule in broken_rules(graph, plan)} == ({group} if group else set())


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("undeclared buffer", "Frame::buffer"),
        ("undeclared semaphore", "Frame::timeline"),
        ("external family", "external"),
        ("binary never signalled", "before its signal"),
        ("binary signalled twice", "twice"),
        ("falling value", "does not rise"),
        ("twice in a batch", "twice"),
        ("two queues signal", "no wait orders"),
        ("two queues signal in other stages", "no wait orders"),
        ("binary behind a later timeline", "depends on"),
        ("two narrow signals", "different stages"),
        ("idle stage", "makes none"),
        ("stray access", "none of its stages"),
        ("one plane", "planes"),
        ("unknown stage", "no stage"),
    ],
)
def test_a_frame_that_cannot_be_dumped_faithfully_is_not_written(scene, tmp_path, name, words):
    ran = scene(name)
    assert ran.returncode == 1 and words in ran.stderr
    assert not list(tmp_path.iterdir())
