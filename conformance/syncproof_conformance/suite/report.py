"""The result of each test, and whether the run as a whole passes."""

from collections import Counter
from collections.abc import Sequence

from syncproof_fuzz.findings import Finding
from syncproof_model.documents import Document
from syncproof_model.rules import RULES
from syncproof_model.waivers import Waivers

from .catalogue import part_of

PASSED, WAIVED, UNSUPPORTED, NOT_RUN = "passed", "waived", "unsupported", "not run"
FAILED = ("wrong", "crashed", "timed out", "garbled")
OUTCOMES = (PASSED, *FAILED, WAIVED, UNSUPPORTED, NOT_RUN)


class Result(Document, frozen=True):
    test: str
    outcome: str
    trials: int = 0
    """How many were judged."""
    unsupported: int = 0
    """How many further ones the implementation, or the device, does not support."""
    seconds: float = 0
    why: str = ""
    findings: tuple[Finding, ...] = ()
    """The waived ones, and those of the first trial that failed."""
    unchecked: tuple[str, ...] = ()
    """What the verdicts on an adapter's executions do not cover."""
    file: str | None = None
    """The shrunk failure."""
    replay: str | None = None
    """A command that fails in the same way."""

    @property
    def failed(self) -> bool:
        return self.outcome in FAILED


class RuleResult(Document, frozen=True):
    failed: list[str]
    """The tests that broke the rule."""
    waived: list[str]


class Report(Document, frozen=True, tag_field="format", tag="syncproof.report/1"):
    ok: bool
    implementation: str
    seed: int
    counts: dict[str, int]
    """Tests, by outcome."""
    problems: list[str]
    """What fails the run, other than failed tests."""
    stale_waivers: list[str]
    unused_waivers: list[str]
    """Those that matched nothing, but might have in the tests that did not run to their end."""
    rules: dict[str, RuleResult]
    results: Sequence[Result]
    not_recorded: str = ""
    """Why the calls of the device tests were not held to their plans and receipts."""


def summarize(
    results: Sequence[Result], implementation: str, seed: int, waivers: Waivers, *, is_whole: bool, gave_up: str = ""
) -> Report:
    """`is_whole` says that `results` are those of every test, and not of a selection or a shard."""
    tally = Counter(result.outcome for result in results)
    for result in results:
        for finding in result.findings:
            waivers.covers(result.test, finding.name, finding.rule)
    # A failed test stops short, and one that did not run shows nothing: either may hide what a waiver is for.
    saw_everything = is_whole and not any(tally[outcome] for outcome in (*FAILED, NOT_RUN))
    passed = {result.test for result in results if result.outcome == PASSED}
    stale = [waiver for waiver in waivers.stale() if saw_everything or waiver.name in passed]

    problems = [str(waiver) for waiver in stale]
    if gave_up:
        problems.append(f"the run ended early: {gave_up}")
    elif not _shows_anything(results):
        problems.append("nothing was tested: the implementation supports none of these tests, or none could run")
    ok = not problems and not any(result.failed for result in results)
    counts = {outcome: tally[outcome] for outcome in OUTCOMES}
    stale_names = [waiver.name for waiver in stale]
    unused = [waiver.name for waiver in waivers.stale() if waiver not in stale]
    return Report(ok, implementation, seed, counts, problems, stale_names, unused, _by_rule(results), results)


def _shows_anything(results: Sequence[Result]) -> bool:
    """Refusing bad graphs is not enough, unless that is all that was asked."""
    telling = [result for result in results if part_of(result.test) != "invalid"] or results
    return any(result.trials for result in telling)


def _by_rule(results: Sequence[Result]) -> dict[str, RuleResult]:
    rules = {rule: RuleResult([], []) for rule in RULES}
    for result in results:
        for rule, waived in dict.fromkeys((finding.rule, finding.waived) for finding in result.findings):
            entry = rules.setdefault(rule, RuleResult([], []))
            (entry.waived if waived else entry.failed).append(result.test)
    return rules
