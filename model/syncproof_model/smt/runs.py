"""A run: the packets of some frames, unrolled in the order in which the host submits them."""

from dataclasses import dataclass, field

from ..documents import HOST_QUEUE, Packet, Place, Plan, ResolvedGraph, Wait


@dataclass(eq=False, slots=True)
class Batch:
    """One submission of a packet."""

    packet: Packet
    frame: int
    place: Place | None = None
    """None for what the plan only implies, such as the host's wait between frames."""
    drains: int | None = None
    """The frame for all of whose work the host waits here."""
    signallers: list[tuple[Wait, "Batch"]] = field(default_factory=list)
    predecessors: list["Batch"] = field(default_factory=list)
    """The batches that must have finished before it can finish."""

    def __str__(self) -> str:
        if self.place is None:
            return f"the host's wait before frame {self.frame}"
        return f"packet {self.place.packet}{f' of frame {self.frame}' if self.frame else ''} on {self.packet.queue}"


@dataclass(frozen=True)
class Run:
    graph: ResolvedGraph
    plan: Plan
    frames: list[list[Batch]]
    complete: bool = True
    """False when the last frame stops short."""

    @property
    def batches(self) -> list[Batch]:
        return [batch for frame in self.frames for batch in frame]


def unroll(graph: ResolvedGraph, plan: Plan) -> Run:
    """As many frames as stand for all (docs/spec/frames.md)."""
    last = 0
    if plan.repeat:
        doubled = any(resource.lifetime == "double_buffered" for resource in graph.resources)
        last = max(plan.repeat.in_flight, 4 if doubled else 2)
    frames = [frame_opening(plan, number) for number in range(last + 1)]
    for number, frame in enumerate(frames):
        frame += [Batch(packet, number, place_of(plan, number, i)) for i, packet in enumerate(plan.frame(number))]
    return Run(graph, plan, frames)


def frame_opening(plan: Plan, frame: int) -> list[Batch]:
    """The host's wait that limits the frames in flight, if there is one before this frame."""
    if plan.repeat and frame >= plan.repeat.in_flight:
        return [Batch(Packet(HOST_QUEUE), frame, drains=frame - plan.repeat.in_flight)]
    return []


def place_of(plan: Plan, frame: int, packet: int) -> Place:
    return Place(packet, packets="$.packets" if plan.frame(frame) is plan.packets else "$.repeat.packets")
