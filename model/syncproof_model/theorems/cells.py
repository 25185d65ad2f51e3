"""Theorems about the layout, owner and contents of a cell."""

from collections.abc import Iterator
from typing import NamedTuple

from ..smt import cell_state as rules
from ..smt import definitions
from ..smt.cell_state import ALIASED_LAYOUT, DEFINED, NO_RELEASE, NOBODY, UNDEFINED, UNDEFINED_LAYOUT, CellState
from ..smt.definitions import Role
from ..smt.logic import (
    Choice,
    Term,
    Value,
    all_of,
    any_of,
    both,
    either,
    equal,
    has_value,
    if_else,
    implies,
    no,
    surely,
    total,
)
from .proving import Claim, invariant, theorem
from .symbols import Model, at_most, less, pick, same

_EVENTS_IN_A_FRAME = 5
_NEW = CellState(surely(UNDEFINED_LAYOUT), surely(NOBODY), surely(NO_RELEASE), surely(UNDEFINED))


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


class _Truth(NamedTuple):
    """A cell on a device, which may scramble its data wherever the specification calls them undefined."""

    layout: Value
    owner: Value
    release: Value
    """The last thing done to the cell, if that was a release."""
    written: Value
    """The data that a read should find; negative if there are none."""
    data: Value
    cause: Value
    """The first thing since the last write that let the device scramble them; `DEFINED` if nothing has."""


def _on_a_device(m: Model, truth: _Truth, event: _Event, scrambles: Term) -> _Truth:
    """By `synchronization-queue-transfers`, `resources-image-layouts` and `resources-memory-aliasing`."""
    own = no(event.through_alias)
    touches, has_family = both(own, no(event.acquires)), no(equal(event.family, NOBODY))
    in_transit = both(touches, no(equal(truth.release, NO_RELEASE)))
    trespasses = both(touches, has_family, no(equal(truth.owner, NOBODY)), no(equal(truth.owner, event.family)))
    transitions = both(touches, event.transitions)
    writes = both(touches, event.writes, no(event.transitions), no(event.releases))

    cause: Value = DEFINED
    for name, number, happens in (
        ("discarding", rules.DISCARDED, both(transitions, equal(event.old, UNDEFINED_LAYOUT))),
        ("trespassing", rules.NOT_OWNED, either(in_transit, trespasses)),
        ("aliasing", rules.ALIASED, event.through_alias),
    ):
        cause = pick(both(happens, not m.weakened(name)), number, cause)
    data, untransitioned = m.natural(), pick(in_transit, UNDEFINED_LAYOUT, truth.layout)
    return _Truth(
        layout=pick(event.through_alias, ALIASED_LAYOUT, pick(transitions, event.new, untransitioned)),
        owner=pick(both(own, has_family), event.family, truth.owner),
        release=pick(both(touches, event.releases), event.transfer, NO_RELEASE),
        written=pick(writes, data, truth.written),
        data=pick(writes, data, pick(both(scrambles, no(equal(cause, DEFINED))), total(truth.written, 1), truth.data)),
        cause=pick(writes, DEFINED, pick(equal(truth.cause, DEFINED), cause, truth.cause)),
    )


@theorem(
    "any number of families, aliases, frames and events, by induction along the accesses to a cell",
    trespassing="a device keeps contents when another family uses them without a transfer",
    discarding="a device keeps contents in a transition from UNDEFINED",
    aliasing="a device keeps contents when an alias is written",
)
def contents_are_lost_exactly_when_a_device_may_lose_them(m: Model) -> Iterator[Claim]:
    """Contents that the engine calls defined are intact on every device, and those that it calls lost are wrong on one.

    It also knows the cell's layout and owner, and accepts an acquire only straight after the release that matches it.
    """
    scrambles, always_scrambles = m.flag(), m.flag("the device scrambles whatever it may")

    def agree(pair: tuple[CellState, _Truth]) -> Term:
        state, truth = pair
        has_data, is_intact = at_most(0, truth.written), equal(truth.data, truth.written)
        contents = pick(has_data, truth.cause, UNDEFINED)
        return both(
            *map(has_value, state, (truth.layout, truth.owner, truth.release, contents)),
            no(equal(truth.cause, UNDEFINED)),
            implies(
                has_data, if_else(equal(truth.cause, DEFINED), is_intact, implies(always_scrambles, no(is_intact)))
            ),
        )

    state, truth = any_state(m), _Truth(*(m.integer() for _ in _Truth._fields))
    event, forgets = _any_event(m, m.integer("the family of the next event")), m.flag("its contents are transient")
    m.watch("the owner before it", truth.owner)
    m.watch("it is a write through an alias", event.through_alias)
    m.watch("it is a transition from UNDEFINED", both(event.transitions, equal(event.old, UNDEFINED_LAYOUT)))
    afresh = rules.when(forgets, rules.forget(state), state)
    after = (
        _after(afresh, rules.take(afresh, event.family), event),
        _on_a_device(m, truth._replace(written=pick(forgets, -1, truth.written)), event, scrambles),
    )
    first = _NEW, _Truth(UNDEFINED_LAYOUT, NOBODY, NO_RELEASE, -1, 0, DEFINED)
    step = (
        implies(always_scrambles, scrambles),
        implies(event.acquires, both(at_most(0, event.family), rules.may_acquire(state, event.transfer))),
    )
    fact = yield from invariant("the engine's state is the device's", agree, first, (state, truth), after, *step)

    is_intact = equal(truth.data, truth.written)
    yield Claim("defined contents are intact", [fact, is_defined(state)], is_intact)
    yield Claim("lost contents can be wrong", [fact, _is_lost(state), always_scrambles], no(is_intact))
    matches = equal(truth.release, event.transfer)
    yield Claim(
        "an unmatched acquire is refused, and no other", [fact], same(rules.may_acquire(state, event.transfer), matches)
    )


@theorem(
    "any families, layouts and ranges, and any state of the cell",
    released_before="the same release was already pending",
)
def an_unordered_acquire_is_refused(m: Model) -> Iterator[Claim]:
    """An acquire is refused if it can happen before its release, or if the cell is touched between the two."""
    state, transfer, released = any_state(m), m.natural("the transfer"), m.flag("the release has happened")
    is_fresh = m.unless("released_before", no(rules.may_acquire(state, transfer)))
    found = rules.when(released, rules.release(state, transfer), state)
    early = definitions.overtakes(released, True)
    yield Claim("an early one finds no release", [is_fresh], same(early, no(rules.may_acquire(found, transfer))))

    halves = (Role(0, 0, True, call=m.integer()) for _ in range(2))
    yield Claim("the two halves conflict, so their order is examined", [], definitions.conflict(*halves))

    event = _any_event(m, m.integer())
    touched = _after(found, rules.take(found, event.family), event)
    yield Claim("a late one finds it gone", [no(event.releases)], no(rules.may_acquire(touched, transfer)))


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
    owned = yield from invariant("written contents have an owner", contents_have_an_owner, _NEW, state, after)

    one, other = m.natural(), m.natural()
    can_use = [is_defined(rules.take(state, family)) for family in (one, other)]
    yield Claim("no second family can use them", [owned, *can_use], equal(one, other))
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
