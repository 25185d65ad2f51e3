"""`examples/plain_compiler.py` is a whole compiler: it passes `conform` as an adapter, and keeps to its size."""

import re
import shlex
import sys
from pathlib import Path

from benchmarks.workloads import make
from examples import plain_compiler
from syncproof.compiler import compile_graph, measure
from syncproof_model.documents import TOPOLOGIES, Graph, from_builtins
from syncproof_model.fast import broken_rules

SOURCE = Path(plain_compiler.__file__)
GUIDE = SOURCE.parents[1] / "docs" / "plain-compiler.md"
PARTS = ["cases", "invalid", "pairs/*/COPY.TRANSFER_WRITE/COPY.*", "graphs/*/0", "device/discrete/0"]


def conform(syncproof, script, parts):
    command = shlex.join([sys.executable, str(script)])
    return syncproof("conform", "--impl", command, *(f"--only={part}" for part in parts))


def test_it_passes_conform(syncproof):
    ran = conform(syncproof, SOURCE, PARTS)
    assert ran.status == 0, ran.out
    assert re.search(r"^graphs +\d+ passed \(", ran.out, re.MULTILINE)
    assert re.search(r"^device +1 passed \(", ran.out, re.MULTILINE)


def test_the_exercise_of_the_guide_fails_as_it_says(syncproof, tmp_path):
    broken = tmp_path / "broken.py"
    broken.write_text(SOURCE.read_text().replace("if is_written else", "if usage.writes else"))
    ran = conform(syncproof, broken, ["graphs/discrete/0"])
    assert ran.status == 1 and "hazard.write-after-read" in ran.out


def test_it_is_short_and_stands_apart_from_the_reference():
    text = SOURCE.read_text()
    assert len(text.splitlines()) < 300
    assert not re.search(r"^(from|import) syncproof\b", text, re.MULTILINE)


def test_the_figures_of_the_guide_are_those_of_the_two_compilers():
    graph = from_builtins(make("frame", 1000), Graph)
    for name, compiler in {"plain": plain_compiler.compile_graph, "reference": compile_graph}.items():
        plan = compiler(graph, TOPOLOGIES["discrete"])
        assert broken_rules(graph, plan) == []
        m = measure(graph, plan)
        figures = round(m.makespan), m.packets, m.waits, m.barrier_calls, m.transitions, m.transfers
        assert f"| {name} | {' | '.join(f'{figure:,}' for figure in figures)} |" in GUIDE.read_text()
