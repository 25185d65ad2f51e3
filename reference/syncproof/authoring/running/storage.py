"""A graph's own buffers and images, made with the usage flags that its tasks need, and their memory."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from syncproof.authoring.device.context import Context
from syncproof.authoring.device.objects import BUFFER_USAGE, AccelerationStructure, Buffer, Image, Object
from syncproof.authoring.errors import TaskError
from syncproof.authoring.lowering.document import Lowered
from syncproof.authoring.uses.access import Access, vulkan_accesses
from syncproof.authoring.uses.views import TaskResource
from syncproof.compiler import DeviceMemory, Requirement
from syncproof.vulkan import acceleration
from syncproof.vulkan.memory import Bindable, Memory, Span
from syncproof.vulkan.resources import buffer_usage, image_usage
from syncproof_model.documents import Graph, InvalidInput, Placement

_HOST_VISIBLE = "host-visible memory"
"""Stands among the usage flags for the need to be mapped."""


class Storage:
    """Objects are made first, so that the compiler knows their real sizes, and then get their memory from its plan."""

    def __init__(self, context: Context) -> None:
        self._context, self._memories, self._holders = context, list[Memory](), 1
        self.copies: dict[TaskResource, list[Object]] = defaultdict(list)
        self.frames = 0
        """How many have used it."""
        self.filled: set[str] = set()
        """The resources that had contents before the first of those."""
        self._handed_over: set[Object] = set()
        context.own(self, self._destroy)

    @property
    def size(self) -> int:
        return sum(memory.size for memory in self._memories)

    @property
    def objects(self) -> list[Object]:
        return [made for copies in self.copies.values() for made in copies]

    @property
    def names(self) -> set[str]:
        return {resource.document.id for resource in self.copies}

    def in_frame(self, frame: int) -> dict[TaskResource, tuple[Object, ...]]:
        """The current copy first."""
        return {resource: tuple(copies[::-1] if frame % 2 else copies) for resource, copies in self.copies.items()}

    def create(self, resource: TaskResource, usage: set[str], concurrent: bool) -> None:
        context, document = self._context, resource.document
        on_host, usage = resource.on_host or _HOST_VISIBLE in usage, usage - {_HOST_VISIBLE}
        for _ in range(2 if document.lifetime == "double_buffered" else 1):
            made: Object
            if document.kind == "image":
                made = Image(context, document, usage, resource.samples, concurrent)
            elif document.kind == "buffer":
                made = Buffer(context, document.id, resource.shape, resource.dtype, usage, concurrent)
                made.on_host = on_host
            else:
                made = AccelerationStructure(context, document.id, resource.shape[0], resource.top_level, concurrent)
            self.copies[resource].append(context.lend(made))

    def namesakes(self, old: "Storage") -> dict[str, list[tuple[Object, Object]]]:
        """For each buffer and image that has contents in `old`: its objects there and here, for the next frame."""
        before = {resource.document.id: copies for resource, copies in old.in_frame(old.frames).items()}
        found = {}
        for resource, copies in self.in_frame(0).items():
            name, kind = resource.document.id, resource.document.kind
            if name in before and (old.frames or name in old.filled) and kind in ("buffer", "image"):
                if (before[name][0].document.kind, len(before[name])) != (kind, len(copies)):
                    raise InvalidInput(f"{name!r} has changed its kind or lifetime, so it cannot be kept: rename it")
                found[name] = list(zip(before[name], copies, strict=True))
        return found

    def hold(self) -> None:
        """It lasts until one more `release`."""
        self._holders += 1

    def hand_over(self, made: Object) -> None:
        """`made` lasts until it is released by itself, and all the memory with it."""
        if made not in self._handed_over:
            self._handed_over.add(made)
            self.hold()
            self._context.lend(made, self.release)

    def requirements(self) -> DeviceMemory:
        needs = {made.name: made.requirements() for made in self.objects}
        by_name = {name: Requirement(need.size, need.alignment, need.memoryTypeBits) for name, need in needs.items()}
        return DeviceMemory(by_name, self._context.device.limits.bufferImageGranularity)

    def allocate(self, block_size: int, placements: Iterable[Placement] = ()) -> None:
        """Host-visible buffers share no memory, whatever the plan would allow."""
        device, objects = self._context.device, self.objects
        on_host = [made for made in objects if isinstance(made, Buffer) and made.on_host]
        on_device = [made for made in objects if not (isinstance(made, Buffer) and made.on_host)]
        placed = {place.resource: Span(place.heap, place.offset, place.size) for place in placements}
        spans: dict[Bindable, Span] = {made: placed[made.name] for made in on_device if made.name in placed}
        self._memories.append(Memory(device, on_device, spans=spans, block_size=block_size))
        self._memories.append(Memory(device, on_host, "host", block_size=block_size))

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            self._context.release(*self.objects, self)

    def _destroy(self) -> None:
        for made in self.objects:
            made.destroy()
        for memory in self._memories:
            memory.free()


class Demands:
    """What the tasks ask of each resource that they use."""

    def __init__(self, tasks: Sequence[Lowered], document: Graph) -> None:
        self._usage: dict[TaskResource, dict[str, str]] = defaultdict(dict)
        """Each usage flag, with a task that needs it."""
        self._sliced: set[TaskResource] = set()
        self._concurrent = {resource.id for resource in document.resources if resource.sharing == "concurrent"}
        self.written: set[TaskResource] = set()
        for task in tasks:
            for (view, access, _), _ in task.attachments:
                if view and (entry := view.resource.document).kind != "domain":
                    self._usage[view.resource] |= dict.fromkeys(_usage_of(entry.kind, entry.format, access), task.name)
                    if view.region.bytes:
                        self._sliced.add(view.resource)
                    if Access.WRITE in access:
                        self.written.add(view.resource)

    def create(self, storage: Storage, lifetimes: tuple[str, ...], extra_image_usage: Iterable[str]) -> None:
        """What lasts can be read, kept and handed over at any time."""
        for resource, demanded in self._usage.items():
            if (entry := resource.document).lifetime in lifetimes:
                usage = {*demanded, *(extra_image_usage if entry.format else ())}
                if entry.lifetime != "transient":
                    usage |= {*BUFFER_USAGE} if entry.kind == "buffer" else {"TRANSFER_SRC"}
                storage.create(resource, usage, entry.id in self._concurrent)

    def require_fit(self, resource: TaskResource, thing: Object) -> None:
        """Raise unless an object from outside can do all that the graph asks of `resource`."""
        name, size = resource.document.id, resource.document.size
        for flag, task in self._usage.get(resource, {}).items():
            if not (getattr(thing, "on_host", False) if flag == _HOST_VISIBLE else flag in thing.usage):
                raise TaskError(task, f"it needs {flag} of {name!r}, and {thing.name!r} was made without")
        if resource in self._sliced and thing.document.size != size:
            raise InvalidInput(f"tasks use parts of {name!r}, so {thing.name!r} needs its {size} bytes to replace it")


@functools.cache
def _usage_of(kind: str, format: str | None, access: Access) -> set[str]:
    accesses = {name for _, made in vulkan_accesses(access, kind) for name in made}
    if format:
        return image_usage(format, accesses)
    if kind != "buffer":
        return set()
    if Access.STRUCTURE_BUILD in access:
        return {*(acceleration.SCRATCH_USAGE if Access.WRITE in access else acceleration.INPUT_USAGE)}
    return {_HOST_VISIBLE} if Access.HOST in access else buffer_usage(accesses)
