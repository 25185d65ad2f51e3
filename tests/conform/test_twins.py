"""Concurrent writes in different stages are twins only where the graph says so. The verdicts are model-labelled."""

import pytest
from msgspec.structs import replace

from syncproof.compiler import compile_graph
from syncproof_fuzz.features import CONTRACT
from syncproof_fuzz.generate import seeded_problem
from syncproof_model import fast, smt
from syncproof_model.documents import TOPOLOGIES, Barrier, Command, Graph, Packet, Plan, Resource, Task, Use

WRITE, READ = ("SHADER_STORAGE_WRITE",), ("SHADER_STORAGE_READ",)
ENGINES = pytest.mark.parametrize("check", [fast.check, smt.check], ids=["fast", "z3"])


def graph_of(*uses, across=False):
    tasks = (Task(f"t{n}", (Use("b", *use, concurrent=n < 2),)) for n, use in enumerate(uses))
    return Graph((Resource("b", "buffer", 256),), tuple(tasks), concurrent_across_stages=across)


def plan_of(*commands):
    made = (Command(each) if isinstance(each, str) else Command(barriers=(each,)) for each in commands)
    return Plan(TOPOLOGIES["single"].queues, (Packet("gfx0", commands=tuple(made)),))


@ENGINES
@pytest.mark.parametrize(
    ("second", "why", "may_be_twins"),
    [
        (("FRAGMENT_SHADER", WRITE), "their stages differ", True),
        (("COMPUTE_SHADER", READ + WRITE), "their accesses differ", True),
        (("FRAGMENT_SHADER", READ), "one only reads", False),
    ],
)
def test_a_race_between_concurrent_uses_says_why_they_are_not_twins(check, second, why, may_be_twins):
    uses, plan = (("COMPUTE_SHADER", WRITE), second), plan_of("t0", "t1")
    assert f"both are concurrent, but {why}" in check(graph_of(*uses), plan).violations[0].message
    assert check(graph_of(*uses, across=True), plan).ok == may_be_twins


@ENGINES
@pytest.mark.parametrize("sources", [("COMPUTE_SHADER",), ("FRAGMENT_SHADER",), ("COMPUTE_SHADER", "FRAGMENT_SHADER")])
def test_a_reader_waits_for_both_twins(check, sources):
    graph = graph_of(("COMPUTE_SHADER", WRITE), ("FRAGMENT_SHADER", WRITE), ("COPY", ("TRANSFER_READ",)), across=True)
    barrier = Barrier(src_stages=sources, src_access=WRITE, dst_stages=("COPY",), dst_access=("TRANSFER_READ",))
    verdict = check(graph, plan_of("t0", "t1", barrier, "t2"))
    assert verdict.ok == (len(sources) == 2) and "twins" not in str(verdict)


def test_the_reference_shows_an_earlier_write_to_both_twins():
    twins = graph_of(("COMPUTE_SHADER", READ + WRITE), ("FRAGMENT_SHADER", READ + WRITE), across=True)
    graph = replace(twins, tasks=(Task("fill", (Use("b", "CLEAR", ("TRANSFER_WRITE",)),)), *twins.tasks))
    assert fast.check(graph, compile_graph(graph, TOPOLOGIES["single"])).ok


def test_the_reference_compiles_such_graphs():
    for seed in (*range(100), 1180, 1752, 2004, 2532):
        made = seeded_problem(seed, CONTRACT)
        graph = replace(made.graph, concurrent_across_stages=True)
        assert fast.check(graph, compile_graph(graph, made.topology)).ok, seed
