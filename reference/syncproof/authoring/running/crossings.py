"""Whether a graph is worth spreading over several queues. Only running it can tell.

Each crossing between queues costs a submission and a semaphore wait. What it gains depends on how long the tasks take
and on how well the device overlaps them, and the graph says neither. So the first plan takes the tasks to be short.
Once frames have been timed, the other placement gets a trial if it might be faster, and the faster one stays.
"""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from syncproof.compiler import Options, compile_graph
from syncproof.compiler.schedule import primary_index
from syncproof_model.documents import HOST_QUEUE, Graph, Plan, Topology

CROSSING_SECONDS = 50e-6
"""What one crossing adds to a frame on an H100: the highest figure of `python -m benchmarks.gpu --only crossing`."""
SHORT_TASK_SECONDS = 5e-6
"""What a unit of `cost` is taken to be until frames are timed. A tiny dispatch takes about this long there."""

FRAMES_TO_SETTLE = 16
"""These are not timed. The host can run ahead of a slightly slower device for about this long, which hides the loss."""
FRAMES_TIMED = 24
"""For each placement. That evens out frames which start in bursts, and a trial is still over within a second."""
LEAST_GAIN = 0.03
"""Several queues must win by this share. Less could be noise, and one queue is the safer side to err on."""
LEAST_WAITING = 0.1
"""If the host spends less of its time waiting for the device, the device is not what holds the frames up."""
CHANGE_OF_LOAD = 2
"""Frames that have become this many times longer or shorter are another workload, so the choice is made again."""
BACK_OFF = 2
"""After a choice, the frame count must grow by this factor before the next, because each new plan stalls a frame."""


class Reading(NamedTuple):
    """The host's clocks at the start of a frame, in seconds."""

    now: float
    waited: float
    """For the device, in all."""


class _Timed(NamedTuple):
    options: Options
    seconds: float
    """A frame."""
    is_spread: bool


class QueueTrial:
    """Times the frames of one graph, and says which `options` to compile it with."""

    def __init__(self, topology: Topology, options: Options, later_frames: Callable[[], Graph]) -> None:
        """`later_frames` gives the graph that a new plan would be made for."""
        self._graph = functools.cache(later_frames)
        self.options = replace(options, crossing_cost=CROSSING_SECONDS / SHORT_TASK_SECONDS)
        self._topology, self._automatic = topology, options
        self._primary = topology.queues[primary_index(topology.queues)].id
        self._readings: list[Reading] = []
        self._challenged: _Timed | None = None
        """During a trial: the placement before it."""
        self._chosen: _Timed | None = None
        self._beaten: _Timed | None = None
        """The winner of the last choice, and the loser if there was a trial."""
        self._next_look = 0

    def review(self, frame: int, reading: Reading, plan: Plan) -> bool:
        """Call this before each frame. True if `options` have changed."""
        if frame < self._next_look:
            return False
        self._readings.append(reading)
        if len(self._readings) < FRAMES_TO_SETTLE + FRAMES_TIMED:
            return False
        seconds, waiting = _seconds_and_waiting(self._readings[FRAMES_TO_SETTLE:])
        present, self._readings = _Timed(self.options, seconds, self._is_spread(plan)), []
        if self._challenged:
            winner, loser = sorted((self._challenged, present), key=_with_handicap)
            self._choose(frame, winner, loser)
        elif self._choice_holds(present):
            return False
        elif challenger := self._challenger(present, waiting):
            self.options, self._challenged = challenger, present
        else:
            self._choose(frame, present)
        return self.options is not present.options

    def _choose(self, frame: int, winner: _Timed, loser: _Timed | None = None) -> None:
        self.options, self._chosen, self._beaten = winner.options, winner, loser
        self._challenged, self._next_look = None, frame * BACK_OFF

    def _choice_holds(self, present: _Timed) -> bool:
        """Whether the workload is much the same, and several queues, if they won, are still ahead."""
        if self._chosen is None or (present.is_spread and self._beaten and present.seconds > self._beaten.seconds):
            return False
        return self._chosen.seconds / CHANGE_OF_LOAD < present.seconds < self._chosen.seconds * CHANGE_OF_LOAD

    def _challenger(self, present: _Timed, waiting: float) -> Options | None:
        """One queue if the graph is spread. Otherwise several, if at the measured cost the compiler expects a gain."""
        if present.is_spread:
            return replace(self._automatic, default_queue=self._primary)
        if waiting < LEAST_WAITING or present.seconds <= CROSSING_SECONDS:
            return None
        cost_of_frame = sum(task.cost for task in self._graph().tasks)
        options = replace(self._automatic, crossing_cost=cost_of_frame * CROSSING_SECONDS / present.seconds)
        return options if self._is_spread(compile_graph(self._graph(), self._topology, options)) else None

    def _is_spread(self, plan: Plan) -> bool:
        """Whether the plan has a task on a further queue, for which neither a pin nor timing feedback asked."""
        packets = [packet for packet in plan.frame(1) if packet.queue not in (self._primary, HOST_QUEUE)]
        moved = {command.task for packet in packets for command in packet.commands}
        return any(
            task.id in moved and task.queue is None and not (task.hints and task.hints.timing)
            for task in self._graph().tasks
        )


def _seconds_and_waiting(readings: list[Reading]) -> tuple[float, float]:
    """The mean seconds a frame, and the share of them for which the host waited.

    The longest frame is left out, since the program may have paused. Stalls that recur are part of a placement's cost.
    """
    frames = sorted((later.now - earlier.now, later.waited - earlier.waited) for earlier, later in pairwise(readings))
    seconds, waited = (sum(column) for column in zip(*frames[:-1], strict=True))
    return seconds / len(frames[:-1]), waited / seconds if seconds else 0


def _with_handicap(timed: _Timed) -> float:
    return timed.seconds * (1 + LEAST_GAIN * timed.is_spread)
