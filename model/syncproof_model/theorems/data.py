"""Theorems about the data that accesses find: a plan has no hazard exactly when no execution gets it wrong."""

from collections.abc import Callable, Iterator
from itertools import combinations, product

from ..smt import definitions
from ..smt.definitions import NOTHING, Role
from ..smt.logic import Term, Value, all_of, any_of, both, either, equal, implies, no, total
from ..smt.pairs import to_examine
from .proving import Claim, Relation, induction, lemma, theorem
from .symbols import Model, Operation, at_most, less, pick, same, times

Time = Callable[[Value], Value]

_ACCESSES = 4
_ROLES = {
    "a read": Role(0, 0, False),
    "a write": Role(0, 0, True),
    "a read by one task": Role(0, 0, False, task=0),
    "a write by that task": Role(0, 0, True, task=0),
    "a transition": Role(0, 0, True, series=0),
    "a write to another cell": Role(0, 1, True),
    "a read of an alias": Role(1, 2, False),
    "a write to an alias": Role(1, 2, True),
}


def must_be_ordered(a: Role, b: Role) -> Term:
    """The specification's conflict, for two accesses to one piece of memory (docs/spec/semantics.md).

    Within one resource there are exceptions: different cells; uses of one task, which orders them itself; twins, whose
    order does not matter; and transitions in different calls on one queue, which Vulkan orders.
    """

    def differ(one: Value, other: Value) -> Term:
        return either(equal(one, NOTHING), equal(other, NOTHING), no(equal(one, other)))

    unordered = either(differ(a.series, b.series), equal(a.call, b.call))
    no_exception = both(equal(a.cell, b.cell), differ(a.task, b.task), differ(a.twins, b.twins), unordered)
    return both(either(a.writes, b.writes), implies(equal(a.resource, b.resource), no_exception))


class Execution:
    """One piece of memory behind caches that are not coherent. An access is named by its position in list order.

    An access `fetches` the memory at some time before it `runs`: a write too, as it may fill part of a cache line. A
    write `lands` in memory at some time after it runs. Only dependencies limit how early and how late.
    """

    def __init__(self, m: Model) -> None:
        self.m = m
        self.fetches: Time = m.function()
        self.runs: Time = m.function()
        self.lands: Time = m.function()
        self.time: Time = m.function()
        """Of a dependency."""
        self.writes, self.flushes, self.shows = m.predicate(), m.predicate(2), m.predicate(2)

    def is_physical(self, x: Value) -> Term:
        return less(self.fetches(x), self.runs(x), self.lands(x))

    def obeys(self, d: Value, x: Value) -> Term:
        """A write has landed by the dependency that flushes it, and an access fetches after one that shows to it."""
        return both(
            implies(self.flushes(d, x), less(self.lands(x), self.time(d))),
            implies(self.shows(d, x), at_most(self.time(d), self.fetches(x))),
        )

    def is_over_before(self, a: Value, b: Value) -> Term:
        return both(at_most(self.runs(a), self.runs(b)), implies(self.writes(a), less(self.lands(a), self.runs(b))))

    def is_safe(self, a: Value, b: Value) -> Term:
        return both(self.is_over_before(a, b), implies(self.writes(a), less(self.lands(a), self.fetches(b))))

    def is_stale(self, a: Value, b: Value, happened: Callable[[Value], Term]) -> Term:
        """The engine's formula, at the moment at which just these dependencies have `happened`."""

        def dependency(d: Value) -> Operation:
            return Operation(flushes=lambda x: self.flushes(d, x), shows=lambda x: self.shows(d, x))

        return definitions.is_stale(
            self.m.every(lambda d: definitions.leaves_unflushed(dependency(d), happened(d), a)),
            self.m.every(lambda d: definitions.has_shown(dependency(d), happened(d), b)),
        )

    def watch(self, a: Value, b: Value) -> None:
        for name, x in ("a", a), ("b", b):
            self.m.watch(f"{name} writes", self.writes(x))
            self.m.watch(f"{name} runs at", self.runs(x))
        self.m.watch("a lands at", self.lands(a))
        self.m.watch("b fetches at", self.fetches(b))


@theorem(
    "any number of accesses, dependencies, queues and frames, by induction on the distance between two accesses",
    order_suffices="a write after a write needs order but no visibility",
    reads_are_free="a write need not wait for an earlier read",
    reads_supersede="a read between two accesses excuses them from each other",
)
def hazard_free_plans_give_list_order(m: Model) -> Iterator[Claim]:
    """If the engine finds no hazard, each read gets the data of the last write before it in the list."""
    run, a, b = Execution(m), m.integer("position of a"), m.integer("position of b")
    run.watch(a, b)
    resource, cell, task, twins, series, call = (m.function() for _ in range(6))
    is_ancestor, examined = m.predicate(2), m.predicate(2)

    def role(x: Value) -> Role:
        return Role(resource(x), cell(x), run.writes(x), task(x), twins(x), series(x), call(x))

    def conflict(x: Value, y: Value) -> Term:
        return definitions.conflict(role(x), role(y))

    def supersedes(x: Value, y: Value) -> Term:
        return conflict(x, y) if m.weakened("reads_supersede") else definitions.supersedes(role(x), role(y))

    yield Claim(
        "the engine's conflicts are the specification's", [], same(conflict(a, b), must_be_ordered(role(a), role(b)))
    )

    def has_fault(x: Value, y: Value) -> Term:
        """The engine rules out both faults at every moment. Two are enough here: when y fetches, and when it runs."""
        stale = run.is_stale(x, y, lambda d: at_most(run.time(d), run.fetches(y)))
        early = definitions.overtakes(at_most(run.runs(x), run.runs(y)), True)
        return either(
            both(run.writes(x), stale, no(m.weakened("order_suffices") and run.writes(y))),
            both(early, no(m.weakened("reads_are_free") and no(run.writes(x)))),
        )

    physics = m.every(run.is_physical, 1)
    accepted = [physics, m.every(run.obeys, 2), m.every(lambda x, y: implies(examined(x, y), no(has_fault(x, y))))]

    def is_safe_if_examined(x: Value, y: Value) -> Term:
        return implies(examined(x, y), run.is_safe(x, y))

    pairs = yield from lemma(m, "a pair without a fault is safe", accepted, is_safe_if_examined, a, b)

    def is_behind(x: Value, y: Value, link: Relation) -> Term:
        return m.some(lambda c: both(less(x, c, y), is_ancestor(x, c), link(c, y)))

    def is_chosen_so(x: Value, y: Value) -> Term:
        """Conflicts lead on from an ancestor. A conflict is examined, unless it is behind an access that supersedes."""
        return both(
            implies(is_ancestor(x, y), either(conflict(x, y), is_behind(x, y, conflict))),
            implies(conflict(x, y), either(examined(x, y), is_behind(x, y, supersedes))),
        )

    def step(x: Value, y: Value) -> Term:
        return both(physics, is_chosen_so(x, y), is_safe_if_examined(x, y))

    def is_right(x: Value, y: Value) -> Term:
        return both(implies(conflict(x, y), run.is_safe(x, y)), implies(is_ancestor(x, y), run.is_over_before(x, y)))

    conflicts = yield from induction(m, "so is a pair that is not examined", step, is_right, a, b)
    all_right = m.every(lambda x, y: implies(less(x, y), is_right(x, y)))
    yield Claim("so every conflict is safe", [*accepted, m.every(is_chosen_so), pairs, conflicts], all_right)

    def is_rival(w: Value) -> Term:
        return both(run.writes(w), conflict(w, b), conflict(w, a), no(equal(w, b)))

    def is_there(w: Value) -> Term:
        return less(run.lands(w), run.fetches(b))

    last_to_land = m.every(lambda w: implies(both(is_rival(w), is_there(w)), at_most(run.lands(w), run.lands(a))))
    last_in_list = m.every(lambda w: implies(both(is_rival(w), less(w, b)), at_most(w, a)))
    yield Claim(
        "the write that b finds in memory is the last before it in the list",
        [physics, all_right, run.writes(a), conflict(a, b), is_there(a), last_to_land],
        both(less(a, b), last_in_list),
    )


@theorem(
    "any number of events, and any pair of accesses among them",
    any_moment="a moment may hold an event without one that it must follow",
    lands_at_once="writes reach memory at once",
)
def every_hazard_has_a_bad_execution(m: Model) -> Iterator[Claim]:
    """If the engine finds a hazard, Vulkan allows an execution in which one of the two accesses gets the wrong data.

    The execution is built from the moment. Events are numbered in the order of the trace. Those that have happened run
    before time 0 and the rest after it, each in that order. The write lands as late, and the second access fetches as
    early, as the moment shows that they may.
    """
    run, count, happened, precedes = Execution(m), m.natural(), m.predicate(), m.predicate(2)
    a, b = m.integer("position of a"), m.integer("position of b")

    def time(x: Value) -> Value:
        return times(4, pick(happened(x), total(x, times(-1, count)), total(x, 1)))

    def lands(x: Value) -> Value:
        return total(pick(both(equal(x, a), happened(x), stale, not m.weakened("lands_at_once")), 0, time(x)), 1)

    def fetches(x: Value) -> Value:
        return pick(both(equal(x, b), no(happened(x)), stale), 0, total(time(x), -1))

    stale = m.flag("the write is stale")
    run.runs, run.time, run.lands, run.fetches = time, time, lands, fetches
    run.watch(a, b)
    has_fault = either(stale, definitions.overtakes(happened(a), happened(b)))
    given = [
        m.every(lambda x, y: implies(precedes(x, y), less(-1, x, y, count))),
        m.unless("any_moment", m.every(lambda x, y: implies(both(precedes(x, y), happened(y)), happened(x)))),
        m.every(
            lambda d, x: both(implies(run.flushes(d, x), precedes(x, d)), implies(run.shows(d, x), precedes(d, x)))
        ),
        same(stale, both(run.writes(a), run.is_stale(a, b, happened))),
        less(-1, a, b, count),
        has_fault,
    ]
    x, y = m.integer(), m.integer()
    yield Claim("the execution keeps every order", [*given, precedes(x, y)], less(time(x), time(y)))
    yield Claim(
        "its caches obey every dependency", [*given, less(-1, x, count)], both(run.is_physical(x), run.obeys(y, x))
    )
    misses = both(run.writes(a), less(run.fetches(b), run.lands(a)))
    overwrites = less(run.lands(b), run.fetches(a))
    yield Claim("b misses a's write, or is over before a starts", given, either(misses, overwrites))

    # Were a write that supersedes not known to, the engine would ask that an overwritten value be visible.
    between, later = (Role(m.integer(), m.integer(), m.flag(), *(m.integer() for _ in range(4))) for _ in range(2))
    replaces = [between.writes, must_be_ordered(between, later)]
    yield Claim(
        "a write that b must follow stands for those before it", replaces, definitions.supersedes(between, later)
    )


@theorem(
    "the engine's own search for pairs, and every sequence of accesses",
    bound=f"{_ACCESSES} accesses to one piece of memory, of {len(_ROLES)} sorts",
    reads_supersede="a read between two accesses excuses them from each other",
)
def the_nearest_conflicts_are_examined(m: Model) -> Iterator[Claim]:
    """The engine examines exactly the conflicts that are not behind a later write, as the theorems on data assume."""
    roles = {(x, sort): role._replace(call=x) for x in range(_ACCESSES) for sort, role in enumerate(_ROLES.values())}
    conflicts = {(x, y) for x, y in combinations(roles, 2) if must_be_ordered(roles[x], roles[y])}
    excusing = {x for x, role in roles.items() if role.writes or m.weakened("reads_supersede")}

    def is_right(sorts: tuple[int, ...]) -> bool:
        accesses, ancestors = list(enumerate(sorts)), dict[tuple[int, int], set[tuple[int, int]]]()
        for y, examined in zip(accesses, to_examine([roles[x] for x in accesses], (), lambda *_: False), strict=True):
            before = {x for x in ancestors if (x, y) in conflicts}
            ancestors[y] = before.union(*(ancestors[x] for x in before))
            if {accesses[x] for x in examined} != before.difference(*(ancestors[x] for x in before & excusing)):
                return False
        return True

    chosen = [m.one_of(list(_ROLES), f"access {x + 1}") for x in range(_ACCESSES)]
    wrong = (sorts for sorts in product(range(len(_ROLES)), repeat=_ACCESSES) if not is_right(sorts))
    yield Claim("no sequence is searched wrongly", [], no(any_of(all_of(map(equal, chosen, sorts)) for sorts in wrong)))
