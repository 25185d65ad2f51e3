"""Targets that test the model: on plans that are right by construction, on mutants, and engine against engine."""

from msgspec.structs import replace

from syncproof_model import fast
from syncproof_model.documents import Case, Plan, Receipt, Verdict

from ..choices import Choices, Seeded
from ..features import Features
from ..foreign import FEATURES, foreign_plan
from ..generate import problem
from ..implementation import Implementation, Reference
from ..mutate import MUTATIONS, RECEIPT_MUTATIONS, Subject, mutate, mutate_receipt
from ..reach import Reached
from ..trial import SEEDS, Failure, Trial, TryInstead, failed, trial_of
from . import runtime


def answered(choices: Choices, features: Features, most_tasks: int, *, with_receipt: bool) -> tuple[Trial, Plan]:
    """A trial with a right plan, the reference compiler's or a foreign one, and perhaps its receipt."""
    trial = runtime.trial(choices, features, most_tasks)
    try:
        _, plan = runtime.planned(trial, Reference())
        receipt = runtime.receipt_for(trial, plan, Reference()) if with_receipt else None
    except Exception as error:
        raise TryInstead(trial) from error
    return replace(trial, plan=plan, receipt=receipt, rejections=(), retry=True), plan


def foreign_trial(choices: Choices, features: Features) -> Trial:
    return trial_of("foreign-plans", problem(choices, FEATURES, most_tasks=8), seed=choices.below(SEEDS))


def judge_foreign(trial: Trial, implementation: Implementation, reached: Reached) -> Failure | None:
    plan = foreign_plan(Seeded(trial.seed), trial.graph, trial.topology)
    if rules := fast.broken_rules(trial.graph, plan):
        return failed(trial, "wrong", f"a plan that is right by construction breaks {rules[0]}", plan=plan, expect="ok")
    return None


def mutation_trial(choices: Choices, features: Features) -> Trial:
    trial, _ = answered(choices, features, most_tasks=8, with_receipt=choices.chance(15))
    name = choices.pick(list(RECEIPT_MUTATIONS if trial.receipt else MUTATIONS))
    return replace(trial, target="mutations", variant=name, seed=choices.below(SEEDS))


def judge_mutation(trial: Trial, implementation: Implementation, reached: Reached) -> Failure | None:
    """The mutant of a right plan gets the verdict that its mutation promises, and every violation can be explained."""
    assert trial.plan
    if fast.broken_rules(trial.graph, trial.plan, trial.receipt):
        return None
    plan, receipt = _mutant(trial, trial.plan)
    verdict = fast.check(trial.graph, plan, receipt)
    reached.update(("rule", trial.variant, violation.rule) for violation in verdict.violations)
    expect = (MUTATIONS.get(trial.variant) or RECEIPT_MUTATIONS[trial.variant]).expect
    is_changed = (plan, receipt) != (trial.plan, trial.receipt)
    if is_changed and expect and not Case(name="", graph=trial.graph, plan=plan, expect=expect).is_met_by(verdict):
        return failed(trial, "wrong", f"after {trial.variant} the verdict must be {expect}, not {_rules(verdict)}")
    if verdict.ok == bool(fast.broken_rules(trial.graph, plan, receipt)):
        return failed(trial, "wrong", f"after {trial.variant}, explaining the verdict changes it")
    return None


def _mutant(trial: Trial, plan: Plan) -> tuple[Plan, Receipt | None]:
    choices, receipt = Seeded(trial.seed), trial.receipt
    if trial.variant in MUTATIONS:
        return MUTATIONS[trial.variant].applied_to(Subject(choices, trial.graph, plan, plan)), receipt
    return plan, receipt and RECEIPT_MUTATIONS[trial.variant].applied_to(Subject(choices, trial.graph, plan, receipt))


def engines_trial(choices: Choices, features: Features) -> Trial:
    trial, plan = answered(choices, features, most_tasks=5, with_receipt=choices.chance(15))
    if trial.receipt:
        name, receipt = mutate_receipt(choices, trial.graph, plan, trial.receipt)
        return replace(trial, target="engines", receipt=receipt, variant=name)
    names = []
    for _ in choices.repeat(1, 3, 30):
        name, plan = mutate(choices, trial.graph, plan)
        names.append(name)
    return replace(trial, target="engines", plan=plan, variant=", ".join(names))


def judge_engines(trial: Trial, implementation: Implementation, reached: Reached) -> Failure | None:
    from syncproof_model import smt  # z3 is slow to load, and no other target needs it

    assert trial.plan
    documents = trial.graph, trial.plan, trial.receipt
    rules = fast.broken_rules(*documents)
    reached.update(("compared", rule) for rule in rules)
    if smt.is_right(*documents) == bool(rules):
        quick, solved = _rules(fast.check(*documents)), _rules(smt.check(*documents))
        return failed(trial, "wrong", f"the fast engine says {quick}, and z3 says {solved}")
    return None


def _rules(verdict: Verdict) -> str:
    return ", ".join(sorted({violation.rule for violation in verdict.violations})) or "ok"
