"""Copies a toolchain so that it loads into any process, whichever libraries are there already.

The dynamic linker keeps one library for each name. Once NumPy has loaded the system's `libstdc++.so.6`, or OpenGL its
`libxcb-dri3.so.0`, a driver that needs a newer one cannot load, however its search path is set. So the copy's libraries
get names of their own, as `auditwheel` does for wheels, and both live in the process side by side.
"""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import lief

from syncproof_model.documents import Unavailable

PRIVATE_PREFIX = "own"
"""In place of `lib`. It is of equal length, so that no table of a file has to move."""
_SHARED = ("libvulkan", "libVkLayer", "libgcc_s", "libxcb.so", "libX11", "libwayland")
"""These keep their names: a program finds them so, or shares a connection or a stack with them."""


def copy_toolchain(source: Path, target: Path, binaries: Iterable[str], layer_manifest: str) -> None:
    """Copy those of `binaries` that exist, the libraries of `source` that they need, and the layer's manifest."""
    libraries = (path.name for path in source.glob("lib/lib*.so*"))
    private = {name: PRIVATE_PREFIX + name[3:] for name in libraries if not name.startswith(_SHARED)}
    waiting, seen = list(binaries), set()
    while waiting:
        name = waiting.pop()
        if name in seen or not (source / name).exists():
            continue
        seen.add(name)
        if (elf := lief.ELF.parse(source / name)) is None:
            raise Unavailable(f"{source / name} is not an ELF file, so it cannot be part of a Vulkan toolchain.")
        waiting += [f"lib/{needed!s}" for needed in elf.libraries]
        own = Path(name).name
        copy = _new_file((target / name).with_name(private.get(own, own)))
        if not private.keys().isdisjoint((own, *elf.libraries)):
            _rename(elf, private)
            elf.write(copy)
        else:
            shutil.copyfile(source / name, copy)
        shutil.copymode(source / name, copy)
    if (source / layer_manifest).exists():
        manifest = json.loads((source / layer_manifest).read_bytes())
        # A bare name would be looked up among the system's libraries, which may hold an older layer.
        manifest["layer"]["library_path"] = f"../../../lib/{Path(manifest['layer']['library_path']).name}"
        _new_file(target / layer_manifest).write_text(json.dumps(manifest), encoding="utf-8")


def _rename(elf: lief.ELF.Binary, private: Mapping[str, str]) -> None:
    """Also demote unique symbols, which the linker would share between two C++ runtimes."""
    naming = lief.ELF.DynamicEntryLibrary | lief.ELF.DynamicSharedObject | lief.ELF.SymbolVersionRequirement
    for entry in (*elf.dynamic_entries, *elf.symbols_version_requirement):
        if isinstance(entry, naming) and entry.name in private:
            entry.name = private[str(entry.name)]
    for symbol in elf.dynamic_symbols:
        if symbol.binding == lief.ELF.Symbol.BINDING.GNU_UNIQUE:
            symbol.binding = lief.ELF.Symbol.BINDING.WEAK


def _new_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
