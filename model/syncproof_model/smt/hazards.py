"""The faults of order and visibility: one access overtakes another, or misses a write that it must see."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import pairwise

from ..documents import HOST_QUEUE, Violation
from . import definitions
from .cells import Cell, Memory
from .events import Access, Event
from .faults import Fault
from .logic import Term, all_of, any_of, both, implies, no
from .moments import Caches
from .pairs import Touch, nearest_conflicts
from .timelines import PacketOrders
from .wording import Narrator


class Hazards:
    def __init__(self, caches: Caches, memory: Memory, orders: PacketOrders) -> None:
        self.solver, self.caches, self.memory, self.orders = caches.solver, caches, memory, orders
        self.happened = caches.now.happened
        self.narrator = Narrator(orders.run)

    def faults(self) -> Iterator[Fault]:
        yield from self._against_list_order()
        for (firsts, cells), seconds in self._groups().items():
            self.solver.keep_to_deadline()
            term = self._endangers(firsts, tuple(seconds), cells)
            yield Fault(
                _plain_rule(firsts[0], next(iter(seconds))), term, partial(self._explain_group, firsts, seconds, cells)
            )

    def _groups(self) -> dict[tuple[tuple[Access, ...], tuple[Cell, Cell]], dict[Access, None]]:
        """Accesses that must follow the same earlier ones share a fault, so many writers and readers cost their sum."""
        groups: dict[tuple[tuple[Access, ...], tuple[Cell, Cell]], dict[Access, None]] = defaultdict(dict)
        for location in self.memory.locations:
            self.solver.keep_to_deadline()
            touches = sorted(
                (Touch(a, cell) for cell in location for a in cell.accesses), key=lambda t: t.access.number
            )
            for second, nearest in nearest_conflicts(touches):
                alike: dict[tuple[Cell, bool], list[Access]] = defaultdict(list)
                for first in nearest:
                    alike[first.cell, _needs_visibility(first.access, second.access)].append(first.access)
                for (cell, _), firsts in alike.items():
                    groups[tuple(firsts), (cell, second.cell)][second.access] = None
        return groups

    def _endangers(self, firsts: tuple[Access, ...], seconds: tuple[Access, ...], cells: tuple[Cell, Cell]) -> Term:
        """Some access of `seconds` is not safe after some access of `firsts`."""
        seeing = [second for second in seconds if _needs_visibility(firsts[0], second)]
        following = [second for second in seconds if not _needs_visibility(firsts[0], second)]
        unflushed = any_of([self.caches.unflushed(first, cells) for first in firsts if seeing])
        stale = definitions.is_stale(unflushed, any_of([self.caches.shown(second, cells) for second in seeing]))
        early = definitions.overtakes(
            all_of(self.happened[first.event] for first in firsts),
            any_of(self.happened[second.event] for second in following),
        )
        return any_of([stale, early])

    def _against_list_order(self) -> Iterator[Fault]:
        """The other faults keep conflicts in the order of `Events`. Where the list disagrees, that is not enough."""
        for cell in self.memory.cells:
            uses = [Touch(access, cell) for access in cell.accesses if access.use]
            listed = sorted(uses, key=lambda touch: _list_position(touch.access))
            for (second, _), nearest in nearest_conflicts(listed) if listed != uses else ():
                for first, _ in nearest:
                    if first.number > second.number:
                        explain = partial(self._explain, first, second, (cell, cell))
                        yield Fault("order.reversed", self._overtakes(first, second), explain)

    def _overtakes(self, first: Access, second: Access) -> Term:
        return definitions.overtakes(self.happened[first.event], self.happened[second.event])

    def _explain_group(
        self, firsts: tuple[Access, ...], seconds: dict[Access, None], cells: tuple[Cell, Cell]
    ) -> Violation:
        second = list(seconds)[self.solver.holding([self._endangers(firsts, (s,), cells) for s in seconds]).index(True)]
        first = firsts[self.solver.holding([self._endangers((f,), (second,), cells) for f in firsts]).index(True)]
        if cells[0] is cells[1] and first.use and second.use and _list_position(second) < _list_position(first):
            first, second = second, first
        return self._explain(first, second, cells)

    def _explain(self, first: Access, second: Access, cells: tuple[Cell, Cell]) -> Violation:
        """Further questions tell what kind of fault the pair has, and give the witness."""
        early, late = second.event.batch, first.event.batch
        if first.number > second.number and not self.solver.possible(self._overtakes(second, first)):
            return self.narrator.reversed(first, second, cells[1], self.orders.usual_order())
        rule = self._strict_rule(first, second, cells) or _plain_rule(first, second)
        if self.solver.possible(self._overtakes(first, second)):
            done = self._dependencies_done(second)
            packets = self.orders.order_with(early, before=late) if early and late else []
            return self.narrator.overtaking(rule, first, second, cells[1], done, packets)
        flushes = self._dependencies(first, cells, flushing=True)
        return self.narrator.stale(
            rule, first, second, cells[1], flushes, self._dependencies(second, cells, flushing=False)
        )

    def _dependencies_done(self, access: Access) -> list[Event]:
        """The nearest dependencies before `access` on its queue that have happened in the solver's execution."""
        event = access.event
        earlier = [
            other
            for queue, command in self.caches.events.commands[: max(event.step, 0)]
            for other in command
            if queue == event.queue and other.second_scope & event.runs_in
        ][-3:]
        return [
            e for e, done in zip(earlier, self.solver.holding(self.happened[e] for e in earlier), strict=True) if done
        ]

    def _dependencies(self, access: Access, cells: tuple[Cell, Cell], *, flushing: bool) -> list[Event]:
        """Those that flush every kind of `access`, or show to every kind of it."""
        event = access.event
        found = {other: None for cell in (None, *cells) for other in self.caches.dependencies(event.queue, cell)}
        if flushing:
            found = {e: None for e in found if e.step > event.step and access.written <= e.flushes}
        else:
            found = {e: None for e in found if e.step < event.step and access.kinds <= e.shows}
        return sorted(found, key=lambda other: other.step) if access.kinds else [event]

    def _strict_rule(self, first: Access, second: Access, cells: tuple[Cell, Cell]) -> str | None:
        """The rule of its own that the pair breaks, if a more lenient reading of Vulkan would make it safe."""
        if not self.caches.events.signals or first.number > second.number or _plain_rule(first, second) == _UNORDERED:
            return None
        unsafe = self._endangers((first,), (second,), cells)
        if not self.solver.possible(both(unsafe, self._signals_in_order)):
            return "hazard.signal-order"
        if not first.writes or second.event.queue == HOST_QUEUE:
            return None
        now, other = self.happened, self.caches.other.happened
        avoids_semaphores = all_of(
            implies(other[signal], now[signal]) for signal in self.caches.events.signals.values()
        )
        if not self.solver.possible(both(no(now[first.event]), other[second.event], avoids_semaphores)):
            return "hazard.semaphore-scope"
        return None

    @cached_property
    def _signals_in_order(self) -> Term:
        by_queue = sorted(self.caches.events.signals.values(), key=lambda signal: signal.queue)
        neighbours = ((a, b) for a, b in pairwise(by_queue) if a.queue == b.queue)
        return self.solver.sufficient(
            "lenient", all_of(implies(self.happened[b], self.happened[a]) for a, b in neighbours)
        )


_UNORDERED = "ownership.unordered"


def _needs_visibility(first: Access, second: Access) -> bool:
    """Host accesses see each other in program order."""
    return first.writes and not first.event.queue == second.event.queue == HOST_QUEUE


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
