"""Pass 10: meet every need with as few waits as possible.

Each lane carries a vector clock: the latest position of every lane that semaphores have put before it, through any
number of other queues. A need that the clock already covers costs nothing, which is why a redundant dependency never
makes a wait.

A wait that must be made reaches as far ahead as it can for free: to the last thing that its lane will ever need of the
other lane and that the schedule has finished by then.
"""

from bisect import bisect_left
from collections.abc import Sequence

from .blocks import Block
from .steps import Lanes

_Wait = tuple[int, int, Sequence[int]]
"""A lane, a position on it, and the clock that waiting for it brings."""


def place_waits(blocks: Sequence[Block], lanes: Lanes, in_flight: int, reach_ahead: bool) -> None:
    """Fill in `waits`, `known` and `awaited`."""
    # Before a frame is submitted, the host has done its own earlier tasks and waited for frame n - in_flight.
    idle = [-(in_flight - 1) * lanes.frame_length - 1] * lanes.queue_count + [-1] + [0] * lanes.queue_count
    timelines = _Timelines(blocks, lanes, idle, reach_ahead)
    clocks = [idle] * (lanes.host + 1)
    for block in blocks:
        clock = clocks[block.lane]
        if block.needs and (unmet := [need for need in block.needs.items() if need[1] > clock[need[0]]]):
            waits = timelines.choose(block, unmet)
            block.waits = [(lane, position) for lane, position, _ in waits]
            clock = clocks[block.lane] = _joined(clock, *(brought for _, _, brought in waits))
        block.known = clock
        if block.lane == lanes.host:  # all later packets are submitted after it
            learned = timelines.clock_after(block)
            clocks = [_joined(clock, learned) for clock in clocks]


class _Timelines:
    def __init__(self, blocks: Sequence[Block], lanes: Lanes, idle: list[int], reach_ahead: bool) -> None:
        self._lanes, self._idle = lanes, idle
        self._blocks: list[list[Block]] = [[] for _ in idle]
        self._ends: list[list[int]] = [[] for _ in idle]
        self._stairs: dict[tuple[int, int], list[int]] = {}
        """For a waiting lane and another, each need that is later than all before it."""
        for block in blocks:
            self._blocks[block.lane].append(block)
            self._ends[block.lane].append(block.steps[-1].position)
            for lane, position in block.needs.items() if reach_ahead else ():
                stairs = self._stairs.setdefault((block.lane, lane), [])
                if not stairs or stairs[-1] < position:
                    stairs.append(position)

    def choose(self, block: Block, unmet: list[tuple[int, int]]) -> list[_Wait]:
        """Waits that meet `unmet`, none of which the others make needless."""
        offers = [self._wait(block, lane, position) for lane, position in unmet]
        chosen = offers
        if len(offers) > 1:
            needed = dict(unmet)
            chosen = []
            for offer in sorted(offers, key=lambda wait: (wait[0] > self._lanes.host, -wait[1])):
                if all(clock[offer[0]] < needed[offer[0]] for _, _, clock in chosen):
                    chosen.append(offer)
            for offer in [wait for wait in chosen if wait[1] > needed[wait[0]]]:
                others = [wait for wait in chosen if wait is not offer]
                if all(
                    any(wait[2][lane] >= at for wait in others) for lane, at in [(offer[0], needed[offer[0]]), *unmet]
                ):
                    chosen = others
        for lane, position, _ in chosen:
            if lane < self._lanes.host and (signaller := self._block_at(lane, position % self._lanes.frame_length)):
                signaller.awaited = True
        return sorted(chosen, key=lambda wait: wait[0])

    def clock_after(self, block: Block) -> list[int]:
        clock = list(block.known)
        clock[block.lane] = block.steps[-1].position
        return clock

    def _wait(self, block: Block, lane: int, position: int) -> _Wait:
        if lane > self._lanes.host or position < 0:
            return lane, position, [*self._idle[:lane], position, *self._idle[lane + 1 :]]
        target = self._block_at(lane, position)
        assert target
        stairs = self._stairs.get((block.lane, lane), ())
        for index in range(bisect_left(stairs, position + 1), len(stairs)):
            further = self._block_at(lane, stairs[index])
            if not (further and further.known and further.steps[-1].finish <= block.steps[0].start):
                break
            target = further
        return lane, target.steps[-1].position, self.clock_after(target)

    def _block_at(self, lane: int, position: int) -> Block | None:
        index = bisect_left(self._ends[lane], position)
        return self._blocks[lane][index] if index < len(self._ends[lane]) else None


def _joined(*clocks: Sequence[int]) -> list[int]:
    return list(map(max, *clocks))
