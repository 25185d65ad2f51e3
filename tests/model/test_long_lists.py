"""A finding names the first few of many things, and says that there are more."""

import pytest

from syncproof_model.documents import Packet, Plan, Queue, Signal, Wait
from syncproof_model.fast import check
from tests.model.plans import LOAD, STORE, buffer, graph, on_one_queue, use


def first(document, plan):
    return check(document, plan).violations[0]


@pytest.mark.parametrize(("count", "more"), [(5, ""), (6, " and 1 more"), (101, " and 96 more")])
def test_tasks_that_never_run(count, more):
    found = first(graph([], **{f"t{n}": [] for n in range(count)}), on_one_queue())
    assert found.message == f"the plan never runs 't0', 't1', 't2', 't3', 't4'{more}"
    assert len(found.tasks) == min(count, 100)


@pytest.mark.parametrize(("count", "more"), [(6, ""), (7, " -> ...")])
def test_packets_in_a_cycle(count, more):
    queues = tuple(Queue(f"q{n}", 0, ("compute",)) for n in range(count))
    packets = tuple(Packet(f"q{n}", (Wait(f"q{(n + 1) % count}", 1),), (), Signal(1)) for n in range(count))
    named = " -> ".join(f"packet {n} on 'q{n}'" for n in range(6))
    message = first(graph([]), Plan(queues, packets)).message
    assert message == f"no packet can start where each waits for the next: {named}{more} -> packet 0"


@pytest.mark.parametrize(("count", "more"), [(4, ""), (5, "; ...")])
def test_ranges_of_one_resource(count, more):
    writes = [use("b", STORE, bytes=(8 * n, 4)) for n in range(count)]
    found = first(graph([buffer("b")], write=writes, read=use("b", LOAD)), on_one_queue("write", "read"))
    named = "; ".join(f"bytes [{8 * n}, 4]" for n in range(4))
    assert f"'b' ({named}{more}) and" in found.message


@pytest.mark.parametrize(("count", "more"), [(5, ""), (6, " and 1 more")])
def test_other_resources(count, more):
    names = [f"b{n}" for n in range(count)]
    document = graph(map(buffer, names), write=[use(b, STORE) for b in names], read=[use(b, LOAD) for b in names])
    assert first(document, on_one_queue("write", "read")).message.endswith(f"; likewise 'b1', 'b2', 'b3', 'b4'{more}")


@pytest.mark.parametrize(
    ("count", "edits", "last"), [(6, 6, "  dstAcc"), (8, 8, "Make 2 more such edits"), (9, 1, "  ")]
)
def test_edits_and_then_one_barrier_for_all(count, edits, last):
    names = [f"b{n}" for n in range(count)]
    document = graph(map(buffer, names), write=[use(b, STORE) for b in names], read=[use(b, LOAD) for b in names])
    fix = first(document, on_one_queue("write", "read")).fix
    assert (len(fix.edits), fix.text.splitlines()[-1][: len(last)]) == (edits, last)
