"""An engine's own tasks join the graph, so that the model holds them to the same rules as the others."""

from msgspec.structs import replace

from syncproof_model.documents import Graph, InvalidInput, resolve_graph

from .implementation import Garbled, Own, Wrong


def with_own(graph: Graph, own: Own) -> Graph:
    """Each stands at the head of the list, or right behind the last task in its `after`. Raises `NoAnswer`."""
    tasks, heads = list(graph.tasks), 0
    for task in own.tasks:
        place = max([heads, *(n + 1 for n, other in enumerate(tasks) if other.id in task.after)])
        heads += place == heads
        tasks.insert(place, task)
    amended = replace(graph, resources=graph.resources + own.resources, tasks=tuple(tasks))
    try:
        _require_same_result(amended, own)
    except InvalidInput as error:
        raise Garbled(f"its own tasks do not fit the graph: {error.cause}") from None
    return amended


def without_own(graph: Graph, own: Own) -> Graph:
    resources = tuple(each for each in graph.resources if each not in own.resources)
    return replace(graph, resources=resources, tasks=tuple(each for each in graph.tasks if each not in own.tasks))


def _require_same_result(amended: Graph, own: Own) -> None:
    """They may write only what holds nothing yet."""
    graph, in_use = resolve_graph(amended), set[int]()
    for task, uses in zip(graph.tasks, graph.uses, strict=True):
        if task not in own.tasks:
            in_use.update(use.resource for use in uses)
            continue
        for use in uses:
            resource = graph.resources[use.resource]
            is_new = resource.lifetime in ("transient", "swapchain") or (task.once and resource.lifetime != "imported")
            if use.mode.writes and resource.id not in _ids(own) and (use.resource in in_use or not is_new):
                raise Wrong(
                    f"its own task {task.id!r} overwrites the contents of {resource.id!r}; such a task may write a"
                    " resource only before the graph uses it, a persistent one only `once`, and an import never"
                )


def _ids(own: Own) -> set[str]:
    return {resource.id for resource in own.resources}
