"""Waivers hide known findings, and are reported once they hide nothing."""

from pathlib import Path

import pytest

from syncproof_conformance.suite.report import Result, summarize
from syncproof_fuzz.findings import Finding
from syncproof_model.documents import InvalidInput
from syncproof_model.waivers import Waiver, Waivers, read_waivers
from tests.conform.engines import command_for

TEST = "pairs/buffer/COPY.TRANSFER_WRITE/COPY.TRANSFER_READ"


def test_a_file_has_a_name_and_a_reason_on_each_line(tmp_path):
    path = tmp_path / "waivers.txt"
    path.write_bytes(b"\xef\xbb\xbf# known\r\n\r\nlayout.use  # the old path\r\nhazard:shadow map#2\r\n")
    waivers = read_waivers(path)
    assert waivers.stale() == [Waiver("layout.use", "the old path", 3), Waiver("hazard:shadow map#2", "", 4)]
    assert waivers.covers("layout.use:depth", "layout.use") and not waivers.covers("layout")
    assert [waiver.line for waiver in waivers.stale()] == [4]


def test_a_file_that_is_not_text_is_invalid_input(tmp_path):
    (tmp_path / "waivers.txt").write_bytes(b"ab\xff")
    with pytest.raises(InvalidInput, match=r"waivers\.txt: byte 2"):
        read_waivers(tmp_path / "waivers.txt")


def test_a_failure_is_waived_by_its_test_its_rules_or_its_findings(syncproof):
    def run(engine, *waived):
        Path("waivers.txt").write_text("\n".join(waived))
        impl = command_for("engines", engine)
        return syncproof("conform", "--json", "--only", TEST, "--impl", impl, "--waivers", "waivers.txt").report

    findings = run("drops-a-transfer", "layout.use")["results"][0]["findings"]
    for waived in ([TEST], ["pairs/buffer"], ["pairs/*/COPY.*"], [findings[0]["rule"]], ["ownership.*:*.exclusive:*"]):
        report = run("drops-a-transfer", *waived)
        assert (report["ok"], report["counts"]["waived"]) == (True, 1), waived
    named, *merged_with_it = run("drops-a-transfer", findings[0]["name"])["results"][0]["findings"]
    assert named["waived"] and merged_with_it and not any(finding.get("waived") for finding in merged_with_it)
    fixed = run("right", TEST)
    assert (fixed["ok"], fixed["stale_waivers"]) == (False, [TEST])


@pytest.mark.parametrize(
    ("other", "is_whole", "stale"),
    [("passed", True, ["layout.old"]), ("passed", False, []), ("not run", True, [])],
)
def test_a_rule_waiver_is_stale_only_if_every_test_ran(other, is_whole, stale):
    waived = Result("cases/a", "waived", 1, findings=(Finding("layout.use", "layout.use:a", "", waived=True),))
    waivers = Waivers([Waiver("layout.use", "", 1), Waiver("layout.old", "", 2)])
    report = summarize([waived, Result("cases/b", other)], "engine", 0, waivers, is_whole=is_whole)
    assert (report.stale_waivers, report.ok) == (stale, not stale)
    assert report.stale_waivers + report.unused_waivers == ["layout.old"]
