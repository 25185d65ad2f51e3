"""Order and visibility, in the words of Vulkan's synchronization chapter. The engine and the theorems share these.

An execution is described by one **moment** of it: for each event, whether it has happened yet. `may_happen` says which
moments Vulkan allows. A plan has a hazard exactly when some allowed moment satisfies `overtakes` or `is_stale`.

Every function here takes known values and formulas alike.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, Protocol

from .logic import Members, Term, Value, all_of, both, either, equal, implies, member, no

NOTHING = -1
"""In place of a task, a group of twins or a series of transitions, for an access that has none."""


class Operation(Protocol):
    """Work in one stage; or a barrier entry; or a signal or a wait, which are the two halves of a dependency."""

    @property
    def runs_in(self) -> Members: ...
    @property
    def first_scope(self) -> Members: ...
    @property
    def second_scope(self) -> Members: ...
    @property
    def flushes(self) -> Members: ...
    @property
    def shows(self) -> Members: ...


class Frontier(NamedTuple):
    """What a moment says of one stage of one queue, at one point of submission order."""

    open: Term = True
    """Every earlier dependency that holds the stage back has happened."""
    done: Term = True
    """All earlier work in the stage has happened."""


def may_happen(operation: Operation, frontiers: Mapping[str, Frontier]) -> Term:
    """Work needs its stage open. A dependency needs its first scope done, and open too: that is how chains form."""
    conditions: list[Term] = []
    for stage, frontier in frontiers.items():
        awaited = member(stage, operation.first_scope)
        conditions.append(implies(awaited, frontier.done))
        conditions.append(implies(either(awaited, member(stage, operation.runs_in)), frontier.open))
    return all_of(conditions)


def advance(stage: str, frontier: Frontier, command: Iterable[tuple[Operation, Term]]) -> Frontier:
    """The frontier after one command, given whether each of its operations has happened."""
    opened, done = [frontier.open], [frontier.done]
    for operation, happened in command:
        opened.append(implies(member(stage, operation.second_scope), happened))
        done.append(implies(member(stage, operation.runs_in), happened))
    return Frontier(all_of(opened), all_of(done))


def fork(queue: Frontier) -> Frontier:
    """A subpass starts: what holds its queue back holds it back too, and it has no earlier work."""
    return Frontier(queue.open)


def join(queue: Frontier, subpasses: Iterable[Frontier]) -> Frontier:
    """A render pass ends. Its work is now earlier work of the queue, but its dependencies hold back nothing more."""
    return Frontier(queue.open, both(queue.done, *(term for subpass in subpasses for term in subpass)))


def leaves_unflushed(dependency: Operation, happened: Term, kind: Hashable) -> Term:
    """A later dependency has not made a write of this kind available yet, or never will."""
    return implies(member(kind, dependency.flushes), no(happened))


def has_shown(dependency: Operation, happened: Term, kind: Hashable) -> Term:
    """An earlier dependency has already made visible to this kind all that it ever will."""
    return implies(member(kind, dependency.shows), happened)


def overtakes(first_happened: Term, second_happened: Term) -> Term:
    """The second access has run, and the first has not."""
    return both(no(first_happened), second_happened)


def is_stale(unflushed: Term, shown: Term) -> Term:
    """The last chance to show a write to an access has passed, and the write is not available yet."""
    return both(unflushed, shown)


class Role(NamedTuple):
    """What decides whether an access needs a dependency on another one of the same memory."""

    resource: Value
    cell: Value
    writes: Term
    task: Value = NOTHING
    twins: Value = NOTHING
    """Equal for `concurrent` uses of one stage and access."""
    series: Value = NOTHING
    """Equal for transitions on one queue."""
    call: Value = NOTHING


def conflict(a: Role, b: Role) -> Term:
    """Two accesses to the same memory need a dependency."""

    def share(left: Value, right: Value) -> Term:
        return both(equal(left, right), no(equal(left, NOTHING)))

    implicit_order = both(share(a.series, b.series), no(equal(a.call, b.call)))
    exempt = either(no(equal(a.cell, b.cell)), share(a.task, b.task), share(a.twins, b.twins), implicit_order)
    return both(either(a.writes, b.writes), no(both(equal(a.resource, b.resource), exempt)))


def supersedes(between: Role, later: Role) -> Term:
    """`later` may rely on `between` for everything that `between` itself had to follow."""
    return both(between.writes, conflict(between, later))
