"""Compute, raster and ray-tracing pipelines, with what their shaders are seen to do."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from syncproof.authoring.device.context import Context
from syncproof.authoring.errors import enumerant
from syncproof.authoring.shaders import spirv
from syncproof.authoring.shaders.heads import Head
from syncproof.authoring.shaders.sources import Defines, Shader, Slang, to_spirv
from syncproof.authoring.shaders.spirv import SlotUse, Specialization
from syncproof.authoring.uses.resolver import Resolver
from syncproof.authoring.uses.views import View
from syncproof.vulkan import pipelines, raytracing
from syncproof.vulkan.api import Handle, ffi, lib
from syncproof.vulkan.pipelines import Blend, Code, DepthBias, Raster, Stencil
from syncproof_model.documents import InvalidInput
from syncproof_model.spirv import Member, Module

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
        self.members: dict[int, Member] = {}
        """The shaders' push constants, by offset."""
        self.followed: set[int] = set()
        """The offsets of the addresses that every invocation of some shader follows."""
        self.takes_blob_alone = bool(head and not head.constants and head.dtype.itemsize)
        """Whether there is nothing to add to a task's blob. Slots alone fill whole words."""
        self._uses: list[SlotUse] = []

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
            elif found.use.always and not (found.use.image and "nullDescriptor" in self._context.device.features):
                raise InvalidInput(f"its {found.slot} is None, and a shader uses push.{found.slot} without a test")
        for slot, view in own.shown().items():
            if view.kind == "image":
                self._require_image_type(slot, own.slots[slot].seen(view))

    def _require_image_type(self, slot: str, view: View) -> None:
        """A shader may choose among types as it runs, so it is wrong only if no use fits, or one that always runs."""
        uses = [found.use for found in self._uses if found.slot == slot]
        uses = [use for use in uses if use.mode != "query"] or uses
        misfits = [(use, spirv.misfit(use.image, use.mode, view)) for use in uses if use.image]
        for use, misfit in misfits:
            if misfit and (use.always or all(other for _, other in misfits)):
                raise InvalidInput(f"a shader takes push.{slot} for {misfit}")

    def _load(self, shaders: Sequence[tuple[Shader, str]]) -> list[Code]:
        head, defines, given = self._sources
        codes, unknown = [], set(given or ())
        for shader, stage in shaders:
            module = Module(code := to_spirv(shader, stage, head, defines))
            entry = spirv.entry_of(module, stage, shader.entry if isinstance(shader, Slang) else None)
            spirv.require_layout(module, stage, self._context)
            values, known = spirv.specialized(module, given)
            members, uses = module.push_constants(values), module.pushed_uses(entry, spirv.STAGES[stage][0], values)
            if stage not in _ALWAYS_RUN:
                uses = {replace(use, always=False) for use in uses}
            if head:
                spirv.require_same_layout(head, members, stage)
                self._uses += spirv.slot_uses(head, stage, uses)
            self.members |= {member.offset: member for member in members}
            self.followed |= {it.span[0] for it in uses if it.always and not it.image and it.span[1] == it.span[0] + 8}
            unknown -= known
            codes.append(Code(code, entry, values))
        if unknown:
            raise InvalidInput(f"no shader has a specialization constant {min(map(repr, unknown))}")
        return codes

    def _own(self, handle: Handle) -> None:
        device, self.handle = self._context.device, handle
        self._context.own(self, lambda: device.destroy(handle))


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
        if state.stencil and not formats.stencil_format:
            raise InvalidInput("the pipeline has a stencil test, and the rendering no stencil")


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
