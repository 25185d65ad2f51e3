"""What the suite passes and fails, and how it says so."""

import json
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from syncproof_conformance.replay import Replayer
from syncproof_conformance.suite import judges
from syncproof_conformance.suite.catalogue import all_tests, select
from syncproof_conformance.suite.runner import Runner, Settings
from syncproof_model.documents import Case, Unavailable, read
from syncproof_model.fast import check
from syncproof_model.waivers import Waivers
from tests.conform.engines import ENGINES, command_for

FILL_THEN_READ = "pairs/buffer/COPY.TRANSFER_WRITE/COMPUTE_SHADER.SHADER_STORAGE_READ"


def only(*patterns):
    return [word for pattern in patterns for word in ("--only", pattern)]


def run_in_process(engine, pattern, folder):
    runner = Runner(ENGINES[engine], Settings(failures=folder), Waivers())
    try:
        return [runner.run(test) for test in select(all_tests(0, 1, is_reference=False), [pattern])]
    finally:
        runner.device.close()


def test_the_reference_passes_some_of_every_part(syncproof, tmp_path):
    parts = ["verdicts", "cases", "invalid", FILL_THEN_READ, "graphs/generated/0", "receipts/0", "device/discrete/0"]
    ran = syncproof("conform", "--json", *only(*parts))
    assert (ran.status, ran.report["ok"]) == (0, True), ran.out
    assert {result["outcome"] for result in ran.report["results"]} == {"passed"}
    assert not list(tmp_path.iterdir())


def test_the_reference_passes_through_its_adapter(syncproof):
    impl = shlex.join([sys.executable, "-m", "syncproof_conformance.adapter"])
    ran = syncproof("conform", "--json", "--impl", impl, *only("invalid", "graphs/generated/0", "receipts/0"))
    assert {result["outcome"] for result in ran.report["results"]} == {"passed"}, ran.out


@pytest.mark.parametrize("pattern", [FILL_THEN_READ, "graphs/discrete/0", "device/discrete/0"])
@pytest.mark.parametrize("engine", ["drops-a-barrier", "drops-a-wait", "drops-a-transfer"])
def test_a_dropped_barrier_wait_or_transfer_fails_and_shrinks_to_a_case(engine, pattern, tmp_path):
    (result,) = run_in_process(engine, pattern, tmp_path)
    assert result.outcome == "wrong"
    case = read(result.file, Case)
    assert len(case.graph.tasks) <= 3
    assert case.expect != "ok" and case.is_met_by(check(case.graph, case.plan))


def test_the_device_catches_a_dropped_wait_without_the_model(monkeypatch, tmp_path):
    monkeypatch.setattr(judges, "judge_answer", lambda *_: None)
    monkeypatch.setattr(judges, "Reference", type(None))  # as for others' plans, the layer's hazards do not count
    monkeypatch.setattr("syncproof_conformance.suite.runner.smallest", lambda failure, *_, **__: failure)
    results = run_in_process("drops-a-wait", "device/discrete", tmp_path)
    assert any(result.outcome == "wrong" and " found " in result.why for result in results)


@pytest.mark.parametrize(
    ("engine", "pattern", "rule"),
    [("accepts-anything", "invalid", "answer.accepted"), ("elides-every-wait", "receipts/0", "receipt.unsafe")],
)
def test_other_faults_fail_under_their_own_rule(engine, pattern, rule, tmp_path):
    results = run_in_process(engine, pattern, tmp_path)
    assert {(result.outcome, result.findings[0].rule) for result in results} == {("wrong", rule)}


def test_a_wrong_verdict_and_a_lifecycle_fault_fail_and_replay(syncproof, monkeypatch):
    monkeypatch.setattr(judges, "check", lambda *documents: replace(check(*documents), ok=False))
    monkeypatch.setattr("syncproof_conformance.lifecycle.check_lifecycle", lambda seed: "the steps")
    for test in ("verdicts/after-is-met-by-submission-order", "lifecycle/0"):
        (result,) = syncproof("conform", "--json", *only(test)).report["results"]
        assert result["outcome"] == "wrong"
        assert syncproof(*shlex.split(result["replay"])[1:]).status == 1


def test_a_failure_replays_with_the_printed_command_until_it_is_fixed(syncproof):
    ran = syncproof("conform", "--impl", command_for("engines", "drops-a-wait"), *only(FILL_THEN_READ))
    assert ran.status == 1
    replay = shlex.split(ran.out.partition("replay: ")[2].splitlines()[0])[1:]
    assert syncproof(*replay).status == 1
    assert syncproof(*replay[:-1], command_for("engines", "right")).status == 0


def test_a_failure_that_cannot_be_saved_is_still_reported(tmp_path):
    (tmp_path / "file").touch()
    (result,) = run_in_process("drops-a-wait", FILL_THEN_READ, tmp_path / "file" / "folder")
    assert result.outcome == "wrong" and "not saved" in result.why and "--only" in result.replay


@pytest.mark.parametrize("mode", ["supports-nothing", "refuses-only-bad-graphs"])
def test_a_run_in_which_nothing_was_supported_does_not_pass(syncproof, mode):
    ran = syncproof("conform", "--impl", command_for("misbehaving", mode), *only("cases", "invalid"))
    assert ran.status == 1 and "nothing was tested" in ran.out


def test_a_hopeless_implementation_ends_the_run_and_its_words_stay_text(syncproof):
    ran = syncproof("conform", "--no-device", "--impl", command_for("misbehaving", "exits"), "--junit", "junit.xml")
    assert ran.status == 1 and "ended early" in ran.out
    assert r"out of descriptors \x1b[31m[bold]\x00" in ran.out
    error = ElementTree.parse("junit.xml").find(".//error")
    assert error.get("type") == "answer.crashed" and "out of descriptors" in error.text


def test_reports_give_results_by_rule(syncproof):
    impl = command_for("engines", "drops-a-wait")
    selection = only(FILL_THEN_READ, "invalid/unknown-stage")
    syncproof("conform", "--impl", impl, *selection, "--junit", "junit.xml", "--report", "report.json")
    report, junit = json.loads(Path("report.json").read_text()), ElementTree.parse("junit.xml").getroot()
    broken = {rule for rule, tests in report["rules"].items() if tests["failed"] == [FILL_THEN_READ]}
    assert broken and report["rules"]["plan.missing"] == {"failed": [], "waived": []}
    assert (report["ok"], report["counts"]["passed"], report["counts"]["wrong"]) == (False, 1, 1)
    assert {case.get("name") for case in junit.find("testsuite[@name='rules']")} == broken
    assert [(s.get("name"), s.get("tests"), s.get("failures")) for s in junit][:2] == [
        ("invalid", "1", "0"),
        ("pairs", "1", "1"),
    ]


def test_without_a_device_the_run_says_what_it_left_out(syncproof, monkeypatch):
    def no_device(*_):
        raise Unavailable("no driver")

    monkeypatch.setattr(Replayer, "run", no_device)
    ran = syncproof("conform")
    assert ran.status == 3 and "no driver" in ran.err and "--no-device" in ran.err
    ran = syncproof("conform", "--no-device", *only("cases", "device"))
    assert ran.status == 0 and "NOT RUN" in ran.out and "7 not run" in ran.out
    assert syncproof("conform", "--no-device", *only("device")).status == 1


def test_shards_share_out_every_test_once(syncproof):
    shards = [syncproof("conform", "--list", "--shard", f"{number}/3").out.split() for number in (1, 2, 3)]
    everything = syncproof("conform", "--list").out.split()
    assert sorted(name for names in shards for name in names) == sorted(set(everything))


@pytest.mark.parametrize(
    "arguments",
    [
        ["--shard", "0/3"],
        ["--shard", "4/3"],
        ["--shard", "half"],
        ["--shard", "1/100000"],
        ["--only", "nothing"],
        ["--waivers", "missing.txt"],
        ["--replay", "missing.json"],
        ["--impl", "./missing"],
        ["--junit", "missing/junit.xml"],
        ["--device", "gpu", "--no-device"],
    ],
    ids=" ".join,
)
def test_bad_arguments_are_invalid_input(syncproof, arguments):
    ran = syncproof("conform", *arguments)
    assert ran.status == 2 and ran.err.startswith("syncproof: ")


@pytest.mark.parametrize(
    "command", [("conform", "--no-device", "--shard=1/400"), ("fuzz", "--seconds=0", "--corpus=.")]
)
def test_a_crash_before_the_first_trial_is_not_lost(syncproof, command):
    ran = syncproof(*command, "--impl", command_for("engines", "crashes-once"))
    assert ran.status == 1 and "answer.crashed, while" in ran.out and "only the first time" in ran.out
