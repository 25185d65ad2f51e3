"""One execution of a plan: fresh resources, every frame through the scheduler, and the comparison."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from syncproof.runtime import Callbacks, Declaration, Program, Recorder, Scheduler, SwapchainImage
from syncproof.runtime.telemetry import Timings
from syncproof.runtime.tracking.spelling import spelt_for_vulkan
from syncproof.submission_order import SubmissionOrder
from syncproof.vulkan.api import new
from syncproof.vulkan.backend import VulkanBackend
from syncproof_conformance.replay.alarms import label_of
from syncproof_conformance.replay.audit import Promised
from syncproof_conformance.replay.bench import MOST_BYTES, Bench
from syncproof_conformance.replay.commands import Commands
from syncproof_conformance.replay.director import Director
from syncproof_conformance.replay.errors import blamed_on
from syncproof_conformance.replay.kit import Kit
from syncproof_conformance.replay.outcome import WrongData
from syncproof_conformance.replay.probes import memory_of
from syncproof_conformance.replay.script import Scripter, Step
from syncproof_conformance.replay.subjects import Subjects
from syncproof_conformance.replay.surroundings import Surroundings
from syncproof_conformance.replay.tracking import Target, Tracker
from syncproof_model.documents import HOST_QUEUE, Graph, Placement, Plan, Queue, Receipt, ResolvedGraph, Unavailable
from syncproof_model.fast import broken_rules, check

LONGEST_BATCH = 16
"""A batch of frames runs with no wait but the plan's own. Then the device drains, and the reports are compared."""
_TIMEOUT_SECONDS = 300.0

Script = dict[int, tuple[Queue | None, list[Step]]]  # for each task of a frame, its queue and its steps


@dataclass(frozen=True)
class Job:
    """What is to be run. The graph and the plan are resolved."""

    document: Graph
    graph: ResolvedGraph
    plan: Plan
    frames: int
    plan_is_right: bool
    timestamps: bool


@dataclass(frozen=True)
class Schedule:
    """How to run the queues. Before each batch, `begin` is told the queues that get outside work, and the frames."""

    description: str
    begin: Callable[[list[str], range], None] = lambda outside, frames: None


class Execution:
    """Creates the resources; `run` may then be called once. Use it in a `with`."""

    def __init__(self, kit: Kit, job: Job, schedule: Schedule, numbers: Iterator[int]) -> None:
        self._kit, self._job, self._schedule, self._graph = kit, job, schedule, job.graph
        self._queues = {queue.id: queue for queue in job.plan.queues}
        self._named = spelt_for_vulkan(job.graph, job.plan)
        self._batch_length = min(job.frames, _batch_length(job.graph))
        self._tracker = Tracker(job.graph, swapchain_images=self._batch_length)
        self._scripter = Scripter(kit.device, job.graph.resources, self._tracker)
        self._first_scripts = [self._script(frame) for frame in range(self._batch_length)]
        steps = (step for script in self._first_scripts for _, steps in script.values() for step in steps)
        with contextlib.ExitStack() as cleanup, blamed_on("The graph"):
            subjects = Subjects(kit.device, job.graph, job.plan, self._tracker.targets, steps, cleanup)
            if job.plan_is_right:
                _require_right_as_placed(job, subjects.memory)
            self._scheduler = cleanup.enter_context(Scheduler(VulkanBackend(kit.device), timeout=_TIMEOUT_SECONDS))
            self._cleanup = cleanup.pop_all()
        self.director = Director(job.graph, subjects, numbers, job.plan_is_right)
        self._surroundings = Surroundings(self.director, self._tracker, job.plan.queues)
        self.wrong_data: list[WrongData] = []
        self._outside: list[tuple[int, str]] = []

    def run(self) -> tuple[Receipt, Timings | None]:
        for first in range(0, self._job.frames, self._batch_length):
            batch = range(first, min(self._job.frames, first + self._batch_length))
            with Bench(self._kit) as bench:
                self._run_batch(bench, batch)
            with Bench(self._kit) as bench, blamed_on("The graph's final state"):
                self._read_back(bench, batch)
        return self._program.receipt(), self._program.timings() if self._job.timestamps else None

    def promised(self, receipt: Receipt) -> Promised:
        def copy_of(resource: int, frame: int, previous: bool) -> int:
            return self._tracker.target(resource, frame, previous).copy

        return Promised(self._graph, self._named, receipt, self._kit.device, self._outside, copy_of)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _run_batch(self, bench: Bench, batch: range) -> None:
        scripts = map(self._script, batch) if batch.start else self._first_scripts
        with blamed_on("The graph's initial state"):
            if batch.start:
                outside = self._surroundings.set_up(bench, self._swapchain_images(batch))
            else:
                outside = self._surroundings.set_up_everything(bench)
        frames = [(self._bindings(bench, n), self._prepare(bench, n, s)) for n, s in zip(batch, scripts, strict=True)]
        self._outside += outside
        bench.start()
        self._schedule.begin([queue for _, queue in sorted(outside)], batch)
        try:
            for (value, queue), commands in sorted(outside.items()):
                self._scheduler.submit_outside(queue, commands.record, value=value)
            for resources, prepared in frames:
                self._scheduler.execute(self._program, resources, context=prepared)
        finally:
            self._scheduler.wait_idle()  # even after Ctrl-C: the bench is about to be destroyed
        self._compare(bench)

    @functools.cached_property
    def _program(self) -> Program:
        """Admitted on first use, because outside work must have been submitted by then."""
        declaration = Declaration(self._job.document, {task.id: Callbacks(_record) for task in self._graph.tasks})
        return self._scheduler.admit(
            declaration, self._job.plan, receipt=True, timestamps=self._job.timestamps, checker=check
        )

    def _script(self, frame: int) -> Script:
        """Walk the frame's packets, so that each task meets the layouts that the plan's barriers have made."""
        graph, tracker, script = self._graph, self._tracker, Script()
        for target in self._swapchain_images(range(frame, frame + 1)):
            tracker.start(target)
        packets = self._named.frame(frame)
        for packet in map(packets.__getitem__, SubmissionOrder(packets).indices):
            queue = self._queues.get(packet.queue)
            for command in packet.commands:
                for entry in command.barriers or ():
                    tracker.barrier(entry, frame, self._queues[packet.queue])
                if command.task is not None:
                    task = graph.task_index[command.task]
                    with blamed_on(f"Task {command.task!r}"):
                        script[task] = queue, self._scripter.steps(graph.uses[task], frame, queue)
                    if queue:
                        tracker.used(task, frame, queue)
        return script

    def _prepare(self, bench: Bench, frame: int, script: Script) -> dict[str, Commands]:
        """The commands of each task of a frame."""
        graph, prepared = self._graph, {}
        for index, resource in enumerate(graph.resources):
            if frame and resource.lifetime in ("transient", "swapchain"):
                self.director.oracle.forget(self._tracker.target(index, frame))
        for index, (queue, steps) in sorted(script.items()):
            name = graph.tasks[index].id
            author = f"task {name!r} of frame {frame}" if self._job.frames > 1 else f"task {name!r}"
            commands = prepared[name] = Commands(bench.device)
            if queue:
                commands.vkCmdBeginDebugUtilsLabelEXT(new("VkDebugUtilsLabelEXT", pLabelName=label_of(index)))
            with blamed_on(f"Task {name!r}"):
                self.director.prepare(bench, commands, author, steps, queue)
            if queue:
                commands.vkCmdEndDebugUtilsLabelEXT()
        return prepared

    def _bindings(self, bench: Bench, frame: int) -> dict[str, object]:
        """Ordinary images play a swapchain's, so that any format and usage will do, on a GPU with no surface too."""
        bindings: dict[str, object] = {}
        subjects = self.director.subjects
        for index, resource in enumerate(self._graph.resources):
            current = memory_of(subjects[self._tracker.target(index, frame)])
            if resource.kind == "domain":
                continue
            if resource.lifetime == "swapchain":
                bindings[resource.id] = SwapchainImage(current, *bench.swapchain_semaphores())
            elif resource.lifetime == "double_buffered":
                bindings[resource.id] = tuple(memory_of(subjects[Target(index, copy)]) for copy in (0, 1))
            else:
                bindings[resource.id] = current
        return bindings

    def _read_back(self, bench: Bench, batch: range) -> None:
        """Compare what was presented, and after the last frame, all that must survive it."""
        readers = dict.fromkeys(self._swapchain_images(batch), "the presentation")
        for target in self._tracker.targets if batch.stop == self._job.frames else ():
            resource = self._graph.resources[target.resource]
            if resource.lifetime != "swapchain" and (resource.lifetime != "transient" or resource.final):
                readers[target] = "the end of the last frame"
        for target, reader in readers.items():
            if self.director.oracle.history[target]:
                self._surroundings.read_back(bench, target, reader)
        if bench.checks:
            bench.start()
            self._compare(bench)

    def _compare(self, bench: Bench) -> None:
        bench.finish()
        self.wrong_data += self.director.compare(bench, self._schedule.description)

    def _swapchain_images(self, frames: range) -> list[Target]:
        indices = [index for index, resource in enumerate(self._graph.resources) if resource.lifetime == "swapchain"]
        return [self._tracker.target(index, frame) for frame in frames for index in indices]


def _batch_length(graph: ResolvedGraph) -> int:
    """Fewer frames where the bytes that they read would not fit into the reports."""
    read = sum(end - start for uses in graph.uses for use in uses if use.mode.reads for start, end in use.spans)
    return max(1, min(LONGEST_BATCH, MOST_BYTES // 2 // (read + 1)))


def _record(recorder: Recorder) -> None:
    if commands := recorder.context.get(recorder.task):  # a recovery task has none
        commands.record(None if recorder.queue == HOST_QUEUE else recorder.command_buffer)


def _require_right_as_placed(job: Job, memory: tuple[Placement, ...]) -> None:
    """A plan may interleave the bytes of aliases. Moved apart by a few bytes, they would overwrite each other."""
    if memory and (rules := broken_rules(job.graph, replace(job.plan, memory=memory))):
        raise Unavailable(
            f"its plan relies on offsets in `memory` that this device's sizes and alignments do not allow, and with "
            f"the nearest that they do, it breaks {rules[0]}"
        )
