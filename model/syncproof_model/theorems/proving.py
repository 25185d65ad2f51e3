"""What a theorem is, and the three things that z3 must show of each.

Its claims cannot be false. Their premises can hold, so that they are not true for want of cases. And under each
weakened rule some claim is false, so that the rule is what makes them true.

Claims are joined by z3 too. `lemma`, `induction` and `invariant` yield what must be shown, and return the fact that
follows, for a later claim to take as a premise. Those three rules of inference are all that is taken on trust.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import NamedTuple, TypeVar

import msgspec

from ..smt.logic import Term, Value, all_of, both, either, equal, implies, no, total
from .symbols import Model, at_most, less

State = TypeVar("State")


class Claim(NamedTuple):
    name: str
    given: Sequence[Term]
    then: Term


Statement = Callable[[Model], Iterable[Claim]]
Relation = Callable[[Value, Value], Term]
Argument = Generator[Claim, None, Term]


class Theorem(NamedTuple):
    name: str
    sentence: str
    scope: str
    """What it holds for."""
    bound: str | None
    """What it is limited to, where induction does not reach."""
    weakenings: dict[str, str]
    """By the name that the statement gives to `Model.weakened`."""
    state: Statement

    @property
    def group(self) -> str:
        return self.state.__module__.rpartition(".")[2]


class Counterexample(msgspec.Struct, frozen=True):
    weakened: str
    """Empty when the rule is not weakened, and the theorem is false."""
    breaks: str | None
    """The claim that fails; None when z3 finds no counterexample."""
    values: dict[str, str]


class Proof(msgspec.Struct, frozen=True):
    name: str
    sentence: str
    scope: str
    bound: str | None
    ok: bool
    claims: tuple[str, ...]
    refuted: Counterexample | None
    vacuous: tuple[str, ...]
    """Claims whose premises cannot hold."""
    counterexamples: tuple[Counterexample, ...]


class Report(msgspec.Struct, frozen=True):
    ok: bool
    theorems: tuple[Proof, ...]


def theorem(scope: str, *, bound: str | None = None, **weakenings: str) -> Callable[[Statement], Theorem]:
    """The first paragraph of the statement's docstring is the theorem's sentence."""

    def declare(state: Statement) -> Theorem:
        sentence = " ".join((state.__doc__ or "").partition("\n\n")[0].split())
        return Theorem(state.__name__, sentence, scope, bound, weakenings, state)

    return declare


def lemma(m: Model, name: str, given: Sequence[Term], holds: Relation, a: Value, b: Value) -> Argument:
    """What holds of two unknowns that `given` does not mention holds of all integers."""
    yield Claim(name, given, holds(a, b))
    return implies(all_of(given), m.every(holds))


def induction(m: Model, name: str, given: Relation, holds: Relation, a: Value, b: Value) -> Argument:
    """What holds of neighbours, and of each pair a < b if it holds of the pairs within, holds of all such pairs."""
    within = m.every(
        lambda x, y: implies(
            both(at_most(a, x), less(x, y), at_most(y, b), either(less(a, x), less(y, b))), holds(x, y)
        )
    )
    yield Claim(f"{name}: for neighbours", [given(a, b), equal(b, total(a, 1))], holds(a, b))
    yield Claim(f"{name}: at any distance", [given(a, b), less(total(a, 1), b), within], holds(a, b))
    return implies(m.every(given), m.every(lambda x, y: implies(less(x, y), holds(x, y))))


def invariant(
    name: str, holds: Callable[[State], Term], first: State, before: State, after: State, *step: Term
) -> Argument:
    """What holds at first, and after any `step` from a state in which it holds, holds `before`: in any state."""
    fact = holds(before)
    yield Claim(f"{name}: at the start", [], holds(first))
    yield Claim(f"{name}: after any step", [fact, *step], holds(after))
    return fact


def prove(subject: Theorem) -> Proof:
    """Raises `Unavailable` if z3 cannot decide a question."""
    model, claims, vacuous, refuted = Model(), [], [], None
    for claim in subject.state(model):
        claims.append(claim.name)
        if claim.given and not model.solver.possible_alone(all_of(claim.given)):
            vacuous.append(claim.name)
        if refuted := _counterexample(model, claim, ""):
            break
    counterexamples = () if refuted else tuple(_refute(subject, weakening) for weakening in subject.weakenings)
    ok = not (refuted or vacuous) and all(example.breaks for example in counterexamples)
    return Proof(*subject[:4], ok, tuple(claims), refuted, tuple(vacuous), counterexamples)


def _refute(subject: Theorem, weakening: str) -> Counterexample:
    model, weakened = Model(weakening), subject.weakenings[weakening]
    examples = (_counterexample(model, claim, weakened) for claim in subject.state(model))
    return next(filter(None, examples), Counterexample(weakened, None, {}))


def _counterexample(model: Model, claim: Claim, weakened: str) -> Counterexample | None:
    values = model.example(both(*claim.given, no(claim.then)))
    return None if values is None else Counterexample(weakened, claim.name, values)
