"""Every plan that has one barrier entry or one wait less than a given one."""

from msgspec.structs import replace

from syncproof_model.fast import broken_rules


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


def needless(graph, plan):
    return [removed for removed, lesser in removals(plan) if not broken_rules(graph, lesser)]
