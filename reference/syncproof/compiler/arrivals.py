"""How resources arrive in a frame: first states, outside work, handoffs and swapchain images."""

from collections.abc import Sequence

from syncproof_model.documents import InvalidInput, Queue, ResolvedGraph
from syncproof_model.documents.resources import Start, starts_of

from .aliasing import used_by_host
from .claims import Claims, Copy
from .queues import primary_position
from .runs import Runs
from .state import State
from .steps import Access, Lanes, Requirement, Step
from .tracking import Tracker
from .usage import ANYTHING, NOTHING, SETTLED

Unacquired = Runs[Start | None]
"""For each atom, the released part or swapchain image that must be acquired before it is used."""


class Arrivals:
    def __init__(self, graph: ResolvedGraph, queues: Sequence[Queue], claims: Claims, lanes: Lanes) -> None:
        self._graph, self._queues, self._claims, self._lanes = graph, queues, claims, lanes
        self._index = {queue.id: position for position, queue in enumerate(queues)}
        self._primary = primary_position(queues)
        self.mapped = used_by_host(graph)

    def first_states(self, size: int) -> Runs[State]:
        states = Runs(size, State(None, None, False))
        for copy in self._claims.all_copies():
            tracked = self.owner_matters(copy)
            if tracked or copy.resource.format or copy.resource.lifetime != "transient":
                for start in starts_of(copy.resource):
                    writes = (self.outside_write(start.completion),) if start.completion else ()
                    state = State(start.layout, start.family, start.has_contents or tracked, members=writes)
                    for span in start.spans:
                        states.set(*copy.atoms(span), state)
        return states

    def owner_matters(self, copy: Copy) -> bool:
        """Whether to transfer it even while it is undefined.

        Families that read an undefined range need no order, so nobody knows which of them has it afterwards. That
        matters for a `final` family, and for the host, which fills a range without taking it.
        """
        final = copy.resource.final
        return copy.has_owner and (copy.index in self.mapped or bool(final and final.family is not None))

    def outside_write(self, name: str) -> Access:
        completion = self._graph.completions[name]
        if completion.queue not in self._index:
            raise InvalidInput(f"the topology has no queue {completion.queue!r} for the completion {name!r}")
        return self._lanes.outside(self._index[completion.queue]), completion.value, SETTLED

    def unacquired(self, first_frame: bool) -> Unacquired | None:
        """None if there is nothing to acquire."""
        waiting = [
            (copy.atoms(span), start)
            for copy in self._claims.copies
            if copy.resource.lifetime == "swapchain" or (first_frame and copy.resource.initial)
            for start in starts_of(copy.resource)
            if start.release or copy.resource.lifetime == "swapchain"
            for span in start.spans
        ]
        if not waiting:
            return None
        unacquired: Unacquired = Runs(self._claims.atom_count, None)
        for atoms, start in waiting:
            unacquired.set(*atoms, start)
        return unacquired

    def acquire(self, tracker: Tracker, step: Step, unacquired: Unacquired, copy: Copy, start: int, end: int) -> None:
        """Acquire whatever `step` would otherwise touch too early."""
        for part in dict.fromkeys(part for _, _, part in unacquired.within(start, end) if part):
            for span in part.spans:
                unacquired.set(*copy.atoms(span), None)
            (self._acquire_handoff if part.release else self._acquire_swapchain)(tracker, step, copy, part)

    def _acquire_handoff(self, tracker: Tracker, step: Step, copy: Copy, part: Start) -> None:
        """Complete a release that outside work recorded, on exactly its range, before `step` touches any of it."""
        assert part.release and part.completion and part.family is not None
        release, completion = part.release, self._graph.completions[part.completion]
        source = self.outside_write(part.completion)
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

    def _acquire_swapchain(self, tracker: Tracker, step: Step, copy: Copy, start: Start) -> None:
        if "graphics" not in self._queues[self._primary].caps:
            raise InvalidInput("presenting needs a graphics queue", f"$.resources[{copy.index}]")
        acquirer = step if step.lane == self._primary else tracker.helper(self._primary, step)
        acquirer.acquires += (copy.resource.id,)
        acquired = ((self._primary, step.position - 1, NOTHING),)
        tracker.states.set(copy.first, copy.end, State(start.layout, None, start.has_contents, members=acquired))
