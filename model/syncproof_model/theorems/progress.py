"""Theorems about a runtime that submits packets one by one, to a driver that may reject them."""

from collections.abc import Callable, Iterator

from ..smt import definitions
from ..smt.logic import Term, Value, all_of, any_of, both, either, equal, if_else, implies, member, no, total
from .proving import Claim, invariant, theorem
from .symbols import (
    NEW_QUEUE,
    STAGES,
    Frontiers,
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

_Tokens = tuple[Value, Callable[[Value], Value]]
"""How many packets have been submitted, and each queue's frontier."""


@theorem(
    "any number of queues, packets, waits and frames, by induction on the order of submission",
    rejected="a rejected submission hands out its token",
    reserved="a packet may wait for a token that is only reserved",
)
def accepted_tokens_cannot_deadlock(m: Model) -> Iterator[Claim]:
    """If packets wait only for values that an accepted packet signals, none of them is stuck for ever.

    Packets are numbered in the order submitted. A queue's frontier is the highest token that it has handed out.
    """
    accepted, stuck, queue_of, value_of = m.predicate(), m.predicate(), m.function(), m.function()
    frontier, waits_for = m.function(), m.function()
    packet = m.natural("packet")
    m.watch("it is accepted", accepted(packet))

    def reaches(other: Value, queue: Value, value: Value) -> Term:
        return both(accepted(other), equal(queue_of(other), queue), at_most(value, value_of(other)))

    def is_backed(state: _Tokens) -> Term:
        """Each queue's frontier is 0, or one of the packets so far is accepted and reaches it."""
        count, highest = state
        return m.every(
            lambda queue: either(
                at_most(highest(queue), 0),
                m.some(lambda other: both(less(other, count), reaches(other, queue, highest(queue)))),
            )
        )

    def raised(queue: Value) -> Value:
        hands_out = both(equal(queue, queue_of(packet)), m.unless("rejected", accepted(packet)))
        return pick(hands_out, value_of(packet), frontier(queue))

    any_queue = m.integer()
    states: tuple[_Tokens, _Tokens, _Tokens] = (0, lambda _: 0), (packet, frontier), (total(packet, 1), raised)
    backed = yield from invariant("every token handed out has an accepted signal", is_backed, *states)

    def is_never_met(queue: str) -> Term:
        unsignalled = m.every(lambda other: implies(reaches(other, queue, waits_for(queue)), stuck(other)))
        return both(less(0, waits_for(queue)), unsignalled)

    behind = m.some(lambda other: both(less(other, packet), equal(queue_of(other), queue_of(packet)), stuck(other)))
    given = [
        backed,
        m.unless("reserved", m.every(lambda queue: at_most(waits_for(queue), frontier(queue)))),
        less(0, waits_for(any_queue)),
        m.every(lambda other: implies(less(other, packet), no(stuck(other)))),
    ]
    m.watch("it waits for the value", waits_for(any_queue))
    m.watch("that queue has handed out", frontier(any_queue))
    yield Claim("no packet is the first to be stuck", given, no(any_of([behind, m.some(is_never_met)])))


@theorem(
    "any number of queues, packets and commands, by induction on the packets accepted by a queue",
    silent_packet="an accepted packet may have no signal",
    narrow_signal="a signal may be limited to some stages",
    narrow_wait="the recovery packet waits in some stages only",
)
def recovery_follows_all_accepted_work(m: Model) -> Iterator[Claim]:
    """A packet that waits in all stages for each queue's highest accepted signal follows all work accepted there."""

    def follows_all_work(state: tuple[Frontiers, Term, Term]) -> Term:
        frontiers, worked, highest = state
        return implies(either(highest, all_of(frontiers[stage].done for stage in STAGES)), worked)

    queue, scope = Queue(m), m.stages()
    worked, highest = m.flag("all accepted work has happened"), m.flag()
    before = queue.frontiers, worked, highest
    new_work = queue.run(work(m.stage("the stage of the next packet's work")), "that work has happened")
    queue.run_anything()
    signals = m.flag("that packet signals")
    signalled = queue.run(signal(scope), submitted=signals)
    after = queue.frontiers, both(worked, new_work), if_else(signals, signalled, highest)
    step = m.unless("silent_packet", signals), m.unless("narrow_signal", includes(scope, every_stage))
    first = NEW_QUEUE, True, True
    covered = yield from invariant("the highest signal follows all work", follows_all_work, first, before, after, *step)

    recovery, scope, stage = Queue(m), m.stages(), m.stage("the recovery task's stage")
    recovery.run(wait(scope), follows=highest)
    recovery.run_anything()
    recovered = recovery.run(work(stage))
    m.watch("the wait holds that stage back", member(stage, scope))
    given = [covered, m.unless("narrow_wait", includes(scope, every_stage)), recovered]
    yield Claim("recovery follows that signal", given, no(definitions.overtakes(worked, recovered)))
