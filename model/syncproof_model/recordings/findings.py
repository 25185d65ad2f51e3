"""Gathers what the lowering and an engine find in a recording. A fault that recurs is one finding with a count."""

from msgspec import Struct
from msgspec.structs import replace

from ..documents import Fix, Mode, RecordingVerdict, Unchecked, Violation, Witness
from ..documents.ranges import merge_spans
from ..rules import RULES
from ..trace.findings import Fault, Party, is_race
from ..trace.ops import Create
from ..waivers import Waivers, as_one_word
from .fixes import fix_for
from .shaders import OWN_TEXEL, RANGE, SLOTS, VIEW
from .stencils import are_apart
from .steps import Description, Flaw, Misuse, Notes, Run, Step
from .wording import call_name, describe, describe_call, describe_party, labels_of, resource_name

MOST_FINDINGS = 10_000
"""Distinct ones. Any more are only counted."""

_CONTENTS = ("layout.discarded", "layout.not-stored", "ownership.not-owned")
_SAYINGS = {
    "layout.use": "{later} finds {what} in {layout}, not in {named}",
    "layout.old": "{later} names the wrong old layout: {what} is in {layout}",
    "layout.final": "{later} finds {what} in {layout}, not in PRESENT_SRC",
    "layout.discarded": "{later} reads {what}, but {earlier} has discarded its contents",
    "layout.not-stored": "{later} reads {what}, but {earlier} did not keep its contents",
    "ownership.not-owned": "{later} reads {what}, but no release and acquire brought its contents to that queue family",
    "ownership.unmatched": "{later} finds no pending release of {what} with the same range, families and layouts",
    "ownership.unordered": "{later} takes {what}, but is not ordered after {earlier}",
    "order.reversed": "{earlier} and then {later} touch {what}, against the order of the graph's list",
    "alias.live": "{later} needs the contents or the layout of {what}, but {earlier} has overwritten that memory",
}


class Finding(Struct):
    first: Fault | Flaw
    count: int = 0
    latest: object = None
    witness: Witness | None = None


class Findings:
    def __init__(self, waivers: Waivers) -> None:
        self.notes = Notes(self.add_flaw)
        self.by_name: dict[str, Finding] = {}
        self._suspects: set[int] = set()
        self._guilty: set[int] = set()
        self.read_and_stored: set[int] = set()
        """The attachments that a fragment shader reads in the subpass that stores them, as far as is known."""
        self._waivers = waivers
        self._latest_loose: object = None

    @property
    def suspects(self) -> set[int]:
        """The resources of races that `Notes.narrowed` might clear. A wrong layout holds for all of a view."""
        return (self._suspects | self.read_and_stored) - self._guilty

    def needs_every_pair(self, resource: Create) -> bool:
        """Whether one of its races may be let pass, and not an earlier one of the same sort.

        A resource is named only after it is made, so a waiver could be for any.
        """
        return self._waivers.names_findings or resource.about.origin.index in self.read_and_stored

    def add_flaw(self, flaw: Flaw) -> None:
        about = [resource_name(flaw.about)] if flaw.about else []
        name = as_one_word(":".join([flaw.rule, *about, *(call_name(step, None) for step in flaw.steps)]))
        if not self._waivers.waives(flaw.rule, name):
            self._count(name, flaw, flaw.steps[-1].index)

    def lets_pass(self, fault: Fault) -> bool:
        """Whether it is waived, or no violation since it rests on what the recording does not show."""
        fault.rule = _rule_of(fault)
        if self.notes.narrowed and (are_apart(fault) or self._is_stored_after_its_read(fault)):
            return True
        loose = fault.loose or _both_append(fault) or _works_in_place(fault)
        if doubt := f"a possible race, where {loose}" if loose else _doubt(fault):
            if self._latest_loose != (occurrence := (fault.positions[1], doubt)):
                self._latest_loose = occurrence
                self.notes.unchecked[doubt] += 1
            return True
        return bool(self._waivers) and self._waivers.waives(fault.rule, name_of(fault))

    def _is_stored_after_its_read(self, fault: Fault) -> bool:
        is_known = fault.resource is not None and fault.resource.about.origin.index in self.read_and_stored
        return is_known and _read_before_its_store(fault) == OWN_TEXEL

    def add(self, fault: Fault) -> bool:
        """Returns whether it is let pass."""
        if self.lets_pass(fault):
            return True
        self.keep(fault)
        return False

    def keep(self, fault: Fault) -> Finding | None:
        for party in fault.earlier, fault.later:
            if party and party.resource and party.mode and _can_narrow(party.mode):
                (self._suspects if is_race(fault.rule) else self._guilty).add(party.resource.about.origin.index)
        if fault.resource and _read_before_its_store(fault):
            self.read_and_stored.add(fault.resource.about.origin.index)
        return self._count(name_of(fault), fault, fault.positions[1])

    def _count(self, name: str, first: Fault | Flaw, occurrence: int) -> Finding | None:
        if name not in self.by_name and len(self.by_name) >= MOST_FINDINGS:
            self.notes.unchecked[f"findings beyond the first {MOST_FINDINGS:,}"] += 1
            return None
        finding = self.by_name.setdefault(name, Finding(first))
        finding.count, finding.latest = finding.count + (finding.latest != occurrence), occurrence
        if (
            isinstance(first, Fault)
            and isinstance(kept := finding.first, Fault)
            and kept is not first
            and finding.count == 1
        ):
            kept.spans += first.spans * (kept.resource is first.resource)
        return finding

    def verdict(self) -> RecordingVerdict:
        violations = [
            replace(self._violation(name, each.first), count=each.count, witness=each.witness)
            for name, each in self.by_name.items()
        ]
        violations.sort(key=lambda violation: not is_race(violation.rule))
        unchecked = tuple(Unchecked(*each) for each in self.notes.unchecked.most_common() if each[1])
        return RecordingVerdict(
            not violations, tuple(violations), not (violations or unchecked or self._waivers.waived), unchecked
        )

    def _violation(self, name: str, found: Fault | Flaw) -> Violation:
        if isinstance(found, Flaw):
            *earlier, last = map(describe_call, found.steps)
            message = f"{last} {found.text}" + (f": {describe(found.about)}" if found.about else "")
            message += f", after {earlier[0]}" if earlier else ""
            return _placed(
                Violation(found.rule, message, name, fix=Fix(found.fix)), found.about, [(s, None) for s in found.steps]
            )
        parties = [party for party in (found.earlier, found.later) if party]
        if isinstance(misuse := found.about, Misuse):
            first, second = (describe_call(party.step, party.context) for party in (parties[0], parties[-1]))
            about, message, fix = misuse.about, f"{second} {misuse.text} {first}: {describe(misuse.about)}", misuse.fix
        else:
            assert found.resource
            about, message = found.resource.about, _message(found) + found.why_not_twins
            fix = fix_for(found, version_2=self.notes.uses_synchronization2)
        assumes = "; ".join(dict.fromkeys(party.mode.assumes for party in parties if party.mode and party.mode.assumes))
        if any(party.step.is_empty for party in parties):
            assumes = "; ".join(filter(None, [assumes, "that the command does some work, although a count of it is 0"]))
        queues = tuple(dict.fromkeys(party.queue.name for party in parties))
        violation = Violation(found.rule, message, name, queues=queues, fix=Fix(fix), assumes=assumes)
        return _placed(violation, about, [(party.step, party.context) for party in parties])


def _can_narrow(mode: Mode) -> bool:
    return mode.assumes == RANGE or (mode.assumes == VIEW and mode.access[0].startswith("SHADER_STORAGE"))


def _read_before_its_store(fault: Fault) -> str:
    """What is assumed of a fragment shader's read of an attachment, if that races with the store of the same subpass.

    A store follows the fragments that cover its sample (`renderpass-store-operations`), but not the others.
    """
    read, store = fault.earlier, fault.later
    if not (read and read.mode and store and store.mode and fault.rule == "hazard.write-after-read"):
        return ""
    places = [(party.context, party.step.instance, party.step.subpass) for party in (read, store)]
    is_such = read.mode.stage == "FRAGMENT_SHADER" and store.mode.attachment == "store" and places[0] == places[1]
    return read.mode.assumes * (is_such and read.resource is store.resource)


def name_of(fault: Fault) -> str:
    about = fault.about.about if isinstance(fault.about, Misuse) else fault.resource and fault.resource.about
    calls = (call_name(party.step, party.context) for party in (fault.earlier, fault.later) if party)
    return as_one_word(":".join([fault.rule, resource_name(about), *calls]))  # type: ignore[arg-type]


def _rule_of(fault: Fault) -> str:
    """A trace has the presentation engine write, so that nothing can overlap it. To a program, it reads."""
    if fault.rule == "hazard.write-after-write" and fault.earlier and fault.later:
        earlier, later = (party.actor in ("present", "outside") for party in (fault.earlier, fault.later))
        if earlier != later:
            return "hazard.write-after-read" if earlier else "hazard.read-after-write"
    return fault.rule


def _both_append(fault: Fault) -> str:
    """A counter hands out each index once until it is reset, and a reset between the two would have ordered them."""
    appends = (party and party.mode and party.mode.assumes == SLOTS for party in (fault.earlier, fault.later))
    is_excused = fault.rule == "hazard.write-after-write" and not fault.ordered and all(appends)
    return "two commands write at indices that come from an atomic counter" * is_excused


def _works_in_place(fault: Fault) -> str:
    """Each invocation may keep to its own element, as it may when a command is given one buffer twice."""
    if not fault.is_within_a_command:
        return ""
    parties = [party for party in (fault.earlier, fault.later) if party]
    places = [party.resource.about.memory for party in parties if party.resource and not party.resource.aspects]
    are_alike = len(places) == 2 and places[0] == places[1]
    is_excused = are_alike and any(party.mode and "SHADER_STORAGE_WRITE" in party.mode.access for party in parties)
    return "a shader works in place, through two buffers that are bound to the same bytes" * is_excused


def _doubt(fault: Fault) -> str:
    """Some findings would go away if there were one more access between the two calls."""
    needs_contents = fault.rule in _CONTENTS or (
        fault.rule == "alias.live" and fault.resource and not fault.resource.aspects
    )
    if not (
        fault.resource
        and fault.earlier
        and fault.later
        and (needs_contents or fault.rule == "hazard.write-not-visible")
    ):
        return ""
    if fault.rule == "layout.not-stored" and all(
        party.mode and party.mode.attachment == "load" for party in (fault.earlier, fault.later)
    ):
        return "a pass loads what an earlier pass's load did not care about, and may or may not draw over it"
    if _may_hide_an_access(fault.resource.about, fault.earlier.context, fault.later.context) or (
        needs_contents and fault.resource.about.is_mapped() and not fault.resource.aspects
    ):
        return "a finding that an access which the recording does not show would explain"
    return ""


def _may_hide_an_access(about: Description, first: Run | None, second: Run | None) -> bool:
    if not (first and second):
        return False
    before, after = first.unseen_before, second.unseen_after
    return after.on_images > before.on_images if about.is_opaque else after.commands > before.commands


def _placed(violation: Violation, about: Description | None, calls: list[tuple[Step, Run | None]]) -> Violation:
    indices = [step.index for step, _ in calls] + [run.submission.index for _, run in calls if run and run.submission]
    indices += [step.executed_by for step, _ in calls if step.executed_by is not None]
    labels = tuple(" > ".join(labels_of(step, run)) for step, run in calls)
    return replace(
        violation,
        anchor=RULES[violation.rule].anchor,
        resource=(about.name or describe(about).removeprefix("the ")) if about else None,
        calls=tuple(dict.fromkeys(indices)),
        labels=labels if any(labels) else (),
    )


def _message(fault: Fault) -> str:
    assert fault.resource and fault.later
    is_whole = merge_spans(fault.spans) == merge_spans(fault.resource.whole)
    part = "" if is_whole else fault.resource.about.locate(tuple(fault.spans))
    what = describe(fault.resource.about) + f", {part}," * bool(part)
    with_queue = fault.earlier is not None and fault.earlier.queue is not fault.later.queue
    earlier, later = (party and describe_party(party, with_queue=with_queue) for party in (fault.earlier, fault.later))
    if saying := _SAYINGS.get(fault.rule):
        named = (fault.later.mode and fault.later.mode.layout) or "the layout that it names"
        text = saying.format(earlier=earlier, later=later, what=what, layout=fault.layout, named=named)
        return text.replace(",,", ",")
    assert fault.earlier and fault.earlier.resource
    pair = f"{earlier} {_verb(fault.earlier)} {what} and {later} {_verb(fault.later, fault.rule)} it"
    if fault.earlier.resource is not fault.resource:
        pair = (
            f"{earlier} {_verb(fault.earlier)} {describe(fault.earlier.resource.about)} and "
            f"{later} {_verb(fault.later)} {what} in the same memory"
        )
    if fault.rule == "hazard.write-not-visible":
        return f"{pair}; the first write is made available, but not visible to the second"
    return (
        f"{pair}; they are ordered, but the write is not made available and then visible"
        if fault.ordered
        else f"{pair}, but nothing orders them"
    )


def _verb(party: Party, rule: str = "") -> str:
    if party.actor in ("present", "outside"):
        return "presents" if party.actor == "present" else "reads"
    return "writes" if party.writes and rule != "hazard.read-after-write" else "reads"
