"""Pass 12: turn requirements into barrier calls.

An entry may go in any call between its last source and its step. Taking the latest call that exists, and opening a new
one only when there is none, gives the fewest calls for the order of the tasks.

An entry is left out when semaphores already order its sources, or when other entries do its job.
"""

from functools import lru_cache, reduce

import msgspec
from msgspec.structs import replace

from syncproof_model.documents import Barrier, Command, ResolvedGraph
from syncproof_model.documents.ranges import Span
from syncproof_model.tables.accesses import is_write
from syncproof_model.tables.stages import ALL_COMMANDS, HOST, named_stages

from .chains import Chains, link_of
from .claims import Copy
from .entries import entries_for
from .packets import Draft
from .steps import Layouts, Requirement
from .usage import NOTHING, Usage, as_source, combine

_Sources = list[tuple[int, Usage]]
_ON_HOST = (HOST,)


class _Wanted(msgspec.Struct, gc=False):
    """A requirement, with those of its sources that only a barrier can order."""

    requirement: Requirement
    sources: _Sources
    source: Usage
    """All of them, as the source side of an entry."""
    newest: int
    """The entry must come after this position."""


class _Call(msgspec.Struct):
    position: int
    """It comes before the step at this position, and after all earlier ones."""
    slot: int
    """Its place among the packet's commands."""
    fixed: list[_Wanted] = []
    """Transitions, transfers and barriers towards the host. Nothing else can stand for them."""
    memory: list[_Wanted] = []
    execution: list[_Wanted] = []


class BarrierWriter:
    """Writes the commands of one queue's packets, in order."""

    def __init__(self, graph: ResolvedGraph, lane: int, image_barriers: bool) -> None:
        self._graph, self._lane, self._image_barriers = graph, lane, image_barriers
        self._chains = Chains()
        self._commands: list[Command | None] = []
        self._call: _Call | None = None

    def commands(self, draft: Draft) -> tuple[Command, ...]:
        self._commands = []
        for step in draft.steps:
            if step.before:
                self._place(step.before, step.position, draft.covered)
            if step.task is not None:
                self._commands.append(Command(self._graph.tasks[step.task].id))
        trailing = [requirement for step in draft.steps for requirement in step.after]
        self._place(trailing, draft.steps[-1].position + 1, draft.covered)
        self._close()
        return tuple(filter(None, self._commands))

    def _place(self, requirements: list[Requirement], position: int, covered: int) -> None:
        wanted = [found for requirement in requirements if (found := self._wanted(requirement, covered))]
        if not wanted:
            return
        if unflushed := [
            item
            for item in wanted
            if item.source.through_alias and not item.source.flushed and item.requirement.layouts
        ]:
            self._flush_aliases(unflushed, position)
        call = self._call_for(wanted, position)
        for item in wanted:
            if _is_fixed(item.requirement):
                call.fixed.append(item)
            else:
                (call.memory if item.source.writes else call.execution).append(item)

    def _wanted(self, requirement: Requirement, covered: int) -> _Wanted | None:
        destination, fixed = requirement.destination, _is_fixed(requirement)
        sources, usages, newest = [], [], covered
        for lane, at, usage in requirement.sources:
            if lane == self._lane and (at > covered or destination.stages == _ON_HOST):
                newest = at if at > newest else newest
                if usage.stages and (fixed or usage.sharing is None or usage.sharing != destination.sharing):
                    sources.append((at, usage))
                    usages.append(usage)
        if sources:
            return _Wanted(requirement, sources, as_source(tuple(usages)), newest)
        if fixed:
            return _Wanted(requirement, sources, _chained_to(destination) if requirement.sources else NOTHING, newest)
        return None

    def _flush_aliases(self, transitions: list[_Wanted], position: int) -> None:
        """On the stricter reading, a barrier on one resource does not flush what was written through another.

        So a global entry does that, in a call before the transition's.
        """
        flushes = []
        for item in transitions:
            chained = _chained_to(item.requirement.destination)
            if self._chains.shows(item.sources, item.requirement.destination):
                item.source = combine(item.source, chained)
            else:
                flushes.append(replace(item))
                item.source = chained
        if flushes:
            self._call_for(flushes, position).memory += flushes
            self._open(position)

    def _call_for(self, wanted: list[_Wanted], position: int) -> _Call:
        if self._call is None or max([item.newest for item in wanted]) >= self._call.position:
            return self._open(position)
        return self._call

    def _open(self, position: int) -> _Call:
        self._close()
        self._call = _Call(position, len(self._commands))
        self._commands.append(None)
        self._chains.open_call(position)
        return self._call

    def _close(self) -> None:
        """Write the open call. The widest entries go first, so that the narrower ones can be left out."""
        call, self._call = self._call, None
        if call is None:
            return
        transfers: list[Barrier] = []
        ranges: dict[tuple[Copy, Usage, Usage, Layouts | None], list[Span]] = {}

        def add(item: _Wanted) -> None:
            need = item.requirement
            cells = need.box or (need.copy.cells(need.start, need.end),)
            if need.families:  # the two halves must name the same range, so they are never joined with others
                transfers.extend(
                    entries_for(need.copy, cells, item.source, need.destination, need.layouts, need.families)
                )
            else:
                ranges.setdefault((need.copy, item.source, need.destination, need.layouts), []).extend(cells)
                self._chains.add(link_of(item.source, need.destination, False))

        for item in call.fixed:
            add(item)
        entries = self._global_entry(call)
        for item in call.memory:
            if not self._is_global(item) and not self._is_shown(call, item):
                add(item)
        for (copy, source, destination, layouts), spans in ranges.items():
            entries += entries_for(copy, spans, source, destination, layouts, None)
        entries += transfers + self._execution_entry(call)
        if entries:
            self._commands[call.slot] = Command(None, tuple(entries))

    def _is_global(self, item: _Wanted) -> bool:
        kind = item.requirement.copy.resource.kind
        return item.source.through_alias or kind == "domain" or (kind == "image" and not self._image_barriers)

    def _is_shown(self, call: _Call, item: _Wanted) -> bool:
        """Whether global entries show the writes among its sources. If so, the reads are left to be ordered."""
        if shown := self._chains.shows(item.sources, item.requirement.destination):
            call.execution.append(item)
        return shown

    def _global_entry(self, call: _Call) -> list[Barrier]:
        wanted = [item for item in call.memory if self._is_global(item) and not self._is_shown(call, item)]
        if not wanted:
            return []
        source = as_source(tuple(dict.fromkeys(item.source for item in wanted)))
        return self._add_global(source, reduce(combine, dict.fromkeys(item.requirement.destination for item in wanted)))

    def _execution_entry(self, call: _Call) -> list[Barrier]:
        unordered = {
            (stage, later)
            for item in call.execution
            for at, usage in item.sources
            for stage in usage.stages
            for later in _stages_to_hold(usage.writes, item.requirement.destination)
            if not self._chains.orders(stage, at, later)
        }
        if not unordered:
            return []
        first, second = (Usage(tuple(sorted(set(stages)))) for stages in zip(*unordered, strict=True))
        return self._add_global(first, second)

    def _add_global(self, source: Usage, destination: Usage) -> list[Barrier]:
        self._chains.add(link_of(source, destination, True))
        return [Barrier(None, source.stages, source.access, destination.stages, destination.access)]


def _is_fixed(requirement: Requirement) -> bool:
    return bool(requirement.layouts or requirement.families) or requirement.destination.stages == _ON_HOST


@lru_cache(maxsize=4096)
def _chained_to(destination: Usage) -> Usage:
    """A source side that chains to an earlier wait or barrier for `destination`, and waits for no other stage."""
    return Usage(ALL_COMMANDS if destination.stages in ((), _ON_HOST) else destination.stages)


@lru_cache(maxsize=4096)
def _stages_to_hold(after_write: bool, destination: Usage) -> list[str]:
    """After a read, only the stages that write have to wait."""
    writing = {stage for stage, access in destination.kinds if is_write(access)}
    return [stage for stage in destination.stages if after_write or not writing.isdisjoint(named_stages([stage]))]
