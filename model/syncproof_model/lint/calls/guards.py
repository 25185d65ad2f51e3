"""The dependencies that may protect what a trace does not show.

An access that is not shown may conflict with anything. Only the host's own waits keep it apart from a dependency: once
the host has waited for a queue, all that it submits follows that queue's work, and sees its writes, whatever lint says.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate

from ...recordings.subpasses import BY_REGION
from ...trace import ops
from ...trace.scopes import EVERYTHING
from .excerpts import TRIMMED, Excerpt
from .survey import Survey

Stretch = tuple[int, int]
"""The first and the last of some positions."""

_PLACED = (TRIMMED, BY_REGION, "the host's accesses to mapped memory")
_IN_THE_TRACE = ("a possible race, where", "a finding that an access", "a pass loads what")
_OF_THE_FILE = ("the recording is cut short", "a shader or other file")


def unplaced_reasons(excerpt: Excerpt) -> list[str]:
    """What is unchecked, and could be anywhere. Any dependency may protect it."""
    return [
        each.reason
        for each in excerpt.verdict.unchecked
        if not (each.reason in excerpt.notes.missed or each.reason.startswith(_PLACED + _IN_THE_TRACE + _OF_THE_FILE))
    ]


def near_the_unseen(survey: Survey) -> Iterator[Stretch]:
    """Chains through events, or through a wait that several signals may meet, are not followed. So they count too."""
    unseen = {
        position
        for position, op in enumerate(survey.trace)
        if (isinstance(op, ops.Submit) and op.context and op.context.unseen_after != op.context.unseen_before)
        or (isinstance(op, ops.Barrier) and op.opens)
        or (isinstance(op, ops.Close) and len(op.opens) > 1)
        or any(each.is_by_region for each in survey.stated.get(position, ()))
    }
    return _near(survey, unseen, ())


def near_the_edges(survey: Survey) -> Iterator[Stretch]:
    starts = {submit.queue: position for position, submit in reversed(list(enumerate(survey.submits)))}
    cut = {position for position in survey.part.cut if is_device(survey.submits[position].queue)}
    past = [start for queue, start in starts.items() if survey.part.has_past and is_device(queue)]
    return _near(survey, {len(survey.trace)}, {*past, *cut})


def covered(stretches: Iterable[Stretch], size: int) -> Sequence[int]:
    """For each position, how many of the stretches hold it."""
    steps = [0] * (size + 2)
    for first, last in stretches:
        steps[first] += 1
        steps[last + 1] -= 1
    return list(accumulate(steps))


def is_device(queue: ops.Queue) -> bool:
    return queue.number >= 0


def _near(survey: Survey, unseen: Collection[int], only_earlier: Collection[int]) -> Iterator[Stretch]:
    """What stands for `only_earlier` precedes the whole trace, so no dependency leads to it."""
    host: dict[ops.Queue, int] = {}
    """Up to where the host has waited for each queue."""
    known: dict[ops.Queue, dict[ops.Queue, int]] = defaultdict(dict)
    signals: dict[ops.Open, tuple[ops.Queue, int, dict[ops.Queue, int]]] = {}
    busy: dict[ops.Queue, list[int]] = defaultdict(list)
    latest: dict[ops.Queue, int] = {}

    def unfinished_since(finished: dict[ops.Queue, int], position: int) -> int:
        rests = ((own, bisect_right(own, finished.get(queue, -1))) for queue, own in busy.items())
        return min((own[start] for own, start in rests if start < len(own)), default=position)

    for position, (op, submit) in enumerate(zip(survey.trace, survey.submits, strict=True)):
        queue = submit.queue
        if isinstance(op, ops.Open) and op.scope is EVERYTHING:
            signals[op] = queue, position, host
        elif isinstance(op, ops.Close) and len(op.opens) == 1 and op.opens[0] in signals:
            source, signalled, knowledge = signals[op.opens[0]]
            if queue.is_host:
                host = host | {source: max(signalled, host.get(source, -1))}
            elif source.is_host and op.step is None:
                known[queue] = knowledge
        if position in unseen:
            yield unfinished_since(known[queue], position), position
        if is_device(queue) and (position in unseen or position in only_earlier):
            latest[queue] = position
        if is_device(queue) and (isinstance(op, ops.Work | ops.Barrier) or position in survey.stated):
            busy[queue].append(position)
            if any(known[queue].get(other, -1) < since for other, since in latest.items()):
                yield position, position
    if len(survey.trace) in unseen:
        yield unfinished_since(host, len(survey.trace)), len(survey.trace)
