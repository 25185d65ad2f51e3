"""The variants of `glsl/probe.glsl`, and the archive of their SPIR-V that ships beside it.

After a change to the GLSL, `python -m syncproof_conformance.replay.shaders` rebuilds the archive.
"""

import functools
import hashlib
import itertools
import zipfile
from pathlib import Path
from typing import NamedTuple

from syncproof.vulkan.shaders import compile_glsl

SOURCE = Path(__file__).with_name("glsl") / "probe.glsl"
ARCHIVE = SOURCE.with_name("probe.spv.zip")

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


def spirv(variant: Variant) -> bytes:
    return _archive().read(f"{variant}.spv")


def fingerprint() -> bytes:
    """Of all that the archive is built from, so that a test can tell when it is stale."""
    recipe = SOURCE.read_text(encoding="utf-8"), [(variant, _defines(variant)) for variant in _variants()]
    return hashlib.sha256(repr(recipe).encode()).hexdigest().encode()


def build_archive() -> None:
    source = SOURCE.read_text(encoding="utf-8")
    built = {v: compile_glsl(source, v.stage, name=str(v), defines=_defines(v)) for v in _variants()}
    with zipfile.ZipFile(ARCHIVE, "w") as archive:
        archive.comment = fingerprint()
        for variant, code in built.items():
            archive.writestr(zipfile.ZipInfo(f"{variant}.spv"), code, zipfile.ZIP_DEFLATED)


@functools.cache
def _archive() -> zipfile.ZipFile:
    return zipfile.ZipFile(ARCHIVE)


def _variants() -> list[Variant]:
    ways, images = ("r", "w", "rw"), list(itertools.product(_TEXELS, ("2DArray", "3D")))
    anywhere = [
        *itertools.product(("storage", "bytes"), ways),
        *itertools.product(("uniform", "texels", "structure"), "r"),
        *(("sampled", "r", *image) for image in images),
        *(("image", way, *image) for way in ways for image in images),
    ]
    special = {
        "comp": ("dispatched",),
        "vert": ("none", "cover", "drawn", "attribute", "index"),
        "frag": ("passed", "color"),
        "tesc": ("none",),
        "tese": ("none",),
        "mesh": ("none",),
        "rchit": ("hit",),
    }
    general = [Variant(stage, *probe) for stage, _ in SHADER_STAGES.values() for probe in anywhere]
    return [Variant(stage, probe) for stage, probes in special.items() for probe in probes] + general


def _defines(variant: Variant) -> dict[str, object]:
    switches = [f"STAGE_{variant.stage}", f"PROBE_{variant.probe}"]
    switches += ["READS"] * ("r" in variant.access) + ["WRITES"] * ("w" in variant.access)
    switches += ["VOLUME"] * (variant.shape == "3D")
    defines: dict[str, object] = dict.fromkeys(switches, 1)
    if variant.scalar:
        prefix, defines["TO_BITS"], defines["FROM_BITS"] = _TEXELS[variant.scalar]
        defines["TYPE"] = f"{prefix}{'texture' if variant.probe == 'sampled' else 'image'}{variant.shape}"
    return defines | {"WORDS_IN_AN_ITEM": WORDS_IN_AN_ITEM, "ITEMS_IN_A_ROW": ITEMS_IN_A_ROW}


if __name__ == "__main__":
    build_archive()
