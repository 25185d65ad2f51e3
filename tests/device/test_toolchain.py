"""Finding, fetching and preparing the toolchain. Only the download itself is replaced, by a tiny environment."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lief
import pytest
import rattler

from syncproof.vulkan import toolchain as module
from syncproof.vulkan.toolchain import LAYER_MANIFEST, LOADER, READY, toolchain
from syncproof_model.documents import Unavailable

RUNTIME, PRIVATE_RUNTIME = "libstdc++.so.6", "ownstdc++.so.6"


@pytest.fixture
def environment(tmp_path):
    """What a conda environment looks like, with one small real library playing every part."""
    real = Path(toolchain().loader).parents[1]
    prefix = tmp_path / "environment"
    (prefix / "lib").mkdir(parents=True)
    (prefix / LAYER_MANIFEST).parent.mkdir(parents=True)
    cplusplus = (real / "bin/glslang").read_bytes().replace(PRIVATE_RUNTIME.encode(), RUNTIME.encode())
    (prefix / LOADER).write_bytes(cplusplus)
    shutil.copy(real / LOADER, prefix / "lib" / RUNTIME)
    (prefix / LAYER_MANIFEST).write_text(json.dumps({"layer": {"library_path": "libVkLayer_khronos_validation.so"}}))
    return prefix


@pytest.fixture
def cache(environment, tmp_path, monkeypatch):
    for name in ("SYNCPROOF_VULKAN", "SYNCPROOF_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SYNCPROOF_CACHE", str(tmp_path / "cäche"))
    return tmp_path / "cäche"


@pytest.fixture
def downloads(environment, monkeypatch):
    made = []

    async def solve(*_, **__):
        return []

    async def install(_, prefix, **__):
        made.append(shutil.copytree(environment, prefix))

    monkeypatch.setattr(rattler, "solve", solve)
    monkeypatch.setattr(rattler, "install", install)
    return made


def test_the_first_use_fetches_and_says_so_and_the_second_does_neither(cache, downloads, capsys, monkeypatch):
    first = toolchain()
    assert "fetching lavapipe" in capsys.readouterr().err
    monkeypatch.setenv("SYNCPROOF_OFFLINE", "1")
    assert toolchain() == first
    assert capsys.readouterr().err == ""
    assert len(downloads) == 1
    assert Path(first.loader).is_relative_to(cache)


def test_concurrent_first_uses_fetch_once(cache, downloads):
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: toolchain(), range(4)))
    assert len(found) == len(downloads) == 1


def test_a_failed_fetch_says_what_to_do_and_leaves_nothing(cache, downloads, monkeypatch):
    async def broken(_, prefix, **__):
        (prefix / "lib").mkdir(parents=True)
        raise RuntimeError("connection reset")

    with (
        monkeypatch.context() as patch,
        pytest.raises(Unavailable, match=r"connection reset.*mesa-lavapipe.*need no device"),
    ):
        patch.setattr(rattler, "install", broken)
        toolchain()
    assert not list(cache.glob("vulkan-*"))
    assert Path(toolchain().loader).exists()


def test_what_a_killed_fetch_left_is_swept_away(cache, downloads):
    (cache / "vulkan-scratch-killed" / "prefix").mkdir(parents=True)
    toolchain()
    assert [(path / READY).exists() for path in cache.glob("vulkan-*")] == [True]


def test_the_download_can_be_forbidden(cache, downloads, monkeypatch):
    monkeypatch.setenv("SYNCPROOF_OFFLINE", "1")
    with pytest.raises(Unavailable, match="SYNCPROOF_OFFLINE forbids"):
        toolchain()
    assert not downloads


def test_another_processor_is_told_what_to_install(cache, downloads, monkeypatch):
    monkeypatch.setattr(module.platform, "machine", lambda: "aarch64")
    with pytest.raises(Unavailable, match=r"x86-64 Linux only.*SYNCPROOF_VULKAN=system"):
        toolchain()


def test_a_cache_that_cannot_be_written_is_named(cache, downloads):
    cache.write_text("a file")
    with pytest.raises(Unavailable, match="Set SYNCPROOF_CACHE"):
        toolchain()


def test_a_named_folder_is_left_as_it_is_and_its_copy_gets_a_private_runtime(cache, environment, monkeypatch):
    monkeypatch.setenv("SYNCPROOF_VULKAN", str(environment))
    tools = toolchain()
    assert RUNTIME.encode() in (environment / LOADER).read_bytes()
    assert RUNTIME.encode() not in Path(tools.loader).read_bytes()
    assert Path(tools.loader).with_name(PRIVATE_RUNTIME).exists()
    monkeypatch.setenv("SYNCPROOF_VULKAN", str(Path(tools.loader).parents[1]))
    assert toolchain() == tools


def test_a_folder_without_a_runtime_of_its_own_keeps_the_systems(cache, environment, monkeypatch):
    (environment / "lib" / RUNTIME).unlink()
    (environment / LAYER_MANIFEST).unlink()
    monkeypatch.setenv("SYNCPROOF_VULKAN", str(environment))
    assert RUNTIME.encode() in Path(toolchain().loader).read_bytes()


def test_a_named_folder_without_a_loader_is_refused(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNCPROOF_VULKAN", str(tmp_path))
    with pytest.raises(Unavailable, match=r"has no lib/libvulkan\.so\.1"):
        toolchain()


def test_the_systems_own_toolchain_needs_no_cache(cache, monkeypatch):
    monkeypatch.setenv("SYNCPROOF_VULKAN", "system")
    assert (toolchain().loader, toolchain().layers) == ("libvulkan.so.1", None)
    assert not cache.exists()


def test_the_driver_loads_into_a_process_that_has_other_libraries_of_the_same_names(tmp_path):
    """Each stand-in lacks every symbol of the library that it is named after, as an older version lacks some."""
    folder, names = Path(toolchain().loader).parent, ("libxcb-dri3.so.0", "libdrm.so.2", "libSPIRV-Tools.so")
    for name in names:
        stand_in = lief.ELF.parse(folder / "ownxshmfence.so.1")
        stand_in.get(lief.ELF.DynamicEntry.TAG.SONAME).name = name
        stand_in.write(tmp_path / name)
    script = "import ctypes, sys; loaded = [ctypes.CDLL(name) for name in sys.argv[1:]]"
    libraries = [*(tmp_path / name for name in names), toolchain().lavapipe]
    done = subprocess.run([sys.executable, "-c", script, *libraries], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_the_layer_loads_after_numpy_and_z3_and_the_vulkan_package_shares_our_types():
    script = """
import numpy, z3
from syncproof.vulkan.device import Device
from syncproof.vulkan.resources import Buffer
with Device(choice="lavapipe") as device:
    Buffer(device, 4, [])
    print(device.take_messages()[0].id)
    import vulkan
    vulkan.vkDeviceWaitIdle(device.handle)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout[:23]) == (0, "VUID-VkBufferCreateInfo"), done.stderr


def test_importing_fetches_and_loads_nothing(tmp_path):
    script = "import syncproof_tools.cli.run; assert 'libvulkan' not in open('/proc/self/maps').read()"
    settings = os.environ | {"SYNCPROOF_CACHE": str(tmp_path), "SYNCPROOF_OFFLINE": "1"}
    subprocess.run([sys.executable, "-c", script], env=settings, check=True, timeout=300)
    assert not list(tmp_path.iterdir())
