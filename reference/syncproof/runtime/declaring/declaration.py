"""A graph while it is being declared, with the code of its tasks."""

import itertools
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from syncproof.runtime.declaring.callbacks import Callbacks
from syncproof.runtime.errors import Refused
from syncproof.runtime.tracking.handoffs import Handoff
from syncproof_model.documents import Completion, Final, Graph, InvalidInput, Resource, ResourceSet, Task, Use, Version

_FIELDS = {Resource: "resources", Task: "tasks", ResourceSet: "sets", Completion: "completions", Version: "versions"}

_generations = itertools.count(1)


class Declaration:
    """Every change raises `revision`, and `reset` starts a new `generation`. Either makes older programs stale.

    While it is being admitted, or a frame of it is being attempted, it is frozen: a change is refused at once.
    """

    def __init__(self, graph: Graph | None = None, callbacks: Mapping[str, Callbacks] | None = None) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._name = graph.name if graph else ""
        self._across_stages = bool(graph and graph.concurrent_across_stages)
        self.reset()
        for field, items in self._items.items():
            for item in getattr(graph, field, ()):
                _insert(items, item)
        for task in callbacks or ():
            self._require("tasks", task)
        self.callbacks.update(callbacks or {})

    @property
    def graph(self) -> Graph:
        """As a document. It is validated when it is admitted."""
        with self._lock:
            fields: dict[str, Any] = {field: tuple(items.values()) for field, items in self._items.items()}
            return Graph(name=self._name, concurrent_across_stages=self._across_stages, **fields)

    def add(self, item: Resource | ResourceSet | Completion | Version) -> None:
        with self._changing():
            _insert(self._items[_FIELDS[type(item)]], item)

    def add_task(self, task: Task, callbacks: Callbacks | None = None) -> None:
        with self._changing():
            _insert(self._items["tasks"], task)
            if callbacks:
                self.callbacks[task.id] = callbacks

    def attach(self, task: str, callbacks: Callbacks) -> None:
        """Give a declared task its code."""
        with self._changing():
            self._require("tasks", task)
            self.callbacks[task] = callbacks

    def add_upload(self, task: str, buffer: str, data: Any, offset: int = 0, *, once: bool = False) -> None:
        """A task that writes `data`, any bytes-like object, into a buffer. It keeps a copy, so the caller need not."""
        copy = memoryview(data).tobytes()
        use = Use(buffer, "COPY", ("TRANSFER_WRITE",), bytes=(offset, len(copy)))
        callbacks = Callbacks(lambda recorder: recorder.upload(buffer, copy, offset))
        self.add_task(Task(task, (use,), needs=("transfer",), once=once), callbacks)

    def add_import(self, handoff: Handoff, name: str | None = None, final: Final | None = None) -> None:
        """Import a resource in exactly the state in which an earlier program left it."""
        resource = replace(handoff.resource, id=name or handoff.resource.id, final=final)
        with self._changing():
            completions = self._items["completions"]
            if clashes := [c.id for c in handoff.completions if completions.get(c.id, c) != c]:
                raise InvalidInput(f"duplicate id {clashes[0]!r}")
            _insert(self._items["resources"], resource)
            completions.update((completion.id, completion) for completion in handoff.completions)
            self.handoffs[resource.id] = handoff

    def expect(self, resource: str, handoff: Handoff) -> None:
        """Have the `initial` state that an import declares checked against what was really handed over."""
        with self._changing():
            self._require("resources", resource)
            self.handoffs[resource] = handoff

    def reset(self) -> None:
        """Forget everything."""
        with self._lock:
            self._require_thawed()
            self.generation, self.revision = next(_generations), 0
            self._items: dict[str, dict[str, Any]] = {field: {} for field in _FIELDS.values()}
            self.callbacks: dict[str, Callbacks] = {}
            self.handoffs: dict[str, Handoff] = {}

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Undo what is declared within, if it raises. That counts as one more change."""
        with self._lock:
            self._require_thawed()
            items = {field: dict(declared) for field, declared in self._items.items()}
            before = items, dict(self.callbacks), dict(self.handoffs)
        try:
            yield
        except BaseException:
            with self._changing():
                self._items, self.callbacks, self.handoffs = before
            raise

    def freeze(self) -> tuple[int, int]:
        """Refuse changes until `thaw`. Returns the generation and the revision."""
        with self._lock:
            self._readers += 1
            return self.generation, self.revision

    def thaw(self) -> None:
        with self._lock:
            self._readers -= 1

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            self._require_thawed()
            yield
            self.revision += 1

    def _require_thawed(self) -> None:
        if self._readers:
            raise Refused("the declaration is frozen while it is being admitted, recorded or submitted")

    def _require(self, field: str, name: str) -> None:
        if name not in self._items[field]:
            raise InvalidInput(f"{name!r} is not among the declared {field}")


def _insert(items: dict[str, Any], item: Any) -> None:
    if item.id in items:
        raise InvalidInput(f"duplicate id {item.id!r}")
    items[item.id] = item
