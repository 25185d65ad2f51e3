"""The waits and barrier entries of a plan, each with an address, and the plan with some of them changed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from ..documents import Barrier, Command, Packet, Plan, Wait


class Site(NamedTuple):
    """One entry of a barrier call or, without `command`, one wait."""

    packets: str
    packet: int
    command: int | None
    position: int

    def __str__(self) -> str:
        within = "waits" if self.command is None else f"commands[{self.command}].barriers"
        return f"{self.packets}[{self.packet}].{within}[{self.position}]"

    def in_document_order(self) -> tuple[str, int, int, int]:
        return self.packets, self.packet, -1 if self.command is None else self.command, self.position


Changes = Mapping[Site, Barrier | Wait | None]
"""What takes the place of each site. None removes it."""


def sites_of(plan: Plan) -> Iterator[tuple[Site, Packet, Barrier | Wait]]:
    """Those of the frames. Recovery packets are left out, since no frame shows what they are for."""
    for name, packets in plan.packet_lists().items():
        for number, packet in enumerate(packets if name != "$.recovery" else ()):
            for position, wait in enumerate(packet.waits):
                yield Site(name, number, None, position), packet, wait
            for index, command in enumerate(packet.commands):
                for position, entry in enumerate(command.barriers or ()):
                    yield Site(name, number, index, position), packet, entry


def is_barrier_write(item: Barrier | Wait) -> bool:
    """Whether it is a transition, a release or an acquire."""
    return isinstance(item, Barrier) and (item.old_layout != item.new_layout or item.src_family != item.dst_family)


def changed(plan: Plan, changes: Changes) -> Plan:
    """A barrier call that loses all its entries goes too."""
    lists = {name: list(packets) for name, packets in plan.packet_lists().items()}
    for name, number in {(site.packets, site.packet) for site in changes}:
        lists[name][number] = _changed_packet(lists[name][number], name, number, changes)
    return plan.with_packet_lists({name: tuple(packets) for name, packets in lists.items()})


def _changed_packet(packet: Packet, name: str, number: int, changes: Changes) -> Packet:
    waits = [changes.get(Site(name, number, None, n), wait) for n, wait in enumerate(packet.waits)]
    commands = []
    for index, command in enumerate(packet.commands):
        entries = [changes.get(Site(name, number, index, n), entry) for n, entry in enumerate(command.barriers or ())]
        if not entries:
            commands.append(command)
        elif kept := tuple(entry for entry in entries if isinstance(entry, Barrier)):
            commands.append(Command(barriers=kept))
    return replace(packet, waits=tuple(wait for wait in waits if isinstance(wait, Wait)), commands=tuple(commands))
