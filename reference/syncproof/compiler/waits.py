"""Pass 10: meet every need with as few waits as possible.

`elision` decides which needs the lane's clock already covers. This pass finds the blocks that signal.

A wait that must be made reaches as far ahead as it can for free: to the last thing that its lane will ever need of the
other lane and that the schedule has finished by then.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from .blocks import Block
from .elision import Clock, Offer, at_frame_start, carried, joined, meet, signalled
from .options import Options
from .steps import Lanes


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
        self._start = at_frame_start(lanes.queue_count, lanes.frame_length, options.in_flight or 1)
        self._of_lane: list[list[Block]] = [[] for _ in self._start]
        self._ends: list[list[int]] = [[] for _ in self._start]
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
        clocks = [joined(clock, clocks[host]) for clock in clocks]
        for block in self._blocks:
            if block.needs:
                offer = partial(self._offer, predecessors, block)
                waits, clocks[block.lane] = meet(clocks[block.lane], block.needs, self._lanes.queue_count, offer)
                block.waits = sorted((wait.lane, wait.position) for wait in waits) or ()
                for lane, position in block.waits:
                    if signaller := self._block_at(lane, position % self._lanes.frame_length):
                        signaller.awaited = True
            block.known = clocks[block.lane]
            if block.lane == host:  # all later packets are submitted after it
                clocks = [joined(other, _signal_of(block).brings) for other in clocks]

    def _offer(self, predecessors: Sequence["_Frame"], block: Block, lane: int, position: int) -> Offer:
        if lane >= self._lanes.host:
            return signalled(self._start, lane, position)
        if position >= 0:
            return self._reach_ahead(block, lane, position)
        frame, within = divmod(position, self._lanes.frame_length)
        return signalled(self._inherited(predecessors, lane, within, age=-frame), lane, position)

    def _reach_ahead(self, block: Block, lane: int, position: int) -> Offer:
        target = self._block_at(lane, position)
        assert target
        stairs = self._stairs.get((block.lane, lane), ())
        for index in range(bisect_left(stairs, position + 1), len(stairs)):
            further = self._block_at(lane, stairs[index])
            if not (further and further.known and further.steps[-1].finish <= block.steps[0].start):
                break
            target = further
        return _signal_of(target)

    def _inherited(self, predecessors: Sequence["_Frame"], lane: int, position: int, age: int) -> Clock:
        """What `lane` knew at `position`, `age` frames ago, whichever kind of frame that was."""
        blocks = [frame._block_at(lane, position) or frame._last(lane) for frame in predecessors]
        earlier = [block.known if block else self._start for block in blocks]
        return carried(self._start, earlier, self._lanes.queue_count, age * self._lanes.frame_length)

    def _block_at(self, lane: int, position: int) -> Block | None:
        """The first that ends at or after `position`."""
        index = bisect_left(self._ends[lane], position)
        return self._of_lane[lane][index] if index < len(self._ends[lane]) else None

    def _last(self, lane: int) -> Block | None:
        return self._of_lane[lane][-1] if self._of_lane[lane] else None


def _signal_of(block: Block) -> Offer:
    return signalled(block.known, block.lane, block.steps[-1].position)
