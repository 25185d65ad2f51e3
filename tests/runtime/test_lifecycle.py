"""The state machine passes on the runtime, and finds each fault that is planted in it."""

import pytest
from msgspec.structs import replace

from syncproof.runtime import Declaration, Scheduler, elision
from syncproof.runtime.attempts.transaction import Transaction
from syncproof.runtime.programs.program import Program
from syncproof.runtime.timelines import Timelines
from syncproof_conformance.lifecycle import check_lifecycle


def test_the_runtime_passes():
    assert check_lifecycle(seed=0) is None


def rejection_publishes_coverage(self, step, decision, note=Transaction.note_rejection):
    note(self, step, decision)
    unsignalled = replace(step, packet=replace(step.packet, signal=None))
    self._program.waits.accept(self._frame, unsignalled, decision.emitted, [0] * 9)


PLANTED = {
    "every wait is inherited": (elision, "inherits", lambda *_: True, "receipt."),
    "a rejection publishes coverage": (Transaction, "note_rejection", rejection_publishes_coverage, "receipt."),
    "the declaration never freezes": (Declaration, "_require_thawed", lambda _: None, "not refused"),
    "a program is never stale": (Program, "require_runnable", lambda *_: None, "not refused"),
    "acceptance passes for completion": (Timelines, "_reached", lambda *_: True, "Misuse"),
    "a failed recovery is forgotten": (Scheduler, "suspended", False, "Assertion"),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_found(monkeypatch, fault):
    *patch, symptom = PLANTED[fault]
    monkeypatch.setattr(*patch)
    assert symptom in check_lifecycle(seed=0, shrink=False)
