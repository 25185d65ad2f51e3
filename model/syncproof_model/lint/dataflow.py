"""Reads of data that nothing wrote, and writes that nothing reads. Both are facts of the graph, in list order."""

from typing import NamedTuple

from ..documents import ResolvedGraph, ResolvedUse, Resource
from ..documents.intervals import Line, Piece
from ..documents.ranges import Span, cell_count
from ..documents.resources import starts_of
from .rereads import Rereads, every_use

Spots = dict[tuple[int, int], list[Span]]
"""Cells, by the positions of a task and a resource."""


class Dataflow(NamedTuple):
    undefined_reads: Spots
    unread_writes: Spots


_Writers = tuple[tuple[int, ResolvedUse], "_Writers"] | None


class _Cells(Piece, gc=False, eq=False):
    written: bool = False
    writers: _Writers = None
    """The uses whose data is here, and has not been read yet."""


def follow_data(graph: ResolvedGraph) -> Dataflow:
    """A write counts as read if any part of it is, or outlives the frame. Domains hold no data."""
    lines = _starting_lines(graph)
    undefined: Spots = {}
    unread: dict[tuple[int, ResolvedUse], None] = {}

    def read(cells: _Cells) -> None:
        while cells.writers:
            writer, cells.writers = cells.writers
            unread.pop(writer, None)

    rereads = Rereads(graph)
    for task in range(len(graph.tasks)):
        with_data = [use for use in rereads.uses_of(task) if (use.resource, use.previous) in lines]
        # A task orders its own uses, so one that only reads may see what another one wrote, or what was there before.
        for use in with_data:
            for cells in lines[use.resource, use.previous].cover(use.spans) if use.mode.reads else ():
                read(cells)
        for use in sorted(with_data, key=lambda use: (not use.mode.writes, bool(use.mode.reads))):
            if use.mode.writes:
                unread[task, use] = None
                rereads.note_change(use.resource, use.spans)
            for cells in lines[use.resource, use.previous].cover(use.spans):
                if use.mode.reads and not cells.written and not _tests_depth(use):
                    undefined.setdefault((task, use.resource), []).append((cells.start, cells.end))
                if use.mode.reads:
                    read(cells)
                if use.mode.writes:
                    keeps = use.mode.needs_contents or (cells.writers and cells.writers[0][0] == task)
                    cells.written, cells.writers = True, ((task, use), cells.writers if keeps else None)

    for (index, _), line in lines.items():
        if graph.resources[index].final or graph.resources[index].lifetime != "transient":
            for cells in line.pieces:
                read(cells)
    wasted: Spots = {}
    for task, use in unread:
        wasted.setdefault((task, use.resource), []).extend(use.spans)
    return Dataflow(undefined, wasted)


def _tests_depth(use: ResolvedUse) -> bool:
    """A pass that clears a depth buffer as it loads it must still declare the reads of its tests."""
    return any(access == "DEPTH_STENCIL_ATTACHMENT_WRITE" for _, access in use.mode.writes)


def _starting_lines(graph: ResolvedGraph) -> dict[tuple[int, bool], Line[_Cells]]:
    """What outlives a frame counts as written wherever any task writes it, since an earlier frame will have."""
    lines = {
        (index, previous): _starting_line(resource)
        for index, resource in enumerate(graph.resources)
        if resource.kind != "domain"
        for previous in ((False, True) if resource.lifetime == "double_buffered" else (False,))
    }
    writes = {(use.resource, use.spans) for use in every_use(graph) if use.mode.writes}
    for index, spans in writes:
        for key in ((index, False), (index, True)):
            if key in lines and graph.resources[index].lifetime in ("persistent", "double_buffered"):
                for cells in lines[key].cover(spans):
                    cells.written = True
    return lines


def _starting_line(resource: Resource) -> Line[_Cells]:
    line = Line([_Cells(0, cell_count(resource))])
    for start in starts_of(resource):
        for cells in line.cover(start.spans):
            cells.written = start.has_contents
    return line
