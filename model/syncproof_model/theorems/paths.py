"""Runs ordinary Python on unknown integers, so that a theorem can be about the very function that the product calls.

A comparison of unknowns may go either way. The function is run once for each combination of outcomes that is possible,
and a formula is made of the results. z3 checks that no combination is missing, since a missing one makes it false.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from ..documents import Unavailable
from ..smt.logic import Term, Value, all_of, any_of, both, equal, no, text, total
from .proving import Claim
from .symbols import Model, at_most, less, pick, times

_MOST_PATHS = 20_000


class Path:
    """One run. It repeats the outcomes that it is given, and notes where it could have gone another way after those."""

    def __init__(self, m: Model, start: str, outcomes: dict[str, bool]) -> None:
        self._solver, self._start, self.outcomes = m.solver, start, outcomes
        self.others: list[dict[str, bool]] = []

    def number(self, value: Value) -> Any:
        """To the code that gets it, an `int`."""
        return Number(self, value)

    def numbers(self, values: Iterable[Value]) -> list[Any]:
        return [Number(self, value) for value in values]

    def decide(self, condition: Term) -> bool:
        name = self._solver.name("branch", condition)
        if isinstance(name, bool):
            return name
        if name not in self.outcomes:
            so_far = " ".join([self._start, *map(text, self.conditions())])
            can_hold, can_fail = self._solver.each_possible_with([f"{so_far} {name}", f"{so_far} {no(name)}"])
            if can_hold and can_fail:
                self.others.append(self.outcomes | {name: False})
            self.outcomes[name] = can_hold
        return self.outcomes[name]

    def conditions(self) -> list[Term]:
        return [name if outcome else no(name) for name, outcome in self.outcomes.items()]

    def extremes(self) -> dict[str, Callable[..., Any]]:
        """`max` and `min` as terms. Python's own compare their arguments, which multiplies the paths for nothing."""

        def extreme(keeps: Callable[[Value, Value], Term]) -> Callable[..., Any]:
            def of(*arguments: Any) -> Any:
                values = map(value_of, arguments if len(arguments) > 1 else arguments[0])
                return Number(self, reduce(lambda a, b: pick(keeps(a, b), a, b), values))

            return of

        return {"max": extreme(lambda a, b: at_most(b, a)), "min": extreme(at_most)}


def on_every_path(m: Model, given: Sequence[Term], holds: Callable[[Path], Term]) -> Term:
    """What `holds` returns, whichever way its comparisons go. Where it raises an exception, that is false."""
    start = text(m.solver.sufficient("given", all_of(given)))
    cases: list[Term] = []
    waiting: list[dict[str, bool]] = [{}]
    while waiting:
        if len(cases) == _MOST_PATHS:
            raise Unavailable(f"the code under proof has more than {_MOST_PATHS:,} paths")
        path = Path(m, start, waiting.pop())
        try:
            result = holds(path)
        except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError):
            result = False
        cases.append(both(*path.conditions(), result))
        waiting += path.others
    return any_of(cases)


def claim_of_code(m: Model, name: str, given: Sequence[Term], holds: Callable[[Path], Term]) -> Claim:
    return Claim(name, given, on_every_path(m, given, holds))


def value_of(number: "Number | int") -> Value:
    if not isinstance(number, Number | int):
        raise TypeError(f"{number!r} is not an integer")
    return number.value if isinstance(number, Number) else number


class Number:
    """An unknown integer. All hash alike, so a dict tells its keys apart by comparing them."""

    def __init__(self, path: Path, value: Value) -> None:
        self._path, self.value = path, value

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Number | int):
            return False
        return self._path.decide(equal(*sorted([self.value, value_of(other)], key=str)))

    def __bool__(self) -> bool:
        return self != 0

    def __lt__(self, other: "Number | int") -> bool:
        return self._path.decide(less(self.value, value_of(other)))

    def __gt__(self, other: "Number | int") -> bool:
        return self._path.decide(less(value_of(other), self.value))

    def __le__(self, other: "Number | int") -> bool:
        return not self > other

    def __ge__(self, other: "Number | int") -> bool:
        return not self < other

    def __add__(self, other: "Number | int") -> "Number":
        return Number(self._path, total(self.value, value_of(other)))

    def __mul__(self, other: "Number | int") -> "Number":
        return Number(self._path, times(self.value, value_of(other)))

    def __neg__(self) -> "Number":
        return self * -1

    def __sub__(self, other: "Number | int") -> "Number":
        return self + -other

    def __rsub__(self, other: int) -> "Number":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__
