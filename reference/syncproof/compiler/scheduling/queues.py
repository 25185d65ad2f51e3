"""The queues on which each task can run, and those among them that it should."""

from collections.abc import Sequence

from syncproof_model.documents import InvalidInput, Mode, Queue, ResolvedGraph, Task, Topology
from syncproof_model.documents.errors import located
from syncproof_model.documents.features import copies_depth
from syncproof_model.documents.ids import look_up
from syncproof_model.documents.resources import has_owner, starts_of
from syncproof_model.documents.topology import index_queues
from syncproof_model.tables.stages import named_stages, queue_can_run

from ..options import Options
from ..schedule import primary_index

Choice = tuple[int, ...]
"""Some queues, as indices into the topology. The host comes after the last queue."""

_TRANSFER_STAGES = named_stages(["ALL_TRANSFER"])


def legal_queues(graph: ResolvedGraph, topology: Topology) -> list[Choice]:
    """For each task, the queues that its needs, its stages and its pin allow."""
    index_of, host = index_queues(topology.queues), len(topology.queues)
    known: dict[object, Choice] = {}
    legal = []
    for index, (task, uses) in enumerate(zip(graph.tasks, graph.uses, strict=True)):
        modes = frozenset([use.mode for use in uses])
        key = task.needs, task.queue, modes
        if (choice := known.get(key)) is None:
            try:
                choice = known[key] = (host,) if graph.on_host(index) else _legal(task, modes, topology, index_of)
            except ValueError as error:
                problem = located(error, f"$.tasks[{index}]")
                raise InvalidInput(f"{problem.cause} (task {task.id!r})", problem.place) from None
        legal.append(choice)
    return legal


def _legal(task: Task, modes: frozenset[Mode], topology: Topology, index_of: dict[str, int]) -> Choice:
    queues = topology.queues
    needs = sorted({*task.needs, "graphics"} if copies_depth(modes, topology.features) else set(task.needs))

    def lacks(queue: Queue) -> list[str]:
        stages = {mode.stage for mode in modes if not queue_can_run(queue.capabilities, mode.stage, mode.aspects)}
        return [*(need for need in needs if need not in queue.capabilities), *sorted(stages)]

    if task.queue is not None:
        pin = look_up(index_of, task.queue, "queue")
        if lacking := lacks(queues[pin]):
            raise InvalidInput(f"it is pinned to {task.queue!r}, which cannot run {', '.join(lacking)}", ".queue")
        return (pin,)
    able = tuple(index for index, queue in enumerate(queues) if not lacks(queue))
    if not able:
        lacking = min(map(lacks, queues), key=len)
        raise InvalidInput(f"no queue of the topology can run it; the closest lacks {', '.join(lacking)}")
    # A queue that can run the stages may still be unable to run the command, so it is left out if a safer one exists.
    return tuple(index for index in able if all(_runs_every_command(queues[index], mode) for mode in modes)) or able


def _runs_every_command(queue: Queue, mode: Mode) -> bool:
    """Whether the queue can run whichever command a use stands for.

    A group of stages may hide a blit, and most commands that copy depth or stencil need a graphics queue.
    """
    if mode.aspects and "COLOR" not in mode.aspects and not mode.stages.isdisjoint(_TRANSFER_STAGES):
        return "graphics" in queue.caps
    return all(queue_can_run(queue.capabilities, stage, mode.aspects) for stage in mode.stages)


def preferred_queues(
    graph: ResolvedGraph, queues: Sequence[Queue], legal: list[Choice], options: Options
) -> list[Choice]:
    """`legal`, narrowed by whatever the graph and the options wish for, as far as that leaves a queue.

    A task gets the first of its wishes that is legal. One with no wish keeps all its legal queues.
    """
    index_of = index_queues(queues)
    primary = primary_index(queues)
    default = primary if options.default_queue is None else index_of[options.default_queue]
    automatic = options.default_queue is None and not options.explicit_submit
    swapchains = {index for index, resource in enumerate(graph.resources) if resource.lifetime == "swapchain"}
    owners = _initial_owners(graph, queues)

    preferred = list(legal)
    for index, task in enumerate(graph.tasks):
        hints = task.hints
        if swapchains and any(use.resource in swapchains for use in graph.uses[index]):
            wishes = [primary]
        elif index in owners and automatic:
            wishes = owners[index]
        elif hints and hints.timing and task.id in options.routes:
            wishes = [index_of[options.routes[task.id]]]
        elif not automatic or task.recovery or (hints and not hints.overlap):
            wishes = [default, primary, legal[index][0]]
        else:  # the simulation chooses
            continue
        preferred[index] = next(((wish,) for wish in wishes if wish in legal[index]), legal[index])
    return preferred


def _initial_owners(graph: ResolvedGraph, queues: Sequence[Queue]) -> dict[int, list[int]]:
    """For the first user of an import that arrives away from the primary queue: the queues that own it."""
    primary = queues[primary_index(queues)]
    owners_of: dict[int, list[int]] = {}
    for index, resource in enumerate(graph.resources):
        if resource.initial and has_owner(resource):
            start = starts_of(resource)[-1]  # if its parts differ, one of them has to speak for all
            family, name = (start.release.family, start.release.queue) if start.release else (start.family, None)
            if family != primary.family or name:
                owners_of[index] = [
                    n for n, each in enumerate(queues) if each.family == family and name in (None, each.id)
                ]
    wishes = {}
    for task, uses in enumerate(graph.uses if owners_of else ()):
        for use in uses:
            if (owners := owners_of.pop(use.resource, None)) and use.mode.needs_contents:
                wishes[task] = owners
    return wishes
