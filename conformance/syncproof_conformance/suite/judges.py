"""How a trial is judged. To the fuzzer's targets the suite adds the cases' verdicts, a device and the lifecycle."""

from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from syncproof_fuzz.choices import Choices
from syncproof_fuzz.features import Features
from syncproof_fuzz.generate import problem
from syncproof_fuzz.implementation import Implementation, Reference, Unsupported
from syncproof_fuzz.reach import Reached, combinations_in
from syncproof_fuzz.targets import TARGETS, Target
from syncproof_fuzz.targets.declarations import compiled, judge_answer
from syncproof_fuzz.trial import SEEDS, Failure, Trial, failed, trial_of
from syncproof_model.documents import TOPOLOGIES, Case, Graph, Plan, Unavailable, resolve_graph
from syncproof_model.fast import check

from ..cases import load_cases

if TYPE_CHECKING:
    from ..replay import Replayer
    from ..replay.audit import Tap

DEVICE = "device"
FAMILIES = "families"
"""Heads a combination that names the most capable kind of work of each family on which a trial ran tasks."""


class LazyDevice:
    """A device that is opened when a trial first needs it. Until then, Vulkan is not loaded."""

    def __init__(self, choice: str | None, tap: "Tap | None" = None) -> None:
        self._choice, self._tap = choice, tap
        self._replayer: Replayer | None = None

    def open(self) -> "Replayer":
        """Raises `Unavailable` unless the device can run an empty plan."""
        from ..replay import Replayer

        if self._replayer is None:
            replayer = Replayer(self._choice, tap=self._tap)
            try:
                replayer.run(Graph((), ()), Plan(TOPOLOGIES["single"].queues, ()))
            except Unavailable as error:
                raise Unavailable(f"{error} `conform --no-device`, and `fuzz` without `--device`, need none.") from None
            self._replayer = replayer
        return self._replayer

    def close(self) -> None:
        if self._replayer:
            self._replayer.close()


def suite_targets(device: LazyDevice) -> dict[str, Target]:
    cases = {case.name: case for case in load_cases()}
    return TARGETS | {
        "verdicts": Target(partial(_judge_verdict, cases), variants=cases),
        DEVICE: device_target(device),
        "lifecycle": Target(_judge_lifecycle),
    }


def device_target(device: LazyDevice) -> Target:
    return Target(partial(_judge_run, device), _runnable_trial, tests_others=True)


def _runnable_trial(choices: Choices, features: Features) -> Trial:
    """Each new topology costs a device, so these are the built-in ones, and most often the one with three families."""
    topologies = [TOPOLOGIES[name] for name in ("single", "same-family", *["discrete"] * 4)]
    topology = choices.pick([topology for topology in topologies if features.allows(Graph((), ()), topology)])
    made = problem(choices, replace(features, runnable=True), topology=topology)
    return trial_of(DEVICE, made, seed=choices.below(SEEDS))


def _judge_verdict(cases: dict[str, Case], trial: Trial, *_: object) -> Failure | None:
    case = cases[trial.variant]
    verdict = check(case.graph, case.plan, case.receipt)
    if case.is_met_by(verdict):
        return None
    found = sorted({violation.rule for violation in verdict.violations}) or "ok"
    evidence = {"graph": case.graph, "plan": case.plan, "receipt": case.receipt, "expect": case.expect}
    return failed(trial, "wrong", f"the verdict must be {case.expect}, not {found}", **evidence)


def _judge_run(device: LazyDevice, trial: Trial, implementation: Implementation, reached: Reached) -> Failure | None:
    """The plan is right, it leaves the right data on Vulkan, and the receipt and the calls of that run are right."""
    replayer = device.open()
    trial, plan = compiled(trial, implementation)
    if failure := judge_answer(trial, plan):
        return failure
    frames = plan.repeat.in_flight + 1 if plan.repeat else 1
    try:
        outcome = replayer.run(trial.graph, plan, frames, trial.seed, thorough=False)
    except Unavailable as error:  # there is a device, but not for these queues or commands
        raise Unsupported(str(error)) from None
    reached |= combinations_in(resolve_graph(trial.graph), plan)
    reached.add((FAMILIES, *_working_families(plan)))
    # The layer's hazard checks reject some right plans. The reference avoids those; other compilers need not.
    is_reference = isinstance(implementation, Reference)
    messages = [message for message in outcome.messages if is_reference or "SYNC-HAZARD" not in message]
    if problems := replace(outcome, messages=tuple(messages), violations=()).problems:
        return failed(trial, "wrong", f"on {outcome.device}: {problems[0]}", plan=plan)
    return judge_answer(trial, plan, outcome.receipt)


def _working_families(plan: Plan) -> list[str]:
    working = {packet.queue for packet in plan.packets if any(command.task for command in packet.commands)}
    kinds = "graphics", "compute", "transfer"
    found = {next(kind for kind in kinds if kind in queue.capabilities) for queue in plan.queues if queue.id in working}
    return [kind for kind in kinds if kind in found]


def _judge_lifecycle(trial: Trial, *_: object) -> Failure | None:
    from ..lifecycle import check_lifecycle  # another implementation's run does not load our runtime

    steps = check_lifecycle(trial.seed)
    return failed(trial, "wrong", steps) if steps else None
