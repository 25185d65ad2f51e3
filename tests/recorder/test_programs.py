"""From a program to its verdict, with one command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from syncproof_model.calls import open_recording
from syncproof_model.recordings import check_calls

HERE = Path(__file__).parent
EXAMPLES = sorted((HERE.parents[1] / "examples").glob("0*.py"))
RECORD = [sys.executable, "-c", "from syncproof_tools.cli import main; main()", "record", "--device", "lavapipe"]


def verdict_on(folder, *command, **settings):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | settings
    done = subprocess.run(
        [*RECORD, "--json", "--", *command], cwd=folder, env=environment, stdout=subprocess.PIPE, check=False
    )
    verdict = json.loads(done.stdout)
    assert done.returncode == (0 if verdict["ok"] else 1)
    return verdict


def races_without_barriers(folder):
    with open_recording(folder / "calls.syncproof") as recording:
        calls = [call for call in next(recording.processes()) if "PipelineBarrier" not in call.name]
    lines = [{"index": c.index, "function": {"name": c.name, "return": c.result, "args": c.args}} for c in calls]
    return {found.resource for found in check_calls(lines).violations if found.rule.startswith("hazard.")}


def test_a_race_is_found_and_named(tmp_path):
    assert verdict_on(tmp_path, sys.executable, HERE / "programs.py", "fills")["ok"]
    (found,) = verdict_on(tmp_path, sys.executable, HERE / "programs.py", "race")["violations"]
    assert (found["rule"], found["resource"]) == ("hazard.write-after-write", "größe ???? ??")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_has_no_violation(tmp_path, example):
    assert verdict_on(tmp_path, sys.executable, example, SYNCPROOF_DEVICE="lavapipe")["ok"]


def test_wgpu(tmp_path):
    assert verdict_on(tmp_path, sys.executable, HERE / "wgpu_frames.py", WGPU_BACKEND_TYPE="Vulkan")["ok"]
    assert races_without_barriers(tmp_path)


@pytest.mark.system
def test_vkcube(tmp_path):
    """Some versions signal a presentation's semaphore again too early."""
    verdict = verdict_on(tmp_path, "xvfb-run", "-a", "vkcube", "--c", "6", "--width", "160", "--height", "120")
    assert {found["rule"] for found in verdict["violations"]} <= {"semaphore.reused"}
    with open_recording(tmp_path / "calls.syncproof") as recording:
        assert sum(call.name == "vkQueuePresentKHR" for call in next(recording.processes())) == 6
