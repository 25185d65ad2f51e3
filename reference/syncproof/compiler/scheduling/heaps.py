"""A heap that knows which of its bytes are taken at which times.

Time is the index of a task in the schedule. It is kept as a segment tree: *periods* whose length is a power of two, and
whose start is a multiple of their length. A lifetime is made of a few periods, and lies within a few more.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict

import msgspec

from ..options import Requirement
from ..schedule import Lifetime
from .tuning import MOST_GAPS

_Period = tuple[int, int]
"""Its start and its length."""


class _Bytes(msgspec.Struct, gc=False):
    """Ranges that rise and do not touch."""

    starts: list[int] = []
    ends: list[int] = []

    def add(self, start: int, end: int) -> None:
        starts, ends = self.starts, self.ends
        first, last = bisect_left(ends, start), bisect_right(starts, end)
        if first < last:  # it touches these ranges, and becomes one with them
            start, end = min(start, starts[first]), max(end, ends[last - 1])
        starts[first:last], ends[first:last] = (start,), (end,)
        if len(starts) - 1 > MOST_GAPS:
            del ends[0], starts[1]


class Heap:
    def __init__(self, number: int, type_bits: int, mapped: bool, task_count: int) -> None:
        self.number, self.type_bits, self.mapped = number, type_bits, mapped
        self._lengths = [1 << power for power in range(task_count.bit_length() + 1)]
        self._throughout: dict[_Period, _Bytes] = defaultdict(_Bytes)
        """The bytes of each resource whose lifetime is made of this period and others."""
        self._at_some_time: dict[_Period, _Bytes] = defaultdict(_Bytes)
        """Those, and the bytes of each resource whose lifetime starts or ends within this period."""

    def take(self, need: Requirement, lifetime: Lifetime) -> int:
        """Take the lowest offset that is free for the whole lifetime, and return it."""
        self.type_bits &= need.type_bits
        parts = self._parts_of(lifetime)
        around = {(time - time % size, size) for time in (lifetime.first, lifetime.last) for size in self._lengths[1:]}

        # Another lifetime meets this one if it reaches into one of its parts, or fills a period around one of its ends.
        taken = [self._at_some_time[period] for period in parts]
        taken += [self._throughout[period] for period in around if period in self._throughout]
        offset = 0
        for start, end in sorted([span for each in taken for span in zip(each.starts, each.ends, strict=True)]):
            if offset + need.size <= start:
                break
            offset = max(offset, round_up(end, need.alignment))

        for period in parts:
            self._throughout[period].add(offset, offset + need.size)
        for period in (*parts, *around):
            self._at_some_time[period].add(offset, offset + need.size)
        return offset

    def _parts_of(self, lifetime: Lifetime) -> list[_Period]:
        """The fewest periods that make up a lifetime: from its start on, always the longest that fits."""
        parts, start, end = [], lifetime.first, lifetime.last + 1
        while start < end:
            length = 1
            while start % (2 * length) == 0 and start + 2 * length <= end:
                length *= 2
            parts.append((start, length))
            start += length
        return parts


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
