"""Both engines agree with the oracle on every short word. `python -m benchmarks.oracle` tries longer ones."""

from collections import Counter

import pytest

from benchmarks.oracle import ENGINES, disagreements, every_word, fast_accepts, random_words
from syncproof_fuzz.small_traces import ALPHABETS


@pytest.mark.parametrize("name", ALPHABETS)
@pytest.mark.parametrize(("engine", "letters"), [("fast", 4), ("z3", 3)])
def test_an_engine_agrees_on_every_short_word(engine, letters, name):
    tally, words = Counter(), every_word(ALPHABETS[name], letters)
    assert list(disagreements(words, {engine: ENGINES[engine]}, tally)) == []
    assert tally[True] and tally[False]


@pytest.mark.parametrize("name", ALPHABETS)
def test_both_agree_on_some_long_words(name):
    tally = Counter()
    assert list(disagreements(random_words(ALPHABETS[name], walks=6, seed=0), ENGINES, tally)) == []
    assert tally[True] and tally[False]


def test_the_fast_engine_agrees_when_it_forgets_at_every_chance(monkeypatch):
    monkeypatch.setattr("syncproof_model.fast.walk._SHORTEST_SWEEP", 0)
    words = random_words(ALPHABETS["forgetting"], walks=60, seed=0)
    assert list(disagreements(words, {"fast": fast_accepts}, Counter())) == []


def test_an_engine_that_overlooks_visibility_is_caught(monkeypatch):
    monkeypatch.setattr("syncproof_model.fast.ordering.Ordering.is_visible", lambda *_: True)
    found = disagreements(every_word(ALPHABETS["barriers"], 3), {"fast": fast_accepts}, Counter())
    assert "unlike fast" in next(found)
