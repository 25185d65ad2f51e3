"""Tracking whole frames: the first, and the one that stands for all later ones.

A repeating plan has one list of packets for every frame after the first, so those frames must all start alike. They do,
because each ends with the layouts and owners that the first frame ended with. Only the unfinished accesses differ, and
the later frames are planned to follow those of any frame that may precede them.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from syncproof_model.documents import Queue, ResolvedGraph
from syncproof_model.tables.layouts import UNDEFINED

from .aliasing import Allocation
from .arrivals import Arrivals, Unacquired
from .claims import Claims
from .endings import Endings, Goal
from .handover import HandOvers
from .options import Options
from .queues import primary_position
from .runs import Runs
from .schedule import Slot
from .state import State, either, safe_usage, side_by_side
from .steps import Access, Lanes, Step
from .tracking import Tracker


class Frames:
    def __init__(
        self,
        graph: ResolvedGraph,
        queues: Sequence[Queue],
        claims: Claims,
        slots: Sequence[Slot],
        allocations: Sequence[Allocation],
        options: Options,
    ) -> None:
        self._graph, self._queues, self._claims, self._slots, self._options = graph, queues, claims, slots, options
        self.lanes = Lanes(len(queues), frame_length=2 * (len(slots) + len(queues) + 1))
        self._arrivals = Arrivals(graph, queues, claims, self.lanes)
        self._endings = Endings(queues, claims, self._arrivals.mapped, repeats=options.in_flight is not None)
        self._hand_overs = HandOvers(claims, allocations)

    def track(self) -> list[Tracker]:
        """The first frame and, if the plan repeats, the later one."""
        first = self._track(self._arrivals.first_states(self._hand_overs.atom_count), None)
        return [first] if self._options.in_flight is None else [first, self._later(first.states)]

    def _later(self, first_end: Runs[State]) -> Tracker:
        """An access matters for one frame, or for two where copies take turns, so as many rehearsals find all."""
        resting = self._endings.resting_goals(first_end)
        start = self._carried(first_end)
        for _ in range(2 if self._claims.previous else 1):
            start = _either(start, self._carried(self._track(start.copy(), resting).states))
        return self._track(start, resting)

    def _track(self, states: Runs[State], resting: list[Goal] | None) -> Tracker:
        """One frame. Only the first has no `resting` goals."""
        graph, hand_overs = self._graph, self._hand_overs
        tracker = Tracker(self._queues, states, self._claims.flexible)
        unacquired = self._arrivals.unacquired(first_frame=resting is None)
        done: dict[int, Step] = {}
        for number, slot in enumerate(self._slots):
            for copy in hand_overs.births.get(number, ()):
                hand_overs.inherit(states, copy)
            task = graph.tasks[slot.task]
            if resting is None or not task.once:
                step = done[slot.task] = Step(slot.lane, 2 * number + 1, slot.task, slot.start, slot.finish)
                for name in task.after:
                    if earlier := done.get(graph.task_index[name]):
                        step.follow(earlier.lane, earlier.position)
                for name in task.awaits:
                    step.follow(*self._arrivals.outside_write(name)[:2])
                claims = self._claims.of_task[slot.task]
                if unacquired:
                    for copy, start, end, _ in claims:
                        self._arrivals.acquire(tracker, step, unacquired, copy, start, end)
                tracker.use(step, claims)
                tracker.add(step)
            for copy in hand_overs.deaths.get(number, ()):
                hand_overs.bequeath(states, copy)
        self._finish(tracker, unacquired, resting)
        return tracker

    def _finish(self, tracker: Tracker, unacquired: Unacquired | None, resting: list[Goal] | None) -> None:
        """What no task used is acquired now, if the frame must leave it in some state."""
        time = max((slot.finish for slot in self._slots), default=0)
        acquirer, *last_steps = (
            Step(lane, 2 * (len(self._slots) + number) + 1, None, time, time)
            for number, lane in enumerate([primary_position(self._queues), *range(len(self._queues))])
        )
        for copy in self._claims.copies:
            if unacquired and (copy.resource.final or copy.resource.lifetime == "swapchain"):
                self._arrivals.acquire(tracker, acquirer, unacquired, copy, copy.first, copy.end)
        if acquirer.acquires:
            tracker.add(acquirer)
        goals = self._endings.first_goals(tracker.states) if resting is None else resting
        self._endings.reach(tracker, goals, last_steps)

    def _carried(self, end: Runs[State]) -> Runs[State]:
        """The states with which the next frame starts."""
        carried = Runs(self._hand_overs.atom_count, State(None, None, False))
        for first, last, state in end.within(self._claims.atom_count, self._hand_overs.atom_count):
            carried.set(first, last, self._aged(state))
        for copy in self._claims.all_copies():
            for first, last, own, state in side_by_side(end, copy, self._claims.twin(copy)):
                state = replace(self._aged(state), owner=own.owner if state.owner is None else state.owner)
                if copy.resource.lifetime == "transient":
                    state = replace(state, has_contents=self._arrivals.owner_matters(copy))
                if not self._endings.outlives_frame(copy):
                    state = replace(state, layout=state.layout and UNDEFINED, owner=None)
                carried.set(first, last, state)
        return carried

    def _aged(self, state: State) -> State:
        def earlier(accesses: tuple[Access, ...]) -> tuple[Access, ...]:
            host, length = self.lanes.host, self.lanes.frame_length
            return tuple((lane, at - length if lane <= host else at, usage) for lane, at, usage in accesses)

        shown = {lane: safe_usage(entry) for lane, entry in state.shown.items()}
        return replace(state, followed=earlier(state.followed), members=earlier(state.members), shown=dict(shown))


def _either(first: Runs[State], second: Runs[State]) -> Runs[State]:
    for start, end, state in second.within(0, second.size):
        for low, high, other in first.within(start, end):
            first.set(low, high, either([other, state]))
    return first
