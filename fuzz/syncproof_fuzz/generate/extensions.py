"""What lies beyond the default features. Each extension is one step from a valid graph to a valid graph."""

from collections.abc import Callable

from msgspec.structs import replace

from syncproof_model.documents import (
    Completion,
    Final,
    Graph,
    Hints,
    Initial,
    Part,
    Release,
    Resource,
    ResourceSet,
    Task,
    Topology,
    Use,
)
from syncproof_model.documents.ranges import aspects_of, common_spans, spans_of
from syncproof_model.documents.resources import has_owner

from ..choices import Choices
from ..features import Features
from .regions import region, region_fields
from .roles import layouts_for
from .topologies import families_of
from .versions import with_versions

Step = Callable[[Choices, Features, Graph, Topology], Graph]


def extend(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    steps: tuple[tuple[bool, int, Step], ...] = (
        (features.frames, 40, _with_history),
        (features.host, 20, _with_host_tasks),
        (features.swapchain and features.images, 15, _with_swapchain),
        (features.completions, 30, _with_outside_work),
        (features.handoffs, 30, _with_final_handoffs),
        (features.sets, 15, _with_set),
        (features.versions, 15, with_versions),
        (features.joins, 10, _with_join),
        (features.recovery, 15, _with_recovery),
        (features.hints, 35, _with_hints),
        (features.shorthand, 5, _with_full_names),
    )
    for allowed, percent, step in steps:
        if allowed and choices.chance(percent):
            graph = step(choices, features, graph, topology)
    return graph


def _inserted(choices: Choices, graph: Graph, task: Task) -> Graph:
    position = len(graph.tasks) - choices.below(len(graph.tasks) + 1)
    return replace(graph, tasks=(*graph.tasks[:position], task, *graph.tasks[position:]))


def _with_history(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    """Some tasks run once, and some use last frame's copy."""
    doubled = [resource.id for resource in graph.resources if resource.lifetime == "double_buffered"]

    def with_history(task: Task) -> Task:
        previous = choices.some(doubled, 40)
        uses = tuple(replace(use, previous=use.resource in previous) for use in task.uses)
        return replace(task, uses=uses, once=choices.chance(12))

    return replace(graph, tasks=tuple(map(with_history, graph.tasks)))


def _with_host_tasks(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    buffers = [resource for resource in graph.resources if resource.kind == "buffer"]
    for number in choices.repeat(1, 3 * bool(buffers), 40):
        buffer, access = choices.pick(buffers), choices.pick(("HOST_READ", "HOST_WRITE"))
        part = region(choices, features, buffer, ()).bytes if choices.chance(40) else None
        graph = _inserted(choices, graph, Task(f"host{number}", (Use(buffer.id, "HOST", (access,), bytes=part),)))
    return graph


def _with_swapchain(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    """The first colour image becomes the swapchain's."""
    image = next((resource for resource in graph.resources if aspects_of(resource) == ("COLOR",)), None)
    if image is None:
        return graph
    initial = Initial("PRESENT_SRC") if choices.chance(20) else None
    swapchain = replace(image, lifetime="swapchain", mips=1, initial=initial, final=None)

    def on_one_mip(task: Task) -> Task:
        first = next((use for use in task.uses if use.resource == image.id), None)
        others = tuple(use for use in task.uses if use.resource != image.id)
        return replace(task, uses=(replace(first, mips=None, previous=False), *others)) if first else task

    resources = tuple(swapchain if resource is image else resource for resource in graph.resources)
    return replace(graph, resources=resources, tasks=tuple(map(on_one_mip, graph.tasks)))


def _with_outside_work(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    """Tasks await completions, and parts of imports start in states of their own."""
    completions = tuple(
        Completion(f"outside{number}", choices.pick(topology.queues).id, 2 * number + choices.between(1, 2))
        for number in choices.repeat(1, 3, 50)
    )

    def with_parts(resource: Resource) -> Resource:
        parts: list[Part] = []
        for _ in choices.repeat(1, 2 * (resource.lifetime == "imported"), 50):
            part = _part(choices, features, resource, choices.pick(completions), topology)
            if not any(common_spans(spans_of(resource, other), spans_of(resource, part)) for other in parts):
                parts.append(part)
        initial = replace(resource.initial or Initial(), parts=tuple(parts))
        return replace(resource, initial=initial) if parts else resource

    tasks = (
        replace(task, awaits=(choices.pick(completions).id,)) if choices.chance(20) else task for task in graph.tasks
    )
    return replace(
        graph, completions=completions, tasks=tuple(tasks), resources=tuple(map(with_parts, graph.resources))
    )


def _part(choices: Choices, features: Features, resource: Resource, completion: Completion, topology: Topology) -> Part:
    where = region(choices, features, resource, ())
    layouts = layouts_for(where.aspects or aspects_of(resource), (), features) or (None,)
    family = next(queue.family for queue in topology.queues if queue.id == completion.queue)
    part = Part(choices.pick(layouts), family, **region_fields(where))
    if choices.chance(25):
        return part
    receivers = [queue for queue in topology.queues if queue.family != family]
    release = None
    if features.handoffs and receivers and has_owner(resource) and choices.chance(60):
        receiver = choices.pick(receivers)
        layout = choices.pick(layouts) if choices.chance(50) else None
        release = Release(receiver.family, layout, receiver.id if choices.chance(30) else None)
    return replace(part, completion=completion.id, release=release)


def _with_final_handoffs(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    def handed_off(resource: Resource) -> Resource:
        if not resource.final or not has_owner(resource):
            return resource
        return replace(resource, final=Final(resource.final.layout, choices.pick(families_of(topology)), handoff=True))

    return replace(graph, resources=tuple(map(handed_off, graph.resources)))


def _with_set(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    """One task's uses become a set, which a further task shares."""
    model = choices.pick(graph.tasks)
    sharing = replace(model, uses=(), sets=("table",))
    tasks = tuple(sharing if task is model else task for task in graph.tasks)
    graph = replace(graph, sets=(ResourceSet("table", model.uses),), tasks=tasks)
    return _inserted(choices, graph, replace(sharing, id="sharer", after=()))


def _with_join(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    queue = choices.pick(topology.queues).id if features.pins and choices.chance(50) else None
    return _inserted(choices, graph, Task("join", join=True, queue=queue))


def _with_recovery(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    return _inserted(choices, graph, Task("recover", recovery=True))


def _with_hints(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    section, submit_points = 0, 0 if graph.versions else choices.pick((0, 30, 100))
    tasks: list[Task] = []
    for task in graph.tasks:
        section += choices.chance(submit_points)
        merge = choices.chance(30)
        hints = Hints(
            merge=merge,
            cross_frontier=merge and bool(tasks) and tasks[-1].id in task.after,
            boundary=not merge and choices.chance(15),
            merge_domain=choices.pick((None, "near", "far")),
            section=section,
            overlap=not choices.chance(20),
            crossings=not choices.chance(20),
            timing=choices.pick((None, None, "family", "class", "any")),
        )
        tasks.append(replace(task, hints=hints))
    return replace(graph, tasks=tuple(tasks))


def _with_full_names(choices: Choices, features: Features, graph: Graph, topology: Topology) -> Graph:
    def spelt_out(use: Use) -> Use:
        access = tuple(f"vk_access_2_{name.lower()}_bit" for name in use.access)
        layout = use.layout and f"VK_IMAGE_LAYOUT_{use.layout}"
        return replace(use, stage=f"VK_PIPELINE_STAGE_2_{use.stage}_BIT", access=access, layout=layout)

    return replace(graph, tasks=tuple(replace(task, uses=tuple(map(spelt_out, task.uses))) for task in graph.tasks))
