"""Copies a toolchain so that it loads into any process, whichever C++ runtime is there already.

The dynamic linker keeps one library for each name. Once NumPy or z3 has loaded the system's `libstdc++.so.6`, a layer
that needs a newer one cannot load, however its search path is set. So the copy's runtime gets a name of its own, as
`auditwheel` does for wheels, and both live in the process side by side. Only C crosses between them.
"""

import io
import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

RUNTIME = "libstdc++.so.6"
PRIVATE_RUNTIME = "libsync++.so.6"  # of equal length, so that nothing in a file moves

_SYMBOL_SIZE, _SYMBOL_INFO = 24, 4  # Elf64_Sym, and the byte of it whose high half is the binding
_WEAK, _UNIQUE = 2, 10
_UNIQUE_TO_WEAK = bytes(_WEAK << 4 | info & 15 if info >> 4 == _UNIQUE else info for info in range(256))


def copy_toolchain(source: Path, target: Path, binaries: Iterable[str], layer_manifest: str) -> None:
    """Copy those of `binaries` that exist, the libraries of `source` that they need, and the layer's manifest."""
    has_runtime = (source / "lib" / RUNTIME).exists()
    waiting, seen = list(binaries), set()
    while waiting:
        name = waiting.pop()
        if name in seen or not (source / name).exists():
            continue
        seen.add(name)
        content = bytearray((source / name).read_bytes())
        elf: Any = ELFFile(io.BytesIO(content))
        waiting += [f"lib/{tag.needed}" for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]
        if has_runtime:
            _use_private_runtime(content, elf)
        copy = _new_file(target / name.replace(RUNTIME, PRIVATE_RUNTIME))
        copy.write_bytes(content)
        shutil.copymode(source / name, copy)
    if (source / layer_manifest).exists():
        manifest = json.loads((source / layer_manifest).read_bytes())
        # A bare name would be looked up among the system's libraries, which may hold an older layer.
        manifest["layer"]["library_path"] = f"../../../lib/{Path(manifest['layer']['library_path']).name}"
        _new_file(target / layer_manifest).write_text(json.dumps(manifest), encoding="utf-8")


def _use_private_runtime(content: bytearray, elf: Any) -> None:
    """Rename the runtime, and demote unique symbols, which the linker would share between the two runtimes."""
    names, symbols = (elf.get_section_by_name(name).header for name in (".dynstr", ".dynsym"))
    strings = slice(names.sh_offset, names.sh_offset + names.sh_size)
    content[strings] = content[strings].replace(f"{RUNTIME}\0".encode(), f"{PRIVATE_RUNTIME}\0".encode())
    bindings = slice(symbols.sh_offset + _SYMBOL_INFO, symbols.sh_offset + symbols.sh_size, _SYMBOL_SIZE)
    content[bindings] = content[bindings].translate(_UNIQUE_TO_WEAK)


def _new_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
