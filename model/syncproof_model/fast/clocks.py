"""Vector clocks packed into one integer, so that joining two costs a few machine-sized operations."""

from collections.abc import Iterable

Clock = int
"""One time in each lane. A lane that holds `t` says: all that this lane stands for, before time `t`, is behind us."""

Lane = int
"""The position of a lane's lowest bit."""

_BITS = 35
LATEST = (1 << _BITS) - 1


class ClockFace:
    """The layout that the clocks of one walk share: each lane has room for any time, and a guard bit on top."""

    def __init__(self) -> None:
        self._guards = 0

    def new_lane(self) -> Lane:
        """Every clock so far has 0 in it."""
        lane = self._guards.bit_length()
        self._guards |= 1 << lane + _BITS
        return lane

    def join(self, left: Clock, right: Clock) -> Clock:
        """The greater time in each lane. A guard bit survives the subtraction where `left` is not the smaller."""
        left_wins = ((left | self._guards) - right) & self._guards
        return right ^ ((left ^ right) & (left_wins - (left_wins >> _BITS)))

    def meet(self, left: Clock, right: Clock) -> Clock:
        """The smaller time in each lane."""
        return left ^ right ^ self.join(left, right)


def ones(lanes: Iterable[Lane]) -> Clock:
    """The clock with 1 in these lanes, and 0 in the rest."""
    return sum(1 << lane for lane in lanes)


def advance(clock: Clock, ones: Clock, now: int) -> Clock:
    """`clock` with the lanes of `ones` set to `now`, which none of them is past."""
    return (clock | ones * LATEST) ^ ones * (LATEST - now)


def passed(clock: Clock, lanes: Iterable[Lane], time: int) -> bool:
    """Whether any of `lanes` is past `time`."""
    for lane in lanes:  # noqa: SIM110 (`any` takes twice as long, and this is the innermost loop)
        if clock >> lane & LATEST > time:
            return True
    return False
