"""The `timeline` rules: which signal meets each wait, and an order in which a frame's packets can run."""

from bisect import bisect_left
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from ..documents import HOST_QUEUE, Packet, Place, Plan, ResolvedGraph, Wait
from .steps import Flaw, Flaws


class Frame:
    """The packets of one frame, and the signals among them."""

    def __init__(self, packets: Sequence[Packet], place: str) -> None:
        self.packets, self.place = packets, place
        self.signals: dict[str, list[tuple[int, int]]] = {}
        """For each queue, its rising values with their packets."""
        self.falling: list[int] = []
        for position, packet in enumerate(packets):
            if packet.signal:
                earlier = self.signals.setdefault(packet.queue, [])
                if packet.signal.value > (earlier[-1][0] if earlier else 0):
                    earlier.append((packet.signal.value, position))
                else:
                    self.falling.append(position)

    def meets(self, wait: Wait) -> int | None:
        """The packet with the first signal that reaches the value."""
        signals = self.signals.get(wait.queue, [])
        position = bisect_left(signals, (wait.value, 0))
        return signals[position][1] if position < len(signals) else None


class Frames(NamedTuple):
    """What to walk: some frames of a plan, or what a receipt says was run."""

    frames: Sequence[Frame]
    last_is_complete: bool = True
    in_flight: int = 0


def unroll(graph: ResolvedGraph, plan: Plan) -> Frames:
    """As many frames as stand for all; `docs/spec/frames.md` says why."""
    first = Frame(plan.packets, "$.packets")
    if plan.repeat is None:
        return Frames([first])
    steady = first if plan.repeat.packets is None else Frame(plan.repeat.packets, "$.repeat.packets")
    settling = 4 if any(resource.lifetime == "double_buffered" for resource in graph.resources) else 2
    return Frames([first] + [steady] * max(plan.repeat.in_flight, settling), True, plan.repeat.in_flight)


def is_in_plan(wait: Wait, frame: int) -> bool:
    """Whether a signal of the plan must meet `wait` in this frame."""
    return bool(wait.value) and not wait.outside and wait.frames_ago <= frame


def schedule(graph: ResolvedGraph, frames: Sequence[Frame], flaws: Flaws) -> list[list[int]]:
    """For each frame, its packets in an order that the waits allow. Those in a cycle follow in submission order."""
    completing = {completion.queue for completion in graph.completions.values()}
    orders: dict[Frame, list[int]] = {}
    for number, frame in enumerate(frames):
        for position in frame.falling:
            packet = frame.packets[position]
            assert packet.signal
            text = f"{packet.queue!r} signals {packet.signal.value}, which is not above its value so far"
            flaws.note("timeline.not-rising", text, Place(position, packets=frame.place))
        for position, packet in enumerate(frame.packets):
            for index, wait in enumerate(packet.waits):
                unmet = is_in_plan(wait, number) and frames[number - wait.frames_ago].meets(wait) is None
                if unmet or (wait.outside and wait.value and wait.queue not in completing):
                    _never_signalled(packet, wait, Place(position, None, index, frame.place), flaws)
        if frame not in orders:
            orders[frame] = _order(frame, flaws)
    return [orders[frame] for frame in frames]


PacketId = tuple[int, int]
"""Its frame and its position."""


def packet_order(
    frames: Sequence[Frame], in_flight: int = 0, *, early: PacketId | None = None, late: PacketId | None = None
) -> tuple[PacketId, ...]:
    """An order of all packets that the waits allow, with `early` before `late`; empty if there is none."""
    order = [(number, position) for number, frame in enumerate(frames) for position in _order(frame, Flaws())]
    needed = {early}
    hosts: dict[int, int] = {}
    queues: set[str] = set()
    drained = -1
    for number, position in reversed(order):
        packet = frames[number].packets[position]
        before_one = packet.queue == HOST_QUEUE and any(n > number or p > position for n, p in hosts.items())
        if (number, position) in needed or packet.queue in queues or number <= drained or before_one:
            needed.add((number, position))
            queues.add(packet.queue)
            hosts[number] = max(hosts.get(number, 0), position)
            drained = max(drained, number - in_flight) if in_flight else drained
            for wait in packet.waits:
                if is_in_plan(wait, number) and (source := frames[number - wait.frames_ago].meets(wait)) is not None:
                    needed.add((number - wait.frames_ago, source))
    return () if late and late in needed else tuple(sorted(order, key=lambda packet: packet not in needed))


def check_distant_waits(graph: ResolvedGraph, plan: Plan, flaws: Flaws) -> None:
    """Waits that the unrolled frames do not show. Sooner or later, each looks back at each kind of frame."""
    frames = list(dict.fromkeys(unroll(graph, plan).frames))
    completing = {completion.queue for completion in graph.completions.values()}
    for place, packets in ((frames[-1].place, frames[-1].packets), ("$.recovery", plan.recovery)):
        for position, packet in enumerate(packets):
            for index, wait in enumerate(packet.waits):
                if wait.outside:
                    unmet = wait.queue not in completing
                else:
                    is_made = bool(plan.repeat) if wait.frames_ago else place == "$.recovery"
                    unmet = is_made and any(frame.meets(wait) is None for frame in frames)
                if wait.value and unmet:
                    _never_signalled(packet, wait, Place(position, None, index, place), flaws)


def _never_signalled(packet: Packet, wait: Wait, place: Place, flaws: Flaws) -> None:
    what = "completion" if wait.outside else "signal"
    text = f"{packet.queue!r} waits for {wait.queue!r} to reach {wait.value}, but no {what} gets there"
    flaws.note("timeline.never-signalled", text, place)


def _order(frame: Frame, flaws: Flaws) -> list[int]:
    """Host submission order, except that a packet is put off until its signals have run."""
    blockers: list[list[int]] = []
    blocked: list[list[int]] = [[] for _ in frame.packets]
    latest: dict[str, int] = {}
    for position, packet in enumerate(frame.packets):
        sources = [frame.meets(wait) for wait in packet.waits if is_in_plan(wait, 0)]
        blockers.append([s for s in (latest.get(packet.queue), latest.get(HOST_QUEUE), *sources) if s is not None])
        for source in blockers[-1]:
            blocked[source].append(position)
        latest[packet.queue] = position

    waiting = [len(sources) for sources in blockers]
    ready = [position for position, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(heappop(ready))
        for position in blocked[order[-1]]:
            waiting[position] -= 1
            if not waiting[position]:
                heappush(ready, position)
    if len(order) < len(waiting):
        _report_cycle(frame, blockers, waiting, flaws)
    return order + [position for position, count in enumerate(waiting) if count]


def _report_cycle(frame: Frame, blockers: list[list[int]], waiting: list[int], flaws: Flaws) -> None:
    path: dict[int, int] = {}
    position = next(position for position, count in enumerate(waiting) if count)
    while position not in path:
        path[position] = len(path)
        position = next(source for source in blockers[position] if waiting[source])
    cycle = list(path)[path[position] :]
    named = [f"packet {n} on {frame.packets[n].queue!r}" for n in cycle[:6]] + ["..."] * (len(cycle) > 6)
    text = f"no packet can start where each waits for the next: {' -> '.join(named)} -> packet {cycle[0]}"
    queues = tuple(frame.packets[n].queue for n in cycle)
    events = tuple(
        f"packet {n} cannot run until packet {m} has" for n, m in zip(cycle, [*cycle[1:], cycle[0]], strict=True)
    )
    flaws[Flaw("timeline.cycle", text, Place(cycle[0], packets=frame.place), queues=queues, events=events)] = None
