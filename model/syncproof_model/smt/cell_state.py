"""The layout, owner and contents of a cell, and what each event does to them. The theorems use these too."""

from typing import NamedTuple

from .logic import Choice, Term, Value, both, either, equal, has_value, no, satisfies, select, surely

NOBODY = -1
"""No owner; also the family of the host, and of any queue where the resource is not exclusive."""
NO_RELEASE = -1
UNDEFINED_LAYOUT, ALIASED_LAYOUT = -1, -2
"""The second is `UNDEFINED` too, but remembers that an alias made it so."""

UNDEFINED, DEFINED, NOT_OWNED, DISCARDED, ALIASED, NOT_STORED = range(6)
"""Contents. The last four are lost ones, by cause."""


class CellState(NamedTuple):
    layout: Choice
    owner: Choice
    pending: Choice
    """The release that has run and is not acquired yet. Releases that an acquire cannot tell apart are equal."""
    contents: Choice


def when(condition: Term, then: CellState, otherwise: CellState) -> CellState:
    return CellState(*(select(condition, new, old) for new, old in zip(then, otherwise, strict=True)))


def is_released(state: CellState) -> Term:
    return satisfies(state.pending, lambda release: no(equal(release, NO_RELEASE)))


def is_owned_by_another(state: CellState, family: Value) -> Term:
    return satisfies(state.owner, lambda owner: no(either(equal(owner, family), equal(owner, NOBODY))))


def spoil(state: CellState, condition: Term, cause: int) -> CellState:
    """Defined contents are lost. Undefined ones stay undefined."""
    loses = both(condition, has_value(state.contents, DEFINED))
    return state._replace(contents=select(loses, surely(cause), state.contents))


def take(state: CellState, family: Value) -> CellState:
    """A family touches the cell without acquiring it. That cancels a release, and keeps only contents that it owns."""
    released, owns = is_released(state), no(equal(family, NOBODY))
    state = spoil(state, either(released, both(owns, is_owned_by_another(state, family))), NOT_OWNED)
    layout = select(released, surely(UNDEFINED_LAYOUT), state.layout)
    return CellState(layout, select(owns, surely(family), state.owner), surely(NO_RELEASE), state.contents)


def write(state: CellState) -> CellState:
    return state._replace(contents=surely(DEFINED))


def transition(state: CellState, old: Value, new: Value) -> CellState:
    return spoil(state, equal(old, UNDEFINED_LAYOUT), DISCARDED)._replace(layout=surely(new))


def release(state: CellState, transfer: Value) -> CellState:
    return state._replace(pending=surely(transfer))


def may_acquire(state: CellState, transfer: Value) -> Term:
    return has_value(state.pending, transfer)


def acquire(state: CellState, family: Value) -> CellState:
    return state._replace(owner=surely(family), pending=surely(NO_RELEASE))


def write_through_alias(state: CellState) -> CellState:
    return spoil(state, True, ALIASED)._replace(layout=surely(ALIASED_LAYOUT), pending=surely(NO_RELEASE))


def forget(state: CellState) -> CellState:
    """A new frame starts, and the resource is transient."""
    return state._replace(contents=surely(UNDEFINED))
