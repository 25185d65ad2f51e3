"""Which of a program's habits can go, or narrow. As for a plan, each change is tried on top of those already made."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from ...recordings.fixes import OLD_ACCESSES, OLD_STAGES, spell
from ...recordings.signals import Semaphore, Wait
from ...recordings.subpasses import Dependency
from ...recordings.values import EXTERNAL
from ...tables.accesses import is_write
from ...tables.stages import named_stages
from ...trace import ops
from ..chains import barrier_side
from ..narrowing import Masks, Narrower, made_by
from ..proofs import NO_SIDES, Proofs
from .stated import Left, Stated
from .survey import Habit, Survey

Change = tuple[Left, ...]
"""For each entry of a habit."""

_GRAPHICS = named_stages(["ALL_GRAPHICS"])


def weaken_habits(survey: Survey, proofs: Proofs, habits: Sequence[Habit]) -> dict[Habit, Change]:
    tied = _tied_by_binary_semaphores(survey)
    changes: dict[Habit, list[Left]] = {}
    for habit in sorted(habits, key=partial(_removal_order, proofs)):
        left = changes[habit] = [each.masks for each in habit.first]
        for number, each in enumerate(habit.first):
            is_last = each.path or not any(left[:number])  # the call's own dependency goes only with the call
            if each.can_go and is_last and habit not in tied and proofs.weaken({(habit, number): NO_SIDES}):
                left[number] = None

    used: dict[ops.Queue, set[str]] = defaultdict(set)
    for op, submit in zip(survey.trace, survey.submits, strict=True):
        if isinstance(op, ops.Work):
            used[submit.queue].update(*(use.mode.stages for use in op.uses), *(each.mode.stages for each in op.tables))
    for habit, left in changes.items():
        queues = {survey.submits[position].queue for own in habit.positions.values() for position in own}
        stages = frozenset.intersection(*(frozenset(used[queue]) for queue in queues))
        while any(left) and _narrow(proofs, habit, left, stages):
            pass
    return {habit: tuple(left) for habit, left in changes.items() if left != [each.masks for each in habit.first]}


def _removal_order(proofs: Proofs, habit: Habit) -> tuple[object, ...]:
    """Waits, then global barriers, then broader ones, then earlier ones. A render pass is the hardest to change."""
    first, (source, target) = habit.first[0], proofs.sides((habit, 0))
    breadth = source.stages.bit_count() + target.stages.bit_count()
    return ("wait", "barrier", "dependency").index(first.sort), first.resource != ops.GLOBAL, -breadth


def _tied_by_binary_semaphores(survey: Survey) -> set[Habit]:
    """A binary wait goes with its signal. If the semaphore has other uses, those may rely on it to keep their turns."""
    users: dict[Semaphore, set[Habit | None]] = defaultdict(set)
    for position, op in enumerate(survey.trace):
        if isinstance(op, ops.Close) and isinstance(op.about, Wait) and not op.about.semaphore.is_timeline:
            site = survey.site(position, op, 0)
            users[op.about.semaphore].add(site[0] if isinstance(site, tuple) else None)
    return {habit for habits in users.values() if len(habits) > 1 for habit in habits if habit}


def _narrow(proofs: Proofs, habit: Habit, left: list[Left], used: frozenset[str]) -> bool:
    """Returns whether anything in `left` has changed."""
    before, first = left[:], habit.first[0]
    for side in (1,) if first.sort == "wait" else (0, 1):
        kept = {number: masks for number, masks in enumerate(left) if masks}
        allowed = used & _GRAPHICS if _is_in_a_pass(first, side) else used
        names = partial(_spelt, allowed, is_version_2=first.is_version_2)
        narrower = Narrower(proofs, [(habit, number) for number in kept], names, used)
        given = [masks[side] for masks in kept.values()]
        if first.sort == "wait":
            narrowed = [Masks(narrower.semaphore(given[0].stages) or given[0].stages)]  # or else it is no wait
        elif len({frozenset(each.access) for each in given}) == 1:
            narrowed = [narrower.barrier(given[0], source=not side)] * len(given)
        else:
            stages = narrower.stages(given[0].stages, [each.access for each in given], source=not side)
            narrowed = [Masks(stages, made_by(stages, each.access)) for each in given]
        if any(_matters(old, new, source=not side) for old, new in zip(given, narrowed, strict=True)):
            for (number, masks), new in zip(kept.items(), narrowed, strict=True):
                left[number] = (masks[0], new) if side else (new, masks[1])
    return left != before


def _is_in_a_pass(stated: Stated, side: int) -> bool:
    if isinstance(stated.about, Dependency):
        return (stated.about.src, stated.about.dst)[side] != EXTERNAL
    return stated.call.instance is not None


def _matters(old: Masks, new: Masks, *, source: bool) -> bool:
    """Reads in a source mask do nothing, and cost nothing."""
    if source:
        old, new = (each._replace(access=tuple(filter(is_write, each.access))) for each in (old, new))
    return barrier_side(*old, source=source) != barrier_side(*new, source=source)


def _spelt(allowed: frozenset[str], masks: Masks, *, is_version_2: bool) -> Masks:
    stages = [stage for stage in masks.stages if stage in allowed]
    if is_version_2:
        return Masks(tuple(stages), masks.access)
    old_stages = dict.fromkeys(OLD_STAGES.get(name, name) for name in stages)
    old_access = dict.fromkeys(OLD_ACCESSES.get(name, name) for name in masks.access)
    return Masks(
        tuple(name for name in old_stages if "_2_" not in spell("stage", name, False)),
        tuple(name for name in old_access if "_2_" not in spell("access", name, False)),
    )
