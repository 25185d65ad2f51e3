"""The environment variables that make Vulkan's loader put the recorder into a program, and choose its driver."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from syncproof_model.documents import Unavailable

from .places import BUILT, FAILURE, SPOOL_VARIABLE, library_name

LAYER = "VK_LAYER_SYNCPROOF_recorder"
_API_VERSION = "1.4.0"


def installed_library() -> Path:
    library, failure = BUILT / library_name(sys.platform == "win32"), BUILT / FAILURE
    if not library.exists():
        cause = failure.read_text(encoding="utf-8") if failure.exists() else "install syncproof again to build it"
        raise Unavailable(
            f"This installation has no recorder: {cause}. `syncproof check` also reads GFXReconstruct's captures."
        )
    return library


def with_recorder(environment: Mapping[str, str], library: Path, scratch: Path, spools: Path) -> dict[str, str]:
    changed = {**environment, SPOOL_VARIABLE: str(spools)}
    layer = {
        "name": LAYER,
        "type": "GLOBAL",
        "library_path": str(library),
        "library_arch": "64",
        "api_version": _API_VERSION,
        "implementation_version": "1",
        "description": "Writes down Vulkan calls for syncproof",
        "disable_environment": {"SYNCPROOF_DO_NOT_RECORD": "1"},
    }
    folder = scratch / "vulkan/implicit_layer.d"
    _write_json(folder / "syncproof_recorder.json", {"file_format_version": "1.2.1", "layer": layer})
    _prepend(changed, "VK_LOADER_LAYERS_ENABLE", LAYER, separator=",")  # even if the program turns layers off
    if sys.platform == "win32":
        _prepend(changed, "VK_LAYER_PATH" if "VK_LAYER_PATH" in changed else "VK_ADD_LAYER_PATH", folder)
        _prepend(changed, "VK_INSTANCE_LAYERS", LAYER)
    elif "VK_IMPLICIT_LAYER_PATH" in changed:
        _prepend(changed, "VK_IMPLICIT_LAYER_PATH", folder)
    else:  # every loader looks there, whatever paths the program sets for layers of its own
        changed["XDG_DATA_DIRS"] = f"{changed.get('XDG_DATA_DIRS') or '/usr/local/share:/usr/share'}:{scratch}"
    return changed


def with_lavapipe(environment: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """The toolchain's loader, with its lavapipe as the only driver."""
    from syncproof.vulkan.toolchain import toolchain

    tools, manifest = toolchain(), scratch / "syncproof_lavapipe.json"
    driver = {"library_path": tools.lavapipe, "api_version": _API_VERSION}
    _write_json(manifest, {"file_format_version": "1.0.0", "ICD": driver})
    # Some programs open the driver that VK_DRIVER_FILES names themselves, and no layer sees their calls.
    unwanted = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_LOADER_DRIVERS_DISABLE")
    changed = {name: value for name, value in environment.items() if name not in unwanted}
    changed |= {"VK_ADD_DRIVER_FILES": str(manifest), "VK_LOADER_DRIVERS_SELECT": manifest.name}
    if Path(tools.loader).is_absolute():  # only the loader: the program keeps its own versions of other libraries
        (scratch / "lib").mkdir()
        for name in ("libvulkan.so.1", "libvulkan.so"):
            (scratch / "lib" / name).symlink_to(tools.loader)
        _prepend(changed, "LD_LIBRARY_PATH", scratch / "lib")
    return changed


def _prepend(environment: dict[str, str], name: str, value: object, separator: str = os.pathsep) -> None:
    environment[name] = separator.join(filter(None, (str(value), environment.get(name))))


def _write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8", errors="surrogateescape")
