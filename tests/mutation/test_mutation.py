"""The mutation benchmark, on a project of two functions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.system  # it needs git

CODE = """\
def is_adult(age):
    return age >= 18


def countdown(steps):
    while steps:
        steps //= 2
    return steps
"""
WEAK = "from toy import is_adult\n\ndef test_far():\n    assert is_adult(30) and not is_adult(3)\n"
STRONG = "from toy import is_adult\n\ndef test_edge():\n    assert is_adult(18)\n"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "src/toy").mkdir(parents=True)
    (tmp_path / "src/toy/__init__.py").write_text(CODE)
    (tmp_path / "pyproject.toml").write_text('tool.hatch.build.targets.wheel.packages = ["src/toy"]')
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_weak.py").write_text(WEAK)
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    return tmp_path


def mutate(project, *options):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-m", "benchmarks.mutation", "src", *options]
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)


def test_survivors_are_listed_and_a_new_test_kills_them_at_a_second_try(project):
    (project / "src/toy/__init__.py").write_text(code := CODE.partition("\n\n\n")[0])
    first = mutate(project, "--tests", "tests")
    assert first.returncode == 1, first.stderr
    assert "+ return age > 18" in first.stdout
    assert "| all | 2 | 0 (0.0%) | 0 (0.0%) |" in first.stdout

    (project / "tests/test_strong.py").write_text(STRONG)
    second = mutate(project, "--tests", "tests", "--retry")
    assert second.returncode == 0, second.stderr
    assert "| all | 2 | 0 (0.0%) | 2 (100.0%) |" in second.stdout
    assert "test_strong.py::test_edge" in second.stderr
    assert (project / "src/toy/__init__.py").read_text() == code


def test_a_command_kills_by_failing_or_by_running_on_and_is_not_asked_twice(project):
    options = "--seconds", "1", "--command", f"{sys.executable} -c 'import toy; assert toy.countdown(8) == 0'"
    first, second = mutate(project, *options), mutate(project, *options)
    assert "(SIGKILL)" in first.stderr
    assert first.stderr.count("SURVIVED") >= 2
    assert (second.stderr, second.stdout.splitlines()[:-1]) == ("", first.stdout.splitlines()[:-1])


def test_a_command_that_fails_anyway_kills_nothing(project):
    assert "fails with no mutant" in mutate(project, "--command", "false").stderr
