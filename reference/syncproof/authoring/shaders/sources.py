"""From GLSL, Slang or SPIR-V to SPIR-V, with the library's header and the head's structure in front."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from syncproof.authoring.shaders.heads import Head, Pointer
from syncproof.authoring.shaders.spirv import STAGES, entry_of, slot_uses
from syncproof.authoring.uses.access import Access
from syncproof.vulkan.shaders import compile_glsl
from syncproof.vulkan.slang import compile_slang
from syncproof_model.documents import InvalidInput
from syncproof_model.spirv import Module

GLSL_HEADER = Path(__file__).with_name("syncproof.glsl")
SLANG_HEADER = Path(__file__).with_name("syncproof.slang")

_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b.*", re.MULTILINE)


@dataclass(frozen=True)
class Slang:
    """Slang source or its file. `entry` names the function, unless `[shader(...)]` marks just one for the stage.

    It gets `SLANG_HEADER` and `Head.slang()` in front. A sampled id has `sampler()`, and `shadow()` for comparing.
    """

    source: str | Path
    entry: str | None = None


Shader: TypeAlias = str | bytes | Path | Slang
"""GLSL source, SPIR-V, `Slang`, or a file. A file of SPIR-V ends in `.spv`, and one of Slang in `.slang`."""
Defines: TypeAlias = Mapping[str, object] | None


def to_spirv(shader: Shader, stage: str, head: type[Head] | None = None, defines: Defines = None) -> bytes:
    """GLSL needs no `#version`. Line numbers in messages are those of the source."""
    if stage not in STAGES and isinstance(shader, Slang):
        raise InvalidInput(f"a stage is one of {', '.join(STAGES)}, not {stage!r}")
    if isinstance(shader, Path) and shader.suffix == ".slang":
        return to_spirv(Slang(shader), stage, head, defines)
    source: object = shader.source if isinstance(shader, Slang) else shader
    name, folders = f"the {stage} shader", [GLSL_HEADER.parent]
    if isinstance(source, Path):
        name, folders = str(source), [source.parent, *folders]
        try:
            source = source.read_bytes() if source.suffix == ".spv" else source.read_text(encoding="utf-8")
        except (OSError, UnicodeError) as error:
            raise InvalidInput(f"cannot be read: {error}", source=name) from None
    if isinstance(source, bytes):
        return source
    if not isinstance(source, str) or (source.isprintable() and not {*"{#"} & {*source}):
        raise InvalidInput(f"{source!r:.60} is neither GLSL nor SPIR-V; name a file with a pathlib.Path")
    if isinstance(shader, Slang):
        text = "\n".join([f'#include "{SLANG_HEADER.name}"', head.slang() if head else "", "#line 1", source])
        entry = shader.entry or (None if re.search(r"\[\s*shader\s*\(", source) else "main")
        return compile_slang(text, stage, entry, name=name, defines=defines, include=folders)
    version = _VERSION.search(source)
    preamble = [
        version[0] if version else "#version 460",
        "#extension GL_GOOGLE_include_directive : require",
        f'#include "{GLSL_HEADER.name}"',
        head.glsl() if head else "",
        "#line 1\n",
    ]
    text = "\n".join(preamble) + _VERSION.sub("", source, count=1)
    spirv = compile_glsl(text, stage, name=name, defines=defines, include=folders)
    if head and stage in STAGES:
        _require_read_only(Module(spirv), stage, head, name)
    return spirv


def _require_read_only(module: Module, stage: str, head: type[Head], name: str) -> None:
    """glslang lets a write through a `readonly` buffer reference pass."""
    for slot, _, use in slot_uses(head, stage, module.pushed_uses(entry_of(module, stage), STAGES[stage][0])):
        declared = head.slots[slot]
        if isinstance(declared, Pointer) and use.mode in ("write", "atomic") and Access.WRITE not in declared.access:
            block = f"{head.__name__}_{slot}"
            raise InvalidInput(f"{name} writes through {block}, which is readonly: declare the pointer with WRITE")
