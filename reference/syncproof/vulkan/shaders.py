"""GLSL to SPIR-V, through the toolchain's glslang."""

import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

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
    with tempfile.TemporaryDirectory() as folder:
        text, binary = Path(folder, "source"), Path(folder, "shader.spv")
        text.write_text(source, encoding="utf-8")
        command = [
            toolchain().glslang,
            "--quiet",
            "--target-env",
            "vulkan1.3",
            "-S",
            stage,
            "-o",
            str(binary),
            str(text),
        ]
        command += [f"-D{macro}={value}" for macro, value in (defines or {}).items()]
        command += [f"-I{path}" for path in include]
        try:
            done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
        except OSError as error:
            raise Unavailable(f"Compiling GLSL needs glslang: {error}. {ADVICE}") from error
        if done.returncode:
            raise InvalidInput(
                f"{name} does not compile:\n{(done.stdout + done.stderr).replace(str(text), name).strip()}"
            )
        return binary.read_bytes()
