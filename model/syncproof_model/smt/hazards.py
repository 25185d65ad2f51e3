"""The faults of order and visibility: one access overtakes another, or misses a write that it must see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from ..tables.accesses import Kind
from ..trace.ops import in_implicit_order
from . import definitions
from .caches import Caches, Cells, reaches
from .cells import Cell, Memory
from .events import Access, Event, Track
from .faults import Suspicion, Suspicions, Witnessed
from .logic import Term, all_of, any_of, both, implies
from .pairs import Touch, nearest_conflicts
from .wording import Narrator

LOOSE = "(loose)"
"""In place of a rule, for accesses that may not meet at all."""
_UNORDERED = "ownership.unordered"

Need = frozenset[Kind] | None
"""The kinds that a write must be visible to. With none it need only be available, and None asks for order alone."""


class Pairs(NamedTuple):
    """Each of `seconds` must be safe after each of `firsts`. Many writers and readers thus cost only their sum."""

    firsts: tuple[Access, ...]
    cells: Cells
    need: Need
    seconds: tuple[Access, ...]


class Hazards:
    def __init__(self, caches: Caches, memory: Memory, narrator: Narrator) -> None:
        self.solver, self.caches, self.memory, self.narrator = caches.solver, caches, memory, narrator
        self.happened = caches.now.happened
        self.racing: set[tuple[int, int]] = set()
        """The times of pairs whose race is waived. The second supersedes nothing of the first."""

    def suspicions(self) -> Iterator[Suspicion | Suspicions]:
        """Pairs with the same rule and the same later side are one question, until z3 finds that it can hold."""
        yield from self._against_list_order()
        alike: dict[tuple[str, bool, Term], list[Pairs]] = defaultdict(list)
        for pairs in self._pairs():
            first, second = pairs.firsts[0], pairs.seconds[0]
            rule = LOOSE if first.is_loose or second.is_loose else _plain_rule(first, second)
            alike[rule, pairs.need is None, self._second_side(pairs)].append(pairs)
        for (rule, _, _), group in alike.items():
            yield Suspicions(rule, self._is_unsafe(group), partial(self._split, rule, group))

    def _pairs(self) -> list[Pairs]:
        """The nearest conflicts. Accesses that must follow the same ones in the same way are taken together."""
        seconds: dict[tuple[tuple[Access, ...], Cells, Need, bool], dict[Access, None]] = defaultdict(dict)
        for location in self.memory.locations:
            touches = [Touch(access, cell) for cell in location for access in cell.accesses]
            touches.sort(key=lambda touch: touch.access.number)
            for (second, second_cell), nearest in nearest_conflicts(touches, self.racing):
                self.solver.keep_to_deadline()
                firsts: dict[tuple[Cells, Need, bool], list[Access]] = defaultdict(list)
                for first, first_cell in nearest:
                    cells = first_cell, second_cell
                    if not _is_ordered_by_its_pass(first, second, cells):
                        firsts[cells, _need(first, second, cells), first.is_loose].append(first)
                for (cells, need, _), accesses in firsts.items():
                    seconds[tuple(accesses), cells, need, second.is_loose][second] = None
        return [Pairs(*key[:3], tuple(accesses)) for key, accesses in seconds.items()]

    def _is_unsafe(self, group: Sequence[Pairs]) -> Term:
        """All of `group` have the same second side."""
        firsts = [(first, pairs.cells) for pairs in group for first in pairs.firsts]
        if group[0].need is not None:
            unflushed = [self.caches.unflushed(first, cells) for first, cells in firsts]
            return definitions.is_stale(any_of(unflushed), self._second_side(group[0]))
        happened = all_of(self.happened[first.event] for first, _ in firsts)
        return definitions.overtakes(happened, self._second_side(group[0]))

    def _second_side(self, pairs: Pairs) -> Term:
        """For one of the later accesses it is too late: it has been shown all that it will be, or has happened."""
        if pairs.need is not None:
            return any_of([self.caches.shown(second, pairs.need, pairs.cells) for second in pairs.seconds])
        return any_of(self.happened[second.event] for second in pairs.seconds)

    def _against_list_order(self) -> Iterator[Suspicion]:
        """The other faults keep conflicts in the order of the trace. Where the list disagrees, that is not enough."""
        for cell in self.memory.cells:
            uses = [Touch(access, cell) for access in cell.accesses if access.rank >= 0]
            listed = sorted(uses, key=lambda touch: touch.access.rank)
            for (second, _), nearest in nearest_conflicts(listed, self.racing) if listed != uses else ():
                for first, _ in nearest:
                    if first.number > second.number:
                        is_reversed = self._overtakes(first, second)
                        yield self._suspect("order.reversed", is_reversed, first, second, (cell, cell))

    def _overtakes(self, first: Access, second: Access) -> Term:
        return definitions.overtakes(self.happened[first.event], self.happened[second.event])

    def _split(self, rule: str, group: list[Pairs]) -> Iterator[Suspicion | Suspicions]:
        """Take a group apart, one level at a time, down to single pairs."""
        pairs = group[0]
        if len(group) > 1:
            parts = group
        elif len(pairs.seconds) > 1:
            parts = [pairs._replace(seconds=(second,)) for second in pairs.seconds]
        else:
            for first in pairs.firsts:
                unsafe = self._is_unsafe([pairs._replace(firsts=(first,))])
                yield self._suspect(rule, unsafe, first, pairs.seconds[0], pairs.cells)
            return
        yield from (Suspicions(rule, self._is_unsafe([part]), partial(self._split, rule, [part])) for part in parts)

    def _suspect(self, rule: str, term: Term, first: Access, second: Access, cells: Cells) -> Suspicion:
        if cells[0] is cells[1] and 0 <= second.rank < first.rank:  # the one that is listed first is named first
            first, second = second, first
        subject = self.narrator.subject(first), self.narrator.subject(second), first.number < second.number
        return Suspicion(rule, term, partial(self._explain, first, second, cells), subject)

    def _explain(self, first: Access, second: Access, cells: Cells) -> Witnessed:
        """Further questions tell what kind of fault the pair has, and give the witness."""
        if first.number > second.number and not self.solver.possible(self._overtakes(second, first)):
            return self.narrator.reversed(first, second, cells[1])
        rule = self._semaphore_rule(first, second, cells) or _plain_rule(first, second)
        if self.solver.possible(self._overtakes(first, second)):
            return self.narrator.overtaking(rule, first, second, cells[1], self._last_gate(second))
        on_host = second.event.track.queue.is_host
        writes_again = rule == "hazard.write-after-write" or (rule == "hazard.read-after-write" and second.written)
        even_so = self._is_unsafe([Pairs((first,), cells, second.kinds - second.written, (second,))])
        if writes_again and not on_host and not self.solver.possible(even_so):
            rule = "hazard.write-not-visible"
        return self.narrator.stale(
            rule, first, second, cells[1], self._first_flush(first, cells), self._last_show(second, cells)
        )

    def _first_flush(self, write: Access, cells: Cells) -> Event | None:
        """What makes `write` available. A barrier's own write, and the host's, do that themselves."""
        if not write.written or write.event.track.queue.is_host:
            return write.event
        later = (event for event in self._around(True, write, cells) if event.time > write.event.time)
        return next((event for event in later if write.written <= event.flushes), None)

    def _last_show(self, access: Access, cells: Cells) -> Event | None:
        """What makes writes visible to `access`. One that sees all that is available does that itself."""
        if not access.kinds:
            return access.event
        earlier = (event for event in reversed(self._around(False, access, cells)) if event.time < access.event.time)
        return next((event for event in earlier if access.kinds <= event.shows), None)

    def _around(self, flushing: bool, access: Access, cells: Cells) -> list[Event]:
        """The dependencies on the track of `access` that reach either cell, in submission order."""
        sides = [self.caches.sides(flushing, reach) for reach in reaches(cells, flushing=flushing)]
        found = (event for track in access.event.track.lineage for each in sides for event in each[track])
        return sorted(found, key=lambda event: event.time)

    def _last_gate(self, access: Access) -> Event | None:
        """The last dependency that holds `access` back, and so has happened whenever it has."""
        event = access.event
        earlier = (other for other in reversed(self.caches.events.all()) if other.time < event.time)
        return next((e for e in earlier if e.track in event.track.lineage and e.second_scope & event.runs_in), None)

    def _semaphore_rule(self, first: Access, second: Access, cells: Cells) -> str | None:
        """The rule of its own that the pair breaks, if a more lenient reading of semaphores would make it safe."""
        signals = self.caches.events.signals
        if first.number > second.number or _plain_rule(first, second) == _UNORDERED:
            return None
        unsafe = self._is_unsafe([Pairs((first,), cells, _need(first, second, cells), (second,))])
        if signals and not self.solver.possible(both(unsafe, self._signals_in_order)):
            return "hazard.signal-order"
        queue, later_queue = first.event.track.queue, second.event.track.queue
        crosses_queues = queue.number != later_queue.number and not later_queue.is_host
        if crosses_queues and not self.solver.possible(self._overtakes(first, second)):
            return "hazard.semaphore-scope"  # a semaphore orders the two, so it only lacks the access
        return None

    @cached_property
    def _signals_in_order(self) -> Term:
        latest: dict[Track, Term] = {}
        in_order = []
        for signal in self.caches.events.signals:
            in_order.append(implies(self.happened[signal], latest.get(signal.track, True)))
            latest[signal.track] = self.happened[signal]
        return self.solver.sufficient("lenient", all_of(in_order))


def _is_ordered_by_its_pass(first: Access, second: Access, cells: Cells) -> bool:
    """The two are in implicit order, or the load operation has seen `first` for the whole pass."""
    if not (second.mode and second.mode.attachment):
        return False
    in_one_pass = first.group == second.group and cells[0] is cells[1]
    same_subpass = first.event.track is second.event.track
    if in_one_pass and first.mode and in_implicit_order(first.mode, second.mode, same_subpass=same_subpass):
        return True
    loads = (read for read in cells[1].reads_between(first, second) if read.mode and read.mode.attachment == "load")
    return first.writes and any(load.group == second.group for load in loads)


def _need(first: Access, second: Access, cells: Cells) -> Need:
    """Host accesses see each other in program order. After a read, a write needs only availability."""
    on_host = second.event.track.queue.is_host
    if not first.writes or (on_host and first.event.track.queue.is_host):
        return None
    if second.written and not on_host and any(cell.reads_between(first, second) for cell in _overlapping(*cells)):
        return second.kinds - second.written
    return second.kinds


def _overlapping(one: Cell, other: Cell) -> list[Cell]:
    """The cells that overlap both."""
    return [one, other, *(one.aliases.keys() & other.aliases.keys())]


def _plain_rule(first: Access, second: Access) -> str:
    if first.instance is not second.instance:
        return "alias.hand-over"
    are_halves = "acquire" in (first.action, second.action) and first.action != second.action
    if are_halves and first.effect and second.effect and first.effect.families == second.effect.families:
        return _UNORDERED
    if not first.writes:
        return "hazard.write-after-read"
    return "hazard.read-after-write" if second.mode and second.mode.reads else "hazard.write-after-write"
