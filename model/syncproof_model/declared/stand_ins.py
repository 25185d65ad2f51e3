"""Declared uses, in place of the accesses that calls do not show."""

from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from ..documents import Mode, ResolvedGraph
from ..plans.passes import Uses, split_stores
from ..trace.ops import Use
from .findings import STANDS_IN, UNMADE, DeclaredFindings
from .frames import TaskRun
from .hints import Reach
from .objects import Objects

_BY_NAMING = "that the order in which objects got one name tells which of them a frame uses"


class StandIns:
    def __init__(self, graph: ResolvedGraph, objects: Objects, findings: DeclaredFindings) -> None:
        self._graph, self._objects, self._findings = graph, objects, findings
        self._within: dict[tuple[int, Reach], list[Use]] = {}

    def within(self, task: int, reach: Reach) -> list[Use]:
        """The part of the task's uses that the command could make. None, if it writes and they do not."""
        if (task, reach) not in self._within:
            found = [
                replace(use, mode=mode)
                for use in self._graph.uses[task]
                if self._graph.resources[use.resource].kind in reach.kinds
                and (mode := _part_of(use.mode, reach.stage, reach.accesses))
            ]
            self._within[task, reach] = found if not reach.writes or any(use.mode.writes for use in found) else []
        return self._within[task, reach]

    def unmade(self, run: TaskRun, *, in_a_pass: bool) -> tuple[Uses, Uses]:
        """Its uses of the resources that none of its commands has touched: before any store operations, and those.

        Within a render pass, the attachments are left to the pass's own load and store operations.
        """
        touched = set(run.touched.values())
        uses = [use for use in self._graph.uses[run.task] if use.resource not in touched]
        parts = split_stores([use for use in uses if not (in_a_pass and _is_attachment(use.mode))])
        before, stores = (tuple(replace(use, mode=_as_unmade(use.mode)) for use in part) for part in parts)
        return before, stores

    def made(self, declared: Iterable[Use], run: TaskRun) -> tuple[list[Use], list[int]]:
        """The uses of real objects, and those of the objects whose contents the frame does not inherit."""
        uses, fresh, objects = [], [], self._objects
        for use in declared:
            if (thing := objects.meant(use.resource, run.frame, previous=use.previous)) is None:
                self._findings.lacks_object(use.resource, objects.count(use.resource))
                continue
            if objects.is_guessed(use.resource):
                self._findings.trusted[_BY_NAMING] += 1
            if thing.touch(run):
                fresh.append(thing.number)
            if thing.number in run.moved:
                use = replace(use, mode=_in_any_state(use.mode))
            if spans := thing.cells(use.spans):
                uses.append(Use(thing.number, spans, use.mode))
                run.written.update([thing.number] * bool(use.mode.writes))
        return uses, fresh


@cache
def _part_of(mode: Mode, stage: str, accesses: frozenset[str]) -> Mode | None:
    reads, writes = (
        frozenset(kind for kind in kinds if kind[0] == stage and kind[1] in accesses)
        for kinds in (mode.reads, mode.writes)
    )
    if not (reads or writes):
        return None
    access = mode.access if mode.concurrent else tuple(sorted(name for _, name in reads | writes))
    return replace(
        mode, stage=stage, access=access, stages=frozenset({stage}), reads=reads, writes=writes, assumes=STANDS_IN
    )


def _is_attachment(mode: Mode) -> bool:
    return any("ATTACHMENT" in access for access in mode.access)


@cache
def _as_unmade(mode: Mode) -> Mode:
    return replace(mode, assumes=UNMADE)


@cache
def _in_any_state(mode: Mode) -> Mode:
    """After a task's own transition, its declared layout says nothing."""
    return replace(mode, any_layout=True, needs_contents=False)
