"""The tests of the suite. A name such as `graphs/discrete/0` starts with the part that the test belongs to.

verdicts   the model gives each case its known verdict
cases      the graphs of the right cases compile to right plans
invalid    graphs that are not valid are refused
pairs      every pair of accesses, in every relation, compiles to a right plan
directed   so do graphs of aliases, frames, shared readers, tasks with no uses and empty queues
graphs     generated graphs compile to right plans
receipts   receipts are right when the driver rejects submissions
device     generated graphs compile, run on Vulkan with the right data, and leave right receipts
lifecycle  the runtime survives any sequence of calls and faults

Names do not depend on the implementation's features or on the seed, and each test's trials depend on no other test.
So any selection, shard or worker repeats exactly what the whole run does.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import hypothesis
from msgspec.structs import replace

from syncproof_fuzz.choices import Choices, Seeded
from syncproof_fuzz.features import Features
from syncproof_fuzz.findings import matches
from syncproof_fuzz.generate import Problem, problem
from syncproof_fuzz.generate.topologies import topology as any_topology
from syncproof_fuzz.invalid import CONTRACT_FAULTS, FAULTS
from syncproof_fuzz.strategies import drawn
from syncproof_fuzz.targets import TARGETS
from syncproof_fuzz.trial import Trial, trial_of
from syncproof_model.documents import TOPOLOGIES, Case, Graph, InvalidInput, Resource, Topology
from syncproof_model.documents.resources import has_owner

from ..cases import load_cases
from .directed import directed
from .pairs import Pair, all_pairs, graphs_of

_TOPOLOGIES = (*TOPOLOGIES, "generated")
_TRIALS_IN_A_TEST = 50
_RUNS_IN_A_TEST = 20


class Test(NamedTuple):
    name: str
    trials: Callable[[Features], Iterable[Trial]]
    """Those that an implementation with these features can be given."""


def part_of(name: str) -> str:
    return name.partition("/")[0]


def all_tests(seed: int, scale: int, *, is_reference: bool) -> list[Test]:
    """`scale` multiplies the generated tests. Only the reference gets those that test this project's own code."""
    cases = {re.sub(r"\W+", "-", case.name.lower()): case for case in load_cases()}

    def generated(prefix: str, count: int, trials: Callable[[int, Features], Iterable[Trial]]) -> list[Test]:
        names = (f"{prefix}/{number}" for number in range(count * scale))
        return [Test(name, partial(trials, Random(f"{seed}/{name}").getrandbits(32))) for name in names]

    tests = [Test(f"verdicts/{name}", partial(_verdict, case)) for name, case in cases.items() if is_reference]
    tests += [Test(f"cases/{name}", partial(_case, case)) for name, case in cases.items() if case.expect == "ok"]
    faults = FAULTS if is_reference else CONTRACT_FAULTS
    tests += [Test(f"invalid/{fault}", partial(_invalid, fault)) for fault in faults]
    tests += [Test(f"pairs/{pair.name}", partial(_pair, pair)) for pair in all_pairs()]
    tests += [Test(f"directed/{name}", partial(_directed, problems)) for name, problems in directed()]
    for topology in _TOPOLOGIES:
        tests += generated(f"graphs/{topology}", 1 if topology == "single" else 2, partial(_graphs, topology))
    tests += generated("receipts", 3, _receipts)
    for topology in _TOPOLOGIES:
        tests += generated(f"device/{topology}", 1 if topology == "single" else 2, partial(_runs, topology))
    return tests + generated("lifecycle", is_reference, _lifecycle)


def select(tests: Sequence[Test], patterns: Sequence[str]) -> list[Test]:
    """The tests that any pattern matches, by their whole name or by its start up to a slash."""
    chosen: set[str] = set()
    for pattern in patterns:
        matched = {test.name for test in tests if matches(test.name, pattern)}
        if not matched:
            raise InvalidInput(f"no test matches {pattern!r}; --list shows their names", source="--only")
        chosen |= matched
    return [test for test in tests if test.name in chosen or not patterns]


def shard(tests: Sequence[Test], which: str) -> list[Test]:
    """Share K of N, for `which` = "K/N". Tests are dealt in turn, so each share takes about as long."""
    number, _, count = which.partition("/")
    if not (number.isdecimal() and count.isdecimal() and len(which) < 20 and 1 <= int(number) <= int(count)):
        raise InvalidInput(f"expected K/N with K from 1 to N, such as 2/4, not {which!r}", source="--shard")
    if int(count) > len(tests):
        raise InvalidInput(f"{count} shards are more than the {len(tests)} tests", source="--shard")
    return list(tests[int(number) - 1 :: int(count)])


def _verdict(case: Case, _: Features) -> list[Trial]:
    return [Trial(target="verdicts", variant=case.name)]


def _case(case: Case, features: Features) -> Iterator[Trial]:
    graph, topology = case.graph, Topology(case.plan.queues, case.plan.features)
    if not features.exclusive_sharing:
        graph = replace(graph, resources=tuple(map(_shared, graph.resources)))
    # An adapter is sent no device features by default, which such a case may need.
    if features.allows(graph, topology) and (features.rare_uses or not case.plan.features):
        yield _declaration(graph, topology)


def _shared(resource: Resource) -> Resource:
    """Unless the case is about who owns it."""
    names_an_owner = resource.final or (resource.initial and (resource.initial.family or resource.initial.parts))
    return replace(resource, sharing="concurrent") if has_owner(resource) and not names_an_owner else resource


def _invalid(fault: str, features: Features) -> list[Trial]:
    """The fault alone, and among other tasks."""
    if not features.invalid_graphs:
        return []
    alone = Trial(target="refusals", variant=fault)
    return [alone, trial_of("refusals", problem(Seeded(0), features, most_tasks=3), variant=fault)]


def _pair(pair: Pair, features: Features) -> list[Trial]:
    return [_declaration(graph, topology) for graph, topology in graphs_of(pair, features)]


def _directed(problems: Callable[[Features], Iterable[Problem]], features: Features) -> list[Trial]:
    return [trial_of("declarations", each) for each in problems(features)]


def _declaration(graph: Graph, topology: Topology) -> Trial:
    return Trial(target="declarations", graph=graph, topology=topology)


def _graphs(topology_name: str, seed: int, features: Features) -> list[Trial]:
    return _problems("declarations", TOPOLOGIES.get(topology_name), _TRIALS_IN_A_TEST, seed, features)


def _runs(topology_name: str, seed: int, features: Features) -> list[Trial]:
    """A device is slow to open, so the runs of one test share one topology."""
    if features.executes:
        return []
    topology = TOPOLOGIES.get(topology_name) or _unusual_topology(Seeded(seed), features)
    trials = _problems("device", topology, _RUNS_IN_A_TEST, seed, replace(features, runnable=True))
    return [replace(trial, seed=number) for number, trial in enumerate(trials)]


def _unusual_topology(choices: Choices, features: Features) -> Topology:
    return max((any_topology(choices, features) for _ in range(8)), key=lambda topology: len(topology.queues))


def _problems(target: str, topology: Topology | None, count: int, seed: int, features: Features) -> list[Trial]:
    if topology and not features.allows(Graph((), ()), topology):
        return []
    return _examples(lambda choices: trial_of(target, problem(choices, features, topology=topology)), count, seed)


def _receipts(seed: int, features: Features) -> list[Trial]:
    if features.executes:
        return []
    return _examples(lambda choices: TARGETS["runtime"].generate(choices, features), _TRIALS_IN_A_TEST, seed)


def _lifecycle(seed: int, _: Features) -> list[Trial]:
    return [Trial(target="lifecycle", seed=seed)]


def _examples(generate: Callable[[Choices], Trial], count: int, seed: int) -> list[Trial]:
    """Half are Hypothesis's, which start small and come in near twins; half are drawn independently."""
    trials: list[Trial] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count // 2,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(drawn(generate))
    def collect(trial: Trial) -> None:
        trials.append(trial)

    collect()
    independent = Seeded(seed)
    return trials + [generate(independent) for _ in range(count - len(trials))]
