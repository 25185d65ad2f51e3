"""Theorems about execution order."""

from collections.abc import Iterator
from typing import NamedTuple

from ..smt import definitions
from ..smt.logic import Members, Term, Value, all_of, any_of, both, either, implies, member, no
from .proving import Claim, induction, invariant, theorem
from .symbols import (
    NEW_QUEUE,
    NO_STAGES,
    STAGES,
    Frontiers,
    Model,
    Operation,
    Queue,
    every_stage,
    less,
    same,
    tightens,
    wait,
    work,
)


class _Chains(NamedTuple):
    """How far the chains from one event, A, have got along a queue; and what a moment says of the same point."""

    held: Members
    """The stages in a second scope in which a chain from A ends."""
    busy: Members
    """The stages with work that is A, or that such a chain holds back."""
    frontiers: Frontiers


@theorem(
    "any number of commands and any scopes, by induction along a queue",
    any_two_chain="two dependencies chain even with no stage in common",
    work_holds_back="work holds back later work in its stage",
)
def moments_separate_exactly_the_unchained(m: Model) -> Iterator[Claim]:
    """One event can happen without another exactly when no chain of dependencies leads to it from the other.

    This ties the engine's frontiers to the specification's chains (`synchronization-dependencies-chains`). A chain
    enters a queue at A itself, or at a wait whose signal it has reached.
    """
    queue, operation, held, busy = Queue(m), m.operation(), m.stages(), m.stages()
    is_a, from_signal, signalled = m.flag("the next command is A"), m.flag("it waits for a chained signal"), m.flag()

    def continues(stage: str) -> Term:
        """A chain goes on to the next command through this stage."""
        is_held, is_busy, runs = member(stage, held), member(stage, busy), member(stage, operation.runs_in)
        return either(
            both(member(stage, operation.first_scope), either(is_held, is_busy)),
            both(runs, is_held),
            m.weakened("any_two_chain") and is_held,
            m.weakened("work_holds_back") and both(runs, is_busy),
        )

    chained = m.solver.name("chained", either(is_a, from_signal, any_of(map(continues, STAGES))))
    m.watch("a chain leads to it", chained)

    def extended(frontiers: Frontiers) -> _Chains:
        """The chains after the next command."""
        return _Chains(
            lambda stage: either(member(stage, held), both(chained, member(stage, operation.second_scope))),
            lambda stage: either(member(stage, busy), both(chained, member(stage, operation.runs_in))),
            frontiers,
        )

    def block(chains: _Chains) -> Term:
        """The frontiers are closed wherever the chains have got to."""
        return all_of(
            both(implies(member(s, chains.held), no(opened)), implies(member(s, chains.busy), no(done)))
            for s, (opened, done) in chains.frontiers.items()
        )

    def alone_block(chains: _Chains) -> Term:
        """They are closed there, and nowhere else."""
        return all_of(
            both(same(member(s, chains.held), no(opened)), same(member(s, chains.busy), no(done)))
            for s, (opened, done) in chains.frontiers.items()
        )

    first, now = _Chains(NO_STAGES, NO_STAGES, NEW_QUEUE), _Chains(held, busy, queue.frontiers)
    happened = queue.run(operation, "it has happened", follows=signalled)
    yield Claim("a command only tightens the frontiers", [], tightens(now.frontiers, queue.frontiers))

    without_a = implies(is_a, no(happened)), implies(from_signal, no(signalled))
    fact = yield from invariant(
        "chains from A block their stages", block, first, now, extended(queue.frontiers), *without_a
    )
    yield Claim("while A has not happened, nothing chained to it has", [fact, *without_a, chained], no(happened))

    all_else = {s: definitions.advance(s, now.frontiers[s], [(operation, no(chained))]) for s in STAGES}
    fact = yield from invariant(
        "if all else happens, nothing else is blocked", alone_block, first, now, extended(all_else)
    )
    yield Claim(
        "so all else may happen without A", [fact, no(chained)], definitions.may_happen(operation, now.frontiers)
    )


@theorem(
    "any commands before, within and after the render pass, and any scopes",
    not_held="the dependency before the pass lacks the stage of the subpass's work",
    not_awaited="the dependency after the pass lacks it",
)
def subpasses_stand_in_their_queue(m: Model) -> Iterator[Claim]:
    """Dependencies around a render pass order the work of its subpasses, as they do any other work of the queue."""
    queue, subpass, stage = Queue(m), Queue(m), m.stage("the stage of the subpass's work")
    held, awaited = m.stages(), m.stages()
    before = queue.run(Operation(second_scope=held), "the dependency before has happened")
    queue.run_anything()
    subpass.frontiers = {s: definitions.fork(queue.frontiers[s]) for s in STAGES}
    subpass.run_anything()
    drawn = subpass.run(work(stage), "the work has happened")
    subpass.run_anything()
    queue.frontiers = {s: definitions.join(queue.frontiers[s], [subpass.frontiers[s]]) for s in STAGES}
    queue.run_anything()
    after = queue.run(Operation(first_scope=awaited), "the dependency after has happened")
    yield Claim("an earlier one holds it back", [m.unless("not_held", member(stage, held)), drawn], before)
    yield Claim("a later one waits for it", [m.unless("not_awaited", member(stage, awaited)), after], drawn)


@theorem(
    "any number of tasks, by induction on their distance in the list",
    other_stage="the path enters a task in one stage and leaves it in another",
    no_path="an edge is dropped when its first task has any nearer successor",
)
def transitive_reduction_keeps_every_order(m: Model) -> Iterator[Claim]:
    """Dropping each dependency that a longer path implies leaves every needed order in force."""
    queue, entering, leaving = Queue(m), m.stages(), m.stages()
    stage = m.stage("the middle task's stage")
    exit_stage = m.stage("the stage that the path leaves by") if m.weakened("other_stage") else stage
    entered = queue.run(Operation(second_scope=entering))
    queue.run_anything()
    queue.run(work(stage))
    queue.run_anything()
    left = queue.run(Operation(first_scope=leaving))
    yield Claim(
        "order passes through a task",
        [member(stage, entering), member(exit_stage, leaving), left],
        no(definitions.overtakes(entered, left)),
    )

    needed, path, happened = m.predicate(2), m.predicate(2), m.predicate()

    def in_order(a: Value, b: Value) -> Term:
        return no(definitions.overtakes(happened(a), happened(b)))

    def has_detour(a: Value, b: Value, *, arrives: bool = True) -> Term:
        return m.some(lambda c: both(less(a, c, b), needed(a, c), not arrives or path(c, b)))

    def is_kept(a: Value, b: Value) -> Term:
        return both(needed(a, b), no(has_detour(a, b, arrives=not m.weakened("no_path"))))

    def is_reduced(a: Value, b: Value) -> Term:
        """A path is an edge or has a detour, and the edges that are kept are in force."""
        return both(implies(path(a, b), either(needed(a, b), has_detour(a, b))), implies(is_kept(a, b), in_order(a, b)))

    def keeps_order(a: Value, b: Value) -> Term:
        return implies(either(needed(a, b), path(a, b)), in_order(a, b))

    a, b = m.integer("first task"), m.integer("last task")
    fact = yield from induction(m, "every path keeps its order", is_reduced, keeps_order, a, b)
    yield Claim("so does every needed pair", [m.every(is_reduced), fact, less(a, b), needed(a, b)], in_order(a, b))


@theorem(
    "any number of queues, commands and accesses, by induction along each queue",
    unflushed="a write is forgotten once it has run, though no dependency has made it available",
    submitted_before="the later access was submitted before the host's wait",
)
def forgetting_finished_work_hides_no_hazard(m: Model) -> Iterator[Claim]:
    """A write that a signal has flushed before the host's wait has no hazard with any access submitted after that wait.

    The host's own reads are not submitted, and need a barrier too. So an engine must not forget a write for them.
    """
    writer, stage, scope = Queue(m), m.stage("the write's stage"), m.stages()
    written = writer.run(work(stage))
    writer.run_anything()
    ending = Operation(first_scope=scope, flushes=NO_STAGES if m.weakened("unflushed") else scope)
    signalled = writer.run(ending, "the signal has happened")
    unflushed = definitions.leaves_unflushed(ending, signalled, stage)

    def is_behind(state: tuple[Frontiers, Term]) -> Term:
        frontiers, shown = state
        return implies(any_of([shown, *(frontier.open for frontier in frontiers.values())]), signalled)

    queue, later, submission = Queue(m), m.stage("the later access's stage"), wait(every_stage)
    is_later = not m.weakened("submitted_before")
    submitted = queue.run(submission, follows=signalled, submitted=is_later)
    first = queue.frontiers, implies(is_later, definitions.has_shown(submission, submitted, later))

    queue, shown, operation = Queue(m), m.flag(), m.operation()
    before = queue.frontiers, shown
    happened = queue.run(operation)
    after = queue.frontiers, both(shown, definitions.has_shown(operation, happened, later))
    behind = yield from invariant("the queue is behind the signal", is_behind, first, before, after)

    accessed = queue.run(work(later), "the later access has happened")
    hazard = either(definitions.overtakes(written, accessed), definitions.is_stale(unflushed, after[1]))
    yield Claim("no later access has a hazard with the write", [behind, member(stage, scope)], no(hazard))
