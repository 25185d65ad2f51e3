"""A first guess at which findings share a root cause. Trying the fixes then merges more."""

from collections.abc import Sequence
from math import inf

from msgspec import Struct, field

from ...documents import Edit
from ..search import STOPPED, Finding, place_of
from .barrier_repairs import nearest_entry
from .draft import Draft


class Cause(Struct, eq=False):
    findings: list[Finding] = field(default_factory=list)
    keys: list[object] = field(default_factory=list)
    consequences: list[Finding] = field(default_factory=list)
    edits: dict[object, Edit] = field(default_factory=dict)
    tried: bool = False


def group_by_cause(draft: Draft, findings: Sequence[Finding]) -> list[Cause]:
    causes: list[Cause] = []
    latest: dict[object, Cause] = {}
    for finding in sorted(findings, key=urgency):
        suspect = _suspect(draft, finding)
        cause = latest.get(suspect)
        if cause is None or (suspect[0] == "gap" and not _spans_the_same_gap(cause.findings[0], finding)):
            cause = latest[suspect] = Cause()
            causes.append(cause)
        cause.findings.append(finding)
        cause.keys.append(draft.identity(finding))
    return causes


_AT_THE_ROOT = (
    *("timeline.", "plan.", "queue.capability", "queue.pin", "order.reversed", "ownership.early"),
    *("barrier.range", "barrier.layout", "barrier.family"),
)


def urgency(finding: Finding) -> tuple[int, int, float, bool, bool, int]:
    """The order of repairs: that of the walk, and at one command an acquire before a transition before a barrier.

    Of two races, that with the later access comes first, since what orders it often orders the other too.
    What causes other findings and is never caused by them comes first, such as two live resources in the same memory.
    Other findings with their own text come last, since mending a weak barrier often makes it valid too.
    """
    time = finding.later.time if finding.later else inf
    since = finding.earlier.time if finding.earlier and finding.lacks_dependency else 0
    rank = int(bool(finding.text))
    if finding.text == STOPPED:
        rank = 2
    elif finding.rule.startswith(_AT_THE_ROOT):
        rank = -3
    elif is_live_overlap(finding):
        rank = -2 if finding.rule == "alias.live" else -1
    return rank, finding.frame, time, finding.lacks_dependency, finding.rule.startswith("layout"), -since


def is_live_overlap(finding: Finding) -> bool:
    """Two resources share memory while both are needed, which no barrier can mend."""
    if finding.rule == "alias.hand-over":
        earlier, later = finding.earlier, finding.later
        return bool(earlier and later and (earlier.time == later.time or not later.step))
    return finding.rule == "alias.live" and bool(finding.loss or finding.text)


def _suspect(draft: Draft, finding: Finding) -> tuple[object, ...]:
    """What is probably to blame: a barrier entry, or a gap in which one barrier or wait is missing."""
    earlier, later = finding.earlier, finding.later
    if finding.text:
        return "text", finding.rule, finding.text
    if finding.rule == "ownership.unmatched":
        return "acquire", finding.place
    if not (finding.lacks_dependency and earlier and later):
        culprit = place_of(earlier) if earlier else None
        return (
            "state",
            finding.rule,
            finding.index,
            finding.layout,
            culprit or (finding.layout is None and finding.place),
        )
    if earlier.role.queue == later.role.queue:
        if own := next((access for access in (later, earlier) if access.entry is not None), None):
            return "entry", place_of(own)
        if nearest := nearest_entry(draft, finding):
            return "entry", nearest
    return "gap", earlier.role.queue, later.role.queue


def _spans_the_same_gap(first: Finding, finding: Finding) -> bool:
    """Whether something placed just before the first symptom would also lie between this pair."""
    assert first.later and finding.earlier
    return finding.earlier.time < first.later.time
