"""Theorems about the data that accesses find."""

from collections.abc import Iterator

from ..smt import definitions
from ..smt.definitions import NOTHING, Role
from ..smt.logic import Term, Value, all_of, both, either, equal, implies, no, total
from .proving import Claim, theorem
from .symbols import Model, Operation, at_most, less, times


class _Cell:
    """One cell behind caches that are not coherent. An access is named by its position in list order.

    An access `fetches` the cell from memory at some time before it `runs`: a write too, as it may fill part of a cache
    line. A write `lands` in memory at some time after it runs. Only dependencies limit how early and how late.
    """

    def __init__(self, m: Model) -> None:
        self.fetches, self.runs, self.lands = (m.function() for _ in range(3))
        self.task, self.twins, self.series, self.call = (m.function() for _ in range(4))
        self.writes = m.predicate()
        self.physics = m.every(lambda x: less(self.fetches(x), self.runs(x), self.lands(x)))

    def role(self, x: str) -> Role:
        return Role(0, 0, self.writes(x), self.task(x), self.twins(x), self.series(x), self.call(x))

    def conflict(self, a: str, b: str) -> Term:
        return definitions.conflict(self.role(a), self.role(b))

    def is_over_before(self, a: str, b: str) -> Term:
        return both(at_most(self.runs(a), self.runs(b)), implies(self.writes(a), less(self.lands(a), self.runs(b))))

    def is_seen_by(self, a: str, b: str) -> Term:
        return implies(self.writes(a), less(self.lands(a), self.fetches(b)))

    def is_safe(self, a: str, b: str) -> Term:
        return both(self.is_over_before(a, b), self.is_seen_by(a, b))

    def are_independent(self, a: str, b: str) -> Term:
        """Not one task's, which orders its uses; nor twins, whose order does not matter; nor in Vulkan's own order."""
        task, twins, series = (
            either(equal(of(a), NOTHING), no(equal(of(a), of(b)))) for of in (self.task, self.twins, self.series)
        )
        return both(task, twins, either(series, equal(self.call(a), self.call(b))))


@theorem(
    "any number of accesses, dependencies, queues and frames, by induction along the accesses to a cell",
    order_suffices="a write after a write needs order but no visibility",
    reads_are_free="a write need not wait for an earlier read",
    reads_supersede="a read between two accesses excuses them from each other",
)
def hazard_free_plans_give_list_order(m: Model) -> Iterator[Claim]:
    """If the engine finds no fault, each read gets the data of the last write before it in the list."""
    cell, a, b = _Cell(m), m.integer("position of a"), m.integer("position of b")
    for name, x in ("a", a), ("b", b):
        m.watch(f"{name} writes", cell.writes(x))
        m.watch(f"{name} runs at", cell.runs(x))
    m.watch("a lands at", cell.lands(a))
    m.watch("b fetches at", cell.fetches(b))
    yield _examined_pairs_are_safe(m, cell, a, b)
    yield _all_conflicts_are_safe(m, cell, a, b)

    is_source = both(cell.writes(a), cell.are_independent(a, b))

    def rival(w: str) -> Term:
        return both(cell.writes(w), cell.are_independent(w, b), cell.are_independent(w, a), no(equal(w, b)))

    last_to_land = m.every(
        lambda w: implies(both(rival(w), less(cell.lands(w), cell.fetches(b))), at_most(cell.lands(w), cell.lands(a)))
    )
    last_in_list = m.every(lambda w: implies(both(rival(w), less(w, b)), at_most(w, a)))
    all_safe = m.every(lambda x, y: implies(both(less(x, y), cell.conflict(x, y)), cell.is_safe(x, y)))
    yield Claim(
        "the write that b finds in memory is the last before it in the list",
        [cell.physics, all_safe, is_source, less(cell.lands(a), cell.fetches(b)), last_to_land],
        both(less(a, b), last_in_list),
    )


def _examined_pairs_are_safe(m: Model, cell: _Cell, a: str, b: str) -> Claim:
    """The engine rules out both faults at every moment. Two are enough here: when b fetches, and when it runs."""
    time, flushes, shows = m.function(), m.predicate(), m.predicate()

    def dependency(d: str) -> Operation:
        return Operation(flushes=lambda _: flushes(d), shows=lambda _: shows(d))

    def has_happened(d: str) -> Term:
        return at_most(time(d), cell.fetches(b))

    stale = definitions.is_stale(
        m.every(lambda d: definitions.leaves_unflushed(dependency(d), has_happened(d), a)),
        m.every(lambda d: definitions.has_shown(dependency(d), has_happened(d), b)),
    )
    early = definitions.overtakes(at_most(cell.runs(a), cell.runs(b)), True)
    faults = [
        both(cell.writes(a), stale, no(m.weakened("order_suffices") and cell.writes(b))),
        both(early, no(m.weakened("reads_are_free") and no(cell.writes(a)))),
    ]
    hardware = [
        cell.physics,
        m.every(lambda d: implies(flushes(d), less(cell.lands(a), time(d)))),
        m.every(lambda d: implies(shows(d), less(time(d), cell.fetches(b)))),
    ]
    given = [less(a, b), cell.conflict(a, b), *hardware, *map(no, faults)]
    return Claim("a pair without a fault is safe", given, cell.is_safe(a, b))


def _all_conflicts_are_safe(m: Model, cell: _Cell, a: str, b: str) -> Claim:
    """The engine examines only the `nearest` conflicts of b, and skips the ancestors of those that supersede."""
    nearest, is_ancestor = m.predicate(), m.predicate(2)

    def excuses(c: str) -> Term:
        return m.weakened("reads_supersede") or definitions.supersedes(cell.role(c), cell.role(b))

    def is_behind(c: str) -> Term:
        return both(nearest(c), less(a, c, b), is_ancestor(a, c))

    examined = m.every(lambda c: implies(nearest(c), cell.is_safe(c, b)))
    hypothesis = m.every(lambda x, y: implies(both(less(y, b), is_ancestor(x, y)), cell.is_over_before(x, y)))
    becomes_ancestor = either(nearest(a), m.some(is_behind))
    is_covered = either(nearest(a), m.some(lambda c: both(is_behind(c), excuses(c))))
    return Claim(
        "so are the pairs that are not examined",
        [cell.physics, examined, hypothesis, becomes_ancestor],
        both(cell.is_over_before(a, b), implies(is_covered, cell.is_seen_by(a, b))),
    )


@theorem(
    "any sizes, and any number of aspects, mips and layers",
    inclusive_end="a range includes the byte at its end",
    unchecked_layer="a layer may be out of bounds",
)
def disjoint_ranges_never_conflict(m: Model) -> Iterator[Claim]:
    """Accesses to disjoint bytes or subresources of one resource never conflict, whatever else they are."""

    def conflict(cell: Value, other_cell: Value) -> Term:
        roles = (Role(0, c, m.flag(), *(m.integer() for _ in range(4))) for c in (cell, other_cell))
        return definitions.conflict(*roles)

    starts, ends, bytes_ = ([m.natural(f"{what} of {x}") for x in "ab"] for what in ("start", "end", "byte"))
    below = at_most if m.weakened("inclusive_end") else less
    inside = [
        both(at_most(start, byte), below(byte, end)) for start, byte, end in zip(starts, bytes_, ends, strict=True)
    ]
    disjoint = either(at_most(ends[0], starts[1]), at_most(ends[1], starts[0]))
    yield Claim("bytes", [*inside, disjoint], no(conflict(*bytes_)))

    # A cell's number is (aspect * mips + mip) * layers + layer: the same step twice, so one claim serves both.
    width = m.natural("layers")
    rows, columns = ([m.natural(f"{what} of {x}") for x in "ab"] for what in ("mip", "layer"))
    in_bounds = m.unless("unchecked_layer", all_of(less(column, width) for column in columns))
    differ = no(both(equal(*rows), equal(*columns)))
    cells = [total(times(row, width), column) for row, column in zip(rows, columns, strict=True)]
    yield Claim("subresources", [less(0, width), in_bounds, differ], no(conflict(*cells)))
