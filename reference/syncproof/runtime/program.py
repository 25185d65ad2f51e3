"""An admitted plan, and how far it has run.

A plan's signal values start again in each frame, and several programs share the scheduler's timelines. So each accepted
packet simply takes its queue's next value, and a planned wait is traced to the packet that meets it.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import msgspec
from msgspec.structs import replace

from syncproof.runtime import elision
from syncproof.runtime.backend import BarrierCall
from syncproof.runtime.bindings import Bindings, copy_in
from syncproof.runtime.carry import Cells, Touch, index_touches
from syncproof.runtime.declaration import Declaration
from syncproof.runtime.elision import BEFORE, Coverage, Line, Moment, Need
from syncproof.runtime.errors import Refused, Stale
from syncproof.runtime.handoffs import Custody, Handoff, as_import
from syncproof.runtime.journal import Journal, Stopwatch
from syncproof.runtime.steps import Step, Steps
from syncproof.runtime.telemetry import Timings
from syncproof.runtime.timelines import Timelines, Token
from syncproof_model import documents
from syncproof_model.documents import (
    HOST_QUEUE,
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


class Frame(msgspec.Struct, frozen=True, eq=False):
    """What the driver has accepted of one frame."""

    number: int
    generation: int
    steps: Steps
    values: list[int | None]
    """For each packet, the value that it signals; None if it is not accepted."""
    highest: dict[str, int]

    @property
    def tokens(self) -> tuple[Token, ...]:
        """The last on each queue. When these are complete, so is the frame."""
        return tuple(Token(queue, value, self.generation) for queue, value in self.highest.items())

    def token_of(self, task: str) -> Token:
        step = self.steps.by_task.get(task)
        if step is None or (value := self.values[step.index]) is None:
            raise Refused(f"task {task!r} was not accepted in frame {self.number}, so it has no token")
        return Token(step.queue, value, self.generation)


class Program:
    """Valid for one generation and revision of its declaration, and one generation of the device."""

    def __init__(self, declaration: Declaration, graph: ResolvedGraph, plan: Plan, timelines: Timelines) -> None:
        self.declaration, self.graph, self.plan, self.timelines = declaration, graph, plan, timelines
        self.home = primary_queue(plan.queues) or plan.queues[0]
        """Where joins go that the plan does not have."""
        self.frames = 0
        """How many were wholly accepted, and so the number of the next."""
        self.attempts = 0
        """How many were begun at the next frame."""
        self.counts = Counts(0, 0, 0, 0, 0)
        """The waits of all accepted submissions."""
        self.barriers_suffice = False
        self.journal: Journal | None = None
        self.stopwatch: Stopwatch | None = None
        self.bindings = Bindings(graph)
        self.handoffs = dict(declaration.handoffs)
        self.custody = Custody(timelines.generation)
        self.broken: Frame | None = None
        """A frame that was partly accepted. The plan does not say what may follow one."""
        self.signalled: dict[str, tuple[Frame, Step]] = {}
        """The last accepted packet with a signal, on each queue."""
        self._declared = declaration.generation, declaration.revision

        lists = plan.packet_lists() | {"$.recovery": [replace(p, waits=(), join=True) for p in plan.recovery]}
        steps = {place: Steps(place, packets, declaration.callbacks, self._lower) for place, packets in lists.items()}
        self._first, self.recovery = steps["$.packets"], steps["$.recovery"]
        self._steady = steps.get("$.repeat.packets", self._first)
        self._opening: list[Frame] = []
        self._reach = self._find_reach()
        self._history: deque[Frame] = deque(maxlen=self._reach)
        self._outside: dict[str, list[int]] = {}
        for completion in sorted(graph.completions.values(), key=lambda completion: completion.value):
            self._outside.setdefault(completion.queue, []).append(completion.value)
        self.inherited = tuple(
            documents.Coverage(queue.id, Wait(other, value, outside=True))
            for queue in plan.queues
            for other, value in list(timelines.coverage[queue.id].items())
            if other in self._outside
        )
        """What earlier graphs had waited for, of the queues whose outside work this one needs."""
        self.coverage: dict[str, Coverage] = self._initial_coverage()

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
        self.journal.forget(range(self._reach + 2, self.frames))
        return receipt

    def timings(self) -> Timings:
        """Of the latest frames that the scheduler has seen finish."""
        if self.stopwatch is None:
            raise Refused("this program is not timed: admit it with timestamps=True")
        return Timings(tuple(self.stopwatch.frames))

    def require_runnable(self, declared: tuple[int, int]) -> None:
        if declared != self._declared:
            raise Stale("the declaration has changed since this program was admitted: admit it again")
        if self.spent:
            why = "a frame of it was partly accepted" if self.broken else "it has run, and its plan has no `repeat`"
            raise Stale(f"this program is spent, because {why}: admit the declaration again")

    def require_custody(self, resources: Mapping[str, Any]) -> None:
        """What it imports must still be as handed over, and what it has handed over is no longer its own."""
        for name, handoff in () if self.frames else self.handoffs.items():
            handoff.require_current(self.timelines.generation)
            if handoff.native is not None and resources.get(name) is not handoff.native:
                raise InvalidInput(f"{name!r} is not bound to the object that its handoff describes")
        for name, native in self.custody.taken:
            if any(copy_in(resources.get(name), copy, False) is native for copy in (0, 1)):
                raise Stale(f"{name!r} was handed over to another program, which has used it since")

    def new_frame(self, steps: Steps | None = None) -> Frame:
        steps = steps or (self._steady if self.frames else self._first)
        return Frame(self.frames, self.timelines.generation, steps, [None] * len(steps.steps), {})

    def conclude(self, frame: Frame) -> bool:
        """Note how an attempt ended. Returns whether anything was accepted."""
        rejected = frame.values.count(None)
        if rejected and rejected == len(frame.values):
            return False
        self.custody.acceptances += 1
        for handoff in () if self.frames else self.handoffs.values():
            handoff.take()
        if rejected:
            self.broken = frame
        else:
            self._opening = self._opening or [frame]
            self._history.append(frame)
            self.frames, self.attempts = self.frames + 1, 0
        return True

    def beyond_signals(self) -> dict[str, int]:
        """The accepted work that a join on the plan's signals would miss."""
        whole = {queue: frame.values[step.index] for queue, (frame, step) in self.signalled.items() if not step.early}
        return {queue: value for queue, value in self.timelines.accepted.items() if value != whole.get(queue, 0)}

    def must_finish_first(self) -> Mapping[str, int]:
        """Before it submits frame n, the host waits for all the work of frame n - in_flight."""
        repeat = self.plan.repeat
        return self._history[-repeat.in_flight].highest if repeat and self.frames >= repeat.in_flight else {}

    def waits_of(self, frame: Frame, step: Step) -> tuple[Sequence[Need], Counts]:
        """The waits that must reach the driver, for a packet whose producers are accepted, and the account of all."""
        needs = [self._need(frame, wait) for wait in step.packet.waits if wait.frames_ago <= frame.number]
        if step.packet.join:
            for queue, (source, producer) in self.signalled.items():
                if queue != step.queue and (signal := producer.packet.signal):
                    wait = Wait(queue, signal.value, frames_ago=frame.number - source.number)
                    needs.append(_met_by(wait, source, producer))
        emitted, counts = elision.elide(step.queue, needs, self.coverage[step.queue], self.barriers_suffice)
        if frame.steps is self.recovery:  # it follows all that was accepted, and must not wait for anything else
            own = len(self.plan.recovery[step.index].waits)
            counts = replace(counts, planned=counts.planned + own, merged=counts.merged + own)
        return emitted, counts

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
        return Handoff(imported, completions, native, self.custody, self.custody.acceptances)

    def _cells_of(self, resource: Resource, copy: int) -> tuple[Cells, bool]:
        """The state of one copy of a resource, and whether every packet that touches it was accepted.

        A steady frame sets a cell's state to a constant or leaves it alone, so the first frame and the last two do.
        """
        recent = [frame for frame in list(self._history)[-2:] if frame.number]
        touches = [
            (frame, index, spans, touch)
            for frame in (*self._opening, *recent, *filter(None, [self.broken]))
            for index, spans, touch in self._touches[frame.steps].get(resource.id, ())
            if resource.lifetime != "double_buffered" or copy_in((0, 1), frame.number, touch.previous) == copy
        ]
        cells = Cells(self.graph, resource, [span for _, _, spans, _ in touches for span in spans])
        families = {queue.id: queue.family for queue in self.plan.queues}
        for frame, index, spans, touch in touches:
            if (value := frame.values[index]) is not None:
                queue = frame.steps.steps[index].queue
                cells.apply(spans, touch, queue, families.get(queue), value)
        return cells, all(frame.values[index] is not None for frame, index, _, _ in touches)

    def _need(self, frame: Frame, wait: Wait) -> Need:
        if wait.outside or not wait.value:
            completions = self._outside.get(wait.queue, []) if wait.outside else []
            value = completions[met - 1] if (met := bisect_right(completions, wait.value)) else 0
            return Need(wait, (wait.queue, wait.outside), (BEFORE, value), value, False, "ALL_COMMANDS" in wait.stages)
        source = self._history[-wait.frames_ago] if wait.frames_ago else frame
        return _met_by(wait, source, source.steps.meeting(wait))

    def _lower(self, barriers: tuple[Barrier, ...]) -> BarrierCall:
        call = self.timelines.backend.lower(self.graph, barriers)
        self.bindings.watch(call, barriers)
        return call

    def _find_reach(self) -> int:
        """How many frames back anything looks. Checks on the way that those frames signal what is waited for."""
        repeat = self.plan.repeat
        steps = self._steady.steps if repeat else ()
        backward = [wait for step in steps for wait in step.packet.waits if wait.frames_ago and wait.value]
        for wait in backward:
            self._first.meeting(wait)
            self._steady.meeting(wait)
        return min(max(2, repeat.in_flight if repeat else 0, *(wait.frames_ago for wait in backward)), 2**62)

    def _initial_coverage(self) -> dict[str, Coverage]:
        coverage: dict[str, dict[Line, Moment]] = {queue: {} for queue in (HOST_QUEUE, *self.timelines.accepted)}
        for entry in self.inherited:
            coverage[entry.queue][entry.wait.queue, True] = BEFORE, entry.wait.value
        return dict(coverage)

    @cached_property
    def _touches(self) -> Mapping[Steps, Mapping[str, Sequence[Touch]]]:
        return {
            kind: index_touches(self.graph, [s.packet for s in kind.steps], [i for wave in kind.waves for i in wave])
            for kind in {self._first, self._steady}
        }


def _met_by(wait: Wait, source: Frame, producer: Step) -> Need:
    value = source.values[producer.index]
    assert value is not None, "a packet is submitted only after its producers are accepted"
    whole = not producer.early and "ALL_COMMANDS" in wait.stages
    return Need(wait, (wait.queue, False), (source.number, wait.value), value, producer.early, whole)
