"""The steps of one frame, and where a request for a barrier goes among them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, takewhile
from operator import attrgetter

from msgspec.structs import replace

from syncproof_model.documents import InvalidInput, Queue

from ..dependencies import TrackedResource
from ..schedule import ScheduledTask, primary_index
from .state import States
from .steps import Access, BarrierRequest, Step, Timelines

_POSITION = attrgetter("position")


class Frame:
    def __init__(self, queues: Sequence[Queue], scheduled: Sequence[ScheduledTask], states: States) -> None:
        """Lay out empty steps: one for each task, one to acquire what no task used, and a last one on each queue."""
        positions = count()

        def step(timeline: int, task: int | None, start: float, finish: float) -> Step:
            return Step(timeline, task, next(positions), next(positions), start, finish)

        primary, end = primary_index(queues), max([each.finish for each in scheduled], default=0)
        self.task_steps = {each.task: step(each.queue, each.task, each.start, each.finish) for each in scheduled}
        self.late_acquirer = step(primary, None, end, end)
        self.last_steps = [step(queue, None, end, end) for queue in range(len(queues))]
        self.timelines = Timelines(queues, len(queues), primary, frame_length=next(positions))
        self.states = states
        self.steps: dict[tuple[int, int], Step] = {}
        """Those that have been added, by timeline and position, in the order of their positions."""

    def add(self, step: Step) -> Step:
        return self.steps.setdefault((step.timeline, step.position), step)

    def prelude_to(self, step: Step, timeline: int) -> Step:
        """A step without a task that comes just before `step`, which has not been added yet."""
        return self.add(Step(timeline, None, step.prelude, step.prelude, step.start, step.start))

    def request(self, step: Step, request: BarrierRequest) -> None:
        """Make `step` follow the sources of `request`."""
        needs_barrier = request.change is not None
        for source in request.sources:
            if source.timeline == step.timeline:
                needs_barrier = True
            else:
                step.follow(source.timeline, source.position)
        if step.timeline == self.timelines.host:
            self._make_visible_to_host(step, request)
        elif needs_barrier:
            step.before.append(request)

    def release(self, release: BarrierRequest, family: int, users: Sequence[Access], acquirer: Step) -> Step:
        """Put a release from `family` after the last user, or in a step of its own if it must wait for other queues."""
        releaser = None  # the last user, if all users ran on one queue of the family, and it did so in this frame
        if len({user.timeline for user in users}) == 1 and self.timelines.family(users[0].timeline) == family:
            releaser = self.steps.get((users[0].timeline, max(map(_POSITION, users))))
        if releaser is None:
            # Preludes to one step share a position, and each may wait only for those that were added before it.
            preludes = takewhile(lambda step: step.position == acquirer.prelude, reversed(self.steps.values()))
            places = {(user.timeline, user.position) for user in users}
            latest = next((step for step in preludes if (step.timeline, step.position) in places), None)
            releaser = latest or self.prelude_to(acquirer, self.queue_of_family(family, release.resource, users))
            for source in release.sources:
                releaser.follow(source.timeline, source.position)
        releaser.after.append(release)
        return releaser

    def queue_of_family(self, family: int, resource: TrackedResource, users: Sequence[Access]) -> int:
        """The queue of `family` that has the latest of `users`, or else its first."""
        recent = [user.timeline for user in sorted(users, key=_POSITION, reverse=True)]
        for timeline in (*recent, *range(len(self.timelines.queues))):
            if self.timelines.family(timeline) == family:
                return timeline
        cause = f"{resource.info.id!r} must pass through queue family {family}, but the topology has no such queue"
        raise InvalidInput(cause, f"$.resources[{resource.index}]")

    def _make_visible_to_host(self, step: Step, request: BarrierRequest) -> None:
        """A semaphore does not do that: each writer's queue needs a barrier towards the host before it signals."""
        host, writes_on = self.timelines.host, defaultdict(list)
        for source in request.sources:
            if source.timeline != host and source.usage.writes:
                writes_on[source.timeline].append(source)
        for timeline, writes in writes_on.items():
            position = max(write.position for write in writes)
            # A write of an earlier frame has no step in this one, and outside work has no queue in the plan either.
            writer = self.steps.get((timeline, position)) or self.prelude_to(step, timeline if timeline < host else 0)
            writer.follow(timeline, position)
            writer.after.append(replace(request, sources=writes))
            step.follow(writer.timeline, writer.position)
