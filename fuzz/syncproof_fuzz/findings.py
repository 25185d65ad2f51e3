"""What a failure consists of, which of that is waived, and what tells one cause from another."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from syncproof_model import fast
from syncproof_model.declared import check_declared_calls
from syncproof_model.documents import Document, Violation
from syncproof_model.waivers import Waiver, Waivers, read_waivers

from .trial import Failure

_DETAILS = re.compile(r"""[0-9]+|'[^']*'|"[^"]*\"""")


class Finding(Document, frozen=True):
    rule: str
    """One of the model's; or, for a fault that is not in a plan or a receipt, such as `answer.crashed`."""
    name: str
    message: str
    waived: bool = False

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


def matches(name: str, pattern: str) -> bool:
    """As a whole, or by its start up to a slash."""
    return name == pattern or fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern.rstrip('/')}/*")


class Patterns(Waivers):
    """Waivers whose names may be patterns, since generated graphs have no names worth listing."""

    def __init__(self, waivers: Iterable[Waiver] = ()) -> None:
        super().__init__(waivers)
        self._patterns = [waiver.name for waiver in self.stale()]

    def covers(self, *names: str) -> bool:
        return super().covers(*(each for each in self._patterns if any(matches(name, each) for name in names)))

    def mentions(self, resource: str) -> bool:
        return True


def read_patterns(path: str | Path | None) -> Patterns:
    return Patterns(read_waivers(path).stale())


def rule_of(outcome: str) -> str:
    """For a failure that breaks none of the model's."""
    return f"answer.{outcome.replace(' ', '-')}"


def findings_of(failure: Failure, waivers: Waivers, test: str) -> list[Finding]:
    """`test` is the name of the suite's test, or of the fuzzer's target."""
    if not failure.violations:
        rule = rule_of(failure.outcome)
        return [Finding(rule, f"{rule}:{test}", failure.why, waivers.covers(test, f"{rule}:{test}", rule))]
    found = _findings(failure.violations, waivers, test)
    if all(each.waived for each in found) and not waivers.covers(test):
        # A violation stands for all that have its cause, and those may not be waived.
        found += _findings(_unwaived(failure, waivers), waivers, test)
    return found


def _unwaived(failure: Failure, waivers: Waivers) -> tuple[Violation, ...]:
    if failure.execution:
        return check_declared_calls(failure.graph, failure.calls, waivers=waivers, trial=failure.execution).violations
    return fast.check(failure.graph, failure.plan, failure.receipt, waivers=waivers).violations if failure.plan else ()


def causes_of(failure: Failure, waivers: Waivers, test: str) -> dict[str, Finding]:
    """Those that are not waived, each with its first finding."""
    causes: dict[str, Finding] = {}
    for finding in findings_of(failure, waivers, test):
        if not finding.waived:
            causes.setdefault(_cause_of(failure, finding), finding)
    return causes


def _cause_of(failure: Failure, finding: Finding) -> str:
    """One fault of a compiler breaks many plans in many ways, so this keeps few of a finding's details."""
    for violation in failure.violations:
        if violation.name == finding.name:
            rule = "hazard" if violation.group == "hazard" else violation.rule
            is_image = any(each.format for each in failure.graph.resources if each.id == violation.resource)
            return rule + (" between queues" if len(set(violation.queues)) > 1 else " on an image" * is_image)
    last_words = finding.message.strip().rpartition("\n")[2][:200] * (not failure.violations)
    return f"{finding.rule} {_DETAILS.sub('_', last_words)}".strip()


def _findings(violations: Iterable[Violation], waivers: Waivers, test: str) -> list[Finding]:
    named = ((each, each.name or each.rule) for each in violations)
    return [Finding(each.rule, name, each.message, waivers.covers(test, name, each.rule)) for each, name in named]
