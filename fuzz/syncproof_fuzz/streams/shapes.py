"""Vulkan's structures as GFXReconstruct writes them. Their members come from the binding's copy of the headers."""

import re
from functools import cache
from typing import Any, TypeAlias

from syncproof.vulkan.api import ffi
from syncproof.vulkan.names import flags

Json: TypeAlias = dict[str, Any]

EXTERNAL = IGNORED = 2**32 - 1
WHOLE_SIZE = 2**64 - 1

_IN_HEX = re.compile(r"(flags|Flags|usage|Usage|cullMode|nextStage|([sS]tage|Access|aspect|colorWrite)Mask)$")
_BOOLEAN = re.compile(r"(Enable|clipped|arrayOfPointers)$")
_PREFIXES = {"StageMask": "PIPELINE_STAGE_2", "stageMask": "PIPELINE_STAGE_2", "AccessMask": "ACCESS_2"}


def struct(ctype: str, /, **given: Any) -> Json:
    """`VkCtype` with every member. Enumerants and masks go by short names, and a list sets the count before it."""
    blank, members = _shape(ctype)
    result = dict(blank)
    for name, value in given.items():
        kind, count = members[name]
        if isinstance(value, list | tuple) and kind.kind == "pointer":
            if count and count not in given and (value or not result[count]):
                result[count] = len(value)
            value = [enumerant(kind.item, item) for item in value] if kind.item.kind == "enum" else list(value)
            value = value or None
        elif kind.kind == "enum":
            value = enumerant(kind, value)
        elif kind.kind == "primitive" and _IN_HEX.search(name):
            if isinstance(value, str):
                value = bits(next(prefix for end, prefix in _PREFIXES.items() if name.endswith(end)), value)
            value = in_hex(value, ffi.sizeof(kind))
        result[name] = value
    return result


def chained(*structures: Json | None) -> Json | None:
    """The first, with the others behind it in `pNext`."""
    head = None
    for structure in reversed(structures):
        head = structure | {"pNext": head} if structure else head
    return head


def bits(prefix: str, names: str) -> int:
    """`bits("IMAGE_ASPECT", "DEPTH|STENCIL")`."""
    return flags(prefix, filter(None, names.split("|")))


def in_hex(value: int, size: int = 4) -> str:
    return f"0x{value:0{2 * size}x}"


def layout(name: str) -> str:
    return enumerant(ffi.typeof("VkImageLayout"), name)


def point(x: int = 0, y: int = 0, z: int = 0) -> Json:
    return {"x": x, "y": y, "z": z}


def extent(width: int, height: int, depth: int) -> Json:
    return {"width": width, "height": height, "depth": depth}


def rectangle(x: int, y: int, width: int, height: int) -> Json:
    return {"offset": {"x": x, "y": y}, "extent": {"width": width, "height": height}}


@cache
def enumerant(kind: Any, name: str) -> str:
    """Its name in Vulkan 1.4, which has taken in some that the binding knows as extensions."""
    prefix = next(name for name in kind.relements if "_MAX_ENUM" in name).partition("_MAX_ENUM")[0]
    prefix = prefix.removesuffix("_FLAG_BITS")
    spelt = next(filter(kind.relements.__contains__, (f"{prefix}_{name}{end}" for end in ("", "_BIT", "_KHR", "_EXT"))))
    return re.sub(r"(LOAD_OP_NONE|LOCAL_READ|PUSH_DESCRIPTORS)_(KHR|EXT)$", r"\1", spelt)


@cache
def _shape(ctype: str) -> tuple[Json, dict[str, tuple[Any, str | None]]]:
    blank: Json = {}
    members: dict[str, tuple[Any, str | None]] = {}
    count = None
    for name, field in sorted(ffi.typeof(f"Vk{ctype}").fields, key=lambda member: member[0] == "pNext"):
        blank[name] = _structure_types()[f"VK{ctype.upper()}"] if name == "sType" else _zero(name, field.type)
        members[name] = field.type, count
        count = name if name.endswith("Count") else count
    return blank, members


def _zero(name: str, kind: Any) -> Any:
    if kind.kind == "pointer":
        return 0 if kind.item.cname.endswith("_T") else None  # a handle, or else a real pointer
    if kind.kind == "enum":
        return kind.elements.get(0)
    if kind.kind == "array":
        return [_zero(name, kind.item)] * kind.length
    if kind.kind != "primitive":
        return _shape(kind.cname.split()[-1].removeprefix("Vk"))[0]
    if _IN_HEX.search(name):
        return in_hex(0, ffi.sizeof(kind))
    return False if _BOOLEAN.search(name) else 0.0 if kind.cname == "float" else 0


@cache
def _structure_types() -> dict[str, str]:
    kind = ffi.typeof("VkStructureType")
    return {
        name.replace("_STRUCTURE_TYPE", "").replace("_", ""): kind.elements[n] for name, n in kind.relements.items()
    }
