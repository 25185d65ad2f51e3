"""The report as plain text."""

from collections import Counter
from collections.abc import Iterator

from syncproof_model.printable import printable, quoted_lines

from .catalogue import part_of
from .report import NOT_RUN, OUTCOMES, UNSUPPORTED, Report, Result

_MOST_REASONS = 10


def describe(report: Report) -> list[str]:
    failed = [result for result in report.results if result.failed]
    sections = [
        *map(_failure_lines, [result for result in failed if result.file] or failed[:1]),
        list(_by_part(report)),
        list(_by_rule(report)),
        [*_left_out(report), *(line for each in report.problems for line in quoted_lines(each)), _conclusion(report)],
    ]
    return [line for section in sections if section for line in ("", *section)][1:]


def describe_failure(result: Result) -> str:
    return "\n".join(map(printable, _failure_lines(result)))


def _failure_lines(result: Result) -> list[str]:
    lines = [*quoted_lines(result.why), *([f"replay: {result.replay}"] if result.replay else [])]
    return [f"{result.test}: {result.outcome}", *(f"  {line}" for line in lines)]


def _by_part(report: Report) -> Iterator[str]:
    for part in dict.fromkeys(part_of(result.test) for result in report.results):
        results = [result for result in report.results if part_of(result.test) == part]
        trials, unsupported = sum(r.trials for r in results), sum(r.unsupported for r in results)
        work = f"{trials} trials" + (f" and {unsupported} unsupported" if unsupported else "")
        tally = _tally(Counter(result.outcome for result in results))
        yield f"{part:<10} {tally} ({work}, {sum(result.seconds for result in results):.1f} s)"


def _by_rule(report: Report) -> Iterator[str]:
    for rule, tests in report.rules.items():
        if tests.failed or tests.waived:
            first = (tests.failed or tests.waived)[0]
            yield f"{rule:<28} {len(tests.failed)} failed, {len(tests.waived)} waived; first in {first}"


def _left_out(report: Report) -> Iterator[str]:
    reasons = Counter((part_of(result.test), result.why) for result in report.results if result.outcome == NOT_RUN)
    for (part, why), count in reasons.items():
        if not any(why in problem for problem in report.problems):
            yield f"NOT RUN: {count} {part} tests, because {why}"
    if report.not_recorded:
        yield f"NOT RECORDED: the device tests took the runtime's word for its calls. {report.not_recorded}"
    if {result.outcome for result in report.results if result.test.startswith("directed/frames/")} == {UNSUPPORTED}:
        yield "NOT TESTED: consecutive frames; an adapter whose plans can repeat says so with the feature `in_flight`"
    unchecked = Counter(reason for result in report.results for reason in result.unchecked)
    for reason, count in unchecked.most_common(_MOST_REASONS):
        yield f"unchecked: {reason} ({count} test{'s' * (count > 1)})"
    for name in report.unused_waivers:
        yield f"note: the waiver of {name!r} matched nothing in the tests that ran"


def _conclusion(report: Report) -> str:
    trials, declined = (sum(getattr(result, name) for result in report.results) for name in ("trials", "unsupported"))
    work = f"{trials} trials" + f", {declined} declined" * bool(declined)
    origin = f"{report.implementation}, seed {report.seed}"
    return f"{'ok' if report.ok else 'FAILED'}: {_tally(report.counts)}; {work} ({origin})"


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome])
