"""The directed tests find each kind of Daxa's faults in an outside compiler, by its plans and by its calls."""

import pytest
from msgspec.structs import replace

from syncproof_conformance.suite.catalogue import all_tests, select
from syncproof_fuzz.features import CONTRACT
from syncproof_fuzz.targets import judge
from tests.conform.batching import FAULTS
from tests.conform.engines import command_for
from tests.conform.outside import Batching, Executing

FEATURES = replace(CONTRACT, aliasing=True, frames=True)
ROUTES = pytest.mark.parametrize("route", [Batching, Executing], ids=["plans", "calls"])
FINDS = (
    ("aliasing/transient/buffer-to-buffer", "alias.hand-over"),
    ("aliasing/transient/color-to-color", "alias.hand-over"),
    ("aliasing/persistent/buffer-to-buffer", "alias.live"),
    ("frames/transient", "hazard.write-after-"),
    ("frames/persistent/depth", "a colour value"),
    ("readers", "two queues use one resource"),
    ("no-uses", ".missing"),
    ("readers/imported", "batch 0 is empty"),
)


def failures(implementation, part):
    for test in select(all_tests(0, 1, is_reference=False), [part]):
        yield from filter(None, (judge(trial, implementation) for trial in test.trials(implementation.features)))


@ROUTES
@pytest.mark.parametrize(("fault", "found"), list(zip(FAULTS, FINDS, strict=True)), ids=FAULTS)
def test_a_planted_fault_is_found(route, fault, found):
    part, words = found
    assert any(words in f"{each.why} {each.violations}" for each in failures(route(fault), f"directed/{part}"))


@ROUTES
def test_without_its_faults_the_compiler_passes(route):
    assert [each.why for part in ("directed", "graphs/discrete/0") for each in failures(route(), part)] == []


def test_no_fault_hides_another(syncproof):
    parts = ("aliasing/*/color-to-color/last", "frames/persistent", "readers/imported", "no-uses")
    selection = [word for part in parts for word in ("--only", f"directed/{part}")]
    ran = syncproof("conform", "--impl", command_for("batching", *FAULTS), *selection)
    for words in ("alias.", "a colour value", "two queues use one resource", "plan.missing", "batch 0 is empty"):
        assert words in ran.out
    assert "ended early" not in ran.out


def test_no_seed_changes_them():
    trials = (
        [list(test.trials(FEATURES)) for test in select(all_tests(seed, 1, is_reference=False), ["directed"])]
        for seed in (0, 1)
    )
    first, second = trials
    assert first == second and all(first)


def test_the_reference_passes(syncproof):
    ran = syncproof("conform", "--only", "directed", "--json")
    assert ran.status == 0 and ran.report["counts"]["unsupported"] == 0
