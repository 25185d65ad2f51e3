"""Mutations of packets: their waits, signals, tasks and queues; and of the plan's memory and frames."""

from msgspec.structs import replace

from syncproof_model.documents import (
    HOST_QUEUE,
    Command,
    Packet,
    Placement,
    Plan,
    Repeat,
    Signal,
    SwapchainOperation,
    Wait,
)

from ..trees import Path, part_at, put
from .base import Subject, named

Mutating = Subject[Plan]

_IMAGE_BYTES = 1 << 16


def drop_wait(subject: Mutating) -> Plan:
    return subject.put(subject.any(Wait)[0])


def lower_wait(subject: Mutating) -> Plan:
    path, wait = subject.any(Wait, lambda wait: wait.value)
    earlier = [p.signal.value for p in subject.plan.packets if p.queue == wait.queue and p.signal]
    return subject.put((*path, "value"), max((value for value in earlier if value < wait.value), default=0))


def raise_wait(subject: Mutating) -> Plan:
    path, wait = subject.any(Wait)
    return subject.put((*path, "value"), wait.value + subject.choices.between(1, 3))


def wait_for_ever(subject: Mutating) -> Plan:
    return subject.put((*subject.any(Wait, lambda wait: not wait.outside)[0], "value"), 1 << 40)


def retarget_wait(subject: Mutating) -> Plan:
    return subject.put((*subject.any(Wait)[0], "queue"), subject.pick(subject.plan.queues).id)


def wait_for_an_older_frame(subject: Mutating) -> Plan:
    path, wait = subject.any(Wait, lambda wait: subject.plan.repeat and not wait.outside)
    return subject.put((*path, "frames_ago"), wait.frames_ago + 1)


def limit_wait(subject: Mutating) -> Plan:
    return _limited(subject, subject.any(Wait)[0])


def limit_signal(subject: Mutating) -> Plan:
    return _limited(subject, subject.any(Signal)[0])


def limit_swapchain_semaphore(subject: Mutating) -> Plan:
    return _limited(subject, subject.any(SwapchainOperation)[0])


def _limited(subject: Mutating, path: Path) -> Plan:
    stages = subject.stages_of(subject.packet_at(path).queue)
    return subject.put((*path, "stages"), tuple({subject.pick(stages): 0 for _ in subject.choices.repeat(1, 3, 40)}))


def drop_signal(subject: Mutating) -> Plan:
    return subject.put(subject.any(Signal)[0])


def lower_signal(subject: Mutating) -> Plan:
    path, signal = subject.any(Signal, lambda signal: signal.value)
    return subject.put((*path, "value"), signal.value - 1)


def drop_swapchain_semaphore(subject: Mutating) -> Plan:
    return subject.put(subject.any(SwapchainOperation)[0])


def signal_early(subject: Mutating) -> Plan:
    """The signal comes before the packet's last commands."""
    path, packet = subject.any(Packet, lambda packet: packet.signal and packet.commands)
    cut = subject.choices.below(len(packet.commands))
    late = Packet(packet.queue, (), packet.commands[cut:], presents=packet.presents)
    return subject.put(path, replace(packet, commands=packet.commands[:cut], presents=()), late)


def wait_late(subject: Mutating) -> Plan:
    """The waits come after the packet's first commands."""
    path, packet = subject.any(Packet, lambda packet: packet.waits and packet.commands)
    cut = subject.choices.between(1, len(packet.commands))
    early = Packet(packet.queue, (), packet.commands[:cut], acquires=packet.acquires)
    return subject.put(path, early, replace(packet, commands=packet.commands[cut:], acquires=()))


def drop_task(subject: Mutating) -> Plan:
    return subject.put(subject.any(Command, lambda command: command.task)[0])


def repeat_task(subject: Mutating) -> Plan:
    path, command = subject.any(Command, lambda command: command.task)
    return subject.put(path, command, command)


def swap_tasks(subject: Mutating) -> Plan:
    first_path, first = subject.any(Command, lambda command: command.task)
    second_path, second = subject.any(Command, lambda command: command.task and command.task != first.task)
    return put(subject.put(first_path, second), second_path, first)


def move_task(subject: Mutating) -> Plan:
    path, command = subject.any(Command, lambda command: command.task)
    without = subject.put(path)
    target = (*path[:-3], subject.choices.below(len(part_at(without, path[:-3]))), "commands")
    commands = part_at(without, target)
    position = subject.choices.below(len(commands) + 1)
    return put(without, target, (*commands[:position], command, *commands[position:]))


def move_packet(subject: Mutating) -> Plan:
    path, _ = subject.any(Packet, lambda packet: packet.queue != HOST_QUEUE)
    return subject.put((*path, "queue"), subject.pick(subject.plan.queues).id)


def swap_packets(subject: Mutating) -> Plan:
    packets = list(subject.plan.packets)
    position = subject.pick(range(1, len(packets)))
    packets[position - 1 : position + 1] = packets[position], packets[position - 1]
    return replace(subject.plan, packets=tuple(packets))


def side_by_side(subject: Mutating) -> tuple[Placement, ...]:
    """Every resource that has memory, each one ending exactly where the next begins."""
    placements, offset = [], 0
    for resource in subject.graph.resources:
        if resource.kind != "domain" and resource.lifetime != "swapchain":
            placements.append(Placement(resource.id, 0, offset, resource.size or _IMAGE_BYTES))
            offset += placements[-1].size
    return tuple(placements)


def share_memory(subject: Mutating) -> Plan:
    """One resource moves onto another: wholly, or by its last byte."""
    memory = subject.plan.memory or side_by_side(subject)
    moved = subject.pick(memory)
    host = subject.pick([placement for placement in memory if placement is not moved])
    offset = host.offset + subject.pick((0, 0, host.size // 2, host.size - 1))
    onto = replace(moved, heap=host.heap, offset=offset)
    return replace(subject.plan, memory=tuple(onto if placement is moved else placement for placement in memory))


def more_frames_in_flight(subject: Mutating) -> Plan:
    repeat = subject.plan.repeat
    return replace(
        subject.plan, repeat=replace(repeat, in_flight=min(repeat.in_flight + 1, 4)) if repeat else Repeat(2)
    )


MUTATIONS = named(
    {
        drop_wait: None,
        lower_wait: None,
        raise_wait: None,
        wait_for_ever: ("timeline",),
        retarget_wait: None,
        wait_for_an_older_frame: None,
        limit_wait: None,
        limit_signal: None,
        limit_swapchain_semaphore: None,
        drop_signal: None,
        lower_signal: None,
        drop_swapchain_semaphore: ("plan",),
        signal_early: None,
        wait_late: None,
        drop_task: ("plan",),
        repeat_task: ("plan",),
        swap_tasks: None,
        move_task: None,
        move_packet: None,
        swap_packets: None,
        share_memory: None,
        more_frames_in_flight: None,
    }
)
