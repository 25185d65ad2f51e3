"""Foreign plans are right and varied; each mutation changes something, and gets the verdict that it promises."""

from functools import cache

import pytest

from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import EVERYTHING
from syncproof_fuzz.foreign import FEATURES, foreign_plan
from syncproof_fuzz.generate import problem
from syncproof_fuzz.mutate import MUTATIONS, RECEIPT_MUTATIONS, Subject, mutate
from syncproof_fuzz.targets.checkers import answered
from syncproof_fuzz.trees import parts, put
from syncproof_model.documents import TOPOLOGIES, Barrier, Graph, Plan, Signal, Wait, decode, encode
from syncproof_model.fast import broken_rules

ENOUGH = 12


@cache
def foreign_plans():
    made = [(choices, problem(choices, FEATURES, 6)) for choices in map(Seeded, range(200))]
    return [(asked.graph, foreign_plan(choices, asked.graph, asked.topology)) for choices, asked in made]


@cache
def right_answers():
    return [answered(Seeded(seed), EVERYTHING, 6, with_receipt=True)[0] for seed in range(250)]


def mutants(mutation, field):
    """The rules that each of the first few mutants of the plan or the receipt breaks."""
    found = []
    for seed, trial in enumerate(right_answers()):
        original = getattr(trial, field)
        changed = mutation.applied_to(Subject(Seeded(seed), trial.graph, trial.plan, original))
        if changed != original:
            assert decode(encode(changed), type(changed)) == changed
            documents = (changed,) if field == "plan" else (trial.plan, changed)
            found.append(broken_rules(trial.graph, *documents))
        if len(found) >= ENOUGH and (mutation.expect or any(found)):
            break
    return found


def test_foreign_plans_are_right():
    assert [rules for graph, plan in foreign_plans() if (rules := broken_rules(graph, plan))] == []


def waits_before_its_signal(plan):
    signalled = set()
    for packet in plan.packets:
        if any((wait.queue, wait.value) not in signalled for wait in packet.waits):
            return True
        signalled.add((packet.queue, packet.signal and packet.signal.value))
    return False


SHAPES = {
    "global barrier": lambda plan: any(not entry.resource for _, entry in parts(plan, Barrier)),
    "availability alone": lambda plan: any(e.src_access and not e.dst_access for _, e in parts(plan, Barrier)),
    "stage-limited wait": lambda plan: any("ALL_COMMANDS" not in wait.stages for _, wait in parts(plan, Wait)),
    "stage-limited signal": lambda plan: any("ALL_COMMANDS" not in s.stages for _, s in parts(plan, Signal)),
    "wait for its own queue": lambda plan: any(w.queue == p.queue for p in plan.packets for w in p.waits),
    "wait before signal": waits_before_its_signal,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_foreign_plans_often_have_the_shape(shape):
    assert sum(SHAPES[shape](plan) for _, plan in foreign_plans()) >= 20


@pytest.mark.parametrize(
    ("field", "name"), [*(("plan", name) for name in MUTATIONS), *(("receipt", name) for name in RECEIPT_MUTATIONS)]
)
def test_a_mutation_keeps_its_promise(field, name):
    mutation = (MUTATIONS if field == "plan" else RECEIPT_MUTATIONS)[name]
    found = mutants(mutation, field)
    assert found
    if mutation.expect == "ok":
        assert not any(found)
    elif mutation.expect:
        assert all(any(rule.startswith(mutation.expect) for rule in rules) for rules in found)
    else:
        assert any(found), "it never makes a plan wrong"


def test_an_empty_plan_can_be_mutated():
    plan = Plan(TOPOLOGIES["single"].queues, ())
    _, mutant = mutate(Seeded(0), Graph((), ()), plan)
    assert mutant != plan


def test_put_replaces_removes_and_splices():
    _, plan = next((graph, plan) for graph, plan in foreign_plans() if plan.packets[0].signal)
    first, *rest = plan.packets
    assert put(plan, ("packets", 0)).packets == tuple(rest)
    assert put(plan, ("packets", 0), first, first).packets == (first, first, *rest)
    assert put(plan, ("packets", 0, "signal")).packets[0].signal is None
