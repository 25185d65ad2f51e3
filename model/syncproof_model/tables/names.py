"""Every accepted spelling of a Vulkan name, and the short form that it stands for."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from .registry import FORMATS, REGISTRY
from .spelling import shorten

Vocabulary = Literal["stage", "access", "layout", "format", "aspect"]
Mask = tuple[str, ...]

# The registry also spells reserved bits, about which it knows nothing.
_SPELLINGS = {
    vocabulary: {spelling: name for spelling, name in REGISTRY.spellings[vocabulary].items() if name in described}
    for vocabulary, described in (("stage", REGISTRY.stages), ("access", REGISTRY.accesses), ("format", FORMATS))
} | {"layout": REGISTRY.spellings["layout"], "aspect": {name: name for name in ("NONE", "COLOR", "DEPTH", "STENCIL")}}


class UnknownName(ValueError):
    def __init__(self, what: str, name: str, known: Iterable[str], *, key: str | None = None) -> None:
        from difflib import get_close_matches  # only a mistake pays for the import

        nearest = get_close_matches((key or name)[:200], list(known), n=1, cutoff=0.5)
        super().__init__(f"unknown {what} {name[:200]!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else ""))


def short_name(vocabulary: Vocabulary, name: str) -> str:
    spellings = _SPELLINGS[vocabulary]
    if found := spellings.get(name) or spellings.get(shorten(name)):
        return found
    raise UnknownName(vocabulary, name, spellings, key=shorten(name))


def c_name(vocabulary: Literal["stage", "access", "layout"], name: str) -> str:
    """The name in Vulkan's headers for a short name."""
    return REGISTRY.c_names[vocabulary][name]


@lru_cache(maxsize=4096)
def short_mask(vocabulary: Vocabulary, names: Mask) -> Mask:
    """The short names of a mask, in the order given, without repeats or `NONE`."""
    return tuple(name for name in dict.fromkeys(short_name(vocabulary, name) for name in names) if name != "NONE")
