"""The targets: what each one tries, and how it judges the result."""

import traceback
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import NamedTuple

from syncproof_model.documents import InvalidInput, Unavailable, from_source, read, resolve_graph
from syncproof_model.tables.names import UnknownName

from ..choices import Choices
from ..features import Features
from ..implementation import Hopeless, Implementation, NoAnswer, Unsupported
from ..invalid import FAULTS
from ..mutate import MUTATIONS, RECEIPT_MUTATIONS
from ..reach import Reached
from ..shrink import shrink
from ..trial import Failure, Trial, failed
from . import checkers, declarations, readers, runtime


class Target(NamedTuple):
    generate: Callable[[Choices, Features], Trial]
    judge: Callable[[Trial, Implementation, Reached], Failure | None]
    """Adds what the trial reached to the set."""
    share: int
    """How many trials it gets in each round. Slow targets get few."""
    tests_others: bool = False
    """It tests an implementation, and not this project's model or readers."""
    plan_is_given: bool = False
    variants: Collection[str] | None = None
    """The values of `Trial.variant` that it understands, if it reads that field."""


TARGETS = {
    "declarations": Target(declarations.valid_trial, declarations.judge_valid, 60, tests_others=True),
    "runtime": Target(runtime.trial, runtime.judge, 20, tests_others=True),
    "refusals": Target(declarations.invalid_trial, declarations.judge_invalid, 4, variants=FAULTS),
    "foreign-plans": Target(checkers.foreign_trial, checkers.judge_foreign, 4),
    "mutations": Target(
        checkers.mutation_trial,
        checkers.judge_mutation,
        8,
        plan_is_given=True,
        variants=[*MUTATIONS, *RECEIPT_MUTATIONS],
    ),
    "engines": Target(checkers.engines_trial, checkers.judge_engines, 4, plan_is_given=True),
    "readers": Target(readers.trial, readers.judge, 8, plan_is_given=True, variants=readers.KINDS),
}


def judge(trial: Trial, implementation: Implementation, reached: Reached | None = None) -> Failure | None:
    """How `trial` fails, if it does. Raises `Unsupported` or `Hopeless` when the implementation does."""
    try:
        return TARGETS[trial.target].judge(trial, implementation, set() if reached is None else reached)
    except (Unsupported, Hopeless, Unavailable):
        raise
    except NoAnswer as error:
        return failed(trial, error.outcome, str(error))
    except Exception:  # this project's own code raised it, and finding that is the point
        return failed(trial, "crashed", traceback.format_exc(limit=-3))


def read_trial(path: Path) -> Trial:
    """The trial of the failure in a file. Raises `InvalidInput` unless a target can judge it."""
    with from_source(path):
        trial = read(path, Failure).trial
        if trial.target not in TARGETS:
            raise InvalidInput(str(UnknownName("target", trial.target, TARGETS)), "$.x-target")
        target = TARGETS[trial.target]
        if target.variants is not None and trial.variant not in target.variants:
            raise InvalidInput(str(UnknownName("variant", trial.variant, target.variants)), "$.x-variant")
        if target.plan_is_given and not trial.plan:
            raise InvalidInput(f"the target {trial.target} needs a `plan`", "$")
        resolve_graph(trial.graph)
    return trial


def smallest(failure: Failure, implementation: Implementation) -> Failure:
    """`failure`, shrunk."""
    plan_is_given = TARGETS[failure.target].plan_is_given
    judge_one = partial(_judge_if_supported, implementation)
    return shrink(failure, judge_one, implementation.features, plan_is_given=plan_is_given)


def _judge_if_supported(implementation: Implementation, trial: Trial) -> Failure | None:
    try:
        return judge(trial, implementation)
    except Unsupported:
        return None
