"""The order in which to submit a frame's packets. The plan's list need not be one: a wait may precede its signal."""

import heapq
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from syncproof_model.documents import HOST_QUEUE, InvalidInput, Packet, Wait


class SubmissionOrder:
    """Packets are known by their index in the list at `place`. Raises `refusal` if they could never all run."""

    def __init__(self, packets: Sequence[Packet], place: str = "$", refusal: type[InvalidInput] = InvalidInput) -> None:
        self._packets, self._place, self._refusal = packets, place, refusal
        self._signals = self._index_signals()
        self.producers = self._find_producers()
        """For each packet, those that must be accepted before it."""
        self.indices = self._sort()

    def meeting(self, wait: Wait) -> int:
        """Only the first signal that reaches a value can be relied on (`commandbuffers-submission`)."""
        values, indices = self._signals.get(wait.queue, ((), ()))
        if (position := bisect_left(values, wait.value)) == len(values):
            never = f"a packet waits for {wait.queue} = {wait.value}, which is never signalled"
            raise self._refusal(never, self._place)
        return indices[position]

    def _index_signals(self) -> Mapping[str, tuple[Sequence[int], Sequence[int]]]:
        signals: dict[str, tuple[list[int], list[int]]] = {}
        for index, packet in enumerate(self._packets):
            if packet.signal:
                values, indices = signals.setdefault(packet.queue, ([], []))
                if packet.signal.value <= (values[-1] if values else 0):
                    raise self._refusal(f"the signals of {packet.queue} do not rise", f"{self._place}[{index}]")
                values.append(packet.signal.value)
                indices.append(index)
        return signals

    def _find_producers(self) -> list[tuple[int, ...]]:
        """A packet follows its queue's last packet, the host's, and all that it waits for. A join follows them all."""
        last: dict[str, int] = {}
        producers = []
        for index, packet in enumerate(self._packets):
            followed = last if packet.join else (packet.queue, HOST_QUEUE)
            waited = [wait for wait in packet.waits if wait.value and not wait.frames_ago and not wait.outside]
            found = {last[queue] for queue in followed if queue in last} | set(map(self.meeting, waited))
            producers.append(tuple(sorted(found)))
            last[packet.queue] = index
        return producers

    def _sort(self) -> list[int]:
        """The plan's order, except that a packet which waits for a later one is put off until that is accepted."""
        consumers: list[list[int]] = [[] for _ in self._packets]
        for index, producers in enumerate(self.producers):
            for producer in producers:
                consumers[producer].append(index)
        missing = [len(producers) for producers in self.producers]
        ready = [index for index, count in enumerate(missing) if not count]
        order = []
        while ready:
            order.append(index := heapq.heappop(ready))
            for consumer in consumers[index]:
                missing[consumer] -= 1
                if not missing[consumer]:
                    heapq.heappush(ready, consumer)
        if len(order) < len(self._packets):
            stuck = next(index for index, count in enumerate(missing) if count)
            raise self._refusal("this packet waits for a cycle of waits", f"{self._place}[{stuck}]")
        return order
