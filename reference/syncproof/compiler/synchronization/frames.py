"""Walk the schedule, for the first frame and for one that stands for all later ones.

A repeating plan has one list of packets for every frame after the first, so those frames must all start alike. Layouts
and owners do, because each frame ends with those that the first ended with. Only the unfinished accesses differ, so a
later frame is planned to follow those of either kind of frame that may precede it.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from syncproof_model.documents import Queue, ResolvedGraph, Task
from syncproof_model.tables.layouts import UNDEFINED

from ..dependencies import Uses
from ..optimizations.range_map import RangeMap
from ..schedule import Schedule
from .acquires import Acquires, outside_write, set_first_states
from .aliases import Aliases
from .final_states import Goal, goals_of_first_frame, goals_of_later_frames, outlives_frame, present, reach_goals
from .requests import Frame
from .state import State, States, either, side_by_side
from .steps import Access, Step, Timelines, lay_out_frame
from .tracking import track_task


class Frames:
    def __init__(
        self, graph: ResolvedGraph, queues: Sequence[Queue], uses: Uses, schedule: Schedule, repeats: bool
    ) -> None:
        self._graph, self._uses, self._resources, self._repeats = graph, uses, uses.resources, repeats
        self._queues, self._scheduled = queues, schedule.tasks
        self._aliases = Aliases(uses.resources, schedule.aliases)

    def track(self) -> list[Frame]:
        """The first frame and, if the plan repeats, the later one."""
        first = self._track(self._blank_states(), goals=None)
        if not self._repeats:
            return [first]
        goals, start = goals_of_later_frames(self._resources, first), self._start_after(first)
        # Dry runs find what a later frame leaves unfinished. That matters for one frame, or two if copies swap.
        for _ in range(2 if self._resources.previous else 1):
            for piece in self._start_after(self._track(start.copy(), goals)).within(0, start.size):
                for known in start.within(piece.start, piece.end):
                    known.value = either([known.value, piece.value])
        return [first, self._track(start, goals)]

    def _track(self, states: States, goals: list[Goal] | None) -> Frame:
        """One frame. The first is given no `goals`, because they depend on what its tasks do."""
        graph, is_first = self._graph, goals is None
        timelines, task_steps, late_acquirer, last_steps = lay_out_frame(self._queues, self._scheduled)
        frame = Frame(timelines, states)
        if is_first:
            set_first_states(graph, frame, self._resources)
        acquires = Acquires(graph, frame, self._resources, is_first)

        for number, (task, step) in enumerate(task_steps.items()):
            for resource in self._aliases.first_used.get(number, ()):
                self._aliases.take_memory(states, resource)
            if is_first or not graph.tasks[task].once:
                self._follow_named_work(frame, step, graph.tasks[task], task_steps)
                acquires.before_task(step, self._uses.of_task[task])
                track_task(frame, step, self._uses.of_task[task], self._uses.layouts)
                frame.add(step)
            for resource in self._aliases.last_used.get(number, ()):
                self._aliases.leave_memory(states, resource)

        acquires.before_end(late_acquirer)
        goals = goals_of_first_frame(self._resources, frame, self._repeats) if goals is None else goals
        reach_goals(frame, [*goals, *present(frame, last_steps[timelines.primary], acquires.swapchains)], last_steps)
        return frame

    def _follow_named_work(self, frame: Frame, step: Step, task: Task, task_steps: dict[int, Step]) -> None:
        """The tasks in its `after` that run in this frame, and the outside work in its `awaits`."""
        for name in task.after:
            if frame.has(earlier := task_steps[self._graph.task_index[name]]):
                step.follow(earlier.timeline, earlier.position)
        for name in task.awaits:
            work = outside_write(self._graph, frame.timelines, name)
            step.follow(work.timeline, work.position)

    def _start_after(self, frame: Frame) -> States:
        """The states with which the next frame starts."""
        start = self._blank_states()
        for heap in frame.states.within(self._resources.segment_count, start.size):
            start.set(heap.start, heap.end, _a_frame_later(heap.value, frame.timelines))
        for resource in self._resources.all():
            for first, end, own, other in side_by_side(frame.states, resource, self._resources.counterpart(resource)):
                state = _a_frame_later(other, frame.timelines)  # the copies swap
                if state.owner is None:  # a copy that nothing has used yet is planned for like the other
                    state = replace(state, owner=own.owner)
                if resource.info.lifetime == "transient":
                    state = replace(state, has_contents=resource.always_transferred)
                if not outlives_frame(resource):
                    state = replace(state, layout=UNDEFINED if state.layout else None, owner=None)
                start.set(first, end, state)
        return start

    def _blank_states(self) -> States:
        return RangeMap(self._aliases.segment_count, State())


def _a_frame_later(state: State, timelines: Timelines) -> State:
    """`state`, as the next frame sees it. The barriers of a frame that is over can no longer grow."""

    length = timelines.frame_length

    def moved_back(accesses: tuple[Access, ...]) -> tuple[Access, ...]:
        return tuple(
            each if timelines.is_outside(each.timeline) else replace(each, position=each.position - length)
            for each in accesses
        )

    barriers = {timeline: state.safe_on(timeline) for timeline in state.barriers}
    return replace(state, members=moved_back(state.members), follows=moved_back(state.follows), barriers=barriers)
