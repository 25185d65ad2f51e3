"""Theorems about the waits that a runtime leaves out."""

from collections.abc import Iterator

from ..smt import definitions
from ..smt.logic import Members, Term, Value, all_of, any_of, both, either, equal, if_else, implies, member, no, total
from .proving import Claim, theorem
from .symbols import (
    STAGES,
    Model,
    Queue,
    at_most,
    every_stage,
    includes,
    less,
    pick,
    signal,
    wait,
    work,
)


class _Planned:
    """A write and a read that a planned signal and wait make safe, with any commands around them."""

    def __init__(self, m: Model) -> None:
        self.m = m
        self.write_stage, self.read_stage = m.stage("the write's stage"), m.stage("the read's stage")
        self.value, self.signal_scope, self.wait_scope = m.natural("the planned value"), m.stages(), m.stages()
        self.suffices = both(member(self.write_stage, self.signal_scope), member(self.read_stage, self.wait_scope))

    def write(self, queue: Queue) -> None:
        self.written = queue.run(work(self.write_stage))
        queue.run_anything()

    def write_and_signal(self, value: Value, scope: Members) -> tuple[Term, Term]:
        """Whether another signal of the writer's queue has happened, and whether it leaves the write unflushed.

        A signal of a smaller value than planned may come before the write.
        """
        queue, is_later = Queue(self.m), at_most(self.value, value)
        early = queue.run(signal(scope))
        self.write(queue)
        late = queue.run(signal(scope))
        unflushed = definitions.leaves_unflushed(signal(scope), late, self.write_stage)
        return if_else(is_later, late, early), implies(is_later, unflushed)

    def read_is_safe(self, queue: Queue, unflushed: Term, shown: Term) -> Term:
        queue.run_anything()
        read = queue.run(work(self.read_stage))
        early, stale = definitions.overtakes(self.written, read), definitions.is_stale(unflushed, shown)
        self.m.watch("the read overtakes the write", early)
        self.m.watch("the read is stale", stale)
        return no(either(early, stale))


@theorem(
    "any number of packets and commands between the two accesses",
    submission_order="submission order is trusted, with no barrier",
    no_access="the barrier has the wait's stages but no accesses",
)
def same_queue_elision_is_safe(m: Model) -> Iterator[Claim]:
    """A wait for its own queue can go when a barrier in between has the scopes of the signal and the wait."""
    planned, queue, barrier = _Planned(m), Queue(m), m.operation()
    planned.write(queue)
    passed = queue.run(barrier)
    orders = both(
        includes(barrier.first_scope, planned.signal_scope), includes(barrier.second_scope, planned.wait_scope)
    )
    carries = both(includes(barrier.flushes, planned.signal_scope), includes(barrier.shows, planned.wait_scope))
    unflushed = definitions.leaves_unflushed(barrier, passed, planned.write_stage)
    safe = planned.read_is_safe(queue, unflushed, definitions.has_shown(barrier, passed, planned.read_stage))
    covers = m.unless("submission_order", both(orders, m.unless("no_access", carries)))
    yield Claim("the barrier does the wait's work", [planned.suffices, covers], safe)


@theorem(
    "any number of waits, packets and queues, one merge at a time",
    smaller_value="the merged wait keeps the smaller value",
    narrow_wait="the merged wait keeps the stages of one wait only",
    narrow_signal="the signal of the greater value is limited to other stages",
)
def merged_elision_is_safe(m: Model) -> Iterator[Claim]:
    """One wait does the work of another on the same timeline if its value is no smaller and its scopes no narrower."""
    planned, kept, signal_scope, wait_scope = _Planned(m), m.natural("the kept value"), m.stages(), m.stages()
    signalled, unflushed = planned.write_and_signal(kept, signal_scope)
    queue = Queue(m)
    met = queue.run(wait(wait_scope), follows=signalled)
    safe = planned.read_is_safe(queue, unflushed, definitions.has_shown(wait(wait_scope), met, planned.read_stage))
    subsumes = [
        m.unless("smaller_value", at_most(planned.value, kept)),
        m.unless("narrow_wait", includes(wait_scope, planned.wait_scope)),
        m.unless("narrow_signal", includes(signal_scope, planned.signal_scope)),
    ]
    yield Claim("the kept wait does the work of both", [planned.suffices, *subsumes], safe)


@theorem(
    "any number of submissions, queues and frames, by induction on the submissions to a queue",
    rejected="a rejected submission publishes coverage",
    stage_limited="a stage-limited wait is inherited",
)
def inherited_elision_is_safe(m: Model) -> Iterator[Claim]:
    """A wait can go when its queue has already accepted one, on all commands, for a value that is no smaller.

    The runtime remembers one value for each pair of queues: its coverage. The invariant says what that value means.
    """
    coverage = m.natural("coverage")

    def is_covered(queue: Queue, shown: Term, signalled: Term) -> Term:
        return implies(any_of([shown, *(queue.frontiers[stage].open for stage in STAGES)]), signalled)

    queue, shown, has_signalled = Queue(m), m.flag(), m.predicate()
    holds_before = is_covered(queue, shown, has_signalled(coverage))
    accepted, value, scope = m.flag("the submission is accepted"), m.natural("the value that it waits for"), m.stages()
    met = queue.run(wait(scope), follows=has_signalled(value), submitted=accepted)
    shown = both(shown, implies(accepted, definitions.has_shown(wait(scope), met, m.stage())))
    queue.run_anything()
    m.watch("it waits in all stages", includes(scope, every_stage))
    publishes = both(m.unless("rejected", accepted), m.unless("stage_limited", includes(scope, every_stage)))
    holds_after = is_covered(queue, shown, has_signalled(pick(publishes, value, coverage)))
    yield Claim("coverage stays true after any submission", [holds_before, less(coverage, value)], holds_after)

    planned, queue, shown = _Planned(m), Queue(m), m.flag()
    signalled, unflushed = planned.write_and_signal(coverage, every_stage)
    given = [planned.suffices, is_covered(queue, shown, signalled), at_most(planned.value, coverage)]
    yield Claim("a covered wait is not needed", given, planned.read_is_safe(queue, unflushed, shown))


@theorem(
    "any number of waits and queues, by induction on a packet's waits",
    counted_twice="a merged wait that is also covered counts as inherited too",
    forgotten="a wait that raises the value of an earlier one is not counted",
)
def planned_waits_are_conserved(m: Model) -> Iterator[Claim]:
    """Each planned wait is counted once: as same-queue, merged, inherited or emitted.

    A packet keeps one wait for each queue, the greatest so far. Raising it can make an inherited wait an emitted one.
    """
    planned, emitted, same_queue, merged, inherited = (m.natural() for _ in range(5))
    own, value = m.flag("the next wait is on its own queue"), m.natural("its value")
    kept, coverage = m.natural("the value kept so far for that queue (0 for none)"), m.natural("coverage")

    def one_if(*conditions: Term) -> Value:
        return pick(all_of(conditions), 1, 0)

    def changed(count: Value, test: Term, before: Term) -> Value:
        """`count` has a share for this queue's kept wait, which is replaced."""
        return total(count, one_if(no(own), test), pick(both(no(own), less(0, kept), before), -1, 0))

    raised, was_covered = pick(less(kept, value), value, kept), at_most(kept, coverage)
    merges = both(no(own), less(0, kept), no(m.weakened("forgotten") and less(kept, value)))
    twice = one_if(m.weakened("counted_twice"), merges, at_most(value, coverage))
    after = (
        total(planned, 1),
        changed(emitted, less(coverage, raised), no(was_covered)),
        total(same_queue, one_if(own)),
        total(merged, one_if(merges)),
        total(changed(inherited, at_most(raised, coverage), was_covered), twice),
    )
    given = [equal(planned, total(emitted, same_queue, merged, inherited)), no(equal(value, 0))]
    yield Claim("the counts still add up after one more wait", given, equal(after[0], total(*after[1:])))
