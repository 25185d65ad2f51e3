"""Finds out what an adapter declines, where it declares no `features`.

It is asked before any test runs, with graphs that depend on nothing, so every shard and every seed learns the same.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec.structs import asdict, replace

from syncproof_fuzz.census import features_in
from syncproof_fuzz.features import CONTRACT, Features
from syncproof_fuzz.generate import Problem, seeded_problem
from syncproof_fuzz.implementation import Hopeless, Implementation, NoAnswer, Refused, Unsupported

_OPTIONAL = tuple(name for name, is_on in asdict(CONTRACT).items() if is_on and name != "invalid_graphs")
"""In an order in which each comes after those that it needs."""
_GRAPHS_AT_FIRST = 24
_GRAPHS_FOR_EACH = 4
_MOST_SEEDS = 300


def supported_features(implementation: Implementation) -> Features:
    """The contract's, less those without which it declines nothing. Where it breaks down, the tests will say so."""
    with suppress(NoAnswer, Hopeless):
        if _takes(implementation, (seeded_problem(seed, CONTRACT) for seed in range(_GRAPHS_AT_FIRST))):
            return CONTRACT
        features = replace(CONTRACT, **dict.fromkeys(_OPTIONAL, False))
        for sharing in ("exclusive_sharing", "concurrent_sharing"):  # every resource has one or the other
            if _takes(implementation, _showing(sharing, start := replace(features, **{sharing: True}))):
                return _widened(implementation, start)
    return CONTRACT


def declined(features: Features) -> dict[str, bool]:
    """As a greeting would say it."""
    return {name: False for name in _OPTIONAL if not getattr(features, name)}


def _widened(implementation: Implementation, features: Features) -> Features:
    for name in _OPTIONAL:
        wider = replace(features, **{name: True})
        features = wider if wider == features or _takes(implementation, _showing(name, wider)) else features
    return features


def _showing(name: str, features: Features) -> Iterator[Problem]:
    problems = (seeded_problem(seed, features, most_tasks=4) for seed in range(_MOST_SEEDS))
    return islice((each for each in problems if name in features_in(each.graph, each.topology)), _GRAPHS_FOR_EACH)


def _takes(implementation: Implementation, problems: Iterator[Problem]) -> bool:
    try:
        for problem in problems:
            with suppress(Refused):
                implementation.compile(problem.graph, problem.topology, problem.options)
    except Unsupported:
        return False
    return True
