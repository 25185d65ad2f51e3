"""The targets: what each one tries, and how it judges the result."""

import traceback
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from syncproof_model.documents import (
    Case,
    Document,
    InvalidInput,
    Topology,
    Unavailable,
    decode,
    from_source,
    resolve_graph,
)
from syncproof_model.documents.files import read_text
from syncproof_model.tables.names import UnknownName

from ..census import features_in
from ..choices import Choices
from ..features import Features
from ..implementation import Hopeless, Implementation, NoAnswer, Unsupported, as_executor
from ..invalid import FAULTS
from ..mutate import MUTATIONS, RECEIPT_MUTATIONS
from ..reach import Reached
from ..shrink import shrink
from ..trial import Failure, Trial, failed
from . import checkers, declarations, readers, runtime, streams


class Target(NamedTuple):
    judge: Callable[[Trial, Implementation, Reached], Failure | None]
    """Adds what the trial reached to the set."""
    generate: Callable[[Choices, Features], Trial] = declarations.valid_trial
    share: int = 1
    """How many trials it gets in each round. Slow targets get few."""
    tests_others: bool = False
    """It tests an implementation, and not this project's model or readers."""
    plan_is_given: bool = False
    variants: Collection[str] | None = None
    """The values of `Trial.variant` that it understands, if it reads that field."""


TARGETS = {
    "declarations": Target(declarations.judge_valid, declarations.valid_trial, 60, tests_others=True),
    "runtime": Target(runtime.judge, runtime.trial, 20, tests_others=True),
    "refusals": Target(declarations.judge_invalid, declarations.invalid_trial, 4, variants=FAULTS),
    "foreign-plans": Target(checkers.judge_foreign, checkers.foreign_trial, 4),
    "mutations": Target(
        checkers.judge_mutation,
        checkers.mutation_trial,
        8,
        plan_is_given=True,
        variants=[*MUTATIONS, *RECEIPT_MUTATIONS],
    ),
    "engines": Target(checkers.judge_engines, checkers.engines_trial, 4, plan_is_given=True),
    "readers": Target(readers.judge, readers.trial, 8, plan_is_given=True, variants=readers.KINDS),
    "streams": Target(streams.judge, streams.trial, 3, variants=streams.VARIANTS),
}
_OF_PLANS = ("runtime", "device")


def judge(
    trial: Trial,
    implementation: Implementation,
    reached: Reached | None = None,
    targets: Mapping[str, Target] = TARGETS,
) -> Failure | None:
    """How `trial` fails, if it does. Raises `Unsupported` or `Hopeless` when the implementation does."""
    if implementation.features.executes and trial.target in _OF_PLANS:
        raise Unsupported("it executes graphs, and makes no plans")
    if implementation.features.concurrent_across_stages and "concurrent_uses" in features_in(
        trial.graph, trial.topology
    ):
        trial = replace(trial, graph=replace(trial.graph, concurrent_across_stages=True))
    try:
        return targets[trial.target].judge(trial, implementation, set() if reached is None else reached)
    except (Unsupported, Hopeless, Unavailable):
        raise
    except NoAnswer as error:
        return failed(trial, error.outcome, str(error))
    except Exception:  # this project's own code raised it, and finding that is the point
        return failed(trial, "crashed", traceback.format_exc(limit=-3))


class _Origin(Document, frozen=True, forbid_unknown_fields=False, rename={"target": "x-target"}):
    target: str | None = None


class _Edited(Failure, frozen=True, kw_only=True):
    """A failure file that has been made into a case may have lost some fields, and gained one."""

    why: str = ""
    outcome: str = ""
    rules: tuple[str, ...] = ()


def read_trial(path: Path, targets: Mapping[str, Target] = TARGETS) -> Trial:
    """The trial of a failure file; or of a case, compiling its graph for its plan's queues. Raises `InvalidInput`."""
    with from_source(path):
        text = read_text(path).encode()
        if decode(text, _Origin).target is None:
            case = decode(text, Case)
            trial = Trial(
                target="declarations", graph=case.graph, topology=Topology(case.plan.queues, case.plan.features)
            )
        else:
            trial = decode(text, _Edited).trial
        if trial.target not in targets:
            raise InvalidInput(str(UnknownName("target", trial.target, targets)), "$.x-target")
        target = targets[trial.target]
        if target.variants is not None and trial.variant not in target.variants:
            raise InvalidInput(str(UnknownName("variant", trial.variant, target.variants)), "$.x-variant")
        if target.plan_is_given and not trial.plan:
            raise InvalidInput(f"the target {trial.target} needs a `plan`", "$")
        resolve_graph(trial.graph)
    return trial


def smallest(
    failure: Failure,
    implementation: Implementation,
    targets: Mapping[str, Target] = TARGETS,
    counts: Callable[[Failure], bool] = lambda _: True,
    seconds: float = 20,
) -> Failure:
    """`failure`, shrunk to another that `counts`."""

    def judge_if_supported(trial: Trial) -> Failure | None:
        try:
            smaller = judge(trial, implementation, targets=targets)
        except Unsupported:
            return None
        return smaller if smaller and counts(smaller) else None

    plan_is_given = targets[failure.target].plan_is_given
    small = shrink(failure, judge_if_supported, implementation.features, plan_is_given=plan_is_given, seconds=seconds)
    if executor := as_executor(implementation):  # if it fails in a new process too, its file needs no earlier calls
        executor.forget()
        with suppress(Hopeless):
            return judge_if_supported(small.trial) or small
    return small
