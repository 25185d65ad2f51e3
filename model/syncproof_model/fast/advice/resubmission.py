"""Packets that need each other's results cannot be ordered by waits. Cut into pieces, they can."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ...documents import HOST_QUEUE, Command, Packet, Plan, ResolvedGraph, Signal
from ...plans.timeline import Frame, is_in_plan, packet_order

_ROOM = 1 << 24
"""Signal values are multiplied by this, so that new ones fit between them."""


def cut_up(graph: ResolvedGraph, plan: Plan) -> Plan:
    """Each task in a packet of its own that signals, submitted in list order; and empty packets at both ends.

    Later frames get packets of their own, since they may start from other layouts and owners than the first.
    """
    if plan.repeat and plan.repeat.packets is None:
        later = tuple(replace(packet, commands=_not_once(graph, packet.commands)) for packet in plan.packets)
        plan = replace(plan, repeat=replace(plan.repeat, packets=later))
    plan = _renumbered(plan, lambda _, value: value * _ROOM)
    lists = plan.packet_lists()
    for name in lists.keys() - {"$.recovery"}:
        empty = [Packet(queue.id) for queue in plan.queues]
        ranks: dict[str, int] = defaultdict(lambda: -1)
        ranked: list[tuple[int, int, Packet]] = []
        for piece in (piece for packet in lists[name] for piece in _pieces(packet)):
            tasks = [graph.task_index[command.task] for command in piece.commands if command.task]
            ranks[piece.queue] = max([ranks[piece.queue], *tasks])
            ranked.append((ranks[piece.queue], len(ranked), piece))
        pieces = list(_signalling([*empty, *(piece for *_, piece in sorted(ranked)), *empty]))
        lists[name] = tuple(pieces[position] for _, position in packet_order([Frame(pieces, name)]))
    return plan.with_packet_lists(lists)


def _not_once(graph: ResolvedGraph, commands: Sequence[Command]) -> tuple[Command, ...]:
    return tuple(each for each in commands if not (each.task and graph.tasks[graph.task_index[each.task]].once))


def _pieces(packet: Packet) -> list[Packet]:
    """Barriers stay with the task after them, and releases with the one before."""
    runs: list[list[Command]] = [[]]
    for command in packet.commands:
        is_release = any(each.src_family != each.dst_family and not each.dst_stages for each in command.barriers or ())
        if packet.queue != HOST_QUEUE and not is_release and any(each.task for each in runs[-1]):
            runs.append([])
        runs[-1].append(command)
    pieces = [Packet(packet.queue, commands=tuple(run), join=packet.join) for run in runs]
    pieces[0] = replace(pieces[0], waits=packet.waits, acquires=packet.acquires)
    pieces[-1] = replace(pieces[-1], signal=packet.signal, presents=packet.presents)
    return pieces


def _signalling(packets: Sequence[Packet]) -> Iterator[Packet]:
    reached: dict[str, int] = defaultdict(int)
    for packet in packets:
        signal = packet.signal or Signal(reached[packet.queue] + 1)
        reached[packet.queue] = signal.value
        yield packet if packet.queue == HOST_QUEUE else replace(packet, signal=signal)


def put_together(plan: Plan) -> Plan:
    """Without the cuts and signals that nothing has come to need, and with values that count from 1."""
    lists = plan.packet_lists()
    for name in lists.keys() - {"$.recovery"}:
        frame = Frame(lists[name], name)
        waits = [(source, wait) for source, packets in lists.items() for packet in packets for wait in packet.waits]
        awaited = {
            frame.meets(w)
            for source, w in waits
            if is_in_plan(w, w.frames_ago) and (w.frames_ago or source in (name, "$.recovery"))
        }
        packets: list[Packet] = []
        last: dict[str, int] = {}
        for position, packet in enumerate(frame.packets):
            if packet.signal and packet.signal.value % _ROOM and position not in awaited:
                packet = replace(packet, signal=None)
            before = packets[last[packet.queue]] if packet.queue in last else None
            if packet.queue == HOST_QUEUE:
                last.clear()
                packets.append(packet)
            elif before and not (before.signal or before.presents or packet.waits or packet.acquires or packet.join):
                commands = before.commands + packet.commands
                packets[last[packet.queue]] = replace(
                    before, commands=commands, signal=packet.signal, presents=packet.presents
                )
            else:
                last[packet.queue] = len(packets)
                packets.append(packet)
        lists[name] = tuple(packet for packet in packets if packet != Packet(packet.queue))
    values: dict[str, set[int]] = defaultdict(set)
    for packet in (packet for name, packets in lists.items() if name != "$.recovery" for packet in packets):
        values[packet.queue] |= {packet.signal.value} if packet.signal else set()
    rising = {queue: sorted(each) for queue, each in values.items()}
    return _renumbered(
        plan.with_packet_lists(lists), lambda queue, value: bisect_left(rising.get(queue, []), value) + 1
    )


def _renumbered(plan: Plan, new: Callable[[str, int], int]) -> Plan:
    def renumbered(packet: Packet) -> Packet:
        waits = tuple(replace(w, value=new(w.queue, w.value)) if w.value and not w.outside else w for w in packet.waits)
        signal = packet.signal and replace(packet.signal, value=new(packet.queue, packet.signal.value))
        return replace(packet, waits=waits, signal=signal)

    return plan.with_packet_lists({name: tuple(map(renumbered, each)) for name, each in plan.packet_lists().items()})
