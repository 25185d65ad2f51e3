"""Timestamps as nanoseconds on one clock that never wraps."""

import time
from collections.abc import Iterable


class Clock:
    """A queue's counter may have only 36 bits, and then wraps about once a minute, at any point of any frame.

    The host's clock tells how many wraps lie between two packets: each runs within half a wrap of being recorded.
    Queues may differ in their bits, so only those that all have are used.
    """

    def __init__(self, bits: Iterable[int], period: float) -> None:
        """`bits` are each queue's `timestampValidBits`, and `period` the nanoseconds of a tick."""
        self._wrap, self._period = 1 << min(filter(None, bits), default=64), period
        self._latest: tuple[int, int] | None = None  # an unwrapped tick, and the host's time when it was recorded

    @staticmethod
    def now() -> int:
        return time.monotonic_ns()

    def nanoseconds(self, ticks: Iterable[int], recorded: int) -> list[int]:
        """The timestamps of one command buffer, in order. `recorded` is what `now` was when it was ended."""
        first, *rest = ticks
        wrap, (known, then) = self._wrap, self._latest or (first % self._wrap, recorded)
        earliest = known + round((recorded - then) / self._period) - wrap // 2
        start = earliest + (first - earliest) % wrap
        self._latest = start, recorded
        numerator, denominator = self._period.as_integer_ratio()  # a float would lose the low bits of a 64-bit count
        return [(start + (tick - first) % wrap) * numerator // denominator for tick in (first, *rest)]
