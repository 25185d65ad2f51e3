"""The state in which accepted packets left a resource. It is worked out when asked for, so a frame pays nothing."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from syncproof_model.documents import HOST_QUEUE, Barrier, Packet, Release, ResolvedGraph, ResolvedUse, Resource
from syncproof_model.documents.ranges import Span, Spans, merge_spans, spans_of
from syncproof_model.documents.resources import has_owner, starts_of
from syncproof_model.tables.layouts import UNDEFINED

Touch = tuple[int, Spans, Barrier | ResolvedUse]
"""A packet's index, and a barrier or use in it with its cells."""


class State(msgspec.Struct, frozen=True):
    layout: str | None
    family: int | None
    unfinished: frozenset[tuple[str, int]] = frozenset()
    """The queues and timeline values of the last write, or of the accesses that followed it."""
    release: Release | None = None
    released: Spans = ()
    """All the cells of that release."""


class Cells:
    """A resource, cut wherever anything begins or ends, with a state for each piece."""

    def __init__(self, graph: ResolvedGraph, resource: Resource, more_cuts: Iterable[Span]) -> None:
        self._resource = resource
        starts = starts_of(resource)
        spans = [*more_cuts, *(span for start in starts for span in start.spans)]
        self._cuts = sorted({cut for span in spans for cut in span})
        self.states = [State(None, None)] * (len(self._cuts) - 1)
        for start in starts:
            after = [graph.completions[start.completion]] if start.completion else []
            unfinished = frozenset((completion.queue, completion.value) for completion in after)
            state = State(start.layout, start.family, unfinished, start.release, start.spans if start.release else ())
            for piece in self._pieces(start.spans):
                self.states[piece] = state

    def apply(self, spans: Spans, touch: Barrier | ResolvedUse, queue: str, family: int | None, value: int) -> None:
        owner = family if has_owner(self._resource) else None
        for piece in self._pieces(spans):
            state = self.states[piece]
            if isinstance(touch, Barrier):
                state = _after_barrier(state, touch, spans, owner, (queue, value))
            else:
                state = _after_use(state, touch, owner, (queue, value))
            self.states[piece] = state

    def by_state(self) -> dict[State, list[Span]]:
        """A release can only be acquired whole, so what is left of one that was partly overwritten is lost."""
        groups: dict[State, list[Span]] = defaultdict(list)
        for state, span in zip(self.states, pairwise(self._cuts), strict=True):
            groups[state].append(span)
        kept: dict[State, list[Span]] = defaultdict(list)
        for state, spans in groups.items():
            intact = not state.release or merge_spans(spans) == merge_spans(state.released)
            kept[state if intact else _spoiled(state)] += spans
        return kept

    def layouts(self, spans: Spans) -> dict[str | None, list[Span]]:
        found: dict[str | None, list[Span]] = defaultdict(list)
        for piece in self._pieces(spans):
            found[self.states[piece].layout].append((self._cuts[piece], self._cuts[piece + 1]))
        return found

    def _pieces(self, spans: Spans) -> list[int]:
        bounds = [(bisect_left(self._cuts, start), bisect_left(self._cuts, end)) for start, end in spans]
        return [piece for first, end in bounds for piece in range(first, end)]


def index_touches(graph: ResolvedGraph, packets: Sequence[Packet], order: Iterable[int]) -> Mapping[str, list[Touch]]:
    """For each resource, the uses and the barriers that change it, in submission order."""
    touches: dict[str, list[Touch]] = defaultdict(list)
    for index in order:
        for command in packets[index].commands:
            if command.task is not None:
                for use in graph.uses[graph.task_index[command.task]]:
                    touches[graph.resources[use.resource].id].append((index, use.spans, use))
            for barrier in command.barriers or ():
                if barrier.resource is not None and (transfers(barrier) or barrier.old_layout != barrier.new_layout):
                    resource = graph.resources[graph.resource_index[barrier.resource]]
                    touches[resource.id].append((index, spans_of(resource, barrier), barrier))
    return touches


def transfers(barrier: Barrier) -> bool:
    return None not in (barrier.src_family, barrier.dst_family) and barrier.src_family != barrier.dst_family


def _after_barrier(state: State, barrier: Barrier, spans: Spans, owner: int | None, token: tuple[str, int]) -> State:
    """Transitions, releases and acquires all write."""
    target = barrier.new_layout if barrier.new_layout != barrier.old_layout else None
    if transfers(barrier) and owner == barrier.src_family and barrier.dst_family is not None:
        layout = barrier.old_layout if target else state.layout
        return State(layout, owner, frozenset([token]), Release(barrier.dst_family, target), spans)
    return State(target or state.layout, owner, frozenset([token]))


def _after_use(state: State, use: ResolvedUse, owner: int | None, token: tuple[str, int]) -> State:
    """In a right plan a write follows all earlier accesses, and any access follows the last write."""
    if state.release:
        state = _spoiled(state)
    if token[0] == HOST_QUEUE:
        return state
    follows_all = use.mode.writes and not use.mode.concurrent
    others = () if follows_all else [earlier for earlier in state.unfinished if earlier[0] != token[0]]
    return replace(state, family=owner, unfinished=frozenset([*others, token]))


def _spoiled(state: State) -> State:
    return State(state.layout and UNDEFINED, state.family, state.unfinished)
