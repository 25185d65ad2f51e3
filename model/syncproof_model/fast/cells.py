"""What the walk remembers of each run of like cells, and of each resource."""

from __future__ import annotations

from msgspec import Struct

from ..documents import Barrier, Region, Resource
from ..documents.ranges import Spans, aspects_of, spans_of
from ..documents.resources import has_owner
from ..tables.layouts import UNDEFINED
from .events import Access, Log, Role
from .intervals import Line, Piece


class Transfer(Struct, frozen=True, gc=False):
    """What a release and its acquire must agree on."""

    spans: Spans
    families: tuple[int, int]
    layouts: tuple[str | None, str | None] | None

    @staticmethod
    def of(barrier: Barrier, spans: Spans) -> Transfer:
        assert barrier.src_family is not None and barrier.dst_family is not None
        layouts = None if barrier.old_layout == barrier.new_layout else (barrier.old_layout, barrier.new_layout)
        return Transfer(spans, (barrier.src_family, barrier.dst_family), layouts)


class Pending(Struct, gc=False):
    """A release that awaits its acquire."""

    transfer: Transfer
    release: Access
    barrier: Barrier
    only_queue: str | None = None


class Loss(Struct, gc=False):
    """Why contents were lost, with the state that the cell had until then."""

    rule: str
    culprit: Access
    layout: str | None
    owner: int | None
    pending: Pending | None
    earlier: tuple[Access, ...]


class Cell(Piece, gc=False, eq=False):
    aspect: str = ""

    # For `custody`.
    layout: str | None = None
    owner: int | None = None
    pending: Pending | None = None
    defined: bool = False
    loss: Loss | None = None
    evicted_by: Access | None = None
    """The write through an alias that left the layout undefined."""

    # For `hazards`.
    writes: tuple[Access, ...] = ()
    """Those that nothing supersedes."""
    reads: tuple[Access, ...] = ()
    """Since the last write; of each role only the latest, which no dependency can pass over."""
    under: tuple[Access, ...] = ()
    """What `writes` replaced, for a twin or a transition that they do not order."""
    log: Log = None
    shown: int = 0
    """The marks of roles that are known to see `writes`."""


class Tracked:
    """One resource, or one copy of a double-buffered one."""

    __slots__ = ("exclusive", "heap", "index", "is_previous", "line", "log", "repeats", "resource", "whole")

    def __init__(self, index: int, resource: Resource) -> None:
        self.index, self.resource = index, resource
        self.is_previous = False
        self.exclusive = has_owner(resource)
        self.whole = spans_of(resource, _WHOLE)
        aspects = aspects_of(resource)
        self.line = Line(
            [Cell(start, end, aspect, UNDEFINED) for (start, end), aspect in zip(self.whole, aspects, strict=True)]
            if aspects
            else [Cell(*self.whole[0])]
        )
        self.log: Log = None
        """Barriers on the whole resource."""
        self.heap: int | None = None
        """Set when it shares memory with another resource."""
        self.repeats: dict[tuple[Role, Spans], Access | None] | None = None
        """Wide reads since the last write, each with its latest repeat, of which the cells have not been told."""

    def cover(self, spans: Spans) -> list[Cell]:
        return self.line.pieces if spans == self.whole else self.line.cover(spans)


_WHOLE = Region()
