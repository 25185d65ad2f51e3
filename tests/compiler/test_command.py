"""`syncproof compile`."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.workloads import make
from syncproof.compiler import Options, compile_graph
from syncproof_model.documents import TOPOLOGIES, Graph, Plan, encode, read
from syncproof_tools.cli import main
from tests.compiler.graphs import graph, task


@pytest.fixture
def frame(tmp_path):
    (tmp_path / "graph.json").write_text(json.dumps(make("frame", 70)))
    return tmp_path / "graph.json"


def status(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["compile", *map(str, arguments)])
    return stop.value.code


def test_the_flags_are_the_options(frame, tmp_path):
    flags = "--topology discrete --alias --in-flight 2 --no-reorder --packets explicit --layouts general --load gfx0=9"
    assert status(frame, *flags.split(), "-o", tmp_path / "plan.json") == 0
    options = Options(
        alias=True, in_flight=2, reorder=False, packets="explicit", layouts="general", queue_loads={"gfx0": 9}
    )
    assert read(tmp_path / "plan.json", Plan) == compile_graph(read(frame, Graph), TOPOLOGIES["discrete"], options)


def test_the_plan_is_the_same_in_every_process(frame):
    command = [sys.executable, "-c", "from syncproof_tools.cli import main; main()", "compile", frame]
    command += ["--topology", "discrete", "--alias", "--in-flight", "2"]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second
    assert json.loads(first)["format"] == "syncproof.plan/1"


def test_a_refusal_names_the_file_and_writes_nothing(tmp_path, capsys):
    (tmp_path / "graph.json").write_bytes(encode(graph([], task("t", queue="comp0"))))
    assert status(tmp_path / "graph.json", "-o", tmp_path / "plan.json") == 2
    assert "graph.json: $.tasks[0]: unknown queue 'comp0'" in capsys.readouterr().err
    assert not (tmp_path / "plan.json").exists()


def test_a_load_must_name_its_cost(frame):
    assert status(frame, "--load", "gfx0") == 2
