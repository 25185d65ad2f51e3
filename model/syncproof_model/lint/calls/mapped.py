"""Mapped memory. The host's accesses to it are not recorded, so it is taken to make every one that it safely could.

Whatever the device does there must stay ordered before the host's wait that follows it now, and a write that a barrier
shows to the host must stay flushed.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from ...documents.ranges import Spans, common_spans, without_spans
from ...fast.bits import HOST_KINDS, KIND_BIT
from ...tables.stages import NO_STAGE
from ...trace import ops
from ...trace.scopes import EVERYTHING
from ..chains import STAGE_BIT, Link, Need, Point, Track, find_chain
from ..recording import Recording
from .excerpts import work_uses
from .guards import Stretch, is_device
from .survey import Survey


class Touch(Struct, eq=False):
    position: int
    point: Point
    use: ops.Use | None = None
    """Of a write."""
    is_awaited: bool = False
    is_shown: bool = False


class Mapped:
    def __init__(self, survey: Survey, recording: Recording) -> None:
        self.needs: list[Need] = []
        self.guarded: list[Stretch] = []
        self._survey, self._recording = survey, recording
        self._mapped = {number for number, made in survey.resources.items() if made.about.is_mapped()}
        self._places = {op.resource: op for op in survey.trace if isinstance(op, ops.Bind)}
        self._unawaited: dict[tuple[ops.Queue, Track, int], deque[Touch]] = defaultdict(deque)
        self._unshown: dict[object, Touch] = {}
        self._writes: list[Touch] = []
        self._signals: dict[ops.Open, int] = {}
        self._last_event = -1
        self._hull = cache(self._hull_of)
        for position, op in enumerate(survey.trace) if self._mapped else ():
            queue = survey.submits[position].queue
            if isinstance(op, ops.Open):
                self._signals[op] = position
            elif isinstance(op, ops.Close) and queue.is_host:
                self._wait(position, op)
            elif isinstance(op, ops.Work) and is_device(queue):
                self._work(position, op)
            elif isinstance(op, ops.Barrier | ops.Close) and is_device(queue):
                self._dependency(position, op)

    def unshown_writes(self) -> Iterator[Touch]:
        """To buffers, since the host can seldom read an image in place."""
        for write in self._writes:
            assert write.use
            is_plain = not (self._survey.resources[write.use.resource].aspects or write.use.mode.loose)
            if is_plain and write.is_awaited and not write.is_shown:
                yield write

    def _touch(self, position: int, stages: int, touch: Touch) -> None:
        self._unawaited[self._survey.submits[position].queue, touch.point.track, stages].append(touch)

    def _work(self, position: int, op: ops.Work) -> None:
        track, tick = self._recording.tracks[position], self._recording.ticks[position]
        read: set[str] = set()
        for use in work_uses(op):
            if use.resource in self._mapped:
                read |= use.mode.stages
                for kind in use.mode.writes:
                    write = Touch(position, Point(track, tick, STAGE_BIT[kind[0]], KIND_BIT[kind]), use)
                    if (old := self._unshown.get(key := (use.resource, use.spans, kind))) and not old.is_awaited:
                        old.is_shown = True  # the host had no chance to read it
                    self._unshown[key] = write
                    self._writes.append(write)
                    self._touch(position, write.point.stage, write)
        for stage in map(STAGE_BIT.__getitem__, sorted(read)):
            self._touch(position, stage, Touch(position, Point(track, tick, stage)))

    def _dependency(self, position: int, op: ops.Barrier | ops.Close) -> None:
        if isinstance(op, ops.Barrier) and op.opens:
            self._last_event = position
        for link, entry in self._links_at(position):
            to_host = link.shows & HOST_KINDS
            if to_host or (entry and entry[0].action and entry[1] in self._mapped):
                point = Point(link.target, link.tick, STAGE_BIT[NO_STAGE], own=link)
                self._touch(position, -link.second - 1, Touch(position, point))
            for key, write in list(self._unshown.items()) if to_host else ():
                assert write.use
                if self._meets(entry, write.use) and self._show(write, position, link, entry):
                    write.is_shown = True
                    if _holds(entry, write.use):
                        del self._unshown[key]

    def _show(self, write: Touch, position: int, link: Link, entry: ops.Entry | None) -> bool:
        """Whether a chain flushes `write`, or some part of it, and leads to the barrier to the host."""
        use = write.use
        assert use
        if write.is_awaited:  # the signal has flushed it
            return True
        if entry and entry[1] == use.resource:
            use = replace(use, spans=tuple(common_spans(list(entry[2]), use.spans)) or use.spans)
        naming = {
            each: _holds(named, use)
            for between in range(write.position, position + 1)
            for each, named in self._links_at(between)
            if named and self._meets(named, use)
        }
        links, end = self._recording.links, Point(link.source, link.tick, 0, own=link)
        if find_chain(links, need := Need(write.point, end, frozenset(each for each in naming if naming[each]))):
            self.needs.append(need)
        elif self._last_event > write.position or find_chain(links, Need(write.point, end, frozenset(naming))):
            self.guarded.append((write.position, position))
        else:
            return False
        return True

    def _wait(self, position: int, op: ops.Close) -> None:
        """A signal on all commands tells of its own queue's work, and needs no other dependency for that."""
        signalled = max(self._signals[each] for each in op.opens)
        is_whole = len(op.opens) == 1 and op.opens[0].scope is EVERYTHING
        direct = self._survey.submits[signalled].queue if is_whole else None
        host = Point(self._recording.tracks[position], self._recording.ticks[position + 1], STAGE_BIT[NO_STAGE])
        for key, touches in list(self._unawaited.items()):
            while touches and touches[0].position < signalled:
                point = touches[0].point
                if key[0] is not direct:
                    ordered = Need(Point(point.track, point.tick, point.stage, own=point.own), host)
                    if not find_chain(self._recording.links, ordered):
                        break
                    self.needs.append(ordered)
                    if point.kind and find_chain(self._recording.links, flushed := Need(point, host)):
                        self.needs.append(flushed)
                touches.popleft().is_awaited = True
            if not touches:
                del self._unawaited[key]

    def _links_at(self, position: int) -> Iterator[tuple[Link, ops.Entry | None]]:
        op, (first, end) = self._survey.trace[position], self._recording.ticks[position : position + 2]
        for number, link in enumerate(self._recording.links[first:end]):
            yield link, op.entries[number] if isinstance(op, ops.Barrier) and not link.is_global else None

    def _meets(self, entry: ops.Entry | None, use: ops.Use) -> bool:
        if entry is None:
            return True
        (heap, start, end), (other, low, high) = self._hull(*entry[1:]), self._hull(use.resource, use.spans)
        return heap == other and start < high and low < end

    def _hull_of(self, resource: int, spans: Spans) -> tuple[int | None, int, int]:
        """In its heap."""
        if (place := self._places.get(resource)) is None:
            return None, 0, 0
        if self._survey.resources[resource].aspects:
            return place.heap, place.offset, place.offset + place.size
        return place.heap, place.offset + min(spans)[0], place.offset + max(end for _, end in spans)


def _holds(entry: ops.Entry | None, use: ops.Use) -> bool:
    return entry is None or (entry[1] == use.resource and not without_spans(use.spans, entry[2]))
