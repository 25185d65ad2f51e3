"""Every plan that has one barrier entry or one wait less than a given one."""

from msgspec.structs import replace

from syncproof_model.documents import Barrier, ResolvedGraph, resolve_graph
from syncproof_model.fast import broken_rules, check


def without(items, index):
    return items[:index] + items[index + 1 :]


def swapped(items, index, item):
    return (*items[:index], item, *items[index + 1 :])


def removals(plan):
    lists = plan.packet_lists()
    for place, packets in lists.items():
        for number, packet in enumerate(() if place == "$.recovery" else packets):
            lesser = [(wait, replace(packet, waits=without(packet.waits, n))) for n, wait in enumerate(packet.waits)]
            for at, command in enumerate(packet.commands):
                for n, entry in enumerate(command.barriers or ()):
                    call = replace(command, barriers=without(command.barriers, n))
                    lesser.append((entry, replace(packet, commands=swapped(packet.commands, at, call))))
            for removed, other in lesser:
                yield removed, plan.with_packet_lists(lists | {place: swapped(packets, number, other)})


def without_reads(graph, name):
    """As a validation layer sees it, when shaders read that resource through pointers."""
    index = graph.resource_index.get(name)
    return replace(
        graph, uses=tuple(tuple(u for u in own if u.mode.writes or u.resource != index) for own in graph.uses)
    )


def needless(graph, plan):
    """An entry is also needed if it shows a write to the next one, past reads that the layer may not see."""
    graph = graph if isinstance(graph, ResolvedGraph) else resolve_graph(graph)

    def is_needless(removed, lesser):
        if broken_rules(graph, lesser):
            return False
        return not (
            isinstance(removed, Barrier) and overwrites(graph, removed, lesser) > overwrites(graph, removed, plan)
        )

    return [removed for removed, lesser in removals(plan) if is_needless(removed, lesser)]


def overwrites(graph, entry, plan):
    return {
        found.name for found in check(without_reads(graph, entry.resource), plan).violations if "hazard" in found.rule
    }
