"""Every case gets its verdict, and every rule has its text, its cases and both engines."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from scripts import generate_rule_table, generate_tables
from syncproof_conformance.cases import load_cases
from syncproof_model import fast, smt
from syncproof_model.documents import TOPOLOGIES, Initial, decode, encode
from syncproof_model.documents.edits import apply_edits
from syncproof_model.rules import PLAN_RULES, RULES
from tests.model.plans import LOAD, STORE, barrier, buffer, graph, on_one_queue, use

ROOT = Path(__file__).parents[2]
CASES = load_cases()
WRONG = [case for case in CASES if case.expect != "ok"]

# What only the author or the device can decide.
ADVICE_ONLY = ["ownership.handoff", "queue.capability", "queue.pin", "barrier.family", "alias.span", "receipt."]


def named(case):
    return case.name


@pytest.mark.parametrize("case", CASES, ids=named)
def test_a_case_gets_its_verdict(case):
    verdict = fast.check(case.graph, case.plan, case.receipt)
    assert case.is_met_by(verdict), verdict
    assert verdict.ok == (not fast.broken_rules(case.graph, case.plan, case.receipt))
    assert decode(encode(case), type(case)) == case


@pytest.mark.parametrize("engine", [fast, smt], ids=["fast", "z3"])
@pytest.mark.parametrize("rule", PLAN_RULES)
def test_a_rule_has_a_passing_and_a_failing_case_in_each_engine(rule, engine):
    cases = [case for case in CASES if rule in case.rules]
    assert {case.expect == "ok" for case in cases} == {True, False}
    for case in cases:
        reported = {violation.rule for violation in engine.check(case.graph, case.plan, case.receipt).violations}
        assert not reported if case.expect == "ok" else rule in reported, case.name


@pytest.mark.parametrize("case", WRONG, ids=named)
def test_the_proposed_fix_makes_a_wrong_case_right(case):
    violations = fast.check(case.graph, case.plan, case.receipt).violations
    assert all(v.name and v.message and v.fix.text and v.anchor == RULES[v.rule].anchor for v in violations)
    if not any(violation.rule.startswith(tuple(ADVICE_ONLY)) for violation in violations):
        edits = [edit for violation in violations for edit in violation.fix.edits]
        assert fast.broken_rules(case.graph, apply_edits(case.plan, edits)) == []


def test_the_page_of_rules_is_current():
    assert (ROOT / "docs/spec/rules.md").read_text(encoding="utf-8") == generate_rule_table.generate()


def test_the_tables_are_those_of_the_registry():
    table = ROOT / "model/syncproof_model/tables/registry.json"
    assert table.read_text(encoding="utf-8") == generate_tables.render(generate_tables.generate()) + "\n"
    api = table.with_name("api.json").read_text(encoding="utf-8")
    assert api == generate_tables.render(generate_tables.generate_api()) + "\n"


@pytest.mark.parametrize("engine", [fast, smt], ids=["fast", "z3"])
def test_a_read_excuses_only_the_bytes_that_it_reads(engine):
    case = next(case for case in CASES if case.name == "write is only ordered after the reader of an earlier write")
    write, read, overwrite = case.graph.tasks
    half = replace(read, uses=(replace(read.uses[0], bytes=(0, 512)),))
    verdict = engine.check(replace(case.graph, tasks=(write, half, overwrite)), case.plan)
    (violation,) = verdict.violations
    assert (violation.rule, violation.ranges[0].bytes) == ("hazard.write-not-visible", (512, 512))


@pytest.mark.parametrize("engine", [fast, smt], ids=["fast", "z3"])
@pytest.mark.parametrize(("shown", "rule"), [(LOAD, "hazard.write-not-visible"), (STORE, "hazard.read-after-write")])
def test_a_finding_names_the_half_of_an_update_that_cannot_see_the_write(engine, shown, rule):
    tasks = graph([buffer("b")], write=use("b", STORE), update=use("b", f"{LOAD}|SHADER_STORAGE_WRITE"))
    (violation,) = engine.check(tasks, on_one_queue("write", barrier("b", STORE, shown), "update")).violations
    assert violation.rule == rule


def test_a_transfer_that_needs_a_new_packet_gets_one():
    case = next(case for case in CASES if case.name == "fill then copy with a memory barrier")
    elsewhere = [replace(resource, lifetime="imported", initial=Initial(family=1)) for resource in case.graph.resources]
    reading = replace(case.graph.tasks[0], uses=(replace(case.graph.tasks[0].uses[0], partial=True),))
    graph = replace(case.graph, resources=tuple(elsewhere), tasks=(reading, *case.graph.tasks[1:]))
    plan = replace(case.plan, queues=TOPOLOGIES["discrete"].queues)
    fixed = apply_edits(plan, [edit for each in fast.check(graph, plan).violations for edit in each.fix.edits])
    assert (fast.broken_rules(graph, fixed), [each.queue for each in fixed.packets]) == ([], ["comp0", "gfx0"])
