"""Every plan of a few small shapes, right or wrong, for comparing checkers.

Each space fixes a skeleton of at most three tasks, two queues and three packets, and crosses every choice on its axes.
"""

from collections.abc import Callable, Iterator
from itertools import product

from msgspec.structs import replace

from syncproof_model.documents import (
    TOPOLOGIES,
    Barrier,
    Command,
    Graph,
    Packet,
    Placement,
    Plan,
    Repeat,
    Resource,
    Signal,
    Task,
    Use,
    Wait,
)

Space = Iterator[tuple[Graph, Plan]]

_ONE_FAMILY, _TWO_FAMILIES = TOPOLOGIES["same-family"].queues, TOPOLOGIES["discrete"].queues[:2]
_BUFFER = Resource("r", "buffer", size=8)
_IMAGE = Resource("r", "image", format="R8G8B8A8_UNORM", extent=(4, 4, 1))

_FILL = Use("r", "COPY", ("TRANSFER_WRITE",))
_LOAD = Use("r", "COMPUTE_SHADER", ("SHADER_STORAGE_READ",))
_INDIRECT = Use("r", "DRAW_INDIRECT", ("INDIRECT_COMMAND_READ",))
_STORE = Use("r", "COMPUTE_SHADER", ("SHADER_STORAGE_WRITE",))
_CONFLICTS = [(_FILL, _LOAD), (_INDIRECT, _FILL), (_STORE, _FILL)]

_ALL, _MEMORY = ("ALL_COMMANDS",), ("MEMORY_READ", "MEMORY_WRITE")
_STAGES = [("COPY",), ("COMPUTE_SHADER",), _ALL]
_SIDES = [((), ()), *product(_STAGES, [(), _MEMORY])]
_ENTRIES = [Barrier(None, *source, *destination) for source, destination in product(_SIDES, repeat=2)]
"""49 global barriers: on each side nothing, or one of three stage masks with or without its accesses."""
_NARROW = [entry for entry in _ENTRIES if {entry.src_stages, entry.dst_stages}.isdisjoint([(), _ALL])]
_FULL = Barrier(None, _ALL, _MEMORY, _ALL, _MEMORY)
_STRENGTHS = [None, Barrier(None, _ALL, (), _ALL, ()), _FULL]
"""No barrier, order alone, and order with memory."""


def chains() -> Space:
    """Two conflicting tasks with two barriers between them, in one call or in two."""
    for uses, first, second, together in product(_CONFLICTS, _NARROW, _ENTRIES, (False, True)):
        between = [Command(barriers=(first, second))] if together else [first, second]
        yield _graph([_BUFFER], *uses), Plan(_ONE_FAMILY, (_packet("gfx0", "t0", *between, "t1"),))


def semaphores() -> Space:
    """Two conflicting tasks on two queues, with a barrier before the signal or after the wait."""
    for uses, signal, wait, entry, before in product(_CONFLICTS, _STAGES, _STAGES, _NARROW, (False, True)):
        first = _packet("gfx0", "t0", entry if before else None, signal=Signal(1, signal))
        second = _packet("gfx1", None if before else entry, "t1", wait=Wait("gfx0", 1, wait))
        yield _graph([_BUFFER], *uses), Plan(_ONE_FAMILY, (first, second))


def transitions() -> Space:
    """An upload and a storage read of an image, with any transition between them, before or after another barrier."""
    opening = replace(_FULL, resource="r", old_layout="UNDEFINED", new_layout="TRANSFER_DST_OPTIMAL")
    layouts = [("TRANSFER_DST_OPTIMAL", "GENERAL"), ("UNDEFINED", "GENERAL"), ("GENERAL", "GENERAL")]
    for entry, (old, new), other, order in product(_ENTRIES, layouts, _STRENGTHS, (1, -1)):
        between = [replace(entry, resource="r", old_layout=old, new_layout=new), other][::order]
        yield _graph([_IMAGE], _FILL, _LOAD), Plan(_ONE_FAMILY, (_packet("gfx0", opening, "t0", *between, "t1"),))


def transfers() -> Space:
    """A buffer changes family, with each half of the transfer whole, clipped, without masks or missing."""
    whole = replace(_FULL, resource="r", src_family=0, dst_family=1)
    halves = [None, whole, replace(whole, bytes=(0, 4)), Barrier("r", src_family=0, dst_family=1)]
    seconds = [_LOAD, replace(_LOAD, bytes=(0, 4)), _STORE, replace(_STORE, partial=True)]
    resources = [_BUFFER, replace(_BUFFER, lifetime="persistent"), replace(_BUFFER, sharing="concurrent")]
    for resource, use, release, acquire, signal, wait in product(
        resources, seconds, halves, halves, (("COPY",), _ALL), (("COMPUTE_SHADER",), _ALL)
    ):
        first = _packet("gfx0", "t0", release, signal=Signal(1, signal))
        second = _packet("comp0", acquire, "t1", wait=Wait("gfx0", 1, wait))
        yield _graph([resource], _FILL, use), Plan(_TWO_FAMILIES, (first, second))


def aliases() -> Space:
    """One buffer is written and read, and another, which may overlap it, is written before, between or after."""
    barriers = [*_STRENGTHS, replace(_FULL, resource="r"), replace(_FULL, resource="s")]
    orders = [("t2", "t0", "t1"), ("t0", "t2", "t1"), ("t0", "t1", "t2")]
    for offset, read, tasks, first, second in product((0, 4, 8), ((0, 4), None), orders, barriers, barriers):
        uses = _FILL, replace(_LOAD, bytes=read), replace(_STORE, resource="s")
        packet = _packet("gfx0", tasks[0], first, tasks[1], second, tasks[2])
        memory = Placement("r", 0, 0, 8), Placement("s", 0, offset, 8)
        yield _graph([_BUFFER, replace(_BUFFER, id="s")], *uses), Plan(_ONE_FAMILY, (packet,), memory)


def frames() -> Space:
    """A writer and a reader on two queues repeat, and each may wait for the other in this frame or an earlier one."""
    doubled = replace(_BUFFER, lifetime="double_buffered")
    subjects = [(_BUFFER, _LOAD), (doubled, _LOAD), (doubled, replace(_LOAD, previous=True))]
    for (resource, read), in_flight, back, forth, entry in product(
        subjects, (1, 2, 3), (None, 1, 2), (None, 0, 1), _STRENGTHS
    ):
        waits = [None if ago is None else Wait(q, 1, frames_ago=ago) for q, ago in (("gfx1", back), ("gfx0", forth))]
        writer = _packet("gfx0", entry, "t0", wait=waits[0], signal=Signal(1))
        reader = _packet("gfx1", "t1", wait=waits[1], signal=Signal(1))
        yield _graph([resource], _FILL, read), Plan(_ONE_FAMILY, (writer, reader), repeat=Repeat(in_flight))


def timelines() -> Space:
    """Three packets, each on either queue with any one wait; the last task is `after` the first."""
    graph = Graph((), (Task("t0"), Task("t1"), Task("t2", after=("t0",))))
    waits = [None, Wait("gfx0", 1), Wait("gfx0", 3), Wait("gfx1", 1)]
    for queues, chosen, values in product(
        product(("gfx0", "gfx1"), repeat=3), product(waits, repeat=3), [(1, 2, 3), (1, 1, 2)]
    ):
        packets = (_packet(queues[i], f"t{i}", wait=chosen[i], signal=Signal(values[i])) for i in range(3))
        yield graph, Plan(_ONE_FAMILY, tuple(packets))


SPACES: dict[str, Callable[[], Space]] = {
    space.__name__: space for space in (chains, semaphores, transitions, transfers, aliases, frames, timelines)
}


def _graph(resources: list[Resource], *uses: Use) -> Graph:
    return Graph(tuple(resources), tuple(Task(f"t{i}", (use,)) for i, use in enumerate(uses)))


def _packet(
    queue: str, *items: str | Barrier | Command | None, wait: Wait | None = None, signal: Signal | None = None
) -> Packet:
    def command(item: str | Barrier | Command) -> Command:
        if isinstance(item, Command):
            return item
        return Command(item) if isinstance(item, str) else Command(barriers=(item,))

    return Packet(queue, (wait,) if wait else (), tuple(command(item) for item in items if item is not None), signal)
