"""Wheels hold the layer of their platform, and a platform without one still gets a wheel."""

import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from syncproof_tools.recorder import build

ROOT = Path(__file__).parents[2]


def wheel(folder):
    (path,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(path) as archive:
        built = {Path(name).name: archive.read(name) for name in archive.namelist() if "recorder/built/" in name}
    return Path(path).stem.split("-", 2)[2], built


@pytest.mark.parametrize(
    ("tag", "name", "magic"),
    [
        ("manylinux_2_17_aarch64", "libsyncproof_recorder.so", b"\x7fELF"),
        ("win_amd64", "syncproof_recorder.dll", b"MZ"),
    ],
)
def test_a_wheel_for_another_platform(tmp_path, monkeypatch, tag, name, magic):
    monkeypatch.setenv("SYNCPROOF_PLATFORM", tag)
    found, built = wheel(tmp_path)
    assert (found, list(built)) == (f"py3-none-{tag}", [name])
    assert built[name].startswith(magic)
    assert b"vkNegotiateLoaderLayerInterfaceVersion" in built[name]
    assert str(ROOT).encode() not in built[name]


def test_a_platform_without_a_recorder(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "this_platform", lambda: "darwin_arm64")
    tag, built = wheel(tmp_path)
    assert (tag, list(built)) == ("py3-none-any", ["failure.txt"])
    assert b"darwin_arm64" in built["failure.txt"]
