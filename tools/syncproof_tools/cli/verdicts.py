"""A verdict, printed."""

from collections.abc import Sequence

from msgspec.structs import asdict

from syncproof_model.documents import Fix, RecordingVerdict, Unchecked, Verdict, Violation
from syncproof_model.waivers import Waivers

from .output import print_json, say

_MOST_PRINTED = 50


def print_verdict(verdict: Verdict, waivers: Waivers | None, *, as_json: bool) -> int:
    """Returns the exit status. A waiver that matches nothing fails too."""
    stale, waived = (waivers.stale(), len(waivers.waived)) if waivers is not None else ([], 0)
    ok = verdict.ok and not stale
    if as_json:
        extra = {} if waivers is None else {"waived": waived, "stale_waivers": [waiver.name for waiver in stale]}
        print_json({**asdict(verdict), "ok": ok, **extra})
    else:
        paragraphs = (line for violation in verdict.violations[:_MOST_PRINTED] for line in _paragraph(violation))
        say(*paragraphs, *stale, *_unchecked(verdict), _summary(verdict, waived, ok))
    return 0 if ok else 1


def _paragraph(violation: Violation) -> list[str]:
    rows: dict[str, Sequence[object]] = {
        "at": [violation.place],
        "assumes": [violation.assumes],
        "nearest": [violation.nearest and f"{violation.nearest} lacks {violation.lacks}"],
        "fix": _fix(violation.fix) if violation.fix else [],
        "also": [violation.related and f"{violation.related} more with the same cause"],
        "occurs": [violation.count > 1 and f"{violation.count:,} times"],
        "witness": violation.witness.events if violation.witness else [],
        "spec": [violation.anchor],
        "name": [violation.name],
    }
    details = [
        f"  {'' if n else label + ':':9}{line}" for label, lines in rows.items() for n, line in enumerate(lines) if line
    ]
    return [f"{violation.rule}: {violation.message}", *details, ""]


def _fix(fix: Fix) -> list[str]:
    return [*fix.text.split("\n"), *["(not tried)"] * (not fix.tried)]


def _unchecked(verdict: Verdict) -> list[str]:
    unchecked = verdict.unchecked if isinstance(verdict, RecordingVerdict) else ()
    listed = {"trusted": _trusted(verdict), "unchecked": unchecked}
    return [f"{head}: {each.reason} ({each.count:,})" for head, entries in listed.items() for each in entries]


def _trusted(verdict: Verdict) -> Sequence[Unchecked]:
    """Only a verdict with a graph has any."""
    return getattr(verdict, "trusted", ())


def _summary(verdict: Verdict, waived: int, ok: bool) -> str:
    count = len(verdict.violations)
    if ok and not waived and not isinstance(verdict, RecordingVerdict):
        return "ok: every execution that Vulkan allows gives the data of list order"
    if ok and not waived and isinstance(verdict, RecordingVerdict):
        proved = "proved: this run's calls are right under every execution that Vulkan allows"
        proved += ", given what is trusted" * bool(_trusted(verdict))
        return proved if verdict.proved else "ok: no violation, but some of this run is unchecked"
    counts = f"{count} violation{'s' * (count != 1)}" + f", {waived} waived" * bool(waived)
    hidden = f"; the first {_MOST_PRINTED} are shown, and --json lists all" * (count > _MOST_PRINTED)
    return f"{'ok' if ok else 'wrong'}: {counts}{hidden}"
