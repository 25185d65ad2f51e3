"""Mutations that keep a right plan right. A checker that objects to one raises a false alarm."""

from msgspec.structs import replace

from syncproof_model.documents import HOST_QUEUE, Barrier, Command, Packet, Plan, Signal, Wait
from syncproof_model.tables.stages import ALL_COMMANDS

from ..trees import part_at, parts, put
from .barriers import as_global, is_plain
from .base import NothingToMutate, Subject, named
from .packets import side_by_side

Mutating = Subject[Plan]

_EVERY_ACCESS = ("MEMORY_READ", "MEMORY_WRITE")


def make_barrier_global(subject: Mutating) -> Plan:
    path, entry = subject.any(Barrier, is_plain)
    return subject.put(path, as_global(entry))


def widen_masks(subject: Mutating) -> Plan:
    (path, entry), side = subject.any(Barrier), subject.pick(("src", "dst"))
    stages = (*getattr(entry, f"{side}_stages"), *ALL_COMMANDS)
    return subject.put(path, replace(entry, **{f"{side}_stages": stages, f"{side}_access": _EVERY_ACCESS}))


def split_availability_from_visibility(subject: Mutating) -> Plan:
    """The entry keeps its source; a call after it takes over its destination, chained through one stage."""
    path, entry = subject.any(Barrier, lambda entry: is_plain(entry) and "HOST" not in entry.dst_stages)
    through = (
        subject.pick([stage for stage in subject.stages_of(subject.packet_at(path).queue) if "PIPE" not in stage]),
    )
    plan = subject.put(path, replace(entry, dst_stages=through, dst_access=()))
    shown = Command(barriers=(replace(entry, src_stages=through, src_access=()),))
    return put(plan, path[:-2], part_at(plan, path[:-2]), shown)


def add_full_barrier(subject: Mutating) -> Plan:
    path, packet = subject.any(Packet, lambda packet: packet.queue != HOST_QUEUE)
    full = Command(barriers=(Barrier(None, ALL_COMMANDS, _EVERY_ACCESS, ALL_COMMANDS, _EVERY_ACCESS),))
    position = subject.choices.below(len(packet.commands) + 1)
    return subject.put((*path, "commands"), (*packet.commands[:position], full, *packet.commands[position:]))


def split_packet(subject: Mutating) -> Plan:
    path, packet = subject.any(Packet, lambda packet: not packet.join)
    cut = subject.choices.below(len(packet.commands) + 1)
    first = replace(packet, commands=packet.commands[:cut], signal=None, presents=())
    return subject.put(path, first, replace(packet, commands=packet.commands[cut:], waits=(), acquires=()))


def submit_a_queue_late(subject: Mutating) -> Plan:
    """All packets of one queue go last, so that others wait before it signals. An acquire must not."""
    packets, queue = subject.plan.packets, subject.pick(subject.plan.queues).id
    if any(packet.queue == HOST_QUEUE or packet.join for packet in packets):
        raise NothingToMutate
    if any(barrier.src_family != barrier.dst_family for _, barrier in parts(subject.plan, Barrier)):
        raise NothingToMutate
    return replace(subject.plan, packets=tuple(sorted(packets, key=lambda packet: packet.queue == queue)))


def wait_for_zero(subject: Mutating) -> Plan:
    path, packet = subject.any(Packet)
    return subject.put((*path, "waits"), (*packet.waits, Wait(subject.pick(subject.plan.queues).id, 0)))


def leave_gaps_between_values(subject: Mutating) -> Plan:
    """Signals rise in tens, and each wait names a value that its signal passes."""
    plan = subject.plan
    for path, signal in parts(subject.plan, Signal):
        plan = put(plan, (*path, "value"), signal.value * 10)
    for path, wait in parts(subject.plan, Wait):
        if wait.value and not wait.outside:
            plan = put(plan, (*path, "value"), wait.value * 10 - 9)
    return plan


def place_side_by_side(subject: Mutating) -> Plan:
    return replace(subject.plan, memory=side_by_side(subject))


MUTATIONS = named(
    dict.fromkeys(
        (
            make_barrier_global,
            widen_masks,
            split_availability_from_visibility,
            add_full_barrier,
            split_packet,
            submit_a_queue_late,
            wait_for_zero,
            leave_gaps_between_values,
            place_side_by_side,
        ),
        "ok",
    )
)
