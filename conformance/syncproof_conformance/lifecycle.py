"""A Hypothesis state machine that drives the reference runtime through any sequence of calls and faults.

It declares, compiles, records, submits, rejects, raises, retries, resets, recovers, loses the device and recreates it,
also at the wrong times, on the simulated back end. The model judges every receipt. The machine itself checks what a
receipt cannot show: which calls are refused, what callbacks hear, and that nothing is freed early or left behind.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from syncproof.compiler import Options
from syncproof.runtime import (
    Attempt,
    Callbacks,
    Declaration,
    DeviceLost,
    Program,
    Refused,
    Rejected,
    Scheduler,
    Stale,
    Suspended,
)
from syncproof.runtime.backend.simulated import SimulatedBackend, failing
from syncproof.runtime.simulation import stand_ins
from syncproof_model.documents import TOPOLOGIES, Graph, Resource, Task, Use
from syncproof_model.fast import check

_TOPOLOGY = TOPOLOGIES["discrete"]
_RESOURCES = (
    Resource("owned", "buffer", 64, lifetime="persistent"),
    Resource("shared", "buffer", 64, lifetime="persistent", sharing="concurrent"),
    Resource("image", "image", format="R8G8B8A8_UNORM", extent=(4, 4, 1)),
)
_USES = [Use(r.id, "COPY", (access,)) for r in _RESOURCES for access in ("TRANSFER_WRITE", "TRANSFER_READ")]

tasks = st.tuples(st.sampled_from([queue.id for queue in _TOPOLOGY.queues]), st.sampled_from(_USES))
in_flights = st.sampled_from([2, 1, 3, None])
small = st.integers(0, 5)


def check_lifecycle(seed: int, examples: int = 100, shrink: bool = True) -> str | None:
    """None if the runtime passes; otherwise what went wrong, and the shrunk steps that lead to it."""
    settings = hypothesis.settings(
        max_examples=examples,
        stateful_step_count=25,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink][: 1 + shrink],
    )
    seeded = hypothesis.seed(seed)(type("Lifecycle", (Lifecycle,), {}))  # a subclass, since the seed is set on it
    try:
        run_machine(seeded, settings=settings)
    except Exception as error:
        return "\n".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])
    return None


class Planted(Exception):
    """What a callback raises on request."""


class Lifecycle(RuleBasedStateMachine):
    def __init__(self) -> None:
        super().__init__()
        self.backend = SimulatedBackend(_TOPOLOGY)
        self.scheduler = Scheduler(self.backend)
        self.declaration = Declaration(Graph(_RESOURCES, ()))
        self.resources = stand_ins(self.declaration.graph)
        self.program: Program
        self.attempt: Attempt | None = None
        self.outdated = self.unjudged = self.raised = False
        self.heard: Counter[tuple[str, str]] = Counter()
        """How often each task's callbacks have run in this attempt."""
        self.fuse: int | None = None
        """How many more callbacks return before one raises."""

    @initialize(first=st.lists(tasks, min_size=3, max_size=6), in_flight=in_flights, recovery=st.booleans())
    def start(self, first: list[tuple[str, Use]], in_flight: int | None, recovery: bool) -> None:
        for task in first:
            self.declare(task, hooked=False)
        if recovery:
            self.declaration.add_task(Task("mend", recovery=True))
        self.compile(in_flight)

    @rule(task=tasks, hooked=st.booleans())
    def declare(self, task: tuple[str, Use], hooked: bool) -> None:
        name = f"t{len(self.declaration.graph.tasks)}"
        callbacks = Callbacks(
            lambda _: self._hear(name, "record"),
            lambda _: self._hear(name, "accepted"),
            lambda: self._hear(name, "discarded"),
            (lambda _: self._hear(name, "hook")) if hooked else None,
        )
        self._change(partial(self.declaration.add_task, Task(name, (task[1],), queue=task[0]), callbacks))

    @rule(first=st.lists(tasks, max_size=4))
    def reset(self, first: list[tuple[str, Use]]) -> None:
        self._change(self.declaration.reset)
        if not self.attempt:
            for resource in _RESOURCES:
                self.declaration.add(resource)
            for task in first:
                self.declare(task, hooked=False)

    @precondition(lambda self: not self.attempt)
    @rule(in_flight=in_flights)
    def compile(self, in_flight: int | None) -> None:
        with _refused_if(self.scheduler.suspended, Suspended):
            self.program = self.scheduler.admit(self.declaration, options=Options(in_flight=in_flight), receipt=True)
            self.outdated = False

    @rule()
    def begin(self) -> None:
        stuck = self.attempt or self.outdated or self.program.spent or self.scheduler.suspended
        with _refused_if(bool(stuck)):
            self.attempt = self.scheduler.begin(self.program, self.resources)
            self.heard.clear()
            self.raised = False

    @precondition(lambda self: self.attempt)
    @rule(packet=small)
    def record(self, packet: int) -> None:
        assert self.attempt
        with self._failing(), _refused_if(self.attempt.transaction.tasks.states[packet : packet + 1] != ["declared"]):
            self.attempt.record(packet)

    @precondition(lambda self: self.attempt)
    @rule(packet=small, rejections=st.integers(0, 2), retries=st.integers(0, 1))
    def submit(self, packet: int, rejections: int, retries: int) -> None:
        assert self.attempt
        states, producers = self.attempt.transaction.tasks.states, self.attempt.frame.steps.producers
        ready = states[packet : packet + 1] == ["recorded"] and all(states[p] == "accepted" for p in producers[packet])
        script = {("submit", ordinal): Rejected() for ordinal in range(rejections)}
        with self._failing(script), _refused_if(not ready):
            self.attempt.submit(packet, retries)
            assert rejections <= retries, "a rejected packet gave a token"

    @rule(
        frames=st.integers(1, 3),
        fault=st.none() | st.tuples(st.sampled_from([Rejected, DeviceLost]), small),
        fuse=st.none() | st.integers(0, 12),
        retries=st.integers(0, 1),
    )
    def run(self, frames: int, fault: tuple[type[Exception], int] | None, fuse: int | None, retries: int) -> None:
        """Finish the open attempt, or run whole frames, the last of them with a fault."""
        if not self.attempt and (self.outdated or self.program.spent):
            self.compile(self.program.plan.repeat and self.program.plan.repeat.in_flight)
        for left in reversed(range(frames)):
            if not self.attempt:
                self.begin()
            if self.attempt:
                self.fuse = None if left else fuse
                with self._failing({("submit", fault[1]): fault[0]()} if fault and not left else {}):
                    self.attempt.record()
                    self.attempt.submit_all(retries)
                    self.attempt.discard()  # an empty frame has no last acceptance to end it
        self.fuse = None

    @precondition(lambda self: self.attempt)
    @rule(fuse=st.none() | small)
    def discard(self, fuse: int | None) -> None:
        assert self.attempt
        self.fuse = fuse
        with self._failing():
            self.attempt.discard()
        self.fuse = None

    @precondition(lambda self: not self.attempt and not self.scheduler.suspended)
    @rule(rejected=st.booleans())
    def recover(self, rejected: bool) -> None:
        with self._failing({("submit", 0): Rejected()} if rejected else {}):
            try:
                self.scheduler.recover()
            except Rejected:
                assert self.scheduler.suspended, "a rejected recovery did not suspend the scheduler"

    @precondition(lambda self: self.attempt or self.scheduler.suspended)
    @rule()
    def recreate(self) -> None:
        tokens, old = self.scheduler.frontier(), self.backend
        with _refused_if(self.attempt is not None):
            self.scheduler.recreate(backend := SimulatedBackend(_TOPOLOGY))
            self.backend, self.outdated = backend, True
            assert old.closed and not old.lists, "the old back end was left open, or holds command lists"
            with _refused_if(bool(tokens), Stale):
                self.scheduler.wait(*tokens)

    @invariant()
    def the_model_accepts_the_receipt(self) -> None:
        if self.unjudged and not self.attempt:
            self.unjudged = False
            verdict = check(self.program.graph, self.program.plan, self.program.receipt())
            assert verdict.ok, "; ".join(f"{found.rule}: {found.message}" for found in verdict.violations)

    def teardown(self) -> None:
        if self.attempt:
            self.attempt.discard()
        self.scheduler.close()
        assert not self.backend.lists, "command lists were never released"

    def _hear(self, task: str, what: str) -> None:
        self.heard[task, what] += 1
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                self.fuse, self.raised = None, True
                raise Planted

    def _change(self, change: Callable[[], object]) -> None:
        before = self.declaration.generation, self.declaration.revision, self.declaration.graph
        with _refused_if(self.attempt is not None):
            change()
            self.outdated = True
        after = self.declaration.generation, self.declaration.revision, self.declaration.graph
        assert (before == after) == (self.attempt is not None), "a refused change had an effect, or a real one had none"

    @contextlib.contextmanager
    def _failing(self, script: Mapping[tuple[str, int], Exception] | None = None) -> Iterator[None]:
        """Run with these faults. Any that happens must end the attempt."""
        self.backend.fault, self.unjudged = failing(script or {}), True
        failed = False
        try:
            yield
        except (Planted, Rejected, DeviceLost) as error:
            failed, self.raised = True, self.raised or isinstance(error, DeviceLost)
        finally:
            self.backend.fault = failing({})
        if self.attempt and (failed or self.attempt.transaction.state != "active"):
            attempt, self.attempt = self.attempt, None
            self._require_ended_once(attempt)

    def _require_ended_once(self, attempt: Attempt) -> None:
        assert attempt.transaction.state == "resolved", "a failure left the attempt open"
        for step, value in zip(attempt.frame.steps.steps, attempt.frame.values, strict=True):
            for task in step.tasks:
                accepted, discarded = self.heard[task, "accepted"], self.heard[task, "discarded"]
                assert self.heard[task, "record"] <= 1, f"{task} recorded twice"
                assert accepted == (value is not None), f"{task} heard of {accepted} acceptances"
                assert accepted + discarded == 1 or (self.raised and not accepted + discarded), (
                    f"{task} did not end once"
                )


@contextlib.contextmanager
def _refused_if(expected: bool, kind: type[Refused] = Refused) -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert expected, f"wrongly refused: {error}"
    else:
        assert not expected, "a call at the wrong time was not refused"
