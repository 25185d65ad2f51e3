"""Applying the edits that a verdict proposes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from .plan import Barrier, Command, Packet, Plan
from .verdict import Edit

T = TypeVar("T")


def apply_edits(plan: Plan, edits: Iterable[Edit]) -> Plan:
    """`plan` with the edits of any number of its findings."""
    by_packet: dict[tuple[str, int], list[Edit]] = defaultdict(list)
    for edit in edits:
        by_packet[edit.place.packets, edit.place.packet].append(edit)
    lists = {place: list(packets) for place, packets in plan.packet_lists().items()}
    for (place, position), changes in by_packet.items():
        lists[place][position] = _edit_packet(lists[place][position], changes)
    return plan.with_packet_lists({place: tuple(packets) for place, packets in lists.items()})


def _edit_packet(packet: Packet, edits: Sequence[Edit]) -> Packet:
    commands = list(packet.commands)
    new_calls: dict[int, dict[int, Barrier]] = defaultdict(dict)
    waits = dict(enumerate(packet.waits))
    for edit in edits:
        command, entry = edit.place.command or 0, edit.place.entry or 0
        if edit.barrier and edit.action == "insert_barrier":
            new_calls[command][entry] = edit.barrier
        elif edit.barrier:
            commands[command] = Command(barriers=_with(commands[command].barriers or (), entry, edit.barrier))
        elif edit.wait:
            waits[entry] = edit.wait
        elif edit.operation and edit.action == "set_acquire":
            packet = replace(packet, acquires=_with(packet.acquires, entry, edit.operation))
        elif edit.operation:
            packet = replace(packet, presents=_with(packet.presents, entry, edit.operation))
        else:
            packet = replace(packet, signal=edit.signal)
    for command in sorted(new_calls, reverse=True):
        commands.insert(command, Command(barriers=_in_order(new_calls[command])))
    return replace(packet, commands=tuple(commands), waits=_in_order(waits))


def _with(items: tuple[T, ...], position: int, item: T) -> tuple[T, ...]:
    return (*items[:position], item, *items[position + 1 :])


def _in_order(items: dict[int, T]) -> tuple[T, ...]:
    return tuple(items[position] for position in sorted(items))
