"""A graph is spread over several queues only where that is faster. The frame times here are made up, not measured."""

import pytest

import syncproof as sp
from syncproof.authoring.running import execution
from syncproof.authoring.running.crossings import Reading
from syncproof.authoring.running.storage import Storage
from tests.library.support import add, queues_of


class Frames:
    """Two independent counters, each raised by 2 in every frame, on a clock that the test sets."""

    def __init__(self, gpu, monkeypatch, cost=1, pin=None, **options):
        self.graph, self.count = gpu.graph(**options), 0
        self.counters = [self.graph.buffer(name, 1, "uint", lifetime="persistent") for name in "ab"]
        self.between = [self.graph.buffer(f"{name} + 1", 1, "uint") for name in "ab"]
        for name, counter, between in zip("ab", self.counters, self.between, strict=True):
            self.graph.clear(counter, 0, name=f"clear {name}").once()
            add(self.graph, f"{name}1", counter, between, 1).costs(cost)
            add(self.graph, f"{name}2", between, counter, 1).costs(cost).on_queue(pin if name == "b" else None)
        self.graph.complete()
        self._reading = Reading(0, 0)
        monkeypatch.setattr(execution, "Reading", lambda *_: self._reading)

    def is_spread(self):
        return len({queue for task, queue in queues_of(self.graph).items() if not task.startswith("clear")}) > 1

    def run(self, frames, one, several, waiting=0.9):
        """Frames take these seconds. Returns whether they were spread, once for each plan."""
        plans = []
        for _ in range(frames):
            self.graph.execute()
            if not plans or plans[-1][0] is not self.graph.plan:
                plans.append((self.graph.plan, self.is_spread()))
            seconds = several if plans[-1][1] else one
            self._reading = Reading(self._reading.now + seconds, self._reading.waited + seconds * waiting)
        self.count += frames
        assert [self.graph.read(counter)[0] for counter in self.counters] == [2 * self.count] * 2
        return [spread for _, spread in plans]


@pytest.mark.parametrize(
    ("cost", "one", "several", "waiting", "expected"),
    [
        pytest.param(1, 10e-3, 7e-3, 0.9, [False, True], id="heavy frames gain"),
        pytest.param(1, 10e-3, 11e-3, 0.9, [False, True, False], id="heavy frames lose"),
        pytest.param(1, 10e-3, 9.9e-3, 0.9, [False, True, False], id="a gain within the noise"),
        pytest.param(1, 10e-3, 7e-3, 0.01, [False], id="the host holds the frames up"),
        pytest.param(1, 50e-6, 25e-6, 0.9, [False], id="frames too short to pay for a crossing"),
        pytest.param(1000, 10e-3, 7e-3, 0.9, [True, False, True], id="high costs that are true"),
        pytest.param(1000, 1e-3, 2e-3, 0.01, [True, False], id="high costs that are not"),
    ],
)
def test_the_faster_placement_stays(gpu, monkeypatch, cost, one, several, waiting, expected):
    assert Frames(gpu, monkeypatch, cost).run(90, one, several, waiting) == expected


def test_the_choice_is_made_again_only_for_another_workload(gpu, monkeypatch):
    frames = Frames(gpu, monkeypatch)
    assert frames.run(120, 1e-3, 2e-3, waiting=0) == [False]
    assert frames.run(90, 10e-3, 7e-3) == [False, True]


def test_several_queues_that_fall_behind_are_tried_again(gpu, monkeypatch):
    frames = Frames(gpu, monkeypatch)
    assert frames.run(90, 10e-3, 7e-3) == [False, True]
    assert frames.run(170, 10e-3, 11e-3) == [True, False]


def test_a_settled_graph_is_not_compiled_again(gpu, monkeypatch):
    assert Frames(gpu, monkeypatch).run(300, 10e-3, 11e-3) == [False, True, False]


@pytest.mark.parametrize(
    ("options", "spread"),
    [({"crossing_cost": 0}, True), ({"crossing_cost": 5}, False), ({"default_queue": "graphics"}, False)],
    ids=str,
)
def test_a_stated_choice_is_not_put_on_trial(gpu, monkeypatch, options, spread):
    assert Frames(gpu, monkeypatch, **options).run(50, 10e-3, 20e-3 if spread else 5e-3) == [spread]


def test_a_pin_holds_however_slow_it_is(gpu, monkeypatch):
    frames = Frames(gpu, monkeypatch, pin="compute")
    frames.run(90, 1e-3, 9e-3, waiting=0)
    assert queues_of(frames.graph)["b2"] == "comp0"


def test_a_trial_that_finds_no_memory_is_given_up(gpu, monkeypatch):
    def refuse_once(*_):
        monkeypatch.setattr(Storage, "allocate", allocate)
        raise sp.Unavailable("no room")

    frames = Frames(gpu, monkeypatch, alias=True)
    frames.run(1, 10e-3, 7e-3)
    allocate = Storage.allocate
    monkeypatch.setattr(Storage, "allocate", refuse_once)
    assert frames.run(90, 10e-3, 7e-3) == [False]
    assert Storage.allocate is allocate


def test_transient_resources_keep_their_addresses_through_a_trial(gpu, monkeypatch):
    seen = set()

    def note(task):
        if task.name == "a1":
            seen.add(task.address(frames.between[0]))

    frames = Frames(gpu, monkeypatch, post_task=note)
    assert frames.run(90, 10e-3, 11e-3) == [False, True, False]
    assert len(seen) == 1


def test_the_host_counts_the_time_that_it_waits(gpu, monkeypatch):
    Frames(gpu, monkeypatch).graph.execute().wait()
    assert gpu.scheduler.seconds_waited > 0
