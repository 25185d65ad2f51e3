"""The state machines of one attempt at one frame. Each table lists, for every state, those that may follow it."""

from collections.abc import Callable, Mapping, Set
from typing import Generic, Literal, TypeVar

from syncproof.runtime.errors import Refused

TaskState = Literal["declared", "recording", "recorded", "submitting", "accepting", "accepted", "discarded"]
PacketState = Literal["declared", "submitting", "accepted", "rejecting", "rejected"]
AttemptState = Literal["active", "discarding", "abandoning", "resolved"]

# The tasks of a packet move together. Once the driver has accepted them, nothing leads to `discarded`.
TASK: Mapping[TaskState, Set[TaskState]] = {
    "declared": {"recording", "discarded"},
    "recording": {"recorded", "discarded"},
    "recorded": {"submitting", "discarded"},
    "submitting": {"accepting", "discarded"},
    "accepting": {"accepted"},
    "accepted": set(),
    "discarded": set(),
}

PACKET: Mapping[PacketState, Set[PacketState]] = {
    "declared": {"submitting", "rejecting"},
    "submitting": {"accepted", "rejecting"},
    "rejecting": {"rejected"},
    "accepted": set(),
    "rejected": set(),
}

# `discarding` tells the unaccepted tasks that they are discarded. `abandoning` follows an exception, and calls nobody.
ATTEMPT: Mapping[AttemptState, Set[AttemptState]] = {
    "active": {"discarding", "abandoning", "resolved"},
    "discarding": {"abandoning", "resolved"},
    "abandoning": {"resolved"},
    "resolved": set(),
}

State = TypeVar("State", bound=str)


class Machines(Generic[State]):
    """`count` machines of one kind, which start in the table's first state. `observer` hears of every move."""

    __slots__ = ("_observer", "_table", "states")

    def __init__(
        self, table: Mapping[State, Set[State]], count: int, observer: Callable[[int, State], None] | None = None
    ) -> None:
        self._table, self._observer = table, observer
        self.states = [next(iter(table))] * count

    def move(self, index: int, target: State) -> None:
        if target not in self._table[self.states[index]]:
            raise Refused(f"packet {index} is {self.states[index]}, so it cannot become {target}")
        self.states[index] = target
        if self._observer:
            self._observer(index, target)
