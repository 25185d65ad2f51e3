"""An option that cannot be meant is refused, in words that say which."""

from math import inf, nan

import pytest

from syncproof_model.documents import InvalidInput
from tests.compiler.graphs import graph, planned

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
    with pytest.raises(InvalidInput) as refusal:
        planned(graph([]), **options)
    assert (refusal.value.cause, refusal.value.source) == (cause, "the options")
