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
from tests.explain.scenes import CHAIN, chain_plan, generated, save, workload
from tests.model.plans import STORE, barrier, packet, plan


def page_of(graph, plan, receipt=None, *, by_z3=False):
    graph = resolve_graph(graph)
    plan = resolve_plan(graph, plan)
    receipt = receipt and resolve_receipt(graph, plan, receipt)
    return render_page(graph, plan, witnesses.illustrated_verdict(graph, plan, receipt, by_z3=by_z3), receipt)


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
    assert data["out_of_time"]
    assert data["violations"][0]["fix"]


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
