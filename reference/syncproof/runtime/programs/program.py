"""An admitted plan, and how far it has run."""

import weakref
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from syncproof.runtime.backend import BarrierCall
from syncproof.runtime.backend.bindings import Bindings, copy_in
from syncproof.runtime.declaring.declaration import Declaration
from syncproof.runtime.errors import Refused, Stale
from syncproof.runtime.packets.reuse import Recordings
from syncproof.runtime.packets.steps import Step, Steps
from syncproof.runtime.programs.journal import Journal, Stopwatch
from syncproof.runtime.programs.planning import Assumptions
from syncproof.runtime.telemetry import Timings
from syncproof.runtime.timelines import Timelines
from syncproof.runtime.tracking.cells import Cells, Touch, index_touches
from syncproof.runtime.tracking.handoffs import Custody, Handoff, as_import
from syncproof.runtime.tracking.spelling import spelt_for_vulkan
from syncproof.runtime.waits import Decision, Frame, Waits
from syncproof_model.documents import (
    Barrier,
    Counts,
    InvalidInput,
    Plan,
    Receipt,
    ResolvedGraph,
    Resource,
    Wait,
    primary_queue,
)


class Program:
    """Valid for one generation and revision of its declaration, and one generation of the device."""

    def __init__(self, declaration: Declaration, graph: ResolvedGraph, plan: Plan, timelines: Timelines) -> None:
        self.declaration, self.graph, self.plan, self.timelines = declaration, graph, plan, timelines
        self.frames = 0
        """How many were wholly accepted, and so the number of the next."""
        self.attempts = 0
        """How many were begun at the next frame."""
        self.counts = Counts(0, 0, 0, 0, 0)
        """The waits of all accepted submissions."""
        self.broken: Frame | None = None
        """A frame that was partly accepted. The plan does not say what may follow one."""
        self.home = primary_queue(plan.queues) or plan.queues[0]
        """Where joins go that the plan does not have."""
        self.batches: dict[Step, tuple[Decision, Any]] = {}
        """The back end's submissions, for packets that differ from frame to frame in timeline values only."""
        self.journal: Journal | None = None
        self.stopwatch: Stopwatch | None = None
        self.assumptions: Assumptions | None = None
        """If the scheduler compiled its plan."""
        self.records_in_order = False
        """Whether callbacks run in the order of the graph's tasks, on one thread."""
        self.recordings = Recordings(timelines)
        weakref.finalize(self, self.recordings.forget).atexit = False
        self.bindings = Bindings(graph)
        self._declared = declaration.generation, declaration.revision
        self._handoffs = dict(declaration.handoffs)
        self._custody = Custody(timelines.generation)
        self._first_frame: Frame | None = None

        spelt = spelt_for_vulkan(graph, plan)
        lists = spelt.packet_lists()
        lists |= {"$.recovery": tuple(replace(p, waits=(), join=True) for p in spelt.recovery)}
        steps = {place: Steps(place, packets, declaration.callbacks, self._lower) for place, packets in lists.items()}
        self._first, self._recovery = steps["$.packets"], steps["$.recovery"]
        self._steady = steps.get("$.repeat.packets", self._first)
        self.waits = Waits(graph, plan, self._first, self._steady, timelines)

    @property
    def spent(self) -> bool:
        """Whether it has no next frame: its plan does not repeat, or a frame was partly accepted."""
        return bool(self.broken or (self.frames and not self.plan.repeat))

    def receipt(self) -> Receipt:
        if self.journal is None:
            raise Refused("this program keeps no receipt: admit it with receipt=True")
        return self.journal.receipt()

    def take_receipt(self) -> Receipt:
        """The receipt, after which all frames but the opening ones are forgotten, so that memory stays flat.

        A receipt starts at frame 0. So the next one has the opening frames again, followed at once by the new frames:
        one steady frame leaves the same coverage as any other.
        """
        receipt = self.receipt()
        assert self.journal
        self.journal.forget(range(self.waits.opening, self.frames))
        return receipt

    def timings(self) -> Timings:
        """Of the latest frames that the scheduler has seen finish."""
        if self.stopwatch is None:
            raise Refused("this program is not timed: admit it with timestamps=True")
        return Timings(tuple(self.stopwatch.frames))

    def remainder(self) -> Plan:
        """What the driver did not accept of the frame that broke, as a plan to run once the rest has finished.

        Its only frame has the number 0, so each double-buffered resource must be bound with the current copy first.
        """
        if (frame := self.broken) is None:
            raise Refused("no frame of this program was partly accepted")

        def is_open(wait: Wait) -> bool:
            ours = wait.value and not wait.frames_ago and not wait.outside
            return bool(ours) and frame.values[frame.steps.meeting(wait).index] is None

        left = [step.packet for step in frame.steps.steps if frame.values[step.index] is None]
        packets = tuple(replace(packet, waits=tuple(filter(is_open, packet.waits))) for packet in left)
        return replace(self.plan, packets=packets, repeat=None)

    def others_backlog(self) -> dict[str, float]:
        """How far each queue is behind, without this program's own frames."""
        backlog, accepted = self.timelines.backlog(), self.timelines.accepted
        finished = {queue: accepted[queue] - behind for queue, behind in backlog.items()}
        for frame in self.waits.history:
            for step, value in zip(frame.steps.steps, frame.values, strict=True):
                if value and value > finished[step.queue]:
                    backlog[step.queue] -= 1
        return backlog

    def reuse_key(self, given: Hashable) -> Hashable:
        return (given, self.bindings.identity(self.frames)) if self._first.has_runs else None

    def require_runnable(self, declared: tuple[int, int]) -> None:
        if declared != self._declared:
            raise Stale("the declaration has changed since this program was admitted: admit it again")
        if self.spent:
            why = "a frame of it was partly accepted" if self.broken else "it has run, and its plan has no `repeat`"
            raise Stale(f"this program is spent, because {why}: admit the declaration again")

    def require_custody(self, resources: Mapping[str, Any]) -> None:
        """What it imports must still be as handed over, and what it has handed over is no longer its own."""
        for name, handoff in () if self.frames else self._handoffs.items():
            handoff.require_current(self.timelines.generation)
            if handoff.native is not None and resources.get(name) is not handoff.native:
                raise InvalidInput(f"{name!r} is not bound to the object that its handoff describes")
        for name, native in self._custody.taken:
            if any(copy_in(resources.get(name), copy, False) is native for copy in (0, 1)):
                raise Stale(f"{name!r} was handed over to another program, which has used it since")

    def new_frame(self, recovery: bool = False) -> Frame:
        steps = self._recovery if recovery else self._steady if self.frames else self._first
        return Frame(self.frames, self.timelines.generation, steps, [None] * len(steps.steps), {}, recovery)

    def conclude(self, frame: Frame) -> bool:
        """Note how an attempt ended. Returns whether anything was accepted."""
        rejected = frame.values.count(None)
        if rejected and rejected == len(frame.values):
            return False
        self._custody.acceptances += 1
        for handoff in () if self.frames else self._handoffs.values():
            handoff.take()
        if rejected:
            self.broken = frame
        else:
            self._first_frame = self._first_frame or frame
            self.waits.history.append(frame)
            self.frames, self.attempts = self.frames + 1, 0
        return True

    def must_finish_first(self) -> Mapping[str, int]:
        """Before it submits frame n, the host waits for all the work of frame n - in_flight."""
        repeat = self.plan.repeat
        return self.waits.history[-repeat.in_flight].highest if repeat and self.frames >= repeat.in_flight else {}

    def hand_over(self, name: str, copy: int, salvage: bool) -> Handoff:
        graph = self.graph
        resource = graph.resources[graph.resource_index[name]] if name in graph.resource_index else None
        if resource is None or resource.kind == "domain" or copy not in (0, 1):
            raise InvalidInput(f"the graph has no buffer or image {name!r} that it could hand over")
        if resource.lifetime in ("transient", "swapchain") and not resource.final:
            raise InvalidInput(f"{name!r} is {resource.lifetime}, so the plan does not keep its contents")
        cells, finished = self._cells_of(resource, copy)
        if not finished and not salvage:
            raise Refused(f"not all the packets that use {name!r} were accepted, so its handoff would be partial")
        imported, completions = as_import(resource, cells, self.home.family, partial(self.timelines.join, self.home.id))
        native = copy_in(self.bindings.current.get(name), copy, previous=False)
        return Handoff(imported, completions, native, self._custody, self._custody.acceptances)

    def _cells_of(self, resource: Resource, copy: int) -> tuple[Cells, bool]:
        """The state of one copy of a resource, and whether every packet that touches it was accepted.

        A steady frame sets a cell's state to a constant or leaves it alone, so the first frame and the last two do.
        """
        recent = [frame for frame in list(self.waits.history)[-2:] if frame.number]
        touches = [
            (frame, index, spans, touch)
            for frame in filter(None, [self._first_frame, *recent, self.broken])
            for index, spans, touch in self._touches[frame.steps].get(resource.id, ())
            if resource.lifetime != "double_buffered" or copy_in((0, 1), frame.number, touch.previous) == copy
        ]
        cells = Cells(self.graph, resource)
        families = {queue.id: queue.family for queue in self.plan.queues}
        for frame, index, spans, touch in touches:
            if (value := frame.values[index]) is not None:
                queue = frame.steps.steps[index].queue
                cells.apply(spans, touch, families.get(queue), (queue, value))
        return cells, all(frame.values[index] is not None for frame, index, _, _ in touches)

    def _lower(self, barriers: tuple[Barrier, ...]) -> BarrierCall:
        call = self.timelines.backend.lower(self.graph, barriers)
        self.bindings.watch(call, barriers)
        return call

    @cached_property
    def _touches(self) -> Mapping[Steps, Mapping[str, Sequence[Touch]]]:
        return {
            kind: index_touches(self.graph, [s.packet for s in kind.steps], [step.index for step in kind.order])
            for kind in {self._first, self._steady}
        }
