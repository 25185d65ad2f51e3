"""Spelling a plan's barriers as Vulkan must be told them.

In a plan, missing layouts mean no transition. Vulkan ignores the layouts only when the families are equal too
(`synchronization-image-barrier2-ignored-layout`), so a transfer must name the image's current layout as old and new.

Families on a concurrent resource make no transfer. The Khronos layer takes them for one, so they are left out.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import asdict, replace

from syncproof.runtime.errors import Unschedulable
from syncproof.runtime.tracking.cells import Cells, changes_state, transfers
from syncproof.submission_order import SubmissionOrder
from syncproof_model.documents import Barrier, Command, Packet, Plan, Repeat, ResolvedGraph, Resource
from syncproof_model.documents.plan import barriers_in
from syncproof_model.documents.ranges import regions_of, spans_of

Names = Mapping[tuple[int, int, int], Sequence[Barrier]]
"""What takes the place of an entry, by its packet, command and position."""


def spelt_for_vulkan(graph: ResolvedGraph, plan: Plan) -> Plan:
    """The same packets, with the same meaning."""
    return _with_named_layouts(graph, _without_idle_families(graph, plan))


def _without_idle_families(graph: ResolvedGraph, plan: Plan) -> Plan:
    shared = {resource.id for resource in graph.resources if resource.sharing == "concurrent"}

    def names(packets: Sequence[Packet]) -> Names:
        return {
            (index, position, entry): [replace(barrier, src_family=None, dst_family=None, all_stages=False)]
            for index, packet in enumerate(packets)
            for position, command in enumerate(packet.commands)
            for entry, barrier in enumerate(command.barriers or ())
            if barrier.resource in shared and barrier.src_family != barrier.dst_family
        }

    if not shared:
        return plan
    lists = plan.packet_lists()
    return plan.with_packet_lists({place: _renamed(packets, names(packets)) for place, packets in lists.items()})


def _with_named_layouts(graph: ResolvedGraph, plan: Plan) -> Plan:
    """A transfer whose layout varies among the later frames stays unnamed."""
    wanted = {barrier.resource for barrier in barriers_in((*plan.packets, *plan.frame(1))) if is_unnamed(barrier)}
    images = {resource.id: resource for resource in graph.resources if resource.format and resource.id in wanted}
    if not images:
        return plan
    cells = {(name, copy): Cells(graph, image) for name, image in images.items() for copy in (0, 1)}
    first = _renamed(plan.packets, dict(_follow(plan, 0, images, cells)))
    if not plan.repeat:
        return replace(plan, packets=first)
    # A later frame sets a layout or leaves it alone, so after one for each copy they all find the same.
    copies = 2 if any(image.lifetime == "double_buffered" for image in images.values()) else 1
    second, *later = (dict(_follow(plan, frame, images, cells)) for frame in range(1, copies + 2))
    steady = {place: named for place, named in second.items() if all(other[place] == named for other in later)}
    return replace(plan, packets=first, repeat=Repeat(plan.repeat.in_flight, _renamed(plan.frame(1), steady)))


def is_unnamed(barrier: Barrier) -> bool:
    return barrier.old_layout is None and barrier.new_layout is None and transfers(barrier)


def _follow(
    plan: Plan, frame: int, images: Mapping[str, Resource], cells: Mapping[tuple[str, int], Cells]
) -> Iterator[tuple[tuple[int, int, int], list[Barrier]]]:
    """An unnamed transfer becomes one for each layout that it finds; its other half does too."""
    packets, families = plan.frame(frame), {queue.id: queue.family for queue in plan.queues}
    place = "$.packets" if packets is plan.packets else "$.repeat.packets"
    for index in SubmissionOrder(packets, place, Unschedulable).indices:
        for position, command in enumerate(packets[index].commands):
            for entry, barrier in enumerate(command.barriers or ()):
                if not ((image := images.get(barrier.resource or "")) and changes_state(barrier)):
                    continue
                copy = (frame + barrier.previous) % 2 if image.lifetime == "double_buffered" else 0
                tracked, spans = cells[image.id, copy], spans_of(image, barrier)
                tracked.apply(spans, barrier, families.get(packets[index].queue))
                if is_unnamed(barrier):
                    named = [
                        replace(barrier, old_layout=layout, new_layout=layout, **asdict(region))
                        for layout, found in tracked.layouts(spans).items()
                        for region in regions_of(image, found)
                    ]
                    yield (index, position, entry), named


def _renamed(packets: Sequence[Packet], names: Names) -> tuple[Packet, ...]:
    def renamed(index: int, position: int, command: Command) -> Command:
        entries = (names.get((index, position, entry), [old]) for entry, old in enumerate(command.barriers or ()))
        return Command(command.task, command.barriers and tuple(new for named in entries for new in named))

    if not names:
        return tuple(packets)
    return tuple(
        replace(packet, commands=tuple(renamed(index, *placed) for placed in enumerate(packet.commands)))
        for index, packet in enumerate(packets)
    )
