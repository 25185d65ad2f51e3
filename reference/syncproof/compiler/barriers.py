"""Pass 12: turn requirements into barrier calls.

An entry may go in any call between its last source and its step. Taking the latest call that exists, and opening a new
one only when there is none, gives the fewest calls for the order of the tasks.

An entry is left out when semaphores already order its sources, or when other entries do its job.
"""

from functools import lru_cache

import msgspec

from syncproof_model.documents import Barrier, Command, ResolvedGraph
from syncproof_model.documents.ranges import Span
from syncproof_model.tables.accesses import is_write
from syncproof_model.tables.stages import ALL_COMMANDS, named_stages

from .chains import Chains, link_of
from .claims import Copy
from .entries import entries_for
from .packets import Draft
from .steps import Layouts, Requirement
from .usage import NOTHING, Usage, as_source, combine

_Sources = list[tuple[int, Usage]]
_ALL_EARLIER = Usage(ALL_COMMANDS)


class _Call(msgspec.Struct):
    position: int
    """It comes before the step at this position, and after all earlier ones."""
    slot: int
    """Its place among the packet's commands."""
    fixed: list[tuple[Requirement, Usage]] = []
    """Transitions, transfers and barriers towards the host, with their source sides. Nothing can stand for them."""
    memory: list[tuple[Requirement, Usage, _Sources]] = []
    execution: list[tuple[_Sources, Usage]] = []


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
            for requirement in step.before:
                self._place(requirement, step.position, draft.covered)
            if step.task is not None:
                self._commands.append(Command(self._graph.tasks[step.task].id))
        for step in draft.steps:
            for requirement in step.after:
                self._place(requirement, draft.steps[-1].position + 1, draft.covered, trailing=True)
        self._close()
        return tuple(filter(None, self._commands))

    def _place(self, requirement: Requirement, position: int, covered: int, trailing: bool = False) -> None:
        lane, destination = self._lane, requirement.destination
        changes = requirement.layouts or requirement.families
        if trailing and not changes:  # no semaphore shows anything to the host
            covered = min([at for _, at, _ in requirement.sources]) - 1
        sources, usages, newest = [], [], covered
        for other, at, usage in requirement.sources:
            if other == lane and at > covered:
                newest = at if at > newest else newest
                is_twin = usage.sharing is not None and usage.sharing == destination.sharing
                if usage.stages and (changes or not is_twin):
                    sources.append((at, usage))
                    usages.append(usage)
        if not (sources or changes or trailing):
            return
        source = as_source(tuple(usages))
        call = self._call
        if call is None or newest >= call.position:
            call = self._open(position)

        if changes or trailing:
            if requirement.layouts and not source.flushed:
                # A transition may not flush what was written through an alias, on the stricter reading.
                if self._chains.shows(sources, destination):
                    source = combine(source, _chained_to(destination))
                else:
                    call.memory.append((requirement, source, sources))
                    call, source = self._open(position), _chained_to(destination)
            elif requirement.sources and not sources:
                source = _chained_to(destination) if changes and destination.stages else _ALL_EARLIER
            call.fixed.append((requirement, source))
        elif source.writes:
            call.memory.append((requirement, source, sources))
        else:
            call.execution.append((sources, destination))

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
        for requirement, source in call.fixed:
            copy, destination = requirement.copy, requirement.destination
            cells = requirement.box or (copy.cells(requirement.start, requirement.end),)
            if requirement.families:  # the two halves must name the same range, so they are never joined with others
                transfers += entries_for(copy, cells, source, destination, requirement.layouts, requirement.families)
            else:
                ranges.setdefault((copy, source, destination, requirement.layouts), []).extend(cells)
                self._chains.add(link_of(source, destination, False))

        entries = self._global_entry(call)
        for requirement, source, sources in call.memory:
            copy, destination = requirement.copy, requirement.destination
            if not self._is_global(copy, source) and not self._is_shown(call, sources, destination):
                ranges.setdefault((copy, source, destination, None), []).append(
                    copy.cells(requirement.start, requirement.end)
                )
                self._chains.add(link_of(source, destination, False))
        for (copy, source, destination, layouts), spans in ranges.items():
            entries += entries_for(copy, spans, source, destination, layouts, None)
        entries += transfers + self._execution_entry(call)
        if entries:
            self._commands[call.slot] = Command(None, tuple(entries))

    def _is_global(self, copy: Copy, source: Usage) -> bool:
        kind = copy.resource.kind
        return source.through_alias or kind == "domain" or (kind == "image" and not self._image_barriers)

    def _is_shown(self, call: _Call, sources: _Sources, destination: Usage) -> bool:
        """Whether global entries show the writes among `sources`. If so, its reads are left to be ordered."""
        if not self._chains.shows(sources, destination):
            return False
        call.execution.append((sources, destination))
        return True

    def _global_entry(self, call: _Call) -> list[Barrier]:
        wanted = [
            (source, requirement.destination)
            for requirement, source, sources in call.memory
            if self._is_global(requirement.copy, source) and not self._is_shown(call, sources, requirement.destination)
        ]
        if not wanted:
            return []
        source, destination = as_source(tuple(dict.fromkeys(source for source, _ in wanted))), NOTHING
        for _, other in wanted:
            destination = combine(destination, other)
        return self._add_global(source, destination)

    def _execution_entry(self, call: _Call) -> list[Barrier]:
        unordered = {
            (stage, later)
            for sources, destination in call.execution
            for at, usage in sources
            for stage in usage.stages
            for later in _stages_to_hold(usage.writes, destination)
            if not self._chains.orders(stage, at, later)
        }
        if not unordered:
            return []
        first, second = (Usage(tuple(sorted(set(stages)))) for stages in zip(*unordered, strict=True))
        return self._add_global(first, second)

    def _add_global(self, source: Usage, destination: Usage) -> list[Barrier]:
        self._chains.add(link_of(source, destination, True))
        return [Barrier(None, source.stages, source.access, destination.stages, destination.access)]


@lru_cache(maxsize=4096)
def _chained_to(destination: Usage) -> Usage:
    """A source side that chains to an earlier wait or barrier for `destination`, and waits for no other stage."""
    return Usage(destination.stages)


@lru_cache(maxsize=4096)
def _stages_to_hold(after_write: bool, destination: Usage) -> list[str]:
    """After a read, only the stages that write have to wait."""
    writing = {stage for stage, access in destination.kinds if is_write(access)}
    return [stage for stage in destination.stages if after_write or not writing.isdisjoint(named_stages([stage]))]
