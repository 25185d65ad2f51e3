"""SPIR-V's operations on integers and booleans.

Sums and products are right whether or not they wrap around. Any other operation first asks for the `exact` value of its
operands. Where SPIR-V leaves a result undefined, as for a division by what may be 0, the result is None.
"""

from collections.abc import Callable
from functools import partial

from .forms import ZERO, Claims, Facts, Form, all_of, any_of, claim, greatest, least, product, quotient, remainder
from .values import FALSE, TRUE, Number, Truth

_MOST_TERMS = 16


def number(facts: Facts, bits: int, form: Form) -> Number:
    """With the smallest factors that give the same bits."""
    half, modulus = 1 << bits - 1, 1 << bits
    if len(form.terms) > _MOST_TERMS:
        form = facts.atoms.fresh(*facts.range(exact(facts, Number(bits, form))))
    terms = [(atom, (factor + half) % modulus - half) for atom, factor in form.terms if factor % modulus]
    return Number(bits, Form(tuple(terms), (form.constant + half) % modulus - half))


def exact(facts: Facts, value: Number, signed: bool = False) -> Form:
    """What the bits stand for."""
    half = signed << value.bits - 1
    return _remainder(facts, value.form.moved(half), 1 << value.bits).moved(-half)


def known(facts: Facts, value: object) -> int | None:
    """Unsigned, if there is only one number that it can be."""
    if not isinstance(value, Number):
        return None
    low, high = facts.range(value.form)
    return low % (1 << value.bits) if low == high else None


def _split(facts: Facts, form: Form, divisor: int) -> Form | None:
    """The quotient, if it is a sum too."""
    low, high = facts.range(form)
    if low // divisor == high // divisor:
        return Form((), low // divisor)
    if not (whole := tuple((atom, factor // divisor) for atom, factor in form.terms if not factor % divisor)):
        return None
    low, high = facts.range(form.plus(Form(whole), -divisor))
    return Form(whole, low // divisor) if low // divisor == high // divisor else None


def _quotient(facts: Facts, form: Form, divisor: int) -> Form:
    return _split(facts, form, divisor) or facts.apply(quotient, form, Form((), divisor))


def _remainder(facts: Facts, form: Form, divisor: int) -> Form:
    whole = _split(facts, form, divisor)
    return form.plus(whole, -divisor) if whole else facts.apply(remainder, form, Form((), divisor))


def _multiply(facts: Facts, left: Number, right: Number) -> Form:
    for one, other in (left, right), (right, left):
        if (factor := known(facts, one)) is not None:
            return other.form.times(factor)
    fitting = (each.form if _fits(facts, each) else exact(facts, each) for each in (left, right))
    return facts.apply(product, *sorted(fitting))


def _fits(facts: Facts, value: Number) -> bool:
    return max(map(abs, facts.range(value.form))) < 1 << value.bits


def _divide(facts: Facts, left: Number, right: Number, *, signed: bool, rest: bool) -> Form | None:
    """Signed division of what is not negative is the same as unsigned."""
    dividend, divisor = exact(facts, left, signed), exact(facts, right, signed)
    low, high = facts.range(divisor)
    if low <= 0 or facts.range(dividend)[0] < 0:
        return None
    if low == high:
        return (_remainder if rest else _quotient)(facts, dividend, low)
    return facts.apply(remainder if rest else quotient, dividend, divisor)


def _shift(facts: Facts, value: Number, by: Number, *, left: bool = False, signed: bool = False) -> Form | None:
    low, high = facts.range(exact(facts, by))
    if high >= value.bits:
        return None
    if low == high:
        return value.form.times(1 << low) if left else _quotient(facts, exact(facts, value, signed), 1 << low)
    power = facts.atoms.fresh(1 << low, 1 << high)
    return facts.apply(product if left else quotient, exact(facts, value, signed), power)


def _and(facts: Facts, left: Number, right: Number) -> Form:
    for one, other in (left, right), (right, left):
        if (mask := known(facts, one)) is not None:
            if (bits := known(facts, other)) is not None or not mask:
                return Form((), mask & (bits or 0))
            step = mask & -mask
            if not (end := mask + step) & (end - 1):  # the ones of the mask stand together
                return _quotient(facts, _remainder(facts, other.form, end), step).times(step)
    return facts.atoms.fresh(0, min(facts.range(exact(facts, each))[1] for each in (left, right)))


def _or(facts: Facts, left: Number, right: Number, *, exclusive: bool = False) -> Form:
    ranges = (first, last), (low, high) = [facts.range(exact(facts, each)) for each in (left, right)]
    if first == last and low == high:
        return Form((), first ^ low if exclusive else first | low)
    for (_, most), other in zip(ranges, (right.form, left.form), strict=True):
        step = 1 << most.bit_length()
        if not any(factor % step for factor in (other.constant, *(factor for _, factor in other.terms))):
            return left.form.plus(right.form)  # no bit is set in both
    return facts.atoms.fresh(0 if exclusive else max(first, low), (1 << max(last, high).bit_length()) - 1)


def _extreme(facts: Facts, left: Number, right: Number, *, signed: bool, most: bool) -> Form:
    one, other = exact(facts, left, signed), exact(facts, right, signed)
    low, high = facts.range(one.plus(other, -1))
    if high <= 0 or low >= 0:
        return one if (low >= 0) == most else other
    return facts.apply(greatest if most else least, *sorted((one, other)))


def _clamp(facts: Facts, value: Number, low: Number, high: Number, *, signed: bool) -> Form | None:
    if _less(facts, high, low, signed=signed).yes is not None:
        return None
    raised = Number(value.bits, _extreme(facts, value, low, signed=signed, most=True))
    return _extreme(facts, raised, high, signed=signed, most=False)


def _absolute(facts: Facts, value: Number) -> Form:
    form = exact(facts, value, True)
    low, high = facts.range(form)
    return form if low >= 0 else facts.atoms.fresh(0, max(-low, high))


def _below(facts: Facts, one: Form, other: Form, gap: int) -> Claims | None:
    """That `one` is at least `gap` less than `other`."""
    difference = one.plus(other, -1)
    first, last, lowest = facts.range(one)[0], facts.range(other)[1], facts.range(difference)[0]
    if lowest > -gap:
        return None
    return all_of(claim(one, first, last - gap), claim(other, first + gap, last), claim(difference, lowest, -gap))


def _less(facts: Facts, left: Number, right: Number, *, signed: bool) -> Truth:
    one, other = exact(facts, left, signed), exact(facts, right, signed)
    return Truth(_below(facts, one, other, 1), _below(facts, other, one, 0))


def _order(facts: Facts, left: Number, right: Number, *, signed: bool, swapped: bool, negated: bool) -> Truth:
    truth = _less(facts, *((right, left) if swapped else (left, right)), signed=signed)
    return _not(truth) if negated else truth


def equal(facts: Facts, left: Number, right: Number) -> Truth:
    one, other = left.form, right.form
    if not _fits(facts, Number(left.bits, one.plus(other, -1))):
        one, other = exact(facts, left), exact(facts, right)
    low, high = facts.range(difference := one.plus(other, -1))
    if low == high or not low <= 0 <= high:
        return TRUE if low == high == 0 else FALSE
    same = all_of(claim(difference, 0, 0), claim(one, *facts.range(other)), claim(other, *facts.range(one)))
    return Truth(same, claim(difference, low + (low == 0), high - (high == 0)))


def _not(truth: Truth) -> Truth:
    return Truth(truth.no, truth.yes)


def both(left: Truth, right: Truth) -> Truth:
    return Truth(all_of(left.yes, right.yes), any_of([left.no, right.no]))


def either(left: Truth, right: Truth) -> Truth:
    return _not(both(_not(left), _not(right)))


def _same(left: Truth, right: Truth) -> Truth:
    return either(both(left, right), both(_not(left), _not(right)))


Operation = Callable[..., Form | Truth | None]
ON_NUMBERS: dict[int, Operation] = {
    113: exact,
    114: partial(exact, signed=True),
    126: lambda _, value: ZERO.plus(value.form, -1),
    128: lambda _, left, right: left.form.plus(right.form),
    130: lambda _, left, right: left.form.plus(right.form, -1),
    132: _multiply,
    **{134 + n: partial(_divide, signed=bool(n), rest=False) for n in range(2)},
    **{137 + n: partial(_divide, signed=bool(n), rest=True) for n in range(3)},
    170: equal,
    171: lambda facts, left, right: _not(equal(facts, left, right)),
    **{
        172 + 2 * n + signed: partial(_order, signed=signed, swapped=n in (0, 3), negated=n in (1, 3))
        for n in range(4)
        for signed in (False, True)
    },
    194: _shift,
    195: partial(_shift, signed=True),
    196: partial(_shift, left=True),
    197: _or,
    198: partial(_or, exclusive=True),
    199: _and,
    200: lambda _, value: Form((), -1).plus(value.form, -1),
}
"""By opcode. Each takes the facts and its operands."""
OF_GLSL: dict[int, Operation] = {
    5: _absolute,
    **{
        38 + 3 * most + sign: partial(_extreme, signed=sign, most=most)
        for most in (False, True)
        for sign in (False, True)
    },
    **{44 + signed: partial(_clamp, signed=signed) for signed in (False, True)},
}
"""The same by their numbers in `GLSL.std.450`."""
ON_TRUTHS: dict[int, Callable[..., Truth]] = {
    164: _same,
    165: lambda left, right: _not(_same(left, right)),
    166: either,
    167: both,
    168: _not,
}
