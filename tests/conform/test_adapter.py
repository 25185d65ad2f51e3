"""Nothing that an implementation's process does hangs the suite, and each way of failing has its own outcome."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from syncproof_conformance.adapter import Adapter
from syncproof_fuzz.implementation import Crashed, Garbled, Hopeless, Refused, TimedOut, Unsupported
from syncproof_model.documents import TOPOLOGIES, Graph, InvalidInput, Task
from tests.conform.engines import command_for

SMALL = Graph((), ())
LARGER_THAN_A_PIPE = Graph((), tuple(Task(f"task {number}") for number in range(10_000)))
PATIENT = 60


def ask(adapter, graph=SMALL):
    return adapter.compile(graph, TOPOLOGIES["single"], {})


def misbehaving(*arguments):
    return Adapter(command_for("misbehaving", *arguments), PATIENT)


def impatient(adapter):
    """The time-out is shortened only after the greeting, so that a busy machine cannot miss that."""
    adapter._timeout = 0.3
    return adapter


def wait_until(condition):
    deadline = time.monotonic() + PATIENT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid_file):
    state = subprocess.run(["cat", f"/proc/{pid_file.read_text()}/stat"], capture_output=True, text=True).stdout
    return not state or ") Z " in state


@pytest.mark.parametrize(
    ("mode", "outcome", "words"),
    [
        ("exits", Crashed, r"(?s)exited with status 1 before its reply.*out of descriptors"),
        ("segfaults", Crashed, "killed by signal 9"),
        ("closes-stdout", Crashed, "closed its standard output"),
        ("exits-at-once", Crashed, "status 4 before its greeting"),
        ("floods-stdout", Garbled, "'compiling' is not a reply"),
        ("never-ends-its-line", Garbled, "longer than 16 MiB"),
        ("wrong-id", Garbled, "with the id 2"),
        ("no-answer", Garbled, "exactly one"),
        ("two-answers", Garbled, "exactly one"),
        ("not-a-plan", Garbled, r"\$\.packets"),
        ("not-utf-8", Garbled, "is not a reply"),
        ("nests-deeply", Garbled, "is not a reply"),
        ("greets-in-prose", Garbled, "is not a greeting"),
        ("greets-from-the-future", Garbled, "syncproof.adapter/2"),
        ("misspells-a-feature", Garbled, "did you mean 'many_queues'"),
        ("refuses-everything", Refused, "no"),
        ("supports-nothing", Unsupported, "not yet"),
    ],
)
def test_each_way_of_failing_has_its_outcome(mode, outcome, words):
    with misbehaving(mode) as adapter, pytest.raises(outcome, match=words):
        ask(adapter)


@pytest.mark.parametrize("mode", ["hangs", "never-reads", "floods-stderr", "floods-blank-lines"])
def test_a_process_that_never_answers_times_out(mode):
    with misbehaving(mode) as adapter, pytest.raises(TimedOut) as raised:
        ask(impatient(adapter), LARGER_THAN_A_PIPE)
    assert len(str(raised.value)) < 3000


def test_a_process_that_never_greets_is_given_up_on_at_once():
    with Adapter(command_for("misbehaving", "never-greets"), 0.3) as adapter:
        with pytest.raises(TimedOut, match="no greeting"):
            ask(adapter)
        with pytest.raises(Hopeless):
            ask(adapter)


def test_logs_and_extra_fields_do_no_harm():
    with misbehaving("logs-a-lot") as adapter:
        assert [ask(adapter, LARGER_THAN_A_PIPE).packets for _ in range(2)] == [(), ()]


def test_a_new_process_takes_over_after_a_crash():
    with misbehaving("crashes-on-odd-ids") as adapter:
        for _ in range(7):
            with pytest.raises(Crashed):
                ask(adapter)
            assert ask(adapter).packets == ()


def test_a_process_that_only_crashes_is_given_up_on():
    with misbehaving("exits") as adapter:
        for _ in range(5):
            with pytest.raises(Crashed):
                ask(adapter)
        with pytest.raises(Hopeless, match="crashed 5 times"):
            ask(adapter)


@pytest.mark.parametrize(("mode", "outcome"), [("exits-and-leaves-a-child", Crashed), ("ignores-the-end", Unsupported)])
def test_no_child_is_left_behind(mode, outcome, tmp_path):
    with misbehaving(mode, tmp_path / "pid") as adapter, pytest.raises(outcome):
        ask(adapter)
    wait_until(lambda: has_ended(tmp_path / "pid"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_cancelled_run_leaves_no_child_behind(number, tmp_path):
    pid_file = tmp_path / "pid"
    impl = command_for("misbehaving", "hangs-with-a-child", pid_file)
    command = [Path(sys.executable).with_name("syncproof"), "conform", "--no-device", "--timeout=60", "--impl", impl]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as suite:
        wait_until(lambda: pid_file.exists() and pid_file.read_text())
        suite.send_signal(number)
        assert b"Traceback" not in suite.communicate()[1]
    assert suite.returncode == 128 + number
    wait_until(lambda: has_ended(pid_file))


@pytest.mark.parametrize(
    ("command", "cause"),
    [("./no-such-engine", "No such file"), (" ", "empty"), ("'open", "quotation"), ("/", "denied")],
)
def test_a_command_that_cannot_start_is_invalid_input(command, cause):
    with pytest.raises(InvalidInput, match=cause):
        Adapter(command)
