"""A plan under repair: the original, the edits so far, and the way back from the edited plan's places."""

from bisect import bisect_left
from collections import defaultdict
from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

from ...documents import HOST_QUEUE, Barrier, Edit, Packet, Place, Plan, ResolvedGraph
from ...documents.edits import apply_edits
from ...plans.steps import Step
from ...waivers import Waivers
from ..events import Access
from ..search import Finding, place_of, search_plan


class Spot(NamedTuple):
    """A place in the original plan; or, when `inserted`, in the new call before that command."""

    place: Place
    inserted: bool = False

    @property
    def key(self) -> tuple[str, Place]:
        return "insert_barrier" if self.inserted else "replace_barrier", self.place


class Draft:
    def __init__(self, graph: ResolvedGraph, plan: Plan, waivers: Waivers | None = None) -> None:
        self.graph, self.plan, self._waivers = graph, plan, deepcopy(waivers)
        self.lists = plan.packet_lists()
        self.queue_ids = [*(queue.id for queue in plan.queues), HOST_QUEUE]
        self.size = 1 + sum(len(c.barriers or "t") for ps in self.lists.values() for p in ps for c in p.commands)
        self.edits: dict[object, Edit] = {}
        self.searches = 0
        self._new_calls: dict[tuple[str, int], list[int]] = {}
        """Of the plan that was searched last: the positions of each packet's new calls."""

    def search(self) -> dict[object, Finding]:
        """The findings of the edited plan, by their identity."""
        self.searches += 1
        gaps = defaultdict(set)
        for edit in self.edits.values():
            if edit.action == "insert_barrier":
                gaps[edit.place.packets, edit.place.packet].add(edit.place.command or 0)
        self._new_calls = {
            packet: [gap + n for n, gap in enumerate(sorted(commands))] for packet, commands in gaps.items()
        }
        found = search_plan(self.graph, apply_edits(self.plan, self.edits.values()), self._waivers)
        return {self.identity(finding): finding for finding in found}

    def locate(self, place: Place) -> Spot:
        """Where a place that the last search reported lies in the original."""
        if place.command is None:
            return Spot(place)
        positions = self._new_calls.get((place.packets, place.packet), [])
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

    def packet(self, place: Place | Step) -> Packet:
        return self.lists[place.packets][place.packet]

    def entry(self, spot: Spot) -> Barrier:
        if (edit := self.edits.get(spot.key)) and edit.barrier:
            return edit.barrier
        return (self.packet(spot.place).commands[spot.place.command or 0].barriers or ())[spot.place.entry or 0]

    def record(self, edit: Edit) -> Edit:
        self.edits[edit.action, edit.place] = edit
        return edit

    def set_entry(self, spot: Spot, barrier: Barrier) -> list[Edit]:
        if barrier == self.entry(spot):
            return []
        return [self.record(Edit("insert_barrier" if spot.inserted else "replace_barrier", spot.place, barrier))]

    def new_entries(self, gap: Place) -> list[Spot]:
        """Those already inserted before the command at `gap`."""
        spots: list[Spot] = []
        while (spot := Spot(Place(gap.packet, gap.command, len(spots), gap.packets), True)).key in self.edits:
            spots.append(spot)
        return spots

    def insert(self, gap: Place, barrier: Barrier) -> list[Edit]:
        present = self.new_entries(gap)
        if barrier in map(self.entry, present) or self.packet(gap).queue == HOST_QUEUE:
            return []
        return [self.record(Edit("insert_barrier", Place(gap.packet, gap.command, len(present), gap.packets), barrier))]

    def before(self, access: Access) -> Place:
        place = self.spot_of(access).place
        command = len(self.packet(place).commands) if place.command is None else place.command
        return Place(place.packet, command, packets=place.packets)

    def after(self, access: Access) -> Place:
        gap = self.before(access)
        return gap if self.spot_of(access).inserted else Place(gap.packet, (gap.command or 0) + 1, packets=gap.packets)

    def entries_naming(self, packets: str, queue: str | None, resource: str | None) -> list[Place]:
        """The original's entries on a resource, or its global ones, in order: on one queue, or with None on all."""
        return self._entries.get((packets, queue, resource), [])

    @cached_property
    def _entries(self) -> dict[tuple[str, str | None, str | None], list[Place]]:
        entries: dict[tuple[str, str | None, str | None], list[Place]] = defaultdict(list)
        for name, packets in self.lists.items():
            for position, packet in enumerate(packets):
                for number, command in enumerate(packet.commands):
                    for index, entry in enumerate(command.barriers or ()):
                        for queue in (packet.queue, None):
                            entries[name, queue, entry.resource].append(Place(position, number, index, name))
        return entries


def position(place: Place) -> tuple[int, int]:
    return place.packet, place.command or 0
