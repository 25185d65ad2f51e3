"""Pass 8: follow the state of every atom through the schedule, and note what each step requires.

This is where a plan becomes right. For each claim the tracker asks three things:

1. Does the range change layout or family? That is a write by a barrier, which follows every unfinished access.
2. Otherwise, does the claim start a new generation of users? Then it follows the generation before.
3. Otherwise it joins the current generation, and shares the barrier of the first member on its queue.

An access on another lane becomes a *need*, from which waits are made. One on the same lane becomes part of a
*requirement*, from which barriers are made. Nothing is left out here for being implied; the later passes see to that.
"""

from collections.abc import Container, Sequence
from itertools import groupby

from msgspec.structs import replace

from syncproof_model.documents import InvalidInput, Queue

from .changes import NO_CHANGE, Change, change_for, layouts_to_keep
from .claims import Claim, Copy
from .runs import Runs
from .state import Run, State, either, latest, safe_usage
from .steps import Access, Requirement, Step
from .usage import ANYTHING, NOTHING, SETTLED, Usage, barrier_write, combine

_MOST_ACCESSES = 12
"""A longer list is searched for accesses that a later one stands for."""
_MOST_RUNS = 64
"""A shared claim over more runs than this leaves them as one, so that the next such claim is cheap."""


class Tracker:
    """Tracks one frame. It changes `states` as it goes."""

    def __init__(self, queues: Sequence[Queue], states: Runs[State], flexible: Container[int]) -> None:
        self.states = states
        self.steps: list[Step] = []
        self._queues = queues
        self._host = len(queues)
        self._flexible = flexible
        self._at: dict[tuple[int, int], Step] = {}

    def add(self, step: Step) -> Step:
        self.steps.append(step)
        self._at[step.lane, step.position] = step
        return step

    def helper(self, lane: int, step: Step) -> Step:
        """A step without a task on `lane`, just before `step`, which has not been added yet."""
        position = step.position - 1
        return self._at.get((lane, position)) or self.add(Step(lane, position, None, step.start, step.start))

    def use(self, step: Step, claims: Sequence[Claim]) -> None:
        """Record the claims of a task."""
        own_family = self._queues[step.lane].family if step.lane != self._host else None
        kept: dict[tuple[Copy, str | None], str] | None = None
        for copy, start, end, usage in claims:
            runs = self.states.within(start, end)
            layout, family = usage.layout, own_family if copy.has_owner else None
            for _, _, state in runs:
                if state.layout != layout or (state.owner != family and state.has_contents and usage.needs_contents):
                    if kept is None and copy.index in self._flexible:
                        kept = layouts_to_keep(self.states, claims)
                    self._use_after_changes(step, copy, runs, usage, (kept or {}).get((copy, layout), layout), family)
                    break
            else:
                self._access(step, copy, runs, usage, family)

    def change(self, step: Step, copy: Copy, runs: list[Run], usage: Usage, change: Change) -> None:
        """Transition or transfer adjacent runs, then use them."""
        layouts, families = change
        start, end, first = runs[0][0], runs[-1][1], runs[0][2]
        sources = _unfinished(runs)
        if families:
            release = Requirement(copy, start, end, sources, NOTHING, layouts, families)
            releaser = self._release(release, [access for _, _, state in runs for access in state.members], step)
            sources = [(releaser.lane, releaser.position, NOTHING)]
        requirement = Requirement(copy, start, end, sources, usage, layouts, families)
        self.require(step, requirement)

        layout = layouts[1] if layouts else first.layout
        owner = self._queues[step.lane].family if copy.has_owner else None
        has_contents = usage.writes or any(state.has_contents for _, _, state in runs)
        access = step.lane, step.position, SETTLED if usage is ANYTHING else usage
        if usage.sharing is None:
            state = State(layout, owner, has_contents, None, (), (access,))
        else:
            written = step.lane, step.position, barrier_write(usage)
            state = State(layout, owner, has_contents, usage.sharing, (written,), (access,), {step.lane: requirement})
        self.states.set(start, end, state)

    def require(self, step: Step, requirement: Requirement) -> None:
        """Make `step` follow the sources of `requirement`."""
        local, needs = False, step.needs
        for lane, position, _ in requirement.sources:
            if lane == step.lane:
                local = True
            elif lane not in needs or needs[lane] < position:
                needs[lane] = position
        if step.lane == self._host:
            self._show_to_host(step, requirement)
        elif local or requirement.layouts or requirement.families:
            step.before.append(requirement)

    def queue_of_family(self, family: int, copy: Copy, sources: Sequence[Access]) -> int:
        """The queue of `family` that touched the range last, or else its first."""
        lanes = [lane for lane, _, _ in sorted(sources, key=lambda access: -access[1]) if lane < self._host]
        for lane in (*lanes, *range(self._host)):
            if self._queues[lane].family == family:
                return lane
        cause = f"{copy.resource.id!r} must pass through queue family {family}, but the topology has no such queue"
        raise InvalidInput(cause, f"$.resources[{copy.index}]")

    def _use_after_changes(
        self, step: Step, copy: Copy, runs: list[Run], usage: Usage, layout: str | None, family: int | None
    ) -> None:
        for change, group in groupby(runs, lambda run: change_for(copy, run, usage, layout, family)):
            if change == NO_CHANGE:
                self._access(step, copy, list(group), usage, family)
            else:
                self.change(step, copy, list(group), usage, change)

    def _access(self, step: Step, copy: Copy, runs: list[Run], usage: Usage, family: int | None) -> None:
        """Use adjacent runs as they are."""
        if usage.sharing is not None:
            self._share(step, copy, runs, usage, family)
            return
        if family is None and copy.has_owner and len(runs) > 1:  # the host leaves each run with its own owner
            for run in runs:
                self._access(step, copy, [run], usage, family)
            return
        start, end, first = runs[0][0], runs[-1][1], runs[0][2]
        for part in [[run] for run in runs] if first.layout and len(runs) > 1 else (runs,):
            if sources := _unfinished(part):
                self.require(step, Requirement(copy, part[0][0], part[-1][1], sources, usage))
        owner = first.owner if family is None else family
        self.states.set(start, end, State(first.layout, owner, True, None, (), ((step.lane, step.position, usage),)))

    def _share(self, step: Step, copy: Copy, runs: list[Run], usage: Usage, family: int | None) -> None:
        """Use adjacent runs as a reader or a twin. Neighbours that need a barrier share one requirement."""
        lane, sharing = step.lane, usage.sharing
        access = lane, step.position, usage
        requirements: list[Requirement] = []
        for start, end, state in runs:
            if state.sharing == sharing:
                followed, members, shown = state.followed, (*state.members, access), state.shown
                if len(members) > _MOST_ACCESSES:
                    members = latest(members)
            else:
                followed, members, shown = state.unfinished(), (access,), {}
            if followed and not (lane in shown and self._widen(shown[lane], usage, lane)):
                # A stretch of an image may take several entries, and each of them should be needed.
                if not requirements or requirements[-1].end != start or state.layout:
                    requirements.append(Requirement(copy, start, end, [], usage))
                requirements[-1].end = end
                requirements[-1].sources += followed
                shown = {**shown, lane: requirements[-1]}
            owner = state.owner if family is None else family
            contents = state.has_contents or usage.writes
            self.states.set(start, end, State(state.layout, owner, contents, sharing, followed, members, shown))
        for requirement in requirements:
            self.require(step, requirement)
        if len(runs) > _MOST_RUNS:
            self._coarsen(runs[0][0], runs[-1][1])

    def _widen(self, shown: Requirement | Usage, usage: Usage, lane: int) -> bool:
        """Whether the barrier of an earlier member can serve `usage` too. If so, it now does."""
        if usage.kinds <= safe_usage(shown).kinds:
            return True
        if isinstance(shown, Requirement) and lane != self._host:
            shown.destination = combine(shown.destination, usage)
            return True
        return False

    def _coarsen(self, start: int, end: int) -> None:
        for _, group in groupby(self.states.within(start, end), lambda run: run[2].owner):
            runs = list(group)
            self.states.set(runs[0][0], runs[-1][1], either([state for _, _, state in runs]))

    def _release(self, release: Requirement, users: list[Access], acquirer: Step) -> Step:
        """Put a release after the last user, or in a step of its own if it must wait for other lanes too."""
        assert release.families
        family, releaser = release.families[0], None
        if len({lane for lane, _, _ in users}) == 1:
            lane = users[0][0]
            if lane < self._host and self._queues[lane].family == family:
                releaser = self._at.get((lane, max([position for _, position, _ in users])))
        if releaser is None:
            releaser = self.helper(self.queue_of_family(family, release.copy, users), acquirer)
            for other, position, _ in release.sources:
                releaser.follow(other, position)
        releaser.after.append(release)
        return releaser

    def _show_to_host(self, step: Step, requirement: Requirement) -> None:
        """A semaphore does not show writes to the host: each writer's queue needs a barrier before it signals."""
        writes: dict[int, list[Access]] = {}
        for access in requirement.sources:
            if access[0] != self._host and access[2].writes:
                writes.setdefault(access[0], []).append(access)
        for lane, accesses in writes.items():
            position = max(at for _, at, _ in accesses)
            writer = self._at.get((lane, position)) or self.helper(lane if lane < self._host else 0, step)
            writer.follow(lane, position)
            writer.after.append(replace(requirement, sources=accesses))
            step.follow(writer.lane, writer.position)


def _unfinished(runs: list[Run]) -> list[Access]:
    accesses: list[Access] = []
    for _, _, state in runs:
        accesses += state.unfinished()
    return accesses if len(accesses) <= _MOST_ACCESSES else list(latest(accesses))
