"""Advice on a right recording: the barriers, waits and subpass dependencies that its calls can do without."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...fast.findings import Found
from ...fast.walk import Walk
from ...trace import ops
from ...trace.findings import is_race
from ..proofs import Proofs, accepted
from ..recording import record_trace
from .advice import CallAdvice, CallEdit, on_habit, on_unshown
from .excerpts import Excerpt, Frames, read_excerpt
from .guards import covered, near_the_edges, near_the_unseen, unplaced_reasons
from .mapped import Mapped
from .stated import Address, Left, Stated, changed_trace
from .survey import Habit, Survey
from .weakening import Change, weaken_habits

__all__ = ["CallAdvice", "CallEdit", "CallLint", "Excerpt", "Frames", "lint_excerpt", "read_excerpt"]

UNCHECKED, AT_AN_EDGE, FIXED = "unchecked", "edge", "fixed"
KEPT_BECAUSE = {
    UNCHECKED: "may protect something that is unchecked",
    AT_AN_EDGE: "may protect what lies before or after these frames",
    FIXED: "may matter to the host, to another queue family or to another signal",
}


class CallLint(NamedTuple):
    advice: list[CallAdvice]
    """The most frequent first."""
    stated: int
    """How many barrier entries, waits and subpass dependencies the frames' calls state."""
    not_judged: Counter[str]
    """How many of those, by the keys of `KEPT_BECAUSE`."""


def lint_excerpt(excerpt: Excerpt) -> CallLint:
    """Raises `ValueError` unless the recording is right."""
    if not excerpt.verdict.ok:
        raise ValueError(f"only a right recording can be linted; this breaks {excerpt.verdict.violations[0].rule}")
    advice: list[CallAdvice] = []
    stated, not_judged = 0, Counter[str]()
    for part in excerpt.parts:
        study = Study(excerpt, Survey(part))
        advice += study.advice()
        stated += sum(len(member) for habit in study.survey.habits for member in habit.members.values())
        not_judged.update(study.kept.values())
    return CallLint(sorted(advice, key=lambda item: (-item.count, item.calls)), stated, not_judged)


class Faults(list[Found]):
    def let_pass(self, found: Found) -> bool:
        """So that one fault hides no other."""
        self.append(found)
        return True


class Study:
    """One process's dependencies: what relies on each, and which must stay whatever the trace says."""

    def __init__(self, excerpt: Excerpt, survey: Survey) -> None:
        self.survey = survey
        faults = Faults()
        recording = record_trace(survey.trace, survey.site, faults.let_pass)
        self._faults = set(map(identity, faults))
        self._mapped = Mapped(survey, recording)
        recording.needs.extend(self._mapped.needs)
        self._proofs = Proofs(recording)

        def position(tick: int) -> int:
            return bisect_right(recording.ticks, tick) - 1

        doubts = [*near_the_unseen(survey), *self._mapped.guarded]
        doubts += [(position(need.earlier.tick), position(need.later.tick)) for need in self._proofs.unproved]
        # What stands within a waived race may be half of its fix, and within a possible one all that it really needs.
        doubts += [found.as_fault().positions for found in faults if is_race(found.rule)]
        doubts += [(0, len(survey.trace))] * bool(unplaced_reasons(excerpt))
        in_doubt, at_an_edge = (covered(each, len(survey.trace)) for each in (doubts, near_the_edges(survey)))
        self.kept: dict[Address, str] = {}
        for habit in survey.habits:
            is_doubted = any(in_doubt[each] for own in habit.positions.values() for each in own)
            for address, member in habit.members.items():
                is_edge = address[0] in survey.part.elsewhere or any(at_an_edge[p] for p in habit.positions[address])
                is_fixed = any(each.is_fixed for each in member)
                if why := FIXED if is_fixed else UNCHECKED if is_doubted else AT_AN_EDGE * bool(is_edge):
                    self.kept |= {each.address: why for each in member}

    def advice(self) -> Iterator[CallAdvice]:
        """A member at an edge is left as it is. The rest must do without it all the same, since one line makes them."""
        habits = [habit for habit in self.survey.habits if not self.kept.keys() >= habit.members.keys()]
        proposals = list(weaken_habits(self.survey, self._proofs, habits).items())
        alike: dict[Hashable, list[Habit]] = {}
        for habit, change in sorted(accepted(proposals, self._hold), key=lambda each: each[0].first[0].address):
            alike.setdefault((habit.likeness, change), []).append(habit)
        changes = dict(proposals)
        for same in alike.values():
            judged = [(habit, address) for habit in same for address in habit.members if address not in self.kept]
            members = [habit.members[address] for habit, address in judged]
            runs = {
                position
                for habit, address in judged
                for position in habit.positions[address]
                if not isinstance(self.survey.trace[position], ops.Close) or members[0][0].sort == "wait"
            }
            yield from on_habit(self.survey, same[0], members, len(runs), changes[same[0]])
        yield from on_unshown(self.survey, self._mapped.unshown_writes())

    def serves_the_host(self, position: int, entry: int) -> bool:
        """Whether it, or one like it, leads from an access of mapped memory to the host."""
        site = self.survey.site(position, self.survey.trace[position], entry)
        return not set(self._mapped.needs).isdisjoint(self._proofs.relying_on(site))

    def _hold(self, proposals: Sequence[tuple[Habit, Change]]) -> bool:
        faults = Faults()
        trace = changed_trace(self.survey.trace, self.survey.stated, dict(_changes(proposals)))
        Walk(faults.let_pass).run(trace)
        return self._faults.issuperset(map(identity, faults))


def _changes(proposals: Iterable[tuple[Habit, Change]]) -> Iterator[tuple[Address, Left]]:
    for habit, change in proposals:
        for member in habit.members.values():
            pairs: Iterable[tuple[Stated, Left]] = zip(member, change, strict=True)
            yield from ((each.address, left) for each, left in pairs if left != each.masks)


def identity(found: Found) -> Hashable:
    return found.resource, found.earlier and found.earlier.time, found.later and found.later.time
