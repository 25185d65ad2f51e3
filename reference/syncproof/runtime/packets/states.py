"""The state machines of one attempt at one frame. Each table lists, for every state, those that may follow it."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import Literal

from syncproof.runtime.errors import Refused
from syncproof.runtime.packets.steps import Step

TaskState = Literal["declared", "recording", "recorded", "submitting", "accepting", "accepted", "discarded"]
AttemptState = Literal["active", "discarding", "abandoning", "resolved"]

# The tasks of a packet move together, so this is also the packet's state: a rejected packet's tasks are discarded.
# Once the driver has accepted them, nothing leads there.
TASK: Mapping[TaskState, Set[TaskState]] = {
    "declared": {"recording", "discarded"},
    "recording": {"recorded", "discarded"},
    "recorded": {"submitting", "discarded"},
    "submitting": {"accepting", "discarded"},
    "accepting": {"accepted"},
    "accepted": set(),
    "discarded": set(),
}

# `discarding` tells the unaccepted tasks that they are discarded. `abandoning` follows an exception, and calls nobody.
ATTEMPT: Mapping[AttemptState, Set[AttemptState]] = {
    "active": {"discarding", "abandoning", "resolved"},
    "discarding": {"abandoning", "resolved"},
    "abandoning": {"resolved"},
    "resolved": set(),
}


class TaskStates:
    """The state of each packet's tasks. `observer` hears of every move."""

    def __init__(self, packets: int, observer: Callable[[Step, TaskState], None] | None) -> None:
        self.states: list[TaskState] = ["declared"] * packets
        self._observer = observer

    def move(self, steps: Sequence[Step], source: TaskState, target: TaskState) -> None:
        """A caller's request: all of them move, or it is refused and none does."""
        assert target in TASK[source]
        states = self.states
        for step in steps:
            if states[step.index] != source:
                raise Refused(f"packet {step.index} is {states[step.index]}, so it cannot become {target}")
        for step in steps:
            states[step.index] = target
            if self._observer:
                self._observer(step, target)

    def advance(self, step: Step, target: TaskState) -> None:
        """A move of the transaction's own."""
        assert target in TASK[self.states[step.index]]
        self.states[step.index] = target
        if self._observer:
            self._observer(step, target)
