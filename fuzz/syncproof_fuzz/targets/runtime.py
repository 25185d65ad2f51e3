"""A runtime's receipt is right, whichever submissions the driver rejects."""

from msgspec.structs import replace

from syncproof_model.documents import HOST_QUEUE, Plan, Receipt, Task

from ..choices import Choices, Seeded
from ..features import Features
from ..foreign import FEATURES, foreign_plan
from ..generate import problem
from ..implementation import Implementation
from ..reach import Reached
from ..trial import SEEDS, Failure, Trial, failed, trial_of
from .declarations import compiled, judge_answer

FOREIGN = "foreign plan"


def trial(choices: Choices, features: Features, most_tasks: int = 8) -> Trial:
    """A good compiler leaves few waits to elide, so a runtime that takes any plan also gets foreign ones."""
    foreign = features.foreign_plans and choices.chance(50)
    drawn = problem(choices, features & FEATURES if foreign else features, most_tasks)
    retry = not (features.recovery and choices.chance(40))
    if not (retry or foreign or any(task.recovery for task in drawn.graph.tasks)):
        # Only a recovery packet shows what the runtime believes after it gave a frame up.
        tasks = (*drawn.graph.tasks, Task("recover", recovery=True))
        drawn = replace(drawn, graph=replace(drawn.graph, tasks=tasks))
    return trial_of(
        "runtime",
        drawn,
        rejections=tuple(choices.some(range(8), choices.pick((0, 15, 40) if retry else (15, 40)))),
        retry=retry,
        variant=FOREIGN if foreign else "",
        seed=choices.below(SEEDS) if foreign else 0,
    )


def planned(trial: Trial, implementation: Implementation) -> tuple[Trial, Plan]:
    if trial.variant == FOREIGN:
        return trial, foreign_plan(Seeded(trial.seed), trial.graph, trial.topology)
    return compiled(trial, implementation)


def receipt_for(trial: Trial, plan: Plan, implementation: Implementation) -> Receipt:
    return implementation.submit(trial.graph, plan, trial.rejections, _frames(plan), trial.retry)


def _frames(plan: Plan) -> int:
    return plan.repeat.in_flight + 1 if plan.repeat else 1


def judge(trial: Trial, implementation: Implementation, reached: Reached) -> Failure | None:
    trial, plan = planned(trial, implementation)
    if failure := judge_answer(trial, plan):
        return failure
    receipt = receipt_for(trial, plan, implementation)
    for entry in receipt.submissions:
        elided = bool(entry.counts.same_queue), bool(entry.counts.merged), bool(entry.counts.inherited)
        reached.add(("submission", entry.accepted, entry.recovery, bool(entry.frame), bool(entry.waits), *elided))
    if failure := judge_answer(trial, plan, receipt):
        return failure
    if why := _departure_from_script(trial, plan, receipt):
        return failed(trial, "wrong", why, plan=plan, receipt=receipt)
    return None


def _departure_from_script(trial: Trial, plan: Plan, receipt: Receipt) -> str | None:
    """The model lets a receipt stop anywhere, so an empty one would pass without this."""
    to_driver = [s for s in receipt.submissions if s.recovery or plan.frame(s.frame)[s.packet].queue != HOST_QUEUE]
    for ordinal, submission in enumerate(to_driver):
        if submission.accepted == (ordinal in trial.rejections):
            return f"the receipt is wrong about whether the driver accepted call {ordinal}"
    accepted = sum(submission.accepted and not submission.recovery for submission in receipt.submissions)
    planned = sum(len(plan.frame(number)) for number in range(_frames(plan)))
    may_stop = not trial.retry and not all(submission.accepted for submission in to_driver)
    return None if accepted == planned or may_stop else f"the receipt has {accepted} of the {planned} packets"
