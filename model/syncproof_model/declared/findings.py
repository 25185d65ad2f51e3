"""A recording's findings, with those that need the graph."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..documents import Document, Fix, Mode, RecordingVerdict, ResolvedGraph, Unchecked, Violation
from ..documents.base import Count, Positive
from ..documents.ranges import Spans
from ..recordings.findings import Findings
from ..recordings.steps import Flaw, Step
from ..rules import RULES
from ..trace.findings import Fault, Party
from ..waivers import Waivers, as_one_word
from .frames import InTask, TaskRun
from .objects import Thing

STANDS_IN = "that the command makes the accesses which its task declares"
UNMADE = "that the task makes the uses which it declares, although its commands do not"
_TOUCHES = "that the command touches some of what is bound for it"
_PLAIN_HAZARDS = ("hazard.read-after-write", "hazard.write-after-read")
_WITHIN_A_TASK = "whether the commands of one task meet in what it declares, since no barrier parts them"


class DeclaredVerdict(RecordingVerdict, frozen=True):
    """The verdict on a recording together with its graph."""

    trusted: tuple[Unchecked, ...]
    """What was taken from the graph, because the calls cannot show it."""


class Trial(Document, frozen=True):
    """Makes a recording a test of an engine, which was asked to execute `frames` frames of the graph.

    Uses that no command makes then count all the same, every resource needs its name, and no buffer inherits the
    contents of another.
    """

    frames: Positive
    since: Count = 0
    """The first call that is judged. Earlier ones only set the scene."""


class Excess(NamedTuple):
    """An access beyond what its task declares."""

    rule: str
    task: int
    thing: Thing
    spans: Spans
    mode: Mode
    step: Step


class DeclaredFindings(Findings):
    def __init__(self, graph: ResolvedGraph, waivers: Waivers, trial: Trial | None = None) -> None:
        super().__init__(waivers)
        self._graph, self.trial, self._since = graph, trial, trial.since if trial else 0
        self._nameless: dict[str, str] = {}
        """In a trial, the resources that no one object stands for, and why."""
        self.trusted: Counter[str] = Counter()
        self.has_matched = False
        self.labels: dict[str, None] = {}
        """Some of the recording's, for when none matches."""
        self.missing: dict[int, tuple[int, int, int | None]] = {}
        """For a task: its runs, the frames, and a task that ran in all of those, if one did."""
        self._details: dict[str, tuple[str, str]] = {}
        """The resource of an excess, and what it assumes."""

    def add_excess(self, excess: Excess) -> None:
        rule, task, thing, spans, mode, step = excess
        task_id, resource = self._graph.tasks[task].id, thing.resource.id
        name = as_one_word(f"{rule}:{resource}:{task_id}/{step.name}" + f".{step.part}" * bool(step.part))
        if self._waivers.waives(rule, name):
            return
        kinds = f"{mode.stage} {'|'.join(mode.access)}"
        part = thing.about.locate(spans) if thing.about.locate and spans != thing.whole else ""
        deed = f"{'writes' if mode.writes else 'reads'} {f'{part} of ' * bool(part)}{resource!r} ({kinds})"
        unused = "no use of that copy" if thing.resource.lifetime == "double_buffered" else "no use of it"
        declares = {"use.undeclared": unused, "use.access": "only other stages or accesses"}
        text = f"{deed}, but the task {task_id!r} declares {declares.get(rule, 'only other parts of it')}"
        wanted = f"a use of {resource!r} in {kinds}" + f" that covers {part}" * bool(part)
        fix = f"Give {task_id!r} {wanted}, or keep the command from it."
        self._count(name, Flaw(rule, text, fix, (step,)), step.index)
        self._details.setdefault(name, (resource, _TOUCHES * bool(mode.assumes or mode.loose)))

    def lacks_object(self, resource: int, count: int) -> None:
        name = self._graph.resources[resource].id
        why = f"which of the {count} objects with that name is meant" if count else "no object has that name"
        self.notes.unchecked[f"the declared uses of {name!r}: {why}"] += 1
        if self.trial:
            self._nameless.setdefault(name, f"it is not known {why}" if count else why)

    def add_flaw(self, flaw: Flaw) -> None:
        if not (self._since and all(step.index < self._since for step in flaw.steps)):
            super().add_flaw(flaw)

    def lets_pass(self, fault: Fault) -> bool:
        if self._since and all(_latest_call(party) < self._since for party in (fault.earlier, fault.later) if party):
            return True
        first, second = _run_of(fault.earlier), _run_of(fault.later)
        if fault.rule == "order.reversed" and not self._is_listed(fault):
            return True
        if first and first is second and any(map(_stands_in, (fault.earlier, fault.later))):
            self.notes.unchecked[_WITHIN_A_TASK] += 1
            return True
        if (
            fault.earlier
            and fault.later
            and fault.rule in _PLAIN_HAZARDS
            and fault.earlier.writes != fault.later.writes
        ):
            # an engine names a race by the list, and a recording by its calls
            fault.rule = "hazard.read-after-write" if fault.earlier.writes else "hazard.write-after-read"
        return super().lets_pass(fault)

    def _is_listed(self, fault: Fault) -> bool:
        """The list orders neither what the graph does not name, nor concurrent uses."""
        runs = [run for run in map(_run_of, (fault.earlier, fault.later)) if run]
        resources = {run.touched.get(fault.resource.resource) for run in runs if fault.resource} - {None}
        modes = [use.mode for run in runs for use in self._graph.uses[run.task] if use.resource in resources]
        return bool(resources) and not (modes and all(mode.concurrent for mode in modes))

    def declared_verdict(self, *, is_whole: bool) -> DeclaredVerdict:
        """Unless the recording `is_whole`, it may begin or end within a frame."""
        absent = [each for each in self._absences(is_whole) if not self._waivers.waives(each.rule, each.name)]
        irregular = {self._graph.tasks[task].id for task in self.missing}
        for name in [name for name in self.by_name if name.startswith("order.")]:
            if irregular.intersection((*self._tasks_of(name), *self._followed(name))):
                self.notes.unchecked["the order of a task that does not run in every frame"] += 1
                del self.by_name[name]
        plain = self.verdict()
        violations = (*map(self._with_tasks, plain.violations), *absent)
        trusted = tuple(Unchecked(*each) for each in self.trusted.most_common())
        return DeclaredVerdict(not violations, violations, plain.proved and not absent, plain.unchecked, trusted)

    def _absences(self, is_whole: bool) -> Iterator[Violation]:
        tasks = self._graph.tasks
        for name, why in self._nameless.items():
            fix = "Give each resource's object, and no other, its id as a debug name; a second copy shares it."
            found = _violation("use.unmatched", f"nothing is judged of the resource {name!r}: {why}", fix, name)
            yield replace(found, tasks=(), resource=name)
        if not self.has_matched and (tasks or not self.trial):
            seen = f"labels such as {', '.join(map(repr, self.labels))}" if self.labels else "no debug labels"
            message = f"no task of the graph was submitted; the recording has {seen}"
            fix = "Put each task's commands within a debug label that is its id, or name this program's graph."
            yield _violation("use.unmatched", message, fix)
        for task, (runs, frames, leader) in self.missing.items():
            name = tasks[task].id
            if not is_whole and (frames - runs == 1 or tasks[task].once):
                self.notes.unchecked["whether tasks ran that the recording may have been too short for"] += 1
                continue
            message = f"the task {name!r} was never submitted"
            if runs:
                those = "were asked for" if leader is None else f"{tasks[leader].id!r} ran in"
                message = f"the task {name!r} ran in {runs:,} of the {frames:,} frames that {those}"
            fix = (
                f"Submit one debug label {name!r} in each frame, even an empty one, or take the task out of the graph."
            )
            yield replace(_violation("use.missing", message, fix, name), count=frames - runs)

    def _tasks_of(self, name: str) -> tuple[str, ...]:
        found = self.by_name[name].first
        steps = found.steps if isinstance(found, Flaw) else [p.step for p in (found.earlier, found.later) if p]
        runs = (step.run for step in steps if isinstance(step, InTask))
        return tuple(dict.fromkeys(self._graph.tasks[run.task].id for run in runs if run))

    def _followed(self, name: str) -> list[str]:
        found = self.by_name[name].first
        return [found.about.name] if isinstance(found, Flaw) and found.about else []

    def _with_tasks(self, violation: Violation) -> Violation:
        resource, assumes = self._details.get(violation.name, (violation.resource, violation.assumes))
        calls = tuple(index for index in violation.calls if index >= 0)
        tasks = self._tasks_of(violation.name)
        return replace(violation, tasks=tasks, resource=resource, assumes=assumes, calls=calls)


def _violation(rule: str, message: str, fix: str, *tasks: str) -> Violation:
    return Violation(rule, message, as_one_word(":".join([rule, *tasks])), RULES[rule].anchor, tasks, fix=Fix(fix))


def _latest_call(party: Party) -> int:
    submission = party.context and party.context.submission
    return max((step.index for step in (party.step, submission) if step), default=-1)


def _run_of(party: Party | None) -> TaskRun | None:
    return party.step.run if party and isinstance(party.step, InTask) else None


def _stands_in(party: Party | None) -> bool:
    return bool(party and party.mode and party.mode.assumes == STANDS_IN)
