"""Where each packet and command lies on the time axis. Unlike a schedule, it exists for a plan that deadlocks too."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from statistics import median_low

from msgspec import Struct, field

from syncproof_model.documents import HOST_QUEUE, Command, Packet, Place, Plan, ResolvedGraph
from syncproof_model.plans.timeline import Frame, is_in_plan

# In units of a task of median cost. Barriers and gaps take no time, but need room to be seen.
_NARROWEST_TASK, _WIDEST_TASK = 0.6, 4
BARRIER = 0.18
PADDING = 0.06
GAP = 0.12
WAIT = 0.5
BETWEEN_SECTIONS = 0.5


class Section(Struct, eq=False):
    """A frame, or the recovery packets."""

    title: str
    frame: Frame
    number: int
    packets: list["Laid"] = field(default_factory=list)
    start: float = 0
    end: float = 0


class Laid(Struct, eq=False):
    packet: Packet
    section: Section
    position: int
    sources: list["Laid | None"] = field(default_factory=list)
    """For each wait, the packet that meets it, if one in the picture does."""
    start: float = 0
    edges: list[float] = field(default_factory=list)
    """Where each command starts, and where the last one ends."""

    @property
    def end(self) -> float:
        return self.edges[-1] + PADDING

    def place(self, command: int | None = None) -> Place:
        return Place(self.position, command, packets=self.section.frame.place)


def lay_out(graph: ResolvedGraph, plan: Plan, frames: Iterable[int] = (), *, are_alike: bool = True) -> list[Section]:
    """A repeating plan shows two frames, so that what reaches from one into the next can be seen, and `frames` too.

    With `are_alike`, the second stands for all later ones.
    """
    sections = list(_sections(plan, sorted({1, *frames} - {0}), are_alike))
    unit = median_low([task.cost for task in graph.tasks if task.cost] or [1])

    def width(command: Command) -> float:
        if command.task is None:
            return BARRIER
        cost = graph.tasks[graph.task_index[command.task]].cost
        return _WIDEST_TASK if cost > _WIDEST_TASK * unit else max(cost / unit, _NARROWEST_TASK)

    start = 0.0
    for section in sections:
        section.packets = [Laid(packet, section, n) for n, packet in enumerate(section.frame.packets)]
        for laid in section.packets:
            laid.sources = list(_sources(laid, sections))
        for laid, earlier in _in_running_order(section.packets):
            ready = (other.end + (GAP if other.packet.queue == laid.packet.queue else WAIT) for other in earlier)
            laid.start = max(ready, default=start + WAIT * bool(laid.packet.waits or laid.packet.acquires))
            laid.edges = [laid.start + PADDING]
            for step in list(map(width, laid.packet.commands)) or [BARRIER]:
                laid.edges.append(laid.edges[-1] + step)
        section.start, section.end = start, max((laid.end for laid in section.packets), default=start)
        start = section.end + BETWEEN_SECTIONS
    return sections


def _sections(plan: Plan, later: list[int], are_alike: bool) -> Iterator[Section]:
    yield Section("first frame" if are_alike and later == [1] else "frame 0", Frame(plan.packets, "$.packets"), 0)
    if plan.repeat:
        place = "$.packets" if plan.repeat.packets is None else "$.repeat.packets"
        for number in later:
            title = "each later frame" if are_alike and later == [1] else f"frame {number:,}"
            yield Section(f"{title} ({plan.repeat.in_flight} in flight)", Frame(plan.frame(1), place), number)
    if plan.recovery:
        yield Section("recovery", Frame(plan.recovery, "$.recovery"), 0)


def _sources(laid: Laid, sections: list[Section]) -> Iterator[Laid | None]:
    for wait in laid.packet.waits:
        number = laid.section.number - wait.frames_ago if is_in_plan(wait, laid.section.number) else None
        source = next((section for section in sections if section.number == number), None)
        position = source.frame.meets(wait) if source else None
        yield source.packets[position] if source and position is not None else None


def _in_running_order(packets: list[Laid]) -> Iterator[tuple[Laid, list[Laid]]]:
    """Each packet with those that end before it. In a deadlock, waits for later packets are left to point backwards."""
    earlier: dict[Laid, list[Laid]] = {}
    last: dict[str, Laid] = {}
    for laid in packets:
        earlier[laid] = [last[queue] for queue in (laid.packet.queue, HOST_QUEUE) if queue in last]
        earlier[laid] += [source for source in laid.sources if source and source.section is laid.section]
        last[laid.packet.queue] = laid
    try:
        order = list(TopologicalSorter(earlier).static_order())
    except CycleError:
        order = packets
    for laid in order:
        yield laid, [other for other in earlier[laid] if other.edges]
