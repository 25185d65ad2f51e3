"""Finds out what an adapter declines, beyond what its `features` say.

It is asked before any test runs, with graphs that depend on nothing, so every shard and every seed learns the same.
Only `unsupported` counts as declining. A crash or a refusal is a fault, which is left for the tests to report.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from syncproof_fuzz.census import features_in
from syncproof_fuzz.features import CONTRACT, SWITCHES, Features
from syncproof_fuzz.generate import Problem, seeded_problem
from syncproof_fuzz.generate.roles import Role
from syncproof_fuzz.implementation import Crashed, Garbled, Implementation, Refused, Unsupported, offer
from syncproof_model.documents import TOPOLOGIES, Graph, Task, Use

from ..subjects import FEATURE_OF, SUBJECTS, Sharing, uses_of, without_unusable_subjects

_SHARINGS = ("exclusive_sharing", "concurrent_sharing")
_OF_THE_CONTRACT = tuple(name for name in SWITCHES if getattr(CONTRACT, name) and name != "invalid_graphs")
"""In an order in which each comes after those that it needs."""
_FAULTS = Refused, Crashed, Garbled
"""An engine's failed assertion may come out on either stream."""
_GRAPHS_AT_FIRST = 40
_GRAPHS_FOR_EACH = 4
_MOST_SEEDS = 300


def supported_features(implementation: Implementation) -> Features:
    """Its own, less those without which it declines nothing. Raises what it does when it times out or is hopeless."""
    declared = implementation.features
    if _takes(implementation, (seeded_problem(seed, declared) for seed in range(_GRAPHS_AT_FIRST))):
        return declared
    least = replace(declared, **dict.fromkeys(SWITCHES, False))
    for sharing in (name for name in _SHARINGS if getattr(declared, name)):  # every resource has one or the other
        features = _with_its_uses(implementation, replace(least, **{sharing: True}))
        if uses_of("buffer", features):
            learnt = _widened(implementation, features)
            narrowed = {name: getattr(learnt, name) for name in (*_OF_THE_CONTRACT, "declined_uses")}
            return replace(declared, **narrowed)
    return declared


def declined(declared: Features, supported: Features) -> dict[str, object]:
    """As a greeting would say it."""
    names = (*_OF_THE_CONTRACT, "declined_uses")
    return {name: getattr(supported, name) for name in names if getattr(supported, name) != getattr(declared, name)}


def _with_its_uses(implementation: Implementation, features: Features) -> Features:
    """Each use is tried on a plain resource, after a write that has been taken."""
    sharing: Sharing = "exclusive" if features.exclusive_sharing else "concurrent"
    for subject, resource in SUBJECTS.items():
        if subject in FEATURE_OF and not getattr(implementation.features, FEATURE_OF[subject]):
            continue
        plain = replace(resource, id=subject, mips=1, layers=1, sharing=sharing)
        uses, refused, first = uses_of(subject, features), [], list[Task]()
        for name, role in uses.items():
            task = _task(f"t{len(first)}", subject, role)
            try:
                offer(implementation, Graph((plain,), (*first, task)), TOPOLOGIES["single"], {})
            except Unsupported:
                refused.append(name)
            except _FAULTS:
                continue
            else:
                first = first or [task] * role.writes
        patterns = [f"{subject}/*"] if len(refused) == len(uses) else refused
        features = replace(features, declined_uses=(*features.declined_uses, *patterns))
    return features


def _task(name: str, resource: str, role: Role) -> Task:
    return Task(name, (Use(resource, role.stage, role.access),), (role.need,))


def _widened(implementation: Implementation, features: Features) -> Features:
    declared = without_unusable_subjects(replace(implementation.features, declined_uses=features.declined_uses))
    for name in (name for name in _OF_THE_CONTRACT if getattr(declared, name)):
        wider = replace(features, **{name: True})
        features = wider if wider == features or _takes(implementation, _showing(name, wider)) else features
    # Where a whole subject is off, its feature says so more plainly.
    off = tuple(f"{subject}/" for subject, name in FEATURE_OF.items() if not getattr(features, name))
    return replace(features, declined_uses=tuple(each for each in features.declined_uses if not each.startswith(off)))


def _showing(name: str, features: Features) -> Iterator[Problem]:
    problems = (seeded_problem(seed, features, most_tasks=4) for seed in range(_MOST_SEEDS))
    return islice((each for each in problems if name in features_in(each.graph, each.topology)), _GRAPHS_FOR_EACH)


def _takes(implementation: Implementation, problems: Iterable[Problem]) -> bool:
    try:
        for problem in problems:
            with suppress(*_FAULTS):
                offer(implementation, problem.graph, problem.topology, problem.options)
    except Unsupported:
        return False
    return True
