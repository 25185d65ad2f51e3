"""The z3 engine on a plan: from documents to a verdict."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..documents import Graph, Plan, Receipt, ResolvedGraph, Verdict, Violation
from ..plans.lowering import Lowering
from ..plans.names import name_of_fault, name_of_flaw
from ..plans.steps import Flaws
from ..plans.subjects import Subject, of_plan, of_receipt, resolve
from ..rules import RULES
from ..waivers import Waivers
from .logic import Term, any_of
from .plan_words import PlanWords, more_than_listed
from .problem import Problem
from .solver import Solver

DEFAULT_TIMEOUT = 300.0
"""Seconds."""


def check(
    graph: Graph | ResolvedGraph,
    plan: Plan,
    receipt: Receipt | None = None,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    waivers: Waivers | None = None,
) -> Verdict:
    """The rules that `plan` or `receipt` breaks, with witnesses. Raises `Unavailable` if z3 cannot tell in time."""
    solver, waivers = Solver(timeout), waivers or Waivers()
    graph, plan, receipt = resolve(graph, plan, receipt)
    violations = _violations(solver, graph, plan, of_plan(graph, plan), waivers)
    if receipt:  # its own flaws; and, if the plan is right, whether the waits that were emitted are enough
        flaws, run = of_receipt(graph, plan, receipt)
        unsafe = [] if violations else _violations(solver, graph, plan, run, waivers.for_a_run())
        violations += _violations(solver, graph, plan, Subject(None, flaws), waivers) + list(map(_as_unsafe, unsafe))
    distinct: dict[object, Violation] = {}
    for found in violations:  # the same place may break the same rule in each frame
        distinct.setdefault((found.name, found.place or found.tasks or found.message), found)
    return Verdict(not violations, tuple(distinct.values()))


def is_right(
    graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None, *, timeout: float = DEFAULT_TIMEOUT
) -> bool:
    """`check(...).ok`, without the cost of witnesses."""
    solver = Solver(timeout)
    return not any(flaws or any(solver.each_possible(terms)) for flaws, terms in _wrongs(solver, graph, plan, receipt))


def to_smtlib(graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None) -> str:
    """A script that is unsatisfiable exactly when `check` finds nothing."""
    solver = Solver(DEFAULT_TIMEOUT)
    wrong: list[Term] = []
    for flaws, terms in _wrongs(solver, graph, plan, receipt):
        for flaw in flaws:
            solver.comment(f"Broken in every execution: {flaw.rule}: {flaw.text}")
        wrong += [bool(flaws), *terms]
    solver.comment("Faults: each variable is named after the rule that it breaks.")
    solver.require(any_of(wrong))
    return "\n".join([*solver.lines, "(check-sat)", ""])


def _wrongs(
    solver: Solver, graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None
) -> Iterator[tuple[Flaws, list[Term]]]:
    """What is wrong whatever the execution, and formulas for what may be."""
    graph, plan, receipt = resolve(graph, plan, receipt)
    subjects = [of_plan(graph, plan)]
    if receipt:
        flaws, run = of_receipt(graph, plan, receipt)
        subjects += [Subject(None, flaws), run]
    for subject in subjects:
        problem = _problem(solver, graph, plan, subject)
        yield subject.flaws, problem.terms() if problem else []


def _problem(
    solver: Solver, graph: ResolvedGraph, plan: Plan, subject: Subject, waivers: Waivers | None = None
) -> Problem | None:
    if subject.frames is None:
        return None
    return Problem(
        solver, Lowering(graph, plan, subject.frames, subject.flaws, waivers).trace(), PlanWords(graph, plan, subject)
    )


def _violations(
    solver: Solver, graph: ResolvedGraph, plan: Plan, subject: Subject, waivers: Waivers
) -> list[Violation]:
    problem, words = _problem(solver, graph, plan, subject, waivers), PlanWords(graph, plan, subject)
    found = [words.of_flaw(flaw) for flaw in subject.flaws if not waivers.waives(flaw.rule, name_of_flaw(graph, flaw))]
    if problem:
        found += map(
            words.of_fault, problem.faults(lambda fault: waivers.waives(fault.rule, name_of_fault(graph, fault)))
        )
        found += map(more_than_listed, problem.cut_short)
    return found


def _as_unsafe(found: Violation) -> Violation:
    rule = RULES["receipt.unsafe"]
    message = f"with only the waits that were emitted, {found.message} ({found.rule})"
    return replace(
        found, rule=rule.name, anchor=rule.anchor, name=f"{rule.name}:{found.name}", message=message, place=None
    )
