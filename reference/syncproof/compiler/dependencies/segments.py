"""Cut the resources into segments.

A *cell* is a byte of a buffer or a subresource of an image. A *segment* is a stretch of cells that no use, import or
aspect divides: if one task writes a whole buffer and another reads its first half, the buffer has two. Segments are
numbered across all resources, so the rest of the compiler works on small ranges of one number line.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import msgspec

from syncproof_model.documents import ResolvedUse, Resource
from syncproof_model.documents.ranges import Span, aspect_at, whole_of
from syncproof_model.documents.resources import has_owner, starts_of
from syncproof_model.tables.stages import HOST


class TrackedResource(msgspec.Struct, frozen=True, eq=False, gc=False):
    """A resource with its segments. A double-buffered resource has two copies, which are tracked apart."""

    info: Resource
    index: int
    """That of `info` in the graph."""
    previous: bool
    """It is the copy that the frame before used."""
    has_owner: bool
    """It belongs to one queue family at a time."""
    used_by_host: bool
    start: int
    end: int
    """Its segments are `range(start, end)`."""
    cuts: list[int]
    """The cell at which each segment starts, and the end of the last."""

    @property
    def always_transferred(self) -> bool:
        """Whether it needs ownership transfers even while it has no contents.

        Families that read an undefined range need no order, so nobody knows which of them has it afterwards. That
        matters for a `final` family, and for the host, which fills a range without becoming its owner.
        """
        final = self.info.final
        return self.has_owner and (self.used_by_host or (final is not None and final.family is not None))

    def segments(self, cells: Span) -> Span:
        """A span is a start and an end, as for `range`."""
        return self.start + bisect_left(self.cuts, cells[0]), self.start + bisect_left(self.cuts, cells[1])

    def cells(self, start: int, end: int) -> Span:
        return self.cuts[start - self.start], self.cuts[end - self.start]

    def aspect_at(self, segment: int) -> str:
        return aspect_at(self.info, self.cuts[segment - self.start])

    def by_aspect(self) -> list[Span]:
        """Its segments, as one range for each aspect."""
        return [self.segments(cells) for cells in whole_of(self.info)]


class Resources:
    def __init__(self, declared: Sequence[Resource], uses_of: Iterable[Collection[ResolvedUse]]) -> None:
        self.segment_count = 0
        self.current: list[TrackedResource] = []
        self.previous: dict[int, TrackedResource] = {}
        """The second copy of each double-buffered resource, by the resource's index."""
        for index, (info, uses) in enumerate(zip(declared, uses_of, strict=True)):
            self.current.append(self._add(info, index, uses, previous=False))
            if info.lifetime == "double_buffered":
                self.previous[index] = self._add(info, index, uses, previous=True)

    def all(self) -> list[TrackedResource]:
        return [*self.current, *self.previous.values()]

    def counterpart(self, resource: TrackedResource) -> TrackedResource:
        """The copy that it swaps places with between frames. That is itself, unless it is double-buffered."""
        return self.current[resource.index] if resource.previous else self.previous.get(resource.index, resource)

    def _add(self, info: Resource, index: int, uses: Collection[ResolvedUse], previous: bool) -> TrackedResource:
        spans, used_by_host = [*whole_of(info)], False
        for use in uses:
            spans += use.spans
            used_by_host |= use.mode.stage == HOST
        if info.initial:
            spans += [span for part in starts_of(info) for span in part.spans]
        cuts = sorted(set(chain.from_iterable(spans)))
        start, self.segment_count = self.segment_count, self.segment_count + len(cuts) - 1
        return TrackedResource(info, index, previous, has_owner(info), used_by_host, start, self.segment_count, cuts)
