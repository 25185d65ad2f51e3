"""The operations of a trace. `docs/spec/traces.md` says what each one means.

A trace lists them in one order in which they could run. It holds no names: a `step` or a `context` is whatever the
lowering wants back in a finding. An operation may stand in a trace many times, as a command buffer may be submitted.
"""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from ..documents import Mode, ResolvedUse
from ..documents.ranges import Spans
from ..tables.names import Mask
from .scopes import NOTHING, Scope

Use = ResolvedUse


class Queue(Struct, eq=False):
    """Something that runs operations: a device's queue, the host, the presentation engine or other outside work."""

    name: str
    number: int = -1
    """The lowering's own."""
    family: int | None = None
    is_host: bool = False


class Start(Struct, frozen=True):
    """The state of some cells when their resource is created."""

    spans: Spans
    layout: str | None = None
    """None for an image whose layout is not known, and so suits anything."""
    family: int | None = None
    has_contents: bool = False


class Create(Struct, eq=False):
    resource: int
    whole: Spans
    """One span for each aspect of an image, or else just one."""
    aspects: Mask = ()
    exclusive: bool = False
    starts: tuple[Start, ...] = ()
    about: Any = None
    keeps_contents: frozenset[tuple[int, int]] = frozenset()
    """Families, old and new, between which contents need no transfer."""
    host_uses: bool = False
    """The host may access it. A lowering may find that out later than the resource's creation."""


class Bind(Struct):
    resource: int
    heap: int
    offset: int
    size: int
    shares_contents: bool = False
    """Two aliases that both say so read what the other wrote."""


class Destroy(Struct):
    resource: int


class Submit(Struct):
    """What follows runs on `queue`."""

    queue: Queue
    context: Any = None


class Table(Struct, eq=False):
    """Many reads that are made together again and again, such as those of a bindless array."""

    mode: Mode
    uses: tuple[Use, ...]


class Work(Struct, gc=False):
    """A command or a task. Its uses of one resource do not conflict with each other."""

    step: Any
    uses: tuple[Use, ...]
    track: int = 0
    """0 is the queue itself, and the rest are its branches."""
    tables: tuple[Table, ...] = ()
    rank: int = -1
    """Its place in a graph's list order."""


class Open(Struct, eq=False):
    """The first half of a dependency: a signal, the setting of an event, the end of a subpass."""

    step: Any
    scope: Scope
    track: int = 0
    is_signal: bool = False
    """It takes part in signal operation order."""
    about: Any = None
    passed: Any = None
    """What a walk noted as it last passed. Kept here, it goes when no later operation can name this one."""


class Close(Struct):
    """The second half. It is met by any one of `opens`, so only what all of them order counts."""

    step: Any
    opens: tuple[Open, ...]
    scope: Scope
    track: int = 0
    about: Any = None


Action = Literal["transition", "release", "acquire", "present", "outside"]


class Effect(Struct, frozen=True, eq=False):
    """What a barrier entry does, apart from where."""

    first: Scope
    second: Scope
    action: Action | None = None
    """A write that runs between the two scopes, in no stage."""
    old_layout: str | None = None
    """None where only the new one is known."""
    new_layout: str | None = None
    families: tuple[int, int] | None = None
    """Of a release or an acquire; or of the release that outside work leaves pending."""
    only_queue: str | None = None
    """The one queue that may acquire what outside work has released."""
    completion: str | None = None


GLOBAL = -1
Entry = tuple[Effect, int, Spans]
"""With a resource and its cells, or with `GLOBAL`."""


class Barrier(Struct, gc=False):
    """Dependencies that are neither earlier nor later than each other."""

    step: Any
    entries: tuple[Entry, ...]
    track: int = 0
    opens: tuple[Open, ...] = ()
    """For a wait on events: all of these take the place of the entries' first synchronization scopes."""
    about: Any = None


class Mark(Struct, eq=False):
    """A point that must come after earlier marks, or else `rule` is broken. It orders nothing but itself."""

    step: Any
    after: tuple["Mark", ...] = ()
    rule: str = ""
    about: Any = None
    first: Scope | None = None
    """With a scope, a chain must lead into it. Without, submission order and signals of any stages are enough."""
    second: Scope = NOTHING
    track: int = 0
    passed: Any = None
    """As for an `Open`."""


class Fork(Struct):
    """Starts the branches 1 to `count`: subpasses. What holds the queue back holds them back too."""

    count: int


class Join(Struct):
    """Ends the branches. Their operations are now earlier ones of the queue."""


class Group(Struct):
    """Starts a render pass instance: the group within which attachment accesses have an implicit order."""


class Forget(Struct):
    """The contents of these resources no longer matter."""

    resources: tuple[int, ...]


class Expect(Struct):
    """The end of a frame, for a resource whose contents must outlive it."""

    resource: int
    frame: int
    repeating: bool
    """Another frame follows, which may acquire what is pending."""
    is_final: bool = False
    """It has a state to end in, so no release may be pending, unless it is a handoff to `family`."""
    layout: str | None = None
    family: int | None = None
    handoff: bool = False


class Retire(Struct):
    """All that the host has waited for is behind every later operation, and visible to those of devices.

    Engines may forget it, except for a write that the host may use and has not been shown.
    """


Op = (
    Create
    | Bind
    | Destroy
    | Submit
    | Work
    | Open
    | Close
    | Barrier
    | Mark
    | Fork
    | Join
    | Group
    | Forget
    | Expect
    | Retire
)
Trace = Iterable[Op]


def in_implicit_order(earlier: Mode, later: Mode, *, same_subpass: bool) -> bool:
    """Whether two accesses of one render pass instance need no dependency.

    A load precedes all commands (`renderpass-load-operations`), though only its own subpass sees what it writes. Draws
    follow one another in rasterization order (`primsrast-order`), and a store follows everything
    (`renderpass-store-operations`).
    """
    if not (earlier.attachment and later.attachment):
        return False
    follows = earlier.attachment == "load" or earlier.attachment == later.attachment == "draw"
    only_loads = earlier.attachment == "load" and not earlier.writes
    return later.attachment == "store" or only_loads or (same_subpass and follows)


def transfer_of(half: Effect, spans: Spans) -> object:
    """All that a release and its acquire must agree on."""
    return spans, half.families, None if half.old_layout == half.new_layout else (half.old_layout, half.new_layout)
