"""Where the time of each frame went, as a document."""

from collections.abc import Iterable

from syncproof_model.documents import Counts, Document


class Interval(Document, frozen=True):
    """In nanoseconds."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start


class TaskTiming(Document, frozen=True):
    task: str
    gpu: Interval | None = None
    """From the end of all earlier commands of its queue to its own end, so it includes the barriers before it."""


class PacketTiming(Document, frozen=True):
    packet: int
    queue: str
    recording: Interval
    """On the host's clock."""
    thread: int
    """Recording threads are numbered from 0 in each frame."""
    counts: Counts
    tasks: tuple[TaskTiming, ...] = ()
    gpu: Interval | None = None
    """On the device's clock. None on the host, and on a queue without timestamps."""


class FrameTiming(Document, frozen=True):
    """The accepted packets of a frame. All times are in nanoseconds."""

    frame: int
    packets: tuple[PacketTiming, ...]

    @property
    def recording_wall(self) -> int:
        """From the start of the first recording to the end of the last."""
        spans = [packet.recording for packet in self.packets]
        return max(span.end for span in spans) - min(span.start for span in spans)

    @property
    def recording_summed(self) -> int:
        """The sum of the packets' recording spans. It is not CPU time: a span includes waiting for the interpreter."""
        return sum(packet.recording.length for packet in self.packets)

    @property
    def recording_overlap(self) -> int:
        return _overlap(packet.recording for packet in self.packets)

    @property
    def worker_utilization(self) -> float:
        """The share of the wall time for which the average recording thread was recording."""
        return self.recording_summed / max(1, self.recording_wall * len({packet.thread for packet in self.packets}))

    @property
    def gpu_overlap(self) -> int:
        return _overlap(packet.gpu for packet in self.packets if packet.gpu)

    @property
    def counts(self) -> Counts:
        return total(packet.counts for packet in self.packets)


class Timings(Document, frozen=True, tag_field="format", tag="syncproof.timings/1"):
    """The timings of frames that the device has finished, oldest first."""

    frames: tuple[FrameTiming, ...]


def total(counts: Iterable[Counts]) -> Counts:
    planned = emitted = same_queue = merged = inherited = 0
    for one in counts:
        planned += one.planned
        emitted += one.emitted
        same_queue += one.same_queue
        merged += one.merged
        inherited += one.inherited
    return Counts(planned, emitted, same_queue, merged, inherited)


def _overlap(intervals: Iterable[Interval]) -> int:
    """How much shorter the union of the intervals is than their sum."""
    shared, reached = 0, None
    for interval in sorted(intervals, key=lambda interval: interval.start):
        if reached is not None:
            shared += max(0, min(reached, interval.end) - interval.start)
        reached = interval.end if reached is None else max(reached, interval.end)
    return shared
