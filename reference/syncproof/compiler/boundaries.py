"""Where a frame meets the outside: imports, handoffs, swapchains and final states."""

from collections.abc import Sequence
from itertools import groupby

import msgspec

from syncproof_model.documents import Completion, InvalidInput, Queue, ResolvedGraph
from syncproof_model.documents.resources import Start, starts_of
from syncproof_model.tables.layouts import UNDEFINED

from .changes import NO_CHANGE, Change
from .claims import Claims, Copy
from .queues import primary_position
from .runs import Runs
from .state import Run, State
from .steps import Access, Lanes, Requirement, Step
from .tracking import Tracker
from .usage import ANYTHING, NOTHING, RELEASED, SETTLED


class Goal(msgspec.Struct, frozen=True):
    """The state in which a range must end the frame. None leaves that part as it is."""

    copy: Copy
    start: int
    end: int
    layout: str | None
    family: int | None
    release_only: bool = False


class Boundaries:
    def __init__(self, graph: ResolvedGraph, queues: Sequence[Queue], lanes: Lanes) -> None:
        self._graph, self._queues, self._lanes = graph, queues, lanes
        self._index = {queue.id: position for position, queue in enumerate(queues)}
        self.primary = primary_position(queues)

    def first_states(self, claims: Claims, size: int) -> Runs[State]:
        states = Runs(size, State(None, None, False))
        for copy in claims.all_copies():
            if copy.resource.format or copy.resource.lifetime != "transient":
                for start in starts_of(copy.resource):
                    writes = (
                        (self.outside_write(self._graph.completions[start.completion]),) if start.completion else ()
                    )
                    for span in start.spans:
                        states.set(
                            *copy.atoms(span), State(start.layout, start.family, start.has_contents, members=writes)
                        )
        return states

    def outside_write(self, completion: Completion) -> Access:
        if completion.queue not in self._index:
            raise InvalidInput(f"the topology has no queue {completion.queue!r} for the completion {completion.id!r}")
        return self._lanes.outside(self._index[completion.queue]), completion.value, SETTLED

    def acquire_handoff(self, tracker: Tracker, step: Step, copy: Copy, part: Start) -> None:
        """Complete a release that outside work recorded, on exactly its range, before `step` touches any of it."""
        assert part.release and part.completion and part.family is not None
        release, completion = part.release, self._graph.completions[part.completion]
        source = self.outside_write(completion)
        place = f"$.resources[{copy.index}].initial"
        if self._queues[self._index[completion.queue]].family != part.family:
            raise InvalidInput(
                f"{completion.queue!r} is not of family {part.family}, so it cannot have released", place
            )
        lane = tracker.queue_of_family(release.family, copy, [(step.lane, 0, NOTHING)])
        if release.queue is not None:
            lane = self._index.get(release.queue, lane)
            if (self._queues[lane].id, self._queues[lane].family) != (release.queue, release.family):
                raise InvalidInput(f"the topology has no queue {release.queue!r} of family {release.family}", place)

        acquirer = tracker.helper(lane, step)
        layouts = (part.layout, release.layout) if part.layout and release.layout else None
        families = part.family, release.family
        tracker.require(acquirer, Requirement(copy, 0, 0, [source], ANYTHING, layouts, families, part.spans))
        acquired = ((lane, acquirer.position, SETTLED),)
        for span in part.spans:
            state = State(release.layout or part.layout, release.family, part.has_contents, members=acquired)
            tracker.states.set(*copy.atoms(span), state)

    def acquire_swapchain(self, tracker: Tracker, step: Step, copy: Copy) -> None:
        if "graphics" not in self._queues[self.primary].caps:
            raise InvalidInput("presenting needs a graphics queue", f"$.resources[{copy.index}]")
        acquirer = step if step.lane == self.primary else tracker.helper(self.primary, step)
        acquirer.acquires += (copy.resource.id,)
        acquired = ((self.primary, step.position - 1, NOTHING),)
        tracker.states.set(
            copy.first, copy.end, State(starts_of(copy.resource)[0].layout, None, False, members=acquired)
        )

    def reach(self, tracker: Tracker, goals: Sequence[Goal], endings: Sequence[Step]) -> None:
        """Meet the goals in `endings`, which has a last step for every queue."""
        work: list[list[tuple[Goal, list[Run], Change]]] = [[] for _ in endings]
        for goal in goals:
            for change, runs in _changes_towards(goal, tracker.states):
                work[self._lane_for(tracker, goal, runs)].append((goal, runs, change))
        for ending, changes in zip(endings, work, strict=True):
            for goal, runs, change in changes:
                if goal.release_only and runs[0][2].owner != goal.family:
                    self._hand_off(tracker, ending, goal, runs, change)
                else:
                    tracker.change(ending, goal.copy, runs, ANYTHING, change)
            if ending.before or ending.acquires or ending.presents:
                tracker.add(ending)

    def _lane_for(self, tracker: Tracker, goal: Goal, runs: list[Run]) -> int:
        if goal.copy.resource.lifetime == "swapchain":
            return self.primary
        users = [access for _, _, state in runs for access in state.members]
        family = runs[0][2].owner if goal.family is None or goal.release_only else goal.family
        if family is not None:
            return tracker.queue_of_family(family, goal.copy, users)
        on_device = [(position, lane) for lane, position, _ in users if lane < self._lanes.host]
        return max(on_device, default=(0, self.primary))[1]

    def _hand_off(self, tracker: Tracker, step: Step, goal: Goal, runs: list[Run], change: Change) -> None:
        """Release to later outside work. Should this plan take the range again, its layout and contents are gone."""
        assert goal.family is not None
        family = self._queues[step.lane].family
        if family == goal.family:
            tracker.change(step, goal.copy, runs, ANYTHING, (change[0], None))
            return
        start, end = runs[0][0], runs[-1][1]
        sources = [access for _, _, state in runs for access in state.unfinished()]
        tracker.require(step, Requirement(goal.copy, start, end, sources, NOTHING, change[0], (family, goal.family)))
        layout = UNDEFINED if goal.copy.resource.format else None
        tracker.states.set(
            start, end, State(layout, goal.family, True, members=((step.lane, step.position, RELEASED),))
        )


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
