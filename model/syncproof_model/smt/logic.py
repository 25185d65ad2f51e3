"""Formulas as SMT-LIB text. What is known is folded away, so one definition serves real and symbolic plans."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Self, TypeVar

Item = TypeVar("Item", bound=Hashable)

Term = bool | str
"""A formula: its truth value when that is known, or else its text."""

Value = int | str
"""An integer, or the text of an integer term."""

Members = frozenset[Hashable] | Callable[[Hashable], Term]
"""A set: its members when they are known, or else the formula for each candidate."""

Choice = dict[Value, Term]
"""A value that depends on the execution: each candidate with its condition. Exactly one condition holds."""


class Candidates(frozenset[Item]):
    """All that may be in a set which is not known. `member` gives the condition for each."""

    conditions: Mapping[Item, Term]

    def __new__(cls, conditions: Mapping[Item, Term]) -> Self:
        candidates = super().__new__(cls, (item for item, condition in conditions.items() if condition is not False))
        candidates.conditions = conditions
        return candidates

    def __call__(self, item: Item) -> Term:
        return self.conditions.get(item, False)


def text(term: Term | Value) -> str:
    if isinstance(term, str):
        return term
    return str(term).lower() if term >= 0 else f"(- {-term})"


def all_of(terms: Iterable[Term]) -> Term:
    return _join("and", terms, neutral=True)


def any_of(terms: Iterable[Term]) -> Term:
    return _join("or", terms, neutral=False)


def _join(operator: str, terms: Iterable[Term], *, neutral: bool) -> Term:
    """A term that is known to be `neutral` is left out, and one that is known not to be decides the whole."""
    unknown: dict[str, None] = {}
    for term in terms:
        if isinstance(term, str):
            unknown[term] = None
        elif term is not neutral:
            return term
    if len(unknown) > 1:
        return f"({operator} {' '.join(unknown)})"
    return next(iter(unknown), neutral)


def both(*terms: Term) -> Term:
    return _join("and", terms, neutral=True)


def either(*terms: Term) -> Term:
    return _join("or", terms, neutral=False)


def no(term: Term) -> Term:
    return f"(not {term})" if isinstance(term, str) else not term


def implies(premise: Term, conclusion: Term) -> Term:
    if isinstance(premise, bool):
        return conclusion if premise else True
    if isinstance(conclusion, bool):
        return conclusion or no(premise)
    return f"(=> {premise} {conclusion})"


def if_else(condition: Term, then: Term, otherwise: Term) -> Term:
    if then == otherwise:
        return then
    if isinstance(condition, str) and isinstance(then, str) and isinstance(otherwise, str):
        return f"(ite {condition} {then} {otherwise})"
    if then is True or otherwise is True:
        return either(condition, otherwise) if then is True else either(no(condition), then)
    return either(both(condition, then), both(no(condition), otherwise))


def equal(left: Value, right: Value) -> Term:
    if left == right or (isinstance(left, int) and isinstance(right, int)):
        return left == right
    return f"(= {text(left)} {text(right)})"


def total(*values: Value) -> Value:
    known = [value for value in values if isinstance(value, int)]
    return sum(known) if len(known) == len(values) else f"(+ {' '.join(map(text, values))})"


def member(item: Hashable, members: Members) -> Term:
    return members(item) if callable(members) else item in members


def those(members: frozenset[Item], test: Callable[[Item], Term]) -> frozenset[Item]:
    """The members that pass `test`."""
    return Candidates({item: both(member(item, members), test(item)) for item in members})


def surely(value: Value) -> Choice:
    return {value: True}


def select(condition: Term, then: Choice, otherwise: Choice) -> Choice:
    """`if_else`, for values."""
    if isinstance(condition, bool) or then == otherwise:
        return then if condition else otherwise
    merged = {v: if_else(condition, then.get(v, False), otherwise.get(v, False)) for v in then | otherwise}
    return {value: when for value, when in merged.items() if when is not False}


def satisfies(choice: Choice, test: Callable[[Value], Term]) -> Term:
    """Whether the value that is chosen passes `test`."""
    results = [test(value) for value in choice]
    return all(result is True for result in results) or any_of(map(both, choice.values(), results))


def has_value(choice: Choice, wanted: Value) -> Term:
    return satisfies(choice, lambda value: equal(value, wanted))
