"""The layout tracker: the state of each range of a resource, as a plan's barriers and uses change it.

A cell is a byte of a buffer or a subresource of an image. Nothing here runs during a frame. States are worked out when
a plan is admitted or a resource handed over.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from syncproof_model.documents import HOST_QUEUE, Barrier, Packet, Release, ResolvedGraph, ResolvedUse, Resource
from syncproof_model.documents.intervals import Line, Piece
from syncproof_model.documents.ranges import Span, Spans, cell_count, merge_spans, spans_of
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


class _Run(Piece):
    state: State


class Cells:
    """One copy of a resource, which starts in its initial state."""

    def __init__(self, graph: ResolvedGraph, resource: Resource) -> None:
        self._resource, self.whole = resource, ((0, cell_count(resource)),)
        self._line = Line([_Run(*self.whole[0], State(None, None))])
        for start in starts_of(resource):
            after = [graph.completions[start.completion]] if start.completion else []
            unfinished = frozenset((completion.queue, completion.value) for completion in after)
            state = State(start.layout, start.family, unfinished, start.release, start.spans if start.release else ())
            for span in start.spans:
                self._line.paint(_Run(*span, state))

    def apply(
        self, spans: Spans, touch: Barrier | ResolvedUse, family: int | None, token: tuple[str, int] = ("", 0)
    ) -> None:
        """`family` is that of the queue, and `token` its id and the packet's timeline value, where those matter."""
        owner = family if has_owner(self._resource) else None
        for span in spans:
            runs = self._line.cover([span])
            for run in runs:
                if isinstance(touch, Barrier):
                    run.state = _after_barrier(run.state, touch, spans, owner, token)
                else:
                    run.state = _after_use(run.state, touch, owner, token)
            if len(runs) > 1 and all(run.state == runs[0].state for run in runs):
                self._line.fuse(*span)

    def within(self, spans: Iterable[Span]) -> list[tuple[Span, State]]:
        return [((run.start, run.end), run.state) for run in self._line.cover(spans)]

    def by_state(self) -> dict[State, list[Span]]:
        """A release can only be acquired whole, so what is left of one that was partly overwritten is lost."""
        released: dict[Spans, list[Span]] = defaultdict(list)
        for span, state in self.within(self.whole):
            released[state.released].append(span)
        intact = {whole for whole, left in released.items() if merge_spans(left) == merge_spans(whole)}
        groups: dict[State, list[Span]] = defaultdict(list)
        for span, state in self.within(self.whole):
            groups[_spoiled(state) if state.release and state.released not in intact else state].append(span)
        return groups

    def layouts(self, spans: Iterable[Span]) -> dict[str | None, list[Span]]:
        found: dict[str | None, list[Span]] = defaultdict(list)
        for span, state in self.within(spans):
            found[state.layout].append(span)
        return found


def index_touches(graph: ResolvedGraph, packets: Sequence[Packet], order: Iterable[int]) -> Mapping[str, list[Touch]]:
    """For each resource, the uses and the barriers that change it, in submission order."""
    touches: dict[str, list[Touch]] = defaultdict(list)
    for index in order:
        for command in packets[index].commands:
            if command.task is not None:
                for use in graph.uses[graph.task_index[command.task]]:
                    touches[graph.resources[use.resource].id].append((index, use.spans, use))
            for barrier in command.barriers or ():
                if barrier.resource is not None and changes_state(barrier):
                    resource = graph.resources[graph.resource_index[barrier.resource]]
                    touches[resource.id].append((index, spans_of(resource, barrier), barrier))
    return touches


def transfers(barrier: Barrier) -> bool:
    return None not in (barrier.src_family, barrier.dst_family) and barrier.src_family != barrier.dst_family


def changes_state(barrier: Barrier) -> bool:
    return transfers(barrier) or barrier.old_layout != barrier.new_layout


def _after_barrier(state: State, barrier: Barrier, spans: Spans, owner: int | None, token: tuple[str, int]) -> State:
    """Transitions, releases and acquires all write."""
    target = barrier.new_layout if barrier.new_layout != barrier.old_layout else None
    if transfers(barrier) and owner == barrier.src_family and barrier.dst_family is not None:
        layout = barrier.old_layout or (_spoiled(state) if state.release else state).layout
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
