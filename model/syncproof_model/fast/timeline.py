"""The `timeline` rules: which signal meets each wait, and an order in which a frame's packets can run."""

from bisect import bisect_left
from collections.abc import Sequence
from heapq import heappop, heappush

from ..documents import HOST_QUEUE, Packet, Place, ResolvedGraph, Wait
from .findings import Findings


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


def is_in_plan(wait: Wait, frame: int) -> bool:
    """Whether a signal of the plan must meet `wait` in this frame."""
    return bool(wait.value) and not wait.outside and wait.frames_ago <= frame


def schedule(graph: ResolvedGraph, frames: Sequence[Frame], findings: Findings) -> list[list[int]] | None:
    """For each frame, its packets in an order that the waits allow. None when a rule leaves no such order."""
    completing = {completion.queue for completion in graph.completions.values()}
    problems = len(findings.all())
    orders: dict[Frame, list[int]] = {}
    for number, frame in enumerate(frames):
        for position in frame.falling:
            packet = frame.packets[position]
            assert packet.signal
            text = f"{packet.queue!r} signals {packet.signal.value}, which is not above its value so far"
            findings.note("timeline.not-rising", text, Place(position, packets=frame.place))
        for position, packet in enumerate(frame.packets):
            for index, wait in enumerate(packet.waits):
                unmet = is_in_plan(wait, number) and frames[number - wait.frames_ago].meets(wait) is None
                if unmet or (wait.outside and wait.value and wait.queue not in completing):
                    what = "completion" if wait.outside else "signal"
                    text = f"{packet.queue!r} waits for {wait.queue!r} to reach {wait.value}, but no {what} gets there"
                    findings.note("timeline.never-signalled", text, Place(position, None, index, frame.place))
        if frame not in orders:
            orders[frame] = _order(frame, findings)
    return [orders[frame] for frame in frames] if len(findings.all()) == problems else None


def _order(frame: Frame, findings: Findings) -> list[int]:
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
        _report_cycle(frame, blockers, waiting, findings)
    return order


def _report_cycle(frame: Frame, blockers: list[list[int]], waiting: list[int], findings: Findings) -> None:
    path: dict[int, int] = {}
    position = next(position for position, count in enumerate(waiting) if count)
    while position not in path:
        path[position] = len(path)
        position = next(source for source in blockers[position] if waiting[source])
    cycle = list(path)[path[position] :]
    named = [f"packet {n} on {frame.packets[n].queue!r}" for n in cycle[:6]] + ["..."] * (len(cycle) > 6)
    text = f"no packet can start where each waits for the next: {' -> '.join(named)} -> packet {cycle[0]}"
    findings.note("timeline.cycle", text, Place(cycle[0], packets=frame.place))
