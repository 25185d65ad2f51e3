"""What the z3 engine gives beyond a verdict: witnesses, SMT-LIB, and a refusal when it cannot tell."""

import pytest
import z3
from msgspec.structs import replace

from syncproof_conformance.cases import load_cases
from syncproof_model import smt
from syncproof_model.documents import (
    Barrier,
    Counts,
    Graph,
    Placement,
    Receipt,
    Repeat,
    Signal,
    Submission,
    Task,
    Unavailable,
    Wait,
)
from syncproof_model.rules import RULES
from syncproof_model.smt import solver
from syncproof_model.smt.faults import MOST_REPORTED
from tests.model.plans import (
    ALL,
    COPY_IN,
    COPY_OUT,
    LOAD,
    STORE,
    barrier,
    buffer,
    graph,
    image,
    on_one_queue,
    packet,
    plan,
    use,
)

CASES = load_cases()
WRITE_THEN_READ = graph([buffer("b")], write=use("b", COPY_IN), read=use("b", LOAD))


def only_violation(graph, plan):
    (violation,) = smt.check(graph, plan).violations
    return violation


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_gets_its_verdict_from_the_engine_and_from_its_smtlib(case):
    verdict = smt.check(case.graph, case.plan, case.receipt)
    assert case.is_met_by(verdict), verdict
    assert smt.is_right(case.graph, case.plan, case.receipt) == verdict.ok
    for violation in verdict.violations:
        assert violation.message and violation.witness.events and violation.anchor == RULES[violation.rule].anchor
    independent = z3.SolverFor("QF_FD")
    independent.from_string(smt.to_smtlib(case.graph, case.plan, case.receipt))
    assert independent.check() == (z3.unsat if verdict.ok else z3.sat)


def test_a_missing_wait_has_an_order_of_packets_that_keeps_the_other_waits():
    packets = packet("gfx0", "write"), packet("copy0", signal=1), packet("gfx1", "read", waits=[Wait("copy0", 1)])
    violation = only_violation(WRITE_THEN_READ, plan(*packets))
    assert (violation.rule, violation.resource) == ("hazard.read-after-write", "b")
    assert (violation.tasks, violation.queues) == (("write", "read"), ("gfx0", "gfx1"))
    assert violation.witness.packets == ((0, 1), (0, 2), (0, 0))
    assert ["'read'" in event for event in violation.witness.events] == [False, True, False]


def test_the_witness_follows_the_list_when_the_reader_is_submitted_first():
    violation = only_violation(WRITE_THEN_READ, plan(packet("gfx1", "read"), packet("gfx0", "write")))
    assert (violation.rule, violation.witness.packets) == ("hazard.read-after-write", ((0, 0), (0, 1)))


@pytest.mark.parametrize(
    ("between", "words"),
    [
        ([], "no chain of dependencies orders them"),
        ([barrier(None, "COPY", "COMPUTE_SHADER")], "nothing makes the write available"),
        ([barrier(None, COPY_IN, "COMPUTE_SHADER")], "nothing makes the write visible to SHADER_STORAGE_READ"),
        ([barrier(None, "COPY", LOAD), barrier(None, COPY_IN, "")], "no chain leads from the barrier"),
    ],
)
def test_a_fault_within_a_queue_is_named_and_has_no_order_of_packets(between, words):
    violation = only_violation(WRITE_THEN_READ, on_one_queue("write", *between, "read"))
    assert words in violation.message
    assert violation.witness.packets == ()


def test_a_deadlock_names_its_cycle_and_not_the_packets_behind_it():
    packets = (
        packet("copy0", waits=[Wait("gfx0", 1)]),
        packet("gfx0", waits=[Wait("gfx1", 1)], signal=1),
        packet("gfx1", waits=[Wait("gfx0", 1)], signal=1),
    )
    assert set(only_violation(Graph((), ()), plan(*packets)).queues) == {"gfx0", "gfx1"}


def test_a_strict_reading_does_not_hide_a_plain_hazard_of_the_same_reader():
    twin = use("b", STORE, concurrent=True)
    tasks = graph([buffer("b")], chained=twin, racing=twin, read=use("b", COPY_OUT))
    packets = (
        packet("gfx0", "chained", barrier(None, "COMPUTE_SHADER", "COPY"), signal=Signal(1, ("COPY",))),
        packet("gfx0", "racing"),
        packet("gfx1", "read", waits=[Wait("gfx0", 1)]),
    )
    found = {violation.tasks[0]: violation.rule for violation in smt.check(tasks, plan(*packets)).violations}
    assert found == {"chained": "hazard.semaphore-scope", "racing": "hazard.read-after-write"}


def test_a_long_list_of_faults_is_cut_short_and_says_so():
    readers = {f"read{n}": use("b", LOAD) for n in range(MOST_REPORTED + 5)}
    tasks = graph([buffer("b")], write=use("b", COPY_IN), **readers)
    *listed, last = smt.check(tasks, on_one_queue("write", *readers)).violations
    assert len({violation.name for violation in listed}) == MOST_REPORTED
    assert "more such faults" in last.message


@pytest.mark.parametrize(("awaited", "rules"), [(1, ["receipt.join"]), (2, []), (4, [])])
def test_a_join_is_judged_by_the_signal_that_meets_its_wait(awaited, rules):
    packets = packet("gfx1", signal=1), packet("gfx1", signal=4), packet("gfx0", join=True)
    plain = Counts(0, 0, 0, 0, 0)
    joining = Submission(2, True, Counts(1, 1, 0, 0, 0), (Wait("gfx1", awaited),))
    receipt = Receipt((Submission(0, True, plain), Submission(1, True, plain), joining))
    assert [violation.rule for violation in smt.check(Graph((), ()), plan(*packets), receipt).violations] == rules


def test_a_wait_that_looks_beyond_the_unrolled_frames_needs_its_signal_too():
    looping = plan(packet("gfx0", waits=[Wait("gfx0", 2, frames_ago=50)], signal=1), repeat=Repeat(1))
    assert {v.rule for v in smt.check(Graph((), ()), looping).violations} == {"timeline.never-signalled"}


@pytest.mark.parametrize(
    ("first", "second", "rules"),
    [
        (use("b", COPY_IN), use("b", LOAD), ["receipt.dependency"]),
        (use("b", COPY_IN, bytes=(0, 4)), use("b", LOAD, bytes=(4, 4)), []),
        (use("b", STORE, concurrent=True), use("b", STORE, concurrent=True), []),
        (use("b", LOAD), use("b", LOAD), []),
    ],
)
def test_a_packet_may_be_accepted_without_an_earlier_one_unless_they_conflict(first, second, rules):
    tasks = graph([buffer("b")], first=first, second=second)
    both = plan(packet("gfx0", "first", barrier(None, ALL, ALL)), packet("gfx0", "second"))
    receipt = Receipt((Submission(1, True, Counts(0, 0, 0, 0, 0)),))
    assert [violation.rule for violation in smt.check(tasks, both, receipt).violations] == rules


def lines_for(graph, plan):
    return smt.to_smtlib(graph, plan).count("\n")


def test_the_size_of_a_buffer_costs_nothing():
    huge = replace(WRITE_THEN_READ, resources=(buffer("b", 64 << 40),))
    safe = on_one_queue("write", barrier("b", COPY_IN, LOAD), "read", memory=(Placement("b", 0, 0, 64 << 40),))
    assert lines_for(huge, safe) == lines_for(WRITE_THEN_READ, safe)


def test_many_concurrent_writers_and_readers_cost_their_sum():
    def size(count):
        writers = {f"w{n}": use("b", STORE, concurrent=True) for n in range(count)}
        readers = {f"r{n}": use("b", LOAD) for n in range(count)}
        tasks = graph([buffer("b")], **writers, **readers)
        return len(smt.to_smtlib(tasks, on_one_queue(*writers, barrier(None, ALL, ALL), *readers)))

    assert size(80) < 2.2 * size(40)


def test_a_name_cannot_write_smtlib():
    tasks = Graph((), (Task("x\n(assert false)\r(assert false)"),))
    script = smt.to_smtlib(tasks, plan())
    assert "(assert false)" not in script.splitlines()
    assert "plan.missing" in script


def test_a_time_out_is_not_ok():
    with pytest.raises(Unavailable, match="--timeout"):
        smt.check(WRITE_THEN_READ, on_one_queue("write", barrier("b", COPY_IN, LOAD), "read"), timeout=0)


def test_unknown_is_not_ok(monkeypatch):
    monkeypatch.setattr(solver.Process, "ask", lambda self, script, answers, hear: hear("unknown"))
    with pytest.raises(Unavailable, match="unknown"):
        smt.check(WRITE_THEN_READ, on_one_queue("write", barrier("b", COPY_IN, LOAD), "read"))


@pytest.mark.parametrize(
    ("entry", "rule"),
    [
        (Barrier(bytes=(0, 4)), "barrier.range"),
        (Barrier("b", previous=True), "barrier.range"),
        (Barrier("b", src_family=0), "barrier.family"),
        (Barrier("b", src_family=1, dst_family=2), "barrier.family"),
        (Barrier("b", old_layout="UNDEFINED", new_layout="GENERAL"), "barrier.layout"),
        (Barrier("i", old_layout="UNDEFINED", new_layout="PREINITIALIZED"), "barrier.layout"),
        (Barrier("i", old_layout="UNDEFINED", new_layout="DEPTH_ATTACHMENT_OPTIMAL"), "barrier.layout"),
        (Barrier("b", dst_stages=("HOST",), src_family=0, dst_family=1), "barrier.host-stage"),
    ],
)
def test_an_entry_that_is_not_valid_vulkan_breaks_one_rule(entry, rule):
    assert only_violation(Graph((buffer("b"), image("i")), ()), on_one_queue(entry)).rule == rule
