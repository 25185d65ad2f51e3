"""A plan under repair: the original, the edits so far, and the way back from the edited plan's places."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

from ...documents import HOST_QUEUE, Barrier, Edit, Packet, Place, Plan, ResolvedGraph, Resource, Signal, Wait
from ...documents.edits import apply_edits
from ...plans.steps import Step
from ...waivers import Waivers
from ..events import Access
from ..search import Finding, place_of, search_plan

Findings = dict[object, Finding]
"""By their identity."""

ANY_RESOURCE = ""


class Spot(NamedTuple):
    """A place in the original plan; or, when `inserted`, in the new call before that command."""

    place: Place
    inserted: bool = False

    @property
    def slot(self) -> tuple[str, Place]:
        return "insert_barrier" if self.inserted else "barrier", self.place

    def set_to(self, barrier: Barrier) -> Edit:
        return Edit("insert_barrier" if self.inserted else "replace_barrier", self.place, barrier)


class Snapshot(NamedTuple):
    edits: dict[object, Edit]
    new_commands: dict[tuple[str, int], list[int]]


class Draft:
    def __init__(self, graph: ResolvedGraph, plan: Plan, waivers: Waivers | None = None) -> None:
        self.graph, self.plan, self.waivers = graph, plan, deepcopy(waivers)
        self.lists = plan.packet_lists()
        self.queue_ids = [*(queue.id for queue in plan.queues), HOST_QUEUE]
        self.edits: dict[object, Edit] = {}
        self.names_stages = False
        """Whether a new wait names the stages that need it, and not all commands."""
        self._new_commands: dict[tuple[str, int], list[int]] = {}
        """Of the plan that was searched last: the positions of each packet's new commands."""

    def search(self) -> Findings:
        """The findings of the edited plan."""
        gaps = defaultdict(set)
        for edit in self.edits.values():
            if edit.action.startswith("insert"):
                place = edit.place
                gaps[place.packets, place.packet].add((place.command or 0, place.entry if edit.task else -1))
        self._new_commands = {
            packet: [gap + n for n, (gap, _) in enumerate(sorted(commands))] for packet, commands in gaps.items()
        }
        found = search_plan(self.graph, apply_edits(self.plan, self.edits.values(), keep_places=True), self.waivers)
        return {self.identity(finding): finding for finding in found}

    def snapshot(self) -> Snapshot:
        return Snapshot(dict(self.edits), self._new_commands)

    def restore(self, snapshot: Snapshot) -> None:
        self.edits, self._new_commands = dict(snapshot.edits), snapshot.new_commands

    # Places

    def locate(self, place: Place) -> Spot:
        """Where a place that the last search reported lies in the original."""
        if place.command is None or not (positions := self._new_commands.get((place.packets, place.packet))):
            return Spot(place)
        earlier = bisect_left(positions, place.command)
        inserted = positions[earlier : earlier + 1] == [place.command]
        return Spot(Place(place.packet, place.command - earlier, place.entry, place.packets), inserted)

    def spot_of(self, access: Access) -> Spot:
        place = place_of(access)
        assert place
        return self.locate(place)

    def identity(self, finding: Finding) -> object:
        """The same before and after edits elsewhere."""
        places = finding.place, finding.earlier and place_of(finding.earlier)
        spots = tuple(self.locate(place) if isinstance(place, Place) else None for place in places)
        modes = tuple(access.role.mode for access in (finding.earlier, finding.later) if access)
        return finding.rule, finding.text, finding.index, spots, modes, (finding.loss or finding).layout

    def before(self, access: Access) -> Place:
        place = self.spot_of(access).place
        command = len(self.packet(place).commands) if place.command is None else place.command
        return Place(place.packet, command, packets=place.packets)

    def after(self, access: Access) -> Place:
        gap = self.before(access)
        if self.spot_of(access).inserted or access.step.command is None:
            return gap
        return Place(gap.packet, (gap.command or 0) + 1, packets=gap.packets)

    # What stands there now

    def resource(self, finding: Finding) -> Resource:
        assert finding.index is not None
        return self.graph.resources[finding.index]

    def packet(self, place: Place | Step) -> Packet:
        return self.lists[place.packets][place.packet]

    def packets_on(self, packets: str, queue: str) -> list[Place]:
        return self._packets.get((packets, queue), [])

    def entry(self, spot: Spot) -> Barrier:
        if edit := self.edits.get(spot.slot):
            return edit.barrier or Barrier()
        return (self.packet(spot.place).commands[spot.place.command or 0].barriers or ())[spot.place.entry or 0]

    def signal(self, packet: Place) -> Signal | None:
        edit = self.edits.get(("signal", packet))
        return edit.signal if edit else self.packet(packet).signal

    def waits(self, packet: Place | Step) -> Iterator[tuple[Place, Wait]]:
        """One that was removed waits for 0."""
        planned, index = self.packet(packet).waits, 0
        while True:
            place = Place(packet.packet, None, index, packet.packets)
            if edit := self.edits.get(("wait", place)):
                yield place, edit.wait or Wait(planned[index].queue, 0)
            elif index < len(planned):
                yield place, planned[index]
            else:
                return
            index += 1

    def new_entries(self, gap: Place) -> list[Spot]:
        """Those already inserted before the command at `gap`."""
        spots: list[Spot] = []
        while (spot := Spot(Place(gap.packet, gap.command, len(spots), gap.packets), True)).slot in self.edits:
            spots.append(spot)
        return spots

    def entries_naming(self, packets: str, queue: str | None, resource: str | None) -> list[Place]:
        """The original's entries on a resource, or its global ones, in order: on one queue, or with None on all."""
        return self._entries.get((packets, queue, resource), [])

    # Edits

    def record(self, edit: Edit) -> list[Edit]:
        """Returns it, unless it has been made already."""
        if self.edits.get(edit.slot) == edit:
            return []
        self.edits[edit.slot] = edit
        return [edit]

    def set_entry(self, spot: Spot, barrier: Barrier) -> list[Edit]:
        return [] if barrier == self.entry(spot) else self.record(spot.set_to(barrier))

    def insert(self, gap: Place, barrier: Barrier) -> list[Edit]:
        present = self.new_entries(gap)
        if barrier in map(self.entry, present) or self.packet(gap).queue == HOST_QUEUE:
            return []
        return self.record(Edit("insert_barrier", Place(gap.packet, gap.command, len(present), gap.packets), barrier))

    @cached_property
    def _packets(self) -> dict[tuple[str, str], list[Place]]:
        places = defaultdict(list)
        for name, packets in self.lists.items():
            for position, packet in enumerate(packets):
                places[name, packet.queue].append(Place(position, packets=name))
        return places

    @cached_property
    def _entries(self) -> dict[tuple[str, str | None, str | None], list[Place]]:
        entries: dict[tuple[str, str | None, str | None], list[Place]] = defaultdict(list)
        for name, packets in self.lists.items():
            for position, packet in enumerate(packets):
                for number, command in enumerate(packet.commands):
                    for index, entry in enumerate(command.barriers or ()):
                        place = Place(position, number, index, name)
                        entries[name, packet.queue, ANY_RESOURCE].append(place)
                        for queue in (packet.queue, None):
                            entries[name, queue, entry.resource].append(place)
        return entries


def position(place: Place) -> tuple[int, int]:
    return place.packet, place.command or 0
