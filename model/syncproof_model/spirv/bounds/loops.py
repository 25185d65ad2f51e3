"""What holds at the start of every round of a loop.

A trial round starts with each variable that changes set to any number, so it stands for every round. If it shows that a
counter moves by a fixed step and never passes some bound, that bounds the number of rounds. Every variable with a fixed
step is then its first value plus so many steps.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .forms import Facts, Form, Range, hull
from .numbers import exact, number
from .values import Memory, Number, State, Value

Round = Callable[[State], State | None]
"""Runs the body, and gives the state in which it starts again, if it can."""

_SMALL = 1 << 26


class _Change(NamedTuple):
    """An integer before the loop, at the start of the trial round, and after that round."""

    first: Number
    start: Number
    end: Number


def any_round(entry: State, changing: set[int], run: Round, *, small: bool = False) -> tuple[State, State | None]:
    """A start that stands for all rounds, and the state after it. `changing` grows by the variables found to change.

    With `small`, a counter is first supposed to stay small, so that a test of a sum of it is not lost to wrap-around.
    The supposition stands if the round keeps it so.
    """
    large: set[int] = set()
    while True:
        memory = dict(entry.memory)
        for id in changing & memory.keys():
            memory[id] = _anything(entry.facts, memory[id], small and id not in large)
        if (end := run(State(entry.facts, dict(memory)))) is None:
            return State(entry.facts, memory), None
        changed = {id for id, value in memory.items() if id not in changing and end.memory.get(id) != value}
        grown = {
            id
            for id in (changing - large) & memory.keys()
            if small and not _stays_within(entry.facts, memory[id], end.facts, end.memory.get(id))
        }
        if not (changed or grown):
            return State(entry.facts, memory), end
        changing |= changed
        large |= grown


def every_round(entry: State, changing: set[int], run: Round) -> State:
    """As narrow a start as can be shown to take in all rounds."""
    start, end = any_round(entry, changing, run, small=True)
    if end is None:
        return entry
    triples = {id: (entry.memory[id], start.memory[id], end.memory.get(id)) for id in changing & entry.memory.keys()}
    changes = [change for triple in triples.values() for change in _changes(*triple)]
    most = min((count for change in changes for count in _rounds(change, entry.facts, end.facts)), default=None)
    rounds = None if most is None else entry.facts.atoms.fresh(0, most)

    def narrowed(first: Value, start: Value, last: Value) -> Value:
        if isinstance(first, tuple) and isinstance(start, tuple) and isinstance(last, tuple):
            return tuple(map(narrowed, first, start, last))
        change = next(_changes(first, start, last), None)
        return change and _in_any_round(change, rounds, entry.facts, end.facts)

    memory: Memory = {id: narrowed(*triple) for id, triple in triples.items()}
    return State(entry.facts, entry.memory | memory)


def _anything(facts: Facts, value: Value, small: bool) -> Value:
    if isinstance(value, tuple):
        return tuple(_anything(facts, member, small) for member in value)
    if not isinstance(value, Number):
        return None
    most = (1 << value.bits) - 1
    if small and facts.range(exact(facts, value))[1] < _SMALL:
        most = min(most, _SMALL)
    return Number(value.bits, facts.atoms.fresh(0, most))


def _stays_within(before: Facts, start: Value, after: Facts, end: Value) -> bool:
    if isinstance(start, tuple):
        members = end if isinstance(end, tuple) else (None,) * len(start)
        return all(_stays_within(before, one, after, other) for one, other in zip(start, members, strict=True))
    if not isinstance(start, Number):
        return True
    return isinstance(end, Number) and after.range(exact(after, end))[1] <= before.range(start.form)[1]


def _changes(first: Value, start: Value, end: Value) -> Iterator[_Change]:
    if isinstance(first, Number) and isinstance(start, Number) and isinstance(end, Number):
        yield _Change(first, start, end)
    elif isinstance(first, tuple) and isinstance(start, tuple) and isinstance(end, tuple):
        for members in zip(first, start, end, strict=True):
            yield from _changes(*members)


def _step(change: _Change, after: Facts) -> int | None:
    step = number(after, change.start.bits, change.end.form.plus(change.start.form, -1)).form
    return None if step.terms else step.constant


def _moves(change: _Change, after: Facts, signed: bool) -> Range:
    """By how much a round that is followed by another changes it, wrap-around included."""
    return after.range(exact(after, change.end, signed).plus(exact(after, change.start, signed), -1))


def _rounds(change: _Change, before: Facts, after: Facts) -> Iterator[int]:
    """Bounds on how often the loop starts again."""
    for signed in False, True:
        first, last = before.range(exact(before, change.first, signed))
        low, high = after.range(exact(after, change.end, signed))
        slowest, fastest = _moves(change, after, signed)
        top = (1 << change.first.bits - signed) - 1
        if (step := _step(change, after)) and step > 0 and max(last, high) + step <= top:
            slowest = step  # no start is so near the top that it would wrap around
        if slowest > 0:
            yield max((high - first) // slowest, 0)
        elif fastest < 0:
            yield max((last - low) // -fastest, 0)


def _in_any_round(change: _Change, rounds: Form | None, before: Facts, after: Facts) -> Number:
    first, step = change.first, _step(change, after)
    if step == 0 or (step is not None and rounds is not None):
        return number(before, first.bits, first.form.plus(rounds, step) if rounds else first.form)
    ranges = []
    for signed in False, True:
        at_first = before.range(exact(before, first, signed))
        low, high = hull((at_first, after.range(exact(after, change.end, signed))))
        slowest, fastest = _moves(change, after, signed)
        ranges.append((at_first[0] if slowest >= 0 else low, at_first[1] if fastest <= 0 else high))
    return Number(first.bits, before.atoms.fresh(*min(ranges, key=lambda bounds: bounds[1] - bounds[0])))
