"""What is sent to an implementation."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from syncproof_conformance.adapter.learning import supported_features
from syncproof_conformance.adapter.messages import Greeting, features_of, spell_out
from syncproof_conformance.suite.catalogue import all_tests, select
from syncproof_conformance.suite.pairs import all_pairs, graphs_of
from syncproof_conformance.suite.runner import Runner, Settings
from syncproof_fuzz.census import uses_in
from syncproof_fuzz.features import CONTRACT, EVERYTHING
from syncproof_fuzz.generate.options import SWITCHES
from syncproof_fuzz.implementation import Crashed, Reference, Unsupported
from syncproof_fuzz.trees import parts, put
from syncproof_model.documents import TOPOLOGIES, Barrier, InvalidInput, Wait
from syncproof_model.fast import broken_rules
from syncproof_model.tables.names import short_name
from syncproof_model.waivers import Waivers
from tests.conform.engines import PICKY, Picky, command_for

SOME = ["cases", "invalid", "pairs/*/COPY.TRANSFER_WRITE", "graphs/*/0", "receipts/0", "device"]


def trials(features, patterns=SOME, seed=0):
    tests = select(all_tests(seed, 1, is_reference=False), patterns)
    return [trial for test in tests for trial in test.trials(features)]


def test_an_implementation_that_knows_only_the_contract_is_sent_only_that():
    for trial in trials(CONTRACT):
        graph = spell_out(trial.graph)
        assert not trial.options
        assert graph.keys() == {"format", "name", "resources", "tasks"}
        for resource in graph["resources"]:
            shape = {"size", "format", "extent", "mips", "layers"}
            assert resource.keys() <= {"id", "kind", "lifetime", "sharing", "initial", "final"} | shape
            assert resource.get("lifetime") != "swapchain"
            assert {*resource.get("initial", ()), *resource.get("final", ())} <= {"layout", "family"}
            for layout in filter(None, (resource.get(state, {}).get("layout") for state in ("initial", "final"))):
                assert layout == short_name("layout", layout)
        for task in graph["tasks"]:
            assert {"id", "uses", "needs"} <= task.keys() <= {"id", "uses", "needs", "after", "cost", "queue"}
            for use in task["uses"]:
                region = {"bytes", "mips", "layers", "aspects"}
                assert use.keys() <= {"resource", "stage", "access", "layout", "concurrent", "partial"} | region
                assert use["stage"] == short_name("stage", use["stage"]) != "HOST"


@pytest.mark.parametrize(
    "without",
    [
        ("buffer_ranges", "image_ranges", "many_families", "imports"),
        ("many_queues", "after", "depth_stencil", "concurrent_sharing"),
        ("many_graphics_queues", "exclusive_sharing", "double_buffering", "import_layouts"),
        ("images", "pins", "acceleration_structures", "finals"),
    ],
    ids="-".join,
)
def test_features_narrow_what_is_sent(without):
    features = replace(CONTRACT, **dict.fromkeys(without, False))
    sent = trials(features)
    assert len(sent) > 100
    assert all(features.allows(trial.graph, trial.topology) for trial in sent)


def test_generated_graphs_reach_every_option_and_topology():
    sent = trials(EVERYTHING, ["graphs"])
    assert {option for trial in sent for option in trial.options} >= {*SWITCHES, "alias", "in_flight", "default_queue"}
    assert {trial.topology for trial in sent} > set(TOPOLOGIES.values())


def test_a_seed_repeats_whatever_else_is_selected():
    alone = trials(EVERYTHING, ["graphs/discrete/1"], seed=7)
    assert alone == trials(EVERYTHING, ["graphs/discrete"], seed=7)[-len(alone) :]
    assert alone != trials(EVERYTHING, ["graphs/discrete/1"], seed=8)


def test_a_pair_has_every_relation_and_no_variant_covers_for_another():
    pair = next(pair for pair in all_pairs() if pair.name == "buffer/COPY.TRANSFER_WRITE/COPY.TRANSFER_READ")
    ((graph, topology),) = graphs_of(pair, CONTRACT)
    assert len(graph.resources) == 5 * 4 * 2

    plan = Reference().compile(graph, topology, {})
    paths = [path for path, _ in parts(plan, Barrier)] + [path for path, _ in parts(plan, Wait)]
    needed = [path for path in paths if broken_rules(graph, put(plan, path))]
    conflicting = [resource for resource in graph.resources if not resource.id.startswith("adjacent")]
    assert len(needed) >= len(conflicting)


def test_every_pair_crosses_families():
    for pair in all_pairs():
        whole_only = replace(CONTRACT, buffer_ranges=False, image_ranges=False, after=False)
        crossings = []
        for graph, topology in graphs_of(pair, whole_only):
            family = {queue.id: queue.family for queue in topology.queues}
            crossings.append(len({family[task.queue] for task in graph.tasks}) == 2)
        assert any(crossings), pair.name


def test_the_protocol_page_names_every_feature():
    page = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()
    assert [name for name in CONTRACT.__struct_fields__ if f"`{name}`" not in page] == ["runnable"]


def test_the_extensions_keep_to_narrowed_features():
    features = replace(EVERYTHING, **dict.fromkeys(PICKY, False))
    sent = trials(features, ["graphs", "directed", "receipts"])
    assert all(features.allows(trial.graph, trial.topology) for trial in sent)
    assert any(len(trial.topology.queues) > 2 for trial in sent)


def test_an_engine_may_ask_for_valid_graphs_only():
    assert trials(CONTRACT, ["invalid"]) and not trials(replace(CONTRACT, invalid_graphs=False), ["invalid"])


def test_what_an_adapter_declines_is_learnt_printed_and_left_out(syncproof):
    ran = syncproof("conform", "--json", "--only", "graphs", "--impl", command_for("engines", "picky"))
    assert json.loads("{" + ran.err.partition("greet with ")[2].splitlines()[0] + "}") == {
        "features": dict.fromkeys(PICKY, False)
    }
    assert ran.status == 0 and not any(result.get("unsupported") for result in ran.report["results"])
    assert sum(result.get("trials", 0) for result in ran.report["results"]) > 200


def test_declined_uses_are_learnt_although_other_features_are_declared_and_one_use_crashes():
    class NoBlits(Reference):
        def compile(self, graph, topology, options):
            names = uses_in(graph)
            if "color/COPY.TRANSFER_WRITE" in names and len(graph.tasks) == 1:
                raise Crashed("an assertion")
            if any("BLIT" in name or name.startswith("structure") for name in names):
                raise Unsupported("not in this engine")
            return super().compile(graph, topology, options)

    declared = replace(CONTRACT, after=False, aliasing=True)
    learnt = supported_features(NoBlits(declared))
    blits = ("color/BLIT.TRANSFER_WRITE", "color/BLIT.TRANSFER_READ", "depth/BLIT.TRANSFER_WRITE")
    blits += ("depth/BLIT.TRANSFER_READ",)
    assert learnt == replace(declared, acceleration_structures=False, declined_uses=blits)
    assert not any("BLIT" in name for trial in trials(learnt) for name in uses_in(trial.graph))


@pytest.mark.parametrize(
    ("features", "words"),
    [
        ({"declined_uses": ["*/BILT.*"]}, "matches no use"),
        ({"declined_uses": ["buffer/*"]}, "no use of a buffer"),
        ({"exclusive_sharing": False, "concurrent_sharing": False}, "both off"),
    ],
)
def test_features_that_make_no_sense_are_refused(features, words):
    with pytest.raises(InvalidInput, match=words):
        features_of(Greeting("", "", msgspec.Raw(json.dumps(features))))


def test_an_adapter_that_executes_starts_from_less():
    said = {"executes": True, "after": True, "exclusive_sharing": False, "declined_uses": ["depth/*"]}
    features = features_of(Greeting("", "", msgspec.Raw(json.dumps(said))))
    assert features.after and features.concurrent_sharing and not (features.depth_stencil or features.invalid_graphs)


def test_a_test_whose_trials_are_mostly_declined_has_not_passed():
    (test,) = select(all_tests(0, 1, is_reference=False), ["graphs/single/0"])
    picky = Picky()
    picky.features = CONTRACT
    result = Runner(picky, Settings(None, 0, 1, None, True, 10, Path()), Waivers()).run(test)
    assert (result.outcome, 0 < result.trials < result.unsupported) == ("unsupported", True)
