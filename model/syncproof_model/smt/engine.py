"""The engine's passes, from documents to a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..documents import (
    Graph,
    Place,
    Plan,
    Receipt,
    ResolvedGraph,
    Verdict,
    Violation,
    resolve_graph,
    resolve_plan,
    resolve_receipt,
)
from ..rules import RULES
from .cells import divide_memory
from .events import list_events
from .faults import Fault, Faults, find_violations
from .hazards import Hazards
from .histories import History
from .logic import Term, all_of, any_of
from .moments import Caches
from .receipts import check_bookkeeping, recorded_run
from .runs import Run, unroll
from .solver import Solver
from .timelines import PacketOrders, deadlock, link
from .validity import check_packet, check_validity

DEFAULT_TIMEOUT = 300.0
"""Seconds."""


def check(
    graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None, *, timeout: float = DEFAULT_TIMEOUT
) -> Verdict:
    """The rules that `plan` or `receipt` breaks, with witnesses. Raises `Unavailable` if z3 cannot tell in time."""
    violations: list[Violation] = []
    for problem in _problems(Solver(timeout), graph, plan, receipt):
        if not (problem.is_receipts_run and violations):
            violations += problem.violations()
    distinct: dict[object, Violation] = {}
    for found in violations:  # the same place may break the same rule in each frame
        distinct.setdefault((found.name, found.place or found.tasks or found.message), found)
    return Verdict(not violations, tuple(distinct.values()))


def is_right(
    graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None, *, timeout: float = DEFAULT_TIMEOUT
) -> bool:
    """`check(...).ok`, without the cost of witnesses."""
    solver = Solver(timeout)
    return not any(
        p.certain or any(solver.each_possible(p.fault_terms())) for p in _problems(solver, graph, plan, receipt)
    )


def to_smtlib(graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None = None) -> str:
    """A script that is unsatisfiable exactly when `check` finds nothing."""
    solver = Solver(DEFAULT_TIMEOUT)
    wrong: list[Term] = []
    for problem in _problems(solver, graph, plan, receipt):
        for violation in problem.certain:
            solver.comment(f"Broken in every execution: {violation.rule}: {violation.message}")
        solver.comment("Faults: each variable is named after the rule that it breaks.")
        wrong += [bool(problem.certain), *problem.fault_terms()]
    solver.require(any_of(wrong))
    return "\n".join([*solver.lines, "(check-sat)", ""])


@dataclass
class Problem:
    """What may be wrong with a plan or a receipt."""

    solver: Solver
    certain: list[Violation]
    """What is wrong whatever the execution."""
    of_order: list[Fault | Faults] = field(default_factory=list)
    of_state: list[Fault] = field(default_factory=list)
    all_happened: Term = True
    is_receipts_run: bool = False

    def fault_terms(self) -> list[Term]:
        named = (self.solver.sufficient(fault.rule, fault.term) for fault in [*self.of_order, *self.of_state])
        return [term for term in dict.fromkeys(named) if term is not False]

    def violations(self) -> list[Violation]:
        found = list(find_violations(self.solver, self.of_order))
        # A hazard leaves the state of its cells open. Those consequences are noise, so then one order is judged.
        assumption = self.solver.sufficient("all_happened", self.all_happened) if found else True
        found += find_violations(self.solver, self.of_state, assumption)
        return [_as_unsafe(each) if self.is_receipts_run else each for each in self.certain + found]


def _problems(solver: Solver, graph: Graph | ResolvedGraph, plan: Plan, receipt: Receipt | None) -> Iterator[Problem]:
    graph = resolve_graph(graph)
    plan = resolve_plan(graph, plan)
    receipt = receipt and resolve_receipt(graph, plan, receipt)
    yield Problem(solver, list(check_validity(graph, plan)))
    yield _encode(solver, unroll(graph, plan))
    if receipt is None:
        return
    bookkeeping = list(check_bookkeeping(graph, plan, receipt))
    yield Problem(solver, bookkeeping)
    if not bookkeeping:
        run = recorded_run(graph, plan, receipt)
        problem = _encode(solver, run)
        for batch in run.batches:
            problem.certain += check_packet(graph, plan, replace(batch.packet, commands=()), batch.place or Place(0))
        problem.is_receipts_run = True
        yield problem


def _encode(solver: Solver, run: Run) -> Problem:
    """Timelines come first: if they cannot finish, there is no execution to look for hazards in."""
    certain = list(link(run))
    stuck = deadlock(solver, run)
    if certain or solver.possible(stuck.term):
        return Problem(solver, certain, [stuck])
    orders = PacketOrders(solver, run)
    events = list_events(run, orders.usual)
    memory = divide_memory(run, events)
    caches = Caches(solver, events)
    solver.comment("Availability and visibility: which of those operations have happened at the moment.")
    of_order = [*orders.faults(), *Hazards(caches, memory, orders).faults()]
    solver.comment("Layouts, owners and contents at the moment.")
    of_state: list[Fault] = []
    for cell in memory.cells:
        solver.keep_to_deadline()
        if cell.accesses or cell.aliases or run.graph.resources[cell.instance.resource].final:
            of_state += History(caches, orders, cell).find_faults()
    return Problem(solver, [], of_order, of_state, all_of(caches.now.happened.values()))


def _as_unsafe(found: Violation) -> Violation:
    rule = RULES["receipt.unsafe"]
    message = f"with only the waits that were emitted, {found.message} ({found.rule})"
    return replace(found, rule=rule.name, anchor=rule.anchor, name=f"{rule.name}:{found.name}", message=message)
