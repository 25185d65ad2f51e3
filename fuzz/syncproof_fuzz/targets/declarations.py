"""A valid graph compiles to a right plan, or is executed by right calls; one that is not valid is refused."""

from msgspec.structs import replace

from syncproof_model import fast
from syncproof_model.documents import InvalidInput, Plan, Receipt, resolve_graph

from ..choices import Choices, Seeded
from ..features import Features
from ..generate import MOST_TASKS, problem
from ..implementation import Garbled, Implementation, Refused, as_executor, offer
from ..invalid import FAULTS, with_fault
from ..own import with_own
from ..reach import Reached, combinations_in
from ..trial import SEEDS, Failure, Trial, failed, trial_of
from .executions import judge_execution

_LONG = 100


def valid_trial(choices: Choices, features: Features) -> Trial:
    """Small graphs are quick, and their failures are small already. Long ones overflow what has a fixed size."""
    most_tasks = _LONG if choices.chance(2) else choices.pick((4, 6, 8, MOST_TASKS, MOST_TASKS))
    return trial_of("declarations", problem(choices, features, most_tasks))


def judge_valid(trial: Trial, implementation: Implementation, reached: Reached) -> Failure | None:
    if executor := as_executor(implementation):
        return judge_execution(trial, executor, reached)
    trial, plan = compiled(trial, implementation)
    reached |= combinations_in(resolve_graph(trial.graph), plan)
    return judge_answer(trial, plan)


def compiled(trial: Trial, implementation: Implementation) -> tuple[Trial, Plan]:
    """With the graph that the plan is for."""
    answer = implementation.compile(trial.graph, trial.topology, trial.options)
    if isinstance(answer, Plan):
        return trial, answer
    return replace(trial, graph=with_own(trial.graph, answer.own), own=answer.own), answer.plan


def judge_answer(trial: Trial, plan: Plan, receipt: Receipt | None = None) -> Failure | None:
    """How an implementation's plan, or its receipt of that plan, fails to be what `trial` asked for."""
    offered = {(queue.id, queue.family, queue.capabilities) for queue in trial.topology.queues}
    for queue in plan.queues:
        if (queue.id, queue.family, queue.capabilities) not in offered:
            return failed(trial, "wrong", f"the plan's queue {queue.id!r} is not one of the topology's", plan=plan)
    in_flight = trial.options.get("in_flight")
    if in_flight and not (plan.repeat and plan.repeat.in_flight == in_flight):
        return failed(trial, "wrong", f"the plan does not repeat with {in_flight} frames in flight", plan=plan)
    try:
        verdict = fast.check(trial.graph, plan, receipt)
    except InvalidInput as error:
        raise Garbled(f"its answer does not fit the graph: {error}") from None
    if verdict.ok:
        return None
    first, groups = verdict.violations[0], tuple(sorted({violation.group for violation in verdict.violations}))
    evidence = {"plan": plan, "receipt": receipt, "expect": groups, "violations": verdict.violations}
    return failed(trial, "wrong", f"{first.rule}: {first.message}", **evidence)


def invalid_trial(choices: Choices, features: Features) -> Trial:
    fault = choices.pick(list(FAULTS))
    return trial_of("refusals", problem(choices, features, most_tasks=3), variant=fault, seed=choices.below(SEEDS))


def judge_invalid(trial: Trial, implementation: Implementation, reached: Reached) -> Failure | None:
    reached.add(("refused", trial.variant))
    graph = with_fault(Seeded(trial.seed), trial.graph, trial.variant)
    try:
        offer(implementation, graph, trial.topology, trial.options)
    except Refused:
        return None
    return failed(trial, "accepted", f"a graph with the fault {trial.variant} was not refused")
