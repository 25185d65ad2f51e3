"""Copies a toolchain so that it loads into any process, whichever C++ runtime is there already.

The dynamic linker keeps one library for each name. Once NumPy or z3 has loaded the system's `libstdc++.so.6`, a layer
that needs a newer one cannot load, however its search path is set. So the copy's runtime gets a name of its own, as
`auditwheel` does for wheels, and both live in the process side by side. Only C crosses between them.
"""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

import lief

from syncproof_model.documents import Unavailable

RUNTIME = "libstdc++.so.6"
PRIVATE_RUNTIME = "libsync++.so.6"  # of equal length, so that no table of a file has to move


def copy_toolchain(source: Path, target: Path, binaries: Iterable[str], layer_manifest: str) -> None:
    """Copy those of `binaries` that exist, the libraries of `source` that they need, and the layer's manifest."""
    has_runtime = (source / "lib" / RUNTIME).exists()
    waiting, seen = list(binaries), set()
    while waiting:
        name = waiting.pop()
        if name in seen or not (source / name).exists():
            continue
        seen.add(name)
        if (elf := lief.ELF.parse(source / name)) is None:
            raise Unavailable(f"{source / name} is not an ELF file, so it cannot be part of a Vulkan toolchain.")
        waiting += [f"lib/{needed!s}" for needed in elf.libraries]
        copy = _new_file(target / name.replace(RUNTIME, PRIVATE_RUNTIME))
        if has_runtime and (name.endswith(RUNTIME) or elf.has_library(RUNTIME)):
            _use_private_runtime(elf)
            elf.write(copy)
        else:
            shutil.copyfile(source / name, copy)
        shutil.copymode(source / name, copy)
    if (source / layer_manifest).exists():
        manifest = json.loads((source / layer_manifest).read_bytes())
        # A bare name would be looked up among the system's libraries, which may hold an older layer.
        manifest["layer"]["library_path"] = f"../../../lib/{Path(manifest['layer']['library_path']).name}"
        _new_file(target / layer_manifest).write_text(json.dumps(manifest), encoding="utf-8")


def _use_private_runtime(elf: lief.ELF.Binary) -> None:
    """Rename the runtime, and demote unique symbols, which the linker would share between the two runtimes."""
    naming = lief.ELF.DynamicEntryLibrary | lief.ELF.DynamicSharedObject | lief.ELF.SymbolVersionRequirement
    for entry in (*elf.dynamic_entries, *elf.symbols_version_requirement):
        if isinstance(entry, naming) and entry.name == RUNTIME:
            entry.name = PRIVATE_RUNTIME
    for symbol in elf.dynamic_symbols:
        if symbol.binding == lief.ELF.Symbol.BINDING.GNU_UNIQUE:
            symbol.binding = lief.ELF.Symbol.BINDING.WEAK


def _new_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
