"""Vector clocks packed into one integer, so that joining two costs a few machine-sized operations."""

from collections.abc import Iterable

Clock = int
"""One time in each lane. A lane that holds `t` says: all that this lane stands for, before time `t`, is behind us."""

Lane = int
"""The position of a lane's lowest bit."""


class ClockFace:
    """The layout that the clocks of one walk share: each lane has room for the latest time, and a guard bit on top."""

    def __init__(self, lanes: int, latest_time: int) -> None:
        self._bits = latest_time.bit_length()
        self._largest = (1 << self._bits) - 1
        self._guards = self.ones(map(self.lane, range(lanes))) << self._bits

    def lane(self, number: int) -> Lane:
        return number * (self._bits + 1)

    @staticmethod
    def ones(lanes: Iterable[Lane]) -> Clock:
        """The clock with 1 in these lanes, and 0 in the rest."""
        return sum(1 << lane for lane in lanes)

    def advance(self, clock: Clock, ones: Clock, now: int) -> Clock:
        """`clock` with the lanes of `ones` set to `now`, which is the latest time so far."""
        return clock & ~(ones * self._largest) | ones * now

    def join(self, left: Clock, right: Clock) -> Clock:
        """The greater time in each lane. A guard bit survives the subtraction where `left` is not the smaller."""
        left_wins = ((left | self._guards) - right) & self._guards
        return right ^ ((left ^ right) & (left_wins - (left_wins >> self._bits)))

    def passed(self, clock: Clock, lanes: Iterable[Lane], time: int) -> bool:
        """Whether any of `lanes` is past `time`."""
        for lane in lanes:  # noqa: SIM110 (`any` takes twice as long, and this is the innermost loop)
            if clock >> lane & self._largest > time:
                return True
        return False
