"""The commands that need no device run where only the few packages that they import are installed."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "finding"
GRAPH, PLAN = EXAMPLE / "graph.json", EXAMPLE / "plan.json"
BARE = """
import importlib.metadata, sys
heavy = "numpy z3 hypothesis vulkan cffi PIL rattler pytest lief platformdirs filelock rich"
sys.modules.update(dict.fromkeys(heavy.split()))
importlib.metadata.Distribution.discover = lambda **_: iter(())
from syncproof_tools.cli import main
main()
"""


def bare(*arguments, cwd):
    return subprocess.run([sys.executable, "-c", BARE, *arguments], cwd=cwd, capture_output=True, text=True)


def test_a_plan_is_compiled_checked_linted_and_drawn(tmp_path):
    commands = (
        ("compile", GRAPH, "-o", "p"),
        ("check", GRAPH, "p"),
        ("lint", GRAPH, "p"),
        ("view", GRAPH, PLAN, "-o", "v"),
    )
    assert [bare(*command, cwd=tmp_path).returncode for command in commands] == [0, 0, 0, 1]
    assert "UNIFORM_READ" in (tmp_path / "v").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", [("check", GRAPH, PLAN, "--engine", "z3"), ("prove",)], ids=["check", "prove"])
def test_what_needs_z3_says_how_to_get_it(tmp_path, command):
    ran = bare(*command, cwd=tmp_path)
    assert (ran.returncode, "syncproof[z3]" in ran.stderr) == (3, True)
