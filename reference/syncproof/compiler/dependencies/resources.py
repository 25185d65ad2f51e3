"""The resources of a graph, as the compiler follows them.

A *cell* is a byte of a buffer or a subresource of an image. The cells of a resource are numbered, so a range of them is
a start and an end. What is known about them is kept on a `Line`, which is cut into *pieces* only where ranges end.
"""

from typing import TypeVar

import msgspec
from msgspec.structs import replace

from syncproof_model.documents import ResolvedGraph, ResolvedUse, Resource
from syncproof_model.documents.intervals import Labelled, Line
from syncproof_model.documents.ranges import Spans, whole_of
from syncproof_model.documents.resources import has_owner

T = TypeVar("T")


class TrackedResource(msgspec.Struct, eq=False):
    info: Resource
    index: int
    """That of `info` in the graph."""
    whole: Spans
    """All its cells, as one range for each aspect. No use, and no piece, crosses from one aspect to the next."""
    uses: list[ResolvedUse] = []
    """Those of all tasks, and of both copies."""
    has_owner: bool = False
    """It belongs to one queue family at a time."""
    used_by_host: bool = False
    other_copy: "TrackedResource | None" = None
    """A double-buffered resource has two copies, which are tracked apart and swap places between frames."""
    previous: bool = False
    """It is the copy that the frame before used."""

    @property
    def always_transferred(self) -> bool:
        """Whether it needs ownership transfers even while it has no contents.

        Families that read an undefined range need no order, so nobody knows which of them has it afterwards. That
        matters for a `final` family, and for the host, which fills a range without becoming its owner.
        """
        final = self.info.final
        return self.has_owner and (self.used_by_host or (final is not None and final.family is not None))

    def line_of(self, value: T) -> Line[Labelled[T]]:
        return Line([Labelled(start, end, value) for start, end in self.whole])


def track_resources(graph: ResolvedGraph) -> list[TrackedResource]:
    """Those of the graph, in its order, followed by the previous copies."""
    on_host = used_by_host(graph)
    tracked = [
        TrackedResource(info, index, whole_of(info), [], has_owner(info), index in on_host)
        for index, info in enumerate(graph.resources)
    ]
    for uses in graph.uses:
        for use in uses:
            tracked[use.resource].uses.append(use)
    for current in [each for each in tracked if each.info.lifetime == "double_buffered"]:
        current.other_copy = replace(current, other_copy=current, previous=True)
        tracked.append(current.other_copy)
    return tracked


def used_by_host(graph: ResolvedGraph) -> set[int]:
    return {use.resource for task, uses in enumerate(graph.uses) if graph.on_host(task) for use in uses}
