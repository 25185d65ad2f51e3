"""Slang to SPIR-V, through the compiler in its makers' package `slangpy`.

Only the compiler's library is loaded, by its C interface: the package itself would open a device of its own to compile.
"""

import ctypes
import functools
import importlib.util
import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from syncproof.vulkan.shader_cache import cached, identity
from syncproof.vulkan.shaders import preprocessor_options
from syncproof_model.documents import InvalidInput, Unavailable

_OPTIONS = (
    *("-target", "spirv", "-profile", "spirv_1_6", "-fvk-use-entrypoint-name"),
    *("-fvk-use-scalar-layout", "-matrix-layout-row-major"),
    *("-warnings-disable", "39001,41012"),  # that bindings overlap, as the tables' do, and that the profile is raised
)
_SLANG_LANGUAGE = 1
_STAGES = {"vert": 1, "frag": 5, "comp": 6, "rgen": 7, "rint": 8, "rahit": 9, "rchit": 10, "rmiss": 11}
_POINTER, _TEXT, _INT = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
_SIGNATURES = {
    "spCreateSession": (_POINTER, _TEXT),
    "spCreateCompileRequest": (_POINTER, _POINTER),
    "spDestroyCompileRequest": (None, _POINTER),
    "spProcessCommandLineArguments": (_INT, _POINTER, _POINTER, _INT),
    "spAddTranslationUnit": (_INT, _POINTER, _INT, _TEXT),
    "spAddTranslationUnitSourceString": (None, _POINTER, _INT, _TEXT, _TEXT),
    "spAddEntryPoint": (_INT, _POINTER, _INT, _TEXT, _INT),
    "spCompile": (_INT, _POINTER),
    "spGetDiagnosticOutput": (_TEXT, _POINTER),
    "spGetEntryPointCode": (_POINTER, _POINTER, _INT, _POINTER),
    "spGetCompileRequestCode": (_POINTER, _POINTER, _POINTER),
    "spGetDependencyFileCount": (_INT, _POINTER),
    "spGetDependencyFilePath": (_TEXT, _POINTER, _INT),
}

_lock = threading.Lock()  # a session serves one thread at a time


def compile_slang(
    source: str,
    stage: str,
    entry: str | None,
    *,
    name: str = "shader",
    defines: Mapping[str, object] | None = None,
    include: Iterable[Path] = (),
) -> bytes:
    """The function `entry` for a stage as glslang names it; or, without one, all that have `[shader(...)]`."""
    library, options = _find_library(), [*_OPTIONS, *preprocessor_options(defines, include)]
    wanted = (entry, _STAGES[stage]) if entry else None
    return cached((identity(library), options, wanted, source), lambda: _run(library, options, wanted, source, name))


def _find_library() -> Path:
    package = importlib.util.find_spec("slangpy")
    found = sorted(Path(package.origin).parent.glob("*slang-compiler*")) if package and package.origin else []
    if not found:
        raise Unavailable("Compiling Slang needs the package slangpy: pip install 'syncproof[slang]'.")
    return found[0]


@functools.cache
def _session(library: Path) -> tuple[Any, int]:
    try:
        slang = ctypes.CDLL(str(library))
    except OSError as error:
        raise Unavailable(f"Cannot load {library}: {error}.") from error
    for name, (result, *parameters) in _SIGNATURES.items():
        getattr(slang, name).restype, getattr(slang, name).argtypes = result, parameters
    return slang, slang.spCreateSession(None)


def _run(
    library: Path, options: list[str], entry: tuple[str, int] | None, source: str, name: str
) -> tuple[bytes, list[Path]]:
    with _lock:
        slang, session = _session(library)
        request = slang.spCreateCompileRequest(session)
        try:
            arguments = (_TEXT * len(options))(*map(os.fsencode, options))
            failed = slang.spProcessCommandLineArguments(request, arguments, len(options)) < 0
            unit = slang.spAddTranslationUnit(request, _SLANG_LANGUAGE, b"shader")
            slang.spAddTranslationUnitSourceString(request, unit, os.fsencode(name), source.encode())
            if entry:
                slang.spAddEntryPoint(request, unit, entry[0].encode(), entry[1])
            if failed or slang.spCompile(request) < 0:
                said = slang.spGetDiagnosticOutput(request).decode(errors="replace")
                raise InvalidInput(f"{name} does not compile:\n{said.strip()}")
            size = ctypes.c_size_t()
            code = slang.spGetCompileRequestCode(request, ctypes.byref(size))
            code = code or slang.spGetEntryPointCode(request, 0, ctypes.byref(size))
            count = slang.spGetDependencyFileCount(request)
            files = [Path(os.fsdecode(slang.spGetDependencyFilePath(request, n))) for n in range(count)]
            return ctypes.string_at(code, size.value), [file.absolute() for file in files if file.is_file()]
        finally:
            slang.spDestroyCompileRequest(request)
