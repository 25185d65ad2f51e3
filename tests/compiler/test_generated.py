"""Properties of every plan: right, without needless synchronization, deterministic, and within the targets."""

import msgspec
import pytest
from msgspec.structs import replace

from benchmarks import plans
from benchmarks.workloads import make
from syncproof.compiler import Options, analyse, compile_graph, compile_in_detail
from syncproof.compiler.optimizations import chains, few_edges, pools
from syncproof.compiler.scheduling import heaps
from syncproof.compiler.synchronization import state
from syncproof_fuzz.features import CONTRACT, EVERYTHING
from syncproof_fuzz.generate import seeded_problem
from syncproof_model.documents import TOPOLOGIES, Barrier, Graph, Queue, Topology, encode, from_builtins, resolve_graph
from syncproof_model.fast import broken_rules
from tests.compiler.graphs import buffer, graph, planned, queue_of, task, use
from tests.compiler.removals import needless, removals

CONTRACT_FIELDS = {
    *("format", "queues", "id", "family", "caps", "packets", "queue", "waits", "signal", "value", "commands"),
    *("task", "barriers", "resource", "bytes", "mips", "layers", "aspects", "src_stages", "src_access"),
    *("dst_stages", "dst_access", "old_layout", "new_layout", "src_family", "dst_family"),
}


def workload(shape, size):
    return resolve_graph(from_builtins(make(shape, size), Graph))


@pytest.mark.parametrize("batch", range(6))
def test_every_option_and_extension_gives_a_right_plan(batch):
    for seed in range(batch * 400, (batch + 1) * 400):
        problem = seeded_problem(seed, EVERYTHING, most_tasks=(3, 6, 16, 30)[seed % 4])
        plan = compile_graph(problem.graph, problem.topology, msgspec.convert(problem.options, Options))
        assert broken_rules(problem.graph, plan) == [], seed


@pytest.mark.parametrize("crossing_cost", [0.5, 8])
def test_any_cost_of_a_crossing_gives_a_right_plan(crossing_cost):
    for seed in range(200):
        problem = seeded_problem(seed, EVERYTHING, most_tasks=16)
        options = replace(msgspec.convert(problem.options, Options), crossing_cost=crossing_cost)
        assert broken_rules(problem.graph, compile_graph(problem.graph, problem.topology, options)) == [], seed


def test_plans_stay_right_when_every_optimization_sets_in_at_once(monkeypatch):
    """Small graphs then take the paths that otherwise only large ones do."""
    for module, name, value in [
        (few_edges, "LARGEST_ACCESS_GROUP", 1),
        (few_edges, "WIDEST_PLAIN_USE", 1),
        (few_edges, "PARTS_OF_A_WIDE_USE", 2),
        (few_edges, "_aligned_parts", few_edges._aligned_parts.__wrapped__),
        (pools, "SMALLEST_POOL", 2),
        (state, "MOST_ACCESSES", 1),
        (state, "MOST_PIECES", 1),
        (chains, "LONGEST_CHAIN", 1),
        (heaps, "MOST_GAPS", 1),
    ]:
        monkeypatch.setattr(module, name, value)
    for seed in range(600):
        problem = seeded_problem(seed, EVERYTHING, most_tasks=(6, 16, 30)[seed % 3])
        plan = compile_graph(problem.graph, problem.topology, msgspec.convert(problem.options, Options))
        assert broken_rules(problem.graph, plan) == [], seed


def is_documented_exception(document, entry):
    """Both need one task to use a range in several ways, or one use to span several layouts."""
    if not isinstance(entry, Barrier) or entry.src_family != entry.dst_family:
        return False
    index = document.resource_index.get(entry.resource)
    own_uses = [[use for use in uses if use.resource == index] for uses in document.uses]
    twin_and_more = any(len(uses) > 1 and any(use.mode.concurrent for use in uses) for uses in own_uses)
    return bool(entry.new_layout) or twin_and_more


def test_removing_any_entry_or_wait_makes_the_model_object():
    total, exceptions = 0, 0
    for seed in range(500):
        problem = seeded_problem(seed, CONTRACT, most_tasks=(4, 6, 10, 16)[seed % 4])
        document = resolve_graph(problem.graph)
        plan = compile_graph(document, problem.topology)
        total += len(list(removals(plan)))
        for entry in needless(document, plan):
            assert is_documented_exception(document, entry), (seed, entry)
            exceptions += 1
    assert total > 3000
    assert exceptions <= total / 300


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("shape", plans.SHAPES)
def test_the_workloads_have_no_needless_synchronization(shape, topology):
    document = workload(shape, 70)
    assert needless(document, planned(document, topology)) == []


@pytest.mark.parametrize("shape", plans.SHAPES)
def test_plans_meet_the_quality_targets(shape):
    for name, value in plans.figures(shape, seed=0).items():
        assert value <= plans.TARGETS[name][shape], name


@pytest.mark.parametrize("options", [{}, {"alias": True}, {"alias": True, "in_flight": 2}], ids=str)
@pytest.mark.parametrize("shape", plans.SHAPES)
def test_large_plans_are_right(shape, options):
    assert len(queue_of(planned(workload(shape, 500), **options))) >= 450


def test_a_contract_graph_gets_a_plan_of_contract_fields():
    def fields(value):
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return set(value if isinstance(value, dict) else ()).union(*map(fields, children))

    for seed in range(200):
        problem = seeded_problem(seed, CONTRACT)
        assert fields(msgspec.json.decode(encode(compile_graph(problem.graph, problem.topology)))) <= CONTRACT_FIELDS


def test_a_redundant_edge_changes_nothing():
    document = from_builtins(make("random", 150), Graph)
    paths = analyse(document).paths
    tasks = [
        replace(own, after=tuple(document.tasks[far].id for near in paths.direct[index] for far in paths.direct[near]))
        for index, own in enumerate(document.tasks)
    ]
    assert sum(len(own.after) for own in tasks) > 150
    assert planned(replace(document, tasks=tuple(tasks))) == planned(document)


def bindless(textures, **more):
    image = {"kind": "image", "format": "R8G8B8A8_UNORM", "extent": [8, 8, 1], "lifetime": "imported", **more}
    sample = {"stage": "COMPUTE_SHADER", "access": ["SHADER_SAMPLED_READ"]}
    upload = {"id": "upload", "uses": [{"resource": "t3", "stage": "COPY", "access": ["TRANSFER_WRITE"]}]}
    passes = [
        {"id": f"pass{n}", "uses": [], "sets": ["table"], "queue": q} for n, q in enumerate(["gfx0", "comp0"] * 2)
    ]
    document = {
        "format": "syncproof.graph/1",
        "resources": [{"id": f"t{n}", "mips": 1 + n % 3, **image} for n in range(textures)],
        "sets": [{"id": "table", "uses": [{"resource": f"t{n}", **sample} for n in range(textures)]}],
        "tasks": [*passes[:2], upload, *passes[2:]],
    }
    return from_builtins(document, Graph)


@pytest.mark.parametrize("options", [{}, {"in_flight": 2}, {"image_barriers": False}], ids=str)
@pytest.mark.parametrize(
    "more", [{}, {"final": {"layout": "GENERAL", "family": 2}}, {"sharing": "concurrent"}], ids=str
)
def test_a_pool_gets_the_entries_and_end_states_that_each_member_needs(more, options):
    document = bindless(40, initial={"layout": "TRANSFER_DST_OPTIMAL"}, **more)
    assert len(pools.find_pools(resolve_graph(document))["t0"]) == 38
    compiled = compile_in_detail(document, TOPOLOGIES["discrete"], Options(**options))
    assert broken_rules(document, compiled.plan) == []
    assert compiled.end_states["t39"] == compiled.end_states["t0"]
    assert compiled.end_states["t39"][0].layout != "TRANSFER_DST_OPTIMAL"


IN_PARTS = {"initial": {"layout": "GENERAL", "parts": [{"mips": [0, 1], "layout": "TRANSFER_DST_OPTIMAL"}]}}


@pytest.mark.parametrize("more", [IN_PARTS, {"lifetime": "double_buffered"}, {"lifetime": "transient"}], ids=str)
def test_resources_whose_states_depend_on_more_than_their_uses_form_no_pool(more):
    assert pools.find_pools(resolve_graph(bindless(40, **more))) == {}


def test_work_spreads_over_many_queues():
    topology = Topology(tuple(Queue(f"q{n}", 0, ("compute",)) for n in range(24)))
    readers = [task(f"r{n}", use("read", "data")) for n in range(240)]
    plan = planned(graph([buffer("data")], task("fill", use("write", "data")), *readers), topology)
    assert len(set(queue_of(plan).values())) >= 20
