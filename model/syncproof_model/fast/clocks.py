"""Vector clocks packed into one integer, so that joining two costs a few machine-sized operations."""

from collections.abc import Hashable, Iterable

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
        """The greater time in each lane. A guard bit survives the subtraction where `left` is not the smaller.

        It is quickest if `left` is the greater in all of them.
        """
        guards = self._guards
        if (left_wins := ((left | guards) - right) & guards) == guards:
            return left
        return right ^ ((left ^ right) & (left_wins - (left_wins >> _BITS)))

    def meet(self, left: Clock, right: Clock) -> Clock:
        """The smaller time in each lane."""
        return left ^ right ^ self.join(left, right)


class Lanes:
    """Those of one track. Each is made when an access first needs it."""

    def __init__(self, face: ClockFace) -> None:
        self._face = face
        self._stages: dict[int, Lane] = {}
        self._writes: dict[int, Lane] = {}
        self._others: dict[Hashable, Lane] = {}
        self._ones: dict[tuple[int, int], Clock] = {}

    def of_stage(self, stage: int) -> Lane:
        """It stands for the work of one stage."""
        return self._lane(self._stages, stage)

    def of_write(self, kind: int) -> Lane:
        """It stands for the writes of one kind, made available."""
        return self._lane(self._writes, kind)

    def of(self, key: Hashable) -> Lane:
        """No first scope moves it. It stands for dependencies that all hold back the same stages."""
        if (lane := self._others.get(key)) is None:
            lane = self._others[key] = self._face.new_lane()
        return lane

    def within(self, stages: int, kinds: int) -> Clock:
        """Ones in the lanes that a first scope covers."""
        if (found := self._ones.get((stages, kinds))) is None:
            found = ones(lane for bit, lane in self._stages.items() if bit & stages)
            found += ones(lane for bit, lane in self._writes.items() if bit & kinds)
            self._ones[stages, kinds] = found
        return found

    def _lane(self, lanes: dict[int, Lane], bit: int) -> Lane:
        if bit not in lanes:
            lanes[bit] = self._face.new_lane()
            self._ones.clear()
        return lanes[bit]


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
