"""The task graph: declare it, complete it once, and execute it many times."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from syncproof.authoring.commands.arrays import Readback, Upload, copy_zeros
from syncproof.authoring.data import glsl
from syncproof.authoring.data.numbers import Array
from syncproof.authoring.data.texels import is_compressed
from syncproof.authoring.declaring.catalogue import (
    Catalogue,
    Lifetime,
    Shape,
    buffer_document,
    buffer_form,
    free_name,
    image_document,
    insert,
    with_lifetime,
)
from syncproof.authoring.declaring.geometry import Build, Geometry
from syncproof.authoring.declaring.options import GraphOptions
from syncproof.authoring.declaring.tasks import Kind, Task
from syncproof.authoring.device.context import Context, Holdings
from syncproof.authoring.device.objects import Object
from syncproof.authoring.lowering.contents import require_lasting_results
from syncproof.authoring.lowering.document import lower
from syncproof.authoring.running.execution import Execution, Frame
from syncproof.authoring.running.storage import Storage
from syncproof.authoring.shaders.heads import Head
from syncproof.authoring.uses.access import Access
from syncproof.authoring.uses.views import TaskResource, View
from syncproof.runtime import Refused, Stale, Timings, Token
from syncproof_model.documents import Graph, InvalidInput, Plan, Receipt, Resource, encode, resolve_graph, write_file
from syncproof_model.documents.collector import collector_paused


class TaskGraph(Catalogue):
    """Every frame gives what running the tasks one at a time, in the order declared, would give."""

    tasks: dict[str, Task]

    def __init__(
        self,
        context: Context,
        name: str = "graph",
        options: GraphOptions | None = None,
        keep: "TaskGraph | None" = None,
    ) -> None:
        super().__init__(context, name)
        self.options = options or GraphOptions()
        self._section = 0
        self._execution: Execution | None = None
        self._closed, self._scheduler, self._holdings = False, context.scheduler, Holdings(self)
        self._kept: Storage | None = None if keep is None else self._contents_of(keep)

    # Resources that the graph makes

    def buffer(
        self,
        name: str,
        shape: Shape,
        type: glsl.Type = "uint8",
        *,
        lifetime: Lifetime = "transient",
        host: bool = False,
        concurrent: bool = False,
    ) -> View:
        """An array, by default of bytes. One that is not transient starts as zeros. With `host`, it is host-visible.

        A transient resource belongs to one queue family at a time, unless it is `concurrent`.
        """
        sides, dtype = buffer_form(shape, type)
        document = with_lifetime(buffer_document(name, sides, dtype), lifetime, concurrent)
        return self._zeroed(self.add_resource(TaskResource(document, sides, dtype, on_host=host)))

    def image(
        self,
        name: str,
        format: str,
        size: Sequence[int],
        *,
        mips: int | None = 1,
        layers: int = 1,
        samples: int = 1,
        lifetime: Lifetime = "transient",
        concurrent: bool = False,
    ) -> View:
        """`size` is (width, height[, depth]), and `mips=None` the whole chain. If not transient, it starts as zeros."""
        document = with_lifetime(image_document(name, format, size, mips, layers, samples), lifetime, concurrent)
        return self._zeroed(self.add_resource(TaskResource(document, samples=samples)))

    def acceleration_structure(
        self, name: str, geometry: Geometry, *, static: bool = False, queue: str | None = None
    ) -> View:
        """A structure, and the task that builds it: in every frame or, if it is `static`, in the first only."""
        build = Build(self, geometry)
        if static and build.top_level and any(v.resource.document.lifetime == "transient" for v in build.inputs):
            raise InvalidInput(f"{name!r} is static, so the structures that it instances must be too")
        if queue is not None:
            self.find_queue(queue)
        lifetime: Lifetime = "persistent" if static else "transient"
        document = with_lifetime(Resource(name, "acceleration_structure", build.size), lifetime)
        view = self.add_resource(TaskResource(document, (build.size,), top_level=build.top_level))
        self.add_build(view, build).once(static).on_queue(queue)
        return view

    # Tasks

    def compute(self, name: str, head: Head | None = None) -> Task:
        """A task whose default stage is the compute shader."""
        return self.add_task(name, "compute", head)

    def raster(self, name: str, head: Head | None = None) -> Task:
        """A task whose default stages are all the shaders of a draw."""
        return self.add_task(name, "raster", head)

    def transfer(self, name: str, head: Head | None = None) -> Task:
        """A task that copies, blits or clears."""
        return self.add_task(name, "transfer", head)

    def ray_tracing(self, name: str, head: Head | None = None) -> Task:
        return self.add_task(name, "ray_tracing", head)

    def host(self, name: str, head: Head | None = None) -> Task:
        """A task that works on buffers as arrays. `execute` waits for the device to reach it."""
        return self.add_task(name, "host", head)

    def task(self, name: str, head: Head | None = None) -> Task:
        """A general task: it has no default stage, so each attachment names its own."""
        return self.add_task(name, "general", head)

    def recovery(self, name: str) -> Task:
        """A task that runs only after a frame was partly submitted, once all that was submitted is done."""
        task = self.add_task(name, "general")
        task.document = replace(task.document, recovery=True)
        return task

    def submit_point(self) -> None:
        """End a section: no submission has tasks from both sides. Queues are synchronized with or without these."""
        self.require_open()
        self._section += 1

    def add_task(self, name: str, kind: Kind, head: Head | None = None) -> Task:
        """A task that never got its callback, as after an error in its declaration, gives up its name."""
        self.require_open()
        task = Task(self, name, kind, head, self._section)
        if name in self.tasks and self.tasks[name].callback is None:
            del self.tasks[name]
        insert(self.tasks, name, task, "task")
        return task

    # Built-in tasks

    def clear(self, view: View, value: Any = 0, *, name: str = "") -> Task:
        task = self._built_in(name, "clear", (Access.CLEAR | Access.OVERWRITE, view))
        return task.executes(lambda task: task.recorder.clear(view, value))

    def copy(self, source: View, target: View, *, name: str = "") -> Task:
        """Between buffers and images in any pairing."""
        task = self._built_in(
            name, "copy to", (Access.COPY | Access.READ, source), (Access.COPY | Access.OVERWRITE, target)
        )
        return task.executes(lambda task: task.recorder.copy(source, target))

    def blit(self, source: View, target: View, filter: str = "LINEAR", *, name: str = "") -> Task:
        """Scale one image to fill another, converting the format."""
        task = self._built_in(
            name, "blit to", (Access.BLIT | Access.READ, source), (Access.BLIT | Access.OVERWRITE, target)
        )
        return task.executes(lambda task: task.recorder.blit(source, target, filter))

    def upload(self, view: View, data: Any, *, once: bool = False, queue: str | None = None, name: str = "") -> Upload:
        """Fill a buffer view, or one mip and aspect of an image, from an array."""
        task = self._built_in(name, "upload to", (Access.COPY | Access.OVERWRITE, view))
        with self._undoing(task):
            task.once(once).on_queue(queue)
            upload = self.staging[task.name] = Upload(self.context, view, data, task.name)
        task.executes(upload.record)
        return upload

    def read_back(self, view: View, *, queue: str | None = None, name: str = "") -> Readback:
        """Copy a view to the host at this point of every frame."""
        task = self._built_in(name, "read back", (Access.COPY | Access.READ, view))
        with self._undoing(task):
            task.on_queue(queue)
            readback = self.staging[task.name] = Readback(self.context, view, self.options.frames_in_flight, task.name)
        task.executes(readback.record)
        return readback

    def build(self, structure: View, geometry: Geometry) -> Task:
        """Build an existing acceleration structure anew, from geometry that fits it."""
        return self.add_build(structure, Build(self, geometry))

    def add_build(self, structure: View, build: Build) -> Task:
        self.require_view(structure)
        if structure.kind != "acceleration_structure" or structure.resource.top_level != build.top_level:
            raise InvalidInput(f"{structure} is not a {'top' if build.top_level else 'bottom'}-level structure")
        scratch = self.buffer(free_name(self.resources, f"scratch for {structure.name}"), build.scratch_size)
        task = self._built_in("", "build", (Access.STRUCTURE_BUILD | Access.OVERWRITE, structure))
        task.structure_build.reads(*build.inputs).structure_build.reads_writes(scratch, discard=True)
        structure.resource.instanced += dict.fromkeys(build.inputs) if build.top_level else []
        return task.executes(functools.partial(build.record, structure, scratch))

    def zero(self, view: View, name: str = "") -> Task:
        """Like `clear`, but also for a compressed image, which no command clears."""
        format = view.resource.document.format
        if not (format and is_compressed(format)):
            return self.clear(view, name=name)
        task = self._built_in(name, "zero", (Access.COPY | Access.OVERWRITE, view))
        return task.executes(functools.partial(copy_zeros, view))

    # Running

    def complete(self) -> Self:
        """Compile, verify and allocate. The first `execute` does this if nobody has."""
        self._completed()
        return self

    def execute(self, *, after: Iterable[Token] = (), **arguments: Any) -> Frame:
        """Record and submit one frame, without waiting for it. Callbacks find the keywords in `task.arguments`.

        If it raises, call it again: that finishes the same frame, and repeats nothing that was done.
        """
        return self._completed().execute(after, arguments)

    def read(self, view: View) -> Array:
        """What the latest frame left in a view that is not transient. Waits for the device."""
        with self._aside(view) as (graph, alias):
            readback = graph.read_back(alias)
            graph.execute()
            return readback.get()

    def request_clear(self, view: View) -> None:
        """Zero a view that is not transient before the next frame: both copies, if it is double-buffered."""
        if self._has_contents(view):  # the first frame starts from zeros anyway
            for copy in _copies(view):
                with self._aside(copy) as (graph, alias):
                    graph.zero(alias)
                    graph.execute()

    def hand_over(self, view: View) -> Object:
        """The object behind a view that is not transient, for other graphs. It lasts until `gpu.release`."""
        thing = self._latest(view)
        if not view.resource.source:
            self._completed().lasting.hand_over(thing)
        return thing

    def record_again(self) -> None:
        """Call the callbacks of the reusable tasks once more, since something that they depend on has changed."""
        self._completed().recordings += 1

    def close(self) -> None:
        """Destroy what the graph made, once the device has finished with it. Dropping the graph does so too."""
        self._closed = self.frozen = True
        self._holdings.release()
        for staged in self.staging.values():
            staged.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Looking inside

    def document(self) -> Graph:
        """As a `syncproof.graph/1` document."""
        document, tasks = lower(self, self.options.explicit_submit)
        require_lasting_results(tasks)
        resolve_graph(document)
        return document

    def export(self, path: str | Path) -> None:
        """Write the graph document, for `syncproof check`, `view` and `run`."""
        write_file(path, encode(self.document()))

    @property
    def plan(self) -> Plan:
        return self._completed().compiled.program.plan

    @property
    def receipt(self) -> Receipt | None:
        """The one last checked, if the Gpu has a checker."""
        return self._completed().compiled.receipt

    @property
    def memory_size(self) -> int:
        """The bytes of device memory behind the transient resources."""
        return self._completed().compiled.transient.size

    def timings(self) -> Timings:
        """Of the latest frames that have finished. Needs the option `timestamps`."""
        program = self._completed().compiled.program
        self.context.scheduler.collect()
        return program.timings()

    def _completed(self) -> Execution:
        self.context.require_open()
        if self._closed:
            raise Refused(f"the graph {self.name!r} is closed")
        if self._scheduler is not self.context.scheduler:
            raise Stale(f"the graph {self.name!r} is from before the Gpu was recreated: declare it again")
        if self._execution is None:
            self._contribute()
            self.context.make_room()
            holdings = Holdings(self)
            try:
                with collector_paused():
                    self._execution, self.frozen = Execution(self, self.options, holdings, self._kept), True
            except BaseException:
                holdings.release()
                raise
            self._holdings.add(holdings.release)
            if self._kept:
                self._holdings.run(self._kept.release)
            for name, staged in self.staging.items():
                if isinstance(staged, Upload) and name in self._execution.spent:
                    staged.finish()
        return self._execution

    def _contribute(self) -> None:
        """A contributor that fails leaves no task behind, and is not called again."""
        while self.contributors:
            (contributor, view), known = self.contributors.pop(0), dict(self.tasks)
            try:
                contributor(self, view)
                for name in self.tasks.keys() - known.keys() - self.zeroing.keys():
                    self.tasks[name].needs("graphics")
            except BaseException:
                self.tasks = known | {name: self.tasks[name] for name in self.zeroing}
                raise

    def _contents_of(self, old: "TaskGraph") -> Storage | None:
        """Held, so that `old` may be closed before this graph is complete."""
        if not isinstance(old, TaskGraph) or old._scheduler is not self._scheduler or old._closed:
            raise InvalidInput("`keep` takes a graph of this Gpu that is not closed yet")
        if storage := old._execution.lasting if old._execution else old._kept:
            storage.hold()
            self._holdings.add(storage.release)
        return storage

    def _has_contents(self, view: View) -> bool:
        execution = self._completed()
        return bool(execution.frames or view.resource.source or view.name in execution.lasting.filled)

    def _latest(self, view: View) -> Object:
        """What the latest frame had for `view`."""
        self.require_view(view)
        execution, document = self._completed(), view.resource.document
        if document.lifetime in ("transient", "swapchain") or document.kind not in ("buffer", "image"):
            raise InvalidInput(f"{view} is no buffer or image that outlives a frame: use `read_back` or `clear` in it")
        if not self._has_contents(view):
            raise Refused(f"{view} has no contents until the graph has executed")
        return execution.objects(execution.frames - 1)[view.resource][view.is_previous]

    def _zeroed(self, view: View) -> View:
        if view.resource.document.lifetime != "transient":
            for copy in _copies(view):
                self.zeroing[self.zero(copy, free_name(self.tasks, f"zero {_plainly(copy)}")).name] = copy
        return view

    def _built_in(self, name: str, verb: str, *uses: tuple[Access, View]) -> Task:
        for _, view in uses:
            self.require_view(view)
        task = self.add_task(name or free_name(self.tasks, f"{verb} {_plainly(uses[-1][1])}"), "general")
        with self._undoing(task):
            for access, view in uses:
                task.uses(access, view)
        return task

    @contextlib.contextmanager
    def _undoing(self, task: Task) -> Iterator[None]:
        try:
            yield
        except BaseException:
            del self.tasks[task.name]
            raise

    @contextlib.contextmanager
    def _aside(self, view: View) -> Iterator[tuple["TaskGraph", View]]:
        """A graph of its own, with a view of the same part of what the latest frame had for `view`."""
        thing = self._latest(view)
        with TaskGraph(self.context, f"{self.name}: {view.name}") as graph:
            yield graph, replace(view, resource=graph.external(thing).resource, is_previous=False)


def _copies(view: View) -> list[View]:
    return [view.current, view.previous] if view.resource.document.lifetime == "double_buffered" else [view]


def _plainly(view: View) -> str:
    return str(view).replace(repr(view.name), view.name)
