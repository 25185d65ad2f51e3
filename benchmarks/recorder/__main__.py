"""The time that recording adds to a program, and that checking takes, beside what the Khronos layer adds.

The layer runs with synchronization validation and its shader heuristic, with and without its other checks.
Recording includes making the file. Times are of the processor, for all threads and processes, and the least of
nine runs on lavapipe.

    python -m benchmarks.recorder              a draw-heavy program of 400,000 calls
    python -m benchmarks.recorder COMMAND...   any other
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from syncproof.vulkan.instance import VALIDATION_LAYER
from syncproof.vulkan.shaders import compile_glsl
from syncproof.vulkan.toolchain import toolchain
from syncproof_tools.recorder.build import compile_c, this_platform
from syncproof_tools.recorder.environment import with_lavapipe
from syncproof_tools.recorder.launch import record

ROUNDS = 9
CHECK = [sys.executable, "-c", "from syncproof_tools.cli import main; main()", "check"]
SYNCHRONIZATION = ("VALIDATE_SYNC", "SYNCVAL_SHADER_ACCESSES_HEURISTIC")
OTHER_CHECKS = ("VALIDATE_CORE", "THREAD_SAFETY", "OBJECT_LIFETIME", "STATELESS_PARAM", "UNIQUE_HANDLES")
SHADERS = {
    "vert": """layout(binding = 0) uniform U { vec4 scale; }; layout(push_constant) uniform P { vec4 shift; };
        layout(location = 0) in vec4 position; void main() { gl_Position = position * scale + shift; }""",
    "frag": """layout(binding = 1) uniform sampler2D before; layout(location = 0) out vec4 color;
        void main() { color = texture(before, gl_FragCoord.xy); }""",
}


def draws(folder: Path, frames: int = 20, each_pass: int = 1000) -> list[str]:
    """The command line of draws.c."""
    program = compile_c(this_platform(), [str(Path(__file__).with_name("draws.c")), "-ldl"], folder / "draws")
    for stage, source in SHADERS.items():
        (folder / stage).write_bytes(compile_glsl(f"#version 460\n{source}", stage))
    return [str(part) for part in (program, frames, each_pass, *(folder / stage for stage in SHADERS))]


def processor_time() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def main(command: list[str], folder: Path) -> None:
    command, recording = command or draws(folder), folder / "calls"
    plain = with_lavapipe(os.environ, folder)
    layer = plain | {"VK_LAYER_PATH": str(toolchain().layers), "VK_INSTANCE_LAYERS": VALIDATION_LAYER}
    layer |= {f"VK_KHRONOS_VALIDATION_{name}": "1" for name in SYNCHRONIZATION}
    lean = layer | {f"VK_KHRONOS_VALIDATION_{name}": "0" for name in OTHER_CHECKS}
    ways = {
        "alone": lambda: subprocess.run(command, env=plain, check=True),
        "layer": lambda: subprocess.run(command, env=layer, check=True),
        "lean": lambda: subprocess.run(command, env=lean, check=True),
        "record": lambda: record(command, recording, lavapipe=True),
        "check": lambda: subprocess.run([*CHECK, recording], stdout=subprocess.DEVNULL, check=False),
    }
    least, results = dict.fromkeys(ways, float("inf")), {}
    for _ in range(ROUNDS):
        for name, way in ways.items():
            start = processor_time()
            results[name] = way()
            least[name] = min(least[name], processor_time() - start)
    calls, (full, only) = results["record"].calls, (least[name] - least["alone"] for name in ("layer", "lean"))
    print(f"{calls:,} calls, {recording.stat().st_size / calls:.1f} bytes each; alone {least['alone']:.2f} s")
    print(f"the layer adds {full:.2f} s, or {only:.2f} s with its other checks off")
    for name, seconds in ("recording adds", least["record"] - least["alone"]), ("checking takes", least["check"]):
        print(f"{name} {seconds:.2f} s: {seconds / full:.2f} and {seconds / only:.2f} of those")
    print(f"`check` exited with status {results['check'].returncode}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(sys.argv[1:], Path(name))
