"""The graph that goes on from contents which are there already: after a rebuild, a new plan or a failed frame."""

from collections.abc import Collection, Container, Iterable, Sequence

from msgspec.structs import replace

from syncproof.authoring.declaring.catalogue import resting
from syncproof.authoring.lowering.document import Lowered
from syncproof_model.documents import Graph, Use


def previous_id(name: str) -> str:
    return f"{name}\N{RIGHTWARDS ARROW}previous"


def spent_tasks(tasks: Sequence[Lowered], kept: Container[str]) -> set[str]:
    """The `once` tasks that would write a resource which is kept, and no other that lasts."""
    spent = set()
    for task in tasks:
        lasting = (
            [v.name in kept for v in task.written if v.resource.document.lifetime != "transient"]
            if task.document.once
            else []
        )
        if lasting and all(lasting):
            spent.add(task.name)
    return spent


def resumed(graph: Graph, filled: Collection[str], past: Container[str]) -> Graph:
    """`graph` with the lasting resources `filled` as imports, and without the `once` tasks that are `past`."""
    made = {version for task in graph.tasks if task.id in past for version in task.produces}
    transient = {resource.id for resource in graph.resources if resource.lifetime in ("transient", "swapchain")}
    gone = {version.id for version in graph.versions if version.id in made and version.resource in transient}

    def uses(old: Iterable[Use]) -> tuple[Use, ...]:
        return tuple(
            replace(use, resource=previous_id(use.resource), previous=False)
            if use.previous and use.resource in filled
            else use
            for use in old
        )

    doubled = [r for r in graph.resources if r.id in filled and r.lifetime == "double_buffered"]
    resources = [resting(r) if r.id in filled else r for r in graph.resources]
    tasks = [
        replace(
            task,
            uses=uses(task.uses),
            after=tuple(name for name in task.after if name not in past),
            consumes=tuple(name for name in task.consumes if name not in gone),
        )
        for task in graph.tasks
        if task.id not in past
    ]
    return replace(
        graph,
        resources=(*resources, *(resting(replace(r, id=previous_id(r.id))) for r in doubled)),
        tasks=tuple(tasks),
        sets=tuple(replace(shared, uses=uses(shared.uses)) for shared in graph.sets),
        versions=tuple(replace(v, imported=v.imported or v.id in made) for v in graph.versions if v.id not in gone),
    )
