"""A graph's own buffers and images, made with the usage flags that its tasks need, and their memory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from syncproof.authoring.access import Access, vulkan_accesses
from syncproof.authoring.context import Context
from syncproof.authoring.errors import TaskError
from syncproof.authoring.lowering import Lowered
from syncproof.authoring.objects import AccelerationStructure, Buffer, Image, Object
from syncproof.authoring.views import TaskResource, View
from syncproof.compiler import DeviceMemory, Requirement
from syncproof.vulkan import acceleration
from syncproof.vulkan.memory import Bindable, Memory, Span
from syncproof.vulkan.resources import buffer_usage, image_usage
from syncproof_model.documents import InvalidInput, Placement

_HOST_VISIBLE = "host-visible memory"
"""Stands among the usage flags for the need to be mapped."""


class Demands:
    """What the tasks ask of each resource that they use."""

    def __init__(self, tasks: Sequence[Lowered]) -> None:
        self.usage: dict[TaskResource, dict[str, str]] = defaultdict(dict)
        """Each usage flag, with a task that needs it."""
        self._sliced: set[TaskResource] = set()
        for lowered in tasks:
            for attachment, _ in lowered.attachments:
                if (view := attachment.view) and view.kind != "domain":
                    self.usage[view.resource] |= dict.fromkeys(_usage_of(view, attachment.access), lowered.task.name)
                    self._sliced.update([view.resource] if view.region.bytes else [])

    def require_fit(self, resource: TaskResource, thing: Object) -> None:
        """Raise unless an object from outside can do all that the graph asks of `resource`."""
        name, size = resource.document.id, resource.document.size
        for flag, task in self.usage[resource].items():
            if not (hasattr(thing, "mapped") if flag == _HOST_VISIBLE else flag in thing.usage):
                raise TaskError(task, f"it needs {flag} of {name!r}, and {thing.name!r} was made without")
        if resource in self._sliced and thing.document.size != size:
            raise InvalidInput(f"tasks use parts of {name!r}, so {thing.name!r} needs its {size} bytes to replace it")


class Storage:
    """Objects are made first, so that the compiler knows their real sizes, and then get their memory from its plan."""

    def __init__(self, context: Context) -> None:
        self._context, self._memories, self._on_host = context, list[Memory](), set[Object]()
        self.copies: dict[TaskResource, list[Object]] = defaultdict(list)
        context.own(self, self._destroy)

    @property
    def size(self) -> int:
        return sum(memory.size for memory in self._memories)

    @property
    def objects(self) -> list[Object]:
        return [made for copies in self.copies.values() for made in copies]

    def create(self, resource: TaskResource, demanded: Iterable[str], extra_image_usage: Iterable[str]) -> None:
        context, document, usage = self._context, resource.document, {*demanded} - {_HOST_VISIBLE}
        concurrent = document.sharing == "concurrent"
        if document.lifetime != "transient":
            usage.add("TRANSFER_SRC")  # so that it can be read at any time
        for _ in range(2 if document.lifetime == "double_buffered" else 1):
            made: Object
            if document.kind == "image":
                made = Image(context, document, {*usage, *extra_image_usage}, resource.samples, concurrent)
            elif document.kind == "buffer":
                made = Buffer(context, document.id, resource.shape, resource.dtype, usage, concurrent)
            else:
                made = AccelerationStructure(context, document.id, resource.shape[0], resource.top_level, concurrent)
            self.copies[resource].append(context.own(made, lambda: None))
            self._on_host.update([made] if resource.on_host or _HOST_VISIBLE in demanded else [])

    def requirements(self) -> DeviceMemory:
        needs = {made.name: made.requirements() for made in self.objects}
        by_name = {name: Requirement(need.size, need.alignment, need.memoryTypeBits) for name, need in needs.items()}
        return DeviceMemory(by_name, self._context.device.limits.bufferImageGranularity)

    def allocate(self, block_size: int, placements: Iterable[Placement] = ()) -> None:
        """Host-visible buffers share no memory, whatever the plan would allow."""
        device, on_device = self._context.device, [made for made in self.objects if made not in self._on_host]
        placed = {place.resource: Span(place.heap, place.offset, place.size) for place in placements}
        spans: dict[Bindable, Span] = {made: placed[made.name] for made in on_device if made.name in placed}
        self._memories.append(Memory(device, on_device, spans=spans, block_size=block_size))
        on_host = [made for made in self.objects if made in self._on_host]
        self._memories.append(Memory(device, on_host, "host", block_size=block_size))

    def release(self) -> None:
        self._context.release(*self.objects, self)

    def _destroy(self) -> None:
        for made in self.objects:
            made.destroy()
        for memory in self._memories:
            memory.free()


def _usage_of(view: View, access: Access) -> set[str]:
    document = view.resource.document
    accesses = {name for _, made in vulkan_accesses(access, document.kind) for name in made}
    if document.format:
        return image_usage(document.format, accesses)
    if document.kind != "buffer":
        return set()
    if Access.STRUCTURE_BUILD in access:
        return {*(acceleration.SCRATCH_USAGE if Access.WRITE in access else acceleration.INPUT_USAGE)}
    return {_HOST_VISIBLE} if Access.HOST in access else buffer_usage(accesses)
