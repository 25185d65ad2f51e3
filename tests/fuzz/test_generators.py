"""Generated problems are valid, stay within their features, and reach each feature and corner often."""

from collections import Counter
from functools import cache

import msgspec
import pytest
from hypothesis import find, settings
from msgspec.structs import replace

from syncproof.compiler import Options
from syncproof_fuzz.census import features_in, uses_in
from syncproof_fuzz.choices import Seeded
from syncproof_fuzz.features import CONTRACT, EVERYTHING, RUNNABLE, SWITCHES, Features
from syncproof_fuzz.generate import problem, seeded_problem
from syncproof_fuzz.implementation import Reference, Refused
from syncproof_fuzz.invalid import FAULTS, with_fault
from syncproof_fuzz.strategies import problems
from syncproof_model.documents import Graph, Hints, decode, encode, resolve_graph

STEERING_ONLY = {"aliasing", "in_flight", "rare_uses", "options", "foreign_plans", "invalid_graphs"}
VISIBLE = [name for name in SWITCHES if name not in STEERING_ONLY]


@cache
def sample(features, count=600):
    return [seeded_problem(seed, features) for seed in range(count)]


@pytest.mark.parametrize("features", [CONTRACT, EVERYTHING, RUNNABLE], ids=["contract", "everything", "runnable"])
def test_every_graph_is_valid_after_a_round_trip(features):
    for made in sample(features):
        assert len(resolve_graph(decode(encode(made.graph), Graph)).tasks) == len(made.graph.tasks)


def test_a_contract_problem_has_no_extension_and_no_option():
    for made in sample(CONTRACT):
        assert CONTRACT.allows(made.graph, made.topology)
        assert made.options == {}


@pytest.mark.parametrize("name", VISIBLE)
def test_a_feature_that_is_off_never_appears(name):
    narrowed = replace(EVERYTHING, **{name: False})
    assert not any(name in features_in(made.graph, made.topology) for made in sample(narrowed, 150))


def test_with_every_feature_off_graphs_still_have_tasks_that_share_buffers():
    nothing = Features(**dict.fromkeys(SWITCHES, False))
    for made in sample(nothing, 50):
        assert features_in(made.graph, made.topology) == {"concurrent_sharing"}  # a buffer has some sharing
        assert all(task.uses for task in made.graph.tasks)


def test_declined_uses_never_appear_even_where_that_leaves_a_resource_only_reads():
    features = replace(EVERYTHING, declined_uses=("*/BLIT.*", "depth/*WRITE", "buffer/HOST.*", "*/LATE_*"))
    made = {name for each in sample(features, 300) for name in uses_in(each.graph)}
    assert "depth/EARLY_FRAGMENT_TESTS.DEPTH_STENCIL_ATTACHMENT_READ" in made and not any(map(features.declines, made))


def test_every_feature_appears_in_one_graph_of_a_hundred():
    seen = Counter(name for made in sample(EVERYTHING) for name in features_in(made.graph, made.topology))
    assert [name for name in VISIBLE if seen[name] < 6] == []


def test_every_option_and_hint_is_set():
    assert {name for made in sample(EVERYTHING) for name in made.options} == set(Options.__struct_fields__)
    hints = [task.hints for made in sample(EVERYTHING) for task in made.graph.tasks if task.hints]
    assert {name for given in hints for name in msgspec.to_builtins(given)} == set(Hints.__struct_fields__)


def test_a_tape_repeats_its_problem_under_any_seed():
    recorded = Seeded(1)
    assert problem(recorded) == problem(Seeded(2, recorded.made)) != problem(Seeded(2))


def test_hypothesis_shrinks_to_the_least_graph():
    def has_partial_write(made):
        return any(use.partial for task in made.graph.tasks for use in task.uses)

    least = find(problems(CONTRACT), has_partial_write, settings=settings(database=None, derandomize=True))
    assert (len(least.graph.tasks), len(least.graph.resources), len(least.topology.queues)) == (2, 1, 1)


@pytest.mark.parametrize("fault", FAULTS)
def test_each_named_fault_is_refused(fault):
    for made in sample(CONTRACT, 3):
        Reference().compile(made.graph, made.topology, {})
        with pytest.raises(Refused):
            Reference().compile(with_fault(Seeded(0), made.graph, fault), made.topology, {})
