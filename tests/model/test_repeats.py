"""Checking a wide read only where its cells have changed gives the same verdict."""

import random
from itertools import combinations

import pytest

from syncproof.compiler import compile_graph
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import CONTRACT
from syncproof_fuzz.generate import seeded_problem
from syncproof_fuzz.mutate import mutate
from syncproof_model.fast import broken_rules, list_order, memory
from tests.model.plans import ALL, LOAD, STORE, barrier, buffer, graph, on_one_queue, use


def test_verdicts_are_the_same_when_every_read_counts_as_wide(monkeypatch):
    wrong = 0
    for seed in range(300):
        problem = seeded_problem(seed, CONTRACT, most_tasks=20)
        right = compile_graph(problem.graph, problem.topology)
        for plan in (right, *(mutate(Seeded(seed + n), problem.graph, right)[1] for n in range(3))):
            verdicts = set()
            for wide in (0, 10**9):
                monkeypatch.setattr(memory, "WIDE", wide)
                verdicts.add(bool(broken_rules(problem.graph, plan)))
            assert len(verdicts) == 1, seed
            wrong += verdicts.pop()
    assert wrong > 300


@pytest.mark.parametrize("most_wide", [0, 1, 8])
def test_list_order_is_the_same_when_reads_are_kept_apart(most_wide, monkeypatch):
    monkeypatch.setattr(list_order, "_WIDE", 1)
    monkeypatch.setattr(list_order, "_MOST_WIDE", most_wide)
    verdicts = []
    for rng in map(random.Random, range(400)):
        ranges = [sorted(rng.sample(range(12), 2)) for _ in range(6)]
        uses = [(rng.random() < 0.3, *rng.choice(ranges)) for _ in range(7)]
        order = sorted(range(7), key=lambda n: n + 3 * rng.random())
        tasks = {f"t{n}": use("b", STORE if w else LOAD, bytes=(a, b - a)) for n, (w, a, b) in enumerate(uses)}
        commands = [command for n in order for command in (f"t{n}", barrier(None, ALL, ALL))]
        swapped = [(uses[n], uses[m]) for n, m in combinations(order, 2) if n > m]
        verdicts.append(any((v or w) and a < d and c < b for (v, a, b), (w, c, d) in swapped))
        assert broken_rules(graph([buffer("b")], **tasks), on_one_queue(*commands)) == ["order.reversed"] * verdicts[-1]
    assert 50 < sum(verdicts) < 350
