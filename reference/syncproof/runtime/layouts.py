"""Naming the layouts of image transfers that a plan leaves unnamed.

In a plan, missing layouts mean no transition. Vulkan ignores the layouts only when the families are equal too
(`synchronization-image-barrier2-ignored-layout`), so a transfer must name the image's current layout as old and new.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import asdict, replace

from syncproof.runtime.carry import Cells, transfers
from syncproof.runtime.steps import Steps
from syncproof_model.documents import Barrier, Command, Packet, Plan, Repeat, ResolvedGraph, Resource
from syncproof_model.documents.plan import barriers_in
from syncproof_model.documents.ranges import Span, regions_of, spans_of


def with_named_layouts(graph: ResolvedGraph, plan: Plan) -> Plan:
    """The same packets, with the same meaning."""
    images = {resource.id: resource for resource in graph.resources if resource.kind == "image"}
    barriers = [barrier for barrier in barriers_in((*plan.packets, *plan.frame(1))) if barrier.resource in images]
    wanted = {barrier.resource for barrier in barriers if _unnamed(barrier)}
    if not wanted:
        return plan
    tracker = _Tracker(graph, {name: image for name, image in images.items() if name in wanted}, barriers)
    first = tracker.frame(plan.packets, 0)
    return replace(
        plan, packets=first, repeat=plan.repeat and Repeat(plan.repeat.in_flight, tracker.frame(plan.frame(1), 1))
    )


def _unnamed(barrier: Barrier) -> bool:
    return transfers(barrier) and barrier.old_layout is None and barrier.new_layout is None


class _Tracker:
    def __init__(self, graph: ResolvedGraph, images: dict[str, Resource], barriers: Sequence[Barrier]) -> None:
        cuts: dict[str, list[Span]] = defaultdict(list)
        for barrier in barriers:
            if barrier.resource in images:
                cuts[barrier.resource] += spans_of(images[barrier.resource], barrier)
        self._images = images
        self._cells = {(name, copy): Cells(graph, images[name], cuts[name]) for name in images for copy in (0, 1)}

    def frame(self, packets: Sequence[Packet], number: int) -> tuple[Packet, ...]:
        named = list(packets)
        for step in Steps("$", packets, {}, lambda _: None).order:
            commands = [
                Command(
                    command.task, command.barriers and tuple(n for b in command.barriers for n in self._pass(b, number))
                )
                for command in step.packet.commands
            ]
            named[step.index] = replace(step.packet, commands=tuple(commands))
        return tuple(named)

    def _pass(self, barrier: Barrier, frame: int) -> list[Barrier]:
        """Follow a barrier. An unnamed transfer becomes one for each layout that it finds; its other half does too."""
        if barrier.resource not in self._images:
            return [barrier]
        image = self._images[barrier.resource]
        copy = (frame + barrier.previous) % 2 if image.lifetime == "double_buffered" else 0
        cells, spans = self._cells[image.id, copy], spans_of(image, barrier)
        if not _unnamed(barrier):
            cells.apply(spans, barrier, "", None, 0)
            return [barrier]
        return [
            replace(barrier, old_layout=layout, new_layout=layout, **asdict(region))
            for layout, found in cells.layouts(spans).items()
            for region in regions_of(image, found)
        ]
