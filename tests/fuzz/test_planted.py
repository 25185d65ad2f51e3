"""The fuzzer finds every planted fault and shrinks it. Limits are in trials, so that the machine does not matter."""

from itertools import islice

import pytest

import syncproof.compiler
from benchmarks.planted import CONTRACT_FAULTS, FAULTS, Fault, StaleFault, planted
from syncproof_fuzz.campaign import Campaign
from syncproof_fuzz.features import CONTRACT, EVERYTHING
from syncproof_fuzz.implementation import Reference
from syncproof_fuzz.targets import judge, smallest


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_found_and_shrunk(fault):
    reference = Reference(CONTRACT if fault in CONTRACT_FAULTS else EVERYTHING)
    campaign = Campaign(reference, ["runtime" if fault.module.startswith("runtime") else "declarations"], seed=0)
    with planted(fault):
        shrunk = (smallest(failure, reference) for failure in islice(campaign.trials(), 3000) if failure)
        failure = next((failure for failure in shrunk if len(failure.graph.tasks) <= 5), None)
    assert failure
    assert failure.outcome == "wrong"
    assert reference.features.allows(failure.graph, failure.topology)
    assert judge(failure.trial, reference) is None


def test_a_fault_whose_code_has_changed_fails_loudly():
    with (
        pytest.raises(StaleFault, match="occurs 0 times"),
        planted(Fault("gone", "compiler.usage", "no such line", "")),
    ):
        pass


def test_planting_leaves_the_reference_as_it_was():
    original = syncproof.compiler
    with planted(CONTRACT_FAULTS[0]):
        from syncproof import compiler as faulty

    from syncproof import compiler as restored

    assert faulty is not original
    assert restored is original
