"""Which of the program's objects stand for each of a graph's resources, and which of them a frame means."""

from collections.abc import Iterator

from ..documents import Range, ResolvedGraph, Resource
from ..documents.ranges import Span, Spans, regions_of
from ..recordings.resources import Buffer, Image, Slice, Subresources
from ..recordings.steps import Description, Step
from ..trace import ops
from .frames import TaskRun

_BACK_BUFFER = "::back_buffer"
"""Daxa ends the name of a second copy with it."""
_FIRST_DOMAIN = 1 << 60
"""No number of a real object is as high."""

Named = Buffer | Image | Slice


class Thing:
    """An object that stands for the resource at `index`. Without `shape`, any use of it covers all of `whole`."""

    def __init__(
        self, index: int, resource: Resource, created: ops.Create, whole: Spans, shape: Named | None = None
    ) -> None:
        self.index, self.resource, self.number, self.whole, self._shape = (
            index,
            resource,
            created.resource,
            whole,
            shape,
        )
        self.created = created
        self.about: Description = created.about
        self.frame = -1
        """The latest in which a task has touched it."""
        self._cells: dict[Spans, Spans] = {}

    def touch(self, run: TaskRun) -> bool:
        """Whether this begins a frame that inherits none of its contents."""
        is_first, self.frame = run.frame > self.frame, max(run.frame, self.frame)
        run.touched[self.number] = self.index
        return is_first and self.resource.lifetime in ("transient", "swapchain")

    def cells(self, declared: Spans) -> Spans:
        """A range that reaches the declared end runs to the real end."""
        if declared not in self._cells:
            self._cells[declared] = tuple(sorted(self._spans(declared)))
        return self._cells[declared]

    def _spans(self, declared: Spans) -> Iterator[Span]:
        shape, resource = self._shape, self.resource
        if isinstance(shape, Buffer):
            for start, end in declared:
                yield from shape.span(start, None if end == resource.size else end - start)
        elif isinstance(shape, Image):
            for region in regions_of(resource, declared):
                named = region.aspects or [plane.aspect for plane in shape.planes]
                planes = (n for n, plane in enumerate(shape.planes) if plane.aspect in named)
                mips, layers = (
                    _within(region.mips, resource.mips, shape.mips),
                    _within(region.layers, resource.layers, shape.layers),
                )
                if mips[0] < mips[1] and layers[0] < layers[1]:
                    yield from shape.spans(Subresources(tuple(planes), mips, layers))
        else:
            yield from self.whole


def _within(given: Range | None, declared: int, real: int) -> Span:
    first, count = given or (0, None)
    return first, real if count is None or first + count == declared else min(first + count, real)


class Namesakes:
    """The live objects of one resource."""

    def __init__(self) -> None:
        self.all: dict[Thing, None] = {}
        """In the order in which they got the name."""
        self.candidates: dict[Thing, None] = {}
        """Those of them that a task may mean."""
        self.named_at = -1
        self.shown: tuple[int, Thing | None] = -1, None
        """A frame, and the object that its commands show in use. Of two copies, it is the current one."""
        self.is_confirmed = False


class Objects:
    def __init__(self, graph: ResolvedGraph) -> None:
        self._graph = graph
        self.by_number: dict[int, dict[object, Thing]] = {}
        self._namesakes = [Namesakes() for _ in graph.resources]
        swapchains = [index for index, each in enumerate(graph.resources) if each.lifetime == "swapchain"]
        self._only_swapchain = swapchains[0] if len(swapchains) == 1 else None
        self._on_host = {use.resource for task, uses in enumerate(graph.uses) if graph.on_host(task) for use in uses}
        self.runs = 0
        """Of tasks. Objects that get one name with no run between them are equally likely to be meant."""

    def domains(self) -> Iterator[ops.Create]:
        for index, resource in enumerate(self._graph.resources):
            if resource.kind == "domain":
                about = Description("domain", "", Step(-1, ""), resource.id, lambda _: "")
                created = ops.Create(_FIRST_DOMAIN + index, ((0, 1),), about=about)
                self._add(about, Thing(index, resource, created, created.whole))
                yield created

    def created(self, op: ops.Create) -> None:
        if op.about.kind == "swapchain image" and (index := self._only_swapchain) is not None:
            self._add(op.about, Thing(index, self._graph.resources[index], op, op.whole))

    def named(self, shape: Named, name: str) -> None:
        held, key = (shape.buffer, shape) if isinstance(shape, Slice) else (shape, shape.about)
        known, created = self._graph.resource_index, held.number.created
        index = known.get(name, known.get(name.removesuffix(_BACK_BUFFER)))
        kind = {Buffer: "buffer", Image: "image", Slice: "acceleration_structure"}[type(shape)]
        resource = None if index is None else self._graph.resources[index]
        if resource and (resource.kind != kind or (name != resource.id and resource.lifetime != "double_buffered")):
            resource = None
        if resource is None and held.about.kind == "swapchain image":
            return
        old = self.by_number.get(created.resource, {}).pop(key, None)
        if old:
            self._drop(old)
        if resource and index is not None:
            if old and old.index == index:  # naming it again chooses it
                self._namesakes[index].named_at = -1
            whole = shape.spans if isinstance(shape, Slice) else created.whole
            self._add(key, old if old and old.index == index else Thing(index, resource, created, whole, shape))

    def acquired(self, number: int) -> None:
        for thing in self.by_number.get(number, {}).values():
            self._namesakes[thing.index].candidates = {thing: None}

    def destroyed(self, number: int) -> None:
        for thing in self.by_number.pop(number, {}).values():
            self._drop(thing)

    def count(self, index: int) -> int:
        return len(self._namesakes[index].all)

    def has_had(self, index: int) -> bool:
        return self._namesakes[index].named_at >= 0

    def is_guessed(self, index: int) -> bool:
        """Whether `meant` rests on the order in which objects were named."""
        namesakes, lifetime = self._namesakes[index], self._graph.resources[index].lifetime
        return len(namesakes.all) > 1 and not namesakes.is_confirmed and lifetime != "swapchain"

    def meant(self, index: int, frame: int, *, previous: bool) -> Thing | None:
        namesakes = self._namesakes[index]
        since, shown = namesakes.shown
        if self._graph.resources[index].lifetime == "double_buffered":
            if len(namesakes.all) < 2:
                return None
            latest = reversed(namesakes.all)
            second, first = next(latest), next(latest)
            if shown not in (first, second):
                since, shown = namesakes.shown = frame, first
            return first if (shown is first) == ((frame - since + previous) % 2 == 0) else second
        if since == frame and shown in namesakes.all:
            return shown
        choice = namesakes.candidates or namesakes.all
        return next(iter(choice)) if len(choice) == 1 else None

    def is_settled(self, index: int, frame: int) -> bool:
        namesakes = self._namesakes[index]
        return namesakes.is_confirmed and namesakes.shown[0] == frame

    def show(self, thing: Thing, frame: int, *, previous: bool = False) -> None:
        """A command of `frame` uses it."""
        namesakes = self._namesakes[thing.index]
        namesakes.shown, namesakes.is_confirmed = (frame - previous, thing), True
        if previous:
            namesakes.shown = frame, self.meant(thing.index, frame, previous=False)
        if thing.resource.lifetime != "swapchain":
            namesakes.candidates[thing] = None

    def _add(self, key: object, thing: Thing) -> None:
        thing.created.host_uses |= thing.index in self._on_host
        self.by_number.setdefault(thing.number, {})[key] = thing
        namesakes = self._namesakes[thing.index]
        namesakes.all[thing] = None
        if namesakes.named_at != self.runs:
            namesakes.named_at, namesakes.candidates = self.runs, {}
        namesakes.candidates[thing] = None
        namesakes.shown, namesakes.is_confirmed = (-1, None), False

    def _drop(self, thing: Thing) -> None:
        namesakes = self._namesakes[thing.index]
        del namesakes.all[thing]
        namesakes.candidates.pop(thing, None)
