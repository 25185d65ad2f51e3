"""What `view` writes. `test_view_in_browser.py` looks at it."""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from syncproof_conformance.cases import load_cases
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.mutate import mutate
from syncproof_model.documents import (
    Counts,
    Receipt,
    Repeat,
    Submission,
    Wait,
    resolve_graph,
    resolve_plan,
    resolve_receipt,
)
from syncproof_model.fast import check
from syncproof_tools.view import render_page, witnesses
from tests.explain.scenes import ACROSS_FRAMES, CHAIN, chain_plan, generated, run_without_a_needed_wait, save, workload
from tests.model.plans import STORE, barrier, packet, plan


def page_of(graph, plan, receipt=None, *, by_z3=False):
    graph = resolve_graph(graph)
    plan = resolve_plan(graph, plan)
    receipt = receipt and resolve_receipt(graph, plan, receipt)
    verdict, remark = witnesses.illustrated_verdict(graph, plan, receipt, by_z3=by_z3)
    return render_page(graph, plan, verdict, receipt, remark)


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def assert_drawable(data):
    lane_ends = {}
    for drawn in data["packets"]:
        assert lane_ends.get(drawn["lane"], 0) <= drawn["start"] < drawn["end"]
        lane_ends[drawn["lane"]] = drawn["end"]
    for block in data["blocks"]:
        assert (
            data["packets"][block["packet"]]["start"]
            < block["start"]
            < block["end"]
            < data["packets"][block["packet"]]["end"]
        )


@pytest.mark.parametrize("by_z3", [False, True])
@pytest.mark.parametrize("case", load_cases(), ids=lambda case: case.name)
def test_every_case_is_drawn_with_its_verdict(case, by_z3):
    data = data_of(page_of(case.graph, case.plan, case.receipt, by_z3=by_z3))
    assert_drawable(data)
    assert bool(data["violations"]) == (case.expect != "ok")
    assert not data["without_witness"]
    fixes = [found.fix.text.split("\n") for found in check(case.graph, case.plan, case.receipt).violations]
    assert all(fix in [found["fix"] for found in data["violations"]] for fix in fixes)
    assert all(found["witness"] for found in data["violations"] if found["rule"].endswith(("-read", "-write")))


@pytest.mark.parametrize("style", ["foreign", "reference"])
@pytest.mark.parametrize("seed", range(40))
def test_any_mutant_is_drawn(style, seed):
    graph, mutant = generated(style, seed)
    for round in range(3):
        _, mutant = mutate(Seeded(seed * 3 + round), graph, mutant)
    data = data_of(page_of(graph, mutant))
    assert_drawable(data)
    assert [found["rule"] for found in data["violations"]] == [found.rule for found in check(graph, mutant).violations]


def test_a_packet_is_drawn_after_the_one_that_it_waits_for_whatever_the_host_order():
    right = chain_plan()
    waiting, signalling = data_of(page_of(CHAIN, replace(right, packets=right.packets[::-1])))["packets"]
    assert waiting["waits"][0]["source"] == 1
    assert waiting["start"] > signalling["end"]


def test_a_repeating_plan_shows_its_waits_between_frames():
    first, second = chain_plan().packets
    packets = replace(first, waits=(Wait("gfx1", 1, frames_ago=1),)), second
    drawn = data_of(page_of(CHAIN, replace(chain_plan(), packets=packets, repeat=Repeat(2))))["packets"]
    assert [[wait["source"] for wait in each["waits"]] for each in drawn] == [[], [0], [0], [2]]


def test_a_receipt_marks_what_was_elided_rejected_or_never_submitted():
    needed, needless = Wait("gfx1", 1), Wait("gfx0", 0)
    submissions = Submission(0, True, Counts(0, 0, 0, 0, 0)), Submission(1, False, Counts(2, 1, 1, 0, 0), (needed,))
    longer = chain_plan(waits=(needed, needless))
    longer = replace(longer, packets=(*longer.packets, packet("copy0")))
    drawn = data_of(page_of(CHAIN, longer, Receipt(submissions)))["packets"]
    assert [each["unsent"] for each in drawn] == ["", "rejected", "not submitted"]
    assert [wait["state"] for wait in drawn[1]["waits"]] == ["emitted", "elided"]


def test_every_acquire_of_a_right_plan_leads_back_to_its_release():
    blocks = data_of(page_of(*workload("frame", 100)))["blocks"]
    acquires = [entry for block in blocks for entry in block["entries"] if entry["title"].startswith("acquire")]
    assert acquires
    for entry in acquires:
        assert entry["title"].replace("acquire", "release") in [e["title"] for e in blocks[entry["release"]]["entries"]]


def test_without_time_for_witnesses_the_page_still_has_the_fixes(monkeypatch):
    monkeypatch.setattr(witnesses, "_SECONDS_FOR_WITNESSES", 0)
    data = data_of(page_of(CHAIN, chain_plan(waits=())))
    assert "--engine z3" in data["without_witness"]
    assert data["violations"][0]["fix"]


@pytest.mark.parametrize("by_z3", [False, True])
def test_a_race_between_frames_is_marked_in_both(by_z3):
    data = data_of(page_of(ACROSS_FRAMES.graph, ACROSS_FRAMES.plan, by_z3=by_z3))
    blocks = [data["blocks"][number] for number in data["violations"][0]["blocks"]]
    marked = [(data["tasks"][block["task"]]["id"], data["packets"][block["packet"]]["section"]) for block in blocks]
    assert marked == [("cull", 0), ("upload", 1)]


def test_a_race_in_a_later_frame_of_a_run_brings_that_frame_into_the_picture():
    graph, plan, receipt = run_without_a_needed_wait(frame=5)
    data = data_of(page_of(graph, plan, receipt))
    (found,) = data["violations"]
    packet = data["packets"][found["nearest"]["packet"]]
    assert data["sections"][packet["section"]]["title"].startswith("frame 5")
    assert [wait["state"] for wait in packet["waits"]] == ["elided"]


def test_the_count_of_waits_is_that_of_the_receipt():
    graph, plan, receipt = run_without_a_needed_wait(frame=None)
    assert ["waits", "7 of 14 reached the driver in the receipt's 7 frames"] in data_of(page_of(graph, plan, receipt))[
        "facts"
    ]


def test_a_receipt_from_the_device_shows_what_it_elided(syncproof):
    graph, plan, _ = run_without_a_needed_wait(frame=None)
    save(graph=graph, plan=plan)
    assert syncproof("run", "graph", "--plan", "plan", "--frames", 2, "--receipt", "receipt").status == 0
    assert syncproof("view", "graph", "plan", "--receipt", "receipt", "-o", "page.html").status == 0
    data = data_of(Path("page.html").read_text(encoding="utf-8"))
    assert ["waits", "2 of 4 reached the driver in the receipt's 2 frames"] in data["facts"]
    assert [wait["state"] for each in data["packets"] for wait in each["waits"]] == ["emitted", "elided"] * 2


def test_the_page_refers_to_nothing_outside_itself():
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", page_of(CHAIN, chain_plan(waits=())))


@pytest.mark.parametrize(
    ("given", "status"),
    [
        (chain_plan(), 0),
        (chain_plan([barrier("blurred", STORE, "", bytes=(4096, 4))]), 1),
        (plan(packet("gfx0", "fill", waits=[Wait("gfx0", 1)], signal=1)), 1),
        (plan(packet("gfx0", "unknown")), 2),
    ],
)
@pytest.mark.parametrize("engine", ["fast", "z3"])
def test_the_command_draws_any_plan_that_it_can_read(syncproof, given, status, engine):
    save(graph=CHAIN, plan=given)
    assert syncproof("view", "graph", "plan", "-o", "page.html", "--engine", engine).status == status
    assert Path("page.html").exists() == (status != 2)
