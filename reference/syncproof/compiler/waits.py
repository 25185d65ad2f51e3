"""Pass 10: meet every need with as few waits as possible.

Each lane carries a vector clock: the latest position of every lane that semaphores have put before it, through any
number of other queues. A need that the clock already covers costs nothing, which is why a redundant dependency never
makes a wait.

A wait that must be made reaches as far ahead as it can for free: to the last thing that its lane will ever need of the
other lane and that the schedule has finished by then.
"""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from .blocks import Block
from .options import Options
from .steps import Lanes

Clock = Sequence[int]
_Need = tuple[int, int]
"""A lane and a position on it."""
_Wait = tuple[int, int, Clock]
"""The same, and the clock that waiting for it brings."""


def place_waits(frames: Sequence[Sequence[Block]], lanes: Lanes, options: Options) -> None:
    """Fill in `waits`, `known` and `awaited`, for the first frame and any later one.

    Waits within a frame do not depend on the frames before, so a rehearsal shows what a later frame's signals imply.
    """
    first = _Frame(frames[0], lanes, options)
    first.place(predecessors=[])
    for blocks in frames[1:]:
        rehearsal = _Frame([replace(block) for block in blocks], lanes, options)
        rehearsal.place(predecessors=[])
        _Frame(blocks, lanes, options).place(predecessors=[first, rehearsal])


class _Frame:
    def __init__(self, blocks: Sequence[Block], lanes: Lanes, options: Options) -> None:
        self._blocks, self._lanes = blocks, lanes
        # Before it submits frame n, the host has run its own earlier tasks and waited for frame n - in_flight.
        finished = -((options.in_flight or 1) - 1) * lanes.frame_length - 1
        self._idle = [finished] * lanes.queue_count + [-1] + [0] * lanes.queue_count
        self._of_lane: list[list[Block]] = [[] for _ in self._idle]
        self._ends: list[list[int]] = [[] for _ in self._idle]
        self._stairs: dict[tuple[int, int], list[int]] = {}
        """For a waiting lane and another, each need that is later than all before it."""
        for block in blocks:
            self._of_lane[block.lane].append(block)
            self._ends[block.lane].append(block.steps[-1].position)
            for lane, position in block.needs.items() if options.packets == "fewest" else ():
                stairs = self._stairs.setdefault((block.lane, lane), [])
                if not stairs or stairs[-1] < position:
                    stairs.append(position)

    def place(self, predecessors: Sequence["_Frame"]) -> None:
        """`predecessors` are the kinds of frame that may come before this one."""
        host = self._lanes.host
        clocks = [self._inherited(predecessors, lane, self._lanes.frame_length, age=1) for lane in range(host + 1)]
        clocks = [_joined(clock, clocks[host]) for clock in clocks]
        for block in self._blocks:
            clock = clocks[block.lane]
            if block.needs and (unmet := [need for need in block.needs.items() if need[1] > clock[need[0]]]):
                waits = self._within_frame(block, [(lane, at) for lane, at in unmet if lane < host and at >= 0])
                clock = _joined(clock, *(brought for _, _, brought in waits))
                for lane, position in sorted(unmet, key=lambda need: (need[0] > host, -need[1])):
                    if position > clock[lane]:
                        waits.append(self._beyond_frame(predecessors, lane, position))
                        clock = _joined(clock, waits[-1][2])
                block.waits = sorted((lane, position) for lane, position, _ in waits)
                for lane, position in block.waits:
                    if signaller := self._block_at(lane, position % self._lanes.frame_length):
                        signaller.awaited = True
            block.known = clocks[block.lane] = clock
            if block.lane == host:  # all later packets are submitted after it
                clocks = [_joined(other, _clock_after(block)) for other in clocks]

    def _within_frame(self, block: Block, unmet: list[_Need]) -> list[_Wait]:
        """Waits that meet `unmet`, none of which the others make needless."""
        needed = dict(unmet)
        chosen: list[_Wait] = []
        for offer in sorted((self._reach_ahead(block, *need) for need in unmet), key=lambda wait: -wait[1]):
            if all(clock[offer[0]] < needed[offer[0]] for _, _, clock in chosen):
                chosen.append(offer)
        # A wait that reaches ahead may sort before one that implies all that it is needed for now.
        for offer in [wait for wait in chosen if wait[1] > needed[wait[0]]]:
            others = [wait for wait in chosen if wait is not offer]
            needs = [(offer[0], needed[offer[0]]), *unmet]
            if all(any(clock[lane] >= position for _, _, clock in others) for lane, position in needs):
                chosen = others
        return chosen

    def _reach_ahead(self, block: Block, lane: int, position: int) -> _Wait:
        target = self._block_at(lane, position)
        assert target
        stairs = self._stairs.get((block.lane, lane), ())
        for index in range(bisect_left(stairs, position + 1), len(stairs)):
            further = self._block_at(lane, stairs[index])
            if not (further and further.known and further.steps[-1].finish <= block.steps[0].start):
                break
            target = further
        return lane, target.steps[-1].position, _clock_after(target)

    def _beyond_frame(self, predecessors: Sequence["_Frame"], lane: int, position: int) -> _Wait:
        """A wait for an earlier frame, or for outside work."""
        frame, within = divmod(position, self._lanes.frame_length)
        clock = self._inherited(predecessors if lane < self._lanes.host else [], lane, within, age=-frame)
        clock[lane] = position
        return lane, position, clock

    def _inherited(self, predecessors: Sequence["_Frame"], lane: int, position: int, age: int) -> list[int]:
        """What `lane` knew at `position`, `age` frames ago, whichever kind of frame that was."""
        blocks = [frame._block_at(lane, position) or frame._last(lane) for frame in predecessors]
        clock = list(self._idle)
        for other in range(self._lanes.host):
            known = min((block.known[other] if block else -1 for block in blocks), default=-1)
            if known >= 0:
                clock[other] = max(clock[other], known - age * self._lanes.frame_length)
        return clock

    def _block_at(self, lane: int, position: int) -> Block | None:
        """The first that ends at or after `position`."""
        index = bisect_left(self._ends[lane], position)
        return self._of_lane[lane][index] if index < len(self._ends[lane]) else None

    def _last(self, lane: int) -> Block | None:
        return self._of_lane[lane][-1] if self._of_lane[lane] else None


def _clock_after(block: Block) -> Clock:
    clock = list(block.known)
    clock[block.lane] = block.steps[-1].position
    return clock


def _joined(clock: Clock, *others: Clock) -> list[int]:
    return list(map(max, clock, *others)) if others else list(clock)
