"""Theorems about the waits that the runtime leaves out. They run `syncproof.runtime.elision` on unknown waits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from syncproof.runtime import elision
from syncproof.runtime.elision import BEFORE, Need
from syncproof_model.documents import Wait
from syncproof_model.smt import definitions
from syncproof_model.smt.logic import (
    Term,
    Value,
    all_of,
    any_of,
    both,
    either,
    equal,
    if_else,
    implies,
    no,
    total,
)
from syncproof_model.theorems.paths import Path, claim_of_code, on_every_path, value_of
from syncproof_model.theorems.proving import Claim, invariant, theorem
from syncproof_model.theorems.symbols import (
    NEW_QUEUE,
    Frontiers,
    Model,
    Queue,
    at_most,
    every_stage,
    includes,
    less,
    pick,
    same,
    wait,
)

from .unknown_waits import Packet, Planned, Race, Signal, are_one, coverage_of, signal_of

_WAITS = 3


@theorem(
    "any wait, in any frame",
    bound=f"{_WAITS} completions on a queue",
    unsorted="completions come in any order",
)
def a_wait_asks_for_what_the_plan_says(m: Model) -> Iterator[Claim]:
    """The runtime traces a wait to its own signal, or to the last outside work that its value reaches."""
    packet = Packet(m)
    planned, producer, completions = (
        packet.any_wait("the wait"),
        m.natural(),
        [m.natural(f"completion {n + 1}") for n in range(_WAITS)],
    )
    awaited = planned.signal

    def is_for(need: Need, spelt: Wait, wanted: Signal, whole: Term) -> Term:
        return both(need.wait is spelt, are_one(signal_of(need.line, need.moment), wanted), same(need.whole, whole))

    def of_a_packet(path: Path) -> Term:
        spelt, early = packet.spelt(path, planned), bool(path.number(planned.signal_mask))
        need = elision.for_signal(spelt, path.number(packet.frame), path.number(producer), early)
        return both(
            is_for(need, spelt, awaited, planned.is_whole), need.early is early, need.producer == path.number(producer)
        )

    def of_earlier_work(path: Path) -> Term:
        reached: Value = 0
        for value in completions:
            reached = pick(both(awaited.outside, less(reached, value), at_most(value, awaited.value)), value, reached)
        need = elision.for_earlier_work(spelt := packet.spelt(path, planned), path.numbers(completions))
        is_right = is_for(need, spelt, awaited._replace(frame=BEFORE, value=reached), equal(planned.mask, 0))
        return both(is_right, equal(value_of(need.value), reached), need.producer is None, not need.early)

    yield claim_of_code(m, "a signal of the plan", [no(awaited.outside)], of_a_packet)
    yield claim_of_code(m, "outside work, or nothing", [m.unless("unsorted", less(*completions))], of_earlier_work)


@theorem(
    "any wait, and any number of packets and commands between the two accesses",
    submission_order="submission order is trusted, with no barrier",
    no_access="the barrier has the wait's stages but no accesses",
)
def same_queue_elision_is_safe(m: Model) -> Iterator[Claim]:
    """A wait that the runtime leaves out for being on its own queue is not needed, if barriers suffice."""
    packet, queue, barrier = Packet(m), Queue(m), m.operation()
    race, suffice = Race(packet), m.flag()
    race.write(queue)
    passed = queue.run(barrier)
    orders = both(includes(barrier.first_scope, race.signal_scope), includes(barrier.second_scope, race.wait_scope))
    carries = both(includes(barrier.flushes, race.signal_scope), includes(barrier.shows, race.wait_scope))
    unflushed = definitions.leaves_unflushed(barrier, passed, race.write_stage)
    safe = race.read_is_safe(queue, unflushed, definitions.has_shown(barrier, passed, race.read_stage))
    covers = implies(suffice, m.unless("submission_order", both(orders, m.unless("no_access", carries))))
    given = [race.suffices, covers, packet.keeps([race.planned], [], barriers_suffice=suffice)]
    yield Claim(
        "the write is on that queue, and the barrier does the wait's work",
        given,
        both(equal(race.planned.signal.queue, 0), safe),
    )


@theorem(
    "any two waits, and any number of commands around the two accesses",
    any_wait="any wait for the same queue may stand in for another",
)
def merged_elision_is_safe(m: Model) -> Iterator[Claim]:
    """When the runtime merges two waits into one, that one does the work of both."""
    packet = Packet(m)
    race, kept, queue = Race(packet), packet.any_wait("the kept wait"), Queue(m)
    signalled, unflushed = race.write_and_signal(kept.signal, packet.scope(kept.signal_mask))
    waiting = wait(packet.scope(kept.mask))
    met = queue.run(waiting, follows=signalled)
    safe = race.read_is_safe(queue, unflushed, definitions.has_shown(waiting, met, race.read_stage))
    if m.weakened("any_wait"):
        merges = kept.signal.is_beside(race.planned.signal)
    else:
        merges = either(packet.keeps([kept, race.planned], [kept]), packet.keeps([race.planned, kept], [kept]))
    yield Claim("the kept wait does the work of both", [race.suffices, merges], safe)


@theorem(
    "any number of submissions, queues and frames, by induction on the waits that a queue is given",
    rejected="a rejected submission publishes coverage",
    stage_limited="a stage-limited wait is inherited",
)
def inherited_elision_is_safe(m: Model) -> Iterator[Claim]:
    """A wait that the runtime leaves out as inherited is not needed.

    The invariant says what coverage means: nothing more runs on the queue, or is shown to it, before that signal.
    """
    packet, queue = Packet(m), Queue(m)
    race, covered, has_happened = Race(packet), packet.any_signal("coverage"), m.predicate(4)
    signalled, unflushed = race.write_and_signal(covered, every_stage)

    def has_signalled(whole: Signal) -> Term:
        return has_happened(whole.queue, pick(whole.outside, 1, 0), whole.frame, whole.value)

    def is_behind(state: tuple[Frontiers, Term, Term]) -> Term:
        """`all_signalled` is of all signals in the queue's coverage."""
        frontiers, shown, all_signalled = state
        return implies(any_of([shown, *(frontier.open for frontier in frontiers.values())]), all_signalled)

    before = queue.frontiers, (shown := m.flag()), has_signalled(covered)
    emitted, accepted, next_queue = packet.any_wait("the next wait"), m.flag("it is accepted"), Queue(m)
    next_queue.frontiers, waiting = queue.frontiers, wait(packet.scope(emitted.mask))
    met = next_queue.run(
        waiting,
        follows=if_else(equal(emitted.signal_mask, 0), has_signalled(emitted.signal), m.flag()),
        submitted=accepted,
    )
    next_queue.run_anything()

    def all_raised_signalled(path: Path) -> Term:
        coverage = coverage_of(path, covered)
        if path.decide(m.unless("rejected", accepted)):
            coverage = elision.raised(coverage, [packet.need(path, emitted)])
        return all_of(has_signalled(signal_of(*entry)) for entry in coverage.items())

    raised = (
        has_signalled(emitted.signal) if m.weakened("stage_limited") else on_every_path(m, [], all_raised_signalled)
    )
    after = (
        next_queue.frontiers,
        both(shown, implies(accepted, definitions.has_shown(waiting, met, race.read_stage))),
        raised,
    )
    step = [accepted] if m.weakened("stage_limited") else []
    fact = yield from invariant(
        "the queue is behind its coverage", is_behind, (NEW_QUEUE, True, True), before, after, *step
    )

    given = [fact, same(has_signalled(covered), signalled), race.suffices, packet.keeps([race.planned], [], covered)]
    yield Claim("a covered wait is not needed", given, race.read_is_safe(queue, unflushed, shown))


@theorem(
    "any coverage and any waits",
    bound="2 waits of a packet",
    any_wait="a stage-limited wait counts",
)
def coverage_is_the_furthest_whole_wait(m: Model) -> Iterator[Claim]:
    """A queue's coverage, for this program and for later ones, rises to each wait on all commands, and no more."""
    packet = Packet(m)
    covered, waits = packet.any_signal("coverage"), [packet.any_wait(f"wait {n + 1}") for n in range(2)]
    asked, values = packet.any_signal("the signal asked about"), [m.natural() for _ in waits]
    counted = [m.unless("any_wait", planned.is_whole) for planned in waits]

    def within_a_program(path: Path) -> Term:
        coverage = elision.raised(coverage_of(path, covered), [packet.need(path, waits[0])])
        reaches = either(covered.is_at_or_after(asked), both(counted[0], waits[0].signal.is_at_or_after(asked)))
        return same(any_of(signal_of(*entry).is_at_or_after(asked) for entry in coverage.items()), reaches)

    def for_later_ones(path: Path) -> Term:
        needs = [packet.need(path, planned) for planned in waits]
        after = elision.remembered(
            {path.number(covered.queue): path.number(covered.value)}, needs, path.numbers(values)
        )

        entries: Iterable[tuple[Any, int]] = after.items()

        def reaches(queue: Value, value: Value) -> Term:
            return both(equal(queue, asked.queue), at_most(asked.value, value))

        waited = (
            both(c, less(0, v), reaches(w.signal.queue, v)) for c, w, v in zip(counted, waits, values, strict=True)
        )
        found = any_of(reaches(*map(value_of, entry)) for entry in entries)
        return same(found, either(reaches(covered.queue, covered.value), *waited))

    yield claim_of_code(m, "within a program", [no(covered.is_at_or_after(waits[0].signal))], within_a_program)
    yield claim_of_code(m, "for later ones", [no(planned.signal.outside) for planned in waits], for_later_ones)


@theorem(
    "any waits, queues, frames and coverage",
    bound=f"2 waits of a packet; and {_WAITS} for signals of one queue in one frame",
    counted_twice="a merged wait that is also covered counts as inherited too",
)
def planned_waits_are_conserved(m: Model) -> Iterator[Claim]:
    """The runtime emits exactly the waits whose work nothing else does, and counts each planned wait once."""
    packet, suffice = Packet(m), m.flag("barriers suffice")
    covered, waits = packet.any_signal("coverage"), [packet.any_wait(f"wait {n + 1}") for n in range(_WAITS)]

    def is_decided_rightly(waits: Sequence[Planned]) -> Callable[[Path], Term]:
        own = [both(suffice, equal(planned.signal.queue, 0)) for planned in waits]
        merged, inherited, wanted = [], [], []
        for n, planned in enumerate(waits):
            # Of two that do each other's work, the first stays.
            rivals = (
                both(o.does_the_work_of(planned), k < n or no(planned.does_the_work_of(o)))
                for k, o in enumerate(waits)
                if k != n
            )
            merged.append(m.solver.name("merged", both(no(own[n]), any_of(rivals))))
            is_left = both(no(own[n]), m.unless("counted_twice", no(merged[n])))
            inherited.append(m.solver.name("inherited", both(is_left, covered.is_at_or_after(planned.signal))))
            wanted.append(m.solver.name("emitted", no(either(own[n], merged[n], inherited[n]))))
        numbers = [total(0, *(pick(each, 1, 0) for each in kind)) for kind in (wanted, own, merged, inherited)]

        def holds(path: Path) -> Term:
            needs = [packet.need(path, planned) for planned in waits]
            emitted, counts = elision.elide(path.number(0), needs, coverage_of(path, covered), path.decide(suffice))
            reported = [value_of(n) for n in (counts.emitted, counts.same_queue, counts.merged, counts.inherited)]
            return both(
                counts.planned == len(waits) == total(*reported),
                counts.emitted == len(emitted),
                *map(equal, reported, numbers),
                *(
                    same(any(need is each for each in emitted), is_wanted)
                    for need, is_wanted in zip(needs, wanted, strict=True)
                ),
            )

        return holds

    for count in range(_WAITS):
        yield claim_of_code(m, f"{count} of any sort", [], is_decided_rightly(waits[:count]))
    in_one_line = [
        both(equal(each.queue, 1), no(each.outside), equal(each.frame, packet.frame))
        for each in (covered, *(w.signal for w in waits))
    ]
    yield claim_of_code(m, f"{_WAITS} for one queue", [*in_one_line, no(suffice)], is_decided_rightly(waits))
