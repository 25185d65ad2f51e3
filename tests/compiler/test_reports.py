"""What the compiler says about a plan: reasons, scores, end states, metrics and timing feedback."""

import gc

import pytest

from syncproof.compiler import EndState, Metrics, Options, Reason, Score, analyse, compile_in_detail, measure
from syncproof.compiler.dependencies import Dependencies
from syncproof.compiler.feedback import FRAMES_BETWEEN_SWITCHES, SAMPLES_NEEDED, TimingHistory
from syncproof.compiler.scheduling.readiness import Readiness
from syncproof_model.documents import TOPOLOGIES, InvalidInput, Packet, Plan, Queue, Region, Signal, Topology, Wait
from syncproof_model.documents.collector import collector_paused
from syncproof_model.documents.intervals import Line
from tests.compiler.graphs import buffer, graph, image, task, use
from tests.wording.refusals import raises

DISCRETE = TOPOLOGIES["discrete"]

FRAME = graph(
    [buffer("data"), image("target", mips=2)],
    task("fill", use("copy_to", "data"), queue="copy0", cost=2, produces=["filled"]),
    task("cull", use("read", "data", bytes=[0, 64]), needs=["compute"], queue="comp0", cost=3, consumes=["filled"]),
    task("clear", use("update", "data"), needs=["compute"], after=["fill"], cost=4, hints={"crossings": False}),
    task("draw", use("color", "target", mips=[0, 1]), needs=["graphics"], cost=5),
    versions=[{"id": "filled", "resource": "data", "bytes": [0, 64]}],
)


def test_every_dependency_keeps_its_reasons():
    head, tail = (Region(bytes=(0, 64)),), (Region(),)
    assert {(edge.earlier, edge.later): edge.reasons for edge in analyse(FRAME).dependencies} == {
        ("fill", "cull"): (Reason("read-after-write", "data", head), Reason("version")),
        ("fill", "clear"): (
            Reason("read-after-write", "data", tail),
            Reason("write-after-write", "data", tail),
            Reason("after"),
        ),
        ("cull", "clear"): (Reason("write-after-read", "data", head),),
    }


def test_the_reduction_drops_what_a_longer_path_implies():
    assert [(edge.earlier, edge.later) for edge in analyse(FRAME).reduced] == [("fill", "cull"), ("cull", "clear")]


def test_each_legal_queue_has_its_score_terms():
    scores = compile_in_detail(FRAME, DISCRETE, Options(queue_loads={"comp0": 1})).scores("clear")
    assert scores == {"gfx0": Score(0, 5, 1, 0, 1), "comp0": Score(5, 4, 0, 0, 0)}
    assert (scores["gfx0"].total, scores["comp0"].total) == (-7, 1)


def test_end_states_are_range_exact():
    assert compile_in_detail(FRAME, DISCRETE).end_states["target"] == [
        EndState(Region(mips=(0, 1)), "COLOR_ATTACHMENT_OPTIMAL", 0, False),
        EndState(Region(mips=(1, 1)), "UNDEFINED", None, False),
    ]


def test_metrics():
    assert measure(FRAME, compile_in_detail(FRAME, DISCRETE).plan) == Metrics(
        makespan=9,
        lower_bound=6,
        packets=3,
        waits=1,
        barrier_calls=4,
        barrier_entries=6,
        transitions=1,
        transfers=2,
        memory=1024 + 1280,
        unaliased_memory=1024 + 1280,
    )


def waiting(*waits):
    packets = [
        Packet("comp0", signal=Signal(2)),
        *(Packet("gfx0", own, signal=Signal(n)) for n, own in enumerate(waits, 1)),
    ]
    return Plan(DISCRETE.queues, tuple(packets))


def test_only_waits_that_reach_the_driver_count():
    limited = Wait("comp0", 2, ("COPY",))
    plan = waiting((limited,), (Wait("comp0", 1), Wait("comp0", 2)), (Wait("comp0", 2), Wait("gfx0", 1)))
    assert measure(graph([]), plan).waits == 2


def test_a_plan_that_never_finishes_has_no_makespan():
    with raises(InvalidInput, match="never finishes"):
        measure(graph([]), waiting((Wait("comp0", 3),)))


QUEUES = Topology(
    (*TOPOLOGIES["same-family"].queues, Queue("far", 1, ("graphics", "compute")), Queue("c", 2, ("compute",)))
)
SECONDS = {"gfx0": 4.0, "gfx1": 3.0, "far": 2.0, "c": 1.0}


def routes_over_time(history, hints, seconds=SECONDS, frames=100):
    document, routes, taken = graph([], task("t", needs=["compute"], hints=hints)), {}, []
    for frame in range(frames):
        compiled = compile_in_detail(document, QUEUES, Options(routes=routes))
        taken.append(queue := compiled.queue_of["t"])
        history.record("t", queue, seconds[queue], frame)
        routes = history.routes(compiled, frame + 1)
    return taken


@pytest.mark.parametrize(("timing", "best"), [(None, "gfx0"), ("family", "gfx1"), ("class", "far"), ("any", "c")])
def test_feedback_moves_a_task_only_as_far_as_it_opted_in(timing, best):
    assert routes_over_time(TimingHistory(), {"timing": timing})[-1] == best


def test_feedback_calibrates_and_then_waits_before_it_switches():
    taken = routes_over_time(TimingHistory(), {"timing": "family"}, {"gfx0": 1.0, "gfx1": 2.0})
    assert taken[:40] == ["gfx0"] * SAMPLES_NEEDED + ["gfx1"] * FRAMES_BETWEEN_SWITCHES + ["gfx0"] * 2


@pytest.mark.parametrize("margins", [{"absolute_margin": 1.5}, {"relative_margin": 0.6}])
def test_a_gain_within_the_margins_is_no_reason_to_switch(margins):
    assert routes_over_time(TimingHistory(**margins), {"timing": "family"}, {"gfx0": 1.0, "gfx1": 2.0})[-1] == "gfx1"


@pytest.mark.parametrize("margins", [{"absolute_margin": 1}, {"relative_margin": 0.5}])
def test_a_gain_of_just_the_margin_is(margins):
    assert routes_over_time(TimingHistory(**margins), {"timing": "family"}, {"gfx0": 1.0, "gfx1": 2.0})[-1] == "gfx0"


def test_a_late_sample_does_not_rewind_the_switch_clock_and_a_new_device_starts_again():
    history, document = TimingHistory(), graph([], task("t", hints={"timing": "family"}))
    routes_over_time(history, {"timing": "family"}, {"gfx0": 1.0, "gfx1": 2.0}, frames=20)
    history.record("t", "gfx0", 1.0, frame=0)
    compiled = compile_in_detail(document, QUEUES, Options(routes={"t": "gfx1"}))
    assert [history.routes(compiled, frame)["t"] for frame in (37, 38)] == ["gfx1", "gfx0"]
    assert history.routes(compiled, 38, variant="4K") == {"t": "gfx1"}
    history.clear()
    assert history.routes(compiled, 38) == {"t": "gfx1"}


def test_feedback_leaves_a_merge_alone():
    document = graph([], task("a", hints={"timing": "any"}), task("b", hints={"timing": "any", "merge": True}))
    assert TimingHistory().routes(compile_in_detail(document, QUEUES), 0) == {}


def test_the_working_state_is_freed_without_the_collector():
    def kept():
        return sum(type(each) in (Dependencies, Readiness, Line) for each in gc.get_objects())

    with collector_paused():
        before = kept()
        compile_in_detail(FRAME, DISCRETE)
        assert kept() == before
