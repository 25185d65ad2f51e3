"""Runs one test at a time against one implementation: waives what is known, and shrinks and saves what is not."""

import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from syncproof_fuzz.findings import Finding, causes_of, findings_of
from syncproof_fuzz.implementation import Hopeless, Implementation, Unsupported
from syncproof_fuzz.reach import Reached
from syncproof_fuzz.targets import judge, smallest
from syncproof_fuzz.targets.executions import unchecked_in
from syncproof_fuzz.trial import Failure, save_failure
from syncproof_model.documents import InvalidInput
from syncproof_model.waivers import Waivers

from ..adapter import DEFAULT_TIMEOUT
from .catalogue import Test, all_tests, part_of
from .judges import LazyDevice, suite_targets
from .report import FAILED, NOT_RUN, PASSED, UNSUPPORTED, WAIVED, Result

if TYPE_CHECKING:
    from ..replay.audit import Tap

_MOST_SHRUNK = 12
"""One fault fails hundreds of tests, so only the first failure of each cause is shrunk, for this many causes."""
_SECONDS_TO_SHRINK = 5
_SHRINKABLE = ("declarations", "refusals", "runtime", "device")


class Settings(NamedTuple):
    impl: str | None = None
    seed: int = 0
    scale: int = 1
    device: str | None = None
    no_device: bool = False
    timeout: float = DEFAULT_TIMEOUT
    failures: Path = Path()

    def tests(self) -> list[Test]:
        return all_tests(self.seed, self.scale, is_reference=self.impl is None)

    def runs_on_device(self, test: Test) -> bool:
        return part_of(test.name) == "device" and not self.no_device

    def command(self, *arguments: str) -> str:
        """A command line with these arguments, for the same implementation and device."""
        timeout = None if self.timeout == DEFAULT_TIMEOUT else f"{self.timeout:g}"
        options = {"--impl": self.impl, "--timeout": timeout, "--device": self.device}
        given = (word for option, value in options.items() if value for word in (option, value))
        return shlex.join(["syncproof", "conform", *arguments, *given])


class Runner:
    def __init__(
        self, implementation: Implementation, settings: Settings, waivers: Waivers, tap: "Tap | None" = None
    ) -> None:
        self.device = LazyDevice(settings.device, tap)
        self._implementation, self._targets = implementation, suite_targets(self.device)
        self.gave_up = ""
        """Why no further test is run, if the implementation is hopeless."""
        self._features, self._settings, self._waivers = implementation.features, settings, waivers
        self._shrunk_causes: set[str] = set()

    def run(self, test: Test, *, save: bool = True) -> Result:
        """Without `save`, a failure is reported as it stands."""
        if part_of(test.name) == "device" and self._settings.no_device:
            return Result(test.name, NOT_RUN, why="--no-device was given, so no plan ran on Vulkan")
        started = time.perf_counter()
        try:
            if not self.gave_up:
                reached: Reached = set()
                result, failure = self._try_trials(test, reached)
                result = replace(result, unchecked=unchecked_in(reached))
                result = self._made_replayable(result, failure) if failure and save else result
                return replace(result, seconds=round(time.perf_counter() - started, 3))
        except Hopeless as why:
            self.gave_up = str(why)
        return Result(test.name, NOT_RUN, why=self.gave_up)

    def _try_trials(self, test: Test, reached: Reached) -> tuple[Result, Failure | None]:
        """Judge the trials of `test`, up to the first failure that is not waived."""
        judged = unsupported = 0
        why_unsupported = "the implementation's features leave it out"
        findings: dict[str, Finding] = {}
        for trial in test.trials(self._features):
            try:
                failure = judge(trial, self._implementation, reached, self._targets)
            except Unsupported as why:
                unsupported, why_unsupported = unsupported + 1, str(why)
                continue
            judged += 1
            found = self._findings(test.name, failure)
            findings |= {finding.name: finding for finding in found}
            if failure and (why_failed := _first_unwaived(found)):
                outcome = failure.outcome if failure.outcome in FAILED else "wrong"
                result = Result(test.name, outcome, judged, unsupported, findings=tuple(findings.values()))
                return replace(result, why=str(why_failed)), failure
        waived = tuple(findings.values())
        if not judged or judged < unsupported:  # so few show too little to call it passed
            return Result(test.name, UNSUPPORTED, judged, unsupported, why=why_unsupported, findings=waived), None
        outcome, note = (WAIVED, str(waived[0])) if waived else (PASSED, "")
        return Result(test.name, outcome, judged, unsupported, why=note, findings=waived), None

    def _findings(self, test: str, failure: Failure | None) -> list[Finding]:
        return findings_of(failure, self._waivers, test) if failure else []

    def _made_replayable(self, result: Result, failure: Failure) -> Result:
        settings, cause = self._settings, next(iter(self._causes(result.test, failure)))
        scale = ["--scale", str(settings.scale)] if settings.scale > 1 else []
        result = replace(result, replay=settings.command("--only", result.test, f"--seed={settings.seed}", *scale))
        if cause in self._shrunk_causes or len(self._shrunk_causes) == _MOST_SHRUNK:
            return result
        self._shrunk_causes.add(cause)
        small = self._shrunk(result.test, failure, cause)
        try:
            path = save_failure(small, settings.failures, f"syncproof conform, seed {settings.seed}, {result.test}")
        except InvalidInput as error:  # that must not cost the rest of the run
            return replace(result, why=f"{result.why}\nThe shrunk failure is not saved: {error}")
        why = str(self._causes(result.test, small)[cause])
        return replace(result, why=why, file=str(path), replay=settings.command("--replay", str(path)))

    def _shrunk(self, test: str, failure: Failure, cause: str) -> Failure:
        def has_that_cause(other: Failure) -> bool:
            return cause in self._causes(test, other)

        if failure.target not in _SHRINKABLE or failure.outcome == "timed out":  # each step would take a time-out
            return failure
        return smallest(failure, self._implementation, self._targets, has_that_cause, _SECONDS_TO_SHRINK)

    def _causes(self, test: str, failure: Failure) -> dict[str, Finding]:
        return causes_of(failure, self._waivers, test)


def _first_unwaived(findings: list[Finding]) -> Finding | None:
    return next((finding for finding in findings if not finding.waived), None)
