"""Applying the edits that a verdict proposes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from .plan import Barrier, Command, Packet, Plan, Wait
from .verdict import Edit

T = TypeVar("T")


def apply_edits(plan: Plan, edits: Iterable[Edit], *, keep_places: bool = False) -> Plan:
    """`plan` with the edits of any number of its findings.

    With `keep_places`, what is removed gives way to something that does nothing, so that its neighbours stay in place.
    """
    by_packet: dict[tuple[str, int], list[Edit]] = defaultdict(list)
    turns: dict[tuple[str, int], float] = {}
    replaced: dict[str, tuple[Packet, ...]] = {}
    for edit in {edit.slot: edit for edit in edits}.values():
        packet = edit.place.packets, edit.place.packet
        if edit.placement:
            plan = replace(plan, memory=_with(plan.memory or (), edit.place.packet, edit.placement))
        elif edit.packets is not None:
            replaced[edit.place.packets] = edit.packets
        elif edit.before is not None:
            turns[packet] = edit.before - 0.5
        else:
            by_packet[packet].append(edit)
    lists = {name: dict(enumerate(packets)) for name, packets in plan.packet_lists().items()}
    for (name, position), changes in by_packet.items():
        lists[name][position] = _edit_packet(lists[name][position], changes, keep_places)
    submitted = {
        name: tuple(packets[n] for _, n in sorted((turns.get((name, n), n), n) for n in packets))
        for name, packets in lists.items()
    }
    return plan.with_packet_lists(submitted | replaced)


def _edit_packet(packet: Packet, edits: Sequence[Edit], keep_places: bool) -> Packet:
    waits: dict[int, Wait | None] = dict(enumerate(packet.waits))
    for edit in edits:
        entry = edit.place.entry or 0
        if edit.action in ("set_wait", "remove_wait"):
            waits[entry] = edit.wait or (Wait(packet.waits[entry].queue, 0) if keep_places else None)
        elif edit.operation and edit.action == "set_acquire":
            packet = replace(packet, acquires=_with(packet.acquires, entry, edit.operation))
        elif edit.operation:
            packet = replace(packet, presents=_with(packet.presents, entry, edit.operation))
        elif edit.action == "set_signal":
            packet = replace(packet, signal=edit.signal)
        elif edit.action in ("set_queue", "set_join"):
            packet = replace(packet, queue=edit.queue) if edit.queue else replace(packet, join=True)
    return replace(packet, commands=_edit_commands(packet.commands, edits, keep_places), waits=_in_order(waits))


def _edit_commands(old: Sequence[Command], edits: Sequence[Edit], keep_places: bool) -> tuple[Command, ...]:
    """Before each old command stands at most one new call, and then the new tasks."""
    commands: dict[tuple[int, int, int], Command | None] = {(n, 2, 0): command for n, command in enumerate(old)}
    calls: dict[tuple[int, int, int], dict[int, Barrier | None]] = {}
    for edit in edits:
        number, entry = edit.place.command or 0, edit.place.entry or 0
        if edit.action == "insert_barrier":
            calls.setdefault((number, 0, 0), {})[entry] = edit.barrier
        elif edit.action in ("replace_barrier", "remove_barrier"):
            if (number, 2, 0) not in calls:
                calls[number, 2, 0] = dict(enumerate(old[number].barriers or ()))
            calls[number, 2, 0][entry] = edit.barrier or (Barrier() if keep_places else None)
        elif edit.task:
            commands[(number, 1, entry) if edit.action == "insert_task" else (number, 2, 0)] = Command(edit.task)
        elif edit.action == "remove_task":
            commands[number, 2, 0] = Command(barriers=()) if keep_places else None
    for turn, entries in calls.items():
        commands[turn] = Command(barriers=kept) if (kept := _in_order(entries)) else None
    return _in_order(commands)


def _with(items: tuple[T, ...], position: int, item: T) -> tuple[T, ...]:
    return (*items[:position], item, *items[position + 1 :])


def _in_order(items: Mapping[int, T | None] | Mapping[tuple[int, int, int], T | None]) -> tuple[T, ...]:
    return tuple(item for _, item in sorted(items.items(), key=lambda pair: pair[0]) if item is not None)
