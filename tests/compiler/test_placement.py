"""Queues, order and packets."""

import pytest

from syncproof.compiler import Options, compile_graph, compile_in_detail, measure
from syncproof_model.documents import TOPOLOGIES, InvalidInput, Queue, Topology
from tests.compiler.graphs import buffer, graph, image, order, packets, planned, queue_of, task, transfers, use, waits
from tests.wording.refusals import raises

COPY_ONLY = Topology((Queue("copy0", 0, ("transfer",)),))


def fork(**second):
    """Two long independent tasks that any compute queue can run."""
    tasks = [task("a", needs=["compute"], cost=10), task("b", needs=["compute"], cost=10, **second)]
    return graph([], *tasks)


def test_independent_work_overlaps():
    assert queue_of(planned(fork())) == {"a": "gfx0", "b": "comp0"}


def test_a_chain_stays_on_one_queue():
    chain = [task(f"t{n}", use("update", "data")) for n in range(30)]
    assert len(planned(graph([buffer("data")], *chain)).packets) == 1


def test_a_loaded_queue_is_avoided():
    assert set(queue_of(planned(fork(), queue_loads={"gfx0": 100})).values()) == {"comp0"}


@pytest.mark.parametrize(("crossing_cost", "queue"), [(0, "comp0"), (9.9, "comp0"), (10, "gfx0"), (1e300, "gfx0")])
def test_a_task_moves_only_if_that_gains_more_than_the_crossing_costs(crossing_cost, queue):
    assert queue_of(planned(fork(), crossing_cost=crossing_cost)) == {"a": "gfx0", "b": queue}


@pytest.mark.parametrize(("crossing_cost", "queues"), [(3, 2), (4, 1)])
def test_every_wait_is_a_crossing(crossing_cost, queues):
    """On two queues the diamond gains 10, for a start on the second queue, a wait there, and a wait back."""
    sides = [task(name, needs=["compute"], after=["top"], cost=10) for name in "ab"]
    ends = task("top", needs=["graphics"]), task("bottom", needs=["graphics"], after=["a", "b"])
    diamond = graph([], ends[0], *sides, ends[1])
    assert len(set(queue_of(planned(diamond, crossing_cost=crossing_cost)).values())) == queues


def test_a_pin_and_a_load_outweigh_a_crossing():
    assert queue_of(planned(fork(queue="comp0"), crossing_cost=100))["b"] == "comp0"
    assert set(queue_of(planned(fork(), queue_loads={"gfx0": 100}, crossing_cost=50)).values()) == {"comp0"}


@pytest.mark.parametrize("crossing_cost", [-1, float("inf"), float("nan")])
def test_a_crossing_has_a_finite_cost(crossing_cost):
    with raises(InvalidInput, match="crossing"):
        planned(fork(), crossing_cost=crossing_cost)


def test_a_task_may_decline_overlap():
    assert queue_of(planned(fork(hints={"overlap": False})))["b"] == "gfx0"


def test_a_task_may_decline_crossings():
    def consumers(**hints):
        later = [task(name, needs=["compute"], after=["first"], cost=10, hints=hints) for name in "ab"]
        return set(queue_of(planned(graph([], task("first", queue="comp0"), *later))).values())

    assert consumers() == {"gfx0", "comp0"}
    assert consumers(crossings=False) == {"comp0"}


def test_the_default_queue_takes_what_it_can_run():
    document = graph([], task("any"), task("draw", needs=["graphics"]), task("pinned", queue="copy0"))
    assert queue_of(planned(document, default_queue="comp0")) == {"any": "comp0", "draw": "gfx0", "pinned": "copy0"}


def test_a_route_counts_only_for_a_task_that_opts_in():
    document = graph([], task("in", hints={"timing": "any"}), task("out", after=["in"], hints={"crossings": False}))
    assert queue_of(planned(document, routes={"in": "copy0", "out": "comp0"})) == {"in": "copy0", "out": "copy0"}


def test_copies_of_depth_stay_on_a_graphics_queue():
    copies = [task(f"t{n}", use("copy_to", f"z{n}"), needs=["transfer"]) for n in range(4)]
    plan = planned(graph([image(f"z{n}", "D32_SFLOAT") for n in range(4)], *copies))
    assert set(queue_of(plan).values()) == {"gfx0"}


def test_the_first_user_of_an_import_runs_with_its_owner():
    plan = planned(graph([buffer("data", lifetime="imported", initial={"family": 1})], task("t", use("read", "data"))))
    assert (queue_of(plan), transfers(plan)) == ({"t": "comp0"}, [])


@pytest.mark.parametrize("cost", [0, 1e-320, 1.7e308])
def test_any_cost_can_be_scheduled(cost):
    tasks = [task(f"t{n}", use("read" if n % 3 else "write", "data"), cost=cost) for n in range(12)]
    assert len(order(planned(graph([buffer("data")], *tasks)))) == 12


@pytest.mark.parametrize(
    ("declared", "topology", "options", "message"),
    [
        (task("t", needs=["graphics"], queue="comp0"), TOPOLOGIES["discrete"], {}, "pinned to 'comp0'.*graphics"),
        (task("t", use("color", "target"), queue="comp0"), TOPOLOGIES["discrete"], {}, "COLOR_ATTACHMENT_OUTPUT"),
        (task("t", queue="comp1"), TOPOLOGIES["discrete"], {}, "did you mean 'comp0'"),
        (task("t", needs=["compute"]), COPY_ONLY, {}, "no queue.*lacks compute.*'t'"),
        (task("t"), COPY_ONLY, {"default_queue": "copy"}, "did you mean 'copy0'"),
        (task("t"), COPY_ONLY, {"packets": "few"}, "unknown packet policy"),
        (task("t"), COPY_ONLY, {"in_flight": 0}, "frames can be in flight"),
        (task("t"), COPY_ONLY, {"queue_loads": {"copy0": float("nan")}}, "finite"),
    ],
)
def test_what_cannot_be_honoured_is_refused(declared, topology, options, message):
    with raises(InvalidInput, match=message):
        compile_graph(graph([image("target")], declared), topology, Options(**options))


def two_chains():
    tasks = [task(f"{name}{n}", use("update", name)) for name in "ab" for n in range(3)]
    return graph([buffer("a"), buffer("b")], *tasks)


def test_reordering_lets_independent_chains_share_barrier_calls():
    plan = planned(two_chains(), "single")
    assert order(plan) == ["a0", "b0", "a1", "b1", "a2", "b2"]
    assert measure(two_chains(), plan).barrier_calls == 2


def test_reordering_can_be_turned_off():
    assert order(planned(two_chains(), "single", reorder=False)) == ["a0", "a1", "a2", "b0", "b1", "b2"]


def producer_and_tail(**tail):
    """`consumer`, on another queue, needs `producer` and not `tail`."""
    return graph(
        [buffer("data", sharing="concurrent")],
        task("producer", use("write", "data"), queue="gfx0"),
        task("tail", queue="gfx0", **tail),
        task("consumer", use("read", "data"), queue="comp0"),
    )


@pytest.mark.parametrize(
    ("policy", "tail", "merged"),
    [
        ("explicit", {}, False),
        ("explicit", {"hints": {"merge": True}}, True),
        ("explicit", {"hints": {"merge": True, "boundary": True}}, False),
        ("frontier-safe", {"hints": {"merge": True}}, False),
        ("frontier-safe", {"hints": {"merge": True, "cross_frontier": True}}, False),
        ("frontier-safe", {"hints": {"merge": True, "cross_frontier": True}, "after": ["producer"]}, True),
        ("fewest", {"hints": {"merge": True}}, False),
    ],
)
def test_a_merge_crosses_a_frontier_only_on_request(policy, tail, merged):
    assert (("gfx0", ["producer", "tail"]) in packets(planned(producer_and_tail(**tail), packets=policy))) == merged


def test_a_requested_merge_shares_a_queue_and_waits_at_its_start():
    document = graph(
        [buffer("data")],
        task("upload", use("copy_to", "data"), queue="copy0"),
        task("first"),
        task("second", use("read", "data"), queue="comp0", hints={"merge": True}),
    )
    assert packets(planned(document, packets="frontier-safe")) == [
        ("copy0", ["upload"]),
        ("comp0", ["first", "second"]),
    ]


@pytest.mark.parametrize(
    ("second", "merged"),
    [
        ({"after": ["a"], "hints": {"merge_domain": "post"}}, True),
        ({"after": ["a"], "hints": {"merge_domain": "post"}, "cost": 4}, False),
        ({"after": ["a"], "hints": {"merge_domain": "other"}}, False),
        ({"hints": {"merge_domain": "post"}}, False),
    ],
)
def test_frontier_scored_merges_a_cheap_successor_of_the_same_domain(second, merged):
    document = graph([], task("a", hints={"merge_domain": "post"}), task("b", **second))
    assert len(planned(document, "single", packets="frontier-scored").packets) == (1 if merged else 2)


def test_a_boundary_and_a_join_have_packets_of_their_own():
    tasks = [task("a"), task("b", hints={"boundary": True}), task("c"), task("d"), task("e", join=True)]
    plan = planned(graph([], *tasks), "single")
    assert [names for _, names in packets(plan)] == [["a"], ["b"], ["c", "d"], ["e"]]
    assert [packet.join for packet in plan.packets] == [False, False, False, True]


def test_a_recovery_task_is_outside_the_frame_and_weighs_nothing():
    tasks = [task("recover", recovery=True, cost=1000), task("a"), task("b")]
    compiled = compile_in_detail(graph([], *tasks), TOPOLOGIES["same-family"])
    assert queue_of(compiled.plan) == {"a": "gfx0", "b": "gfx1"}
    assert [(packet.queue, packet.join) for packet in compiled.plan.recovery] == [("gfx0", True)]
    assert compiled.scores("b")["gfx0"].load == 1
    assert compiled.scores("recover")["gfx0"].overlap == 0


def sections(section, sharing="exclusive", first="write"):
    return graph(
        [buffer("data", lifetime="imported", sharing=sharing)],
        task("one", use(first, "data")),
        task("tail"),
        task("head", queue="comp0", hints={"section": section}),
        task("two", use("read", "data"), queue="comp0", hints={"section": section}),
    )


def test_with_explicit_submits_queues_meet_only_between_sections():
    plan = planned(sections(1), explicit_submit=True)
    assert packets(plan) == [("gfx0", ["one", "tail"]), ("comp0", ["head", "two"])]


@pytest.mark.parametrize("first", ["write", "read"])
def test_a_conflict_within_a_section_names_both_tasks(first):
    with raises(InvalidInput, match="'one' and 'two' conflict on different queues in section 0"):
        planned(sections(0, first=first), explicit_submit=True)


def test_queues_may_read_a_concurrent_resource_within_a_section():
    assert waits(planned(sections(0, "concurrent", first="read"), explicit_submit=True)) == []


def test_a_dependency_cannot_lead_to_an_earlier_section():
    with raises(InvalidInput, match="'b' is in section 0, but follows 'a' of section 1"):
        planned(graph([], task("a", hints={"section": 1}), task("b", after=["a"])))
