"""The variants of `glsl/probe.glsl`. Each is compiled when a probe first needs it, and kept in the cache of shaders."""

import functools
from pathlib import Path
from typing import NamedTuple

from syncproof.vulkan.shaders import compile_glsl

SOURCE = Path(__file__).with_name("glsl") / "probe.glsl"

WORDS_IN_AN_ITEM = 64
ITEMS_IN_A_ROW = 256

# Each pipeline stage that runs shaders, with glslang's name for it and Vulkan's name for its shaders.
SHADER_STAGES = {
    "COMPUTE_SHADER": ("comp", "COMPUTE"),
    "FRAGMENT_SHADER": ("frag", "FRAGMENT"),
    "VERTEX_SHADER": ("vert", "VERTEX"),
    "RAY_TRACING_SHADER": ("rgen", "RAYGEN"),
    "GEOMETRY_SHADER": ("geom", "GEOMETRY"),
    "TESSELLATION_CONTROL_SHADER": ("tesc", "TESSELLATION_CONTROL"),
    "TESSELLATION_EVALUATION_SHADER": ("tese", "TESSELLATION_EVALUATION"),
    "MESH_SHADER": ("mesh", "MESH"),
    "TASK_SHADER": ("task", "TASK"),
}
_TEXELS = {"f": ("", "floatBitsToUint", "uintBitsToFloat"), "u": ("u", "uvec4", "uvec4"), "i": ("i", "uvec4", "ivec4")}


class Variant(NamedTuple):
    stage: str
    probe: str
    access: str = ""  # r, w or rw
    scalar: str = ""  # of an image: f, u or i
    shape: str = ""  # of an image: 2DArray or 3D

    def __str__(self) -> str:
        return ".".join(filter(None, self))


@functools.cache
def spirv(variant: Variant) -> bytes:
    source = SOURCE.read_text(encoding="utf-8")
    return compile_glsl(source, variant.stage, name=str(variant), defines=_defines(variant))


def _defines(variant: Variant) -> dict[str, object]:
    switches = [f"STAGE_{variant.stage}", f"PROBE_{variant.probe}"]
    switches += ["READS"] * ("r" in variant.access) + ["WRITES"] * ("w" in variant.access)
    switches += ["VOLUME"] * (variant.shape == "3D")
    defines: dict[str, object] = dict.fromkeys(switches, 1)
    if variant.scalar:
        prefix, defines["TO_BITS"], defines["FROM_BITS"] = _TEXELS[variant.scalar]
        defines["TYPE"] = f"{prefix}{'texture' if variant.probe == 'sampled' else 'image'}{variant.shape}"
    return defines | {"WORDS_IN_AN_ITEM": WORDS_IN_AN_ITEM, "ITEMS_IN_A_ROW": ITEMS_IN_A_ROW}
