"""The two engines accept the same plans: all small ones, and a seeded sample of generated and mutated ones."""

from collections import Counter

import pytest

from benchmarks.agreement import Sample, disagreements, generated, stream_disagreements, streams
from syncproof_fuzz.small_plans import SPACES
from syncproof_model.smt import definitions

SIZES = {
    "chains": 4704,
    "semaphores": 864,
    "transitions": 882,
    "transfers": 768,
    "aliases": 450,
    "frames": 243,
    "timelines": 1024,
}


def space(name):
    return (Sample(name, graph, plan) for graph, plan in SPACES[name]())


@pytest.mark.parametrize("name", SPACES)
def test_they_agree_on_every_small_plan(name):
    tally = Counter()
    assert list(disagreements(space(name), tally)) == []
    assert tally[name, True] + tally[name, False] == SIZES[name]
    assert min(tally[name, True], tally[name, False]) > 40


def test_they_agree_on_generated_plans_and_receipts():
    tally = Counter()
    assert list(disagreements((sample for seed in range(100) for sample in generated(seed)), tally)) == []
    features = ["frames", "memory", "the host", "a swapchain", "a handoff"]
    for kind in ["compiled, mutated", "foreign, mutated", "receipt, mutated", *(f"with {f}" for f in features)]:
        assert tally[kind, True] and tally[kind, False], kind


def test_a_fault_in_one_engine_shows_as_a_disagreement(monkeypatch):
    monkeypatch.setattr(definitions, "is_stale", lambda unflushed, shown: False)
    assert "hazard" in next(disagreements(space("semaphores"), Counter())).expect


def test_they_agree_on_generated_streams_of_calls():
    tally = Counter()
    assert list(stream_disagreements((sample for seed in range(60) for sample in streams(seed)), tally)) == []
    for change in ("a barrier", "a wait", "a subpass dependency"):
        assert tally[f"drop {change}", False] and tally[f"weaken {change}", False], change
    assert tally["right", True] == 60 and tally["drop an event call", False] and tally["drop a host wait", False]


def test_so_does_a_fault_that_only_a_stream_meets(monkeypatch):
    monkeypatch.setattr(definitions, "is_stale", lambda unflushed, shown: False)
    assert next(stream_disagreements((sample for seed in range(60) for sample in streams(seed)), Counter()))
