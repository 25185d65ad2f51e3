"""The reads of one resource by one role.

A read costs the same however many cells it covers: it is only noted. Usually the latest executes before the next
write, and then so do the rest. Only a write that cannot say so has the reads laid out along the resource.
"""

from collections.abc import Callable

from msgspec import Struct

from ..documents.intervals import Line, Piece
from ..documents.ranges import Span, Spans
from .events import Access

_END = 1 << 200


class _Latest(Piece, gc=False, eq=False):
    read: Access | None = None


class Reads(Struct, gc=False):
    latest: Access
    recent: dict[Spans, Access]
    line: Line[_Latest] | None = None
    """The latest read of each cell, apart from `recent`."""

    def within(self, spans: Spans) -> list[tuple[Access, Span]]:
        """The latest read of each part of `spans` that has one."""
        if self.line is None and len(self.recent) == 1:
            ((read_spans, read),) = self.recent.items()
            if read_spans == spans or (len(read_spans) == 1 and _holds(read_spans[0], spans)):
                return [(read, span) for span in spans]
        line, found = self._laid_out(), []
        for span in spans:
            for piece in line.overlapping((span,)):
                if piece.read:
                    found.append((piece.read, (max(span[0], piece.start), min(span[1], piece.end))))
        return found

    def erase(self, span: Span) -> None:
        self._laid_out().paint(_Latest(*span))

    def repeat(self, model: Span, others: list[Span]) -> None:
        """`others` have been read just as `model` has, all of which was read alike."""
        read, line = next((read for read, _ in self.within((model,))), None), self._laid_out()
        for start, end in others:
            line.paint(_Latest(start, end, read))

    def forget(self, is_over: Callable[[Access], bool]) -> None:
        if self.line:
            for piece in self.line.pieces:
                if piece.read and not is_over(piece.read):
                    self.recent.setdefault(((piece.start, piece.end),), piece.read)
            self.line = None
        self.recent = {spans: read for spans, read in self.recent.items() if not is_over(read)}

    def _laid_out(self) -> Line[_Latest]:
        line = self.line = self.line or Line([_Latest(0, _END)])
        if recent := self.recent:
            for spans in sorted(recent, key=lambda spans: recent[spans].time) if len(recent) > 1 else recent:
                for start, end in spans:
                    line.paint(_Latest(start, end, recent[spans]))
            self.recent = {}
        return line


def _holds(outer: Span, spans: Spans) -> bool:
    return outer[0] <= spans[0][0] and spans[-1][1] <= outer[1]
