"""The theorem about resources that share memory."""

from collections.abc import Iterator

from ..smt import cell_state as rules
from ..smt import definitions
from ..smt.cell_state import UNDEFINED_LAYOUT
from ..smt.definitions import Role
from ..smt.logic import both, either, has_value, implies, member, no
from .cells import any_state, is_defined
from .proving import Claim, theorem
from .symbols import Model, Queue, work


@theorem(
    "any number of resources in one piece of memory, one hand-over at a time",
    order_only="the hand-over is an execution dependency only",
    too_early="the hand-over does not wait for the old resource's last use",
    no_restart="the new image is used without a transition from UNDEFINED",
)
def synchronized_hand_over_keeps_contents(m: Model) -> Iterator[Claim]:
    """With a memory dependency from one resource's last use to the next one's first write, each keeps its contents."""
    queue, barrier = Queue(m), m.operation()
    old_stage, new_stage = m.stage("the stage of the last use"), m.stage("the stage of the first write")
    last_use = queue.run(work(old_stage), "the last use has happened")
    queue.run_anything()
    handed_over = queue.run(barrier)
    queue.run_anything()
    first_write = queue.run(work(new_stage), "the first write has happened")
    ordered = [m.unless("too_early", member(old_stage, barrier.first_scope)), member(new_stage, barrier.second_scope)]

    old = any_state(m)
    found = rules.when(first_write, rules.write_through_alias(old), old)
    yield Claim(
        "the old resource is intact until its last use", [*ordered, is_defined(old), no(last_use)], is_defined(found)
    )

    stale = definitions.is_stale(
        definitions.leaves_unflushed(barrier, handed_over, old_stage),
        definitions.has_shown(barrier, handed_over, new_stage),
    )
    carried = m.unless("order_only", both(member(old_stage, barrier.flushes), member(new_stage, barrier.shows)))
    faulty = either(stale, definitions.overtakes(last_use, first_write))
    yield Claim("no late write of the old one lands on the new", [*ordered, carried], no(faulty))

    family, layout = m.natural(), m.natural()
    new = rules.take(rules.write_through_alias(any_state(m)), family)
    new = rules.when(m.weakened("no_restart"), new, rules.transition(new, UNDEFINED_LAYOUT, layout))
    new = rules.take(rules.write(new), family)
    m.watch("the new image is in the layout that it needs", has_value(new.layout, layout))
    yield Claim("the new one holds what is written to it", [], both(is_defined(new), has_value(new.layout, layout)))

    old_role, new_role = (Role(r, m.integer(), m.flag(), *(m.integer() for _ in range(4))) for r in (0, 1))
    examined = implies(either(old_role.writes, new_role.writes), definitions.conflict(old_role, new_role))
    yield Claim("the engine excuses no such pair", [], both(examined, no(is_defined(rules.write_through_alias(old)))))
