"""What a theorem is, and the three things that z3 must show of each.

Its claims cannot be false. Their premises can hold, so that they are not true for want of cases. And under each
weakened rule some claim is false, so that the rule is what makes them true.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from ..smt.logic import Term, all_of, both, no
from .symbols import Model


class Claim(NamedTuple):
    name: str
    given: Sequence[Term]
    then: Term


Statement = Callable[[Model], Iterable[Claim]]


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


def prove(subject: Theorem) -> Proof:
    """Raises `Unavailable` if z3 cannot decide a question."""
    model = Model()
    can_hold = {claim.name: model.solver.possible(all_of(claim.given)) for claim in subject.state(model)}
    vacuous = tuple(name for name, holds in can_hold.items() if not holds)
    attempt = _refute(subject, None)
    refuted = attempt if attempt.breaks else None
    counterexamples = tuple(_refute(subject, weakening) for weakening in subject.weakenings)
    ok = not (refuted or vacuous) and all(example.breaks for example in counterexamples)
    return Proof(*subject[:4], ok, tuple(can_hold), refuted, vacuous, counterexamples)


def _refute(subject: Theorem, weakening: str | None) -> Counterexample:
    model, weakened = Model(weakening), subject.weakenings[weakening] if weakening else ""
    for claim in subject.state(model):
        if (values := model.example(both(*claim.given, no(claim.then)))) is not None:
            return Counterexample(weakened, claim.name, values)
    return Counterexample(weakened, None, {})
