"""What the walk remembers of each run of like cells, and of each resource."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Protocol

from msgspec import Struct

from ..documents.intervals import Line, Piece
from ..documents.ranges import Spans
from ..tables.layouts import UNDEFINED
from ..trace.ops import Bind, Create, Effect
from .clocks import LATEST
from .events import Access, Dependency, Log, Role, Track
from .reads import Reads


class Watcher(Protocol):
    """Something that leaves a resource unchecked until it changes."""

    def note_change(self, tracked: Tracked) -> None: ...

    def drop(self, tracked: Tracked) -> None: ...


class Pending(Struct, gc=False):
    """A release that awaits its acquire."""

    release: Access
    effect: Effect
    spans: Spans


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
    under: tuple[Access, ...] = ()
    """What `writes` replaced, for a twin or a transition that they do not order."""
    log: Log | None = None
    shown: int = 0
    """Kinds that are known to see `writes`, on the queue `shown_on`."""
    shown_on: Track | None = None


class Latest(Piece, gc=False, eq=False):
    """For `list_order`: the uses of some cells that stand latest in the list."""

    read: Access | None = None
    write: Access | None = None
    other_write: Access | None = None
    """The latest that is not a twin of `write`."""


class Fold(Struct, gc=False):
    """For `folds`: many rows, and the three spans that stand for them."""

    start: int
    end: int
    rows: Spans
    spans: Spans


class Tracked(Struct, eq=False):
    """One resource."""

    facts: Create
    whole: Spans
    exclusive: bool
    exhaustive: bool
    """No access of it stands for another, so that waiving one finding hides no other."""
    cell: list[Cell] | None
    """Its only cell, while it has one. Most resources never have more."""
    line: Line[Cell] | None = None
    """Its cells, if there are more."""
    covered: tuple[Spans, list[Cell]] = ((), [])
    """What `cover` last found in `line`. A barrier and the use that it prepares, for one, ask the same."""
    reads: dict[object, Reads] = {}
    """By role."""
    log: dict[tuple[Effect, Track], list[Dependency]] = {}
    """Barriers on the whole of a resource that has too many cells to tell each one."""
    checked: dict[tuple[Role, Spans], int] = {}
    """Wide reads that were found to be right, each with how many `changes` there had been."""
    changes: list[Spans] = []
    watches: list[Watcher] = []
    folds: tuple[Fold, ...] = ()
    place: Bind | None = None
    alone: bool = True
    """No other resource has a claim on its memory."""

    # For `list_order`.
    any_rank: int = -1
    write_rank: int = -1
    """The highest so far of its uses, and of its writes."""
    listed: Line[Latest] | None = None
    untold: list[tuple[Spans, Access]] = []
    """The uses that `listed` does not have yet."""
    wide_reads: dict[Spans, Access] = {}
    """Reads that `listed` is spared: for each range, the one that stands latest in the list."""

    @classmethod
    def of(cls, facts: Create, exhaustive: bool) -> Tracked:
        whole, cells = facts.whole, []
        for (first, end), aspect in zip(whole, facts.aspects or ("",)):  # noqa: B905 (it is slow to ask)
            cells.append(Cell(first, end, aspect, UNDEFINED if aspect else None))
        tracked = cls(facts, whole, facts.exclusive, exhaustive, cells)
        if len(cells) > 1:
            tracked.cell, tracked.line = None, Line(cells)
        for start in facts.starts:
            for cell in tracked.cover(start.spans):
                cell.layout, cell.owner, cell.defined = start.layout, start.family, start.has_contents
        return tracked

    def cover(self, spans: Spans) -> list[Cell]:
        """The cells that make up exactly `spans`."""
        if spans == self.whole:
            return self.cell or self._line().pieces
        if spans != self.covered[0]:
            self.covered = spans, (self.line or self._line()).cover(spans)
        return self.covered[1]

    def overlapping(self, spans: Spans) -> list[Cell]:
        """The cells that meet `spans`, uncut."""
        if spans == self.covered[0]:
            return self.covered[1]
        cells = self.cell or self._line().overlapping(spans)
        return cells if len(spans) == 1 else list(dict.fromkeys(cells))

    def _line(self) -> Line[Cell]:
        if self.line is None:
            assert self.cell
            self.line, self.cell = Line(self.cell[:]), None
        return self.line

    def note_change(self, spans: Spans) -> None:
        """What a read of these cells would find may differ from now on."""
        if self.checked:
            self.changes.append(spans)
        for watch in self.watches:
            watch.note_change(self)

    def naming(self, cell: Cell, time: int, *, whole: bool = False) -> Iterator[Dependency]:
        """Barriers from `time` on that name `cell`, or with `whole` all cells. Of a row, the first and the last."""
        log = cell.log
        while log and log.barrier.time >= time:
            if log.is_whole or not whole:
                yield log.barrier
            log = log.older
        for row in self.log.values():
            if row[-1].time > time:
                yield row[-1]
                yield row[min(bisect_right(row, time, key=attrgetter("since")), len(row) - 1)]

    def history(self, cell: Cell) -> tuple[Access, ...]:
        """The writes of `cell` that nothing supersedes, and the latest read of each sort since."""
        since = max((write.time for write in cell.writes), default=0)
        span = ((cell.start, cell.end),)
        reads = [read for reads in self.reads.values() for read, _ in reads.within(span) if read.time >= since]
        return (*cell.writes, *sorted(dict.fromkeys(reads), key=attrgetter("time")))

    def forget(self, is_over: Callable[[Access], bool], is_owed: Callable[[Cell, Access], bool] | None = None) -> int:
        """Drops the accesses that are over, and the barriers that only they needed. Returns how much is left.

        A write stays while `is_owed` says that it has yet to be shown to someone.
        """
        self.reads = {key: reads for key, reads in self.reads.items() if not is_over(reads.latest)}
        for reads in self.reads.values():
            reads.forget(is_over)
        cells, times = self.cover(self.whole), []
        for cell in cells:
            if cell.writes or cell.log:
                cell.writes = tuple(w for w in cell.writes if not is_over(w) or (is_owed and is_owed(cell, w)))
                cell.under = tuple(write for write in cell.under if not is_over(write))
                times += [write.time for write in cell.writes + cell.under]
                cell.log = cell.log if cell.writes or not self.alone else None
        oldest = min(times, default=LATEST)
        rows = ((key, [barrier for barrier in row if barrier.time > oldest]) for key, row in self.log.items())
        self.log, self.checked, self.changes = {key: row for key, row in rows if row}, {}, []
        if len(cells) > len(self.whole):
            self.fuse_alike(self.whole)
        return len(cells) + sum(len(reads.recent) for reads in self.reads.values())

    def fuse_alike(self, spans: Spans) -> None:
        """Neighbours in the same state become one cell."""
        if (line := self.line) is None:
            return
        for span in spans:
            for _, alike in groupby(line.overlapping([span]), _state):
                first, *others = alike
                if others:
                    line.paint(first, others[-1].end)
                    first.shown, self.covered = 0, ((), [])
        if len(self.whole) == 1 and (only := line.only()):
            self.cell, self.line, self.covered = [only], None, ((), [])


def _state(cell: Cell) -> object:
    history = cell.writes, cell.under, cell.log and (cell.log if cell.log.older is None else id(cell.log))
    return history, cell.layout, cell.owner, cell.defined, id(cell.pending), id(cell.loss), cell.evicted_by
