"""Right plans in styles that the reference compiler never uses, to find a checker's false alarms.

Tasks go to any able queue and images to any legal layout. Each dependency is met in a way drawn for it alone: by an
exact, global or full barrier, by a chain, by availability and visibility in separate calls, or by a stage-limited
semaphore. Packets are submitted in any order that keeps each queue's own, and each release before its
acquire. Nothing is shared with the reference.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import asdict, replace

from syncproof_model.documents import (
    Barrier,
    Graph,
    Mode,
    Plan,
    Queue,
    ResolvedUse,
    Resource,
    Task,
    Topology,
    resolve_graph,
)
from syncproof_model.documents.features import copies_depth, on_device
from syncproof_model.documents.ranges import Span, aspect_at, cell_count, regions_of
from syncproof_model.documents.resources import has_owner, starts_of
from syncproof_model.tables.layouts import UNDEFINED

from ..choices import Choices
from ..features import CONTRACT, EVERYTHING
from ..generate.roles import layouts_for
from .steps import Access, Step, Steps

FEATURES = replace(CONTRACT, rare_uses=True)
"""The graphs that it can plan."""


def foreign_plan(choices: Choices, graph: Graph, topology: Topology) -> Plan:
    resolved = on_device(resolve_graph(graph), ())
    steps = Steps(choices)
    trackers = [
        _Tracker(
            choices, steps, topology, resource, [use for uses in resolved.uses for use in uses if use.resource == n]
        )
        for n, resource in enumerate(resolved.resources)
    ]
    step_of: dict[str, Step] = {}
    for task, uses in zip(resolved.tasks, resolved.uses, strict=True):
        step = step_of[task.id] = Step(_queue_for(choices, task, uses, topology), task=task.id)
        for position, tracker in enumerate(trackers):
            tracker.prepare(step, [use for use in uses if use.resource == position])
        for earlier in task.after:
            steps.follow(step_of[earlier], step)
        steps.add(step)
    for tracker in trackers:
        tracker.finish()
    return Plan(topology.queues, steps.packets())


def _queue_for(choices: Choices, task: Task, uses: Sequence[ResolvedUse], topology: Topology) -> Queue:
    needs = (*task.needs, "graphics") if copies_depth([use.mode for use in uses], ()) else task.needs
    able = (queue for queue in topology.queues if queue.capabilities.issuperset(needs))
    return choices.pick([queue for queue in able if task.queue in (None, queue.id)])


class _State(NamedTuple):
    layout: str | None
    family: int | None
    writes: tuple[Access, ...] = ()
    reads: tuple[Access, ...] = ()
    """Those since the writes."""


class _Tracker:
    """The state of each stretch of one resource within which no use begins or ends."""

    def __init__(
        self, choices: Choices, steps: Steps, topology: Topology, resource: Resource, uses: Sequence[ResolvedUse]
    ) -> None:
        self._choices, self._steps, self._topology, self._resource = choices, steps, topology, resource
        cells = cell_count(resource)
        cuts = range(cells + 1) if resource.format else sorted({0, cells, *(n for use in uses for n in use.spans[0])})
        start = starts_of(resource)[0]
        self._states = dict.fromkeys(pairwise(cuts), _State(start.layout, start.family))

    def prepare(self, step: Step, uses: Sequence[ResolvedUse]) -> None:
        """Make the resource ready for `step`, which makes these uses of it."""
        for (state, modes), spans in self._groups(uses) if uses else ():
            if not modes:
                continue
            accesses = tuple(Access(step, (mode.stage,), mode.access, bool(mode.writes)) for mode in modes)
            layout = self._layout_for(modes, spans, state)
            needed = any(mode.needs_contents or mode.leaves == "as they were" for mode in modes)
            state = self._moved(state, spans, step.queue, layout, accesses, needed=needed)
            writes = tuple(access for access in accesses if access.writes)
            reads = tuple(access for access in accesses if not access.writes)
            for later in accesses:
                for earlier in state.writes + (state.reads if later.writes else ()):
                    self._steps.order(earlier, later, self._entries(spans))
            state = state._replace(writes=writes, reads=reads) if writes else state._replace(reads=state.reads + reads)
            self._states.update(dict.fromkeys(spans, state))

    def finish(self) -> None:
        if final := self._resource.final:
            for (state, _), spans in self._groups(()):
                family = state.family if final.family is None else final.family
                self._moved(state, spans, self._queue_in(family), final.layout or state.layout, (), needed=True)

    def _groups(self, uses: Sequence[ResolvedUse]) -> Iterator[tuple[tuple[_State, tuple[Mode, ...]], list[Span]]]:
        """The stretches that are in one state and are used in the same modes."""
        groups: dict[tuple[_State, tuple[Mode, ...]], list[Span]] = {}
        for span, state in self._states.items():
            modes = tuple(use.mode for use in uses if any(start <= span[0] < end for start, end in use.spans))
            groups.setdefault((state, modes), []).append(span)
        return iter(groups.items())

    def _layout_for(self, modes: Sequence[Mode], spans: list[Span], state: _State) -> str | None:
        if not self._resource.format:
            return None
        if named := [mode.layout for mode in modes if mode.layout]:
            return named[0]
        aspects = tuple({aspect_at(self._resource, start): None for start, _ in spans})
        legal = layouts_for(aspects, tuple(access for mode in modes for access in mode.access), EVERYTHING)
        return state.layout if state.layout in legal and self._choices.chance(60) else self._choices.pick(legal)

    def _moved(
        self, state: _State, spans: list[Span], queue: Queue, layout: str | None, users: Sequence[Access], needed: bool
    ) -> _State:
        """The state after the transfer or transition, if any, that brings the spans to `queue` and `layout`."""
        family = queue.family if has_owner(self._resource) else None
        entries, earlier = self._entries(spans), state.writes + state.reads
        old_layout = state.layout if needed or not layout or self._choices.chance(40) else UNDEFINED
        if old_layout != layout:
            entries = [replace(entry, old_layout=old_layout, new_layout=layout) for entry in entries]
        if state.family not in (None, family) and (needed or self._choices.chance(30)):
            entries = [replace(entry, src_family=state.family, dst_family=family) for entry in entries]
            release = self._steps.barrier_write(self._queue_in(state.family), entries, earlier, ())
            return _State(layout, family, (self._steps.acquire(queue, entries, release, users),))
        if old_layout != layout:
            return _State(layout, family, (self._steps.barrier_write(queue, entries, earlier, users),))
        return state._replace(family=family)

    def _entries(self, spans: list[Span]) -> list[Barrier]:
        return [Barrier(self._resource.id, **asdict(region)) for region in regions_of(self._resource, spans)]

    def _queue_in(self, family: int | None) -> Queue:
        return self._choices.pick([queue for queue in self._topology.queues if family in (None, queue.family)])
