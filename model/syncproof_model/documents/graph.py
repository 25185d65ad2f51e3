"""The graph: resources, and tasks in the order that defines the result."""

from typing import Annotated, Literal

import msgspec

from ..tables.names import Mask
from .base import Capability, Count, Document, Id, Positive, Region, bounded
from .hints import Hints

ResourceKind = Literal["buffer", "image", "acceleration_structure", "domain"]
Lifetime = Literal["transient", "persistent", "double_buffered", "imported", "swapchain"]


class Release(Document, frozen=True):
    """A release that outside work has already recorded, on exactly the range of its part."""

    family: Count
    """The destination family."""
    layout: str | None = None
    """The new layout, when the release also names a transition."""
    queue: Id | None = None
    """The only queue that may acquire it."""


class Part(Region, frozen=True):
    """A range of an import that starts in a state of its own."""

    layout: str | None = None
    family: Count | None = None
    completion: Id | None = None
    """Outside work is still writing the range until this completion."""
    release: Release | None = None


class Initial(Document, frozen=True):
    """The state in which an import arrives."""

    layout: str | None = None
    family: Count = 0
    parts: tuple[Part, ...] = ()


class Final(Document, frozen=True):
    """The state in which every frame must leave a resource, with its contents kept."""

    layout: str | None = None
    family: Count | None = None
    handoff: bool = False
    """A release to `family` is enough: later outside work acquires it."""


class Resource(Document, frozen=True):
    id: Id
    kind: ResourceKind
    size: Positive | None = None
    format: str | None = None
    extent: tuple[Positive, Positive, Positive] | None = None
    mips: Positive = 1
    layers: Positive = 1
    lifetime: Lifetime = "transient"
    sharing: Literal["exclusive", "concurrent"] = "exclusive"
    initial: Initial | None = None
    final: Final | None = None


class Use(Region, frozen=True):
    resource: Id
    stage: str
    access: Mask
    layout: str | None = None
    concurrent: bool = False
    partial: bool = False
    previous: bool = False
    """Of a double-buffered resource, the copy that was the current one in the frame before."""
    clears: bool = False
    """It overwrites its whole region before it reads any of it, as an attachment that is cleared on load does."""


class ResourceSet(Document, frozen=True):
    """Uses that several tasks share, such as all the textures of a material table."""

    id: Id
    uses: tuple[Use, ...]


class Completion(Document, frozen=True):
    """Outside work that is done when the timeline of `queue` has reached `value`, before this plan's values."""

    id: Id
    queue: Id
    value: Positive


class Version(Region, frozen=True):
    """One value of one range. Its producer precedes its consumers, wherever they stand in the list."""

    id: Id
    resource: Id
    imported: bool = False
    """The value that the range has when the frame starts; it has no producer."""


class Task(Document, frozen=True):
    id: Id
    uses: tuple[Use, ...] = msgspec.field(default_factory=lambda: ())  # a factory, so that it is always written
    needs: tuple[Capability, ...] = ()
    after: tuple[Id, ...] = ()
    cost: Annotated[int, msgspec.Meta(ge=0)] | Annotated[float, msgspec.Meta(ge=0)] = 1
    queue: Id | None = None
    sets: tuple[Id, ...] = ()
    awaits: tuple[Id, ...] = ()
    """Completions that it follows."""
    produces: tuple[Id, ...] = ()
    consumes: tuple[Id, ...] = ()
    once: bool = False
    """It runs in the first frame only."""
    join: bool = False
    """When submitted, it also waits for all that the other queues have accepted."""
    recovery: bool = False
    """A joining task that runs only after a frame was partly rejected."""
    hints: Hints | None = None


class Graph(Document, frozen=True, tag_field="format", tag="syncproof.graph/1"):
    """Resources, and tasks in the order that defines the result."""

    resources: Annotated[tuple[Resource, ...], bounded]
    tasks: Annotated[tuple[Task, ...], bounded]
    name: str = ""
    sets: tuple[ResourceSet, ...] = ()
    completions: tuple[Completion, ...] = ()
    versions: tuple[Version, ...] = ()
    concurrent_across_stages: bool = False
    """All `concurrent` writes are twins, whatever their stages and accesses, as in Daxa."""
