"""Compute, raster and ray-tracing pipelines, with what their shaders are seen to do."""

import dataclasses
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from syncproof.authoring.data.numbers import Packer
from syncproof.authoring.data.texels import texel_number
from syncproof.authoring.device.context import Context
from syncproof.authoring.errors import enumerant
from syncproof.authoring.shaders import spirv
from syncproof.authoring.shaders.heads import Head
from syncproof.authoring.shaders.sources import Defines, Shader, Slang, to_spirv
from syncproof.authoring.shaders.spirv import SlotUse, Specialization
from syncproof.authoring.uses.access import Access
from syncproof.authoring.uses.resolver import Resolver
from syncproof.authoring.uses.views import View
from syncproof.vulkan import pipelines, raytracing
from syncproof.vulkan.api import Handle, ffi, lib
from syncproof.vulkan.pipelines import Blend, Code, DepthBias, Raster, Stencil
from syncproof_model.documents import InvalidInput
from syncproof_model.spirv import Module, PushedUse
from syncproof_model.tables.registry import FORMATS

_FIRST_PAGE = 4096  # which no system maps, so a smaller number is no address
_ALWAYS_RUN = ("comp", "vert", "frag", "rgen")
"""A ray may never reach the other stages."""


class Sources(NamedTuple):
    """What all the shaders of a pipeline are compiled with."""

    head: type[Head] | None = None
    defines: Defines = None
    specialization: Specialization = None


class Pipeline:
    """A pipeline that was made for a head binds only in tasks of that head, and then pushes their blob."""

    bind_point: int
    handle: Handle

    def __init__(self, context: Context, sources: Sources) -> None:
        context.require_open()
        head = sources.head
        if head is not None and not (isinstance(head, type) and issubclass(head, Head)):
            raise InvalidInput(f"`head` is a subclass of Head, not {head!r:.60}")
        if head and head.dtype.itemsize > context.push_size:
            raise InvalidInput(
                f"{head.__name__} takes {head.dtype.itemsize} bytes, and this device pushes {context.push_size}. "
                "Use ImageIndex for ImageId, or move constants into `task.allocate`."
            )
        self.head, self._context, self._sources = head, context, sources
        self.packer = Packer()
        self.least_pushed = 0
        """Fewer bytes would leave a shader reading what some other task has pushed."""
        self.followed: set[int] = set()
        """The offsets of the addresses that every invocation of some shader follows, except a head's slots."""
        self.untested: set[int] = set()
        """Those that some shader may follow, and never compares with null."""
        self.takes_blob_as_it_is = False
        """Whether it has a head whose blob fills whole words, and has no address among its constants to check."""
        self._uses: list[SlotUse] = []
        self._numbers: list[slice] = []
        """Where the shaders read push constants that are too small for an address."""
        self.locations: dict[str, dict[int, str]] = {}
        """The kinds of number that the vertex shader takes and the fragment shader gives, by stage."""

    def require_fit(self, task: Resolver) -> None:
        """The task must have the pipeline's head, and its attachments must allow what the shaders do with the slots."""
        if (head := self.head) is None:
            return
        if not isinstance(own := task.head, head):
            raise InvalidInput(f"its head is {type(own).__name__}, and the pipeline's {head.__name__}")
        if type(own) is not head and own.dtype != head.dtype:
            raise InvalidInput(f"{type(own).__name__} adds members to {head.__name__}, so it needs its own pipeline")
        for found in self._uses:
            if (view := own.views[found.slot]) is not None:
                for wanted in found.wanted:
                    task.access_to(view, wanted, f"let a shader use push.{found.slot} for")
            elif (found.use.always or (found.use.untested and not head.constants)) and not (
                found.use.image and "nullDescriptor" in self._context.device.features
            ):
                raise InvalidInput(f"its {found.slot} is None, and a shader uses push.{found.slot} without a test")
        for slot, view in own.shown().items():
            if view.kind == "image":
                uses = [found.use for found in self._uses if found.slot == slot]
                _require_image_type(f"push.{slot}", uses, own.slots[slot].seen(view))

    def require_addresses(self, data: bytes) -> None:
        """A number that is zero may be the flag or count that keeps a shader from a pointer which it never tests."""
        for offset in (*self.followed, *self.untested):
            if offset >= len(data) or (address := int.from_bytes(data[offset : offset + 8], "little")) >= _FIRST_PAGE:
                continue
            if offset in self.followed or address or all(any(data[place]) for place in self._numbers):
                what = f"{address} as the address" if address else "a null address"
                name = getattr(self.packer.members.get(offset), "name", f"byte {offset}")
                raise InvalidInput(f"it pushes {what} at {name}, which a shader follows without a test")

    def require_pushed_fit(self, task: Resolver, offset: int, view: View) -> None:
        """Without a head: the task has pushed this view's address or id here. It may lead to other parts as well."""
        here = [found for found in self._uses if offset <= found.use.span[0] < offset + 8]
        declared = [access for (it, access, _), _ in task.prepared.attachments if it and it.resource is view.resource]
        for _, stages, use in here:
            modes = Access.WRITE if use.mode in ("write", "atomic") else Access.READ_WRITE | Access.SAMPLE
            if not any(access & stages and access & modes for access in declared):
                task.access_to(view, stages | modes, "let a shader use")
        if view.kind == "image":
            _require_image_type(f"the id at byte {offset}", [found.use for found in here], view)

    def _load(self, shaders: Sequence[tuple[Shader, str]]) -> list[Code]:
        head, defines, given = self._sources
        codes, unknown = [], set(given or ())
        for shader, stage in shaders:
            module = Module(code := to_spirv(shader, stage, head, defines))
            entry = spirv.entry_of(module, stage, shader.entry if isinstance(shader, Slang) else None)
            spirv.require_layout(module, stage, self._context)
            values, known = spirv.specialized(module, given)
            name, stages = spirv.STAGES[stage]
            spirv.require_indexed_tables(module, entry, stage, values)
            members, uses = module.push_constants(values), module.pushed_uses(entry, name, values)
            if stage not in _ALWAYS_RUN:
                uses = {replace(use, always=False, untested=False) for use in uses}
            reads = module.pushed_reads(entry, name, values)
            self._numbers += [
                slice(it.offset, it.offset + it.size)
                for it in members
                if it.size < 8 and any(start <= it.offset < (end or 0) for start, end in reads)
                if "sp_padding" not in it.name
            ]
            if head:
                spirv.require_same_layout(head, members, stage)
                self._uses += spirv.slot_uses(head, stage, uses)
            else:
                self._uses += [
                    SlotUse("", stages, use) for use in uses if use.span[1] and use.span[1] <= use.span[0] + 8
                ]
                self.least_pushed = max([self.least_pushed, *(start + 1 for start, _ in reads)])
            self.packer.members |= {member.offset: member for member in members}
            addresses = [use for use in uses if not use.image and use.span[1] == use.span[0] + 8]
            slots = {found.use.span[0] for found in self._uses if found.slot}
            self.followed |= {use.span[0] for use in addresses if use.always} - slots
            self.untested |= {use.span[0] for use in addresses if use.untested and not use.always}
            self.locations[stage] = dict(module.locations(entry, name, outputs=stage == "frag"))
            unknown -= known
            codes.append(Code(code, entry, values))
        size = head.dtype.itemsize if head else 0
        self.takes_blob_as_it_is = bool(size and not size % 4 and not self.followed)
        if unknown:
            raise InvalidInput(f"no shader has a specialization constant {min(map(repr, unknown))}")
        return codes

    def _own(self, handle: Handle) -> None:
        device, self.handle = self._context.device, handle
        self._context.own(self, lambda: device.destroy(handle))


def _require_image_type(what: str, uses: Sequence[PushedUse], view: View) -> None:
    """A shader may choose among types as it runs, so it is wrong only if no use fits, or one that always runs."""
    uses = [use for use in uses if use.mode != "query"] or uses
    misfits = [(use, spirv.misfit(use.image, use.mode, view)) for use in uses if use.image]
    for use, misfit in misfits:
        if misfit and (use.always or all(other for _, other in misfits)):
            raise InvalidInput(f"a shader takes {what} for {misfit}")


class ComputePipeline(Pipeline):
    bind_point = lib.VK_PIPELINE_BIND_POINT_COMPUTE

    def __init__(self, context: Context, shader: Shader, sources: Sources) -> None:
        super().__init__(context, sources)
        self._own(pipelines.compute_pipeline(context.device, context.layout, *self._load([(shader, "comp")])))


class ImportedPipeline(Pipeline):
    """A VkPipeline that was made elsewhere with the library's layout. Nothing is known of its shaders or state."""

    def __init__(self, context: Context, handle: Handle, kind: str, head: type[Head] | None) -> None:
        super().__init__(context, Sources(head))
        points = {"compute": lib.VK_PIPELINE_BIND_POINT_COMPUTE, "raster": lib.VK_PIPELINE_BIND_POINT_GRAPHICS}
        if kind not in points:
            raise InvalidInput(f"an imported pipeline's kind is compute or raster, not {kind!r}")
        if not (isinstance(handle, ffi.CData) and ffi.typeof(handle) is ffi.typeof("VkPipeline") and handle):
            raise InvalidInput(f"{handle!r:.60} is not a VkPipeline")
        self.bind_point = points[kind]
        self._own(context.device.adopt(handle))


class Formats(NamedTuple):
    """What a rendering's attachments demand of a pipeline."""

    color_formats: tuple[str, ...]
    depth_format: str | None
    stencil_format: str | None
    samples: int


class RasterPipeline(Pipeline):
    """Nobody has to repeat the attachments' formats: a Vulkan pipeline is made for each set that it is bound with."""

    bind_point = lib.VK_PIPELINE_BIND_POINT_GRAPHICS

    def __init__(
        self, context: Context, vertex: Shader, fragment: Shader | None, sources: Sources, state: dict[str, Any]
    ) -> None:
        super().__init__(context, sources)
        self.state, self._lock = Raster(**state), threading.Lock()
        _require_known_names(self.state)
        self._stated = {name: state[name] for name in Formats._fields if name in state}
        codes = self._load([(vertex, "vert"), *([] if fragment is None else [(fragment, "frag")])])
        _require_attributes(self.state, self.locations["vert"])
        self.vertex_size = max(
            (it.offset + FORMATS[it.format].block_bytes for it in self.state.vertex_attributes), default=0
        )
        self._shaders = dict(zip(("VERTEX", "FRAGMENT"), codes, strict=False))
        self._variants: dict[Formats, Handle] = {}
        device, variants = context.device, self._variants
        context.own(self, lambda: device.destroy(*variants.values()))

    def handle_for(self, formats: Formats) -> Handle:
        with self._lock:
            if formats not in self._variants:
                context, state = self._context, dataclasses.replace(self.state, **formats._asdict())
                self._require_formats(formats, state)
                self._variants[formats] = pipelines.graphics_pipeline(
                    context.device, context.layout, self._shaders, state
                )
            return self._variants[formats]

    def _require_formats(self, formats: Formats, state: Raster) -> None:
        for name, stated in self._stated.items():
            if (tuple(stated) if name == "color_formats" else stated) != getattr(formats, name):
                raise InvalidInput(f"the pipeline has {name}={stated!r}, and the rendering {getattr(formats, name)!r}")
        if len(state.blends) != len(formats.color_formats):
            raise InvalidInput(
                f"the pipeline blends {len(state.blends)} targets, and the rendering has {len(formats[0])}"
            )
        for location, number in self.locations.get("frag", {}).items() if state.color_write else ():
            format = (*formats.color_formats[location:], "UNDEFINED")[0]
            if format != "UNDEFINED" and number != texel_number(format, ("COLOR",)):
                raise InvalidInput(
                    f"the fragment shader's output {location} is of {number}, and its target is {format}"
                )
        if state.stencil and not formats.stencil_format:
            raise InvalidInput("the pipeline has a stencil test, and the rendering no stencil")


def _require_attributes(state: Raster, inputs: Mapping[int, str]) -> None:
    formats = dict(enumerate(attribute.format for attribute in state.vertex_attributes))
    for location, number in inputs.items():
        if location not in formats or number != texel_number(formats[location], ("COLOR",)):
            given = formats.get(location, "nothing")
            raise InvalidInput(
                f"the vertex shader's input {location} is of {number}, and `vertex_attributes` has {given}"
            )


def _require_known_names(state: Raster) -> None:
    """Now, rather than in the first frame that binds the pipeline."""
    blends = list(filter(None, state.blend if isinstance(state.blend, Sequence) else [state.blend]))
    equations = [equation for blend in blends if isinstance(blend, Blend) for equation in (blend, blend.alpha or blend)]
    stencils = state.stencils if isinstance(state.stencil, Stencil | tuple | list | None) else [None]
    if len(equations) != 2 * len(blends) or not isinstance(state.depth_bias, DepthBias | None):
        raise InvalidInput("`blend` is a Blend or one for each target, and `depth_bias` a DepthBias")
    if len(stencils) not in (0, 2) or not all(isinstance(stencil, Stencil) for stencil in stencils):
        raise InvalidInput("`stencil` is a Stencil, or a pair for front and back faces")
    if any(n not in range(256) for it in state.stencils for n in (it.reference, it.compare_mask, it.write_mask)):
        raise InvalidInput("a stencil's reference and masks are from 0 to 255")
    if state.topology == "PATCH_LIST":
        raise InvalidInput("patches need tessellation shaders, which a raster pipeline does not have")
    for kind, name in [
        ("PRIMITIVE_TOPOLOGY", state.topology),
        ("CULL_MODE", state.cull),
        ("FRONT_FACE", state.front_face),
        ("COMPARE_OP", state.depth_compare or "ALWAYS"),
        *(("COMPARE_OP", stencil.compare) for stencil in state.stencils),
        *(("STENCIL_OP", operation) for stencil in state.stencils for operation in stencil.operations),
        *(("BLEND_FACTOR", factor) for blend in equations for factor in (blend.source, blend.destination)),
        *(("BLEND_OP", blend.operation) for blend in equations),
        *(("FORMAT", attribute.format) for attribute in state.vertex_attributes),
    ]:
        enumerant(kind, name)
    if unknown := {attribute.format for attribute in state.vertex_attributes} - FORMATS.keys():
        raise InvalidInput(f"{min(unknown)!r} is not the format of a vertex attribute")


class HitGroup(NamedTuple):
    """The shaders for one kind of surface. One with `intersection` is for boxes."""

    closest_hit: Shader | None = None
    any_hit: Shader | None = None
    intersection: Shader | None = None


class RayTracingPipeline(Pipeline):
    bind_point = lib.VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR

    def __init__(
        self,
        context: Context,
        raygen: Shader,
        misses: list[Shader],
        hit_groups: list[HitGroup],
        sources: Sources,
        recursion: int,
    ) -> None:
        super().__init__(context, sources)
        context.device.require("Ray tracing", "rayTracingPipeline")
        groups = [
            [(shader, stage) for shader, stage in zip(group, ("rchit", "rahit", "rint"), strict=True) if shader]
            for group in hit_groups
        ]
        hits = [pair for group in groups for pair in group]
        codes = iter(self._load([(raygen, "rgen"), *((miss, "rmiss") for miss in misses), *hits]))
        self.native = raytracing.RayTracingPipeline(
            context.device,
            context.layout,
            next(codes),
            [next(codes) for _ in misses],
            [{spirv.STAGES[stage][0]: next(codes) for _, stage in group} for group in groups],
            recursion,
        )
        self.handle = self.native.handle
        context.own(self, self.native.destroy)
