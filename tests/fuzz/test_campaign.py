"""Each target passes on the reference and fails on a fault of the kind that it is for."""

from itertools import islice

import pytest
from msgspec.structs import replace

from benchmarks.planted import Fault, planted
from syncproof_fuzz.campaign import Campaign
from syncproof_fuzz.corpus import load_tapes, store_tapes
from syncproof_fuzz.features import CONTRACT
from syncproof_fuzz.implementation import Crashed, Reference, Refused, Unsupported
from syncproof_fuzz.targets import TARGETS, judge, read_trial, readers, smallest
from syncproof_fuzz.trial import save_failure
from syncproof_model import fast, smt
from syncproof_model.documents import TOPOLOGIES, Case, Graph, Receipt, Verdict, read, resolve_graph


def first_failure(implementation, target, trials=400):
    """Shrunk."""
    found = next(filter(None, islice(Campaign(implementation, [target], seed=0).trials(), trials)), None)
    return found and smallest(found, implementation)


class Compiling(Reference):
    """The reference, with a change to each plan."""

    def __init__(self, change):
        super().__init__(CONTRACT)
        self.change = change

    def compile(self, graph, topology, options):
        return self.change(graph, super().compile(graph, topology, options))


@pytest.mark.parametrize("target", TARGETS)
def test_the_reference_passes(target):
    assert first_failure(Reference(), target, trials=40 if target == "engines" else 150) is None


def without_waits(graph, plan):
    return replace(plan, packets=tuple(replace(packet, waits=()) for packet in plan.packets))


def test_a_shrunk_failure_is_a_case_and_replays(tmp_path):
    faulty = Compiling(without_waits)
    failure = first_failure(faulty, "declarations")
    assert len(failure.graph.tasks) <= 2
    assert len(failure.graph.resources) <= 1
    path = save_failure(failure, tmp_path, "a test")
    case = read(path, Case)
    assert case.expect != "ok"
    assert case.is_met_by(fast.check(case.graph, case.plan))
    assert judge(read_trial(path), faulty).why == failure.why
    assert judge(read_trial(path), Reference()) is None


def test_shrinking_sends_only_valid_graphs_of_the_contract():
    sent = []

    def recording(graph, plan):
        sent.append((graph, plan))
        return without_waits(graph, plan) if len(graph.tasks) > 3 else plan

    assert len(first_failure(Compiling(recording), "declarations").graph.tasks) == 4
    assert all(resolve_graph(graph) and CONTRACT.allows(graph, plan) for graph, plan in sent)


@pytest.mark.parametrize("error", [Crashed, Refused])
def test_a_failure_without_a_plan_shrinks_too(error):
    def choking(graph, plan):
        if any(use.partial for task in graph.tasks for use in task.uses):
            raise error("no")
        return plan

    failure = first_failure(Compiling(choking), "declarations")
    assert (failure.outcome, [len(task.uses) for task in failure.graph.tasks]) == (error.outcome, [1])


def test_a_plan_for_other_queues_is_wrong():
    class OwnQueues(Reference):
        def compile(self, graph, topology, options):
            plan = super().compile(graph, topology, options)
            return replace(plan, queues=tuple(replace(queue, family=0) for queue in plan.queues))

    assert "not one of the topology's" in first_failure(OwnQueues(CONTRACT), "declarations").why


def test_a_plan_that_does_not_repeat_when_asked_is_wrong():
    class OneFrame(Reference):
        def compile(self, graph, topology, options):
            return super().compile(graph, topology, {})

    assert "does not repeat" in first_failure(OneFrame(), "declarations").why


def test_a_plan_of_another_graph_is_garbled():
    def renamed(graph, plan):
        other = Graph((), (replace(graph.tasks[0], id="stranger", uses=(), queue=None),))
        return Reference().compile(other, TOPOLOGIES["single"], {})

    assert first_failure(Compiling(renamed), "declarations").outcome == "garbled"


def test_an_empty_receipt_is_wrong():
    class Silent(Reference):
        def submit(self, *_):
            return Receipt(())

    assert "the receipt has 0 of" in first_failure(Silent(), "runtime").why


def test_a_receipt_that_hides_a_rejection_is_wrong():
    class Optimist(Reference):
        def submit(self, graph, plan, rejections, frames, retry):
            return super().submit(graph, plan, (), frames, retry)

    assert "whether the driver accepted" in first_failure(Optimist(), "runtime").why


def test_accepting_an_invalid_graph_fails():
    class Gullible(Reference):
        def compile(self, *_):
            return None

    assert first_failure(Gullible(), "refusals").outcome == "accepted"


def test_a_false_alarm_on_a_foreign_plan_fails(monkeypatch):
    def dislikes_waits(graph, plan):
        return ["hazard.read-after-write" for packet in plan.packets if packet.waits]

    monkeypatch.setattr(fast, "broken_rules", dislikes_waits)
    assert first_failure(Reference(), "foreign-plans").expect == "ok"


def test_a_checker_that_misses_a_mutant_fails(monkeypatch):
    monkeypatch.setattr(fast, "check", lambda *_: Verdict(True, ()))
    monkeypatch.setattr(fast, "broken_rules", lambda *_: [])
    assert "the verdict must be" in first_failure(Reference(), "mutations").why


def test_engines_that_disagree_fail(monkeypatch):
    monkeypatch.setattr(smt, "is_right", lambda *_: True)
    failure = first_failure(Reference(), "engines")
    assert "the fast engine says" in failure.why
    assert len(failure.graph.tasks) <= 3


def test_a_reader_that_raises_fails_on_a_short_text(monkeypatch):
    decode = readers.decode
    monkeypatch.setattr(readers, "decode", lambda data, kind: 1 / 0 if b"\xff" in data else decode(data, kind))
    failure = first_failure(Reference(), "readers")
    assert (failure.outcome, failure.text) == ("crashed", "\xff")


def test_a_compiler_that_raises_while_a_mutant_is_made_is_a_failure():
    with planted(Fault("raises", "compiler.synchronization.entries", "bytes=region.bytes", "bytes=1 / 0")):
        failure = first_failure(Reference(), "mutations")
    assert failure.outcome == "crashed"
    assert "ZeroDivisionError" in failure.why


def test_an_unsupported_target_gives_up_its_turns():
    class CompilerOnly(Reference):
        def submit(self, *_):
            raise Unsupported("no runtime")

    campaign = Campaign(CompilerOnly(CONTRACT), ["declarations", "runtime"], seed=0)
    assert not any(islice(campaign.trials(), 150))
    assert (campaign.judged, campaign.unsupported) == ({"declarations": 130}, {"runtime": 20})


def test_stored_tapes_are_tried_again(tmp_path):
    first = Campaign(Reference(CONTRACT), ["declarations"], seed=0)
    assert not any(islice(first.trials(), 10))
    assert store_tapes(tmp_path / "corpus.json", first.corpora)
    second = Campaign(Reference(CONTRACT), ["declarations"], seed=1, stored=load_tapes(tmp_path / "corpus.json"))
    assert not any(islice(second.trials(), 60))
    assert set(first.corpora["declarations"].hits) < set(second.corpora["declarations"].hits)


@pytest.mark.parametrize("content", [b"", b"\xff", b'{"declarations": [["x"]]}', b"[" * 100_000])
def test_a_damaged_corpus_is_an_empty_one(tmp_path, content):
    (tmp_path / "corpus.json").write_bytes(content)
    assert load_tapes(tmp_path / "corpus.json") == {}
