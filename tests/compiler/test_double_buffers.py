"""Where two copies take turns, an access matters for two frames."""

from itertools import product

import pytest

from tests.compiler.graphs import graph, image, planned, task, use

DEEDS = list(product(("write", "read"), (False, True), ("gfx0", "comp0")))


@pytest.mark.parametrize("sharing", ["exclusive", "concurrent"])
@pytest.mark.parametrize("once", [None, 0, 1], ids=["every frame", "the first once", "the second once"])
def test_any_two_uses_of_the_copies_are_planned_right_with_many_frames_in_flight(sharing, once):
    resource = image("x", lifetime="double_buffered", sharing=sharing)
    for deeds in product(DEEDS, repeat=2):
        tasks = [task(f"t{n}", use(how, "x", previous=old), queue=queue) for n, (how, old, queue) in enumerate(deeds)]
        tasks = [each | {"once": n == once} for n, each in enumerate(tasks)]
        assert planned(graph([resource], *tasks), in_flight=4).repeat.in_flight == 4
