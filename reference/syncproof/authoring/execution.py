"""A complete graph on its way through the runtime, frame after frame."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from syncproof.authoring.declarations import Declarations
from syncproof.authoring.errors import VerificationError, in_task
from syncproof.authoring.interface import FrameState, Prepared, TaskInterface
from syncproof.authoring.labels import Labels, place_labels
from syncproof.authoring.lowering import lower, previous_id, resumed
from syncproof.authoring.objects import External, LastUse, Object, Swapchain
from syncproof.authoring.options import GraphOptions
from syncproof.authoring.resolved import Objects
from syncproof.authoring.staging import Ring
from syncproof.authoring.storage import Demands, Storage
from syncproof.authoring.transfers import barrier
from syncproof.authoring.views import TaskResource
from syncproof.compiler import Options
from syncproof.runtime import Callbacks, Declaration, Program, Recorder, Scheduler, SwapchainImage, Token
from syncproof.runtime.contributors import retiring
from syncproof.vulkan.api import Handle
from syncproof_model.documents import InvalidInput, Receipt


@dataclass(frozen=True)
class Frame:
    """A frame that was submitted. It is done when all its `tokens` are."""

    number: int
    tokens: tuple[Token, ...]
    _scheduler: Scheduler = field(repr=False)

    @property
    def done(self) -> bool:
        return self._scheduler.is_complete(*self.tokens)

    def wait(self) -> None:
        self._scheduler.wait(*self.tokens)


class Execution:
    """Compiles once. Only a frame that was partly submitted makes it compile again, to go on from what lasts."""

    def __init__(self, graph: Declarations, options: GraphOptions) -> None:
        self._context, self._options, self._name = graph.context, options, graph.name
        self._default_queue = options.default_queue and graph.find_queue(options.default_queue).id
        self._declared, lowered = lower(graph)
        self._tasks = [Prepared.of(task, index) for index, task in enumerate(lowered)]
        self._has_host_tasks = any(task.task.kind == "host" for task in lowered)
        self._demands = Demands(lowered)
        self._sources = {resource: resource.source for resource in graph.resources.values() if resource.source}
        self._ring = Ring(graph.context, options.ring_size, options.frames_in_flight)
        self.lasting, self.transient = Storage(graph.context), Storage(graph.context)
        self.frames = 0
        self.receipt: Receipt | None = None
        try:
            self._create(self.lasting, ("persistent", "double_buffered"))
            self.lasting.allocate(options.block_size)
            self._admit()
            self._prefill_blobs()
        except BaseException:
            self.release()
            raise

    def execute(self, after: Iterable[Token], arguments: dict[str, Any]) -> Frame:
        scheduler = self._context.scheduler
        with self._context.executing(), self._sources_held():
            if self.program.spent:
                self._resume()
            objects = self.objects(self.frames)
            self._require_usable()
            with self._acquired() as images:
                objects |= {resource: (acquired.image,) for resource, acquired in images.items()}
                self._ring.begin(self.frames)
                state = FrameState(self._context, self.frames, objects, self._ring, arguments)
                with self._in_turn(objects) as earlier:
                    bindings, followed = self._bindings(objects, images), self._shown_to_host((*after, *earlier))
                    submitted = scheduler.execute(
                        self.program, bindings, after=followed, context=state, retries=self._options.retries
                    )
        self._check_receipt()
        return Frame(state.number, submitted.tokens, scheduler)

    def objects(self, frame: int) -> dict[TaskResource, tuple[Object, ...]]:
        """All but the swapchains' images."""
        objects = {
            resource: tuple(copies[::-1] if frame % 2 else copies)
            for storage in (self.transient, self.lasting)
            for resource, copies in storage.copies.items()
        }
        return objects | {r: (source.current,) for r, source in self._sources.items() if isinstance(source, External)}

    def release(self) -> None:
        for holder in (self.transient, self.lasting, self._ring):
            holder.release()

    # Compiling

    def _create(self, storage: Storage, lifetimes: tuple[str, ...]) -> None:
        for resource, usage in self._demands.usage.items():
            if resource.document.lifetime in lifetimes:
                storage.create(resource, usage, self._options.image_usage)

    def _admit(self) -> None:
        context, options = self._context, self._options
        self._resumed = self.frames > 0
        document = resumed(self._declared) if self._resumed else self._declared
        self._create(self.transient, ("transient",))
        compiling = Options(
            alias=options.alias,
            memory=self.transient.requirements(),
            in_flight=options.frames_in_flight,
            reorder=options.reorder,
            optimize_lifetimes=options.optimize_lifetimes,
            packets=options.packets,
            image_barriers=options.image_barriers,
            default_queue=self._default_queue,
            explicit_submit=options.explicit_submit,
        )
        callbacks = {task.lowered.task.name: self._callbacks(task) for task in self._tasks}
        declaration = Declaration(document, {task.id: callbacks[task.id] for task in document.tasks})
        program = context.scheduler.admit(
            declaration, options=compiling, receipt=context.checker is not None, timestamps=options.timestamps
        )
        self._verify("the plan", program, None)
        self.transient.allocate(options.block_size, program.plan.memory or ())
        self._labels = [
            place_labels(self._name, (*program.plan.frame(number), *program.plan.recovery), options.label_colors)
            for number in ((0, 1) if options.labels else ())
        ]
        self.program, self.receipt = program, None

    def _resume(self) -> None:
        """The new plan may place transient resources elsewhere, so they are made anew."""
        self._context.scheduler.recover()
        self._context.scheduler.wait_idle()
        self._check_receipt()
        self.transient.release()
        self.transient = Storage(self._context)
        self._admit()

    def _prefill_blobs(self) -> None:
        self._require_usable()
        for frame in (0, 1):
            state = FrameState(self._context, frame, self.objects(frame), self._ring, {})
            for task in self._tasks:
                if task.lowered.task.head and all(resource in state.objects for resource in task.resources):
                    with in_task(task.lowered.task.name):
                        TaskInterface(task, state, None).filled_blob()

    def _callbacks(self, task: Prepared) -> Callbacks:
        declared = task.lowered.task
        callbacks = dataclasses.replace(declared.observers, record=functools.partial(self._record, task))
        return retiring(callbacks, declared.generations) if declared.generations else callbacks

    # One frame

    def _record(self, prepared: Prepared, lease: Recorder) -> None:
        task, vk = TaskInterface(prepared, lease.context, lease), self._context.device.vk
        labels = self._labels[lease.frame > 0].get(task.name, Labels()) if self._labels else Labels()
        for label in labels.begin:
            vk.vkCmdBeginDebugUtilsLabelEXT(lease.command_buffer, label)
        with in_task(task.name):
            for callback in (self._options.pre_task, prepared.lowered.task.callback, self._options.post_task):
                if callback:
                    callback(task)
            task.write_back()
        for _ in range(labels.end):
            vk.vkCmdEndDebugUtilsLabelEXT(lease.command_buffer)

    @contextlib.contextmanager
    def _sources_held(self) -> Iterator[None]:
        for source in self._sources.values():
            source.executing.append(self)
        try:
            yield
        finally:
            for source in self._sources.values():
                source.executing.remove(self)

    def _require_usable(self) -> None:
        """The plan takes two resources to be two pieces of memory, so one object cannot stand for both."""
        holders = {made: made.name for made in (*self.lasting.objects, *self.transient.objects)}
        for resource, source in self._sources.items():
            name = resource.document.id
            thing = source.images[0] if isinstance(source, Swapchain) else source.current
            self._context.require(source if isinstance(source, Swapchain) else thing, f"what stands for {name!r}")
            self._demands.require_fit(resource, thing)
            if holders.setdefault(thing, name) != name:
                raise InvalidInput(f"{thing.name!r} stands for both {holders[thing]!r} and {name!r}")

    @contextlib.contextmanager
    def _acquired(self) -> Iterator[dict[TaskResource, SwapchainImage]]:
        swapchains = {resource: source for resource, source in self._sources.items() if isinstance(source, Swapchain)}
        try:
            images = {resource: swapchain.acquire() for resource, swapchain in swapchains.items()}
            yield images
            for resource, swapchain in swapchains.items():
                self._context.scheduler.defer(functools.partial(swapchain.recycle, images[resource]))
                swapchain.present(images[resource])
        except BaseException:
            for swapchain in swapchains.values():
                swapchain.abandon()
            raise

    @contextlib.contextmanager
    def _in_turn(self, objects: Objects) -> Iterator[set[Token]]:
        """Yields what the frame must follow, and notes afterwards that it has had its objects.

        The plan orders a frame after the one before. That is enough only for an object which had the same role there.
        The copies of a double-buffered resource have one role, except in a resumed graph, where they are two imports.
        """
        roles = {
            thing: (self.program.declaration, resource, self._resumed and copy)
            for resource, copies in objects.items()
            for copy, thing in enumerate(copies)
            if resource.document.lifetime not in ("transient", "swapchain")
        }
        before = self.program.frames
        newcomers = [thing for thing, role in roles.items() if thing.last_use.role != (role, before)]
        try:
            yield {token for thing in newcomers for token in thing.last_use.tokens}
        finally:
            self.frames += self.program.frames - before
            if self.program.frames > before or self.program.spent:
                frontier = self._context.scheduler.frontier()
                for thing, role in roles.items():
                    thing.last_use = LastUse((role, self.program.frames), frontier)

    def _shown_to_host(self, tokens: tuple[Token, ...]) -> tuple[Token, ...]:
        """Waiting for other work does not show its writes to a host task. That takes a barrier, which no plan has."""
        if not (tokens and self._has_host_tasks):
            return tokens
        device = self._context.device

        def record(commands: Handle) -> None:
            barrier(device.vk, commands, "ALL_COMMANDS", "MEMORY_WRITE", "HOST", ["HOST_READ", "HOST_WRITE"])

        return (self._context.scheduler.submit_outside(device.topology.queues[0].id, record, after=tokens),)

    def _bindings(self, objects: Objects, images: Mapping[TaskResource, SwapchainImage]) -> dict[str, object]:
        bindings: dict[str, object] = {resource.document.id: copies[0] for resource, copies in objects.items()}
        for resource, copies in self.lasting.copies.items():
            if len(copies) == 2 and self._resumed:
                bindings[previous_id(resource.document.id)] = objects[resource][1]
            elif len(copies) == 2:
                bindings[resource.document.id] = tuple(copies)
        return bindings | {resource.document.id: image for resource, image in images.items()}

    # Verifying

    def _check_receipt(self) -> None:
        """Steady frames give the same receipt, which needs judging only once."""
        if self._context.checker and (receipt := self.program.take_receipt()) != self.receipt:
            self._verify("the receipt", self.program, receipt)
            self.receipt = receipt

    def _verify(self, what: str, program: Program, receipt: Receipt | None) -> None:
        checker = self._context.checker
        if checker and not (verdict := checker(program.declaration.graph, program.plan, receipt)).ok:
            raise VerificationError(f"{what} of the graph {self._name!r}", verdict)
