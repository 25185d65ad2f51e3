"""A fault is a formula that a bad execution would satisfy. The solver's job is to find one that can hold."""

from collections.abc import Callable, Hashable, Iterable, Iterator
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
    subject: Hashable = None
    """Faults of one rule and subject, such as the same two tasks in other cells or frames, are reported once."""


class Faults(NamedTuple):
    """Several faults under one formula, which holds when any of theirs does. They are listed only if it can."""

    rule: str
    term: Term
    parts: Callable[[], Iterable["Fault | Faults"]]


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
    parties: Iterable[str] = (),
) -> Violation:
    """Without `events`, every execution breaks the rule, and the message is its own witness.

    The name is made of the resource and the `parties`; failing those, the tasks; failing those, the place.
    """
    tasks = tuple(dict.fromkeys(tasks))
    parties = tuple(parties) or tasks or ([str(place)] if place else [])
    return Violation(
        rule,
        message,
        name=":".join([rule, *([resource] if resource else []), *parties]),
        anchor=RULES[rule].anchor,
        tasks=tasks,
        resource=resource,
        ranges=tuple(ranges),
        queues=tuple(dict.fromkeys(queues)),
        frame=frame,
        place=place,
        witness=Witness(tuple(events) or (message,), tuple(packets)),
    )


def find_violations(solver: Solver, faults: Iterable[Fault | Faults], assuming: Term = True) -> Iterator[Violation]:
    """Ask of each fault whether some execution has it, and explain those that one has."""
    by_rule: dict[str, list[Fault | Faults]] = {}
    for fault in faults:
        by_rule.setdefault(fault.rule, []).append(fault)
    for rule, candidates in by_rule.items():
        real = _real_faults(solver, candidates, assuming, set())
        yield from (fault.explain() for fault in islice(real, MOST_REPORTED))
        if next(real, None):  # so that waiving all that is listed cannot make a wrong plan pass
            yield violation(rule, f"there are more such faults than the {MOST_REPORTED} that are listed")


def _real_faults(
    solver: Solver, candidates: Iterable[Fault | Faults], assuming: Term, seen: set[Hashable]
) -> Iterator[Fault]:
    candidates = list(candidates)
    for fault in compress(candidates, solver.each_possible([fault.term for fault in candidates])):
        if isinstance(fault, Faults):
            yield from _real_faults(solver, fault.parts(), assuming, seen)
        elif (fault.subject or fault) not in seen and solver.possible(both(fault.term, assuming)):
            seen.add(fault.subject or fault)
            yield fault
