"""The steps of one frame, and where a request for a barrier goes among them."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from syncproof_model.documents import InvalidInput

from ..dependencies import TrackedResource
from .state import States
from .steps import Access, BarrierRequest, Step, Timelines


class Frame:
    def __init__(self, timelines: Timelines, states: States) -> None:
        self.timelines, self.states = timelines, states
        self.steps: list[Step] = []
        """In the order of their positions."""
        self._step_at: dict[tuple[int, int], Step] = {}

    def add(self, step: Step) -> Step:
        self.steps.append(step)
        self._step_at[step.timeline, step.position] = step
        return step

    def has(self, step: Step) -> bool:
        return (step.timeline, step.position) in self._step_at

    def prelude_to(self, step: Step, timeline: int) -> Step:
        """A step without a task that comes just before `step`, which has not been added yet."""
        existing = self._step_at.get((timeline, step.prelude))
        return existing or self.add(Step(timeline, None, step.prelude, step.prelude, step.start, step.start))

    def request(self, step: Step, request: BarrierRequest) -> None:
        """Make `step` follow the sources of `request`."""
        needs_barrier = bool(request.transition or request.transfer)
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
            releaser = self._step_at.get((users[0].timeline, max([user.position for user in users])))
        if releaser is None:
            releaser = self.prelude_to(acquirer, self.queue_of_family(family, release.resource, users))
            for source in release.sources:
                releaser.follow(source.timeline, source.position)
        releaser.after.append(release)
        return releaser

    def queue_of_family(self, family: int, resource: TrackedResource, users: Sequence[Access]) -> int:
        """The queue of `family` that has the latest of `users`, or else its first."""
        recent = [user.timeline for user in sorted(users, key=lambda user: -user.position)]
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
            writer = self._step_at.get((timeline, position)) or self.prelude_to(
                step, timeline if timeline < host else 0
            )
            writer.follow(timeline, position)
            writer.after.append(replace(request, sources=writes))
            step.follow(writer.timeline, writer.position)
