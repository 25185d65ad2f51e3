"""`syncproof record` as a process."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from syncproof_model.calls import open_recording
from syncproof_tools.cli import main
from syncproof_tools.recorder import environment
from syncproof_tools.recorder.launch import KILLED, STILL_RUNNING

RECORD = [sys.executable, "-c", "from syncproof_tools.cli import main; main()", "record"]
PROGRAM = [sys.executable, str(Path(__file__).with_name("programs.py"))]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return subprocess.run([*RECORD, *arguments], capture_output=True, check=False)


def gaps_and_last_call(path="calls.syncproof"):
    with open_recording(path) as recording:
        calls = [call for calls in recording.processes() for call in calls]
    return list(recording.gaps), calls[-1].name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--", "true"], "true exited with status 0 and made no Vulkan call"),
        (["--", "./absent"], "./absent: cannot be run: No such file"),
        (["-o", "no/where", "--", "true"], "its folder does not exist"),
        (["-o", "-", "--", "true"], "needs --no-check"),
        (["--json", "--no-check", "--", "true"], "cannot go with --no-check"),
        (["--device", "other", "--", "true"], "lavapipe"),
    ],
)
def test_what_cannot_be_recorded_is_invalid_and_leaves_no_file(arguments, message):
    done = run(*arguments)
    assert (done.returncode, list(Path().iterdir())) == (2, [])
    assert message in done.stderr.decode()


def test_a_program_that_fails_is_recorded_and_does_not_pass():
    done = run("--no-check", "--", "sh", "-c", '"$@"; exit 7', "sh", *PROGRAM, "fills")
    assert done.returncode == 2
    assert b"sh exited with status 7" in done.stderr
    assert gaps_and_last_call() == ([], "vkMapMemory")


def test_the_recording_can_have_standard_output_to_itself():
    done = run("--no-check", "-o", "-", "--", *PROGRAM, "fills")
    Path("piped").write_bytes(done.stdout)
    assert (done.returncode, gaps_and_last_call("piped")) == (0, ([], "vkMapMemory"))
    assert b"a secret" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_program_and_keeps_its_calls(number):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*RECORD, "--no-check", "--", *PROGRAM, "waits"], **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(number)
        assert process.wait(60) == 2
    assert gaps_and_last_call() == ([KILLED], "vkCmdFillBuffer")


def test_a_process_that_outlives_the_command_is_a_gap():
    launcher = "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE).stdout.readline()"
    command = [*RECORD, "--no-check", "--", sys.executable, "-c", launcher, *PROGRAM, "waits"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0
    assert gaps_and_last_call() == ([STILL_RUNNING], "vkCmdFillBuffer")


def test_without_the_layer_the_machine_lacks_something(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(environment, "BUILT", tmp_path)
    (tmp_path / "failure.txt").write_text("this is darwin_arm64")
    with pytest.raises(SystemExit, match="3"):
        main(["record", "--", "true"])
    assert "no recorder: this is darwin_arm64" in capsys.readouterr().err
