"""What a plan's trace carries along, so that a finding can be placed in the plan."""

from msgspec import Struct

from ..documents import Place


class Step(Struct, gc=False):
    """One command of one frame, or without `command` a packet's waits or its end."""

    frame: int
    queue: int
    packets: str
    packet: int
    command: int | None
    task: int | None = None

    def place(self, entry: int | None = None) -> Place:
        return Place(self.packet, self.command, entry, self.packets)


class Copy(Struct, frozen=True, gc=False):
    """A resource of the graph, or one of the two copies of a double-buffered one."""

    index: int
    parity: int | None = None
    """It is the current copy in even frames, or in odd ones."""

    def is_previous(self, frame: int) -> bool:
        return self.parity not in (None, frame % 2)


class Wanted(Struct):
    """A task's `after` or `awaits`."""

    text: str
    """What to say if it is not met."""
    tasks: tuple[str, ...]
    steps: tuple[Step, ...]
    """The task, preceded by the task that it should follow if there is one."""
    completion: str | None = None


class Flaw(Struct, frozen=True):
    """A rule that is broken whatever the execution."""

    rule: str
    text: str
    place: Place | None = None
    tasks: tuple[str, ...] = ()
    resource: int | None = None
    queues: tuple[str, ...] = ()
    events: tuple[str, ...] = ()


class Flaws(dict[Flaw, None]):
    def note(self, rule: str, text: str, place: Place | None = None, *tasks: str, resource: int | None = None) -> None:
        self[Flaw(rule, text, place, tasks, resource)] = None
