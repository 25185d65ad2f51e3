"""What the machine holds in place of a shader's values, and how those of several paths become one."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from .forms import Claims, Facts, Form, any_of, hull


class Number(Struct, frozen=True, gc=False):
    """An integer, signed or not. It equals `form` but for a multiple of 2 to the power of `bits`."""

    bits: int
    form: Form


class Truth(Struct, frozen=True):
    """A boolean, as what follows if it is true and if it is false. None where it cannot be that."""

    yes: Claims | None
    no: Claims | None


class Place(Struct, frozen=True):
    """A float within the fragment's pixel, which is `pixel` along one axis."""

    pixel: Form


class Pointer(Struct, frozen=True):
    """Or an image that has been loaded through it."""

    variable: int
    path: "tuple[Value, ...]" = ()
    at_slot: bool = False
    """One of its indices comes from an atomic counter."""


Value: TypeAlias = "Number | Truth | Place | Pointer | tuple[Value, ...] | None"
"""None is anything but a pointer that is followed. A tuple is a composite, and holds no pointer."""
Memory: TypeAlias = "dict[int, Value]"
"""By variable. Between two blocks it has the second's phis too. What it lacks may be anything."""

EITHER, TRUE, FALSE = Truth({}, {}), Truth({}, None), Truth(None, {})


class State(NamedTuple):
    facts: Facts
    memory: Memory


class Unbounded(Exception):
    """The shader does something after which nothing can be said."""


def joined(states: Sequence[State]) -> State:
    """A state that takes in each of `states`."""
    if len(states) == 1:
        return states[0]
    paths = [state.facts for state in states]
    facts = Facts(paths[0].atoms, any_of([path.known for path in paths]) or {})
    memory = dict(states[0].memory)
    for id in {id for _, other in states[1:] for id, value in memory.items() if other.get(id) is not value}:
        if (value := merged(facts, paths, [state.memory.get(id) for state in states])) is None:
            del memory[id]
        else:
            memory[id] = value
    return State(facts, memory)


def merged(facts: Facts, paths: Sequence[Facts], values: Sequence[Value]) -> Value:
    """One value for those that come by `paths`, after which `facts` hold."""
    first = values[0]
    if not isinstance(first, Truth) and all(value == first for value in values):
        return first
    if len(numbers := [value for value in values if isinstance(value, Number)]) == len(values):
        return Number(numbers[0].bits, _merged_form(facts, paths, [number.form for number in numbers]))
    if len(truths := [value for value in values if isinstance(value, Truth)]) == len(values):
        yes, no = zip(*((truth.yes, truth.no) for truth in truths), strict=True)
        return Truth(_implied(facts, paths, yes), _implied(facts, paths, no))
    if len(composites := [value for value in values if isinstance(value, tuple)]) == len(values):
        return tuple(merged(facts, paths, members) for members in zip(*composites, strict=True))
    return None


def _merged_form(facts: Facts, paths: Sequence[Facts], forms: Sequence[Form]) -> Form:
    """The terms that all share are kept, unless the paths know more of the whole."""
    low, high = hull(map(Facts.range, paths, forms))
    shared = Form(tuple(term for term in forms[0].terms if all(term in form.terms for form in forms)))
    if shared.terms:
        first, last = hull(path.range(form.plus(shared, -1)) for path, form in zip(paths, forms, strict=True))
        lowest, highest = facts.range(shared)
        if last - first + highest - lowest <= high - low:
            return shared.plus(facts.atoms.fresh(first, last))
    return facts.atoms.fresh(low, high)


def _implied(facts: Facts, paths: Sequence[Facts], claims: Sequence[Claims | None]) -> Claims | None:
    """This carries the left side of `&&` past the block in which its two paths meet."""
    known = any_of([given.known if given else None for given in map(Facts.given, paths, claims)])
    return known and {terms: bounds for terms, bounds in known.items() if facts.known.get(terms) != bounds}
