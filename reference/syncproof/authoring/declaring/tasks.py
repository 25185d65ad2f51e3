"""Declaring a task: what it uses, where and when it runs, and its callbacks."""

import dataclasses
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Literal, Self, TypeAlias

import msgspec

from syncproof.authoring.commands.interface import Callback
from syncproof.authoring.declaring.catalogue import Catalogue
from syncproof.authoring.errors import TaskError, in_task
from syncproof.authoring.shaders.heads import Head
from syncproof.authoring.uses.access import NOTHING, Access
from syncproof.authoring.uses.attachments import Attachment, ResourceSet
from syncproof.authoring.uses.views import View
from syncproof.runtime import Callbacks, Extras, Generations, Refused, Token
from syncproof.runtime.declaring.callbacks import require_signature
from syncproof_model import documents
from syncproof_model.documents import Capability, Hints, InvalidInput, Version, from_builtins

Kind: TypeAlias = Literal["compute", "raster", "transfer", "ray_tracing", "host", "general"]

DEFAULT_STAGES: dict[Kind, Access] = {
    "compute": Access.COMPUTE_SHADER,
    "raster": Access.RASTER_SHADER,
    "transfer": Access.TRANSFER,
    "ray_tracing": Access.RAY_TRACING_SHADER,
    "host": Access.HOST,
    "general": NOTHING,
}
NO_OBSERVERS = Callbacks()


class Stage:
    """The verbs of one stage, as in `task.color_attachment.writes(target)`. Each returns the task."""

    def __init__(self, task: "Task", stage: Access) -> None:
        self._task, self._stage = task, stage

    def uses(self, access: Access, *views: View | None) -> "Task":
        return self._task.uses(access, *views)

    def reads(self, *views: View | None) -> "Task":
        return self.uses(self._stage | Access.READ, *views)

    def samples(self, *views: View | None) -> "Task":
        """Reads images through the table of sampled images."""
        return self.uses(self._stage | Access.SAMPLE, *views)

    def writes(self, *views: View | None, discard: bool = False, concurrent: bool = False) -> "Task":
        """What the task does not touch is kept, unless it may `discard` that."""
        return self.uses(self._stage | Access.WRITE | _modifiers(discard, concurrent), *views)

    def reads_writes(self, *views: View | None, discard: bool = False, concurrent: bool = False) -> "Task":
        return self.uses(self._stage | Access.READ_WRITE | _modifiers(discard, concurrent), *views)


def _modifiers(discard: bool, concurrent: bool) -> Access:
    return (Access.DISCARD if discard else NOTHING) | (Access.CONCURRENT if concurrent else NOTHING)


class _Accessor:
    def __init__(self, stage: Access) -> None:
        self._stage = stage

    def __get__(self, task: "Task", _owner: type) -> Stage:
        return Stage(task, self._stage)


class Task(Stage):
    """A task of a graph. Every method returns it, and it is itself the decorator that gives it its callback."""

    compute_shader = _Accessor(Access.COMPUTE_SHADER)
    vertex_shader = _Accessor(Access.VERTEX_SHADER)
    fragment_shader = _Accessor(Access.FRAGMENT_SHADER)
    raster_shader = _Accessor(Access.RASTER_SHADER)
    ray_tracing_shader = _Accessor(Access.RAY_TRACING_SHADER)
    color_attachment = _Accessor(Access.COLOR_ATTACHMENT)
    depth_attachment = _Accessor(Access.DEPTH_ATTACHMENT)
    indirect_command = _Accessor(Access.INDIRECT_COMMAND)
    index_input = _Accessor(Access.INDEX_INPUT)
    vertex_input = _Accessor(Access.VERTEX_INPUT)
    transfer = _Accessor(Access.TRANSFER)
    structure_build = _Accessor(Access.STRUCTURE_BUILD)

    def __init__(self, graph: Catalogue, name: str, kind: Kind, head: Head | None, section: int) -> None:
        self._owner, self._stage = weakref.ref(graph), NOTHING  # so that a graph goes as soon as its user drops it
        self.name, self.kind, self.head = name, kind, head
        self.switches: list[tuple[str, bool]] = []
        self.is_reusable = False
        self.document = documents.Task(name, hints=Hints(section=section) if section else None)
        """All of its entry in the graph document but the uses, and the needs that follow from them."""
        self.attachments: list[Attachment] = []
        self.sets: list[ResourceSet] = []
        self.callback: Callback | None = None
        self.observers = NO_OBSERVERS
        self.generations: list[Generations[Any]] = []
        if head is not None:
            with in_task(name):
                if not isinstance(head, Head):
                    raise InvalidInput(f"{head!r:.60} is not an instance of a Head: give its slots their views")
                for slot_name, slot in head.slots.items():
                    self.attachments.append(
                        graph.attach(DEFAULT_STAGES[kind], slot.access, head.views[slot_name], slot_name)
                    )

    @property
    def all_attachments(self) -> list[Attachment]:
        return [*self.attachments, *(attachment for shared in self.sets for attachment in shared.attachments)]

    @property
    def _graph(self) -> Catalogue:
        if (graph := self._owner()) is None:
            raise Refused(f"the graph of task {self.name!r} was dropped")
        return graph

    def uses(self, access: Access, *views: View | None) -> Self:
        """The form that takes its access as data. None is a null attachment, which is not tracked."""
        self._graph.require_open()
        with in_task(self.name):
            self.attachments += [self._graph.attach(DEFAULT_STAGES[self.kind], access, view) for view in views]
        return self

    def uses_set(self, *sets: ResourceSet) -> Self:
        self._with(sets=self._names(self._graph.sets, sets, "resource set", self.document.sets))
        self.sets += sets
        return self

    def executes(self, callback: Callback) -> Self:
        """`callback(task)` records the task's commands, once in each frame."""
        self._graph.require_open()
        require_signature(callback, "task", "task")
        self.callback = callback
        return self

    __call__ = executes

    def on_queue(self, queue: str | None) -> Self:
        """Pin it to a queue's id, or to the queue most dedicated to `graphics`, `compute` or `transfer`."""
        with in_task(self.name):
            return self._with(queue=queue and self._graph.find_queue(queue).id)

    def needs(self, *capabilities: Capability) -> Self:
        """What its commands need of a queue, beyond what its kind and attachments show."""
        return self._validated(needs=[*self.document.needs, *capabilities])

    def after(self, *tasks: "Task") -> Self:
        """Follow earlier tasks with which it shares no resource. This orders submission, not memory."""
        return self._with(after=self._names(self._graph.tasks, tasks, "task", self.document.after))

    def awaits(self, *tokens: Token) -> Self:
        """Follow work outside the graph, such as a frame of another."""
        return self._with(awaits=(*self.document.awaits, *map(self._graph.completion, tokens)))

    def produces(self, *versions: Version) -> Self:
        return self._with(produces=self._names(self._graph.versions, versions, "version", self.document.produces))

    def consumes(self, *versions: Version) -> Self:
        """Run after the producers of these versions, even those declared later, and before the next writers."""
        return self._with(consumes=self._names(self._graph.versions, versions, "version", self.document.consumes))

    def once(self, only: bool = True) -> Self:
        """Run in the first frame only."""
        return self._with(once=only)

    def when(self, keyword: str) -> Self:
        """Run only in frames whose `execute` is given this keyword as true. The plan stays the same."""
        return self._switched(keyword, True)

    def unless(self, keyword: str) -> Self:
        """Run only in frames whose `execute` is given this keyword as false."""
        return self._switched(keyword, False)

    def reusable(self) -> Self:
        """Its commands depend on nothing but its attachments, so frames reuse them without calling its callback."""
        self._graph.require_open()
        self.is_reusable = True
        return self

    def joins(self) -> Self:
        """When submitted, wait for all that the other queues have accepted. It may use domains only."""
        return self._with(join=True)

    def costs(self, cost: float) -> Self:
        """Its duration beside other tasks', which guides the choice of queues. The default is 1."""
        return self._validated(cost=cost)

    def hints(self, **hints: Any) -> Self:
        """Fields of the document's `Hints`, such as `boundary=True`."""
        return self._validated(hints=msgspec.to_builtins(self.document.hints or Hints()) | hints)

    def retires(self, *generations: Generations[Any]) -> Self:
        """It is the final consumer of these output layers: what they drew stays pending until it is accepted."""
        self._graph.require_open()
        self.generations += generations
        return self

    def on_accepted(self, callback: Callable[[Token], object]) -> Self:
        return self._observed(accepted=callback)

    def on_discarded(self, callback: Callable[[], object]) -> Self:
        return self._observed(discarded=callback)

    def before_submit(self, callback: Callable[[Extras], object]) -> Self:
        return self._observed(before_submit=callback)

    def _switched(self, keyword: str, runs_if: bool) -> Self:
        self._graph.require_open()
        if not isinstance(keyword, str) or keyword == "after":
            raise TaskError(
                self.name, f"a switch is the name of a keyword for `execute`, and {keyword!r:.60} cannot be"
            )
        self.switches.append((keyword, runs_if))
        return self

    def _observed(self, **callbacks: Any) -> Self:
        self._graph.require_open()
        self.observers = dataclasses.replace(self.observers, **callbacks)
        return self

    def _with(self, **fields: Any) -> Self:
        self._graph.require_open()
        self.document = msgspec.structs.replace(self.document, **fields)
        return self

    def _validated(self, **fields: Any) -> Self:
        with in_task(self.name):
            checked = from_builtins({"id": self.name} | fields, documents.Task)
        return self._with(**{field: getattr(checked, field) for field in fields})

    def _names(
        self, known: dict[str, Any], items: Iterable[Any], what: str, so_far: tuple[str, ...]
    ) -> tuple[str, ...]:
        names = list(so_far)
        with in_task(self.name):
            for item in items:
                name = getattr(item, "id", None) or getattr(item, "name", "")
                if known.get(name) is not item:
                    raise InvalidInput(f"{name or item!r:.60} is not a {what} of this graph")
                names.append(name)
        return tuple(names)
