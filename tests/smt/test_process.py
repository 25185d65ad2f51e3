"""Whatever befalls z3 gives the right exit status, and nothing of it reaches the caller."""

import os
import resource
import signal
import threading
from itertools import combinations

import pytest
import z3

from syncproof_model.documents import Unavailable
from syncproof_model.smt.logic import any_of, both, no
from syncproof_model.smt.process import process
from syncproof_model.smt.solver import Solver
from syncproof_model.theorems import THEOREMS, prove
from syncproof_tools.cli import main
from syncproof_tools.cli import prove as prove_command


def pigeons(timeout=300.0, holes=40, meanwhile=None):
    """More pigeons than holes, which z3 cannot refute in years."""
    solver = Solver(timeout)
    sits = [[solver.declare("sits") for _ in range(holes)] for _ in range(holes + 1)]
    for row in sits:
        solver.require(any_of(row))
    for column in zip(*sits, strict=True):
        for pair in combinations(column, 2):
            solver.require(no(both(*pair)))
    if meanwhile:
        threading.Timer(0.5, meanwhile).start()
    return solver.possible(True)


def status_of_pigeons(monkeypatch, meanwhile=None):
    monkeypatch.setattr(prove_command, "prove", lambda _: pigeons(meanwhile=meanwhile))
    with pytest.raises(SystemExit) as stopped:
        main(["prove"])
    return stopped.value.code


def works():
    solver = Solver(60)
    flag = solver.declare("flag")
    return list(solver.each_possible([flag, both(flag, no(flag))])) == [True, False]


def test_ctrl_c_in_z3_exits_130_and_ends_z3(monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # z3 as a library, in other tests, leaves reads restarting
    busy = process()
    assert status_of_pigeons(monkeypatch, lambda: os.kill(os.getpid(), signal.SIGINT)) == 130
    assert not busy.is_usable and works()


def test_z3_out_of_memory_exits_3(monkeypatch, capsys):
    process()._stop()
    assert works()
    resource.prlimit(process()._z3.pid, resource.RLIMIT_AS, (1 << 20, 1 << 20))
    assert status_of_pigeons(monkeypatch) == 3
    assert "memory" in capsys.readouterr().err and works()


def test_z3_killed_by_the_system_exits_3(monkeypatch, capsys):
    assert status_of_pigeons(monkeypatch, process()._z3.kill) == 3
    assert "z3 ended (Killed)" in capsys.readouterr().err and works()


def test_the_time_limit_stops_z3_and_stays_out_of_the_callers_solvers():
    before = z3.get_param("timeout")
    with pytest.raises(Unavailable, match="--timeout"):
        pigeons(timeout=0.3, holes=20)
    assert z3.get_param("timeout") == before and works()


def test_a_problem_that_z3_cannot_read_is_our_bug_and_no_verdict():
    solver = Solver(60)
    solver.require("undeclared")
    with pytest.raises(RuntimeError, match="z3 refused") as raised:
        solver.possible(True)
    assert not isinstance(raised.value, Unavailable) and works()


def test_many_values_do_not_fill_the_pipe():
    solver = Solver(60)
    flag = solver.declare("flag")
    assert solver.possible(flag) and solver.holding([flag] * 30_000) == [True] * 30_000


def test_a_proof_does_not_depend_on_what_was_asked_before():
    some = [subject for subject in THEOREMS if subject.group in ("order", "progress")]
    forwards = [prove(subject) for subject in some]
    assert [prove(subject) for subject in reversed(some)] == forwards[::-1]
