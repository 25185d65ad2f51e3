"""Pass 3: the queues on which each task may run."""

from collections.abc import Sequence

from syncproof_model.documents import InvalidInput, Mode, Queue, ResolvedGraph, Task, primary_queue
from syncproof_model.documents.errors import located
from syncproof_model.documents.features import copies_depth
from syncproof_model.documents.ids import look_up
from syncproof_model.documents.resources import has_owner, starts_of
from syncproof_model.documents.topology import index_queues
from syncproof_model.tables.stages import named_stages, queue_can_run

from .options import Options

Choice = tuple[int, ...]
"""Positions in the topology. The host is the position after the last queue."""

_TRANSFER_STAGES = named_stages(["ALL_TRANSFER"])


def legal_queues(graph: ResolvedGraph, queues: Sequence[Queue], features: Sequence[str]) -> list[Choice]:
    """For each task, the queues that its needs, its stages and its pin allow."""
    index = index_queues(queues)
    known: dict[tuple[object, ...], Choice] = {}
    legal = []
    for position, (task, uses) in enumerate(zip(graph.tasks, graph.uses, strict=True)):
        key = task.needs, task.queue, frozenset([use.mode for use in uses])
        if key not in known:
            try:
                known[key] = (
                    (len(queues),) if graph.on_host(position) else _legal(task, key[2], queues, index, features)
                )
            except ValueError as error:
                problem = located(error, f"$.tasks[{position}]")
                raise InvalidInput(f"{problem.cause} (task {task.id!r})", problem.place) from None
        legal.append(known[key])
    return legal


def _legal(
    task: Task, modes: frozenset[Mode], queues: Sequence[Queue], index: dict[str, int], features: Sequence[str]
) -> Choice:
    def obstacles(queue: Queue) -> list[str]:
        capabilities = queue.capabilities
        stages = {mode.stage for mode in modes if not queue_can_run(capabilities, mode.stage, mode.aspects)}
        needs = {*task.needs, *["graphics"] * copies_depth(modes, features)}
        return [*(need for need in sorted(needs) if need not in capabilities), *sorted(stages)]

    if task.queue is not None:
        pin = look_up(index, task.queue, "queue")
        if lacking := obstacles(queues[pin]):
            raise InvalidInput(f"it is pinned to {task.queue!r}, which cannot run {', '.join(lacking)}", ".queue")
        return (pin,)
    able = tuple(position for position, queue in enumerate(queues) if not obstacles(queue))
    if not able:
        lacking = min(map(obstacles, queues), key=len)
        raise InvalidInput(f"no queue of the topology can run it; the closest lacks {', '.join(lacking)}")
    return tuple(n for n in able if all(_runs_every_command(queues[n], mode) for mode in modes)) or able


def _runs_every_command(queue: Queue, mode: Mode) -> bool:
    """A group of stages may hide a blit, and most commands that copy depth or stencil need a graphics queue."""
    if mode.aspects and "COLOR" not in mode.aspects and not mode.stages.isdisjoint(_TRANSFER_STAGES):
        return "graphics" in queue.caps
    return all(queue_can_run(queue.capabilities, stage, mode.aspects) for stage in mode.stages)


def preferred_queues(
    graph: ResolvedGraph, queues: Sequence[Queue], legal: list[Choice], options: Options
) -> list[Choice]:
    """`legal`, narrowed by whatever the graph and the options wish for, as far as that leaves a queue."""
    index = index_queues(queues)
    primary = primary_position(queues)
    default = primary if options.default_queue is None else index[options.default_queue]
    automatic = options.default_queue is None and not options.explicit_submit
    swapchains = {position for position, resource in enumerate(graph.resources) if resource.lifetime == "swapchain"}
    owners = _initial_owners(graph, queues)

    preferred = list(legal)
    for position, task in enumerate(graph.tasks):
        hints = task.hints
        if swapchains and any(use.resource in swapchains for use in graph.uses[position]):
            wishes = [primary]
        elif position in owners and automatic:
            wishes = owners[position]
        elif hints and hints.timing and task.id in options.routes:
            wishes = [index[options.routes[task.id]]]
        elif not automatic or task.recovery or (hints and not hints.overlap):
            wishes = [default, primary, legal[position][0]]
        else:
            continue
        preferred[position] = next(((wish,) for wish in wishes if wish in legal[position]), legal[position])
    return preferred


def _initial_owners(graph: ResolvedGraph, queues: Sequence[Queue]) -> dict[int, list[int]]:
    """For the first user of an import that arrives away from the primary queue: the queues that own it."""
    home = queues[primary_position(queues)]
    arrivals: dict[int, list[int]] = {}
    for index, resource in enumerate(graph.resources):
        if resource.initial and has_owner(resource):
            start = starts_of(resource)[-1]
            family, only = (start.release.family, start.release.queue) if start.release else (start.family, None)
            if family != home.family or only:
                arrivals[index] = [
                    n for n, queue in enumerate(queues) if queue.family == family and only in (None, queue.id)
                ]
    owners = {}
    for task, uses in enumerate(graph.uses if arrivals else ()):
        for use in uses:
            if (arrival := arrivals.pop(use.resource, None)) and use.mode.needs_contents:
                owners[task] = arrival
    return owners


def primary_position(queues: Sequence[Queue]) -> int:
    """The primary queue, or the first where there is no graphics queue."""
    return queues.index(primary_queue(queues) or queues[0])
