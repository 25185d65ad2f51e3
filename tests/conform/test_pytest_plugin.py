"""The suite under pytest, in a project of someone else's."""

import subprocess
import sys

import pytest

from tests.conform.engines import command_for


@pytest.fixture
def run_pytest(tmp_path):
    (tmp_path / "test_theirs.py").write_text(
        "import sys\ndef test_light(): assert not {'syncproof_model', 'syncproof_fuzz'} & sys.modules.keys()"
    )

    def run(*arguments):
        command = [sys.executable, "-m", "pytest", "-q", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run


def test_it_does_and_loads_nothing_unless_asked(run_pytest):
    assert "1 passed in" in run_pytest().stdout


def test_selection_and_workers_apply(run_pytest):
    impl = command_for("engines", "accepts-anything")
    ran = run_pytest("--syncproof-impl", impl, "-n", "2", "-k", "unknown-stage or write-after-read-with")
    assert ran.returncode == 1 and "1 failed, 1 passed in" in ran.stdout, ran.stdout
    assert "replay: syncproof conform --replay" in ran.stdout


def test_skipping_everything_does_not_pass(run_pytest):
    ran = run_pytest("--syncproof-impl", command_for("misbehaving", "supports-nothing"), "-k", "cases/")
    assert ran.returncode == 1 and "nothing was tested" in ran.stdout, ran.stdout


def test_a_command_that_cannot_start_stops_the_run(run_pytest):
    ran = run_pytest("--syncproof-impl", "./missing")
    assert "cannot start" in ran.stdout and "1 failed in" in ran.stdout, ran.stdout
