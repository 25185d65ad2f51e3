"""GLSL to SPIR-V, through the toolchain's glslang."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from syncproof.vulkan.shader_cache import cached, identity
from syncproof.vulkan.toolchain import ADVICE, toolchain
from syncproof_model.documents import InvalidInput, Unavailable


def compile_glsl(
    source: str,
    stage: str,
    *,
    name: str = "shader",
    defines: Mapping[str, object] | None = None,
    include: Iterable[Path] = (),
) -> bytes:
    """SPIR-V for Vulkan 1.3. `stage` is glslang's name for it: `comp`, `vert`, `frag`, `rgen` and so on."""
    if (glslang := shutil.which(toolchain().glslang)) is None:
        raise Unavailable(f"Compiling GLSL needs glslang, and there is no {toolchain().glslang}. {ADVICE}")
    command = [glslang, "--quiet", "--target-env", "vulkan1.3", "-S", stage, *preprocessor_options(defines, include)]
    return cached((identity(Path(glslang)), command, source), lambda: _run(command, source, name))


def preprocessor_options(defines: Mapping[str, object] | None, include: Iterable[Path]) -> list[str]:
    macros = [f"-D{macro}={value}" for macro, value in (defines or {}).items()]
    return [*macros, *(f"-I{path.absolute()}" for path in include)]


def _run(command: list[str], source: str, name: str) -> tuple[bytes, list[Path]]:
    with tempfile.TemporaryDirectory() as folder:
        text, binary, rule = (Path(folder, file) for file in ("source", "shader.spv", "rule"))
        text.write_text(source, encoding="utf-8")
        command = [*command, "--depfile", str(rule), "-o", str(binary), str(text)]
        try:
            done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
        except OSError as error:
            raise Unavailable(f"Compiling GLSL needs glslang: {error}. {ADVICE}") from error
        if done.returncode:
            raise InvalidInput(
                f"{name} does not compile:\n{(done.stdout + done.stderr).replace(str(text), name).strip()}"
            )
        return binary.read_bytes(), [path for path in _prerequisites(rule) if path != text]


def _prerequisites(rule: Path) -> list[Path]:
    """The files after the target in a rule for Make."""
    words = re.findall(r"(?:\\.|\S)+", rule.read_text(encoding="utf-8", errors="surrogateescape"))
    return [Path(re.sub(r"\\(.)", r"\1", word).replace("$$", "$")) for word in words[1:]]
