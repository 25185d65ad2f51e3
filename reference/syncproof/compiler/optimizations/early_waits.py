"""Let one wait do the job of several.

A queue that must wait for another now, and again for later work of that queue, can wait once for the later work. That
costs nothing if the schedule expects the later work to be finished by now.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping


class LaterNeeds:
    """For each pair of queues, the positions on the second that the first will have to wait for."""

    def __init__(self) -> None:
        self._rising: dict[tuple[int, int], list[int]] = defaultdict(list)

    def add(self, waiter: int, needs: Mapping[int, int]) -> None:
        """Note needs in the order in which the queue meets them. One that an earlier need covers is left out."""
        for signaller, position in needs.items():
            positions = self._rising[waiter, signaller]
            if not positions or positions[-1] < position:
                positions.append(position)

    def after(self, waiter: int, signaller: int, position: int) -> Iterator[int]:
        """Those beyond `position`, nearest first."""
        positions = self._rising[waiter, signaller]
        return (positions[index] for index in range(bisect_right(positions, position), len(positions)))
