"""Why a recording's barrier, wait or subpass dependency is there: what the model finds in its frames without it."""

import re
from collections.abc import Iterator

from syncproof_model.documents import Barrier, InvalidInput, RecordingVerdict
from syncproof_model.fast.walk import Walk
from syncproof_model.lint.advice import spelt
from syncproof_model.lint.calls import KEPT_BECAUSE, Excerpt, Study
from syncproof_model.lint.calls.stated import Address, Left, Stated, changed_trace
from syncproof_model.lint.calls.survey import Survey
from syncproof_model.lint.narrowing import Masks
from syncproof_model.recordings.findings import Findings
from syncproof_model.recordings.subpasses import IMPLICIT_ACCESSES, Dependency
from syncproof_model.recordings.values import EXTERNAL
from syncproof_model.trace import ops
from syncproof_model.waivers import Waivers

from .places import what_breaks
from .wording import entry_facts

_PLACE = re.compile(r"(?:call )?([0-9]{1,18})(?:\.([0-9]{1,9}))?")
_NOTHING, _ATTACHMENTS = Masks(()), Masks(("ALL_COMMANDS",), IMPLICIT_ACCESSES)

Found = dict[Address, tuple[int, int]]
"""The first position of each, and its number there."""


def explain_call(excerpt: Excerpt, place: str, *, waits: bool) -> list[str]:
    """`place` is a call's index, and may go on with the number of one of its entries."""
    if not (match := _PLACE.fullmatch(place)):
        raise InvalidInput(f"{place!r} is not of the form CALL[.ENTRY], where CALL is an index that `lint` prints")
    call, others = int(match[1]), set[int]()
    for survey in map(Survey, excerpt.parts):
        found: Found = {}
        for position, stated in survey.stated.items():
            for number, each in enumerate(stated):
                if (each.sort == "wait") == waits:
                    others.add(each.call.index)
                    if each.call.index == call:
                        found.setdefault(each.address, (position, number))
        chosen = [each for n, each in enumerate(found.items()) if match[2] is None or int(match[2]) == n]
        if chosen:
            return _explain(excerpt, survey, dict(chosen))
    what = "a wait for a signal" if waits else "a barrier or a subpass dependency"
    nearest = min(others, key=lambda other: (abs(other - call), other), default=None)
    hint = "" if nearest is None else f"; call {nearest} has one"
    raise InvalidInput(f"{place} is not {what} that runs in {excerpt.describe()}{hint}")


def stated_facts(stated: Stated, op: ops.Op, number: int) -> list[tuple[str, str]]:
    source, destination = stated.masks
    if stated.sort == "wait":
        return [("stages", spelt(destination.stages))]
    entry = Barrier(None, *source, *destination)
    if isinstance(op, ops.Barrier):
        effect = op.entries[number][0]
        entry = Barrier(None, *source, *destination, effect.old_layout, effect.new_layout, *effect.families or ())
    return entry_facts(entry)


def _explain(excerpt: Excerpt, survey: Survey, found: Found) -> list[str]:
    lines = []
    for (_, path), (position, number) in found.items():
        stated = survey.stated[position][number]
        lines.append(f"{path}: " * bool(path) + survey.describe(stated, survey.submits[position].context))
        lines += [f"  {name}: {value}" for name, value in stated_facts(stated, survey.trace[position], number)]

    before = _verdict(iter(survey.trace))
    after = _verdict(changed_trace(survey.trace, survey.stated, _without(survey, found)))
    known, it = {each.name: each.count for each in before.violations}, "it" if len(found) == 1 else "them"
    if broken := [each for each in after.violations if each.count > known.get(each.name, 0)]:
        return lines + what_breaks(it, broken)
    study = Study(excerpt, survey)
    doubts = [f"there is {each.reason}" for each in after.unchecked if each not in before.unchecked]
    doubts += dict.fromkeys(
        f"{it if it == 'it' else 'one'} {KEPT_BECAUSE[study.kept[a]]}" for a in found if a in study.kept
    )
    doubts += ["the host may rely on it, for mapped memory"] * any(study.serves_the_host(*at) for at in found.values())
    if doubts:
        return [*lines, f"Nothing that is checked breaks without {it}, but {'; and '.join(doubts)}."]
    if not excerpt.verdict.ok:
        return [*lines, f"The recording is wrong already, and nothing new breaks without {it}. See `syncproof check`."]
    return [*lines, f"Nothing breaks without {it} in this run. `syncproof lint` finds all that can go together."]


def _without(survey: Survey, found: Found) -> dict[Address, Left]:
    """Where no dependency is left between a subpass and the outside, the implicit one takes their place."""
    stated = {each.address: each for own in survey.stated.values() for each in own}

    def ends(address: Address) -> tuple[int, int, int] | None:
        about = stated[address].about
        return (address[0], about.src, about.dst) if isinstance(about, Dependency) else None

    staying = set(map(ends, stated.keys() - found.keys()))
    changes: dict[Address, Left] = dict.fromkeys(found)
    for address in found:
        if (pair := ends(address)) and pair not in staying and EXTERNAL in pair[1:]:
            changes[address] = (_NOTHING, _ATTACHMENTS) if pair[1] == EXTERNAL else (_ATTACHMENTS, _NOTHING)
    return changes


def _verdict(trace: Iterator[ops.Op]) -> RecordingVerdict:
    findings = Findings(Waivers())
    Walk(lambda found: findings.add(found.as_fault())).run(trace)
    return findings.verdict()
