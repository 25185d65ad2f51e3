"""Unknown numbers, scopes, operations and queues, to which the engine's definitions apply as they do to known ones."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ..smt import definitions
from ..smt.definitions import Frontier
from ..smt.logic import Members, Term, Value, all_of, any_of, both, equal, implies, member, text
from ..smt.solver import Solver
from ..tables.stages import DEVICE_STAGES, NO_STAGE

STAGES = sorted(DEVICE_STAGES | {NO_STAGE})
NO_STAGES: Members = frozenset()
Frontiers = dict[str, Frontier]
NEW_QUEUE: Frontiers = dict.fromkeys(STAGES, Frontier())

_TIMEOUT = 300.0
_EVERYDAY_STAGES = ("COPY", "COMPUTE_SHADER", "FRAGMENT_SHADER")
_STAGE_NUMBERS: dict[Hashable, Value] = {stage: number for number, stage in enumerate(STAGES)}


def less(*values: Value) -> Term:
    return f"(< {' '.join(map(text, values))})"


def at_most(*values: Value) -> Term:
    return f"(<= {' '.join(map(text, values))})"


def times(left: Value, right: Value) -> Value:
    return f"(* {text(left)} {text(right)})"


def same(left: Term, right: Term) -> Term:
    return equal(text(left), text(right))


def pick(condition: Term, then: Value, otherwise: Value) -> Value:
    return f"(ite {text(condition)} {text(then)} {text(otherwise)})"


def includes(wide: Members, narrow: Members) -> Term:
    return all_of(implies(member(stage, narrow), member(stage, wide)) for stage in STAGES)


def every_stage(_: Hashable) -> Term:
    """As `Members`: the set of all stages."""
    return True


def only(stage: Value) -> Members:
    return lambda candidate: equal(_number(candidate), stage)


def _number(item: Hashable) -> Value:
    """A stage is known by its name, or else it is an integer term already."""
    return _STAGE_NUMBERS.get(item, str(item))


class Operation(NamedTuple):
    """In the theorems about queues, a stage stands for any one kind of access in it."""

    runs_in: Members = NO_STAGES
    first_scope: Members = NO_STAGES
    second_scope: Members = NO_STAGES
    flushes: Members = NO_STAGES
    shows: Members = NO_STAGES


def work(stage: Value) -> Operation:
    return Operation(runs_in=only(stage))


def signal(scope: Members) -> Operation:
    return Operation(first_scope=scope, flushes=scope)


def wait(scope: Members) -> Operation:
    return Operation(second_scope=scope, shows=scope)


class Model:
    """Makes unknowns. Those with a label are printed in a counterexample."""

    def __init__(self, weakening: str | None = None) -> None:
        self.solver = Solver(_TIMEOUT, logic="ALL")
        self._weakening = weakening
        self._watched: dict[str, Value | Term] = {}
        self._is_between_claims = False
        self._choices: dict[Value, Sequence[str]] = {}
        self._preferences: list[Term] = []
        self._bound_variables = 0

    def weakened(self, rule: str) -> bool:
        return rule == self._weakening

    def unless(self, rule: str, premise: Term) -> Term:
        """A premise that is dropped when `rule` is weakened."""
        return self.weakened(rule) or premise

    def flag(self, label: str = "") -> Term:
        return self._unknown("Bool", label)

    def integer(self, label: str = "") -> str:
        number = self._unknown("Int", label)
        if label:
            self._preferences.append(at_most(-1, number, 9))
        return number

    def natural(self, label: str = "") -> str:
        number = self.integer(label)
        self.solver.require(at_most(0, number))
        return number

    def one_of(self, names: Sequence[str], label: str = "") -> str:
        """A position in `names`, which a counterexample prints by name."""
        choice = self._unknown("Int", label)
        self.solver.require(less(-1, choice, len(names)))
        self._choices[choice] = names
        return choice

    def stage(self, label: str = "") -> str:
        stage = self.one_of(STAGES, label)
        self._preferences.append(any_of(equal(stage, _number(name)) for name in _EVERYDAY_STAGES))
        return stage

    def stages(self) -> Members:
        """Any set of stages at all, whether or not a mask can spell it."""
        holds = self.predicate()
        return lambda stage: holds(_number(stage))

    def operation(self) -> Operation:
        return Operation(*(self.stages() for _ in Operation._fields))

    def predicate(self, arity: int = 1) -> Callable[..., str]:
        return self.function(arity, "Bool")

    def function(self, arity: int = 1, sort: str = "Int") -> Callable[..., str]:
        name = self.solver.declare("f", sort, " ".join(["Int"] * arity))
        return lambda *arguments: f"({name} {' '.join(map(text, arguments))})"

    def every(self, body: Callable[..., Term], count: int = 0) -> Term:
        """For all integers: `count` of them, or one for each of `body`'s parameters."""
        return self._quantify("forall", body, count)

    def some(self, body: Callable[..., Term]) -> Term:
        return self._quantify("exists", body, 0)

    def watch(self, label: str, term: Term | Value) -> None:
        if self._is_between_claims:
            self._watched, self._is_between_claims = {}, False
        self._watched[label] = term

    def example(self, term: Term) -> dict[str, str] | None:
        """Values that make `term` true, with small numbers and everyday stages if those will do.

        They are of the labels given since the last example was asked for, or failing any, of those before.
        """
        self._is_between_claims = True
        if not self.solver.possible_alone(term):
            return None
        if not self.solver.possible_alone(both(term, *self._preferences)):
            self.solver.possible_alone(term)
        values = self.solver.values(map(text, self._watched.values()))
        return {
            label: self._choices[unknown][int(value)]
            if unknown in self._choices
            else value.replace("(- ", "-").rstrip(")")
            for (label, unknown), value in zip(self._watched.items(), values, strict=True)
        }

    def _unknown(self, sort: str, label: str) -> str:
        name = self.solver.declare("x", sort)
        if label:
            self.watch(label, name)
        return name

    def _quantify(self, quantifier: str, body: Callable[..., Term], count: int) -> Term:
        first = self._bound_variables
        self._bound_variables += count or body.__code__.co_argcount
        names = [f"v{number}" for number in range(first, self._bound_variables)]
        return f"({quantifier} ({' '.join(f'({name} Int)' for name in names)}) {text(body(*names))})"


class Queue:
    """A queue with any past, seen at one moment that Vulkan allows."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.frontiers = self._any_frontiers()

    def run(self, operation: Operation, label: str = "", *, follows: Term = True, submitted: Term = True) -> Term:
        """Add a command, and return whether it has happened. One that is not `submitted` holds nothing back."""
        happened = self.model.flag(label)
        self.model.solver.require(implies(happened, both(definitions.may_happen(operation, self.frontiers), follows)))
        command = [(operation, implies(submitted, happened))]
        self.frontiers = {stage: definitions.advance(stage, old, command) for stage, old in self.frontiers.items()}
        return happened

    def run_anything(self) -> None:
        """Add any number of commands. All that they can do is tighten the frontiers, as the first theorem shows."""
        later = self._any_frontiers()
        self.model.solver.require(tightens(self.frontiers, later))
        self.frontiers = later

    def _any_frontiers(self) -> Frontiers:
        return {stage: Frontier(self.model.flag(), self.model.flag()) for stage in STAGES}


def tightens(earlier: Frontiers, later: Frontiers) -> Term:
    return all_of(implies(new, old) for stage in STAGES for new, old in zip(later[stage], earlier[stage], strict=True))
