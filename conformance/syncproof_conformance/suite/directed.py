"""Shapes of graph in which real compilers have had faults, and which random graphs seldom have. No seed changes them.

A chain of tasks is linked by buffers of its own, in the compute stage alone, so that each task is in a batch of its
own and the barriers between them cover as little as they can.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

from msgspec.structs import replace

from syncproof_fuzz.features import Features
from syncproof_fuzz.generate import Problem
from syncproof_model.documents import TOPOLOGIES, Graph, Initial, Resource, Task, Topology, Use
from syncproof_model.documents.graph import Lifetime
from syncproof_model.tables.layouts import GENERAL

from ..subjects import SUBJECTS

KINDS = ("buffer", "color")
LIFETIMES: tuple[Lifetime, ...] = ("transient", "persistent", "imported")
BATCHES = ("first", "middle", "last")
_WRITES = (("COMPUTE_SHADER", "SHADER_STORAGE_WRITE"), ("COPY", "TRANSFER_WRITE"))
_READS = (("COMPUTE_SHADER", "SHADER_STORAGE_READ"), ("COPY", "TRANSFER_READ"))
_STORE, _LOAD = _WRITES[0], _READS[0]
_UPDATE = (*_LOAD, _STORE[1])


def directed() -> Iterator[tuple[str, "partial[Iterator[Problem]]"]]:
    """Each test's name, and what gives its problems for some features."""
    for lifetime, old, new, batch in product(LIFETIMES, KINDS, KINDS, BATCHES):
        yield (
            f"aliasing/{lifetime}/{old}-to-{new}/{batch}",
            partial(_aliasing, lifetime, old, new, BATCHES.index(batch)),
        )
    for lifetime, kind in product(LIFETIMES, (*KINDS, "depth")):
        yield f"frames/{lifetime}/{kind}", partial(_frames, lifetime, kind)
        for name, queues in (("one-queue", (None,)), ("two-queues", ("gfx1", "comp0"))):
            yield f"readers/{lifetime}/{kind}/{name}", partial(_readers_then_a_writer, lifetime, kind, queues)
    yield "no-uses", partial(_no_uses)
    yield "empty-queues", partial(_empty_queues)


def _aliasing(lifetime: Lifetime, old: str, new: str, batch: int, features: Features) -> Iterator[Problem]:
    """One resource is used in one batch of three, and a transient in each batch in turn."""
    for other, write in product(range(len(BATCHES)), (*_WRITES, _UPDATE)):
        resources = [_resource("old", old, lifetime), _resource("new", new), _resource("link")]
        uses = [[_use("link", _STORE)] for _ in BATCHES]
        uses[batch].append(_use("old", write))
        uses[other].append(_use("new", _STORE))
        tasks = [_task(name, *own) for name, own in zip(BATCHES, uses, strict=True)]
        yield from _problems(resources, tasks, features, {"alias": True} if features.aliasing else {})


def _frames(lifetime: Lifetime, kind: str, features: Features) -> Iterator[Problem]:
    """The next frame's write must wait for this frame's read, with nothing else to order them."""
    repeats = [{"in_flight": count} for count in (1, 2, 3)] * (features.frames or features.in_flight)
    queues = (None, "gfx1") if kind == "depth" else (None, "gfx1", "comp0")
    for write, read, options, queue in product(_writes(kind), _reads(kind), repeats or [{}], queues):
        if options or features.executes:  # each execution has several frames
            tasks = [_task("write", _use("work", write)), _task("read", _use("work", read), queue=queue)]
            yield from _problems([_resource("work", kind, lifetime)], tasks, features, options)


def _readers_then_a_writer(
    lifetime: Lifetime, kind: str, queues: Sequence[str | None], features: Features
) -> Iterator[Problem]:
    """Every second reader is pinned to one of `queues`."""
    for count, queue, writes, read in product((3, 2, 1), queues, (True, False), _reads(kind)):
        tasks = [_task("fill", _use("data", _writes(kind)[0]))] * (lifetime == "transient")
        pins = [queue and ("gfx0", queue)[n % 2] for n in range(count)]
        tasks += [_task(f"read-{n}", _use("data", read), queue=pin) for n, pin in enumerate(pins)]
        tasks += [_task("write", _use("data", _writes(kind)[0]))] * writes
        yield from _problems([_resource("data", kind, lifetime)], tasks, features, {})


def _no_uses(features: Features) -> Iterator[Problem]:
    work = [_task("write", _use("work", _STORE)), _task("read", _use("work", _LOAD))]
    for place, queue in product(range(3), (None, "gfx0", "gfx1", "comp0")):
        yield from _problems(
            [_resource("work")], [*work[:place], _task("marker", queue=queue), *work[place:]], features, {}
        )
        yield from _problems([], [_task(f"marker-{n}", queue=queue) for n in range(place + 1)], features, {})


def _empty_queues(features: Features) -> Iterator[Problem]:
    for queue in ("gfx0", "gfx1", "comp0"):
        tasks = [_task(name, _use("work", kind), queue=queue) for name, kind in (("write", _STORE), ("read", _LOAD))]
        yield from _problems([_resource("work"), _resource("unused")], tasks, features, {})
    yield from _problems([], [], features, {})


def _problems(
    resources: Sequence[Resource], tasks: Sequence[Task], features: Features, options: dict[str, Any]
) -> Iterator[Problem]:
    """With each sharing mode, on each built-in topology that has the queues."""
    pins = {task.queue for task in tasks if task.queue}
    for is_shared, topology in product((False, True), TOPOLOGIES.values()):
        shared = tuple(replace(each, sharing="concurrent") if is_shared else each for each in resources)
        graph = Graph(shared, tuple(tasks))
        if _has(topology, pins) and features.allows(graph, topology) and (resources or not is_shared):
            yield Problem(graph, topology, options)


def _has(topology: Topology, queues: set[str]) -> bool:
    return queues <= {queue.id for queue in topology.queues}


def _writes(kind: str) -> Sequence[tuple[str, str]]:
    return (("LATE_FRAGMENT_TESTS", "DEPTH_STENCIL_ATTACHMENT_WRITE"),) if kind == "depth" else _WRITES


def _reads(kind: str) -> Sequence[tuple[str, str]]:
    return (("COMPUTE_SHADER", "SHADER_SAMPLED_READ"),) if kind == "depth" else _READS


def _resource(name: str, kind: str = "buffer", lifetime: Lifetime = "transient") -> Resource:
    subject = replace(SUBJECTS[kind], id=name, lifetime=lifetime, mips=1, layers=1)
    return replace(subject, initial=Initial(GENERAL if subject.format else None)) if lifetime == "imported" else subject


def _use(resource: str, kind: tuple[str, ...]) -> Use:
    return Use(resource, kind[0], kind[1:])


def _task(name: str, *uses: Use, queue: str | None = None) -> Task:
    return Task(name, uses, ("graphics" if any("TESTS" in use.stage for use in uses) else "compute",), queue=queue)
