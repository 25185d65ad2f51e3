"""Every trace of a few letters, for holding the engines to the oracle.

A **letter** is an access or a dependency, and adds a few operations to a trace. An **alphabet** is some resources with
the letters that bear on one part of the semantics. A **word** is a sequence of its letters.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from msgspec.structs import replace

from syncproof_model.documents import Mode
from syncproof_model.tables.accesses import access_scope, is_write
from syncproof_model.trace import ops
from syncproof_model.trace.scopes import (
    BARRIER_WRITES,
    EVERYTHING,
    NOTHING,
    Scope,
    awaited,
    destination,
    signalled,
    source,
)

A, B, C = ops.Queue("a", 0, 0), ops.Queue("b", 1, 0), ops.Queue("c", 2, 1)
"""The last is of another family."""
HOST = ops.Queue("host", 3, is_host=True)
FIRST, SECOND, BOTH = ((0, 1),), ((1, 2),), ((0, 2),)
"""Every resource has two cells."""


class Nonsense(Exception):
    """No program has this letter here, as when it waits for an event that was never set."""


class Builder:
    def __init__(self, opening: Sequence[ops.Op]) -> None:
        self.trace = list(opening)
        self.event: ops.Open | None = None
        self.signals: dict[ops.Queue, ops.Open] = {}
        self.subpass = 0
        self.parts: list[str] = []
        """What the attachment has been through in this render pass."""
        self._host_is_ahead_of: set[ops.Queue] = set()

    def add(self, queue: ops.Queue, *operations: ops.Op) -> None:
        """Outside any render pass. A submission follows all that the host has done before it."""
        if self.subpass:
            self.trace.append(ops.Join())
            self.subpass = 0
        if queue.is_host:
            self._host_is_ahead_of = {A, B, C}
        elif queue in self._host_is_ahead_of:
            self._host_is_ahead_of.remove(queue)
            submitted = ops.Open(None, EVERYTHING)
            self.trace += ops.Submit(HOST), submitted, ops.Submit(queue), ops.Close(None, (submitted,), EVERYTHING)
        self.trace += ops.Submit(queue), *operations

    def enter(self, subpass: int) -> None:
        """A render pass has two subpasses. Going back to the first starts another pass."""
        if not 0 < self.subpass <= subpass:
            self.add(A, ops.Group(), ops.Fork(2))
            self.parts = []
        self.subpass = subpass


class Letter(NamedTuple):
    name: str
    write: Callable[[Builder], None]
    accesses: bool = False
    """Only such a letter can make a right trace wrong."""


class Alphabet(NamedTuple):
    opening: tuple[ops.Op, ...]
    letters: tuple[Letter, ...]

    def trace(self, word: Sequence[Letter]) -> list[ops.Op]:
        builder = Builder(self.opening)
        for letter in word:
            letter.write(builder)
        builder.add(A)
        return builder.trace


# Letters. A side of a dependency is written "STAGE|STAGE ACCESS|ACCESS", with or without its accesses.


def _masks(side: str) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(mask.split("|")) for mask in side.split())


def _first(side: str) -> Scope:
    return source(*_masks(side)) if side else NOTHING


def _second(side: str) -> Scope:
    return destination(*_masks(side)) if side else NOTHING


@cache
def _mode(how: str, layout: str | None = None, concurrent: bool = False, **more: Any) -> Mode:
    stages, access = _masks(how)
    kinds = access_scope(stages, access)
    writes = frozenset(kind for kind in kinds if is_write(kind[1]))
    reads, aspects = kinds - writes, ("COLOR",) if layout else ()
    needs_contents = bool(reads) or concurrent
    return Mode(
        stages[0], access, layout, aspects, concurrent, frozenset(stages), reads, writes, needs_contents, **more
    )


def use(how: str, on: ops.Queue = A, cells: Any = BOTH, of: int = 0, **more: Any) -> Letter:
    work = ops.Work(None, (ops.Use(of, cells, _mode(how, **more)),))
    return Letter(f"{on.name}: {how} of {of}{cells} {more or ''}", lambda to: to.add(on, work), True)


def table(how: str) -> Letter:
    mode = _mode(how)
    work = ops.Work(None, (), tables=(ops.Table(mode, (ops.Use(0, BOTH, mode),)),))
    return Letter(f"a: {how} through a table", lambda to: to.add(A, work), True)


def entry(first: str, second: str, cells: Any = None, of: int = 0, **write: Any) -> tuple[str, ops.Entry]:
    name = f"{first or 'nothing'} -> {second or 'nothing'}" + (f" of {of}{cells} {write or ''}" if cells else "")
    return name, (ops.Effect(_first(first), _second(second), **write), of if cells else ops.GLOBAL, cells or ())


def call(*entries: tuple[str, ops.Entry], on: ops.Queue = A) -> Letter:
    names, made = zip(*entries, strict=True)
    accesses = any(effect.action for effect, _, _ in made)
    return Letter(f"{on.name}: {' with '.join(names)}", lambda to: to.add(on, ops.Barrier(None, made)), accesses)


def barrier(first: str, second: str, cells: Any = None, on: ops.Queue = A, **more: Any) -> Letter:
    return call(entry(first, second, cells, **more), on=on)


def transition(first: str, second: str, old: str, new: str, cells: Any = BOTH, **more: Any) -> Letter:
    return barrier(first, second, cells, **{"action": "transition", "old_layout": old, "new_layout": new, **more})


def signal(on: ops.Queue, stage: str) -> Letter:
    def write(to: Builder) -> None:
        to.signals[on] = ops.Open(None, signalled((stage,)), is_signal=True)
        to.add(on, to.signals[on])

    return Letter(f"{on.name}: signal {stage}", write)


def wait(on: ops.Queue, stage: str, *any_of: ops.Queue) -> Letter:
    def write(to: Builder) -> None:
        if not to.signals.keys() >= set(any_of):
            raise Nonsense
        to.add(on, ops.Close(None, tuple(to.signals[queue] for queue in any_of), awaited((stage,))))

    return Letter(f"{on.name}: wait {stage} for {' or '.join(queue.name for queue in any_of)}", write)


def together(*letters: Letter) -> Letter:
    def write(to: Builder) -> None:
        for letter in letters:
            letter.write(to)

    return Letter(", ".join(letter.name for letter in letters), write, any(letter.accesses for letter in letters))


def semaphore(sender: ops.Queue, first: str, receiver: ops.Queue, second: str) -> Letter:
    return together(signal(sender, first), wait(receiver, second, sender))


def finish(queue: ops.Queue) -> Letter:
    """The host waits for the queue, after which an engine may forget its work."""
    retire = Letter("retire", lambda to: to.add(HOST, ops.Retire()))
    return together(semaphore(queue, ALL, HOST, ALL), retire)


def set_event(stage: str) -> Letter:
    def write(to: Builder) -> None:
        to.event = ops.Open(None, _first(stage))
        to.add(A, to.event)

    return Letter(f"a: set an event at {stage}", write)


def wait_event(first: str, second: str, cells: Any = None, **more: Any) -> Letter:
    name, made = entry(first, second, cells, **more)

    def write(to: Builder) -> None:
        if to.event is None:
            raise Nonsense
        to.add(A, ops.Barrier(None, (made,), opens=(to.event,)))

    return Letter(f"a: wait for the event, {name}", write, bool(more))


def attachment(subpass: int, part: str, how: str, **more: Any) -> Letter:
    work = ops.Work(None, (ops.Use(0, BOTH, _mode(how, "GENERAL", attachment=part, **more)),), subpass)

    def write(to: Builder) -> None:
        to.enter(subpass)
        if "store" in to.parts or (part == "load" and to.parts):
            raise Nonsense
        to.parts.append(part)
        to.trace.append(work)

    return Letter(f"subpass {subpass}: {part} {how} {more or ''}", write, True)


def subpass_dependency(src: int, first: str, dst: int, second: str, *change: str) -> Letter:
    """0 is outside the render pass. With two layouts, an automatic transition runs within the dependency."""

    def write(to: Builder) -> None:
        if src > 0 and to.subpass != src:
            raise Nonsense
        opened = ops.Open(None, _first(first), src)
        if src:
            to.trace.append(opened)
        else:
            to.add(A, opened)
        if dst:
            to.enter(dst)
        opens = [opened]
        if change:
            effect = ops.Effect(BARRIER_WRITES, NOTHING, "transition", change[0], change[1])
            opens.append(ops.Open(None, BARRIER_WRITES, dst))
            to.trace += ops.Close(None, (opened,), BARRIER_WRITES, dst), ops.Barrier(None, ((effect, 0, BOTH),), dst)
            to.trace.append(opens[-1])
        to.trace += [ops.Close(None, (each,), _second(second), dst) for each in opens]
        if not dst:
            to.add(A)

    return Letter(f"subpass {src} {first} -> subpass {dst} {second} {change or ''}", write, bool(change))


# Alphabets

ALL = "ALL_COMMANDS"
COPY, COMPUTE, FRAGMENT, COLOR = "COPY", "COMPUTE_SHADER", "FRAGMENT_SHADER", "COLOR_ATTACHMENT_OUTPUT"
FILL, COPY_READ = "COPY TRANSFER_WRITE", "COPY TRANSFER_READ"
LOAD, STORE = "COMPUTE_SHADER SHADER_STORAGE_READ", "COMPUTE_SHADER SHADER_STORAGE_WRITE"
UPDATE = "COMPUTE_SHADER SHADER_STORAGE_READ|SHADER_STORAGE_WRITE"
INDIRECT, INPUT = "DRAW_INDIRECT INDIRECT_COMMAND_READ", "FRAGMENT_SHADER INPUT_ATTACHMENT_READ"
BLEND, PAINT = f"{COLOR} COLOR_ATTACHMENT_READ", f"{COLOR} COLOR_ATTACHMENT_WRITE"
MEMORY = "ALL_COMMANDS MEMORY_READ|MEMORY_WRITE"
GENERAL, SOURCE, UNDEFINED = "GENERAL", "TRANSFER_SRC_OPTIMAL", "UNDEFINED"


def _buffer(number: int = 0, *, exclusive: bool = False) -> ops.Create:
    return ops.Create(number, BOTH, (), exclusive, (ops.Start(BOTH, None, 0 if exclusive else None, True),))


def _image(number: int = 0, *, exclusive: bool = False) -> ops.Create:
    start = ops.Start(BOTH, GENERAL, 0 if exclusive else None, True)
    return replace(_buffer(number, exclusive=exclusive), aspects=("COLOR",), starts=(start,))


def _transfer(half: str, on: ops.Queue, first: str, second: str, cells: Any = BOTH, new: str = GENERAL) -> Letter:
    return transition(first, second, GENERAL, new, cells, on=on, action=half, families=(0, 1))


ALPHABETS = {
    "barriers": Alphabet(
        (_buffer(),),
        (
            *map(use, (FILL, LOAD, STORE, INDIRECT)),
            *(barrier(*sides) for sides in product((COPY, FILL, COMPUTE, STORE), (COMPUTE, UPDATE, FILL))),
            barrier(ALL, INDIRECT),
            barrier(MEMORY, "BOTTOM_OF_PIPE"),
            call(entry(FILL, COMPUTE), entry(COMPUTE, UPDATE)),
        ),
    ),
    "ranges": Alphabet(
        (_buffer(),),
        (
            *(use(how, cells=cells) for how, cells in product((FILL, LOAD), (FIRST, BOTH))),
            use(STORE, cells=SECOND),
            table(LOAD),
            *(barrier(MEMORY, MEMORY, cells) for cells in (FIRST, SECOND)),
            *(barrier(*sides, cells) for sides, cells in product([(MEMORY, ALL), (ALL, MEMORY)], (FIRST, BOTH, None))),
        ),
    ),
    "twins": Alphabet(
        (_buffer(),),
        (
            *map(use, (FILL, LOAD, UPDATE)),
            use(UPDATE, concurrent=True),
            use(UPDATE, cells=FIRST, concurrent=True),
            use(FILL, concurrent=True),
            *(barrier(*sides) for sides in [(MEMORY, MEMORY), (MEMORY, ALL), (ALL, ALL), (FILL, LOAD), (STORE, FILL)]),
        ),
    ),
    "updates": Alphabet(
        (_buffer(),),
        (
            *map(use, (FILL, LOAD, STORE, UPDATE)),
            *(use(how, sees_available=True) for how in (STORE, UPDATE)),
            *(barrier(*sides) for sides in product((ALL, MEMORY), (COMPUTE, LOAD, STORE))),
        ),
    ),
    "semaphores": Alphabet(
        (_buffer(),),
        (
            *(use(how, on) for how, on in product((FILL, LOAD), (A, B))),
            *(semaphore(A, first, B, second) for first, second in product((COPY, COMPUTE), repeat=2)),
            semaphore(B, ALL, A, ALL),
            *(barrier(*sides, on=on) for sides, on in product([(COPY, COMPUTE), (FILL, LOAD)], (A, B))),
            barrier(FILL, COMPUTE, BOTH),
            barrier(FILL, LOAD, BOTH, on=B),
        ),
    ),
    "timelines": Alphabet(
        (_buffer(),),
        (
            use(FILL),
            use(LOAD, B),
            use(LOAD, C),
            use(FILL, C),
            signal(A, COPY),
            signal(A, COMPUTE),
            barrier(FILL, COMPUTE, BOTH),
            together(wait(B, ALL, A), signal(B, ALL)),
            signal(B, ALL),
            wait(C, ALL, A, B),
            wait(C, COMPUTE, B),
        ),
    ),
    "the host": Alphabet(
        (_buffer(),),
        (
            *map(use, (FILL, LOAD)),
            use("HOST HOST_READ", HOST),
            use("HOST HOST_WRITE", HOST),
            *(semaphore(A, first, HOST, ALL) for first in (ALL, COPY)),
            *(barrier(first, "HOST HOST_READ", cells) for first, cells in product((FILL, COPY), (None, BOTH))),
            barrier(FILL, "HOST|COPY HOST_WRITE"),
            barrier(FILL, COPY),
            barrier(ALL, LOAD),
        ),
    ),
    "forgetting": Alphabet(
        (_buffer(),),
        (
            *(use(LOAD, on, cells) for on, cells in [(A, FIRST), (A, SECOND), (B, BOTH)]),
            *(use(FILL, on, cells) for on, cells in [(A, FIRST), (B, SECOND)]),
            table(LOAD),
            barrier(COMPUTE, COPY),
            barrier(FILL, LOAD, BOTH),
            *map(finish, (A, B)),
        ),
    ),
    "events": Alphabet(
        (_buffer(),),
        (
            *map(use, (FILL, LOAD, STORE)),
            *map(set_event, (COPY, COMPUTE)),
            *(wait_event(first, second) for first, second in product((MEMORY, ALL), (UPDATE, COPY))),
            wait_event(MEMORY, UPDATE, BOTH),
            barrier(COPY, COMPUTE),
            barrier(FILL, COMPUTE),
            barrier(COPY, MEMORY),
        ),
    ),
    "transitions": Alphabet(
        (_image(),),
        (
            use(FILL, layout=GENERAL),
            use(COPY_READ, layout=SOURCE),
            use(LOAD, layout=GENERAL, cells=FIRST),
            *(transition(*sides, GENERAL, SOURCE) for sides in product(("", COPY, FILL), ("", COPY_READ))),
            transition("", "", SOURCE, GENERAL, FIRST),
            transition(COPY, MEMORY, SOURCE, GENERAL),
            transition(ALL, FILL, UNDEFINED, GENERAL),
            barrier(ALL, MEMORY),
            barrier(FILL, ALL),
            barrier(COPY, LOAD),
        ),
    ),
    "transfers": Alphabet(
        (_image(exclusive=True),),
        (
            *(use(how, on, layout=GENERAL) for how, on in product((FILL, LOAD), (A, C))),
            *(_transfer("release", A, first, "") for first in ("", MEMORY)),
            _transfer("release", A, MEMORY, COPY),
            _transfer("release", A, MEMORY, "", FIRST),
            *(_transfer("acquire", C, first, MEMORY) for first in ("", COPY)),
            _transfer("acquire", C, "", MEMORY, new=SOURCE),
            transition(ALL, MEMORY, UNDEFINED, GENERAL, on=C),
            *(semaphore(A, first, C, second) for first, second in [(ALL, ALL), (COPY, ALL), (ALL, COPY)]),
            semaphore(C, ALL, A, ALL),
        ),
    ),
    "aliased buffers": Alphabet(
        (
            *map(_buffer, range(3)),
            ops.Bind(0, 0, 0, 2, shares_contents=True),
            ops.Bind(1, 0, 1, 2, shares_contents=True),
            ops.Bind(2, 0, 0, 2),
        ),
        (
            *(use(how, of=of) for how, of in product((FILL, LOAD), (0, 1))),
            use(STORE, of=2),
            use(LOAD, cells=FIRST),
            *(barrier(MEMORY, MEMORY, BOTH, of=of) for of in range(3)),
            barrier(MEMORY, MEMORY, FIRST),
            barrier(MEMORY, ALL, BOTH),
            barrier(ALL, MEMORY, BOTH, of=1),
            barrier(ALL, ALL),
        ),
    ),
    "aliased images": Alphabet(
        (_image(), _buffer(1), ops.Bind(0, 0, 0, 2), ops.Bind(1, 0, 1, 2)),
        (
            *(use(how, cells=cells, layout=GENERAL) for how, cells in product((FILL, LOAD), (FIRST, SECOND))),
            *(use(how, of=1) for how in (STORE, LOAD)),
            *(barrier(MEMORY, MEMORY, cells, of=of) for cells, of in [(FIRST, 0), (BOTH, 0), (BOTH, 1)]),
            barrier(ALL, MEMORY),
            *(
                transition(first, MEMORY, UNDEFINED, GENERAL, cells)
                for first, cells in [(MEMORY, BOTH), (MEMORY, FIRST)]
            ),
        ),
    ),
    "subpasses": Alphabet(
        (_image(),),
        (
            use(FILL, layout=GENERAL),
            use(LOAD, layout=GENERAL),
            attachment(1, "load", BLEND),
            attachment(1, "load", PAINT),
            *(attachment(subpass, "draw", PAINT) for subpass in (1, 2)),
            attachment(2, "input", INPUT),
            attachment(2, "store", PAINT, leaves="as they were"),
            subpass_dependency(0, FILL, 1, BLEND),
            subpass_dependency(0, MEMORY, 1, PAINT, UNDEFINED, GENERAL),
            subpass_dependency(1, PAINT, 2, INPUT),
            subpass_dependency(1, COLOR, 2, COLOR),
            subpass_dependency(2, PAINT, 0, LOAD),
            barrier(COLOR, MEMORY),
            barrier(MEMORY, MEMORY),
        ),
    ),
}
