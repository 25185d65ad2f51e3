"""Waits with unknown queues, frames, values and masks: as Vulkan means them, and as the runtime is given them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from syncproof.runtime import elision
from syncproof.runtime.elision import BEFORE, Coverage, Need
from syncproof_model.documents import Wait
from syncproof_model.smt import definitions
from syncproof_model.smt.logic import (
    Members,
    Term,
    Value,
    both,
    either,
    equal,
    if_else,
    implies,
    member,
    no,
    total,
)
from syncproof_model.tables.stages import ALL_COMMANDS
from syncproof_model.theorems.paths import Path, on_every_path, value_of
from syncproof_model.theorems.symbols import (
    Model,
    Queue,
    at_most,
    every_stage,
    includes,
    less,
    pick,
    same,
    signal,
    times,
    work,
)


class Signal(NamedTuple):
    """A queue gives its signals frame after frame, and within a frame in the order of their values."""

    queue: Value
    outside: Term
    """It is one of outside work, which has an order of its own."""
    frame: Value
    value: Value

    def is_beside(self, other: "Signal") -> Term:
        return both(equal(self.queue, other.queue), same(self.outside, other.outside))

    def is_at_or_after(self, other: "Signal") -> Term:
        later = either(
            less(other.frame, self.frame), both(equal(other.frame, self.frame), at_most(other.value, self.value))
        )
        return both(self.is_beside(other), later)


class Planned(NamedTuple):
    """A wait of a plan. A stage mask is known by a number, which is 0 for all commands."""

    signal: Signal
    frames_ago: Value
    mask: Value
    signal_mask: Value

    @property
    def is_whole(self) -> Term:
        return both(equal(self.mask, 0), equal(self.signal_mask, 0))

    def does_the_work_of(self, other: "Planned") -> Term:
        is_same = both(other.signal.is_at_or_after(self.signal), equal(self.mask, other.mask))
        return both(self.signal.is_at_or_after(other.signal), either(self.is_whole, is_same))


class Packet:
    """A packet of the queue 0, in any frame."""

    def __init__(self, m: Model) -> None:
        self.m, self.frame = m, m.natural()
        self._signal_mask = m.function(3)
        self._scopes: dict[Value, Members] = {}

    def any_signal(self, name: str) -> Signal:
        m = self.m
        return Signal(
            m.natural(f"queue of {name}"), m.flag(), m.integer(f"frame of {name}"), m.natural(f"value of {name}")
        )

    def any_wait(self, name: str) -> Planned:
        m, awaited, frames_ago = self.m, self.any_signal(name), self.m.natural()
        m.solver.require(if_else(awaited.outside, equal(frames_ago, 0), at_most(frames_ago, self.frame)))
        m.solver.require(equal(awaited.frame, pick(awaited.outside, BEFORE, total(self.frame, times(-1, frames_ago)))))
        signal_mask = pick(awaited.outside, 0, self._signal_mask(awaited.queue, awaited.frame, awaited.value))
        planned = Planned(awaited, frames_ago, m.natural(), signal_mask)
        m.watch(f"{name} is on all commands", equal(planned.mask, 0))
        m.watch(f"so is the signal of {name}", equal(signal_mask, 0))
        return planned

    def scope(self, mask: Value) -> Members:
        if mask not in self._scopes:
            stages = self.m.stages()
            self.m.solver.require(implies(equal(mask, 0), includes(stages, every_stage)))
            for other, its_stages in self._scopes.items():
                self.m.solver.require(
                    implies(equal(mask, other), both(includes(stages, its_stages), includes(its_stages, stages)))
                )
            self._scopes[mask] = stages
        return self._scopes[mask]

    def spelt(self, path: Path, planned: Planned) -> Wait:
        queue, value, frames_ago, mask = path.numbers(
            [planned.signal.queue, planned.signal.value, planned.frames_ago, planned.mask]
        )
        return Wait(queue, value, (mask,) if mask else ALL_COMMANDS, frames_ago, path.decide(planned.signal.outside))

    def need(self, path: Path, planned: Planned) -> Need:
        """As the runtime makes it."""
        if (spelt := self.spelt(path, planned)).outside:
            return elision.for_earlier_work(spelt, [spelt.value])
        return elision.for_signal(spelt, path.number(self.frame), 0, bool(path.number(planned.signal_mask)))

    def keeps(
        self,
        waits: Sequence[Planned],
        wanted: Sequence[Planned],
        covered: Signal | None = None,
        barriers_suffice: Term = False,
    ) -> Term:
        """Whether the runtime emits just those that are `wanted`."""

        def holds(path: Path) -> Term:
            needs = {planned: self.need(path, planned) for planned in waits}
            coverage = coverage_of(path, covered) if covered else {}
            emitted, _ = elision.elide(path.number(0), list(needs.values()), coverage, path.decide(barriers_suffice))
            return list(map(id, emitted)) == [id(needs[planned]) for planned in wanted]

        return on_every_path(self.m, [], holds)


def coverage_of(path: Path, covered: Signal) -> Coverage:
    return {
        (path.number(covered.queue), path.decide(covered.outside)): (
            path.number(covered.frame),
            path.number(covered.value),
        )
    }


def signal_of(line: tuple[Any, bool], moment: tuple[Any, Any]) -> Signal:
    return Signal(value_of(line[0]), line[1], value_of(moment[0]), value_of(moment[1]))


def are_one(a: Signal, b: Signal) -> Term:
    return both(a.is_at_or_after(b), b.is_at_or_after(a))


class Race:
    """A write and a read that a planned wait and its signal make safe, with any commands around them."""

    def __init__(self, packet: Packet) -> None:
        self.m = m = packet.m
        self.write_stage, self.read_stage = m.stage("the write's stage"), m.stage("the read's stage")
        self.planned = packet.any_wait("the planned wait")
        self.signal_scope, self.wait_scope = packet.scope(self.planned.signal_mask), packet.scope(self.planned.mask)
        self.suffices = both(member(self.write_stage, self.signal_scope), member(self.read_stage, self.wait_scope))

    def write(self, queue: Queue) -> None:
        self.written = queue.run(work(self.write_stage))
        queue.run_anything()

    def write_and_signal(self, other: Signal, scope: Members) -> tuple[Term, Term]:
        """Whether another signal has happened, and whether it leaves the write unflushed.

        Unless it is at or after the planned one, it may be anywhere.
        """
        queue, is_later = Queue(self.m), other.is_at_or_after(self.planned.signal)
        self.write(queue)
        late = queue.run(signal(scope))
        unflushed = definitions.leaves_unflushed(signal(scope), late, self.write_stage)
        return if_else(is_later, late, self.m.flag()), implies(is_later, unflushed)

    def read_is_safe(self, queue: Queue, unflushed: Term, shown: Term) -> Term:
        queue.run_anything()
        read = queue.run(work(self.read_stage))
        early, stale = definitions.overtakes(self.written, read), definitions.is_stale(unflushed, shown)
        self.m.watch("the read overtakes the write", early)
        self.m.watch("the read is stale", stale)
        return no(either(early, stale))
