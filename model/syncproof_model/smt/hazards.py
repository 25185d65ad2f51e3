"""The faults of order and visibility: one access overtakes another, or misses a write that it must see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

from ..documents import HOST_QUEUE, Violation
from . import definitions
from .cells import Cell, Memory
from .events import Access, Event
from .faults import Fault, Faults
from .logic import Term, all_of, any_of, both, either, implies, no
from .moments import Caches
from .pairs import Touch, nearest_conflicts
from .timelines import PacketOrders
from .wording import Narrator

_UNORDERED = "ownership.unordered"

Cells = tuple[Cell, Cell]
"""Of a first access and a second. They differ only between aliases."""


class Pairs(NamedTuple):
    """Each of `seconds` must be safe after each of `firsts`. Many writers and readers thus cost only their sum."""

    firsts: tuple[Access, ...]
    cells: Cells
    needs_visibility: bool
    seconds: tuple[Access, ...]


def _pair(first: Access, second: Access, cells: Cells) -> Pairs:
    return Pairs((first,), cells, _needs_visibility(first, second), (second,))


class Hazards:
    def __init__(self, caches: Caches, memory: Memory, orders: PacketOrders) -> None:
        self.solver, self.caches, self.memory, self.orders = caches.solver, caches, memory, orders
        self.happened = caches.now.happened
        self.narrator = Narrator(orders.run)

    def faults(self) -> Iterator[Fault | Faults]:
        yield from self._against_list_order()
        alike: dict[tuple[str, bool, Term], list[Pairs]] = defaultdict(list)
        for pairs in self._pairs():
            rule = _plain_rule(pairs.firsts[0], pairs.seconds[0])
            alike[rule, pairs.needs_visibility, self._second_side(pairs)].append(pairs)
        for (rule, _, _), group in alike.items():
            yield Faults(rule, self._is_unsafe(group), partial(self._split, rule, group))

    def _pairs(self) -> list[Pairs]:
        seconds: dict[tuple[tuple[Access, ...], Cells, bool], dict[Access, None]] = defaultdict(dict)
        for location in self.memory.locations:
            touches = [Touch(access, cell) for cell in location for access in cell.accesses]
            for second, nearest in nearest_conflicts(sorted(touches, key=lambda touch: touch.access.number)):
                self.solver.keep_to_deadline()
                firsts: dict[tuple[Cell, bool], list[Access]] = defaultdict(list)
                for first in nearest:
                    firsts[first.cell, _needs_visibility(first.access, second.access)].append(first.access)
                for (cell, needs_visibility), accesses in firsts.items():
                    seconds[tuple(accesses), (cell, second.cell), needs_visibility][second.access] = None
        return [Pairs(*key, tuple(accesses)) for key, accesses in seconds.items()]

    def _is_unsafe(self, group: Sequence[Pairs]) -> Term:
        """All of `group` have the same second side."""
        firsts = [(first, pairs.cells) for pairs in group for first in pairs.firsts]
        if group[0].needs_visibility:
            unflushed = [self.caches.unflushed(first, cells) for first, cells in firsts]
            return definitions.is_stale(any_of(unflushed), self._second_side(group[0]))
        happened = all_of(self.happened[first.event] for first, _ in firsts)
        return definitions.overtakes(happened, self._second_side(group[0]))

    def _second_side(self, pairs: Pairs) -> Term:
        if pairs.needs_visibility:
            return any_of([self.caches.shown(second, pairs.cells) for second in pairs.seconds])
        return any_of(self.happened[second.event] for second in pairs.seconds)

    def _against_list_order(self) -> Iterator[Fault]:
        """The other faults keep conflicts in the order of `Events`. Where the list disagrees, that is not enough."""
        for cell in self.memory.cells:
            uses = [Touch(access, cell) for access in cell.accesses if access.use]
            listed = sorted(uses, key=lambda touch: _list_position(touch.access))
            for (second, _), nearest in nearest_conflicts(listed) if listed != uses else ():
                for first, _ in nearest:
                    if first.number > second.number:
                        yield self._fault("order.reversed", self._overtakes(first, second), first, second, (cell, cell))

    def _overtakes(self, first: Access, second: Access) -> Term:
        return definitions.overtakes(self.happened[first.event], self.happened[second.event])

    def _split(self, rule: str, group: list[Pairs]) -> Iterator[Fault | Faults]:
        """Take a group apart, one level at a time, down to single pairs."""
        pairs = group[0]
        if len(group) > 1:
            parts = group
        elif len(pairs.seconds) > 1:
            parts = [pairs._replace(seconds=(second,)) for second in pairs.seconds]
        else:
            for first in pairs.firsts:
                unsafe = self._is_unsafe([pairs._replace(firsts=(first,))])
                yield self._fault(rule, unsafe, first, pairs.seconds[0], pairs.cells)
            return
        yield from (Faults(rule, self._is_unsafe([part]), partial(self._split, rule, [part])) for part in parts)

    def _fault(self, rule: str, term: Term, first: Access, second: Access, cells: Cells) -> Fault:
        if cells[0] is cells[1] and first.use and second.use and _list_position(second) < _list_position(first):
            first, second = second, first
        subject = first.origin, second.origin, second.frame - first.frame, bool(_reads_between(first, second, cells))
        return Fault(rule, term, partial(self._explain, first, second, cells), subject)

    def _explain(self, first: Access, second: Access, cells: Cells) -> Violation:
        """Further questions tell what kind of fault the pair has, and give the witness."""
        if first.number > second.number and not self.solver.possible(self._overtakes(second, first)):
            return self.narrator.reversed(first, second, cells[1], self.orders.usual_order())
        rule = self._semaphore_rule(first, second, cells) or _plain_rule(first, second)
        if rule == "hazard.write-after-write" and self._is_ordered_through_a_read(first, second, cells):
            rule = "hazard.write-past-read"
        if not self.solver.possible(self._overtakes(first, second)):
            flushes = [
                e for e in self._around(first, cells) if e.step > first.event.step and first.written <= e.flushes
            ]
            shows = [e for e in self._around(second, cells) if e.step < second.event.step and second.kinds <= e.shows]
            own_flush, own_show = not first.kinds or first.event.queue == HOST_QUEUE, not second.kinds
            flush = first.event if own_flush else next(iter(flushes), None)
            show = second.event if own_show else next(reversed(shows), None)
            return self.narrator.stale(rule, first, second, cells[1], flush, show)
        early, late = second.event.batch, first.event.batch
        packets = self.orders.order_with(early, before=late) if early and late else []
        return self.narrator.overtaking(rule, first, second, cells[1], self._last_gate(second), packets)

    def _around(self, access: Access, cells: Cells) -> list[Event]:
        """The dependencies on the queue of `access` that reach either cell, in submission order."""
        found = (event for cell in (None, *cells) for event in self.caches.dependencies(access.event.queue, cell))
        return sorted(found, key=lambda event: event.step)

    def _last_gate(self, access: Access) -> Event | None:
        """The last dependency that holds `access` back, and so has happened whenever it has."""
        event = access.event
        earlier = (other for _, command in reversed(self.caches.events.commands[: event.step + 1]) for other in command)
        gates = (other for other in earlier if other.queue == event.queue and other.step < event.step)
        return next((gate for gate in gates if gate.second_scope & event.runs_in), None)

    def _is_ordered_through_a_read(self, first: Access, second: Access, cells: Cells) -> bool:
        return any(
            not self.solver.possible(either(self._overtakes(first, second), self._overtakes(read, second)))
            for read in _reads_between(first, second, cells)
        )

    def _semaphore_rule(self, first: Access, second: Access, cells: Cells) -> str | None:
        """The rule of its own that the pair breaks, if a more lenient reading of semaphores would make it safe."""
        signals = self.caches.events.signals.values()
        if not signals or first.number > second.number or _plain_rule(first, second) == _UNORDERED:
            return None
        if not self.solver.possible(both(self._is_unsafe([_pair(first, second, cells)]), self._signals_in_order)):
            return "hazard.signal-order"
        if not first.writes or second.event.queue == HOST_QUEUE:
            return None
        now, other = self.happened, self.caches.other.happened
        avoids_semaphores = all_of(implies(other[signal], now[signal]) for signal in signals)
        if not self.solver.possible(both(no(now[first.event]), other[second.event], avoids_semaphores)):
            return "hazard.semaphore-scope"
        return None

    @cached_property
    def _signals_in_order(self) -> Term:
        by_queue = sorted(self.caches.events.signals.values(), key=lambda signal: signal.queue)
        in_order = (implies(self.happened[b], self.happened[a]) for a, b in pairwise(by_queue) if a.queue == b.queue)
        return self.solver.sufficient("lenient", all_of(in_order))


def _needs_visibility(first: Access, second: Access) -> bool:
    """Host accesses see each other in program order."""
    return first.writes and not first.event.queue == second.event.queue == HOST_QUEUE


def _reads_between(first: Access, second: Access, cells: Cells) -> list[Access]:
    """Those of other tasks. A read that misses `first` is a fault of its own."""
    if not (first.writes and second.writes and second.use):
        return []
    return [a for a in cells[1].accesses if not a.writes and first.event.step < a.event.step < second.event.step]


def _list_position(use: Access) -> tuple[int, int]:
    return use.frame, use.task or 0


def _families(half: Access) -> tuple[int | None, int | None]:
    assert half.entry
    return half.entry.src_family, half.entry.dst_family


def _plain_rule(first: Access, second: Access) -> str:
    if first.instance != second.instance:
        return "alias.hand-over"
    if {first.action, second.action} == {"release", "acquire"} and _families(first) == _families(second):
        return _UNORDERED
    if (first.action, second.action) == ("outside", "acquire"):
        return _UNORDERED
    if not first.writes:
        return "hazard.write-after-read"
    return "hazard.write-after-write" if second.writes and second.kinds == second.written else "hazard.read-after-write"
