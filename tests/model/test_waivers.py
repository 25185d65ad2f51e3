"""A waiver lets its own finding pass, and hides no other."""

import random
from itertools import combinations

import pytest

from benchmarks.agreement import generated
from syncproof_model import fast, smt
from syncproof_model.documents import Counts, Receipt, Submission, Wait
from syncproof_model.waivers import Waiver, Waivers
from tests.model.plans import COPY_IN, LOAD, STORE, buffer, graph, on_one_queue, packet, plan, use

engines = pytest.mark.parametrize("engine", [fast, smt], ids=["fast", "z3"])
RACE = graph([buffer("a b"), buffer("c")], write=use("a b", COPY_IN), read=use("a b", LOAD), other=use("c", LOAD))
NAME = "hazard.read-after-write:a_b:write:read"


def waiving(*names):
    return Waivers(Waiver(name, "", line) for line, name in enumerate(names))


class WaivesAll(Waivers):
    """Collects the unmerged, exhaustive list of findings."""

    def __bool__(self):
        return True

    def covers(self, *names):
        return True

    def mentions(self, resource):
        return True


def all_findings(engine, document, planned):
    waivers = WaivesAll()
    assert engine.check(document, planned, waivers=waivers).ok
    return waivers.waived


@engines
@pytest.mark.parametrize("seed", range(12))
def test_without_barriers_every_conflicting_pair_needs_its_own_waiver(engine, seed):
    rng = random.Random(seed)
    ways = {f"t{n}": rng.choice([COPY_IN, STORE, LOAD]) for n in range(5)}
    document = graph([buffer("b")], **{name: use("b", how) for name, how in ways.items()})
    names = {
        f"hazard.{'read' if second == LOAD else 'write'}-after-{'read' if first == LOAD else 'write'}:b:{a}:{b}"
        for (a, first), (b, second) in combinations(ways.items(), 2)
        if (first, second) != (LOAD, LOAD)
    }
    planned = on_one_queue(*ways)
    assert engine.check(document, planned, waivers=waiving(*names)).ok
    for name in names:
        assert [v.name for v in engine.check(document, planned, waivers=waiving(*names - {name})).violations] == [name]


@engines
def test_a_mutant_passes_only_when_all_its_findings_are_waived(engine):
    tried = 0
    for sample in (sample for seed in range(60 if engine is fast else 15) for sample in generated(seed)):
        names = sorted(all_findings(engine, sample.graph, sample.plan))
        assert bool(names) == bool(fast.broken_rules(sample.graph, sample.plan))
        assert engine.check(sample.graph, sample.plan, waivers=waiving(*names)).ok
        for name in random.Random(0).sample(names, min(len(names), 3)):
            tried += 1
            assert not engine.check(sample.graph, sample.plan, waivers=waiving(*set(names) - {name})).ok, name
    assert tried > 20


@engines
def test_waiving_a_rule_switches_off_no_other(engine):
    stuck = plan(packet("gfx0", "write", "read", "other", waits=[Wait("comp0", 5)]))
    assert [v.name for v in engine.check(RACE, stuck, waivers=waiving("timeline.never-signalled")).violations] == [NAME]


@engines
def test_a_waived_plan_still_has_its_receipt_checked(engine):
    document = graph(
        [buffer("a b"), buffer("c", sharing="concurrent")],
        write=use("a b", COPY_IN),
        read=use("a b", LOAD),
        fill=use("c", COPY_IN),
        other=use("c", LOAD),
    )
    planned = plan(packet("gfx0", "write", "read", "fill", signal=1), packet("comp0", "other", waits=[Wait("gfx0", 1)]))
    dropped = Receipt((Submission(0, True, Counts(0, 0, 0, 0, 0)), Submission(1, True, Counts(1, 0, 0, 0, 1))))
    assert engine.check(document, planned, waivers=waiving(NAME)).ok
    assert [v.rule for v in engine.check(document, planned, dropped, waivers=waiving(NAME)).violations] == [
        "receipt.unsafe"
    ]
