"""A trace as Vulkan's **operations**: each stage of a command, and each synchronization command, is one."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from ..documents import Mode
from ..documents.ranges import Spans
from ..tables.accesses import Kind
from ..tables.stages import HOST, NO_STAGE
from ..trace import ops
from ..trace.scopes import NOTHING, Scope


class OutOfScope(Exception):
    """The oracle knows nothing of marks, frames, presentation, outside work, and accesses that are only guessed."""


@dataclass(eq=False)
class Resource:
    facts: ops.Create
    binding: ops.Bind | None = None

    def memory(self, cell: int) -> frozenset[object]:
        """Nobody knows where in its memory a subresource of an image lies."""
        if self.binding is None:
            return frozenset({(self, cell)})
        offsets = range(self.binding.size) if self.facts.aspects else [cell]
        return frozenset((self.binding.heap, self.binding.offset + offset) for offset in offsets)


@dataclass(eq=False)
class Subpass:
    begins: int
    ends: float = float("inf")


@dataclass(eq=False)
class Operation:
    position: int
    """Of its command in the trace."""
    queue: ops.Queue
    subpass: Subpass | None
    render_pass: int
    stage: str | None = None
    """None for a synchronization command that writes nothing."""
    first: Scope = NOTHING
    second: Scope = NOTHING
    """The synchronization scopes and access scopes of a dependency."""
    limited_to: tuple[Resource, Spans] | None = None
    """The range of a buffer or image memory barrier."""
    events: tuple["Operation", ...] = ()
    """The settings of the events that it waits for, all of them."""
    any_of: tuple["Operation", ...] = ()
    """The signals of which it waits for one."""
    to_host: bool = False
    """It is a memory domain operation, from the device to the host."""
    accesses: list["Access"] = field(default_factory=list)


@dataclass(eq=False)
class Access:
    """To one cell, by a command in one stage and with one access type; or by a transition, a release or an acquire."""

    by: Operation
    resource: Resource
    cell: int
    writes: bool
    kind: Kind | None = None
    mode: Mode | None = None
    effect: ops.Effect | None = None

    def overlaps(self, other: "Access") -> bool:
        if self.resource is other.resource:
            return self.cell == other.cell
        return not self.resource.memory(self.cell).isdisjoint(other.resource.memory(other.cell))


def cells(spans: Spans) -> list[int]:
    return [cell for start, end in spans for cell in range(start, end)]


def operations_of(trace: ops.Trace) -> list[Operation]:
    found: list[Operation] = []
    resources: dict[int, Resource] = {}
    opened: dict[ops.Open, Operation] = {}
    subpasses: list[Subpass] = []
    queue, render_pass = ops.Queue(""), 0

    def here(track: int) -> Operation:
        return Operation(position, queue, subpasses[track - 1] if track else None, render_pass)

    for position, op in zip(count(), trace):
        match op:
            case ops.Create():
                resources[op.resource] = Resource(op)
            case ops.Bind():
                resources[op.resource].binding = op
            case ops.Submit():
                queue = op.queue
            case ops.Group():
                render_pass += 1
            case ops.Fork():
                subpasses = [Subpass(position) for _ in range(op.count)]
            case ops.Join():
                for subpass in subpasses:
                    subpass.ends = position
            case ops.Work():
                found += _of_work(here(op.track), op, resources)
            case ops.Open():
                opened[op] = replace(here(op.track), first=op.scope)
                found.append(opened[op])
            case ops.Close():
                found.append(replace(here(op.track), second=op.scope, any_of=tuple(opened[each] for each in op.opens)))
            case ops.Barrier():
                for entry in op.entries:
                    barrier = replace(here(op.track), events=tuple(opened[each] for each in op.opens))
                    found += _of_entry(barrier, entry, resources)
            case ops.Destroy() | ops.Retire():
                pass
            case _:
                raise OutOfScope(type(op).__name__)
    return found


def _of_work(place: Operation, work: ops.Work, resources: dict[int, Resource]) -> Iterator[Operation]:
    for use in (*work.uses, *(use for table in work.tables for use in table.uses)):
        mode = use.mode
        if mode.loose:
            raise OutOfScope(mode.loose)
        for stage in sorted(mode.stages):
            operation = replace(place, stage=stage, accesses=[])
            operation.accesses += [
                Access(operation, resources[use.resource], cell, kind in mode.writes, kind, mode)
                for kind in mode.reads | mode.writes
                if kind[0] == stage
                for cell in cells(use.spans)
            ]
            yield operation


def _of_entry(barrier: Operation, entry: ops.Entry, resources: dict[int, Resource]) -> Iterator[Operation]:
    effect, number, spans = entry
    barrier.first, barrier.second = effect.first, effect.second
    if number != ops.GLOBAL:
        barrier.limited_to = resources[number], spans
    if effect.action in ("present", "outside"):
        raise OutOfScope(effect.action)
    if effect.action:
        barrier.stage = NO_STAGE
        barrier.accesses = [Access(barrier, resources[number], cell, True, effect=effect) for cell in cells(spans)]
    yield barrier
    if any(stage == HOST for stage, _ in effect.second.kinds):
        yield replace(barrier, stage=NO_STAGE, to_host=True, accesses=[])
