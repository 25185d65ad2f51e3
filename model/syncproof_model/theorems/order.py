"""Theorems about execution order."""

from collections.abc import Iterator

from ..smt import definitions
from ..smt.definitions import Frontier
from ..smt.logic import Term, all_of, any_of, both, either, equal, implies, member, no, text
from .proving import Claim, theorem
from .symbols import STAGES, Model, Operation, Queue, less, tightens, work


@theorem(
    "any number of commands and any scopes, by induction along a queue",
    any_two_chain="two dependencies chain even with no stage in common",
    work_holds_back="work holds back later work in its stage",
)
def moments_separate_exactly_the_unchained(m: Model) -> Iterator[Claim]:
    """One event can happen without another exactly when no chain of dependencies leads to it from the other.

    This ties the engine's frontiers to the specification's chains. For an event A, a stage is `held` when a chain
    from A ends in a scope that has it, and `busy` when it has work that is A or that such a chain holds back.
    """
    held, busy, operation = m.stages(), m.stages(), m.operation()

    def meets(scope: str, stage: str) -> Term:
        return member(stage, getattr(operation, scope))

    chained = any_of(
        either(
            both(meets("first_scope", stage), either(member(stage, held), member(stage, busy))),
            both(meets("runs_in", stage), member(stage, held)),
            m.weakened("any_two_chain") and member(stage, held),
            m.weakened("work_holds_back") and both(meets("runs_in", stage), member(stage, busy)),
        )
        for stage in STAGES
    )
    held_after = {s: either(member(s, held), both(chained, meets("second_scope", s))) for s in STAGES}
    busy_after = {s: either(member(s, busy), both(chained, meets("runs_in", s))) for s in STAGES}

    queue = Queue(m)
    before = queue.frontiers
    happened = queue.run(operation, "the next command has happened")
    m.watch("a chain leads to it", chained)
    yield Claim("a command only tightens the frontiers", [], tightens(before, queue.frontiers))

    def blocks(frontier: Frontier, is_held: Term, is_busy: Term) -> Term:
        return both(implies(is_held, no(frontier.open)), implies(is_busy, no(frontier.done)))

    yield Claim(
        "while A has not happened, nothing chained to it has",
        [chained, *(blocks(before[s], member(s, held), member(s, busy)) for s in STAGES)],
        both(no(happened), *(blocks(queue.frontiers[s], held_after[s], busy_after[s]) for s in STAGES)),
    )

    exact = {s: Frontier(no(member(s, held)), no(member(s, busy))) for s in STAGES}
    advanced = {s: definitions.advance(s, exact[s], [(operation, no(chained))]) for s in STAGES}
    yield Claim(
        "everything else may happen first",
        [],
        both(
            implies(no(chained), definitions.may_happen(operation, exact)),
            *(equal(text(advanced[s].open), text(no(held_after[s]))) for s in STAGES),
            *(equal(text(advanced[s].done), text(no(busy_after[s]))) for s in STAGES),
        ),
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
    "any number of tasks, by induction on the distance in the list",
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
    first, last = m.integer("first task"), m.integer("last task")

    def in_order(a: str, b: str) -> Term:
        return no(definitions.overtakes(happened(a), happened(b)))

    def has_detour(a: str, b: str) -> Term:
        return m.some(lambda c: both(less(a, c, b), needed(a, c), m.unless("no_path", path(c, b))))

    def is_nearer(a: str, b: str) -> Term:
        return all_of([no(less(a, first)), no(less(last, b)), no(both(equal(a, first), equal(b, last)))])

    is_a_path = either(
        needed(first, last), m.some(lambda c: both(less(first, c, last), needed(first, c), path(c, last)))
    )
    kept_edge_holds = implies(both(needed(first, last), no(has_detour(first, last))), in_order(first, last))
    nearer_pairs_hold = m.every(
        lambda a, b: implies(both(is_nearer(a, b), either(path(a, b), needed(a, b))), in_order(a, b))
    )
    yield Claim(
        "every path keeps its order",
        [less(first, last), is_a_path, kept_edge_holds, nearer_pairs_hold, happened(last)],
        in_order(first, last),
    )
