"""What lint found in a recording, in words and as edits to the calls."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ...documents import Document
from ...recordings.fixes import spell
from ...recordings.signals import Wait
from ...recordings.steps import Description, Step
from ...recordings.wording import call_name, describe, describe_call, labels_of, resource_name
from ...tables.names import Mask
from ...trace import ops
from ..advice import AdviceKind
from ..narrowing import made_by
from .mapped import Touch
from .stated import Stated, semaphore_path
from .survey import Habit, Survey
from .weakening import Change

_FRAME_OF_NAME = re.compile(r"VK_(?:PIPELINE_STAGE|ACCESS)_(?:2_)?|_BIT(?:_[A-Z]+)?")
_NEEDLESS: dict[str, AdviceKind] = {
    "barrier": "needless-barrier",
    "wait": "needless-wait",
    "dependency": "needless-dependency",
}


class CallEdit(Document, frozen=True):
    call: int
    path: str
    """In the call's arguments, such as `pDependencyInfo.pMemoryBarriers[0].srcStageMask`. Empty for the call."""
    by: str | None
    """Flags, by their names in C. None removes it."""


class CallAdvice(Document, frozen=True):
    kind: AdviceKind
    message: str
    calls: tuple[int, ...]
    """All that it holds for. The message speaks of the first."""
    count: int
    """How often they run."""
    edits: tuple[CallEdit, ...] = ()
    labels: tuple[str, ...] = ()
    resource: str | None = None


def on_habit(
    survey: Survey, habit: Habit, members: Sequence[Sequence[Stated]], count: int, change: Change
) -> Iterator[CallAdvice]:
    """`members` are all that `change` holds for, and `habit` has the first."""
    first = members[0]
    calls = tuple(dict.fromkeys(member[0].call.index for member in members))
    labels = labels_of(first[0].call, habit.run) if first[0].sort == "barrier" else ()

    def advice(kind: AdviceKind, stated: Stated | None, remark: str, edits: Iterable[CallEdit]) -> CallAdvice:
        """Without `stated`, it is about all the entries."""
        stated = stated or (first[0] if len(first) == 1 else None)
        what = survey.describe(stated, habit.run) if stated else describe_call(first[0].call, habit.run)
        about = survey.about(stated.resource) if stated and stated.resource in survey.resources else None
        resource = resource_field(about) if about else None
        return CallAdvice(kind, f"{what} {remark}", calls, count, tuple(edits), labels, resource)

    kind = _NEEDLESS[first[0].sort]
    if not any(change):
        is_binary = isinstance(first[0].about, Wait) and not first[0].about.semaphore.is_timeline
        edits = (edit for member in members for edit in _removal(member[0], whole=True))
        yield advice(kind, None, "can go" + ", with its signal" * is_binary, edits)
        return
    for number, left in enumerate(change):
        if left is None:
            yield advice(kind, first[number], "can go", (e for each in members for e in _removal(each[number])))
    if narrowed := dict(_narrowing(first, change)):
        edits = (
            CallEdit(member[0].call.index, path, _in_c(path, new, member[0]))
            for member in members
            for path, (_, new) in dict(_narrowing(member, change)).items()
        )
        said = dict.fromkeys(
            _FRAME_OF_NAME.sub("", f"{_field(path)} from {_in_c(path, old, first[0])} to {_in_c(path, new, first[0])}")
            for path, (old, new) in narrowed.items()
        )
        yield advice("wide-mask", None, f"can narrow: {', '.join(said)}", edits)


def on_unshown(survey: Survey, writes: Iterable[Touch]) -> Iterator[CallAdvice]:
    alike: dict[object, list[tuple[int, ops.Use]]] = {}
    for write in writes:
        assert write.use
        step, run = _step_at(survey, write.position), survey.submits[write.position].context
        key = call_name(step, run), resource_name(survey.about(write.use.resource))
        alike.setdefault(key, []).append((write.position, write.use))
    for found in alike.values():
        (position, use), steps = found[0], [_step_at(survey, position) for position, _ in found]
        about, run = survey.about(use.resource), survey.submits[position].context
        stage, access = min(use.mode.writes)
        message = (
            f"{describe_call(steps[0], run)} writes {describe(about)} in mapped memory, and the host waits for it with "
            f"no barrier to HOST; if the host reads it, add one from {stage} / {access} to HOST / HOST_READ"
        )
        calls, count = tuple(dict.fromkeys(step.index for step in steps)), len({position for position, _ in found})
        resource = resource_field(about)
        yield CallAdvice("missing-host-barrier", message, calls, count, (), labels_of(steps[0], run), resource)


def resource_field(about: Description) -> str:
    """As a violation has it."""
    return about.name or describe(about).removeprefix("the ")


def _step_at(survey: Survey, position: int) -> Step:
    op = survey.trace[position]
    assert isinstance(op, ops.Work)
    step: Step = op.step
    return step


def _removal(stated: Stated, *, whole: bool = False) -> Iterator[CallEdit]:
    is_the_call = whole and stated.sort == "barrier" and not stated.is_version_2
    yield CallEdit(stated.call.index, "" if is_the_call else stated.path, None)
    if isinstance(wait := stated.about, Wait) and not wait.semaphore.is_timeline:
        for signal in wait.signals or ():
            assert signal.given
            yield CallEdit(signal.step.index, semaphore_path(signal.given, "Signal"), None)


def _narrowing(member: Sequence[Stated], change: Change) -> Iterator[tuple[str, tuple[Mask, Mask]]]:
    """Each mask that changes: its path, and what it holds before and after."""
    kept = [(stated, left) for stated, left in zip(member, change, strict=True) if left]
    for side in (0, 1):
        is_alike = len({frozenset(stated.masks[side].access) for stated, _ in kept}) == 1
        for stated, left in kept:
            old, new, fields = stated.masks[side], left[side], stated.fields[side]
            if old.stages != new.stages:
                yield fields.stages, (old.stages, new.stages)
            for path, held in fields.access if old != new else ():
                if (wanted := new.access if is_alike else made_by(new.stages, held)) != held:
                    yield path, (held, wanted)


def _field(path: str) -> str:
    return path.rpartition(".")[2].partition("[")[0]


def _in_c(path: str, mask: Mask, stated: Stated) -> str:
    """Before synchronization2, a stage mask cannot be empty."""
    if "Access" in _field(path):
        return "|".join(spell("access", name, stated.is_version_2) for name in mask or ["NONE"])
    nothing = "NONE" if stated.is_version_2 else "TOP_OF_PIPE" if "src" in _field(path) else "BOTTOM_OF_PIPE"
    return "|".join(spell("stage", name, stated.is_version_2) for name in mask or [nothing])
