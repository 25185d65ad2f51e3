"""Checking a wide read only where its cells have changed gives the same verdict."""

from syncproof.compiler import compile_graph
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import CONTRACT
from syncproof_fuzz.generate import seeded_problem
from syncproof_fuzz.mutate import mutate
from syncproof_model.fast import broken_rules, memory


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
