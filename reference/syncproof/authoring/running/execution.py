"""A complete graph on its way through the runtime, frame after frame."""

import contextlib
import time
import weakref
from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from syncproof.authoring.commands import transfers
from syncproof.authoring.commands.immediate import Immediate
from syncproof.authoring.declaring.catalogue import Catalogue
from syncproof.authoring.declaring.options import GraphOptions
from syncproof.authoring.device.context import Context, Holdings
from syncproof.authoring.device.objects import Buffer, External, LastUse, Object, Swapchain
from syncproof.authoring.device.staging import Ring
from syncproof.authoring.errors import TaskError, in_task
from syncproof.authoring.lowering.contents import blank_attachments, require_lasting_results
from syncproof.authoring.lowering.document import lower
from syncproof.authoring.lowering.resuming import previous_id, resumed, spent_tasks
from syncproof.authoring.running.compiled import Compiled
from syncproof.authoring.running.crossings import QueueTrial, Reading
from syncproof.authoring.running.performing import callbacks_of, prepare
from syncproof.authoring.running.storage import Demands, Storage
from syncproof.authoring.uses.resolved import Objects
from syncproof.authoring.uses.resolver import FrameState, Resolver
from syncproof.authoring.uses.views import TaskResource, View
from syncproof.compiler import Options
from syncproof.runtime import Program, SwapchainImage, Token
from syncproof.vulkan.api import Handle, VulkanError
from syncproof_model.documents import Graph, InvalidInput, Unavailable

_VARIANTS_KEPT = 256


@dataclass(frozen=True)
class Frame:
    """A frame that was submitted. It is done when all its `tokens` are."""

    number: int
    tokens: tuple[Token, ...]
    _context: Context = field(repr=False)

    @property
    def done(self) -> bool:
        return self._context.scheduler.is_complete(*self.tokens)

    def wait(self) -> None:
        self._context.wait(*self.tokens)


@dataclass
class _Open:
    """A frame from its first attempt until `execute` has returned it. Whatever it has done is not done again."""

    state: FrameState
    images: dict[TaskResource, SwapchainImage] = field(default_factory=dict)
    broken: Program | None = None
    """The program of which the driver accepted only a part."""
    submitted: Frame | None = None


class Execution:
    """It compiles again, going on from what lasts, after a frame failed halfway or when the scheduler advises it."""

    def __init__(self, graph: Catalogue, options: GraphOptions, holdings: Holdings, old: Storage | None) -> None:
        """The lasting resources take over the contents of their namesakes in `old`."""
        context = self._context = graph.context
        self._options, self._holdings = options, holdings
        self._declared, self._lowered = lower(graph, options.explicit_submit)
        require_lasting_results(self._lowered)
        self._blanks = {frozenset[str](): blank_attachments(self._lowered)}
        self._switches = [(task.name, *switch) for task in self._lowered for switch in task.switches]
        self._off: set[str] = set()
        self._tasks = [prepare(task, index, options) for index, task in enumerate(self._lowered)]
        pairs = zip(self._lowered, self._tasks, strict=True)
        self._callbacks = {task.name: callbacks_of(task, prepared, options, self._off) for task, prepared in pairs}
        self._has_host_tasks = any(task.on_host for task in self._lowered)
        self._demands = Demands(self._lowered, self._declared)
        self._sources = {resource: resource.source for resource in graph.resources.values() if resource.source}
        self._ring = Ring(context, options.ring_size, options.frames_in_flight)
        self._compiling = _compiler_options(
            options, options.default_queue and graph.find_queue(options.default_queue).id
        )
        self._trial: QueueTrial | None = None
        is_automatic = (
            not (options.default_queue or options.explicit_submit) and len(context.device.topology.queues) > 1
        )
        if is_automatic and options.crossing_cost is None:
            own = weakref.proxy(self)  # so that a graph goes as soon as its user drops it
            self._trial = QueueTrial(context.device.topology, self._compiling, lambda: own._later_frames())
            self._compiling = self._trial.options
        self._open: _Open | None = None
        self._recent: deque[Frame] = deque(maxlen=options.frames_in_flight)
        self.recordings = 0
        """Raise it to have the reusable tasks record again."""
        self.lasting = Storage(context)
        holdings.add(self._ring.release)
        holdings.add(self.lasting.release)
        self._demands.create(self.lasting, ("persistent", "double_buffered"), options.image_usage)
        self.lasting.allocate(options.block_size)
        kept = self.lasting.namesakes(old) if old else {}
        self.spent = spent_tasks(self._lowered, kept)
        """The `once` tasks that never run, since what they write was kept."""
        self._compile(resumed(self._declared, kept, self.spent) if kept else self._declared, self._compiling)
        if kept:
            Immediate(context).carry_over([pair for pairs in kept.values() for pair in pairs])
            self.lasting.filled |= kept.keys()

    @property
    def frames(self) -> int:
        return self.lasting.frames

    def execute(self, after: Iterable[Token], arguments: dict[str, Any]) -> Frame:
        with self._context.turn, self._externals_held():
            if self._open is None or not (self._open.broken or self._open.submitted):
                self._open = self._begin(arguments)
            frame = self._open
            if frame.submitted is None:
                frame.state.arguments = arguments
                self._submit(frame, tuple(after))
            self._present(frame)
        self.compiled.check_receipt()
        self._context.require_silent_layer()
        assert frame.submitted
        self._open = None
        return frame.submitted

    def objects(self, frame: int) -> dict[TaskResource, tuple[Object, ...]]:
        """All but the swapchains' images."""
        externals = {r: (source.current,) for r, source in self._sources.items() if isinstance(source, External)}
        return self._own[frame % 2] | externals

    # Compiling

    def _compile(self, document: Graph, compiling: Options) -> None:
        """Transient resources keep their ids and addresses, unless they alias or a frame has failed halfway."""
        replaced: Compiled | None = getattr(self, "compiled", None)
        if replaced and not (self._options.alias or replaced.program.spent):
            compiled = Compiled(self._context, document, self._callbacks, replaced.transient, self._options, compiling)
        else:
            compiled = self._with_new_transients(document, compiling)
            if replaced:
                self._holdings.run(replaced.transient.release)
        self._holdings.add(compiled.program.recordings.forget)
        if replaced:
            self._holdings.run(replaced.program.recordings.forget)
        transient = compiled.transient
        self.compiled: Compiled = compiled
        self._identity = object()
        self._imports = {r.id for r in document.resources if r.lifetime == "imported"}
        self._own = [transient.in_frame(frame) | self.lasting.in_frame(frame) for frame in (0, 1)]
        self._names = {resource.document.id: copies[0] for resource, copies in self._own[0].items()}
        self._mine = {made for copies in self._own[0].values() for made in copies}
        self._fill_blobs()

    def _with_new_transients(self, document: Graph, compiling: Options) -> Compiled:
        transient = Storage(self._context)
        self._holdings.add(transient.release)
        try:
            self._demands.create(transient, ("transient",), self._options.image_usage)
            compiled = Compiled(self._context, document, self._callbacks, transient, self._options, compiling)
            transient.allocate(self._options.block_size, compiled.program.plan.memory or ())
        except BaseException:
            self._holdings.run(transient.release)
            raise
        return compiled

    def _fill_blobs(self) -> None:
        self._require_usable()
        states = [FrameState(self._context, frame, self.objects(frame), self._ring) for frame in (0, 1)]
        for task in self._tasks:
            task.blobs, task.blob, task.addresses, task.ids = {}, None, {}, {}
            for state in states if task.head else ():
                if task.blob is None and all(map(state.objects.__contains__, task.shown)):
                    with in_task(task.name):
                        Resolver(task, state, None).filled_blob()

    def _compile_if_due(self) -> None:
        program = self.compiled.program
        options = self._compiling if program.spent else self.frames and self._context.scheduler.review(program)
        if options:
            self._compile(self._later_frames(), options)
        elif self._trial and self.frames:
            reading = Reading(time.perf_counter(), self._context.scheduler.seconds_waited)
            if self._trial.review(self.frames, reading, program.plan):
                try:
                    # Left to itself, the scheduler would take this graph's own frames for other work.
                    loads = program.others_backlog()
                    self._compile(self._later_frames(), replace(self._trial.options, queue_loads=loads))
                    self._compiling = self._trial.options
                except (Unavailable, VulkanError):  # no memory for a second set of aliases; the present plan will do
                    self._trial = None

    def _later_frames(self) -> Graph:
        once = {task.name for task in self._lowered if task.document.once}
        return resumed(self._declared, self.lasting.names, once)

    # One frame

    def _begin(self, arguments: dict[str, Any]) -> _Open:
        """An earlier attempt at this frame submitted nothing, but may have run host tasks."""
        off = self._switched_off(arguments)
        ran = self._open.state.skipped - self._off if self._open else set()
        if not ran:
            self._compile_if_due()
        if self.compiled.program.frames < len(self._recent) == self._recent.maxlen:  # it knows only its own frames
            self._context.scheduler.wait(*self._recent[0].tokens)
        blank = self._blanks_without(off)
        self._off.clear()
        self._off |= off
        labels = self.compiled.labels(self._tasks)
        return _Open(FrameState(self._context, self.frames, {}, self._ring, arguments, labels, {*off, *ran}, blank))

    def _switched_off(self, arguments: dict[str, Any]) -> frozenset[str]:
        for task, keyword, _ in self._switches:
            if keyword not in arguments:
                raise TaskError(task, f"the keyword {keyword!r} switches it, and `execute` was not given that")
        return frozenset(task for task, keyword, on in self._switches if bool(arguments[keyword]) != on)

    def _blanks_without(self, off: frozenset[str]) -> Container[tuple[str, View]]:
        if off not in self._blanks:
            if len(self._blanks) == _VARIANTS_KEPT:
                self._blanks.clear()
            self._blanks[off] = blank_attachments(self._lowered, off)
        return self._blanks[off]

    def _submit(self, frame: _Open, after: tuple[Token, ...]) -> None:
        scheduler, state, program = self._context.scheduler, frame.state, self.compiled.program
        self._require_usable()
        if frame.broken:
            program, after = self._remainder(frame.broken), (*after, *scheduler.frontier())
        elif not program.frames and self._recent:
            after += self._recent[-1].tokens
        before = program.frames
        try:
            objects = state.objects = self.objects(state.number) | self._acquire(frame)
            self._ring.begin(state.number)
            reuse = frozenset(self._off), self._context.unpinnings, self.recordings
            with self._in_turn(program, objects) as earlier:
                bindings, followed = self._bindings(program, objects, frame), self._shown_to_host((*after, *earlier))
                scheduler.execute(
                    program, bindings, after=followed, context=state, retries=self._options.retries, reuse=reuse
                )
        finally:
            self._context.release(*state.temporaries)
            state.temporaries.clear()
            if program.frames > before:
                tokens = scheduler.frontier() if frame.broken else program.waits.history[-1].tokens
                frame.submitted = Frame(state.number, tokens, self._context)
                self._recent.append(frame.submitted)
                self.lasting.frames += 1
            elif program.broken or frame.broken:
                frame.broken = program if program.broken else frame.broken
            else:
                self._give_back(frame)

    def _remainder(self, broken: Program) -> Program:
        """The packets that a failed frame has left. Its transient resources still hold what the others wrote."""
        scheduler = self._context.scheduler
        scheduler.recover()
        scheduler.wait_idle()
        return scheduler.admit(broken.declaration, broken.remainder(), self._compiling)

    @contextlib.contextmanager
    def _externals_held(self) -> Iterator[None]:
        externals = [source for source in self._sources.values() if isinstance(source, External)]
        for external in externals:
            external.executing.append(self)
        try:
            yield
        finally:
            for external in externals:
                external.executing.remove(self)

    def _require_usable(self) -> None:
        """The plan takes two resources to be two pieces of memory, so one object cannot stand for both."""
        holders: dict[Object, str] = {}
        for resource, source in self._sources.items():
            name = resource.document.id
            thing = source.images[0] if isinstance(source, Swapchain) else source.current
            self._context.require(source if isinstance(source, Swapchain) else thing, f"what stands for {name!r}")
            if isinstance(thing, Buffer) and resource not in self._demands.written:
                thing.require_usable(self._context)
            self._demands.require_fit(resource, thing)
            if holders.setdefault(thing, thing.name if thing in self._mine else name) != name or thing in self._mine:
                raise InvalidInput(f"{thing.name!r} stands for both {holders[thing]!r} and {name!r}")

    # Swapchains

    def _acquire(self, frame: _Open) -> dict[TaskResource, tuple[Object, ...]]:
        for resource, source in self._sources.items():
            if isinstance(source, Swapchain) and resource not in frame.images:
                frame.images[resource] = source.acquire()
                self._holdings.add(source.abandon)
        return {resource: (acquired.image,) for resource, acquired in frame.images.items()}

    def _present(self, frame: _Open) -> None:
        try:
            for resource, acquired in list(frame.images.items()):
                swapchain = resource.source
                assert isinstance(swapchain, Swapchain)
                swapchain.present(acquired)
                self._holdings.forget(swapchain.abandon)
                del frame.images[resource]
        finally:
            self._give_back(frame)

    def _give_back(self, frame: _Open) -> None:
        while frame.images:
            swapchain = frame.images.popitem()[0].source
            assert isinstance(swapchain, Swapchain)
            self._holdings.run(swapchain.abandon)

    # Objects that others use too

    @contextlib.contextmanager
    def _in_turn(self, program: Program, objects: Objects) -> Iterator[set[Token]]:
        """Yields what the frame must follow, and notes afterwards that it has had its objects.

        The plan orders a frame after the one before. That is enough only for an object which had the same role there.
        The copies of a double-buffered resource have one role, unless they are two imports.
        """
        roles = {
            thing: (self._identity, resource.document.id, resource.document.id in self._imports and copy)
            for resource in (*self.lasting.copies, *self._sources)
            for copy, thing in enumerate(objects[resource])
        }
        before = program.frames
        newcomers = [thing for thing, role in roles.items() if thing.last_use.role != (role, before)]
        for thing in newcomers:
            thing.label(roles[thing][1])
        try:
            yield {
                token
                for thing in newcomers
                if thing.document.lifetime != "swapchain"
                for token in thing.last_use.tokens
            }
        finally:
            if program.frames > before or program.spent:
                frontier = self._context.scheduler.frontier()
                for thing, role in roles.items():
                    thing.last_use = LastUse((role, program.frames), frontier)

    def _shown_to_host(self, tokens: tuple[Token, ...]) -> tuple[Token, ...]:
        """Waiting for other work does not show its writes to a host task. That takes a barrier, which no plan has."""
        if not (tokens and self._has_host_tasks):
            return tokens
        device = self._context.device

        def record(commands: Handle) -> None:
            transfers.barrier(device.vk, commands, transfers.WRITES, transfers.HOST)

        return (self._context.scheduler.submit_outside(device.topology.queues[0].id, record, after=tokens),)

    def _bindings(self, program: Program, objects: Objects, frame: _Open) -> Mapping[str, object]:
        bindings: dict[str, object] = {**self._names}
        for resource in self._sources:
            bindings[resource.document.id] = frame.images.get(resource) or objects[resource][0]
        for resource in self.lasting.copies:
            name, copies = resource.document.id, objects[resource]
            if len(copies) == 2 and name in self._imports:
                bindings[name], bindings[previous_id(name)] = copies
            elif len(copies) == 2:
                bindings[name] = copies[::-1] if program.frames % 2 else copies
        return bindings


def _compiler_options(options: GraphOptions, default_queue: str | None) -> Options:
    return Options(
        alias=options.alias,
        in_flight=options.frames_in_flight,
        reorder=options.reorder,
        optimize_lifetimes=options.optimize_lifetimes,
        packets=options.packets,
        image_barriers=options.image_barriers,
        default_queue=default_queue,
        crossing_cost=options.crossing_cost or 0,
        explicit_submit=options.explicit_submit,
    )
