"""Walk the schedule, for the first frame and for one that stands for all later ones.

A repeating plan has one list of packets for every frame after the first, so those frames must all start alike. Layouts
and owners do, because each frame ends with those that the first ended with. Only the unfinished accesses differ, so a
later frame is planned to follow those of either kind of frame that may precede it.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from syncproof_model.documents import Queue, ResolvedGraph
from syncproof_model.documents.intervals import Labelled, Line
from syncproof_model.tables.layouts import UNDEFINED

from ..dependencies import TrackedResource, Uses
from ..schedule import Schedule
from .acquires import acquire, first_states, has_acquires, outside_write
from .aliases import Aliases
from .final_states import Goal, find_goals, outlives_frame, present, reach_goals
from .requests import Frame
from .state import State, States, either, side_by_side
from .steps import Access, Step, Timelines
from .tracking import track_task


class Frames:
    def __init__(
        self, graph: ResolvedGraph, queues: Sequence[Queue], uses: Uses, schedule: Schedule, repeats: bool
    ) -> None:
        self._graph, self._queues, self._uses, self._schedule, self._repeats = graph, queues, uses, schedule, repeats
        self._aliases = Aliases(uses.resources, schedule.aliases)
        self._goals: list[Goal] = []
        self._swapchains = [each for each in uses.resources if each.info.lifetime == "swapchain"]
        self._with_acquires = dict.fromkeys(each for each in uses.resources if has_acquires(each.info))

    def track(self) -> list[Frame]:
        """The first frame and, if the plan repeats, the later one."""
        first = self._track({heap: heap.line_of(State()) for heap in self._aliases.heaps.values()}, is_first=True)
        if not self._repeats:
            return [first]
        start = _start_after(first)
        # Dry runs find what a later frame leaves unfinished. That matters for one frame, or two if copies swap.
        for _ in range(2 if any(resource.other_copy for resource in start) else 1):
            dry_run = self._track({resource: line.copy() for resource, line in start.items()})
            for resource, line in _start_after(dry_run).items():
                for begin, end, known, found in side_by_side(start[resource], line):
                    start[resource].paint(Labelled(begin, end, either([known, found])))
        return [first, self._track(start)]

    def _track(self, states: States, is_first: bool = False) -> Frame:
        graph, frame = self._graph, Frame(self._queues, self._schedule.tasks, states)
        for resource in self._uses.resources if is_first else self._swapchains:
            states[resource] = first_states(graph, frame.timelines, resource)

        for number, (task, step) in enumerate(frame.task_steps.items()):
            for resource, place in self._aliases.first_used.get(number, ()):
                self._aliases.take_memory(states, resource, place)
            if is_first or not graph.tasks[task].once:
                self._add_task(frame, step, task)
            for resource, place in self._aliases.last_used.get(number, ()):
                self._aliases.leave_memory(states, resource, place)

        for resource in self._with_acquires:  # what no task used, if the frame must leave it in some state
            if resource.info.final or resource.info.lifetime == "swapchain":
                acquire(graph, frame, frame.late_acquirer, resource, 0, resource.whole[-1][1])
        if frame.late_acquirer.acquires:
            frame.add(frame.late_acquirer)
        if is_first:
            self._goals = find_goals(self._uses.resources, frame, self._repeats)
        reach_goals(frame, [*self._goals, *present(frame, self._swapchains)])
        return frame

    def _add_task(self, frame: Frame, step: Step, task: int) -> None:
        graph, uses = self._graph, self._uses.of_task[task]
        for name in graph.tasks[task].after:
            earlier = frame.task_steps[graph.task_index[name]]
            if (earlier.timeline, earlier.position) in frame.steps:  # not if it runs only in the first frame
                step.follow(earlier.timeline, earlier.position)
        for name in graph.tasks[task].awaits:
            work = outside_write(graph, frame.timelines, name)
            step.follow(work.timeline, work.position)
        for use in uses:
            if use.resource in self._with_acquires:
                acquire(graph, frame, step, use.resource, use.start, use.end)
        track_task(frame, step, uses, self._uses.layouts)
        frame.add(step)


def _start_after(frame: Frame) -> States:
    """The states with which the next frame starts. The copies of a double-buffered resource swap."""

    def carried(resource: TrackedResource, own: State, other: State) -> State:
        state = _a_frame_later(other, frame.timelines)
        if resource.info.lifetime == "transient":
            state = replace(state, has_contents=resource.always_transferred)
        if not outlives_frame(resource):
            return replace(state, layout=UNDEFINED if state.layout else None, owner=None)
        # A copy that nothing has used yet is planned for like the other.
        return replace(state, owner=own.owner) if state.owner is None else state

    start: States = {}
    for resource, line in frame.states.items():
        ranges = side_by_side(line, frame.states[resource.other_copy or resource])
        start[resource] = Line(
            [Labelled(begin, end, carried(resource, own, other)) for begin, end, own, other in ranges]
        )
    return start


def _a_frame_later(state: State, timelines: Timelines) -> State:
    """`state`, as the next frame sees it. The barriers of a frame that is over can no longer grow."""

    def moved_back(access: Access) -> Access:
        length = 0 if timelines.is_outside(access.timeline) else timelines.frame_length
        return Access(access.timeline, access.position - length, access.usage)

    members, follows = tuple(map(moved_back, state.members)), tuple(map(moved_back, state.follows))
    return replace(state, members=members, follows=follows, barriers={n: state.safe_on(n) for n in state.barriers})
