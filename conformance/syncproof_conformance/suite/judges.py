"""How a trial is judged. Most are the fuzzer's; the suite adds the cases' verdicts, the device and the lifecycle."""

import traceback
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from syncproof_fuzz import targets
from syncproof_fuzz.implementation import Hopeless, Implementation, NoAnswer, Reference, Unsupported
from syncproof_fuzz.targets.declarations import judge_answer
from syncproof_fuzz.trial import Failure, Trial, failed
from syncproof_model.documents import TOPOLOGIES, Case, Graph, InvalidInput, Plan, Unavailable
from syncproof_model.documents.ids import look_up
from syncproof_model.fast import check

from ..cases import load_cases

if TYPE_CHECKING:
    from ..replay import Replayer

_WITHOUT_A_DEVICE = "`syncproof conform --no-device` runs all the other tests."


class Judge:
    """Judges the trials of one implementation. The device is opened when a trial first needs it."""

    def __init__(self, implementation: Implementation, device: str | None) -> None:
        self._implementation, self._device = implementation, device
        self._replayer: Replayer | None = None
        self._own_targets: dict[str, Callable[[Trial], Failure | None]] = {
            "verdicts": self._verdict,
            "device": self._run,
            "lifecycle": _lifecycle,
        }

    def __call__(self, trial: Trial) -> Failure | None:
        """How `trial` fails, if it does. Raises `Unsupported`, `Hopeless`, or `Unavailable` for want of a device."""
        if trial.target in targets.TARGETS:
            return targets.judge(trial, self._implementation)
        try:
            judge = look_up(self._own_targets, trial.target, "target")
        except ValueError as error:
            raise InvalidInput(str(error), "$.x-target") from None
        try:
            return judge(trial)
        except (Unsupported, Hopeless, Unavailable):
            raise
        except NoAnswer as error:
            return failed(trial, error.outcome, str(error))
        except Exception:  # this project's own code raised it, which fails this test and no other
            return failed(trial, "crashed", traceback.format_exc(limit=-3))

    def open_device(self) -> "Replayer":
        """Raises `Unavailable` unless the device can run an empty plan."""
        from ..replay import Replayer  # only a run with a device loads Vulkan

        if self._replayer is None:
            replayer = Replayer(self._device)
            try:
                replayer.run(Graph((), ()), Plan(TOPOLOGIES["single"].queues, ()))
            except Unavailable as error:
                raise Unavailable(f"{error}\n{_WITHOUT_A_DEVICE}") from None
            self._replayer = replayer
        return self._replayer

    def close(self) -> None:
        if self._replayer:
            self._replayer.close()

    @cached_property
    def _cases(self) -> dict[str, Case]:
        return {case.name: case for case in load_cases()}

    def _verdict(self, trial: Trial) -> Failure | None:
        case = self._cases[trial.variant]
        verdict = check(case.graph, case.plan, case.receipt)
        if case.is_met_by(verdict):
            return None
        found = sorted({violation.rule for violation in verdict.violations}) or "ok"
        evidence = {"graph": case.graph, "plan": case.plan, "receipt": case.receipt, "expect": case.expect}
        return failed(trial, "wrong", f"the verdict must be {case.expect}, not {found}", **evidence)

    def _run(self, trial: Trial) -> Failure | None:
        replayer = self.open_device()
        plan = self._implementation.compile(trial.graph, trial.topology, trial.options)
        if failure := judge_answer(trial, plan):
            return failure
        frames = plan.repeat.in_flight + 1 if plan.repeat else 1
        try:
            outcome = replayer.run(trial.graph, plan, frames, trial.seed, thorough=False)
        except Unavailable as error:  # there is a device, but not for these queues or commands
            raise Unsupported(str(error)) from None
        # The layer's hazard checks reject some right plans. The reference avoids those; other compilers need not.
        is_reference = isinstance(self._implementation, Reference)
        messages = [message for message in outcome.messages if is_reference or "SYNC-HAZARD" not in message]
        if problems := [*map(str, outcome.wrong_data), *messages]:
            return failed(trial, "wrong", f"on {outcome.device}: {problems[0]}", plan=plan)
        return judge_answer(trial, plan, outcome.receipt)


def _lifecycle(trial: Trial) -> Failure | None:
    from ..lifecycle import check_lifecycle  # another implementation's run does not load our runtime

    steps = check_lifecycle(trial.seed)
    return failed(trial, "wrong", steps) if steps else None
