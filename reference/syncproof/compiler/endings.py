"""How a frame ends: final states, handoffs, presentation, and the resting state that the next frame expects."""

from collections.abc import Collection, Sequence
from itertools import groupby

import msgspec
from msgspec.structs import replace

from syncproof_model.documents import Queue
from syncproof_model.tables.layouts import PRESENT_SRC, UNDEFINED

from .changes import NO_CHANGE, Change
from .claims import Claims, Copy
from .queues import primary_position
from .runs import Runs
from .state import Run, State, side_by_side
from .steps import Requirement, Step
from .tracking import Tracker
from .usage import ANYTHING, NOTHING, RELEASED


class Goal(msgspec.Struct, frozen=True):
    """The state in which a range must end the frame. None leaves that part as it is."""

    copy: Copy
    start: int
    end: int
    layout: str | None
    family: int | None
    release_only: bool = False


class Endings:
    def __init__(self, queues: Sequence[Queue], claims: Claims, mapped: Collection[int], repeats: bool) -> None:
        self._queues, self._claims, self._mapped, self._repeats = queues, claims, mapped, repeats
        self._primary = primary_position(queues)

    def first_goals(self, states: Runs[State]) -> list[Goal]:
        """The graph's `final` states. If frames follow, a copy still in `UNDEFINED` takes its twin's layout."""
        goals = []
        for copy in self._claims.all_copies():
            final, twin = self._final_goal(copy), self._claims.twin(copy)
            if twin is copy or not self._repeats or (final and final.layout):
                goals += _by_aspect(final) if final else []
                continue
            for start, end, own, other in side_by_side(states, copy, twin):
                fresh = own.layout == UNDEFINED and other.layout != UNDEFINED
                goal = final or Goal(copy, start, end, None, other.owner if fresh else None)
                goals.append(replace(goal, start=start, end=end, layout=other.layout if fresh else None))
        return goals

    def resting_goals(self, first_end: Runs[State]) -> list[Goal]:
        """For later frames: whatever outlives a frame ends it as it ended the first."""
        goals = []
        for copy in self._claims.all_copies():
            final = self._final_goal(copy)
            if not self.outlives_frame(copy):
                goals += _by_aspect(final) if final else []
                continue
            for start, end, state, other in side_by_side(first_end, copy, self._claims.twin(copy)):
                layout = (final and final.layout) or (None if state.layout == UNDEFINED else state.layout)
                family = other.owner if state.owner is None else state.owner
                goals.append(Goal(copy, start, end, layout, family, bool(final and final.release_only)))
        return goals

    def outlives_frame(self, copy: Copy) -> bool:
        """Whether the next frame relies on its layout or owner. The host fills even a transient without taking it."""
        return copy.resource.lifetime not in ("transient", "swapchain") or copy.index in self._mapped

    def reach(self, tracker: Tracker, goals: Sequence[Goal], last_steps: Sequence[Step]) -> None:
        """Meet the goals and present, in `last_steps`, which has one for every queue."""
        work: list[list[tuple[Goal, list[Run], Change]]] = [[] for _ in last_steps]
        for goal in (*goals, *self._present(tracker, last_steps[self._primary])):
            for change, runs in _changes_towards(goal, tracker.states):
                work[self._lane_for(tracker, goal, runs)].append((goal, runs, change))
        for step, changes in zip(last_steps, work, strict=True):
            for goal, runs, change in changes:
                if goal.release_only and self._queues[step.lane].family != goal.family:
                    self._hand_off(tracker, step, goal, runs, change)
                else:
                    tracker.change(step, goal.copy, runs, ANYTHING, change)
            if step.before or step.presents:
                tracker.add(step)

    def _final_goal(self, copy: Copy) -> Goal | None:
        """A repeating plan completes a handoff itself where it can, because the next frame needs the contents."""
        if (final := copy.resource.final) is None:
            return None
        family = final.family if copy.has_owner else None
        completed = (
            self._repeats and self.outlives_frame(copy) and any(queue.family == family for queue in self._queues)
        )
        release_only = final.handoff and family is not None and not completed
        return Goal(copy, copy.first, copy.end, final.layout, family, release_only)

    def _present(self, tracker: Tracker, step: Step) -> list[Goal]:
        goals = []
        for copy in self._claims.copies:
            if copy.resource.lifetime == "swapchain":
                family = self._queues[step.lane].family if copy.has_owner else None
                goals += _by_aspect(Goal(copy, copy.first, copy.end, PRESENT_SRC, family))
                step.presents += (copy.resource.id,)
                for _, _, state in tracker.states.within(copy.first, copy.end):
                    for lane, position, _ in state.members:
                        step.follow(lane, position)
        return goals

    def _lane_for(self, tracker: Tracker, goal: Goal, runs: list[Run]) -> int:
        if goal.copy.resource.lifetime == "swapchain":
            return self._primary
        users = [access for _, _, state in runs for access in state.members]
        family = runs[0][2].owner if goal.family is None or goal.release_only else goal.family
        if family is not None:
            return tracker.queue_of_family(family, goal.copy, users)
        on_device = [(position, lane) for lane, position, _ in users if lane < len(self._queues)]
        return max(on_device, default=(0, self._primary))[1]

    def _hand_off(self, tracker: Tracker, step: Step, goal: Goal, runs: list[Run], change: Change) -> None:
        """Release to later outside work. Should this plan take the range again, its layout and contents are gone."""
        assert goal.family is not None
        family = self._queues[step.lane].family
        start, end = runs[0][0], runs[-1][1]
        sources = [access for _, _, state in runs for access in state.unfinished()]
        tracker.require(step, Requirement(goal.copy, start, end, sources, NOTHING, change[0], (family, goal.family)))
        layout = UNDEFINED if goal.copy.resource.format else None
        tracker.states.set(
            start, end, State(layout, goal.family, True, members=((step.lane, step.position, RELEASED),))
        )


def _by_aspect(goal: Goal) -> list[Goal]:
    return [replace(goal, start=start, end=end) for start, end in goal.copy.planes()]


def _changes_towards(goal: Goal, states: Runs[State]) -> list[tuple[Change, list[Run]]]:
    alike = groupby(states.within(goal.start, goal.end), lambda run: (_change(goal, run), run[2].owner, run[2].layout))
    return [(change, list(runs)) for (change, _, _), runs in alike if change != NO_CHANGE]


def _change(goal: Goal, run: Run) -> Change:
    start, _, state = run
    if any(usage is RELEASED for _, _, usage in state.members) and state.owner == goal.family:
        return NO_CHANGE
    layouts = families = None
    if goal.layout and state.layout and not goal.copy.same_layout(start, state.layout, goal.layout):
        layouts = state.layout, goal.layout
    if goal.family is not None and state.owner not in (None, goal.family):
        assert state.owner is not None
        families = state.owner, goal.family
    return layouts, families
