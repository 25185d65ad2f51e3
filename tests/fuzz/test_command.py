"""`syncproof fuzz`, as a user runs it."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from itertools import islice

import pytest

from syncproof_conformance.cases import load_cases
from syncproof_fuzz.campaign import Campaign
from syncproof_fuzz.corpus import load_tapes
from syncproof_fuzz.targets import read_trial
from syncproof_model.documents import Graph, encode
from syncproof_tools.cli import main
from tests.conform.engines import command_for

ENGINE = """
import json, sys
from syncproof.compiler import compile_graph
from syncproof_model.documents import Graph, Topology, encode, from_builtins

print(json.dumps({"format": "syncproof.adapter/1", "name": "engine\\x1b[2J"}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    reply = {"unsupported": "not here"}
    if request["op"] == "compile" and sys.argv[1] != "useless":
        for use in (use for task in request["graph"]["tasks"] for use in task["uses"] if sys.argv[1] == "faulty"):
            use.pop("partial", None)
        plan = compile_graph(from_builtins(request["graph"], Graph), from_builtins(request["topology"], Topology))
        reply = {"plan": json.loads(encode(plan))}
    print(json.dumps({"id": request["id"]} | reply), flush=True)
"""
COMMAND = [sys.executable, "-c", "from syncproof_tools.cli import main; main()", "fuzz"]


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SYNCPROOF_CACHE", str(tmp_path / "cache"))
    (tmp_path / "my engine.py").write_text(ENGINE)


@pytest.fixture
def fuzz(capfd):
    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(["fuzz", *arguments])
        return ending.value.code, *capfd.readouterr()

    return run


@pytest.fixture
def trials(monkeypatch):
    """Ends a search after so many trials, whatever the time."""
    endless = Campaign.trials
    return lambda count: monkeypatch.setattr(Campaign, "trials", lambda self: islice(endless(self), count))


def engine(mood):
    return "--impl", shlex.join([sys.executable, "my engine.py", mood])


def test_the_reference_passes_and_leaves_only_a_corpus(fuzz, tmp_path):
    status, output, _ = fuzz("--seed", "1", "--seconds", "0", "--json")
    assert (status, json.loads(output)["ok"]) == (0, True)
    assert [path.parent for path in tmp_path.rglob("*.json")] == [tmp_path / "cache" / "corpus"]


def test_a_right_engine_passes_and_cannot_write_to_the_terminal(fuzz):
    status, output, _ = fuzz(*engine("right"), "--seed", "1", "--seconds", "1")
    assert status == 0
    assert "\x1b" not in output


def test_a_faulty_engine_fails_with_a_command_that_replays(fuzz):
    status, output, _ = fuzz(*engine("faulty"), "--seed", "1", "--seconds", "600")
    assert status == 1
    replay = shlex.split(output.rpartition("Replay it with: syncproof fuzz")[2])
    assert fuzz(*replay)[0] == 1
    assert fuzz(*replay[:2], *engine("right"))[0] == 0
    assert fuzz(*replay[:2], *engine("useless"))[0] == 1


def test_a_seed_repeats_whatever_the_corpus_and_the_hash_seed():
    def report(hash_seed):
        arguments = [*COMMAND, *engine("faulty"), "--seed", "7", "--seconds", "600", "--json"]
        ran = subprocess.run(arguments, capture_output=True, env=os.environ | {"PYTHONHASHSEED": hash_seed})
        return json.loads(ran.stdout)

    first = report("1")
    assert len(first["failure"]["graph"]["tasks"]) <= 3
    assert report("2") == first


def test_an_engine_that_supports_nothing_fails(fuzz):
    status, output, _ = fuzz(*engine("useless"), "--seconds", "0")
    assert (status, "supports nothing" in output) == (1, True)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_corpus_survives_an_interruption(tmp_path, number, status):
    arguments = [*COMMAND, "--seed", "1", "--seconds", "600", "--target", "foreign-plans", "--target", "declarations"]
    with subprocess.Popen([*arguments, "--corpus", "kept"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        while not (stored := list(tmp_path.glob("kept/corpus-*.json"))) and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(number)
        assert (child.communicate()[1], child.returncode) == (b"", status)
    assert load_tapes(stored[0])["declarations"]


def test_a_corpus_that_cannot_be_written_is_only_a_warning(fuzz):
    status, _, errors = fuzz("--seed", "1", "--seconds", "0", "--corpus", "my engine.py")
    assert (status, "the corpus is not kept" in errors) == (0, True)


def test_a_folder_that_cannot_be_written_does_not_hide_the_failure(fuzz):
    status, output, errors = fuzz(*engine("faulty"), "--seed", "1", "--seconds", "600", "--failures", "my engine.py")
    assert (status, "FAILED" in output, "cannot be made" in errors) == (2, True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "reader"], "did you mean 'readers'"),
        (["--target", "readers", "--impl", "true"], "does not test an --impl"),
        (["--seconds", "nan"], "--seconds"),
        (["--replay", "missing.json"], "missing.json: cannot be read"),
        (["--impl", "no-such-engine"], "cannot start"),
    ],
)
def test_bad_arguments_are_refused(fuzz, arguments, message):
    status, _, errors = fuzz(*arguments)
    assert (status, message in errors) == (2, True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"x-target": "moon"}, "unknown target"),
        ({"x-target": "refusals", "x-variant": "moon"}, "unknown variant"),
        ({"x-target": "engines"}, "needs a `plan`"),
    ],
)
def test_a_damaged_failure_file_is_refused(fuzz, tmp_path, fields, message):
    (tmp_path / "failure.json").write_text(json.dumps({"why": "", "x-outcome": "wrong"} | fields))
    status, _, errors = fuzz("--replay", "failure.json")
    assert (status, message in errors) == (2, True)


TWO_FAULTS = "--impl", command_for("engines", "drops-a-barrier-and-a-wait")


def report_of(fuzz, *arguments):
    status, output, _ = fuzz("--seed", "1", "--seconds", "600", "--target", "declarations", "--json", *arguments)
    return status, json.loads(output)


def test_keep_going_keeps_one_small_failure_for_each_cause(fuzz, trials):
    trials(40)
    status, report = report_of(fuzz, *TWO_FAULTS, "--keep-going")
    causes = [found["cause"] for found in report["failures"]]
    assert status == 1 and len(set(causes)) == len(causes)
    assert any("between queues" in cause for cause in causes) and any("between" not in cause for cause in causes)
    for found in report["failures"]:
        assert found["failure"]["why"].startswith(found["cause"].split()[0])
        assert len(found["failure"]["graph"]["tasks"]) <= 5
        assert fuzz(*shlex.split(found["replay"])[2:])[0] == 1


def test_a_waiver_lets_only_its_own_findings_pass(fuzz, trials, tmp_path):
    trials(40)
    (tmp_path / "some").write_text("hazard.*  # a pattern")
    (tmp_path / "all").write_text("declarations")
    status, report = report_of(fuzz, *TWO_FAULTS, "--waivers", "some")
    assert status == 1 and not report["failure"]["why"].startswith("hazard")
    status, report = report_of(fuzz, *TWO_FAULTS, "--waivers", "all")
    assert (status, report["failures"], report["waived"] > 0) == (0, [], True)


def test_waived_crashes_do_not_pass_for_a_search(fuzz, tmp_path):
    (tmp_path / "known").write_text("answer.crashed")
    status, output, _ = fuzz("--impl", command_for("misbehaving", "exits"), "--waivers", "known", "--seconds", "600")
    assert (status, "ended early" in output) == (1, True)


def test_any_case_replays_as_a_graph_to_compile(fuzz, tmp_path):
    case = next(case for case in load_cases() if case.expect == "ok" and "ownership.not-owned" in case.rules)
    (tmp_path / "case.json").write_bytes(encode(case))
    assert [fuzz("--replay", "case.json", *impl)[0] for impl in ((), TWO_FAULTS)] == [0, 1]


def test_a_case_that_was_made_from_a_failure_replays(tmp_path):
    case = {"name": "n", "graph": Graph((), ()), "expect": "ok", "rules": [], "x-target": "declarations"}
    (tmp_path / "case.json").write_bytes(encode(case | {"x-options": {"alias": True}}))
    assert read_trial(tmp_path / "case.json").options == {"alias": True}
