"""The z3 engine on a recording: a whole verdict on a small one, and otherwise a witness for each finding."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from ..calls import Call
from ..documents import Witness
from ..fast.findings import Found
from ..fast.walk import Walk
from ..smt.problem import Problem
from ..smt.solver import Solver
from ..trace import ops
from ..trace.findings import Fault, is_race
from ..trace.slices import slice_around
from .findings import Findings, name_of
from .lowering import Lower
from .program import Source
from .wording import CallWords

MOST_OPERATIONS = 20_000
"""Of a trace that z3 judges whole, and of the slice that holds both accesses of a finding."""
_TOO_LARGE = (
    f"z3 took only the slices around the fast engine's findings, since there are over {MOST_OPERATIONS:,} operations"
)


class Prover:
    def __init__(self, findings: Findings, timeout: float) -> None:
        self._findings, self._solver = findings, Solver(timeout)

    def judge(self, calls: Iterator[Call], source: Source, lower: Lower) -> None:
        trace = lower(calls, source, self._findings.notes, self._judge_whole)
        head = list(islice(trace, MOST_OPERATIONS + 1))
        if len(head) <= MOST_OPERATIONS:
            self._judge_whole(head)
        else:
            self._findings.notes.unchecked[_TOO_LARGE] += 1
            self._judge_slices(chain(head, trace))

    def _judge_whole(self, trace: list[ops.Op]) -> None:
        findings, problem = self._findings, Problem(self._solver.afresh(), trace, CallWords())
        for witnessed in problem.faults(findings.lets_pass):
            if (finding := findings.keep(witnessed.fault)) and not finding.witness:
                finding.witness = Witness(witnessed.events)
        for rule in problem.cut_short:
            findings.notes.unchecked[f"more faults of {rule} than z3 explains"] += 1

    def _judge_slices(self, trace: ops.Trace) -> None:
        findings = self._findings
        recent: deque[ops.Op] = deque(maxlen=MOST_OPERATIONS)
        places: dict[int, ops.Bind] = {}

        def watched() -> Iterator[ops.Op]:
            for op in trace:
                if isinstance(op, ops.Bind):
                    places[op.resource] = op
                recent.append(op)
                yield op

        def report(found: Found) -> bool:
            fault = found.as_fault()
            if findings.lets_pass(fault):
                return True
            finding = findings.keep(fault)
            if finding and finding.first is fault and is_race(fault.rule):
                finding.witness = self._witness(fault, slice_around(fault, list(recent), places))
            return False

        Walk(report, exhaustive=findings.needs_every_pair).run(watched())

    def _witness(self, fault: Fault, part: list[ops.Op]) -> Witness | None:
        found = [
            each for each in Problem(self._solver.afresh(), part, CallWords()).faults() if is_race(each.fault.rule)
        ]
        name = name_of(fault).partition(":")[2]
        return next((Witness(each.events) for each in found if name_of(each.fault).partition(":")[2] == name), None)
