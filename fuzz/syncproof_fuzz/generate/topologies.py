"""Topologies: the built-in ones, and others with up to five queues in up to four families."""

from syncproof_model.documents import TOPOLOGIES, Capability, Queue, Topology

from ..choices import Choices
from ..features import Features

_CAPABILITIES: dict[str, tuple[Capability, ...]] = {
    "gfx": ("graphics", "compute", "transfer"),
    "comp": ("compute", "transfer"),
    "copy": ("transfer",),
}


def topology(choices: Choices, features: Features) -> Topology:
    queues = _any_topology(choices, features).queues
    spare = [] if features.many_graphics_queues else [queue for queue in queues if "graphics" in queue.caps][1:]
    return Topology(tuple(queue for queue in queues if queue not in spare))


def _any_topology(choices: Choices, features: Features) -> Topology:
    if not features.many_queues:
        return TOPOLOGIES["single"]
    names = ["single", "same-family", *["discrete"] * 3 * features.many_families]
    if not choices.chance(45):
        return TOPOLOGIES[choices.pick(names)]

    roles = ["gfx", *(choices.pick(list(_CAPABILITIES)) for _ in choices.repeat(0, 3 * features.many_families, 65))]
    families = [*range(len(roles))]
    families += [choices.pick(families) for _ in choices.repeat(len(roles) == 1, 5 - len(roles), 70)]
    queues: list[Queue] = []
    for family in families:
        role = roles[family]
        number = sum(queue.id.startswith(role) for queue in queues)
        queues.append(Queue(f"{role}{number}", family, _CAPABILITIES[role]))
    if features.shorthand and choices.chance(30):
        queues = [Queue(queue.id, queue.family, queue.caps[:-1] or queue.caps) for queue in reversed(queues)]
    return Topology(tuple(queues))


def families_of(topology: Topology) -> list[int]:
    return sorted({queue.family for queue in topology.queues})
