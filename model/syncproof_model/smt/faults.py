"""A suspicion is a formula that a bad execution would satisfy. The solver's job is to find one that can hold."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import compress
from typing import NamedTuple

from ..trace.findings import Fault
from .logic import Term, both
from .solver import Solver

MOST_REPORTED = 10
"""For each rule. A plan with more faults is no more wrong, and each witness costs several questions."""


class Witnessed(NamedTuple):
    """A fault, with an execution that has it."""

    fault: Fault
    message: str
    events: tuple[str, ...]
    overtakes: bool = False
    """The later access can run first."""


class Suspicion(NamedTuple):
    rule: str
    """The explanation may settle on a more exact one."""
    term: Term
    explain: Callable[[], Witnessed]
    """Called while the solver holds an execution in which `term` is true."""
    subject: Hashable = None
    """Faults of one rule and subject, such as the same two tasks in other cells or frames, are reported once."""


class Suspicions(NamedTuple):
    """Several under one formula, which holds when any of theirs does. They are listed only if it can."""

    rule: str
    term: Term
    parts: Callable[[], Iterable["Suspicion | Suspicions"]]


def confirmed(
    solver: Solver, candidates: Iterable[Suspicion | Suspicions], assuming: Term, seen: set[Hashable]
) -> Iterator[Suspicion]:
    """Those that some execution bears out, each while the solver holds that execution."""
    candidates = list(candidates)
    for each in compress(candidates, solver.each_possible([each.term for each in candidates])):
        if isinstance(each, Suspicions):
            yield from confirmed(solver, each.parts(), assuming, seen)
        elif (each.subject or each) not in seen and solver.possible(both(each.term, assuming)):
            seen.add(each.subject or each)
            yield each
