"""Descriptor sets: their layouts, and what writes, copies and templates put in them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct, field

from ..calls import Call
from .program import Handles, Part, Program, lowers
from .resources import Slice, View
from .values import Args, chained, each, has, layout, word

_IMAGES: tuple[str, ...] = ("SAMPLER", "COMBINED_IMAGE_SAMPLER", "SAMPLED_IMAGE", "STORAGE_IMAGE", "INPUT_ATTACHMENT")
_IMAGES += ("SAMPLE_WEIGHT_IMAGE", "BLOCK_MATCH_IMAGE")
_BUFFERS = ("UNIFORM_BUFFER", "STORAGE_BUFFER", "UNIFORM_BUFFER_DYNAMIC", "STORAGE_BUFFER_DYNAMIC")
_TEXELS = ("UNIFORM_TEXEL_BUFFER", "STORAGE_TEXEL_BUFFER")
_LATE = ("UPDATE_AFTER_BIND_BIT", "UPDATE_UNUSED_WHILE_PENDING_BIT")


class Descriptor(NamedTuple):
    type: str
    target: Slice | View
    layout: str | None = None


class SetLayout(Struct, eq=False):
    counts: dict[int, int]
    """By binding, in rising order."""
    dynamic: dict[int, int]
    """For each dynamic binding, the position of its first offset."""
    offsets: int
    is_late: bool
    """It may change after it is bound, so it is read at submission."""


class DescriptorSet(Struct, eq=False):
    layout: SetLayout
    bindings: dict[int, dict[int, Descriptor]] = field(default_factory=dict)
    resolved: dict[Any, Any] = field(default_factory=dict)
    """What each shader's use of it comes to, until it changes."""

    def slots(self, binding: int, element: int) -> Iterator[tuple[int, int]]:
        """From one element on. An update that runs past the end of a binding goes on in the next."""
        counts = self.layout.counts
        if element < counts.get(binding, 0):
            yield from ((binding, n) for n in range(element, counts[binding]))
            element, binding = 0, binding + 1
        numbers = list(counts)
        for later in numbers[bisect_left(numbers, binding) :]:
            yield from ((later, n) for n in range(element, counts[later]))
            element = max(element - counts[later], 0)

    def put(self, binding: int, element: int, descriptors: list[Descriptor | None]) -> None:
        self.resolved = {}
        for (number, position), descriptor in zip(self.slots(binding, element), descriptors, strict=False):
            if descriptor:
                self.bindings.setdefault(number, {})[position] = descriptor
            else:
                self.bindings.get(number, {}).pop(position, None)


class Template(NamedTuple):
    entries: list[Args]
    bind_point: str


class Descriptors(Part):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.set_layouts: Handles[SetLayout] = Handles("descriptor set layout")
        self.pipeline_layouts: Handles[list[SetLayout | None]] = Handles("pipeline layout")
        self.templates: Handles[Template] = Handles("descriptor update template")
        self.sets: Handles[DescriptorSet] = Handles("descriptor set")
        self.pools: dict[int, set[int]] = {}

    def write(self, target: DescriptorSet, write: Args) -> None:
        kind = word(write["descriptorType"], "DESCRIPTOR_TYPE")
        field = "pImageInfo" if kind in _IMAGES else "pBufferInfo" if kind in _BUFFERS else "pTexelBufferView"
        items = each(write, field)
        if kind == "ACCELERATION_STRUCTURE":
            items = each(chained(write, "WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE"), "pAccelerationStructures")
        target.put(write["dstBinding"], write["dstArrayElement"], [self._descriptor(kind, item) for item in items])

    def write_by_template(self, target: DescriptorSet, template: Template, data: Args) -> None:
        """The data holds the items of each sort in the order of the entries."""
        structures = each(data, "accelStructViews") or each(data, "accelerationStructures")
        sorts = (
            (_IMAGES, each(data, "imageInfos")),
            (_BUFFERS, each(data, "bufferInfos")),
            (_TEXELS, each(data, "bufferViews")),
        )
        items = {
            kind: rest
            for kinds, given in (*sorts, (("ACCELERATION_STRUCTURE",), structures))
            for rest in [iter(given)]
            for kind in kinds
        }
        for entry in template.entries:
            if (kind := word(entry["descriptorType"], "DESCRIPTOR_TYPE")) in items:
                descriptors = [self._descriptor(kind, item) for item in islice(items[kind], entry["descriptorCount"])]
                target.put(entry["dstBinding"], entry["dstArrayElement"], descriptors)

    def _descriptor(self, kind: str, item: Any) -> Descriptor | None:
        """None for one that is null, or that leads to no memory."""
        program = self.program
        if kind in _BUFFERS:
            buffer = program.buffers.get(item["buffer"])
            return Descriptor(kind, Slice(buffer, item["offset"], item["range"])) if buffer else None
        if kind in _IMAGES:
            view = None if kind == "SAMPLER" else program.views.get(item["imageView"])
            return Descriptor(kind, view, layout(item["imageLayout"])) if view else None
        found = (program.buffer_views if kind in _TEXELS else program.structures).get(item)
        return Descriptor(kind, found) if found else None


@lowers("CreateDescriptorSetLayout")
def _create_layout(program: Program, call: Call) -> None:
    info = call.args["pCreateInfo"]
    counts, dynamic, offsets = {}, {}, 0
    for binding in sorted(each(info, "pBindings"), key=lambda binding: int(binding["binding"])):
        counts[binding["binding"]] = binding["descriptorCount"]
        if binding["descriptorType"].endswith("_DYNAMIC"):
            dynamic[binding["binding"]], offsets = offsets, offsets + binding["descriptorCount"]
    flags = each(chained(info, "DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO"), "pBindingFlags")
    is_late = any(has(mask, f"DESCRIPTOR_BINDING_{flag}") for mask in flags for flag in _LATE)
    program.part(Descriptors).set_layouts[call.args["pSetLayout"]] = SetLayout(counts, dynamic, offsets, is_late)


@lowers("DestroyDescriptorSetLayout")
def _destroy_layout(program: Program, call: Call) -> None:
    program.part(Descriptors).set_layouts.pop(call.args["descriptorSetLayout"], None)


@lowers("CreatePipelineLayout")
def _create_pipeline_layout(program: Program, call: Call) -> None:
    """It is kept when it is destroyed, since a secondary command buffer that names it is lowered later."""
    state = program.part(Descriptors)
    layouts = [state.set_layouts.get(handle) for handle in each(call.args["pCreateInfo"], "pSetLayouts")]
    state.pipeline_layouts[call.args["pPipelineLayout"]] = layouts


@lowers("CreateDescriptorUpdateTemplate")
def _create_template(program: Program, call: Call) -> None:
    info = call.args["pCreateInfo"]
    template = Template(each(info, "pDescriptorUpdateEntries"), str(info.get("pipelineBindPoint")))
    program.part(Descriptors).templates[call.args["pDescriptorUpdateTemplate"]] = template


@lowers("AllocateDescriptorSets")
def _allocate(program: Program, call: Call) -> None:
    state, info = program.part(Descriptors), call.args["pAllocateInfo"]
    for handle, named in zip(each(call.args, "pDescriptorSets"), each(info, "pSetLayouts"), strict=False):
        state.sets[handle] = DescriptorSet(state.set_layouts[named])
        state.pools.setdefault(info["descriptorPool"], set()).add(handle)


@lowers("FreeDescriptorSets", "ResetDescriptorPool", "DestroyDescriptorPool")
def _free(program: Program, call: Call) -> None:
    state = program.part(Descriptors)
    pool = call.args["descriptorPool"]
    for handle in each(call.args, "pDescriptorSets") if "pDescriptorSets" in call.args else state.pools.pop(pool, ()):
        state.sets.pop(handle, None)
        state.pools.get(pool, set()).discard(handle)


@lowers("UpdateDescriptorSets")
def _update(program: Program, call: Call) -> None:
    state = program.part(Descriptors)
    for write in each(call.args, "pDescriptorWrites"):
        state.write(state.sets[write["dstSet"]], write)
    for copy in each(call.args, "pDescriptorCopies"):
        source = state.sets[copy["srcSet"]]
        slots = islice(source.slots(copy["srcBinding"], copy["srcArrayElement"]), min(copy["descriptorCount"], 1 << 22))
        descriptors = [source.bindings.get(binding, {}).get(element) for binding, element in slots]
        state.sets[copy["dstSet"]].put(copy["dstBinding"], copy["dstArrayElement"], descriptors)


@lowers("UpdateDescriptorSetWithTemplate")
def _update_by_template(program: Program, call: Call) -> None:
    state, args = program.part(Descriptors), call.args
    template = state.templates[args["descriptorUpdateTemplate"]]
    state.write_by_template(state.sets[args["descriptorSet"]], template, args["pData"])
