"""What a recording's trace carries along, so that a finding can be placed among the calls."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

Labels = tuple[str, ...]


class Step(Struct, gc=False):
    """One call, or one part of what it does."""

    index: int
    name: str
    labels: Labels = ()
    """Those opened in its command buffer."""
    closed: int = 0
    """How many labels of earlier command buffers have been closed before it."""
    part: str = ""
    """Such as `load`, for what a render pass does by itself."""
    instance: int | None = None
    """The index of the call that began its render pass instance."""
    subpass: int | None = None
    """None outside a render pass object."""
    executed_by: int | None = None
    """The index of the `vkCmdExecuteCommands`, for a call in a secondary command buffer."""
    is_empty: bool = False
    """It draws or dispatches nothing. Its barriers are judged as if it did, since they seldom depend on a count."""
    stencil: tuple[int, int] | None = None
    """For `stencils`: how often its pass has written the stencil, and the values that pass its test, as bits."""


class Unseen(Struct, frozen=True, gc=False):
    """A count of commands with accesses that the trace lacks."""

    commands: int = 0
    on_images: int = 0
    """Those that may reach more than buffers."""

    def __add__(self, other: "Unseen") -> "Unseen":
        return Unseen(self.commands + other.commands, self.on_images + other.on_images) if other.commands else self


class Run(Struct, gc=False):
    """One execution of a command buffer, or what else a queue is given."""

    submission: Step | None
    labels: Labels = ()
    """Those that are open on the queue as it starts."""
    unseen_before: Unseen = Unseen()
    unseen_after: Unseen = Unseen()
    """What has been submitted before it, and with it."""


class Given(Struct):
    """Where a call states a wait, a signal or a subpass dependency, so that lint can point there."""

    call: Step
    args: dict[str, Any]
    """The batch, or the dependency."""
    position: int
    batch: int = 0


class Description(Struct, eq=False):
    """A resource, as a finding speaks of it."""

    kind: str
    shape: str
    """Its format and size."""
    origin: Step
    name: str = ""
    locate: Callable[[tuple[tuple[int, int], ...]], str] | None = None
    """Puts cells into words."""
    is_mapped: Callable[[], bool] = bool
    is_opaque: bool = False
    """It is an image whose contents no buffer can share (`resources-memory-aliasing`)."""
    memory: tuple[int, int, int] | None = None
    """The heap, offset and size that it is bound to."""


class Flaw(Struct, frozen=True):
    """A rule that a call breaks whatever the execution."""

    rule: str
    text: str
    fix: str
    steps: tuple[Step, ...]
    about: Description | None = None


class Misuse(Struct, frozen=True):
    """What a mark says if it is not met."""

    about: Description
    text: str
    fix: str


class Observer(Protocol):
    """Hears what a trace does not hold: labels, names, and the commands whose accesses are not known."""

    def labelled(self, buffer: Any) -> None: ...

    def label_ends(self, buffer: Any) -> None: ...

    def queue_labelled(self, queue: Any, labels: Labels) -> None: ...

    def named(self, resource: Any, name: str) -> None: ...

    def answers_for(self, buffer: Any, reason: str) -> bool: ...


class Notes:
    """What the lowering itself finds."""

    def __init__(self, on_flaw: Callable[[Flaw], None]) -> None:
        self.unchecked: Counter[str] = Counter()
        self.missed: set[str] = set()
        """The reasons that stand for commands which `Run` counts as unseen."""
        self._on_flaw = on_flaw
        self.uses_synchronization2 = False
        self.narrowed: frozenset[int] = frozenset()
        """The resources, by the calls that make them, of which a shader touches only what its indices can reach."""
        self.observer: Observer | None = None

    def flaw(self, rule: str, text: str, fix: str, *steps: Step, about: Description | None = None) -> None:
        self._on_flaw(Flaw(rule, text, fix, steps, about))


class Nonsense(Exception):
    """A call that cannot mean anything. It is reported and passed over."""

    def __init__(self, rule: str, text: str, fix: str) -> None:
        self.rule, self.text, self.fix = rule, text, fix
