"""Code outside the renderer, such as a user interface, that adds tasks to the end of a frame.

An output layer draws into a colour version of its own, which the frame's final consumer reads. A presentation
contributor adds graphics tasks between that consumer and the present.
"""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from syncproof.runtime.declaring.callbacks import Callbacks
from syncproof.runtime.declaring.declaration import Declaration
from syncproof.runtime.declaring.recorder import Recorder
from syncproof.runtime.timelines import Token
from syncproof_model.documents import InvalidInput, Task, Use

T = TypeVar("T")


@dataclass(eq=False)
class Generation(Generic[T]):
    content: T
    release: Callable[[], object] | None
    holders: int = 1
    """One for being pending, and one for each attempt that has drawn it and is not yet complete."""


class Generations(Generic[T]):
    """What a layer has to draw. Any thread may publish.

    The latest generation stays pending until the driver accepts a consumer of exactly that generation, so after a
    failed frame it is drawn again. Its `release` runs later still, once the device has finished all that used it.
    """

    def __init__(self) -> None:
        self._pending: Generation[T] | None = None
        self._lock = threading.Lock()

    @property
    def pending(self) -> T | None:
        generation = self._pending
        return generation.content if generation else None

    def publish(self, content: T, release: Callable[[], object] | None = None) -> None:
        """Replace what is pending. `content` must not change afterwards."""
        with self._lock:
            replaced, self._pending = self._pending, Generation(content, release)
        self._let_go(replaced)

    def drawn(self, recorder: Recorder) -> T | None:
        """What this frame draws, if anything: the same for all its tasks, whatever is published meanwhile."""
        generation = self.pin(recorder)
        return generation.content if generation else None

    def pin(self, recorder: Recorder) -> Generation[T] | None:
        with self._lock:
            pinned = recorder.shared
            if self not in pinned:
                pinned[self] = self._pending
                if self._pending:
                    self._pending.holders += 1
                    recorder.on_complete(partial(self._let_go, self._pending))
            generation: Generation[T] | None = pinned[self]
            return generation

    def retire(self, generation: Generation[T] | None) -> None:
        with self._lock:
            if generation is not self._pending:
                return
            self._pending = None
        self._let_go(generation)

    def _let_go(self, generation: Generation[T] | None) -> None:
        if generation:
            with self._lock:
                generation.holders -= 1
                unused = not generation.holders
            if unused and generation.release:
                generation.release()


@dataclass(frozen=True)
class Layer:
    """What a contributor declared. Without a version it has nothing to show, though it may have uploaded."""

    version: str | None = None
    generations: Generations[Any] | None = None


class LayerContributor(Protocol):
    def declare_layer(self, declaration: Declaration) -> Layer: ...


class PresentationContributor(Protocol):
    def declare_presentation(self, declaration: Declaration, target: str) -> None:
        """Add graphics tasks that work on the image `target`."""


def declare_output(
    declaration: Declaration,
    consumer: Task,
    callbacks: Callbacks,
    target: str,
    layers: Iterable[LayerContributor] = (),
    presenters: Iterable[PresentationContributor] = (),
    stage: str = "FRAGMENT_SHADER",
) -> None:
    """Declare the layers, then `consumer`, which samples them in `stage` and writes `target`, then the presenters.

    If a contributor raises or declares something wrong, the declaration is left as it was.
    """
    with declaration.all_or_nothing():
        sources = []
        for contributor in layers:
            known = len(declaration.graph.tasks)
            layer = contributor.declare_layer(declaration)
            consumer = _consuming(consumer, layer, declaration, known, stage)
            sources += [layer.generations] if layer.generations else []
        declaration.add_task(consumer, retiring(callbacks, sources))
        known = len(declaration.graph.tasks)
        for presenter in presenters:
            presenter.declare_presentation(declaration, target)
        for task in declaration.graph.tasks[known:]:
            if "graphics" not in task.needs:
                raise InvalidInput(f"task {task.id!r} is part of presentation, so it must need graphics")


def retiring(callbacks: Callbacks, sources: Iterable[Generations[Any]]) -> Callbacks:
    """The callbacks of a final consumer: its acceptance retires the generations that its frame drew."""
    drawn: dict[Generations[Any], Generation[Any] | None] = dict.fromkeys(sources)

    def record(recorder: Recorder) -> None:
        drawn.update({source: source.pin(recorder) for source in drawn})
        if callbacks.record:
            callbacks.record(recorder)

    def accepted(token: Token) -> None:
        for source, generation in drawn.items():
            source.retire(generation)
        if callbacks.accepted:
            callbacks.accepted(token)

    return replace(callbacks, record=record, accepted=accepted)


def _consuming(consumer: Task, layer: Layer, declaration: Declaration, first_task: int, stage: str) -> Task:
    """`consumer`, such that it cannot be accepted unless the layer's tasks were."""
    graph = declaration.graph
    added = [task for task in graph.tasks[first_task:] if not task.recovery]
    consumer = msgspec.structs.replace(consumer, after=(*consumer.after, *(task.id for task in added)))
    if layer.version is None:
        return consumer
    version = next((version for version in graph.versions if version.id == layer.version), None)
    if version is None or not any(version.id in task.produces for task in added):
        raise InvalidInput(f"a layer names the version {layer.version!r}, which none of its tasks produces")
    read = Use(version.resource, stage, ("SHADER_SAMPLED_READ",), mips=version.mips, layers=version.layers)
    return msgspec.structs.replace(consumer, uses=(*consumer.uses, read), consumes=(*consumer.consumes, version.id))
