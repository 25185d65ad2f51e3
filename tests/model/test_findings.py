"""A finding says what is wrong, once, and its fix works."""

import pytest

from syncproof_model import smt
from syncproof_model.documents import Place, Region, Signal, Wait
from syncproof_model.documents.edits import apply_edits
from syncproof_model.fast import broken_rules, check
from tests.model.plans import COPY_IN, LOAD, STORE, barrier, buffer, graph, on_one_queue, packet, plan, use


def fixed(plan, verdict):
    return apply_edits(plan, [edit for violation in verdict.violations for edit in violation.fix.edits])


def test_a_finding_names_everything_needed_to_act_on_it():
    tasks = graph([buffer("data")], fill=use("data", COPY_IN), read=use("data", LOAD, bytes=(256, 128)))
    (found,) = check(tasks, on_one_queue("fill", barrier("data", "COPY", LOAD), "read")).violations
    assert (found.rule, found.tasks, found.resource) == ("hazard.read-after-write", ("fill", "read"), "data")
    assert (found.ranges, found.queues) == ((Region(bytes=(256, 128)),), ("gfx0",))
    assert (found.nearest, found.lacks) == (Place(0, 1, 0), "VK_ACCESS_2_TRANSFER_WRITE_BIT in srcAccessMask")
    assert found.fix.text.split("\n") == [
        "In $.packets[0].commands[1].barriers[0], a VkBufferMemoryBarrier2 on 'data':",
        "  srcAccessMask = VK_ACCESS_2_TRANSFER_WRITE_BIT",
    ]
    assert (found.earlier, found.place, found.fix.tried) == (Place(0, 0), Place(0, 2), True)
    assert found.name == "hazard.read-after-write:data:fill:read"


@pytest.mark.parametrize("reading_queue", ["gfx0", "gfx1"])
def test_one_missing_barrier_or_wait_is_one_finding(reading_queue):
    names = [f"b{n}" for n in range(200)]
    writers = {f"write {name}": use(name, STORE) for name in names}
    readers = {f"read {name}": use(name, LOAD) for name in names}
    tasks = graph(map(buffer, names), **writers, **readers)
    wrong = plan(packet("gfx0", *writers, signal=1), packet(reading_queue, *readers))
    verdict = check(tasks, wrong)
    assert [violation.related for violation in verdict.violations] == [199]
    assert broken_rules(tasks, fixed(wrong, verdict)) == []


def test_two_faults_are_two_findings():
    tasks = graph(
        [buffer("a"), buffer("b")], w=use("a", STORE), r=use("a", LOAD), w2=use("b", STORE), r2=use("b", LOAD)
    )
    assert [found.resource for found in check(tasks, on_one_queue("w", "r", "w2", "r2")).violations] == ["a", "b"]


def test_faults_beyond_the_trial_budget_still_get_fixes():
    names = [f"t{n}" for n in range(400)]
    tasks = graph([buffer("b")], **dict.fromkeys(names, use("b", STORE)))
    verdict = check(tasks, on_one_queue(*names))
    assert len(verdict.violations) == 399
    assert broken_rules(tasks, fixed(on_one_queue(*names), verdict)) == []


def test_a_wait_that_would_deadlock_is_not_proposed():
    tasks = graph([buffer("b")], write=use("b", STORE), read=use("b", LOAD))
    early = packet("gfx0", "read", signal=Signal(1, ("COPY",)))
    wrong = plan(early, packet("gfx1", "write", waits=[Wait("gfx0", 1)]))
    verdict = check(tasks, wrong)
    assert [found.rule for found in verdict.violations] == ["hazard.read-after-write"]
    assert not any(edit.wait for edit in verdict.violations[0].fix.edits)
    assert "timeline.cycle" not in broken_rules(tasks, fixed(wrong, verdict))


def test_the_witness_of_a_cycle_tells_each_link():
    packets = packet("gfx0", waits=[Wait("gfx1", 1)], signal=1), packet("gfx1", waits=[Wait("gfx0", 1)], signal=1)
    (found,) = smt.check(graph([]), plan(*packets)).violations
    assert found.witness.events == ("packet 0 cannot run until packet 1 has", "packet 1 cannot run until packet 0 has")
