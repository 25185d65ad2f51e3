"""Compute, raster and ray-tracing pipelines, from GLSL or SPIR-V."""

import dataclasses
import re
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeAlias

from syncproof.authoring.access import Access
from syncproof.authoring.context import Context
from syncproof.authoring.errors import enumerant
from syncproof.authoring.heads import Head
from syncproof.authoring.spirv import accesses_by_member, has_entry_point, written_read_only_block
from syncproof.vulkan import pipelines, raytracing
from syncproof.vulkan.api import Handle
from syncproof.vulkan.shaders import compile_glsl
from syncproof_model.documents import InvalidInput

Shader: TypeAlias = str | bytes | Path
"""GLSL source, SPIR-V, or a file with either. A file of SPIR-V ends in `.spv`."""
Defines: TypeAlias = Mapping[str, object] | None

GLSL_HEADER = Path(__file__).with_name("syncproof.glsl")

_STAGES = {
    "comp": Access.COMPUTE_SHADER,
    "vert": Access.VERTEX_SHADER | Access.PRE_RASTERIZATION_SHADERS,
    "frag": Access.FRAGMENT_SHADER,
}
_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b.*", re.MULTILINE)


def to_spirv(shader: Shader, stage: str, head: type[Head] | None = None, defines: Defines = None) -> bytes:
    """GLSL needs no `#version`. The library's header and the head's structure go first; line numbers stay true."""
    name, folders = f"the {stage} shader", [GLSL_HEADER.parent]
    if isinstance(shader, Path):
        name, folders = str(shader), [shader.parent, *folders]
        try:
            shader = shader.read_bytes() if shader.suffix == ".spv" else shader.read_text(encoding="utf-8")
        except (OSError, UnicodeError) as error:
            raise InvalidInput(f"cannot be read: {error}", source=name) from None
    if isinstance(shader, bytes):
        return shader
    if not isinstance(shader, str) or (shader.isprintable() and not {*"{#"} & {*shader}):
        raise InvalidInput(f"{shader!r:.60} is neither GLSL nor SPIR-V; name a file with a pathlib.Path")
    version = _VERSION.search(shader)
    preamble = [
        version[0] if version else "#version 460",
        "#extension GL_GOOGLE_include_directive : require",
        f'#include "{GLSL_HEADER.name}"',
        head.glsl() if head else "",
        "#line 1\n",
    ]
    source = "\n".join(preamble) + _VERSION.sub("", shader, count=1)
    spirv = compile_glsl(source, stage, name=name, defines=defines, include=folders)
    if block := written_read_only_block(spirv):
        raise InvalidInput(f"{name} writes through {block}, which is readonly: declare the pointer with WRITE")
    return spirv


class Pipeline:
    """A pipeline that was made for a head binds only in tasks of that head, and then pushes their blob."""

    bind_point: ClassVar[str]

    def __init__(self, context: Context, head: type[Head] | None) -> None:
        context.require_open()
        if head is not None and not (isinstance(head, type) and issubclass(head, Head)):
            raise InvalidInput(f"`head` is a subclass of Head, not {head!r:.60}")
        if head and head.dtype.itemsize > context.push_size:
            raise InvalidInput(
                f"{head.__name__} takes {head.dtype.itemsize} bytes, and this device pushes {context.push_size}. "
                "Use ImageIndex for ImageId, or move constants into `task.allocate`."
            )
        self.head = head
        self.reached: list[tuple[str, Access]] = []
        """Each slot that a shader uses, with the stages and modes of which a task must declare one each."""

    def _load(self, shader: Shader, stage: str, defines: Defines) -> bytes:
        spirv = to_spirv(shader, stage, self.head, defines)
        if not has_entry_point(spirv, stage):
            raise InvalidInput(f"the {stage} shader is not SPIR-V with a `main` for that stage")
        if self.head:
            accesses, stages = accesses_by_member(spirv), _STAGES.get(stage, Access.RAY_TRACING_SHADER)
            for position, name in enumerate(self.head.dtype.names or ()):
                if name in self.head.slots and position in accesses:
                    modes = [*accesses[position]] or [Access.READ_WRITE | Access.SAMPLE]
                    self.reached += [(name, stages | mode) for mode in modes]
        return spirv


class ComputePipeline(Pipeline):
    bind_point = "COMPUTE"

    def __init__(self, context: Context, shader: Shader, head: type[Head] | None, defines: Defines) -> None:
        super().__init__(context, head)
        self.handle = pipelines.compute_pipeline(context.device, context.layout, self._load(shader, "comp", defines))
        context.own(self, lambda: context.device.destroy(self.handle))


class Formats(NamedTuple):
    """What a rendering's attachments demand of a pipeline."""

    color_formats: tuple[str, ...]
    depth_format: str | None
    stencil_format: str | None
    samples: int


class RasterPipeline(Pipeline):
    """Nobody has to repeat the attachments' formats: a Vulkan pipeline is made for each set that it is bound with."""

    bind_point = "GRAPHICS"

    def __init__(
        self,
        context: Context,
        vertex: Shader,
        fragment: Shader | None,
        head: type[Head] | None,
        defines: Defines,
        state: pipelines.Raster,
    ) -> None:
        super().__init__(context, head)
        _require_known_names(state)
        self.state, self._context, self._lock = state, context, threading.Lock()
        self._shaders = {"VERTEX": self._load(vertex, "vert", defines)}
        if fragment is not None:
            self._shaders["FRAGMENT"] = self._load(fragment, "frag", defines)
        self._variants: dict[Formats, Handle] = {}
        context.own(self, lambda: context.device.destroy(*self._variants.values()))

    def handle_for(self, formats: Formats) -> Handle:
        with self._lock:
            if formats not in self._variants:
                context, state = self._context, dataclasses.replace(self.state, **formats._asdict())
                self._variants[formats] = pipelines.graphics_pipeline(
                    context.device, context.layout, self._shaders, state
                )
            return self._variants[formats]


def _require_known_names(state: pipelines.Raster) -> None:
    """Now, rather than in the first frame that binds the pipeline."""
    blend = state.blend or pipelines.Blend()
    for kind, name in [
        ("PRIMITIVE_TOPOLOGY", state.topology),
        ("CULL_MODE", state.cull),
        ("FRONT_FACE", state.front_face),
        ("COMPARE_OP", state.depth_compare or "ALWAYS"),
        ("BLEND_FACTOR", blend.source),
        ("BLEND_FACTOR", blend.destination),
        ("BLEND_OP", blend.operation),
        *(("FORMAT", attribute.format) for attribute in state.vertex_attributes),
    ]:
        enumerant(kind, name)


class HitGroup(NamedTuple):
    """The shaders for one kind of surface. One with `intersection` is for boxes."""

    closest_hit: Shader | None = None
    any_hit: Shader | None = None
    intersection: Shader | None = None


class RayTracingPipeline(Pipeline):
    bind_point = "RAY_TRACING"

    def __init__(
        self,
        context: Context,
        raygen: Shader,
        misses: list[Shader],
        hit_groups: list[HitGroup],
        head: type[Head] | None,
        defines: Defines,
        recursion: int,
    ) -> None:
        super().__init__(context, head)
        context.device.require("Ray tracing", "rayTracingPipeline")
        stages = {"CLOSEST_HIT": "rchit", "ANY_HIT": "rahit", "INTERSECTION": "rint"}
        groups = [
            {
                stage: self._load(shader, stages[stage], defines)
                for stage, shader in zip(stages, group, strict=True)
                if shader is not None
            }
            for group in hit_groups
        ]
        self.native = raytracing.RayTracingPipeline(
            context.device,
            context.layout,
            self._load(raygen, "rgen", defines),
            [self._load(miss, "rmiss", defines) for miss in misses],
            groups,
            recursion,
        )
        self.handle = self.native.handle
        context.own(self, self.native.destroy)
