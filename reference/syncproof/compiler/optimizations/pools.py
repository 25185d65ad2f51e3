"""A bindless table of thousands of textures should cost about as much as one.

Resources that start and end alike, and that only resource sets read, whole and in the same ways, all need the same
barriers. They form a *pool*. The three steps see only its first member, and each entry on that one is written out for
the others afterwards.
"""

from msgspec.structs import replace

from syncproof_model.documents import Command, Packet, Plan, ResolvedGraph
from syncproof_model.documents.ranges import whole_of

from .limits import SMALLEST_POOL

Pools = dict[str, list[str]]
"""The other members of each pool, by the id of its first."""


def find_pools(graph: ResolvedGraph) -> Pools:
    read_by: dict[int, list[object]] = {}  # for each resource, the sets that have it and how they use it
    used_otherwise: set[int] = set()
    for name, uses in graph.sets.items():
        for use in uses:
            read_by.setdefault(use.resource, []).append((name, use.mode))
            if use.mode.writes or use.spans != whole_of(graph.resources[use.resource]):
                used_otherwise.add(use.resource)
    if not read_by:
        return {}
    used_otherwise.update(use.resource for task in range(len(graph.tasks)) for use in graph.own_uses(task))

    alike: dict[object, list[str]] = {}
    for index, ways in read_by.items():
        each = graph.resources[index]
        is_simple = each.lifetime in ("imported", "persistent") and not (each.initial and each.initial.parts)
        if is_simple and index not in used_otherwise:
            key = each.kind, each.lifetime, each.sharing, each.initial, each.final, *ways
            alike.setdefault(key, []).append(each.id)
    return {first: others for first, *others in alike.values() if len(others) + 1 >= SMALLEST_POOL}


def with_first_members_only(graph: ResolvedGraph, pools: Pools) -> ResolvedGraph:
    """`graph`, with nothing asked of any member of a pool but its first."""
    if not pools:
        return graph
    hidden = {graph.resource_index[name] for others in pools.values() for name in others}
    resources = tuple(replace(each, final=None) if n in hidden else each for n, each in enumerate(graph.resources))
    sets = {name: tuple(use for use in uses if use.resource not in hidden) for name, uses in graph.sets.items()}
    uses = tuple(
        graph.own_uses(index) + tuple(use for name in task.sets for use in sets[name])
        for index, task in enumerate(graph.tasks)
    )
    return replace(graph, resources=resources, sets=sets, uses=uses)


def with_whole_pools(plan: Plan, pools: Pools) -> Plan:
    """`plan`, with each entry on the first member of a pool repeated for the others."""

    def widened(command: Command) -> Command:
        if not command.barriers:
            return command
        more = (
            replace(entry, resource=name) for entry in command.barriers for name in pools.get(entry.resource or "", ())
        )
        return Command(barriers=(*command.barriers, *more))

    def of_packet(packet: Packet) -> Packet:
        return replace(packet, commands=tuple(map(widened, packet.commands)))

    if not pools:
        return plan
    return plan.with_packet_lists({at: tuple(map(of_packet, each)) for at, each in plan.packet_lists().items()})
