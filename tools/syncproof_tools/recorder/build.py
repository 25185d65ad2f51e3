"""Compiles the layer with `ziglang`. This runs where the package is built, without its dependencies."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from vulkan_object import VulkanObject, get_vulkan_object

from .generator import generate
from .places import SPOOL_VARIABLE, library_name

TARGETS = {
    "manylinux_2_17_x86_64": "x86_64-linux-gnu.2.17",
    "manylinux_2_17_aarch64": "aarch64-linux-gnu.2.17",
    "win_amd64": "x86_64-windows-gnu",
}
"""Zig's name for each platform tag of a wheel."""
_WRITTEN = Path(__file__).with_name("layer")


class NotBuilt(Exception):
    pass


def this_platform() -> str:
    machine = platform.machine().lower()
    if sys.platform == "win32":
        return f"win_{machine}"
    return f"manylinux_2_17_{machine}" if platform.libc_ver()[0] == "glibc" else f"{sys.platform}_{machine}"


def build(tag: str, folder: Path, registry: VulkanObject | None = None) -> Path:
    """The library for the platform `tag`, made in `folder`."""
    if tag not in TARGETS:
        raise NotBuilt(f"it exists for {', '.join(TARGETS)}, and this is {tag}")
    windows = tag.startswith("win")
    options = ["-shared", "-Wall", f"-I{_WRITTEN}", "commands.c", *map(str, sorted(_WRITTEN.glob("*.c")))]
    if not windows:  # it must stay loaded from one instance to the next
        options += ["-fPIC", "-fvisibility=hidden", "-Wl,-z,nodelete", "-lpthread"]
    return compile_c(tag, options, folder / library_name(windows), registry)


def compile_c(tag: str, options: list[str], output: Path, registry: VulkanObject | None = None) -> Path:
    """Run the compiler beside the generated files."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in generate(registry or get_vulkan_object(), SPOOL_VARIABLE).items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        command = [sys.executable, "-m", "ziglang", "cc", "-target", TARGETS[tag], "-std=gnu11", "-O2", "-s", "-I."]
        command += ["-Werror", "-fno-strict-aliasing", "-o", output.name, *options]
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), scratch)  # there may be no home folder
        done = subprocess.run(
            command, cwd=scratch, env=os.environ | caches, capture_output=True, errors="replace", check=False
        )
        if done.returncode:
            raise NotBuilt(f"the compiler failed: {done.stderr.strip()[:2000]}")
        shutil.copy(Path(scratch, output.name), output)
    return output
