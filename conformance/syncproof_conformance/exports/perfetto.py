"""A run's timestamps in the JSON trace format that https://ui.perfetto.dev opens."""

from collections.abc import Iterator
from typing import Any

from syncproof.runtime.telemetry import FrameTiming, Interval, PacketTiming, Timings
from syncproof_model.documents import Plan, encode
from syncproof_model.plans.timeline import Frame, is_in_plan

Event = dict[str, Any]

_DEVICE, _HOST = 1, 2


def perfetto_trace(timings: Timings, plan: Plan) -> bytes:
    """A track for each queue, with its packets, tasks and waits, and one for each recording thread.

    The device's clock and the host's have different origins, so each is shifted to start at 0.
    """
    packets = [packet for frame in timings.frames for packet in frame.packets]
    trace = _Trace(
        {queue.id: number + 1 for number, queue in enumerate(plan.queues)},
        device_origin=min((packet.gpu.start for packet in packets if packet.gpu), default=0),
        host_origin=min((packet.recording.start for packet in packets), default=0),
    )
    events = list(trace.names({packet.thread for packet in packets}))
    events += [event for frame in timings.frames for event in trace.slices(frame)]
    events += trace.flows(timings, plan)
    return encode({"displayTimeUnit": "ns", "traceEvents": events})


class _Trace:
    def __init__(self, tracks: dict[str, int], device_origin: int, host_origin: int) -> None:
        self._tracks, self._origins = tracks, {_DEVICE: device_origin, _HOST: host_origin}

    def names(self, threads: set[int]) -> Iterator[Event]:
        for process, name in ((_DEVICE, "GPU queues"), (_HOST, "Recording (the host's clock)")):
            yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}
        tracks = [(_DEVICE, track, queue) for queue, track in self._tracks.items()]
        for process, track, name in tracks + [(_HOST, self._thread(n), f"thread {n}") for n in sorted(threads)]:
            yield {"ph": "M", "name": "thread_name", "pid": process, "tid": track, "args": {"name": name}}

    def slices(self, frame: FrameTiming) -> Iterator[Event]:
        for packet in frame.packets:
            name, facts = f"packet {packet.packet}", {"frame": frame.frame, "queue": packet.queue}
            yield self._slice(name, "recording", _HOST, self._thread(packet.thread), packet.recording, facts)
            if packet.gpu:
                track = self._tracks[packet.queue]
                yield self._slice(name, "packet", _DEVICE, track, packet.gpu, facts | {"waits": packet.counts})
                for task in packet.tasks:
                    if task.gpu:
                        yield self._slice(task.task, "task", _DEVICE, track, task.gpu, facts)

    def flows(self, timings: Timings, plan: Plan) -> list[Event]:
        """An arrow for each planned wait, from the start of the packet that meets it."""
        timed = {(frame.frame, p.packet): p for frame in timings.frames for p in frame.packets if p.gpu}
        first, later = Frame(plan.frame(0), ""), Frame(plan.frame(1), "")
        events: list[Event] = []
        for (number, position), packet in timed.items():
            for wait in plan.frame(number)[position].waits:
                source_frame = number - wait.frames_ago
                source = (later if source_frame else first).meets(wait) if is_in_plan(wait, number) else None
                if source is not None and (source_frame, source) in timed:
                    arrow = {"name": "wait", "cat": "wait", "id": len(events) // 2, "pid": _DEVICE}
                    events.append(arrow | {"ph": "s"} | self._start_of(timed[source_frame, source]))
                    events.append(arrow | {"ph": "f", "bp": "e"} | self._start_of(packet))
        return events

    def _start_of(self, packet: PacketTiming) -> Event:
        assert packet.gpu
        return {"tid": self._tracks[packet.queue], "ts": self._microseconds(_DEVICE, packet.gpu.start)}

    def _slice(self, name: str, category: str, process: int, track: int, when: Interval, facts: Event) -> Event:
        times = {"ts": self._microseconds(process, when.start), "dur": max(when.length, 0) / 1000}
        return {"ph": "X", "name": name, "cat": category, "pid": process, "tid": track, **times, "args": facts}

    def _thread(self, number: int) -> int:
        return len(self._tracks) + 1 + number

    def _microseconds(self, process: int, nanoseconds: int) -> float:
        return (nanoseconds - self._origins[process]) / 1000
