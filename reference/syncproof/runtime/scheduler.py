"""The scheduler: it admits graphs, runs their frames, and recovers when one fails halfway."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self

from syncproof.compiler import Options
from syncproof.compiler.feedback import TimingHistory
from syncproof.runtime.attempts.attempt import Attempt
from syncproof.runtime.backend import Backend, Semaphore
from syncproof.runtime.declaring.declaration import Declaration
from syncproof.runtime.declaring.recorder import FrameScope
from syncproof.runtime.errors import Refused, Rejected, Stale
from syncproof.runtime.interrupts import Interrupts
from syncproof.runtime.programs import admission
from syncproof.runtime.programs.journal import Journal, Stamp, Stopwatch
from syncproof.runtime.programs.planning import Planner, opted_in
from syncproof.runtime.programs.program import Program
from syncproof.runtime.timelines import Action, Timelines, Token
from syncproof.runtime.tracking.handoffs import Handoff
from syncproof.runtime.waits import Frame
from syncproof_model.documents import InvalidInput, Plan, ResolvedGraph, Unavailable


class Scheduler:
    """Runs one frame at a time on a back end, which it owns. Close it, or use it in a `with`.

    `workers` threads record packets and submit to independent queues; with none, the caller does. No wait, for the
    device or for a worker, lasts longer than `timeout` seconds. `history` sets the margins of timing feedback.
    """

    def __init__(
        self, backend: Backend, *, workers: int = 0, timeout: float = 30.0, history: TimingHistory | None = None
    ) -> None:
        if workers < 0 or not 0 < timeout < threading.TIMEOUT_MAX:
            raise InvalidInput("`workers` cannot be negative, and `timeout` must be positive and finite")
        self._timelines = Timelines(_checked(backend), timeout)
        self._planner = Planner(self._timelines, history or TimingHistory())
        self._workers = ThreadPoolExecutor(workers, "syncproof") if workers else None
        self._interrupts = Interrupts()
        self._gate = threading.Lock()
        """Held from the beginning of an attempt until it resolves, and never waited for."""
        self._unrecovered: Attempt | None = None
        self._recovered: Mapping[str, int] = {}
        self._have_run: weakref.WeakSet[Declaration] = weakref.WeakSet()
        self._closed = False

    @property
    def suspended(self) -> bool:
        return self._timelines.suspension is not None

    @property
    def seconds_waited(self) -> float:
        """For how long the host has been blocked on this device."""
        return self._timelines.seconds_waited

    def admit(
        self,
        declaration: Declaration,
        plan: Plan | None = None,
        options: Options | None = None,
        *,
        receipt: bool = False,
        timestamps: bool = False,
        variant: Hashable = None,
        checker: admission.Checker | None = None,
    ) -> Program:
        """The one way in. Without `plan`, the declaration is compiled with `options` for the back end's queues.

        A packet's wait for its own queue is elided only if `checker` finds the plan right without such waits.
        Timing feedback keeps a history for each `variant`: whatever else decides durations, such as the resolution.
        """
        self._timelines.require_running()
        planner, options = self._planner, options or Options()
        assumptions = None

        def make_plan(graph: ResolvedGraph) -> Plan:
            nonlocal assumptions
            made, assumptions = (plan, None) if plan else planner.compile(graph, options, variant)
            return made

        program = admission.admit(declaration, self._timelines, make_plan, checker)
        program.assumptions, program.records_in_order = assumptions, not options.reorder
        if receipt:
            program.journal = Journal(program.waits.inherited)
        if (learning := opted_in(program.graph)) or timestamps:
            program.stopwatch = Stopwatch(partial(planner.learn, learning, variant))
        return program

    def review(self, program: Program) -> Options | None:
        """Between frames: the options to admit its graph with anew, if timing feedback or other work asks for that."""
        self._require_current(program)
        planner, assumed = self._planner, program.assumptions
        if assumed is None or self.suspended:
            return None
        if planner.samples_at(assumed, program.frames) and (
            options := planner.new_loads(assumed, program.others_backlog())
        ):
            return options
        return planner.new_routes(assumed)

    def execute(
        self,
        program: Program,
        resources: Mapping[str, Any] | None = None,
        *,
        after: Iterable[Token] = (),
        context: Any = None,
        retries: int = 0,
        reuse: Hashable = None,
    ) -> Frame:
        """Record and submit the next frame. If that fails with nothing accepted, the same frame can be tried again.

        `resources` maps ids to native objects, and defaults to the last frame's. The frame's work follows `after`.
        A packet that the driver rejects is offered `retries` more times. Reusable tasks record again for each new
        `reuse`, which stands for whatever else decides their commands.
        """
        with self._interrupts:
            try:
                return self._begin(program, resources, after, context, reuse).run(retries)
            except Rejected:
                self.recover()
                raise

    def begin(
        self,
        program: Program,
        resources: Mapping[str, Any] | None = None,
        *,
        after: Iterable[Token] = (),
        context: Any = None,
    ) -> Attempt:
        """Start an attempt at the next frame, to be recorded and submitted by hand. It freezes the declaration."""
        attempt = None
        try:
            with self._interrupts:
                attempt = self._begin(program, resources, after, context)
        except BaseException:
            if attempt:  # a Ctrl-C that was held back; the caller will never see the attempt
                attempt.transaction.end("abandoning")
            raise
        return attempt

    def recover(self) -> None:
        """After a partly accepted frame, join all that was accepted. Any later frame does this first by itself.

        The plan's recovery packets run, or an empty one if it has none. If that fails, the scheduler is suspended.
        """
        with self._gated():
            pass

    def recreate(self, backend: Backend) -> None:
        """Go on with a new back end, and close the old one. Every program, token and handoff becomes stale."""
        if self._closed or backend is self._timelines.backend:
            raise Refused("`recreate` needs an open scheduler and a new back end")
        replacement = Timelines(_checked(backend), self._timelines.timeout)
        self._retire()
        self._timelines, self._unrecovered, self._recovered = replacement, None, {}
        self._planner.history.clear()
        self._planner = Planner(replacement, self._planner.history)

    def submit_outside(
        self,
        queue: str,
        record: Callable[[Any], object] | None = None,
        *,
        value: int | None = None,
        after: Iterable[Token] = (),
        waits: Iterable[Semaphore] = (),
        signals: Iterable[Semaphore] = (),
    ) -> Token:
        """Submit work that is in no graph; `record` gets a command buffer. A graph names it as a `Completion`."""
        with self._gated():
            timelines = self._timelines
            if queue not in timelines.accepted:
                raise InvalidInput(f"the device has no queue {queue!r}")
            value = timelines.value_for(queue, value)
            timelines.reclaim()
            waits = [*waits, *timelines.waits_for(timelines.values_of(after))]
            return timelines.submit_alone(queue, record, value, waits, list(signals))

    def handoff(self, program: Program, name: str, *, copy: int = 0, salvage: bool = False) -> Handoff:
        """The accepted state of a resource, for `Declaration.add_import`. `copy` picks one of a double-buffered pair.

        If a failed frame left its work on the resource half done, this is refused unless `salvage` is set.
        """
        self._require_current(program)
        with self._gated():
            return program.hand_over(name, copy, salvage)

    def frontier(self) -> tuple[Token, ...]:
        """The last accepted submission of each queue."""
        return self._timelines.frontier()

    def wait(self, *tokens: Token, timeout: float | None = None) -> None:
        self._require_open()
        self._timelines.catch_up(self._timelines.values_of(tokens), timeout)
        self._timelines.reclaim()

    def wait_idle(self) -> None:
        self.wait(*self.frontier())

    def is_complete(self, *tokens: Token) -> bool:
        self._require_open()
        return self._timelines.is_complete(self._timelines.values_of(tokens))

    def collect(self) -> None:
        """Free what the device has finished with, without waiting. Each frame does this too."""
        self.is_complete(*self.frontier())
        self._timelines.reclaim()

    def defer(self, action: Action) -> None:
        """Run `action` once the device has finished all that was accepted so far, and any frame being attempted."""
        if self._closed:
            action()
        else:
            self._timelines.defer(action)

    def close(self) -> None:
        """Wait for the device, run what was deferred, and close the back end. After `TimedOut`, nothing is freed."""
        if not self._closed:
            self._retire()
            self._closed, self._timelines.suspension = True, "it is closed"
            if self._workers:
                self._workers.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(
        self,
        program: Program,
        resources: Mapping[str, Any] | None,
        after: Iterable[Token],
        context: Any,
        reuse: Hashable = None,
    ) -> Attempt:
        self._require_current(program)
        self._enter_gate()
        declared = program.declaration.freeze()
        try:
            program.require_runnable(declared)
            scope = self._open_frame(program, resources, after, context)
            scope.reuse = program.reuse_key(reuse)
            stamp = Stamp(program.frames, program.attempts)
            program.attempts += 1
            return Attempt(program, program.new_frame(), stamp, scope, self._workers, self._interrupts, self._resolved)
        except BaseException:
            program.declaration.thaw()
            self._gate.release()
            raise

    def _open_frame(
        self, program: Program, resources: Mapping[str, Any] | None, after: Iterable[Token], context: Any
    ) -> FrameScope:
        """Everything that can fail before a command is recorded."""
        timelines = self._timelines
        resources = program.bindings.current if resources is None else resources
        program.require_custody(resources)
        followed = timelines.values_of(after)
        if not program.frames:  # its plan takes the resources to be idle
            earlier = timelines.accepted if program.declaration in self._have_run else self._recovered
            followed = dict(sorted([*followed.items(), *earlier.items()]))
        timelines.wait(program.must_finish_first())
        timelines.reclaim()
        program.bindings.bind(resources, program.frames)
        return FrameScope(program.frames, program.bindings.current, context, followed)

    def _resolved(self, attempt: Attempt) -> None:
        program = attempt.program
        if program.conclude(attempt.frame):
            self._have_run.add(program.declaration)
            self._planner.frames += 1
        self._unrecovered = attempt if program.broken else None
        program.declaration.thaw()
        self._gate.release()

    def _recover(self, failed: Attempt) -> None:
        timelines, self._unrecovered = self._timelines, None
        try:
            failed.recover()
        except BaseException as error:
            timelines.suspension = timelines.suspension or f"recovery failed ({error!r}); call `recreate`"
            raise
        self._recovered = dict(timelines.accepted)

    def _retire(self) -> None:
        if not self._gate.acquire(blocking=False):
            raise Refused("a frame is being attempted")
        try:
            self._timelines.close()
        finally:
            self._gate.release()

    def _require_current(self, program: Program) -> None:
        if program.timelines is not self._timelines:
            raise Stale("this program is from a device that was recreated, or from another scheduler")

    def _require_open(self) -> None:
        if self._closed:
            raise Refused("the scheduler is closed")

    def _enter_gate(self) -> None:
        """Nothing is submitted after a partly accepted frame before its recovery."""
        if not self._gate.acquire(blocking=False):
            raise Refused("a frame is being attempted")
        try:
            self._timelines.require_running()
            if self._unrecovered:
                self._recover(self._unrecovered)
        except BaseException:
            self._gate.release()
            raise

    @contextlib.contextmanager
    def _gated(self) -> Iterator[None]:
        with self._interrupts:
            self._enter_gate()
            try:
                yield
            finally:
                self._gate.release()


def _checked(backend: object) -> Backend:
    if not isinstance(backend, Backend):
        raise Unavailable(f"{backend!r} is not a back end. Vulkan is the only provider: pass VulkanBackend(device).")
    return backend
