"""A fault is a formula that a bad execution would satisfy. The solver's job is to find one that can hold."""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress, islice
from typing import NamedTuple

from ..documents import Place, Region, Violation, Witness
from ..rules import RULES
from .logic import Term, both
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


def find_violations(solver: Solver, faults: Iterable[Fault], assuming: Term = True) -> Iterator[Violation]:
    """Ask of each fault whether some execution has it, and explain those that one has."""
    by_rule: dict[str, dict[Term, Fault]] = {}
    for fault in faults:
        by_rule.setdefault(fault.rule, {}).setdefault(solver.sufficient(fault.rule, fault.term), fault)
    for distinct in by_rule.values():
        suspects = compress(distinct, solver.each_possible(list(distinct)))
        confirmed = (term for term in suspects if solver.possible(both(term, assuming)))
        yield from (distinct[term].explain() for term in islice(confirmed, MOST_REPORTED))
