"""A region of many rows, such as part of a large image, costs about as much as three.

While every access treats its rows alike, and the gaps between them alike, the first gap can stand for the inner gaps,
and the inner rows are one span. Once an access may tell them apart, each gap gets its own copy of that history.
"""

from itertools import pairwise

from msgspec.structs import replace

from ..documents.ranges import Spans
from .cells import Fold, Tracked

MANY_ROWS = 16
_MOST_FOLDS = 16
"""Of one resource. Each of its accesses is compared with all of them."""


def fold(tracked: Tracked, rows: Spans) -> None:
    """If nothing tells the cells from the first row to the last apart so far."""
    start, end = hull = rows[0][0], rows[-1][1]
    if tracked.watches or len(tracked.folds) == _MOST_FOLDS:
        return
    if any(other.start < end and start < other.end for other in tracked.folds):
        return
    if (
        len(tracked.overlapping((hull,))) == 1
        and all(span == hull for reads in tracked.reads.values() for _, span in reads.within((hull,)))
        and all(row[1] < following[0] for row, following in pairwise(rows))
    ):
        tracked.folds += (Fold(start, end, rows, (rows[0], (rows[1][0], rows[-2][1]), rows[-1])),)
        tracked.checked, tracked.changes = {}, []


def folded(tracked: Tracked, spans: Spans) -> Spans:
    return next((each.spans for each in tracked.folds if each.rows == spans), spans)


def unfold_where_cut(tracked: Tracked, spans: Spans) -> None:
    """Ends each fold that `spans` cover only a part of."""
    for each in tracked.folds:
        if any(each.start < edge < each.end for span in spans for edge in span):
            _unfold(tracked, each)


def unfold(tracked: Tracked) -> None:
    for each in tracked.folds:
        _unfold(tracked, each)


def _unfold(tracked: Tracked, ended: Fold) -> None:
    first, *inner, _ = ((row[1], following[0]) for row, following in pairwise(ended.rows))
    (cell,) = tracked.overlapping((first,))
    if tracked.line and cell.end == first[1]:
        for start, end in inner:
            tracked.line.paint(replace(cell, start=start, end=end))
    for reads in tracked.reads.values():
        reads.repeat(first, inner)
    tracked.folds = tuple(each for each in tracked.folds if each is not ended)
    tracked.checked, tracked.changes, tracked.covered = {}, [], ((), [])
