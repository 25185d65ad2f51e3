"""`syncproof check GRAPH RECORDING`."""

import json

import pytest

from tests.conform.conftest import syncproof  # noqa: F401
from tests.declared.scenes import Scene, buffer, pointer, task, use
from tests.recordings.twins import STORED


@pytest.fixture
def check(syncproof, tmp_path):  # noqa: F811
    def run(*options, labels="xy", extra=False, cut=0):
        scene = Scene([buffer("a"), buffer("b")], task("x", use("a", STORED)), task("y"))
        a, b = scene.named("a"), scene.named("b")
        for label in labels:
            scene.run(label, *(("dispatch", pointer("write", a)) if label == "x" else ("fill", b) * extra))
            scene.commands.barrier(STORED, STORED)
        scene.submit()
        (tmp_path / "graph.json").write_text(json.dumps(scene.document))
        (tmp_path / "calls.jsonl").write_bytes(scene.stream.encoded()[: -cut or None])
        return syncproof("check", "graph.json", "calls.jsonl", *options)

    return run


def test_a_proof_says_what_it_trusts(check, engine):
    ran = check("--engine", engine)
    assert ran.status == 0 and ran.out.startswith("trusted: ") and ran.out.endswith("given what is trusted\n")
    report = check("--engine", engine, "--json").report
    assert report["proved"] and report["unchecked"] == [] and report["trusted"][0]["count"] == 1


def test_waivers_take_the_names_of_findings(check, tmp_path, engine):
    faulty = {"labels": "xyx", "extra": True}
    ran = check("--json", "--engine", engine, **faulty)
    names = [found["name"] for found in ran.report["violations"]]
    assert ran.status == 1 and names == ["use.undeclared:b:y/vkCmdFillBuffer", "use.missing:y"]
    (tmp_path / "waivers").write_text("\n".join(names))
    ran = check("--json", "--engine", engine, "--waivers", "waivers", **faulty)
    assert (ran.status, ran.report["waived"], ran.report["proved"]) == (0, 2, False)
    assert check("--waivers", "waivers").status == 1


def test_a_recording_that_is_cut_short_may_end_within_a_frame(check):
    ran = check("--json", labels="xyx", cut=9)
    assert ran.status == 0 and not ran.report["proved"]
    assert check(labels="xyxx", cut=9).status == 1


def test_the_graph_comes_first_and_has_no_receipt(check, syncproof):  # noqa: F811
    assert check("--receipt", "graph.json").status == 2
    ran = syncproof("check", "calls.jsonl", "graph.json")
    assert ran.status == 2 and "graph first" in ran.err
