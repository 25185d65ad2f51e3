"""One execution of a plan: fresh resources, every frame through the scheduler, and the comparison."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from syncproof.runtime import Callbacks, Declaration, Recorder, Scheduler, SwapchainImage
from syncproof.vulkan.api import Handle, new
from syncproof.vulkan.backend import VulkanBackend
from syncproof_conformance.replay.alarms import label_of
from syncproof_conformance.replay.bench import Bench
from syncproof_conformance.replay.commands import Commands
from syncproof_conformance.replay.director import Director
from syncproof_conformance.replay.errors import blamed_on
from syncproof_conformance.replay.kit import Kit
from syncproof_conformance.replay.outcome import WrongData
from syncproof_conformance.replay.probes import memory_of
from syncproof_conformance.replay.script import Scripter, Step
from syncproof_conformance.replay.subjects import Subjects
from syncproof_conformance.replay.surroundings import Surroundings
from syncproof_conformance.replay.tracking import Target, Tracker, in_running_order
from syncproof_model.documents import HOST_QUEUE, Completion, Graph, Plan, Queue, Receipt, ResolvedGraph
from syncproof_model.fast import check

BATCH = 16
"""Frames that run with no wait but the plan's own. Then the device drains, and their reports are compared and freed."""
_TIMEOUT_SECONDS = 300.0

Script = dict[int, tuple[Queue | None, list[Step]]]  # for each task of a frame, its queue and its steps


@dataclass(frozen=True)
class Schedule:
    """How to run the queues. `begin` is told of the queues that get outside work first, before each batch's frames."""

    description: str
    begin: Callable[[list[str], range], None] = lambda outside, frames: None


class Execution:
    def __init__(
        self, kit: Kit, document: Graph, graph: ResolvedGraph, plan: Plan, numbers: Iterator[int], plan_is_right: bool
    ) -> None:
        self._kit, self._document, self._graph, self._plan = kit, document, graph, plan
        self._numbers, self._plan_is_right = numbers, plan_is_right
        self._queues = {queue.id: queue for queue in plan.queues}
        self.wrong_data: list[WrongData] = []

    def run(self, frames: int, schedule: Schedule) -> Receipt:
        """Raises `NotRunnable` before anything of the plan is submitted."""
        device, graph = self._kit.device, self._graph
        self._tracker = Tracker(graph, swapchain_images=min(frames, BATCH))
        self._scripter = Scripter(device, graph.resources, self._tracker)
        declaration = Declaration(self._document, {task.id: Callbacks(_record) for task in graph.tasks})
        with contextlib.ExitStack() as cleanup:
            scripts = [self._script(frame) for frame in range(min(frames, BATCH))]
            self._create(scripts, cleanup)
            scheduler = cleanup.enter_context(Scheduler(VulkanBackend(device), timeout=_TIMEOUT_SECONDS))
            program = None
            for first in range(0, frames, BATCH):
                batch = range(first, min(frames, first + BATCH))
                scripts = [self._script(frame) for frame in batch] if first else scripts
                with Bench(self._kit) as bench:
                    outside = self._set_up(bench, batch)
                    commands = [self._prepare(bench, *pair, frames) for pair in zip(batch, scripts, strict=True)]
                    bindings = [self._bindings(bench, frame) for frame in batch]
                    bench.start()
                    schedule.begin([completion.queue for completion in outside], batch)
                    for completion, work in outside.items():
                        scheduler.submit_outside(completion.queue, work.record, value=completion.value)
                    program = program or scheduler.admit(declaration, self._plan, receipt=True, checker=check)
                    for prepared, resources in zip(commands, bindings, strict=True):
                        scheduler.execute(program, resources, context=prepared)
                    scheduler.wait_idle()
                    self._finish(bench, schedule)
                self._read_back(batch, batch.stop == frames, schedule)
            assert program
            return program.receipt()

    def _script(self, frame: int) -> Script:
        """Walk the frame's packets, so that each task meets the layouts that the plan's barriers have made."""
        graph, tracker, script = self._graph, self._tracker, Script()
        for target in self._swapchain_images(range(frame, frame + 1)):
            tracker.start(target)
        for packet in in_running_order(self._plan.frame(frame)):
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

    def _create(self, scripts: list[Script], cleanup: contextlib.ExitStack) -> None:
        steps = (step for script in scripts for _, steps in script.values() for step in steps)
        with blamed_on("The graph"):
            subjects = Subjects(self._kit.device, self._graph, self._plan, self._tracker.targets, steps, cleanup)
        self.director = Director(self._graph, subjects, self._numbers, self._plan_is_right)
        self._surroundings = Surroundings(self.director, self._tracker, self._plan.queues)

    def _set_up(self, bench: Bench, batch: range) -> dict[Completion, Commands]:
        """Returns the outside work of every completion, in the order in which the timelines reach them."""
        with blamed_on("The graph's initial state"):
            if batch.start:
                return self._surroundings.set_up(bench, self._swapchain_images(batch))
            self._surroundings.clean(bench)
            work = self._surroundings.set_up(bench, self._tracker.targets)
        outside: dict[tuple[int, str], tuple[Completion, Commands]] = {}
        for completion in self._graph.completions.values():
            if completion.queue in self._queues:
                _, commands = outside.setdefault(
                    (completion.value, completion.queue), (completion, Commands(bench.device))
                )
                commands.calls += work[completion].calls
        return dict(outside[key] for key in sorted(outside))

    def _prepare(self, bench: Bench, frame: int, script: Script, frames: int) -> dict[str, Commands]:
        graph, prepared = self._graph, {}
        for index, resource in enumerate(graph.resources):
            if frame and resource.lifetime in ("transient", "swapchain"):
                self.director.oracle.forget(self._tracker.target(index, frame))
        for index, (queue, steps) in sorted(script.items()):
            name = graph.tasks[index].id
            commands = prepared[name] = Commands(bench.device)
            if queue:
                commands.vkCmdBeginDebugUtilsLabelEXT(new("VkDebugUtilsLabelEXT", pLabelName=label_of(index)))
            with blamed_on(f"Task {name!r}"):
                self.director.prepare(
                    bench, commands, f"task {name!r}" + f" of frame {frame}" * (frames > 1), steps, queue
                )
            if queue:
                commands.vkCmdEndDebugUtilsLabelEXT()
        return prepared

    def _bindings(self, bench: Bench, frame: int) -> dict[str, object]:
        """Ordinary images play a swapchain's, so that any format and usage will do, on a GPU with no surface too."""
        bindings: dict[str, object] = {}
        for index, resource in enumerate(self._graph.resources):
            current = memory_of(self.director.subjects[self._tracker.target(index, frame)])
            if resource.lifetime == "swapchain":
                semaphores: list[Handle] = [bench.create("Semaphore", new("VkSemaphoreCreateInfo")) for _ in range(2)]
                bench.acquired.append(semaphores[0])
                bench.rendered.append(semaphores[1])
                bindings[resource.id] = SwapchainImage(current, *semaphores)
            elif resource.kind != "domain" and resource.lifetime == "double_buffered":
                bindings[resource.id] = tuple(memory_of(self.director.subjects[Target(index, copy)]) for copy in (0, 1))
            elif resource.kind != "domain":
                bindings[resource.id] = current
        return bindings

    def _read_back(self, batch: range, is_last: bool, schedule: Schedule) -> None:
        readers = dict.fromkeys(self._swapchain_images(batch), "the presentation")
        for target in self._tracker.targets if is_last else ():
            resource = self._graph.resources[target.resource]
            if resource.lifetime != "swapchain" and (resource.lifetime != "transient" or resource.final):
                readers[target] = "the end of the last frame"
        written = [target for target in readers if self.director.oracle.history[target]]
        if written:
            with Bench(self._kit) as bench, blamed_on("The graph's final state"):
                for target in written:
                    self._surroundings.read_back(bench, target, readers[target])
                bench.start()
                self._finish(bench, schedule)

    def _finish(self, bench: Bench, schedule: Schedule) -> None:
        bench.finish()
        self.wrong_data += self.director.compare(bench, schedule.description)

    def _swapchain_images(self, frames: range) -> list[Target]:
        indices = [index for index, resource in enumerate(self._graph.resources) if resource.lifetime == "swapchain"]
        return [self._tracker.target(index, frame) for frame in frames for index in indices]


def _record(recorder: Recorder) -> None:
    if commands := recorder.context.get(recorder.task):  # a recovery task has none
        commands.record(None if recorder.queue == HOST_QUEUE else recorder.command_buffer)
