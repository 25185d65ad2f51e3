"""A fault is a formula that a bad execution would satisfy. The solver's job is to find one that can hold."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..documents import Place, Region, Violation, Witness
from ..rules import RULES
from .logic import Term, any_of, both
from .solver import Solver

MOST_REPORTED = 10
"""For each rule. A plan with more faults is no more wrong, and each witness costs several questions."""


class Fault(NamedTuple):
    rule: str
    """The explanation may settle on a more exact one."""
    term: Term
    explain: Callable[[], Violation]
    """Called while the solver holds an execution in which `term` is true."""


def violation(
    rule: str,
    message: str,
    *,
    events: Iterable[str] = (),
    packets: Iterable[tuple[int, int]] = (),
    tasks: Iterable[str] = (),
    resource: str | None = None,
    ranges: Iterable[Region] = (),
    queues: Iterable[str] = (),
    frame: int = 0,
    place: Place | None = None,
) -> Violation:
    """Without `events`, every execution breaks the rule, and the message is its own witness."""
    tasks = tuple(dict.fromkeys(tasks))
    return Violation(
        rule,
        message,
        name=":".join([rule, *([resource] if resource else []), *tasks]),
        anchor=RULES[rule].anchor,
        tasks=tasks,
        resource=resource,
        ranges=tuple(ranges),
        queues=tuple(dict.fromkeys(queues)),
        frame=frame,
        place=place,
        witness=Witness(tuple(events) or (message,), tuple(packets)),
    )


def any_fault(solver: Solver, faults: Iterable[Fault]) -> Term:
    return any_of(solver.sufficient(fault.rule, fault.term) for fault in faults)


def find_violations(solver: Solver, faults: Iterable[Fault], assuming: Term = True) -> Iterator[Violation]:
    """Ask for an execution with any of the faults, explain it, and ask again without that one."""
    by_rule: dict[str, dict[Term, Fault]] = {}
    for fault in faults:
        by_rule.setdefault(fault.rule, {}).setdefault(fault.term, fault)
    for remaining in by_rule.values():
        for _ in range(MOST_REPORTED):
            if not solver.possible(both(assuming, any_fault(solver, remaining.values()))):
                break
            term = list(remaining)[solver.holding(remaining).index(True)]
            yield remaining.pop(term).explain()
