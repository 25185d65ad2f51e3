"""Sums of unknown integers, and the ranges that they are known to lie in. Nothing here wraps around."""

from collections.abc import Callable, Iterable, Sequence
from math import gcd
from typing import NamedTuple, TypeAlias

Range: TypeAlias = tuple[int, int]
"""The least and the greatest value."""
Terms: TypeAlias = tuple[tuple[int, int], ...]
"""Atoms, in rising order, each with its factor. An atom is an unknown integer, by its position in `Atoms`."""
Claims: TypeAlias = dict[Terms, Range]
"""The terms have no common factor, and the first factor is positive."""

_DEEPEST = 8
_MOST_FACTS = 100
"""Older ones are forgotten."""


class Form(NamedTuple):
    terms: Terms
    constant: int = 0

    def plus(self, other: "Form", times: int = 1) -> "Form":
        terms = self.terms
        if other.terms:
            factors = dict(terms)
            for atom, factor in other.terms:
                factors[atom] = factors.get(atom, 0) + factor * times
            terms = tuple(sorted([term for term in factors.items() if term[1]]))
        return Form(terms, self.constant + other.constant * times)

    def times(self, factor: int) -> "Form":
        return ZERO.plus(self, factor)

    def moved(self, by: int) -> "Form":
        return Form(self.terms, self.constant + by)


ZERO = Form(())
Rule: TypeAlias = Callable[[Range, Range], Range]


def product(left: Range, right: Range) -> Range:
    corners = [one * other for one in left for other in right]
    return min(corners), max(corners)


def quotient(left: Range, right: Range) -> Range:
    """Rounded down. By what is not positive, it and the remainder are taken to be 0."""
    corners = [one // max(other, 1) for one in left for other in right] + [0] * (right[0] <= 0)
    return min(corners), max(corners)


def remainder(left: Range, right: Range) -> Range:
    if right[0] == right[1] > 0 and left[0] // right[0] == left[1] // right[0]:
        return left[0] % right[0], left[1] % right[0]
    return 0, max(min(right[1] - 1, left[1]) if left[0] >= 0 else right[1] - 1, 0)


def least(left: Range, right: Range) -> Range:
    return min(left[0], right[0]), min(left[1], right[1])


def greatest(left: Range, right: Range) -> Range:
    return max(left[0], right[0]), max(left[1], right[1])


def hull(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


class Atom(NamedTuple):
    """Any number in `range`, or else a function of two forms."""

    range: Range
    rule: Rule | None = None
    left: Form = ZERO
    right: Form = ZERO
    depth: int = 0


class Atoms(list[Atom]):
    def __init__(self) -> None:
        self._defined: dict[Atom, Form] = {}
        self.work = 0
        """Spent on ranges, in units of about one plain instruction."""

    def fresh(self, low: int, high: int) -> Form:
        return Form((), low) if low == high else self._add(Atom((low, high)))

    def defined(self, rule: Rule, left: Form, right: Form) -> Form | None:
        """The same atom for the same operands, so that a test of one computation bounds its repetition."""
        depth = 1 + max((self[atom].depth for atom, _ in left.terms + right.terms), default=0)
        if depth > _DEEPEST:
            return None
        atom = Atom((0, 0), rule, left, right, depth)
        return self._defined.get(atom) or self._defined.setdefault(atom, self._add(atom))

    def _add(self, atom: Atom) -> Form:
        self.append(atom)
        return Form(((len(self) - 1, 1),))


class Part(NamedTuple):
    """`factor` times some number from `low` to `high`."""

    factor: int
    low: int
    high: int


class Facts:
    """What holds on one path through the shader. It never changes once it is handed out."""

    def __init__(self, atoms: Atoms, known: Claims) -> None:
        self.atoms, self.known = atoms, known
        self._ranges: dict[Terms, Range] = {(): (0, 0)}
        self._singles: dict[int, Range] = {}

    def range(self, form: Form) -> Range:
        if (found := self._ranges.get(form.terms)) is None:
            low = high = 0
            for factor, first, last in self.parts(form.terms):
                low += factor * (first if factor > 0 else last)
                high += factor * (last if factor > 0 else first)
            found = self._ranges[form.terms] = low, high
        return found[0] + form.constant, found[1] + form.constant

    def parts(self, terms: Terms) -> list[Part]:
        """A sum that takes every value of `terms`. Terms that a test has bounded together are one part."""
        factors, parts = dict(terms), []
        tested = [key for key in self.known if len(key) > 1 and all(a in factors for a, _ in key)] if terms[1:] else []
        self.atoms.work += 2 + len(terms) + len(self.known) // 4
        while tested:
            self.atoms.work += 3 * len(tested)
            gain, times, key = max((*self._gain(factors, key), key) for key in tested)
            if gain <= 0:
                break
            tested.remove(key)
            parts.append(Part(times, *self.known[key]))
            for atom, factor in key:
                factors[atom] -= times * factor
        return parts + [Part(factor, *self._single(atom)) for atom, factor in factors.items() if factor]

    def _gain(self, factors: dict[int, int], key: Terms) -> tuple[int, int]:
        """How much narrower the sum gets by taking `key` out of it, and how many times to take it."""
        times = min((factors[atom] // factor for atom, factor in key), key=abs)
        gain = -abs(times) * (self.known[key][1] - self.known[key][0])
        for atom, factor in key:
            low, high = self._single(atom)
            gain += (high - low) * (abs(factors[atom]) - abs(factors[atom] - times * factor))
        return gain, times

    def _single(self, number: int) -> Range:
        if (found := self._singles.get(number)) is None:
            atom = self.atoms[number]
            low, high = atom.rule(self.range(atom.left), self.range(atom.right)) if atom.rule else atom.range
            first, last = self.known.get(((number, 1),), (low, high))
            low = max(low, first)
            found = self._singles[number] = low, max(low, min(high, last))  # if they disagree, nothing gets here
        return found

    def apply(self, rule: Rule, left: Form, right: Form) -> Form:
        low, high = rule(self.range(left), self.range(right))
        return (low < high and self.atoms.defined(rule, left, right)) or self.atoms.fresh(low, high)

    def given(self, claims: Claims | None) -> "Facts | None":
        """None if they cannot all hold, as for no claims at all."""
        if not claims:
            return None if claims is None else self
        facts = Facts(self.atoms, dict(list(self.known.items())[-_MOST_FACTS:]))
        return facts if all(facts._learn(*claim) for claim in claims.items()) else None

    def _learn(self, terms: Terms, bounds: Range) -> bool:
        before = self.range(Form(terms))
        low, high = max(before[0], bounds[0]), min(before[1], bounds[1])
        if low > high or (low, high) == before:
            return low <= high
        follow = self._of_each_term(terms, low, high) if terms[1:] else self._of_operand(terms[0][0], low, high)
        self.known[terms], self._ranges, self._singles = (low, high), {(): (0, 0)}, {}
        return follow is not None and all(self._learn(*claim) for claim in follow.items())

    def _of_each_term(self, terms: Terms, low: int, high: int) -> Claims | None:
        ranges = [product((factor, factor), self._single(atom)) for atom, factor in terms]
        lowest, highest = map(sum, zip(*ranges, strict=True))
        return all_of(
            *(
                claim(Form((term,)), low - (highest - last), high - (lowest - first))
                for term, (first, last) in zip(terms, ranges, strict=True)
            )
        )

    def _of_operand(self, number: int, low: int, high: int) -> Claims | None:
        """What bounds on a quotient or a remainder say of the dividend."""
        _, rule, left, (terms, divisor), _ = self.atoms[number]
        if terms or divisor <= 0 or rule not in (quotient, remainder):
            return {}
        if rule is quotient:
            return claim(left, low * divisor, (high + 1) * divisor - 1)
        first, last = self.range(left)
        if not low <= first % divisor <= high:
            first += (low - first) % divisor
        if not low <= last % divisor <= high:
            last -= (last - high) % divisor
        return claim(left, first, last)


def claim(form: Form, low: int, high: int) -> Claims | None:
    """That `form` is from `low` to `high`. None if it cannot be."""
    low, high = low - form.constant, high - form.constant
    if not form.terms:
        return {} if low <= 0 <= high else None
    common = gcd(*(factor for _, factor in form.terms))
    if form.terms[0][1] < 0:
        common, low, high = -common, high, low
    low, high = -(-low // common), high // common
    return {tuple((atom, factor // common) for atom, factor in form.terms): (low, high)} if low <= high else None


def all_of(*each: Claims | None) -> Claims | None:
    result: Claims = {}
    for claims in each:
        if claims is None:
            return None
        for terms, (low, high) in claims.items():
            first, last = result.get(terms, (low, high))
            result[terms] = max(low, first), min(high, last)
    return result


def any_of(each: Sequence[Claims | None]) -> Claims | None:
    possible = [claims for claims in each if claims is not None]
    if not possible:
        return None
    result = possible[0]
    for other in possible[1:]:
        result = {
            terms: bounds if bounds == other[terms] else hull((bounds, other[terms]))
            for terms, bounds in result.items()
            if terms in other
        }
    return result
