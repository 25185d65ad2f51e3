"""Options of the reference compiler, as JSON."""

from typing import Any

from syncproof_model.documents import Graph, Topology

from ..choices import Choices
from ..features import Features

SWITCHES: dict[str, tuple[object, ...]] = {
    "reorder": (False,),
    "optimize_lifetimes": (False,),
    "packets": ("explicit", "frontier-safe", "frontier-scored"),
    "layouts": ("optimal", "optimal", "general"),
    "image_barriers": (False,),
    "crossing_cost": (0.5, 10),
}
"""The values other than the default, for each option that does not name a part of the graph or the topology."""


def options(choices: Choices, features: Features, graph: Graph, topology: Topology, *, aliased: bool) -> dict[str, Any]:
    chosen: dict[str, Any] = {"alias": True} if aliased else {}
    if (features.frames or features.in_flight) and choices.chance(35):
        chosen["in_flight"] = choices.pick((2, 1, 2, 3))
    if not (features.options and choices.chance(65)):
        return chosen

    queues = [queue.id for queue in topology.queues]
    chosen |= {name: choices.pick(SWITCHES[name]) for name in choices.some(list(SWITCHES), 35)}
    if choices.chance(15):
        chosen["default_queue"] = choices.pick(queues)
    if choices.chance(15):
        chosen["queue_loads"] = {queue: choices.pick((1, 100)) for queue in choices.some(queues, 50)}
    if timed := [task.id for task in graph.tasks if task.hints and task.hints.timing]:
        chosen["routes"] = {task: choices.pick(queues) for task in choices.some(timed, 50)}
    if aliased and not features.runnable and choices.chance(30):
        chosen["memory"] = _device_memory(choices, graph)
    # Explicit submission refuses a conflict across queues within a section; these graphs have none.
    sections = {task.hints.section for task in graph.tasks if task.hints}
    if (len(queues) == 1 or len(sections) == len(graph.tasks)) and choices.chance(30):
        chosen["explicit_submit"] = True
    return chosen


def _device_memory(choices: Choices, graph: Graph) -> dict[str, Any]:
    requirements = {
        resource.id: {
            "size": (resource.size or 1 << 16) + choices.pick((0, 4, 1000)),
            "alignment": choices.pick((1, 256, 4096)),
            "type_bits": choices.pick((1, 2, 3)),
        }
        for resource in graph.resources
        if resource.kind != "domain"
    }
    return {"requirements": requirements, "granularity": choices.pick((1, 1024))}
