"""What acceleration structures are built from, and the task that builds one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from syncproof.authoring.commands.arrays import declared_form
from syncproof.authoring.commands.interface import TaskInterface
from syncproof.authoring.declaring.catalogue import Catalogue
from syncproof.authoring.device.objects import AccelerationStructure
from syncproof.authoring.device.staging import host_buffer
from syncproof.authoring.uses.views import View
from syncproof.vulkan import acceleration
from syncproof.vulkan.memory import align
from syncproof_model.documents import InvalidInput


@dataclass(frozen=True)
class Triangles:
    """Each element of `vertices` starts with three floats. `indices` holds uints, three to a triangle."""

    vertices: View
    indices: View | None = None
    opaque: bool = True


@dataclass(frozen=True)
class Boxes:
    """Six floats to a box, for an intersection shader: the least corner, then the greatest."""

    corners: View
    opaque: bool = True


@dataclass(frozen=True)
class Instance:
    """A bottom-level structure in a scene. `transform` has 3 or 4 rows of 4, and is read again at every build."""

    structure: View | AccelerationStructure
    transform: Any = None
    custom_index: int = 0
    mask: int = 0xFF
    hit_group: int = 0


Geometry: TypeAlias = Triangles | Boxes | Sequence[Triangles] | Sequence[Boxes] | Sequence[Instance]


class Build:
    """One build: its inputs, its sizes and its commands."""

    def __init__(self, graph: Catalogue, geometry: Geometry) -> None:
        self._context = graph.context
        self._parts: list[Any] = [geometry] if isinstance(geometry, Triangles | Boxes | Instance) else list(geometry)
        if {type(part) for part in self._parts} not in ({Triangles}, {Boxes}, {Instance}):
            raise InvalidInput("a structure is built from Triangles, from Boxes or from Instances, of one kind only")
        self.top_level = isinstance(self._parts[0], Instance)
        if self.top_level:
            given = [part.structure for part in self._parts]
            self.inputs = [graph.external(s) if isinstance(s, AccelerationStructure) else s for s in given]
        else:
            self.inputs = [view for part in self._parts for view in _buffers(part) if view is not None]
        for view in self.inputs:
            graph.require_view(view)
        if self.top_level:
            self._records(lambda _: 0)
        device = graph.context.device
        self.size, scratch = acceleration.build_sizes(device, self._describe(lambda _: 0, 0))
        self._alignment = acceleration.scratch_alignment(device)
        self.scratch_size = scratch + self._alignment

    def record(self, structure: View, scratch: View, task: TaskInterface) -> None:
        def address(view: View) -> int:
            if view.kind == "buffer" and task.info(view).resource.document.size != view.resource.document.size:
                raise InvalidInput(f"{view} has changed size since the build was declared")
            return int(task.address(view))

        if task.info(structure).size < self.size:
            raise InvalidInput(f"the build needs {self.size} bytes, and {structure} has {task.info(structure).size}")
        geometries = self._describe(address, self._stage_instances(task, address) if self.top_level else 0)
        if self.top_level and isinstance(built := task.info(structure).resource, AccelerationStructure):
            built.instanced = [task.info(view).resource for view in self.inputs]
        start = align(address(scratch), self._alignment)
        acceleration.record_build(task.device, task.recorder.handle, task.structure(structure), geometries, start)

    def _describe(self, address: Callable[[View], int], instances: int) -> list[acceleration.Geometry]:
        if self.top_level:
            return [acceleration.instances(instances, len(self._parts))]
        return [_describe_part(part, address) for part in self._parts]

    def _records(self, address: Callable[[View], int]) -> bytes:
        return b"".join(_record(part, view, address) for part, view in zip(self._parts, self.inputs, strict=True))

    def _stage_instances(self, task: TaskInterface, address: Callable[[View], int]) -> int:
        """In a buffer of this frame's own, since a scene may be larger than the ring."""
        records = self._records(address)
        buffer = host_buffer(self._context, "instances", len(records) + 16, acceleration.INPUT_USAGE)
        task.temporary(buffer)
        start = align(buffer.start, 16) - buffer.start
        buffer.mapped[start : start + len(records)] = records
        return buffer.start + start


def _buffers(part: Triangles | Boxes) -> list[View | None]:
    return [part.corners] if isinstance(part, Boxes) else [part.vertices, part.indices]


def _describe_part(part: Triangles | Boxes, address: Callable[[View], int]) -> acceleration.Geometry:
    if isinstance(part, Boxes):
        if part.corners.region.bytes and part.corners.region.bytes[0] % 8:
            raise InvalidInput(f"{part.corners} must start at a multiple of 8 bytes to hold boxes")
        return acceleration.boxes(address(part.corners), _groups(part.corners, "float32", 6), opaque=part.opaque)
    shape, dtype = declared_form(part.vertices)
    stride = int(np.prod(shape[1:])) * dtype.itemsize
    first = dtype[0].base if dtype.names else dtype.base
    if part.vertices.kind != "buffer" or first != np.float32 or stride < 12:
        raise InvalidInput(f"each element of {part.vertices} must start with three floats, as a 'vec3' does")
    if stride % 4:
        raise InvalidInput(f"each element of {part.vertices} must take a multiple of 4 bytes, not {stride}")
    if part.indices is None and shape[0] % 3:
        raise InvalidInput(f"{part.vertices} has {shape[0]} vertices, which is no whole number of triangles")
    return acceleration.triangles(
        address(part.vertices),
        shape[0],
        stride,
        indices=None if part.indices is None else address(part.indices),
        triangle_count=None if part.indices is None else _groups(part.indices, "uint32", 3),
        opaque=part.opaque,
    )


def _groups(view: View, number: str, size: int) -> int:
    shape, dtype = declared_form(view)
    count = int(np.prod((*shape, *dtype.shape)))
    if view.kind != "buffer" or dtype.base != np.dtype(number) or count % size:
        raise InvalidInput(f"{view} must be a buffer of {number}, in groups of {size}")
    return count // size


def _record(instance: Instance, view: View, address: Callable[[View], int]) -> bytes:
    if view.kind != "acceleration_structure" or view.resource.top_level:
        raise InvalidInput(f"{view} is not a bottom-level acceleration structure, so it cannot be instanced")
    transform = np.eye(4) if instance.transform is None else np.asarray(instance.transform, np.float32)
    if transform.shape not in ((3, 4), (4, 4)):
        raise InvalidInput(f"a transform has 3 or 4 rows of 4, not the shape {transform.shape}")
    if not (0 <= instance.custom_index < 2**24 and 0 <= instance.hit_group < 2**24 and 0 <= instance.mask < 256):
        raise InvalidInput("an instance's `custom_index` and `hit_group` have 24 bits, and its `mask` 8")
    rows = transform[:3].ravel().tolist()
    return acceleration.instance_record(address(view), rows, instance.custom_index, instance.mask, instance.hit_group)
