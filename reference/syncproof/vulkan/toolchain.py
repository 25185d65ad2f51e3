"""Finds the Vulkan loader, the validation layer, lavapipe and glslang, and fetches them on first use.

Three settings, all environment variables:

SYNCPROOF_VULKAN    a folder that already holds them (a conda environment, an SDK), or `system` for the machine's own
SYNCPROOF_OFFLINE   1 forbids the download
SYNCPROOF_CACHE     where they are kept, instead of the user's cache
"""

import asyncio
import functools
import hashlib
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from syncproof_model.documents import Unavailable

PACKAGES = ("mesa-lavapipe 26.2.*", "vulkan-validation-layers 1.4.341.*", "libvulkan-loader 1.4.*", "glslang 16.*")

LOADER = "lib/libvulkan.so.1"
LAVAPIPE = "lib/libvulkan_lvp.so"
LAYER = "lib/libVkLayer_khronos_validation.so"
LAYER_MANIFEST = "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json"
GLSLANG = "bin/glslang"
READY = "syncproof-toolchain"  # marks a folder that we prepared; it can be copied to another machine and named there
_PREPARATION = 2  # changes whenever `relink` would give other files

ADVICE = (
    f"Install {', '.join(PACKAGES)} from conda-forge into a folder and set SYNCPROOF_VULKAN to it, or set "
    "SYNCPROOF_VULKAN=system to use this machine's own Vulkan 1.3 loader, driver and validation layer. "
    "`check`, `compile`, `prove` and `view` need no device."
)


@dataclass(frozen=True)
class Toolchain:
    """Where each part is. A bare name is left to the system's search; `layers` is None for the loader's own search."""

    loader: str
    lavapipe: str
    glslang: str
    layers: Path | None


def toolchain() -> Toolchain:
    """The toolchain that the settings ask for, fetched or prepared first if the cache does not have it yet."""
    return _toolchain(
        os.environ.get("SYNCPROOF_VULKAN", ""),
        os.environ.get("SYNCPROOF_CACHE", ""),
        os.environ.get("SYNCPROOF_OFFLINE", "") not in ("", "0"),
    )


@functools.cache
def _toolchain(named: str, cache_setting: str, offline: bool) -> Toolchain:
    if named == "system":
        loader = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}.get(sys.platform, Path(LOADER).name)
        return Toolchain(loader, Path(LAVAPIPE).name, Path(GLSLANG).name, None)
    cache = Path(cache_setting or platformdirs.user_cache_dir("syncproof")).expanduser().absolute()
    if named:
        folder = _from_folder(Path(named).expanduser().absolute(), cache)
    else:
        folder = _cached(cache, PACKAGES, functools.partial(_fetch, offline=offline))
    layers = (folder / LAYER_MANIFEST).parent
    return Toolchain(str(folder / LOADER), str(folder / LAVAPIPE), str(folder / GLSLANG), layers)


def _from_folder(folder: Path, cache: Path) -> Path:
    """The user's folder is never changed: its libraries are prepared in the cache, again whenever they change."""
    if (folder / READY).exists():
        return folder
    if not (folder / LOADER).exists():
        raise Unavailable(f"SYNCPROOF_VULKAN names {folder}, which has no {LOADER}. {ADVICE}")
    parts = [folder / part for part in (LOADER, LAVAPIPE, LAYER, GLSLANG)]
    return _cached(cache, [(str(part), part.stat().st_mtime_ns) for part in parts if part.exists()], lambda _: folder)


def _cached(cache: Path, key: object, obtain: Callable[[Path], Path]) -> Path:
    """The prepared folder for `key`. It appears whole, by one rename, so an interrupted attempt leaves only scratch."""
    folder = cache / f"vulkan-{hashlib.sha256(repr((key, _PREPARATION)).encode()).hexdigest()[:12]}"
    if (folder / READY).exists():
        return folder
    from filelock import FileLock

    from syncproof.vulkan.relink import copy_toolchain

    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            if not (folder / READY).exists():  # another process may have made it while this one waited
                for stale in (folder, *cache.glob("vulkan-scratch-*")):
                    shutil.rmtree(stale, ignore_errors=True)
                with tempfile.TemporaryDirectory(prefix="vulkan-scratch-", dir=cache) as name:
                    scratch = Path(name)
                    copy_toolchain(
                        obtain(scratch), scratch / "ready", (LOADER, LAVAPIPE, LAYER, GLSLANG), LAYER_MANIFEST
                    )
                    (scratch / "ready" / READY).write_text(f"{key}\n", encoding="utf-8")
                    (scratch / "ready").rename(folder)
    except OSError as error:
        raise Unavailable(
            f"Cannot write to {cache}: {error}. Set SYNCPROOF_CACHE to a folder with 1 GB free."
        ) from error
    return folder


def _fetch(scratch: Path, *, offline: bool) -> Path:
    if offline:
        raise Unavailable(f"No Vulkan toolchain is cached, and SYNCPROOF_OFFLINE forbids the download. {ADVICE}")
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise Unavailable(f"The pinned Vulkan toolchain exists for x86-64 Linux only. {ADVICE}")
    print(
        f"syncproof: fetching lavapipe, the Vulkan loader, the validation layer and glslang from conda-forge "
        f"(about 90 MB, once) into {scratch.parent}",
        file=sys.stderr,
    )
    try:
        with ThreadPoolExecutor(1) as pool:  # the caller may be inside an event loop of its own, as in a notebook
            pool.submit(asyncio.run, _install(scratch)).result()
    except Exception as error:  # rattler's errors share no base class
        raise Unavailable(f"The Vulkan toolchain could not be fetched: {error}. {ADVICE}") from error
    return scratch / "prefix"


async def _install(scratch: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, scratch / "prefix", cache_dir=scratch / "packages", show_progress=False)
