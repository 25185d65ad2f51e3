"""A call's arguments in the model's terms. Masks and enums may be numbers, hex strings or names."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ..tables.api import API
from ..tables.names import Mask, short_name
from ..tables.registry import REGISTRY

Args = dict[str, Any]

WHOLE_SIZE = 2**64 - 1
REMAINING = UNUSED = EXTERNAL = 2**32 - 1


@lru_cache(maxsize=1 << 16)
def number(value: int | str | None) -> int:
    """A mask or an address."""
    if isinstance(value, int) or value is None:
        return value or 0
    bits = 0
    for part in filter(None, map(str.strip, value.split("|"))):
        bits |= int(part, 0) if part[0].isdigit() else _flag(part)
    return bits


def _flag(name: str) -> int:
    return API.flags.get(name) or API.flags.get(name.rpartition("_")[0]) or API.flags.get(f"{name}_KHR", 0)


def has(mask: int | str | None, flag: str) -> bool:
    return bool(number(mask) & API.flags[f"VK_{flag}"])


@lru_cache(maxsize=4096)
def stages(mask: int | str) -> Mask:
    """A stage that the registry lacks counts as all commands."""
    names = (API.stage.get(bit) for bit in _bits(number(mask)))
    return tuple(dict.fromkeys(name if name in REGISTRY.stages else "ALL_COMMANDS" for name in names))


@lru_cache(maxsize=4096)
def accesses(mask: int | str) -> Mask:
    return tuple(name for bit in _bits(number(mask)) if (name := API.access.get(bit)) in REGISTRY.accesses)


@lru_cache(maxsize=256)
def layout(value: int | str) -> str:
    return API.layout[value] if isinstance(value, int) else short_name("layout", value)


@lru_cache(maxsize=4096)
def word(value: str, prefix: str) -> str:
    """An enum's name after `VK_` and `prefix`, without `_BIT` or a vendor's suffix."""
    name = value.removeprefix(f"VK_{prefix}_")
    stem, _, suffix = name.rpartition("_")
    return (stem if suffix in ("KHR", "EXT", "NV", "QCOM", "AMD", "ARM", "VALVE") else name).removesuffix("_BIT")


def chained(structure: Args, *kinds: str) -> Args:
    """The first structure of these types in a `pNext` chain; empty if there is none."""
    return next((link for link in chain(structure) if word(link.get("sType", ""), "STRUCTURE_TYPE") in kinds), {})


def chain(structure: Args) -> Iterator[Args]:
    while isinstance(structure := structure.get("pNext"), dict):  # type: ignore[assignment]
        yield structure


def each(structure: Args, field: str) -> list[Any]:
    """An array, which is null or missing when empty."""
    return structure.get(field) or []


def _bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
