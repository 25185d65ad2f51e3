"""Meet every need with as few semaphore waits as possible.

Each timeline carries a vector *clock*: for every timeline, the latest position that semaphores have put before it,
through any number of other queues and frames. A need that the clock already covers costs nothing. `elision` does that
arithmetic; this module finds the blocks that wait and those that signal.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from operator import attrgetter

from msgspec.structs import replace

from ..optimizations.early_waits import LaterNeeds
from ..optimizations.elision import Clock, Offer, at_frame_start, carried, joined, meet, signalled
from ..options import Options
from .packets import Block
from .steps import Timelines


def place_waits(frames: Sequence[Sequence[Block]], timelines: Timelines, options: Options) -> None:
    """Fill in `waits`, `clock` and `is_awaited`, for the first frame and any later one."""
    first = _Waits(frames[0], timelines, options, frames_before=[])
    for blocks in frames[1:]:
        # A later frame may follow one like itself. A dry run shows what the signals of such a frame imply.
        dry_run = _Waits([replace(block) for block in blocks], timelines, options, frames_before=[])
        _Waits(blocks, timelines, options, frames_before=[first, dry_run])


class _Waits:
    """Places the waits of one frame. `frames_before` are the kinds of frame that may precede it."""

    def __init__(
        self, blocks: Sequence[Block], timelines: Timelines, options: Options, frames_before: Sequence["_Waits"]
    ) -> None:
        self._timelines, self._frames_before = timelines, frames_before
        self._start = at_frame_start(len(timelines.queues), timelines.frame_length, options.in_flight or 1)
        self._blocks_on: dict[int, list[Block]] = defaultdict(list)
        self._later_needs = LaterNeeds()
        for block in blocks:
            self._blocks_on[block.timeline].append(block)
            if block.needs and options.packets == "fewest":
                self._later_needs.add(block.timeline, block.needs)
        self._place(blocks)

    def _place(self, blocks: Sequence[Block]) -> None:
        host, frame_end = self._timelines.host, self._timelines.frame_length
        clocks = [self._known_earlier(timeline, frame_end, frames_ago=1) for timeline in range(host + 1)]
        clocks = [joined(clock, clocks[host]) for clock in clocks]
        for block in blocks:
            clock = clocks[block.timeline]
            if block.needs and any(position > clock[timeline] for timeline, position in block.needs.items()):
                waits, clocks[block.timeline] = meet(clock, block.needs, host, partial(self._offer, block))
                for timeline, position, _ in sorted(waits):
                    block.waits += ((timeline, position),)
                    if signaller := self._block_at(timeline, self._timelines.frame_of(position)[1]):
                        signaller.is_awaited = True
            block.clock = clocks[block.timeline]
            if block.timeline == host:  # all later packets are submitted after it
                clocks = [joined(clock, _signal_of(block).brings) for clock in clocks]

    def _offer(self, waiter: Block, timeline: int, position: int) -> Offer:
        """A wait that would meet a need, with the clock that it would bring."""
        if timeline >= self._timelines.host:
            return signalled(self._start, timeline, position)
        frames_ago, within = self._timelines.frame_of(position)
        if frames_ago:
            return signalled(self._known_earlier(timeline, within, frames_ago), timeline, position)
        signaller = self._block_at(timeline, position)
        assert signaller
        for further in self._later_needs.after(waiter.timeline, timeline, position):
            # A block has a clock once it is placed. One that is not placed yet might itself wait for the waiter.
            block = self._block_at(timeline, further)
            if not (block and block.clock and block.steps[-1].finish <= waiter.steps[0].start):
                break
            signaller = block
        return _signal_of(signaller)

    def _known_earlier(self, timeline: int, position: int, frames_ago: int) -> Clock:
        """What `timeline` knew at `position` of an earlier frame, whichever kind of frame that was."""
        clocks = [frame._clock_at(timeline, position) for frame in self._frames_before]
        return carried(self._start, clocks, len(self._timelines.queues), frames_ago * self._timelines.frame_length)

    def _clock_at(self, timeline: int, position: int) -> Clock:
        blocks = self._blocks_on[timeline]
        return (self._block_at(timeline, position) or blocks[-1]).clock if blocks else self._start

    def _block_at(self, timeline: int, position: int) -> Block | None:
        """The first that ends at or after `position`."""
        blocks = self._blocks_on[timeline]
        index = bisect_left(blocks, position, key=attrgetter("end"))
        return blocks[index] if index < len(blocks) else None


def _signal_of(block: Block) -> Offer:
    return signalled(block.clock, block.timeline, block.end)
