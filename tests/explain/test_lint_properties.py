"""Lint against the slow and obvious way: one whole check for each change."""

import random
from functools import cache
from math import inf

import pytest
from msgspec.structs import astuple, replace

from benchmarks.lint import FULL_BARRIER, with_full_barriers
from syncproof.compiler import analyse
from syncproof_conformance.cases import load_cases
from syncproof_model import smt
from syncproof_model.documents import Barrier, Command, Wait, resolve_graph, resolve_plan
from syncproof_model.documents.plan import barriers_in
from syncproof_model.fast import broken_rules
from syncproof_model.lint import lint
from syncproof_model.lint.dependencies import weaken_dependencies
from syncproof_model.lint.sites import changed, is_barrier_write, sites_of
from syncproof_tools.explain.costs import cost_of, lower_bounds
from tests.explain.scenes import generated, workload

SUBJECTS = [(style, seed) for style in ("foreign", "reference") for seed in range(80)]
RIGHT_CASES = [case for case in load_cases() if case.expect == "ok"]


def assert_lean(graph, plan):
    graph = resolve_graph(graph)
    plan = resolve_plan(graph, plan)
    assert broken_rules(graph, changed(plan, weaken_dependencies(graph, plan, inf).changes)) == [], (
        "a chain is not real"
    )
    advice, lean = lint(graph, plan)
    assert broken_rules(graph, lean) == []

    places = {str(site): site for site, _, _ in sites_of(plan)}
    edits = [edit for item in advice for edit in item.edits]
    assert len({edit.place for edit in edits}) == len(edits)
    assert changed(plan, {places[edit.place]: edit.by for edit in edits}) == lean

    for site, _, item in sites_of(lean):
        assert is_barrier_write(item) or broken_rules(graph, changed(lean, {site: None})), f"{site} could go too"
    return lean


@pytest.mark.parametrize(("style", "seed"), SUBJECTS)
def test_all_advice_together_leaves_a_right_plan_from_which_nothing_can_go(style, seed):
    graph, plan = generated(style, seed)
    lean = assert_lean(graph, plan)
    assert seed % 4 or smt.is_right(graph, lean)


@pytest.mark.parametrize("case", RIGHT_CASES, ids=lambda case: case.name)
def test_every_right_case_stays_right_in_both_engines(case):
    assert smt.is_right(case.graph, assert_lean(case.graph, case.plan))


@pytest.mark.parametrize(("style", "seed"), SUBJECTS)
def test_no_plan_beats_a_lower_bound(style, seed):
    graph, plan = generated(style, seed)
    graph = resolve_graph(graph)
    lean = lint(graph, plan).plan
    cost, bound = cost_of(graph, lean), lower_bounds(graph, lean)
    assert all(spent >= least - 1e-9 for spent, least in zip(astuple(cost), astuple(bound), strict=True)), (cost, bound)


@cache
def lean_workload():
    graph, plan = workload("frame", 1000)
    return graph, lint(graph, plan).plan


def test_entries_and_waits_planted_all_over_a_large_plan_are_all_found():
    graph, lean = lean_workload()
    draw, packets, signalled = random.Random(0), [], {}
    entries = [entry for entry in barriers_in(lean.packets) if not is_barrier_write(entry)]
    for packet in lean.packets:
        commands = list(packet.commands)
        stray = Barrier(draw.choice(entries).resource, ("COPY",), ("TRANSFER_WRITE",), ("COPY",), ("TRANSFER_READ",))
        commands.insert(draw.randint(0, len(commands)), Command(barriers=(draw.choice([FULL_BARRIER, stray]),)))
        waits = tuple(Wait(queue, value) for queue, value in signalled.items() if draw.random() < 0.3)
        packets.append(replace(packet, commands=tuple(commands), waits=packet.waits + waits))
        if packet.signal:
            signalled[packet.queue] = packet.signal.value
    padded = replace(lean, packets=tuple(packets))
    stripped = lint(graph, padded).plan
    assert len(list(sites_of(padded))) > len(list(sites_of(lean))) + 100
    assert len(list(sites_of(stripped))) <= len(list(sites_of(lean)))
    assert cost_of(graph, stripped).makespan <= cost_of(graph, lean).makespan


@pytest.mark.parametrize("where", [0.0, 0.5, 0.99])
def test_one_planted_entry_and_one_planted_wait_are_the_only_advice(where):
    graph, lean = lean_workload()
    waiting = [number for number, packet in enumerate(lean.packets) if packet.waits]
    number = waiting[int(where * len(waiting))]
    packet = lean.packets[number]
    padded = replace(
        packet, waits=packet.waits + packet.waits[:1], commands=(Command(barriers=(FULL_BARRIER,)), *packet.commands)
    )
    advice = lint(graph, replace(lean, packets=(*lean.packets[:number], padded, *lean.packets[number + 1 :]))).advice
    assert [(item.kind, item.edits[0].place.split("]")[0]) for item in advice if item.kind.startswith("needless")] == [
        ("needless-wait", f"$.packets[{number}"),
        ("needless-barrier", f"$.packets[{number}"),
    ]


def test_full_barriers_are_stripped_to_the_fewest_that_the_order_of_tasks_allows():
    graph, plan = workload("ranges", 1000, "single")
    analysis, fewest, unflushed = analyse(graph), 0, set()
    for task in (command.task for packet in plan.packets for command in packet.commands if command.task):
        if any(dependency.earlier in unflushed for dependency in analysis.predecessors(task)):
            fewest, unflushed = fewest + 1, set()
        unflushed.add(task)
    assert cost_of(graph, lint(graph, with_full_barriers(plan)).plan).barrier_calls == fewest
