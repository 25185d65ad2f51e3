"""Passing a resource from one graph to the next, in the state that the driver really accepted.

A handoff is checked twice. At admission, the import's declared `initial` must say what the handoff says. Before the
first frame records, the handoff must still be true: its source has run nothing since, and nobody else has taken it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import asdict, replace

from syncproof.runtime.errors import Stale
from syncproof.runtime.tracking.cells import Cells, State
from syncproof_model.documents import Completion, Graph, Initial, InvalidInput, Part, ResolvedGraph, Resource
from syncproof_model.documents import resolve_graph as resolve
from syncproof_model.documents.ranges import merge_spans, regions_of
from syncproof_model.tables.layouts import UNDEFINED


@dataclass(eq=False)
class Custody:
    """What a program's handoffs need to know of it. They do not refer to the program, which can so be freed."""

    generation: int
    acceptances: int = 0
    taken: list[tuple[str, Any]] = field(default_factory=list)
    """The resources, with their native objects, that another program has gone on to use."""

    def has_lost(self, name: str, native: Any) -> bool:
        return any(name == taken and native is theirs for taken, theirs in self.taken)


@dataclass(frozen=True, eq=False)
class Handoff:
    """A resource as an import, with the completions that its parts name. `Scheduler.handoff` makes one."""

    resource: Resource
    completions: tuple[Completion, ...]
    native: Any
    custody: Custody
    acceptances: int

    def require_current(self, generation: int) -> None:
        name = self.resource.id
        if self.custody.generation != generation:
            raise Stale(f"the handoff of {name!r} is from a device that was recreated, or from another scheduler")
        if self.custody.acceptances != self.acceptances:
            raise Stale(f"the handoff of {name!r} is stale: its program has run since")
        if self.custody.has_lost(name, self.native):
            raise Stale(f"the handoff of {name!r} is stale: another program has taken the resource")

    def take(self) -> None:
        self.custody.taken.append((self.resource.id, self.native))


def as_import(
    resource: Resource, cells: Cells, home: int, join: Callable[[Mapping[str, int]], tuple[str, int]]
) -> tuple[Resource, tuple[Completion, ...]]:
    """`resource` as an import that starts as `cells` stand. What nobody owns is said to be in the family `home`.

    A part has one completion, and that has one queue. Where several queues are still reading, `join` makes one of them.
    """
    groups = cells.by_state()
    shared = sorted(token for state in groups if len(state.unfinished) > 1 for token in state.unfinished)
    joined = [join(dict(shared))] if shared else []
    parts, completions = [], {}
    for state, spans in groups.items():
        name = None
        for queue, value in joined if len(state.unfinished) > 1 else state.unfinished:
            name = f"{queue}@{value}"
            completions[name] = Completion(name, queue, value)
        for region in regions_of(resource, spans):
            parts.append(Part(state.layout, state.family, name, state.release, **asdict(region)))
    initial = Initial(resource.format and UNDEFINED, home, tuple(parts))
    return replace(resource, lifetime="imported", initial=initial, final=None), tuple(completions.values())


def require_match(graph: ResolvedGraph, name: str, handoff: Handoff) -> None:
    """Raise `InvalidInput` unless what the graph says of its import `name` is true of `handoff`, for every cell."""
    source = resolve(Graph((handoff.resource,), (), completions=handoff.completions))
    declared, actual = graph.resources[graph.resource_index[name]], source.resources[0]
    if replace(declared, id=actual.id, initial=actual.initial, final=None) != actual:
        raise InvalidInput(f"{name!r} is not an import of the same kind, size and sharing as its handoff")
    ours, theirs = Cells(graph, declared), Cells(source, actual)
    for span, said in ours.within(ours.whole):
        for _, true in theirs.within([span]):
            if fault := _mismatch(said, true):
                raise InvalidInput(f"the import {name!r} does not match its handoff: {fault}")


def _mismatch(said: State, true: State) -> str | None:
    if said.release and not true.release:
        return "it expects a release of a range that was not wholly released"
    if true.release and merge_spans(said.released) != merge_spans(true.released):
        return "it clips a pending release, which must be acquired with its original range"
    if said.release and true.release not in (said.release, replace(said.release, queue=None)):
        return f"the range was released as {true.release}"
    if said.layout != true.layout and (said.layout != UNDEFINED or true.release):
        return f"a range is in the layout {true.layout}, not {said.layout}"
    if said.family != true.family:
        return f"a range is owned by family {true.family}, not {said.family}"
    for queue, value in true.unfinished:
        if dict(said.unfinished).get(queue, 0) < value:
            return f"a range needs a completion of {queue} that reaches {value}"
    return None
