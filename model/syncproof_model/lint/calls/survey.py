"""Everything about one process's trace that lint and explain start from: its dependencies, and which of them recur."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from msgspec import Struct, field

from ...recordings.signals import Wait
from ...recordings.steps import Description, Run
from ...recordings.subpasses import Dependency
from ...recordings.wording import call_name, describe, describe_call, resource_name
from ...trace import ops
from .excerpts import Part
from .stated import Address, Stated, stated_by, subpass_name


class Habit(Struct, eq=False):
    """What a program states alike in each frame, and so most likely in one line. All of it changes, or none."""

    likeness: Hashable
    """Equal for those that differ only in their turn within a frame."""
    queue: ops.Queue
    run: Run | None
    members: dict[Address, Sequence[Stated]] = field(default_factory=dict)
    """Each is one dependency, or all the entries of a `vkCmdPipelineBarrier`, which share their stage masks."""
    positions: dict[Address, list[int]] = field(default_factory=lambda: defaultdict(list))

    @property
    def first(self) -> Sequence[Stated]:
        return next(iter(self.members.values()))


class Survey:
    def __init__(self, part: Part) -> None:
        self.part, self.trace = part, part.trace
        self.resources: dict[int, ops.Create] = {}
        self.stated: dict[int, Sequence[Stated]] = {}
        """By position."""
        self.submits: list[ops.Submit] = []
        """For each operation."""
        self._habits: dict[Hashable, Habit] = {}
        self._habit_of: dict[Address, Habit] = {}
        self._sites: dict[Address, tuple[Habit, int]] = {}
        self._turns: Counter[Hashable] = Counter()

        known: dict[int, Sequence[Stated]] = {}
        submit, following = ops.Submit(ops.Queue("")), _next_work(part.trace)
        preceding: Hashable = None
        for position, op in enumerate(part.trace):
            if position in part.frames:
                self._turns.clear()
            if isinstance(op, ops.Submit):
                submit, preceding = op, None
            elif isinstance(op, ops.Create):
                self.resources[op.resource] = op
            elif isinstance(op, ops.Work):
                preceding = op.step.name
            elif stated := known.get(id(op)) or stated_by(op):
                self.stated[position] = known[id(op)] = stated
                together = stated[0].sort == "barrier" and not stated[0].is_version_2
                for member in [stated] if together else [[each] for each in stated]:
                    self._add(member, position, submit, (preceding, following[position]))
            self.submits.append(submit)

    @property
    def habits(self) -> list[Habit]:
        return list(self._habits.values())

    def site(self, position: int, _: ops.Op, entry: int) -> Hashable:
        return self._sites[self.stated[position][entry].address] if position in self.stated else None

    def about(self, resource: int) -> Description:
        about: Description = self.resources[resource].about
        return about

    def describe(self, stated: Stated, run: Run | None = None) -> str:
        call = describe_call(stated.call, run if stated.sort == "barrier" else None)
        if isinstance(stated.about, Wait):
            value = f" to reach {stated.about.value}" * stated.about.semaphore.is_timeline
            return f"the wait for {describe(stated.about.semaphore.about)}{value} in {call}"
        if isinstance(stated.about, Dependency):
            return f"the dependency from {subpass_name(stated.about.src)} to {subpass_name(stated.about.dst)} in {call}"
        if stated.resource in self.resources:
            return f"the barrier on {describe(self.about(stated.resource))} in {call}"
        return f"the global barrier in {call}"

    def _add(self, member: Sequence[Stated], position: int, submit: ops.Submit, neighbours: Hashable) -> None:
        address = member[0].address
        if (habit := self._habit_of.get(address)) is None:
            context = (call_name(member[0].call, submit.context), neighbours) if member[0].sort == "barrier" else None
            likeness = submit.queue, context, tuple(map(self._likeness, member))
            self._turns[likeness] += 1
            key = likeness, self._turns[likeness]
            habit = self._habits.get(key) or self._habits.setdefault(key, Habit(likeness, submit.queue, submit.context))
            self._habit_of[address], habit.members[address] = habit, member
            self._sites |= {each.address: (habit, number) for number, each in enumerate(member)}
        habit.positions[address].append(position)

    def _likeness(self, stated: Stated) -> Hashable:
        subject: Hashable = None
        if isinstance(wait := stated.about, Wait):
            subject = resource_name(wait.semaphore.about), *(each.line for each in wait.signals or ())
        elif isinstance(stated.about, Dependency):
            subject = stated.about.src, stated.about.dst
        elif stated.resource in self.resources:
            subject = resource_name(self.about(stated.resource))
        return stated.sort, stated.masks, stated.is_version_2, stated.can_go, stated.is_fixed, not stated.path, subject


def _next_work(trace: Sequence[ops.Op]) -> list[str | None]:
    """For each operation, the next command of its command buffer."""
    names, name = [], None
    for op in reversed(trace):
        name = op.step.name if isinstance(op, ops.Work) else None if isinstance(op, ops.Submit) else name
        names.append(name)
    return names[::-1]
