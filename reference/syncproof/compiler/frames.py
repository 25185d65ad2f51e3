"""Tracking whole frames: the first, and the one that stands for all later ones.

A repeating plan has one list of packets for every frame after the first, so those frames must all start alike. They do,
because each ends with the layouts and owners that the first frame ended with. Only the unfinished accesses differ, and
the later frames are planned to follow those of any frame that may precede them.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from syncproof_model.documents import Queue, ResolvedGraph
from syncproof_model.documents.resources import Start, starts_of
from syncproof_model.tables.layouts import PRESENT_SRC, UNDEFINED

from .aliasing import Allocation, used_by_host
from .boundaries import Boundaries, Goal
from .claims import Claims, Copy
from .handover import HandOvers
from .options import Options
from .runs import Runs
from .schedule import Slot
from .state import State, either, safe_usage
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
        self._boundaries = Boundaries(graph, queues, self.lanes)
        self._hand_overs = HandOvers(claims, allocations)
        self._mapped = used_by_host(graph)
        """The host fills these without taking them, so even a transient one has an owner that matters."""
        self._swapchains = [copy for copy in claims.copies if copy.resource.lifetime == "swapchain"]

    def track(self) -> list[Tracker]:
        """The first frame and, if the plan repeats, the later one."""
        first = self._track(self._boundaries.first_states(self._claims, self._hand_overs.atom_count), None)
        return [first] if self._options.in_flight is None else [first, self._later(first.states)]

    def _later(self, first_end: Runs[State]) -> Tracker:
        """An access matters for one frame, or for two where copies take turns, so as many rehearsals find all."""
        resting = self._resting_goals(first_end)
        start = self._carried(first_end)
        for _ in range(2 if self._claims.previous else 1):
            start = _either(start, self._carried(self._track(start.copy(), resting).states))
        return self._track(start, resting)

    def _track(self, states: Runs[State], resting: list[Goal] | None) -> Tracker:
        """One frame. Only the first has no `resting` goals."""
        graph, hand_overs = self._graph, self._hand_overs
        tracker = Tracker(self._queues, states, keep_layouts=self._options.layouts == "fewest")
        unacquired: dict[Copy, list[Start]] = {copy: [] for copy in self._swapchains}
        if resting is None:
            unacquired |= _released_parts(self._claims)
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
                    step.follow(*self._boundaries.outside_write(graph.completions[name])[:2])
                claims = self._claims.of_task[slot.task]
                for copy, start, end, _ in claims if unacquired else ():
                    if copy in unacquired:
                        self._acquire(tracker, step, unacquired, copy, start, end)
                tracker.use(step, claims)
                tracker.add(step)
            for copy in hand_overs.deaths.get(number, ()):
                hand_overs.bequeath(states, copy)
        self._finish(tracker, unacquired, resting)
        return tracker

    def _acquire(
        self, tracker: Tracker, step: Step, unacquired: dict[Copy, list[Start]], copy: Copy, start: int, end: int
    ) -> None:
        if copy.resource.lifetime == "swapchain":
            self._boundaries.acquire_swapchain(tracker, step, copy)
        first, last = copy.cells(start, end)
        untouched = []
        for part in unacquired.pop(copy):
            if any(low < last and first < high for low, high in part.spans):
                self._boundaries.acquire_handoff(tracker, step, copy, part)
            else:
                untouched.append(part)
        if untouched:
            unacquired[copy] = untouched

    def _finish(self, tracker: Tracker, unacquired: dict[Copy, list[Start]], resting: list[Goal] | None) -> None:
        primary = self._boundaries.primary
        time = max((slot.finish for slot in self._slots), default=0)
        last_call, *endings = (
            Step(lane, 2 * (len(self._slots) + number) + 1, None, time, time)
            for number, lane in enumerate([primary, *range(len(self._queues))])
        )
        for copy in list(unacquired):
            if copy.resource.final or copy.resource.lifetime == "swapchain":
                self._acquire(tracker, last_call, unacquired, copy, copy.first, copy.end)
        if last_call.acquires:
            tracker.add(last_call)

        goals = self._first_goals(tracker.states) if resting is None else list(resting)
        presenter = endings[primary]
        for copy in self._swapchains:
            family = self._queues[primary].family if copy.has_owner else None
            goals += [Goal(copy, start, end, PRESENT_SRC, family) for start, end in copy.planes()]
            presenter.presents += (copy.resource.id,)
            for _, _, state in tracker.states.within(copy.first, copy.end):
                for lane, position, _ in state.members:
                    presenter.follow(lane, position)
        self._boundaries.reach(tracker, goals, endings)

    def _first_goals(self, states: Runs[State]) -> list[Goal]:
        """The graph's `final` states. If frames follow, a copy still in `UNDEFINED` takes its twin's layout."""
        goals = []
        for copy in self._claims.all_copies():
            if (final := self._final_goal(copy)) and (final.layout or not self._twin(copy)):
                goals += [replace(final, start=start, end=end) for start, end in copy.planes()]
            elif twin := self._twin(copy):
                for start, end, own, other in _side_by_side(states, copy, twin):
                    fresh = own.layout == UNDEFINED and other.layout != UNDEFINED
                    goal = final or Goal(copy, 0, 0, None, other.owner if fresh else None)
                    goals.append(replace(goal, start=start, end=end, layout=other.layout if fresh else None))
        return goals

    def _resting_goals(self, first_end: Runs[State]) -> list[Goal]:
        goals = []
        for copy in self._claims.all_copies():
            final = self._final_goal(copy)
            if copy.resource.lifetime in ("transient", "swapchain") and copy.index not in self._mapped:
                goals += [replace(final, start=start, end=end) for start, end in copy.planes()] if final else []
                continue
            for start, end, state, other in _side_by_side(first_end, copy, self._twin(copy) or copy):
                layout = (final and final.layout) or (None if state.layout == UNDEFINED else state.layout)
                family = other.owner if state.owner is None else state.owner
                goals.append(Goal(copy, start, end, layout, family, bool(final and final.release_only)))
        return goals

    def _final_goal(self, copy: Copy) -> Goal | None:
        """A handoff is completed within a repeating plan where it can be, because the next frame needs the contents."""
        if (final := copy.resource.final) is None:
            return None
        family = final.family if copy.has_owner else None
        comes_back = self._options.in_flight is not None and (
            copy.resource.lifetime != "transient" or copy.index in self._mapped
        )
        completed = comes_back and any(queue.family == family for queue in self._queues)
        return Goal(copy, 0, 0, final.layout, family, final.handoff and family is not None and not completed)

    def _twin(self, copy: Copy) -> Copy | None:
        """The copy whose place this one takes in the next frame."""
        if self._options.in_flight is None:
            return None
        return self._claims.copies[copy.index] if copy.previous else self._claims.previous.get(copy.index)

    def _carried(self, end: Runs[State]) -> Runs[State]:
        """The states with which the next frame starts."""
        carried = Runs(self._hand_overs.atom_count, State(None, None, False))
        for first, last, state in end.within(self._claims.atom_count, self._hand_overs.atom_count):
            carried.set(first, last, self._aged(state))
        for copy in self._claims.all_copies():
            for first, last, own, state in _side_by_side(end, copy, self._twin(copy) or copy):
                state = replace(self._aged(state), owner=own.owner if state.owner is None else state.owner)
                if copy.resource.lifetime == "transient":
                    owner = state.owner if copy.index in self._mapped else None
                    state = replace(state, layout=state.layout and UNDEFINED, owner=owner, has_contents=False)
                carried.set(first, last, state)
        return carried

    def _aged(self, state: State) -> State:
        def earlier(accesses: tuple[Access, ...]) -> tuple[Access, ...]:
            host, length = self.lanes.host, self.lanes.frame_length
            return tuple((lane, at - length if lane <= host else at, usage) for lane, at, usage in accesses)

        shown = {lane: safe_usage(entry) for lane, entry in state.shown.items()}
        return replace(state, followed=earlier(state.followed), members=earlier(state.members), shown=dict(shown))


def _released_parts(claims: Claims) -> dict[Copy, list[Start]]:
    imports = (copy for copy in claims.copies if copy.resource.initial)
    parts = {copy: [start for start in starts_of(copy.resource) if start.release] for copy in imports}
    return {copy: released for copy, released in parts.items() if released}


def _side_by_side(states: Runs[State], copy: Copy, twin: Copy) -> list[tuple[int, int, State, State]]:
    """Ranges of `copy`, with their own state and that of the same cells of `twin`."""
    shift = twin.first - copy.first
    return [
        (first - shift, last - shift, own, other)
        for plane in copy.planes()
        for start, end, own in states.within(*plane)
        for first, last, other in states.within(start + shift, end + shift)
    ]


def _either(first: Runs[State], second: Runs[State]) -> Runs[State]:
    for start, end, state in second.within(0, second.size):
        for low, high, other in first.within(start, end):
            first.set(low, high, either([other, state]))
    return first
