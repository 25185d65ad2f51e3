"""Put the requested barriers into as few `vkCmdPipelineBarrier2` calls as the order of the tasks allows.

An entry may go in any call between its last source and its step. So it goes into the latest call if that is late
enough, and a new call is opened only if not. A request is dropped when semaphores already order all its sources.
"""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from syncproof_model.documents import Command, ResolvedGraph
from syncproof_model.tables.stages import ALL_COMMANDS, HOST

from ..optimizations.chains import Chains
from ..usage import NOTHING, Usage, as_source, cached, combine
from .entries import PendingEntry, write_entries
from .packets import Block
from .steps import BarrierRequest

_ON_HOST = (HOST,)


class _OpenCall(msgspec.Struct):
    """The latest call of a packet, which can still take entries."""

    position: int
    """It comes before the step at this position, and after all earlier ones."""
    index: int
    """Its place among the packet's commands."""
    entries: list[PendingEntry] = []


class BarrierWriter:
    """Writes the commands of one timeline's packets. It must be given them in order."""

    def __init__(self, graph: ResolvedGraph, timeline: int, image_barriers: bool) -> None:
        self._graph, self._timeline, self._image_barriers = graph, timeline, image_barriers
        self._chains = Chains()
        self._commands: list[Command] = []
        self._call: _OpenCall | None = None

    def commands(self, packet: Block) -> tuple[Command, ...]:
        self._commands = []
        ordered_until = packet.clock[self._timeline] if packet.steps else 0  # by semaphores, through other timelines
        for step in packet.steps:
            if step.before:
                self._place(step.before, step.position, ordered_until)
            if step.task is not None:
                self._commands.append(Command(self._graph.tasks[step.task].id))
        self._place([request for step in packet.steps for request in step.after], packet.end + 1, ordered_until)
        self._close_call()
        return tuple(self._commands)

    def _place(self, requests: Sequence[BarrierRequest], position: int, ordered_until: int) -> None:
        """Put requests into a call that comes before `position`."""
        entries = [entry for request in requests if (entry := self._entry_for(request, ordered_until))]
        if entries:
            self._make_aliases_available(entries, position)
            self._add_to_call(entries, position)

    def _entry_for(self, request: BarrierRequest, ordered_until: int) -> PendingEntry | None:
        """None if the request needs no entry. Semaphores never make writes visible to the host."""
        destination, to_host = request.destination, request.destination.stages == _ON_HOST
        is_required = to_host or request.change is not None
        sources, usages, after = [], [], ordered_until
        for source in request.sources:
            if source.timeline == self._timeline and (source.position > ordered_until or to_host):
                after = source.position if source.position > after else after
                # Members of one access group need no order, and a source without stages is in order already.
                in_one_group = source.usage.group is not None and source.usage.group == destination.group
                if source.usage.stages and (is_required or not in_one_group):
                    sources.append(source)
                    usages.append(source.usage)
        if sources:
            source_side = as_source(tuple(usages))
        elif is_required:  # whatever it follows, a wait has ordered
            source_side = _chained_to(destination) if request.sources else NOTHING
        else:
            return None
        return PendingEntry(request, sources, source_side, after, is_required)

    def _make_aliases_available(self, entries: Sequence[PendingEntry], position: int) -> None:
        """A transition must not overtake writes to its memory through another resource.

        On the stricter reading of the specification, a barrier on one resource does not make those available. So a
        global entry does that in an earlier call, and the transition chains to it.
        """
        global_entries = []
        for entry in entries:
            change = entry.request.change
            if entry.source.through_alias and not entry.source.available and change and change.new_layout:
                chained = _chained_to(entry.request.destination)
                if self._chains.makes_visible(entry.sources, entry.request.destination):
                    entry.source = combine(entry.source, chained)
                else:
                    global_entries.append(replace(entry, is_required=False))
                    entry.source = chained
        if global_entries:
            self._add_to_call(global_entries, position)
            self._open_call(position)

    def _add_to_call(self, entries: list[PendingEntry], position: int) -> None:
        call = self._call
        if call is None or call.position <= max([entry.after for entry in entries]):
            call = self._open_call(position)
        call.entries += entries

    def _open_call(self, position: int) -> _OpenCall:
        self._close_call()
        self._call = _OpenCall(position, len(self._commands))
        self._chains.add_call(position)
        return self._call

    def _close_call(self) -> None:
        call, self._call = self._call, None
        if call and (entries := write_entries(call.entries, self._chains, self._image_barriers)):
            self._commands.insert(call.index, Command(None, entries))


@cached
def _chained_to(destination: Usage) -> Usage:
    """A source side that chains to an earlier wait or barrier for `destination`, and waits for no other stage."""
    return Usage(ALL_COMMANDS if destination.stages in ((), _ON_HOST) else destination.stages)
