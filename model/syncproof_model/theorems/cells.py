"""Theorems about the layout, owner and contents of a cell."""

from collections.abc import Iterator
from typing import NamedTuple

from ..smt import cell_state as rules
from ..smt import definitions
from ..smt.cell_state import DEFINED, NO_RELEASE, NOBODY, UNDEFINED, UNDEFINED_LAYOUT, CellState
from ..smt.logic import Choice, Term, Value, all_of, any_of, both, either, equal, has_value, implies, no, surely
from .proving import Claim, theorem
from .symbols import Model, at_most, less

_EVENTS_IN_A_FRAME = 5


def any_state(m: Model) -> CellState:
    return CellState(*(surely(m.integer()) for _ in CellState._fields))


def is_defined(state: CellState) -> Term:
    return has_value(state.contents, DEFINED)


def _is_lost(state: CellState) -> Term:
    return no(either(is_defined(state), has_value(state.contents, UNDEFINED)))


def _value_of(m: Model, choice: Choice) -> Value:
    value = m.integer()
    m.solver.require(all_of(implies(when, equal(value, candidate)) for candidate, when in choice.items()))
    return value


def _collapsed(m: Model, state: CellState) -> CellState:
    """The same state with one unknown for each part, so that long histories stay small."""
    return CellState(*(surely(_value_of(m, part)) for part in state))


@theorem(
    "any families, layouts and ranges",
    clipped="the acquire's range may be narrower than the release's",
    unordered="the acquire need not follow the release",
    from_undefined="the release may name UNDEFINED as its old layout",
)
def paired_transfers_keep_contents(m: Model) -> Iterator[Claim]:
    """A release, and an acquire of the same range that follows it, bring the contents to the other family."""
    source, destination = m.natural("source family"), m.natural("destination family")
    old, new, transfer = m.integer("old layout"), m.natural(), m.natural()
    cell, released_end, acquired_end = (m.natural(label) for label in ("cell", "cells released", "cells acquired"))
    released, acquired = m.flag("the release has happened"), m.flag("the acquire has happened")

    state = CellState(surely(m.natural()), surely(source), surely(NO_RELEASE), surely(DEFINED))
    let_go = rules.release(rules.transition(rules.take(state, source), old, new), transfer)
    state = rules.when(released, let_go, state)
    matches = rules.may_acquire(state, transfer)
    state = rules.when(both(acquired, less(cell, acquired_end)), rules.acquire(state, destination), state)
    used = rules.take(state, destination)
    same_range = (at_most if m.weakened("clipped") else equal)(acquired_end, released_end)
    given = [
        no(equal(source, destination)),
        less(cell, released_end),
        same_range,
        m.unless("unordered", no(definitions.overtakes(released, acquired))),
        m.unless("from_undefined", no(equal(old, UNDEFINED_LAYOUT))),
        acquired,
    ]
    yield Claim("the next use finds them", given, both(matches, is_defined(used), has_value(used.layout, new)))


class _Event(NamedTuple):
    """Any one thing that a device can do to a cell. An event with no flag set is a read."""

    family: Value
    acquires: Term
    through_alias: Term
    transitions: Term
    releases: Term
    writes: Term
    old: Value
    new: Value
    transfer: Value


def _any_event(m: Model, family: Value) -> _Event:
    return _Event(family, m.flag(), m.flag(), m.flag(), m.flag(), m.flag(), m.integer(), m.natural(), m.natural())


def _after(state: CellState, taken: CellState, event: _Event) -> CellState:
    """`taken` is `state` once the event's family has taken the cell."""
    moved = rules.when(event.transitions, rules.transition(taken, event.old, event.new), taken)
    used = rules.when(both(event.writes, no(event.transitions)), rules.write(moved), moved)
    own = rules.when(event.releases, rules.release(moved, event.transfer), used)
    own = rules.when(event.acquires, rules.acquire(state, event.family), own)
    return rules.when(event.through_alias, rules.write_through_alias(state), own)


@theorem(
    "any number of families and events, by induction along the accesses to a cell",
    no_taking="a write does not make its family the owner",
)
def at_most_one_owner(m: Model) -> Iterator[Claim]:
    """At most one family can use the contents that a device wrote to an exclusive cell, and none during a transfer."""

    def contents_have_an_owner(state: CellState) -> Term:
        return implies(is_defined(state), no(has_value(state.owner, NOBODY)))

    state, event = any_state(m), _any_event(m, m.natural("family"))
    after = _after(state, state if m.weakened("no_taking") else rules.take(state, event.family), event)
    m.watch("its owner afterwards", _value_of(m, after.owner))
    yield Claim("written contents always have an owner", [contents_have_an_owner(state)], contents_have_an_owner(after))

    one, other = m.natural(), m.natural()
    can_use = [is_defined(rules.take(state, family)) for family in (one, other)]
    yield Claim("no second family can use them", [contents_have_an_owner(state), *can_use], equal(one, other))
    released = rules.release(state, event.transfer)
    yield Claim("nobody can between the two halves", [is_defined(state)], no(is_defined(rules.take(released, one))))


@theorem(
    "any number of frames, by induction, from any first state",
    bound=f"at most {_EVENTS_IN_A_FRAME} events on one cell in a frame",
    one_frame="one steady frame is examined",
)
def a_few_frames_stand_for_all(m: Model) -> Iterator[Claim]:
    """If two steady frames in a row break no rule of layout, ownership or contents, the next one breaks none."""
    transient = m.flag("transient")
    events = [_any_event(m, m.integer()) for _ in range(_EVENTS_IN_A_FRAME)]
    has_final, (final_layout, final_family, handoff) = m.flag(), (m.natural() for _ in range(3))
    present, needs_contents = ([m.flag() for _ in events] for _ in range(2))

    def run_frame(state: CellState) -> tuple[CellState, Term]:
        faults = []
        state = rules.when(transient, rules.forget(state), state)
        for event, is_there, needs in zip(events, present, needs_contents, strict=True):
            taken = _collapsed(m, rules.take(state, event.family))
            wrong_layout = both(no(equal(event.old, UNDEFINED_LAYOUT)), no(has_value(taken.layout, event.old)))
            bad_use = both(no(event.acquires), either(wrong_layout, both(needs, _is_lost(taken))))
            bad_acquire = both(event.acquires, no(rules.may_acquire(state, event.transfer)))
            faults.append(both(is_there, no(event.through_alias), either(bad_use, bad_acquire)))
            state = _collapsed(m, rules.when(is_there, _after(state, taken, event), state))
        elsewhere = both(no(rules.is_released(state)), rules.is_owned_by_another(state, final_family))
        abandoned = both(rules.is_released(state), no(has_value(state.pending, handoff)))
        faults.append(both(has_final, either(elsewhere, abandoned, no(has_value(state.layout, final_layout)))))
        return state, any_of([*faults, both(either(has_final, no(transient)), _is_lost(state))])

    yield Claim("transient contents are never lost when a frame starts", [], no(_is_lost(rules.forget(any_state(m)))))
    state, broken = any_state(m), []
    for frame in range(1, 3 if m.weakened("one_frame") else 4):
        state, fault = run_frame(state)
        broken.append(fault)
        m.watch(f"frame {frame} breaks a rule", fault)
    yield Claim("the next frame is right", [*map(no, broken[:-1]), *present[:1]], no(broken[-1]))
