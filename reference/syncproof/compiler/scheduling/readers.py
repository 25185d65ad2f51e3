"""Readers need no order, but an exclusive range stays with one family until its last reader there is finished.

So two readers on different families cannot overlap, although the dependency graph has no edge between them. The same
goes for `concurrent` writers.
"""

from collections.abc import Sequence

from syncproof_model.documents import Queue
from syncproof_model.documents.intervals import Labelled

from ..dependencies import TrackedResource, Uses

_NOBODY: tuple[int | None, float] = None, 0


class Readers:
    def __init__(self, queues: Sequence[Queue], uses: Uses) -> None:
        has_families = len({queue.family for queue in queues}) > 1
        self._last = {each: each.line_of(_NOBODY) for each in uses.resources if has_families and _is_contested(each)}
        """For each cell, the family and the finish of its last reader."""
        self._uses_of = uses.of_task

    def held_until(self, tasks: Sequence[int], family: int | None) -> float:
        """When the other families let go of all that these tasks read."""
        until = 0.0
        for task in tasks:
            for use in self._uses_of[task]:
                if use.usage.group and use.resource in self._last:
                    for piece in self._last[use.resource].within(use.start, use.end):
                        holder, finish = piece.value
                        if finish > until and holder != family:
                            until = finish
        return until

    def add(self, task: int, family: int | None, finish: float) -> None:
        for use in self._uses_of[task]:
            if use.usage.group and use.resource in self._last:
                self._last[use.resource].paint(Labelled(use.start, use.end, (family, finish)))


def _is_contested(resource: TrackedResource) -> bool:
    """Whether it has one owner at a time, and several uses that may need no order."""
    return resource.has_owner and len([use for use in resource.uses if use.mode.concurrent or not use.mode.writes]) > 1
