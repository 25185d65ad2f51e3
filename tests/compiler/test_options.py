"""Options do what they say and no more, and one that cannot be meant is refused."""

from math import inf, nan

import pytest
from msgspec.structs import replace

from syncproof_model.documents import TOPOLOGIES, InvalidInput
from tests.compiler.graphs import buffer, graph, image, packets, planned, task, use
from tests.wording.refusals import raises

FINITE = "is a finite number, and not negative"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"default_queue": "gfx"}, "unknown queue 'gfx'; did you mean 'gfx0'?"),
        ({"queue_loads": {"?": 1}}, "unknown queue '?'"),
        ({"routes": {"task": "?"}}, "unknown queue '?'"),
        ({"packets": "?"}, "unknown packet policy '?'"),
        ({"layouts": "?"}, "unknown layout policy '?'"),
        *(({"crossing_cost": cost}, f"the cost of a crossing {FINITE}") for cost in (-1, inf, nan)),
        *(({"queue_loads": {"gfx0": load}}, f"a queue's load {FINITE}") for load in (-1, inf, nan)),
    ],
)
def test_an_impossible_option_is_refused(options, cause):
    with raises(InvalidInput) as refusal:
        planned(graph([]), **options)
    assert (refusal.value.cause, refusal.value.source) == (cause, "the options")


def test_a_plan_repeats_and_places_memory_only_when_asked():
    document = graph([buffer("data")], task("fill", use("write", "data")))
    plain, asked = planned(document), planned(document, in_flight=3, alias=True)
    assert (plain.repeat, plain.memory) == (None, None)
    assert (asked.repeat.in_flight, len(asked.memory)) == (3, 1)


def test_no_merge_crosses_any_frontier():
    merged = {"hints": {"merge": True}}
    tasks = task("producer", use("write", "data"), queue="gfx0"), task("tail", queue="gfx0", **merged)
    others = task("consumer", use("read", "data"), queue="comp0"), task("last", queue="copy0")
    plan = planned(graph([buffer("data")], *tasks, *others), packets="frontier-safe")
    assert ("gfx0", ["producer"]) in packets(plan)


def test_a_copy_of_depth_goes_to_a_graphics_queue_even_where_others_could_take_it():
    topology = replace(TOPOLOGIES["discrete"], features=("maintenance10",))
    document = graph([image("depth", "D32_SFLOAT")], task("copy", use("copy_to", "depth")))
    assert packets(planned(document, topology)) == [("gfx0", ["copy"])]
